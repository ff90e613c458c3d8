"""Tiles on one CPU core."""

from dmp.kernels.cpu.tile import join_tile

__all__ = ["join_tile"]
