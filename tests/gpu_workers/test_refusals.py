"""A job that needs a GPU and cannot have one."""

import re
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from distributed import Worker

import dmp
from dmp.cli import main
from dmp.engines import devices
from tests.cuda.test_device import cupy_with_card
from tests.gpu_workers.support import GPU, JOB, SERIES, check, cluster_of, spec
from tests.support import contents

pytestmark = pytest.mark.usefixtures("no_card")


@pytest.mark.parametrize("precision", ["fp16", "mixed", "fp16c"])
def test_a_half_mode_is_refused_by_name(client, store, precision):
    job = JOB | {"engine": dmp.Exact(precision=precision), "store": store}
    with pytest.raises(dmp.InputError, match=f"'{precision}' runs only on a GPU"):
        dmp.plan(**job, device="cpu")
    with pytest.raises(dmp.InputError, match=f"'{precision}' cannot hold raw distances"):
        dmp.join(**job, normalize=False)
    with pytest.raises(dmp.ClusterError, match=f"'{precision}' needs a GPU, and this machine"):
        dmp.join(**job)
    with pytest.raises(dmp.ClusterError, match=f"'{precision}' needs a GPU, and no worker"):
        dmp.join(**job, client=client)
    assert not store.exists()


def test_no_cupy_is_named_before_a_store_is_overwritten(store):
    dmp.join(**JOB, store=store)
    before = contents(store)
    with pytest.raises(dmp.ClusterError, match=r"device='gpu' needs a GPU.*CuPy.*pip install"):
        dmp.join(**JOB, device="gpu", store=store, overwrite=True)
    assert contents(store) == before


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (0, "no NVIDIA driver"),
        (12080, "for CUDA 12.*extra gpu-cu12"),
        (11040, "for CUDA 11.*update the driver"),
    ],
)
def test_a_driver_that_is_missing_or_old_is_named(monkeypatch, logged, version, message):
    def count():
        raise RuntimeError("cudaErrorInsufficientDriver")

    runtime = SimpleNamespace(
        getDeviceCount=count, driverGetVersion=lambda: version, runtimeGetVersion=lambda: 13000
    )
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
    check(dmp.join(**JOB))
    assert bool(re.search(f"GPUs are left out.*{message}", logged())) == bool(version)
    with pytest.raises(dmp.ClusterError, match=message):
        dmp.join(**JOB, device="gpu")


@pytest.mark.parametrize(("device", "advice"), [("gpu", "needs a GPU"), ("auto", "give device='cpu'")])
def test_a_card_that_cannot_load_a_kernel_is_named(monkeypatch, device, advice):
    selected = []

    def select(number):
        selected.append(number)
        return nullcontext()

    def build():
        if selected[-1] == 1:
            raise Exception("invalid value for --gpu-architecture\nand the rest of the log")

    runtime = cupy_with_card(9, 0).cuda.runtime
    vars(runtime).update(getDeviceCount=lambda: 2, memGetInfo=lambda: (2**30, 2**30))
    cupy = SimpleNamespace(
        cuda=SimpleNamespace(
            runtime=runtime, Device=select, MemoryPool=dict, PinnedMemoryPool=dict, Stream=dict
        ),
        RawModule=lambda code, options: SimpleNamespace(compile=build),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
    with pytest.raises(dmp.ClusterError, match=rf"{advice}.* GPU 1 \(invalid value for \S+\); .*NVRTC"):
        dmp.join(**JOB, device=device)


@pytest.mark.parametrize("device", ["gpu", "auto"])
def test_a_gpu_worker_that_cannot_use_its_card_is_named(device):
    with (
        cluster_of({"gpu": spec(Worker, **GPU)}) as client,
        pytest.raises(dmp.ClusterError, match=r"worker tcp://127.0.0.1:\d+ cannot use its GPU.*CuPy"),
    ):
        dmp.join(**JOB, device=device, client=client)


def test_the_command_line_says_it_in_one_line(tmp_path, capsys):
    (tmp_path / "series.txt").write_text("\n".join(map(str, SERIES)))
    with pytest.raises(SystemExit, match="1"):
        main(["join", str(tmp_path / "series.txt"), "-w", "8", "--device", "gpu"])
    assert capsys.readouterr().err.startswith("Error: --device gpu needs a GPU")
