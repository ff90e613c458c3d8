"""The series of a tree search, as a worker holds them, and the spans that they are cut into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Lock
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dmp.engines.trees.options import Trees
from dmp.graphs.shapes.shuffle import FAN
from dmp.kernels.block import Block
from dmp.kernels.trees.settings import spacing_for
from dmp.kernels.trees.span import Span, Varying, whole_series
from dmp.model.join import Join
from dmp.model.layout import CHUNK_VALUES, Arrays

# Kernels take a piece in some tenths of a second and about 100 MB. A shorter task would be mostly overhead.
MIN_PIECE, MAX_PIECE = 2**16, 2**19
MIN_SPANS = 4
# Two stages of an exchange. With more, the scheduler would take longer over an iteration than the workers.
MAX_SPANS = FAN**2
# The most that a landmark takes, with its features.
LANDMARK_BYTES = 280


@dataclass(frozen=True)
class Spans:
    """A span is the rows that one task improves: whole pieces, of whole blocks. Workers have no say in it."""

    rows: int
    side: int

    @classmethod
    def pieces_of(cls, join: Join, name: str = "series") -> Self:
        tile, rows = join.layout.tile, join.layout.metadata[name].points - join.rules.window + 1
        wanted = min(max(rows // MIN_SPANS, MIN_PIECE), MAX_PIECE // join.rules.neighbors)
        return cls(rows, tile * max(round(wanted / tile), 1))

    @classmethod
    def of(cls, join: Join, name: str = "series") -> Self:
        pieces = cls.pieces_of(join, name)
        return cls(pieces.rows, pieces.side * -(-len(pieces) // MAX_SPANS))

    @classmethod
    def of_each(cls, join: Join) -> list[Self]:
        """Of the series, and then of the second if there is one."""
        return [cls.of(join, name) for name in join.layout.metadata]

    def __len__(self) -> int:
        return -(-self.rows // self.side)

    def __getitem__(self, span: int) -> range:
        first = range(0, self.rows, self.side)[span]
        return range(first, min(first + self.side, self.rows))


def span_bytes(join: Join) -> int:
    """The memory of a span's task, with the series that its process holds."""
    points = sum(metadata.points for metadata in join.layout.metadata.values())
    piece, span = (len(spans[0]) for spans in (Spans.pieces_of(join), Spans.of(join)))
    window, neighbors = join.rules.window, join.rules.neighbors
    # A task of an exchange holds the landmarks of its senders, and its own share of them.
    senders = min(sum(map(len, Spans.of_each(join))), FAN)
    results = span * (32 * neighbors + (senders + 1) * LANDMARK_BYTES // spacing_for(window))
    return 9 * points + (piece + window) * (120 + 48 * neighbors) + results


def search_bytes(join: Join, trees: Trees) -> int:
    """Over all workers: each team's profiles in flight, and the points and seeds of their iterations."""
    rows = join.layout.rows
    profile = 16 * rows * join.rules.neighbors
    landmarks = sum(each.points for each in join.layout.metadata.values()) // spacing_for(join.rules.window)
    # A landmark's features are held twice while they move.
    iteration = profile + landmarks * (2 * LANDMARK_BYTES + 64 * join.rules.neighbors)
    return (trees.forest or 1) * (profile + (trees.pipeline or 2) * iteration)


class SeriesCache:
    """A search's series, in a worker. A seed may lead anywhere, so each process reads it all, once."""

    def __init__(self, join: Join, inputs: Callable[[], Arrays]) -> None:
        self._join, self._inputs = join, inputs
        self.spans, self.partner_pieces = Spans.of(join), Spans.pieces_of(join, join.layout.partner)
        self._held: dict[str, Block] = {}
        self._varying: dict[tuple[str, int], NDArray[np.uint8]] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SeriesCache, (self._join, self._inputs)

    @property
    def series(self) -> Block:
        return self._whole("series")

    @property
    def partners(self) -> Block:
        return self._whole(self._join.layout.partner)

    def span(self, number: int) -> Iterator[Span]:
        """Its pieces, one at a time."""
        return (Span.of(block, self._join.rules) for block in self._pieces("series", number))

    def bare_span(self, number: int, *, of_partners: bool = False) -> Iterator[Varying]:
        """The same without the windows' statistics, which are slow to make and too large to keep."""
        name = self._join.layout.partner if of_partners else "series"
        for block in self._pieces(name, number):
            if (key := (name, block.start)) not in self._varying:
                self._varying[key] = np.packbits(Span.of(block, self._join.rules).varying)
            varying = np.unpackbits(self._varying[key], count=len(block.valid)).view(bool)
            yield Varying(block.start, block.values[:, 0], varying)

    def _pieces(self, name: str, number: int) -> Iterator[Block]:
        rows, side = Spans.of(self._join, name)[number], Spans.pieces_of(self._join, name).side
        return (self._whole(name).part(rows[start : start + side]) for start in range(0, len(rows), side))

    def partner_piece(self, number: int) -> Span:
        return Span.of(self.partners.part(self.partner_pieces[number]), self._join.rules)

    def _whole(self, name: str) -> Block:
        with self._lock:
            if name not in self._held:
                join, arrays = self._join, self._inputs()
                # A block reads a window into the next chunk, so each takes several.
                parts = Spans(Spans.of(join, name).rows, max(8 * CHUNK_VALUES, join.rules.window))
                blocks = (join.block(arrays, name, parts[n]) for n in range(len(parts)))
                self._held[name] = whole_series(blocks, join.layout.metadata[name].points, join.rules)
            return self._held[name]
