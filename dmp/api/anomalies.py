"""`dmp.anomalies`: the stretches of a series that are unlike what is usual."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dmp.analysis.scoring import model
from dmp.analysis.scoring.channels import channels_of
from dmp.analysis.scoring.views import LEAST_POINTS, View, views_for
from dmp.api.compute import OnClient
from dmp.api.findings import Findings
from dmp.api.records import Anomaly, Subspace, times_of
from dmp.api.request import Column
from dmp.api.sensors import open_reference, open_sensors, recorded
from dmp.api.watching import as_one_job
from dmp.arguments import at_least_zero, whole_number
from dmp.errors import InputError, warn_caller
from dmp.io import ColumnNames, Length, Series, check_read, window_points
from dmp.progress.tracker import CallTracker

if TYPE_CHECKING:
    from distributed import Client

    from dmp.plot.findings import Marked

# What is usual needs so many of the window that a user gives.
LEAST_WINDOWS = 6


class Anomalies(Findings[Anomaly]):
    """The anomalies of a series, worst first. `curve` has a score for each point: above 1 is anomalous."""

    _record = Anomaly

    def _marks(self) -> "list[Marked]":
        from dmp.plot.findings import Marked

        names = list(self.columns or range(self._metadata.dimensions))
        return [
            Marked(
                f"A{rank}",
                each.start,
                each.stop,
                f"{each.kind}, score {each.score:.3g}",
                tuple(map(names.index, each.dimensions)),
            )
            for rank, each in enumerate(self, 1)
        ]


def anomalies(
    series: Any,
    window: Length | None = None,
    *,
    reference: Any = None,
    count: int | None = None,
    threshold: float = 1.0,
    columns: Column | Iterable[Column] | None = None,
    time: Any = None,
    read: Mapping[str, Any] | None = None,
    by: Column | None = None,
    gaps: Length | None = None,
    fill: Length = 0,
    mask: Any = None,
    reference_mask: Any = None,
    client: "Client | None" = None,
    progress: bool | None = None,
) -> Anomalies:
    """Find the stretches that are unlike the rest of a series, or a reference, and the sensors to blame.

    The keywords from `columns` on are those of `join`, but all numeric columns are taken by default, and
    only gaps of over a quarter of the shortest window count.

    Args:
        series: Whatever `join` takes.
        window: The one length to look at, in points or as a duration. By default several.
        reference: A series of the same sensors that is known to be normal.
        count: The most anomalies to return.
        threshold: The score that an anomaly is above. A lower one lists stretches that are merely the oddest.
    """
    from dmp.analysis.scoring.stretches import Curves  # SciPy's filters are slow to import.

    count = None if count is None else whole_number("count", count, 0)
    threshold, compute = at_least_zero("threshold", threshold), OnClient(client)
    check_read(read, series, reference)
    shared = {"time": time, "read": read, "by": by, "gaps": gaps, "fill": fill}
    opened = usual = open_sensors(series, columns=columns, mask=mask, client=client, **shared)
    if reference is not None:
        usual = open_reference(reference, opened, columns=columns, mask=reference_mask, **shared)
    elif reference_mask is not None:
        raise InputError("reference_mask is the mask of a reference, so it needs reference=.")
    views = checked_views(
        None if window is None else window_points(window, opened), usual, usual is not opened
    )
    if not (views := [view for view in views if view.span <= opened.points]):
        raise InputError(
            f"The series has {opened.points:,} points, too few for a window; dmp.Monitor takes so few."
        )
    own = known = recorded(opened, "series", judges_gaps=gaps is None)
    if usual is not opened:
        known = recorded(usual, "reference", judges_gaps=gaps is None)
    channels = channels_of(known.values)
    with as_one_job("Anomalies", "View", len(channels) * len(views), progress) as tracker:
        tracker.has_done(0)
        if usual is opened:
            scored = model.score_alone(own, channels, views, compute)
        else:
            scored = model.score_against(own, channels, model.learn(known, channels, views, compute), compute)
        curves = Curves(opened.points, channels, views, _counted(scored, views, tracker))
    warn_of_unscored(opened, [at for at in range(opened.dimensions) if not curves.is_scored[at]])
    found, members = curves.stretches(threshold, count), opened.members
    records = [
        Anomaly(
            start,
            stop,
            when,
            score,
            kind,
            named(sensors, opened.names),
            members.name_at((start + stop) // 2) if members else None,
        )
        for (start, stop, score, kind, sensors), when in zip(
            found, times_of(opened, [each.start for each in found]), strict=True
        )
    ]
    return Anomalies(records, curves.curve, threshold, (view.span for view in views), opened, own.values)


def _counted(
    scored: Iterable[model.Scored], views: list[View], tracker: CallTracker
) -> Iterator[model.Scored]:
    for each in scored:
        tracker.has_done(each.channel * len(views) + views.index(each.view) + 1)
        yield each


def checked_views(window: int | None, usual: Series, is_reference: bool) -> list[View]:
    if usual.points < (least := LEAST_POINTS if window is None else LEAST_WINDOWS * window):
        needs = "" if window is None else f" at a window of {window:,}"
        raise InputError(
            f"The {'reference' if is_reference else 'series'} has {usual.points:,} points, and it takes "
            f"{least:,} to learn what is usual{needs}."
        )
    return views_for(usual.points, window)


def named(sensors: Sequence[int], names: tuple[str, ...] | None) -> Subspace:
    return tuple(names[at] for at in sensors) if names else tuple(sensors)


def warn_of_unscored(series: Series, sensors: list[int]) -> None:
    if sensors:
        listed = ColumnNames(series.names, series.dimensions).listed(sensors)
        subject = (
            "The series is" if series.dimensions == 1 else f"These sensors are left out: {listed}. Each is"
        )
        warn_caller(
            f"{subject} constant, or has too few stretches with no missing value; fill= mends short runs."
        )
