"""A disk that can be filled: a small tmpfs where mounting is permitted, and else a limit on file sizes."""

import errno
import resource
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BYTES = 2**25


@dataclass(frozen=True)
class Disk:
    """Unless it is mounted, writes fail with EFBIG and not ENOSPC, in the processes that are named."""

    folder: Path
    is_mounted: bool

    def fill(self, spare: int, processes: Sequence[int]) -> None:
        """Leave so many bytes, so that a write may fail part-way."""
        if not self.is_mounted:
            return _limit_files(processes, spare)
        with (self.folder / "ballast").open("wb", buffering=0) as ballast:
            try:
                while ballast.write(bytes(2**20)):
                    pass
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            ballast.truncate(ballast.tell() - spare)

    def clear(self, processes: Sequence[int]) -> None:
        if not self.is_mounted:
            return _limit_files(processes, resource.getrlimit(resource.RLIMIT_FSIZE)[0])
        (self.folder / "ballast").unlink(missing_ok=True)


@contextmanager
def small_disk(folder: Path) -> Iterator[Disk]:
    mount = ["mount", "-t", "tmpfs", "-o", f"size={BYTES}", "tmpfs", str(folder)]
    is_mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield Disk(folder, is_mounted)
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", str(folder)], check=True)


def _limit_files(processes: Sequence[int], size: int) -> None:
    for process in processes:
        resource.prlimit(process, resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
