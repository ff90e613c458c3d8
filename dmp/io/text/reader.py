"""The table in a text, parsed by pandas with the settings of its first lines."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from dmp.errors import InputError
from dmp.io.arrays import spells_number
from dmp.io.cells import MISSING, Notation, is_value, is_word
from dmp.io.chunks import CHUNK_CELLS, ChunkReader
from dmp.io.dates import ISO, date_formats, fits_format, has_offset
from dmp.io.kinds import first_cell
from dmp.io.names import ColumnNames, Key, Keys
from dmp.io.objects import as_column
from dmp.io.options import Options
from dmp.io.series import Series
from dmp.io.tables import Table, TimeKey
from dmp.io.text.dialect import WHITESPACE
from dmp.io.text.settings import by_position, positions, settle

SAMPLE_BYTES = 2**20
# A chunk of lines like the first takes no more than the one, and any chunk no more than the other.
CHUNK_BYTES, MAX_CHUNK_BYTES = 2**23, 2**27
_SUMMARY = re.compile(r"(grand )?total|sum\b|mean|average", re.IGNORECASE)


def read_text(
    blocks: Iterator[bytes], name: str, columns: Keys, time: TimeKey, options: Options, by: Key | None = None
) -> Series:
    beginning = bytearray()
    while len(beginning) < SAMPLE_BYTES and (block := next(blocks, b"")):
        beginning += block
    reader = TextReader(
        bytes(beginning), name, columns, time, options, by=by, is_whole=len(beginning) < SAMPLE_BYTES
    )
    reader.add_all(chain([bytes(beginning[reader.settings.offset :])], blocks))
    if series := reader.chunks.take():
        return series
    raise InputError("The series is empty: it has no line of values.")


class TextReader:
    """A parser of lines into `chunks`, as the text's `beginning` settles. `line` is the next to come.

    pandas is always given the first row first. It would take surplus cells in a first line for an index.
    """

    def __init__(
        self,
        beginning: bytes,
        name: str,
        columns: Keys,
        time: TimeKey,
        options: Options,
        *,
        is_whole: bool,
        by: Key | None = None,
    ) -> None:
        self.settings = settle(beginning, name, options, is_whole=is_whole)
        self.line, self._keywords = self.settings.line, dict(self.settings.keywords)
        self._name, self._limit, self._rows, self._first_cells = name, options.get("nrows"), 0, list[Any]()
        # From here on, positions count only the columns that are kept.
        kept = list(self._keywords.get("usecols", range(self.settings.names.width)))
        names, frame = (
            ColumnNames(self.settings.names.names_of(kept), len(kept)),
            self._parsed(self.settings.sample),
        )
        arrays = [as_column(frame[at]) for at in frame]
        unused = [
            at for at in range(len(kept)) if not (names.names and names.names[at]) and not frame[at].count()
        ]
        self._unused = unused if len(unused) < len(kept) else []
        formats = _stated_dates(names, [first_cell(column.array) for column in arrays], options)
        index = options.get("index_col", 0 if self.settings.has_index and kept[0] == 0 else None)
        aside = frozenset([*self._unused, *positions(index, names)])
        head = Table(arrays, names.names, from_file=True, aside=aside, stated_dates=frozenset(formats))
        missing = self._keywords["na_values"]
        stated = (missing[at] if isinstance(missing, dict) else missing for at in kept)
        numbers = [[float(cell) for cell in cells - MISSING if spells_number(cell)] for cells in stated]
        notation = Notation(self._keywords["decimal"], options, dict(enumerate(numbers)), formats)
        self.chunks = ChunkReader(head, columns, time, notation, by)
        if (at := self.chunks.selection.by) is not None:
            self._keep_as_written(kept[at])
        if self.chunks.has_dates and (at := self.chunks.selection.time) is not None:
            first, types = first_cell(arrays[at].array), self._keywords.get("dtype", {})
            is_plain = (
                self.chunks.selection.hours is None
                and date_formats(first) == (ISO,)
                and not has_offset(first)
            )
            if (
                is_plain
                and self._keywords["sep"] != WHITESPACE
                and not options.keys() & {"usecols", "dtype", "date_format"}
            ):
                # pandas reads these as it parses, twice as fast as afterwards.
                self._keywords |= {"parse_dates": [at], "date_format": ISO}
            elif isinstance(types, dict):
                self._keywords["dtype"] = types | {kept[at]: str}

    def _keep_as_written(self, at: int) -> None:
        """Members may be called 007 or NA."""
        missing, types = self._keywords["na_values"], self._keywords.get("dtype", {})
        each = missing if isinstance(missing, dict) else dict.fromkeys(self._keywords["names"], missing)
        self._keywords["na_values"] = each | {at: {""}}
        if isinstance(types, dict):
            self._keywords["dtype"] = types | {at: "category"}

    def add(self, block: bytes) -> None:
        """Lines with which the text may end. If they are refused, they change nothing."""
        if self._rows != self._limit:
            self._accept(self._parsed(block), may_end=True)
            self.line += len(block.splitlines())

    def add_all(self, blocks: Iterator[bytes]) -> None:
        """The rest of the text. One parser reads it all, since each new one pays for fresh memory."""
        file = _BlockFile(chain([self.settings.first_row], blocks), self._name)
        sample = self.settings.sample
        lines = min(
            CHUNK_CELLS // self.settings.names.width, CHUNK_BYTES * len(sample.splitlines()) // len(sample)
        )
        with self._parser(file, chunksize=lines + 1) as parser:
            for count, frame in enumerate(parser):
                self._accept(_by_positions(frame if count else frame[1:]), may_end=False)
                file.taken = 0
        self._refuse_footer(self._first_cells)

    def _parsed(self, block: bytes) -> pd.DataFrame:
        with self._parser(io.BytesIO(self.settings.first_row + block)) as parser:
            return _by_positions(parser.read(parser.nrows))[1:]

    @contextmanager
    def _parser(self, file: Any, chunksize: int | None = None) -> Iterator[Any]:
        rows = None if self._limit is None else self._limit - self._rows + 1
        try:
            with pd.read_csv(
                file, iterator=True, chunksize=chunksize, nrows=rows, **self._keywords
            ) as parser:
                yield parser
        except pd.errors.ParserError as error:
            cause = str(error).rpartition("error: ")[2].strip()
            if "EOF inside string" in cause:
                cause = "a quote opens a cell and is never closed"
            cause = re.sub(r"(?<=in line )\d+", lambda line: str(self.line + int(line[0]) - 2), cause)
            raise InputError(f"{self._name} is not one table: {cause}.") from error

    def _accept(self, frame: pd.DataFrame, *, may_end: bool) -> None:
        head = self.chunks.head
        if self.chunks.selection.is_found and (filled := [at for at in self._unused if frame[at].count()]):
            raise InputError(
                f"{head.header.label(min(filled))} is empty at first but has values further down; "
                "choose the columns with columns=."
            )
        # Between spaces an empty cell leaves no trace, and the cells after it would move a column left.
        if self._keywords["sep"] == WHITESPACE and len(short := np.flatnonzero(frame.iloc[:, -1] == "")):
            raise InputError(
                f"Line {self._rows + short[0] + 1} of the table has fewer than its "
                f"{self.settings.names.width} space-separated cells; write NaN for a missing value."
            )
        first_cells = [*self._first_cells, *frame[0].iloc[-2:]][-2:]
        if may_end:
            self._refuse_footer(first_cells)
        # Where lines have dates, one with no date and no values is no point in time.
        self.chunks.add(frame.dropna(how="all") if head.dates and frame[head.dates[0]].hasnans else frame)
        self._rows, self._first_cells = self._rows + len(frame), first_cells

    def _refuse_footer(self, first_cells: list[Any]) -> None:
        """A line of totals would pass for a point, where the column that gives it away is not read."""
        cells = [str(cell).strip() for cell in first_cells]
        if not cells or 0 in self.chunks.selection.positions or cells[0] == (last := cells[-1]):
            return
        if is_word(last) and (is_value(cells[0]) or _SUMMARY.match(last)):
            raise InputError(f"{self._name} ends with a line that starts {last!r:.40}; remove it.")


class _BlockFile(io.RawIOBase):
    """Blocks of lines as a file for pandas. `taken` counts the bytes of the chunk that it is parsing."""

    def __init__(self, blocks: Iterator[bytes], name: str) -> None:
        self._blocks, self._name, self.taken = filter(None, blocks), name, 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        """The next block, whatever `size` is: pandas takes what it gets."""
        block = next(self._blocks, b"")
        self.taken += len(block)
        if self.taken > MAX_CHUNK_BYTES:
            raise InputError(
                f"{self._name} has a quote that is never closed, or lines far longer than its first."
            )
        return block


def _by_positions(frame: pd.DataFrame) -> pd.DataFrame:
    frame.columns = pd.RangeIndex(frame.shape[1])
    return frame


def _stated_dates(names: ColumnNames, first_cells: list[str], options: Options) -> dict[int, str | None]:
    """The columns that the options say are dates, each with its format if they give that too."""
    stated, listed = (
        by_position(options.get("date_format"), names),
        positions(options.get("parse_dates"), names),
    )
    if isinstance(stated, Mapping):
        return {**dict.fromkeys(listed), **stated}
    fitting = (at for at, cell in enumerate(first_cells) if stated and cell and fits_format(cell, stated))
    return dict.fromkeys(listed or fitting, stated)
