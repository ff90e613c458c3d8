"""Generated plants, and the labelled series of `DMP_DATA`."""

import json

import numpy as np
import pandas as pd


def plant(points=3000, seed=0):
    """Three sensors in very different units, of which the first two move together."""
    random, turns = np.random.default_rng(seed), np.arange(points) / 9
    load = np.sin(turns) + 0.5 * np.sin(turns / 2)
    sensors = {"flow": load * 1e-3, "power": load * 1e6, "heat": 70 + 0 * turns}
    noise = random.normal(0, [5e-5, 5e4, 0.3], (points, 3))
    return pd.DataFrame(sensors, pd.date_range("2025-03-01", periods=points, freq="min")) + noise


def overlaps(found, start, stop):
    return found.start < stop and start < found.stop


def events_hit(found, data, name):
    times = pd.read_csv(data / "files" / name, parse_dates=["timestamp"])["timestamp"].cummax()
    windows = json.loads((data / "expected/nab_windows.json").read_text())[f"realKnownCause/{name}"]
    return sum(
        any(overlaps(each, *times.searchsorted(pd.to_datetime(ends))) for each in found) for ends in windows
    )
