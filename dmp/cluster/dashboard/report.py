"""What a client tells the scheduler of a job."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dmp.graphs.stream import Extension
from dmp.graphs.tiling import Tiling
from dmp.plot.cards import card
from dmp.plot.extremes import Floats, Integers

State = Literal["preparing", "running", "complete", "cancelled", "failed", "lost with its client"]


class Envelope(NamedTuple):
    """The least and greatest distance in bins of rows, which begin at `starts`. NaN where there is none."""

    starts: Integers
    low: Floats
    high: Floats


class Recall(NamedTuple):
    seconds: float
    estimate: float
    bound: float


@dataclass(frozen=True)
class Report:
    """`position` counts the committed tiles of `tiling`, which is None until the job has settled on one."""

    name: str
    caption: str
    state: State
    fraction: float
    facts: Mapping[str, str]
    tiling: Tiling | None
    position: int
    recalls: tuple[Recall, ...] = ()
    target_recall: float | None = None
    runs_trees: bool = False

    @property
    def is_over(self) -> bool:
        return self.state not in ("preparing", "running")

    @property
    def is_segment(self) -> bool:
        """Of a stream, which has a page of its own for its profile, and no whole matrix to map."""
        return isinstance(self.tiling, Extension)

    def html(self, state: str | None = None) -> str:
        facts = {"state": state or self.state, **self.facts}
        return card(self.name, facts, caption=self.caption, fraction=self.fraction)


class Letter(NamedTuple):
    """A report on its way. `token` ends the names of the job's tasks."""

    token: str
    client: str
    report: Report
    profile: Envelope | None
