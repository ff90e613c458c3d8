"""Check and time the CUDA kernels on this machine's first GPU. It needs only CuPy, Numba and NumPy."""

import argparse
import sys
from pathlib import Path
from types import ModuleType

PARTS = ("checks", "speed", "accuracy", "trees", "instructions", "settling")
# These are counted on the host, whatever the machine has.
COUNTS = PARTS[-2:]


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
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all but the last two)"
    )
    parser.add_argument(
        "--shim", action="store_true", help="run on the host, with no GPU; its times say nothing of a card"
    )
    parser.add_argument(
        "--length", type=int, help="of the accuracy study (default: 16384, or 2048 on the shim)"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(sorted(unknown))}")
    if arguments.length is not None and arguments.length < 256:
        parser.error("--length must be at least 256")
    arguments.parts = arguments.parts or PARTS[:-2]
    return arguments


def main() -> int:
    arguments = parse()
    import_from_checkout()
    from benchmarks.cuda import accuracy, checks, instructions, settling, speed, trees
    from dmp.kernels.cuda import Gpu, NoDeviceError
    from dmp.kernels.cuda.backend import CupyBackend
    from tests.cuda.shim import Shim

    if "instructions" in arguments.parts:
        instructions.report()
    if "settling" in arguments.parts:
        settling.report(2**14)
    if set(arguments.parts) <= set(COUNTS):
        return 0
    try:
        backend = Shim() if arguments.shim else CupyBackend()
    except NoDeviceError as error:
        print(error, file=sys.stderr)
        return 2
    where = "the host shim (no GPU)" if arguments.shim else backend.name
    print(f"# dmp on {where}")
    # On the shim, timed work is a few hundred times shorter, and only shows that every line runs.
    shrink = 2**8 if arguments.shim else 1
    if "checks" in arguments.parts and not checks.report(backend):
        return 1
    if "trees" in arguments.parts and not trees.report(backend, shrink):
        return 1
    if "accuracy" in arguments.parts:
        accuracy.report(Gpu(backend), arguments.length or (2**11 if arguments.shim else 2**14), where)
    if "speed" in arguments.parts:
        speed.report(backend, shrink)
    return 0


if __name__ == "__main__":
    sys.exit(main())
