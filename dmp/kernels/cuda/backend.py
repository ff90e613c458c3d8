"""The interface through which kernels reach a GPU, and its implementation by CuPy."""

import contextlib
import importlib
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.cuda.layout import Struct
from dmp.kernels.cuda.variant import OPTIONS

# A GPU can be counted and still be too old, busy, or without a compiler. This shows it before a job begins.
PROBE = '#include <cuda_fp16.h>\nextern "C" __global__ void probe(const __grid_constant__ int) {}\n'
# The status of a call that found no memory, from the runtime and the driver alike.
_OUT_OF_MEMORY = 2


class NoDeviceError(RuntimeError):
    """CuPy, the NVIDIA driver or the GPU is missing, or they cannot run a kernel."""


class _OldDriverError(NoDeviceError):
    """There is a GPU, which this build of CuPy cannot use."""


class DeviceBuffer(Protocol):
    """Device memory, which is freed with its last reference."""

    @property
    def ptr(self) -> int: ...


class Matrix(NamedTuple):
    """Rows of floats on the device, from the `first` in a buffer on."""

    buffer: Any
    shape: tuple[int, int]
    first: int = 0

    @property
    def offset(self) -> int:
        return 4 * self.first * self.shape[1]


class CudaStream(Protocol):
    """A queue of work. Calls return at once, and their buffers must outlive the work.

    Any call that needs memory, on the device or pinned on the host, raises `MemoryError` if there is none.
    """

    def allocate(self, size: int) -> DeviceBuffer: ...

    def upload(self, array: NDArray[Any], buffer: DeviceBuffer, offset: int = 0) -> None: ...

    def download(self, buffer: DeviceBuffer, size: int) -> NDArray[np.uint8]:
        """Bytes that are there once the stream is synchronised."""

    def launch(self, module: Any, kernel: str, blocks: int, threads: int, argument: Struct) -> None: ...

    def multiply(self, left: Matrix, right: Matrix, out: Matrix) -> None:
        """The product of each row of `left` with each row of `right`, in fp32."""

    def record(self) -> object:
        """An event that passes once the work queued so far is done."""

    def wait(self, event: Any) -> None: ...

    def synchronize(self) -> None: ...


class Backend(Protocol):
    """One GPU, through CuPy or through the tests' shim."""

    name: str
    # How many times as fast it is in fp32 as in fp64.
    fp64_ratio: int

    def free_memory(self) -> int: ...

    def compile(self, source: str, options: tuple[str, ...]) -> object:
        """Build a module and load it, which raises `MemoryError` if the device is full."""

    def stream(self) -> CudaStream: ...

    def trim(self) -> None:
        """Give back what freed buffers held. Until then it serves new buffers, and nothing else."""


def device_count() -> int:
    """How many GPUs this process can use: 0 with no CuPy or no driver."""
    try:
        return int(_cupy().cuda.runtime.getDeviceCount())
    except _OldDriverError as error:
        logging.getLogger("dmp").warning("This machine's GPUs are left out, since %s.", error)
        return 0
    except NoDeviceError:
        return 0


