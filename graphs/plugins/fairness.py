"""Equal shares of a cluster for its jobs, whichever clients they come from.

Dask runs graphs in the order of their arrival, so a job would wait for every wave queued before its own,
and the job with the longest waves would get the most. This is start-time fair queueing (Goyal, Vin and Cheng,
1996) instead. Each job has a clock, of the thread-seconds that it has asked for. A task is stamped with
its job's clock, and the lowest stamp runs first.
"""

from dataclasses import dataclass, field

# The annotation of a task that is to take its turn.
IN_TURN = "dmp_in_turn"
# In place of a task's negated priority: behind Dask's default, so that other work is not held up.
RANK = 0.5
# What a kind of task is taken to cost until one has run. A new job therefore goes first for its first waves,
# which are all of a short one.
FIRST_GUESS_SECONDS = 1e-3


@dataclass
class Clock:
    """The thread-seconds that one job has asked for, and the mean `seconds` of each of its actions."""

    time: float = 0.0
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass
class FairQueue:
    """`now` is the latest stamp that has run. A job gets no credit for time when it asked for nothing."""

    now: float = 0.0

    def stamp(self, clock: Clock, action: str, priority: tuple[float, ...]) -> tuple[float, ...]:
        """The priority for a new task, in place of the one that Dask gave it."""
        stamp = max(clock.time, self.now)
        clock.time = stamp + clock.seconds.get(action, FIRST_GUESS_SECONDS)
        return RANK, stamp, priority[-1]

    def finish(self, clock: Clock, action: str, priority: tuple[float, ...], seconds: float) -> None:
        if priority[0] == RANK:
            self.now = max(self.now, priority[1])
            mean = clock.seconds.get(action, seconds)
            clock.seconds[action] = mean + (seconds - mean) / 8
