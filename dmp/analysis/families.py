"""Families: sets of windows that repeat one pattern, with no radius given.

A family begins at the nearest pair that is left. Its members are the nearest windows to a centre, up to where
their distances jump, as in Motiflets (Schäfer and Leser, 2022). A pair's window may straddle two repeats, so
centres on either side of it are tried too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmp.analysis.greedy import Candidates, best_rows
from dmp.analysis.joined import Joined
from dmp.analysis.options import size_or_widest
from dmp.analysis.search import Search, search_all
from dmp.analysis.spacing import Scored, Taken
from dmp.analysis.subspace import telling_dimensions
from dmp.arguments import whole_number
from dmp.errors import InputError
from dmp.kernels.distance import by_dimension
from dmp.kernels.rules import Flags, Floats, Integers

MAX_SIZE = 10**5
# Centres are tried at these shares of a window from the pair's.
SHIFTS = (0, -1 / 8, 1 / 8, -1 / 4, 1 / 4, -3 / 8, 3 / 8, -1 / 2, 1 / 2)
# Another centre must be this much better than the pair's own.
SHIFT_GAIN = 1.1
# A member is within this share of the distance between unrelated windows. Normalised, they correlate by 0.5.
REACH = 0.7
# A jump is the rise in distance that it takes to enlarge a family by this share, so strays hide none.
GROWTH = 0.1
# Windows that mostly lie this near an earlier family's, at one lag, are more of the same event.
EVENT_WINDOWS = 4
# The pairs that are tried for each family.
ATTEMPTS = 10


class Found(NamedTuple):
    """Ascending `rows` within `radius` of `center`. The higher its `merit`, the more it stands apart."""

    merit: float
    rows: Integers
    center: int
    radius: float


def families(joined: Joined, count: int, *, dimensions: int | None = None) -> list[Found]:
    if not joined.rules.self_join:
        raise InputError("Families need a self-join, and this profile was joined against another series.")
    count, size, window = (
        whole_number("count", count, 0),
        size_or_widest(joined, dimensions),
        joined.rules.window,
    )
    taken, found = Taken(window, joined.continuity.members), list[Found]()

    def is_left(some: Candidates) -> Flags:
        return (
            (abs(some.row - some.neighbor) >= window // 2)
            & taken.clear(some.row)
            & taken.clear(some.neighbor)
        )

    for _ in range(ATTEMPTS * (count + 1)):
        if len(found) == count or not (pairs := best_rows(joined, [size], 1, is_left)[size].listed()):
            break
        _, row, neighbor, _ = pairs[0]
        family = _grown(
            joined, row, list(telling_dimensions(*joined.windows(row, neighbor), size, joined.rules)), taken
        )
        if family and not any(_is_same_event(family.rows, other.rows, window) for other in found):
            found.append(family)
        for each in (row, neighbor, *(family.rows.tolist() if family else ())):
            taken.add(each)
    return found


def _grown(joined: Joined, row: int, dimensions: list[int], taken: Taken) -> Found | None:
    rules, members = replace(joined.rules, exclusion=None), joined.continuity.members
    window = rules.window

    def points(start: int, stop: int) -> Floats:
        return joined.series(start, stop)[:, dimensions]

    shifted = np.unique((row + np.multiply(SHIFTS, window).astype(int)).clip(0, joined.rows - 1))
    centers = [
        each
        for each in shifted[taken.clear(shifted)].tolist()
        if joined.continuity.unbroken(range(each, each + 1), window)[0]
    ]
    # Beats of a heart may be closer than a window that suits them.
    searches = [
        Search.checked(points(each, each + window), rules, MAX_SIZE, None, max(window // 2, 1), members)
        for each in centers
    ]
    others = [
        points(each, each + window) for each in np.linspace(0, joined.rows - 1, 33).astype(int).tolist()
    ]
    best = None
    for center, search, near in zip(
        centers,
        searches,
        search_all(searches, points, range(joined.rows), joined.continuity.breaks),
        strict=True,
    ):
        unrelated = np.array([by_dimension(search.query, other, rules).mean() for other in others])
        reach = REACH * (
            np.sqrt(2 * window) if rules.normalize else np.median(unrelated[np.isfinite(unrelated)])
        )
        family = _up_to_jump(search.choose(near), center, float(reach), taken)
        if family and center == row:
            family = family._replace(merit=family.merit * SHIFT_GAIN)
        if family and (best is None or family.merit > best.merit):
            best = family
    return best


def _up_to_jump(matches: Scored, center: int, reach: float, taken: Taken) -> Found | None:
    rows, distances = matches.take(taken.clear(matches.row))
    sizes = np.arange(2, np.count_nonzero(distances <= reach) + 1)
    if not len(sizes):
        return None
    # Beyond the reach all windows are unrelated, however their distances go on.
    rising = np.minimum(np.append(distances, np.inf), reach / REACH)
    # By their roots, or a tight family would take in a second pattern that is merely like it.
    rising = np.sqrt(rising)
    larger = np.ceil(sizes * (1 + GROWTH)).astype(int).clip(max=len(rising))
    jumps = rising[larger - 1] - rising[sizes - 1]
    at = int((jumps * np.log1p(sizes)).argmax())
    gaps = np.diff(rising[sizes[at] - 1 : min(larger[at], sizes[-1] + 1)])
    size = int(sizes[at] + gaps.argmax())
    return Found(float(jumps[at] * np.log1p(size)), np.sort(rows[:size]), center, float(distances[size - 1]))


def _is_same_event(rows: Integers, earlier: Integers, window: int) -> bool:
    after = earlier.searchsorted(rows)
    for lags in (rows - earlier.take(after - side, mode="clip") for side in (0, 1)):
        near = np.sort(lags[abs(lags) <= EVENT_WINDOWS * window])
        alike = near.searchsorted(near + max(window // 50, 1), "right") - np.arange(len(near))
        if alike.max(initial=0) >= max(2, min(len(rows), len(earlier)) / 2):
            return True
    return False
