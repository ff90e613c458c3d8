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
    """One signal of a record, whose header is at `path`."""

    number: int

    def __getitem__(self, points: slice) -> Any:
        if not (wanted := range(self.shape[0])[points]):
            return np.empty(0)
        return _read(self.path, sampfrom=wanted.start, sampto=wanted.stop, channels=[self.number]).p_signal[
            :, 0
        ]


def open_file(file: File) -> Source:
    header = optional("wfdb", "WFDB", "instruments").rdheader(file.path[:-4])
    # A header may leave out the length. That of several segments leaves out the names.
    record = _read(file.path, sampto=1 if header.sig_len else None)
    points = header.sig_len or record.sig_len
    times = rate_times(record.fs, points, header.base_datetime)
    return file_of_channels(
        [
            (
                name or "",
                Channel(file.path, (points,), np.dtype(np.float64), at)
                if header.sig_len
                else record.p_signal[:, at],
                times,
            )
            for at, name in enumerate(record.sig_name)
        ]
    )


def _read(header: str, **part: Any) -> Any:
    return optional("wfdb", "WFDB", "instruments").rdrecord(header[:-4], **part)
