"""Labels for rows, by a vote of their nearest neighbours."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dmp.analysis.coverage import warn_if_missing
from dmp.analysis.joined import Indices, Joined
from dmp.analysis.options import size_or_widest
from dmp.arguments import Rows, row_range
from dmp.errors import InputError
from dmp.kernels.rules import Flags


def classify(
    joined: Joined,
    neighbors: Indices,
    labels: ArrayLike,
    *,
    rows: Rows | None = None,
    dimensions: int | None = None,
) -> "np.ma.MaskedArray[Any, Any]":
    """The label of each of `rows` (default: all), masked where none of its neighbours has one."""
    known, wanted = _checked_labels(joined, labels), row_range(rows, joined.rows)
    column = size_or_widest(joined, dimensions) - 1
    warn_if_missing(joined, column + 1)
    voted, unknown = np.empty(len(wanted), known.dtype), np.empty(len(wanted), bool)
    for block in joined.ranges(wanted):
        voters = neighbors(block.start, block.stop)[:, column]
        votes = known[voters]
        valid = (voters >= 0) & ~np.ma.getmaskarray(votes)
        place = slice(block.start - wanted.start, block.stop - wanted.start)
        voted[place], unknown[place] = _winners(np.asarray(votes), valid), ~valid.any(axis=1)
    return np.ma.MaskedArray(voted, unknown)


def _winners(votes: NDArray[Any], valid: Flags) -> NDArray[Any]:
    """The commonest label of each row. Of several, that of the nearest neighbour among them."""
    tallies = valid.astype(np.int64)
    for first in range(1, votes.shape[1]):
        # Only a label's first place counts all its votes, and that is the place that should win a tie.
        both = valid[:, first - 1 : first] & valid[:, first:]
        same = np.equal(votes[:, first - 1 : first], votes[:, first:], out=both.copy(), where=both)
        tallies[:, first - 1] += same.sum(axis=1)
    winners: NDArray[Any] = votes[np.arange(len(votes)), tallies.argmax(axis=1)]
    return winners


def _checked_labels(joined: Joined, labels: ArrayLike) -> NDArray[Any]:
    known, windows = np.asanyarray(labels), joined.partner_rows
    points = windows + joined.rules.window - 1
    if known.shape not in ((points,), (windows,)):
        series = "the series" if joined.rules.self_join else "the second series"
        raise InputError(
            f"labels must have one value for each of the {points:,} points or {windows:,} windows of "
            f"{series}, but their shape is {known.shape}."
        )
    missing = _missing(labels, known)
    return np.ma.masked_where(missing, known, copy=False) if missing.any() else known


def _missing(labels: ArrayLike, known: NDArray[Any]) -> Flags:
    """NaN, NaT, None and pandas' NA."""
    if known.dtype.kind in "SU" and not isinstance(labels, np.ndarray):
        known = np.array(labels, object)  # NumPy has spelled out any NaN among the words.
    if known.dtype.kind == "O":
        return np.fromiter(map(_is_missing, np.asarray(known)), bool, len(known))
    return np.asarray(known != known) if known.dtype.kind in "fcmM" else np.zeros(1, bool)


def _is_missing(label: object) -> bool:
    same = label == label  # For NA, this is NA.
    return label is None or not (isinstance(same, bool | np.bool_) and same)
