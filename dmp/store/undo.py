"""What a stream's rows held before each of its last appends.

A record is written before its append touches the root arrays, and is never rewritten. It says truly what
some rows held after so many appends, whether or not its own append was then committed. So laying the
records from some append on over the root arrays, latest first, gives the profile as it then was.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dmp.model.layout import Array
from dmp.store.checked import DamageError
from dmp.store.folder import Folder
from dmp.store.header import Header
from dmp.store.names import DRAFT, UNDO
from dmp.store.work import read_arrays, write_arrays

# A reader has this many appends in which to finish. It counts on that, so it is part of the format.
KEPT = 32


class Record(NamedTuple):
    """Ascending `rows`, and their values in each of the profile's arrays."""

    rows: Array
    values: Mapping[str, Array]

    def restore(self, arrays: Mapping[str, Array], start: int) -> None:
        """Put the values back into arrays that begin at row `start`."""
        for name, array in arrays.items():
            inside = slice(*self.rows.searchsorted([start, start + len(array)]))
            array[self.rows[inside] - start] = self.values[name][inside]


def write(folder: Folder, header: Header, record: Record) -> None:
    """Record what the append that follows `header` is about to change."""
    arrays = [record.rows, *(record.values[name] for name in header.layout.outputs)]
    write_arrays(folder, f"{UNDO}/{header.appends}-{folder.writer}", arrays)


def since(folder: Folder, header: Header) -> Iterator[Record]:
    """The records of the appends that `header` does not count, latest first."""
    for number, name in reversed(_numbered(folder)):
        if number >= header.appends:
            rows, *values = read_arrays(folder, f"{UNDO}/{name}")
            yield Record(rows, dict(zip(header.layout.outputs, values, strict=True)))


def prune(folder: Folder, header: Header) -> None:
    folder.discard([f"{UNDO}/{name}" for number, name in _numbered(folder) if number < header.appends - KEPT])


def drop_damaged(folder: Folder, header: Header) -> None:
    """Of the appends that `header` does not count, once the rows in their reach have been computed again."""
    for number, name in _numbered(folder):
        try:
            if number >= header.appends:
                read_arrays(folder, f"{UNDO}/{name}")
        except DamageError:
            folder.delete(f"{UNDO}/{name}")


def _numbered(folder: Folder) -> list[tuple[int, str]]:
    """A draft is of a record that is being written, or whose writer was killed."""
    records = (name for name in folder.own_names(UNDO) if not name.endswith(DRAFT))
    return sorted((int(name.partition("-")[0]), name) for name in records)
