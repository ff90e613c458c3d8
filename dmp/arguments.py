"""Checks of single arguments."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

from dmp.errors import InputError

T = TypeVar("T")
Rows = slice | tuple[int, int]

# Counts reach the kernels as int64, and are added to one another there.
MAX_COUNT = 2**60


def whole_number(name: str, value: object, least: int, most: int = MAX_COUNT) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64):
        number = int(value)
        if least <= number <= most:
            return number
        if number > MAX_COUNT:
            raise InputError(f"{name}={number} is too large.")
    bounds = f"of at least {least}" if most == MAX_COUNT else f"from {least} to {most}"
    raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")


def share(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def at_least_zero(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{name} must be a number of at least 0, not {value!r}.")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: T, choices: Sequence[str]) -> T:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value


def row_range(rows: object, total: int) -> range:
    """Consecutive rows, from a slice or a pair (start, stop). None is all of them."""
    every = range(total)
    if isinstance(rows, tuple | list) and len(rows) == 2:
        start = whole_number("The first of rows", rows[0], 0, total - 1)
        return every[start : whole_number("The end of rows", rows[1], start + 1)]
    with suppress(TypeError, ValueError):
        if isinstance(rows, slice) and every[rows].step == 1:
            return every[rows]
    if rows is None:
        return every
    raise InputError(f"rows must be a pair (start, stop) or a slice of consecutive rows, not {rows!r}.")
