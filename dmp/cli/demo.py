"""A join whose answer is known."""

import numpy as np
from numpy.typing import NDArray

import dmp

POINTS, WINDOW = 20_000, 100
MOTIF, ANOMALY = (3_000, 16_000), 9_500


def demo() -> None:
    """Join a generated series, and find the motif and the anomaly planted in it."""
    print(f"Joining a noisy wave of {POINTS:,} points, window {WINDOW}.", flush=True)
    profile = dmp.join(_planted_wave(), WINDOW)
    (motif,), (discord,) = profile.motifs(1), profile.discords(1)
    print(
        f"Motif:   planted at {MOTIF[0]} and {MOTIF[1]}, "
        f"found at {motif.row} and {motif.neighbor} (distance {motif.distance:.2f})"
    )
    print(f"Anomaly: planted at {ANOMALY}, found at {discord.row} (distance {discord.distance:.2f})")


def _planted_wave() -> NDArray[np.float64]:
    random = np.random.default_rng(0)
    turns = 2 * np.pi * np.arange(POINTS) / WINDOW
    series = np.sin(turns) + random.normal(0, 0.1, POINTS)
    shape = np.sin(turns[:WINDOW] ** 2 / 2)
    for start in MOTIF:
        series[start : start + WINDOW] = shape + random.normal(0, 0.01, WINDOW)
    series[ANOMALY : ANOMALY + WINDOW] = random.normal(0, 0.7, WINDOW)
    return series
