"""Check an installed dmp, away from the checkout: the files it holds, and that it can join."""

import sys
from importlib.metadata import files
from pathlib import Path

import numpy as np

import dmp

assert Path(dmp.__file__).is_relative_to(sys.prefix), f"dmp was imported from {dmp.__file__}"

# Paths that start with ".." are the scripts.
installed = [path for path in files("dask-matrix-profile") or [] if path.parts[0] != ".."]
top_level = {path.parts[0] for path in installed if not path.parts[0].endswith(".dist-info")}
assert top_level == {"dmp"}, f"the top-level names are {top_level}"

checkout = Path(__file__).parents[1]
patterns = ["**/*.py", "graphs/**/*.py", "kernels/cuda/**/*.cu*", "py.typed"]
sources = [path for pattern in patterns for path in (checkout / "dmp").glob(pattern)]
missing = {path.relative_to(checkout).as_posix() for path in sources} - {str(path) for path in installed}
assert not missing, f"not installed: {missing}"

series = np.random.default_rng(0).normal(size=2000)
series[1500:1564] = 3 * series[200:264] + 1
(motif,) = dmp.join(series, 64).motifs(1)
assert {motif.row, motif.neighbor} == {200, 1500}, motif
print("The installed dmp found the planted motif.")
