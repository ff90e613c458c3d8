"""Whole lines from a file, a growing file or a pipe, gathered by count or by time."""

import codecs
import io
import os
import re
import stat
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import IO, NamedTuple, cast

from dmp.errors import DataWarning, InputError
from dmp.io.arrays import reading
from dmp.io.decoding import DOUBLED_END, decoded
from dmp.io.locations import is_url, locate, open_bytes

PIECE = 2**18
# With this many characters waiting, reading stops, and a pipe's sender waits too.
MAX_WAITING = 2**25
MAX_LINE = 2**20
POLL_SECONDS = 0.05
_LINE_END = re.compile(f"{DOUBLED_END}|\r\n|\r")


class Gulp(NamedTuple):
    """Lines that are due wait for no others. `arrival` is None if they were there from the start."""

    text: list[str]
    arrival: float | None
    is_due: bool
    is_last: bool


class _Piece(NamedTuple):
    text: str
    arrival: float | None


class Lines:
    """A thread reads ahead, so that a slow append does not hold a sender up, and its delay is known."""

    def __init__(self, file: str | os.PathLike[str] | IO[bytes], *, follow: bool) -> None:
        self._open, self._stopped = ExitStack(), Event()
        self._pieces: SimpleQueue[_Piece | BaseException | None] = SimpleQueue()
        self._read = self._taken = 0
        self._given = file  # A wrapper that nothing refers to closes what it wraps.
        if isinstance(file, str | os.PathLike):
            self.name = locate(file)
            if follow and is_url(self.name):
                raise InputError(f"Only a file on this machine can be followed, not {self.name}.")
            with reading(self.name):
                source = self._open.enter_context(open_bytes(self.name))
            self.is_pipe = not is_url(self.name) and not stat.S_ISREG(os.fstat(source.fileno()).st_mode)
        else:
            file = getattr(file, "buffer", file)
            if not isinstance(file, io.BufferedIOBase | io.RawIOBase):
                raise InputError(f"Expected a path or a file that is open in binary, not {file!r:.60}.")
            self.name, self.is_pipe, source = "the input", True, cast(IO[bytes], file)
        # A buffer's lock, held by a thread that waits for a pipe, would keep the process from ending.
        raw = source if source.seekable() else getattr(source, "raw", source)
        self._source = self._arriving(raw) if self.is_pipe or follow else self._whole(source)

    def gulps(self, size: int, seconds: float) -> Iterator[Gulp]:
        """Lines as soon as there are `size` of them, or the first has waited `seconds`."""
        Thread(target=self._read_ahead, name="dmp-feed", daemon=True).start()
        lines: list[str] = []
        rest, arrival, due = "", None, None
        while True:
            try:
                # What has come already is taken even when the time is up: a backlog needs large batches.
                piece = self._pieces.get(timeout=None if due is None else max(due - monotonic(), 0))
            except Empty:
                yield Gulp(lines, arrival, True, False)
                lines, due = [], None
                continue
            if not isinstance(piece, _Piece):
                break
            self._taken += len(piece.text)
            *whole, rest = (rest + piece.text).split("\n")
            if len(rest) > MAX_LINE:
                piece = InputError(f"{self.name} has a line of over a million characters.")
                break
            lines, arrival = lines + [f"{line}\n" for line in whole], piece.arrival
            if whole and due is None:
                due = (arrival or monotonic()) + seconds
            if len(lines) >= size:
                yield Gulp(lines, arrival, False, False)
                lines, due = [], (arrival or monotonic()) + seconds
        if piece is None and rest.strip():
            lines.append(rest)
            warnings.warn(
                f"The last line of {self.name} has no line end, and is taken to be whole; "
                "a file that is still being written needs follow=True.",
                DataWarning,
                stacklevel=2,
            )
        yield Gulp(lines, arrival, True, True)
        if piece:
            raise piece

    def close(self) -> None:
        self._stopped.set()
        self._open.close()

    def _read_ahead(self) -> None:
        try:
            with reading(self.name):
                for piece in _with_plain_ends(self._source):
                    self._read += len(piece.text)
                    self._pieces.put(piece)
                    while self._read - self._taken > MAX_WAITING and not self._stopped.wait(POLL_SECONDS):
                        pass
                    if self._stopped.is_set():
                        return
        except Exception as error:
            self._pieces.put(error)
        else:
            self._pieces.put(None)

    def _whole(self, source: IO[bytes]) -> Iterator[_Piece]:
        with decoded(source, self.name) as file:
            while text := file.read(PIECE):
                yield _Piece(text, None)

    def _arriving(self, source: IO[bytes]) -> Iterator[_Piece]:
        """A piece may end inside a character."""
        present = 0 if self.is_pipe else os.fstat(source.fileno()).st_size
        decoder, first, position = None, b"", 0
        while (content := source.read(PIECE)) or (not self.is_pipe and self._wait_for_more(source, position)):
            position += len(content)
            if decoder is None:
                first += content
                if b"\n" not in first and b"\r" not in first and len(first) < MAX_LINE:
                    continue
                decoder, content = _decoder_for(first), first
            if content:
                yield _Piece(decoder.decode(content), None if position <= present else monotonic())
        if self.is_pipe:
            last = decoder.decode(b"", True) if decoder else _decoder_for(first).decode(first, True)
            yield _Piece(last, monotonic())

    def _wait_for_more(self, source: IO[bytes], position: int) -> bool:
        opened = os.fstat(source.fileno())
        # The old file is read to its end first, since its writer may have added lines just before.
        if opened.st_size < position or (opened.st_size == position and _is_replaced(self.name, opened)):
            raise InputError(f"{self.name} was cut short or replaced while it was followed.")
        return not self._stopped.wait(POLL_SECONDS)


def _is_replaced(path: str, opened: os.stat_result) -> bool:
    return not Path(path).exists() or not os.path.samestat(opened, Path(path).stat())


def _with_plain_ends(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """A piece may end inside a line end, so its last carriage returns wait for the next."""
    held, arrival = "", None
    for new, arrival in pieces:
        text = held + new
        whole = max(len(text.rstrip("\r")), len(text) - 2)
        held = text[whole:]
        yield _Piece(_LINE_END.sub("\n", text[:whole]), arrival)
    if held:
        yield _Piece("\n" * len(held), arrival)


def _decoder_for(beginning: bytes) -> codecs.IncrementalDecoder:
    # An even length keeps UTF-16 whole.
    with decoded(io.BytesIO(beginning[: len(beginning) // 2 * 2]), "The input") as text:
        encoding = getattr(text, "encoding", "utf-8")
    return codecs.getincrementaldecoder(encoding)("replace")
