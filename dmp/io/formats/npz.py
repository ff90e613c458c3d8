"""NumPy's .npz archives, which are read whole."""

import numpy as np
import psutil

from dmp.errors import InputError
from dmp.io.formats import File, Source
from dmp.io.paths import open_bytes
from dmp.io.tables import file_of_arrays


def open_file(file: File) -> Source:
    with open_bytes(file.path) as content, np.lib.npyio.NpzFile(content) as archive:
        assert archive.zip
        size = sum(member.file_size for member in archive.zip.infolist())
        too_large = InputError(
            f"{file.path} unpacks to {size:,} bytes, too many for memory; save it as .npy."
        )
        if size > psutil.virtual_memory().available:
            raise too_large
        try:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
        except ValueError as error:
            raise InputError(f"{file.path} is not a whole .npz file of numbers.") from error
        except MemoryError:
            raise too_large from None
    return file_of_arrays({name: array for name, array in arrays.items() if array.ndim})
