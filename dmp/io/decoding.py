"""From a file's bytes to its text, and to the UTF-8 that pandas parses."""

import codecs
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from math import inf
from typing import IO

from charset_normalizer import from_bytes
from fsspec.compression import compr
from fsspec.utils import compressions

from dmp.errors import InputError
from dmp.io.locations import suffix

# The first that fits is taken: a table is nearly all digits, which say too little to rank them by language.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES, _BLOCK = 2**13, 2**16
_BARE = b" \t\r\n,;|"
_FILLED = re.compile(b"[^%s]" % _BARE)
_NOT_ASCII = bytes(range(128, 256))
# Python's csv module ends lines so on Windows, unless told not to. It holds no missing value.
DOUBLED_END = "\r\r\n"


@contextmanager
def decoded(file: IO[bytes], path: str) -> Iterator[IO[str]]:
    with _decompressed(file, path) as content:
        # The sample must not end inside a character.
        sample = content.read(_SAMPLE_BYTES).rstrip(_NOT_ASCII)
        matches = from_bytes(sample, threshold=inf, cp_isolation=ENCODINGS)
        fitting = {name for match in matches for name in match.could_be_from_charset}
        encoding = next((name for name in ENCODINGS if name in fitting), ENCODINGS[0])
        if "\0" in sample.decode(encoding, "replace"):
            raise InputError(
                f"{path} is not text, and its name does not say that it is Parquet, xlsx, .npy, .npz, "
                "HDF5 or NetCDF."
            )
        content.seek(0)
        with io.TextIOWrapper(content, encoding, "replace", newline="") as text:
            yield text


@contextmanager
def _decompressed(file: IO[bytes], path: str) -> Iterator[IO[bytes]]:
    kind = compressions.get(suffix(path).lstrip("."))
    if kind != "zip":
        yield compr[kind](file, mode="rb")
        return
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
        if len(names) != 1:
            raise zipfile.BadZipFile(f"it holds {len(names)} files, so unpack it and name one")
        yield archive.open(names[0])


class TidyUtf8(io.RawIOBase):
    """A text from its start, less the lines of bare separators below its table."""

    def __init__(self, text: IO[str]) -> None:
        self._blocks = _without_bare_end(_of_bounded_lines(_undoubled(_utf8(text))))

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        """The next block, whatever `size` is: pandas takes what it gets."""
        return next(self._blocks, b"")


def _undoubled(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The first block tells how lines end, so that other files are not searched."""
    first = next(blocks, b"")
    is_doubled = DOUBLED_END.encode() in first
    return (block.replace(b"\r", b"") if is_doubled else block for block in chain([first], blocks))


def _of_bounded_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    length = 0
    for block in blocks:
        end = max(block.rfind(b"\n"), block.rfind(b"\r"))
        length = len(block) - end - 1 + (length if end < 0 else 0)
        if length > 2**20 + _BLOCK:
            cause = "a run of NUL bytes, as a crash leaves" if b"\0" in block else "a line"
            raise InputError(f"The text has {cause} of over a million characters.")
        yield block


def _without_bare_end(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks are held back until one with a cell in it follows them."""
    held: list[bytes] = []
    for block in blocks:
        if _FILLED.search(block):
            yield from filter(None, held)
            held.clear()
        held.append(block)
    end = b"".join(held)
    kept = end.rstrip(_BARE)
    yield kept + re.split(b"[\r\n]", end[len(kept) :], maxsplit=1)[0]


def _utf8(text: IO[str]) -> Iterator[bytes]:
    text.seek(0)
    if not isinstance(text, io.TextIOWrapper):
        yield from map(_encoded, iter(partial(text.read, _BLOCK), ""))
        return
    decoder = codecs.getincrementaldecoder(text.encoding)("replace")
    extends_ascii = "\n".encode(text.encoding) == b"\n"
    while block := text.buffer.read(_BLOCK):
        # Decoding a block only to encode it again would add a quarter to the time that pandas takes.
        yield block if extends_ascii and block.isascii() else _encoded(decoder.decode(block))


def _encoded(text: str) -> bytes:
    return text.replace("\ufeff", "").replace("\N{MINUS SIGN}", "-").encode()
