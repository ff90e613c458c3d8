"""What the explorer is given: profiles with their overviews, and findings on request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from dmp.plot.overview import Overview
from dmp.plot.track import Flag

# What can be listed, and how many of each at first.
KINDS = {"discords": 10, "motifs": 10, "families": 3, "regimes": 3, "matches": 20}
MAX_COUNT = 500


class Listed(NamedTuple):
    """A line of the table. Its first flag is where it leads, and `row` is picked there.

    It is shown over `neighbor`, or else over its nearest.
    """

    cells: Mapping[str, Any]
    flags: Sequence[Flag]
    row: int | None = None
    neighbor: int | None = None


@dataclass(frozen=True)
class Query:
    """Findings of a `kind`. Matches are those of the points in `shape`, in the `columns`."""

    kind: str
    count: int
    size: int | None = None
    shape: range = range(0)
    columns: tuple[int, ...] = ()


class Listing(NamedTuple):
    """`words` has the warnings, or why there are no lines."""

    lines: Sequence[Listed]
    words: str = ""


class Explored(Protocol):
    """One profile, as it was at one moment. `notes` say what to make of it."""

    @property
    def overview(self) -> Overview: ...

    @property
    def notes(self) -> str: ...

    def listed(self, query: Query) -> Listing:
        """This may take long."""


class Source(Protocol):
    """A profile for each of `windows`. A `fault` says why they can no longer be followed."""

    title: str
    windows: list[int]
    fault: str

    def version(self) -> int:
        """It changes whenever a profile has moved on, or the fault has changed."""

    def at(self, window: int) -> Explored:
        """The first call for a window reads all of its profile."""
