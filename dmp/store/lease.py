"""One writer at a time.

A writer puts down its own lease and only then looks for others, so of two that race at least one sees
the other and backs off. Judging a live writer dead costs it its job but harms no data: see `local`.
"""

import json
import os
import random
import socket
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple, Self

import psutil

from dmp.concurrency import Owner
from dmp.errors import StoreError
from dmp.store.folder import Folder
from dmp.store.names import LEFT, WRITERS, lease_key

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 60
# Two writers that start together can both back off, so each tries again after a random pause.
ATTEMPTS = 4
# A live writer is taken never to go so many heartbeats without one.
OVERDUE = 1.5


class Holder(NamedTuple):
    """What a lease says: who has it, and when they last renewed it."""

    host: str
    pid: int
    heartbeat: float

    @classmethod
    def here(cls) -> Self:
        return cls(_this_host(), os.getpid(), time.time())

    @classmethod
    def read(cls, folder: Folder, writer: str) -> Self | None:
        try:
            fields = json.loads(folder.get(lease_key(writer)) or b"")
            return cls(str(fields["host"]), int(fields["pid"]), float(fields["heartbeat"]))
        except (ValueError, KeyError, TypeError):
            return None

    def encode(self) -> bytes:
        return json.dumps(self._asdict()).encode()

    def is_live(self) -> bool:
        if time.time() - self.heartbeat > EXPIRY_SECONDS:
            return False
        is_here = self.host in (_this_host(), socket.gethostname())
        return not is_here or self.is_doubtful() or _is_running(self.pid)

    def is_doubtful(self) -> bool:
        """Whether the holder may have died, or may be in another container. dmp 0.1.0 names only the host."""
        is_due = time.time() - self.heartbeat > OVERDUE * HEARTBEAT_SECONDS
        return self.host == socket.gethostname() != _this_host() and not is_due and not _is_running(self.pid)


class Lease:
    """The right to write, through `folder`, until it is released."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.owner = _acquire(folder), Owner()
        self._released = Event()
        self._heart = Thread(target=self._beat, name="dmp-lease", daemon=True)
        self._heart.start()

    def release(self) -> None:
        if self.owner.is_elsewhere:
            return
        self._released.set()
        self._heart.join()
        self.folder.leave()

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(StoreError):  # A fault that lasts will stop the job's next write too.
                self.folder.put(lease_key(self.folder.writer), Holder.here().encode())


def _this_host() -> str:
    """A name that only processes which can see one another share.

    Containers can share a host's name and not its process ids, and /proc can hide other users' processes.
    """
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_bytes()
        view = boot, Path("/proc/self/ns/pid").readlink(), Path("/proc/self").stat().st_uid
    except OSError:
        return socket.gethostname()
    return f"{socket.gethostname()}#{sha256(' '.join(map(str, view)).encode()).hexdigest()[:12]}"


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def _await_doubtful_writers(folder: Folder) -> None:
    """Until each has renewed its lease or is overdue, so that a killed job resumes at the first try."""
    deadline = time.monotonic() + EXPIRY_SECONDS  # In case a heartbeat is dated in the future.
    for writer in folder.own_names(WRITERS):
        holder = Holder.read(folder, writer)
        while holder and holder.is_doubtful() and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 50)
            if Holder.read(folder, writer) != holder:
                break


def _acquire(folder: Folder) -> Folder:
    _await_doubtful_writers(folder)
    for attempt in range(ATTEMPTS):
        time.sleep(random.uniform(0, 0.05 * attempt))
        mine = folder.for_new_writer()
        try:
            mine = mine.enter(Holder.here().encode())
            rival = _evict_dead_writers(mine)
            # A rival that looked before the lease was written may have evicted it, and then backed off.
            if rival is None and mine.holds_lease():
                return mine
        except BaseException:
            mine.leave()
            raise
        mine.leave()
    if rival is None:
        raise StoreError(f"The store {folder} is being claimed by another writer.")
    raise StoreError(
        f"The store {folder} is being written by process {rival.pid} on {rival.host.partition('#')[0]}; "
        f"if that has died, its lease lapses within {EXPIRY_SECONDS} seconds."
    )


def _evict_dead_writers(folder: Folder) -> Holder | None:
    """Return a live rival, if there is one."""
    for writer in set(folder.own_names(WRITERS)) - {folder.writer}:
        holder = Holder.read(folder, writer)
        if holder and not writer.endswith(LEFT) and holder.is_live():
            return holder
        folder.delete(f"{WRITERS}/{writer}")
    return None
