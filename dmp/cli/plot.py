"""The command that draws a stored profile."""

from pathlib import PurePath
from typing import Annotated

from typer import Argument, Option

import dmp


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
