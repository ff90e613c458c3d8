"""`dmp.Exact`."""

from dataclasses import dataclass
from typing import get_args

from dmp.arguments import one_of, whole_number
from dmp.kernels.rules import Precision


@dataclass(frozen=True, kw_only=True)
class Exact:
    """Compare every pair of windows.

    `precision` is that of the search; reported distances are always recomputed in fp64.
    "fp16", "mixed" and "fp16c" are experimental, and run only on GPUs.
    `tile` is the side of a tile in rows. By default it follows from the job.
    """

    precision: Precision = "fp64"
    tile: int | None = None

    def __post_init__(self) -> None:
        one_of("precision", self.precision, get_args(Precision))
        if self.tile is not None:
            object.__setattr__(self, "tile", whole_number("tile", self.tile, 1))
