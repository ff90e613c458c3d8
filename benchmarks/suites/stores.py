"""What a commit costs on S3, where each request takes time."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.cases import Case
from benchmarks.report import Row
from benchmarks.s3 import Gateway, private_s3
from benchmarks.timing import timed
from benchmarks.workloads import Settings, UnavailableError
from dmp.store.location import folder_at
from dmp.store.names import CHUNKS
from dmp.store.work import Ledger, read_ledger, write_chunk
from dmp.store.writer import Writer

PAGE = "stores.md"
# A wave on 256 cores replaces about so many working chunks.
BLOCKS, ROWS = 700, 4096
DELAY_SECONDS, REPEATS = 0.02, 3


def _wave(writer: Writer, blocks: int, position: int) -> Ledger:
    """Write what a wave's merges would."""
    arrays = [np.zeros(ROWS), np.zeros(ROWS, np.int64)]
    with ThreadPoolExecutor(8) as pool:
        names = pool.map(lambda block: write_chunk(writer.folder, block, position, arrays), range(blocks))
        return Ledger(position, 0, dict(enumerate(names)))


def _commit(gateway: Gateway, writer: Writer, ledger: Ledger) -> tuple[float, int]:
    gateway.delay, gateway.requests = DELAY_SECONDS, []
    seconds, _ = timed(lambda: writer.commit(ledger))
    gateway.delay, requests = 0, len(gateway.requests)
    assert read_ledger(writer.folder) == ledger
    assert sorted(writer.folder.names(CHUNKS)) == sorted(ledger.chunks.values())
    return seconds, requests


def commit_on_s3(settings: Settings) -> list[Row]:
    if not shutil.which("minio"):
        raise UnavailableError("it needs MinIO")
    blocks = max(BLOCKS // settings.shrink, 1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        private_s3(Path(scratch)) as gateway,
        closing(Writer(folder_at("s3://data/out.zarr"))) as writer,
    ):
        writer.commit(_wave(writer, blocks, 0))
        runs = [_commit(gateway, writer, _wave(writer, blocks, 1 + repeat)) for repeat in range(REPEATS)]
    seconds, requests = map(median, zip(*runs, strict=True))
    work = f"Replacing {blocks} chunks on MinIO, with {DELAY_SECONDS * 1e3:.0f} ms added to each request"
    return [
        Row(
            work, f"{requests} requests", "", seconds, " s", at_most=3, answers="only the new chunks are left"
        )
    ]


CASES = {"s3-commit": Case("stores", commit_on_s3, cores=2)}
