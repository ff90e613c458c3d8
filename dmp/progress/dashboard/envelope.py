"""The envelope of the profile so far, read in the client a little at a time."""

from collections.abc import Callable, Hashable, Iterator
from time import monotonic
from typing import NamedTuple

from dmp.plot.extremes import Extremes, Floats, Integers

BINS = 512
# Reading takes this share of one thread's time, and can save up so many seconds of it.
DUTY, MOST_SECONDS = 0.05, 0.2
# A job that is over may be followed at once by its process's exit, so it gets this many in one go.
LAST_SECONDS = 3.0


class Envelope(NamedTuple):
    """The least and greatest distance in bins of rows, which begin at `starts`. NaN where there is none.

    It `is_final` once all of it has been read from a job that is over.
    """

    starts: Integers
    low: Floats
    high: Floats
    is_final: bool = False


class EnvelopeReader:
    """Sweeps the rows in turn, and sweeps again when they have changed. Each stretch shows its last sweep.

    `read` gives the distances of a range of rows, shaped (row, 1). `chunk` is how many it is asked for.
    """

    def __init__(self, rows: int, chunk: int, read: Callable[[int, int], Floats]) -> None:
        self._rows, self._chunk, self._read = range(rows), chunk, read
        blank = Extremes(self._rows, BINS)
        self.envelope = Envelope(blank.starts, blank.low[:, 0], blank.high[:, 0])
        self._sweep: Iterator[bool] | None = None
        self._version: Hashable = None
        self._seconds, self._paid = MOST_SECONDS, monotonic()

    def advance(self, version: Hashable, *, is_last: bool = False) -> bool:
        """Read for as long as is allowed. Returns whether the envelope is that of this version."""
        now = monotonic()
        self._seconds = min(self._seconds + DUTY * (now - self._paid), MOST_SECONDS)
        if is_last and version != self._version:
            self._sweep, self._seconds = None, LAST_SECONDS
        while (self._sweep or version != self._version) and monotonic() - now < self._seconds:
            if self._sweep is None:
                self._sweep, self._version = self._steps(), version
            if not next(self._sweep, False):
                self._sweep = None
        self._paid = monotonic()
        self._seconds -= self._paid - now
        is_current = self._sweep is None and version == self._version
        self.envelope = self.envelope._replace(is_final=is_last and is_current)
        return is_current

    def _steps(self) -> Iterator[bool]:
        found = Extremes(self._rows, BINS)
        for start in self._rows[:: self._chunk]:
            stop = min(start + self._chunk, len(self._rows))
            found.add(start, self._read(start, stop))
            whole = slice(None if stop == len(self._rows) else stop // found.width)
            self.envelope.low[whole], self.envelope.high[whole] = found.low[whole, 0], found.high[whole, 0]
            yield True
