"""Find where an electrocardiogram changes from one lead to another, as it would if a cable were moved.

The leads are spliced here, so the true changes are known. They are from record s0010_re of the PTB Diagnostic
ECG Database (Bousseljot, Kreiseler and Schnabel; PhysioNet). DMP_DATA names the folder of real series: see
docs/internals/contributing.md.
"""

import os
from pathlib import Path

import numpy as np

import dmp

leads = np.load(Path(os.environ["DMP_DATA"], "multi/ptb_ecg_15lead.npy"))[::4]  # At 250 Hz.
series = np.concatenate([leads[:2500, 0], leads[2500:6500, 1], leads[6500:, 6]])  # Leads I, II and V1.

window = dmp.suggest_window(series)
regimes = dmp.join(series, window, time=(0, 1 / 250)).regimes(3)

print(f"A heartbeat is {window} points. The lead changes at 10 s and at 26 s.")
for regime in regimes[1:]:
    print(f"A regime begins at {regime.time:.1f} s, where {regime.crossings:.0%} of the expected arcs cross.")
