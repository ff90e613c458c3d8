"""The oracle suite of the tests, on a device."""

import time
from typing import get_args

from benchmarks.cuda import table
from dmp.kernels.cuda import Device
from dmp.kernels.rules import Precision
from tests.cuda.cases import CASES, check


def report(device: Device) -> bool:
    """Whether every case passed in every mode that it runs in."""
    rows, passed = [], True
    for precision in get_args(Precision):
        started, cases = time.perf_counter(), [case for case in CASES if precision in case.precisions]
        failed = []
        for case in cases:
            try:
                check(device, case, precision)
            except AssertionError as error:
                print(f"{case.name}, {precision}: {error}", flush=True)
                failed.append(case.name)
        rows.append(
            [precision, len(cases), ", ".join(failed) or "none", f"{time.perf_counter() - started:.0f}"]
        )
        passed &= not failed
    table.show("Against brute force", ["Mode", "Cases", "Failed", "Seconds, with compiling"], rows)
    return passed
