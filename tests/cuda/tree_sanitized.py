"""Run pickled tree cases under a sanitizer, whose runtime this process must have preloaded.

The arguments are the sanitizer, and an edit to the source as OLD and NEW.
"""

import pickle
import sys

from dmp.kernels.cuda.context import GpuContext
from tests.cuda.shim import Shim

if __name__ == "__main__":
    sanitizer, old, new = sys.argv[1:]
    shim = Shim(sanitizer=sanitizer, seed=3, edit=(old, new))
    # With no budget, each seed brings its own stretch of the partners.
    gpus = GpuContext(shim), GpuContext(shim, budget=0)
    cases = pickle.load(sys.stdin.buffer)
    pickle.dump([case.run(gpus[n % 2]) for n, case in enumerate(cases)], sys.stdout.buffer)
