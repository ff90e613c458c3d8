"""Where the values of a text start, below any titles, and which line above them holds their names."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from itertools import islice, takewhile
from typing import NamedTuple

from dmp.errors import DataWarning, InputError
from dmp.io.arrays import spells_number
from dmp.io.cells import MISSING, is_value, is_word
from dmp.io.dates import date_formats, is_time_of_day
from dmp.io.options import Options, as_list
from dmp.io.text.dialect import COMMENT, WHITESPACE, Row

# A column is judged by this many of its cells, since telling a date from a word is slow.
_VOTES = 5


class Heading(NamedTuple):
    """What is above a table's values, which start at row `start`: a name for each of its columns, or none.

    If it `has_index`, the first column labels the rows and has no name, as R writes it.
    """

    start: int
    width: int
    names: tuple[str, ...] | None
    has_index: bool = False


def find_heading(rows: list[Row], options: Options, line: int, *, separator: str) -> Heading:
    """`rows` are a text's first, from `line` on. Between spaces, a name that has one has come apart."""
    spaced, commas = separator == WHITESPACE, separator == ","
    stated = options.get("na_values", ())
    lists = stated.values() if isinstance(stated, Mapping) else [stated]
    missing = {str(cell) for cells in lists for cell in as_list(cells)} - {""}
    rows = [["NaN" if cell in missing else cell for cell in row] for row in rows] if missing else rows
    if not options.keys() & {"header", "nrows"}:
        _refuse_second_table(rows, line)
    start, names = (
        _stated(rows, options["header"]) if "header" in options else _FirstRows(rows, line, spaced).guess()
    )
    names = options.get("names", names)
    if has_index := bool(names and "names" not in options and _lacks_first_name(names, rows[start:], commas)):
        names = ["", *(names or ())]
    lengths = Counter(len(row) for row in rows[start:] if any(row))
    width = len(names) if names else max(lengths, key=lengths.__getitem__, default=1)
    for at, row in enumerate(rows[start:], start + line):
        if any(row[width:]) and options.get("on_bad_lines", "error") == "error" and "usecols" not in options:
            raise InputError(f"Line {at} has {len(row)} cells, but the table has {width} columns.")
    # A separator at the end of a line adds a column with no name and no values.
    width = max([width, *(len(row) for row in rows[start:] if not any(row[width:]))])
    return Heading(start, width, tuple(names + [""] * (width - len(names))) if names else None, has_index)


