"""The bytes under a store's path or URL. Writes are atomic, durable, and stop when the lease is lost."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Self
from uuid import uuid4

from zarr.storage import StorePath

from dmp.errors import StoreError

WORK = "dmp_work"
WRITERS = f"{WORK}/writers"


def lease_key(writer: str) -> str:
    return f"{WRITERS}/{writer}/lease"


@dataclass(frozen=True)
class Folder(ABC):
    """Anyone may read. Only a folder that names a `writer` may write, and only while its lease stands."""

    location: str
    writer: str = ""
    _faults: ClassVar[type[Exception]] = OSError

    def __str__(self) -> str:
        return self.location

    def for_new_writer(self) -> Self:
        return replace(self, writer=uuid4().hex[:16])

    def get(self, key: str) -> bytes | None:
        with self._reporting("read"), suppress(FileNotFoundError):
            return self._get(key)
        return None

    def names(self, key: str = "") -> list[str]:
        """What lies directly under `key`."""
        with self._reporting("read"), suppress(FileNotFoundError):
            return self._names(key)
        return []

    def put(self, key: str, content: bytes) -> None:
        with self._fenced():
            self._put(key, content)

    def delete(self, key: str) -> None:
        """Remove a file or a tree, if it is there."""
        with self._fenced():
            self._delete(key)

    def enter(self, lease: bytes) -> None:
        """Write this writer's first lease."""
        with self._reporting("write to"):
            self._enter(lease)

    def holds_lease(self) -> bool:
        return self.get(lease_key(self.writer)) is not None

    @abstractmethod
    def as_zarr(self) -> StorePath:
        """This folder as Zarr would name it."""

    @abstractmethod
    def leave(self) -> None:
        """Give up the lease, as far as that is possible."""

    @abstractmethod
    def check_room(self, size: int) -> None:
        """Refuse a store that could not grow to `size` bytes."""

    @abstractmethod
    def _get(self, key: str) -> bytes: ...

    @abstractmethod
    def _names(self, key: str) -> list[str]: ...

    @abstractmethod
    def _put(self, key: str, content: bytes) -> None: ...

    @abstractmethod
    def _delete(self, key: str) -> None: ...

    @abstractmethod
    def _enter(self, lease: bytes) -> None: ...

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except self._faults as error:
            cause = (getattr(error, "strerror", None) or "").lower() or str(error).rstrip(".")
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                cause += "; make room, and run the job again to resume it"
            raise StoreError(f"Cannot {verb} the store {self}: {cause}.") from error

    @contextmanager
    def _fenced(self) -> Iterator[None]:
        with self._reporting("write to"):
            try:
                yield
            except FileNotFoundError:
                if self.holds_lease():
                    raise
                raise StoreError(f"The store {self} was removed, or taken over by another writer.") from None
