"""One GPU, as all kernels share it: its streams, its modules, and what it keeps between turns."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import Protocol, TypeVar, cast

from dmp.kernels.cuda.backend import Backend, CupyBackend
from dmp.kernels.cuda.variant import OPTIONS

# Tiles in flight. Others fill the card while one is copied, or runs its small first rounds.
STREAMS = 4


class Kept(Protocol):
    @property
    def size(self) -> int:
        """Its bytes on the device."""


K = TypeVar("K", bound=Kept)


class Card:
    """`backend` is by default this process's first GPU. Threads may share it, and each must take a `turn`.

    What is kept stays within `budget` bytes, by default a quarter of its free memory.
    After `idle_seconds` with no turn, all its memory is released.
    """

    def __init__(
        self, backend: Backend | None = None, *, budget: int | None = None, idle_seconds: float | None = None
    ) -> None:
        self._backend = backend = backend or CupyBackend()
        self.budget = backend.free_memory() // 4 if budget is None else budget
        self.streams = [backend.stream() for _ in range(STREAMS)]
        self.module: Callable[[str], object] = cache(lambda source: backend.compile(source, OPTIONS))
        self._kept: OrderedDict[Hashable, Kept] = OrderedDict()
        self._lock = threading.Lock()
        self._idle_seconds = idle_seconds
        self._countdown: threading.Timer | None = None

    def release(self) -> None:
        """Drop what is kept, and give all memory back to the driver. The next turn starts afresh."""
        with self._lock:
            self.make_room()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with self._lock:
            if self._countdown:
                self._countdown.cancel()
            try:
                yield
            finally:
                for stream in self.streams:  # After an error too, no kernel may outlive its memory.
                    stream.synchronize()
                if self._idle_seconds is not None:
                    self._countdown = threading.Timer(self._idle_seconds, self.release)
                    self._countdown.daemon = True
                    self._countdown.start()

    def kept(self, key: Hashable, make: Callable[[], K]) -> K:
        if key not in self._kept:
            self._kept[key] = make()
        self._kept.move_to_end(key)
        return cast(K, self._kept[key])

    def evict(self, budget: int, keep: Sequence[Hashable] = ()) -> None:
        """Drop the least lately used. Work that is running keeps its own until it is done."""
        size = sum(each.size for each in self._kept.values())
        for key in list(self._kept):
            if size <= budget:
                break
            if key not in keep:
                size -= self._kept.pop(key).size

    def make_room(self, keep: Sequence[Hashable] = ()) -> None:
        self.evict(0, keep)
        # A module, and a kernel's local memory, come from the driver and not from the pool.
        self._backend.trim()
