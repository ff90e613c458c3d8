"""One writer at a time.

A writer puts down its own lease and only then looks for others, so of two that race at least one sees
the other and backs off. Judging a live writer dead costs it its job but harms no data: see `folder`.
"""

import json
import os
import random
import socket
import time
from contextlib import suppress
from threading import Event, Thread
from typing import NamedTuple, Self

import psutil

from dmp.errors import StoreError
from dmp.store.folder import WRITERS, Folder, lease_key

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 60
# Two writers that start together can both back off, so each tries again after a random pause.
ATTEMPTS = 4


class Holder(NamedTuple):
    host: str
    pid: int
    heartbeat: float

    @classmethod
    def here(cls) -> Self:
        return cls(socket.gethostname(), os.getpid(), time.time())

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
        try:
            return (
                self.host != socket.gethostname() or psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE
            )
        except psutil.Error as error:
            return not isinstance(error, psutil.NoSuchProcess)


class Lease:
    """The right to write, through `folder`, until it is released."""

    def __init__(self, folder: Folder) -> None:
        self.folder = _acquire(folder)
        self._released = Event()
        self._heart = Thread(target=self._beat, name="dmp-lease", daemon=True)
        self._heart.start()

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        self.folder.leave()

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(StoreError):  # A fault that lasts will stop the job's next write too.
                self.folder.put(lease_key(self.folder.writer), Holder.here().encode())


def _acquire(folder: Folder) -> Folder:
    for attempt in range(ATTEMPTS):
        time.sleep(random.uniform(0, 0.05 * attempt))
        mine = folder.for_new_writer()
        try:
            mine.enter(Holder.here().encode())
            rival = _evict_dead_writers(mine)
        except BaseException:
            mine.leave()
            raise
        if rival is None:
            return mine
        mine.leave()
    assert rival
    raise StoreError(
        f"The store {folder} is being written by process {rival.pid} on {rival.host}; "
        f"if that has died, its lease lapses within {EXPIRY_SECONDS} seconds."
    )


def _evict_dead_writers(folder: Folder) -> Holder | None:
    """Return a live rival, if there is one."""
    for writer in set(folder.names(WRITERS)) - {folder.writer}:
        holder = Holder.read(folder, writer)
        if holder and holder.is_live():
            return holder
        folder.delete(f"{WRITERS}/{writer}")
    return None
