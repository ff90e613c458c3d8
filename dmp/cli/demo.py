"""A question and a join, whose answers are known."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

import dmp
from dmp.cli.findings import Output

if TYPE_CHECKING:
    import pandas as pd

POINTS, WINDOW = 20_000, 100
MOTIF, ANOMALY, FAULT = (3_000, 16_000), 9_500, 3_200


def demo(output: Output) -> None:
    """Find the fault planted in a generated machine, and then the motif and the discord planted in a wave."""
    found = dmp.anomalies(_machine())
    table = [
        {
            "start": each.start,
            "stop": each.stop,
            "score": each.score,
            "kind": each.kind,
            "dimensions": each.dimensions,
        }
        for each in found
    ]
    output.print(
        f"As `dmp anomalies FILE --plot PAGE.html` would, for a pump whose flow falters at {FAULT}.",
        {},
        {"anomalies": table},
    )
    output.draw(found, ["A generated pump"])
    if output.as_json:
        return
    print()
    print(f"Joining a noisy wave of {POINTS:,} points, window {WINDOW}.", flush=True)
    profile = dmp.join(_planted_wave(), WINDOW)
    (motif,), (discord,) = profile.motifs(1), profile.discords(1)
    print(
        f"Motif:   planted at {MOTIF[0]} and {MOTIF[1]}, "
        f"found at {motif.row} and {motif.neighbor} (distance {motif.distance:.2f})"
    )
    print(f"Anomaly: planted at {ANOMALY}, found at {discord.row} (distance {discord.distance:.2f})")


def _machine() -> "pd.DataFrame":
    import pandas as pd

    random, turns = np.random.default_rng(0), 2 * np.pi * np.arange(POINTS // 4) / WINDOW
    flow = 30 + 4 * np.sin(turns)
    flow[FAULT : FAULT + WINDOW // 2] = flow[FAULT]
    sensors = {"flow": flow, "pressure": 2e5 + 1e4 * np.sin(turns / 3), "temperature": 70 + 0 * turns}
    return pd.DataFrame(sensors) + random.normal(0, [0.2, 1e3, 0.5], (len(turns), 3))


def _planted_wave() -> NDArray[np.float64]:
    random = np.random.default_rng(0)
    turns = 2 * np.pi * np.arange(POINTS) / WINDOW
    series = np.sin(turns) + random.normal(0, 0.1, POINTS)
    shape = np.sin(turns[:WINDOW] ** 2 / 2)
    for start in MOTIF:
        series[start : start + WINDOW] = shape + random.normal(0, 0.01, WINDOW)
    series[ANOMALY : ANOMALY + WINDOW] = random.normal(0, 0.7, WINDOW)
    return series
