"""Run cases under a sanitizer, whose runtime this process must have preloaded, and pickle their results.

The arguments are the sanitizer, an edit to the source as OLD and NEW, and cases by name, or none for all.
"""

import pickle
import sys

from dmp.kernels.cuda import Gpu
from dmp.kernels.cuda.variant import LaunchShape
from tests.cuda.cases import run, run_under
from tests.cuda.shim import Shim

if __name__ == "__main__":
    sanitizer, old, new, *names = sys.argv[1:]
    # Two warps are enough to race, and a narrow walk makes more blocks of a short series.
    device = Gpu(Shim(sanitizer=sanitizer, seed=3, edit=(old, new)), shape=LaunchShape(threads=64))
    results = [
        run(device, case, mode) for case, mode in run_under(sanitizer) if not names or case.name in names
    ]
    pickle.dump(results, sys.stdout.buffer)
