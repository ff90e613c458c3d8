"""A few new windows against a long history, on one CPU core."""

from dmp.kernels.stream.frontier import MAX_ROWS, Frontier
from dmp.kernels.stream.ranking import Ranking

__all__ = ["MAX_ROWS", "Frontier", "Ranking"]
