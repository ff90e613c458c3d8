"""`dmp.search`: the best matches of one query in a series."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dmp.analysis.coverage import UNSEARCHED, Lost
from dmp.analysis.search import Search
from dmp.analysis.spacing import Scored
from dmp.api.records import Match, times_at
from dmp.api.request import Column
from dmp.arguments import flag, one_of
from dmp.cluster import executor_for
from dmp.errors import InputError, warn_caller
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.io import Series, check_read, check_same_step, open_series
from dmp.io.window import MIN_WINDOW
from dmp.kernels.rules import MAX_DIMENSIONS, MAX_MAGNITUDE, MIN_MAGNITUDE, Floats, Integers, Rules
from dmp.progress import Tracker

if TYPE_CHECKING:
    from distributed import Client

# Values of the series for each task: enough that scheduling it costs little beside the search.
TASK_VALUES = 2**20
# Searching one value takes about as long as so many pairs of a join.
PAIRS_PER_VALUE = 100

# A task's candidates, the largest magnitude that it met in each dimension, and the rows that it passed over.
_Part = tuple[Scored, Floats, Lost]


def search(
    query: Any,
    series: Any,
    count: int | None = 10,
    *,
    max_distance: float | None = None,
    separation: int | None = None,
    columns: Column | Iterable[Column] | None = None,
    time: Any = None,
    read: Mapping[str, Any] | None = None,
    normalize: bool = True,
    flat: Literal["match", "missing"] = "match",
    client: "Client | None" = None,
) -> list[Match]:
    """The windows of `series` that are nearest to `query`, nearest first, with their true distances.

    A match's `row` and `time` say where it lies in the series. Its `neighbor` is 0, the query.

    Args:
        query: An array, a table, a list or a path, with the same dimensions. Its length is the window.
        series: Whatever `join` takes. With several dimensions, a distance is the mean over all of them.
        count: The most matches to return. None gives all that are within `max_distance`.
        max_distance: The farthest that a match may be.
        separation: No two matches are closer than this many rows. By default, the length of the query.
        columns: The columns that are the series, and the query too if it has them.
        time: The series' times: a column, an array or `(start, step)`.
        read: Options of `pandas.read_csv`, for those of the two that are text.
        normalize: False gives plain Euclidean distance.
        flat: "missing" leaves out windows whose values are all equal.
        client: By default the current `distributed` client, or else this machine's threads.
    """
    check_read(read, query, series)
    searched = open_series(series, columns=columns, time=time, read=read)
    sought = _open_query(query, searched, columns, read)
    rules = Rules(
        sought.points,
        None,
        normalize=flag("normalize", normalize),
        flat=one_of("flat", flat, ("match", "missing")),
    )
    asked = Search.checked(_checked_points(sought, rules), rules, count, max_distance, separation)
    with executor_for(client) as executor:
        candidates, largest, lost = _run(asked, searched, executor)
    _check_magnitude("series", largest)
    windows = searched.points - rules.window + 1
    for message in lost.warnings(windows, UNSEARCHED, searched.names, rules, has_size=False):
        warn_caller(message)
    rows, distances = asked.spacing.choose(candidates)
    (query_time,) = _times(sought, np.zeros(1, np.int64))
    positions = tuple(range(searched.dimensions))
    dimensions = (searched.names or positions) if searched.ndim == 2 else None
    return [
        Match(row, 0, distance, time, query_time, dimensions)
        for row, distance, time in zip(rows.tolist(), distances.tolist(), _times(searched, rows), strict=True)
    ]


def _open_query(source: Any, series: Series, columns: Any, read: Any) -> Series:
    query = _matching_columns(source, series, columns, read)
    if query.dimensions != series.dimensions:
        raise InputError(
            f"The query and the series must have the same dimensions, but their shapes are "
            f"{query.array.shape} and {series.array.shape}, with time as axis 0."
        )
    if query.dimensions > MAX_DIMENSIONS:
        raise InputError(
            f"The query has {query.dimensions:,} dimensions, and the limit is {MAX_DIMENSIONS:,}."
        )
    if not MIN_WINDOW <= query.points <= series.points:
        raise InputError(
            f"The query has {query.points:,} points, but needs at least {MIN_WINDOW} and no more than the "
            f"series, which comes second and has {series.points:,}."
        )
    check_same_step(series, query, "the query")
    return query


def _matching_columns(source: Any, series: Series, columns: Any, read: Any) -> Series:
    """The query's columns of the same names as the series', or else in the same places."""
    if series.names:
        with suppress(InputError):
            query = open_series(source, columns=list(series.names), read=read)
            # A name such as "1" is also a position, in a query that has no column of that name.
            if list(map(str.casefold, query.names or ())) == list(map(str.casefold, series.names)):
                return query
    query = open_series(source, read=read)
    if columns is not None and query.dimensions > series.dimensions:
        query = open_series(source, columns=columns, read=read)
    if query.names and series.names and query.dimensions > 1:
        raise InputError(
            f"The query has the columns {list(query.names)}, and the series {list(series.names)}."
        )
    return query


def _checked_points(query: Series, rules: Rules) -> Floats:
    points = query.read(0, query.points)
    if not np.isfinite(points).all():
        raise InputError("The query holds NaN or an infinity, so no window can match it.")
    if rules.flat == "missing" and (points == points[0]).all(axis=0).any():
        raise InputError('The query is flat, so with flat="missing" no window can match it.')
    _check_magnitude("query", abs(points).max(axis=0))
    return points


def _run(asked: Search, series: Series, executor: Executor) -> _Part:
    rows = range(series.points - asked.rules.window + 1)
    size = max(TASK_VALUES // series.dimensions, 8 * asked.rules.window)
    blocks = [rows[start : start + size] for start in rows[::size]]
    if len(blocks) == 1:
        return _search_block(asked, lambda: series, rows)
    if executor.shares_memory:
        return _in_tasks(asked, series, blocks, executor)
    if series.portable:
        # Workers may lack the file. If the fault is the series', it will recur.
        with suppress(InputError, OSError):
            return _in_tasks(asked, series, blocks, executor)
    return _in_tasks(asked, Series(series.read(0, series.points)), blocks, executor)


def _in_tasks(asked: Search, series: Series, blocks: list[range], executor: Executor) -> _Part:
    tracker = Tracker("Search", "", len(blocks))
    tracker.start(0, PAIRS_PER_VALUE * series.points * series.dimensions)
    executor.work_left = tracker.work_left
    found, largest = Scored.none(), np.zeros(asked.query.shape[1])
    lost = Lost(*np.zeros((2, series.dimensions), np.int64))
    task = partial(_search_block, asked, executor.share(series).get)
    for part, met, passed in map_in_waves(executor, "search-block", task, blocks):
        found, largest = asked.spacing.merge(found, part), np.maximum(largest, met)
        lost = lost.plus(passed)
        tracker.add(1)
    return found, largest, lost


def _search_block(asked: Search, series: Callable[[], Series], rows: range) -> _Part:
    points = series().read(rows.start, rows.stop + asked.rules.window - 1)
    largest = abs(points).max(axis=0, where=np.isfinite(points), initial=0)
    lost = Lost.among(points, asked.rules, len(largest))
    if largest.max() > MAX_MAGNITUDE:
        return Scored.none(), largest, lost
    found = asked.among(lambda start, stop: points[start - rows.start : stop - rows.start], rows)
    return found, largest, lost


def _check_magnitude(name: str, largest: Floats) -> None:
    if len(outside := largest[(largest > MAX_MAGNITUDE) | ((largest > 0) & (largest < MIN_MAGNITUDE))]):
        raise InputError(
            f"The largest magnitude in the {name} is {outside[0]:.3g}, outside {MIN_MAGNITUDE:g} to "
            f"{MAX_MAGNITUDE:g}; rescale it, or mark missing values as NaN."
        )


def _times(series: Series, rows: Integers) -> list[Any]:
    return times_at(series.time.read, rows, series.time.zone) if series.time else [None] * len(rows)
