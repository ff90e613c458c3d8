"""`dmp.Monitor`: the scoring of `anomalies`, for points as they arrive."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np

from dmp.analysis.scoring import model
from dmp.analysis.scoring.channels import channels_of
from dmp.analysis.scoring.model import Recorded
from dmp.api.anomalies import checked_views, named, warn_of_unscored
from dmp.api.compute import OnClient
from dmp.api.records import Anomaly, times_at
from dmp.api.request import Column, Store, metadata_of
from dmp.api.sensors import open_sensors, recorded
from dmp.api.stream import Stream
from dmp.api.watching import as_one_job
from dmp.arguments import at_least_zero
from dmp.engines.stream.segments import open_segment
from dmp.errors import InputError, StoreError, warn_caller
from dmp.io import Length, Series, is_key, window_points
from dmp.io.pace import pace_of, steps_lacking
from dmp.store.fingerprint import digest

if TYPE_CHECKING:
    from distributed import Client

    from dmp.api.live import RecentAlerts

# The points that are scored at once, and the most that are scored again after a kill.
BATCH = 2**14
# Where the reference has no times, the usual step is that of so many first points.
PACE_POINTS = 16
# Steps that differ from the reference's by this factor are another rate, and no jitter.
PACE_RATIO = 1.5


class Monitor:
    """Gives an alert as soon as the points that arrive are unlike a `reference`, which it never adds to.

    The arguments are those of `anomalies`. With a `store` it keeps the points there, and goes on from them.
    `overwrite` discards what that holds.
    """

    def __init__(
        self,
        reference: Any,
        window: Length | None = None,
        *,
        threshold: float = 1.0,
        columns: Column | Iterable[Column] | None = None,
        time: Column | tuple[Any, Any] | None = None,
        read: Mapping[str, Any] | None = None,
        gaps: Length | None = None,
        fill: Length = 0,
        mask: Any = None,
        reference_mask: Any = None,
        store: Store | None = None,
        overwrite: bool = False,
        client: "Client | None" = None,
        progress: bool | None = None,
    ) -> None:
        from dmp.analysis.scoring.alerts import Alerter, AlertState  # SciPy's filters are slow to import.

        threshold, compute = at_least_zero("threshold", threshold), OnClient(client, is_exact=True)
        usual = open_sensors(
            reference,
            columns=columns,
            time=time,
            read=read,
            gaps=gaps,
            fill=fill,
            mask=reference_mask,
            client=client,
        )
        views = checked_views(None if window is None else window_points(window, usual), usual, True)
        known = recorded(usual, "reference", judges_gaps=gaps is None)
        channels = channels_of(known.values)
        with as_one_job("Monitor", "Learning", None, progress):
            learnt = model.learn(known, channels, views, compute)
        if not learnt:
            raise InputError("The reference has too few stretches with no missing value to learn from.")
        warn_of_unscored(usual, sorted({*range(usual.dimensions)} - {each.channel for each in learnt}))
        self._alerter, self._metadata = Alerter(channels, learnt, threshold, compute), metadata_of(usual)
        self._windows = tuple(sorted({each.view.span for each in learnt}))
        self._threshold, self._pages = threshold, ExitStack()
        self._recent: RecentAlerts | None = None
        self._time, self._read, self._judges_gaps = time, read, gaps is None
        self._pace = usual.clock.pace if usual.time else None
        self._is_pace_checked, self._pending = False, deque[Anomaly]()
        self._chosen = usual.names or ("all" if columns is None else columns)
        self._job = {
            "reference": digest(known.values).hex(),
            "window": window and self._windows[0],
            "threshold": threshold,
        }
        # The stream keeps the points. Its own short join is incidental.
        rules: dict[str, Any] = {
            "gaps": "ignore" if gaps is None else gaps,
            "fill": fill,
            "mask": mask,
            "normalize": False,
            "device": "cpu",
        }
        with ExitStack() as cleanup:
            self._stream = cleanup.enter_context(
                Stream(
                    views[0].window,
                    columns=self._chosen,
                    time=time,
                    read=read,
                    history=2 * self._alerter.reach,
                    store=store,
                    overwrite=overwrite,
                    **rules,
                )
            )
            self._open = self._stream._stream
            self._open.tells_of_gaps = False
            note = self._open.note if self.points else None
            if self.points and (note is None or note["job"] != self._job):
                raise StoreError(
                    f"The store {store} was not made by a monitor with this reference, window and threshold; "
                    "choose another store."
                )
            self._state = AlertState(**note["state"]) if note else AlertState()
            self._save()
            cleanup.pop_all()

    @property
    def points(self) -> int:
        """How many points it has taken."""
        return self._stream.points

    @property
    def windows(self) -> tuple[int, ...]:
        """The lengths that it looks at."""
        return self._windows

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of its sensors, if they have any."""
        return self._metadata.columns

    def append(
        self, segment: Any, *, start: int | None = None, time: Any = None, mask: Any = None
    ) -> list[Anomaly]:
        """Take one point or any number, as `Stream.append` does, and return the new alerts.

        An alert's `stop` is the point at which it was raised. The anomaly may go on, and raises no other.
        """
        if opened := self._opened(segment, self._time if time is None and is_key(self._time) else time):
            self._stream.append(opened, start=start, mask=mask)
        return list(self._alerts())

    def feed(
        self,
        file: str | os.PathLike[str] | IO[bytes],
        *,
        start: int | None = None,
        follow: bool = False,
        batch: int = BATCH,
        seconds: float = 1.0,
    ) -> Generator[Anomaly, None, None]:
        """Take the points of a path or a pipe, as `Stream.feed` does, and yield each alert."""
        with closing(
            self._stream.feed(file, start=start, follow=follow, batch=batch, seconds=seconds)
        ) as updates:
            yield from self._alerts()
            for _ in updates:
                yield from self._alerts()

    def serve(self, port: int = 0) -> str:
        """Show the points that come from now on, with their scores and alerts, as `Stream.serve` does."""
        from dmp.api import live

        recent = self._recent or live.RecentAlerts(self._metadata, self._windows[0], self._threshold)
        url = self._pages.enter_context(live.serve("Monitor", lambda: recent.points, recent.glance, port))
        self._recent = recent
        return url

    def close(self) -> None:
        """Let another writer have the store. Nothing is lost if this is never called."""
        self._pages.close()
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<dmp.Monitor: {self.points:,} points, windows {list(self.windows)}>"

    def _opened(self, segment: Any, time: Any) -> Series | None:
        """A table gives the reference's columns by name, and an array by position."""
        metadata, read = self._metadata, self._read or {}
        try:
            opened = open_segment(segment, metadata, self._chosen, time, read)
        except InputError as error:
            opened = None
            with suppress(InputError):
                opened = open_segment(segment, metadata, None, time, read)
            if opened is None or opened.names:
                raise error from None
        if opened and opened.dimensions != metadata.dimensions:
            raise InputError(
                f"The reference has {metadata.dimensions:,} sensors, but the segment has shape "
                f"{opened.array.shape}, with time as axis 0."
            )
        return opened and replace(opened, names=metadata.columns)

    def _alerts(self) -> Iterator[Anomaly]:
        """The store learns of an alert once it has been taken, so that a kill loses none."""
        settled, metadata = self.points - self._open.withheld, self._open.metadata
        if metadata and metadata.dimensions != self._metadata.dimensions:
            raise InputError(
                f"The input has {metadata.dimensions:,} sensors, not {self._metadata.dimensions:,}."
            )
        if metadata and metadata.time_dtype and settled >= PACE_POINTS and not self._is_pace_checked:
            self._check_pace()
        yield from self._given()
        while metadata and self._state.points < settled:
            found, scores, self._state = self._alerter.advance(
                self._state, min(self._state.points + BATCH, settled), self._recorded
            )
            starts = np.array([each.start for each in found], np.int64)
            times = (
                times_at(lambda *span: self._open.read("time", *span), starts, metadata.time_zone)
                if metadata.time_dtype
                else [None] * len(found)
            )
            alerts = [
                (Anomaly(start, stop, when, score, kind, named(sensors, self.columns)), tuple(sensors))
                for (start, stop, score, kind, sensors), when in zip(found, times, strict=True)
            ]
            self._pending.extend(alert for alert, _ in alerts)
            if self._recent:
                end = self._state.points
                self._recent.add(end, self._open.read("series", end - len(scores), end), scores, alerts)
            yield from self._given()

    def _given(self) -> Iterator[Anomaly]:
        """A caller that stops taking alerts gets the rest from its next call."""
        is_due = bool(self._pending) or self._state.points - self._saved >= BATCH
        while self._pending:
            yield self._pending.popleft()
        if is_due:
            self._save()

    def _save(self) -> None:
        self._open.note = {"job": self._job, "state": asdict(self._state)}
        self._saved = self._state.points

    def _check_pace(self) -> None:
        self._is_pace_checked = True
        live = pace_of(self._open.read("time", 0, PACE_POINTS))
        if (
            self._pace
            and live.usual
            and not 1 / PACE_RATIO < (ratio := live.usual / self._pace.usual) < PACE_RATIO
        ):
            warn_caller(
                f"The points come at steps {ratio:.3g} times as long as the reference's, so alerts "
                "may be false or missing; resample one of them."
            )

    def _recorded(self, start: int, stop: int) -> Recorded:
        read, metadata = self._open.read, self._open.metadata
        assert metadata
        values, gaps = read("series", start, stop).reshape(stop - start, -1), np.zeros(stop - start)
        if metadata.has_breaks:
            gaps[read("breaks", start, stop)] = np.inf
        elif self._judges_gaps and metadata.time_dtype:
            if self._pace is None and stop >= PACE_POINTS:
                self._pace = pace_of(read("time", 0, PACE_POINTS))
            gaps = steps_lacking(read("time", start, stop), self._pace) if self._pace else gaps
        return Recorded(np.where(np.isfinite(values), values, np.nan), gaps)
