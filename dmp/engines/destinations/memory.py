"""A job with no store: the client keeps the series and the profile."""

from collections.abc import Callable, Mapping
from functools import partial
from threading import Lock

from dmp.engines.base import Engine
from dmp.engines.destinations.base import Destination, Record
from dmp.engines.destinations.counts import RowCounts, constant_warnings
from dmp.engines.destinations.survey import Survey, survey
from dmp.graphs.executors import Executor
from dmp.io import Series
from dmp.model.join import Join
from dmp.model.layout import TIME_OF, Array, Arrays, Layout, Spec
from dmp.model.memory import MemoryArrays
from dmp.model.partials import Partials, from_arrays, merge_partials, to_arrays


class InMemory(Destination):
    """Holds the series and the profile as arrays."""

    def __init__(self, join: Join, engine: Engine, inputs: Mapping[str, Series]) -> None:
        super().__init__(join, engine.first_record())
        self._sources = inputs
        self._inputs: dict[str, Array] = {}
        self._outputs = _allocate(join.layout.outputs)
        self._outputs_lock = Lock()
        self._complete = False
        self._shared: Callable[[], Arrays] | None = None

    def prepare(self, executor: Executor) -> None:
        self._inputs, found = load(self._sources, self.join.layout)
        self.warnings += constant_warnings(self.join, found.constant)

    def take_over(self, inputs: Mapping[str, Array], shared: Callable[[], Arrays]) -> None:
        """In place of `prepare`, where the series are loaded and shared already."""
        self._inputs, self._shared = dict(inputs), shared

    def inputs_for_tasks(self, executor: Executor) -> Callable[[], Arrays]:
        return self._shared or share(self._inputs, executor)

    def merger(self, block: int, position: int) -> Callable[[Partials], Partials]:
        return _to_client

    def commit(self, position: int, merged: Mapping[int, Partials]) -> None:
        join, tiling = self.join, self.join.tiling
        finished = tiling.blocks_finished(position)
        for block, partials in merged.items():
            rows = slice(block * tiling.side, (block + 1) * tiling.side)
            best = merge_partials(
                from_arrays(join, [array[rows] for array in self._outputs.values()]), partials
            )
            with self._outputs_lock:
                for name, array in to_arrays(join, best).items():
                    self._outputs[name][rows] = array
            if block < finished:
                self.findings += RowCounts.of_block(join, MemoryArrays(self._inputs), block, best[0])
        self.position = position

    def reader(self, rows: range) -> Callable[[], Partials]:
        arrays = [array[rows.start : rows.stop] for array in self._outputs.values()]
        return partial(from_arrays, self.join, arrays)

    def saver(self, block: int, stage: str) -> Callable[[Partials], Partials]:
        return _to_client

    def checkpoint(self, saved: Mapping[int, Partials], record: Record) -> None:
        self.commit(self.position, saved)
        self.record = record

    def complete(self) -> None:
        self._complete = True

    def snapshot(self) -> tuple[Arrays, bool]:
        if self._complete:
            return MemoryArrays(self._inputs | self._outputs), True
        with self._outputs_lock:
            copies = {name: array.copy() for name, array in self._outputs.items()}
        return MemoryArrays(self._inputs | copies), False

    def peek(self) -> Arrays:
        return MemoryArrays(self._outputs)

    def close(self) -> None:
        self._sources = {}


def load(inputs: Mapping[str, Series], layout: Layout) -> tuple[dict[str, Array], Survey]:
    """Read and check some series, into arrays by the layout's names."""
    arrays = _allocate({each: layout.inputs[each] for name in inputs for each in layout.inputs_of(name)})

    def save(name: str, start: int, values: Array) -> None:
        part = arrays[name][start : start + len(values)]
        part[:] = values.reshape(part.shape)

    return arrays, survey(inputs, layout, save)


def share(inputs: Mapping[str, Array], executor: Executor) -> Callable[[], Arrays]:
    """What tasks need of some loaded series."""
    needed = {name: array for name, array in inputs.items() if name not in TIME_OF.values()}
    return executor.share(MemoryArrays(needed)).get


def _allocate(specs: Mapping[str, Spec]) -> dict[str, Array]:
    return {name: spec.filled(spec.shape[0]) for name, spec in specs.items()}


def _to_client(partials: Partials) -> Partials:
    return partials
