"""A small process that cleans up after this one, even if this one is killed outright.

It reads a pipe, which ends when this process does, and then calls the last function that it was sent. Until
then it imports nothing of dmp, so this module, which is also its program, needs only the standard library.
"""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress


class Watchdog:
    """This process's end of the pipe."""

    def __init__(self) -> None:
        theirs, ours = os.pipe()
        self._pipe = open(ours, "wb")  # noqa: SIM115, PTH123
        _started.add(self)
        try:
            subprocess.run(
                [sys.executable, "-P", __file__, *sys.path],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        finally:
            os.close(theirs)

    def set(self, clean_up: Callable[[], None] | None) -> None:
        """Replace what it is to do."""
        if not self._pipe.closed:
            with suppress(BrokenPipeError):
                self._pipe.write(pickle.dumps(clean_up and pickle.dumps(clean_up)))
                self._pipe.flush()

    def release(self) -> None:
        """Let it do that now, and end."""
        with suppress(BrokenPipeError):
            self._pipe.close()


_started: weakref.WeakSet[Watchdog] = weakref.WeakSet()


def _close_in_child() -> None:
    """A forked child would otherwise keep a pipe open after its parent had gone."""
    for watchdog in _started:
        watchdog._pipe.raw.close()  # A thread of the parent may have held the buffer's lock.


os.register_at_fork(after_in_child=_close_in_child)


def _watch() -> None:
    # Whatever ends the parent may be sent to all of its user's or its batch job's processes.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    if os.fork():  # So it is nobody's child, to wait for or to kill with the rest.
        return
    last = None
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            last = pickle.load(sys.stdin.buffer)
    if last:
        sys.path[:] = sys.argv[1:]
        pickle.loads(last)()


if __name__ == "__main__":
    _watch()
