"""CSV and other text, in a file that may be compressed or in a pipe. `dmp.io.text` does the work."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

from dmp.errors import InputError
from dmp.io.formats import File
from dmp.io.names import Key, Keys
from dmp.io.paths import open_bytes
from dmp.io.series import Series
from dmp.io.tables import TimeKey
from dmp.io.text.lines import decoded, file_pieces, whole_lines
from dmp.io.text.reader import TextReader, read_text


@dataclass(frozen=True)
class TextFile:
    """A text, which is read once when its columns are chosen."""

    file: File

    def select(self, columns: Keys, time: TimeKey, by: Key | None = None) -> Series:
        with closing(_lines(self.file)) as lines:
            return read_text(lines, self.file.path, columns, time, self.file.options, by)


open_file = TextFile


def read_alike(files: list[File], columns: Keys, time: TimeKey, by: Key | None) -> tuple[Series, list[int]]:
    """Short texts under one heading as one series, and the lines of values in each."""
    texts, lengths = (b"".join(_lines(file)) for file in files), []
    first = next(texts)
    reader = TextReader(first, files[0].path, columns, time, files[0].options, by=by, is_whole=True)
    heading = first[: reader.settings.offset]

    def bodies() -> Iterator[bytes]:
        for text in chain([first], texts):
            if not text.startswith(heading):
                raise InputError("The files have different headings.")
            body = text[len(heading) :].removesuffix(b"\n")
            lengths.append(body.count(b"\n") + bool(body))
            yield body + b"\n"

    reader.add_all(bodies())
    series = reader.chunks.take()
    assert series
    return series, lengths


def _lines(file: File) -> Generator[bytes, None, None]:
    path, options = file.path, file.options
    with open_bytes(path) as content:
        yield from whole_lines(decoded(file_pieces(content, path, options), path, options), path, options)
