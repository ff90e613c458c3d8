"""The life of a stream's store, in an order of writes that a kill may cut anywhere.

    append   undo record ─▶ chunks ─▶ header ─▶ the arrays' shapes ─▶ old records deleted
    reopen   chunks that an uncommitted append changed are put back ─▶ the arrays' shapes

The header is the one point of commit. Points and rows past its length count for nothing.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from dmp.errors import StoreError
from dmp.model.layout import Array, Arrays, Layout
from dmp.store import undo
from dmp.store.chunks import ZarrArrays
from dmp.store.fingerprint import Fingerprint, digest
from dmp.store.folder import Folder
from dmp.store.header import Header, group_metadata, read_header, write_header
from dmp.store.names import METADATA, WORK
from dmp.store.reader import StoredArrays
from dmp.store.writer import Writer

# A stream stores whole chunks however short it is, so it does not follow a tile that was meant as "no limit".
MAX_TILE = 2**17
# Writes spend their time waiting for the disk or the network, and can wait together.
WRITING_THREADS = 8
# A stream warns as it goes, and keeps no count.
_NO_FINDINGS: Mapping[str, Any] = {"constant_dimensions": []}


class StreamWriter:
    """Holds the lease from its creation until `close`. `header` is what is committed, if anything is."""

    def __init__(self, folder: Folder) -> None:
        read_header(folder)  # What is no store must not even get a lease.
        self._writer = Writer(folder)
        self.folder = self._writer.folder
        # The points of each input's last chunk, unless that is full.
        self._tails: dict[str, Array] = {}
        try:
            self.header = read_header(folder)
        except BaseException:
            self.close()
            raise
        self.note = self.header.monitor if self.header and self.header.layout.series.points else None
        self._is_noted = False

    def keep(self, note: Mapping[str, Any], *, is_replacing: bool) -> None:
        """Commit a monitor's note. If its stream `is_replacing` what is here, that happens when it begins."""
        self.note, self._is_noted = note, True
        if self.header and not is_replacing and self.header.monitor != note:
            self.header = replace(self.header, monitor=note)
            write_header(self.folder, self.header)

    @property
    def arrays(self) -> StoredArrays:
        assert self.header
        return StoredArrays(self.folder, self.header)

    def begin(
        self,
        parameters: Mapping[str, Any],
        layout: Layout,
        fixed: Mapping[str, Array],
        known: Mapping[str, str],
    ) -> Layout:
        """Replace whatever dmp has written here by a stream with no points, and return its layout.

        `fixed` has the arrays of a second series, and `known` their fingerprints.
        """
        empty = self.header if self.header and not self.header.layout.series.points else None
        layout = growing(layout.grown_to(0))
        fingerprints = dict.fromkeys(layout.inputs, str(Fingerprint())) | dict(known)
        header = Header(
            empty.id if empty else uuid4().hex,
            "stream",
            parameters,
            layout,
            fingerprints,
            _NO_FINDINGS,
            monitor=self.note if self._is_noted else None,
        )
        if header != self.header or not all(map(ZarrArrays(self.folder, layout).is_described, layout.specs)):
            self._writer.begin(header)
        for name, values in fixed.items():
            for start in range(0, len(values), chunk := layout.inputs[name].chunk):
                ZarrArrays(self.folder, layout).write(name, start, values[start : start + chunk])
        self.header, self._tails = header, {name: spec.filled(0) for name, spec in layout.inputs.items()}
        return layout

    def check_extensible(self, *, against: bool) -> None:
        assert self.header
        if refusal := _why_not_extended(self.header, against):
            raise StoreError(f"The store {self.folder} {refusal}.")

    def take_up(self) -> None:
        """Go on with the stream or the complete join that is there. A join is left as it is, for now."""
        assert self.header
        layout = growing(self.header.layout)
        for name in layout.inputs_of("series"):
            points, chunk = layout.series.points, layout.inputs[name].chunk
            (self._tails[name],) = self.arrays.read([name], points - points % chunk, points)
        if self.header.state == "stream":
            self._repair(self.header)

    def append(
        self,
        inputs: Mapping[str, Array],
        before: undo.Record,
        profile: Arrays,
        top_pairs: Mapping[str, Any],
        withheld: Mapping[str, Any] | None,
    ) -> None:
        """Commit new points. `profile` has the new state of the new rows' blocks, and of those of `before`.

        After an error the store is as after a kill, and this object is of no further use.
        """
        assert self.header
        old = self.header if self.header.state == "stream" else self._convert(self.header)
        root = ZarrArrays(self.folder, old.layout.grown_to(old.layout.series.points + len(inputs["series"])))
        if len(before.rows):
            undo.write(self.folder, old, before)
        writes = list(_profile_writes(root, old.layout.rows, before, profile))
        fingerprints = dict(old.fingerprints) | {
            name: self._extend(root, name, old, values, writes) for name, values in inputs.items()
        }
        _together(writes)
        header = replace(
            old,
            layout=root.layout,
            fingerprints=fingerprints,
            appends=old.appends + 1,
            top_pairs=top_pairs,
            withheld=withheld,
        )
        write_header(self.folder, header)
        self.header = header
        _together(partial(root.describe, name) for name in root.layout.specs)
        undo.prune(self.folder, header)

    def close(self) -> None:
        self._writer.close()

    def _extend(
        self, root: ZarrArrays, name: str, old: Header, values: Array, writes: list[Callable[[], None]]
    ) -> str:
        """Queue the chunks of an input that change, and return its new fingerprint."""
        tail, chunk = self._tails[name], root.layout.inputs[name].chunk
        first, fingerprint = old.layout.series.points - len(tail), Fingerprint.parse(old.fingerprints[name])
        values = np.concatenate([tail, values.reshape(-1, *tail.shape[1:])])
        for start in range(0, len(values), chunk):
            part = values[start : start + chunk]
            grow = fingerprint.ending_in if start < len(tail) else fingerprint.followed_by
            fingerprint = grow(digest(part))
            writes.append(partial(root.write, name, first + start, part))
        self._tails[name] = values[len(values) - len(values) % chunk :].copy()
        return str(fingerprint)

    def _convert(self, complete: Header) -> Header:
        """From the new header on, this is a stream that was killed before it could repair its chunks."""
        self.header = replace(
            complete, state="stream", layout=growing(complete.layout), findings=_NO_FINDINGS
        )
        self.folder.put(f"{WORK}/{METADATA}", group_metadata({}))
        write_header(self.folder, self.header)
        self._repair(self.header)
        return self.header

    def _repair(self, header: Header) -> None:
        """Make the root arrays, as Zarr reads them, what dmp reads."""
        layout = header.layout
        root, names = ZarrArrays(self.folder, layout), list(layout.outputs)
        torn = {block for record in undo.since(self.folder, header) for block in _blocks(record.rows, layout)}
        for start in sorted(torn):
            restored = self.arrays.read(names, start, min(start + layout.tile, layout.rows))
            for name, values in zip(names, restored, strict=True):
                root.write(name, start, values)
        for name in layout.specs:
            if not root.is_described(name):
                root.restore(name)


