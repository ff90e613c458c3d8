"""Check that the installed dmp is one package, with the files of the clone that is named and no others."""

import subprocess
import sys
from importlib.metadata import files

listed = subprocess.check_output(["git", "-C", sys.argv[1], "ls-files", "dmp", "graphs"], text=True).split()
wanted = {f"dmp/{path.removeprefix('dmp/')}" for path in listed if path != "dmp/graphs"}

# Paths that start with ".." are the scripts.
paths = files("dask-matrix-profile") or []
installed = {path.as_posix() for path in paths if not path.parts[0].endswith(("..", ".dist-info"))}

assert not wanted - installed, f"not installed: {sorted(wanted - installed)}"
assert not installed - wanted, f"installed, but no part of dmp: {sorted(installed - wanted)}"
