"""Stores at URLs, through fsspec. Each change first checks that the writer still has the right to make it."""

import errno
import glob
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

import fsspec

from dmp.store.folder import Folder, if_there
from dmp.store.names import WORK, WRITERS, is_disposable, lease_key

# S3 deletes at most this many objects in one request.
DELETE_BATCH = 1000
# Only a repeat of the same task, or one late write of each dead writer, can get in first.
PUT_ATTEMPTS = 8
# The object changed, is being changed, or has been deleted.
CONFLICTS = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}

# By store, whether its server wants an ETag without quotes, as Ceph's gateway does.
_BARE_ETAGS: dict[str, bool] = {}


class RemoteFolder(Folder):
    """The files of a store at a URL, where a file appears whole and needs no folder made for it.

    The right to write is an object that is written once. A late heartbeat would bring a lease back.
    """

    # Each file system has errors of its own, for a lack of credentials or of a connection.
    _faults = Exception

    def holds_lease(self) -> bool:
        return self.get(self._right) is not None

    def leave(self) -> None:
        with suppress(self._faults):
            self._remove(self._find(self._own))
            for key in (self._own, WRITERS, WORK):
                self._remove_empty_folders(key, inner_ones_too=False)

    def check_room(self, size: int) -> None:
        """A server does not say how full it is."""

    @property
    def _own(self) -> str:
        return f"{WRITERS}/{self.writer}"

    @property
    def _right(self) -> str:
        return f"{self._own}/right"

    def _locate(self, key: str) -> tuple[Any, str]:
        filesystem, root = fsspec.url_to_fs(self.location)
        filesystem.invalidate_cache()
        return filesystem, posixpath.join(root, key) if key else root

    def _get(self, key: str) -> bytes:
        filesystem, path = self._locate(key)
        return bytes(filesystem.cat_file(path))

    def _names(self, key: str) -> list[str]:
        filesystem, path = self._locate(key)
        # A web console makes a folder as an empty object, which is listed as if it were inside itself.
        inside = (name for name in filesystem.ls(path, detail=False) if name != f"{path}/")
        return [posixpath.basename(name.rstrip("/")) for name in inside]

    def _put(self, key: str, content: bytes) -> None:
        self._get(self._right)
        self._write(key, content)

    def _delete(self, key: str) -> None:
        if found := self._find(key):
            self._discard(
                [file for file in found if file == key or file.endswith("/") or is_disposable(file)]
            )
        self._remove_empty_folders(key, inner_ones_too=True)

    def _discard(self, keys: Sequence[str]) -> None:
        for first in range(0, len(keys), DELETE_BATCH):
            self._get(self._right)
            self._remove(keys[first : first + DELETE_BATCH])

    def _enter(self, lease: bytes) -> Folder:
        try:
            self._write_lease(lease)
        except self._faults:
            # A writer's folder is always new, so this is where a server shows that it needs folders made.
            server = ServerFolder(self.location, self.writer)
            if not server._can_make_own_folder():
                raise
            server._write_lease(lease)
            return server
        return self

    def _write_lease(self, lease: bytes) -> None:
        # In this order, a rival that sees the writer at all finds its lease.
        self._write(lease_key(self.writer), lease)
        self._write(self._right, self.writer.encode())

    def _write(self, key: str, content: bytes) -> None:
        filesystem, path = self._locate(key)
        filesystem.pipe_file(path, content)

    def _find(self, key: str) -> list[str]:
        """The files at or under `key`."""
        filesystem, path = self._locate(key)
        with if_there():
            return [key + found.lstrip("/").removeprefix(path.lstrip("/")) for found in filesystem.find(path)]
        return []

    def _remove(self, keys: Sequence[str]) -> None:
        filesystem, root = self._locate("")
        paths = [posixpath.join(root, key) for key in keys]
        # An object store's `rm` deletes many at once, but would take run[1].zarr for a pattern.
        if filesystem.async_impl and paths and not any(map(glob.has_magic, paths)):
            with if_there():
                filesystem.rm(paths)
            return
        for path in paths:
            with if_there():
                filesystem.rm_file(path)

    def _remove_empty_folders(self, key: str, *, inner_ones_too: bool) -> None:
        filesystem, path = self._locate(key)
        if filesystem.isdir(path):
            for name in self._names(key) if inner_ones_too else ():
                self._remove_empty_folders(f"{key}/{name}", inner_ones_too=True)
            with if_there():
                if not self._names(key):
                    filesystem.rmdir(path)


