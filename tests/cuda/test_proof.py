"""A card proves each variant before its first tile."""

import numpy as np
import pytest

from dmp.errors import ClusterError
from dmp.kernels.cuda import Gpu
from dmp.kernels.tolerances import within_limit
from tests.cuda import shim
from tests.cuda.cases import walk
from tests.cuda.joins import block_of, join, rules_of

pytestmark = pytest.mark.usefixtures("host_compiler")


@pytest.mark.parametrize(
    ("dimensions", "keywords"),
    [
        *((1, {"precision": mode}) for mode in ("fp64", "fp32", "mixed", "fp16", "fp16c")),
        *((3, {"precision": mode}) for mode in ("fp64", "fp32", "mixed", "fp16")),
        (1, {"normalize": False}),
        (3, {"normalize": False}),
        (11, {}),
        (64, {"precision": "fp16"}),
    ],
    ids=str,
)
def test_a_sound_card_passes_once_for_each_variant(dimensions, keywords):
    device = Gpu(card := shim.Shim(fp64_ratio=64), proves=True)
    for _ in range(2):
        join(device, walk(60, dimensions), 8, **keywords)
    assert card.launches["describe_windows"] == 3


@pytest.mark.parametrize(
    "edit",
    [
        ("fused(row.second, column.first", "fused(-row.second, column.first"),
        ("return sqrt(NORMALIZE ?", "return 1e-5 + sqrt(NORMALIZE ?"),
    ],
    ids=["the recurrence", "the distances"],
)
def test_a_card_that_errs_is_stopped_each_time(edit):
    device = Gpu(shim.Shim(edit=edit), proves=True)
    for _ in range(2):
        with pytest.raises(ClusterError, match=r"host shim failed its check.*dmp doctor"):
            join(device, walk(60), 8)


def test_products_in_tf32_are_noticed(monkeypatch):
    def coarse(spec, a, b, out):
        out[:] = a.astype(np.float16).astype(np.float32) @ b.T

    rules = rules_of(64)
    block = within_limit(block_of(walk(200), 64), 1.0, rules)
    Gpu(shim.Shim(), prunes=True, proves=True).join_tiles([(block, block)], rules, "job")
    monkeypatch.setattr(np, "einsum", coarse)
    with pytest.raises(ClusterError, match="TF32"):
        Gpu(shim.Shim(), prunes=True, proves=True).join_tiles([(block, block)], rules, "job")
