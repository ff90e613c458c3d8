"""Writing a profile that is already computed as the store that its job would have made."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace

import numpy as np

from dmp.engines.destinations.base import Record
from dmp.engines.destinations.counts import RowCounts
from dmp.errors import StoreError
from dmp.model.join import Join
from dmp.model.layout import Array, Arrays, Layout
from dmp.model.partials import from_arrays
from dmp.store.chunks import ZarrArrays
from dmp.store.fingerprint import Fingerprint, digest
from dmp.store.folder import Folder
from dmp.store.header import Header, read_header
from dmp.store.reader import StoredArrays
from dmp.store.work import Ledger, write_chunk
from dmp.store.writer import Writer


def save(
    folder: Folder, join: Join, arrays: Arrays, record: Record | None, *, complete: bool, overwrite: bool
) -> None:
    """An unfinished profile becomes a stopped job, which has its neighbours so far but none of its tiles."""
    join = replace(join, layout=replace(join.layout, growing=False), known=0)
    layout, stored = join.layout, read_header(folder)
    if stored and isinstance(arrays, StoredArrays) and folder == arrays.folder:
        raise StoreError(f"The profile is read from {folder}, so it cannot be saved there.")
    header = Header.new(join.parameters, layout, _fingerprints(layout, arrays), _constant(join, arrays))
    may_finish = complete and record is None
    _check_replaceable(folder, stored, header, overwrite=overwrite, may_finish=may_finish)
    folder.check_room(layout.stored_bytes)
    with closing(Writer(folder)) as writer:
        _check_replaceable(folder, read_header(folder), header, overwrite=overwrite, may_finish=may_finish)
        writer.begin(header)
        root, counts, chunks = ZarrArrays(writer.folder, layout), RowCounts(), {}
        for name in layout.inputs:
            for start, values in _chunks(layout, arrays, name):
                root.write(name, start, values)
        for block in range(join.tiling.blocks):
            rows = join.tiling.rows_of(block)
            outputs = arrays.read(list(layout.outputs), rows.start, rows.stop)
            if not complete:
                chunks[block] = write_chunk(writer.folder, block, "saved", outputs)
                continue
            for name, values in zip(layout.outputs, outputs, strict=True):
                root.write(name, rows.start, values)
            counts += RowCounts.of_block(join, arrays, block, from_arrays(join, outputs)[0])
        if complete:
            writer.complete(asdict(counts), record)
        else:
            writer.commit(Ledger(chunks=chunks, recall=record))


def _check_replaceable(
    folder: Folder, stored: Header | None, ours: Header, *, overwrite: bool, may_finish: bool
) -> None:
    """A stopped store of this very job, as a killed save leaves, loses nothing to its exact profile."""
    if stored is None or overwrite:
        return
    is_same = (stored.parameters, stored.fingerprints) == (ours.parameters, ours.fingerprints)
    if not (is_same and may_finish and stored.state == "running"):
        raise StoreError(f"There is a store at {folder} already; choose another, or give overwrite=True.")


def _chunks(layout: Layout, arrays: Arrays, name: str) -> Iterator[tuple[int, Array]]:
    spec = layout.inputs[name]
    for start in range(0, spec.shape[0], spec.chunk):
        yield start, arrays.read([name], start, min(start + spec.chunk, spec.shape[0]))[0]


def _fingerprints(layout: Layout, arrays: Arrays) -> dict[str, str]:
    found = dict.fromkeys(layout.inputs, Fingerprint())
    for name in found:
        for _, values in _chunks(layout, arrays, name):
            found[name] = found[name].followed_by(digest(values))
    return {name: str(fingerprint) for name, fingerprint in found.items()}


def _constant(join: Join, arrays: Arrays) -> list[int]:
    """The dimensions that have one finite value in either series."""
    constant = np.zeros(join.dimensions, bool)
    for name in join.layout.metadata:
        low, high = np.full(join.dimensions, np.inf), np.full(join.dimensions, -np.inf)
        for _, chunk in _chunks(join.layout, arrays, name):
            values = chunk.reshape(-1, join.dimensions)
            low = np.minimum(low, values.min(0, where=np.isfinite(values), initial=np.inf))
            high = np.maximum(high, values.max(0, where=np.isfinite(values), initial=-np.inf))
        constant |= low == high
    return list(np.flatnonzero(constant).tolist())
