from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest

from dmp.analysis import Joined
from dmp.kernels import sliding
from dmp.kernels.cpu import multi, single
from dmp.kernels.rules import Rules
from tests.oracle import Oracle


@pytest.fixture(scope="session")
def brute_force():
    """Join by the oracle, so that the analyses are tested apart from the engines."""

    def join(series, window, against=None, **keywords):
        oracle = Oracle(series, window, against=against, **keywords)
        rows = len(oracle.a) - window + 1
        means = np.array([oracle.row(row) for row in range(rows)])
        distance = means.min(axis=1)
        neighbor = np.where(np.isfinite(distance), means.argmin(axis=1), -1)
        exclusion = oracle.exclusion if against is None else None
        return Joined(
            Rules(window, **keywords | {"exclusion": exclusion}),
            rows,
            oracle.a.shape[1],
            profile=lambda start, stop: (distance[start:stop], neighbor[start:stop]),
            series=lambda start, stop: oracle.a[start:stop],
            against=None if against is None else lambda start, stop: oracle.b[start:stop],
            against_rows=len(oracle.b) - window + 1,
        )

    return join


@pytest.fixture
def counted():
    """Count what the kernels are asked for, as a share of a profile's exact join.

    A pair of the tile kernel counts 1, one of an FFT 50, and one that is measured 3 for each of its points.
    """

    @contextmanager
    def count(profile):
        total, joined = [], profile._joined()

        def counting(owner, name, cost):
            function = getattr(owner, name)

            def call(*arguments):
                total.append(cost(*arguments))
                return function(*arguments)

            return patch.object(owner, name, call)

        def tile(rows, columns, region, rules, lists=None):
            return pairs(*region) * len(rows.values)

        with (
            counting(single, "search", tile),
            counting(multi, "nearest", tile),
            counting(sliding.Stretch, "bounds", lambda stretch, _: 50 * stretch._rows),
            counting(sliding.Stretch, "distances", lambda _, __, rows: 3 * profile.window * len(rows)),
        ):
            lags = (
                (0 if joined.rules.self_join else -joined.rows),
                joined.rules.history or joined.partner_rows,
            )
            yield lambda: sum(total) / (pairs(joined.rows, joined.partner_rows, *lags) * joined.dimensions)

    return count


def pairs(rows, columns, lowest, highest):
    row = np.arange(rows)
    return np.maximum(np.minimum(row + highest + 1, columns) - np.maximum(row + lowest, 0), 0).sum()
