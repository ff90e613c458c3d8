"""`dmp.motifs`: the nearest pairs of windows, exactly, with no profile."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from dmp import analysis
from dmp.analysis.lengths import Found, motifs_of_lengths, size_for
from dmp.analysis.options import distance_limit
from dmp.analysis.pairs import Pairs
from dmp.api.matches import Matches
from dmp.api.question import Question, admissible, apart, asking, requests_for
from dmp.arguments import whole_number
from dmp.io import Length
from dmp.kernels.cpu.pruning import strides_for
from dmp.model.join import Join

# Of the first pass, which follows only its nearest seeds.
ITERATIONS, SEEDS_PER_MOTIF = 1, 150


def motifs(
    series: Any,
    window: Length | Iterable[Length],
    count: int = 10,
    *,
    max_distance: float | None = None,
    separation: Length | None = None,
    dimensions: int | None = None,
    **keywords: Any,
) -> Matches:
    """The nearest pairs of windows, as an exact profile's `motifs` gives them, but with no profile.

    Args:
        window: A count of points or a duration, or several. Those are ranked by distance over √window.
        max_distance: The farthest apart that a pair may be.
        separation: No two windows begin closer than this. By default, none overlap.
        dimensions: The size of their subspace. By default it is chosen, or for several windows is all.
        keywords: Those of `join`, but for `neighbors`, `sides`, `engine`, `store` and `overwrite`.
    """
    count, limit = whole_number("count", count, 0), distance_limit(max_distance)
    requests = requests_for("motifs", series, window, keywords)
    first = next(iter(requests.values()))
    distant, widest = apart(separation, first), first.join.dimensions
    size = None if dimensions is None else whole_number("dimensions", dimensions, 1, widest)
    joins = {length: admissible(each.join, distant) for length, each in requests.items()}
    found: list[Found] = []
    with asking("Motifs", list(requests.values())) as question:
        for score in _scores_to_try(question, list(joins.values()), count, distant) if count else ():
            limits = {length: min(score * math.sqrt(length), limit) for length in joins}
            profiles = [question.within(joins[length], limits[length]) for length in joins]
            if len(joins) > 1:
                found = motifs_of_lengths(
                    profiles, count, distant, size_for(profiles, size), limits.__getitem__
                )
            else:
                ((length, farthest),) = limits.items()
                how: dict[str, Any] = {"max_distance": farthest, "separation": distant, "dimensions": size}
                found = [(each, length) for each in analysis.motifs(profiles[0], count, **how)]
            if len(found) == count or min(limits.values()) == limit:
                break
        return question.matches("Motifs", found, joins)


def _scores_to_try(
    question: Question, joins: Sequence[Join], count: int, separation: int | None
) -> Iterator[float]:
    """Rising limits on distance over √window, within which there are likely to be enough motifs."""
    shortest, window = joins[0], joins[0].rules.window
    if question.is_worth_searching(shortest) and strides_for(window):
        (rough,) = question.first_passes([shortest], ITERATIONS, seeds=SEEDS_PER_MOTIF * max(count, 10))
        # A nearer pair that the first pass missed can rule out four of those that it found, and seldom does.
        seeds = Pairs(rough, 1, separation or joins[-1].rules.window).choose(4 * count)
        for rank in sorted({min(count + count // 4, len(seeds) - 1), len(seeds) - 1}) if seeds else ():
            # Pairs tie by their rounded distances, and all that tie must be found.
            yield (seeds[rank].distance * (1 + 1e-9) + 2e-9 * shortest.rules.normalize) / math.sqrt(window)
    yield math.inf
