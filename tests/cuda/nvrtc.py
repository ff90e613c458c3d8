"""NVRTC from NVIDIA's wheels, with no driver, called as CuPy calls it."""

import ctypes
import functools
import re
import sysconfig
from pathlib import Path
from typing import NamedTuple

from dmp.kernels.cuda.variant import OPTIONS

TOOLKIT = Path(sysconfig.get_path("purelib"), "nvidia", "cu13")
_NEEDED = ("lib/libnvrtc.so.13", "include/cuda_fp16.h", "bin/cuobjdump", "bin/nvdisasm")
AVAILABLE = all((TOOLKIT / name).exists() for name in _NEEDED)

_ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space", f"-I{TOOLKIT / 'include'}")


class Compiled(NamedTuple):
    cubin: bytes
    log: str

    @property
    def spilled_bytes(self):
        return sum(int(count) for count in re.findall(r"(\d+) bytes spill", self.log))

    @property
    def walk_registers(self):
        return int(re.search(r"entry function 'walk'.*?Used (\d+) registers", self.log, re.DOTALL)[1])


@functools.cache
def _library():
    for builtins in TOOLKIT.glob("lib/libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(TOOLKIT / "lib" / "libnvrtc.so.13"))


def _fetch(program, what):
    size = ctypes.c_size_t()
    getattr(_library(), f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(_library(), f"nvrtcGet{what}")(program, buffer)
    return buffer.raw


@functools.cache
def compiled(source, architecture, *, optimized=True):
    """A cubin. One that is not `optimized` takes a third of the time, and says nothing of registers."""
    options = [*OPTIONS, *_ADDED_BY_CUPY, f"-arch={architecture}", "--ptxas-options=-v", "--no-cache"]
    options += [] if optimized else ["--Ofast-compile=max"]
    program, encoded = ctypes.c_void_p(), (ctypes.c_char_p * len(options))(*map(str.encode, options))
    assert (
        _library().nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"dmp.cu", 0, None, None) == 0
    )
    try:
        status = _library().nvrtcCompileProgram(program, len(options), encoded)
        log = _fetch(program, "ProgramLog").decode()
        assert status == 0, log
        return Compiled(_fetch(program, "CUBIN"), log)
    finally:
        _library().nvrtcDestroyProgram(ctypes.byref(program))
