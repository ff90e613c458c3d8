"""Find a machine's failures by an AB-join against one that is known.

The temperatures and the four labelled events are from Numenta's NAB (Lavin and Ahmad; MIT licence).
DMP_DATA names the folder of real series: see docs/internals/contributing.md.
"""

import json
import os
from pathlib import Path

import pandas as pd

import dmp

data, name = Path(os.environ["DMP_DATA"]), "machine_temperature_system_failure.csv"
temperature = pd.read_csv(data / "files" / name, index_col=0, parse_dates=True)["value"]
temperature = temperature[~temperature.index.duplicated()]  # The clock steps back once.
labelled = json.loads((data / "expected/nab_windows.json").read_text())[f"realKnownCause/{name}"]

# How far the temperature falls matters as much as the shape of the fall, so windows are not normalised.
known = temperature["2013-12-15 20:35":"2013-12-17 06:00"]
profile = dmp.join(temperature, "1d", against=known, normalize=False)
(best,) = profile.motifs(1)

events = profile.occurrences(best, 5, max_distance=float("inf"))
hits = set()
for event in events:
    end = event.time + pd.Timedelta(days=1)
    inside = {
        first for first, last in labelled if event.time <= pd.Timestamp(last) and pd.Timestamp(first) <= end
    }
    hits |= inside
    print(f"{event.time}  distance {event.distance:3.0f}  {'labelled' if inside else 'not labelled'}")
print(f"They overlap {len(hits)} of the {len(labelled)} labelled events, the known one included.")
