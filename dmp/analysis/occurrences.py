"""Every place where a motif occurs."""

import math

from dmp.analysis.coverage import warn_if_unsearched
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.search import Search
from dmp.errors import InputError
from dmp.kernels.distance import by_dimension
from dmp.kernels.rules import Floats

# The default radius, in distances between the motif's own two windows.
RADIUS = 2
# Exact copies differ by their own rounding, so a normalised radius is never under this times √window.
_LEAST_RADIUS = math.sqrt(2e-9)


def occurrences(
    joined: Joined,
    motif: Finding,
    count: int | None = None,
    *,
    max_distance: float | None = None,
    separation: int | None = None,
) -> list[Finding]:
    """The rows near a motif's row, or in an AB-join near its neighbour, over the motif's dimensions."""
    rules, dimensions = joined.rules, list(motif.dimensions or range(joined.dimensions))
    own, other = (window[:, dimensions] for window in joined.windows(motif.row, motif.neighbor))
    apart = float(by_dimension(own, other, rules).mean())
    if apart == math.inf:
        raise InputError(f"Rows {motif.row} and {motif.neighbor} are no match in this profile.")
    if max_distance is None:
        max_distance = max(RADIUS * apart, _LEAST_RADIUS * math.sqrt(rules.window) * rules.normalize)
    origin, query = (motif.row, own) if rules.self_join else (motif.neighbor, other)
    search = Search.checked(query, rules, count, max_distance, separation, joined.continuity.members)

    def points(start: int, stop: int) -> Floats:
        return joined.series(start, stop)[:, dimensions]

    warn_if_unsearched(joined, dimensions)
    rows, distances = search.choose(search.among(points, range(joined.rows), joined.continuity.breaks))
    return [
        Finding(row, origin, distance, motif.dimensions)
        for row, distance in zip(rows.tolist(), distances.tolist(), strict=True)
    ]
