"""The greedy choice, from its definition."""

import numpy as np


def greedy(scores, count, separation, limit=np.inf):
    chosen = []
    for row in np.argsort(scores, kind="stable").tolist():
        if (
            scores[row] <= limit
            and scores[row] < np.inf
            and all(abs(row - other) >= separation for other in chosen)
        ):
            chosen.append(row)
    return chosen[:count]
