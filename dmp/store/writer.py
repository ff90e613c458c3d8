"""The life of a store, in an order of writes that a kill may cut anywhere.

    begin      no ledger ─▶ header (running) ─▶ old arrays deleted ─▶ empty arrays
    stage      the series ─▶ first ledger
    commit     working chunks and final blocks ─▶ ledger ─▶ superseded chunks deleted
    complete   header (complete) ─▶ working state deleted
    reopen     working chunks of every block ─▶ ledger ─▶ header (running)
    grow       new points, and working chunks of the old blocks ─▶ ledger ─▶ header (running) ─▶ shapes

A running store with no ledger holds nothing of value, and is begun again.
"""

import logging
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from dmp.errors import StoreError
from dmp.model.layout import ALL_NAMES
from dmp.store.chunks import ZarrArrays
from dmp.store.damage import find_undescribed
from dmp.store.folder import Folder
from dmp.store.header import Header, group_metadata, read_header, require_header, write_header
from dmp.store.lease import Lease
from dmp.store.names import CHUNKS, LEDGER, METADATA, UNDO, WORK
from dmp.store.work import Ledger, write_ledger

logger = logging.getLogger("dmp")


class Writer:
    """The one writer of a store. It holds the lease until `close`. Tasks write through `folder`."""

    def __init__(self, folder: Folder) -> None:
        self._lease = Lease(folder)
        self.folder = self._lease.folder
        self._committed: set[str] | None = None

    def begin(self, header: Header) -> None:
        """Replace whatever dmp has written here by the empty arrays of a new job."""
        self.folder.delete(LEDGER)
        self.folder.put(f"{WORK}/{METADATA}", group_metadata({}))  # This also makes that deletion durable.
        write_header(self.folder, header)
        for key in (CHUNKS, UNDO, *ALL_NAMES):
            self.folder.delete(key)
        ZarrArrays(self.folder, header.layout).create()

    def commit(self, ledger: Ledger) -> None:
        """Enter what tasks have written and synced. None of them may be writing meanwhile."""
        write_ledger(self.folder, ledger)
        # Only what an earlier writer left has to be listed, which takes long when there are many blocks.
        before = set(self.folder.own_names(CHUNKS)) if self._committed is None else self._committed
        self._committed = set(ledger.chunks.values())
        self.folder.discard([f"{CHUNKS}/{name}" for name in before - self._committed])

    def reopen(self, ledger: Ledger) -> Header:
        """Go on with a complete tree search, whose profile the ledger's chunks hold."""
        self.folder.put(f"{WORK}/{METADATA}", group_metadata({}))
        self.commit(ledger)
        header = replace(require_header(self.folder), state="running")
        write_header(self.folder, header)
        return header

    def grow(self, header: Header, ledger: Ledger) -> None:
        """Go on from a finished job to a longer one, whose series is staged and whose ledger this is."""
        self.folder.put(f"{WORK}/{METADATA}", group_metadata({}))
        self.commit(ledger)
        write_header(self.folder, header)
        self.restore_metadata()

    def complete(self, findings: Mapping[str, Any], recall: Mapping[str, Any] | None = None) -> Header:
        running = require_header(self.folder)
        findings = {**running.findings, **findings}
        header = replace(running, state="complete", findings=findings, recall=recall, known=0)
        self.folder.delete(UNDO)  # Those of a stream that this job has extended would mislead the next.
        write_header(self.folder, header)
        return header

    def restore_metadata(self) -> None:
        """Write it again for each array that has lost it."""
        header = require_header(self.folder)
        for name in find_undescribed(self.folder, header):
            ZarrArrays(self.folder, header.layout).restore(name)

    def close(self) -> None:
        if self._lease.owner.is_elsewhere:
            return
        try:
            with suppress(StoreError):  # The next writer clears what this one cannot.
                self._clear_unless_running()
        finally:
            self._lease.release()

    def _clear_unless_running(self) -> None:
        header = read_header(self.folder)
        if header is None or header.state == "complete":
            for key in (LEDGER, CHUNKS, f"{WORK}/{METADATA}"):
                self.folder.delete(key)


def tidy(folder: Folder, header: Header) -> None:
    """Give a job that has no work left its arrays' metadata, and clear up after a writer that was killed.

    Its profile is whole without either, so a store that cannot be written just now is no error.
    """
    lost = find_undescribed(folder, header)
    # A stream keeps its working state.
    if lost or (header.state == "complete" and WORK in folder.names()):
        try:
            with closing(Writer(folder)) as writer:
                writer.restore_metadata()
        except StoreError as error:
            if lost:
                logger.warning("Zarr cannot read %s until the store is repaired. %s", ", ".join(lost), error)
