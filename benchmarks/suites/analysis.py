"""Findings from a stored profile of 10⁸ rows and from searching again, and a search beside STUMPY's."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import zscore

import dmp
from benchmarks.cases import FOLDER, Case, real
from benchmarks.measures.cluster import peak_resident_mib
from benchmarks.report import Row
from benchmarks.timing import alternately, in_fresh_process, in_turn, timed
from benchmarks.workloads import Settings, Source, Workload, noise, ramp, recording, sine, walk
from dmp.store.header import require_header
from dmp.store.location import folder_at
from dmp.store.reader import StoredArrays

PAGE = "analysis.md"

COUNT = 10
# A true self-join, which a short history makes affordable at this length.
ROWS, WINDOW, HISTORY = 10**8, 64, 192
READ_ROWS = 2**20
ECG_POINTS, ECG_WINDOW, ECG_QUERY = 7_824_879, 1000, 7_137_172

AFTER_TREES: list[tuple[str, Source]] = [
    ("decays that repeat exactly", lambda points: np.exp(-(np.arange(points) % 1000) / 5)),
    ("a sine", sine),
    ("noise", noise),
    ("constant stretches", lambda points: np.where(np.arange(points) % 20_000 < 10_000, 0, noise(points))),
]
MOTIFS: list[tuple[str, Source, int]] = [
    (*real("long/mitbih_100_mlii.npy"), 256),
    (*real("long/seismic_kw1.npy"), 400),
    (*real("long/household_power_2m.npy"), 600),
    (*real("long/ecg_7m.npy"), 1000),
    ("a random walk", walk, 256),
    ("a parabola", lambda points: ramp(points) ** 2, 256),
]

OTHERS: dict[str, Callable[[dmp.Profile], object]] = {
    "`motifs(1)` and its ten nearest `occurrences`": lambda p: p.occurrences(p.motifs(1)[0], COUNT),
    "`regimes(10)`": lambda p: p.regimes(COUNT),
    "`chains(10)`": lambda p: p.chains(COUNT),
    "`classify`, with labels of one byte": lambda p: p.classify(np.ones(p.rows, np.int8)),
}


def stored(settings: Settings) -> list[Row]:
    rows = settings.length(ROWS, WINDOW)
    work = f"Top ten motifs and discords of {rows:,} stored rows"
    store = _profile_of(rows)
    _warm_up()
    read, seconds, peak, found = in_fresh_process(_top_ten, store)
    others = {name: in_fresh_process(_other, store, name) for name in OTHERS}
    answers = _check_top_ten(dmp.open(store), *found)
    return [
        Row(work, f"{seconds:.3g} s", f"{read:.3g} s to read it", seconds / read, at_most=3, answers=answers),
        Row("The same: peak memory of the process", "", "", peak, " MiB", at_most=1024),
        *(Row(name, f"{seconds:.3g} s", "", peak, " MiB") for name, (seconds, peak) in others.items()),
    ]


def _profile_of(rows: int) -> Path:
    """The join takes minutes, so its store is kept for the next run."""
    store, series = FOLDER.parent / "build" / f"findings-{rows}.zarr", walk(rows + WINDOW - 1)
    dmp.join(series, WINDOW, history=HISTORY, sides=True, store=store, progress=False)
    return store


def _warm_up() -> None:
    """Leave the kernels compiled, so that the compiler's time and memory are in no figure."""
    small = dmp.join(walk(50 * WINDOW), WINDOW, sides=True)
    for analyse in OTHERS.values():
        analyse(small)


def _top_ten(store: Path) -> tuple[float, float, float, tuple[list[dmp.Match], list[dmp.Match]]]:
    profile, folder = dmp.open(store), folder_at(store)
    arrays = StoredArrays(folder, require_header(folder))

    def read() -> None:
        # Through dmp's own reader, which is quicker than Zarr's and so the harder mark.
        for start in range(0, profile.rows, READ_ROWS):
            arrays.read(["distance", "index"], start, min(start + READ_ROWS, profile.rows))

    reading, finding = alternately(read, lambda: (profile.motifs(COUNT), profile.discords(COUNT)))
    return reading.seconds, finding.seconds, peak_resident_mib(), finding.result


def _other(store: Path, name: str) -> tuple[float, float]:
    profile = dmp.open(store)
    return timed(lambda: OTHERS[name](profile))[0], peak_resident_mib()


