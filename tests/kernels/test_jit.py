"""Numba's cache must serve the right kernel, or none."""

import os
import shutil
import subprocess
import sys
from collections import namedtuple
from pathlib import Path
from typing import NamedTuple

import numba
import pytest

import dmp.kernels.cpu
from dmp.kernels.jit import with_methods

PROGRAM = """
import numpy as np
from kernels_copy import add
add(np.ones((2, 2)), np.int64(0))  # Numba types these as it does the next, so they share a variant.
print(add(np.array([[1.5]]), 0), add(np.array([[1]], np.int32), 0))
"""
KERNEL = """
from dmp.kernels.jit import kernel
from dmp.kernels.step import step

@kernel
def add(array, place):
    return step(array[place, 0])
"""
STEP = "from dmp.kernels.jit import inlined\n\n@inlined\ndef step(x):\n    return x + {}\n"


@pytest.fixture
def folder(tmp_path):
    """A copy of the kernels, with one more whose helper is in another file."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(dmp.kernels.__file__).parent, tmp_path / "dmp/kernels", ignore=ignore)
    (tmp_path / "dmp/__init__.py").touch()
    (tmp_path / "dmp/kernels/step.py").write_text(STEP.format(1))
    (tmp_path / "kernels_copy.py").write_text(KERNEL)
    return tmp_path


def run(folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    return subprocess.check_output(
        [sys.executable, "-B", "-c", PROGRAM], cwd=folder, env=environment, text=True
    )


def test_each_variant_is_cached_alone_and_an_edit_to_a_helper_is_noticed(folder):
    assert run(folder) == "2.5 2\n"
    assert len(list(folder.rglob("*.nbi"))) == 2
    (folder / "dmp/kernels/cuda/walks.py").write_text("")  # Another package has no say in the name.
    assert run(folder, NUMBA_DEBUG_CACHE="1").count("data loaded") == 2
    (folder / "dmp/kernels/step.py").write_text(STEP.format(10))
    assert run(folder) == "11.5 11\n"
    (folder / "beside.py").write_text("x = 1")
    assert "data loaded" not in run(folder, NUMBA_DEBUG_CACHE="1")


def test_kernels_run_with_nowhere_to_cache_them(folder):
    (folder / "__pycache__").touch()
    nowhere = str(folder / "__pycache__/home")
    assert run(folder, HOME=nowhere, XDG_CACHE_HOME=nowhere) == "2.5 2\n"
    assert not list(folder.rglob("*.nbi"))


@with_methods
class Stepper(NamedTuple):
    size: int

    def step(self, start):
        return start + self.size


@with_methods
class Span(NamedTuple):
    start: int
    step: int


def test_a_method_hides_no_field_of_another_tuple():
    Plain = namedtuple("Plain", ["start", "step"])
    total = numba.njit(lambda stepper, span, plain: stepper.step(span.start) + span.step + plain.step)
    assert total(Stepper(1), Span(20, 300), Plain(0, 4000)) == 4321
