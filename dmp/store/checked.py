"""Files that end in the CRC32C of their content, as Zarr's `crc32c` codec writes them."""

from numcodecs import CRC32C  # type: ignore[import-untyped, unused-ignore]

from dmp.errors import StoreError
from dmp.store.folder import Folder

_CODEC = CRC32C(location="end")


def put_checked(folder: Folder, key: str, content: memoryview | bytes) -> None:
    folder.put(key, _CODEC.encode(content).tobytes())


def get_checked(folder: Folder, key: str) -> memoryview | None:
    stored = folder.get(key)
    if stored is None:
        return None
    try:
        # Four zero bytes are the checksum of nothing, and nothing is never written.
        if content := memoryview(_CODEC.decode(stored)):
            return content
    except (RuntimeError, ValueError):
        pass
    raise damaged(folder, key)


def require_checked(folder: Folder, key: str) -> memoryview:
    content = get_checked(folder, key)
    if content is None:
        raise StoreError(f"The file {key} of the store {folder} is missing.")
    return content


def damaged(folder: Folder, key: str) -> StoreError:
    return StoreError(f"The file {key} of the store {folder} is damaged.")
