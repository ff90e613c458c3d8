"""Standard error and exit codes."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import dmp

FAILURE, BAD_INPUT = 1, 2
# The keywords that the library's messages advise, as they are spelled here.
OPTIONS = {
    "columns=": "--column",
    "device='cpu'": "--device cpu",
    "device='gpu'": "--device gpu",
    'flat="missing"': "--flat missing",
    "follow=True": "--follow",
    "overwrite=True": "--overwrite",
    "partial=True": "--partial",
    "store=": "--out",
    "time=": "--time",
    "time=(start, step)": "--start with --step",
}
# Whole words only, since a path may hold time=2024.
_KEYWORD = re.compile(rf"(?<= )({'|'.join(map(re.escape, OPTIONS))})(?=[ ,;]|\.$)")


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def tell(message: str) -> None:
    message = _KEYWORD.sub(lambda keyword: OPTIONS[keyword[0]], message)
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def one_line_each() -> Iterator[None]:
    """Tell each warning once and a foreseen error without its traceback. Typer turns Ctrl-C into 130."""
    told: set[str] = set()

    def warn(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in told:
            told.add(str(message))
            tell(f"Warning: {message}")

    with warnings.catch_warnings(action="always", category=dmp.DataWarning):
        warnings.showwarning = warn
        try:
            yield
        except (dmp.InputError, dmp.StoreError) as error:
            _fail(error, BAD_INPUT)
        except (dmp.ClusterError, OSError, MemoryError) as error:
            _fail(error, FAILURE)


def _fail(error: Exception, code: int) -> NoReturn:
    tell(f"Error: {str(error) or type(error).__name__}")
    sys.exit(code)
