"""One pass over a series, for its fingerprint and for what is wrong with it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dmp.io import Series
from dmp.kernels.rules import Floats
from dmp.model.layout import BREAKS_OF, TIME_OF, Array, Layout
from dmp.model.magnitude import check_magnitudes
from dmp.store.fingerprint import Fingerprint, digest

# Takes the name of an input, and maps a function over the first points of its chunks.
Map = Callable[[str, Callable[[int], Any], range], Iterable[Any]]
# Takes the name of an array, a first point and values.
Save = Callable[[str, int, Array], None]


@dataclass(frozen=True)
class Survey:
    """The fingerprint of each input array, and the dimensions that are constant in either series."""

    fingerprints: Mapping[str, str]
    constant: tuple[int, ...]


class _Chunk(NamedTuple):
    digests: dict[str, bytes]
    low: Floats
    high: Floats


def survey(
    inputs: Mapping[str, Series], layout: Layout, save: Save | None, apply: Map | None = None
) -> Survey:
    """Read as much of every input as the layout has, a chunk at a time, passing each chunk to `save`."""
    fingerprints: dict[str, str] = {}
    constant: set[int] = set()
    for name, series in inputs.items():
        starts = range(0, layout.metadata[name].points, layout.metadata[name].chunk)
        read = partial(_survey_chunk, name, series, starts, save)
        chunks = apply(name, read, starts) if apply else map(read, starts)
        found, low, high = _summarize(chunks, series.dimensions)
        check_magnitudes("series" if name == "series" else "second series", np.maximum(-low, high))
        fingerprints |= found
        constant.update(np.flatnonzero(low == high).tolist())
    return Survey(fingerprints, tuple(sorted(constant)))


def _survey_chunk(name: str, series: Series, starts: range, save: Save | None, start: int) -> _Chunk:
    stop = min(start + starts.step, starts.stop)
    values = series.read(start, stop)
    arrays = {name: values} | ({TIME_OF[name]: series.time.read(start, stop)} if series.time else {})
    if series.breaks is not None:
        arrays[BREAKS_OF[name]] = series.breaks[start:stop]
    if save:
        for key, array in arrays.items():
            save(key, start, array)
    finite = np.isfinite(values)
    low, high = values.min(0, where=finite, initial=np.inf), values.max(0, where=finite, initial=-np.inf)
    return _Chunk({key: digest(array) for key, array in arrays.items()}, low, high)


def _summarize(chunks: Iterable[_Chunk], dimensions: int) -> tuple[dict[str, str], Floats, Floats]:
    found: dict[str, Fingerprint] = {}
    low, high = np.full(dimensions, np.inf), np.full(dimensions, -np.inf)
    for chunk in chunks:
        found = {key: found.get(key, Fingerprint()).followed_by(last) for key, last in chunk.digests.items()}
        low, high = np.minimum(low, chunk.low), np.maximum(high, chunk.high)
    return {key: str(fingerprint) for key, fingerprint in found.items()}, low, high
