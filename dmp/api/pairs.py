"""`dmp.pairs`: every repeat within a distance."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

import numpy as np

from dmp.analysis import Joined
from dmp.analysis.coverage import warn_if_missing
from dmp.analysis.excerpt import Excerpt
from dmp.analysis.near_pairs import Listed, NearPairs
from dmp.analysis.subspace import flat_subspaces, widest_size
from dmp.api.question import Question, admissible, apart, asking, reading_of, requests_for
from dmp.api.windows import is_several
from dmp.arguments import at_least_zero, whole_number
from dmp.engines.exact.ceilings import cut
from dmp.errors import InputError
from dmp.graphs.shapes.rectangles import Rectangle, map_rectangles
from dmp.io import Length
from dmp.kernels.rules import Integers
from dmp.kernels.tolerances import PROMISE, ceiling_over
from dmp.limits import free_memory
from dmp.model.join import Join
from dmp.model.layout import Arrays

if TYPE_CHECKING:
    import pandas as pd

# A pair in the lists, in their concatenation, sorted, and in the table.
_PAIR_BYTES = 4 * 24


class _Sought(NamedTuple):
    """What tasks share. `rows` are those that have any partner within `limit`."""

    join: Join
    rows: Integers
    size: int
    limit: float
    separation: int

    def search(self, arrays: Arrays) -> NearPairs:
        joined = reading_of(self.join, arrays).joined
        own = partners = Excerpt.of(joined.series, self.rows, joined.rules, joined.continuity)
        if joined.against:
            partners = Excerpt.whole(joined, of_partners=True)
        own, partners = (
            replace(each, wanted=lambda _, points: ~flat_subspaces(points, joined.rules)[:, self.size - 1])
            for each in (own, partners)
        )
        return NearPairs(own, partners, joined.rules, self.size, self.limit, self.separation)


def pairs(
    series: Any,
    window: Length,
    max_distance: float,
    *,
    separation: Length | None = None,
    dimensions: int | None = None,
    out: "str | os.PathLike[str] | None" = None,
    **keywords: Any,
) -> "pd.DataFrame | None":
    """A table of `row`, `neighbor` and `distance`, with each pair of windows that is within `max_distance`.

    A pair is left out if a nearer one lies beside it, so a repeat is listed once. Flat windows have none.

    Args:
        separation: A pair's windows are at least so far apart, and two pairs are beside each other if both
            their rows and their neighbours are closer. By default, the window.
        dimensions: The size of their subspace, by default all.
        out: A new Parquet file to write them to, in no order, in place of returning them.
        keywords: Those of `join`, but for `neighbors`, `sides`, `engine`, `store` and `overwrite`.
    """
    limit, path = at_least_zero("max_distance", max_distance), None if out is None else _new_parquet(out)
    if limit == math.inf or is_several(window):
        raise InputError("pairs needs one window, and a max_distance that is finite.")
    (asked,) = requests_for("pairs", series, window, keywords).values()
    distant, widest = apart(separation, asked) or asked.join.rules.window, asked.join.dimensions
    size = None if dimensions is None else whole_number("dimensions", dimensions, 1, widest)
    join = admissible(asked.join, distant)
    with asking("Pairs", [asked]) as question:
        joined = question.within(join, limit)
        warn_if_missing(joined, size := size or widest_size(joined))
        rows = _rows_within(joined, size, limit)
        found = _listed(question, _Sought(join, rows, size, limit, distant)) if len(rows) else ()
        if path is None:
            return _table(found)
        _write(found, path)
        return None


def _rows_within(joined: Joined, size: int, limit: float) -> Integers:
    # A row's stored neighbour may be a little farther than its nearest.
    limit = float(ceiling_over(np.array(limit), joined.rules)) + math.sqrt(
        2 * PROMISE * joined.rules.window
    ) * (joined.dimensions > 1 and joined.rules.normalize)
    near = (start + np.flatnonzero(distance[:, size - 1] <= limit) for start, distance, _ in joined.blocks())
    return np.concatenate(list(near))


def _listed(question: Question, sought: _Sought) -> Iterator[Listed]:
    search, side, exclusion = (
        sought.search(question.arrays),
        sought.join.tiling.side,
        sought.join.tiling.exclusion,
    )
    rows, columns = search.own.length, search.partners.length
    tiles = [Rectangle(down, across) for down in cut(rows, side) for across in cut(columns, side)]
    question.tracker.begin("Listing", Rectangle(range(rows), range(columns)).pairs(exclusion))
    task = partial(_list_tile, question.executor.share(sought).get, question.inputs)
    for tile, found in map_rectangles(question.executor, "list-pairs", task, tiles, exclusion):
        question.tracker.add(tile.pairs(exclusion))
        yield found


def _list_tile(sought: Callable[[], _Sought], inputs: Callable[[], Arrays], tile: Rectangle) -> Listed | None:
    return sought().search(inputs()).within(*tile)


def _table(found: Iterable[Listed]) -> "pd.DataFrame":
    import pandas as pd

    parts, room = [], free_memory() // _PAIR_BYTES
    for part in found:
        parts.append(part)
        if (room := room - len(part.row)) < 0:
            raise InputError(
                "The pairs are more than memory holds; write them with out=, or lower max_distance."
            )
    listed = Listed.joined(parts)
    return pd.DataFrame(listed.take(np.lexsort((listed.neighbor, listed.row)))._asdict())


def _new_parquet(out: Any) -> Path:
    path = Path(out).expanduser() if isinstance(out, str | os.PathLike) else None
    if path is None or path.suffix.lower() != ".parquet" or not path.parent.is_dir():
        raise InputError(f"out must name a .parquet file in a folder that exists, not {out}.")
    if path.exists():
        raise InputError(f"{path} exists; remove it, or choose another name.")
    if not find_spec("pyarrow"):
        raise InputError("Writing Parquet needs pyarrow; install dask-matrix-profile[files].")
    return path


def _write(found: Iterable[Listed], path: Path) -> None:
    """The file takes its name only once it is whole."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    unfinished = path.with_name(f".{uuid4().hex}.parquet")
    try:
        with ParquetWriter(unfinished, pa.table(Listed.joined([])._asdict()).schema) as writer:
            for part in found:
                if len(part.row):
                    writer.write_table(pa.table(part._asdict()))
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
