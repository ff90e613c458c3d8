"""A block's partials, as tasks pass them and as the profile's arrays hold them."""

from collections.abc import Sequence

from dmp.kernels.partial import Partial, merge
from dmp.model.join import Join
from dmp.model.layout import Array

# The nearest overall, followed in a join with sides by the nearest to the left and to the right.
Partials = tuple[Partial, ...]


def merge_partials(*blocks: Partials) -> Partials:
    return tuple(merge(*side) for side in zip(*blocks, strict=True))


def padded(partial: Partial, before: int, rows: int) -> Partial:
    """As a partial of so many `rows`, of which its own come after the first `before`."""
    if len(partial.distance) == rows:
        return partial
    whole = Partial.empty(rows, *partial.distance.shape[1:])
    for into, part in zip(whole, partial, strict=True):
        into[before : before + len(part)] = part
    return whole


def to_arrays(join: Join, partials: Partials) -> dict[str, Array]:
    arrays = [array for partial in partials for array in partial]
    specs = join.layout.outputs.items()
    return {
        name: array.reshape(-1, *spec.shape[1:]) for (name, spec), array in zip(specs, arrays, strict=True)
    }


def from_arrays(join: Join, arrays: Sequence[Array]) -> Partials:
    shaped = [array.reshape(len(array), join.dimensions, -1) for array in arrays]
    return tuple(map(Partial, shaped[::2], shaped[1::2]))
