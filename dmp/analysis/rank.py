"""The k-th smallest of more distances than memory holds."""

from collections.abc import Callable, Iterable

import numpy as np

from dmp.kernels.rules import Floats

_DIGIT_BITS = 16


def kth_smallest(blocks: Callable[[], Iterable[Floats]], k: int) -> float:
    """Counting from 0. With too few finite distances it is the largest of them, and with none inf.

    Floats of one sign are ordered like their bits, so each of four passes finds the next 16 by counting.
    """
    prefix, digits = 0, 1 << _DIGIT_BITS
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = np.zeros(digits, np.int64)
        for distances in blocks():
            leading = np.abs(distances[np.isfinite(distances)]).view(np.int64) >> shift
            counts += np.bincount(leading[leading >> _DIGIT_BITS == prefix] % digits, minlength=digits)
        if not counts.any():
            return np.inf
        k = min(k, int(counts.sum()) - 1)
        digit = int(np.searchsorted(counts.cumsum(), k, side="right"))
        prefix, k = prefix << _DIGIT_BITS | digit, k - int(counts[:digit].sum())
    return float(np.int64(prefix).view(np.float64))
