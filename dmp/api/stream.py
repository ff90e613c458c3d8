"""A profile that is kept exact as its series grows."""

import os
import warnings
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from threading import RLock
from typing import IO, TYPE_CHECKING, Any, Literal, Self

import numpy as np

from dmp.analysis.subspace import telling_dimensions
from dmp.api.profile import Profile
from dmp.api.records import Match
from dmp.api.request import Column, Store, open_like, request
from dmp.arguments import flag, whole_number
from dmp.concurrency import Owner
from dmp.engines.destinations.counts import RowCounts
from dmp.engines.devices import Device
from dmp.engines.exact.options import Exact
from dmp.engines.stream import segments
from dmp.engines.stream.append import Appended, Appender
from dmp.engines.stream.lifecycle import OpenStream
from dmp.engines.stream.reference import Reference
from dmp.engines.stream.tiles import check_device
from dmp.engines.stream.top_pairs import Top, TopPair
from dmp.errors import DataWarning, InputError, StoreError
from dmp.io import Clock, Length, Series, Times, in_zone, is_duration, is_key, window_points
from dmp.io.cleaning import Cleaning
from dmp.io.masks import Mask, listed_ranges
from dmp.io.opening import cleaned
from dmp.io.options import checked_options
from dmp.io.window import MIN_WINDOW
from dmp.kernels.rules import Floats, Integers, Precision
from dmp.model.join import Join
from dmp.model.layout import Array

if TYPE_CHECKING:
    from distributed import Client

# What stands in for a duration, while a stream's arguments are checked before it has any times.
_UNTIMED: dict[str, Any] = {"window": MIN_WINDOW, "exclusion": 0, "history": 0, "gaps": "ignore", "fill": 0}


@dataclass(frozen=True, eq=False)
class Update:
    """What an append changed. The stream now has `points` points, and `rows` are new.

    The arrays have an entry for each new row, shaped as a profile's are. `left_distance` and `left_index`
    give its nearest earlier window, which no later point can change. `time` is None if there are no times.
    `motif` and `discord` are the top ones of the whole stream, over all of its dimensions.
    """

    points: int
    rows: range
    distance: Floats = field(repr=False)
    index: Integers = field(repr=False)
    left_distance: Floats = field(repr=False)
    left_index: Integers = field(repr=False)
    time: Any = field(repr=False)
    motif: Match | None
    discord: Match | None


