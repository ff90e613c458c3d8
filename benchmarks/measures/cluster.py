"""Two worker processes that write to a store: their speed, and their memory."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations_with_replacement
from multiprocessing import Manager
from pathlib import Path
from statistics import mean
from threading import Barrier

import numpy as np
from distributed import Client, LocalCluster

import dmp
from benchmarks import agreement, ours, peers
from benchmarks.measures.speed import against
from benchmarks.report import Row
from benchmarks.timing import fresh_processes, in_fresh_process, in_turn, timed
from benchmarks.workloads import Settings, Workload, walk
from dmp.kernels.block import Block
from dmp.kernels.cpu import join_tile
from dmp.kernels.rules import Floats, Rules

WORKERS = 2


@contextmanager
def local_client() -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def two_workers(workload: Workload) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch, local_client() as client:

        def join(work: Workload) -> dmp.Profile:
            # A new store each time, since a complete one would return at once.
            return ours.join(work, client=client, store=_new_store(scratch))

        (run,), rivals = ours.race(workload, [peers.stumped(workload, client)], [join])
        stumped = against(run, rivals, at_least=8)
        with _bare_kernels(workload) as bare_seconds:
            seconds, bare = in_turn(lambda: timed(partial(join, workload))[0], bare_seconds)
    run, theirs = run._replace(seconds=seconds), f"two bare kernels {bare:.3g} s"
    return [Row(str(workload), str(run), theirs, 100 * bare / seconds, "%", at_least=90), stumped]


def _new_store(scratch: str) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch), "profile.zarr")


@contextmanager
def _bare_kernels(workload: Workload) -> Iterator[Callable[[], float]]:
    """A timer of the job's own tiles with no Dask, merge or store, as if they were split perfectly."""
    tile = dmp.plan(workload.series, workload.window).tile
    with Manager() as manager, fresh_processes(WORKERS) as processes:
        share = partial(_join_tiles, workload, tile, manager.Barrier(WORKERS))
        yield lambda: mean(processes.map(share, range(WORKERS)))


def _join_tiles(workload: Workload, tile: int, start: Barrier, process: int) -> float:
    points, halo = workload.series[:, None], workload.window - 1
    blocks = [
        Block.of(row, points[row : row + tile + halo], halo + 1) for row in range(0, workload.rows, tile)
    ]
    tiles = list(combinations_with_replacement(blocks, 2))[process::WORKERS]
    rules = Rules(workload.window, workload.exclusion)

    def join_all() -> None:
        for rows, columns in tiles:
            join_tile(rows, columns, rules)

    start.wait()
    return timed(join_all)[0]


def memory(settings: Settings) -> list[Row]:
    window, query = 256, walk(1000, seed=1)
    short, long = settings.length(10**7, window), settings.length(10**8, window)
    # The first join leaves the kernels compiled, so that the compiler's memory is in neither figure.
    _, before, after = (_peaks(points, window, query) for points in (short // 10 + window, short, long))
    work = f"AB-join of {long:,} points on disk against {len(query):,}, m = {window}"
    return [
        Row(f"{work}: {name}", f"{peak:.0f} MiB", f"{base:.0f} MiB at {short:,}", peak / base, at_most=1.5)
        for name, base, peak in zip(("client", "smaller worker", "larger worker"), before, after, strict=True)
    ]


def _peaks(points: int, window: int, query: Floats) -> list[float]:
    workload = Workload("Random walk", walk(points), window, query)
    with tempfile.TemporaryDirectory() as scratch:
        source, store = Path(scratch, "series.npy"), Path(scratch, "profile.zarr")
        np.save(source, workload.series)
        peaks = in_fresh_process(_join_from_disk, source, window, query, store)
        agreement.verify_sample(workload, dmp.open(store))
    return peaks


def _join_from_disk(source: Path, window: int, query: Floats, store: Path) -> list[float]:
    with local_client() as client:
        dmp.join(source, window, against=query, store=store, client=client, progress=False)
        return [peak_resident_mib(), *sorted(client.run(peak_resident_mib).values())]


def peak_resident_mib() -> float:
    """Not from `getrusage`, whose figure a new process inherits from its parent."""
    (kib,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kib) / 1024
