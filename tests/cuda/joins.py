"""Whole joins on a `Gpu`, with no Dask. The keywords are those of `dmp.join` and of the oracle."""

import math

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Rules
from tests.oracle import as_columns


def rules_of(
    window, *, against=None, exclusion=None, include=(), invalid=None, against_invalid=None, **keywords
):
    if against is None and exclusion is None:
        exclusion = math.ceil(window / 4)
    return Rules(window, exclusion, include=tuple(include), **keywords)


def block_of(series, window, invalid=None):
    """A whole series. `invalid` indexes the windows to clear, shaped (window, dimension)."""
    block = Block.of(0, as_columns(series), window)
    if invalid is not None:
        block.valid[invalid] = False
    return block


def blocks_of(series, window, tile, invalid=None):
    whole = block_of(series, window, invalid)
    rows = range(len(whole.valid))
    return [whole.part(rows[start : start + tile]) for start in rows[::tile]]


def tiles_of(series, window, tile, against=None, invalid=None, against_invalid=None):
    rows = blocks_of(series, window, tile, invalid)
    if against is None:
        return [(a, b) for n, a in enumerate(rows) for b in rows[n:]]
    return [(a, b) for a in rows for b in blocks_of(against, window, tile, against_invalid)]


def gathered(tiles, results, side=None):
    """The profile of the tiles' partials, or with `side` only its left or its right neighbours."""
    found = {}
    for (rows, columns), (right, left) in zip(tiles, results, strict=True):
        if side != "left":
            found.setdefault(rows.start, []).append(right)
        if side != "right" and left is not None:
            found.setdefault(columns.start, []).append(left)
    blocks = [merge(*found[start]) for start in sorted(found)]
    return Partial._make(np.concatenate(arrays) for arrays in zip(*blocks, strict=True))


def join(device, series, window, *, tile=2**17, **keywords):
    tiles = tiles_of(series, window, tile, keywords.get("against"))
    return gathered(tiles, device.join_tiles(tiles, rules_of(window, **keywords), job=object()))
