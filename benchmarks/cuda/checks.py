"""The oracle suite of the tests, on a device."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.cuda import table
from dmp.kernels.cuda import Gpu
from dmp.kernels.cuda.backend import Backend
from dmp.kernels.cuda.variant import OPTIONS
from tests.cuda.cases import CASES, EVERY_MODE, VARIANT_CASES, check, check_bound_on_cores, run, variant_of

CORE_CASES = 40


def report(backend: Backend) -> bool:
    """Whether every case passed in every mode that it runs in."""
    every, device = CASES + VARIANT_CASES, Gpu(backend)
    variants = {variant_of(case, mode) for case in every for mode in case.precisions}
    # Builds are kept on disk, so they can be made side by side. The slowest go first.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sources = [variant.source() for variant in sorted(variants, key=lambda variant: -variant.wires)]
        list(pool.map(lambda source: backend.compile(source, OPTIONS), sources))
    rows, passed = [], True
    for precision in (*EVERY_MODE, "screened"):
        started, cases = time.perf_counter(), [case for case in every if precision in case.precisions]
        failed = []
        for case in cases:
            try:
                check(case, precision, run(device, case, precision))
            except AssertionError as error:
                print(f"{case.name}, {precision}: {error}", flush=True)
                failed.append(case.name)
        rows.append(
            [precision, len(cases), ", ".join(failed) or "none", f"{time.perf_counter() - started:.0f}"]
        )
        passed &= not failed
    started, failed = time.perf_counter(), []
    pruning = [Gpu(backend, screens=screens, prunes=True, proves=True) for screens in (False, True)]
    for seed in range(CORE_CASES):
        try:
            check_bound_on_cores(pruning[seed % 2], seed)
        except AssertionError as error:
            print(f"cores, seed {seed}: {error}", flush=True)
            failed.append(f"seed {seed}")
    rows.append(["cores", CORE_CASES, ", ".join(failed) or "none", f"{time.perf_counter() - started:.0f}"])
    table.show(
        f"Against brute force, in all {len(variants)} variants", ["Mode", "Cases", "Failed", "Seconds"], rows
    )
    return passed and not failed
