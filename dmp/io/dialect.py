"""The separator and decimal mark of a text, judged by its first lines."""

import csv
import re
import warnings
from collections.abc import Callable
from itertools import zip_longest

from dmp.errors import DataWarning
from dmp.io.cells import DECIMAL_COMMA

Row = list[str]

MARKS, WHITESPACE = "\t;|,", r"\s+"
# Stands for the separator of a text with one column, and occurs in none.
NO_MARK = "\x1f"
COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A|[,;\t|])")
_QUOTED = re.compile(r'"[^"]*"')
_WITH_COMMAS = re.compile(r"([-+]?\d+(,\d+)?([eE][-+]?\d+)?( +|$))+")


def find_separator(lines: list[str]) -> str:
    """The mark that most lines of values have."""
    lines = [_QUOTED.sub("0", line).strip(" \n") for line in lines if not COMMENT.match(line)]
    filled = [line for line in lines if line]
    lower = filled[len(filled) // 2 :]  # Titles and names are above these.

    def most(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(line)) for line in lower) > len(lower)

    for mark in MARKS:
        if most(re.compile(re.escape(mark)).search) and not (mark == "," and _commas_are_decimal(lines)):
            return mark
    return WHITESPACE if most(re.compile(r"[ \t]").search) else NO_MARK


def _commas_are_decimal(lines: list[str]) -> bool:
    """Alone on its line, 1,5 is one number only under a single name, or beside lines with no comma."""
    first = next((at for at, line in enumerate(lines) if _WITH_COMMAS.fullmatch(line)), None)
    if first is None:
        return False
    values = [line for line in lines[first:] if re.search(r"\d", line)]
    if not all(map(_WITH_COMMAS.fullmatch, values)):
        return False
    if above := lines[first - 1] if first else "":
        return "," not in above
    # The last line may have been cut short.
    return any(" " in line or "," not in line for line in values[:-1])


def split_rows(lines: list[str], separator: str) -> list[Row]:
    if separator == WHITESPACE:
        lines, separator = [line.replace("\t", " ").strip(" \n") for line in lines], " "
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def find_decimal(rows: list[Row], separator: str) -> str:
    """Judged by lines of values. Between semicolons, 1,234 and 1.234 are decimals, with a warning."""
    if separator == ",":
        return "."
    cells = [cell for row in rows for cell in row]
    commas = [cell for cell in cells if "," in cell]
    if any(map(re.compile(DECIMAL_COMMA).fullmatch, commas)):
        return ","
    if separator != ";":
        return "."
    for column in zip_longest(*rows, fillvalue=""):
        for mark, name in {",": "commas", ".": "points"}.items():
            marked = [cell for cell in column if mark in cell]
            could_group = re.compile(rf"(-?[1-9]\d{{0,2}}([{mark}]\d{{3}})?|0)?")
            if marked and all(map(could_group.fullmatch, column)):
                problem = f"{marked[0]} is read as a decimal; if such {name} group thousands, remove them."
                warnings.warn(problem, DataWarning, stacklevel=2)
                return mark
    return "."
