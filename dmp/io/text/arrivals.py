"""The lines of a file, a growing file or a pipe as they arrive, gathered by count or by time."""

import io
import os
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
from dmp.io.options import Options
from dmp.io.paths import is_url, locate, open_bytes
from dmp.io.text.lines import decoded, file_pieces, whole_lines

# With this many bytes waiting, reading stops, and a pipe's sender waits too.
MAX_WAITING = 2**25
# The most that is taken from a pipe at once.
PIECE = 2**18
POLL_SECONDS = 0.05


class Arrived(NamedTuple):
    """Lines, and when the last came, unless it was there from the start. Those that are due wait no more."""

    lines: list[bytes]
    time: float | None
    is_due: bool
    is_last: bool


class Arrivals:
    """A text's lines, read ahead in a thread so that a slow append holds no sender up, and its lag shows."""

    def __init__(self, file: str | os.PathLike[str] | IO[bytes], options: Options, *, follow: bool) -> None:
        self._open, self._stopped = ExitStack(), Event()
        self._blocks: SimpleQueue[tuple[bytes, float | None] | Exception | None] = SimpleQueue()
        self._read = self._taken = 0
        self._arrival: float | None = None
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
        is_growing = self.is_pipe or follow
        if is_growing and options.get("compression"):
            raise InputError("A pipe or a file that is followed cannot be compressed.")
        with reading(self.name):
            pieces = self._arriving(source) if is_growing else file_pieces(source, self.name, options)
        self._lines = whole_lines(decoded(pieces, self.name, options), self.name, options)

    def gathered(self, size: int, seconds: float) -> Iterator[Arrived]:
        """Lines as soon as there are `size` of them, or the first has waited `seconds`."""
        Thread(target=self._read_ahead, name="dmp-feed", daemon=True).start()
        lines, arrival, due = list[bytes](), None, None
        while True:
            try:
                # What has come already is taken even when the time is up: a backlog needs large batches.
                block = self._blocks.get(timeout=None if due is None else max(due - monotonic(), 0))
            except Empty:
                yield Arrived(lines, arrival, True, False)
                lines, due = [], None
                continue
            if not isinstance(block, tuple):
                break
            text, arrival = block
            self._taken += len(text)
            lines += text.splitlines(keepends=True)
            if not text.endswith((b"\n", b"\r")):
                problem = f"The last line of {self.name} has no line end, and is taken to be whole"
                warnings.warn(
                    f"{problem}; a file that is still being written needs follow=True.", DataWarning, 2
                )
            due = due or (arrival or monotonic()) + seconds
            if len(lines) >= size:
                yield Arrived(lines, arrival, False, False)
                lines, due = [], (arrival or monotonic()) + seconds
        yield Arrived(lines, arrival, True, True)
        if block:
            raise block

    def close(self) -> None:
        self._stopped.set()
        self._open.close()

    def _read_ahead(self) -> None:
        try:
            with reading(self.name):
                for text in self._lines:
                    self._read += len(text)
                    self._blocks.put((text, self._arrival))
                    while self._read - self._taken > MAX_WAITING and not self._stopped.wait(POLL_SECONDS):
                        pass
                    if self._stopped.is_set():
                        return
        except Exception as error:
            self._blocks.put(error)
        else:
            self._blocks.put(None)

    def _arriving(self, source: IO[bytes]) -> Iterator[bytes]:
        # A buffer's lock, held by a thread that waits for a pipe, would keep the process from ending.
        source = source if source.seekable() else getattr(source, "raw", source)
        present, position = 0 if self.is_pipe else os.fstat(source.fileno()).st_size, 0
        while (piece := source.read(PIECE)) or (not self.is_pipe and self._wait_for_more(source, position)):
            position += len(piece)
            self._arrival = None if position <= present else monotonic()
            if piece:
                yield piece

    def _wait_for_more(self, source: IO[bytes], position: int) -> bool:
        opened, path = os.fstat(source.fileno()), Path(self.name)
        is_replaced = not path.exists() or not os.path.samestat(opened, path.stat())
        # The old file is read to its end first, since its writer may have added lines just before.
        if opened.st_size < position or (opened.st_size == position and is_replaced):
            raise InputError(f"{self.name} was cut short or replaced while it was followed.")
        return not self._stopped.wait(POLL_SECONDS)
