"""CSV and other delimited text. pandas parses it; this file says where the table is, and what is in doubt."""

import bz2
import gzip
import io
import lzma
import re
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from dmp.errors import DataWarning, InputError
from dmp.io.arrays import spells_number
from dmp.io.columns import Table
from dmp.io.dates import date_formats
from dmp.io.objects import as_column

SAMPLE_BYTES, SAMPLE_LINES = 2**16, 100
MARKS, WHITESPACE = "\t;|,", r"\s+"
# A comma that cannot be grouping thousands, as that of 1,234 could.
_DECIMAL_COMMA = re.compile(r"\d,(\d{1,2}|\d{4,})(?!\d)|(?<!\d)(0|\d{4,}),\d")
_BLANK_OR_COMMENT = re.compile(r"\s*$|#(?!N/A|[,;\t|])")
# From 3.1 pandas rounds correctly by default, and warns of this option.
_EXACT_FLOATS: dict[str, Any] = (
    {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}
)


def _unzip(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
        if len(names) != 1:
            raise zipfile.BadZipFile(f"it holds {len(names)} files, so unpack it and name one")
        return archive.read(names[0])


_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
}


def read_text(path: str) -> Table:
    # Read once and whole, as a pipe must be.
    content = Path(path).read_bytes()
    if decompress := _DECOMPRESS.get(Path(path).suffix.lower()):
        content = decompress(content)
    # Spreadsheets leave lines of bare separators below a table.
    content = content.rstrip(b" \t\r\n,;|")
    if b"\0" in content[:SAMPLE_BYTES]:
        raise InputError(f"{path} is not UTF-8 text, .npy, .npz or Zarr; save it as one of them.")
    try:
        return _table(_Text.of(content))
    except pd.errors.EmptyDataError:
        raise InputError(f"{path} is empty.") from None
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path} is not one table that starts on its first line: {cause}.") from error


@dataclass(frozen=True)
class _Text:
    """A table that starts at line `start` of `content`."""

    content: bytes
    start: int
    separator: str
    decimal: str

    @classmethod
    def of(cls, content: bytes) -> Self:
        sample = re.split(r"\r\n|\r|\n", content[:SAMPLE_BYTES].decode("utf-8-sig", "replace"))
        start = next((at for at, line in enumerate(sample) if not _BLANK_OR_COMMENT.match(line)), len(sample))
        lines = [line for line in sample[start:] if line.strip()]
        separator = _separator([re.sub(r'"[^"]*"', "_", line) for line in lines[:2]])
        has_decimal_commas = separator != "," and any(map(_DECIMAL_COMMA.search, lines[1:]))
        return cls(content, start, separator, "," if has_decimal_commas else ".")

    def read(self, skip: int = 0, **options: Any) -> pd.DataFrame:
        frame: pd.DataFrame = pd.read_csv(
            io.BytesIO(self.content),
            skiprows=self.start + skip,
            sep=self.separator,
            decimal=self.decimal,
            header=None,
            skipinitialspace=True,
            encoding_errors="replace",
            low_memory=False,
            **options | _EXACT_FLOATS,
        )
        return frame


def _separator(lines: list[str]) -> str:
    """The mark that all these lines share. With none there is one column, where a comma is a decimal one."""
    for mark in MARKS:
        if all(mark in line for line in lines):
            return mark
    for mark in MARKS:
        # Names below a title, which is then refused for what it is.
        if len(lines) > 1 and mark in lines[1] and not any(map(_is_value, lines[1].split(mark))):
            return mark
    return WHITESPACE if all(len(line.split()) > 1 for line in lines) else ";"


def _table(text: _Text) -> Table:
    head = text.read(nrows=SAMPLE_LINES, dtype=str)
    width, named = head.shape[1], int(_has_header(head))
    # With one column, a blank line is an empty cell.
    body = text.read(named, names=range(width), skip_blank_lines=width > 1)
    if text.separator == WHITESPACE and body[width - 1].hasnans:
        _refuse_short_lines(text, width)
    if text.separator == ";" and width > 1:
        _warn_of_thousands(head[named:])
    names = head.iloc[0].fillna("").str.strip().tolist() if named else [""] * width
    # A separator at the end of each line makes a column with no name and no values.
    kept = [at for at in range(width) if names[at] or body[at].count()]
    columns = [as_column(body[at]) for at in kept]
    return Table(columns, tuple(names[at] for at in kept) if named else None, from_file=True)


def _has_header(head: pd.DataFrame) -> bool:
    """Whether the first line holds names: it has words alone, or a word above a column of values."""
    first, below = head.iloc[0].dropna(), head[1:].dropna(how="all")
    words = [at for at, cell in first.items() if not _is_value(cell)]
    if not words:
        return _is_default_header(first, below)
    if len(words) < len(first):
        return _any_value(below[words])
    second = below.iloc[0].dropna() if len(below) else first[:0]
    if not any(map(_is_value, second)) and _any_value(below[second.index]):
        raise InputError(
            f"The file has words on two lines, {first.iloc[0]!r:.40} and {second.iloc[0]!r:.40}; "
            "leave only the line of column names above the values."
        )
    if len(first) == 1 and below.notna().any().sum() > 2:
        raise InputError(f"The file has a title, {first.iloc[0]!r:.40}, above its values; remove it.")
    return True


def _is_default_header(first: "pd.Series[str]", below: pd.DataFrame) -> bool:
    """pandas heads unnamed columns 0, 1, 2. Only the empty cell above its index tells these from values."""
    if first.empty or first.tolist() != [str(at) for at in range(len(first))]:
        return False
    if first.index[0] == 1:
        return True
    if len(below) and all("." in str(cell) for cell in below.iloc[0]):
        _warn(f"The first line, {','.join(first):.40}, is read as values; remove it if it is a header.")
    return False


def _is_value(cell: str) -> bool:
    return spells_number(cell.replace(",", ".")) or bool(date_formats(cell))


def _any_value(cells: pd.DataFrame) -> bool:
    return any(_is_value(cell) for _, column in cells.items() for cell in column.dropna())


def _refuse_short_lines(text: _Text, width: int) -> None:
    """Between spaces an empty cell leaves no trace, and the cells after it would move a column left."""
    short = text.read(names=range(width), dtype=str, na_filter=False)[width - 1] == ""
    if short.any():
        raise InputError(
            f"Line {short.argmax() + 1} of the table has fewer than its {width} space-separated cells; "
            "write NaN for a missing value, and no spaces in a name."
        )


def _warn_of_thousands(head: pd.DataFrame) -> None:
    """Where semicolons part the cells, 1.234 often means 1234."""
    for _, column in head.items():
        cells = column.dropna()
        dotted = cells[cells.str.contains(".", regex=False)]
        if len(dotted) and cells.str.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3})?").all():
            _warn(f"{dotted.iloc[0]} is read as a decimal; if such points group thousands, remove them.")
            return


def _warn(problem: str) -> None:
    warnings.warn(problem, DataWarning, stacklevel=2)
