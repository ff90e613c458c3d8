"""A table whose rows belong to several members, rearranged so that each member's points lie together."""

from dataclasses import replace

import numpy as np

from dmp.io.labels import members_of
from dmp.io.series import Series
from dmp.io.spool import Spool
from dmp.io.times import Times

# Values that are moved at once. A block costs one write for each member that has points in it.
BLOCK_VALUES = 2**20


def grouped(series: Series) -> Series:
    """The collection that a series' `labels` describe. Each member's points keep their order."""
    labels = series.labels
    assert labels
    size = BLOCK_VALUES // (series.dimensions + 3) + 1
    blocks = [slice(start, min(start + size, series.points)) for start in range(0, series.points, size)]
    counts, is_stacked = np.zeros(len(labels.names), np.int64), True
    for block in blocks:
        codes = labels.codes[block]
        counts += np.bincount(codes, minlength=len(counts))
        is_stacked &= bool((np.diff(labels.codes[max(block.start - 1, 0) : block.stop]) >= 0).all())
    members = members_of(labels.names, counts)
    series = replace(series, labels=None, members=members)
    if is_stacked:
        return series
    values, places = Spool(series.array.shape, np.float64), Spool((series.points,))
    times = series.time and Spool((series.points,), series.time.dtype)
    filled = members.bounds[:-1].copy()
    for block in blocks:
        codes = labels.codes[block]
        order = np.argsort(codes, kind="stable")
        present, lengths = np.unique(codes, return_counts=True)
        moved = [
            (values, series.read(block.start, block.stop)),
            (places, series.places[block] if series.places else np.arange(block.start, block.stop)),
        ]
        if times and series.time:
            moved.append((times, series.time.read(block.start, block.stop)))
        for spool, content in moved:
            for start, run in zip(
                filled[present], np.split(content[order], lengths.cumsum()[:-1]), strict=True
            ):
                spool.write(int(start), run)
        filled[present] += lengths
    time = Times(times, series.time.zone) if times and series.time else None
    return replace(series, array=values, time=time, places=places)
