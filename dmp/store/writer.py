"""The life of a store, in an order of writes that a kill may cut anywhere.

    begin      no ledger ─▶ header (running) ─▶ old arrays deleted ─▶ empty arrays
    stage      the series ─▶ first ledger
    commit     working chunks and final blocks ─▶ ledger ─▶ superseded chunks deleted
    complete   header (complete) ─▶ working state deleted
    reopen     working chunks of every block ─▶ ledger ─▶ header (running)

A running store with no ledger holds nothing of value, and is begun again.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dmp.errors import StoreError
from dmp.store.checked import LEDGER
from dmp.store.chunks import ZarrArrays
from dmp.store.folder import WORK, Folder
from dmp.store.header import METADATA, Header, group_metadata, read_header, require_header, write_header
from dmp.store.layout import ALL_NAMES
from dmp.store.lease import Lease
from dmp.store.undo import UNDO
from dmp.store.work import CHUNKS, Ledger, write_ledger


class Writer:
    """Holds the lease from its creation until `close`. Tasks write through `folder`."""

    def __init__(self, folder: Folder) -> None:
        self._lease = Lease(folder)
        self.folder = self._lease.folder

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
        for name in set(self.folder.names(CHUNKS)) - set(ledger.chunks.values()):
            self.folder.delete(f"{CHUNKS}/{name}")

    def reopen(self, ledger: Ledger) -> Header:
        """Go on with a complete tree search, whose profile the ledger's chunks hold."""
        self.folder.put(f"{WORK}/{METADATA}", group_metadata({}))
        self.commit(ledger)
        header = replace(require_header(self.folder), state="running")
        write_header(self.folder, header)
        return header

    def complete(self, findings: Mapping[str, Any], recall: Mapping[str, Any] | None = None) -> Header:
        running = require_header(self.folder)
        header = replace(running, state="complete", findings={**running.findings, **findings}, recall=recall)
        write_header(self.folder, header)
        return header

    def close(self) -> None:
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


def clear_leftovers(folder: Folder) -> None:
    """Finish for a writer that was killed just after completing. A stream keeps its working state."""
    if WORK in folder.names() and require_header(folder).state == "complete":
        with suppress(StoreError):
            Writer(folder).close()
