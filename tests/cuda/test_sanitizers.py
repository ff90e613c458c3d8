"""The oracle suite under address and thread sanitizers: a part of it, or all with DMP_SANITIZE_ALL set."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cuda.cases import CASES

pytestmark = pytest.mark.usefixtures("host_compiler")

RUNTIMES = {"address": "libasan.so", "thread": "libtsan.so"}
# Each loop, with its restarts, its flats and gaps, its ragged edges and its longer shortlists.
CHOSEN = [
    *(f"fp64:{name}" for name in ("spike", "gaps", "neighbors", "against", "history", "no partner", "ramp")),
    *(f"mixed:{name}" for name in ("spike", "neighbors against", "long window")),
    *(f"fp64:raw {name}" for name in ("spike", "neighbors", "against a longer")),
    *(f"mixed:3d {name}" for name in ("spike", "neighbors against")),
    "fp64:11d",
]
EVERY = [f"{mode}:{case.name}" for case in CASES for mode in case.precisions]


def sanitized(sanitizer, chosen, edit=("", "")):
    runtime = subprocess.check_output(["g++", f"-print-file-name={RUNTIMES[sanitizer]}"], text=True).strip()
    environment = os.environ | {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "tests.cuda.sanitized", sanitizer, *edit, *chosen]
    return subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("sanitizer", RUNTIMES)
def test_nothing_is_reported(sanitizer):
    chosen = EVERY if os.environ.get("DMP_SANITIZE_ALL") else CHOSEN
    run = sanitized(sanitizer, chosen)
    assert (run.returncode, run.stdout) == (0, f"{len(chosen)} passed\n"), run.stderr


@pytest.mark.parametrize(
    ("sanitizer", "edit", "report"),
    [
        (
            "address",
            ("thread_number() < lists.entries", "thread_number() <= lists.entries"),
            "heap-buffer-overflow",
        ),
        ("thread", ("int j) {\n    __syncthreads();", "int j) {"), "data race"),
        ("thread", ("        atomicMin(place, word);", "*place = min(*place, word);"), "data race"),
    ],
    ids=["one word too many", "a missing barrier", "a missing atomic"],
)
def test_a_planted_fault_is_reported(sanitizer, edit, report):
    run = sanitized(sanitizer, ["fp64:raw walk"], edit)
    assert run.returncode != 0
    assert report in run.stderr
