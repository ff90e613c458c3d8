"""How long a user waits before any real work: starting, compiling and planning."""

import os
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np

import dmp
from benchmarks.report import Row
from benchmarks.timing import alternately, timed

SMALL_JOIN = "import dmp, numpy; dmp.join(numpy.random.default_rng(0).normal(size={shape}).cumsum(0), 64)"


def start() -> list[Row]:
    first, later = _start_seconds((1000,))
    first_many, later_many = _start_seconds((1000, 16))
    one, many = "A join of 1,000 points from a fresh process", "The same with d = 16"
    return [
        Row(f"{one}, once compiled", "", "", later, " s", at_most=3),
        Row(f"{one}, the first ever", f"{first - later:.3g} s compiling", "", first, " s", at_most=20),
        Row(f"{many}, once compiled", "", "", later_many, " s"),
        Row(f"{many}, the first ever", f"{first_many - later_many:.3g} s compiling", "", first_many, " s"),
    ]


def _start_seconds(shape: tuple[int, ...]) -> tuple[float, float]:
    """From launching Python to its exit: with an empty kernel cache, and then with a filled one."""
    with tempfile.TemporaryDirectory() as cache:

        def launch() -> None:
            command = [sys.executable, "-c", SMALL_JOIN.format(shape=shape)]
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)

        return timed(launch)[0], alternately(launch)[0].seconds


def plan() -> list[Row]:
    series = np.broadcast_to(0.0, 10**9)  # A plan needs only the shape, and this takes no memory.

    def make_plan() -> dmp.Plan:
        return dmp.plan(series, 256, store=f"{scratch}/profile.zarr")

    with tempfile.TemporaryDirectory() as scratch:
        seconds, made = timed(make_plan)
        # A list of tiles would show here.
        tracemalloc.start()
        make_plan()
        _, allocated = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    ours = f"{made.tiles:,} tiles, {allocated / 1024:,.0f} KiB allocated"
    return [Row(f"`dmp.plan`, n = {len(series):,}", ours, "", seconds, " s", at_most=1)]
