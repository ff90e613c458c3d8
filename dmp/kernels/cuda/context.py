"""What all kernels share on one GPU: its streams, its compiled modules, and a cache in its memory."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import Protocol, TypeVar, cast

from dmp.kernels.cuda.backend import Backend, CupyBackend
from dmp.kernels.cuda.variant import OPTIONS

# Tiles in flight. Others fill the GPU while one is copied, or runs its small first launches.
STREAMS = 4


class Cached(Protocol):
    """Something that takes `size` bytes on the device."""

    @property
    def size(self) -> int: ...


K = TypeVar("K", bound=Cached)


class GpuContext:
    """One GPU, by default this process's first. Threads may share it, each within `exclusive`.

    Its cache stays within `budget` bytes, by default a quarter of its free memory.
    After `idle_seconds` out of use, all its memory is released.
    """

    def __init__(
        self, backend: Backend | None = None, *, budget: int | None = None, idle_seconds: float | None = None
    ) -> None:
        self.backend = backend = backend or CupyBackend()
        self.budget = backend.free_memory() // 4 if budget is None else budget
        self.streams = [backend.stream() for _ in range(STREAMS)]
        self.module: Callable[[str], object] = cache(lambda source: backend.compile(source, OPTIONS))
        self._cache: OrderedDict[Hashable, Cached] = OrderedDict()
        self._lock = threading.Lock()
        self._idle_seconds = idle_seconds
        self._countdown: threading.Timer | None = None

    def release(self) -> None:
        """Empty the cache, and give all memory back to the driver."""
        with self._lock:
            self.make_room()

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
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

    def cached(self, key: Hashable, make: Callable[[], K]) -> K:
        if key not in self._cache:
            self._cache[key] = make()
        self._cache.move_to_end(key)
        return cast(K, self._cache[key])

    def evict(self, budget: int, keep: Sequence[Hashable] = ()) -> None:
        """Drop the least recently used. Work that is running keeps its own until it is done."""
        size = sum(each.size for each in self._cache.values())
        for key in list(self._cache):
            if size <= budget:
                break
            if key not in keep:
                size -= self._cache.pop(key).size

    def make_room(self, keep: Sequence[Hashable] = ()) -> None:
        self.evict(0, keep)
        # A module, and a kernel's local memory, come from the driver and not from the pool.
        self.backend.trim()