def _cupy() -> Any:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise NoDeviceError(
            f"a GPU needs CuPy, which could not be imported ({_first_line(error.__cause__ or error)}); "
            "run pip install '.[gpu]' in a clone of dmp"
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        # CUDA gives one error for a driver that is too old and for none, whose version is 0.
        driver, needed = (
            cupy.cuda.runtime.driverGetVersion() // 1000,
            cupy.cuda.runtime.runtimeGetVersion() // 1000,
        )
        if 0 < driver < needed:
            advice = "install the extra gpu-cu12 in place of gpu" if driver == 12 else "update the driver"
            raise _OldDriverError(
                f"the NVIDIA driver is for CUDA {driver}, and this CuPy for {needed}; {advice}"
            ) from error
        raise NoDeviceError(f"CuPy finds no NVIDIA driver or no GPU ({error})") from error
    return cupy


def _check_capability(name: str, capability: tuple[int, int], cuda: int) -> None:
    if capability < (7, 0):
        raise NoDeviceError(f"the {name} is older than 7.0, which even the extra gpu-cu12 needs")
    if capability < (7, 5) and cuda >= 13:
        raise NoDeviceError(f"CUDA {cuda} has dropped the {name}; install the extra gpu-cu12 in place of gpu")


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


class CupyBackend:
    """A `Backend` for one of this process's GPUs. Each thread has a current device, so each call sets it."""

    def __init__(self, number: int = 0) -> None:
        self.cupy, self.number = _cupy(), number
        if not 0 <= number < device_count():
            raise NoDeviceError(f"there is no GPU {number}: this process sees {device_count()}")
        runtime = self.cupy.cuda.runtime
        card = runtime.getDeviceProperties(number)
        self.name = f"{card['name'].decode()} (compute capability {card['major']}.{card['minor']})"
        self.fp64_ratio = int(
            runtime.deviceGetAttribute(runtime.cudaDevAttrSingleToDoublePrecisionPerfRatio, number)
        )
        _check_capability(self.name, (card["major"], card["minor"]), runtime.runtimeGetVersion() // 1000)
        self.pool, self.pinned_pool = self.cupy.cuda.MemoryPool(), self.cupy.cuda.PinnedMemoryPool()
        try:
            self.compile(PROBE, OPTIONS)
        except Exception as error:  # CuPy's errors have no narrower base.
            raise NoDeviceError(
                f"CuPy cannot load a kernel on GPU {number} ({_first_line(error)}); that takes NVRTC, "
                "CUDA's headers and a GPU that is free"
            ) from error

    @contextlib.contextmanager
    def selected(self) -> Iterator[None]:
        """Make this GPU current. CuPy itself raises `MemoryError` only from its pool of device memory."""
        try:
            with self.cupy.cuda.Device(self.number):
                yield
        except RuntimeError as error:
            if getattr(error, "status", None) == _OUT_OF_MEMORY:
                raise MemoryError(str(error)) from error
            raise

    def free_memory(self) -> int:
        with self.selected():
            return int(self.cupy.cuda.runtime.memGetInfo()[0])

    def compile(self, source: str, options: tuple[str, ...]) -> object:
        with self.selected():
            module = self.cupy.RawModule(code=source, options=options)
            module.compile()
        return module

    def stream(self) -> CudaStream:
        return _CupyStream(self)

    def trim(self) -> None:
        with self.selected():
            self.pool.free_all_blocks()
            self.pinned_pool.free_all_blocks()


class _CupyStream:
    """A `CudaStream` that copies through pinned memory."""

    def __init__(self, backend: CupyBackend) -> None:
        self.backend, self.cuda = backend, backend.cupy.cuda
        self.copying: list[NDArray[np.uint8]] = []
        with backend.selected():
            self.stream = self.cuda.Stream(non_blocking=True)

    def allocate(self, size: int) -> DeviceBuffer:
        with self.backend.selected(), self.stream:
            buffer: DeviceBuffer = self.backend.pool.malloc(size)
        return buffer

    def upload(self, array: NDArray[Any], buffer: Any, offset: int = 0) -> None:
        pinned = self._pinned(array.nbytes)
        pinned.view(array.dtype)[:] = array.ravel()
        with self.backend.selected():
            (buffer + offset).copy_from_host_async(pinned.ctypes.data, array.nbytes, self.stream)

    def download(self, buffer: Any, size: int) -> NDArray[np.uint8]:
        pinned = self._pinned(size)
        with self.backend.selected():
            buffer.copy_to_host_async(pinned.ctypes.data, size, self.stream)
        return pinned

    def _pinned(self, size: int) -> NDArray[np.uint8]:
        """Only copies from and to such memory run beside kernels. It is held until they are done."""
        with self.backend.selected():
            self.copying.append(np.frombuffer(self.backend.pinned_pool.malloc(size), np.uint8, size))
        return self.copying[-1]

    def launch(self, module: Any, kernel: str, blocks: int, threads: int, argument: Struct) -> None:
        with self.backend.selected(), self.stream:
            module.get_function(kernel)((blocks,), (threads,), (argument,))

    def multiply(self, left: Matrix, right: Matrix, out: Matrix) -> None:
        cupy = self.backend.cupy
        with self.backend.selected(), self.stream, self.cuda.using_allocator(self.backend.pool.malloc):
            a, b, product = (
                cupy.ndarray(each.shape, np.float32, each.buffer + each.offset) for each in (left, right, out)
            )
            cupy.dot(a, b.T, out=product)

    def record(self) -> object:
        with self.backend.selected():
            return self.stream.record()

    def wait(self, event: Any) -> None:
        with self.backend.selected():
            self.stream.wait_event(event)

    def synchronize(self) -> None:
        with self.backend.selected():
            self.stream.synchronize()
        self.copying.clear()
