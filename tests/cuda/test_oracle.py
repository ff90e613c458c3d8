"""The oracle suite on the shim: plain, and then under address and thread sanitizers."""

import hashlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cuda.cases import TESTED, check, run

pytestmark = pytest.mark.usefixtures("host_compiler")

RUNTIMES = {"address": "libasan.so", "thread": "libtsan.so"}


def sanitized(sanitizer, *names, edit=("", "")):
    runtime = subprocess.check_output(["g++", f"-print-file-name={RUNTIMES[sanitizer]}"], text=True).strip()
    environment = os.environ | {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "tests.cuda.sanitized", sanitizer, *edit, *names]
    return subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], capture_output=True)


@pytest.fixture(scope="module")
def check_once():
    """Most runs of a case give the same bytes, which the oracle need not see again."""
    passed = set()

    def checked(case, mode, results):
        arrays = (array for tile in results for partial in tile if partial for array in partial)
        key = case.name, mode, hashlib.sha256(b"".join(map(bytes, arrays))).digest()
        if key not in passed:
            check(case, mode, results)
            passed.add(key)

    return checked


@pytest.mark.parametrize(("case", "mode"), TESTED, ids=[f"{case.name}, {mode}" for case, mode in TESTED])
def test_case(device, check_once, case, mode):
    check_once(case, mode, run(device, case, mode))


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("sanitizer", RUNTIMES)
def test_every_case_passes_and_nothing_is_reported(check_once, sanitizer):
    ended = sanitized(sanitizer)
    assert ended.returncode == 0, ended.stderr.decode()
    for (case, mode), results in zip(TESTED, pickle.loads(ended.stdout), strict=True):
        check_once(case, mode, results)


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
            ("        atomicMin(place, word);", "*place = min(*place, word);"),
            "data race",
        ),
    ],
    ids=["one word too many", "a missing barrier", "the same in 3d", "a missing atomic"],
)
def test_a_planted_fault_is_reported(sanitizer, case, edit, report):
    ended = sanitized(sanitizer, case, edit=edit)
    assert ended.returncode != 0
    assert report in ended.stderr.decode()
