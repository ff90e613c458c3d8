"""Recall against time: `python -m benchmarks.curves` draws what the tree benchmarks last kept."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from dmp.progress import RecallEstimate

KEPT = Path(__file__).parent / "results" / "curves.json"
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "recall.png"
# Set by the runner for a case at its full size. Others leave no trace.
KEEPING = "DMP_BENCH_KEEP_CURVES"


def keep(title: str, history: Sequence[RecallEstimate]) -> None:
    if KEEPING not in os.environ:
        return
    curves = json.loads(KEPT.read_text("utf-8")) if KEPT.exists() else {}
    curves[title] = [[round(estimate.seconds, 2), round(estimate.estimate, 4)] for estimate in history]
    KEPT.write_text(json.dumps(curves, sort_keys=True) + "\n", "utf-8")


def draw() -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    for title, curve in json.loads(KEPT.read_text("utf-8")).items():
        seconds, recalls = zip(*curve, strict=True)
        axes.loglog(
            seconds, [max(1 - recall, 1e-3) for recall in recalls], ".-", label=title.replace("`", "")
        )
    marks = (0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998)
    axes.set_yticks([1 - mark for mark in marks], [f"{100 * mark:g}%" for mark in marks])
    axes.set_yticks([], minor=True)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Seconds on one core", ylabel="Estimated recall")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    draw()
