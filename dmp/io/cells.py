"""What a cell of text stands for."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmp.errors import InputError
from dmp.io.arrays import real_numbers, spells_number
from dmp.io.dates import date_formats, is_time_of_day
from dmp.io.objects import as_column

MISSING = frozenset(
    {"", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "<NA>", "NaT", "NULL", "null", "None", "\\N"}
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


def to_numbers(column: "pd.Series[Any]", label: str, first: int, decimal: str) -> NDArray[Any]:
    """A chunk that starts at point `first`. pandas leaves it as text if any one cell is no plain number."""
    if pd.api.types.infer_dtype(column) not in ("string", "categorical"):
        return np.asarray(real_numbers(as_column(column).array, label, first))
    cells = column.astype("string").str.strip().str.replace(_SPACES, " ", regex=True)
    cells = cells.mask(cells.isna() | cells.isin(MISSING), "nan")
    plain = _plainly(cells, decimal).to_numpy(object)
    try:
        return plain.astype(np.float64)
    except ValueError:
        at = next(at for at, cell in enumerate(plain) if not spells_number(cell))
    problem = f"{label} holds the text {cells.iloc[at]!r:.60} at point {first + at}"
    if _NUMERAL.fullmatch(cells.iloc[at]):
        raise InputError(
            f"{problem}, where a comma or point could mark decimals or thousands; "
            "save the numbers with one decimal mark and no thousands separator."
        )
    raise InputError(f"{problem}, where a real number belongs.")


def _plainly(cells: "pd.Series[str]", decimal: str) -> "pd.Series[str]":
    """With a decimal point and no groups of thousands. A cell that could mean two things is spoilt."""
    if decimal == "." and cells.str.fullmatch(DECIMAL_COMMA).any():
        decimal = ","
    point, other = re.escape(decimal), re.escape("," if decimal == "." else ".")
    # 1,234 groups thousands only beside a cell such as 1,234.5 or 1,234,567.
    groups = f"[ '{other}]" if cells.str.contains(rf"\d{other}\d{{3}}[.,]\d").any() else "[ ']"
    grouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:{groups}\d{{3}})+(?:{point}\d+)?")
    cells = cells.mask(grouped, cells.str.replace(groups, "", regex=True))
    # Python would read 1_000 as a number.
    return cells.str.replace(f"{other}|_", "?", regex=True).str.replace(decimal, ".")
