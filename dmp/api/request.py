"""The arguments of `join`, `submit` and `plan`, validated once."""

import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from dmp.api.files import workers_of
from dmp.arguments import flag, one_of, whole_number
from dmp.engines.base import Engine
from dmp.engines.devices import Device, settled
from dmp.engines.exact.options import Exact
from dmp.engines.exact.sizes import tile_side
from dmp.engines.registry import engine_for
from dmp.engines.trees.options import Trees
from dmp.errors import InputError
from dmp.io import (
    ColumnNames,
    Length,
    Series,
    check_read,
    check_same_step,
    is_key,
    open_series,
    window_points,
)
from dmp.io.cleaning import warn_of_lost_windows
from dmp.io.opening import cleaned
from dmp.kernels.rules import MAX_DIMENSIONS, MAX_NEIGHBORS, Rules
from dmp.model.join import Join
from dmp.model.layout import Layout, SeriesMetadata
from dmp.model.parameters import without_optional

if TYPE_CHECKING:
    from distributed import Client

Column = str | int
Store = str | os.PathLike[str]


@dataclass(frozen=True)
class Request:
    """A join, the series that it is to run on, and how to run it."""

    join: Join
    engine: Engine
    inputs: Mapping[str, Series]
    device: Device
    store: Store | None
    overwrite: bool
    client: "Client | None"
    progress: bool | None


def request(
    series: Any,
    window: Length,
    *,
    against: Any = None,
    columns: Column | Iterable[Column] | None = None,
    time: Any = None,
    read: Mapping[str, Any] | None = None,
    by: Column | None = None,
    across: bool = False,
    gaps: Length = "ignore",
    fill: Length = 0,
    mask: Any = None,
    against_mask: Any = None,
    exclusion: Length | None = None,
    history: Length | None = None,
    neighbors: int = 1,
    sides: bool = False,
    normalize: bool = True,
    flat: Literal["match", "missing"] = "match",
    include: Column | Iterable[Column] | None = None,
    worst_first: bool = False,
    engine: Exact | Trees | None = None,
    device: Device = "auto",
    store: Store | None = None,
    overwrite: bool = False,
    client: "Client | None" = None,
    progress: bool | None = None,
) -> Request:
    """
    Args:
        series: An array, a table, a list or a path, shaped (point,) or (point, dimension). A glob, a
            folder or a list of paths is one recording, and a dict of series is a collection.
        window: A count of points, at least 3, or a duration such as "2h".
        against: The second series of an AB-join, in which the neighbours are sought.
        columns: The columns that are the series, by name or position.
        time: The series' times: a column, an array or `(start, step)`.
        read: Options of `pandas.read_csv` for a series that is text. What they state is not guessed.
        by: The column that names each point's member of a collection, or "file".
        across: Take neighbours only from other members.
        gaps: With "break", a window that spans a gap in time is missing. With a duration,
            only a longer gap counts.
        fill: Interpolate runs of up to so many missing values.
        mask: True for each bad point, or a list of ranges (start, stop) of points or times.
        against_mask: The mask of the second series.
        exclusion: A pair counts only if `abs(i - j) > exclusion`. By default `ceil(window / 4)`.
        history: A pair counts only if `abs(i - j) <= history`.
        neighbors: How many nearest neighbours to keep.
        sides: Also keep the nearest earlier window and the nearest later one.
        normalize: False gives plain Euclidean distance.
        flat: "missing" treats windows whose values are all equal like NaN.
        include: The dimensions that are in every subspace, by name or position.
        worst_first: Fill subspaces with the dimensions that match worst.
        engine: By default `Exact()`. `Trees(...)` is approximate, and far quicker on a long series.
        device: What tiles run on: "gpu" only GPUs, "cpu" only CPU kernels, "auto" whatever there is.
        store: A path or fsspec URL for the result. The same job resumes there, and a series that has grown
            extends it; another job is refused.
        overwrite: Replace a dmp store that holds another job. The same job still resumes.
        client: By default the current `distributed` client, or else this machine's threads.
        progress: Whether to show a bar. By default on a terminal and in a notebook.
    """
    chosen = engine_for(engine)
    check_read(read, series, against)
    shared: dict[str, Any] = {"read": read, "workers": workers_of(client)}
    first = open_series(series, columns=columns, time=time, by=by, gaps=gaps, fill=fill, mask=mask, **shared)
    points = window_points(window, first)
    inputs = {"series": first}
    if against is not None:
        _refuse_in_ab_join(
            exclusion=exclusion is not None, history=history is not None, sides=sides, across=across
        )
        inputs["against"] = second = open_second(against, first, columns, time, by, against_mask, **shared)
        _check_against(first, second, points)
        if second is not against:  # Otherwise the caller has opened both, and checked them.
            check_same_step(first, second, "the second series", window)
    elif against_mask is not None:
        raise InputError("against_mask is the mask of a second series, so it needs against=.")
    elif exclusion is None:
        exclusion = math.ceil(points / 4)
    if first is not series:
        warn_of_lost_windows(first, points)
    rules = Rules(
        window=points,
        exclusion=first.clock.points("exclusion", exclusion),
        history=first.clock.points("history", history),
        neighbors=whole_number("neighbors", neighbors, 1, MAX_NEIGHBORS),
        normalize=flag("normalize", normalize),
        flat=one_of("flat", flat, ("match", "missing")),
        include=_positions(include, first),
        worst_first=flag("worst_first", worst_first),
        precision=chosen.precision,
        across=flag("across", across),
    )
    _check_across(first, rules)
    _check_dimensions(first, rules)
    if store is not None and not (isinstance(store, str | os.PathLike) and os.fspath(store)):
        raise InputError(f"The store must be a path or a URL, not {store!r}.")
    cleaning = {**first.keywords, "mask": any(each.keywords.get("mask") for each in inputs.values())}
    layout = _layout(inputs, rules, flag("sides", sides), chosen.tile)
    join = Join(rules, layout, engine=chosen.parameters, cleaning=without_optional(cleaning))
    chosen.check(join)
    return Request(
        join, chosen, inputs, settled(device, join), store, flag("overwrite", overwrite), client, progress
    )


