"""The separator and decimal mark of a text, judged by its first lines."""

import csv
import re
import warnings
from collections.abc import Callable
from itertools import zip_longest

from dmp.errors import DataWarning
from dmp.io.cells import DECIMAL_COMMA
from dmp.io.options import Options

Row = list[str]

MARKS, WHITESPACE = "\t;|,", r"\s+"
# Stands for the separator of a text with one column, and occurs in none.
NO_MARK = "\x1f"
COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A|[,;\t|])")
_QUOTING = {"quotechar", "quoting", "doublequote", "escapechar"}
_QUOTED = re.compile(r'"[^"]*"')
# A point that cannot be grouping thousands.
_DECIMAL_POINT = re.compile(r"[-+]?(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+)")
_WITH_COMMAS = re.compile(r"([-+]?\d+(,\d+)?([eE][-+]?\d+)?( +|$))+")


def find_separator(lines: list[str], options: Options) -> str:
    """The mark that most lines of values have. A comma that is stated to be in numbers would need quotes."""
    in_numbers = "," in (options.get("decimal"), options.get("thousands"))
    marks = MARKS.replace(",", "") if in_numbers and not any('"' in line for line in lines) else MARKS
    lines = _without_comments(lines, options)
    lines = [_QUOTED.sub("0", line).strip(" \n") for line in lines if not COMMENT.match(line)]
    filled = [line for line in lines if line]
    lower = filled[len(filled) // 2 :]  # Titles and names are above these.

    def most(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(line)) for line in lower) > len(lower)

    for mark in marks:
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


def split_rows(lines: list[str], separator: str, options: Options) -> tuple[list[Row], list[int]]:
    """The rows, and the line on which each starts, and then the count of lines. Quotes can hold line ends."""
    lines = _without_comments(lines, options)
    if separator == WHITESPACE:
        lines, separator = [line.replace("\t", " ").strip(" \n") for line in lines], " "
    elif len(separator) > 1:  # To pandas it is a regular expression.
        lines, separator = [re.sub(separator, NO_MARK, line.strip()) for line in lines], NO_MARK
    quoting = {name: options[name] for name in options.keys() & _QUOTING}
    reader, rows, starts = csv.reader(lines, delimiter=separator, skipinitialspace=True, **quoting), [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
    return rows, starts


def _without_comments(lines: list[str], options: Options) -> list[str]:
    if "comment" not in options:
        return lines
    before = re.compile(rf'(?:"[^"]*"|[^\n{re.escape(options["comment"])}])*')
    return [f"{next(before.finditer(line))[0]}\n" for line in lines]


def find_decimal(rows: list[Row], separator: str) -> str:
    """Judged by lines of values. Between semicolons, 1,234 and 1.234 are decimals, with a warning."""
    if separator == ",":
        return "."
    cells = [cell for row in rows for cell in row]
    commas = [cell for cell in cells if "," in cell]
    if any(map(re.compile(DECIMAL_COMMA).fullmatch, commas)):
        return ","
    if separator != ";" or (not commas and any(map(_DECIMAL_POINT.fullmatch, cells))):
        return "."
    for column in zip_longest(*rows, fillvalue=""):
        for mark, name in {",": "commas", ".": "points"}.items():
            marked = [cell for cell in column if mark in cell]
            could_group = re.compile(rf"(-?[1-9]\d{{0,2}}([{mark}]\d{{3}})?|0)?")
            if marked and all(map(could_group.fullmatch, column)):
                remedy = f"if such {name} group thousands, state that with read="
                warnings.warn(f"{marked[0]} is read as a decimal; {remedy}.", DataWarning, stacklevel=2)
                return mark
    return "."
