"""A core's peak rate of fused multiply-adds, and how much of it a join is worth."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from benchmarks import ours
from benchmarks.report import Row
from benchmarks.timing import alternately
from benchmarks.workloads import Workload

# Two to step the covariance, and one each to test it against its row's and its column's best.
FMAS_PER_PAIR = 4
# Enough independent sums to hide the latency on two ports, and few enough for 16 registers.
CHAINS = 12
STEPS = 10**8


def share_of_peak(workload: Workload) -> list[Row]:
    run = ours.run(workload)
    rate = FMAS_PER_PAIR * workload.pairs / run.seconds
    peaks = {"fp64": fma_peak(np.float64), "fp32": fma_peak(np.float32)}
    return [
        Row(f"{workload}, fp64", str(run), f"{name} peak, {peak / 1e9:.3g} GFMA/s", 100 * rate / peak, "%")
        for name, peak in peaks.items()
    ]


def fma_peak(dtype: type[np.floating[Any]]) -> float:
    """Scalar FMAs a second."""
    sums = np.ones(CHAINS * _register_bits() // np.finfo(dtype).bits, dtype)
    _spin(sums, 1)
    (timing,) = alternately(lambda: _spin(sums, STEPS))
    return len(sums) * STEPS / timing.seconds


def _register_bits() -> int:
    features = binding.get_host_cpu_features()
    return 512 if features.get("avx512f") else 256 if features.get("avx") else 128


@njit
def _spin(sums: Any, steps: int) -> None:
    _repeat_fma(sums, steps)


@intrinsic
def _repeat_fma(_: Any, sums: Any, steps: Any) -> tuple[Any, Callable[..., None]]:
    """`sums = sums / 2 + 1`, `steps` times over, with `sums` held in `CHAINS` registers."""
    bits = sums.dtype.bitwidth
    lanes = _register_bits() // bits

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(sums.dtype), lanes)
        half, one = ir.Constant(vector, [0.5] * lanes), ir.Constant(vector, [1.0] * lanes)
        name = f"llvm.fmuladd.v{lanes}f{bits}"
        fma = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * 3), name)
        data = context.make_array(sums)(context, builder, arguments[0]).data
        places = [cgutils.gep(builder, data, chain * lanes) for chain in range(CHAINS)]
        places = [builder.bitcast(place, vector.as_pointer()) for place in places]
        chains = [cgutils.alloca_once_value(builder, builder.load(place, align=1)) for place in places]
        with cgutils.for_range(builder, arguments[1]):
            for chain in chains:
                builder.store(builder.call(fma, [builder.load(chain), half, one]), chain)
        for chain, place in zip(chains, places, strict=True):
            builder.store(builder.load(chain), place, align=1)

    return types.void(sums, steps), generate