def _check_top_ten(profile: dmp.Profile, motifs: list[dmp.Match], discords: list[dmp.Match]) -> str:
    """Choose again from the whole arrays. A random walk has no flat windows."""
    distance, series = profile.distance, walk(profile.rows + WINDOW - 1)
    # No row of a pair is farther from its own neighbour, so these hold every pair as near as the last motif.
    near = np.flatnonzero(distance <= motifs[-1].distance + 1e-9)
    pairs = [
        (i, j) for i in near for j in near[near.searchsorted(i + WINDOW) : near.searchsorted(i + HISTORY + 1)]
    ]
    pairs.sort(
        key=lambda pair: np.linalg.norm(np.subtract(*(zscore(series[at : at + WINDOW]) for at in pair)))
    )
    assert [(match.row, match.neighbor) for match in motifs] == _greedy(pairs)
    far = np.flatnonzero(distance >= discords[-1].distance)
    assert [(match.row,) for match in discords] == _greedy(
        [(row,) for row in far[np.argsort(-distance[far])]]
    )
    return "the same as from the whole arrays"


def _greedy(ranked: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
    chosen: list[tuple[int, ...]] = []
    for rows in ranked:
        if all(abs(row - other) >= WINDOW for row in rows for taken in chosen for other in taken):
            chosen.append(rows)
    return chosen[:COUNT]


def discords_after_trees(settings: Settings) -> list[Row]:
    rows = []
    for title, source in AFTER_TREES:
        job = settings.workload(title, source, 120_000, WINDOW)
        rough = dmp.join(job.series, job.window, engine=dmp.Trees(iterations=3), progress=False)
        row, exact, found = _beside_the_join(
            f"`discords(10)` after trees: {job}", job, partial(rough.discords, COUNT)
        )
        # Rows that tie within the fp64 promise may be taken in either order.
        squares = ([match.distance**2 for match in each] for each in (found, exact.discords(COUNT)))
        np.testing.assert_allclose(*squares, rtol=0, atol=2e-9 * job.window)
        rows.append(row._replace(at_most=1.2, answers="the exact profile's distances"))
    return rows


def motifs(settings: Settings) -> list[Row]:
    rows = []
    for title, source, window in MOTIFS:
        job = settings.workload(title, source, 2**18, window)
        profile = dmp.join(job.series, window, progress=False)
        row, _, found = _beside_the_join(f"`motifs(10)`: {job}", job, partial(profile.motifs, COUNT))
        wide = dmp.join(job.series, window, exclusion=window - 1, progress=False).distance
        varying = np.ptp(sliding_window_view(job.series, window), axis=1) > 0
        assert found[0].distance ** 2 <= wide[varying].min() ** 2 + 2e-9 * window
        rows.append(row._replace(answers="the first is the least of a join with a window's exclusion"))
    return rows


def _beside_the_join(
    work: str, job: Workload, find: Callable[[], list[dmp.Match]]
) -> tuple[Row, dmp.Profile, list[dmp.Match]]:
    """In processor time, by turns, after one run of each that compiles its kernels."""
    join = partial(dmp.join, job.series, job.window, progress=False)
    exact, found = join(), find()
    ours, theirs = in_turn(
        *(partial(timeit, call, timer=time.process_time, number=1) for call in (find, join))
    )
    return Row(work, f"{ours:.3g} s", f"the exact join {theirs:.3g} s", ours / theirs), exact, found


def search(settings: Settings) -> list[Row]:
    import stumpy

    whole = recording("long/ecg_7m.npy")(ECG_POINTS)
    query, series = (
        whole[ECG_QUERY : ECG_QUERY + ECG_WINDOW],
        whole[: settings.length(ECG_POINTS, ECG_WINDOW)],
    )

    def ours(series: np.ndarray) -> list[dmp.Match]:
        return dmp.search(query, series, COUNT, separation=ECG_WINDOW // 4 + 1)  # STUMPY's separation.

    def theirs(series: np.ndarray) -> np.ndarray:
        return stumpy.match(query, series, max_distance=np.inf, max_matches=COUNT)

    for find in (ours, theirs):
        find(series[: 20 * ECG_WINDOW])
    (seconds, found, _), (peer_seconds, expected, _) = alternately(
        partial(ours, series), partial(theirs, series)
    )
    assert [match.row for match in found] == expected[:, 1].tolist()
    apart = max(abs(match.distance - distance) for match, distance in zip(found, expected[:, 0], strict=True))
    work = f"Ten best matches in `ecg_7m`, n = {len(series):,}, m = {ECG_WINDOW}"
    peer, answers = f"`stumpy.match` {peer_seconds:.3g} s", f"the same rows; distances within {apart:.1g}"
    return [Row(work, f"{seconds:.3g} s", peer, peer_seconds / seconds, at_least=2, answers=answers)]


CASES = {
    "findings": Case("analysis", stored),
    "search": Case("analysis", search),
    "motifs": Case("again", motifs),
    "discords": Case("again", discords_after_trees),
}
