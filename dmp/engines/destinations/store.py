"""A job with a store: tasks read the series from it and merge their partials into it."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import PurePath

from dmp.cluster.checks import SeesStore
from dmp.engines.base import Engine
from dmp.engines.destinations.base import Destination, Record
from dmp.engines.destinations.checking import check_store, read_each
from dmp.engines.destinations.counts import RowCounts, constant_warnings
from dmp.engines.destinations.repair import recompute, restore_inputs
from dmp.engines.destinations.staging import Staging
from dmp.errors import StoreError
from dmp.graphs.executors import Executor
from dmp.io import Series
from dmp.model.join import Join
from dmp.model.layout import Arrays
from dmp.model.partials import Partials, from_arrays, merge_partials, to_arrays
from dmp.store.checked import DamageError
from dmp.store.chunks import ZarrArrays
from dmp.store.damage import Damage
from dmp.store.folder import Folder
from dmp.store.header import Header, read_header
from dmp.store.identity import check_same_job, is_identical, label_warnings
from dmp.store.reader import StoredArrays
from dmp.store.work import Ledger, read_chunk, read_ledger, write_chunk
from dmp.store.writer import Writer, tidy

logger = logging.getLogger("dmp")


class InStore(Destination):
    """Keeps a job in a store. With no `inputs`, the series are those that the store holds."""

    def __init__(
        self, join: Join, engine: Engine, inputs: Mapping[str, Series], folder: Folder, *, overwrite: bool
    ) -> None:
        super().__init__(join, engine.first_record())
        self._engine = engine
        self._staging = Staging(inputs, join.layout)
        self._folder, self._overwrite = folder, overwrite
        self._writer: Writer | None = None
        self._ledger = Ledger(recall=self.record)
        self._header = read_header(folder)
        if overwrite:
            self._staging.check_outside(folder)

    @property
    def name(self) -> str:
        return PurePath(str(self._folder)).name

    @property
    def prepares_slowly(self) -> bool:
        return self._staging.in_tasks

    @property
    def needs_workers(self) -> bool:
        return self._overwrite or self._header is None or self._has_work(self._header)

    def prepare(self, executor: Executor) -> None:
        wanted = self._wanted(executor)
        stored = self._same_job(self._header, wanted)
        if stored is None or self._has_work(stored):
            stored = self._claim(executor, wanted)
        elif damage := check_store(executor, self._folder, stored, self._ledger):
            stored = self._claim(executor, wanted, damage)
        else:
            tidy(self._folder, stored)
        self._take_up(stored)
        if stored.state == "stream":  # It keeps no counts.
            self.findings = self._count_findings(executor, stored)
        self.warnings += label_warnings(self._folder, stored, wanted)
        self.warnings += constant_warnings(self.join, tuple(wanted.findings["constant_dimensions"]))

    def _take_up(self, stored: Header) -> None:
        """The tiling on record stands, whatever this run would have chosen."""
        complete = not self._has_work(stored)
        self._header, self.join = stored, replace(self.join, layout=stored.layout, known=stored.known)
        self.record = stored.recall if stored.state == "complete" else self._ledger.recall
        self.position = self.join.tiling.count if complete else self._ledger.tiles
        self.findings = RowCounts.restore(stored.findings if complete else self._ledger.findings)

    def inputs_for_tasks(self, executor: Executor) -> Callable[[], Arrays]:
        return partial(ZarrArrays, self._folder, self.join.layout)

    def merger(self, block: int, position: int) -> Callable[[Partials], str | RowCounts]:
        assert self._writer
        previous = self._ledger.chunks.get(block)
        return partial(_merge_into_store, self.join, self._writer.folder, block, position, previous)

    def commit(self, position: int, merged: Mapping[int, str | RowCounts]) -> None:
        assert self._writer
        chunks = dict(self._ledger.chunks)
        for block, result in merged.items():
            if isinstance(result, RowCounts):
                chunks.pop(block, None)
                self.findings += result
            else:
                chunks[block] = result
        blocks = self.join.tiling.blocks_finished(position)
        self._ledger = Ledger(position, blocks, chunks, asdict(self.findings), self._ledger.recall)
        self._writer.commit(self._ledger)
        self.position = position

    def reader(self, rows: range) -> Callable[[], Partials]:
        assert self._header
        return partial(_read_rows, self.join, StoredArrays(self._folder, self._header), rows)

    def saver(self, block: int, stage: str) -> Callable[[Partials], str]:
        assert self._writer
        return partial(_save_block, self.join, self._writer.folder, block, stage)

    def checkpoint(self, saved: Mapping[int, str], record: Record) -> None:
        assert self._writer
        assert self._header
        if saved:  # These open the blocks that an earlier run had made final.
            self._ledger, self.position, self.findings = Ledger(chunks=dict(saved)), 0, RowCounts()
        self._ledger = replace(self._ledger, recall=record)
        if self._header.state == "complete":
            self._header = self._writer.reopen(self._ledger)
        else:
            self._writer.commit(self._ledger)
        self.record = record

    def complete(self) -> None:
        if self._writer and self._header and self._header.state == "running":
            self._header = self._writer.complete(asdict(self.findings), self._ledger.recall)

    def snapshot(self) -> tuple[Arrays, bool]:
        assert self._header
        return StoredArrays.open(self._folder, self._header), self._header.state != "running"

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _has_work(self, stored: Header) -> bool:
        return stored.state == "running" or (
            stored.state == "complete" and self._engine.can_improve(stored.recall)
        )

    def _wanted(self, executor: Executor) -> Header:
        """The header that this job would give a new store."""
        if not self._staging.inputs:
            assert self._header
            return self._header
        may_be_done = self._header is not None and not self._has_work(self._header)
        found = self._staging.survey(executor, in_client=may_be_done and not executor.threads())
        return Header.new(self.join.parameters, self.join.layout, found.fingerprints, found.constant)

    def _same_job(self, stored: Header | None, wanted: Header) -> Header | None:
        """The store's header, unless there is nothing in it to keep."""
        if stored is None:
            return None
        if self._overwrite:
            # The command that was interrupted must resume when it is run again, whatever its flags.
            return stored if is_identical(stored, wanted) else None
        check_same_job(self._folder, stored, wanted)
        return stored

    def _count_findings(self, executor: Executor, stored: Header) -> RowCounts:
        count = partial(_findings_in, self.join, StoredArrays(self._folder, stored))
        counted = read_each(
            executor, "count-findings", self._folder, stored, count, range(self.join.tiling.blocks)
        )
        return sum((found for _, found in counted), RowCounts())

    def _claim(self, executor: Executor, wanted: Header, damage: Damage | None = None) -> Header:
        """`damage` is what has been found already, in the store as it was at the first look."""
        self._folder.check_room(wanted.layout.stored_bytes)
        self._writer = writer = Writer(self._folder)
        executor.require(SeesStore(str(self._folder), writer.folder.holds_lease))
        # Another writer may have come and gone since the first look.
        stored = self._same_job(read_header(self._folder), wanted)
        if stored and stored.state != "running":
            return self._repaired(
                executor, writer, stored, wanted, damage if stored == self._header else None
            )
        try:
            ledger = stored and read_ledger(self._folder)
        except DamageError:  # Nothing else tells what is committed.
            ledger = None
        if stored and ledger:
            self._ledger = ledger
            return self._repaired(executor, writer, stored, wanted, None)
        self._stage(executor, writer, wanted)
        return wanted

    def _repaired(
        self, executor: Executor, writer: Writer, stored: Header, wanted: Header, damage: Damage | None
    ) -> Header:
        damage = damage or check_store(executor, self._folder, stored, self._ledger)
        if damage.inputs:
            if not self._staging.inputs or wanted.fingerprints != stored.fingerprints:
                raise next(iter(damage.inputs.values()))
            restore_inputs(executor, writer.folder, stored, self._staging, damage)
        if damage.blocks and (record := self._engine.first_record()):
            logger.warning("The store %s is damaged, so its search begins again.", self._folder)
            self._ledger = Ledger(recall=record)
            stored = writer.reopen(self._ledger)
        elif damage.blocks:
            logger.warning(
                "The store %s is damaged, so %d of its blocks are computed again.",
                self._folder,
                len(damage.blocks),
            )
            recompute(executor, writer.folder, stored, self._ledger, damage.blocks)
        writer.restore_metadata()
        return stored

    def _stage(self, executor: Executor, writer: Writer, header: Header) -> None:
        if not self._staging.inputs:
            raise StoreError(
                f"The job in {self._folder} stopped before its series was stored, so start the join again."
            )
        self._staging.check_outside(self._folder)
        writer.begin(header)
        self._staging.copy(executor, ZarrArrays(writer.folder, header.layout).write, header.fingerprints)
        writer.commit(self._ledger)


