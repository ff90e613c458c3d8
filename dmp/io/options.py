"""`read=`: options of `pandas.read_csv`, with which users state what would otherwise be guessed."""

import inspect
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from dmp.arguments import whole_number
from dmp.errors import InputError

Options = Mapping[str, Any]

_REFUSED = {"filepath_or_buffer", "chunksize", "iterator", "dialect", "delim_whitespace", "storage_options"}
# These change how pandas works, and not what a file says.
_IGNORED = {"engine", "low_memory", "memory_map", "cache_dates", "dtype_backend", "float_precision"}
_TEXTS = {"sep", "decimal", "thousands", "comment", "encoding", "compression", "lineterminator"}


def checked_options(read: object) -> Options:
    """Only those that state something, each in one spelling."""
    if read is None or (isinstance(read, Mapping) and not read):
        return {}
    if not isinstance(read, Mapping):
        raise InputError(f"read must be a dict of options for pandas.read_csv, not {read!r:.60}.")
    import pandas as pd

    known, options = inspect.signature(pd.read_csv).parameters, dict[str, Any]()
    for name, value in read.items():
        if name in _REFUSED:
            raise InputError(
                f"dmp cannot take the option {name!r}; pass the table that pandas reads with it."
            )
        if name not in known and name not in _IGNORED:
            advice = "".join(f"; try {near!r}" for near in get_close_matches(str(name), known, 1))
            raise InputError(f"pandas.read_csv has no option {name!r}{advice}.")
        says_nothing = value == "infer" if isinstance(value, str) else value is None
        if name not in _IGNORED and not (says_nothing and (value or name not in ("header", "compression"))):
            name = "sep" if name == "delimiter" else name
            options[name] = None if value is None else _checked(name, value)
    if options.get("thousands") in (",", "."):
        options.setdefault("decimal", "." if options["thousands"] == "," else ",")
    return options


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _checked(name: str, value: Any) -> Any:
    if name in _TEXTS and not (isinstance(value, str) and value):
        raise InputError(f"The option {name} must be text, not {value!r}.")
    if name == "skiprows" and not (callable(value) or isinstance(value, range)):
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        lines = [whole_number("The option skiprows", each, 0) for each in as_list(value)]
        return frozenset(lines) if is_list else range(lines[0])
    if name in ("header", "nrows", "skipfooter"):
        return whole_number(f"The option {name}", value, 0)
    if name == "names":
        return list(map(str, as_list(value)))
    return {r"\t": "\t"}.get(value, value) if name == "sep" else value
