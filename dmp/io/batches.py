"""Reading files: one, or many in batches, which workers take where there are any."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from dmp.errors import DataWarning, InputError, warn_caller
from dmp.io.arrays import reading
from dmp.io.concatenation import Part, SharedSpools
from dmp.io.formats import CSV, identify
from dmp.io.labels import numbered
from dmp.io.listing import short_names
from dmp.io.names import Key, Keys
from dmp.io.options import Options
from dmp.io.paths import size_of
from dmp.io.series import Series
from dmp.io.tables import TimeKey
from dmp.io.times import Times

# Like `map`, but on a cluster. It gives None if there are no workers to ask.
FileMap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any] | None]
# The most files and bytes in a batch. A larger file is a batch alone, which no worker sends to the client.
BATCH_FILES, BATCH_BYTES = 256, 2**23


@dataclass(frozen=True)
class Reader:
    """What is asked of each file."""

    columns: Keys
    time: TimeKey
    by: Key | None
    options: Options

    def one(self, path: str) -> Series:
        with reading(path):
            file = identify(path, self.options)
        with reading(file.path):
            series = replace(file.open().select(self.columns, self.time, self.by), file=path)
        if series.labels and file.format.is_text:
            series.labels.names = numbered(series.labels.names)
        return series


def read_files(files: list[str], reader: Reader, workers: FileMap | None) -> list[Part]:
    with reading(files[0]):
        size = max(size_of(identify(path, {}).path) for path in (files[0], files[len(files) // 2], files[-1]))
    count = -(-len(files) // min(max(BATCH_BYTES // max(size, 1), 1), BATCH_FILES))
    named = list(zip(files, short_names(files), strict=True))
    batches = [named[len(files) * at // count : len(files) * (at + 1) // count] for at in range(count)]
    if workers and size <= BATCH_BYTES:
        # Workers may lack the files, or a library. If the fault is a file's, it will recur.
        with suppress(InputError):
            if (results := workers(partial(_read_to_send, reader), batches)) is not None:
                return _kept(_received(*result) for result in results)
    return _kept(_read_batch(reader, batch) for batch in batches)


def _kept(batches: Iterable[list[Part]]) -> list[Part]:
    spools = SharedSpools()
    return [part for batch in batches for part in _changed(batch, spools.keep)]


def _changed(parts: list[Part], change: Callable[[Series], Series]) -> list[Part]:
    """Parts may share one series."""
    changed = {series: change(series) for series in dict.fromkeys(part.series for part in parts)}
    return [part._replace(series=changed[part.series]) for part in parts]


def _read_batch(reader: Reader, batch: list[tuple[str, str]]) -> list[Part]:
    if len(batch) > 1 and (parts := _as_one_text(reader, batch)):
        return parts
    parts = []
    for path, name in batch:
        try:
            series = reader.one(path)
        except InputError as error:
            raise InputError(str(error) if path in str(error) else f"In {path}: {error}") from error
        parts.append(Part(name, series, range(series.points)))
    return parts


def _as_one_text(reader: Reader, batch: list[tuple[str, str]]) -> list[Part] | None:
    """Texts under the same heading share one parser, which costs more to set up than a short file to read."""
    from dmp.io.formats.csv import read_alike

    files = [identify(path, reader.options) for path, _ in batch]
    if any(file.format != CSV for file in files) or "nrows" in reader.options:
        return None
    try:
        with reading(files[0].path):
            series, lengths = read_alike(files, reader.columns, reader.time, reader.by)
    except InputError:  # Alone, they are either read or refused by name.
        return None
    if series.points != sum(lengths) or not all(lengths):
        return None
    if series.labels:
        series.labels.names = numbered(series.labels.names)
    series, spans = (
        replace(series, files=tuple(path for path, _ in batch)),
        pairwise([0, *accumulate(lengths)]),
    )
    return [Part(name, series, range(*span)) for (_, name), span in zip(batch, spans, strict=True)]


def _read_to_send(reader: Reader, batch: list[tuple[str, str]]) -> tuple[list[Part], list[str]]:
    """The task. With the parts come the warnings that reading them gave."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        parts = _changed(_read_batch(reader, batch), _in_memory)
    return parts, [str(each.message) for each in caught if each.category is DataWarning]


def _in_memory(series: Series) -> Series:
    if series.portable:
        return series
    times = series.time and Times(series.time.read(0, series.points), series.time.zone)
    if series.labels:
        series.labels.codes = series.labels.codes[:]  # type: ignore[assignment]
    return replace(series, array=series.read(0, series.points).reshape(series.array.shape), time=times)


def _received(parts: list[Part], messages: list[str]) -> list[Part]:
    for message in messages:
        warn_caller(message)
    return parts
