"""Standard error and exit codes."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import dmp

FAILURE, BAD_INPUT = 1, 2
# The library's advice, as it is spelled here. Longer phrases come first.
OPTIONS = {
    "columns= (--column)": "--column",
    "time= (--time)": "--time",
    "overwrite=True (--overwrite)": "--overwrite",
    "store=, --out": "--out",
    "time=(start, step)": "--start with --step",
    "columns=": "--column",
    'flat="missing"': "--flat missing",
    "device='gpu'": "--device gpu",
    "device='cpu'": "--device cpu",
    "partial=True": "--partial",
}


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def tell(message: str) -> None:
    for keyword, option in OPTIONS.items():
        message = message.replace(keyword, option)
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
