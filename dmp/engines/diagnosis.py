"""What one process has to run joins with: its software, its CPU and its GPUs, each checked and timed."""

import math
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dmp.errors import ClusterError
from dmp.kernels import cpu, cuda
from dmp.kernels.block import Block
from dmp.kernels.cuda import proof
from dmp.kernels.jit import cache_folder
from dmp.kernels.members import Sides
from dmp.kernels.rules import Rules
from dmp.kernels.vectors import REGISTER_BYTES, TARGET
from dmp.limits import cores, free_memory
from dmp.version import __version__

LIBRARIES = ("numpy", "numba", "dask", "distributed", "zarr", "dask-jobqueue", "dask-cuda")
CUPY_BUILDS = ("cupy-cuda13x", "cupy-cuda12x", "cupy")
WINDOW = 256
# The series is doubled from the first length until its join takes so long, or is as long as the second.
ENOUGH_SECONDS, LENGTHS = 0.3, (2**11, 2**20)

_Join = Callable[[Block, Rules], Sides]


class Fact(NamedTuple):
    name: str
    text: str
    is_fault: bool = False


def examine(gpus: Sequence[int] | None = None) -> Iterator[Fact]:
    """With these of the process's GPUs, which it must be able to use; by default with any that it sees."""
    yield Fact("dmp", f"{__version__}, on Python {platform.python_version()} and {platform.platform()}")
    installed = {
        (each.name or "").lower().replace("_", "-"): each.version for each in metadata.distributions()
    }
    names = [name for name in LIBRARIES + CUPY_BUILDS if name in installed]
    yield Fact("Libraries", ", ".join(f"{name} {installed[name]}" for name in names))
    memory = f"{free_memory() / 2**30:.1f} GiB free"
    yield Fact("CPU", f"{TARGET[0]}, {8 * REGISTER_BYTES}-bit vectors, {cores()} cores, {memory}")
    yield Fact("Kernel cache", _cache())
    yield _tried("One core, fp64", lambda block, rules: cpu.join_tile(block, block, rules), _rules(), 1)
    for number in range(max(cuda.device_count(), 1)) if gpus is None else gpus:
        try:
            yield from _examine_gpu(number)
        except cuda.NoDeviceError as error:
            is_expected = gpus is not None or cuda.device_count() > 0
            yield Fact(f"GPU {number}", f"{'unusable' if is_expected else 'none'}: {error}", is_expected)


def _cache() -> str:
    if (folder := cache_folder()) is None:
        return "none, so each process compiles for itself; set NUMBA_CACHE_DIR to a writable folder"
    return folder.replace(str(Path.home()), "~", 1)


def _examine_gpu(number: int) -> Iterator[Fact]:
    backend, name = cuda.backend.CupyBackend(number), f"GPU {number}"
    memory = f"{backend.free_memory() / 2**30:.1f} GiB free"
    yield Fact(name, f"{backend.name}, {memory}, fp64 at 1/{backend.fp64_ratio} of fp32")
    for mode, screens, rules, dimensions in (
        ("fp64", False, _rules(), 1),
        ("fp64, screened in fp32", True, _rules(), 1),
        ("fp32", False, Rules(WINDOW, WINDOW // 4, precision="fp32"), 1),
        ("fp64, 4 dimensions", False, _rules(), 4),
    ):
        gpu = cuda.Gpu(backend, screens=screens, budget=0)
        yield _tried(f"{name}, {mode}", partial(_on_gpu, gpu), rules, dimensions)
        gpu.release()
    gpu = cuda.Gpu(backend, prunes=True, proves=True, budget=0)
    try:
        fault = proof.tile_fault(partial(_on_gpu, gpu), _rules(), 1, limited=True)
    except ClusterError as error:
        fault = str(error)
    gpu.release()
    yield Fact(f"{name}, bound on cores", f"WRONG: {fault}" if fault else "right", bool(fault))


def _rules() -> Rules:
    return Rules(WINDOW, WINDOW // 4)


def _on_gpu(gpu: cuda.Gpu, block: Block, rules: Rules) -> Sides:
    return gpu.join_tiles([(block, block)], rules, object())[0]


def _tried(name: str, join: _Join, rules: Rules, dimensions: int) -> Fact:
    try:
        if fault := proof.tile_fault(join, rules, dimensions, limited=False):
            return Fact(name, f"WRONG: {fault}", True)
        length, seconds = LENGTHS[0] // 2, 0.0
        _seconds(join, rules, length, dimensions)  # This may compile.
        while seconds < ENOUGH_SECONDS and length * dimensions < LENGTHS[1]:
            seconds = _seconds(join, rules, length := 2 * length, dimensions)
    except Exception as error:  # A driver's errors have no narrower base, and they are what is sought.
        return Fact(name, f"FAILED: {type(error).__name__}: {error}", True)
    pairs = math.comb(length - WINDOW + 1 - WINDOW // 4, 2)
    return Fact(name, f"right; {pairs / seconds:.2e} pairs/s on a walk of {length:,} points")


def _seconds(join: _Join, rules: Rules, length: int, dimensions: int) -> float:
    block = Block.of(0, np.random.default_rng(0).normal(size=(length, dimensions)).cumsum(axis=0), WINDOW)
    started = time.perf_counter()
    join(block, rules)
    return time.perf_counter() - started
