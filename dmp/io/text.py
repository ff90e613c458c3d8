"""CSV and other delimited text. pandas parses it; this file only says what the columns are."""

import io
import re
import warnings
from typing import Any

import fsspec
import pandas as pd

from dmp.errors import DataWarning, InputError
from dmp.io.arrays import spells_number
from dmp.io.columns import Table
from dmp.io.dates import date_formats
from dmp.io.objects import as_column

SAMPLE_BYTES = 2**16
WHITESPACE = r"\s+"
# From 3.1 pandas rounds correctly by default, and warns of this option.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}
# A comma that cannot be grouping thousands, as that of 1,234 could.
_DECIMAL_COMMA = re.compile(r"\d,(\d{1,2}|\d{4,})(?!\d)|(?<!\d)(0|\d{4,}),\d")


def read_text(path: str) -> Table:
    with fsspec.open(path, compression="infer") as file:
        content = file.read().rstrip()
    sample = content[:SAMPLE_BYTES].decode("utf-8-sig", "replace")
    if "\0" in sample:
        raise InputError(f"{path} is not UTF-8 text, .npy, .npz or Zarr; save it as one of them.")
    try:
        return _table(content, sample)
    except pd.errors.EmptyDataError:
        raise InputError(f"{path} is empty.") from None
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path} is not one table that starts on its first line: {cause}.") from error


def _table(content: bytes, sample: str) -> Table:
    lines = re.split(r"\r\n|\r|\n", sample)
    start = next((at for at, line in enumerate(lines) if _is_table_line(line)), len(lines))
    dialect = _dialect([line for line in lines[start:] if line.strip()])

    def read(**options: Any) -> pd.DataFrame:
        frame: pd.DataFrame = pd.read_csv(io.BytesIO(content), **dialect, **options)
        return frame

    head = read(skiprows=start, nrows=100, dtype=str)
    width, named = head.shape[1], _has_header(head)
    # With one column, a blank line is an empty cell.
    body = read(skiprows=start + named, names=range(width), skip_blank_lines=width > 1)
    names = head.iloc[0].fillna("").str.strip().tolist() if named else [""] * width
    # A separator at the end of each line makes a column with no name and no values.
    kept = [at for at in range(width) if names[at] or body[at].notna().any()]
    columns = [as_column(body[at]) for at in kept]
    return Table(columns, tuple(names[at] for at in kept) if named else None, from_file=True)


def _is_table_line(line: str) -> bool:
    """Whether the table has begun: blank lines and comments may stand above it."""
    return bool(line.strip()) and not re.match(r"#(?!N/A|[,;\t|])", line)


def _dialect(lines: list[str]) -> dict[str, Any]:
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines[:2]]
    marks = (mark for mark in "\t;|," if all(mark in line for line in unquoted))
    separator = next(marks, WHITESPACE if unquoted and len(unquoted[-1].split()) > 1 else ",")
    return {
        "sep": separator,
        "decimal": "," if separator != "," and _DECIMAL_COMMA.search("\n".join(lines[1:])) else ".",
        "header": None,
        "skipinitialspace": True,
        "encoding_errors": "replace",
        "low_memory": False,
        **_EXACT_FLOATS,
    }


def _has_header(head: pd.DataFrame) -> bool:
    """Whether the first line holds names: it has no value at all, or has a word above a column of values."""
    first = head.iloc[0].dropna()
    words = [at for at, cell in first.items() if not _is_value(cell)]
    if words:
        return len(words) == len(first) or any(head[at][1:].dropna().map(_is_value).any() for at in words)
    if len(first) and first.tolist() == [str(at) for at in range(len(first))]:
        # This is how pandas heads columns that have no names, after an empty cell for its index.
        if first.index[0] == 1:
            return True
        if head[1:2].stack().str.contains(".", regex=False).all():
            problem = (
                f"The first line, {','.join(first):.40}, is read as values; remove it if it is a header."
            )
            warnings.warn(problem, DataWarning, stacklevel=2)
    return False


def _is_value(cell: str) -> bool:
    return spells_number(cell.replace(",", ".")) or bool(date_formats(cell))
