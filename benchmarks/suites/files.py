"""Reading a long CSV beside pandas: time and memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil

from benchmarks.cases import Case
from benchmarks.report import Row
from benchmarks.timing import in_fresh_process, in_turn, timed
from benchmarks.workloads import Settings, walk
from dmp.io import open_series
from dmp.model.layout import CHUNK_VALUES

PAGE = "files.md"
ROWS = 10**7


@contextmanager
def _csv(rows: int, dated: bool) -> Iterator[Path]:
    columns = {"time": pd.date_range("2024", periods=rows, freq="s").to_numpy()} if dated else {}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "series.csv")
        pl.DataFrame(columns | {"value": walk(rows)}).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
        yield path


def _ours(path: Path) -> None:
    """Everything that a join does to get at the values and times: open the file, then read each chunk."""
    series = open_series(path)
    for start in range(0, series.points, CHUNK_VALUES):
        series.read(start, start + CHUNK_VALUES)
        if series.time:
            series.time.read(start, start + CHUNK_VALUES)


def _added_megabytes(ours: bool, path: Path) -> float:
    """The peak of a fresh process, less what it held with its libraries loaded."""
    import dmp.io.formats.csv  # noqa: F401

    before = psutil.Process().memory_info().rss
    (_ours if ours else pd.read_csv)(path)
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    return (int(peak.split()[1]) * 1024 - before) / 1e6


def read_csv(settings: Settings, *, dated: bool) -> list[Row]:
    rows = settings.length(ROWS, 1)
    with _csv(rows, dated) as path:
        ours, theirs = in_turn(
            lambda: timed(partial(_ours, path))[0], lambda: timed(partial(pd.read_csv, path))[0]
        )
        memory = [in_fresh_process(_added_megabytes, is_ours, path) for is_ours in (True, False)]
        series, size = open_series(path), path.stat().st_size
    np.testing.assert_array_equal(series.read(0, rows)[:, 0], walk(rows))
    if dated:
        np.testing.assert_array_equal(
            series.time.read(0, rows), pd.date_range("2024", periods=rows, freq="s")
        )
    return [
        Row(
            f"{rows:,} lines of {'a date and ' * dated}a number, {size / 1e6:.0f} MB",
            f"{ours:.3g} s, {memory[0]:.0f} MB",
            f"`read_csv` of pandas {pd.__version__}: {theirs:.3g} s, {memory[1]:.0f} MB",
            ours / theirs,
            at_most=1.5,
            answers="exact",
        )
    ]


CASES = {
    "csv-dated": Case("csv", partial(read_csv, dated=True)),
    "csv-plain": Case("csv", partial(read_csv, dated=False)),
}
