"""Standard error and exit codes."""

import ast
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
    "across=True": "--across",
    "against=": "--against",
    "by=": "--by",
    'by="file"': "--by file",
    "fill=": "--fill",
    "gaps=": "--gaps",
    'gaps="break"': "--gaps break",
    "reference=": "--reference",
    "threshold=": "--threshold",
    "window=": "--window",
    "columns=": "--column",
    "device='cpu'": "--device cpu",
    "device='gpu'": "--device gpu",
    "dimensions=": "--dimensions",
    'flat="missing"': "--flat missing",
    "follow=True": "--follow",
    "overwrite=True": "--overwrite",
    "partial=True": "--partial",
    "read=": "--read",
    "store=": "--out",
    "time=": "--time",
    "time=(start, step)": "--start with --step",
}
# Whole words only, since a path may hold time=2024.
_KEYWORD = re.compile(rf"(?<= )({'|'.join(map(re.escape, OPTIONS))})(?=[ ,;]|\.$)")
# How a stored job differs from the one that is asked for.
_DIFFERENCE = re.compile(r"(?<= with )(\w+)=('[\w.]+'|\w+|\[[\d, ]*\]) and not (?:'[\w.]+'|\w+|\[[\d, ]*\])")


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def tell(message: str) -> None:
    message = _KEYWORD.sub(lambda keyword: OPTIONS[keyword[0]], message)
    print(printable(_DIFFERENCE.sub(_as_option, message)), file=sys.stderr, flush=True)


def _as_option(difference: re.Match[str]) -> str:
    option, stored = f"--{difference[1].replace('_', '-')}", ast.literal_eval(difference[2])
    if isinstance(stored, bool):
        return option if stored else "--no-normalize" if option == "--normalize" else f"no {option}"
    values = stored if isinstance(stored, list) else [] if stored is None else [stored]
    return " ".join(f"{option} {value}" for value in values) or f"no {option}"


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
