"""The parts of a Parquet folder: which files they are, their order, and whether they are one series."""

import calendar
import re
import warnings
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import numpy as np

from dmp.errors import DataWarning, InputError
from dmp.io.dates import parse_dates
from dmp.io.formats import PARQUET
from dmp.io.paths import by_number, files_in, open_bytes, suffix
from dmp.io.times import Times

# Partitions with these words in their keys follow one another in time. The longest come first.
_UNITS = ("year", "quarter", "month", "week", "date", "day", "hour", "minute", "second")
_IN_ORDER = {*_UNITS, "time", "timestamp", "dt", "ts", "part", "partition", "chunk", "batch"}
_MONTHS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
}
_YEAR_FIRST = re.compile(r"(19|20)\d\d(\d\d){0,3}")


class ParquetParts:
    """The files of a folder that pyarrow would read, in the order of time.

    A folder such as `year=2024` is a partition, with a key and a value. Those with words for values
    hold different series. Of those with numbers and a key of unknown meaning, only the times can tell.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder.rstrip("/")
        self._partitions = {name: _partitions(name) for name in _part_names(self._folder)}
        ranks: dict[str, dict[str, Any]] = {}
        self._doubtful: list[str] = []
        for key in dict.fromkeys(key for each in self._partitions.values() for key in each):
            values = sorted({each.get(key, "") for each in self._partitions.values()}, key=by_number)
            instants = _instants(values)
            ranks[key] = dict(zip(values, instants or range(len(values)), strict=True))
            if len(values) > 1 and not instants and not _IN_ORDER & _words(key):
                self._doubt(key, values)
        # month=1/year=2024 is ordered by its year.
        keys = sorted(ranks, key=_unit) if all(_unit(key) < len(_UNITS) for key in ranks) else list(ranks)
        self._names = sorted(
            self._partitions,
            key=lambda name: ([ranks[k][self._partitions[name].get(k, "")] for k in keys], by_number(name)),
        )
        self.paths = [f"{self._folder}/{name}" for name in self._names]

    def check_consecutive(self, lengths: list[int], times: Times | None) -> None:
        """`lengths` has the rows of each part, and `times` those of them all."""
        if not self._doubtful:
            return
        key, folders = self._doubtful[0], [name.rpartition("/")[0] for name in self._names]
        starts = np.cumsum(lengths).tolist()
        seams = [at for at, a, b in zip(starts, folders, folders[1:], strict=False) if a != b]
        pairs = (times.read(max(at - 1, 0), at + 1) for at in seams) if times else ()
        is_rising = times and all((pair[:-1] < pair[1:]).all() for pair in pairs)
        if not is_rising and not _is_plain(key):
            raise InputError(self._several_series(key))
        warnings.warn(f"{self._described(key)}, which are read end to end as one series.", DataWarning, 2)

    def _doubt(self, key: str, values: list[str]) -> None:
        has_words = any(re.match(r"[^\W\d]", value) for value in values)
        if has_words and not _is_plain(key):
            raise InputError(self._several_series(key))
        if has_words or not _is_plain(key):
            self._doubtful.insert(len(self._doubtful) * _is_plain(key), key)

    def _described(self, key: str) -> str:
        values = sorted({each[key] for each in self._partitions.values() if key in each}, key=by_number)
        shown = ", ".join(value if _is_plain(key) else f"{key}={value}" for value in values[:8])
        return f"{self._folder} has the partitions {shown}{', ...' * (len(values) > 8)}"

    def _several_series(self, key: str) -> str:
        return (
            f"{self._described(key)}, which are not one series; name the folder of one, or pass the table "
            "that pandas.read_parquet gives with a filter."
        )


def _part_names(folder: str) -> list[str]:
    """Names that start with _ or . are a writer's own, such as those of parts that it has not committed."""
    everything = files_in(folder)
    if any(name.startswith("_delta_log/") for name in everything):
        problem = f"{folder} is a Delta table, and every part in it is read, even those that it has dropped."
        warnings.warn(problem, DataWarning, stacklevel=2)
    names = [name for name in everything if not re.search(r"(^|/)[_.]", name)]
    named = [name for name in names if suffix(name) in PARQUET.suffixes]
    others = [
        name for name in names if suffix(name) not in PARQUET.suffixes and _is_parquet(f"{folder}/{name}")
    ]
    if named and others:
        problem = f"{others[0]} in {folder} is left out, since its name does not end in .parquet."
        warnings.warn(problem, DataWarning, stacklevel=2)
    return named or others


def _is_parquet(path: str) -> bool:
    with open_bytes(path) as file:
        return file.read(4) == b"PAR1"


def _partitions(name: str) -> dict[str, str]:
    """Values by key. A folder with no key in its name has its depth for one."""
    steps = [unquote(step).rpartition("=") for step in name.split("/")[:-1]]
    return {key or f"/{depth}": value for depth, (key, _, value) in enumerate(steps)}


def _is_plain(key: str) -> bool:
    return key.startswith("/")


def _instants(values: list[str]) -> list[int] | None:
    """Numbers in the order of time, if the values are months, years or dates."""
    if all(value.lower() in _MONTHS for value in values):
        return [_MONTHS[value.lower()] for value in values]
    if all(map(_YEAR_FIRST.fullmatch, values)):
        return list(map(int, values))
    with suppress(InputError):
        return parse_dates(np.array(values), "").read(0, len(values)).view(np.int64).tolist()  # type: ignore[no-any-return]
    return None


def _words(key: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", key)}


def _unit(key: str) -> int:
    return next((at for at, unit in enumerate(_UNITS) if unit in _words(key)), len(_UNITS))
