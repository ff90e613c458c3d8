"""The oracle suite of the CUDA kernels. The tests run it on the shim, and benchmarks/gpu.py on a GPU."""

import copy
import functools
import os
from typing import Any, NamedTuple, get_args

import numpy as np

from dmp.kernels.cuda import Gpu
from dmp.kernels.cuda.variant import LaunchShape, Variant
from dmp.kernels.rules import HALF_PRECISIONS, Precision
from dmp.kernels.tolerances import within_limit
from tests.cuda.joins import gathered, rules_of, tiles_of
from tests.hostile import hostile
from tests.oracle import Oracle, as_columns

# Beside these, the mode "screened" is fp64 by the screened kernel.
EVERY_MODE = get_args(Precision)
# How far above the nearest a lower mode may land, in units of sqrt(2m): the root of a key's error.
LOOSENESS = {"fp32": 3e-3, "fp16": 0.2, "mixed": 0.2, "fp16c": 0.2}


class Case(NamedTuple):
    name: str
    series: Any
    window: int
    keywords: dict[str, Any]
    tile: int
    precisions: tuple[str, ...]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def walk(*shape, seed=0):
    return noise(*shape, seed=seed).cumsum(axis=0)


def edited(series, *edits):
    series = np.array(series, np.float64)
    for where, value in edits:
        series[where] = value
    return series


def case(name, series, window, *, tile=2**17, precisions=None, **keywords):
    if precisions is None:
        precisions = ("fp64",) if keywords.get("normalize") is False else EVERY_MODE
        precisions += ("screened",) * (precisions == EVERY_MODE and np.ndim(series) == 1)
    return Case(name, series, window, keywords, tile, precisions)


def _hard(*dimensions):
    """Data that has broken other tools, as (name, series, window)."""
    plain, t = noise(420, *dimensions), np.arange(420.0)
    periodic = np.broadcast_to(np.sin(t * np.pi / 12), plain.T.shape).T
    gaps = (np.s_[5:400:97], np.nan), (150, np.inf), (151, -np.inf), (np.s_[220:290], np.nan), (-1, np.nan)
    yield "walk", plain.cumsum(axis=0), 21
    yield "zeros", 0 * plain, 8
    yield "zero-filled gap", edited(plain, (np.s_[100:200], 0)), 16
    yield "periodic with a flat stretch", edited(periodic, (np.s_[130:300], 0.5)), 24
    yield "near ties", periodic + 3e-5 * plain, 24
    yield "gaps", edited(plain, *gaps), 12
    yield "gaps on an offset", edited(plain + 1e9, *gaps), 12
    yield "all missing", plain[:40] * np.nan, 5
    yield "faint copy", edited(5e-6 + 1e-7 * plain, (np.s_[300:340], 5e-6 + 1e-7 * plain[50:90])), 20
    yield (
        "scaled copies",
        edited(plain, (np.s_[40:70], plain[:30] / 1e3), (np.s_[300:330], plain[:30] * 1e3)),
        30,
    )
    yield "offset", plain + 1e9, 16
    yield "level shift", edited(plain, (np.s_[200:], plain[200:] + 1e9)), 16
    yield "spike", edited(plain, (70, 1e12)), 16
    yield "spike in the shortest window", edited(plain, (70, 1e12), (301, -1e6)), 3
    yield "quiet after loud", np.concatenate([1e4 * plain[:120], 1e-4 * plain[120:]]), 16
    yield "fading", (plain.T * 10 ** (-t / 20)).T, 16
    yield "huge", 1e100 * plain, 16
    yield "tiny", 1e-100 * plain, 16
    yield "tiny after huge", np.concatenate([1e100 * plain[:120], 1e-100 * plain[120:]]), 16


