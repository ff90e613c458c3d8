"""Brute force, straight from the definitions. It shares no code with dmp."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def as_columns(series):
    series = np.asarray(series, np.float64)
    return series.reshape(len(series), -1)


class Oracle:
    """Every distance of a join, a row at a time. It takes the keywords of `dmp.join`.

    `invalid` and `against_invalid` index further windows, shaped (window, dimension), that are missing.
    `lengths` are those of a collection's members.
    """

    def __init__(
        self, series, window, *, against=None, exclusion=None, history=None, neighbors=1,
        normalize=True, flat="match", include=(), worst_first=False, invalid=None, against_invalid=None,
        lengths=None, across=False,
    ):  # fmt: skip
        self.a = as_columns(series)
        self.b = self.a if against is None else as_columns(against)
        self.self_join = against is None
        self.window, self.neighbors, self.normalize, self.flat = window, neighbors, normalize, flat
        self.exclusion = math.ceil(window / 4) if exclusion is None else exclusion
        self.history = math.inf if history is None else history
        self.include, self.worst_first = list(include), worst_first
        self.partners = self._prepare(sliding_window_view(self.b, window, axis=0))
        self.invalid = np.zeros((len(self.a) - window + 1, self.a.shape[1]), bool)
        if invalid is not None:
            self.invalid[invalid] = True
        lengths = [len(self.a)] if lengths is None else lengths
        member = np.repeat(np.arange(len(lengths)), lengths)
        self.member, self.across = member[: len(self.invalid)], across
        self.invalid[self.member != member[window - 1 :]] = True
        if (of_partners := self.invalid if self.self_join else against_invalid) is not None:
            self.partners[1][of_partners] = True

    def _prepare(self, windows):
        missing = ~np.isfinite(windows).all(-1)
        windows = np.where(missing[..., None], 0.0, windows)
        flat = (windows == windows[..., :1]).all(-1)
        if self.normalize:
            windows -= windows[..., :1].copy()
            windows -= windows.mean(-1, keepdims=True)
            windows /= np.where(flat, 1.0, np.sqrt((windows**2).mean(-1)))[..., None]
        return windows, (missing | flat) if self.flat == "missing" else missing

    def by_dimension(self, row):
        """Distances from one row to every window, shaped (partner, dimension)."""
        window, missing = self._prepare(self.a[row : row + self.window].T[None])
        partners, partners_missing = self.partners
        distance = np.sqrt(((partners - window) ** 2).sum(-1))
        return np.where(missing | self.invalid[row] | partners_missing, np.inf, distance)

    def row(self, row, side=None):
        """Distances shaped (partner, subspace size), inf where the pair does not count."""
        distance = self.by_dimension(row)
        others = [k for k in range(distance.shape[1]) if k not in self.include]
        ranked = np.sort(distance[:, others], axis=1)
        if self.worst_first:
            ranked = ranked[:, ::-1]
        ranked = np.hstack([distance[:, self.include], ranked])
        means = ranked.cumsum(1) / np.arange(1, ranked.shape[1] + 1)
        if self.self_join:
            lag = np.arange(len(means)) - row
            own = self.member == self.member[row]
            means[own & ((abs(lag) <= self.exclusion) | (abs(lag) > self.history) | self.across)] = np.inf
            if self.history < math.inf:
                means[~own] = np.inf
            if side:
                means[lag > 0 if side == "left" else lag < 0] = np.inf
        return means

    def allowed(self, nearest):
        """The most that the fp64 promise lets a reported distance be."""
        if not self.normalize:
            return nearest * math.sqrt(1 + 1e-9)
        if self.a.shape[1] > 1:
            return nearest + math.sqrt(2 * self.window * 1e-9)
        return np.sqrt(nearest**2 + 2 * self.window * 1e-9)

    def check(self, distance, index, *, rows=None, side=None, exact=True):
        """Assert the answers contract for a whole profile, at `rows` (default: all).

        With `exact=False` a worse neighbour passes, so long as its distance is true.
        """
        count, dimensions = len(self.a) - self.window + 1, self.a.shape[1]
        k = 1 if side else self.neighbors
        assert len(distance) == len(index) == count
        distance, index = distance.reshape(count, dimensions, k), index.reshape(count, dimensions, k)
        rows = list(range(count) if rows is None else rows)
        got, partner = distance[rows], index[rows]
        nearest, true = np.full((2, *got.shape), np.inf)
        for n, row in enumerate(rows):
            means = self.row(row, side).T
            nearest[n, :, : means.shape[1]] = np.sort(means)[:, :k]
            true[n] = means[np.arange(dimensions)[:, None], partner[n]]
        true[partner < 0] = np.inf
        in_order = np.sort(partner)
        promises = {
            "a partner where there is one": np.isfinite(nearest) == (partner >= 0),
            "true distances": np.isclose(got, true, rtol=1e-11, atol=1e-11 if self.normalize else 0),
            "inf where there is no partner": np.isfinite(got) == (partner >= 0),
            "-1 where there is no partner": partner >= -1,
            "ascending distances": got[..., 1:] >= got[..., :-1],
            "distinct partners": (in_order[..., 1:] > in_order[..., :-1]) | (in_order[..., 1:] < 0),
            "the nearest": (true <= self.allowed(nearest)) | (not exact),
        }
        for promise, kept in promises.items():
            if not kept.all():
                n = np.argwhere(~kept)[0, 0]
                found = f"got {got[n]} at {partner[n]}, nearest {nearest[n]}"
                raise AssertionError(f"row {rows[n]} should have {promise}: {found}")
