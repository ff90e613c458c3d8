"""Every engine at the vector widths of other processors, since a width is fixed when dmp is imported."""

import os
import subprocess
import sys

import pytest

from dmp.kernels.vectors import REGISTER_BYTES

WIDTHS = {"NEON": 16, "AVX2": 32, "AVX-512": 64}
OTHERS = [name for name, width in WIDTHS.items() if width != REGISTER_BYTES]

ONE_DIMENSION = ["kernels/test_tiles.py::test_one_dimension[True]"]
ALL_ANSWERS = [
    "kernels/test_tiles.py",
    "exact/test_answers.py",
    "stream/test_answers.py",
    "trees/test_tree_answers.py",
]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("processor", "tests"),
    [
        # Each width compiles every kernel anew.
        pytest.param(OTHERS[-1], ONE_DIMENSION, id=f"{OTHERS[-1]}-some"),
        *(pytest.param(name, ALL_ANSWERS, id=f"{name}-all", marks=pytest.mark.exhaustive) for name in OTHERS),
    ],
)
def test_the_answers_hold_at_another_width(processor, tests, pytestconfig):
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "--quiet", "--exitfirst", "--tb=short", *tests],
        env=os.environ | {"DMP_REGISTER_BYTES": str(WIDTHS[processor]), "DMP_EXAMPLES": "20"},
        cwd=pytestconfig.rootpath / "tests",
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-5000:] + run.stderr
