"""The points that an offline page holds beyond what it first draws: all of them, where they fit."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource

from dmp.plot.extremes import Floats
from dmp.plot.lines import Line, encoded

# A page stays under 10 MB. Bokeh's own script and the page's models take the rest.
DATA_BYTES = 7_000_000
# More values than these, in all its lines, could not fit however well they compress.
MAX_VALUES = 2**22
ADVICE = "For all of them, draw fewer rows, or open the store with dmp view."


def hold_wholes(parts: list[Any], wholes: Mapping[Line, dict[str, Floats]]) -> None:
    """Give lines all their points, the first lines first, while the page of these `parts` has room."""
    sources = {source for part in parts for source in part.select({"type": ColumnDataSource})}
    room = DATA_BYTES - sum(_size(source.data) for source in sources)
    details = {
        line: encoded(points)
        for line, points in wholes.items()
        if len(points["y"]) > len(line.shown.data["y"])
    }
    sizes = {line: _size(detail) - _size(line.detail.data) for line, detail in details.items()}
    is_tight = sum(sizes.values()) > room
    for line, detail in details.items():
        if is_tight and _suits_float32(detail["y"]):
            single = detail | {"y": detail["y"].astype(np.float32)}
            if (size := _size(single) - _size(line.detail.data)) < sizes[line]:
                detail, sizes[line] = single, size
        if sizes[line] <= room:
            line.detail.data, room = detail, room - sizes[line]


def _suits_float32(values: Floats) -> bool:
    """Whether its rounding is far under the usual step from one value to the next."""
    steps, largest = abs(np.diff(values)), np.fmax.reduce(abs(values))
    return bool(
        (steps > 0).any()
        and largest < 1e38
        and 1e-30 + largest * 2.0**-24 < 1e-3 * np.median(steps[steps > 0])
    )


def _size(data: Mapping[str, Any]) -> int:
    """As Bokeh writes arrays: compressed, in base 64."""
    columns = (column if isinstance(column, list) else [column] for column in data.values())
    arrays = (each for column in columns for each in column if isinstance(each, np.ndarray))
    return sum(len(zlib.compress(array.tobytes(), 2)) for array in arrays) * 4 // 3
