"""Discords: the windows that are farthest from their nearest neighbours."""

from dmp.analysis.coverage import warn_if_all_flat, warn_if_missing
from dmp.analysis.greedy import farthest_rows, findings
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.options import separation_or, size_or_widest
from dmp.analysis.verify import discords_and_profile
from dmp.arguments import whole_number


def discords(
    joined: Joined, count: int, *, separation: int | None = None, dimensions: int | None = None
) -> list[Finding]:
    """Up to `count` rows, `separation` apart (default: a window), over `dimensions` (default: all)."""
    return corrected_discords(joined, count, separation=separation, dimensions=dimensions)[0]


def corrected_discords(
    joined: Joined, count: int, *, separation: int | None = None, dimensions: int | None = None
) -> tuple[list[Finding], Joined]:
    """With the profile that they are the discords of. An approximate one is lowered as they are checked."""
    count, separation = whole_number("count", count, 0), separation_or(joined.rules.window, separation)
    size = size_or_widest(joined, dimensions)
    if not count:
        return [], joined
    warn_if_missing(joined, size)
    if joined.approximate:
        return discords_and_profile(joined, count, separation, size)
    if not (chosen := farthest_rows(joined, count, separation, size)):
        warn_if_all_flat(joined, size)
    return findings(joined, chosen, size), joined
