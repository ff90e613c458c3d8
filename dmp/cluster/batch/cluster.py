"""A Dask cluster whose scheduler is in this process, and whose workers are batch jobs."""

import asyncio
import logging
import math
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path

from dask.utils import parse_timedelta
from distributed import Scheduler, Security, Status

from dmp.cluster.batch.fleet import Fleet
from dmp.cluster.batch.pool import Pool
from dmp.cluster.batch.queue import Queue, clean_up
from dmp.cluster.batch.scaling import Scaler
from dmp.cluster.batch.systems import BatchSystem
from dmp.cluster.batch.watchdog import Watchdog
from dmp.cluster.keys import Keys, is_loopback, security_in
from dmp.cluster.recipe import DASHBOARD, Recipe
from dmp.errors import ClusterError, InputError
from dmp.graphs.internals import ClosingCluster, SchedulerState

STEP_SECONDS = 0.25
# The watchdog's pauses between its attempts to cancel batch jobs.
CLEAN_UP_PAUSES = (0, 1, 2, 4, 8, 15, 15, 20, 30, 30, 60, 60, 120, 240)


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
    scripts = (
        pool.example(address, _key_files(security)).job_script().replace(pool.mark, "XXXXXXXX")
        for pool in blueprint.pools
    )
    return "\n".join(scripts)


def start_batch_cluster(recipe: Recipe) -> "BatchCluster":
    blueprint = Blueprint(recipe)
    job_scripts(recipe)  # Whatever is wrong with them is refused before anything starts.
    systems = [pool.system(pool.example("", {})) for pool in blueprint.pools]
    if not shutil.which(command := systems[0].submit_command[0]):
        raise ClusterError(f"There is no {command} on this machine; start the cluster on a login node.")
    with ExitStack() as undo:
        keys = Keys(blueprint.key_parent) if blueprint.needs_keys else None
        if keys:
            undo.callback(keys.remove)
        watchdog = Watchdog()
        undo.callback(watchdog.release)
        cluster = BatchCluster(blueprint, systems, keys, watchdog)
        undo.callback(cluster.close)
        cluster.sync(cluster.launch)
        undo.pop_all()
    return cluster


class BatchCluster(ClosingCluster):
    """`dask_config` is the folder that lets another process connect, as its DASK_CONFIG; None with no TLS."""

    scheduler: Scheduler

    def __init__(
        self, blueprint: Blueprint, systems: Sequence[BatchSystem], keys: Keys | None, watchdog: Watchdog
    ) -> None:
        self._blueprint, self._keys, self._watchdog = blueprint, keys, watchdog
        self.dask_config = keys and keys.folder
        security = keys.security if keys else blueprint.given_security()
        self._key_files, self._serials = _key_files(security), count()
        self._fleets = [
            Fleet(
                pool,
                Queue(system, pool.mark, self._brief_watchdog),
                self._new_name,
                partial(self._script, pool),
            )
            for pool, system in zip(blueprint.pools, systems, strict=True)
        ]
        self._scaling: asyncio.Task[None] | None = None
        self._ending: asyncio.Task[None] | None = None
        self._brief_watchdog()
        options = {**blueprint.scheduler_options, "security": security, "protocol": security and "tls"}
        super().__init__(
            scheduler={"cls": Scheduler, "options": options}, security=security, silence_logs=logging.CRITICAL
        )

    @property
    def dashboard_link(self) -> str:
        """The host is the one that it listens on, which is seldom the scheduler's."""
        return SchedulerState(self.scheduler).bound_dashboard_link or str(super().dashboard_link)

    def job_script(self) -> str:
        return "\n".join(
            pool.example(self._address, self._key_files).job_script() for pool in self._blueprint.pools
        )

    def scale(self, n: int | None = None, *, jobs: int = 0) -> None:  # type: ignore[override]
        """Keep `n` workers, or so many batch `jobs`, of the recipe's first pool."""
        pool = self._blueprint.pools[0]
        pool.minimum = pool.maximum = jobs if n is None else math.ceil(n / pool.processes)

    def adapt(self, **bounds: float | str | None) -> None:  # type: ignore[override]
        """Let the recipe's first pool follow the work that is left, within new bounds.

        As in dask-jobqueue, `minimum` and `maximum` count workers, or end in `_jobs`, `_cores` or `_memory`.
        """
        self._blueprint.pools[0].bound(bounds)

    async def launch(self) -> None:
        """Submit the first job of each pool that has a minimum, so that a refusal is raised at once."""
        if self._ending:
            return
        await asyncio.gather(*(fleet.launch() for fleet in self._fleets if fleet.pool.minimum))
        scaler = Scaler(self.scheduler, self._fleets, self._blueprint.target_seconds)
        self._scaling = asyncio.create_task(self._follow(scaler))

    async def before_closing(self) -> None:
        await self._end()
        if self._scaling:
            await self._scaling

    @property
    def _address(self) -> str:
        return SchedulerState(self.scheduler).contact_address

    def _new_name(self) -> str:
        return f"worker{next(self._serials)}"

    def _script(self, pool: Pool, name: str) -> str:
        return str(pool.job(self._address, name, self._key_files).job_script())

    def _brief_watchdog(self) -> None:
        queues = [fleet.queue for fleet in self._fleets if not fleet.queue.is_clear]
        keys = self._keys.folder if self._keys and self._keys.remove.alive else None
        self._watchdog.set(partial(clean_up, queues, keys, CLEAN_UP_PAUSES) if queues or keys else None)

    async def _follow(self, scaler: Scaler) -> None:
        while not self._ending and self.scheduler.status == Status.running:
            scaler.adjust()
            await asyncio.sleep(STEP_SECONDS)
        await self._end()  # A client may have shut the scheduler down.

    async def _end(self) -> None:
        self._ending = self._ending or asyncio.create_task(self._cancel_jobs())
        await asyncio.shield(self._ending)

    async def _cancel_jobs(self) -> None:
        try:
            await asyncio.gather(*(fleet.close() for fleet in self._fleets))
        finally:
            if self._keys:
                self._keys.remove()
            self._brief_watchdog()
            self._watchdog.release()


def _key_files(security: Security | None) -> dict[str, str]:
    """What a worker needs, by the names of its options."""
    files = security.get_tls_config_for_role("worker") if security else {}
    return {key.replace("_", "-"): path for key, path in files.items() if key != "ciphers"}
