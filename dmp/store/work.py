"""The working state of a running job: a ledger, and the working chunks that it names.

A working chunk holds all the arrays of one block, so a distance cannot part from its index.
It is never rewritten, and counts for nothing until a ledger names it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from io import BytesIO
from typing import Any

import numpy as np

from dmp.concurrency import NPY_HEADER_LOCK
from dmp.model.layout import Array
from dmp.store.checked import get_checked, put_checked, require_checked
from dmp.store.folder import Folder
from dmp.store.names import CHUNKS, LEDGER


@dataclass(frozen=True)
class Ledger:
    """What is committed: the first `tiles` tiles.

    The first `blocks` blocks are final, in the root arrays. Any other that has been touched is in `chunks`.
    `recall` is the engine's record, if it keeps one.
    """

    tiles: int = 0
    blocks: int = 0
    chunks: Mapping[int, str] = field(default_factory=dict)
    findings: Mapping[str, Any] = field(default_factory=dict)
    recall: Mapping[str, Any] | None = None


def read_ledger(folder: Folder) -> Ledger | None:
    content = get_checked(folder, LEDGER)
    if content is None:
        return None
    entry = json.loads(bytes(content))
    chunks = {int(block): name for block, name in entry["chunks"].items()}
    return Ledger(entry["tiles"], entry["blocks"], chunks, entry["findings"], entry.get("recall"))


def write_ledger(folder: Folder, ledger: Ledger) -> None:
    put_checked(folder, LEDGER, json.dumps(asdict(ledger)).encode())


def read_chunk(folder: Folder, name: str) -> list[Array]:
    return read_arrays(folder, f"{CHUNKS}/{name}")


def write_chunk(folder: Folder, block: int, stage: int | str, arrays: Sequence[Array]) -> str:
    """Save a block as it stands at some stage of the job, and return the name to enter in the ledger."""
    name = f"{block}-{stage}-{folder.writer}"
    write_arrays(folder, f"{CHUNKS}/{name}", arrays)
    return name


def read_arrays(folder: Folder, key: str) -> list[Array]:
    content = require_checked(folder, key)
    file, arrays = BytesIO(content), []
    while file.tell() < len(content):
        with NPY_HEADER_LOCK:
            arrays.append(np.load(file))
    return arrays


def write_arrays(folder: Folder, key: str, arrays: Sequence[Array]) -> None:
    file = BytesIO()
    for array in arrays:
        np.save(file, array)
    put_checked(folder, key, file.getvalue())
