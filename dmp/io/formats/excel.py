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
from dmp.io.formats import File, optional
from dmp.io.names import Key, Keys
from dmp.io.paths import open_bytes
from dmp.io.series import Series
from dmp.io.tables import TimeKey
from dmp.io.text.lines import PIECE, whole_lines
from dmp.io.text.reader import read_text

# The smallest window has three points, so a sheet with fewer lines of values holds only notes.
_MIN_LINES, _SAMPLE_LINES = 3, 200
# A file pays nothing for empty cells or repeated bytes, and a reader does. So past a first allowance,
# there may be only so many of them for each cell that is filled, or each byte of the file.
_MAX_RATIO = 100
_FREE_CELLS, _FREE_BYTES = 2**22, 2**26
# Options that say how a text file is written, and so nothing of a sheet.
_OF_FILES = {"quotechar", "quoting", "doublequote", "escapechar", "lineterminator"}


class Sheet:
    """The one sheet of a workbook that is named, or that holds values."""

    def __init__(self, file: File) -> None:
        openpyxl, path = optional("openpyxl", "Excel"), file.path
        with open_bytes(path) as content, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it would not save.
            _check_unpacked_size(content, path)
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            sheets = {each.title: each for each in book.worksheets}
            if file.part and file.part not in sheets:
                raise InputError(f"{path} has no sheet {file.part!r}; its sheets are {_list(list(sheets))}.")
            self._text = _as_text(sheets[file.part or _only_sheet(sheets, path)], file)
        self._path = path
        self._options = {name: value for name, value in file.options.items() if name not in _OF_FILES}

    def select(self, columns: Keys, time: TimeKey, by: Key | None = None) -> Series:
        pieces = (self._text[at : at + PIECE] for at in range(0, len(self._text), PIECE))
        lines = whole_lines(pieces, self._path, self._options)
        return read_text(lines, self._path, columns, time, self._options | {"sep": "\t"}, by)


open_file = Sheet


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


def _as_text(sheet: Any, file: File) -> str:
    path, decimal = file.path, file.options.get("decimal", ".")
    rows: dict[int, dict[int, object]] = {}
    filled = passed = 0
    for at, (cells, length) in enumerate(_rows(sheet, decimal)):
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
    return text.getvalue()


def _rows(sheet: Any, decimal: str = ".") -> Iterator[tuple[dict[int, object], int]]:
    """Of each row, the cells that hold more than spaces, by position, and the count of all its cells."""
    sheet.reset_dimensions()  # Those on record may be wrong.
    for row in sheet.rows:
        filled = ((at, cell) for at, cell in enumerate(row) if cell.value is not None)
        yield {at: _value(cell, decimal) for at, cell in filled if str(cell.value).strip()}, len(row)


def _value(cell: Any, decimal: str) -> object:
    if cell.data_type == "e":  # An error, such as #DIV/0!
        return ""
    if isinstance(cell.value, float):
        return int(cell.value) if cell.value.is_integer() else repr(cell.value).replace(".", decimal)
    return cell.value


def _list(names: list[str]) -> str:
    return ", ".join(map(repr, names))
