import numpy as np
import pytest

from dmp.analysis import Joined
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
