"""`gaps` and `fill` for a series that arrives in segments."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dmp.io import Clock, Times
from dmp.io.cleaning import Cleaning, fill_runs
from dmp.io.pace import steps_between
from dmp.kernels.rules import Flags
from dmp.model.join import Join
from dmp.model.layout import Array, Arrays

Inputs = Mapping[str, Array]
# The usual step, and so what counts as a gap, is judged by this many first times.
SAMPLE = 2**10


class Cleaner:
    """It withholds the points from the start of an open run of missing values, which may yet be filled.

    `stored` has the points so far, and `record` those that were withheld when they were committed.
    """

    def __init__(self, join: Join, stored: Arrays | None, record: Mapping[str, Any] | None) -> None:
        self._cleaning = Cleaning(join.cleaning.get("gaps", "ignore"), join.cleaning.get("fill", 0))
        layout, points = join.layout, join.layout.series.points
        names = [name for name in ("series", "time") if name in layout.inputs]
        # The last point that was passed on, if any was, and then those that are withheld.
        self._recent = {name: layout.inputs[name].filled(0) for name in names}
        self._sample, self._longest = self._recent.get("time", np.empty(0)), np.inf
        if stored and points:
            self._recent = dict(zip(names, stored.read(names, points - 1, points), strict=True))
            if self._cleaning.gaps != "ignore":
                self._judge(stored.read(["time"], 0, min(points, SAMPLE))[0])
        for name, last in self._recent.items() if record else ():
            more = np.frombuffer(bytes.fromhex(record[name]), last.dtype.newbyteorder("<"))  # type: ignore[index]
            self._recent[name] = np.concatenate([last, more.reshape(-1, *last.shape[1:])])
        self._next = self._recent, self._sample, self._longest

    @property
    def withheld(self) -> int:
        return max(len(self._recent["series"]) - 1, 0)

    def clean(self, inputs: Inputs, bad: Flags) -> tuple[Inputs, Mapping[str, Any] | None]:
        """The points that are settled, and a record of the others. Nothing changes until `accept`."""
        recent, sample, longest = self._recent, self._sample, self._longest
        known = len(recent["series"])
        every = {
            name: np.concatenate([old, inputs[name].reshape(-1, *old.shape[1:])])
            for name, old in recent.items()
        }
        values = every["series"].reshape(len(every["series"]), -1)
        breaks, stop = np.zeros(len(values), bool), len(values)
        if has_breaks := self._cleaning.gaps != "ignore":
            if len(sample) < SAMPLE:
                sample = np.concatenate([sample, inputs["time"][: SAMPLE - len(sample)]])
                longest = self._longest_step(sample)
            breaks = steps_between(every["time"]) > longest
        if self._cleaning.fill:
            stop = fill_runs(values, self._cleaning.fill, breaks, np.append(np.zeros(known, bool), bad))
        self._next = {name: array[stop - 1 :].copy() for name, array in every.items()}, sample, longest
        settled = every | {"series": values} | ({"breaks": breaks} if has_breaks else {})
        # JSON has no NaN, and these are few.
        record = {
            name: array[stop:].astype(array.dtype.newbyteorder("<")).tobytes().hex()
            for name, array in every.items()
        }
        return {name: array[min(known, 1) : stop] for name, array in settled.items()}, record if stop < len(
            values
        ) else None

    def accept(self) -> None:
        self._recent, self._sample, self._longest = self._next

    def _judge(self, sample: Array) -> None:
        self._sample, self._longest = sample, self._longest_step(sample)

    def _longest_step(self, sample: Array) -> float:
        return self._cleaning.longest_step(Clock(Times(sample))) or np.inf
