"""Record STUMPY's answers for test_stumpy.py, which cannot wait for it to compile.

Run `python -m tests.analysis.record_stumpy` with the `bench` extra.
"""

from pathlib import Path

import numpy as np

RECORDED = Path(__file__).with_name("stumpy.npz")
WINDOW = 20


def record():
    import stumpy

    random, time = np.random.default_rng(0), np.arange(400)
    shapes = np.sin(time * np.pi / 10), time % 20 / 10, np.sin(time * np.pi / 10) ** 8
    series = (np.concatenate(shapes) + random.normal(0, 0.2, 1200)).astype(np.float32).astype(float)
    other = series[300:500] + random.normal(0, 0.3, 200)
    query, profile = other[:WINDOW], stumpy.stump(series, WINDOW)
    rows = np.arange(1.0, len(profile) + 1)
    # STUMPY fits the expected arcs by sampling, unless it is given the paper's parabola.
    curve, cuts = stumpy.fluss(profile.I_, WINDOW, 3, custom_iac=2 * rows * (len(rows) - rows) / len(rows))
    distances, occurrences = stumpy.motifs(series, profile.P_, max_distance=1.7, max_matches=100)
    np.savez_compressed(
        RECORDED,
        version=stumpy.__version__,
        series=series,
        other=other,
        matches=stumpy.match(query, series, max_distance=np.inf, max_matches=10).astype(float),
        raw_matches=stumpy.match(query, series, max_distance=np.inf, max_matches=10, normalize=False).astype(
            float
        ),
        occurrences=np.column_stack([distances[0], occurrences[0]]),
        cuts=np.sort(cuts),
        crossings=curve[np.sort(cuts)],
        fitted_cuts=np.sort(stumpy.fluss(profile.I_, WINDOW, 3)[1]),
        chain=stumpy.allc(profile.left_I_, profile.right_I_)[1],
        mpdist=[stumpy.mpdist(series, other, WINDOW, percentage=share) for share in (0.05, 0.5)],
    )


if __name__ == "__main__":
    record()
