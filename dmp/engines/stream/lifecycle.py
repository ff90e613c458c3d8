"""A stream from its opening to its closing: what it finds in its store, and which points it takes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dmp.engines.devices import Device
from dmp.engines.exact.sizes import tile_side
from dmp.engines.stream import segments
from dmp.engines.stream.append import Appended, Appender
from dmp.engines.stream.cleaning import Cleaner
from dmp.engines.stream.reference import Reference
from dmp.engines.stream.tiles import Tiles
from dmp.engines.stream.time_check import TimeCheck
from dmp.errors import InputError, StoreError
from dmp.io import Series
from dmp.io.times import STEP_SAMPLE
from dmp.kernels.rules import Flags, Floats
from dmp.model.join import Join
from dmp.model.layout import Array, SeriesMetadata
from dmp.model.magnitude import check_magnitudes, largest_magnitudes

if TYPE_CHECKING:
    from dmp.store.stream import StreamWriter

# Checks the stream's arguments against a series, as those of a join.
Resolve = Callable[[Series], tuple[Join, Device]]


class OpenStream:
    """The first points decide the dimensions, the labels and a window that is a duration.

    Until they come, `appender` is that of a stream of one dimension, or None if its window is unknown.
    """

    def __init__(self, resolve: Resolve, tile: int | None, client: object, reference: Reference) -> None:
        self._reference = reference
        self._cleaner: Cleaner | None = None
        self._resolve, self._tile, self._client = resolve, tile, client
        self._writer: StreamWriter | None = None
        self._largest: Floats | float = 0.0
        self._time_check: TimeCheck | None = None
        self._closed = False
        self.tells_of_gaps = True
        self.appender: Appender | None = None

    @property
    def points(self) -> int:
        return self.withheld + (self.appender.buffer.points if self.appender else 0)

    @property
    def withheld(self) -> int:
        return self._cleaner.withheld if self._cleaner else 0

    @property
    def metadata(self) -> SeriesMetadata | None:
        return self.appender.join.layout.series if self.appender and self.points else None

    @property
    def note(self) -> Mapping[str, Any] | None:
        """What a monitor keeps in the store, as plain JSON."""
        return self._writer.note if self._writer else None

    @note.setter
    def note(self, note: Mapping[str, Any]) -> None:
        if self._writer:
            self._writer.keep(note, is_replacing=not self.points)

    def read(self, name: str, start: int, stop: int) -> Array:
        """Part of an input that is in memory or in the store."""
        assert self.appender
        buffer = self.appender.buffer
        source = self._writer.arrays if self._writer and start < buffer.first_point else buffer
        return source.read([name], start, stop)[0]

    def open(self, store: object, *, overwrite: bool, is_timed: bool) -> None:
        """Claim the store, and take up its points if it has any."""
        from dmp.store.identity import check_same_parameters
        from dmp.store.location import folder_at
        from dmp.store.stream import StreamWriter, growing

        self._writer = writer = StreamWriter(folder_at(store))
        stored = writer.header
        if overwrite or stored is None or not stored.layout.series.points:
            return
        writer.check_extensible(against=bool(self._reference.arrays))
        with_times = STEP_SAMPLE if is_timed else 1
        beginning = segments.beginning_of(stored.layout.series, writer.arrays, with_times=with_times)
        join, device = self._resolve(segments.endless(beginning))
        check_same_parameters(writer.folder, stored, join.parameters)
        if any(
            stored.fingerprints.get(name) != self._reference.fingerprints.get(name)
            for name in ("against", "against_breaks")
        ):
            raise StoreError(
                f"The store {writer.folder} holds a join against another series; choose another store."
            )
        writer.take_up()
        if stored.layout.series.time_dtype:
            self._time_check = TimeCheck(stored.layout, writer.arrays)
        join = Join.restore(stored.parameters, growing(stored.layout))
        self._cleaner = Cleaner(join, writer.arrays, stored.withheld) if join.cleaning else None
        self.appender = self._appender(join, device, writer)
        buffer = self.appender.buffer
        self._largest = largest_magnitudes(join.points(buffer, "series", buffer.first_point, buffer.points))

    def begin(self, join: Join, device: Device, *, provisional: bool = False) -> None:
        """Start with no points."""
        rules, layout = join.rules, join.layout.grown_to(0)
        layout = replace(
            layout, tile=self._tile or tile_side(0, rules.window, join.dimensions, rules.neighbors)
        )
        writer = self._writer
        if provisional and writer and writer.header and writer.header.layout.series.points:
            writer = None  # What is to be overwritten stays until there are good points to replace it.
        if writer:
            layout = writer.begin(
                join.parameters, layout, self._reference.arrays, self._reference.fingerprints
            )
        self.appender = self._appender(replace(join, layout=layout), device, writer)

    def check_start(self, start: int) -> None:
        if self._closed:
            raise (StoreError if self._writer else InputError)("The stream is closed; open it again.")
        if start > self.points:
            raise InputError(
                f"The segment starts at point {start:,}, but the stream has only {self.points:,} points, "
                "which would leave a gap."
            )

    def append(self, segment: Series, start: int, bad: Flags, *, asked_for_times: bool) -> Appended | None:
        """None if the stream holds all of these points already. Those that are `bad` become missing."""
        resolved = None if self.points else self._resolve(segments.endless(segment))
        metadata = resolved[0].layout.series if resolved else self.metadata
        assert metadata
        inputs = segments.read_inputs(segment, metadata, asked_for_times=asked_for_times)
        inputs["series"][bad] = np.nan
        if known := min(self.points - start, segment.points):
            assert self.appender
            stop = min(start + known, self.appender.buffer.points)
            first, stored = self.appender.buffered_points(min(start, stop), stop)
            given = inputs["series"][max(first - start, 0) : max(stop - start, 0)]
            segments.check_replay(given, stored, first, is_filled="fill" in self.appender.join.cleaning)
            inputs = {name: values[known:] for name, values in inputs.items()}
        if known == segment.points:
            return None
        return self._take(inputs, resolved, bad[known:])

    def append_plain(self, segment: object) -> Appended | None:
        """A short cut for plain numbers that need no times. None if the segment is anything else."""
        metadata = self.metadata
        if metadata is None or metadata.time_dtype or self._closed or self._cleaner:
            return None
        values = segments.plain_values(segment, metadata)
        return None if values is None else self._take({"series": values}, None)

    def _appender(self, join: Join, device: Device, writer: "StreamWriter | None") -> Appender:
        return Appender(
            join, self._tile, Tiles(join, device, self._tile, self._client), writer, self._reference.arrays
        )

    def _take(
        self, inputs: Mapping[str, Array], resolved: tuple[Join, Device] | None, bad: Flags | None = None
    ) -> Appended:
        values, largest = inputs["series"], self._largest
        # Nothing can be wrong with values that are no larger than those before them.
        if np.count_nonzero(abs(values) > largest):
            largest = np.maximum(largest, largest_magnitudes(values))
            check_magnitudes("series", largest)
        if resolved:
            layout = resolved[0].layout.grown_to(0)
            self._time_check = TimeCheck(layout, None) if "time" in inputs else None
            join = replace(resolved[0], layout=layout)
            self._cleaner = Cleaner(join, None, None) if join.cleaning else None
        if self._time_check:
            self._time_check.check(inputs["time"], of_gaps=self.tells_of_gaps)
        if resolved:
            self.begin(*resolved)
        assert self.appender
        settled = self._cleaner.clean(inputs, bad) if self._cleaner and bad is not None else (inputs, None)
        try:
            appended = self.appender.append(*settled)
        finally:
            if self.appender.in_doubt:  # Only a look at the store can tell whether the segment is in.
                self.close()
        self._largest = largest
        if self._cleaner:
            self._cleaner.accept()
        if self._time_check:
            self._time_check.accept(inputs["time"])
        return appended

    def close(self) -> None:
        closed, self._closed = self._closed, True
        try:
            if self.appender:
                self.appender.close()
        finally:
            if self._writer and not closed:
                self._writer.close()
