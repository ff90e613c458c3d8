"""A job at one moment, as all who show it see it."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, NamedTuple

from dmp.graphs.shapes.tiling import Tiling
from dmp.plot.cards import card, compact

State = Literal["preparing", "running", "complete", "cancelled", "failed", "lost with its client"]


@dataclass(frozen=True)
class Progress:
    """Pairs of windows compared. `rate`, in pairs a second, counts only the work of this run.

    Trees compare few pairs, so theirs are an estimate of the share done. `recall` is their last estimate.
    """

    done: int
    total: int
    rate: float
    recall: float | None = None

    @property
    def fraction(self) -> float:
        return self.done / self.total if self.total else 1.0

    @property
    def seconds_left(self) -> float | None:
        """None until a tile has finished."""
        if self.done == self.total:
            return 0.0
        return (self.total - self.done) / self.rate if self.rate else None

    def __str__(self) -> str:
        pace = f"{self.rate:.2e} pairs/s" if self.recall is None else f"recall {self.recall:.1%}"
        return f"{self.fraction:4.0%}  {pace}  {_duration(self.seconds_left)} left"


class RecallEstimate(NamedTuple):
    """The recall of an approximate profile, after so many iterations and seconds of work.

    `bound` is a one-sided 95% lower bound, which holds over all the estimates of a job together.
    """

    iterations: int
    seconds: float
    estimate: float
    bound: float


@dataclass(frozen=True)
class Snapshot:
    """All that is shown of a job. `skipped` is the pairs that earlier runs did.

    `rows` is the length of its profile, if there is one to draw. `tiling` is None until it runs tiles, of
    which `position` counts the committed ones. While it `iterates`, it has estimates of recall instead.
    In a call of several steps, `progress` is of the current `step`, and unless it `counts_pairs` has no rate.
    """

    name: str
    caption: str
    progress: Progress
    state: State = "preparing"
    elapsed: float = 0.0
    skipped: int = 0
    rows: int | None = None
    tiling: Tiling | None = None
    position: int = 0
    iterates: bool = False
    recalls: tuple[RecallEstimate, ...] = ()
    target_recall: float | None = None
    step: str = "Joining"
    counts_pairs: bool = True

    @property
    def is_over(self) -> bool:
        return self.state not in ("preparing", "running")

    def __str__(self) -> str:
        if not self.is_over:
            return f"<dmp.Job: {str(self.progress).strip()}>"
        return f"<dmp.Job: {'complete' if self.state == 'complete' else 'stopped'}>"

    def line(self) -> str:
        """What stands beside a bar."""
        progress = self.progress
        return (
            str(progress)
            if self.counts_pairs
            else f"{progress.fraction:4.0%}  {_duration(progress.seconds_left)} left"
        )

    def html(self, stalled: str | None = None) -> str:
        """A job that is `stalled`, for the reason given, has no rate and no time left."""
        progress = self.progress
        facts = {"state": stalled or self.state} | ({"step": self.step} if self.step != Snapshot.step else {})
        facts |= {"done": f"{progress.fraction:.1%}"}
        if progress.recall is not None:
            facts["recall"] = f"{progress.recall:.1%}"
        elif self.counts_pairs and not self.iterates and not stalled:
            facts["mean pairs/s" if self.is_over else "pairs/s"] = compact(progress.rate)
        facts["elapsed"] = _duration(self.elapsed)
        if not self.is_over and not stalled:
            facts["time left"] = _duration(progress.seconds_left)
        return card(self.name, facts, caption=self.caption, fraction=progress.fraction)


def _duration(seconds: float | None) -> str:
    return "?" if seconds is None else str(timedelta(seconds=round(seconds)))
