"""Motifs and discords that the user steers (Dau and Keogh, "Matrix Profile V", 2017).

A weight below 1 makes a pair seem farther when motifs are chosen, and nearer when discords are. Only the
profile's own neighbours are used, and a finding keeps its true distance.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dmp.analysis.joined import Finding, Joined
from dmp.analysis.subspace import flat_among
from dmp.errors import InputError
from dmp.kernels.rules import Floats, Integers


def checked_weights(joined: Joined, weights: ArrayLike) -> Floats:
    """One for each row. Where they are given by point, a row takes that of its first."""
    given, points = np.asarray(weights), joined.rows + joined.rules.window - 1
    if given.shape not in ((joined.rows,), (points,)):
        raise InputError(
            f"weights must have a value for each of the {joined.rows:,} rows, not the shape {given.shape}."
        )
    if given.dtype.kind not in "biuf" or not ((given >= 0) & (given <= 1)).all():
        raise InputError("weights must all be numbers from 0 to 1.")
    return given[: joined.rows].astype(np.float64)


def steered(
    joined: Joined, weights: Floats, choose: Callable[[Joined], list[Finding]], *, limit: float | None
) -> list[Finding]:
    """What is chosen once weights are applied. Motifs have a `limit` on their distance, and discords none."""
    farthest = max(float(each.max(where=each < np.inf, initial=0)) for _, each, _ in joined.blocks())

    def profile(start: int, stop: int) -> tuple[Floats, Integers]:
        distance, neighbor = joined.profile(start, stop)
        weight = np.broadcast_to(weights[start:stop, None], distance.shape)
        if limit is not None and joined.rules.self_join:
            weight = np.minimum(weight, weights[neighbor])
        counts = (weight > 0) & (distance < np.inf) & (distance <= (np.inf if limit is None else limit))
        if joined.dimensions == 1:  # Flat windows are known by their true distances.
            sides = [(joined.series, np.arange(start, stop)), (joined.partners, neighbor[:, 0])]
            for series, rows in sides[: 1 if limit is None else 2]:
                at = np.flatnonzero(counts)
                counts[at, 0] = ~flat_among(joined, series, rows[at], distance[at, 0], 1)
        known = np.where(counts, distance, 0)
        seeming = known * weight if limit is None else known + (1 - weight) * farthest
        return np.where(counts, seeming, np.inf), np.where(counts, neighbor, -1)

    found = choose(replace(joined, profile=profile, approximate=False, complete=False))
    return [each._replace(distance=_true_distance(joined, profile, each)) for each in found]


def _true_distance(
    joined: Joined, seeming: Callable[[int, int], tuple[Floats, Integers]], found: Finding
) -> float:
    span = found.row, found.row + 1
    return float(joined.profile(*span)[0][0, (seeming(*span)[0][0] == found.distance).argmax()])
