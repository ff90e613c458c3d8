"""What searching rows again costs, where a profile has only a bound on the distance that is wanted.

There are two ways. A `Scanner` takes rows one by one, and is the quicker for a few. `rejoin` runs the exact
join's kernel, at a fiftieth of the cost for each pair. How many rows will need a search is not known
beforehand, so an analysis scans until it has spent a share of what a join costs, and then joins.

Work is counted and never timed, so that an answer repeats. Its unit is about a nanosecond of one core.
"""

from dmp.analysis.joined import Joined

# A call into NumPy or a kernel, whatever its size.
CALL = 2e5
# A value that is prepared for scans, and one that is scanned or that a pass over a profile reads.
PREPARED, SCANNED = 80, 12
# A pair of a join in one dimension, and each dimension of a pair in several.
_PAIR, _PAIR_DIMENSION = 0.2, 1.2


def measuring(pairs: int, window: int) -> float:
    """The true distances of some pairs, in one dimension."""
    return CALL + pairs * (50 + 0.6 * window)


def joining(joined: Joined, rows: float, partners: float) -> float:
    """A join of so many windows, by the rules of this one."""
    rules, dimensions = joined.rules, joined.dimensions
    pairs = rows * (min(partners / 2, rules.history or partners) if rules.self_join else partners)
    each = _PAIR if dimensions == 1 else _PAIR_DIMENSION * dimensions
    return 10 * CALL + pairs * each + (rows + partners) * dimensions * PREPARED
