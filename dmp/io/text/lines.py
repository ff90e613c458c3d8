"""From a file's bytes to blocks of whole lines, in the UTF-8 that pandas parses."""

import codecs
import io
import re
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

import chardet
from fsspec.compression import compr
from fsspec.utils import compressions

from dmp.arguments import one_of
from dmp.errors import InputError
from dmp.io.options import Options
from dmp.io.paths import suffix

# A table is nearly all digits, which say too little to choose among the other 8-bit encodings.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
# Bytes that are read at once. They stay in the processor's cache while they are decoded and cut.
PIECE = 2**16
# Without these limits, a damaged or highly compressed file could take any amount of memory.
MAX_LINE, MAX_EMPTY = 2**20, 2**27
_SAMPLE = 2**13
_EMPTY = b" \t\r\n,;|"
_LINE_END = re.compile(rb"\r?\n|\r|$")


def file_pieces(file: IO[bytes], path: str, options: Options) -> Iterator[bytes]:
    """The bytes of a file, decompressed."""
    kind = options.get("compression", compressions.get(suffix(path).lstrip(".")))
    if kind == "zip":
        archive = zipfile.ZipFile(file if file.seekable() else io.BytesIO(file.read()))  # Its index is last.
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
        if len(names) != 1:
            raise zipfile.BadZipFile(f"it holds {len(names)} files, so unpack it and name one")
        file = archive.open(names[0])
    elif kind:
        file = compr[one_of("The option compression", kind, list(filter(None, compr)))](file, mode="rb")
    return iter(partial(file.read, PIECE), b"")


def decoded(pieces: Iterator[bytes], name: str, options: Options) -> Iterator[str]:
    first = b""
    for piece in pieces:  # A pipe may give a byte at a time.
        first += piece
        if len(first) >= _SAMPLE or b"\n" in piece or b"\r" in piece:
            break
    encoding = (
        options.get("encoding") or chardet.detect(first[:_SAMPLE], include_encodings=ENCODINGS)["encoding"]
    )
    if not encoding or "\0" in first[:_SAMPLE].decode(encoding, "replace"):
        raise InputError(f"{name} is not text, and its suffix is that of no other format that dmp reads.")
    yield from codecs.iterdecode(chain([first], pieces), encoding, options.get("encoding_errors", "replace"))


def whole_lines(texts: Iterable[str], name: str, options: Options) -> Iterator[bytes]:
    """Blocks of lines, less those that `options` skip and the empty ones at the end."""
    blocks = _cut_at_line_ends(texts, name, options.get("lineterminator"))
    if "skiprows" in options or "skipfooter" in options:
        blocks = _without_skipped(blocks, options)
    return _without_empty_end(blocks, name)


def _cut_at_line_ends(texts: Iterable[str], name: str, line_end: str | None) -> Iterator[bytes]:
    rest = b""
    for text in texts:
        text = text.replace("\ufeff", "").replace("\N{MINUS SIGN}", "-")
        block = rest + (text.replace(line_end, "\n") if line_end else text).encode()
        # What follows a carriage return decides whether it is a whole line end.
        end = block.rfind(b"\n") + 1
        end += block[end:].rstrip(b"\r").rfind(b"\r") + 1
        if len(rest := block[end:]) > MAX_LINE:
            cause = "a run of NUL bytes, as a crash leaves," if b"\0" in rest else "a line"
            raise InputError(f"{name} has {cause} of over a million characters.")
        yield _with_plain_ends(block[:end])
    yield _with_plain_ends(rest)


def _with_plain_ends(block: bytes) -> bytes:
    """On Windows Python's csv module doubles the carriage return, which is no empty line."""
    if b"\r" not in block:
        return block
    if block.endswith(b"\r\r\n") or b"\r\r\n" in block[:1000]:
        return block.replace(b"\r\r\n", b"\n")
    return block if b"\n" in block else block.replace(b"\r", b"\n")


def _without_skipped(blocks: Iterator[bytes], options: Options) -> Iterator[bytes]:
    skipped, footer = options.get("skiprows", ()), options.get("skipfooter", 0)
    is_skipped = skipped if callable(skipped) else skipped.__contains__
    count, held = 0, deque[bytes]()
    for block in blocks:
        lines = block.splitlines(keepends=True)
        held.extend(line for at, line in enumerate(lines, count) if not is_skipped(at))
        count += len(lines)
        yield b"".join([held.popleft() for _ in range(len(held) - footer)])


def _without_empty_end(blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Lines of empty cells are missing values only if a value follows them, so they wait for one."""
    held, size = list[bytes](), 0
    for block in blocks:
        if filled := len(block.rstrip(_EMPTY)):
            end = next(_LINE_END.finditer(block, filled)).end()
            yield from filter(None, [*held, block[:end]])
            held, size, block = [], 0, block[end:]
        held.append(block)
        if (size := size + len(block)) > MAX_EMPTY:
            raise InputError(f"{name} has over {MAX_EMPTY:,} bytes of empty lines in a row.")
