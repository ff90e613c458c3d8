"""From a recipe to a running cluster."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dmp.errors import ClusterError
from dmp.limits import cores, memory_each

if TYPE_CHECKING:
    from distributed.deploy import Cluster

    from dmp.cluster.recipe import Recipe

Source = str | os.PathLike[str] | Mapping[str, Any]


def start(recipe: Source, dry_run: bool) -> "Cluster | str":
    """The cluster, or in a `dry_run` its job scripts."""
    from dmp.cluster.recipe import read_recipe

    with _extras_named(), warnings.catch_warnings():
        # Dask then takes a free port, which `dashboard_link` gives.
        warnings.filterwarnings("ignore", r"Port \d+ is already in use")
        checked = read_recipe(recipe)
        if not checked.is_local:
            _import_jobqueue()
        if dry_run:
            return _scripts(checked)
        try:
            return _start(checked)
        except RuntimeError as error:
            raise ClusterError(f"The cluster did not start: {error.__cause__ or error}.") from error


def _import_jobqueue() -> None:
    """Importing it turns Ctrl-C into a silent, successful exit, which would also end a notebook's kernel."""
    handler = signal.getsignal(signal.SIGINT)
    import dask_jobqueue  # noqa: F401

    if signal.getsignal(signal.SIGINT) != handler:
        signal.signal(signal.SIGINT, handler)


def _scripts(recipe: "Recipe") -> str:
    if recipe.is_local:
        return "# This recipe starts its workers on this machine, with no job script.\n"
    from dmp.cluster.batch.cluster import job_scripts

    return job_scripts(recipe)


def _start(recipe: "Recipe") -> "Cluster":
    if recipe.is_local:
        return _start_local(recipe.kind, recipe.pools[0])
    from dmp.cluster.batch.cluster import start_batch_cluster

    return start_batch_cluster(recipe)


def _start_local(kind: str, keys: Mapping[str, Any]) -> "Cluster":
    from dmp.cluster.malloc import untrimmed
    from dmp.cluster.recipe import DASHBOARD, LOOPBACK
    from dmp.graphs.internals import wrap_worker_class

    options = {"threads_per_worker": 1, "dashboard_address": DASHBOARD, **keys}
    if kind == "local_cuda":
        from dask_cuda import LocalCUDACluster as LocalCluster
    else:
        from distributed import LocalCluster

        options.setdefault("n_workers", max(cores() // options["threads_per_worker"], 1))
    if "n_workers" in options:
        options.setdefault("memory_limit", memory_each(options["n_workers"]))
    with untrimmed():
        cluster = LocalCluster(host=LOOPBACK, silence_logs=logging.CRITICAL, **options)
    wrap_worker_class(cluster, untrimmed())  # For the workers that `scale` adds.
    started: Cluster = cluster
    return started


@contextmanager
def _extras_named() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        extra = {"dask_jobqueue": "hpc", "cryptography": "hpc", "dask_cuda": "gpu"}.get(str(error.name))
        if extra is None:
            raise
        raise ClusterError(
            f"This recipe needs {error.name}; run pip install '.[{extra}]' in a clone of dmp."
        ) from error
