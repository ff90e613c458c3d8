"""The names of a store's files, and how to tell them from what other programs and people leave there.

A key is a file's path from the root of the store, with `/` on every platform.
"""

import re

from dmp.model.layout import ALL_NAMES

METADATA = "zarr.json"
WORK = "dmp_work"
LEDGER = f"{WORK}/ledger"
CHUNKS = f"{WORK}/chunks"
UNDO = f"{WORK}/undo"
WRITERS = f"{WORK}/writers"
# The ending of a file that is still being written.
DRAFT = ".dmp-draft"
# The ending of the folder of a writer that has given up its lease, while that is being deleted.
LEFT = ".left"

_WRITER = "[0-9a-f]{16}"
# A scan has a store of its own for each window, in a folder that is named for it.
_OURS = re.compile(
    rf"""(\d+/)?(
        (({"|".join(ALL_NAMES)}|{WORK})/)?zarr\.json
        | ({"|".join(ALL_NAMES)})/c(/\d+)+
        | {LEDGER}
        | ({CHUNKS}/\d+-\w+|{UNDO}/\d+)-{_WRITER}
        | {WRITERS}/{_WRITER}({re.escape(LEFT)})?(/.*)?
        | .*{re.escape(DRAFT)}
    )""",
    re.VERBOSE,
)
_CLUTTER = re.compile(
    r"""\.DS_Store | \._.* | \.(AppleDouble|fseventsd|localized|Spotlight-V100|TemporaryItems) | Icon\r
    | __MACOSX | (eh)?thumbs\.db | desktop\.ini | \$RECYCLE\.BIN | System\ Volume\ Information
    | \.Trash(es|-\d+) | \.directory | lost\+found | \.snapshots? | @eaDir
    | \.(nfs|fuse_hidden|smbdelete)\w+ | \.ipynb_checkpoints | \.(git)?keep""",
    re.VERBOSE | re.IGNORECASE,
)


def lease_key(writer: str) -> str:
    return f"{WRITERS}/{writer}/lease"


def is_ours(key: str) -> bool:
    """Whether dmp gives a file, or a writer's folder, this key."""
    return bool(_OURS.fullmatch(key))


def is_clutter(key: str) -> bool:
    """Whether desktops, file servers or notebooks leave such a file or folder wherever they go."""
    return bool(_CLUTTER.fullmatch(key.rpartition("/")[2]))


def is_disposable(key: str) -> bool:
    """Whether a file may go with the folder that it is in. Any other is a user's own."""
    return is_ours(key) or is_clutter(key)
