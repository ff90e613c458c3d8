"""Motifs and discords with no profile, and long joins that start from ceilings."""

from benchmarks.cases import Case, on, real
from benchmarks.measures import questions
from benchmarks.workloads import noise, walk

PAGE = "questions.md"

WALK, NOISE = ("Random walk", walk), ("White noise", noise)
ECG, POWER = real("long/ecg_7m.npy"), real("long/household_power_2m.npy")
FREEZER, MITBIH = real("long/freezer_7m.npz"), real("long/mitbih_100_mlii.npy")
WHOLE_ECG, WHOLE_POWER = (*ECG, 7_824_879, 1000), (*POWER, 2_049_280, 600)

CASES = {
    "motifs-power": Case("questions", on(questions.motifs("GAP", 50, has_peer=True), *WHOLE_POWER)),
    "motifs-ecg": Case("questions", on(questions.motifs("ECG", 150), *WHOLE_ECG)),
    "motifs-freezer": Case("questions", on(questions.motifs("freezer", 100), *FREEZER, 7_430_755, 5000)),
    "discords-power": Case("questions", on(questions.discords(80), *WHOLE_POWER)),
    "discords-ecg": Case("questions", on(questions.discords(200), *WHOLE_ECG)),
    "questions-noise": Case("questions", on(questions.unprunable, *NOISE, 2**18, 256)),
    "discords-lengths": Case("questions", questions.lengths),
    "whole-walk": Case("ceilings", on(questions.whole_profile(2), *WALK, 2**21, 256)),
    "whole-ecg": Case("ceilings", on(questions.whole_profile(2), *ECG, 2**21, 1000)),
    "whole-mitbih": Case("ceilings", on(questions.whole_profile(1 / 1.05), *MITBIH, 650_000, 300)),
    "whole-noise": Case("ceilings", on(questions.whole_profile(1 / 1.05), *NOISE, 2**19, 256)),
    "neighbors-128": Case("ceilings", on(questions.many_neighbors, *WALK, 2**16, 256)),
}
