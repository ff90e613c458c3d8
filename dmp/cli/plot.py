"""The commands that draw a stored profile."""

from pathlib import PurePath
from threading import Event
from typing import Annotated

from typer import Argument, Option

import dmp
from dmp.cli.messages import tell

Serve = Annotated[bool, Option("--serve", help="Show a live page on 127.0.0.1, until Ctrl-C.")]
Port = Annotated[int, Option(metavar="N", help="The page's port; by default, any that is free.")]


def plot(
    store: Annotated[str, Argument(metavar="STORE", help="The path or URL that a join's --out named.")],
    out: Annotated[str, Option("--out", "-o", metavar="PAGE.html", help="The page to write.")],
    count: Annotated[
        int | None, Option(metavar="N", help="How many motifs and discords; by default, 3 and 10.")
    ] = None,
    occurrences: Annotated[int, Option(metavar="N", help="The most windows shown of a motif.")] = 8,
    rows: Annotated[
        tuple[int, int] | None, Option(metavar="START STOP", help="Draw only these rows, in more detail.")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name, or a position from 0, to draw. Repeatable.")
    ] = None,
    dimensions: Annotated[int | None, Option(metavar="N", help="The size of the subspace.")] = None,
    panel: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="series, profile, dimensions, arcs, motifs, discords or matrix. Repeatable."
        ),
    ] = None,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="The heading; by default, the store's name.")
    ] = None,
    partial: Annotated[bool, Option("--partial", help="Read a join that is unfinished.")] = False,
) -> None:
    """Draw a stored profile, with its motifs and discords, as one page that opens offline."""
    dmp.open(store, partial=partial).plot(
        count,
        occurrences=occurrences,
        rows=rows,
        columns=column or None,
        dimensions=dimensions,
        panels=panel or None,
        title=PurePath(store).name if title is None else title,
        out=out,
    )
    print(out)


def view(
    store: Annotated[str, Argument(metavar="STORE", help="The path or URL of a join, a stream or a scan.")],
    port: Port = 0,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="The heading; by default, the store's name.")
    ] = None,
) -> None:
    """Explore a stored profile of any length in a browser, on 127.0.0.1, until Ctrl-C."""
    with _opened(store).view(port, title=PurePath(store).name if title is None else title) as explorer:
        print(explorer.url, flush=True)
        Event().wait()


def keep_page() -> None:
    tell("The input has ended. The page stays until Ctrl-C.")
    Event().wait()


def _opened(store: str) -> dmp.Profile | dmp.Scan:
    try:
        return dmp.open(store, partial=True)
    except dmp.StoreError as error:
        try:
            return dmp.Scan.open(store, partial=True)
        except dmp.StoreError:
            raise error from None