def stored_record(folder: Folder, header: Header) -> Record | None:
    """The engine's, as far as the job has got."""
    ledger = read_ledger(folder) if header.state == "running" else None
    return ledger.recall if ledger else header.recall


def _findings_in(join: Join, arrays: Arrays, block: int) -> RowCounts:
    rows = join.tiling.rows_of(block)
    (final,) = from_arrays(join, arrays.read(["distance", "index"], rows.start, rows.stop))
    return RowCounts.of_block(join, arrays, block, final)


def _read_rows(join: Join, arrays: Arrays, rows: range) -> Partials:
    return from_arrays(join, arrays.read(list(join.layout.outputs), rows.start, rows.stop))


def _save_block(join: Join, folder: Folder, block: int, stage: str, partials: Partials) -> str:
    return write_chunk(folder, block, stage, list(to_arrays(join, partials).values()))


def _merge_into_store(
    join: Join, folder: Folder, block: int, position: int, previous: str | None, partials: Partials
) -> str | RowCounts:
    """The task. It returns the name of the new working chunk, or findings if the block is final."""
    if previous:
        partials = merge_partials(from_arrays(join, read_chunk(folder, previous)), partials)
    arrays = to_arrays(join, partials)
    if block >= join.tiling.blocks_finished(position):
        return write_chunk(folder, block, position, list(arrays.values()))
    # A kill between these writes tears nothing: the ledger names `previous` until the wave is committed.
    root = ZarrArrays(folder, join.layout)
    for name, array in arrays.items():
        root.write(name, block * join.layout.tile, array)
    return RowCounts.of_block(join, root, block, partials[0])
