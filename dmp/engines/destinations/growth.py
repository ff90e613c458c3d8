"""A store whose recording has grown: the stored profile is one more partial of the longer join.

    new points ─▶ a working chunk of each old block ─▶ ledger ─▶ header (running) ─▶ the arrays' shapes

The header is the point of commit. Before it the store is the shorter job, complete, since points past its
length count for nothing. After it the store is an ordinary running job, with fewer tiles.
"""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial

from dmp.engines.base import Engine
from dmp.engines.destinations.counts import RowCounts, constant_warnings
from dmp.engines.destinations.staging import Staging
from dmp.engines.destinations.store import InStore
from dmp.errors import InputError, StoreError
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.io import Series
from dmp.model.join import Join
from dmp.model.layout import Array, SeriesMetadata
from dmp.model.members import Members
from dmp.model.parameters import defining
from dmp.model.partials import from_arrays, padded, to_arrays
from dmp.store.chunks import ZarrArrays
from dmp.store.fingerprint import Fingerprint, digest
from dmp.store.folder import Folder
from dmp.store.header import Header
from dmp.store.identity import check_same_job, label_warnings
from dmp.store.reader import StoredArrays
from dmp.store.work import Ledger, write_chunk


def may_have_grown(stored: Header | None, join: Join) -> bool:
    """Whether a store's job is this one on fewer points, as far as can be told without reading them."""
    if (
        stored is None
        or defining(stored.parameters) != defining(join.parameters)
        or stored.parameters["engine"] != "exact"
    ):
        return False
    old, new = stored.layout.series, join.layout.series
    is_longer = 0 < old.points < new.points and (old.dimensions, old.ndim) == (new.dimensions, new.ndim)
    return (
        is_longer
        and _members_up_to(new, old.points) == old.members
        and not stored.layout.against
        and not join.layout.against
    )


class InGrownStore(InStore):
    """Extends the job in a store to a longer series. If that job was stopped, it is finished first."""

    def __init__(self, join: Join, engine: Engine, inputs: Mapping[str, Series], folder: Folder) -> None:
        super().__init__(join, engine, inputs, folder, overwrite=False)
        self._longer, self._whole = join, self._staging
        self._pending: Header | None = None

    @property
    def needs_workers(self) -> bool:
        return True

    def prepare(self, executor: Executor) -> None:
        stored, wanted = self._header, self._wanted(executor)
        if not stored or not may_have_grown(stored, self.join):
            raise StoreError(f"Another writer has just changed the store {self._folder}; run the job again.")
        self._check_times(stored, wanted.layout.series.time_dtype == stored.layout.series.time_dtype)
        (longer,) = self._whole.inputs.values()
        as_stored = longer if stored.layout.series.time_dtype else replace(longer, time=None)
        self._staging = Staging({"series": as_stored}, stored.layout)
        found = self._staging.survey(executor, in_client=False)
        prefix = Header.new(stored.parameters, stored.layout, found.fingerprints, found.constant)
        check_same_job(self._folder, stored, prefix)
        self._check_times(stored, prefix.fingerprints.get("time") == stored.fingerprints.get("time"))
        self._whole.check_outside(self._folder)
        self._folder.check_room(wanted.layout.stored_bytes)
        self._take_up(self._claim(executor, prefix))

        series = replace(
            wanted.layout.series, columns=stored.layout.series.columns or wanted.layout.series.columns
        )
        self._pending = replace(wanted, layout=replace(wanted.layout, series=series))
        self.warnings += label_warnings(self._folder, self._pending, wanted)
        self.warnings += constant_warnings(self._longer, tuple(wanted.findings["constant_dimensions"]))
        self.go_on(executor)

    def go_on(self, executor: Executor) -> bool:
        assert self._writer
        assert self._header
        if self._pending is None or self._header.state == "running":
            return False
        old, folder = self._header, self._writer.folder
        new = replace(
            self._pending, layout=replace(self._pending.layout, tile=old.layout.tile), known=old.layout.rows
        )
        join = replace(self._longer, layout=new.layout, known=new.known)
        save = partial(_write_if_new, ZarrArrays(folder, new.layout), old)
        self._whole.copy(executor, save, new.fingerprints)

        blocks = range(-(-new.known // new.layout.tile))
        carry = partial(_carry_over, join, StoredArrays(self._folder, old), folder)
        carried = dict(zip(blocks, map_in_waves(executor, "carry-block", carry, blocks), strict=True))
        chunks = {block: name for block, name in carried.items() if isinstance(name, str)}
        counts = sum((found for found in carried.values() if isinstance(found, RowCounts)), RowCounts())
        self._ledger = Ledger(0, join.tiling.blocks_finished(0), chunks, asdict(counts))
        self._writer.grow(new, self._ledger)
        self._pending = None
        self._take_up(new)
        return True

    def _check_times(self, stored: Header, are_same: bool) -> None:
        if stored.layout.series.time_dtype and not are_same:
            raise StoreError(
                f"The store {self._folder} holds another job, on a shorter series with other times; if the "
                "series has grown, give it the same times, or else choose another store or overwrite=True."
            )


def _members_up_to(series: SeriesMetadata, points: int) -> Members | None:
    if not (members := series.members):
        return None
    count = int(members.of(points - 1)) + 1
    return Members(members.names[:count], [*members.bounds[:count], points])


def _write_if_new(root: ZarrArrays, old: Header, name: str, start: int, values: Array) -> None:
    kept = old.layout.series.points - start if name in old.layout.inputs else 0
    if kept >= len(values):
        return
    # The old job still needs this chunk, and the input may have changed since it was compared.
    if kept > 0 and digest(values[:kept]) != Fingerprint.parse(old.fingerprints[name]).last:
        raise InputError("The series changed while it was being read.")
    root.write(name, start, values)


def _carry_over(join: Join, old: StoredArrays, folder: Folder, block: int) -> str | RowCounts:
    """The task. It returns the name of an old block's working chunk, or findings if no new row reaches it.

    The root arrays cannot serve in its place, since a kill can come between two of their final writes.
    """
    rows = join.tiling.rows_of(block)
    partials = from_arrays(join, old.read(list(join.layout.outputs), rows.start, min(rows.stop, join.known)))
    if block < join.tiling.blocks_finished(0):
        return RowCounts.of_block(join, ZarrArrays(folder, join.layout), block, partials[0])
    whole = tuple(padded(side, 0, len(rows)) for side in partials)
    return write_chunk(folder, block, "carried", list(to_arrays(join, whole).values()))
