"""The greedy choices, from their definitions."""

import numpy as np

from tests.oracle import Oracle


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


def flat_subspace(window, size, include=(), worst_first=False, flat="match", **_):
    """Whether the first `size` dimensions that a window could be matched in are all constant."""
    constant = [np.isfinite(values).all() and len(set(values)) == 1 for values in window.T]
    if size <= len(include):
        return all(constant[k] for k in include[:size])
    if worst_first or flat == "missing":
        return all(constant)
    return all(constant[k] for k in include) and sum(constant) >= size


class Pairs:
    """Every admissible pair of a join. `distances` is inf for the others, and for those ruled out since."""

    def __init__(self, series, window, *, size=1, separation=None, max_distance=None, **keywords):
        oracle = Oracle(series, window, **keywords)
        self.separation, self.self_join = separation or window, oracle.self_join
        self.distances = np.array([oracle.row(row)[:, size - 1] for row in range(len(series) - window + 1)])
        for points, lines in ((oracle.a, self.distances), (oracle.b, self.distances.T)):
            for row, line in enumerate(lines):
                if flat_subspace(points[row : row + window], size, **keywords):
                    line[:] = np.inf
        if self.self_join:
            self.distances[np.tril_indices(len(self.distances), self.separation - 1)] = np.inf
        if max_distance is not None:
            self.distances[self.distances > max_distance] = np.inf

    def take(self, row, neighbor):
        near = [slice(max(at - self.separation + 1, 0), at + self.separation) for at in (row, neighbor)]
        self.distances[near[0]] = self.distances[:, near[1]] = np.inf
        if self.self_join:
            self.distances[near[1]] = self.distances[:, near[0]] = np.inf

    def greedy(self, count):
        """Rows and neighbours. Distances that differ only by rounding tie."""
        chosen = []
        while len(chosen) < count and (least := self.distances.min()) < np.inf:
            chosen.append(tuple(np.argwhere(self.distances <= least + 1e-11)[0].tolist()))
            self.take(*chosen[-1])
        return chosen
