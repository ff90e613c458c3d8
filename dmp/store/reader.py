"""Reading a store that others may be writing, or may have replaced since it was opened."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmp.errors import StoreError
from dmp.store.chunks import ZarrArrays
from dmp.store.folder import Folder
from dmp.store.header import Header, require_header
from dmp.store.layout import Array
from dmp.store.work import Ledger, read_chunk, read_ledger


@dataclass(frozen=True)
class StoredArrays:
    """The arrays of the job in `header`. While that is running, its profile is the best committed so far."""

    folder: Folder
    header: Header

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        try:
            # A tree search may be taken up again.
            is_final = self.header.state == "complete" and self.header.recall is None
            if is_final or names[0] in self.header.layout.inputs:
                return self._root.read(names, start, stop)
            return self._read_running(names, start, stop)
        finally:
            # A new job writes its header before anything else, so a look afterwards covers the whole read.
            self._current_header()

    def is_intact(self) -> bool:
        """Read all that is committed, to learn whether any of it is missing or damaged."""
        layout = self.header.layout
        try:
            ledger = self._current_ledger()
            for name, spec in layout.inputs.items():
                for start in range(0, spec.shape[0], spec.chunk):
                    self._root.read([name], start, start + 1)
            for start in range(0, layout.rows, layout.tile):
                self._read_block(list(layout.outputs), start // layout.tile, ledger)
        except StoreError:
            return False
        return True

    @property
    def _root(self) -> ZarrArrays:
        return ZarrArrays(self.folder, self.header.layout)

    def _current_header(self) -> Header:
        header = require_header(self.folder)
        if header.id != self.header.id:
            raise StoreError(f"The store {self.folder} has been overwritten since it was opened.")
        return header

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