def _refuse_in_ab_join(**given: object) -> None:
    for name, is_given in given.items():
        if flag(name, is_given):
            raise InputError(f"{name} applies only to a self-join, so it cannot be used with against.")


def _check_across(series: Series, rules: Rules) -> None:
    if rules.across and not series.members:
        raise InputError(
            "across=True needs a collection; name the column of its members with by=, or give a dict."
        )
    if rules.across and rules.history is not None:
        raise InputError("history forbids pairs of two members, so it cannot be used with across=True.")


def open_second(
    source: Any, first: Series, columns: Any, time: Any, by: Any, mask: Any, **keywords: Any
) -> Series:
    """The keywords of the first series hold for a second, as far as it has the columns and times for them."""
    if isinstance(source, Series):
        return source
    second = open_like(
        source, {"columns": columns, "time": time if is_key(time) else None, "by": by}, keywords
    )
    gaps = first.keywords.get("gaps", "ignore") if second.time else "ignore"
    return cleaned(second, gaps, first.keywords.get("fill", 0), mask)


def open_like(source: Any, chosen: Mapping[str, Any], keywords: Mapping[str, Any]) -> Series:
    opened = partial(open_series, source, check_times=False, **keywords)
    try:
        return opened(**chosen)
    except InputError:
        for kept in (("columns", "time"), ("columns", "by"), ("columns",), ()):
            with suppress(InputError):
                bare = opened(**{name: chosen[name] for name in kept})
                if bare.names is None or kept:
                    return bare
        raise


def _check_against(first: Series, second: Series, window: int) -> None:
    if second.dimensions != first.dimensions:
        raise InputError(
            f"The two series must have the same dimensions, but their shapes are {first.array.shape} "
            f"and {second.array.shape}, with time as axis 0."
        )
    ours, theirs = first.names or (), second.names or ()
    if any(name != other and name in theirs for name, other in zip(ours, theirs, strict=False)):
        raise InputError("The two series have their columns in different orders; list them with columns=.")
    if window > second.points:
        raise InputError(
            f"The window of {window:,} points is longer than the second series, which has {second.points:,}."
        )


def _positions(include: object, series: Series) -> tuple[int, ...]:
    if include is None:
        return ()
    keys = list(include) if isinstance(include, Iterable) and not isinstance(include, str) else [include]
    if keys and series.ndim == 1:
        raise InputError("include chooses among dimensions, but the series has shape (points,).")
    positions = tuple(map(ColumnNames(series.names, series.dimensions).position, keys))
    if len(set(positions)) < len(positions):
        raise InputError(f"include names a dimension twice: {keys!r}.")
    return positions


def _check_dimensions(series: Series, rules: Rules) -> None:
    if rules.worst_first and series.ndim == 1:
        raise InputError("worst_first ranks dimensions, but the series has shape (points,).")
    points, dimensions = series.points, series.dimensions
    # A short query may be far wider than it is long. A series that is joined with itself is not.
    widest = min(8 * points, MAX_DIMENSIONS) if rules.self_join else MAX_DIMENSIONS
    if dimensions > max(points, widest):
        raise InputError(
            f"The series has {points:,} points in {dimensions:,} dimensions; "
            f"time is axis 0, so transpose this array of shape {series.array.shape}."
        )
    if dimensions > MAX_DIMENSIONS:
        raise InputError(f"The series has {dimensions:,} dimensions, and the limit is {MAX_DIMENSIONS:,}.")


def _layout(inputs: Mapping[str, Series], rules: Rules, sides: bool, tile: int | None) -> Layout:
    metadata = {name: metadata_of(series) for name, series in inputs.items()}
    longest = max(series.points for series in inputs.values()) - rules.window + 1
    tile = tile or tile_side(longest, rules.window, inputs["series"].dimensions, rules.neighbors)
    return Layout(metadata["series"], metadata.get("against"), rules.window, rules.neighbors, sides, tile)


def metadata_of(series: Series) -> SeriesMetadata:
    dtype, zone = (str(series.time.dtype), series.time.zone) if series.time else (None, None)
    return SeriesMetadata(
        series.points,
        series.dimensions,
        series.ndim,
        series.names,
        dtype,
        zone,
        series.breaks is not None,
        series.members,
    )
