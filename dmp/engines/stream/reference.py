"""The second series of a stream with `against`. It never changes, so neither does a row once it is found."""

from dataclasses import dataclass
from typing import Self

from dmp.engines.destinations.memory import load
from dmp.io import Series
from dmp.model.layout import Array, Layout


@dataclass(frozen=True)
class Reference:
    """Its `arrays` and their `fingerprints`, by name. Both are empty in a self-join."""

    arrays: dict[str, Array]
    fingerprints: dict[str, str]

    @classmethod
    def of(cls, series: Series | None, layout: Layout) -> Self:
        arrays, found = load({"against": series} if series else {}, layout)
        return cls(arrays, dict(found.fingerprints))
