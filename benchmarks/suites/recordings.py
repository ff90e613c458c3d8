"""What collections, comparisons, many files and a grown store cost, beside one plain join."""

import tempfile
from functools import partial
from itertools import combinations, islice
from math import comb
from pathlib import Path

import dask
import numpy as np
import pandas as pd

import dmp
from benchmarks import brute
from benchmarks.cases import Case
from benchmarks.measures.cluster import peak_resident_mib
from benchmarks.report import Row
from benchmarks.timing import TURNS, alternately, in_fresh_process, timed
from benchmarks.workloads import Settings, Workload, walk
from dmp.kernels.rules import Floats

PAGE = "recordings.md"
PEER_PAIRS = 200
join = partial(dmp.join, progress=False)


def _fleet(members: int, points: int) -> dict[int, Floats]:
    return {seed: walk(points, seed=seed) for seed in range(max(members, 3))}


def _whole(fleet: dict[int, Floats]) -> Floats:
    return np.concatenate(list(fleet.values()))


def _nearest(window: Floats, series: Floats) -> float:
    return brute.distances(Workload("", window, len(window), series), 0).min()


def across(settings: Settings) -> list[Row]:
    fleet = _fleet(2000 // settings.shrink, 250)
    join(_fleet(20, 250), 50, across=True)
    ours, plain = alternately(partial(join, fleet, 50, across=True), partial(join, _whole(fleet), 50))
    true = min(_nearest(fleet[1][7:57], series) for name, series in fleet.items() if name != 1)
    assert np.isclose(ours.result.distance[257], true)
    work, theirs = (
        f"{len(fleet):,} members of 250 points, m = 50, `across=True`",
        f"one series {plain.seconds:.3g} s",
    )
    ratio = ours.seconds / plain.seconds
    return [
        Row(
            work,
            f"{ours.seconds:.3g} s",
            theirs,
            ratio,
            " its time",
            at_most=1.3,
            answers="a row by brute force",
        )
    ]


def compare(settings: Settings) -> list[Row]:
    import stumpy

    fleet = _fleet(200 // settings.shrink, 2000)
    pairs = list(islice(combinations(fleet, 2), PEER_PAIRS))
    dmp.compare(_fleet(3, 2000), 100), join(fleet[0], 100), stumpy.mpdist(fleet[0], fleet[1], 100)
    ours, plain, peer = alternately(
        partial(dmp.compare, fleet, 100),
        partial(join, _whole(fleet), 100),
        lambda: [stumpy.mpdist(fleet[a], fleet[b], 100) for a, b in pairs],
    )
    assert np.allclose([ours.result.distances.loc[pair] for pair in pairs], peer.result, atol=1e-4)
    loop, own = peer.seconds * comb(len(fleet), 2) / len(pairs), f"{ours.seconds:.3g} s"
    work, answers = (
        f"`compare` of {len(fleet)} members of 2,000 points, m = 100",
        f"the same for {len(pairs)} pairs",
    )
    return [
        Row(
            work, own, f"one join {plain.seconds:.3g} s", ours.seconds / plain.seconds, " its time", at_most=3
        ),
        Row(
            "The same",
            own,
            f"`stumpy.mpdist` {loop:,.0f} s, extrapolated",
            loop / ours.seconds,
            at_least=20,
            answers=answers,
        ),
    ]


def consensus(settings: Settings) -> list[Row]:
    import stumpy

    calls = (
        lambda fleet: dmp.compare(fleet, 100).consensus(1)[0].radius,
        lambda fleet: stumpy.ostinato(list(fleet.values()), 100)[0],
    )
    for call in calls:
        call(_fleet(3, 500))
    fleet = _fleet(20, settings.length(10_000, 100))
    ours, theirs = alternately(*(partial(call, fleet) for call in calls))
    assert np.isclose(ours.result, theirs.result)
    work = f"A consensus motif of 20 members of {len(fleet[0]):,} points, m = 100"
    peer, speed = f"`stumpy.ostinato` {theirs.seconds:.3g} s", theirs.seconds / ours.seconds
    return [Row(work, f"{ours.seconds:.3g} s", peer, speed, at_least=2.5, answers="the same radius")]


def growth(settings: Settings) -> list[Row]:
    points = settings.length(10**6, 256)
    series = walk(points + points // 10)
    with tempfile.TemporaryDirectory() as scratch, dask.config.set(num_workers=2):
        join(series[:2000], 256, store=f"{scratch}/warm")
        first, _ = timed(lambda: join(series[:points], 256, store=f"{scratch}/store"))
        second, profile = timed(lambda: join(series, 256, store=f"{scratch}/store"))
        assert np.isclose(profile.distance[-1], _nearest(series[-256:], series[:-65]))
    work, theirs = f"10% more points in a store of {points:,}, on two cores", f"its first join {first:.3g} s"
    ratio, answers = second / first, "a row by brute force"
    return [Row(work, f"{second:.3g} s", theirs, ratio, " its time", at_most=0.25, answers=answers)]


def _read_and_join(source: Path, history: int | None) -> tuple[float, float, float]:
    join(walk(2000), 288, history=history)
    with tempfile.TemporaryDirectory() as scratch:
        seconds, profile = timed(lambda: join(source, "1d", history=history, store=f"{scratch}/store"))
        return seconds, peak_resident_mib(), float(profile.distance.sum())


def many_files(settings: Settings) -> list[Row]:
    days, rows = max(1000 // settings.shrink, 3), []
    table = pd.DataFrame({"value": walk(288 * days)}, pd.date_range("2022", periods=288 * days, freq="5min"))
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "days")).mkdir()
        table.to_csv(whole := Path(scratch, "whole.csv"), index_label="time")
        for day, part in table.groupby(table.index.date):
            part.to_csv(folder / f"{day}.csv", index_label="time")
        for history, turns, at_most in ((None, 1, 1.5), (2016, TURNS, None)):
            runs = [
                [in_fresh_process(_read_and_join, each, history) for each in (folder, whole)]
                for _ in range(turns)
            ]
            many, one = np.min(runs, axis=0)
            assert many[2] == one[2]
            work = f"{days:,} CSV files of 288 rows, with a store" + (
                ", and a week's `history`" if history else ""
            )
            ours, theirs = f"{many[0]:.3g} s, {many[1]:.0f} MiB", f"one file {one[0]:.3g} s, {one[1]:.0f} MiB"
            rows.append(
                Row(work, ours, theirs, many[0] / one[0], " its time", at_most=at_most, answers="the same")
            )
    return rows


CASES = {
    "across": Case("recordings", across),
    "compare": Case("recordings", compare),
    "consensus": Case("recordings", consensus),
    "growth": Case("recordings", growth, cores=2),
    "many-files": Case("recordings", many_files),
}
