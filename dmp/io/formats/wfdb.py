"""PhysioNet's WFDB records through wfdb, in physical units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dmp.io.arrays import FileArray
from dmp.io.formats import File, Source, optional
from dmp.io.tables import file_of_channels
from dmp.io.times import rate_times


@dataclass(frozen=True)
class Channel(FileArray):
    """One signal of a record, whose header is at `path`. It has so many points `per_frame`."""

    number: int
    per_frame: int

    def __getitem__(self, points: slice) -> Any:
        if not (wanted := range(self.shape[0])[points]):
            return np.empty(0)
        first, skipped = divmod(wanted.start, self.per_frame)
        record = _read(
            self.path, sampfrom=first, sampto=-(-wanted.stop // self.per_frame), channels=[self.number]
        )
        return record.e_p_signal[0][skipped:][: len(wanted)]


def open_file(file: File) -> Source:
    header = optional("wfdb", "WFDB", "instruments").rdheader(file.path[:-4])
    # A header may leave out the length. That of several segments leaves out the names.
    record = _read(file.path, sampto=1 if header.sig_len else None)
    frames, channels = header.sig_len or record.sig_len, []
    for at, (name, per_frame) in enumerate(zip(record.sig_name, record.samps_per_frame, strict=True)):
        points = frames * per_frame
        values = (
            Channel(file.path, (points,), np.dtype(np.float64), at, per_frame)
            if header.sig_len
            else record.e_p_signal[at]
        )
        channels.append((name or "", values, rate_times(record.fs * per_frame, points, header.base_datetime)))
    return file_of_channels(channels)


def _read(header: str, **part: Any) -> Any:
    # By default wfdb averages each signal down to the slowest.
    return optional("wfdb", "WFDB", "instruments").rdrecord(header[:-4], smooth_frames=False, **part)
