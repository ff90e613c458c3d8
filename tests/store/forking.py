"""Forks beside each thing that dmp cleans up after. It is a program, so that its children really exit."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from unittest import mock

import dask
import numpy as np
import pytest

import dmp
from dmp.cluster.keys import Keys
from dmp.concurrency import NPY_HEADER_LOCK
from dmp.io import open_series, spool
from dmp.kernels import cpu
from tests.oracle import Oracle
from tests.support import contents, wait_until, walk

SERIES, WINDOW, ENGINE = walk(320), 8, dmp.Exact(tile=40)


def fork(then=lambda: None):
    """The child leaves as a script does: through every `with` and `finally`, and then the exit handlers."""
    if not (child := os.fork()):
        then()
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0


def assert_right(profile):
    Oracle(SERIES, WINDOW).check(profile.distance, profile.index)


def beside_a_stream(folder):
    def try_to_append():
        with pytest.raises(dmp.StoreError, match="process that opened it"):
            stream.append(1.0)
        assert stream.profile.rows == 93

    np.savetxt(rest := folder / "rest.csv", SERIES[100:])
    with dmp.Stream(WINDOW, store=folder / "stream", engine=ENGINE) as stream:
        stream.append(SERIES[:100])
        fork(try_to_append)
        with pytest.raises(dmp.StoreError, match="being written"):
            dmp.Stream(WINDOW, store=folder / "stream", engine=ENGINE)
        for update in stream.feed(rest, start=100, batch=200):
            if update.points < len(SERIES):
                fork()
    assert_right(dmp.open(folder / "stream"))


def beside_a_stream_in_memory(folder):
    stream = dmp.Stream(WINDOW)
    stream.append(SERIES[:100])
    fork(lambda: assert_right(stream.append(SERIES[100:]) and stream.profile))
    assert stream.points == 100


def beside_a_job_and_a_scan(folder):
    opened, join_tile = Event(), cpu.join_tile

    def gated(rows, *rest):
        assert rows.start < 120 or opened.wait(300)
        return join_tile(rows, *rest)

    def look():
        assert not dmp.open(folder / "job", partial=True).complete
        with pytest.raises(dmp.InputError, match="forked child"):
            job.result()
        job.cancel()

    with (
        mock.patch.object(cpu, "join_tile", gated),
        dask.config.set(num_workers=2),
        ThreadPoolExecutor() as pool,
    ):
        try:
            job = dmp.submit(SERIES, WINDOW, store=folder / "job", engine=ENGINE)
            scan = pool.submit(dmp.scan, SERIES, [WINDOW], store=folder / "scan", engine=ENGINE)
            wait_until((folder / f"scan/{WINDOW}/dmp_work/ledger").exists)
            fork(look)
        finally:
            opened.set()
    assert_right(job.result())
    assert_right(scan.result()[WINDOW])


def beside_a_spooled_file(folder):
    def read_in_pieces():
        for start in range(0, 3000, 100):
            assert np.array_equal(series.read(start, start + 100)[:, 0], walk(3000)[start : start + 100])

    np.savetxt(folder / "long.csv", walk(3000))
    with mock.patch.object(spool, "MEMORY_BYTES", 1000):
        series = open_series(folder / "long.csv")
        series.read(0, 100)
        fork(read_in_pieces)
        read_in_pieces()


def beside_tls_keys(folder):
    keys = Keys(folder / "keys")
    before = contents(keys.folder)
    fork()
    assert contents(keys.folder) == before != {}


def beside_a_thread_that_reads_an_array(folder):
    def read_slowly():
        with NPY_HEADER_LOCK:
            reading.set()
            time.sleep(0.2)

    np.save(folder / "series.npy", SERIES)
    with ThreadPoolExecutor() as pool:
        reading = Event()
        pool.submit(read_slowly)
        reading.wait()
        fork(lambda: open_series(folder / "series.npy").read(0, 10))


if __name__ == "__main__":
    for name, case in list(globals().items()):
        if name.startswith("beside_") and name in (sys.argv[2:] or [name]):
            case(Path(sys.argv[1]))
            print(name, flush=True)
