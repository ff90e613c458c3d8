"""The tree engine, as a job sees it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from dmp.engines.base import Engine
from dmp.engines.destinations.base import Destination, Record
from dmp.engines.devices import Devices
from dmp.engines.trees.options import Trees
from dmp.engines.trees.record import SearchRecord
from dmp.engines.trees.run import TreeRun
from dmp.engines.trees.spans import search_bytes, span_bytes
from dmp.errors import InputError
from dmp.model.join import Join
from dmp.progress import RecallEstimate, Tracker


class TreeEngine(Engine):
    """Compares the pairs that randomized trees propose. Its record is a `SearchRecord`, as JSON."""

    name, options_type = "trees", Trees

    def __init__(self, options: Trees) -> None:
        self._options = options

    @classmethod
    def restore(cls, parameters: Mapping[str, Any], record: Record | None) -> Self:
        return cls(SearchRecord.from_json(record).trees if record else Trees(seed=parameters["seed"]))

    def run(self, destination: Destination, devices: Devices, tracker: Tracker) -> None:
        TreeRun(self._search(destination.record), destination, devices, tracker).finish()

    @property
    def parameters(self) -> dict[str, Any]:
        return super().parameters | {"seed": self._options.seed}

    def check(self, join: Join) -> None:
        unsupported = {
            f"a series of {join.dimensions} dimensions": join.dimensions > 1,
            "history": join.rules.history is not None,
            "sides": join.layout.sides,
        }
        for name, is_asked in unsupported.items():
            if is_asked:
                raise InputError(f"The tree engine does not support {name}; use the exact engine for that.")

    def memory(self, join: Join) -> tuple[int, int]:
        return span_bytes(join), search_bytes(join, self._options)

    def first_record(self) -> Record:
        return self._search(None).to_json()

    def can_improve(self, record: Record | None) -> bool:
        """This run's limits may be further than those of the last."""
        return not self._search(record).is_over

    def recall(self, record: Record | None) -> RecallEstimate:
        return self._search(record).last

    def _search(self, record: Record | None) -> SearchRecord:
        """As far as it has got, with the limits and shapes of this run."""
        return (
            replace(SearchRecord.from_json(record), trees=self._options)
            if record
            else SearchRecord(self._options)
        )
