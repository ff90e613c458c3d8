"""Tell when a Parkinson's patient's gait freezes, by the label of each window's nearest neighbour.

The nine accelerations and their labels are run S02R02 of the Daphnet Freezing of Gait data set
(Bächlin, Plotnik, Roggen and others, 2010).
DMP_DATA names the folder of real series: see docs/internals/contributing.md.
"""

import os
from pathlib import Path

import numpy as np

import dmp

OUTSIDE, FREEZE = 0, 2
STEP, WINDOW = 4, 64  # From 64 Hz to 16 Hz, at which a window is four seconds.

data = Path(os.environ["DMP_DATA"], "multi")
sensors, labels = np.load(data / "daphnet_S02R02.npy"), np.load(data / "daphnet_S02R02_labels.npy")
sensors, labels = sensors[labels != OUTSIDE], labels[labels != OUTSIDE]
length = len(labels) // STEP * STEP
sensors, frozen = sensors[:length].reshape(-1, STEP, 9).mean(axis=1), labels[:length:STEP] == FREEZE

# Train on the first half and test on the second, so that no two windows of them overlap.
train, test = np.array_split(sensors, 2)
# A window takes the label of its middle.
known, truth = (part[WINDOW // 2 :][: len(part) - WINDOW + 1] for part in np.array_split(frozen, 2))

nearest = dmp.join(test, WINDOW, against=train).classify(known)
majority = np.full(len(truth), known.mean() > 0.5)


def f_score(predicted, actual):
    return 2 * (predicted & actual).sum() / (predicted.sum() + actual.sum())


print(f"Freezes are {known.mean():.1%} of the training windows and {truth.mean():.1%} of the test windows.")
for method, predicted in (("Nearest neighbour", nearest), ("Majority class", majority)):
    freeze, other, accuracy = (
        f_score(predicted, truth),
        f_score(~predicted, ~truth),
        (predicted == truth).mean(),
    )
    print(f"{method:17}  F-score: freeze {freeze:.2f}, no freeze {other:.2f}  accuracy {accuracy:.2f}")
