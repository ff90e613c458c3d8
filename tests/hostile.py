"""Series made of the things that break recurrences, one after another."""

import numpy as np

SHAPES = {
    "noise": lambda rng, n: rng.normal(size=n),
    "walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "smooth": lambda rng, n: rng.normal(size=n).cumsum().cumsum().cumsum(),
    "sine": lambda rng, n: np.sin(np.arange(n) * 2 * np.pi / rng.choice([8, 11.3, 50])),
    "ramp": lambda rng, n: np.arange(n, dtype=float),
    "near ties": lambda rng, n: np.arange(n) % 7 + rng.normal(size=n) * 10.0 ** rng.integers(-7, -2),
    "integers": lambda rng, n: rng.integers(0, 3, n).astype(float),
    "plateaus": lambda rng, n: (rng.random(n) < 0.05).cumsum().astype(float),
    "flat": lambda rng, n: np.ones(n),
    "spikes": lambda rng, n: (
        rng.normal(size=n) * np.where(rng.random(n) < 0.01, 10.0 ** rng.integers(2, 13), 1)
    ),
    "decay": lambda rng, n: rng.normal(size=n) * np.logspace(0, -rng.integers(1, 20), n),
    "gaps": lambda rng, n: np.where(
        rng.random(n) < 0.02, rng.choice([np.nan, np.inf, -np.inf]), rng.normal(size=n)
    ),
}


def hostile(rng, points, dimensions=None):
    """A few stretches at different scales and levels, one of them perhaps copied elsewhere."""
    if dimensions:
        return np.column_stack([hostile(rng, points) for _ in range(dimensions)])
    lengths = rng.multinomial(points, rng.dirichlet(np.ones(rng.integers(1, 6))))
    decades = rng.choice([0, 1, 4, 8, 40])
    stretches = []
    for length in lengths:
        shape = SHAPES[rng.choice(list(SHAPES))](rng, length)
        level = rng.choice([0, 0, 0, 1e3, 1e9, 1e14])
        stretches.append((shape + level) * 10.0 ** rng.integers(-decades, decades + 1))
    series = np.concatenate(stretches) * rng.choice([1, 1, 1e-50, 1e40])
    source, target = rng.integers(0, points - points // 8 + 1, 2)
    series[target : target + points // 8] = series[source : source + points // 8].copy()
    return series


def cleared(rng, windows, dimensions=None):
    """Flags of windows to take as invalid, shaped (window, dimension): single ones, or short or long runs."""
    run, share = rng.choice([1, 5, 60]), rng.choice([0.05, 0.4, 0.95])
    return (rng.random((windows // run + 1, dimensions or 1)) < share).repeat(run, axis=0)[:windows]
