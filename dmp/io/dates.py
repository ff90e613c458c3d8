"""Dates that are written as text."""

import re
import warnings
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from dmp.errors import InputError
from dmp.io.arrays import Sliceable, spells_number
from dmp.io.spool import Spool
from dmp.io.times import INSTANT, AmbiguousDates, Times

ISO = "ISO8601"
# Up to the year of 1/31/24, 31.01.24 or 31-Jan-24.
_BEFORE_SHORT_YEAR = re.compile(r"^(\d\d?[/.]\d\d?[/.]|\d\d?[- ][A-Za-z]{3}[- ])(?=\d\d(\s|$))")
_COMMA_IN_SECONDS = r"(:\d\d:\d\d),"
_OFFSET = re.compile(r":[\d.,]+ ?(Z|UTC|[-+][\d:]+)$")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE)
# As in 18.00.00 and 18h00.
_OTHER_CLOCK = r"(?:^|(?<= ))([01]?\d|2[0-3])(?:\.(?=\d\d\.\d\d$)|h)([0-5]\d)(?:\.([0-5]\d))?$"
# Common spellings that pandas does not guess.
_UNGUESSED = [
    form.replace("%b", month) + clock
    for form in (
        "%Y %b",
        "%Y-%b",
        "%b %Y",
        "%b-%Y",
        "%b-%y",
        "%Y %b %d",
        "%d%b%Y",
        "%d. %b %Y",
        "%b. %d, %Y",
        "%YM%m",
    )
    for month in ("%b", "%B")
    for clock in ("", " %H:%M", " %H:%M:%S", ":%H:%M:%S")
]
_HALF_OF_DAY = re.compile(r"( ?)[AP]M$", re.IGNORECASE)


@lru_cache(256)
def date_formats(cell: str) -> tuple[str, ...]:
    """The formats that a cell could be a date in: none, one, or one for each order of day and month."""
    text = re.sub(
        _COMMA_IN_SECONDS, r"\1.", with_colons(cell.strip()) if " " in cell.strip() else cell.strip()
    )
    if spells_number(text) or len(text) > 64 or not re.search(r"\d\d", text):
        return ()
    text, short_year = _BEFORE_SHORT_YEAR.subn(r"\g<1>20", text)
    half = _HALF_OF_DAY.search(text)  # pandas cannot guess 12:00 AM or 1:00 PM.
    text = text[: half.start()] if half else text
    # pandas warns when a date fits only the other order.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guesses = [guess_datetime_format(text, dayfirst=dayfirst) for dayfirst in (False, True)]
    formats = [guess for guess in dict.fromkeys(guesses) if guess and "%Y" in guess]
    if not formats and re.search("[A-Za-z]", text):
        return tuple(name for name in _UNGUESSED if _is_date(cell.strip(), name))[:1]
    if formats and formats[0].startswith("%Y"):
        is_plain = not half and "%Z" not in formats[0]
        formats = [ISO if formats[0].startswith("%Y-%m-%d") and is_plain else formats[0]]
    if half:
        formats = [f"{guess.replace('%H', '%I')}{half[1]}%p" for guess in formats]
    return tuple(guess.replace("%Y", "%y") if short_year else guess for guess in formats)


def fits_format(cell: str, name: str) -> bool:
    return not np.isnat(_instants(np.array([cell], object), name)[0])


def has_offset(date: str) -> bool:
    return bool(_OFFSET.search(date))


def is_time_of_day(cell: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(with_colons(cell)))


def with_colons(cell: str) -> str:
    return re.sub(_OTHER_CLOCK, lambda clock: ":".join(filter(None, clock.groups())), cell)


def _is_date(cell: str, name: str) -> bool:
    try:
        datetime.strptime(cell, name)
    except ValueError:
        return False
    return True


def parse_dates(array: Sliceable, label: str) -> Times:
    dates = DateParser(label)
    for start in range(0, max(array.shape[0], 1), 2**18):
        dates.add_text(pd.Series(np.asarray(array[start : start + 2**18], object)))
    return dates.take()


