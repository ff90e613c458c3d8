"""The fork server imports this, so that each process starts with its libraries and kernels loaded."""

import gc
import importlib
import tempfile
from pathlib import Path

import dask
import distributed  # noqa: F401

import dmp
import dmp.graphs.executors.cluster
import dmp.progress.dashboard.board
from benchmarks.faults.jobs import SHORT, TILE, Job

for server in ("scheduler", "worker"):
    for module in dask.config.get(f"distributed.{server}.http.routes"):
        importlib.import_module(module)
for job in (
    Job(3 * TILE, dmp.Exact(tile=TILE), cuts=(2 * TILE, 2 * TILE + 9)),
    Job(3 * TILE, dmp.Exact(tile=TILE)),
    Job(SHORT, dmp.Trees(iterations=3)),
):
    with tempfile.TemporaryDirectory() as folder:
        job.run(Path(folder), None, lambda _: None)
# A collection in a forked process would otherwise copy every page that holds an object.
gc.freeze()
