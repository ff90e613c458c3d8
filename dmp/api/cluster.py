"""`dmp.start_cluster`: a cluster from a recipe, with dmp's page on its dashboard."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal, overload

from dmp.arguments import flag
from dmp.cluster.start import Source, start

if TYPE_CHECKING:
    from distributed.deploy import Cluster


@overload
def start_cluster(recipe: Source, *, dry_run: Literal[False] = False) -> "Cluster": ...
@overload
def start_cluster(recipe: Source, *, dry_run: Literal[True]) -> str: ...
def start_cluster(recipe: Source, *, dry_run: bool = False) -> "Cluster | str":
    """Start the Dask cluster that a recipe describes: a YAML file, or a dictionary of the same.

    The cluster has a `scheduler_address` and a `dashboard_link`. Closing it cancels its batch jobs.
    With `dry_run=True`, nothing is started, and the job scripts are returned as text.
    """
    started = start(recipe, flag("dry_run", dry_run))
    if not isinstance(started, str):
        with ExitStack() as cleanup:
            cleanup.callback(started.close)
            started.sync(_add_page, started)
            cleanup.pop_all()
    return started


async def _add_page(cluster: Any) -> None:
    from dmp.progress.dashboard.board import add_board

    add_board(cluster.scheduler)
