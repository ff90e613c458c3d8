"""Files that end in the CRC32C of their content, as Zarr's `crc32c` codec writes them."""

import google_crc32c
import numpy as np

from dmp.errors import StoreError
from dmp.model.layout import TIME_OF
from dmp.store.folder import Folder
from dmp.store.names import LEDGER

_CHECKSUM_BYTES = 4


class DamageError(StoreError):
    """A file that was committed is missing, or is not what was written."""


def put_checked(folder: Folder, key: str, content: memoryview | bytes) -> None:
    folder.put(key, b"".join([content, _checksum(content)]))


def get_checked(folder: Folder, key: str) -> memoryview | None:
    stored = folder.get(key)
    if stored is None:
        return None
    content = memoryview(stored)[:-_CHECKSUM_BYTES]
    # Four zero bytes are the checksum of nothing, and nothing is never written.
    if not content or stored[-_CHECKSUM_BYTES:] != _checksum(content):
        raise damaged(folder, key)
    return content


def require_checked(folder: Folder, key: str) -> memoryview:
    content = get_checked(folder, key)
    if content is None:
        raise damaged(folder, key, "missing")
    return content


def damaged(folder: Folder, key: str, how: str = "damaged") -> DamageError:
    cure = "resume the store to compute it again"
    if key == LEDGER:
        cure = "start the join again"
    elif key.partition("/")[0] in (*TIME_OF, *TIME_OF.values()):
        cure = "restore its series by joining the same values into it"
    return DamageError(f"The file {key} of the store {folder} is {how}; {cure}.")


def _checksum(content: memoryview | bytes) -> bytes:
    # The library takes an array, but no memoryview.
    checksum: int = google_crc32c.value(np.frombuffer(content, np.uint8))
    return checksum.to_bytes(_CHECKSUM_BYTES, "little")
