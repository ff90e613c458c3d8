"""A Parquet file, or a folder of them, read a batch at a time and only in the chosen columns."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from dmp.errors import InputError
from dmp.io.chunked import CHUNK_CELLS, Chunked
from dmp.io.columns import Choice, Table
from dmp.io.kinds import HEAD_POINTS
from dmp.io.locations import files_in, is_folder, open_bytes, optional, suffix
from dmp.io.objects import as_column


def open_parquet(path: str) -> Chunked:
    parquet = optional("pyarrow.parquet", "Parquet")
    parts = [path]
    if is_folder(path):
        parts = sorted((part for part in files_in(path) if suffix(part) == suffix(path)), key=_by_number)
    first = next(_batches(parquet, parts, None, HEAD_POINTS), None)
    if first is None:
        raise InputError(f"{path} is empty.")
    names = tuple(first.schema.names)
    columns = [as_column(column) for _, column in _frame(first, range(len(names))).items()]
    # pandas stores an index with no name as a column.
    aside = frozenset(at for at, name in enumerate(names) if name.startswith("__index_level_"))
    head = Table(columns, names, from_file=True, aside=aside)
    return Chunked(head, partial(_frames, parquet, parts, names))


def _frames(parquet: Any, parts: list[str], names: Sequence[str], choice: Choice) -> Iterator[pd.DataFrame]:
    wanted = [names[at] for at in choice.positions]
    for batch in _batches(parquet, parts, wanted, CHUNK_CELLS // len(wanted) + 1):
        yield _frame(batch.select(wanted), choice.positions)


def _batches(parquet: Any, parts: list[str], names: list[str] | None, rows: int) -> Iterator[Any]:
    for part in parts:
        with open_bytes(part) as file:
            # Without a buffer a whole row group is read at once, and a file may be one row group.
            reader = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            yield from reader.iter_batches(rows, columns=names, use_threads=False)


def _frame(batch: Any, positions: Sequence[int]) -> pd.DataFrame:
    frame: pd.DataFrame = batch.to_pandas(ignore_metadata=True, date_as_object=False)
    return frame.set_axis(list(positions), axis=1)


def _by_number(name: str) -> list[str | int]:
    """Puts part.2 before part.10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]
