"""Workbooks. A sheet is read as the text that it would be saved as, titles and units included."""

import io
import warnings
from datetime import date
from numbers import Real

import pandas as pd

from dmp.errors import InputError
from dmp.io.cells import is_value
from dmp.io.chunked import Chunked
from dmp.io.locations import open_bytes, optional
from dmp.io.text import open_text

# The smallest window has three points, so a sheet with fewer lines of values holds only notes.
_MIN_LINES, _SAMPLE_LINES = 3, 200


def open_excel(path: str, sheet: str) -> Chunked:
    optional("openpyxl", "Excel")
    with open_bytes(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it would not save.
        with pd.ExcelFile(file, engine="openpyxl") as book:
            if sheet and sheet not in book.sheet_names:
                raise InputError(f"{path} has no sheet {sheet!r}; its sheets are {_list(book.sheet_names)}.")
            cells = _cells(book, sheet or _only_sheet(book, path))
    return open_text(io.StringIO(cells.to_csv(sep="\t", header=False, index=False)), path, "\t")


def _only_sheet(book: pd.ExcelFile, path: str) -> int | str:
    names = book.sheet_names
    filled = [name for name in names if len(names) == 1 or _holds_values(_cells(book, name, _SAMPLE_LINES))]
    if len(filled) > 1:
        raise InputError(f"Several sheets hold values ({_list(filled)}); name one, as in {path}/{filled[0]}.")
    return (filled or names)[0]


def _cells(book: pd.ExcelFile, sheet: int | str, lines: int | None = None) -> pd.DataFrame:
    return pd.read_excel(book, sheet, header=None, dtype=object, nrows=lines, keep_default_na=False)


def _holds_values(cells: pd.DataFrame) -> bool:
    values = cells.map(lambda cell: isinstance(cell, Real | date) or is_value(str(cell)))
    return bool(values.any(axis=1).sum() >= _MIN_LINES)


def _list(names: list[int | str]) -> str:
    return ", ".join(map(repr, names))
