"""The four scores of Raoofy's accuracy study, for each mode and tile size, against our fp64.

Each dimension is white noise of unit deviation. Each copy of a motif adds one of eight shapes to a
quarter of the dimensions, chosen for that motif alone, so that its two copies are each other's best match.
"""

from collections.abc import Iterator
from typing import NamedTuple, get_args

import numpy as np

from benchmarks.cuda import table
from dmp.kernels.cuda import Gpu
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers, Precision
from tests.cuda.joins import join

DIMENSIONS, WINDOW, MOTIF_DIMENSIONS = 64, 64, 16
MAX_MOTIFS, SMOOTH_WINDOW = 100, 256
# A shape's deviation, in those of the noise.
AMPLITUDE = 1.0


class Planted(NamedTuple):
    """`copies` is shaped (motif, 2). A row's label is the shape that covers most of it, or -1."""

    series: Floats
    copies: Integers
    labels: Integers


class Scores(NamedTuple):
    relative_error: float
    index_recall: float
    motif_recall: float
    f_score: float


def shapes() -> Floats:
    t = np.linspace(0, 1, WINDOW, endpoint=False)
    sine, bump = np.sin(2 * np.pi * t), np.exp(-((6 * t - 3) ** 2))
    drawn: Floats = np.array(
        [sine, np.sign(sine), t, abs(t - 0.5), 3 * t % 1, bump, np.sin(25 * t * t), np.exp(-5 * t)]
    )
    drawn -= drawn.mean(axis=1, keepdims=True)
    drawn /= drawn.std(axis=1, keepdims=True)
    return drawn


def planted(length: int, seed: int = 0) -> Planted:
    random, drawn = np.random.default_rng(seed), shapes()
    series, labels = random.normal(size=(length, DIMENSIONS)), np.full(length - WINDOW + 1, -1)
    motifs = min(length // (2 * WINDOW), MAX_MOTIFS)
    copies = WINDOW * random.permutation(length // WINDOW)[: 2 * motifs].reshape(motifs, 2)
    for motif, starts in enumerate(copies):
        shape, subspace = motif % len(drawn), random.permutation(DIMENSIONS)[:MOTIF_DIMENSIONS]
        for start in starts:
            series[start : start + WINDOW, subspace] += AMPLITUDE * drawn[shape][:, None]
            labels[max(start - WINDOW // 2, 0) : start + WINDOW // 2] = shape
    return Planted(series, copies, labels)


def f_score(predicted: Integers, expected: Integers) -> float:
    """The mean over the classes."""
    by_class = [(predicted == label, expected == label) for label in np.unique(expected)]
    return float(
        np.mean([2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) for ours, theirs in by_class])
    )


def scores(data: Planted, profile: Partial, exact: Partial) -> Scores:
    nearest, true_nearest = (partial.neighbor[:, MOTIF_DIMENSIONS - 1, 0] for partial in (profile, exact))
    return Scores(
        relative_error=float(np.mean(abs(profile.distance / exact.distance - 1))),
        index_recall=float(np.mean(profile.neighbor == exact.neighbor)),
        # Noise can move the best alignment of a smooth shape by a few points.
        motif_recall=float(np.mean(abs(nearest[data.copies] - data.copies[:, ::-1]) <= WINDOW // 8)),
        f_score=f_score(data.labels[nearest], data.labels[true_nearest]),
    )


def _rows(device: Gpu, length: int) -> Iterator[list[object]]:
    data = planted(length)
    exact = join(device, data.series, WINDOW, tile=2**14)
    for precision in get_args(Precision):
        for tile in (min(length, 2**14), length // 16)[: 1 if precision == "fp64" else 2]:
            profile = (
                exact
                if precision == "fp64"
                else join(device, data.series, WINDOW, tile=tile, precision=precision)
            )
            error, *shares = scores(data, profile, exact)
            yield [f"`{precision}`", tile, f"{error:.1e}", *(f"{share:.3%}" for share in shares)]


def _smooth_rows(device: Gpu, length: int) -> Iterator[list[object]]:
    """A random walk is the hard case for half precision: its neighbours are near, and nearly tie."""
    series = np.random.default_rng(0).normal(size=length).cumsum()
    exact = join(device, series, SMOOTH_WINDOW)
    for precision in get_args(Precision)[1:]:
        profile = join(device, series, SMOOTH_WINDOW, precision=precision)
        excess, recall = profile.distance / exact.distance - 1, np.mean(profile.neighbor == exact.neighbor)
        yield [f"`{precision}`", f"{excess.mean():.1e}", f"{excess.max():.1e}", f"{recall:.3%}"]


def report(device: Gpu, length: int, where: str) -> None:
    table.show(
        f"Planted motifs on {where}, n = {length}, d = {DIMENSIONS}, m = {WINDOW}",
        ["Mode", "Tile", "Relative error", "Index recall", "Motifs found", "F-score"],
        _rows(device, length),
    )
    table.show(
        f"A random walk on {where}, n = {16 * length}, d = 1, m = {SMOOTH_WINDOW}",
        ["Mode", "Relative error", "Worst", "Index recall"],
        _smooth_rows(device, 16 * length),
    )
