"""dmp against its peers on one core."""

import math
from functools import partial

import numpy as np

from benchmarks import agreement, ours, peers
from benchmarks.report import Row
from benchmarks.timing import alternately
from benchmarks.workloads import Settings, Workload, walk

# The fp32 target counts the rows that are this close to the nearest, in correlation.
FP32_TOLERANCE = 1e-5
BOTH_PRECISIONS = ours.join, ours.join_fp32


def against(run: ours.Run, rivals: list[ours.PeerRun], at_least: float) -> Row:
    """The speed-up over the fastest. A peer's time counts even where its answers are wrong."""
    rivals = sorted(rivals, key=lambda rival: rival.seconds)
    theirs = f"{'; '.join(map(str, rivals))} ({rivals[0].timing.how_often})"
    answers = "; ".join(rival.verdict(run) for rival in rivals)
    speedup = rivals[0].seconds / run.seconds
    return Row(str(run.workload), str(run), theirs, speedup, at_least=at_least, answers=answers)


def _in_fp32(row: Row, fp64: ours.Run, fp32: ours.Run, at_least: float) -> Row:
    """The comparison in `row`, with dmp's fp32 in place of its fp64."""
    near = agreement.share_near(fp64.workload, fp32.profile.distance, fp64.profile.distance, FP32_TOLERANCE)
    return row._replace(
        work=f"{row.work}, fp32",
        ours=str(fp32),
        figure=row.figure * fp64.seconds / fp32.seconds,
        at_least=at_least,
        answers=f"{near:.3%} within {FP32_TOLERANCE:g} of fp64",
    )


def headline(workload: Workload) -> list[Row]:
    fastest = [peers.pyscamp(workload), peers.quickmp(workload)]
    (fp64, fp32), rivals = ours.race(workload, fastest, BOTH_PRECISIONS, patience=math.inf)
    best = against(fp64, rivals, at_least=5)
    return [best, _in_fp32(best, fp64, fp32, at_least=6), *against_stumpy(workload, at_least=10)]


def awkward(workload: Workload) -> list[Row]:
    # One NaN spreads through quickmp's profile.
    able = [peers.pyscamp] if np.isnan(workload.series).any() else [peers.pyscamp, peers.quickmp]
    (run,), rivals = ours.race(workload, [peer(workload) for peer in able])
    return [against(run, rivals, at_least=1.5)]


def against_stumpy(workload: Workload, at_least: float = 8) -> list[Row]:
    (run,), rivals = ours.race(workload, [peers.stump(workload)])
    return [against(run, rivals, at_least)]


def many_dimensions(workload: Workload, whole: bool) -> list[Row]:
    mstump = peers.mstump if whole else peers.mstump_stretch
    (fp64, fp32), rivals = ours.race(workload, [mstump(workload)], BOTH_PRECISIONS)
    row = against(fp64, rivals, at_least=10)
    return [row, _in_fp32(row, fp64, fp32, at_least=15)]


def cost_per_dimension(settings: Settings) -> list[Row]:
    def nanoseconds(dimensions: int) -> tuple[Workload, float]:
        workload = settings.workload("Random walk", partial(walk, dimensions=dimensions), 2**14, 128)
        return workload, 1e9 * ours.run(workload).seconds / (workload.pairs * dimensions)

    (_, few), (workload, many) = nanoseconds(16), nanoseconds(128)
    work = f"{workload}: cost per pair and dimension"
    return [Row(work, f"{many:.3g} ns", f"dmp at d = 16, {few:.3g} ns", many / few, at_most=2)]


def extrapolation(workload: Workload) -> list[Row]:
    """Whether a stretch of rows can stand for a whole `mstump`."""
    both = peers.mstump(workload), peers.mstump_stretch(workload)
    whole, stretch = map(ours.PeerRun, both, alternately(*(peer.join for peer in both)))
    np.testing.assert_allclose(stretch.timing.result, whole.timing.result[stretch.peer.stretch], atol=1e-6)
    work = f"{workload}: `mstump`'s extrapolated time over its true time"
    theirs = f"extrapolated {stretch.seconds:.3g} s; whole {whole.seconds:.3g} s"
    return [Row(work, "", theirs, stretch.seconds / whole.seconds, answers="the two agree")]


def fp32_accuracy(workload: Workload) -> list[Row]:
    fp64, fp32 = ours.join(workload), ours.join_fp32(workload)
    agreement.verify_sample(workload, fp64)
    agreement.verify_sample(workload, fp32, exact=False)
    near = agreement.share_near(workload, fp32.distance, fp64.distance, FP32_TOLERANCE)
    missed = round((1 - near) * workload.rows)
    return [Row(str(workload), f"{missed:,} rows outside", "dmp in fp64", 100 * near, "%", at_least=99.9)]
