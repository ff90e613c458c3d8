"""Seeded faults in exact, tree and stream jobs. Nothing is timed, so other work may share the machine."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

from benchmarks.cases import Case
from benchmarks.faults.jobs import KINDS
from benchmarks.faults.network import why_no_network
from benchmarks.faults.rig import open_rig
from benchmarks.faults.trial import CUTS, FAULTS, Outcome, Trial
from benchmarks.report import Row
from benchmarks.workloads import Settings

PAGE = "faults.md"

RUNS = 500
# Much of a run is spent waiting, so several clusters take turns on the cores.
RIGS = 3


def faults(settings: Settings) -> list[Row]:
    if obstacle := why_no_network():
        print(f"No link is cut, since hosts cannot be made here: {obstacle}", flush=True)
    possible = [fault for fault in FAULTS if not (obstacle and fault in CUTS)]
    every = ((kind, fault, seed) for seed in count() for fault in possible for kind in KINDS)
    runs = list(islice(every, max(RUNS // settings.shrink, RIGS)))
    with ThreadPoolExecutor(RIGS) as pool:
        outcomes = [one for some in pool.map(_run, (runs[n::RIGS] for n in range(RIGS))) for one in some]
    groups = {title: [one for one in outcomes if one.fault == fault] for fault, title in FAULTS.items()}
    groups |= {f"all {kind} jobs": [one for one in outcomes if one.kind == kind] for kind in KINDS}
    return [_row(title, group) for title, group in (groups | {"all": outcomes}).items() if group]


def _run(runs: Sequence[tuple[str, str, int]]) -> list[Outcome]:
    outcomes = []
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder)) as rig:
        for run in runs:
            outcomes.append(Trial(rig, *run).run())
            print(outcomes[-1], flush=True)
            if outcomes[-1].verdict != "right":
                print(rig.log_tail(), flush=True)
    return outcomes


def _row(title: str, outcomes: Sequence[Outcome]) -> Row:
    if all(one.fault == "disk" for one in outcomes):
        title += " (a tmpfs)" if all(one.on_tmpfs for one in outcomes) else " (a limit on file sizes)"
    landed, resumed = sum(one.landed for one in outcomes), sum(bool(one.cures) for one in outcomes)
    verdicts = Counter(one.verdict for one in outcomes)
    return Row(
        title.capitalize(),
        f"{len(outcomes)} runs, {landed} struck mid-job, {resumed} resumed",
        "the undisturbed job",
        len(outcomes) - verdicts["right"],
        " failed",
        at_most=0,
        answers=", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common()),
    )


CASES = {"faults": Case("faults", faults, cores=2)}
