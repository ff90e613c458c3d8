"""Which workers cannot reach each other, though the scheduler hears from both.

Dask would try for ever to move an input between two such workers. So when a task has waited a while for one,
its worker is told to call the input's holder, again and again until that answers. A slow transfer does not
hold such a call up. While it stays unanswered the link is cut, and the job does without one of the two.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from dask.typing import Key

from ..internals import SchedulerState, WorkerState

# How often the workers' tasks are looked at. Only those that were there last time have waited.
LOOK_SECONDS = 1.0
# A link is cut once a call has had no answer for so long, and for a few heartbeats more.
ANSWER_SECONDS, ANSWER_HEARTBEATS = 2.0, 4
# A worker that has missed so many may have stalled, which is no fault of the link.
MISSED_HEARTBEATS = 3
RETRY_SECONDS = 1.0


@dataclass
class _Call:
    """From one worker to another. It has `waited` so many seconds since either was last silent."""

    answered: asyncio.Task[None]
    waited: float = 0.0
    is_cut: bool = False


class Links:
    """`left_out` has workers without which no link is cut, each with one that it is cut off from."""

    def __init__(self, state: SchedulerState) -> None:
        self._state = state
        self._calls: dict[tuple[str, str], _Call] = {}
        self._assigned: set[Key] = set()
        self._looked = self._reviewed = 0.0
        self.left_out: dict[str, str] = {}

    def review(self, workers: Mapping[str, WorkerState], tasks: Collection[Key], now: float) -> None:
        """`workers` are those that the job could otherwise use."""
        # A client or a scheduler that has stalled saw nothing of the meantime.
        elapsed, self._reviewed = min(now - self._reviewed, 1.0), now
        heartbeat = self._state.heartbeat_seconds
        heard = {a for a, worker in workers.items() if worker.silence < MISSED_HEARTBEATS * heartbeat}
        self._calls = {pair: call for pair, call in self._calls.items() if not call.answered.done()}
        for pair, call in self._calls.items():
            call.waited = call.waited + elapsed if heard.issuperset(pair) else 0.0
            call.is_cut |= call.waited > ANSWER_SECONDS + ANSWER_HEARTBEATS * heartbeat
        if now - self._looked > LOOK_SECONDS:
            self._looked = now
            self._look(workers, tasks)
        cuts = [pair for pair, call in self._calls.items() if call.is_cut and workers.keys() >= set(pair)]
        self.left_out = fewest_left_out(cuts)

    def forget(self, address: str) -> None:
        self.left_out.pop(address, None)
        for pair in [pair for pair in self._calls if address in pair]:
            self._calls.pop(pair).answered.cancel()

    def close(self) -> None:
        for call in self._calls.values():
            call.answered.cancel()

    def _look(self, workers: Collection[str], tasks: Collection[Key]) -> None:
        """One new call for each worker at most, or in a busy shuffle all would call all."""
        before, self._assigned = self._assigned, set()
        for address in workers:
            assigned = {key for key in self._state.assigned_to(address) if key in tasks}
            self._assigned |= assigned
            for holder in self._state.holders_of_inputs(address, assigned & before):
                if (address, holder) not in self._calls:
                    self._calls[address, holder] = _Call(asyncio.create_task(self._call(address, holder)))
                    break

    async def _call(self, address: str, peer: str) -> None:
        while True:
            with suppress(OSError):
                if await self._state.reaches(address, peer):
                    return
            await asyncio.sleep(RETRY_SECONDS)


def fewest_left_out(cuts: Collection[tuple[str, str]]) -> dict[str, str]:
    """Greedily, keeping first the workers with the fewest cuts. Each comes with a kept one that it lacks."""
    peers: dict[str, set[str]] = defaultdict(set)
    for one, other in cuts:
        peers[one].add(other)
        peers[other].add(one)
    left_out: dict[str, str] = {}
    for address in sorted(peers, key=lambda address: (len(peers[address]), address)):
        if address not in left_out:
            left_out |= dict.fromkeys(peers[address], address)
    return left_out
