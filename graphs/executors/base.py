"""The one interface through which a graph shape submits tasks, waits for them and cancels them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from itertools import count
from threading import Event
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar
from uuid import uuid4

from dask.task_spec import Task
from dask.typing import Key

from dmp.errors import ClusterError

T = TypeVar("T")

# Whatever waits looks this often for a cancellation.
POLL_SECONDS = 0.1
# One task reads blocks and reduces partials while the other has the GPU.
TASKS_PER_GPU = 2
# Dask counts the deaths that a task causes, but each attempt at a graph has new tasks.
MOST_DEATHS = 10

# Runs in a worker process, given its `distributed.Worker` and what is known of it: `threads` and
# `memory_limit`. It returns why that worker cannot run the job, as the rest of a sentence, or None.
Check = Callable[[Any, Mapping[str, Any]], str | None]


class LostError(Exception):
    """A result will not come, since a worker that it needs has `died`, or else has been left out."""

    def __init__(self, died: bool) -> None:
        super().__init__(died)
        self.died = died


class Worker(NamedTuple):
    """A process's CPU threads, or one of its GPUs. `gpu` is that GPU's number within the process."""

    process: str
    threads: int
    gpu: int | None = None

    @property
    def has_gpu(self) -> bool:
        return self.gpu is not None

    @property
    def slots(self) -> int:
        """How many tasks of tiles it runs at once."""
        return TASKS_PER_GPU if self.has_gpu else self.threads


class Future(Protocol):
    """A submitted task, and then its result, which stays on its worker for a `Graph` to take."""

    @property
    def key(self) -> Key: ...

    def done(self) -> bool:
        """Whether the result is there. Raises what the task raised, or `LostError`."""

    def release(self) -> None:
        """Give up the task or its result."""


@dataclass(frozen=True)
class Graph:
    """Tasks that may depend on one another and on `inputs`, and the keys of the results that are `wanted`.

    `placement` gives the workers that had best run a task. If it is `strict`, no other may.
    An `urgent` graph goes ahead of all tiles; any other takes turns with those of other jobs.
    """

    tasks: Sequence[Task]
    wanted: Sequence[Key]
    inputs: Sequence[Future] = ()
    placement: Mapping[Key, Sequence[Worker]] = field(default_factory=dict)
    strict: bool = False
    urgent: bool = False


class Shared(NamedTuple, Generic[T]):
    """A large value. `get` is small enough for any task to carry, if its executor has the same `owner`."""

    get: Callable[[], T]
    release: Callable[[], None]
    owner: str


class GpuProbe(Protocol):
    """Finds the GPUs that a job is to use, and raises if one is there but unfit."""

    def in_this_process(self) -> int:
        """How many there are."""

    def in_worker(self) -> int:
        """The number of a GPU worker's own. An error's message is the rest of a sentence about the worker."""


class Executor(ABC):
    """Runs the tasks of one job, for as long as its context lasts. Any thread may cancel it.

    `work_left` says how many thread-seconds the job still needs, given those that it has had since the last
    call. A cluster that adapts grows by it.
    """

    # Whether tasks run in the caller's process, and so within its memory and with its open files.
    shares_memory: bool
    # What `share` returns serves every executor that has the same owner.
    owner: str

    def __init__(self) -> None:
        self.token = uuid4().hex
        self.work_left: Callable[[float], float] = lambda _: 0.0
        self._cancelled, self._labels = Event(), count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def workers(self) -> list[Worker]:
        """Those that can take the job's tasks just now."""

    @property
    def leaves_workers_out(self) -> bool:
        """Whether there are others, which must get none."""
        return False

    @abstractmethod
    def require(self, *checks: Check) -> None:
        """From now on, use only workers that pass. Raises if there are some, and all fail."""

    @abstractmethod
    def use_gpus(self, probe: GpuProbe) -> None:
        """From now on, `workers` tells which have a GPU."""

    @abstractmethod
    def gpu_of_task(self) -> Callable[[int], int | None]:
        """A callable by which a task that no worker was named for finds its GPU, given its own number."""

    @abstractmethod
    def share(self, value: T, *, outlives_job: bool = False) -> Shared[T]:
        """Make a value available to tasks, until it is released or the job ends."""

    @abstractmethod
    def submit(
        self, tasks: Sequence[Task], on_done: Callable[[], None], workers: Sequence[Worker] | None = None
    ) -> list[Future]:
        """Start tasks that depend on nothing: each at once on its worker, or else in turn on any."""

    @abstractmethod
    def compute(self, graph: Graph) -> list[Any]:
        """Run a graph and wait for what is wanted of it. Raises what a task raised, or `LostError`."""

    @abstractmethod
    def close(self) -> None:
        """Drop whatever is queued or shared."""

    def compute_again_if_lost(self, name: str, draw: Callable[[int], Graph]) -> list[Any]:
        """`draw` is given a new `label` for each attempt, to put in every key. `name` is for an error."""
        deaths = 0
        while deaths < MOST_DEATHS:
            try:
                return self.compute(draw(self.label()))
            except LostError as error:
                deaths += error.died
        raise deadly(name)

    def wait_for(self, workers: Callable[[], list[Worker]]) -> list[Worker]:
        """Call until there are some."""
        while not (found := workers()):
            self.raise_if_stopped()
            self._cancelled.wait(POLL_SECONDS)
        return found

    def threads(self) -> int:
        """How many tasks can run at once just now."""
        return sum(worker.threads for worker in self.workers())

    def key(self, action: str, *numbers: int) -> Key:
        """Name a task. The dashboard groups tasks by `action`."""
        return (f"{action}-{self.token}", *numbers)

    def label(self) -> int:
        """A new number. A task that is run again needs a new key, since a stalled worker may hold the old."""
        return next(self._labels)

    def cancel(self) -> None:
        self._cancelled.set()

    def raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError("The job was cancelled.")

    def raise_if_stopped(self) -> None:
        """Whatever waits for tasks must call this now and then."""
        self.raise_if_cancelled()


def action_and_token(key: Key) -> tuple[str, str]:
    """The inverse of `Executor.key`. Other programs' keys give tokens that no job has."""
    action, _, token = str(key[0] if isinstance(key, tuple) and key else key).rpartition("-")
    return action, token


def deadly(work: object) -> ClusterError:
    return ClusterError(f"Workers kept dying while they ran {work}; their logs may show a lack of memory.")
