"""The bytes under a store's path or URL. Writes are atomic, durable, and stop when the lease is lost."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar, Self
from uuid import uuid4

from dmp.errors import StoreError
from dmp.store.names import is_clutter, is_ours, lease_key


@dataclass(frozen=True)
class Folder(ABC):
    """The files of one store, by key. `local` and `remote` have its kinds.

    Anyone may read. Only a folder that names a `writer` may write, and only while its lease stands.
    """

    location: str
    writer: str = ""
    _faults: ClassVar[type[Exception]] = OSError

    def __str__(self) -> str:
        return self.location

    def for_new_writer(self) -> Self:
        return replace(self, writer=uuid4().hex[:16])

    def get(self, key: str) -> bytes | None:
        with self._reporting("read"), if_there():
            return self._get(key)
        return None

    def names(self, key: str = "") -> list[str]:
        """What lies directly under `key`, apart from clutter such as .DS_Store."""
        with self._reporting("read"), if_there():
            return [name for name in self._names(key) if not is_clutter(name)]
        return []

    def own_names(self, key: str) -> list[str]:
        """Those of `names` that dmp gave."""
        return [name for name in self.names(key) if is_ours(f"{key}/{name}")]

    def put(self, key: str, content: bytes) -> None:
        with self._fenced():
            self._put(key, content)

    def delete(self, key: str) -> None:
        """Remove a file or a tree, if it is there. Users' own files in a tree stay."""
        with self._fenced():
            self._delete(key)

    def discard(self, keys: Sequence[str]) -> None:
        """Remove many files that no writer can need or write again, once this one is seen to hold the lease.

        One look at it covers them all, however late they go.
        """
        if keys:
            with self._fenced():
                self._discard(keys)

    def enter(self, lease: bytes) -> "Folder":
        """Write this writer's first lease, and return the folder to write through."""
        with self._reporting("write to"):
            return self._enter(lease)

    def holds_lease(self) -> bool:
        return self.get(lease_key(self.writer)) is not None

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
    def _discard(self, keys: Sequence[str]) -> None: ...

    @abstractmethod
    def _enter(self, lease: bytes) -> "Folder": ...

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
            except OSError as error:
                if not _is_missing(error) or self.holds_lease():
                    raise
                raise StoreError(f"The store {self} was removed, or taken over by another writer.") from None


@contextmanager
def if_there() -> Iterator[None]:
    """Skip the rest of the block if a file is missing."""
    try:
        yield
    except OSError as error:
        if not _is_missing(error):
            raise


def _is_missing(error: OSError) -> bool:
    # s3fs gives the class with no number, and SMB's client the number in a class of its own.
    return isinstance(error, FileNotFoundError) or error.errno == errno.ENOENT
