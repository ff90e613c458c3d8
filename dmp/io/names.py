"""The one rule by which a name or a position finds a column."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from dmp.errors import DataWarning, InputError

Key = str | int
Keys = Key | Iterable[Key] | None
Names = tuple[str, ...] | None
ALL = "all"
_MAX_LISTED = 20


def is_key(value: object) -> bool:
    return isinstance(value, str | Integral) and not isinstance(value, bool)


@dataclass(frozen=True)
class ColumnNames:
    """The names of `width` columns, if they have any. It finds columns, and labels them in messages."""

    names: Names
    width: int

    def choose(self, columns: Any, candidates: list[int]) -> int | list[int]:
        """One position for one key, which makes a one-dimensional series; otherwise a list."""
        if columns is None or self.means_all(columns):
            chosen = candidates
        elif isinstance(columns, str) or not isinstance(columns, Iterable):
            return self.position(columns)
        else:
            chosen = [self.position(key) for key in columns]
        if not chosen:
            raise InputError("The series is empty: it has no column of values.")
        if len(set(chosen)) < len(chosen):
            raise InputError(f"{self.label(max(chosen, key=chosen.count))} is chosen twice.")
        return chosen

    def means_all(self, columns: object) -> bool:
        return isinstance(columns, str) and columns == ALL and ALL not in (self.names or ())

    def position(self, key: Any) -> int:
        """An integer is a position. Text is a name, or else a position, or else a name in another case."""
        names, text = self.names or (), str(key)
        is_integer = is_key(key) and not isinstance(key, str)
        if text in names and not is_integer:
            if names.count(text) > 1:
                raise InputError(f"Several columns are named {key!r}; choose by position, from 0.")
            return names.index(text)
        if text.removeprefix("-").isdecimal() and -self.width <= int(text) < self.width:
            return int(text) % self.width
        alike = [at for at, name in enumerate(names) if name.casefold() == text.casefold()]
        if len(alike) == 1 and not is_integer:
            return alike[0]
        problem = f"There is no column {text if is_integer else repr(key)}"
        if is_integer and alike:
            problem += f": an integer is a position from 0, so write {text!r} for the column of that name"
        places = f"at positions from 0 to {self.width - 1}{'' if names else ', with no names'}"
        raise InputError(f"{problem}; the columns are {self.listed(range(self.width))}, {places}.")

    def only(self, candidates: list[int]) -> int:
        if len(candidates) > 1:
            raise InputError(
                f"The file has several columns ({self.listed(candidates)}); choose one or more with "
                f"columns=, or say '{ALL}'."
            )
        return candidates[0]

    def only_dates(self, dates: list[int]) -> int | None:
        if len(dates) > 1:
            problem = f"Several columns hold dates ({self.listed(dates)}); name one with time= to have times."
            warnings.warn(problem, DataWarning, stacklevel=2)
            return None
        return dates[0]

    def names_of(self, chosen: int | list[int]) -> Names:
        return self.names and tuple(
            self.names[at] for at in ([chosen] if isinstance(chosen, int) else chosen)
        )

    def label(self, at: int) -> str:
        return f"Column {self.listed([at])}"

    def listed(self, positions: Sequence[int]) -> str:
        shown = [repr(self.names[at] or at if self.names else at) for at in positions[:_MAX_LISTED]]
        rest = len(positions) - len(shown)
        return ", ".join(shown) + (f" and {rest:,} more" if rest else "")
