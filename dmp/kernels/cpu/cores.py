"""Cores: the stretch that `hop` consecutive windows have in common, which stands for them all in a bound.

Rows have a core at every p-th point and columns at every q-th. With no common factor, each diagonal meets a
pair of cores once in hop = p·q steps. In plain distance two windows are never nearer than their cores.
Normalised, if windows make an angle φ and their cores θ, sin φ ≥ sin θ · (core's norm / its window's norm).
Cores in turn are never nearer than their features, which are some of their cosine components.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dmp.kernels.features import LINE, unit_features
from dmp.kernels.jit import kernel
from dmp.kernels.product import Floats32
from dmp.kernels.rules import Floats, Integers, Reals
from dmp.kernels.simd import at
from dmp.kernels.tolerances import FLAT_NORM
from dmp.kernels.windows import MARGIN, Windows

# A core has the first count of features, or the second where those would leave too many pairs.
FEW_FEATURES, MANY_FEATURES = 2 * LINE, 4 * LINE
# The cores by whose spectrum the features are chosen: so many, or fewer long ones.
_SURVEYED, _FEWEST_SURVEYED, _SURVEYED_POINTS = 128, 32, 2**17
# Features are cut to this, to keep their squares in float32. That brings no two of them further apart.
_LARGEST = 1e17
# A squared radius that takes in all features.
UNBOUNDED = 1e37


class Basis(NamedTuple):
    """How the cores of a tile become features. Plain ones count from `level`, in multiples of `unit`."""

    length: int
    frequencies: Integers
    width: int
    normalize: bool
    level: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, values: Floats, places: Integers, length: int, width: int, normalize: bool) -> Self:
        count = min(max(_SURVEYED_POINTS // length, _FEWEST_SURVEYED), _SURVEYED)
        some = sliding_window_view(values, length)[places[:: len(places) // count + 1]]
        # The spectrum of a core and its mirror image has the sizes of its cosine components.
        mirrored = np.hstack([some, some[:, ::-1]]) - some[:, :1]
        power = abs(np.fft.rfft(mirrored)[:, 1:length]) ** 2 / (2 * length)
        squares = power.sum(axis=1)
        varying = squares > FLAT_NORM**2
        strongest = 1 + np.argsort(-(power[varying] / squares[varying, None]).sum(axis=0), kind="stable")
        if normalize:
            return cls(length, strongest[:width], width, True)
        unit = np.sqrt(np.median(squares[varying])) if varying.any() else max(abs(some).max(), FLAT_NORM)
        return cls(
            length, np.append(0, strongest[: width - 1]), width, False, float(np.median(some)), float(unit)
        )

    @property
    def error(self) -> float:
        """The most by which rounding moves a unit core's features: each is one sum in float32."""
        return float(np.sqrt(self.width) * (self.length + 16) * 2.0**-24)


class Cores(NamedTuple):
    """Some cores, by their `place` in a block's `Windows`. Their mean is `mean + residue`, as a window's."""

    place: Integers
    mean: Floats
    residue: Floats
    norm: Floats
    features: Floats32

    @classmethod
    def of(cls, values: Floats, places: Integers, basis: Basis) -> Self:
        features, centres = unit_features(values, places, basis.length, basis.frequencies, basis.width)
        first, (offset, norm) = values[places], centres.T.copy()
        features[norm < FLAT_NORM] = 0
        if not basis.normalize:
            with np.errstate(over="ignore"):
                features *= np.minimum(norm / basis.unit, UNBOUNDED).astype(np.float32)[:, None]
                features[:, 0] = (first - basis.level + offset) * (np.sqrt(basis.length) / basis.unit)
            features.clip(-_LARGEST, _LARGEST, out=features)
        return cls(places, first + offset, first - (first + offset) + offset, norm, features)

    def take(self, which: Integers) -> "Cores":
        return Cores._make(array.take(which, axis=0) for array in self)


class Needs(NamedTuple):
    """What windows need of a partner: by place, or the most that any window of each core does.

    `key` is the worst that they would take: d², or normalised sin² φ. Then `own` is the sin² θ that follows,
    and `weakness` is (window's norm / core's norm)². By place, those two are not yet divided by the core's.
    """

    key: Floats
    own: Floats
    weakness: Floats

    @classmethod
    def of(cls, windows: Windows, lists_worst: Reals, normalize: bool) -> Self:
        worst = np.maximum(lists_worst, 0, dtype=np.float64)
        if not normalize:
            return cls(worst, worst, worst)
        sines = np.minimum(worst, 1) * (2 - np.minimum(worst, 1)) + (worst >= 1)
        squares = np.where(windows.missing[0], 0, windows.norm[0] ** 2)
        return cls(sines, sines * squares, squares)

    def of_cores(self, cores: Cores, hop: int, normalize: bool) -> "Needs":
        key = _most_of_windows(self.key, cores.place, hop)
        if not normalize:
            return Needs(key, key, np.ones(len(key)))
        own, largest = (_most_of_windows(each, cores.place, hop) for each in self[1:])
        is_flat = cores.norm < FLAT_NORM
        # A flat core's features are zeros, which mislead if its windows are hardly less flat.
        is_unknown = is_flat & (largest < (1e10 * FLAT_NORM) ** 2)
        core = np.maximum(np.where(is_flat, FLAT_NORM**2, cores.norm**2), 1e-30 * largest)
        key, own = (np.where(is_unknown, 2, each) for each in (key, own / core))
        return Needs(key, own, np.maximum(largest / core, 1))

    def radii(self, cores: Cores, basis: Basis, weakness: float) -> Floats32:
        """The squared distance in features within which they lie to cores of at most this `weakness`."""
        key, error = np.minimum(self.own, self.key * weakness), basis.error
        if basis.normalize:
            chord = np.sqrt(2 * key / (1 + np.sqrt(np.maximum(1 - key, 0))))
            return np.where(key < 1, (chord + 2 * error) ** 2, 16).astype(np.float32)
        with np.errstate(over="ignore"):
            # A near partner's norm and level are within this distance too, which bounds their rounding.
            apart, size = np.sqrt(key) / basis.unit, cores.norm / basis.unit
            apart += 2 * error * (size + apart) + 2.0**-21 * (abs(cores.features[:, 0]) + apart) + 2.0**-50
            return np.where((size < UNBOUNDED) & (apart < _LARGEST), apart**2, UNBOUNDED).astype(np.float32)


def places_of(windows: Windows, count: int, stride: int, hop: int) -> Integers:
    """Of the cores that lie in a window which is not missing."""
    starts = np.arange(0, count + hop - 1, stride)
    before = np.append(0, np.cumsum(~windows.missing[0, MARGIN : MARGIN + count]))
    return MARGIN + starts[before.take(starts + 1, mode="clip") > before.take(starts + 1 - hop, mode="clip")]


def _most_of_windows(values: Floats, places: Integers, hop: int) -> Floats:
    """For each core, the greatest of its windows' values, none of which is negative."""
    most = np.empty(len(places))
    _maxima(values, places, hop, most)
    return most


@kernel
def _maxima(values: Floats, places: Integers, hop: int, most: Floats) -> None:
    # As integers, which order such floats alike, and whose maximum compiles to vectors.
    bits = values.view(np.int64)
    for n in range(len(places)):
        largest = 0
        for place in range(max(places[n] + 1 - hop, 0), places[n] + 1):
            largest = max(largest, at(bits, place))
        most.view(np.int64)[n] = largest
