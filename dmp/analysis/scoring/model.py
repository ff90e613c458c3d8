"""What is usual for each channel in each view, and scores on one scale: above 1 is anomalous."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from dmp.analysis.scoring import distances
from dmp.analysis.scoring.channels import Channel
from dmp.analysis.scoring.distances import Compute, Task
from dmp.analysis.scoring.views import WINDOWS, View
from dmp.kernels.block import Block
from dmp.kernels.rules import Floats

# A score of 1 is so many spreads above the median distance. Noise, sines and walks stay under it.
SPREADS = 5.0
# A spread is at least this share of the median, since a few windows say little of it.
LEAST_SHARE = 0.2
# It is also at least this share of the sensor's own deviation, so that a clean signal has one.
RESOLUTION = 0.01
# The spread is read at a quantile that leaves room for so many odd spans above it, within these bounds.
ODD_SPANS, QUANTILES = 20, (0.75, 0.95)
# A long view has fewer chances to be odd by accident, so its scores grow with this power of its stride, up
# to a limit. Those of shape do not, since smooth noise has long stretches of rare shapes.
STRIDE_POWER, LONGEST_STRIDE = 0.2, 16
# In a long series it has those chances again, so the gain fades, and is gone at so many spans.
MANY_SPANS = 1600
# Rows that score over this against a sample are joined with the whole.
SUSPECT = 0.7
# Any change in a sensor that has never changed. Its size has no unit to be measured in.
FIRST_CHANGE = 2.0


class Recorded(NamedTuple):
    """Sensors shaped (point, sensor), and the steps that are lacking before each point."""

    values: Floats
    gaps: Floats


class Calibration(NamedTuple):
    """The `median` distance, and the excess over it that scores 1. Each has an entry for each rank."""

    median: Floats
    unit: Floats

    @classmethod
    def of(cls, by_rank: Floats, channel: Channel, view: View) -> Self:
        smooth = np.column_stack([view.trailing(each) for each in by_rank.T])
        spans = np.isfinite(smooth[:, 0]).sum() / view.window
        share = float(np.clip(1 - ODD_SPANS / spans, *QUANTILES))
        median, high = np.nanquantile(smooth, [0.5, share], axis=0)
        least = RESOLUTION * np.sqrt(view.window) * (1 if view.kind == "shape" else channel.deviation)
        spread = np.maximum((high - median) / NormalDist().inv_cdf(share), LEAST_SHARE * median)
        rarity = min(view.stride, LONGEST_STRIDE, max(MANY_SPANS / spans, 1))
        weight = 1 if view.kind == "shape" else rarity**STRIDE_POWER
        return cls(median, SPREADS * np.maximum(spread, least) / weight)

    def scores(self, by_rank: Floats) -> Floats:
        """NaN for a row that has no distance."""
        excess = np.where(np.isfinite(by_rank), by_rank - self.median, np.nan)
        return excess / self.unit if self.unit.all() else np.sign(excess) * FIRST_CHANGE


@dataclass(frozen=True)
class Usual:
    """One channel in one view of what is usual: all its windows, and how far apart they lie."""

    channel: int
    view: View
    block: Block
    sample: Block
    calibration: Calibration


class Scored(NamedTuple):
    """A channel's score in a view, at each of the view's values: the mean of the windows that cover it."""

    channel: int
    view: View
    scores: Floats


def score_alone(
    recorded: Recorded, channels: Sequence[Channel], views: Sequence[View], compute: Compute
) -> Iterator[Scored]:
    """Each part of a series against the others."""
    for number, channel in enumerate(channels):
        blocks = _blocks(recorded, channel, views) if channel.deviation else {}
        for (view, block), by_part in zip(blocks.items(), _to_other_parts(blocks, compute), strict=True):
            by_rank = distances.ranked(by_part)
            calibration = Calibration.of(by_rank, channel, view)
            scores = calibration.scores(by_rank)
            suspect = np.fmax(*scores.T) > SUSPECT
            if distances.is_sampled(block) and suspect.any():
                rows = distances.packed(block, suspect)
                for at, part in enumerate(distances.parts_of(block)):
                    found, known = (
                        compute.nearest(rows, block.part(part), view.rules)[rows.valid[:, 0]],
                        by_part[suspect, at],
                    )
                    by_part[suspect, at] = np.where(known < np.inf, np.minimum(known, found), np.inf)
                scores = calibration.scores(distances.ranked(by_part))
            yield Scored(number, view, np.maximum(*map(view.point_scores, scores.T)))


def learn(
    reference: Recorded, channels: Sequence[Channel], views: Sequence[View], compute: Compute
) -> list[Usual]:
    learnt = []
    for number, channel in enumerate(channels):
        blocks = _blocks(reference, channel, views)
        samples = {
            view: distances.sample_of(block, distances.parts_of(block)) for view, block in blocks.items()
        }
        for view, by_part in zip(blocks, _to_other_parts(samples, compute), strict=True):
            calibration = Calibration.of(distances.ranked(by_part)[:, :1], channel, view)
            learnt.append(Usual(number, view, blocks[view], samples[view], calibration))
    return learnt


def to_reference(blocks: Sequence[Block], learnt: Sequence[Usual], compute: Compute) -> Iterator[Floats]:
    """The scores of the rows of a block for each `Usual`. What the reference holds even once is usual."""
    tasks = [
        distances.tasks_of(block, [usual.sample], usual.view.rules)
        for block, usual in zip(blocks, learnt, strict=True)
    ]
    for block, usual, found in zip(blocks, learnt, _results(tasks, compute), strict=True):
        suspect = usual.calibration.scores(found)[:, 0] > SUSPECT
        if suspect.any() and distances.is_sampled(usual.block):
            rows = distances.packed(block, suspect)
            closer = compute.nearest(rows, usual.block, usual.view.rules)[rows.valid[:, 0]]
            found[suspect, 0] = np.minimum(found[suspect, 0], closer)
        yield usual.calibration.scores(found)[:, 0]


def score_against(
    recorded: Recorded, channels: Sequence[Channel], learnt: Sequence[Usual], compute: Compute
) -> Iterator[Scored]:
    for number, channel in enumerate(channels):
        own = [
            usual for usual in learnt if usual.channel == number and usual.view.span <= len(recorded.values)
        ]
        blocks = [usual.view.block(channel.points(recorded.values), recorded.gaps) for usual in own]
        for usual, scores in zip(own, to_reference(blocks, own, compute), strict=True):
            yield Scored(number, usual.view, usual.view.point_scores(scores))


def _blocks(recorded: Recorded, channel: Channel, views: Sequence[View]) -> dict[View, Block]:
    """Of the views that suit a channel, and in which it has enough whole windows."""
    by_level = len(channel.sensors) > 1 or not channel.deviation
    kinds = {"level"} if by_level else WINDOWS.keys() - ({"level"} if channel.drifts else set())
    points = channel.points(recorded.values)
    blocks = {view: view.block(points, recorded.gaps) for view in views if view.kind in kinds}
    return {
        view: block
        for view, block in blocks.items()
        if block.valid.sum() >= max(4 * view.window, distances.PARTS)
    }


def _to_other_parts(blocks: dict[View, Block], compute: Compute) -> Iterator[Floats]:
    """For each view, shaped (row, part), with inf for a row's own."""
    tasks = []
    for view, block in blocks.items():
        samples = [distances.sample_of(block, [part]) for part in distances.parts_of(block)]
        tasks.append(distances.tasks_of(block, samples, view.rules))
    for block, by_part in zip(blocks.values(), _results(tasks, compute), strict=True):
        for at, part in enumerate(distances.parts_of(block)):
            by_part[part.start : part.stop, at] = np.inf
        yield by_part


def _results(tasks: Sequence[Sequence[Task]], compute: Compute) -> list[Floats]:
    found = iter(compute.map(distances.to_samples, [task for some in tasks for task in some]))
    return [np.concatenate([next(found) for _ in some] or [np.empty((0, 1))]) for some in tasks]
