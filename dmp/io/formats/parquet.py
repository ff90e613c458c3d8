"""A Parquet file, or a folder of them, read a batch at a time and only in the chosen columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from dmp.errors import InputError
from dmp.io.cells import Notation
from dmp.io.chunks import CHUNK_CELLS, ChunkReader
from dmp.io.formats import File, optional
from dmp.io.formats.parquet_parts import ParquetParts
from dmp.io.kinds import HEAD_POINTS
from dmp.io.names import Key, Keys
from dmp.io.objects import as_column
from dmp.io.paths import is_folder, open_bytes
from dmp.io.series import Series
from dmp.io.tables import Table, TimeKey


class ParquetSource:
    """The parts of a file or a folder, end to end."""

    def __init__(self, file: File) -> None:
        path = file.path
        self._parquet = optional("pyarrow.parquet", "Parquet")
        self._parts = ParquetParts(path) if is_folder(path) else None
        self._lengths = dict.fromkeys(self._parts.paths if self._parts else [path], 0)
        first = next(self._batches(None, HEAD_POINTS), None)
        if first is None:
            raise InputError(f"{path} is empty.")
        self._names = names = tuple(first.schema.names)
        columns = [as_column(column) for _, column in _frame(first, range(len(names))).items()]
        # pandas stores an index with no name as a column.
        aside = frozenset(at for at, name in enumerate(names) if name.startswith("__index_level_"))
        self._head = Table(columns, names, from_file=True, aside=aside)

    def select(self, columns: Keys, time: TimeKey, by: Key | None = None) -> Series:
        reader = ChunkReader(self._head, columns, time, Notation(), by)
        positions = reader.selection.positions
        wanted = [self._names[at] for at in positions]
        for batch in self._batches(wanted, CHUNK_CELLS // len(wanted) + 1):
            reader.add(_frame(batch.select(wanted), positions))
        series = reader.take()
        assert series
        if self._parts:
            self._parts.check_consecutive(list(self._lengths.values()), series.time)
        return series

    def _batches(self, names: list[str] | None, rows: int) -> Iterator[Any]:
        for part in self._lengths:
            with open_bytes(part) as file:
                # Without a buffer a whole row group is read at once, and a file may be one row group.
                reader = self._parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
                self._lengths[part] = reader.metadata.num_rows
                yield from reader.iter_batches(rows, columns=names, use_threads=False)


open_file = ParquetSource


def _frame(batch: Any, positions: Sequence[int]) -> pd.DataFrame:
    frame: pd.DataFrame = batch.to_pandas(ignore_metadata=True, date_as_object=False)
    return frame.set_axis(list(positions), axis=1)
