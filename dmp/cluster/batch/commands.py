"""Runs a batch system's command with a time limit, and without blocking the event loop."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from subprocess import DEVNULL
from tempfile import TemporaryFile
from typing import IO, NamedTuple

# An error follows any banner, so a message quotes the end of what was printed.
QUOTED_CHARACTERS = 600


class Answer(NamedTuple):
    """What a command printed, with its lines stripped. `code` is None if it ran out of time."""

    code: int | None
    out: str
    err: str

    @property
    def text(self) -> str:
        return f"{self.out}\n{self.err}"

    @property
    def said(self) -> str:
        return " ".join(self.text.split())[-QUOTED_CHARACTERS:].rstrip(".")


async def run(
    command: Sequence[str],
    seconds: float,
    *,
    stdin: IO[str] | None = None,
    environment: Mapping[str, str] | None = None,
    started: Callable[[int], object] = lambda pid: None,
) -> Answer:
    """Raises OSError if the command cannot be run."""
    # Unlike pipes, files need not be closed by whatever the command leaves running.
    with TemporaryFile() as out, TemporaryFile() as err:
        # In a session of its own, it is spared the terminal's Ctrl-C, and can be killed with its children.
        process = await asyncio.create_subprocess_exec(
            *command, stdin=stdin or DEVNULL, stdout=out, stderr=err, env=environment, start_new_session=True
        )
        try:
            started(process.pid)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), seconds)
            return Answer(process.returncode, _read(out), _read(err))
        finally:
            if process.returncode is None:
                kill(process.pid)
                with suppress(TimeoutError):  # Nothing kills a process that waits on a hung file system.
                    await asyncio.wait_for(process.wait(), 1)


def kill(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return "\n".join(line.strip() for line in file.read().decode(errors="replace").splitlines())
