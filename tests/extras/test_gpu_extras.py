"""The real CuPy and dask-cuda, with no card. `.ci/check-versions` runs these with each GPU extra."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import yaml

import dmp
from dmp.kernels.cuda import cores
from dmp.kernels.cuda.backend import PROBE
from dmp.kernels.cuda.variant import OPTIONS, LaunchShape, Variant
from dmp.kernels.rules import Rules
from tests.deploy.conftest import slurm, slurm_daemons  # noqa: F401
from tests.deploy.support import DEPLOY, trial
from tests.oracle import Oracle
from tests.support import walk

pytestmark = pytest.mark.skipif(not find_spec("dask_cuda"), reason="needs the extra gpu or gpu-cu12")

PLAIN = Variant.of(Rules(3, 1), 1, LaunchShape())
SOURCES = {
    "probe": PROBE,
    "fp64": PLAIN.source(),
    "screened": PLAIN.with_screen().source(),
    "cores": cores.source(PLAIN.with_screen()),
    "half": Variant.of(Rules(3, 1, precision="mixed"), 1, LaunchShape()).source(),
    "4d": Variant.of(Rules(3, 1), 4, LaunchShape()).source(),
}


class LoadedError(Exception):
    """CuPy has got as far as handing a cubin to the driver."""


def load(cubin):
    raise LoadedError(cubin)


@pytest.mark.parametrize("name", SOURCES)
def test_cupy_compiles_for_its_oldest_card_with_no_spill(name, monkeypatch):
    import cupy
    from cupy.cuda import compiler, runtime

    oldest, log = "70" if runtime.runtimeGetVersion() < 13000 else "75", StringIO()
    # All that would ask the driver.
    monkeypatch.setattr(compiler, "_get_arch", lambda: oldest)
    monkeypatch.setattr(
        compiler, "_get_arch_for_options_for_nvrtc", lambda _: (f"-arch=sm_{oldest}", "cubin")
    )
    monkeypatch.setattr(compiler, "function", SimpleNamespace(Module=lambda: Mock(load=load)))
    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "1")
    options = (*OPTIONS, "--ptxas-options=-v")
    with pytest.raises(LoadedError) as loaded:
        cupy._core.core.compile_with_cache(SOURCES[name], options, prepend_cupy_headers=False, log_stream=log)
    assert loaded.value.args[0].startswith(b"\x7fELF")
    assert set(re.findall(r"(\d+) bytes spill", log.getvalue())) == {"0"}


def test_with_no_driver_the_real_cupy_is_named():
    with pytest.raises(dmp.ClusterError, match="CuPy finds no NVIDIA driver"):
        dmp.join(walk(100), 8, device="gpu")


def join_on(recipe, folder):
    """From the command line, as a user would."""
    np.save(folder / "walk.npy", series := walk(600))
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    paths = os.pathsep.join(map(str, (Path(__file__).parent / "mocks", DEPLOY.parent)))
    command = "-m dmp join walk.npy --window 16 --tile 100 --device gpu --cluster recipe.yaml --out walk.zarr"
    ended = subprocess.run(
        [sys.executable, *command.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    profile = dmp.open(folder / "walk.zarr")
    Oracle(series, 16).check(profile.distance, profile.index)


def test_the_recipe_for_local_gpus(tmp_path):
    join_on(yaml.safe_load((DEPLOY / "local-gpus.yaml").read_text()), tmp_path)


@pytest.mark.usefixtures("slurm")
def test_the_recipe_for_slurm_runs_the_real_dask_cuda_worker(tmp_path):
    recipe = yaml.safe_load((DEPLOY / "slurm-gpu.yaml").read_text())
    # This Slurm has one small node, and knows of no GPU.
    kept = {name: recipe["slurm"][name] for name in ("worker_command", "walltime", "log_directory")}
    join_on(trial(**kept, cores=2, processes=2, memory="2GB", maximum_jobs=1), tmp_path)
