"""Reading a store that others may be writing, or may have replaced since it was opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dmp.errors import StoreError
from dmp.model.layout import Array
from dmp.store import undo
from dmp.store.chunks import ZarrArrays
from dmp.store.folder import Folder
from dmp.store.header import Header, require_header
from dmp.store.work import Ledger, read_chunk, read_ledger

OPEN_ATTEMPTS = 5


class OvertakenError(StoreError):
    """A stream has gone on for too long to be read as it was."""


def first_open_row(header: Header) -> int:
    """Rows before this one are out of reach of any append."""
    history = header.parameters["history"]
    return 0 if history is None else max(header.layout.rows - history, 0)


@dataclass(frozen=True)
class StoredArrays:
    """The arrays of the job in `header`. While that is running, its profile is the best committed so far.

    A stream's arrays are those of the moment when `header` was read. `recent` holds their last rows.
    """

    folder: Folder
    header: Header
    recent: Mapping[str, Array] | None = None

    @classmethod
    def open(cls, folder: Folder, header: Header) -> Self:
        """The rows that a stream may yet change are read at once, since its store soon forgets them."""
        if header.state != "stream":
            return cls(folder, header)
        for _ in range(OPEN_ATTEMPTS):
            stored, layout = cls(folder, header), header.layout
            start, names = first_open_row(header), list(layout.outputs)
            try:
                return cls(
                    folder, header, dict(zip(names, stored.read(names, start, layout.rows), strict=True))
                )
            except OvertakenError:
                header = stored._current_header()
        raise StoreError(f"The stream in {folder} changes faster than it can be read from here.")

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        if self.recent is None or names[0] not in self.recent:
            return self._read_stored(names, start, stop)
        first = first_open_row(self.header)
        recent = [self.recent[name][max(start - first, 0) : max(stop - first, 0)] for name in names]
        older = (
            self._read_stored(names, start, min(stop, first)) if start < first else [a[:0] for a in recent]
        )
        return [np.concatenate(pair) for pair in zip(older, recent, strict=True)]

    def _read_stored(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        try:
            if names[0] in self.header.layout.inputs:
                return self._root.read(names, start, stop)
            # A tree search may be taken up again.
            if self.header.state == "running" or self.header.recall is not None:
                return self._read_running(names, start, stop)
            arrays = self._root.read(names, start, stop)
            if stop > first_open_row(self.header):
                self._undo_later_appends(dict(zip(names, arrays, strict=True)), start)
            return arrays
        finally:
            # A new job writes its header before anything else, so a look afterwards covers the whole read.
            self._current_header()

    @property
    def _root(self) -> ZarrArrays:
        return ZarrArrays(self.folder, self.header.layout)

    def _current_header(self) -> Header:
        header = require_header(self.folder)
        if header.id != self.header.id:
            raise StoreError(f"The store {self.folder} has been overwritten or extended since it was opened.")
        return header

    def _undo_later_appends(self, arrays: Mapping[str, Array], start: int) -> None:
        """A complete join, too, may have been extended since it was opened."""
        if self._current_header().state != "stream":
            return
        try:
            for record in undo.since(self.folder, self.header):
                record.restore(arrays, start)
        finally:
            # Whatever was or was not found of them, the records were all there unless this says otherwise.
            if self._current_header().appends - self.header.appends > undo.KEPT:
                raise OvertakenError(f"The store {self.folder} has grown since it was opened; open it again.")

    def _current_ledger(self) -> Ledger:
        # In this order, since the ledger goes only after the header says complete.
        ledger = read_ledger(self.folder)
        if self._current_header().state == "complete":
            return Ledger(blocks=self.header.layout.rows)
        return ledger or Ledger()

    def _read_running(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        tile, ledger = self.header.layout.tile, self._current_ledger()
        blocks: list[list[Array]] = []
        first, last = start // tile, max(start, stop - 1) // tile
        while first + len(blocks) <= last:
            try:
                blocks.append(self._read_block(names, first + len(blocks), ledger))
            except StoreError:
                # The writer deletes a working chunk as soon as a newer ledger has replaced it.
                stale, ledger = ledger, self._current_ledger()
                if ledger == stale:
                    raise
        wanted = slice(start - first * tile, stop - first * tile)
        return [np.concatenate(pieces)[wanted] for pieces in zip(*blocks, strict=True)]

    def _read_block(self, names: Sequence[str], block: int, ledger: Ledger) -> list[Array]:
        layout = self.header.layout
        start, stop = block * layout.tile, min((block + 1) * layout.tile, layout.rows)
        if block < ledger.blocks:
            return self._root.read(names, start, stop)
        if block in ledger.chunks:
            chunk = dict(zip(layout.outputs, read_chunk(self.folder, ledger.chunks[block]), strict=True))
            return [chunk[name] for name in names]
        return [layout.outputs[name].filled(stop - start) for name in names]
