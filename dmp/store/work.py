"""The working state of a running job: a ledger, and the working chunks that it names.

A working chunk holds all the arrays of one block, so a distance cannot part from its index.
It is never rewritten, and counts for nothing until a ledger names it.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from io import BytesIO
from typing import Any

import numpy as np

from dmp.errors import StoreError
from dmp.store.folder import WORK, Folder
from dmp.store.layout import Array

LEDGER = f"{WORK}/ledger"
CHUNKS = f"{WORK}/chunks"


@dataclass(frozen=True)
class Ledger:
    """What is committed: the first `tiles` tiles.

    The first `blocks` blocks are final and lie in the root arrays. Others that have been touched lie in `chunks`.
    """

    tiles: int = 0
    blocks: int = 0
    chunks: Mapping[int, str] = field(default_factory=dict)
    findings: Mapping[str, Any] = field(default_factory=dict)


def read_ledger(folder: Folder) -> Ledger | None:
    content = _get_checked(folder, LEDGER)
    if content is None:
        return None
    entry = json.loads(content)
    chunks = {int(block): name for block, name in entry["chunks"].items()}
    return Ledger(entry["tiles"], entry["blocks"], chunks, entry["findings"])


def write_ledger(folder: Folder, ledger: Ledger) -> None:
    _put_checked(folder, LEDGER, json.dumps(asdict(ledger)).encode())


def read_chunk(folder: Folder, name: str) -> list[Array]:
    content = _get_checked(folder, f"{CHUNKS}/{name}")
    if content is None:
        raise StoreError(f"The chunk {CHUNKS}/{name} of the store {folder} is missing.")
    file, arrays = BytesIO(content), []
    while file.tell() < len(content):
        arrays.append(np.load(file))
    return arrays


def write_chunk(folder: Folder, block: int, tiles: int, arrays: Sequence[Array]) -> str:
    """Save a block as it stands after `tiles` tiles, and return the name to enter in the ledger."""
    name, file = f"{block}-{tiles}-{folder.writer}", BytesIO()
    for array in arrays:
        np.save(file, array)
    _put_checked(folder, f"{CHUNKS}/{name}", file.getvalue())
    return name


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")


def _put_checked(folder: Folder, key: str, content: bytes) -> None:
    folder.put(key, content + _checksum(content))


def _get_checked(folder: Folder, key: str) -> bytes | None:
    stored = folder.get(key)
    if stored is None:
        return None
    content, checksum = stored[:-4], stored[-4:]
    if not content or checksum != _checksum(content):
        raise StoreError(f"The file {key} of the store {folder} is damaged.")
    return content
