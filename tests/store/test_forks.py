import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform has no fork")
def test_a_forked_child_leaves_alone_all_that_its_parent_holds(tmp_path):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-m", "tests.store.forking", tmp_path]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=350)
    assert (run.returncode, run.stderr, run.stdout.count("beside_")) == (0, "", 6)
    assert not list((tmp_path / "keys").iterdir())
