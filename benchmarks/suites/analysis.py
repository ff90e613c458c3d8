"""RowCounts from a stored profile of 10⁸ rows, and a search beside STUMPY's."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import dmp
from benchmarks.cases import FOLDER, Case
from benchmarks.measures.cluster import _peak_resident_mib
from benchmarks.report import Row
from benchmarks.timing import DMP_PATIENCE, PEER_PATIENCE, best_time, in_fresh_process, timed
from benchmarks.workloads import Settings, recording, walk
from dmp.store.header import require_header
from dmp.store.location import folder_at
from dmp.store.reader import StoredArrays

PAGE = "analysis.md"

COUNT = 10
# A true self-join, which a short history makes affordable at this length.
ROWS, WINDOW, HISTORY = 10**8, 64, 192
READ_ROWS = 2**20
ECG_POINTS, ECG_WINDOW, ECG_QUERY = 7_824_879, 1000, 7_137_172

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

    reading, _ = best_time(read, DMP_PATIENCE)
    seconds, found = best_time(lambda: (profile.motifs(COUNT), profile.discords(COUNT)), DMP_PATIENCE)
    return reading, seconds, _peak_resident_mib(), found


def _other(store: Path, name: str) -> tuple[float, float]:
    profile = dmp.open(store)
    return timed(lambda: OTHERS[name](profile))[0], _peak_resident_mib()


def _check_top_ten(profile: dmp.Profile, motifs: list[dmp.Match], discords: list[dmp.Match]) -> str:
    """Choose again from the whole arrays. A random walk has no flat windows."""
    distance, index = profile.distance, profile.index
    for found, scores, pairs in ((motifs, distance, True), (discords, -distance, False)):
        best = np.flatnonzero(scores <= np.quantile(scores[::100], 0.05))
        chosen: list[int] = []
        taken: list[int] = []
        for row in best[np.argsort(scores[best], kind="stable")]:
            windows = [row, index[row]] if pairs else [row]
            if len(chosen) == COUNT:
                break
            if np.diff(sorted(taken + windows)).min(initial=WINDOW) >= WINDOW:
                chosen.append(row)
                taken += windows
        assert [match.row for match in found] == chosen
    return "the same as from the whole arrays"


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
    seconds, found = best_time(lambda: ours(series), DMP_PATIENCE)
    peer_seconds, expected = best_time(lambda: theirs(series), 4 * PEER_PATIENCE)
    assert [match.row for match in found] == expected[:, 1].tolist()
    apart = max(abs(match.distance - distance) for match, distance in zip(found, expected[:, 0], strict=True))
    work = f"Ten best matches in `ecg_7m`, n = {len(series):,}, m = {ECG_WINDOW}"
    peer, answers = f"`stumpy.match` {peer_seconds:.3g} s", f"the same rows; distances within {apart:.1g}"
    return [Row(work, f"{seconds:.3g} s", peer, peer_seconds / seconds, at_least=2, answers=answers)]


CASES = {"findings": Case("analysis", stored), "search": Case("analysis", search)}
