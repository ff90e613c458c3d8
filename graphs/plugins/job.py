"""One job as the scheduler knows it: its tasks, and the workers that may run them."""

import asyncio
import pickle
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import ClassVar

from dask.typing import Key

from ..executors.base import Worker, action_and_token
from ..internals import SchedulerState, WorkerState
from .admission import Admission
from .fairness import Clock
from .links import Links
from .stragglers import Stragglers

# Once one worker has passed its checks, the others are waited for so long. They can still join later.
ANSWER_SECONDS = 1.0
# With none passed, a worker is waited for until it has been silent for so long.
SILENT_SECONDS = 2.5
# A job whose client has not asked for news for so long has stalled, and needs no workers.
STALLED_CLIENT_SECONDS = 60.0
_WHY = {"stalled": "has stopped answering", "slow": "is holding the job up"}


@dataclass(frozen=True)
class News:
    """What a job's client is told. `lost` has the results that will not come, and whether a worker died."""

    GONE: ClassVar[str] = "The cluster was closed, restarted or lost before the job finished."

    workers: list[Worker] = field(default_factory=list)
    leaves_workers_out: bool = False
    lost: Mapping[Key, bool] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    fault: str | None = None

    def encode(self) -> bytes:
        return pickle.dumps(self)

    @staticmethod
    def decode(encoded: bytes) -> "News":
        news: News = pickle.loads(encoded)
        return news


class ScheduledJob:
    """While any worker is unchecked or left out, every task of the job is restricted to the rest.

    `fault` stops the job, if anything sets it.
    """

    def __init__(self, state: SchedulerState, client: str, on_verdict: Callable[[str], None]) -> None:
        self._state, self.client = state, client
        self.admission, self.stragglers, self.clock = Admission(state, on_verdict), Stragglers(), Clock()
        self.links = Links(state)
        self.tasks: set[Key] = set()
        self.fault: str | None = None
        self._allowed: set[str] | None = None
        self._has_had_workers = False
        self._unanswering: set[str] = set()
        self._warned: set[str] = set()
        self._work: float | None = None
        self._heard = monotonic()

    @property
    def work_left(self) -> float | None:
        return self._work if monotonic() - self._heard < STALLED_CLIENT_SECONDS else None

    def left_out(self) -> dict[str, str]:
        """Each worker that is, with the reason as the rest of a sentence."""
        verdicts = self.admission.verdicts
        silent = dict.fromkeys(self._unanswering - verdicts.keys(), _WHY["stalled"])
        stragglers = {address: _WHY[why] for address, why in self.stragglers.left_out.items()}
        cut_off = {address: f"is cut off from {peer}" for address, peer in self.links.left_out.items()}
        unfit = {address: fault for address, (fault, _) in verdicts.items() if fault}
        return silent | stragglers | cut_off | unfit

    def add_task(self, key: Key) -> None:
        self.tasks.add(key)
        if self._allowed is not None:
            self._restrict(key)

    async def require(self, checks: Sequence[bytes], probe: bytes | None) -> None:
        self.admission.require(checks, probe)
        self._has_had_workers, began, verdicts = False, monotonic(), self.admission.verdicts
        self.confine()
        while True:
            workers, waited = self._state.workers(), monotonic() - began
            has_fit = any(map(self.admission.is_fit, workers))
            self._note_unanswering(workers, ANSWER_SECONDS if has_fit else SILENT_SECONDS)
            if workers.keys() <= verdicts.keys() | self._unanswering or (has_fit and waited > ANSWER_SECONDS):
                return
            await asyncio.sleep(min(max(waited / 10, 0.002), 0.05))

    def news(self, work: float | None) -> News:
        self._heard, self._work = monotonic(), self._work if work is None else work
        workers, verdicts = self._state.workers(), self.admission.verdicts
        self._note_unanswering(workers, SILENT_SECONDS)
        fit = {a: worker for a, worker in workers.items() if self.admission.is_fit(a) and not worker.is_new}
        self.stragglers.review(fit, self._running(fit), self._state.heartbeat_seconds, monotonic())
        prompt = {a: worker for a, worker in fit.items() if a not in self.stragglers.left_out}
        self.links.review(prompt, self.tasks, monotonic())
        self.confine()
        left_out = self.left_out()
        usable = [
            Worker(a, fit[a].threads, verdicts[a].gpu) for a in fit if fit[a].is_running and a not in left_out
        ]
        self._has_had_workers |= any(map(self.admission.is_fit, workers))
        if not self._has_had_workers and workers and workers.keys() <= verdicts.keys():
            self.fault = self.fault or "The worker {} {}.".format(*next(iter(left_out.items())))
        warnings = self._new_warnings(left_out) if self._has_had_workers else []
        lost = self._lost(workers, {worker.process for worker in usable})
        return News(sorted(usable), self._allowed is not None, lost, warnings, self.fault)

    def confine(self, starting: str | None = None) -> None:
        """Restrict the tasks anew, if the workers have changed. One may be `starting` to take tasks."""
        present = {a for a, worker in self._state.workers().items() if not worker.is_new or a == starting}
        good = {a for a in present if self.admission.is_fit(a)} - self._dropped
        if (allowed := None if good == present else good) != self._allowed:
            self._allowed = allowed
            for key in self.tasks:
                self._restrict(key)
            self._state.place_again(self.tasks)

    @property
    def _dropped(self) -> set[str]:
        """The fit workers that are left out. They may still have tasks and results of the job."""
        return self.stragglers.left_out.keys() | self.links.left_out.keys()

    def _restrict(self, key: Key) -> None:
        named, strict = self._state.placement(key)
        if self._allowed is None:
            self._state.restrict(key, named or None, strict=strict)
        else:
            among = named & self._allowed
            self._state.restrict(key, among if among or strict else self._allowed, strict=True)

    def _note_unanswering(self, workers: Mapping[str, WorkerState], seconds: float) -> None:
        limit = max(seconds, 2 * self._state.heartbeat_seconds)
        self._unanswering &= workers.keys() - self.admission.verdicts.keys()
        self._unanswering |= {
            a for a, worker in workers.items() if worker.silence > limit and a not in self.admission.verdicts
        }

    def _running(self, workers: Mapping[str, WorkerState]) -> dict[str, dict[str, float]]:
        running: dict[str, dict[str, float]] = defaultdict(dict)
        for address in workers:
            for key, seconds in self._state.assigned_to(address).items():
                if key in self.tasks:
                    action = action_and_token(key)[0]
                    running[address][action] = max(running[address].get(action, 0.0), seconds)
        return running

    def _new_warnings(self, left_out: Mapping[str, str]) -> list[str]:
        new = [address for address in left_out if address not in self._warned]
        self._warned.update(new)
        return [f"The worker {address} {left_out[address]}. The job goes on without it." for address in new]

    def _lost(self, workers: Mapping[str, WorkerState], usable: set[str]) -> dict[Key, bool]:
        """Dask would wait for a straggler for minutes, and for a task's only worker for ever."""
        state, stranded, movable = self._state, [], []
        dead: list[Key] = []
        for address in self._dropped:
            stranded += [
                key for key in (*state.assigned_to(address), *state.held_by(address)) if key in self.tasks
            ]
        for key in self.tasks.intersection(state.without_worker()):
            named, strict = state.placement(key)
            if strict and not named & usable:
                (stranded if named & workers.keys() else dead).append(key)
            elif usable:  # Once it has found no worker at all, Dask waits for the one that it only prefers.
                movable.append(key)
        state.place_again(movable)
        return dict.fromkeys(state.with_dependents(stranded), False) | dict.fromkeys(
            state.with_dependents(dead), True
        )
