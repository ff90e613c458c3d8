"""The labels that say which member of a collection each point of a table belongs to."""

from collections import Counter
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.errors import InputError
from dmp.io.spool import Spool
from dmp.model.members import MAX_MEMBERS, Members, Name

# The `by` that makes each file a member, unless a column has this name.
FILE = "file"
SEVERAL = "If it holds several series, name the column that tells them apart with by=."


def members_of(names: Iterable[object], lengths: Any) -> Members:
    """Their names are all whole numbers, or else all text."""
    plain = [_plain(name) for name in names]
    if not all(isinstance(name, int) for name in plain):
        plain = list(map(str, plain))
    name, count = Counter(plain).most_common(1)[0]
    if count > 1:
        raise InputError(f"Two members are named {name!r}.")
    _check_count(len(plain))
    return Members(plain, np.append(0, np.cumsum(lengths)))


class Labels:
    """A column that names each point's member, read a chunk at a time.

    `names` come in the order of their first points, and `codes` has each point's position among them.
    """

    def __init__(self, column: str) -> None:
        self.column, self.codes = column, Spool()
        self.names: list[Name] = []
        self._positions: dict[str, int] = {}

    def add(self, cells: Any) -> None:
        import pandas as pd

        codes, found = pd.factorize(cells)
        names = [_plain(name) for name in found]
        blank = [at for at, name in enumerate(names) if name == ""]
        if (nameless := (codes < 0) | np.isin(codes, blank)).any():
            point = self.codes.shape[0] + nameless.argmax()
            raise InputError(f"{self.column} names no member at point {point}.")
        self.add_coded(codes, names)

    def add_coded(self, codes: NDArray[Any], names: list[Name]) -> None:
        for name in names:
            # One file may have 7 among numbers, and the next among words.
            if self._positions.setdefault(str(name), len(self.names)) == len(self.names):
                self.names.append(name)
        _check_count(len(self.names))
        self.codes.append(np.array([self._positions[str(name)] for name in names], np.int64)[codes])


def numbered(names: list[Name]) -> list[Name]:
    """Names from a text, as numbers if all are written as numbers are. 007 stays text."""
    texts = [str(name) for name in names]
    is_numbered = all(text.removeprefix("-").isdecimal() and str(int(text)) == text for text in texts)
    return list(map(int, texts)) if is_numbered else names


def _plain(name: object) -> Name:
    if isinstance(name, bool | np.bool_ | np.timedelta64):
        return str(name)
    if isinstance(name, Integral) or (isinstance(name, Real) and float(name).is_integer()):
        return int(name)  # type: ignore[call-overload, no-any-return]
    return (name.decode(errors="replace") if isinstance(name, bytes) else str(name)).strip()


def _check_count(members: int) -> None:
    if members > MAX_MEMBERS:
        raise InputError(f"The collection has more than {MAX_MEMBERS:,} members, which is the limit.")
