"""What `pandas.read_csv` is told of a text: what the user states, and what its first lines show."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from dmp.errors import InputError
from dmp.io.cells import MISSING
from dmp.io.names import ColumnNames
from dmp.io.options import Options, as_list
from dmp.io.text.dialect import WHITESPACE, find_decimal, find_separator, split_rows
from dmp.io.text.heading import find_heading

SAMPLE_LINES = 1000
# As in Excel. pandas takes about a millisecond for each column of each chunk.
MAX_COLUMNS = 2**14
# Options that reach pandas as they are, but for positions in place of the names of columns.
_PASSED = {"comment", "doublequote", "escapechar", "quotechar", "quoting", "thousands", "on_bad_lines"}
_PASSED |= {"skip_blank_lines", "skipinitialspace", "na_filter", "true_values", "false_values"}
_PASSED |= {"dtype", "converters"}
# From 3.1 pandas rounds correctly by default, and warns of this option.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


class ParserSettings(NamedTuple):
    """The `keywords` with which pandas parses any lines of a text's values, and the `names` of its columns.

    The values start at line `line`, which is `offset` bytes in. `sample` has their first lines, and
    `first_row` the first that is not empty.
    """

    keywords: dict[str, Any]
    names: ColumnNames
    line: int
    offset: int
    sample: bytes
    first_row: bytes
    has_index: bool


def settle(beginning: bytes, name: str, options: Options, *, is_whole: bool) -> ParserSettings:
    count = min(options.get("nrows", SAMPLE_LINES) + 1, SAMPLE_LINES) + (options.get("header") or 0)
    raw = beginning.splitlines(keepends=True)[: count + 1]
    lines = [line.rstrip(b"\r\n").decode(errors="ignore") + "\n" for line in raw]
    separator = options.get("sep") or find_separator(lines[:count], options)
    rows, starts = split_rows(lines, separator, options)
    if len(rows) > 1 and (len(raw) > count or (not is_whole and starts[-1] - starts[-2] > 1)):
        del rows[-1], starts[-1]  # It may end inside quotes.
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns; save one point on each line.")
    skipped = options.get("skiprows", ())
    line = 1 + (0 if callable(skipped) else len(skipped))
    start, width, labels, has_index = find_heading(rows, options, line, separator=separator)
    first = next((at for at in range(start, len(rows)) if any(rows[at]) and len(rows[at]) <= width), None)
    if first is None:
        raise InputError(f"{name} is empty: it has no line of values.")
    names = ColumnNames(labels, width)
    keywords = {
        "sep": separator,
        "decimal": options.get("decimal") or find_decimal(rows[start:], separator),
        "header": None,
        "names": range(width),
        # Skipping spaces makes pandas slower.
        "skipinitialspace": any(each.startswith(" ") or f"{separator} " in each for each in lines),
        "skip_blank_lines": width > 1,
    } | _stated(options, names, separator)
    heading, sample = b"".join(raw[: starts[start]]), b"".join(raw[starts[start] : starts[-1]])
    first_row = "".join(lines[starts[first] : starts[first + 1]]).encode()
    return ParserSettings(keywords, names, line + starts[start], len(heading), sample, first_row, has_index)


def positions(keys: Any, names: ColumnNames) -> list[int]:
    """The columns that an option lists, or that pass its test."""
    if callable(keys):
        return [at for at, name in enumerate(names.names or range(names.width)) if keys(name)]
    return [] if keys is None or isinstance(keys, bool) else sorted(set(map(names.position, as_list(keys))))


def by_position(value: Any, names: ColumnNames) -> Any:
    """An option that may have a value for each of several columns."""
    return {names.position(key): each for key, each in value.items()} if isinstance(value, Mapping) else value


def _stated(options: Options, names: ColumnNames, separator: str) -> dict[str, Any]:
    keywords = {name: by_position(options[name], names) for name in _PASSED & options.keys()}
    if "usecols" in options:
        keywords["usecols"] = positions(options["usecols"], names)
    usual = MISSING if options.get("keep_default_na", True) else frozenset()
    usual -= {""} if separator == WHITESPACE else set()  # There it is the sign of a line that is too short.
    missing = by_position(options.get("na_values", ()), names)
    if isinstance(missing, dict):
        missing = {at: usual | {*map(str, as_list(missing.get(at, ())))} for at in range(names.width)}
    else:
        missing = usual | {*map(str, as_list(missing))}
    keywords |= {"na_values": missing, "keep_default_na": False}
    if (len(separator.encode()) > 1 and separator != WHITESPACE) or callable(options.get("on_bad_lines")):
        return keywords | {"engine": "python"}
    return keywords | {"low_memory": False} | _EXACT_FLOATS