class DateParser:
    """A parser of one column's dates, in the format of the first, which must be the only one that fits all.

    Day-first and month-first readings are both kept, until a cell rules one out, unless the user has
    stated the format or the order.
    """

    def __init__(self, label: str, stated: str | None = None, dayfirst: bool | None = None) -> None:
        self._label, self._stated, self._dayfirst = label, stated, dayfirst
        self._first, self._points, self._differ = "", 0, False
        self._readings: dict[str, Spool] = {}
        self._zone: str | None = None

    def add_instants(self, times: Times) -> None:
        """A chunk that a library has read already."""
        count = times.array.shape[0]
        if not self._readings:
            self._begin((ISO,), str(times.array[:1][0]).partition(".")[0], times.zone)
        for reading in self._readings.values():
            reading.append(times.read(0, count))
        self._points += count

    def add_text(self, cells: "pd.Series[Any]") -> None:
        cells = cells.astype("string").str.strip().replace("", None)
        if not self._readings and cells.count():
            first = cells.dropna().iloc[0]
            if not (formats := (self._stated,) if self._stated else date_formats(first)):
                raise InputError(self._no_date(first))
            if len(formats) > 1 and self._dayfirst is not None:
                formats = (formats[bool(self._dayfirst)],)
            # Offsets name no zone, and change with the season, so such dates are shown in UTC.
            self._begin(formats, first, "UTC" if has_offset(first) or "%z" in formats[0] else None)
        if self._readings:
            self._extend(cells)
        self._points += len(cells)

    def take(self, *, is_growing: bool = False) -> Times:
        """The dates since the last call. If more may follow, readings that agree so far settle nothing."""
        if not self._readings:
            raise InputError(self._no_date(""))
        # Where points part the numbers of a date, the day comes first.
        names = [name for name in self._readings if name.startswith("%d.")] or list(self._readings)
        if len(names) > 1 and (self._differ or is_growing):
            raise AmbiguousDates(
                f"{self._label} holds dates like {self._first!r}, whose day and month could be either way "
                "round; write them as year-month-day, or state dayfirst with read=."
            )
        times, self._readings = Times(self._readings[names[0]], self._zone), {names[0]: Spool()}
        return times

    def _begin(self, formats: tuple[str, ...], first: str, zone: str | None) -> None:
        self._first, self._zone = first, zone
        for name in formats:
            self._readings[name] = Spool()
            self._readings[name].append(np.full(self._points, "NaT", INSTANT))

    def _extend(self, cells: "pd.Series[str]") -> None:
        if with_colons(self._first) != self._first and not self._stated:
            cells = cells.map(with_colons, na_action="ignore").astype("string")
        if "," in self._first and not self._stated:
            cells = cells.str.replace(_COMMA_IN_SECONDS, r"\1.", regex=True)
        text = cells.to_numpy(object, na_value=np.nan)  # pandas converts Python's strings fastest.
        read = {name: _instants(text, name, bool(self._dayfirst)) for name in self._readings}
        unread = {name: np.isnat(dates) & cells.notna().to_numpy() for name, dates in read.items()}
        fitting = [name for name in read if not unread[name].any()]
        if not fitting:
            at = max(int(mask.argmax()) for mask in unread.values())
            raise InputError(
                f"{self._label} holds {text[at]!r:.60} at point {self._points + at}, "
                f"among dates like {self._stated or self._first!r}."
            )
        self._readings = {name: self._readings[name] for name in fitting}
        self._differ |= not np.array_equal(read[fitting[0]], read[fitting[-1]], equal_nan=True)
        for name, reading in self._readings.items():
            reading.append(read[name])

    def _no_date(self, cell: str) -> str:
        return f"{self._label} holds {cell!r:.60}, which is not a date such as '2024-03-31 09:00'."


def _instants(text: NDArray[Any], name: str, dayfirst: bool = False) -> NDArray[Any]:
    """In UTC, and NaT where a cell does not fit. Spreadsheets drop the zeros at the end of a time of day."""
    day, _, clock = name.partition(" %H")
    endings = () if name == ISO or "%z" in clock.lower() else ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f")
    instants, unread = np.full(len(text), "NaT", INSTANT), pd.notna(text)
    for spelling in dict.fromkeys([name, *(day + ending for ending in endings if day.count("%") == 3)]):
        dates = pd.to_datetime(
            text[unread],
            format=spelling,
            utc=True,
            errors="coerce",
            cache=False,
            dayfirst=dayfirst and name == "mixed",
        )
        instants[unread] = Times(dates.tz_localize(None).to_numpy()).read(0, len(dates))
        unread &= np.isnat(instants)
    return instants
