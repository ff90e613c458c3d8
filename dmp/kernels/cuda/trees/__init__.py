"""The leaves and the walks of trees on an NVIDIA GPU. Importing this needs no CuPy."""

from dmp.kernels.cuda.trees.leaves import search_leaves
from dmp.kernels.cuda.trees.walks import walk

__all__ = ["search_leaves", "walk"]
