"""Check and time the CUDA kernels on this machine's first GPU. It needs only CuPy, Numba and NumPy."""

import argparse
import sys
from pathlib import Path
from types import ModuleType

PARTS = ("checks", "speed", "accuracy", "trees", "instructions")


def import_from_checkout() -> None:
    """Take these packages from the checkout without running their `__init__`, where dmp imports Dask."""
    here = Path(__file__).resolve().parent
    # On the path, benchmarks/cuda would hide NVIDIA's package `cuda`, which CuPy imports.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    for name in ("dmp", "tests", "benchmarks"):
        package = sys.modules[name] = ModuleType(name)
        package.__path__ = [str(here.parent / name)]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all but the last)"
    )
    parser.add_argument(
        "--shim", action="store_true", help="check on the host, with no GPU, and time nothing"
    )
    parser.add_argument(
        "--length", type=int, help="of the accuracy study (default: 16384, or 2048 on the shim)"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(sorted(unknown))}")
    if arguments.shim and "speed" in arguments.parts:
        parser.error("the shim says nothing of speed")
    if arguments.length is not None and arguments.length < 256:
        parser.error("--length must be at least 256")
    arguments.parts = arguments.parts or (["checks", "accuracy", "trees"] if arguments.shim else PARTS[:-1])
    return arguments


def main() -> int:
    arguments = parse()
    import_from_checkout()
    from benchmarks.cuda import accuracy, checks, instructions, speed, trees
    from dmp.kernels.cuda import Gpu, NoDeviceError
    from dmp.kernels.cuda.backend import CupyBackend
    from tests.cuda.shim import Shim

    if "instructions" in arguments.parts:
        instructions.report()
    if set(arguments.parts) == {"instructions"}:
        return 0
    try:
        gpu = None if arguments.shim else CupyBackend()
    except NoDeviceError as error:
        print(error, file=sys.stderr)
        return 2
    where = gpu.cupy.cuda.runtime.getDeviceProperties(0)["name"].decode() if gpu else "the host shim (no GPU)"
    print(f"# dmp on {where}")
    backend = gpu or Shim()
    if "checks" in arguments.parts and not checks.report(backend):
        return 1
    if "trees" in arguments.parts and not trees.report(backend, timed=gpu is not None):
        return 1
    if "accuracy" in arguments.parts:
        accuracy.report(Gpu(backend), arguments.length or (2**14 if gpu else 2**11), where)
    if gpu and "speed" in arguments.parts:
        speed.report(gpu)
    return 0


if __name__ == "__main__":
    sys.exit(main())
