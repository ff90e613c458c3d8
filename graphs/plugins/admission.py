"""Which workers are fit for a job. Each is checked apart from the others, before its first task."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cloudpickle  # type: ignore[import-untyped]

from ..internals import SchedulerState, WorkerState
from .checks import run_checks

RETRY_SECONDS = 1.0
# A worker is unfit once so many calls in a row have failed while its own heartbeats still came.
MOST_FAILED_CALLS = 2
UNREACHABLE = "cannot be reached from the scheduler; check its interface and any firewall"


class Verdict(NamedTuple):
    """`fault` is the rest of a sentence about an unfit worker. `gpu` is the number of a fit one's GPU."""

    fault: str | None
    gpu: int | None


class Admission:
    """The `verdicts` of the workers that have answered the latest checks. `on_verdict` is told of each."""

    def __init__(self, state: SchedulerState, on_verdict: Callable[[str], None]) -> None:
        self._state, self._on_verdict = state, on_verdict
        self._checks: list[bytes] = []
        self._probe: bytes | None = None
        self._asking: dict[str, asyncio.Task[None]] = {}
        self.verdicts: dict[str, Verdict] = {}

    def is_fit(self, address: str) -> bool:
        return address in self.verdicts and not self.verdicts[address].fault

    def require(self, checks: Sequence[bytes], probe: bytes | None) -> None:
        self._checks += checks
        self._probe = probe or self._probe
        for address in self._state.workers():
            self.check(address)

    def check(self, address: str) -> None:
        self.forget(address)
        self._asking[address] = asyncio.create_task(self._ask(address, self._state.worker(address)))

    def forget(self, address: str) -> None:
        self.verdicts.pop(address, None)
        if asking := self._asking.pop(address, None):
            asking.cancel()

    def close(self) -> None:
        for address in list(self._asking):
            self.forget(address)

    async def _ask(self, address: str, worker: WorkerState) -> None:
        facts = {"threads": worker.threads, "memory_limit": worker.memory_limit}
        failures = 0
        while address not in self.verdicts:
            try:
                answer = await self._state.run_on(address, _RUN_CHECKS, self._checks, self._probe, facts)
            except OSError:  # If it is silent too, it is stalled, or dead and soon to be removed.
                await asyncio.sleep(RETRY_SECONDS)
                is_heard = self._state.worker(address).silence < 2 * self._state.heartbeat_seconds
                if (failures := failures + 1 if is_heard else 0) == MOST_FAILED_CALLS:
                    self.verdicts[address] = Verdict(UNREACHABLE, None)
            except Exception as error:  # Such as another Python, which cannot load the function.
                self.verdicts[address] = Verdict(f"cannot be checked ({error})", None)
            else:
                self.verdicts[address] = Verdict(*answer)
        self._on_verdict(address)


_RUN_CHECKS = cloudpickle.dumps(run_checks)
