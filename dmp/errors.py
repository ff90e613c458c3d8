"""What dmp raises and warns of."""

import inspect
import warnings
from pathlib import Path


class InputError(ValueError):
    """A series or an argument cannot be used."""


class StoreError(Exception):
    """A store cannot be read or written, or holds something else."""


class ClusterError(Exception):
    """The cluster cannot run the job."""


class DataWarning(UserWarning):
    """The result is right, but the data makes it easy to misread."""


def warn_caller(message: str) -> None:
    """A `DataWarning`, at the line that called into dmp."""
    frame, level = inspect.currentframe(), 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
