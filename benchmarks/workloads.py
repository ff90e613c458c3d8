"""The joins that are timed, and the series that they run on."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from dmp.kernels.rules import Floats

# Makes a series of a given length.
Source = Callable[[int], Floats]


class UnavailableError(Exception):
    """This machine lacks the data or the cores for a case."""


@dataclass(frozen=True)
class Workload:
    """The arguments of one `dmp.join`. `options` are its keywords."""

    title: str
    series: Floats
    window: int
    against: Floats | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.series) - self.window + 1

    @property
    def dimensions(self) -> int:
        return math.prod(self.series.shape[1:])

    @property
    def exclusion(self) -> int:
        return int(self.options.get("exclusion", math.ceil(self.window / 4)))

    @property
    def pairs(self) -> int:
        """A self-join's pair counts once, though it serves two rows."""
        if self.against is None:
            return math.comb(self.rows - self.exclusion, 2)
        return self.rows * (len(self.against) - self.window + 1)

    def with_options(self, **options: Any) -> "Workload":
        return replace(self, options=self.options | options)

    def head(self, points: int) -> "Workload":
        return replace(self, series=self.series[:points])

    def warm_up(self) -> "Workload":
        """The same kind of join, short enough that it costs little but compilation."""
        points = 2 * self.window + 1024
        against = None if self.against is None else self.against[:points]
        return replace(self, series=self.series[:points], against=against)

    def __str__(self) -> str:
        against = "" if self.against is None else f" against {len(self.against):,}"
        dimensions = f", d = {self.dimensions}" if self.series.ndim > 1 else ""
        return f"{self.title}, n = {len(self.series):,}{against}{dimensions}, m = {self.window}"


@dataclass(frozen=True)
class Settings:
    """What the command line chose."""

    shrink: int = 1
    whole: bool = False

    def length(self, points: int, window: int) -> int:
        return max(points // self.shrink, 3 * window)

    def workload(self, title: str, source: Source, points: int, window: int, **options: Any) -> Workload:
        return Workload(title, source(self.length(points, window)), window, options=options)


def noise(points: int, dimensions: int | None = None, seed: int = 0) -> Floats:
    return np.random.default_rng(seed).normal(size=(points, dimensions) if dimensions else points)


def walk(points: int, dimensions: int | None = None, seed: int = 0) -> Floats:
    return noise(points, dimensions, seed).cumsum(axis=0)


def sine(points: int) -> Floats:
    """Its period, 40π, is no whole number of points, so that windows nearly repeat but never quite."""
    return np.sin(np.arange(points) / 20)


def ramp(points: int) -> Floats:
    return np.arange(points, dtype=np.float64)


def walk_with_gaps(points: int, window: int, share: float) -> Floats:
    """Single NaNs, evenly spaced, that spoil about `share` of the windows."""
    series = walk(points)
    gaps = max(1, round(share * points / window))
    series[np.arange(1, gaps + 1) * points // (gaps + 1)] = np.nan
    return series


def data_path(name: str) -> Path:
    folder = os.environ.get("DMP_DATA")
    if not folder or not (path := Path(folder, name)).exists():
        raise UnavailableError(f"DMP_DATA does not name a folder that holds {name}")
    return path


def recording(name: str) -> Source:
    """The start of a real series in the folder that DMP_DATA names."""

    def read(points: int) -> Floats:
        path = data_path(name)
        values = np.load(path)["values"] if path.suffix == ".npz" else np.load(path)
        return np.array(values[:points], np.float64)

    return read
