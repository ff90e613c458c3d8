"""What a column holds, judged by its first points. pandas is imported only for columns of text."""

import re

import numpy as np

from dmp.io.arrays import Sliceable

HEAD_POINTS = 1000
_SURE_STEPS = 20
# Words, or a code such as pump-7, but no number with a word beside it.
_LABEL = re.compile(r"(?!(?i:inf|infinity|nan)$)[^\W\d](\S*|\D*)")


def is_text(array: Sliceable) -> bool:
    return array.dtype.kind in "OUT" and len(array.shape) == 1


def first_cell(array: Sliceable) -> str:
    return next(iter(_cells(array)), "")


def holds_dates(array: Sliceable) -> bool:
    if not (cell := first_cell(array)):
        return array.dtype.kind == "M"
    from dmp.io.dates import date_formats

    return bool(date_formats(cell))


def holds_days(dates: Sliceable) -> bool:
    """Whether these dates have no time of day."""
    if dates.dtype.kind == "M":
        first = np.asarray(dates[:HEAD_POINTS])
        return bool((first.astype("datetime64[D]") == first).all())
    return not any(":" in cell.removesuffix("00:00:00") for cell in _cells(dates))


def holds_hours(array: Sliceable) -> bool:
    if not (cell := first_cell(array)):
        return False
    from dmp.io.dates import date_formats, is_time_of_day

    # 10.03.04 may be either, but 10.00.00 is no date.
    return is_time_of_day(cell) and not date_formats(cell)


def holds_labels(array: Sliceable) -> bool:
    cells = _cells(array)
    # Truth values with gaps among them are objects too.
    is_words = bool(cells) and all(map(_LABEL.fullmatch, cells)) and not set(cells) <= {"True", "False"}
    return is_words or holds_hours(array)


def counts(array: Sliceable) -> bool:
    """Whether it starts as a counter or an ID does: with whole numbers that never fall."""
    if array.dtype.kind not in "iuf" or len(array.shape) > 1:
        return False
    first = np.asarray(array[:HEAD_POINTS])
    return bool((first == first.round()).all() and (first[1:] >= first[:-1]).all())


def numbers_rows(array: Sliceable) -> bool:
    """Whether it counts up in equal steps, for too long to be chance."""
    steps = np.diff(np.asarray(array[:HEAD_POINTS])) if counts(array) else np.empty(0)
    return len(steps) >= _SURE_STEPS and bool(steps[0] > 0 and (steps == steps[0]).all())


def _cells(array: Sliceable) -> list[str]:
    """Those of a column of text that are not empty."""
    cells = np.asarray(array[:HEAD_POINTS], object) if is_text(array) else ()
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]
