"""Decorators that compile kernels with Numba, and cache them without ever serving the wrong one.

Numba's cache races when two processes save different signatures of one function, and does not
notice an edit to a helper in another file. So every variant gets a function of its own, with one
signature and a name that covers its argument types, the CPU and the sources that it may call: those
in this folder, in cpu/ and beside the kernel itself.
"""

import functools
import hashlib
import inspect
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, ParamSpec, TypeVar, cast

from numba import njit, typeof, types
from numba._dispatcher import compute_fingerprint
from numba.extending import models, overload_method, register_jitable, register_model, typeof_impl

from dmp.kernels.vectors import TARGET

P = ParamSpec("P")
R = TypeVar("R")
Class = TypeVar("Class", bound=type)

# Kernels allocate nothing, so they can do without reference counts, which are atomic and slow.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """An entry point from Python. It releases the GIL, and compiles once for each set of argument types."""
    variants: dict[bytes, Callable[..., R]] = {}
    compiled = functools.cache(functools.partial(_compile, cast(FunctionType, function)))
    lock = threading.Lock()

    @functools.wraps(function)
    def call(*args: Any) -> R:
        # Numba's own summary: far quicker than `typeof`, and finer, so several can share one variant.
        signature = compute_fingerprint(args)
        with lock:
            if signature not in variants:
                variants[signature] = compiled(str([typeof(arg) for arg in args]))
        return variants[signature](*args)

    return cast(Callable[P, R], call)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A part of a kernel."""
    return cast(Callable[P, R], register_jitable(**_INLINED)(function))


def with_methods(cls: Class) -> Class:
    """Let kernels call the methods of a named tuple. Its class then picks the variant, at compile time."""
    # A Numba type of its own, so that its methods hide no other tuple's fields. The cache finds it by name.
    where = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}._numba_type"}
    kind = type(cls.__name__, (types.NamedTuple,), where)
    cls._numba_type = kind  # type: ignore[attr-defined]
    register_model(kind)(models.TupleModel)
    typeof_impl.register(cls)(lambda value, _: kind([typeof(field) for field in value], cls))
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("_"):
            _register_method(kind, name, method)
    return cls


def cache_folder() -> str | None:
    """Where the kernels of this folder are kept, or None if no place is writable."""
    folder: str | None = _compile(cast(FunctionType, cache_folder), "").stats.cache_path
    return folder


def _register_method(kind: type, name: str, method: FunctionType) -> None:
    @overload_method(kind, name, jit_options=_INLINED, strict=False)  # type: ignore[untyped-decorator]
    @functools.wraps(method)
    def look_up(self: Any, *args: Any) -> Any:
        return method


def _compile(function: FunctionType, argument_types: str) -> Any:
    variant = FunctionType(function.__code__, function.__globals__)
    sources = _sources_digest(Path(function.__code__.co_filename).parent)
    digest = hashlib.sha256(repr((argument_types, TARGET, sources)).encode()).hexdigest()
    variant.__qualname__ = f"{function.__qualname__}_{digest[:16]}"
    try:
        return njit(variant, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # No cache folder is writable, as on a compute node with a read-only home.
        return njit(variant, nogil=True, **_OPTIONS)


@functools.cache
def _sources_digest(own_folder: Path) -> str:
    shared = Path(__file__).parent
    folders = dict.fromkeys([shared, shared / "cpu", own_folder])
    sources = [source for folder in folders for source in sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
