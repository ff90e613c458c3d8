"""The structs that kernels take, field for field as in the CUDA source. A pointer is its address."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.cuda.variant import CHUNK, Variant
from dmp.kernels.rules import Rules

Struct = NDArray[np.void]


def struct_type(*fields: tuple[Any, str]) -> np.dtype[np.void]:
    return np.dtype([(name, kind) for kind, names in fields for name in names.split()], align=True)


BLOCK = struct_type(
    (np.uint64, "values moments kinds kinds_by_chunk exponents exact weights terms legs rises splits known"),
    (np.int64, "start"),
    (np.int32, "rows places"),
)
RULES = struct_type(
    (np.int32, "window dimensions neighbors included worst_first reordered flat_is_missing summation")
)
BLOCK_INPUT = struct_type((BLOCK, "block"), (np.uint64, "points valid"), (RULES, "rules"))
TILE = struct_type(
    (BLOCK, "rows columns"),
    (np.uint64, "by_row by_column walks"),
    (np.float64, "fresh budget ceiling"),
    (np.int32, "lowest highest carries seeding"),
    (RULES, "rules"),
)
MEASUREMENT = struct_type((TILE, "tile"), (np.uint64, "distance neighbor"))
CORES = struct_type(
    (BLOCK, "block"),
    (np.uint64, "cosines features reach"),
    (np.float64, "sine error"),
    (np.int32, "count stride hop window is_columns"),
)
PANEL = struct_type(
    (TILE, "tile"), (CORES, "rows columns"), (np.uint64, "products near"), (np.int32, "top left height width")
)
# The values of `Summation`, which only the half modes read.
_SUMMATIONS = {"fp16": 0, "mixed": 1, "fp16c": 2}


def struct(kind: np.dtype[np.void], **fields: Any) -> Struct:
    """An array of one element, which is how CuPy passes a struct by value. Fields not given are 0."""
    value = np.zeros(1, kind)
    for name, field in fields.items():
        value[name] = field
    return value


def rules_struct(rules: Rules, dimensions: int) -> Struct:
    return struct(
        RULES,
        window=rules.window,
        dimensions=dimensions,
        neighbors=rules.neighbors,
        included=len(rules.include),
        worst_first=rules.worst_first,
        reordered=bool(rules.include or rules.worst_first),
        flat_is_missing=rules.flat == "missing",
        summation=_SUMMATIONS.get(rules.precision, 0),
    )


def array_bytes(variant: Variant, rows: int, entries: int) -> dict[str, int]:
    """The size of each array of a block that the variant uses."""
    each = {"values": 8, "moments": 16, "kinds": 1, "exact": 32}
    if variant.precision != "fp64":
        each |= {"weights": 8, "legs": 12, "rises": 8, "terms": 8 if variant.half else 16}
    elif variant.normalize:
        each |= {"weights": 8, "legs": 24}
    if variant.screened:
        each["splits"] = 8
    if variant.takes_ceilings:
        each["known"] = 8
    summaries = {"kinds_by_chunk": 4 * (rows // CHUNK + 1), "exponents": 8 * variant.wires * variant.lanes}
    return summaries | {name: size * entries for name, size in each.items()}
