"""A Dask cluster whose scheduler is in this process, and whose workers are batch jobs."""

import asyncio
import logging
import math
import os
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from dask.utils import parse_timedelta
from dask_jobqueue.core import Job
from distributed import Scheduler, Security, SpecCluster
from distributed.core import Status
from distributed.utils import format_dashboard_link

from dmp.cluster.fleet import Fleet
from dmp.cluster.keys import Keys, is_loopback, security_in
from dmp.cluster.pools import Pool
from dmp.cluster.recipe import DASHBOARD, Recipe
from dmp.cluster.scaling import Scaler
from dmp.errors import ClusterError, InputError

logger = logging.getLogger("dmp")

STEP_SECONDS = 0.25


class Blueprint:
    """A recipe, with the defaults filled in."""

    def __init__(self, recipe: Recipe) -> None:
        self.pools = [Pool(recipe.kind, keys) for keys in recipe.pools]
        first = self.pools[0]
        options = recipe.shared.get("scheduler_options", first.setting("scheduler_options"))
        self.scheduler_options = {"dashboard_address": DASHBOARD, **options}
        if "host" not in options:
            self.scheduler_options.setdefault("interface", first.setting("interface"))
        private = is_loopback(self.scheduler_options) and all(pool.allows_loopback for pool in self.pools)
        if private:
            for pool in self.pools:
                pool.confine_to_loopback()
        self._security = recipe.shared.get("security", not private)
        parent = recipe.shared.get("shared_temp_directory") or first.setting("shared_temp_directory")
        self.key_parent = Path(os.path.expandvars(parent or "~/.dmp")).expanduser().absolute()
        self.target_seconds = parse_timedelta(recipe.shared.get("target_duration", "5m"))

    @property
    def needs_keys(self) -> bool:
        return self._security is True

    def given_security(self) -> Security | None:
        if isinstance(self._security, bool):
            return None
        security = Security(require_encryption=True, **self._security)
        if not all(_key_files(security).values()):
            raise InputError("The recipe's security must give tls_ca_file, and each role's cert and key.")
        return security


def job_scripts(recipe: Recipe) -> str:
    blueprint = Blueprint(recipe)
    example = security_in(blueprint.key_parent / "cluster-XXXXXXXX")
    security = example if blueprint.needs_keys else blueprint.given_security()
    address = f"{'tls' if security else 'tcp'}://SCHEDULER:PORT"
    return "\n".join(pool.script(address, "worker0", _key_files(security)) for pool in blueprint.pools)


def start_batch_cluster(recipe: Recipe) -> "BatchCluster":
    blueprint = Blueprint(recipe)
    job_scripts(recipe)  # Whatever is wrong with them is refused before anything starts.
    blueprint.pools[0].check_commands()
    with ExitStack() as undo:
        keys = Keys(blueprint.key_parent) if blueprint.needs_keys else None
        if keys:
            undo.callback(keys.remove)
        cluster = BatchCluster(blueprint, keys)
        undo.callback(cluster.close)
        cluster.sync(cluster.launch)
        undo.pop_all()
    return cluster


class BatchCluster(SpecCluster):
    """`dask_config` is the folder that lets another process connect, as its DASK_CONFIG; None with no TLS."""

    scheduler: Scheduler

    def __init__(self, blueprint: Blueprint, keys: Keys | None) -> None:
        self._blueprint, self._keys = blueprint, keys
        self.dask_config = keys and keys.folder
        security = keys.security if keys else blueprint.given_security()
        self._key_files, self._serials = _key_files(security), count()
        self._fleets = [Fleet(pool, partial(self._new_job, pool)) for pool in blueprint.pools]
        self._ending, self._changing = False, asyncio.Lock()
        self._scaling: asyncio.Task[None] | None = None
        options = {**blueprint.scheduler_options, "security": security, "protocol": security and "tls"}
        super().__init__(
            scheduler={"cls": Scheduler, "options": options}, security=security, silence_logs=logging.CRITICAL
        )

    @property
    def dashboard_link(self) -> str:
        """The host is the one that it listens on, which is seldom the scheduler's."""
        server: Any = self.scheduler.http_server
        if server.address in ("0.0.0.0", "::", ""):
            return str(super().dashboard_link)
        return str(format_dashboard_link(server.address, server.port))

    def job_script(self) -> str:
        return "\n".join(
            pool.script(self._address, "worker0", self._key_files) for pool in self._blueprint.pools
        )

    def scale(self, n: int | None = None, *, jobs: int = 0) -> None:  # type: ignore[override]
        """Keep `n` workers, or so many batch `jobs`, of the recipe's first pool."""
        pool = self._blueprint.pools[0]
        pool.minimum = pool.maximum = jobs if n is None else math.ceil(n / pool.processes)

    def adapt(self, *, minimum_jobs: int = 0, maximum_jobs: int) -> None:  # type: ignore[override]
        """Let the recipe's first pool follow the work that is left, within new bounds."""
        pool = self._blueprint.pools[0]
        pool.minimum, pool.maximum = min(minimum_jobs, maximum_jobs), maximum_jobs

    async def launch(self) -> None:
        """Submit the first job of each pool that has a minimum, so that a refusal is raised at once."""
        async with self._changing:
            for fleet in self._fleets:
                if fleet.pool.minimum and not self._ending:
                    await fleet.submit()
        scaler = Scaler(self.scheduler, self._fleets, self._blueprint.target_seconds)
        self._scaling = asyncio.create_task(self._follow(scaler))

    @property
    def _address(self) -> str:
        return str(self.scheduler.contact_address or self.scheduler.address)

    def _new_job(self, pool: Pool) -> Job:
        return pool.job(self._address, f"worker{next(self._serials)}", self._key_files)

    def _is_running(self) -> bool:
        return not self._ending and self.scheduler.status == Status.running

    async def _follow(self, scaler: Scaler) -> None:
        while self._is_running():
            async with self._changing:
                with suppress(ClusterError):  # Jobs that could not be cancelled are tried again.
                    await scaler.adjust(self._is_running)
            await asyncio.sleep(STEP_SECONDS)
        await self._cancel_jobs()  # A client may have shut the scheduler down.

    async def _cancel_jobs(self) -> None:
        async with self._changing:  # A submission under way must first give its job's id.
            for fleet in self._fleets:
                try:
                    await fleet.shrink(0, spare_started=False)
                except ClusterError as error:
                    logger.warning("%s", error)
                    fleet.jobs.clear()

    async def _close(self) -> None:
        self._ending = True
        try:
            await self._cancel_jobs()
            if self._scaling:
                await self._scaling
            await super()._close()
        finally:
            if self._keys:
                self._keys.remove()


def _key_files(security: Security | None) -> dict[str, str]:
    """What a worker needs, by the names of its options."""
    files = security.get_tls_config_for_role("worker") if security else {}
    return {key.replace("_", "-"): path for key, path in files.items() if key != "ciphers"}
