"""Public sets of labelled series, and their scores. A detector is given the series and never the labels."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarks.workloads import data_path
from dmp.kernels.rules import Flags, Floats

SKAB_REFERENCE = 400


def nab_hits(score: Callable[[Floats], Floats]) -> Floats:
    """Each file's events that are hit, and all its events."""
    counts = []
    for name, windows in json.loads(data_path("labelled/nab/events.json").read_text()).items():
        table = pd.read_csv(data_path(f"labelled/nab/{name}.gz"), parse_dates=["timestamp"])
        events = np.array(
            [table["timestamp"].cummax().searchsorted(pd.to_datetime(each)) for each in windows]
        )
        peaks = list(_peaks(score(table["value"].to_numpy(float)), len(events), int(np.ptp(events[0]))))
        counts.append(
            (sum(any(start <= peak <= end for peak in peaks) for start, end in events), len(events))
        )
    return np.array(counts)


def _peaks(scores: Floats, count: int, width: int) -> Iterator[int]:
    left = np.where(np.isfinite(scores), scores, -np.inf)
    for _ in range(count):
        yield (peak := int(left.argmax()))
        left[max(peak - width, 0) : peak + width] = -np.inf


def skab_scores(score: Callable[[Floats, Floats], Floats]) -> list[tuple[Floats, Flags]]:
    """Each file's `score(rest, reference)`, and which points of the rest are faulty."""
    found = []
    for path in sorted(data_path("labelled/skab").glob("*.csv.gz")):
        table = pd.read_csv(path, sep=";")
        sensors = table.drop(columns=["datetime", "anomaly", "changepoint"]).to_numpy(float)
        is_faulty = table["anomaly"].to_numpy(bool)[SKAB_REFERENCE:]
        found.append((score(sensors[SKAB_REFERENCE:], sensors[:SKAB_REFERENCE]), is_faulty))
    return found


def alarm_rates(files: Sequence[tuple[Floats, Flags]], threshold: float) -> tuple[float, float]:
    """F1, and the share of normal points with an alarm."""
    scores, is_faulty = map(np.concatenate, zip(*files, strict=True))
    alarms = scores > threshold
    return 2 * alarms[is_faulty].sum() / (alarms.sum() + is_faulty.sum()), alarms[~is_faulty].mean()


def tssb_facts() -> dict[str, dict]:
    return json.loads(data_path("labelled/tssb/changes.json").read_text())


def tssb_coverings(cut: Callable[[Floats], Sequence[int]]) -> Floats:
    found = []
    for name, facts in tssb_facts().items():
        series = np.loadtxt(data_path(f"labelled/tssb/{name}.txt.gz"))
        found.append(covering(facts["changes"], cut(series), len(series)))
    return np.array(found)


def covering(true: Sequence[int], found: Sequence[int], points: int) -> float:
    """The mean, over the points, of how well a found stretch matches the true one that holds the point."""
    starts, stops = np.array(list(pairwise([0, *sorted(found), points]))).T
    total = 0.0
    for start, stop in pairwise([0, *sorted(true), points]):
        shared = (np.minimum(stops, stop) - np.maximum(starts, start)).clip(0)
        total += (stop - start) * (shared / (stop - start + stops - starts - shared)).max()
    return total / points
