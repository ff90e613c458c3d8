"""The jobs that faults land in, and what each must end with."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

import dmp
from benchmarks.workloads import walk
from dmp.kernels.rules import Floats, Integers

WINDOW, TILE = 128, 1024
# Trees with a target give way to the exact join on a series much shorter than the longest.
SHORT, MIDDLING, LONG = 12_000, 80_000, 135_000
RECALL = 0.9
KINDS = ("exact", "trees", "stream")


class Result(NamedTuple):
    distance: Floats
    neighbor: Integers

    @classmethod
    def of(cls, profile: dmp.Profile) -> "Result":
        return cls(np.asarray(profile.distance), np.asarray(profile.index))


@dataclass(frozen=True)
class Job:
    """A stream has `cuts`, the ends of its segments."""

    points: int
    engine: dmp.Exact | dmp.Trees
    history: int | None = None
    cuts: tuple[int, ...] = ()

    @classmethod
    def drawn(cls, kind: str, random: Random) -> "Job":
        if kind == "trees":
            by_iterations = dmp.Trees(
                iterations=6, pipeline=random.choice([1, 2]), forest=random.choice([1, 2])
            )
            return random.choice([cls(LONG, dmp.Trees(recall=RECALL)), cls(MIDDLING, by_iterations)])
        cuts = [0]
        while kind == "stream" and cuts[-1] < SHORT:
            # A long segment goes to the workers, and a short one stays in the client.
            length = random.randint(1200, 2500) if len(cuts) % 2 else random.randint(1, 300)
            cuts.append(min(cuts[-1] + length, SHORT))
        return cls(SHORT, dmp.Exact(tile=TILE), random.choice([None, None, 5000]), tuple(cuts[1:]))

    def run(self, store: Path | None, client: Any, report: Callable[[float], None]) -> Result:
        """As a user's script would, which is run again unchanged after a fault."""
        series = walk(self.points)
        options = {"engine": self.engine, "history": self.history, "store": store, "client": client}
        if self.cuts:
            with dmp.Stream(WINDOW, **options) as stream:
                for start, stop in zip((0, *self.cuts), self.cuts, strict=False):
                    report(stream.append(series[start:stop], start=start).points / self.points)
                return Result.of(dmp.open(store) if store else stream.profile)
        job = dmp.submit(series, WINDOW, **options)
        while True:
            try:
                return Result.of(job.result(timeout=0))
            except TimeoutError:
                if job.done():
                    return Result.of(job.result())
                report(job.progress.fraction)

    def rejoin(self, store: Path, client: Any) -> None:
        held = walk(self.points)[: _record(store)["series"]["points"]]
        dmp.join(held, WINDOW, history=self.history, store=store, client=client)

    def is_finished_in(self, store: Path) -> bool:
        record = _record(store)
        if self.cuts:
            return bool(record and record["series"]["points"] == self.points)
        return bool(record and record["state"] == "complete")

    def flaw(self, result: Result, store: Path | None) -> str | None:
        """What is wrong with a result, if anything."""
        if isinstance(self.engine, dmp.Trees) and self.engine.recall:
            if store and _record(store)["recall"]["exact"]:
                return "the exact join ran in place of trees"
            return _flaw_in_recall(result, undisturbed(LONG, dmp.Exact(), None), self.engine.recall)
        expected = undisturbed(self.points, self.engine, self.history)
        if self.cuts and self.history and not store:  # It has let go of the rows out of reach.
            is_held = np.arange(len(expected.distance)) >= len(expected.distance) - self.history
            expected = Result(
                np.where(is_held, expected.distance, np.inf), np.where(is_held, expected.neighbor, -1)
            )
        # A stream's short segments are measured by another kernel than a join's tiles.
        is_near = np.isclose(result.distance, expected.distance, rtol=1e-11 if self.cuts else 0, atol=0)
        wrong = np.count_nonzero(~is_near | (result.neighbor != expected.neighbor))
        return f"{wrong:,} rows differ from the undisturbed job's" if wrong else None


@cache
def undisturbed(points: int, engine: dmp.Exact | dmp.Trees, history: int | None) -> Result:
    """On this process's threads, with no store."""
    return Result.of(dmp.join(walk(points), WINDOW, engine=engine, history=history))


def _flaw_in_recall(result: Result, exact: Result, target: float) -> str | None:
    windows = np.lib.stride_tricks.sliding_window_view(walk(LONG), WINDOW)
    rows = np.flatnonzero(result.neighbor != exact.neighbor)
    own, other = (
        (some - some.mean(1, keepdims=True)) / some.std(1, keepdims=True)
        for some in (windows[rows], windows[result.neighbor[rows]])
    )
    true = exact.distance.copy()
    true[rows] = np.linalg.norm(own - other, axis=1)
    if not np.allclose(result.distance, true, rtol=1e-9):
        return "some distances are not those of their pairs"
    recall = 1 - len(rows) / len(true)
    return f"the recall is {recall:.2%}" if recall < target else None


def _record(store: Path) -> Any:
    try:
        return json.loads((store / "zarr.json").read_bytes())["attributes"]["dmp"]
    except FileNotFoundError:
        return None
