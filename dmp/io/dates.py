"""Dates that are written as text."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dmp.errors import InputError
from dmp.io.arrays import Array, spells_number
from dmp.io.times import Times


class AmbiguousDates(InputError):
    """Every date can be read with the day first and with the month first."""


def date_formats(cell: object) -> list[str]:
    """The formats that a cell could be a date in: none, one, or one for each order of day and month."""
    text = str(cell).strip()
    if spells_number(text):
        return []
    # pandas warns when a date fits only the other order.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guesses = [guess_datetime_format(text, dayfirst=dayfirst) for dayfirst in (False, True)]
    formats = [guess for guess in dict.fromkeys(guesses) if guess and "%Y" in guess]
    if formats and formats[0].startswith("%Y"):
        return ["ISO8601" if formats[0].startswith("%Y-%m-%d") else formats[0]]
    return formats


def holds_dates(array: Array) -> bool:
    cells = pd.Series(np.asarray(array[:1000], object)).dropna()
    return not cells.empty and bool(date_formats(cells.iloc[0]))


def parse_dates(array: Array, label: str) -> Times:
    """Read every cell in the format of the first, which must be the only format that fits them all."""
    cells = pd.Series(np.asarray(array[:], object)).astype("string").str.strip().replace("", None)
    first = next(iter(cells.dropna()), "")
    readings = [pd.to_datetime(cells, format=f, utc=True, errors="coerce") for f in date_formats(first)]
    if not readings:
        raise InputError(f"{label} holds {first!r:.60}, which is not a date such as '2024-03-31 09:00'.")
    best, *others = sorted(readings, key=lambda reading: -reading.count())
    if (unread := best.isna() & cells.notna()).any():
        point = int(unread.argmax())
        raise InputError(f"{label} holds {cells[point]!r:.60} at point {point}, among dates like {first!r}.")
    if any(other.count() == best.count() and not other.equals(best) for other in others):
        raise AmbiguousDates(
            f"{label} holds dates like {first!r}, whose day and month could be either way round; "
            "write them as year-month-day."
        )
    return Times(best.dt.tz_localize(None).to_numpy(), _zone(first))


def _zone(date: Any) -> str | None:
    # Offsets name no zone, and change with the season, so such dates are shown in UTC.
    return "UTC" if pd.Timestamp(date).tz else None