class Stream:
    """The join of a series that arrives in segments, with itself or `against` one that is fixed.

    It reopens the store if that exists. `mask` lists ranges of the stream's points or times.
    The keywords are those of `join`. With `history`, cost and memory for each point stay constant.
    `time` is a column of every segment, or the stream's `(start, step)`. `precision` is short for
    `engine=Exact(precision=...)`. `overwrite` discards what the store holds, when the first points come.
    """

    def __init__(
        self,
        window: Length,
        *,
        against: Any = None,
        columns: Column | Iterable[Column] | None = None,
        time: Column | tuple[Any, Any] | None = None,
        read: Mapping[str, Any] | None = None,
        gaps: Length = "ignore",
        fill: Length = 0,
        mask: Any = None,
        against_mask: Any = None,
        exclusion: Length | None = None,
        history: Length | None = None,
        neighbors: int = 1,
        sides: bool = False,
        normalize: bool = True,
        flat: Literal["match", "missing"] = "match",
        include: Column | Iterable[Column] | None = None,
        worst_first: bool = False,
        precision: Precision | None = None,
        engine: Exact | None = None,
        device: Device = "auto",
        store: Store | None = None,
        overwrite: bool = False,
        client: "Client | None" = None,
    ) -> None:
        engine = _engine(engine, precision)
        if not is_duration(gaps):
            Cleaning.checked(gaps, 0, Clock(Times(np.empty(0))))
        self._columns, self._time = _reusable(columns), _checked_time(time)
        self._read = checked_options(read)
        self._ranges = listed_ranges([] if mask is None else mask)
        self._mask: Mask | None = None
        if self._ranges is None:
            raise InputError(
                "A stream's mask must list ranges (start, stop); give flags for each point to append."
            )
        second, first = None, Series(np.empty(0))
        if against is not None:
            second = _open_against(against, self._columns, self._time, read, gaps, fill, against_mask)
            first = Series(np.empty((0, *second.array.shape[1:])), second.names)
            window = window_points(window, second) if second.time or not is_duration(window) else window
        lengths: dict[str, Any] = {
            "window": window,
            "exclusion": exclusion,
            "history": history,
            "gaps": gaps,
            "fill": fill,
        }
        timed = {name: _UNTIMED[name] for name, value in lengths.items() if is_duration(value)}
        timed |= {"gaps": "ignore"} if gaps != "ignore" else {}
        shapeless: Callable[..., tuple[Join, Device]] = partial(
            _resolve,
            **lengths,
            is_masked=mask is not None,
            against=second,
            against_mask=against_mask,
            neighbors=neighbors,
            sides=sides,
            normalize=normalize,
            flat=flat,
            engine=engine,
            device=device,
            store=store,
            overwrite=overwrite,
        )
        # All that can be checked without a point is checked now, before the store is touched.
        so_far = shapeless(segments.endless(first), **timed)
        check_device(*so_far, client)
        resolve = partial(shapeless, include=_reusable(include), worst_first=flag("worst_first", worst_first))
        self._stream = stream = OpenStream(
            resolve, engine.tile, client, Reference.of(second, so_far[0].layout)
        )
        self._lock, self._has_warned = RLock(), False
        self._owner, self._is_stored = Owner(), store is not None
        self._top: Top | None = None
        with ExitStack() as cleanup:
            cleanup.callback(stream.close)
            if store is not None:
                stream.open(store, overwrite=overwrite, is_timed=bool(timed))
            if not stream.points and not timed:
                stream.begin(*so_far, provisional=True)
            self._cleanup = cleanup.pop_all()
        weakref.finalize(self, self._owner.run, self._cleanup.close)

    @property
    def points(self) -> int:
        """How many points the stream has taken, whether or not they are still in memory."""
        with self._lock:
            return self._stream.points

    @property
    def profile(self) -> Profile:
        """The profile as it is now. Later appends do not change it."""
        with self._lock:
            return Profile(*self._appender.snapshot(), True)

    def append(self, segment: Any, *, start: int | None = None, time: Any = None, mask: Any = None) -> Update:
        """Take one point or any number of them. With a store, they are in it when this returns.

        `start` is the number of the segment's first point: those already held are skipped, and a gap is
        refused. `time` is the segment's times: a column, an array or `(start, step)`.
        `mask` is True for each of its points that is bad.
        """
        if self._is_stored and self._owner.is_elsewhere:
            raise StoreError("The stream belongs to the process that opened it; open it after the fork.")
        with self._lock:
            is_plain = start is None and time is None and self._columns is None and self._time is None
            is_plain = is_plain and mask is None and not self._ranges
            appended = (is_plain and self._stream.append_plain(segment)) or self._take(
                segment, start, time, mask
            )
            update = self._update(appended)
            if appended and not self._has_warned:
                self._warn_of_flats(appended)
            return update

    def feed(
        self,
        file: str | os.PathLike[str] | IO[bytes],
        *,
        start: int | None = None,
        follow: bool = False,
        batch: int = 2**14,
        seconds: float = 1.0,
    ) -> Generator[Update, None, None]:
        """Append CSV or bare numbers from a path or a pipe, and yield an update for each batch.

        A batch has `batch` points, or what has come within `seconds`. `follow` waits for a file to grow.
        A file starts at point 0 and a pipe at the stream's end, unless `start` says otherwise.
        """
        from dmp.io.text.feed import Feed

        column = self._time if is_key(self._time) else None if self._time is None else False
        feed = Feed(file, self._columns, column, self._read, follow=follow, batch=batch, seconds=seconds)
        with ExitStack() as cleanup:
            cleanup.callback(Owner().run, feed.close)
            start = (self.points if feed.is_pipe else 0) if start is None else whole_number("start", start, 0)
            self._stream.check_start(start)
            for segment in feed.batches(known=self.points - start):
                known, update = self.points, self.append(segment, start=start)
                start += segment.points
                if update.points > known:
                    yield update

    def serve(self, port: int = 0) -> str:
        """Show a live page on 127.0.0.1 until the stream is closed, and return its URL. Port 0 is any."""
        from dmp.api import live

        points, look = partial(live.settled_points, self._stream), partial(live.glance_at, self._stream)
        return self._cleanup.enter_context(live.serve("Stream", points, look, port))

    def close(self) -> None:
        """Let another writer have the store. Nothing is lost if this is never called."""
        if not self._owner.is_elsewhere:
            with self._lock:
                self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        appender = self._stream.appender
        window = f", window {appender.join.rules.window:,}" if appender else ""
        return f"<dmp.Stream: {self._stream.points:,} points{window}>"

    def _in_reach(self) -> tuple[int, Series]:
        """The first point that a new row can be paired with, and the series from there on."""
        with self._lock:
            if not (metadata := self._stream.metadata):
                raise InputError("The stream has no points yet.")
            buffer = self._appender.buffer
            names = ["series", "time"] if metadata.time_dtype else ["series"]
            values, *times = (array.copy() for array in buffer.read(names, buffer.reach, buffer.points))
            return buffer.reach, Series(
                values, metadata.columns, Times(times[0], metadata.time_zone) if times else None
            )

    @property
    def _appender(self) -> Appender:
        if self._stream.appender is None:
            raise InputError("The stream has a duration or gaps, so it has no profile until it has points.")
        return self._stream.appender

    def _take(self, segment: Any, start: int | None, time: Any, mask: Any) -> Appended | None:
        stream, clock = self._stream, self._time if time is None else time
        start = stream.points if start is None else whole_number("start", start, 0)
        stream.check_start(start)
        regular = clock if time is None and isinstance(clock, tuple) else None
        given = None if regular else clock
        opened = segments.open_segment(segment, stream.metadata, self._columns, given, self._read)
        if opened and regular:
            opened = segments.with_regular_times(opened, start, *regular)
        if not opened:
            return None
        bad = np.zeros(opened.points, bool)
        if self._ranges:
            self._mask = self._mask or Mask.of(self._ranges, segments.endless(opened))
            bad |= self._mask.covers(0, opened.points, opened.time, first=start)
        if mask is not None:
            flags = [mask] if isinstance(mask, bool | np.bool_) else mask
            bad |= Mask.of(flags, opened).covers(0, opened.points, opened.time)
        return stream.append(opened, start, bad, asked_for_times=clock is not None)

    def _update(self, appended: Appended | None) -> Update:
        appender = self._appender
        _, (distance, index), rows, (left_distance, left_index) = appended or appender.nothing()
        join, (buffer, points, top) = appender.join, appender.settled
        metadata, count = join.layout.series, len(rows)
        if top is not self._top:
            self._top, self._matches = top, [pair and _as_match(pair, join) for pair in top]
        # A profile has no axis for its one dimension, or for its one neighbour.
        sizes = 0 if metadata.ndim == 1 else slice(None)
        new = slice(len(index) - count, None), sizes, 0 if join.rules.neighbors == 1 else slice(None)
        left = left_distance[:, sizes, 0].copy(), left_index[:, sizes, 0].copy()
        time = _index(buffer.read(["time"], rows.start, rows.stop)[0], join) if metadata.time_dtype else None
        return Update(
            points + self._stream.withheld, rows, distance[new], index[new], *left, time, *self._matches
        )

    def _warn_of_flats(self, appended: Appended) -> None:
        if capped := self._appender.count_capped(appended):
            self._has_warned = True
            for message in RowCounts(matched_rows=capped, capped_rows=capped).warnings(self._appender.join):
                warnings.warn(message, DataWarning, stacklevel=3)


