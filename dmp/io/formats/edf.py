"""EDF, EDF+ and BDF through edfio, in physical units. Each signal has its own rate."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import Any

import numpy as np

from dmp.errors import InputError, warn_caller
from dmp.io.arrays import FileArray
from dmp.io.formats import File, Source, optional
from dmp.io.paths import is_url, open_bytes, suffix
from dmp.io.tables import file_of_channels
from dmp.io.times import rate_times


@dataclass(frozen=True)
class Signal(FileArray):
    """One signal of a local EDF file, of which only the records that are wanted are read."""

    number: int

    def __getitem__(self, points: slice) -> Any:
        with warnings.catch_warnings(action="ignore"):  # They were given when it was opened.
            signal, wanted = _read(self.path).signals[self.number], range(self.shape[0])[points]
        return signal.get_data_slice(
            *(end / signal.sampling_frequency for end in (wanted.start, wanted.stop))
        )


def open_file(file: File) -> Source:
    with warnings.catch_warnings(record=True, action="always") as caught:
        recording = _read(file.path)
    for warning in caught:
        warn_caller(f"{file.path}: {warning.message}")
    if not recording.is_continuous:
        raise InputError(f"{file.path} is EDF+D with gaps between its records; save each stretch as a file.")
    start = None
    with suppress(ValueError):  # The date may be withheld.
        start = datetime.combine(recording.startdate, recording.starttime)
    channels = []
    for number, signal in enumerate(recording.signals):
        points = recording.num_data_records * signal.samples_per_data_record
        rate = signal.samples_per_data_record / Fraction(str(recording.data_record_duration))
        values = (
            Signal(file.path, (points,), np.dtype(np.float64), number) if _is_lazy(file.path) else signal.data
        )
        channels.append((signal.label, values, rate_times(rate, points, start)))
    return file_of_channels(channels)


def _is_lazy(path: str) -> bool:
    return suffix(path) == ".edf" and not is_url(path)


def _read(path: str) -> Any:
    edfio = optional("edfio", "EDF", "instruments")
    if _is_lazy(path):
        return edfio.read_edf(path, lazy_load_data=True, header_encoding="latin-1")
    with open_bytes(path) as content:
        read = edfio.read_edf if suffix(path) == ".edf" else edfio.read_bdf
        return read(content.read(), header_encoding="latin-1")
