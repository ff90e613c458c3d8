"""`dmp.regimes`: the stretches of a series that each behave in their own way."""

import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from dmp.analysis.period import Sampled
from dmp.analysis.segmentation.cuts import Cut, CutSearch
from dmp.analysis.segmentation.neighbors import HISTORY, NEIGHBORS
from dmp.analysis.segmentation.scale import SHORTEST_REGIME, SHORTEST_WINDOW, Scale, standardized
from dmp.api.findings import Findings
from dmp.api.join import join
from dmp.api.records import Regime, times_of
from dmp.api.request import Column
from dmp.api.sensors import open_sensors, recorded
from dmp.api.stream import Stream
from dmp.api.watching import as_one_job
from dmp.arguments import at_least_zero, whole_number
from dmp.errors import DataWarning, InputError, warn_caller
from dmp.io import Length, Series, check_read, window_points
from dmp.kernels.rules import Floats, Integers

if TYPE_CHECKING:
    from distributed import Client

    from dmp.plot.findings import Marked


class Regimes(Findings[Regime]):
    """A series' regimes, in order. `curve` is the evidence for a cut at each point, where 1 is enough."""

    _record = Regime

    @property
    def window(self) -> int:
        """The longest of the windows, which `window=` sets."""
        return self.windows[-1]

    def _marks(self) -> "list[Marked]":
        from dmp.plot.findings import Marked

        return [
            Marked(f"R{rank}", each.start - self[0].start, each.stop - self[0].start, "", ())
            for rank, each in enumerate(self, 1)
        ]


def regimes(
    series: Any,
    window: Length | None = None,
    *,
    count: int | None = None,
    threshold: float = 1.0,
    columns: Column | Iterable[Column] | None = None,
    time: Any = None,
    read: Mapping[str, Any] | None = None,
    by: Column | None = None,
    gaps: Length | None = None,
    fill: Length = 0,
    mask: Any = None,
    client: "Client | None" = None,
    progress: bool | None = None,
) -> Regimes:
    """Cut a series wherever its shape, amplitude, noise or level changes.

    The keywords from `columns` on are those of `anomalies`.

    Args:
        series: Whatever `join` takes, or a `Stream`, of which the points in reach are cut.
        window: The longest pattern to compare, in points or as a duration. No regime is shorter than three.
            By default half the period, or 32 points if that is more.
        count: The most regimes to return. The weakest cuts go first.
        threshold: The least score of a cut. With 0, there are `count` regimes if anything tells them apart.
    """
    count = None if count is None else whole_number("count", count, 1)
    threshold = at_least_zero("threshold", threshold)
    check_read(read, series)
    if isinstance(series, Stream) and (
        fill or any(each is not None for each in (columns, time, by, gaps, mask))
    ):
        raise InputError(
            "A stream is cut as it is, so give columns, time, gaps, fill and mask to the Stream."
        )
    first, series = series._in_reach() if isinstance(series, Stream) else (0, series)
    opened = open_sensors(
        series, columns=columns, time=time, read=read, by=by, gaps=gaps, fill=fill, mask=mask, client=client
    )
    scale = _scale_for(opened, window)
    if opened.points < (least := (2 * SHORTEST_REGIME * scale.window + 1) * scale.stride):
        raise InputError(
            f"The series has {opened.points:,} points, and two regimes at a window of "
            f"{scale.window * scale.stride:,} need {least:,}."
        )
    values, lacking = recorded(opened, "series", judges_gaps=gaps is None)
    averaged = standardized(scale.averaged(values, lacking))
    _warn_if_unjudged(averaged, scale)
    cuts, curve = list[Cut](), np.zeros(len(averaged))
    if averaged.shape[1]:
        with as_one_job("Regimes", "Join", 2 * len(scale.windows) * averaged.shape[1], progress):
            search = CutSearch(averaged, scale, partial(_neighbors, client=client))
        curve = search.curve(cuts := search.cuts(count, threshold))
    starts, members = [0, *(cut.point * scale.stride for cut in cuts)], opened.members
    scores = [None, *(cut.score for cut in cuts)]
    found = [
        Regime(first + start, first + stop, when, None, score, members.name_at(start) if members else None)
        for (start, stop), when, score in zip(
            pairwise([*starts, opened.points]), times_of(opened, starts), scores, strict=True
        )
    ]
    curve = np.interp(np.arange(opened.points) / scale.stride, np.arange(len(curve)), curve)
    return Regimes(found, curve, threshold, (each * scale.stride for each in scale.windows), opened, values)


def _scale_for(series: Series, window: object) -> Scale:
    if window is None:
        return Scale.chosen(Sampled(series.read, series.points, series.dimensions))
    if (points := window_points(window, series)) < SHORTEST_WINDOW:
        raise InputError(f"Regimes need a window of at least {SHORTEST_WINDOW} points, not {points}.")
    return Scale.of(points)


def _neighbors(values: Floats, window: int, normalize: bool, client: "Client | None") -> Integers:
    rules: dict[str, Any] = {"exclusion": window, "history": HISTORY, "neighbors": NEIGHBORS}
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return join(values, window, normalize=normalize, client=client, progress=False, **rules).index


def _warn_if_unjudged(values: Floats, scale: Scale) -> None:
    if not values.shape[1]:
        warn_caller("The series is constant or missing, so it is one regime.")
        return
    missing = np.isnan(values).cumsum(axis=0)
    whole = (missing[scale.window :] == missing[: -scale.window]).any(axis=1).mean()
    if whole < 0.5:
        warn_caller(
            f"{1 - whole:.0%} of the windows touch a missing value, so changes may be missed; "
            "interpolate short runs with fill=."
        )
