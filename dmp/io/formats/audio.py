"""WAV and FLAC through soundfile, with samples scaled to lie from -1 to 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dmp.io.arrays import FileArray
from dmp.io.formats import File, Source, optional
from dmp.io.paths import open_bytes
from dmp.io.tables import Matrix
from dmp.io.times import rate_times


@dataclass(frozen=True)
class Frames(FileArray):
    """All the channels of a sound."""

    def __getitem__(self, points: slice) -> Any:
        wanted = range(self.shape[0])[points]
        with open_bytes(self.path) as content:
            return _soundfile().read(content, len(wanted), wanted.start)[0]


def open_file(file: File) -> Source:
    with open_bytes(file.path) as content:
        sound = _soundfile().info(content)
    shape = (sound.frames,) if sound.channels == 1 else (sound.frames, sound.channels)
    return Matrix(
        Frames(file.path, shape, np.dtype(np.float64)), None, rate_times(sound.samplerate, sound.frames)
    )


def _soundfile() -> Any:
    return optional("soundfile", "Audio", "instruments")
