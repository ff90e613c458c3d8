"""The commands."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import dmp
from dmp.cli import exact, findings
from dmp.cli.cluster import Cluster, cluster
from dmp.cli.demo import demo
from dmp.cli.doctor import doctor
from dmp.cli.export import export
from dmp.cli.groups import with_groups
from dmp.cli.messages import one_line_each
from dmp.cli.plot import plot, view
from dmp.cli.recording import source
from dmp.cli.report import Report
from dmp.cli.request import Device, JoinOptions
from dmp.cli.stream import stream

Store = Annotated[str, Argument(metavar="STORE", help="The path or URL that a join's --out named.")]


def join(request: JoinOptions, cluster: Cluster, report: Report) -> None:
    """Compute a matrix profile, and print its top motifs and discords."""
    arguments: dict[str, Any] = request.arguments() | {"series": source(request.files)}
    if (cluster.wanted or report.dimensions) and not request.reads_a_pipe:
        # A plan refuses bad input before any worker is started, but it reads the text too.
        planned = dmp.plan(**arguments)
        report.check(planned.dimensions)
        if planned.store_fault:
            raise dmp.StoreError(planned.store_fault)
    with cluster.client() as client:
        profile = dmp.join(**arguments, client=client)
    report.print(profile)


def plan(request: JoinOptions) -> None:
    """Print the tiles, tasks and memory of a join, without running it."""
    print(dmp.plan(source(request.files), **request.arguments()))


def resume(store: Store, cluster: Cluster, report: Report, device: Device = "auto") -> None:
    """Finish an interrupted join, from its store alone."""
    if cluster.wanted:
        dmp.open(store, partial=True)  # Refuses what is no store, before any worker is started.
    with cluster.client() as client:
        profile = dmp.resume(store, device=device, client=client)  # type: ignore[arg-type]
    report.print(profile)


def show(
    store: Store,
    report: Report,
    partial: Annotated[bool, Option("--partial", help="Read a join that is unfinished.")] = False,
) -> None:
    """Print the top motifs and discords of a stored profile."""
    report.print(dmp.open(store, partial=partial))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dmp {dmp.__version__}")
        raise Exit


def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Matrix profiles of long time series, on Dask."""


def main(arguments: Sequence[str] | None = None) -> None:
    app = Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    questions = findings.anomalies, findings.watch, findings.regimes, findings.compare, findings.search
    for command in (
        *questions,
        exact.motifs,
        exact.discords,
        exact.pairs,
        join,
        plan,
        resume,
        stream,
        show,
        export,
        plot,
        view,
        cluster,
        doctor,
        demo,
    ):
        app.command()(with_groups(command))
    with one_line_each():
        app(arguments, prog_name="dmp")
