"""`dmp.search`: the best matches of queries in a series."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from dmp.analysis.coverage import UNSEARCHED, Lost
from dmp.analysis.search import Search, search_all
from dmp.analysis.spacing import Scored
from dmp.api.files import workers_of
from dmp.api.matches import Matches
from dmp.api.records import Match, times_of
from dmp.api.request import Column
from dmp.api.watching import as_one_job, watch_step
from dmp.arguments import flag, one_of
from dmp.cluster import executor_for
from dmp.errors import InputError, warn_caller
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.io import Length, Series, check_read, check_same_step, open_series
from dmp.io.opening import is_dict
from dmp.io.window import MIN_WINDOW
from dmp.kernels.rules import MAX_DIMENSIONS, MAX_MAGNITUDE, Floats, Rules
from dmp.model.magnitude import check_magnitudes, largest_magnitudes
from dmp.progress import Tracker

if TYPE_CHECKING:
    from distributed import Client

# Values of the series for each task: enough that scheduling it costs little beside the search.
TASK_VALUES = 2**20
# Searching one value takes about as long as so many pairs of a join.
PAIRS_PER_VALUE = 100


class _Part(NamedTuple):
    """Of some rows: each query's candidates, each dimension's largest magnitude, and the rows passed over."""

    found: list[Scored]
    largest: Floats
    lost: Lost


def search(
    query: Any,
    series: Any,
    count: int | None = 10,
    *,
    max_distance: float | None = None,
    separation: Length | None = None,
    columns: Column | Iterable[Column] | None = None,
    time: Any = None,
    read: Mapping[str, Any] | None = None,
    by: Column | None = None,
    gaps: Length = "ignore",
    fill: Length = 0,
    mask: Any = None,
    normalize: bool = True,
    flat: Literal["match", "missing"] = "match",
    client: "Client | None" = None,
    progress: bool | None = None,
) -> Any:
    """A list of the windows of `series` that are nearest to `query`, nearest first, with true distances.

    A match's `row` and `time` say where it lies in the series. Its `neighbor` is 0, the query.
    A dict of queries gives a dict of such lists, from one pass over the series.
    The keywords from `columns` on are those of `join`. The query has the same columns, if it has names.

    Args:
        query: An array, a table, a list or a path, with the same dimensions. Its length is the window.
        series: Whatever `join` takes. With several dimensions, a distance is the mean over all of them.
        count: The most matches to return. None gives all that are within `max_distance`.
        max_distance: The farthest that a match may be.
        separation: No two matches in one member are closer than this. By default, the length of the query.
    """
    check_read(read, query, series)
    recording = {"by": by, "gaps": gaps, "fill": fill, "mask": mask, "workers": workers_of(client)}
    searched = open_series(series, columns=columns, time=time, read=read, **recording)
    apart = searched.clock.points("separation", separation, 1)
    queries, asked = dict(query) if is_dict(query) else {None: query}, []
    if not queries:
        raise InputError("The dict of queries is empty.")
    for name, source in queries.items():
        try:
            queries[name] = sought = _open_query(source, searched, columns, read)
            how = {
                "normalize": flag("normalize", normalize),
                "flat": one_of("flat", flat, ("match", "missing")),
            }
            rules = Rules(sought.points, None, **how)  # type: ignore[arg-type]
            points = _checked_points(sought, rules)
        except InputError as error:
            raise InputError(f"In the query {name!r}: {error}") if is_dict(query) else error from None
        asked.append(Search.checked(points, rules, count, max_distance, apart, searched.members))
    with as_one_job("Search", "Searching", 1, progress), executor_for(client) as executor:
        found, largest, lost = _run(asked, searched, executor)
    check_magnitudes("series", largest)
    rules = _shortest(asked)
    for message in lost.warnings(
        searched.points - rules.window + 1, UNSEARCHED, searched.names, rules, has_size=False
    ):
        warn_caller(message)
    matches = {
        name: _matches(each.choose(candidates), sought, searched)
        for (name, sought), each, candidates in zip(queries.items(), asked, found, strict=True)
    }
    return matches if is_dict(query) else matches[None]


def _matches(chosen: Scored, query: Series, series: Series) -> Matches:
    (query_time,), members = times_of(query, [0]), series.members
    positions = tuple(range(series.dimensions))
    dimensions = (series.names or positions) if series.ndim == 2 else None
    found = [
        Match(
            row,
            0,
            distance,
            time,
            query_time,
            dimensions,
            members.name_at(row) if members else None,
            window=query.points,
        )
        for row, distance, time in zip(
            chosen.row.tolist(), chosen.score.tolist(), times_of(series, chosen.row), strict=True
        )
    ]
    return Matches(found, series)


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
    check_magnitudes("query", abs(points).max(axis=0))
    return points


def _shortest(asked: list[Search]) -> Rules:
    return min((each.rules for each in asked), key=lambda rules: rules.window)


def _run(asked: list[Search], series: Series, executor: Executor) -> _Part:
    rows = range(series.points - _shortest(asked).window + 1)
    size = max(TASK_VALUES // series.dimensions, *(8 * each.rules.window for each in asked))
    blocks = [rows[start : start + size] for start in rows[::size]]
    if len(blocks) == 1:
        return _search_block(asked, lambda: series, rows)
    if executor.shares_memory:
        return _in_tasks(asked, series, blocks, executor)
    if series.portable:
        # Workers may lack the file. If the fault is the series', it will recur.
        with suppress(InputError, OSError):
            return _in_tasks(asked, series, blocks, executor)
    breaks = None if series.breaks is None else series.breaks[:]
    return _in_tasks(asked, Series(series.read(0, series.points), breaks=breaks), blocks, executor)


def _in_tasks(asked: list[Search], series: Series, blocks: list[range], executor: Executor) -> _Part:
    tracker = Tracker("Search", f"Of {series.points:,} points.", len(blocks))
    tracker.start(0, PAIRS_PER_VALUE * series.points * series.dimensions * len(asked))
    executor.work_left = tracker.work_left
    watch_step(tracker, executor)
    found, largest = [Scored.none()] * len(asked), np.zeros(series.dimensions)
    lost = Lost(*np.zeros((2, series.dimensions), np.int64))
    task = partial(_search_block, asked, executor.share(series).get)
    for part in map_in_waves(executor, "search-block", task, blocks):
        found = [each.spacing.merge(*both) for each, *both in zip(asked, found, part.found, strict=True)]
        largest, lost = np.maximum(largest, part.largest), lost.plus(part.lost)
        tracker.add(1)
    return _Part(found, largest, lost)


def _search_block(asked: list[Search], shared: Callable[[], Series], rows: range) -> _Part:
    """The task. Queries of one length share their work."""
    series, rules, windows = shared(), _shortest(asked), {each.rules.window for each in asked}
    points = series.read(rows.start, rows.stop + max(windows) - 1)
    largest = largest_magnitudes(points)
    lost = Lost.among(points[: len(rows) + rules.window - 1], rules, len(largest))
    found = dict.fromkeys(asked, Scored.none())
    for window in windows if largest.max() <= MAX_MAGNITUDE else ():
        alike, whole = (
            [each for each in asked if each.rules.window == window],
            rows[: max(len(points) - window + 1, 0)],
        )
        near = search_all(
            alike,
            lambda start, stop: points[start - rows.start : stop - rows.start],
            whole,
            series.read_breaks,
        )
        found.update(zip(alike, near, strict=True))
    return _Part(list(found.values()), largest, lost)
