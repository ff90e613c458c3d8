"""The oracle suite on the shim, under address and thread sanitizers."""

import hashlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cuda.cases import check, run_under

pytestmark = pytest.mark.usefixtures("host_compiler")

RUNTIMES = {"address": "libasan.so", "thread": "libtsan.so"}


def sanitized(sanitizer, *names, edit=("", ""), module="tests.cuda.sanitized", given=None):
    runtime = subprocess.check_output(["g++", f"-print-file-name={RUNTIMES[sanitizer]}"], text=True).strip()
    environment = os.environ | {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", module, sanitizer, *edit, *names]
    return subprocess.run(
        command, input=given, env=environment, cwd=Path(__file__).parents[2], capture_output=True
    )


@pytest.fixture(scope="module")
def passed():
    """Both sanitizers should give the same bytes, which the oracle need not see twice."""
    return set()


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("sanitizer", RUNTIMES)
def test_every_case_passes_and_nothing_is_reported(passed, sanitizer):
    ended = sanitized(sanitizer)
    assert ended.returncode == 0, ended.stderr.decode()
    for (case, mode), results in zip(run_under(sanitizer), pickle.loads(ended.stdout), strict=True):
        key = case.name, mode, hashlib.sha256(pickle.dumps(results)).digest()
        if key not in passed:
            print(case.name, mode)  # The last line names the case that failed.
            check(case, mode, results)
            passed.add(key)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("sanitizer", "case", "edit", "report"),
    [
        (
            "address",
            "raw walk",
            ("thread_number() < lists.entries", "thread_number() <= lists.entries"),
            "heap-buffer-overflow",
        ),
        ("thread", "raw walk", ("int j) {\n    __syncthreads();", "int j) {"), "data race"),
        ("thread", "3d many walks", ("int j) {\n    __syncthreads();", "int j) {"), "data race"),
        (
            "thread",
            "raw walk",
            ("        atomicMin(place, word);\n    }", "*place = min(*place, word); }"),
            "data race",
        ),
    ],
    ids=["one word too many", "a missing barrier", "the same in 3d", "a missing atomic"],
)
def test_a_planted_fault_is_reported(sanitizer, case, edit, report):
    ended = sanitized(sanitizer, case, edit=edit)
    assert ended.returncode != 0
    assert report in ended.stderr.decode()
