"""How right and how quick `anomalies`, `regimes` and `snippets` are, with their defaults."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.stats import mannwhitneyu

import dmp
from benchmarks import labelled
from benchmarks.cases import Case
from benchmarks.report import Row
from benchmarks.timing import alternately
from benchmarks.workloads import Settings, UnavailableError, data_path, noise, recording, sine, walk
from dmp.analysis.scoring import model
from dmp.kernels.rules import Floats

PAGE = "findings.md"
HALVES = slice(0, None, 2), slice(1, None, 2)
SMD_REFERENCE, VENTRICULAR_BEAT = 5000, 546_792


def _chosen_on_other_half(options: Mapping[float, Any], merit: Callable[[Any, slice], float]) -> list[float]:
    """For each half of the files, the option that is best on the other."""
    return [max(options, key=lambda each: merit(options[each], other)) for other in reversed(HALVES)]


def _curve(series: Floats, reference: Floats | None = None) -> Floats:
    return dmp.anomalies(series, reference=reference).curve


def _beyond_median(series: Floats, reference: Floats | None = None) -> Floats:
    """The trivial detector, for which three deviations score 1."""
    usual = series if reference is None else reference
    scores = abs(series - np.median(usual, axis=0)) / (3 * usual.std(axis=0) + 1e-9)
    return scores.reshape(len(series), -1).max(axis=1)


def nab(_: Settings) -> list[Row]:
    hits = {}
    for power in sorted({0, 0.1, 0.2, 0.3, model.STRIDE_POWER}):
        with patch.object(model, "STRIDE_POWER", power):
            hits[power] = labelled.nab_hits(_curve)
    ours, total = hits[model.STRIDE_POWER].sum(axis=0).tolist()
    trivial = labelled.nab_hits(_beyond_median)[:, 0].sum()
    chosen = _chosen_on_other_half(hits, lambda counts, half: counts[half, 0].sum())
    held_out = sum(int(hits[power][half, 0].sum()) for power, half in zip(chosen, HALVES, strict=True))
    return [
        Row(f"NAB: events hit, of {total}", "", f"distance from the median {trivial}", ours, "", at_least=40),
        Row("The same, tuned on the other half", f"weight of long views {chosen}", "", held_out, ""),
    ]


def skab(_: Settings) -> list[Row]:
    files = labelled.skab_scores(_curve)
    f1, false = labelled.alarm_rates(files, 1)
    trivial, always = (
        labelled.alarm_rates(labelled.skab_scores(_beyond_median), 1),
        labelled.alarm_rates(files, -1),
    )
    options = {each: each for each in (0.5, 0.7, 1, 1.4, 2)}
    chosen = _chosen_on_other_half(options, lambda each, half: labelled.alarm_rates(files[half], each)[0])
    scaled = [
        (scores / each, true)
        for each, half in zip(chosen, HALVES, strict=True)
        for scores, true in files[half]
    ]
    held_f1, held_false = labelled.alarm_rates(scaled, 1)
    return [
        Row(
            "SKAB: F1",
            "",
            f"three deviations {trivial[0]:.3f}; always {always[0]:.3f}",
            f1,
            "",
            at_least=0.76,
        ),
        Row("SKAB: false alarms", "", f"three deviations {trivial[1]:.1%}", 100 * false, "%", at_most=35),
        Row(
            "F1, tuned on the other half",
            f"thresholds {chosen}; {held_false:.0%} false alarms",
            "",
            held_f1,
            "",
        ),
    ]


def tssb(_: Settings) -> list[Row]:
    def cuts(series: Floats, threshold: float) -> list[int]:
        return [each.start for each in dmp.regimes(series, threshold=threshold)[1:]]

    found = {each: labelled.tssb_coverings(partial(cuts, threshold=each)) for each in (0.8, 1, 1.25)}
    chosen = _chosen_on_other_half(found, lambda coverings, half: coverings[half].mean())
    held_out = np.concatenate([found[each][half] for each, half in zip(chosen, HALVES, strict=True)]).mean()
    clasp = np.mean([facts["clasp"] for facts in labelled.tssb_facts().values()])
    others = f"ClaSP, as published, {clasp:.3f}; no cuts {labelled.tssb_coverings(lambda _: []).mean():.3f}"
    return [
        Row(f"TSSB: covering of {len(found[1])} series", "", others, found[1].mean(), "", at_least=clasp),
        Row("The same, tuned on the other half", f"thresholds {chosen}", "", held_out, ""),
    ]


def servers(_: Settings) -> list[Row]:
    reference, rest = np.split(np.load(data_path("multi/smd_machine-2-1.npy")), [SMD_REFERENCE])
    is_faulty = np.load(data_path("multi/smd_machine-2-1_labels.npy"))[SMD_REFERENCE:] > 0
    ours, trivial = (
        mannwhitneyu(scores[is_faulty], scores[~is_faulty]).statistic / is_faulty.sum() / (~is_faulty).sum()
        for scores in (_curve(rest, reference), _beyond_median(rest, reference))
    )
    return [
        Row("`smd_machine-2-1`: AUC", "", f"distance from the median {trivial:.3f}", ours, "", at_least=0.8)
    ]


def heartbeat(_: Settings) -> list[Row]:
    found = dmp.anomalies(data_path("long/mitbih_100_mlii.npy"))
    rank = 1 + [each.start <= VENTRICULAR_BEAT < each.stop for each in found].index(True)
    return [
        Row("`mitbih_100_mlii`: rank of the ventricular beat", f"of {len(found)}", "", rank, "", at_most=1)
    ]


def clean(settings: Settings) -> list[Row]:
    points = settings.length(100_000, 256)
    series = [make(points) for make in (noise, sine, walk)]
    found = sum(len(dmp.anomalies(each)) + len(dmp.regimes(each)) - 1 for each in series)
    return [
        Row(
            f"Noise, a sine and a walk of {points:,} points: anomalies and cuts", "", "", found, "", at_most=0
        )
    ]


def anomalies(settings: Settings) -> list[Row]:
    series = recording("long/household_power_2m.npy")(settings.length(10**6, 256))
    calls = dmp.anomalies, partial(dmp.join, window=256, progress=False)
    for call in calls:
        call(series[:5000])
    dmp.join(series[:5000], 16, against=series[:5000], normalize=False, engine=dmp.Trees(iterations=2))
    ours, theirs = alternately(*(partial(call, series) for call in calls))
    work = f"`anomalies` of `household_power_2m`, n = {len(series):,}, as a share of one exact join"
    return [
        Row(
            work, f"{ours.seconds:.3g} s", f"{theirs.seconds:.3g} s", ours.seconds / theirs.seconds, at_most=1
        )
    ]


def _four_regimes(points: int) -> Floats:
    turns = np.arange(points // 4) * np.pi / 25
    shapes = np.sin(turns), np.sign(np.sin(turns)), turns / np.pi % 2 - 1, np.sin(turns) * np.sin(2 * turns)
    return np.concatenate(shapes) + 0.1 * noise(4 * len(turns))


def regimes(settings: Settings) -> list[Row]:
    if not find_spec("claspy"):
        raise UnavailableError("it needs claspy")
    vars(np).setdefault("trapz", np.trapezoid)  # claspy calls it by the name that NumPy 2.4 dropped.
    from claspy.segmentation import BinaryClaSPSegmentation

    calls = (
        lambda series: [each.start for each in dmp.regimes(series)[1:]],
        lambda series: BinaryClaSPSegmentation(n_jobs=1).fit_predict(series).tolist(),
    )
    for call in calls:
        call(_four_regimes(2000))
    series = _four_regimes(settings.length(40_000, 700))
    ours, theirs = alternately(*(partial(call, series) for call in calls))
    true = [len(series) * each // 4 for each in (1, 2, 3)]
    own, other = (labelled.covering(true, each.result, len(series)) for each in (ours, theirs))
    work, answers = f"`regimes` of four waves, n = {len(series):,}", f"covering {own:.3f} and {other:.3f}"
    speed = theirs.seconds / ours.seconds
    return [
        Row(
            work,
            f"{ours.seconds:.3g} s",
            f"claspy {theirs.seconds:.3g} s",
            speed,
            at_least=50,
            answers=answers,
        )
    ]


def snippets(settings: Settings) -> list[Row]:
    import stumpy

    calls = (
        lambda series: [each.row for each in dmp.snippets(series, 200, 4)],
        lambda series: stumpy.snippets(series, 200, 4, percentage=0.5)[1].tolist(),
    )
    for call in calls:
        call(_four_regimes(2000))
    series = _four_regimes(settings.length(20_000, 700))
    ours, theirs = alternately(*(partial(call, series) for call in calls))
    own, other = (len({4 * row // len(series) for row in each.result}) for each in (ours, theirs))
    work, answers = (
        f"Four `snippets`, n = {len(series):,}, m = 200",
        f"of {own} and of {other} of the 4 waves",
    )
    speed, peer = theirs.seconds / ours.seconds, f"`stumpy.snippets` {theirs.seconds:.3g} s"
    return [Row(work, f"{ours.seconds:.3g} s", peer, speed, at_least=10, answers=answers)]


CASES = {each.__name__: Case("labelled", each) for each in (nab, skab, tssb, servers, heartbeat, clean)} | {
    each.__name__: Case("findings-speed", each) for each in (anomalies, regimes, snippets)
}
