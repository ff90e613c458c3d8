"""What an engine tells of its work."""

from typing import NamedTuple, Protocol


class Look(NamedTuple):
    """The recall of an approximate profile, after so many iterations and seconds of work.

    `bound` is a one-sided 95% lower bound, which holds over all the looks of a job together.
    """

    iterations: int
    seconds: float
    estimate: float
    bound: float


class Observer(Protocol):
    def start(self, skipped: int) -> None:
        """Tiles begin, after this many pairs that are committed."""

    def add(self, pairs: int) -> None:
        """A tile has finished. Any thread may say so."""

    def look(self, look: Look, fraction: float) -> None:
        """A round of trees is committed, and about this fraction of the job is done."""

    def tell(self, message: str) -> None:
        """The job takes another course than was asked for."""
