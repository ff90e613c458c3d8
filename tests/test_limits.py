"""Jobs are judged by the memory, cores and disk that they may use, and not by the whole machine's."""

import shutil
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest

import dmp
from dmp import limits
from dmp.cli import main
from tests.support import assert_same_bits, contents, wait_until, walk

MB = 10**6
# As Slurm lays them out: the limit is the job's, two levels above the process.
V2 = {
    "cgroup": "0::/slurm/job_7/step_0/task_0",
    "mountinfo": "30 25 0:26 / {fs} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate",
    "fs/slurm/job_7/memory.max": 900 * MB,
    "fs/slurm/job_7/memory.current": 850 * MB,
    "fs/slurm/job_7/memory.stat": f"anon {400 * MB}\nactive_file {150 * MB}\ninactive_file {300 * MB}",
    "fs/slurm/job_7/cpu.max": "250000 100000",
    "fs/slurm/job_7/step_0/task_0/memory.max": "max",
    "fs/slurm/job_7/step_0/task_0/cpu.max": "max 100000",
    "fs/slurm/job_8/memory.max": MB,
}
V1 = {
    "cgroup": "5:cpu,cpuacct:/slurm/job_7/step_0\n4:memory:/slurm/job_7/step_0\n0::/",
    "mountinfo": "31 25 0:27 / {fs}/memory rw - cgroup cgroup rw,memory\n"
    "32 25 0:28 / {fs}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "33 25 0:29 / {fs}/unified rw - cgroup2 cgroup2 rw",
    "fs/memory/slurm/job_7/memory.limit_in_bytes": 900 * MB,
    "fs/memory/slurm/job_7/memory.usage_in_bytes": 850 * MB,
    "fs/memory/slurm/job_7/memory.stat": f"inactive_file 0\ntotal_inactive_file {450 * MB}",
    "fs/memory/slurm/job_7/step_0/memory.limit_in_bytes": 2**63 - 4096,
    "fs/cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us": 250_000,
    "fs/cpu,cpuacct/slurm/job_7/cpu.cfs_period_us": 100_000,
    "fs/cpu,cpuacct/slurm/job_7/step_0/cpu.cfs_quota_us": -1,
    "fs/cpu,cpuacct/slurm/job_7/step_0/cpu.cfs_period_us": 100_000,
}
# A container sees its own group at the mount point.
CONTAINER = {name.replace("/slurm/job_7", ""): text for name, text in V1.items()}
CONTAINER["mountinfo"] = V1["mountinfo"].replace(" / ", " /slurm/job_7 ")


def confine(files, folder, monkeypatch):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n".format(fs=folder / "fs"))
    monkeypatch.setattr(limits, "PROCESS", folder)
    monkeypatch.setattr(limits, "CPU_COUNT", 64)
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)


def unreadable(points):
    return da.zeros(points, chunks=points // 10).map_blocks(lambda block: 1 / 0, meta=np.empty(0))


@pytest.fixture
def leave_free(monkeypatch, tmp_path):
    usage = shutil.disk_usage(tmp_path)
    return lambda free: monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=free))


@pytest.mark.parametrize("files", [V2, V1, CONTAINER], ids=["v2", "v1", "container"])
def test_a_cgroup_limits_memory_and_cores(files, tmp_path, monkeypatch):
    confine(files, tmp_path, monkeypatch)
    assert (limits.cores(), limits.memory_each(3)) == (3, 300 * MB)
    assert dmp.plan(unreadable(10**7), 8).fits
    assert not dmp.plan(unreadable(3 * 10**7), 8).fits
    with pytest.raises(dmp.InputError, match=r"has 500\.0 MB free"):
        dmp.join(unreadable(3 * 10**7), 8)


def test_with_no_cgroups_the_cores_are_the_machines_or_those_that_slurm_gave(tmp_path, monkeypatch):
    confine({}, tmp_path, monkeypatch)
    assert limits.cores() == 64
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "6")
    assert limits.cores() == 6


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce these limits")
def test_ulimit_limits_memory():
    program = """
import resource, numpy, psutil, dmp
series, size = numpy.broadcast_to(0.0, 3 * 10**7), psutil.Process().memory_info()
for limit, used in [(resource.RLIMIT_AS, size.vms), (resource.RLIMIT_DATA, size.data)]:
    before = resource.getrlimit(limit)
    resource.setrlimit(limit, (used + 5 * 10**8, before[1]))
    print(dmp.plan(series[: 10**6], 8).fits, dmp.plan(series, 8).fits)
    resource.setrlimit(limit, before)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n" * 2


def test_a_store_too_large_for_its_disk_is_refused_before_any_reading(store, leave_free):
    leave_free(10**11)
    plan = dmp.plan(unreadable(10**10), 256, store=store)
    assert not plan.fits
    assert "its disk has only 100,000.0 MB" in str(plan)
    for start in (dmp.join, dmp.submit):
        with pytest.raises(dmp.StoreError, match="its disk has only"):
            start(unreadable(10**10), 256, store=store)
    assert not store.exists()


def test_a_scan_needs_room_for_all_its_windows(store, leave_free):
    leave_free(10**11)
    assert dmp.plan(unreadable(10**9), 256, store=store).fits
    with pytest.raises(dmp.StoreError, match="its disk has only"):
        dmp.scan(unreadable(10**9), [64, 128, 256, 512], store=store)
    assert not store.exists()


@pytest.mark.parametrize("options", [[], ["--cluster=absent.yaml"]])
def test_the_command_line_refuses_before_it_starts_a_cluster(options, tmp_path, store, leave_free, capsys):
    import zarr

    zarr.create_array(tmp_path / "long.zarr", shape=(10**10,), chunks=(10**6,), dtype="float64")
    leave_free(10**11)
    with pytest.raises(SystemExit, match=r"^2$"):
        main(["join", str(tmp_path / "long.zarr"), "--window=256", f"--out={store}", *options])
    assert "its disk has only" in capsys.readouterr().err


def test_what_is_complete_needs_no_room_and_is_not_overwritten_without_it(tmp_path, store, leave_free):
    series, scan = walk(300), tmp_path / "scan.zarr"
    profile, profiles = dmp.join(series, 8, store=store), dmp.scan(series, [8, 16], store=scan)
    leave_free(0)
    assert dmp.plan(series, 8, store=store).fits
    assert_same_bits(dmp.join(series, 8, store=store), profile)
    assert_same_bits(dmp.scan(series, [8, 16], store=scan)[16], profiles[16])
    before = contents(store)
    with pytest.raises(dmp.StoreError, match="its disk has only"):
        dmp.join(unreadable(10**10), 8, store=store, overwrite=True)
    assert contents(store) == before


def test_a_stopped_job_needs_only_the_room_that_it_has_not_taken(store, gate, leave_free):
    job = {"series": walk(400), "window": 8, "engine": dmp.Exact(tile=16)}
    running = dmp.submit(**job, store=store)
    wait_until(lambda: running.snapshot().index.max() >= 0)
    running.cancel()
    gate.set()
    leave_free(dmp.plan(**job, store=store).store_bytes - job["series"].nbytes)
    assert_same_bits(dmp.join(**job, store=store), dmp.join(**job))