def _options(*dimensions):
    """Keywords, as (name, series, window, keywords), in tiles with ragged edges."""
    series, other = walk(330, *dimensions), walk(170, *dimensions, seed=1)
    flats = edited(series, (np.s_[60:110], 2), (np.s_[250:275], -1), (200, np.nan))
    yield "tiles", series, 12, {}
    yield "against", series, 30, {"against": other}
    yield "against a longer", other, 30, {"against": series}
    yield "no zone", series, 12, {"exclusion": 0}
    yield "zone over a tile", series, 12, {"exclusion": 290}
    yield "history", flats, 12, {"history": 50}
    yield "neighbors", flats, 12, {"neighbors": 5}
    yield "neighbors against", flats, 12, {"neighbors": 3, "against": flats[40:130]}
    yield "too few partners", series[:40], 12, {"neighbors": 30, "history": 12}
    yield "flats missing", flats, 12, {"flat": "missing"}
    yield "against itself", series + 1e6, 12, {"against": series + 1e6}
    # Windows that are cleared though their points are finite: alone, in runs, among flats, around a spike.
    cleared = np.r_[0:3, 20:300:7, 58:75, 100:135, 250:264, 318]
    yield "invalid", flats, 12, {"invalid": cleared, "neighbors": 3}
    yield "invalid spike", edited(series, (120, 1e12)), 12, {"invalid": cleared}
    yield (
        "invalid copies",
        flats,
        12,
        {"against": flats, "invalid": cleared, "against_invalid": cleared[::2] // 2},
    )


def _all():
    for prefix, dimensions in [("", ()), ("3d ", (3,))]:
        for kind, normalize in [(prefix, True), (f"{prefix}raw ", False)]:
            for name, series, window in _hard(*dimensions):
                yield case(kind + name, series, window, normalize=normalize)
            for name, series, window, keywords in _options(*dimensions):
                yield case(kind + name, series, window, tile=131, normalize=normalize, **keywords)
    yield case("flats that exclude each other", edited(noise(14), (np.s_[10:], 1)), 3)
    yield case("steps", [0] * 5 + [1], 5, against=[0] * 20 + [1] * 5)
    yield case("plateaus", [1] * 15 + [2] * 5 + [1] * 10, 3)
    yield case("either side of inf", [1, 3, 2, np.inf, 1, 3, 2], 3)
    yield case("ramp", np.arange(8), 4)
    yield case("no partner", noise(10), 8)
    yield case("boundless zone", noise(30), 8, exclusion=2**40)
    yield case("ten of the zeros", np.zeros(7), 4, against=np.zeros(30), neighbors=10)
    yield case("flat far off", edited(noise(900), (np.s_[:20], 0), (np.s_[800:820], 0)), 8)
    yield case("many walks", edited(walk(2600), (1200, 1e7)), 9)
    yield case("raw many walks", edited(walk(2600), (1200, 1e7)), 9, normalize=False, neighbors=2)
    yield case("long window", walk(1000), 601)
    yield case("faint noise on a ramp", np.arange(700) + 1e-2 * noise(700), 40)
    yield case("past two floats", 1e15 + 100 * walk(500), 16)
    yield case("3d many walks", edited(walk(1100, 3), ((600, 1), 1e7)), 9, neighbors=2)

    mixed = edited(walk(150, 11), (np.s_[:, 2], 4), ((70, 5), np.nan), ((30, 9), 1e12), (np.s_[90:120, 0], 1))
    yield case("3d ranked", mixed[:, [2, 5, 9]], 10, include=[2], worst_first=True)
    scattered = noise(141, 11) > 0.5
    yield case("11d invalid", mixed, 10, tile=90, include=[9, 1], invalid=scattered, precisions=("fp64",))
    yield case("8d", mixed[:, :8], 10, precisions=("fp64",))
    yield case("11d", mixed, 10, tile=90, neighbors=2, precisions=("fp64",))
    yield case("11d include", mixed, 10, include=[9, 1, 5], precisions=("fp64", *HALF_PRECISIONS))
    yield case(
        "11d worst first", mixed, 10, worst_first=True, include=[10], precisions=("fp64", *HALF_PRECISIONS)
    )
    yield case("11d raw", mixed, 10, against=mixed[::-2], normalize=False, include=[3], worst_first=True)
    yield case("11d zeros", np.zeros((40, 11)), 10, precisions=("fp64",))
    yield case("64d", edited(walk(120, 64), ((50, 40), 1e12), (np.s_[:, 3:40], 0)), 16)
    yield case("300d", walk(40, 300), 8, precisions=("fp32",))


def _every_variant():
    """A small case for each way that dimensions lie in threads, in each mode."""
    for dimensions in LAYOUTS:
        series = edited(walk(60, dimensions), ((20, -1), 1e9), ((40, 0), np.nan), (np.s_[45:56, 0], 1))
        for normalize in (True, False):
            name = f"{dimensions}d layout{'' if normalize else ', raw'}"
            yield case(name, series if dimensions > 1 else series[:, 0], 8, normalize=normalize, neighbors=2)


LAYOUTS = [*range(1, 9), *(2**power - 1 for power in range(4, 11))]
CASES, VARIANT_CASES = list(_all()), list(_every_variant())
# Each variant is a build, so the tests leave out the second list unless they are asked for it.
EXHAUSTIVE = bool(os.environ.get("DMP_EXHAUSTIVE"))


# Under the thread sanitizer, each shuffle of the screened kernel is slow. These cases show its races.
SCREENED_RACES = ("spike", "neighbors", "against", "history")


def run_under(sanitizer):
    """Each case and mode. Other modes differ only in a thread's own arithmetic, so one shows their races."""

    def is_run(case, mode):
        if sanitizer == "thread":
            return mode == "fp64" or (mode == "screened" and case.name in SCREENED_RACES)
        return mode not in ("fp16", "fp16c")

    cases = CASES + VARIANT_CASES if EXHAUSTIVE else CASES
    return [(case, mode) for case in cases for mode in case.precisions if EXHAUSTIVE or is_run(case, mode)]


def _rules(case, mode):
    return rules_of(case.window, precision="fp64" if mode == "screened" else mode, **case.keywords)


def variant_of(case, mode):
    variant = Variant.of(_rules(case, mode), as_columns(case.series).shape[1], LaunchShape())
    return variant.with_screen() if mode == "screened" else variant


def _tiles(case):
    inputs = (case.keywords.get(name) for name in ("against", "invalid", "against_invalid"))
    return tiles_of(case.series, case.window, case.tile, *inputs)


@functools.cache
def _forced(device, screens):
    return Gpu(device.backend, shape=device.shape, screens=screens)


def run(device, case, mode):
    return _forced(device, mode == "screened").join_tiles(_tiles(case), _rules(case, mode), object())


@functools.lru_cache(maxsize=1)
def _oracle(name):
    """A case's modes and sides come one after another, and ask for the same rows."""
    (case,) = (case for case in CASES + VARIANT_CASES if case.name == name)
    oracle = Oracle(case.series, case.window, **case.keywords)
    oracle.by_dimension = functools.cache(oracle.by_dimension)
    return oracle


def check(case, precision, results):
    """Assert the answers contract, for each side too, and that a lower mode lands near the nearest."""
    tiles = _tiles(case)
    oracle, profile = copy.copy(_oracle(case.name)), gathered(tiles, results)
    is_exact = precision in ("fp64", "screened")
    if not is_exact:
        oracle.allowed = lambda nearest: nearest + LOOSENESS[precision] * np.sqrt(2 * case.window)
    stride = (1 + len(profile.distance) // 450) * (1 if is_exact else 5)
    rows = range(0, len(profile.distance), stride)
    oracle.check(*profile, rows=rows)
    for side in ("left", "right") if oracle.self_join else ():
        oracle.check(*gathered(tiles, results, side).nearest(1), rows=rows[::7], side=side)


def check_bound_on_cores(device, seed):
    """A hostile series under a ceiling: each row that has a neighbour within it must get its nearest."""
    rng = np.random.default_rng(seed)
    window, length = int(rng.choice([24, 33, 64, 130, 200])), int(rng.integers(300, 800))
    both = hostile(rng, length + 400)
    series, against = both[:length], both[length:] if rng.random() < 0.3 else None
    keywords = {"against": against} if against is not None else {"history": rng.choice([None, None, 150])}
    oracle, rules = Oracle(series, window, **keywords), rules_of(window, **keywords)
    nearest = np.array([oracle.row(row).min() for row in range(length - window + 1)])
    limit = np.quantile(np.append(nearest[nearest < np.inf], 0), rng.choice([0.02, 0.3, 0.9]))
    tiles = tiles_of(series, window, int(rng.choice([250, 1000])), against)
    limited = [tuple(within_limit(block, limit, rules) for block in tile) for tile in tiles]
    found = gathered(tiles, device.join_tiles(limited, rules, object()))
    oracle.check(*found, rows=np.flatnonzero(nearest <= limit))
