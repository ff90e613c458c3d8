"""A look at all that a store has committed, for files that are missing or damaged."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from dmp.store import undo
from dmp.store.checked import DamageError
from dmp.store.chunks import ENCODING_KEYS, EXTENT_KEYS, ZarrArrays
from dmp.store.folder import Folder
from dmp.store.header import Header
from dmp.store.reader import first_open_row
from dmp.store.work import Ledger, read_chunk


class Damage(NamedTuple):
    """A store's bad chunks: the error of each input's, by array and first point, and the bad `blocks`."""

    inputs: dict[tuple[str, int], DamageError]
    blocks: list[int]

    def __bool__(self) -> bool:
        return bool(self.inputs or self.blocks)


class Part(NamedTuple):
    """What is repaired as one: a chunk of an `input`, or else a block, which may be in a `working` chunk."""

    start: int
    input: str | None = None
    working: str | None = None


# Gives each part with what a function returns for it, wherever that was called.
Map = Callable[[Callable[[Part], bool], Iterator[Part]], Iterable[tuple[Part, bool]]]


def find_damage(folder: Folder, header: Header, ledger: Ledger, apply: Map) -> Damage:
    """A file that merely cannot be read just now is an error, and no damage."""
    layout, root = header.layout, ZarrArrays(folder, header.layout)
    suspects = [part for part, is_bad in apply(partial(_is_bad, root), _parts(header, ledger)) if is_bad]
    # A worker may have an incomplete copy of the store, so what counts is what is found here.
    errors = {part: error for part in suspects if (error := _error_in(root, part))}
    starts = {part.start for part in errors if not part.input}
    # Without its undo record, no row that an unfinished append could reach can be trusted.
    if header.state == "stream" and _error_of(lambda: list(undo.since(folder, header))):
        starts.update(range(first_open_row(header) // layout.tile * layout.tile, layout.rows, layout.tile))
    inputs = {(part.input, part.start): error for part, error in errors.items() if part.input}
    return Damage(inputs, sorted(start // layout.tile for start in starts))


def find_undescribed(folder: Folder, header: Header) -> list[str]:
    """The arrays whose metadata is missing or damaged. dmp does not need it, but Zarr does."""
    # A stream's shapes follow its header, so they may be behind for now.
    keys = ENCODING_KEYS + (() if header.state == "stream" else EXTENT_KEYS)
    root = ZarrArrays(folder, header.layout)
    # A job that was killed as it began to grow may have left a longer chunk.
    resized = {name for name in header.layout.inputs if root.has_other_length(name)}
    return [name for name in header.layout.specs if name in resized or not root.is_described(name, keys)]


def is_final(block: int, header: Header, ledger: Ledger) -> bool:
    """Whether the block is in the root arrays, and not in a working chunk."""
    return header.state != "running" or block < ledger.blocks


def _parts(header: Header, ledger: Ledger) -> Iterator[Part]:
    layout = header.layout
    for name, spec in layout.inputs.items():
        yield from (Part(start, input=name) for start in range(0, spec.shape[0], spec.chunk))
    for block, start in enumerate(range(0, layout.rows, layout.tile)):
        if is_final(block, header, ledger):
            yield Part(start)
        elif block in ledger.chunks:
            yield Part(start, working=ledger.chunks[block])


def _is_bad(root: ZarrArrays, part: Part) -> bool:
    return _error_in(root, part) is not None


def _error_in(root: ZarrArrays, part: Part) -> DamageError | None:
    if part.working:
        return _error_of(partial(read_chunk, root.folder, part.working))
    names = [part.input] if part.input else list(root.layout.outputs)
    return _error_of(partial(root.read, names, part.start, part.start + 1))


def _error_of(read: Callable[[], object]) -> DamageError | None:
    try:
        read()
    except DamageError as error:
        return error.with_traceback(None)
    return None
