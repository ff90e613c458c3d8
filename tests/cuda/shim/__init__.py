"""A backend that runs the CUDA source on the host. Nothing that it gives is a GPU result.

`Gpu(Shim())` takes the place of a card. It needs g++ on x86-64 Linux.
"""

import ctypes
import functools
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections import Counter, deque
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
BUILDS = HERE.parents[2] / "build" / "shim"
AVAILABLE = bool(shutil.which("g++")) and (sys.platform, platform.machine()) == ("linux", "x86_64")

_FLAGS = [
    "-std=c++20",
    "-fPIC",
    "-mfma",
    "-mf16c",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fvisibility=hidden",
]
# A higher level costs more to build than it saves, except where every access is as slow as under TSan.
_CHECKS = {
    None: ["-O1"],
    "address": ["-O1", "-g1", "-fsanitize=address"],
    "thread": ["-O2", "-g1", "-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0"],
}
_LIBC = ctypes.CDLL(None)
_LIBC.malloc.restype, _LIBC.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
_LIBC.free.argtypes = [ctypes.c_void_p]
# A build's shared memory is static, so a process runs one launch at a time.
_LAUNCHING = threading.Lock()


def _built(suffix, text, flags):
    parts = b"".join(path.read_bytes() for path in sorted([*HERE.glob("*.h"), *HERE.glob("*.cpp")]))
    path = BUILDS / (hashlib.sha256(repr((text, _FLAGS, flags)).encode() + parts).hexdigest()[:24] + suffix)
    if not path.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        with tempfile.TemporaryDirectory(dir=BUILDS) as scratch:
            out = Path(scratch, path.name)
            command = ["g++", *_FLAGS, f"-I{HERE}", "-o", out, "-x", "c++", "-", "-x", "none", *flags]
            subprocess.run(command, input=text, text=True, check=True, env=environment)
            out.replace(path)
    return path


@functools.cache
def library(source, sanitizer=None):
    """The path of a build, which is made once and kept."""
    processors = ["-DTWO_PROCESSORS"] if sanitizer == "thread" else []
    # All builds share one set of fibers, since the thread sanitizer slows down with each that there is.
    scheduler = _built(".so", '#include "scheduler.cpp"', ["-shared", "-O2", *processors])
    kernels = re.findall(r"^\w*KERNEL (\w+)\(ARGUMENT (\w+)", source, flags=re.MULTILINE)
    exports = "".join(f"EXPORT_KERNEL({name}, {argument})\n" for name, argument in kernels)
    text = f'#include "cuda.h"\n{source}\n#pragma GCC visibility push(default)\n{exports}'
    return _built(".so", text, ["-shared", *_CHECKS[sanitizer], *processors, str(scheduler)])


class Shim:
    """A device of `memory` bytes. Each `seed` runs blocks and threads in another order.

    `edit` is an (old, new, ...) to replace in the source, for tests that plant a fault or lift a shortcut.
    `fill` is the byte that new memory holds. The default makes NaN, which a comparison can swallow.
    As in CuPy, a freed buffer stays in a pool until `trim`. Modules and launches need `reserve` bytes
    outside it, and copies in flight share `pinned` bytes of the host.
    """

    name = "host shim"

    def __init__(
        self,
        *,
        memory=2**32,
        seed=0,
        sanitizer=None,
        edit=("", ""),
        fill=0xFF,
        reserve=0,
        pinned=2**32,
        fp64_ratio=2,
    ):
        self.fp64_ratio = fp64_ratio
        self.memory, self.seed, self.sanitizer, self.edit = memory, seed, sanitizer, edit
        self.fill, self.reserve, self.pinned = fill, reserve, pinned
        self.used = self.peak = self.pooled = self.pinned_peak = 0
        self.launches, self.streams, self.sources = Counter(), [], []

    def free_memory(self):
        return self.memory - self.pooled

    def trim(self):
        self.pooled = self.used

    def need_reserve(self):
        if self.reserve > self.free_memory():
            raise MemoryError("the shim has no room outside its pool")

    def compile(self, source, options):
        self.need_reserve()
        self.sources.append(source)
        for old, new in zip(self.edit[::2], self.edit[1::2], strict=True):
            assert old in source
            source = source.replace(old, new)
        return ctypes.CDLL(str(library(source, self.sanitizer)))

    def counter(self, source):
        """The `shim_counter` of a build, which an edit may add to."""
        return ctypes.c_longlong.in_dll(self.compile(source, ()), "shim_counter")

    def stream(self):
        self.streams.append(_Stream(self))
        return self.streams[-1]


