"""The kernels of a stream's short appends: a few new windows against a long history, on one CPU core."""

from dmp.kernels.stream.incremental import MAX_ROWS, IncrementalJoin
from dmp.kernels.stream.ranking import Ranking

__all__ = ["MAX_ROWS", "IncrementalJoin", "Ranking"]
