"""The command that writes a stored profile as one table."""

import csv
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import dmp
from dmp.io.escaping import as_csv_text

if TYPE_CHECKING:
    from dmp.cli.lines import Lines

STANDARD_OUTPUT = "-"


def export(
    store: Annotated[str, Argument(metavar="STORE", help="The path or URL that a join's --out named.")],
    out: Annotated[
        str, Option("--out", "-o", metavar="FILE", help="A .csv or .parquet file, or - to print CSV.")
    ],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
    partial: Annotated[bool, Option("--partial", help="Read a join that is unfinished.")] = False,
) -> None:
    """Write a stored profile as CSV or Parquet, one line for each row."""
    from dmp.cli.lines import lines_of

    is_parquet = _is_parquet(out)
    dataset = dmp.open(store, partial=partial).to_xarray()
    if out == STANDARD_OUTPUT:
        with lines_of(dataset) as lines:
            _write_csv(lines, sys.stdout)
        return
    with _whole_or_nothing(out, store, overwrite) as draft, lines_of(dataset) as lines:
        if is_parquet:
            _write_parquet(lines, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                _write_csv(lines, file)


def _is_parquet(out: str) -> bool:
    suffix = PurePath(out).suffix.lower()
    if suffix not in (".csv", ".parquet") and out != STANDARD_OUTPUT:
        raise dmp.InputError(f"--out must end in .csv or .parquet, but is {out}.")
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise dmp.InputError("Parquet files need pyarrow; run pip install '.[files]' in a clone of dmp.")
    return suffix == ".parquet"


@contextmanager
def _whole_or_nothing(out: str, store: str, overwrite: bool) -> Iterator[Path]:
    """A draft, which becomes `out` in one step if nothing goes wrong."""
    import fsspec

    target, is_url = _located(out), "://" in _located(out)
    files, name = fsspec.url_to_fs(target) if is_url else (fsspec.filesystem("file"), target)
    if target.startswith(f"{_located(store)}/"):
        raise dmp.InputError(f"{out} is inside the store that it is written from; choose another place.")
    if files.isdir(name):
        raise dmp.InputError(f"{out} is a folder; name a file.")
    if files.exists(name) and not overwrite:
        raise dmp.InputError(f"{out} exists; choose another name, or replace it with --overwrite.")
    folder = None if is_url else Path(name).parent
    if folder and not folder.is_dir():
        raise dmp.InputError(f"There is no folder {folder}.")
    with TemporaryDirectory(prefix=".dmp-export-", dir=folder) as scratch:
        yield (draft := Path(scratch, "draft"))
        if is_url:
            files.put_file(str(draft), name)
        else:
            draft.replace(name)


def _located(path: str) -> str:
    name = path.removeprefix("file://")
    return name.rstrip("/") if "://" in name else str(Path(name).resolve())


def _write_csv(lines: "Lines", file: IO[str]) -> None:
    # Quoted, since a spreadsheet may split a line at semicolons or tabs as well.
    csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(map(as_csv_text, lines.names))
    for frame in lines:
        for name in (labels := frame.select_dtypes("category").columns):
            frame[name] = frame[name].map(as_csv_text)
        quoting: Any = csv.QUOTE_NONNUMERIC if len(labels) else csv.QUOTE_MINIMAL
        frame.to_csv(
            file,
            header=False,
            index=False,
            lineterminator="\n",
            date_format=lines.date_format,
            quoting=quoting,
        )


def _write_parquet(lines: "Lines", path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False, nthreads=1) for frame in lines)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
