"""From a file's bytes to its text."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import IO

from charset_normalizer import from_bytes
from fsspec.compression import compr
from fsspec.utils import compressions

from dmp.errors import InputError
from dmp.io.locations import suffix

# The first that fits is taken: a table is nearly all digits, which say too little to rank them by language.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 2**13
_NOT_ASCII = bytes(range(128, 256))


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
        with io.TextIOWrapper(content, encoding, "replace") as text:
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
