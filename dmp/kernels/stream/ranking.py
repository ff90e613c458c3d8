"""The top motif and discord of a changing profile, kept for each bucket of rows so that updates are cheap."""

import numpy as np

from dmp.kernels.jit import inlined, kernel
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers, Rules

# A changed row costs a pass over its bucket, and an append one over all the buckets.
BUCKET = 256


class Ranking:
    """The top motif and discord among the rows of `nearest`, which start at row `first`, as do `points`.

    They are ranked over all dimensions, as in `analysis`: no flat row, and no motif whose windows overlap.
    """

    def __init__(self, nearest: Partial, points: Floats, first: int, rules: Rules) -> None:
        self._watched = *nearest, points, first, rules.window, rules.window * rules.self_join
        shape = 2, len(nearest.distance) // BUCKET + 1
        self._scores, self._rows = np.full(shape, np.inf), np.zeros(shape, np.int64)

    def update(self, changed: Integers, stop: int) -> tuple[int, int, int, int]:
        """Rank some rows again, in ascending order. Those from `stop` on do not exist.

        Returns the row and neighbour of the motif and of the discord, or -1. Ties go to the smaller row.
        """
        return _rank(*self._watched, changed, stop, self._scores, self._rows)


@kernel
def _rank(
    distances: Floats,
    neighbors: Integers,
    points: Floats,
    first: int,
    window: int,
    separation: int,
    changed: Integers,
    stop: int,
    scores: Floats,
    rows: Integers,
) -> tuple[int, int, int, int]:
    bucket = -1
    for changed_row in changed:
        if (changed_row - first) // BUCKET == bucket:
            continue
        bucket = (changed_row - first) // BUCKET
        scores[0, bucket] = scores[1, bucket] = np.inf
        for at in range(bucket * BUCKET, min((bucket + 1) * BUCKET, stop - first)):
            distance, apart = distances[at, -1, 0], abs(neighbors[at, -1, 0] - first - at)
            is_motif = distance < scores[0, bucket] and apart >= separation
            is_discord = -distance < scores[1, bucket] and distance < np.inf
            if (is_motif or is_discord) and not _is_flat(points, at, window):
                if is_motif:
                    scores[0, bucket], rows[0, bucket] = distance, first + at
                if is_discord:
                    scores[1, bucket], rows[1, bucket] = -distance, first + at
    motif, discord = _best(scores[0], rows[0]), _best(scores[1], rows[1])
    return (
        motif,
        neighbors[motif - first, -1, 0] if motif >= 0 else -1,
        discord,
        neighbors[discord - first, -1, 0] if discord >= 0 else -1,
    )


@inlined
def _best(scores: Floats, rows: Integers) -> int:
    least, row = np.inf, -1
    for bucket in range(len(scores)):
        if scores[bucket] < least:
            least, row = scores[bucket], rows[bucket]
    return row


@inlined
def _is_flat(points: Floats, start: int, window: int) -> bool:
    for point in range(start + window - 1, start, -1):
        for k in range(points.shape[1]):
            if points[point, k] != points[start, k]:
                return False
    return True
