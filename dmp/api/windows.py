"""The requests of one series at several windows."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from dmp.api.request import Request, request
from dmp.errors import InputError
from dmp.io import window_points
from dmp.io.times import nanoseconds


def is_several(windows: object) -> bool:
    return isinstance(windows, Iterable) and not isinstance(windows, str) and getattr(windows, "ndim", 1) > 0


def requests_by_window(
    series: Any, windows: Any, keywords: dict[str, Any], most: int | None = None
) -> dict[int, Request]:
    """By ascending window. The series are opened once, and `keywords` are left fit for joins of those."""
    listed = list(islice(windows, most and most + 1)) if is_several(windows) else []
    if not listed:
        raise InputError(
            f"windows must list at least one window, as range(50, 500, 50) does, not {windows!r}."
        )
    if most and len(listed) > most:
        raise InputError(f"There are more than {most:,} windows; take longer steps between them.")
    # A duration is checked more strictly than a count of points, against the step of a second series.
    inputs = request(series, next(filter(nanoseconds, listed), listed[0]), **keywords).inputs
    keywords |= {"columns": None, "time": None, "read": None, "against": inputs.get("against")}
    lengths = sorted({window_points(window, inputs["series"]) for window in listed})
    return {window: request(inputs["series"], window, **keywords) for window in lengths}
