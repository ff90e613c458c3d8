"""miniSEED through ObsPy. The traces of a channel lie on one grid of times, with NaN in the gaps between."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmp.errors import InputError
from dmp.io.arrays import FileArray
from dmp.io.formats import File, Source, optional
from dmp.io.paths import open_bytes
from dmp.io.tables import file_of_channels
from dmp.io.times import rate_times


@dataclass(frozen=True)
class Channel(FileArray):
    """The traces with one `id`, on the grid from `start`. Only the records that are wanted are decoded."""

    id: str
    start: Any
    rate: float

    def __getitem__(self, points: slice) -> Any:
        wanted = range(self.shape[0])[points]
        first, last = (self.start + point / self.rate for point in (wanted.start - 1, wanted.stop))
        values = np.full(len(wanted), np.nan)
        for trace in _read(self.path, starttime=first, endtime=last).select(id=self.id):
            at = round((trace.stats.starttime - self.start) * self.rate) - wanted.start
            inside = trace.data[max(-at, 0) : max(len(values) - at, 0)]
            values[max(at, 0) :][: len(inside)] = inside
        return values


def open_file(file: File) -> Source:
    # A log has no rate.
    traces = [trace for trace in _read(file.path, headonly=True) if trace.stats.sampling_rate]
    by_id, channels = {trace.id: trace.stats for trace in traces}, []
    codes = Counter(stats.channel for stats in by_id.values())
    for name, stats in by_id.items():
        rate = stats.sampling_rate
        if any(trace.id == name and trace.stats.sampling_rate != rate for trace in traces):
            raise InputError(f"The channel {name} of {file.path} changes its sampling rate; resample it.")
        # Channels of one rate share a grid, so that they can be joined together.
        alike = [trace.stats for trace in traces if trace.stats.sampling_rate == rate]
        start = min(each.starttime for each in alike)
        points = round((max(each.endtime for each in alike) - start) * rate) + 1
        values = Channel(file.path, (points,), np.dtype(np.float64), name, start, rate)
        label = stats.channel if codes[stats.channel] == 1 else name
        channels.append((label, values, rate_times(rate, points, str(start))))
    return file_of_channels(channels)


def _read(path: str, **part: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Those of its imports.
        obspy = optional("obspy", "miniSEED", "instruments")
    with open_bytes(path) as content:
        return obspy.read(content, "MSEED", **part)
