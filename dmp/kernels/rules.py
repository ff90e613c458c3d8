"""The rules of a join, which say what pairs of windows count and how they are compared; and array types."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reals = NDArray[np.floating[Any]]
FloatType = type[np.floating[Any]]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Precision = Literal["fp64", "fp32", "fp16", "mixed", "fp16c"]

# Only a GPU has these.
HALF_PRECISIONS: tuple[Precision, ...] = ("fp16", "mixed", "fp16c")
MAX_NEIGHBORS = 128
MAX_DIMENSIONS = 1024
# Sums of squares must stay inside float64, so a series' largest magnitude is 0 or lies between these.
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-120, 1e140


@dataclass(frozen=True)
class Rules:
    """The validated arguments of a join that reach the kernels. `exclusion` is None in an AB-join."""

    window: int
    exclusion: int | None
    history: int | None = None
    neighbors: int = 1
    normalize: bool = True
    flat: Literal["match", "missing"] = "match"
    include: tuple[int, ...] = ()
    worst_first: bool = False
    precision: Precision = "fp64"
    across: bool = False

    @property
    def self_join(self) -> bool:
        return self.exclusion is not None

    def included_first(self, dimensions: Iterable[int]) -> list[int]:
        """The dimensions in `include`, and then the others in the order given."""
        return [*self.include, *(k for k in dimensions if k not in self.include)]