class _Buffer:
    """From malloc, so that the address sanitizer knows its ends. It holds NaN after its life."""

    def __init__(self, shim, size):
        if size > shim.memory - shim.used:
            raise MemoryError(f"the shim has no room for {size} bytes")
        shim.used += size
        shim.peak, shim.pooled = max(shim.peak, shim.used), max(shim.pooled, shim.used)
        self.ptr = _LIBC.malloc(size)
        ctypes.memset(self.ptr, shim.fill, size)
        weakref.finalize(self, self._free, shim, self.ptr, size)

    @staticmethod
    def _free(shim, ptr, size):
        shim.used -= size
        ctypes.memset(ptr, 0xFF, size)
        _LIBC.free(ptr)


class _Stream:
    """Work runs as late as it may, so that an early free gives a wrong answer.

    With an odd seed later streams overtake earlier ones, so that a missing wait does too.
    """

    def __init__(self, shim):
        self.shim, self.queue, self.done, self.pinned = shim, deque(), 0, 0

    def allocate(self, size):
        return _Buffer(self.shim, size)

    def _pin(self, size):
        total = size + sum(stream.pinned for stream in self.shim.streams)
        if total > self.shim.pinned:
            raise MemoryError(f"the shim cannot pin {size} bytes")
        self.pinned, self.shim.pinned_peak = self.pinned + size, max(self.shim.pinned_peak, total)

    def upload(self, array, buffer, offset=0):
        self._pin(array.nbytes)
        ptr = buffer.ptr + offset
        self.queue.append(functools.partial(ctypes.memmove, ptr, array.tobytes(), array.nbytes))

    def download(self, buffer, size):
        self._pin(size)
        array, ptr = np.full(size, 0xFF, np.uint8), buffer.ptr
        self.queue.append(lambda: ctypes.memmove(array.ctypes.data, ptr, size))
        return array

    def launch(self, module, kernel, blocks, threads, argument):
        assert ctypes.c_int.in_dll(module, f"{kernel}_argument_size").value == argument.nbytes
        self.shim.need_reserve()
        self.shim.launches[kernel] += 1
        self.queue.append(
            functools.partial(self._run, module[f"launch_{kernel}"], blocks, threads, argument.tobytes())
        )

    def multiply(self, left, right, out):
        self.shim.launches["multiply"] += 1
        a, b, product = (
            np.ctypeslib.as_array(
                ctypes.cast(each.buffer.ptr + each.offset, ctypes.POINTER(ctypes.c_float)), each.shape
            )
            for each in (left, right, out)
        )
        self.queue.append(functools.partial(np.einsum, "ik,jk->ij", a, b, out=product))

    def _run(self, function, blocks, threads, argument):
        with _LAUNCHING:
            function(blocks, threads, self.shim.seed, argument)

    def record(self):
        return functools.partial(self._run_until, self.done + len(self.queue))

    def wait(self, event):
        self.queue.append(event)

    def synchronize(self):
        for stream in reversed(self.shim.streams) if self.shim.seed % 2 else [self]:
            stream.record()()
        self.pinned = 0

    def _run_until(self, count):
        while self.done < count:
            self.done += 1
            self.queue.popleft()()
