"""Which workers hold a job up: those that have stalled, and those that are far slower than the others.

A worker is late while a task takes it several times what that action takes any other. That does no harm as
long as the others have work. So its delay grows only by the share of them that are idle, and it is left out
once that adds up. It is tried again later, since the cause is often somebody else's task.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..internals import WorkerState

# A worker has stalled if it has missed so many heartbeats, and a little more, while another has missed none.
MISSED_HEARTBEATS, SLACK_SECONDS = 3, 1.0
LATE_FACTOR = 4
# The delay that is put up with, and more while few tasks have been timed, since tasks differ too.
DELAY_SECONDS, FIRST_DELAY_SECONDS = 1.5, 20.0
# Delay is forgiven at this rate, so that chance does not add up over a long job.
FORGIVENESS = 0.05
# How long a worker is left out the first time. It doubles each time.
BAN_SECONDS = {"stalled": 5.0, "slow": 30.0}


@dataclass
class _Record:
    """One worker's. `longest` has its recent longest task of each action, halved by each later one."""

    longest: dict[str, float] = field(default_factory=dict)
    progressed: float | None = None
    was_silent: bool = False
    delay: float = 0.0
    bans: int = 0
    banned_until: float = 0.0


class Stragglers:
    """`left_out` says why each of them is: "stalled" or "slow". Times are seconds, by any one clock."""

    def __init__(self) -> None:
        self.left_out: dict[str, str] = {}
        self._records: dict[str, _Record] = defaultdict(_Record)
        self._timed = self._slow = 0
        self._reviewed: float | None = None

    def finish(self, address: str, action: str, seconds: float, now: float) -> None:
        record = self._records[address]
        record.longest[action] = max(record.longest.get(action, 0.0) / 2, seconds)
        record.progressed, self._timed = now, self._timed + 1

    def forget(self, address: str) -> None:
        self._records.pop(address, None)
        self.left_out.pop(address, None)

    def review(
        self,
        workers: Mapping[str, WorkerState],
        tasks: Mapping[str, Mapping[str, float]],
        heartbeat: float,
        now: float,
    ) -> None:
        """`workers` are the fit ones. `tasks` has each one's actions, with the longest that one has run."""
        # A client that has stalled saw nothing of the meantime.
        elapsed, self._reviewed = min(now - (self._reviewed or now), 1.0), now
        # Against the others, since a scheduler that has stalled has heard from none.
        heard = min((worker.silence for worker in workers.values()), default=0.0)
        silent = {
            a for a, w in workers.items() if w.silence - heard > MISSED_HEARTBEATS * heartbeat + SLACK_SECONDS
        }
        has_others = any(address not in self.left_out for address in workers)
        for address in [address for address in self.left_out if address not in silent]:
            if now > self._records[address].banned_until or not has_others:
                del self.left_out[address]
        active = [address for address in workers if address not in self.left_out]
        idle = sum(workers[address].is_idle for address in active) / max(len(active) - 1, 1)
        usual = self._two_longest(active)
        for address in active:
            record = self._records[address]
            is_late = self._is_late(address, tasks.get(address, {}), usual, now)
            record.delay = max(record.delay + elapsed * (idle if is_late else -FORGIVENESS), 0.0)
            # Twice in a row, since the scheduler may still be reading a backlog of heartbeats.
            if address in silent and record.was_silent:
                self._leave_out(address, "stalled", workers, now)
            elif record.delay > self._patience:
                self._leave_out(address, "slow", workers, now)
            record.was_silent = address in silent

    @property
    def _patience(self) -> float:
        """It doubles, or a task that is long on any worker would be moved for ever."""
        return (DELAY_SECONDS + FIRST_DELAY_SECONDS / max(self._timed, 1)) * 2.0**self._slow

    def _two_longest(self, addresses: list[str]) -> dict[str, list[tuple[float, str]]]:
        """For each action, so that any worker can be compared with the slowest of the others."""
        usual: dict[str, list[tuple[float, str]]] = defaultdict(list)
        for address in addresses:
            for action, seconds in self._records[address].longest.items():
                usual[action] = sorted([*usual[action], (seconds, address)], reverse=True)[:2]
        return usual

    def _is_late(
        self,
        address: str,
        running: Mapping[str, float],
        usual: Mapping[str, list[tuple[float, str]]],
        now: float,
    ) -> bool:
        record = self._records[address]
        record.progressed = (record.progressed or now) if running else None
        limits = {}
        for action in running:
            others = [seconds for seconds, other in usual[action] if other != address]
            limits[action] = LATE_FACTOR * others[0] if others else float("inf")
        # Its tasks may not be running at all, but waiting for a thread or for their inputs.
        is_blocked = record.progressed is not None and now - record.progressed > max(limits.values())
        return is_blocked or any(running[action] > limit for action, limit in limits.items())

    def _leave_out(self, address: str, why: str, workers: Mapping[str, WorkerState], now: float) -> None:
        if any(other != address and other not in self.left_out for other in workers):
            record = self._records[address]
            record.banned_until = now + BAN_SECONDS[why] * 2**record.bans
            record.bans, record.delay, record.progressed = record.bans + 1, 0.0, None
            self.left_out[address] = why
            self._slow += why == "slow"
