"""Stores at URLs. With no rename to fence a stalled writer, each change first checks its right to write."""

from contextlib import suppress
from typing import Any

import fsspec
from zarr.storage import FsspecStore, StorePath

from dmp.store.folder import WRITERS, Folder, lease_key

# S3 deletes at most this many objects in one request.
DELETE_BATCH = 1000
# Only a repeat of the same task, or one late write of each dead writer, can get in first.
PUT_ATTEMPTS = 8
# The object changed, is being changed, or has been deleted.
CONFLICTS = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}


class RemoteFolder(Folder):
    """The right to write is an object that is written once. A late heartbeat would bring a lease back."""

    # Each file system has errors of its own, for a lack of credentials or of a connection.
    _faults = Exception

    def as_zarr(self) -> StorePath:
        return StorePath(FsspecStore.from_url(self.location, read_only=True))

    def holds_lease(self) -> bool:
        return self.get(self._right) is not None

    def leave(self) -> None:
        with suppress(self._faults):
            self._remove(f"{WRITERS}/{self.writer}")

    def check_room(self, size: int) -> None:
        """An object store does not say how full it is."""

    @property
    def _right(self) -> str:
        return f"{WRITERS}/{self.writer}/right"

    def _locate(self, key: str) -> tuple[Any, str]:
        filesystem, root = fsspec.url_to_fs(self.location)
        filesystem.invalidate_cache()
        return filesystem, f"{root}/{key}".rstrip("/")

    def _get(self, key: str) -> bytes:
        filesystem, path = self._locate(key)
        return bytes(filesystem.cat_file(path))

    def _names(self, key: str) -> list[str]:
        filesystem, path = self._locate(key)
        return [name.rstrip("/").rpartition("/")[2] for name in filesystem.ls(path, detail=False)]

    def _put(self, key: str, content: bytes) -> None:
        self._get(self._right)
        self._write(key, content)

    def _delete(self, key: str) -> None:
        self._get(self._right)
        self._remove(key)

    def _enter(self, lease: bytes) -> None:
        # In this order, a rival that sees the writer at all finds its lease.
        self._write(lease_key(self.writer), lease)
        self._write(self._right, self.writer.encode())

    def _write(self, key: str, content: bytes) -> None:
        filesystem, path = self._locate(key)
        filesystem.pipe_file(path, content)

    def _remove(self, key: str) -> None:
        filesystem, path = self._locate(key)
        with suppress(FileNotFoundError):
            filesystem.rm(path, recursive=True)


class S3Folder(RemoteFolder):
    """A change looks at what it will replace, then checks its right, and then touches only what it saw.

    So however long a put is delayed, the server refuses it once a successor has written that object.
    """

    def _put(self, key: str, content: bytes) -> None:
        for attempts_left in reversed(range(PUT_ATTEMPTS)):
            unchanged = self._condition(key)
            self._get(self._right)
            try:
                self._request("put_object", key, Body=content, **unchanged)
            except OSError as error:
                code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
                if code not in CONFLICTS or not attempts_left:
                    raise
            else:
                return

    def _condition(self, key: str) -> dict[str, str]:
        try:
            return {"IfMatch": self._request("head_object", key)["ETag"]}
        except FileNotFoundError:
            return {"IfNoneMatch": "*"}

    def _delete(self, key: str) -> None:
        for batch in self._batches(key):
            self._get(self._right)
            self._remove_objects(batch)

    def _remove(self, key: str) -> None:
        for batch in self._batches(key):
            self._remove_objects(batch)

    def _batches(self, key: str) -> list[list[str]]:
        """The objects at or under `key`. `rm` would take a path such as run[1].zarr for a pattern."""
        filesystem, path = self._locate(key)
        names = [filesystem.split_path(found)[1] for found in filesystem.find(path)]
        return [names[first : first + DELETE_BATCH] for first in range(0, len(names), DELETE_BATCH)]

    def _remove_objects(self, names: list[str]) -> None:
        filesystem, path = self._locate("")
        objects = {"Objects": [{"Key": name} for name in names], "Quiet": True}
        answer = filesystem.call_s3("delete_objects", Bucket=filesystem.split_path(path)[0], Delete=objects)
        for refusal in answer.get("Errors", []):
            raise PermissionError(f"{refusal['Key']} was not deleted ({refusal['Message']})")

    def _request(self, method: str, key: str, **arguments: Any) -> Any:
        filesystem, path = self._locate(key)
        bucket, name, _ = filesystem.split_path(path)
        return filesystem.call_s3(method, Bucket=bucket, Key=name, **arguments)
