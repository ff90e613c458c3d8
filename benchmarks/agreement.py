"""Whether the answers agree. Brute force decides, and a wrong answer from dmp ends the case."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks import brute
from benchmarks.workloads import Workload
from dmp.kernels.rules import Floats, Integers

# Both are in the units of `excess`.
FP64_PROMISE = 1e-9
DISPUTE = 1e-6  # pyscamp rounds its correlations to fp32.

# Rows for each use of brute force, where one row can take a second.
SAMPLE = 8


class WrongAnswerError(Exception):
    """dmp broke its contract."""


def excess(workload: Workload, distance: Floats, reference: Floats) -> Floats:
    """How far `distance` lies above `reference`, on the scale in which the fp64 promise is stated."""
    with np.errstate(invalid="ignore", divide="ignore"):
        if not workload.options.get("normalize", True):
            amount = (distance / reference) ** 2 - 1
        elif workload.dimensions > 1:
            amount = (distance - reference) ** 2 / (2 * workload.window)
        else:
            amount = (distance**2 - reference**2) / (2 * workload.window)
    return np.where(distance > reference, amount, 0.0)


def verify_sample(workload: Workload, profile: Any, *, exact: bool = True) -> None:
    verify(workload, profile, np.random.default_rng(0).integers(workload.rows, size=SAMPLE), exact=exact)


def verify(workload: Workload, profile: Any, rows: Iterable[int], *, exact: bool = True) -> None:
    """Each distance must be its pair's true one and, if `exact`, the least there is."""
    for row in rows:
        truth = brute.distances(workload, row)
        _verify_row(workload, row, truth, profile.distance[row], profile.index[row], exact)
        if workload.options.get("sides"):
            lag = np.arange(len(truth))[:, None] - row
            left, right = np.where(lag < 0, truth, np.inf), np.where(lag > 0, truth, np.inf)
            _verify_row(workload, row, left, profile.left_distance[row], profile.left_index[row], exact)
            _verify_row(workload, row, right, profile.right_distance[row], profile.right_index[row], exact)


def _verify_row(
    workload: Workload, row: int, truth: Floats, distance: Floats, index: Integers, exact: bool
) -> None:
    shape = (workload.dimensions, -1)
    distance, index = distance.reshape(shape), index.reshape(shape)
    true = np.where(index >= 0, np.take_along_axis(truth.T, index, axis=1), np.inf)
    claim = f"{workload}: row {row} reports {distance.tolist()}"
    if not np.allclose(distance, true, rtol=1e-9, atol=1e-9):
        raise WrongAnswerError(f"{claim} for pairs at {true.tolist()}")
    nearest = np.sort(truth.T, axis=1)[:, : index.shape[1]]
    if exact and excess(workload, true, nearest).max() > FP64_PROMISE:
        raise WrongAnswerError(f"{claim}, but the nearest is at {nearest.tolist()}")


def compare(workload: Workload, profile: Any, peer: str, distance: Floats, first_row: int = 0) -> str:
    """A verdict on a peer's distances for consecutive rows. dmp is verified where the two differ most."""
    theirs = np.where(np.isnan(distance), np.inf, distance).astype(np.float64).reshape(len(distance), -1)
    ours = profile.distance[first_row : first_row + len(theirs)].reshape(theirs.shape)
    above, below = excess(workload, ours, theirs).max(axis=1), excess(workload, theirs, ours).max(axis=1)
    worst = np.union1d(np.argsort(above)[-SAMPLE // 2 :], np.argsort(below)[-SAMPLE // 2 :])
    verify(workload, profile, first_row + worst)
    disputed = np.maximum(above, below) > DISPUTE
    if not disputed.any():
        return f"{peer} agrees"
    return f"{peer} differs on {disputed.sum():,} rows, and is wrong on the {disputed[worst].sum()} checked"


def share_near(workload: Workload, distance: Floats, nearest: Floats, tolerance: float) -> float:
    """The share of a lower precision's distances that lie within `tolerance` of fp64's, in correlation."""
    if excess(workload, nearest, distance).max() > FP64_PROMISE:
        raise WrongAnswerError(f"{workload}: a lower precision reports a nearer pair than fp64 does")
    return float(np.mean(distance**2 <= nearest**2 + 2 * workload.window * tolerance))
