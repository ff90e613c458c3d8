"""The CPU kernel's own tests, with the CUDA source in its place."""

import os

import numpy as np
import pytest

from tests.kernels import test_tiles as suite

EXAMPLES = int(os.environ.get("DMP_EXAMPLES", 25))


@pytest.fixture(autouse=True)
def on_the_device(device, monkeypatch):
    def join_tile(rows, columns, rules):
        return device.join_tiles([(rows, columns)], rules, job=object())[0]

    monkeypatch.setattr(suite, "join_tile", join_tile)


@pytest.mark.parametrize(
    ("dimensions", "precision", "normalize"),
    [
        *((None, precision, True) for precision in ("fp64", "fp32", "fp16")),
        (None, "fp64", False),
        (3, "fp64", True),
        (3, "fp64", False),
        (9, "fp64", True),
        (9, "mixed", True),
        (9, "fp16c", True),
    ],
)
def test_hostile_series_under_random_rules(dimensions, precision, normalize):
    for seed in range(EXAMPLES):
        longest = 1500 if dimensions is None else 200
        suite.check_at_random(
            np.random.default_rng(seed), longest, dimensions, precision=precision, normalize=normalize
        )


@pytest.mark.parametrize("dimensions", [1, 3])
def test_the_most_neighbours(dimensions):
    suite.test_the_most_neighbours(dimensions)


def test_fp32_nearly_always_finds_the_nearest():
    suite.test_fp32_nearly_always_finds_the_nearest(1, normalize=True)