class ServerFolder(RemoteFolder):
    """The files of a store on a server with real folders, such as one of SFTP.

    A file there can be seen half written, so it is drafted in the writer's folder and then moved.
    """

    def _can_make_own_folder(self) -> bool:
        with suppress(self._faults):
            self._make_folders(self._own)
            filesystem, path = self._locate(self._own)
            return bool(filesystem.isdir(path))
        return False

    def _find(self, key: str) -> list[str]:
        filesystem, path = self._locate(key)
        return [key] if filesystem.isfile(path) else super()._find(key)  # FTP lists a file as inside itself.

    def _write(self, key: str, content: bytes) -> None:
        self._make_folders(posixpath.dirname(key))
        filesystem, path = self._locate(key)
        if type(filesystem).mv is fsspec.AbstractFileSystem.mv:  # That only copies, so a draft gains nothing.
            filesystem.pipe_file(path, content)
            return
        _, draft = self._locate(f"{self._own}/{uuid4().hex}")
        filesystem.pipe_file(draft, content)
        try:
            filesystem.mv(draft, path)
        except OSError as error:
            if error.errno != errno.EEXIST:
                raise
            filesystem.rm_file(path)  # SMB moves no file onto another.
            filesystem.mv(draft, path)

    def _make_folders(self, key: str) -> None:
        """`makedirs` fails if another task makes one of them meanwhile, which can happen once for each."""
        for attempts_left in reversed(range(key.count("/") + 3)):
            filesystem, path = self._locate(key)
            try:
                filesystem.makedirs(path, exist_ok=True)
            except self._faults:
                if not attempts_left:
                    raise
            else:
                return


class S3Folder(RemoteFolder):
    """The files of a store on S3.

    A change looks at what it will replace, then checks its right, and then touches only what it saw.
    So however long a put is delayed, the server refuses it once a successor has written that object.
    """

    def _put(self, key: str, content: bytes) -> None:
        for attempts_left, condition in zip(
            reversed(range(PUT_ATTEMPTS)), self._conditions(key), strict=False
        ):
            self._get(self._right)
            try:
                self._request("put_object", key, Body=content, **condition)
            except OSError as error:
                code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
                if code not in CONFLICTS or not attempts_left:
                    raise
            else:
                return

    def _conditions(self, key: str) -> Iterator[dict[str, str]]:
        """That the object is as it is now. Another is asked for only if the last was refused."""
        refused, bare = None, _BARE_ETAGS.get(self.location, False)
        while True:
            try:
                etag = self._request("head_object", key)["ETag"]
            except FileNotFoundError:
                yield {"IfNoneMatch": "*"}
                continue
            if etag == refused:  # The object has not changed, so the fault was in the spelling.
                bare = _BARE_ETAGS[self.location] = not bare
            yield {"IfMatch": etag.strip('"') if bare else etag}
            refused = etag

    def _enter(self, lease: bytes) -> Folder:
        self._write_lease(lease)  # To make folders would make a bucket whose name was mistyped.
        return self

    def _remove(self, keys: Sequence[str]) -> None:
        filesystem, root = self._locate("")
        bucket, prefix, _ = filesystem.split_path(root)
        objects = [{"Key": posixpath.join(prefix, key)} for key in keys]
        if objects:
            answer = filesystem.call_s3(
                "delete_objects", Bucket=bucket, Delete={"Objects": objects, "Quiet": True}
            )
            for refusal in answer.get("Errors", []):
                raise PermissionError(f"{refusal['Key']} was not deleted ({refusal['Message']})")

    def _remove_empty_folders(self, key: str, *, inner_ones_too: bool) -> None:
        """S3 has none."""

    def _request(self, method: str, key: str, **arguments: Any) -> Any:
        filesystem, path = self._locate(key)
        bucket, name, _ = filesystem.split_path(path)
        return filesystem.call_s3(method, Bucket=bucket, Key=name, **arguments)
