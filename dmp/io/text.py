"""CSV and other delimited text, which pandas parses a chunk at a time."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any

import pandas as pd

from dmp.errors import InputError
from dmp.io.cells import MISSING, is_value, is_word
from dmp.io.chunked import CHUNK_CELLS, Chunked
from dmp.io.columns import Choice, Table
from dmp.io.dates import ISO, date_formats, has_offset
from dmp.io.decoding import TidyUtf8
from dmp.io.dialect import WHITESPACE, find_decimal, find_separator, split_rows
from dmp.io.heading import Heading, find_heading
from dmp.io.kinds import HEAD_POINTS, first_cell
from dmp.io.objects import as_column

SAMPLE_BYTES, SAMPLE_LINES = 2**20, 1000
# As in Excel. pandas takes about a millisecond for each column of each chunk.
MAX_COLUMNS = 2**14
_SUMMARY = re.compile(r"(grand )?total|sum\b|mean|average", re.IGNORECASE)
# From 3.1 pandas rounds correctly by default, and warns of this option.
_EXACT_FLOATS: dict[str, Any] = (
    {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}
)


def open_text(file: IO[str], path: str, separator: str | None = None) -> Chunked:
    """Find the table in a text, which must be seekable and stay open until its columns are selected."""
    lines = _first_lines(file, path)
    separator = separator or find_separator(lines)
    rows = split_rows(lines, separator)
    if max(map(len, rows)) > MAX_COLUMNS:
        raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns; save one point on each line.")
    heading = find_heading(rows, spaced=separator == WHITESPACE)
    if not any(map(any, rows[heading.start :])):
        raise InputError(f"{path} is empty: it has no line of values.")
    is_padded = any(line.startswith(" ") or f"{separator} " in line for line in lines)
    text = _Text(file, path, heading, separator, find_decimal(rows[heading.start :], separator), is_padded)
    head = next(text.chunks(HEAD_POINTS))
    names = heading.names or ("",) * heading.width
    unused = frozenset(at for at, name in enumerate(names) if not name and not head[at].count())
    if len(unused) == heading.width:
        unused = frozenset()
    table = Table([as_column(head[at]) for at in head], heading.names, from_file=True, aside=unused)
    return Chunked(table, partial(text.frames, table), text.decimal)


def _first_lines(file: IO[str], path: str) -> list[str]:
    blocks, sample = TidyUtf8(file), b""
    while len(sample) < SAMPLE_BYTES and (block := blocks.read()):
        sample += block
    text = io.StringIO(sample.decode(errors="ignore"), newline=None)
    lines = list(islice(text, SAMPLE_LINES + 1))
    if len(lines) > SAMPLE_LINES or len(sample) >= SAMPLE_BYTES:
        del lines[-1]  # It may have been cut short.
    if not lines:
        problem = "has a first line of over a million characters" if sample else "is empty"
        raise InputError(f"{path} {problem}.")
    return lines


@dataclass(frozen=True)
class _Text:
    file: IO[str]
    path: str
    heading: Heading
    separator: str
    decimal: str
    is_padded: bool  # Whether cells start with spaces, which pandas is slower for skipping.

    def frames(self, head: Table, choice: Choice) -> Iterator[pd.DataFrame]:
        width, has_short_lines = self.heading.width, False
        first_cells: list[Any] = []
        for frame in self.chunks(CHUNK_CELLS // width + 1, **_date_options(head, choice)):
            if choice.found and (filled := [at for at in head.aside if frame[at].count()]):
                raise InputError(
                    f"{head.header.label(min(filled))} is empty at first but has values further down; "
                    "choose the columns with columns=."
                )
            has_short_lines |= self.separator == WHITESPACE and frame[width - 1].hasnans
            # Where lines have dates, one with no date and no values is no point in time.
            yield frame.dropna(how="all") if head.dates and frame[head.dates[0]].hasnans else frame
            first_cells = [*first_cells, *frame[0].iloc[-2:]][-2:]
        if 0 not in choice.positions:
            self._refuse_footer([str(cell).strip() for cell in first_cells])
        if has_short_lines:
            self._refuse_short_lines()

    def chunks(self, lines: int, **options: Any) -> Iterator[pd.DataFrame]:
        try:
            yield from pd.read_csv(
                TidyUtf8(self.file),  # type: ignore[call-overload]
                chunksize=lines,
                skiprows=self.heading.start,
                sep=self.separator,
                decimal=self.decimal,
                header=None,
                names=range(self.heading.width),
                na_values=MISSING,
                keep_default_na=False,
                skipinitialspace=self.is_padded,
                skip_blank_lines=self.heading.width > 1,
                low_memory=False,
                **options | _EXACT_FLOATS,
            )
        except pd.errors.ParserError as error:
            cause = str(error).rpartition("error: ")[2].strip()
            raise InputError(f"{self.path} is not one table: {cause}.") from error

    def _refuse_footer(self, first_cells: list[str]) -> None:
        """A line of totals would pass for a point, where the column that gives it away is not read."""
        before, last = first_cells[0], first_cells[-1]
        if is_word(last) and last != before and (is_value(before) or _SUMMARY.match(last)):
            raise InputError(f"{self.path} ends with a line that starts {last!r:.40}; remove it.")

    def _refuse_short_lines(self) -> None:
        """Between spaces an empty cell leaves no trace, and the cells after it would move a column left."""
        width = self.heading.width
        for frame in self.chunks(CHUNK_CELLS // width + 1, dtype=str, na_filter=False):
            if (short := frame[width - 1] == "").any():
                raise InputError(
                    f"Line {frame.index[short][0] + 1} of the table has fewer than its {width} "
                    "space-separated cells; write NaN for a missing value."
                )


def _date_options(head: Table, choice: Choice) -> dict[str, Any]:
    """pandas reads plain ISO dates as it parses, twice as fast as afterwards. Others are left as text."""
    if choice.clock not in head.dates:
        return {}
    assert choice.clock is not None
    first = first_cell(head.columns[choice.clock].array)
    if choice.hours is None and date_formats(first) == (ISO,) and not has_offset(first):
        return {"parse_dates": [choice.clock], "date_format": ISO}
    return {"dtype": {choice.clock: str}}
