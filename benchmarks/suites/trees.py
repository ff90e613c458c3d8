"""The tree engine: its time to a recall of 99%, its memory, and whether it stops honestly."""

from benchmarks.cases import Case, on, real
from benchmarks.measures import trees
from benchmarks.workloads import noise, ramp, walk

PAGE = "trees.md"

WALK = "Random walk", walk
ECG, POWER = real("long/ecg_7m.npy"), real("long/household_power_2m.npy")
SEISMIC, MITBIH = real("long/seismic_kw1.npy"), real("long/mitbih_100_mlii.npy")

CASES = {
    "trees-walk": Case("trees", on(trees.beside_sampled_exact, *WALK, 2**20, 128)),
    "trees-long-walk": Case("trees", on(trees.beside_sampled_exact, *WALK, 2**22, 128)),
    "trees-ecg": Case("trees", on(trees.beside_sampled_exact, *ECG, 7_824_879, 1000)),
    "trees-power": Case("trees", on(trees.beside_sampled_exact, *POWER, 2_049_280, 600)),
    "trees-seismic": Case("trees", on(trees.beside_sampled_exact, *SEISMIC, 936_001, 200)),
    "trees-mitbih": Case("trees", on(trees.beside_exact, *MITBIH, 650_000, 300)),
    "trees-noise": Case("trees", on(trees.beside_exact, "White noise", noise, 2**19, 128)),
    "trees-ramp": Case(
        "trees", on(trees.few_iterations, "Noisy ramp", lambda n: ramp(n) + noise(n), 2**16, 256)
    ),
    "trees-scrump": Case("trees", on(trees.beside_scrump, *WALK, 2**17, 128)),
    "trees-growth": Case("trees-growth", trees.growth),
    "trees-seeds-walk": Case("trees-seeds", on(trees.many_seeds, *WALK, 2**18, 128)),
    "trees-seeds-ecg": Case("trees-seeds", on(trees.many_seeds, *ECG, 2**19, 1000)),
    "trees-seeds-power": Case("trees-seeds", on(trees.many_seeds, *POWER, 2**19, 600)),
    "trees-seeds-mitbih": Case("trees-seeds", on(trees.many_seeds, *MITBIH, 650_000, 300)),
    "trees-shapes": Case("trees-shapes", on(trees.shapes, *WALK, 2**20, 128), cores=2),
    "trees-command-ecg": Case("trees-command", on(trees.published("ECG"), *ECG, 7_824_879, 1000), cores=2),
    "trees-command-power": Case("trees-command", on(trees.published("GAP"), *POWER, 2_049_280, 600), cores=2),
}
