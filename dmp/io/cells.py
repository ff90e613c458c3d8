"""What a cell of text stands for, and columns of numbers that pandas leaves as text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmp.errors import InputError
from dmp.io.arrays import real_numbers, spells_number
from dmp.io.dates import date_formats, is_time_of_day
from dmp.io.objects import as_column
from dmp.io.options import Options

MISSING = frozenset(
    {"", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "<NA>", "NaT", "NULL", "null", "None", "\\N", "?"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
)
# A comma that cannot be grouping thousands, as that of 1,234 could.
DECIMAL_COMMA = r"[-+]?(?:[\d. ']*\d,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+(?:[. ']\d{3})+),\d+)(?:[eE][-+]?\d+)?"
_SPACES = "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
_NUMERAL = re.compile(r"[-+]?\d+(?:[.,'\s]\d{3})*(?:[.,]\d+)?(?:[eE][-+]?\d+)?")


def is_value(cell: str) -> bool:
    """Whether it is a number in any spelling, a date or a time of day."""
    if cell in MISSING:
        return False
    return bool(spells_number(cell) or _NUMERAL.fullmatch(cell) or is_time_of_day(cell) or date_formats(cell))


def is_word(cell: str) -> bool:
    return cell not in MISSING and not is_value(cell)


@dataclass(frozen=True)
class Notation:
    """How a table writes its cells. By position, `missing` has numbers that stand for no value, and
    `date_formats` what `options` state of its columns of dates."""

    decimal: str = "."
    options: Options = field(default_factory=dict)
    missing: Mapping[int, list[float]] = field(default_factory=dict)
    date_formats: Mapping[int, str | None] = field(default_factory=dict)

    def date_format(self, at: int) -> str | None:
        stated = self.date_formats.get(at) or self.options.get("date_format")
        return stated if isinstance(stated, str) else None


class NumberParser:
    """A parser of one column's chunks. What one chunk shows of its marks holds for those after it."""

    def __init__(self, label: str, notation: Notation, position: int) -> None:
        self._label, self._decimal, self._missing = (
            label,
            notation.decimal,
            notation.missing.get(position, []),
        )
        self._is_stated, self._thousands = (
            "decimal" in notation.options,
            notation.options.get("thousands", ""),
        )

    def parse(self, column: "pd.Series[Any]", first: int) -> NDArray[Any]:
        """A chunk that starts at point `first`. pandas leaves it as text if one cell is no plain number."""
        if pd.api.types.infer_dtype(column) not in ("string", "categorical"):
            return np.asarray(real_numbers(as_column(column).array, self._label, first))
        cells = column.astype("string").str.strip().str.replace(_SPACES, " ", regex=True)
        cells = cells.mask(cells.isna() | cells.isin(MISSING), "nan")
        plain, decimal, thousands = self._plainly(cells)
        try:
            numbers = plain.astype(np.float64)
        except ValueError:
            at = next(at for at, cell in enumerate(plain) if not spells_number(cell))
            raise self._refusal(cells.iloc[at], first + at) from None
        self._decimal, self._thousands = decimal, thousands
        return np.where(np.isin(numbers, self._missing), np.nan, numbers)

    def _plainly(self, cells: "pd.Series[str]") -> tuple[NDArray[Any], str, str]:
        """The cells with a decimal point alone, and the marks that they had. An ambiguous one is spoilt."""
        decimal, thousands = self._decimal, self._thousands
        if decimal == "." and not self._is_stated and cells.str.fullmatch(DECIMAL_COMMA).any():
            decimal, thousands = ",", ""
        other = "," if decimal == "." else "."
        # 1,234 groups thousands only beside a cell such as 1,234.5 or 1,234,567.
        if cells.str.contains(rf"\d[{other}]\d{{3}}[.,]\d").any():
            thousands = other
        groups = f"[ '{re.escape(thousands)}]"
        grouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:{groups}\d{{3}})+(?:{re.escape(decimal)}\d+)?")
        cells = cells.mask(grouped, cells.str.replace(groups, "", regex=True))
        # Python would read 1_000 as a number.
        plain = cells.str.replace(f"[{other}_]", "?", regex=True).str.replace(decimal, ".")
        return plain.to_numpy(object), decimal, thousands

    def _refusal(self, cell: str, point: int) -> InputError:
        problem = f"{self._label} holds the text {cell!r:.60} at point {point}"
        if _NUMERAL.fullmatch(cell):
            return InputError(
                f"{problem}, where a comma or point could mark decimals or thousands; "
                "state decimal and thousands with read=."
            )
        return InputError(f"{problem}, where a real number belongs.")
