"""The exact nearest partners of many rows, by the exact join's kernel on this machine's threads."""

import math
import weakref
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from tempfile import SpooledTemporaryFile

import numpy as np

from dmp.analysis import work
from dmp.analysis.excerpt import Excerpt, Piece
from dmp.analysis.joined import BLOCK_VALUES, Joined, by_block
from dmp.errors import warn_caller
from dmp.kernels.cpu import join_tile
from dmp.kernels.partial import Partial, merge
from dmp.kernels.region import Region, for_both
from dmp.kernels.rules import HALF_PRECISIONS, Floats, Integers, Rules
from dmp.kernels.tolerances import within_limit

# A larger profile goes to a temporary file.
MAX_MEMORY_BYTES = 2**26
# A join of more than ten minutes on this machine is announced.
LONG_WORK = 600e9

# Partials, by the place of their first row.
_Found = list[tuple[int, Partial]]


class Rejoined:
    """The profile of an excerpt, by place. Its neighbours are rows of the whole series."""

    def __init__(self, dimensions: int, share: float = 1.0) -> None:
        """It takes this `share` of the memory that is allowed."""
        self._entry = np.dtype([("distance", "f8", (dimensions,)), ("neighbor", "i8", (dimensions,))])
        self._file = SpooledTemporaryFile(int(share * MAX_MEMORY_BYTES))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._length = 0

    def read(self, start: int, stop: int) -> tuple[Floats, Integers]:
        """Distances and neighbours, shaped (place, subspace size)."""
        entries = np.empty(stop - start, self._entry)
        entries[max(self._length - start, 0) :] = np.inf, -1
        self._file.seek(start * self._entry.itemsize)
        self._file.readinto(entries.data)
        return entries["distance"], entries["neighbor"]

    def at(self, places: Integers, size: int) -> tuple[Floats, Integers]:
        """Those of some ascending places, for one subspace size."""
        distance, neighbor = np.empty(len(places)), np.empty(len(places), np.int64)
        for some in by_block(places, BLOCK_VALUES // self._entry["distance"].shape[0]):
            first, last = places[some[[0, -1]]].tolist()
            distance[some], neighbor[some] = (
                part[places[some] - first, size - 1] for part in self.read(first, last + 1)
            )
        return distance, neighbor

    def merge(self, start: int, partial: Partial) -> None:
        """Places that nothing has reached are filled in, so that the file has no holes."""
        first, stop = min(start, self._length), start + len(partial.distance)
        entries = np.empty(stop - first, self._entry)
        distance, neighbor = entries["distance"][..., None], entries["neighbor"][..., None]
        if start == self._length:
            distance[:], neighbor[:] = partial
        else:
            entries["distance"], entries["neighbor"] = self.read(first, stop)
            known = Partial(distance[start - first :], neighbor[start - first :])
            known.distance[:], known.neighbor[:] = merge(known, partial)
        self._file.seek(first * self._entry.itemsize)
        self._file.write(entries.data)
        self._length = max(self._length, stop)


def rejoin(joined: Joined, own: Excerpt, partners: Excerpt, limit: float = math.inf) -> Rejoined:
    """By the rules of `joined`, for the nearest neighbour alone. A self-join has one excerpt for both.

    A row may be left without a neighbour that is beyond `limit`, which lets a bound rule most pairs out.
    """
    if work.joining(joined, own.length, partners.length) > LONG_WORK * joined.threads:
        warn_caller(
            f"The profile leaves too many rows in doubt, so {own.length:,} windows are joined again on this "
            "machine, which will take a while. To avoid that, join exactly, with a window as the exclusion."
        )
    precision = "fp32" if joined.rules.precision in HALF_PRECISIONS else joined.rules.precision
    rules, profile = replace(joined.rules, neighbors=1, precision=precision), Rejoined(joined.dimensions)
    running: deque[Future[_Found]] = deque()

    def collect(leaving: int) -> None:
        while len(running) > leaving:
            for found in running.popleft().result():
                profile.merge(*found)

    pool = ThreadPoolExecutor(joined.threads, "dmp-rejoin")
    try:
        for rows, columns in _tiles(own, partners, rules, joined.tile):
            running.append(pool.submit(_join_tile, rows, columns, rules, limit))
            collect(2 * joined.threads)
        collect(0)
    finally:
        pool.shutdown(cancel_futures=True)
    return profile


def _tiles(own: Excerpt, partners: Excerpt, rules: Rules, side: int) -> Iterator[tuple[Piece, Piece]]:
    """The exact engine's tiles, less those with no window that is wanted."""
    for top in range(0, own.length, side):
        rows = own.read(top, top + side)
        stop = partners.length if rules.history is None else min(partners.length, top + side + rules.history)
        for left in range(top if rules.self_join else 0, stop, side) if rows.rows.max() >= 0 else ():
            columns = rows if rules.self_join and left == top else partners.read(left, left + side)
            if columns.rows.max() >= 0:
                yield rows, columns


def _join_tile(rows: Piece, columns: Piece, rules: Rules, limit: float) -> _Found:
    own, other = for_both(lambda piece: within_limit(piece.block(rules.window), limit, rules), rows, columns)
    if own.member is None and not Region.of(own, other, rules).diagonals:
        return []
    by_row, by_column = join_tile(own, other, rules)
    found = [(rows.place, _in_series(by_row, columns))]
    return [*found, (columns.place, _in_series(by_column, rows))] if by_column else found


def _in_series(partial: Partial, partners: Piece) -> Partial:
    """With neighbours as rows of the whole series, and not as places of the excerpt."""
    rows = partners.rows[np.maximum(partial.neighbor - partners.place, 0)]
    return partial._replace(neighbor=np.where(partial.neighbor < 0, -1, rows))
