"""The exact engine on CPUs. A case has a name, the table that it fills, its workload and its cores."""

from dataclasses import replace
from functools import partial

from benchmarks.cases import WINDOW, Case, Measure, on, real
from benchmarks.measures import cluster, latency, peak, speed
from benchmarks.report import Row
from benchmarks.workloads import Settings, Source, noise, ramp, sine, walk, walk_with_gaps

PAGE = "exact.md"


def ab_join(points: int, against: int) -> Measure:
    def measure(settings: Settings) -> list[Row]:
        workload = settings.workload("Random walks", walk, points, WINDOW)
        return speed.awkward(replace(workload, against=walk(settings.length(against, WINDOW), seed=1)))

    return measure


def many(title: str, source: Source, points: int = 2**14, window: int = 128) -> Measure:
    return lambda settings: speed.many_dimensions(
        settings.workload(title, source, points, window), settings.whole
    )


WALK = "Random walk", walk
ECG, FREEZER = real("long/ecg_7m.npy"), real("long/freezer_7m.npz")
GAPS = "Random walk, 1% of windows NaN", partial(walk_with_gaps, window=WINDOW, share=0.01)

CASES = {
    "walk": Case("headline", on(speed.headline, *WALK)),
    "ecg": Case("headline", on(speed.headline, *ECG)),
    "peak": Case("peak", on(peak.share_of_peak, *WALK)),
    "m16": Case("awkward", on(speed.awkward, *WALK, window=16)),
    "m4096": Case("awkward", on(speed.awkward, *WALK, window=4096)),
    "noise": Case("awkward", on(speed.awkward, "White noise", noise)),
    "sine": Case("awkward", on(speed.awkward, "Sine", sine)),
    "ramp": Case("awkward", on(speed.awkward, "Ramp", ramp)),
    # Its flat stretches are too short for the usual window.
    "freezer": Case("awkward", on(speed.awkward, *FREEZER, window=64)),
    "nan": Case("awkward", on(speed.awkward, *GAPS)),
    "ab-wide": Case("awkward", ab_join(2**10, against=2**22)),
    "ab-tall": Case("awkward", ab_join(2**22, against=2**10)),
    "neighbors": Case("options", on(speed.against_stumpy, "`neighbors=10`", walk, 2**16, neighbors=10)),
    "sides": Case("options", on(speed.against_stumpy, "`sides=True`", walk, 2**16, sides=True)),
    "raw": Case("options", on(speed.against_stumpy, "`normalize=False`", walk, 2**16, normalize=False)),
    "d4": Case("dimensions", many("Random walk", partial(walk, dimensions=4))),
    "d16": Case("dimensions", many("Random walk", partial(walk, dimensions=16))),
    "d64": Case("dimensions", many("Random walk", partial(walk, dimensions=64))),
    "ptb": Case("dimensions", many(*real("multi/ptb_ecg_15lead.npy"), 38_400, window=700)),
    "smd": Case("dimensions", many(*real("multi/smd_machine-2-1.npy"), 23_694, window=100)),
    "daphnet": Case("dimensions", many(*real("multi/daphnet_S02R02.npy"), 89_645, window=128)),
    "d128": Case("dimensions", speed.cost_per_dimension),
    "mstump": Case(
        "dimensions", on(speed.extrapolation, "Random walk", partial(walk, dimensions=8), 2**13, 128)
    ),
    "fp32-ecg": Case("accuracy", on(speed.fp32_accuracy, *ECG, window=1000)),
    "fp32-freezer": Case("accuracy", on(speed.fp32_accuracy, *FREEZER, window=5000)),
    "fp32-power": Case("accuracy", on(speed.fp32_accuracy, *real("long/household_power_2m.npy"), window=600)),
    "fp32-mitbih": Case("accuracy", on(speed.fp32_accuracy, *real("long/mitbih_100_mlii.npy"), window=300)),
    "fp32-seismic": Case("accuracy", on(speed.fp32_accuracy, *real("long/seismic_kw1.npy"), window=200)),
    "workers": Case("cluster", on(cluster.two_workers, *WALK, 2**18), cores=cluster.WORKERS),
    "memory": Case("cluster", cluster.memory, cores=cluster.WORKERS),
    "start": Case("latency", lambda _: latency.start()),
    "plan": Case("latency", lambda _: latency.plan()),
}
