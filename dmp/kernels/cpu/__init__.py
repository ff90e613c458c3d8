"""The exact join's kernels for one CPU core, which take one tile at a time."""

from dmp.kernels.cpu.tile import join_tile, prune_tile

__all__ = ["join_tile", "prune_tile"]
