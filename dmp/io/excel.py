"""Excel workbooks. A sheet is read as the text that it would be saved as, titles and units included."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from dmp.errors import InputError
from dmp.io.cells import is_value
from dmp.io.chunked import Chunked
from dmp.io.locations import open_bytes, optional
from dmp.io.text import open_text

# The smallest window has three points, so a sheet with fewer lines of values holds only notes.
_MIN_LINES, _SAMPLE_LINES = 3, 200
# A file pays nothing for empty cells or repeated bytes, and a reader does. So past a first allowance,
# there may be only so many of them for each cell that is filled, or each byte of the file.
_MAX_RATIO = 100
_FREE_CELLS, _FREE_BYTES = 2**22, 2**26


def open_excel(path: str, sheet: str) -> Chunked:
    openpyxl = optional("openpyxl", "Excel")
    with open_bytes(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it would not save.
        _check_unpacked_size(file, path)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = {each.title: each for each in book.worksheets}
        if sheet and sheet not in sheets:
            raise InputError(f"{path} has no sheet {sheet!r}; its sheets are {_list(list(sheets))}.")
        text = _as_text(sheets[sheet or _only_sheet(sheets, path)], path)
    return open_text(text, path, "\t")


def _check_unpacked_size(file: IO[bytes], path: str) -> None:
    members = zipfile.ZipFile(file).infolist()
    size = sum(member.file_size for member in members)
    if size > _FREE_BYTES + _MAX_RATIO * sum(member.compress_size for member in members):
        raise InputError(
            f"{path} unpacks to {size:,} bytes, over {_MAX_RATIO} times its size; save it as CSV."
        )


def _only_sheet(sheets: dict[str, Any], path: str) -> str:
    filled = [name for name, sheet in sheets.items() if len(sheets) == 1 or _holds_values(sheet)]
    if len(filled) > 1:
        raise InputError(f"Several sheets hold values ({_list(filled)}); name one, as in {path}/{filled[0]}.")
    return next(iter(filled or sheets))


def _holds_values(sheet: Any) -> bool:
    rows = (cells.values() for cells, _ in islice(_rows(sheet), _SAMPLE_LINES))
    lines = sum(any(isinstance(cell, bool) or is_value(str(cell)) for cell in row) for row in rows)
    return lines >= _MIN_LINES


def _as_text(sheet: Any, path: str) -> IO[str]:
    rows: dict[int, dict[int, object]] = {}
    filled = passed = 0
    for at, (cells, length) in enumerate(_rows(sheet)):
        filled, passed = filled + len(cells), passed + length
        if passed > 16 * _FREE_CELLS + _MAX_RATIO * filled:
            raise InputError(f"{path} has blank cells far to the right of its table; delete those columns.")
        if cells:
            rows[at] = cells
    height, width = max(rows, default=-1) + 1, max(map(max, rows.values()), default=-1) + 1
    # pandas takes as long for a column as for a thousand cells.
    if max(height, 1000) * width > _FREE_CELLS + _MAX_RATIO * filled:
        corner = f"{optional('openpyxl.utils', 'Excel').get_column_letter(width)}{height}"
        raise InputError(f"{path} reaches to {corner}, but is nearly all empty; delete its stray cells.")
    text = io.StringIO()
    lines = (map(rows.get(at, {}).get, range(width)) for at in range(height))
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(lines)
    return text


def _rows(sheet: Any) -> Iterator[tuple[dict[int, object], int]]:
    """Of each row, the cells that hold more than spaces, by position, and the count of all its cells."""
    sheet.reset_dimensions()  # Those on record may be wrong.
    for row in sheet.rows:
        filled = ((at, cell) for at, cell in enumerate(row) if cell.value is not None)
        yield {at: _value(cell) for at, cell in filled if str(cell.value).strip()}, len(row)


def _value(cell: Any) -> object:
    if cell.data_type == "e":  # An error, such as #DIV/0!
        return ""
    return int(cell.value) if isinstance(cell.value, float) and cell.value.is_integer() else cell.value


def _list(names: list[str]) -> str:
    return ", ".join(map(repr, names))
