"""Run cases under a sanitizer, whose runtime this process must have preloaded.

The arguments are the sanitizer, an edit to the source as OLD and NEW, and then MODE:CASE for each case.
"""

import sys

from dmp.kernels.cuda import Device
from dmp.kernels.cuda.variant import Shape
from tests.cuda.cases import BY_NAME, check
from tests.cuda.shim import Shim

if __name__ == "__main__":
    sanitizer, old, new, *chosen = sys.argv[1:]
    # Two warps are enough to race, and a narrow walk makes more blocks of a short series.
    device = Device(Shim(sanitizer=sanitizer, seed=3, edit=(old, new)), shape=Shape(threads=64))
    for mode, name in (choice.split(":") for choice in chosen):
        check(device, BY_NAME[name], mode)
    print(f"{len(chosen)} passed")
