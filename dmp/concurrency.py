"""Guards for what the threads of a process share, and for what a forked child inherits."""

import os
from collections.abc import Callable
from concurrent.futures import Executor, Future
from threading import Lock, Semaphore, Thread
from typing import Any, TypeVar

T = TypeVar("T")

# NumPy reads a .npy header with `ast`, which in Python 3.11 can fail if two threads use it at once.
NPY_HEADER_LOCK = Lock()
if hasattr(os, "register_at_fork"):  # Or a child could inherit it held, by a thread that it does not have.
    os.register_at_fork(
        before=NPY_HEADER_LOCK.acquire,
        after_in_parent=NPY_HEADER_LOCK.release,
        after_in_child=NPY_HEADER_LOCK.release,
    )


class Owner:
    """The process that made an object. A forked child has a copy, but not the right to what it holds."""

    def __init__(self) -> None:
        self._pid = os.getpid()

    @property
    def is_elsewhere(self) -> bool:
        return os.getpid() != self._pid

    def run(self, clean_up: Callable[[], object]) -> None:
        """Call it, unless this is a forked child."""
        if not self.is_elsewhere:
            clean_up()


class DaemonPool(Executor):
    """Runs so many calls at once, on threads that never keep the process from ending."""

    def __init__(self, threads: int) -> None:
        self._turns = Semaphore(threads)

    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            with self._turns:
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(function(*arguments, **keywords))
                    except Exception as error:
                        future.set_exception(error)

        Thread(target=run, name="dmp-pool", daemon=True).start()
        return future
