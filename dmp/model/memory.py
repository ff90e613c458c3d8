"""The arrays of a job that has no store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dmp.model.layout import Array


@dataclass(frozen=True)
class MemoryArrays:
    arrays: Mapping[str, Array]

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        views = [self.arrays[name][start:stop] for name in names]
        for view in views:
            view.flags.writeable = False
        return views
