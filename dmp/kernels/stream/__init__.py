"""A few new windows against a long history, on one CPU core."""

from dmp.kernels.stream.frontier import Frontier
from dmp.kernels.stream.ranking import Ranking

__all__ = ["Frontier", "Ranking"]