def _lacks_first_name(names: Row, rows: list[Row], commas: bool = False) -> bool:
    """Whether each row has one more cell than there are names, and begins with a label of its own."""
    rows = [row for row in rows if any(row)]
    labels = [row[0] for row in rows]
    if len(rows) < 2 or any(len(row) != len(names) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    if commas and all(row[-1].isdecimal() and row[-2].lstrip("-").isdecimal() for row in rows):
        return False  # These may be the two halves of a number with a decimal comma.
    are_labels = all(label.isdecimal() for label in labels) or not any(map(spells_number, labels))
    return are_labels and len(set(labels)) == len(labels)


def _refuse_second_table(rows: list[Row], line: int) -> None:
    """A title and names between two runs of values, of which the first has names too."""
    filled = [(at, cells) for at, row in enumerate(rows) if (cells := list(filter(None, row)))]
    filled = [(at, cells) for at, cells in filled if not COMMENT.match(cells[0])]
    kinds = "".join("w" if cells[0][0].isalpha() and all(map(is_word, cells)) else "v" for _, cells in filled)
    for found in re.finditer("w(v{3,})(?=ww+v)", kinds):
        names, *values = (cells for _, cells in filled[found.start() : found.end()])
        if (
            len(names) == len(values[0])
            and all(is_value(cells[-1]) and not cells[0].endswith(":") for cells in values)
            and all(map(is_value, values[0]))
        ):
            at, title = filled[found.end()]
            raise InputError(
                f"Line {line + at}, {_quote(title)}, begins a second table; save each as a file of its own, "
                "or state skiprows or nrows with read=."
            )


def _stated(rows: list[Row], header: int | None) -> tuple[int, Row | None]:
    """As pandas counts, passing over blank lines."""
    filled = [at for at, row in enumerate(rows) if row not in ([], [""])][header or 0 :]
    if not filled:
        return len(rows), None
    return (filled[0], None) if header is None else (filled[0] + 1, rows[filled[0]])


class _FirstRows:
    """A text's first rows, and which of their columns hold values, dates and times of day."""

    def __init__(self, rows: list[Row], line: int, spaced: bool) -> None:
        self.rows, self.line, self.spaced = rows, line, spaced
        self.comments = {at for at, row in enumerate(rows) if _is_comment(row, spaced)}
        filled = [row for at, row in enumerate(rows) if _filled(row) and at not in self.comments]
        # The lower half is taken to be all table.
        self.lower = filled[len(filled) // 2 :]
        self.width = max(map(len, self.lower), default=0)
        votes = [list(islice(self._column(at), _VOTES)) for at in range(self.width)]
        self.used = [at for at, cells in enumerate(votes) if cells]
        self.valued = [at for at in self.used if 2 * sum(map(is_value, votes[at])) >= len(votes[at])]
        self.dated = [at for at in self.valued if date_formats(votes[at][0])]
        self.hours = [at for at in self.valued if is_time_of_day(votes[at][0])]

    def guess(self) -> tuple[int, Row | None]:
        """The first row of values, and their names."""
        start = self.start()
        if names := self.names_above(start):
            return self.first_empty_above(start), names
        is_header = start < len(self.rows) and self.is_numbered_header(start)
        return (start + 1, self.rows[start]) if is_header else (start, None)

    def start(self) -> int:
        """The row after the last line of words above the values. A bad cell among values is no such line."""
        first = self._first_values(0)
        if first is None:
            lines = (at for at, row in enumerate(self.rows) if any(row) and at not in self.comments)
            at = next(lines, len(self.rows))
            return at + (at < len(self.rows) and _filled(self.rows[at]))
        for at in range(first, len(self.rows)):
            cells = self._cells(at)
            if all(map(is_value, cells)):
                break
            # What looked like a line with missing values was a date or a number in the title.
            if len(cells) > 1 and all(map(is_word, cells)) and not any(map(self._is_names, range(first))):
                first = self._first_values(at) or first
                break
        above = next((at for at in reversed(range(first)) if self._is_words(at)), -1)
        return next(at for at in range(above + 1, first + 1) if any(self.rows[at]))

    def names_above(self, start: int) -> Row | None:
        """Of the lines of words just above the values, the one that names the most columns."""
        last = next((at for at in reversed(range(start)) if any(self.rows[at])), None)
        if last is None:
            return None
        block = [last, *takewhile(self._is_words, reversed(range(last)))][::-1]
        lines = {at: self.rows[at] for at in block if at not in self.comments}
        if commented := not lines:  # As NumPy writes names.
            first, *rest = self.rows[last]
            lines = {last: [first.lstrip("# "), *rest] if first != "#" else rest}
        if self.spaced:
            lines = {at: self._with_hours(row) for at, row in lines.items()}
        if self.spaced or commented:
            lines = {
                at: row
                for at, row in lines.items()
                if len(row) == self.width or (not commented and _lacks_first_name(row, self.rows[start:]))
            }
        best = max(lines, key=lambda at: self._merit(lines[at]), default=None)
        if best is None or (
            len(self.used) > 1 and not any(lines[best][1:]) and not self._names_one_column(lines[best], start)
        ):
            return None
        if best < last and not self.dated and last not in self.comments:
            _warn(f"Line {self.line + last}, {_quote(self.rows[last])}, is skipped as part of the header.")
        return lines[best]

    def first_empty_above(self, start: int) -> int:
        """Empty cells between the names and the first values are missing values."""
        last = next(at for at in reversed(range(start)) if any(self.rows[at]))
        return start if last in self.comments or self.dated else last + 1

    def is_numbered_header(self, at: int) -> bool:
        """Whether a row that has numbers is a header all the same."""
        row = self.rows[at]
        if any(map(is_word, self._cells(at))):
            return not any(map(date_formats, row))
        # pandas heads unnamed columns 0, 1, 2. Only the empty cell above its index tells these from values.
        if row[0] == "":
            return row[1:] == [str(count) for count in range(len(row) - 1)]
        first = int(row[0]) if row[0].isdecimal() and len(row) > 1 else 0
        below = self.rows[at + 1] if at + 1 < len(self.rows) else []
        if (
            row == [str(first + count) for count in range(len(row))]
            and below
            and all("." in c for c in below)
        ):
            _warn(f"The first line, {_quote(row)}, is read as values; remove it if it is a header.")
        return False

    def _names_one_column(self, names: Row, start: int) -> bool:
        """A lone word is a title, unless it stands above values whose rows are numbered from 1."""
        rows = self.rows[start:]
        return self.spaced and rows[0][:1] == ["1"] and _lacks_first_name(names, rows)

    def _column(self, at: int) -> "filter[str]":
        return filter(lambda cell: cell not in MISSING, (row[at] for row in self.lower if at < len(row)))

    def _cells(self, at: int) -> Row:
        """What a row has in the columns that hold values."""
        row = self.rows[at]
        return [row[column] if column < len(row) else "" for column in self.valued]

    def _first_values(self, start: int) -> int | None:
        for at in range(start, len(self.rows)):
            cells = self._cells(at)
            if _filled(cells) and not any(map(is_word, cells)) and at not in self.comments:
                return at
        return None

    def _is_words(self, at: int) -> bool:
        cells = self._cells(at)
        return at in self.comments or (_filled(cells) and not any(map(is_value, cells)))

    def _is_names(self, at: int) -> bool:
        return all(map(is_word, self._cells(at))) and at not in self.comments

    def _with_hours(self, names: Row) -> Row:
        """Between spaces, one name stands above both a date and its time of day."""
        if len(names) + 1 == self.width and self.hours:
            return [*names[: self.hours[0]], "", *names[self.hours[0] :]]
        return names

    def _merit(self, row: Row) -> tuple[int, bool, bool]:
        """Of equals the first wins, since units come below names. A line such as `Site:,north` loses."""
        names = {row[at] for at in self.used if at < len(row)} - {""}
        names_time = any(re.search("date|time", row[at].lower()) for at in self.dated if at < len(row))
        return len(names), not row[0].endswith((":", "=")), names_time


def _filled(row: Row) -> bool:
    return not MISSING.issuperset(row)


def _is_comment(row: Row, spaced: bool) -> bool:
    """A cell of only # is the name of a counter."""
    return bool(row and COMMENT.match(row[0])) and (spaced or row[0] != "#" or len(row) == 1)


def _quote(row: Row) -> str:
    return f"{','.join(row)!r:.40}"


def _warn(problem: str) -> None:
    warnings.warn(problem, DataWarning, stacklevel=2)