def growing(layout: Layout) -> Layout:
    """With a stream's chunks. They differ from a join's only where that has a single one."""
    return replace(layout, tile=min(layout.tile, max(layout.rows, MAX_TILE)), growing=True)


def _why_not_extended(header: Header, against: bool) -> str | None:
    if header.parameters["engine"] != "exact":
        return (
            f"holds a profile of the engine {header.parameters['engine']!r}, and only an exact one can grow"
        )
    if header.layout.against and not against:
        return "holds a join against a second series; give that series with against= to extend it"
    if against and not header.layout.against:
        return "holds a self-join, so it cannot be extended against a second series"
    if header.layout.series.members:
        return "holds a collection, which grows by joining it again and not as a stream"
    if header.state == "running":
        return "holds a join that is running or was stopped; resume it before it is extended"
    return None


def _profile_writes(
    root: ZarrArrays, known: int, before: undo.Record, profile: Arrays
) -> Iterator[Callable[[], None]]:
    """Of each array, the chunks that have a new row or a changed one."""
    layout = root.layout
    with_new_rows = (
        range(known - known % layout.tile, layout.rows, layout.tile) if known < layout.rows else ()
    )
    for start in sorted({*_blocks(before.rows, layout), *with_new_rows}):
        for name in layout.outputs:
            (now,) = profile.read([name], start, min(start + layout.tile, layout.rows))
            if start not in with_new_rows:
                then = now.copy()
                before.restore({name: then}, start)
                if np.array_equal(now, then):
                    continue
            yield partial(root.write, name, start, now)


def _blocks(rows: Array, layout: Layout) -> list[int]:
    """The first row of each block that has one of these."""
    return [block * layout.tile for block in np.unique(rows // layout.tile).tolist()]


def _together(writes: Iterable[Callable[[], None]]) -> None:
    with ThreadPoolExecutor(WRITING_THREADS, "dmp-write") as pool:
        list(pool.map(lambda write: write(), writes))
