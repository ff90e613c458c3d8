"""The options that say how a series is read."""

import ast
import atexit
import re
import shutil
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Any

from typer import Argument, Option

import dmp

Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...",
        help="A table, an array or an instrument's file; many, or a folder; or - for input.",
    ),
]
Window = Annotated[str, Option("--window", "-w", metavar="M", help="Points, or a duration such as 2h.")]
Ranges = list[str] | None


@dataclass(frozen=True, kw_only=True)
class Recording:
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name, a position from 0, or 'all'. Repeatable.")
    ] = None
    time: Annotated[str | None, Option(metavar="NAME", help="The column of times.")] = None
    start: Annotated[str | None, Option(metavar="TIME", help="The first point's date or number.")] = None
    step: Annotated[
        str | None, Option(metavar="TIME", help="The time between points, or a rate such as 360Hz.")
    ] = None
    read: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="An option of pandas.read_csv, such as sep=';'. Repeatable."),
    ] = None
    by: Annotated[
        str | None, Option(metavar="NAME", help="The column that names each point's member, or 'file'.")
    ] = None
    gaps: Annotated[
        str | None,
        Option(
            metavar="ignore|break|TIME", help="Leave out windows that span a gap, or one longer than this."
        ),
    ] = None
    fill: Annotated[str, Option(metavar="N", help="Interpolate runs of up to N missing values.")] = "0"
    mask: Annotated[
        Ranges, Option(metavar="START..STOP", help="Points or times that are known to be bad. Repeatable.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """For any call that takes a series, which checks them."""
        return {
            "columns": self.column[0] if self.column and len(self.column) == 1 else self.column or None,
            "time": self._time(),
            "read": _read_options(self.read or []),
            "by": self.by,
            "fill": number_or_text(self.fill),
            "mask": ranges(self.mask),
        } | ({} if self.gaps is None else {"gaps": number_or_text(self.gaps)})

    def _time(self) -> Any:
        if self.start is None and self.step is None:
            return self.time
        is_rate = self.step is not None and self.step.lower().endswith("hz")
        if self.step is None or (self.start is None and not is_rate) or self.time is not None:
            raise dmp.InputError("Give the times either with --time, or with both --start and --step.")
        return number_or_text(self.start), number_or_text(self.step)


def source(files: list[str]) -> str | list[str]:
    paths = [_standard_input() if name == "-" and not Path(name).exists() else name for name in files]
    return paths if len(paths) > 1 else paths[0]


def ranges(given: Ranges) -> list[tuple[Any, ...]] | None:
    """Each is START..STOP. A slash or a comma may stand for the dots, and so may a colon between points."""
    found = [re.split(r":" if re.fullmatch(r"\d*:\d*", text) else r"\.\.|[/,]", text) for text in given or ()]
    for text, ends in zip(given or (), found, strict=True):
        if len(ends) != 2:
            raise dmp.InputError(
                f"A mask is START..STOP, such as 100..200 or 2025-03-01..2025-03-02, not {text!r}."
            )
    return [tuple(number_or_text(end.strip() or None) for end in ends) for ends in found] or None


@cache
def _standard_input() -> str:
    """As a file, since a plan and its join each read the series."""
    folder = mkdtemp(prefix="dmp-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with (path := Path(folder, "standard input")).open("wb") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
    return str(path)


def _read_options(settings: list[str]) -> dict[str, Any] | None:
    """A value is a Python literal if it can be, and otherwise text. Repeating an option makes a list."""
    options: dict[str, Any] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise dmp.InputError(f"--read takes NAME=VALUE, such as sep=';', not {setting!r}.")
        value: Any = {"true": True, "false": False, "none": None}.get(text, text)
        with suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
        name = name.replace("-", "_")
        options[name] = [*_listed(options[name]), *_listed(value)] if name in options else value
    return options or None


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def number_or_text(text: str | None) -> Any:
    for number in (int, float) if text else ():
        with suppress(ValueError):
            return number(text or "")
    return text
