"""A look at all that a store has committed, for files that are missing or damaged."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dmp.store import undo
from dmp.store.checked import DamageError
from dmp.store.chunks import ZarrArrays
from dmp.store.folder import Folder
from dmp.store.header import Header
from dmp.store.reader import first_open_row
from dmp.store.work import Ledger, read_chunk


class Damage(NamedTuple):
    """`inputs` has the error of each bad chunk, by its array and first point. `blocks` are the profile's."""

    inputs: dict[tuple[str, int], DamageError]
    blocks: list[int]

    def __bool__(self) -> bool:
        return bool(self.inputs or self.blocks)


def find_damage(folder: Folder, header: Header, ledger: Ledger) -> Damage:
    """A file that merely cannot be read just now is an error, and no damage."""
    layout, root = header.layout, ZarrArrays(folder, header.layout)
    inputs = {
        (name, start): error
        for name, spec in layout.inputs.items()
        for start in range(0, spec.shape[0], spec.chunk)
        if (error := _error_of(partial(root.read, [name], start, start + 1)))
    }
    # Without its undo record, no row that an unfinished append could reach can be trusted.
    is_torn = header.state == "stream" and _error_of(lambda: list(undo.since(folder, header)))

    def is_bad(block: int, start: int) -> bool:
        if is_torn and start + layout.tile > first_open_row(header):
            return True
        if is_final(block, header, ledger):
            return bool(_error_of(partial(root.read, list(layout.outputs), start, start + 1)))
        return block in ledger.chunks and bool(_error_of(partial(read_chunk, folder, ledger.chunks[block])))

    starts = enumerate(range(0, layout.rows, layout.tile))
    return Damage(inputs, [block for block, start in starts if is_bad(block, start)])


def is_final(block: int, header: Header, ledger: Ledger) -> bool:
    """Whether the block is in the root arrays, and not in a working chunk."""
    return header.state != "running" or block < ledger.blocks


def _error_of(read: Callable[[], object]) -> DamageError | None:
    try:
        read()
    except DamageError as error:
        return error.with_traceback(None)
    return None
