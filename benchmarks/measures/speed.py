"""dmp against its peers on one core."""

from functools import partial

import numpy as np

from benchmarks import agreement, ours, peers
from benchmarks.peers import PeerRun
from benchmarks.report import Row
from benchmarks.timing import in_turn, timed
from benchmarks.workloads import Settings, Workload, walk

# The fp32 target counts the rows that are this close to the nearest, in correlation.
FP32_TOLERANCE = 1e-5


def against_peer(run: ours.Run, peer: PeerRun, at_least: float) -> Row:
    theirs = f"{peer.name} {peer.seconds:.3g} s" + (", extrapolated" if peer.extrapolated else "")
    speedup = peer.seconds / run.seconds
    return Row(str(run.workload), str(run), theirs, speedup, at_least=at_least, answers=run.verdict(peer))


def against_best_peer(run: ours.Run, at_least: float) -> Row:
    """A peer's time counts even where its answers are wrong."""
    rows, refusals = [], []
    for peer in (peers.pyscamp, peers.quickmp):
        try:
            rows.append(against_peer(run, peer(run.workload), at_least))
        except peers.CannotRunError as refusal:
            refusals.append(str(refusal))
    rows.sort(key=lambda row: row.figure)
    return rows[0]._replace(
        theirs="; ".join(row.theirs for row in rows),
        answers="; ".join([row.answers for row in rows] + refusals),
    )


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
    fp64, fp32 = ours.run(workload), ours.run_fp32(workload)
    best = against_best_peer(fp64, at_least=3)
    wide, narrow = in_turn(
        lambda: timed(partial(ours.join, workload))[0], lambda: timed(partial(ours.join_fp32, workload))[0]
    )
    itself = Row(str(workload), str(fp64), f"dmp in fp64 {wide:.3g} s", 1.0)
    return [
        best,
        best._replace(work=f"{workload}, the higher aim", at_least=5),
        against_peer(fp64, peers.stump(workload), at_least=10),
        _in_fp32(best, fp64, fp32, at_least=6),
        _in_fp32(itself, fp64._replace(seconds=wide), fp32._replace(seconds=narrow), at_least=1),
    ]


def awkward(workload: Workload) -> list[Row]:
    return [against_best_peer(ours.run(workload), at_least=1.5)]


def option(workload: Workload) -> list[Row]:
    return [against_peer(ours.run(workload), peers.stump(workload), at_least=8)]


def many_dimensions(workload: Workload, whole: bool) -> list[Row]:
    fp64, fp32 = ours.run(workload), ours.run_fp32(workload)
    mstump = peers.mstump if whole else peers.mstump_stretch
    row = against_peer(fp64, mstump(workload), at_least=10)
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
    whole, stretch = peers.mstump(workload), peers.mstump_stretch(workload)
    same_rows = whole.distance[stretch.first_row :][: len(stretch.distance)]
    np.testing.assert_allclose(stretch.distance, same_rows, atol=1e-6)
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
