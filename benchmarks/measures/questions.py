"""Exact answers with no profile, and joins that start from ceilings, beside a sweep of every pair."""

import json
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import psutil

import dmp
from benchmarks import agreement, brute, ours
from benchmarks.report import TIMES, Row
from benchmarks.timing import alternately, timed
from benchmarks.workloads import Settings, Workload, data_path, recording, walk
from dmp.kernels import cpu
from dmp.kernels.block import Block
from dmp.kernels.rules import Floats, Rules

COUNT, SWEPT_TILES = 10, 3
# A peer is stopped once it has taken so many times as long as dmp, after a run that compiles it.
PEER_PATIENCE = 11


def warm_up() -> None:
    """Long enough for every kernel that a first pass or the bound has."""
    series = walk(2**18)
    dmp.motifs(series, 512, progress=False), dmp.discords(series, 512, progress=False)
    for each in (series[: 2**15], np.sin(np.arange(2**14) / 20)):
        dmp.join(each, 256, progress=False)


def beside_sweep(workload: Workload, call: Callable[[], Any]) -> tuple[float, Any, float, str]:
    """A call's time and result; and the time of sweeping every pair, from tiles before and after the call."""
    side = min(dmp.plan(workload.series, workload.window).tile, workload.rows // 2)
    rules, random = Rules(workload.window, workload.exclusion), np.random.default_rng(0)

    def tile() -> float:
        starts = np.sort(random.choice(workload.rows // side, 2, replace=False)) * side
        points = [workload.series[start:][: side + rules.window - 1, None] for start in starts]
        blocks = (
            Block.of(int(start), each, rules.window) for start, each in zip(starts, points, strict=True)
        )
        return timed(partial(cpu.join_tile, *blocks, rules))[0]

    warm_up()
    tiles = [tile() for _ in range(SWEPT_TILES - 1)]
    seconds, result = timed(call)
    swept = float(np.median([*tiles, tile()])) * workload.pairs / side**2
    return seconds, result, swept, f"every pair {swept:,.0f} s, extrapolated"


def motifs(key: str, target: float, has_peer: bool = False) -> Callable[[Workload], list[Row]]:
    def measure(workload: Workload) -> list[Row]:
        published = json.loads(data_path("expected/attimo_baselines.json").read_text())[key]
        call = partial(dmp.motifs, workload.series, workload.window, COUNT, progress=False)
        seconds, found, swept, theirs = beside_sweep(workload, call)
        _check_distances(workload, found)
        # The published distances are good to 1e-7.
        shares = np.array([each.distance for each in found]) / [distance for *_, distance in published]
        answers = f"{(shares < 1 + 1e-6).sum()} no worse than Attimo's, {(shares < 1 - 1e-6).sum()} nearer"
        work, own = f"Ten motifs of {workload}", f"{seconds:.3g} s"
        rows = [Row(work, own, theirs, swept / seconds, at_least=target, answers=answers)]
        if has_peer:
            rows.append(_beside_peer(work, seconds, "pyattimo", _attimo, workload.series, workload.window))
        return rows

    return measure


def discords(target: float) -> Callable[[Workload], list[Row]]:
    def measure(workload: Workload) -> list[Row]:
        call = partial(dmp.discords, workload.series, workload.window, COUNT, progress=False)
        seconds, found, swept, theirs = beside_sweep(workload, call)
        _check_distances(workload, found)
        for each in (found[0], found[-1]):
            _require(np.isclose(brute.distances(workload, each.row).min(), each.distance), each)
        answers = "brute force agrees on the first and last"
        work = f"Ten discords of {workload}"
        return [Row(work, f"{seconds:.3g} s", theirs, swept / seconds, at_least=target, answers=answers)]

    return measure


def unprunable(workload: Workload) -> list[Row]:
    warm_up()
    calls = (
        partial(call, workload.series, workload.window, progress=False) for call in (dmp.motifs, dmp.discords)
    )
    join, *asked = alternately(partial(ours.join, workload), *calls, patience=1)
    rows = []
    for name, timing in zip(("motifs", "discords"), asked, strict=True):
        _require(timing.result == getattr(join.result, name)(), name)
        times = f"{timing.seconds:.3g} s", f"the exact join {join.seconds:.3g} s ({join.how_often})"
        work, share = f"Ten {name} of {workload}: share of the time", timing.seconds / join.seconds
        rows.append(Row(work, *times, share, at_most=1.3, answers="those of the profile"))
    return rows


def lengths(settings: Settings) -> list[Row]:
    series = recording("long/mitbih_100_mlii.npy")(settings.length(200_000, 400))
    windows = np.linspace(100, 400, 20).astype(int).tolist()
    warm_up()
    find = partial(dmp.discords, series, count=COUNT, progress=False)
    every, one = alternately(partial(find, windows), partial(find, 250))
    for each in every.result:
        nearest = brute.distances(Workload("", series, each.window), each.row).min()
        _require(np.isclose(nearest, each.distance), each)
    work = f"Ten discords of `mitbih_100_mlii`, n = {len(series):,}, twenty lengths from 100 to 400"
    times = f"{every.seconds:.3g} s", f"m = 250 alone {one.seconds:.3g} s ({one.how_often})"
    return [
        Row(
            f"{work}: share of the time",
            *times,
            every.seconds / one.seconds,
            at_most=7,
            answers="brute force agrees",
        ),
        _beside_peer(work, every.seconds, "aeon's MADRID", _madrid, series, windows),
    ]


def whole_profile(target: float) -> Callable[[Workload], list[Row]]:
    def measure(workload: Workload) -> list[Row]:
        seconds, profile, swept, theirs = beside_sweep(workload, partial(ours.join, workload))
        agreement.verify_sample(workload, profile)
        own = str(ours.Run(workload, seconds, profile))
        return [
            Row(str(workload), own, theirs, swept / seconds, at_least=target, answers="brute force agrees")
        ]

    return measure


def many_neighbors(workload: Workload) -> list[Row]:
    many = workload.with_options(neighbors=128)
    ours.warm_up(many)
    one, timing = alternately(partial(ours.join, workload), partial(ours.join, many))
    agreement.verify_sample(many, timing.result)
    times = f"{timing.seconds:.3g} s", f"one neighbour {one.seconds:.3g} s ({one.how_often})"
    work = f"`neighbors=128`, {workload}: share of the time"
    return [Row(work, *times, timing.seconds / one.seconds, at_most=15, answers="brute force agrees")]


def _check_distances(workload: Workload, found: Sequence[dmp.Match]) -> None:
    for each in found:
        a, b = (workload.series[row : row + workload.window] for row in (each.row, each.neighbor))
        _require(
            np.isclose(np.linalg.norm((a - a.mean()) / a.std() - (b - b.mean()) / b.std()), each.distance),
            each,
        )


def _require(holds: object, what: object) -> None:
    if not holds:
        raise agreement.WrongAnswerError(f"Brute force or the profile disagrees: {what}")


def _beside_peer(
    work: str, seconds: float, name: str, peer: Callable[..., None], series: Floats, window: Any
) -> Row:
    context = multiprocessing.get_context("spawn")
    folder, is_warm = tempfile.TemporaryDirectory(), context.Event()
    process = context.Process(target=_run_peer, args=(peer, series, window, is_warm, folder.name))
    process.start()
    while process.is_alive() and not is_warm.wait(1):
        pass
    taken, _ = timed(lambda: process.join(PEER_PATIENCE * seconds))
    is_stopped = process.is_alive()
    is_stuck = is_stopped and psutil.Process(process.pid).cpu_percent(1) < 50
    process.kill()
    folder.cleanup()
    if is_stuck:
        raise RuntimeError(f"{name} had stopped computing.")
    if not is_stopped and process.exitcode:
        raise RuntimeError(f"{name} failed.")
    theirs = f"{name}, stopped unfinished after {taken:.0f} s" if is_stopped else f"{name} {taken:.3g} s"
    return Row(
        work, f"{seconds:.3g} s", theirs, taken / seconds, f"{TIMES} or more" if is_stopped else TIMES, 10
    )


def _run_peer(peer: Callable[..., None], series: Floats, window: Any, is_warm: Any, folder: str) -> None:
    os.chdir(folder)  # pyattimo leaves a log.
    peer(series[: 8 * np.max(window)], window)
    is_warm.set()
    peer(series, window)


def _attimo(series: Floats, window: int) -> None:
    import pyattimo

    if len(series) > 100 * window:  # It has nothing to compile, and on a short series it may not end.
        list(pyattimo.MotifsIterator(series, w=window, top_k=COUNT, max_memory="8GB"))


def _madrid(series: Floats, windows: list[int]) -> None:
    from aeon.anomaly_detection.series.distance_based import MADRID

    # Its lengths go in whole steps, so it has nineteen.
    MADRID(min_length=windows[0], max_length=windows[-1], step_size=16).fit_predict(series)
