"""From whatever the user passed to a series."""

import os
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from dmp.errors import InputError
from dmp.io.arrays import is_a, reading
from dmp.io.batches import FileMap, Reader
from dmp.io.cleaning import Cleaning
from dmp.io.concatenation import Concatenated, Part, SharedSpools, end_to_end, with_like_times
from dmp.io.formats import identify
from dmp.io.grouping import grouped
from dmp.io.labels import FILE, members_of
from dmp.io.listing import is_path, listed_files, short_names
from dmp.io.masks import Mask
from dmp.io.names import Key, Keys, is_key
from dmp.io.objects import as_column, open_object
from dmp.io.options import Options, checked_options
from dmp.io.paths import locate
from dmp.io.recording import open_recording
from dmp.io.series import Series
from dmp.io.tables import column_times
from dmp.io.time_faults import warn_of_irregular_times
from dmp.io.times import Times, regular_times


def open_series(
    source: object,
    *,
    columns: Keys = None,
    time: Any = None,
    read: Options | None = None,
    by: Key | None = None,
    gaps: Any = "ignore",
    fill: Any = 0,
    mask: Any = None,
    check_times: bool = True,
    workers: FileMap | None = None,
) -> Series:
    """Open an array, a table, files or a dict of these. Of lazy arrays only the times are read.

    `columns` is a name or a position, a list of them, or "all". `time` is a column, an array, or
    `(start, step)`. `read` has options for text. `by` is the column that names each point's member, or
    "file". `workers` parse the files, if there are many. A series that is open already is returned as it is.
    """
    if isinstance(source, Series):
        return source
    if by is not None and not is_key(by):
        raise InputError(f'by must be the name or position of one column, or "file", not {by!r:.60}.')
    key = time if time is None or is_key(time) else False
    columns = list(columns) if isinstance(columns, Iterator) else columns
    series = _opened(source, Reader(columns, key, by, checked_options(read)), workers)
    is_regular = key is False and isinstance(time, tuple) and len(time) == 2
    if key is False and not is_regular:
        series = _with_times(series, column_times(as_column(time), "The array of times"))
    if series.labels:
        series = grouped(series)
    if by is not None and not series.members:
        raise InputError('by="file" needs files, or a column of that name.')
    if is_regular:
        series = replace(series, time=_regular(time, series))
    return cleaned(series, gaps, fill, mask, check_times=check_times and not is_regular)


def cleaned(
    series: Series, gaps: Any, fill: Any, mask: Any, *, check_times: bool = True, warns_of_gaps: bool = True
) -> Series:
    cleaning = Cleaning.checked(gaps, fill, series.clock)
    if check_times and series.time and not series.time.is_regular:
        with reading(series.file) if series.file else nullcontext():
            subject = PurePath(series.file).name if series.file else "the series"
            warn_of_irregular_times(
                series.clock, subject, of_gaps=warns_of_gaps and cleaning.gaps == "ignore"
            )
    if cleaning == Cleaning() and mask is None:
        return series
    return cleaning.applied(series, None if mask is None else Mask.of(mask, series))


def check_read(read: object, *sources: object) -> None:
    """Options apply to those of a call's series that are text. If none is, they would be silently ignored."""
    if checked_options(read):
        for path in (path for source in sources for path in _paths(source)):
            with reading(path):
                if identify(path, {}).format.is_text:
                    return
        raise InputError("The options in read= are for text files and workbooks, and the series is neither.")


def _paths(source: Any) -> list[str]:
    if is_dict(source):
        return [path for member in source.values() for path in _paths(member)]
    return listed_files(source) or ([locate(source)] if is_path(source) else [])


def is_dict(source: object) -> bool:
    return isinstance(source, Mapping) and not is_a(source, "xarray", "Dataset")


def _opened(source: Any, reader: Reader, workers: FileMap | None) -> Series:
    if is_dict(source):
        return _collection(source, reader, workers)
    if isinstance(source, Iterator):  # Such as what Path.glob gives.
        source = _paths_among(source)
    if files := listed_files(source):
        return open_recording(files, reader, workers, is_list=isinstance(source, list | tuple))
    if not isinstance(source, str | os.PathLike):
        return open_object(source, reader.by).select(reader.columns, reader.time, reader.by)
    series = reader.one(path := locate(source))
    if reader.by == FILE and not series.labels:
        return replace(series, members=members_of(short_names([path]), [series.points]))
    return series


def _paths_among(items: Iterator[Any]) -> object:
    first = next(items, None)
    return {first, *items} if isinstance(first, os.PathLike) else items


def _collection(sources: Mapping[Any, Any], reader: Reader, workers: FileMap | None) -> Series:
    if reader.by is not None:
        raise InputError("The keys of a dict name its members already, so leave out by=.")
    if not sources:
        raise InputError("The dict is empty: it has no member.")
    spools, parts = SharedSpools(), []
    for name, source in sources.items():
        try:
            if is_dict(source):
                raise InputError("A member must be one series, not a dict of them.")
            series = source if isinstance(source, Series) else _opened(source, reader, workers)
        except InputError as error:
            raise InputError(f"In the member {name!r}: {error}") from error
        series = spools.keep(series) if series.file or series.files else series
        parts.append(Part(f"the member {name!r}", series, range(series.points)))
    members = members_of(sources, [len(part.points) for part in parts])
    return replace(end_to_end(with_like_times(parts, are_members=True), are_members=True), members=members)


def _with_times(series: Series, given: Times) -> Series:
    """An array of times is in the input's order."""
    series = replace(series, time=given)
    if series.places is None:
        return series
    return replace(series, time=Times(series.arranged(given.read(0, series.points)), given.zone))


def _regular(time: tuple[Any, Any], series: Series) -> Times:
    """Every member begins at the start."""
    if not series.members:
        return regular_times(*time, series.points)
    lengths = np.diff(series.members.bounds).tolist()
    times = regular_times(*time, max(lengths))
    return Times(Concatenated([(times, range(length)) for length in lengths], times.dtype), times.zone)
