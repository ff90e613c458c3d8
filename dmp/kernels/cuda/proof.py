"""A card proves itself: it joins a small hostile tile, and NumPy's brute force must agree."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cuda.backend import CudaStream, Matrix
from dmp.kernels.members import Sides
from dmp.kernels.partial import merge
from dmp.kernels.rules import Floats, Rules
from dmp.kernels.tolerances import PROMISE, within_limit

# How far above the nearest a mode may land, in units of sqrt(2m). Several dimensions sum roots in fp32.
_LOOSENESS = {"fp64": 4e-5, "fp32": 3e-3}
_HALF_LOOSENESS = 0.2
# Rounding alone keeps NumPy's distance from the card's by less, absolutely and relatively.
_AGREEMENT = 1e-7


def tile_fault(
    join: Callable[[Block, Rules], Sides], like: Rules, dimensions: int, limited: bool
) -> str | None:
    """What `join` gets wrong in the variant that has these rules. If `limited`, the tile has a ceiling."""
    window, length = (64, 480) if dimensions == 1 else (8, 96)
    rules = Rules(window, window // 4, normalize=like.normalize, precision=like.precision)
    rules = rules if limited else replace(rules, neighbors=2)
    block = Block.of(0, _hostile_series(length, dimensions), window)
    table, limit = _distances(block, rules), 0.4 * math.sqrt(window) if limited else math.inf
    sides = join(within_limit(block, limit, rules), rules)
    found, nearest = merge(*filter(None, sides)), np.sort(table, axis=2)[..., : rules.neighbors]
    if not np.all((found.neighbor >= -1) & (found.neighbor < len(table))):
        return "it gave a neighbour that does not exist"
    true = np.where(found.neighbor < 0, np.inf, np.take_along_axis(table, found.neighbor, axis=2))
    is_wrong = ~np.isclose(found.distance, true, _AGREEMENT, _AGREEMENT)
    is_wrong |= (nearest <= limit) & ~(true <= _allowed(nearest, rules, dimensions))
    if not is_wrong.any():
        return None
    place = tuple(np.argwhere(is_wrong)[0])
    return f"for row {place[0]} it gave {found.distance[place]:.9g}, and the CPU {nearest[place]:.9g}"


def product_fault(stream: CudaStream) -> str | None:
    """CUDA can be told to multiply in TF32, whose rounding the bound on cores does not allow for."""
    side, values = 256, np.random.default_rng(0).random((256, 64), np.float32)
    given, out = stream.allocate(values.nbytes), stream.allocate(4 * side * side)
    stream.upload(values, given)
    stream.multiply(Matrix(given, (side, 64)), Matrix(given, (side, 64)), Matrix(out, (side, side)))
    found = stream.download(out, 4 * side * side)
    stream.synchronize()
    true = values.astype(np.float64) @ values.T
    if np.allclose(found.view(np.float32).reshape(side, side), true, 64 * 2.0**-24, 0):
        return None
    return "its matrix products are coarser than fp32, as under CUPY_TF32 or NVIDIA_TF32_OVERRIDE"


def _hostile_series(length: int, dimensions: int) -> Floats:
    """A walk on an offset, with rivals that fp32 cannot tell apart, a copy, a flat, a spike and a gap."""
    noise, part = np.random.default_rng(0).normal(size=(length, dimensions)), length // 6
    series: Floats = 1e3 + noise.cumsum(axis=0)
    series[: 2 * part] = 1e3 + np.arange(2 * part)[:, None] % 7 + 1e-3 * noise[: 2 * part]
    series[5 * part :] = series[2 * part : 3 * part]
    series[3 * part : 4 * part, 0] = 1e3
    series[4 * part + 1, -1], series[5 * part - 1, 0] = 1e9, np.nan
    return series


def _distances(block: Block, rules: Rules) -> Floats:
    """Shaped (row, subspace size, partner)."""
    windows = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(block.values), rules.window, axis=0)
    if rules.normalize:
        windows = windows - windows[..., :1]
        windows -= windows.mean(axis=2, keepdims=True)
        windows /= np.where(block.flat(), 1, np.maximum(windows.std(axis=2), 1e-30))[..., None]
    apart = np.stack([np.linalg.norm(windows - row, axis=2) for row in windows])
    rows = np.arange(len(windows))
    counts = (
        (abs(rows - rows[:, None]) > (rules.exclusion or 0))[..., None] & block.valid & block.valid[:, None]
    )
    means = np.sort(np.where(counts, apart, np.inf), axis=2).cumsum(axis=2) / np.arange(1, apart.shape[2] + 1)
    table: Floats = means.swapaxes(1, 2)
    return table


def _allowed(nearest: Floats, rules: Rules, dimensions: int) -> Floats:
    if not rules.normalize:
        return nearest * (1 + _AGREEMENT)
    if rules.precision == "fp64" and dimensions == 1:
        return np.sqrt(nearest**2 + 2 * rules.window * PROMISE)
    return nearest + _LOOSENESS.get(rules.precision, _HALF_LOOSENESS) * math.sqrt(2 * rules.window)
