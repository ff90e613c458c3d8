"""What is drawn: a profile and its series, behind a reader, and the findings to mark."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmp.kernels.distance import by_dimension, subspace_means
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.model.layout import Array, Arrays, Layout, SeriesMetadata
from dmp.plot.cards import card

# Values that are in memory at once.
CHUNK_VALUES = 2**20


class Mark(NamedTuple):
    """A motif or a discord. `rows` holds its row, its neighbour, and then any other occurrences.

    In an AB-join the neighbour is a row of the second series. `dimensions` is their subspace,
    the most telling first.
    """

    rows: tuple[int, ...]
    distance: float
    dimensions: tuple[int, ...] = (0,)

    def with_occurrences(self, rows: Iterable[int], rules: Rules, most: int) -> "Mark":
        """A search for a motif also finds its own windows, or others a few points from them."""
        own = self.rows[: 2 if rules.self_join else 1]
        others = (row for row in rows if all(abs(row - start) >= rules.window for start in own))
        return self._replace(rows=(*self.rows, *others)[:most])


@dataclass(frozen=True)
class Subject:
    """Inputs go by the layout's names: "series", and in an AB-join "against".

    `corrected` reads the profile in place of the arrays, where some of its rows are known better.
    """

    rules: Rules
    layout: Layout
    arrays: Arrays
    corrected: Callable[[int, int], tuple[Floats, Integers]] | None = None

    @property
    def dimensions(self) -> int:
        return self.layout.series.dimensions

    def rows_of(self, name: str) -> range:
        return range(self.layout.metadata[name].points - self.rules.window + 1)

    def label(self, name: str, dimension: int) -> str:
        return _label(self.layout.metadata[name], name, dimension)

    def points(self, name: str, span: range) -> Floats:
        """Shaped (point, dimension)."""
        return self.arrays.read([name], span.start, span.stop)[0].reshape(-1, self.dimensions)

    def window(self, name: str, row: int) -> Floats:
        return self.points(name, range(row, row + self.rules.window))

    def nearest(self, span: range) -> tuple[Floats, Integers]:
        """The distance and index of each row's nearest neighbour, shaped (row, subspace size)."""
        if self.corrected:
            return self.corrected(span.start, span.stop)
        arrays = self.arrays.read(["distance", "index"], span.start, span.stop)
        distance, index = (array.reshape(len(span), self.dimensions, -1)[..., 0] for array in arrays)
        return distance, index

    def distances(self, span: range) -> Floats:
        """The same distances, for half the reading."""
        if self.corrected:
            return self.nearest(span)[0]
        return self.arrays.read(["distance"], span.start, span.stop)[0].reshape(
            len(span), self.dimensions, -1
        )[..., 0]

    def chunks(self, span: range, values_per_row: int = 1) -> Iterator[range]:
        """Cut at multiples of a power of two, as stored chunks are."""
        size = max(CHUNK_VALUES >> (values_per_row - 1).bit_length(), 1)
        for start in range(span.start - span.start % size, span.stop, size):
            yield range(max(start, span.start), min(start + size, span.stop))

    def gather(self, name: str, at: Integers) -> Array:
        """An array's entries at ascending positions, reading only the chunks that hold one."""
        size = self.layout.specs[name].chunk
        groups = np.split(at, np.flatnonzero(np.diff(at // size)) + 1)
        return np.concatenate(
            [self.arrays.read([name], int(some[0]), int(some[-1]) + 1)[0][some - some[0]] for some in groups]
        )

    def placed(self, mark: Mark) -> list[tuple[str, int]]:
        """Each window of a mark, with the input that it lies in."""
        return [(self.layout.partner if k == 1 else "series", row) for k, row in enumerate(mark.rows)]

    def labels(self) -> list[str]:
        return labels_of(self.layout.series)

    def windows(self, mark: Mark) -> list[Floats]:
        return [self.window(name, row) for name, row in self.placed(mark)]

    def size_of(self, mark: Mark) -> int:
        """The subspace size that a mark was found in. Its `dimensions` leave out those that are flat."""
        own, other = (self.window(name, row) for name, row in self.placed(mark)[:2])
        distances = subspace_means(by_dimension(own, other, self.rules)[None], self.rules)[0]
        return int(abs(distances - mark.distance).argmin()) + 1


def _label(metadata: SeriesMetadata, name: str, dimension: int) -> str:
    if metadata.columns:
        return metadata.columns[dimension]
    return name if metadata.dimensions == 1 else f"{name} {dimension}"


def labels_of(series: SeriesMetadata) -> list[str]:
    return [_label(series, "series", at) for at in range(series.dimensions)]


def describe(layout: Layout, rules: Rules) -> str:
    """A join in one sentence."""
    series, against = layout.series, layout.against
    sizes = f"{series.points:,}" + (f" against {against.points:,}" if against else "") + " points"
    if series.dimensions > 1:
        sizes += f" in {series.dimensions:,} dimensions"
    if series.members:
        sizes += f" in {len(series.members):,} members" + ", each against the others" * rules.across
    kind = "AB-join" if against else "Self-join"
    distance = "z-normalised" if rules.normalize else "raw"
    return f"{kind} of {sizes}, window {rules.window:,}, {distance} distance."


def summary(layout: Layout, rules: Rules, *, complete: bool) -> str:
    """A profile in HTML, from its shape alone."""
    facts = {name: " by ".join(f"{size:,}" for size in spec.shape) for name, spec in layout.outputs.items()}
    if names := layout.series.columns:
        facts["columns"] = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    return card("dmp.Profile" if complete else "dmp.Profile, partial", facts, caption=describe(layout, rules))
