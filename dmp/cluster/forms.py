"""The forms that the values of a recipe may take."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dask.utils import parse_bytes, parse_timedelta


class Form(NamedTuple):
    """A test of a value, and its description for an error message."""

    description: str
    test: Callable[[Any], object]

    def holds(self, value: object) -> bool:
        try:
            return bool(self.test(value))
        except (ValueError, TypeError, KeyError, IndexError):
            return False


def at_least(least: int) -> Form:
    return Form(f"a whole number, at least {least}", lambda value: type(value) is int and value >= least)


def _matching(pattern: str) -> Callable[[Any], object]:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value)


# Line breaks would end a directive, and spaces would split an argument.
LINE = Form("one line of text", _matching(r".+"))
WORD = Form("one word", lambda value: type(value) is int or _matching(r"[^\s;&|<>`'\"]+")(value))
LINES = Form("a list of lines", lambda value: isinstance(value, list) and all(map(LINE.holds, value)))
ASSIGNMENTS = Form(
    "a mapping of words to single lines",
    lambda value: (
        isinstance(value, Mapping) and all(WORD.holds(key) and LINE.holds(str(value[key])) for key in value)
    ),
)
SIZE = Form("a size, such as 16GB", lambda value: _matching(r".+[A-Za-z]")(value) and parse_bytes(value))
DURATION = Form("a duration, such as 90s or 5m", lambda value: parse_timedelta(value) > 0)
# YAML reads a bare 12:00:00 as the number 43200.
WALLTIME = Form('a time in quotes, such as "12:00:00"', _matching(r"(\d+-)?\d+(:\d+){0,2}"))
FLAG = Form("true or false", lambda value: isinstance(value, bool))
MAPPING = Form("a mapping", lambda value: isinstance(value, Mapping))
FLAG_OR_MAPPING = Form("true, false or a mapping", lambda value: isinstance(value, bool | Mapping))
ANYTHING = Form("anything", lambda _: True)