def _engine(engine: object, precision: Precision | None) -> Exact:
    if not isinstance(engine, Exact | None):
        raise InputError(f"A stream is exact, so engine must be a dmp.Exact(...), not {engine!r}.")
    if engine and precision is not None:
        raise InputError("Give the precision either by itself or in the engine, not both ways.")
    return engine or (Exact() if precision is None else Exact(precision=precision))


def _checked_time(time: Any) -> Any:
    if isinstance(time, tuple) and len(time) == 2:
        segments.with_regular_times(Series(np.empty(1)), 0, *time)
    elif time is not None and not is_key(time):
        raise InputError(
            "A stream's time must be a column or (start, step); give an array of times to append."
        )
    return time


def _reusable(keys: Any) -> Any:
    return list(keys) if isinstance(keys, Iterator) else keys


def _open_against(source: Any, columns: Any, time: Any, read: Any, gaps: Any, fill: Any, mask: Any) -> Series:
    second = open_like(
        source, {"columns": columns, "time": time if is_key(time) else None, "by": None}, {"read": read}
    )
    return cleaned(second, gaps if second.time else "ignore", fill, mask)


def _resolve(
    series: Series, *, gaps: Any, fill: Any, is_masked: bool, **keywords: Any
) -> tuple[Join, Device]:
    series = cleaned(series, gaps, fill, [] if is_masked else None, check_times=False)
    asked = request(series, **keywords)
    return asked.join, asked.device


def _as_match(pair: TopPair, join: Join) -> Match:
    metadata, subspace = join.layout.series, None
    if metadata.ndim == 2:
        subspace = telling_dimensions(pair.own, pair.other, metadata.dimensions, join.rules)
    names = subspace and metadata.columns and tuple(metadata.columns[at] for at in subspace)
    partner = join.layout.metadata[join.layout.partner]
    time, neighbor_time = (
        None if times is None else in_zone(times, each.time_zone).tolist()[0]
        for times, each in zip(pair.times, (metadata, partner), strict=True)
    )
    member = partner.members.name_at(pair.neighbor) if partner.members else None
    return Match(pair.row, pair.neighbor, pair.distance, time, neighbor_time, names or subspace, None, member)


def _index(times: Array, join: Join) -> Any:
    return in_zone(times.copy(), join.layout.series.time_zone).rename("time")
