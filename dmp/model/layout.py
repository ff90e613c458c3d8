"""The arrays of a profile, wherever they are kept: their names, shapes and chunks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dmp.model.members import Members

Array = NDArray[Any]

# Each input's array of times.
TIME_OF = {"series": "time", "against": "against_time"}
# Each input's array of flags for the points that follow a gap.
BREAKS_OF = {"series": "breaks", "against": "against_breaks"}
# The prefixes of the distance and index arrays, when a join has sides.
SIDES = ("", "left_", "right_")
INPUT_NAMES = (*TIME_OF, *TIME_OF.values(), *BREAKS_OF.values())
ALL_NAMES = (*INPUT_NAMES, *(side + kind for side in SIDES for kind in ("distance", "index")))

# Values in a chunk of a series: 1 MiB. Fingerprints are taken by these chunks, so it is part of the format.
CHUNK_VALUES = 2**17


class Arrays(Protocol):
    """The arrays of one layout, in memory or in a store."""

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        """A range along axis 0 of each array. Distances and indices read together belong together."""


class Spec(NamedTuple):
    """One array, chunked along its first axis only."""

    axes: tuple[str, ...]
    shape: tuple[int, ...]
    chunk: int
    dtype: str
    fill: float | str

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def chunk_bytes(self) -> int:
        return self.chunk * prod(self.shape[1:]) * np.dtype(self.dtype).itemsize

    @property
    def stored_bytes(self) -> int:
        """The last chunk is stored at full size."""
        return -(-self.shape[0] // self.chunk) * self.chunk_bytes

    def filled(self, length: int) -> Array:
        return np.full((length, *self.shape[1:]), self.fill, self.dtype)


@dataclass(frozen=True)
class SeriesMetadata:
    """A series without its values."""

    points: int
    dimensions: int
    ndim: int
    columns: tuple[str, ...] | None = None
    time_dtype: str | None = None
    time_zone: str | None = None
    has_breaks: bool = False
    members: Members | None = None

    @property
    def full_chunk(self) -> int:
        return CHUNK_VALUES >> (self.dimensions - 1).bit_length()

    @property
    def chunk(self) -> int:
        return min(self.points, self.full_chunk)


@dataclass(frozen=True)
class Layout:
    """Everything that decides the arrays. A chunk of the profile is one block of `tile` rows.

    No chunk is longer than its array, unless the arrays are `growing`.
    """

    series: SeriesMetadata
    against: SeriesMetadata | None
    window: int
    neighbors: int
    sides: bool
    tile: int
    growing: bool = False

    @property
    def rows(self) -> int:
        return max(self.series.points - self.window + 1, 0)

    def grown_to(self, points: int) -> "Layout":
        return replace(self, series=replace(self.series, points=points), growing=True)

    @property
    def metadata(self) -> dict[str, SeriesMetadata]:
        return {"series": self.series} | ({"against": self.against} if self.against else {})

    @property
    def partner(self) -> str:
        """The input that indices point into."""
        return "against" if self.against else "series"

    @cached_property
    def inputs(self) -> Mapping[str, Spec]:
        specs = {}
        for name, metadata in self.metadata.items():
            axes = ("point" if name == "series" else "against_point", "dimension")[: metadata.ndim]
            shape = (metadata.points, metadata.dimensions)[: metadata.ndim]
            chunk = metadata.full_chunk if self.growing else metadata.chunk
            specs[name] = Spec(axes, shape, chunk, "float64", np.nan)
            if metadata.time_dtype:
                fill = "NaT" if np.dtype(metadata.time_dtype).kind in "mM" else 0
                specs[TIME_OF[name]] = Spec(axes[:1], shape[:1], chunk, metadata.time_dtype, fill)
            if metadata.has_breaks:
                specs[BREAKS_OF[name]] = Spec(axes[:1], shape[:1], chunk, "bool", False)
        return specs

    def inputs_of(self, name: str) -> list[str]:
        """The arrays that one series has."""
        return [each for each in (name, TIME_OF[name], BREAKS_OF[name]) if each in self.inputs]

    @cached_property
    def outputs(self) -> Mapping[str, Spec]:
        """Distance and then index, for the nearest overall and then for each side."""
        specs = {}
        for side in SIDES if self.sides else SIDES[:1]:
            sizes = {"row": self.rows}
            if self.series.ndim == 2:
                sizes["subspace_size"] = self.series.dimensions
            if self.neighbors > 1 and not side:
                sizes["neighbor"] = self.neighbors
            axes, shape = tuple(sizes), tuple(sizes.values())
            chunk = self.tile if self.growing else min(self.tile, self.rows)
            specs[f"{side}distance"] = Spec(axes, shape, chunk, "float64", np.inf)
            specs[f"{side}index"] = Spec(axes, shape, chunk, "int64", -1)
        return specs

    @cached_property
    def specs(self) -> Mapping[str, Spec]:
        return {**self.inputs, **self.outputs}

    @property
    def labels(self) -> dict[str, dict[str, str]]:
        """The attributes of each array that has any. Dates that have a zone are held in UTC."""
        labels = {}
        for name, metadata in self.metadata.items():
            if metadata.columns and metadata.ndim == 1:
                labels[name] = {"long_name": metadata.columns[0]}
            if metadata.time_zone:
                labels[TIME_OF[name]] = {"time_zone": metadata.time_zone}
        return labels

    @property
    def block_bytes(self) -> int:
        return sum(spec.chunk_bytes for spec in self.outputs.values())

    @property
    def stored_bytes(self) -> int:
        """The most that a store takes, when each block has a committed chunk and one to replace it."""
        outputs = sum(spec.stored_bytes for spec in self.outputs.values())
        # In an AB-join a block is finished before the next is begun.
        working = 2 * self.block_bytes if self.against else outputs
        return sum(spec.stored_bytes for spec in self.inputs.values()) + outputs + working

    def __reduce__(self) -> tuple[Any, ...]:
        # Every task carries a layout, and need not carry its cache.
        return Layout, tuple(getattr(self, field.name) for field in fields(self))
