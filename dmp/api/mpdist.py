"""`dmp.mpdist`: how far apart two whole series are (Gharghabi and others, "Matrix Profile XII", 2018)."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

from dmp.analysis.coverage import warn_if_missing
from dmp.analysis.rank import kth_smallest
from dmp.api.join import join
from dmp.api.request import Store, request
from dmp.api.watching import as_one_job
from dmp.arguments import share
from dmp.errors import DataWarning, InputError
from dmp.kernels.rules import Floats


def mpdist(
    a: Any, b: Any, window: Any, *, fraction: float = 0.05, store: Store | None = None, **keywords: Any
) -> float:
    """A distance between two series that is small when they share windows, in whatever order.

    Join each against the other, pool the distances, and take the one at rank `fraction` of all the points.
    With several dimensions, it is that over all of them. It is inf only if no window has a match.

    Args:
        fraction: About the share of windows that must have a match as near as the result.
        store: A folder for the two joins, which resume there, for series too long for memory.
        keywords: Those that `join` takes for an AB-join.
    """
    fraction = share("fraction", fraction)
    if b is None or "against" in keywords:
        raise InputError("mpdist takes two series, as its first two arguments.")
    asked = request(a, window, against=b, store=store, **keywords)
    first, second = asked.inputs["series"], asked.inputs["against"]
    keywords |= {
        "columns": None,
        "time": None,
        "read": None,
        "against_mask": None,
        "include": asked.join.rules.include or None,
    }
    with warnings.catch_warnings(), as_one_job("MPdist", "Join", 2, asked.progress):
        # The cap that flat windows put on distances hides discords, but none are sought here.
        warnings.filterwarnings("ignore", "Flat windows", DataWarning)
        joins = [
            join(series, asked.join.rules.window, against=against, store=_inside(store, name), **keywords)
            for name, series, against in (("ab", first, second), ("ba", second, first))
        ]
    warn_if_missing(joins[0]._joined(), asked.join.dimensions, has_size=False)

    def distances() -> Iterator[Floats]:
        return (block[:, -1] for profile in joins for _, block, _ in profile._joined().blocks())

    return kth_smallest(distances, math.ceil(fraction * (first.points + second.points)))


def _inside(store: Store | None, name: str) -> str | None:
    if store is None:
        return None
    from dmp.store.location import folder_at

    return f"{folder_at(store)}/{name}"
