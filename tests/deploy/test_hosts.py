"""A scheduler, two workers and their clients on separate hosts, with TLS and dmp's own keys.

Each host is a network namespace. `dmp cluster` submits its workers to a stand-in for Slurm, and their job
scripts are run on hosts of their own.
"""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

import dmp
from benchmarks.faults.network import INTERFACE, Network
from dmp.cluster.keys import Keys
from tests.analysis.naive import greedy
from tests.deploy import far_client
from tests.deploy.far_client import JOBS, QUERY, TREES, WINDOW
from tests.deploy.support import Site, require_network
from tests.oracle import Oracle
from tests.support import wait_until, walk

DMP = [sys.executable, "-m", "dmp"]
# A search needs more than a million points to be worth two tasks.
SHORT, LONG = walk(3000), walk(1_100_000)
ROWS = range(0, 2985, 7)
POOL = {"cores": 1, "memory": "4GB", "nanny": False, "minimum_jobs": 2, "interface": INTERFACE}
POOL |= {"shared_temp_directory": "keys", "scheduler_options": {"dashboard": False}}


@contextmanager
def running(host, *command, **options):
    with subprocess.Popen(host.command(*command), start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its `desk` reaches every host, and its `outside` only the scheduler's."""
    require_network()
    folder = tmp_path_factory.mktemp("hosts")
    np.save(folder / "short.npy", SHORT)
    np.save(folder / "long.npy", LONG)
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"slurm": POOL}))
    site = Site("slurm", folder)
    options = {"cwd": folder, "env": os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}}
    with Network() as network, ExitStack() as processes:
        login, desk, outside, *nodes = (network.add_host() for _ in range(5))
        started = running(login, *DMP, "cluster", "recipe.yaml", stdout=subprocess.PIPE, **options)
        scheduler = processes.enter_context(started)
        address, _, keys = (scheduler.stdout.readline().split()[-1] for _ in range(3))
        wait_until(lambda: len(site.jobs()) == 2, 200)
        for node, job in zip(nodes, site.jobs(), strict=True):
            network.cut(outside, node)
            script = job.read_text().rpartition("\nPATH")[0]  # The stand-in adds a line of its own.
            processes.enter_context(running(node, "bash", "-c", script, **options))
        keys = keys.removeprefix("DASK_CONFIG=")
        yield SimpleNamespace(
            folder=folder, address=address, keys=keys, login=login, desk=desk, outside=outside, nodes=nodes
        )
        scheduler.send_signal(signal.SIGTERM)
        scheduler.wait(200)
        assert not site.jobs()
        assert not Path(keys).exists()


def run(host, *command, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        host.command(*command), env=environment, capture_output=True, text=True, timeout=300
    )


def join(cluster, host, address, store, **variables):
    options = [f"--window={WINDOW}", "--tile=200", f"--out={store}", f"--scheduler={address}"]
    return run(host, *DMP, "join", cluster.folder / "short.npy", *options, **variables)


@pytest.fixture(scope="module")
def results(cluster):
    """Gives what a script has left, that ran where it could reach only the scheduler."""
    script = [sys.executable, far_client.__file__, cluster.address, cluster.folder]
    ended = run(cluster.outside, *script, DASK_CONFIG=cluster.keys)
    assert ended.returncode == 0, ended.stderr

    def load(name):
        with np.load(cluster.folder / f"{name}.npz") as arrays:
            return SimpleNamespace(**arrays)

    return load


def test_the_command_joins_from_another_host(cluster, store):
    assert cluster.address.startswith(f"tls://{cluster.login.address}:")
    ended = join(cluster, cluster.desk, cluster.address, store, DASK_CONFIG=cluster.keys)
    assert ended.returncode == 0, ended.stderr
    profile = dmp.open(store)
    Oracle(SHORT, WINDOW).check(np.asarray(profile.distance), np.asarray(profile.index), rows=ROWS)


@pytest.mark.parametrize("place", ["memory", "store"])
@pytest.mark.parametrize("job", [job.__name__ for job in JOBS])
def test_a_client_need_reach_only_the_scheduler(results, job, place):
    result = results(f"{job}-{place}")
    assert result.tasks > 1
    if job == "search":
        true = Oracle(LONG[QUERY], 8, against=LONG).by_dimension(0)[:, 0]
        assert result.index.tolist() == greedy(true, 5, 8, limit=np.sort(true)[100])
        np.testing.assert_allclose(result.distance, true[result.index], atol=1e-9)
        return
    Oracle(SHORT, WINDOW).check(result.distance, result.index, rows=ROWS, exact=job != "trees")
    if job == "trees":
        np.testing.assert_array_equal(result.index, dmp.join(SHORT, WINDOW, engine=TREES).index)


def test_workers_fetch_from_each_other_over_tls(cluster, results):
    workers = results("workers")
    hosts = {address.rpartition(":")[0] for address in workers.addresses}
    assert hosts == {f"tls://{node.address}" for node in cluster.nodes}
    assert workers.fetched.any()


@pytest.mark.parametrize(
    ("protocol", "has_keys", "message"),
    [
        ("tls", False, "needs keys; set DASK_CONFIG"),
        ("tls", True, "to these keys"),
        ("tcp", False, "No Dask scheduler answers"),
    ],
)
def test_a_client_without_the_keys_is_refused(cluster, store, tmp_path, protocol, has_keys, message):
    others = Keys(tmp_path)
    variables = {"DASK_CONFIG": others.folder} if has_keys else {}
    address = cluster.address.replace("tls", protocol)
    ended = join(
        cluster, cluster.desk, address, store, **variables, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT=1
    )
    assert ended.returncode > 0
    assert message in ended.stderr
    assert len(ended.stderr.splitlines()) == 1
    assert not store.exists()


def test_a_cut_drops_packets_silently_and_a_network_leaves_nothing_after_an_error():
    require_network()

    def knock(host, other, seconds):
        """Nothing listens there, so a host that hears it refuses."""
        code = f"import socket; socket.create_connection(({other.address!r}, 8786), {seconds})"
        return run(host, sys.executable, "-IS", "-c", code).stderr.splitlines()[-1].partition(":")[0]

    before = subprocess.check_output(["ip", "-brief", "link"])
    with suppress(ZeroDivisionError), Network() as network:
        one, two, three = (network.add_host() for _ in range(3))
        network.cut(one, two)
        assert [knock(one, two, 0.3), knock(two, one, 0.3)] == ["TimeoutError"] * 2
        assert knock(one, three, 60) == "ConnectionRefusedError"
        network.restore()
        assert knock(one, two, 60) == "ConnectionRefusedError"
        assert subprocess.check_output(["ip", "-brief", "link"]) == before
        raise ZeroDivisionError
    assert one.namespace.rpartition("-")[0] not in subprocess.check_output(["ip", "netns"], text=True)
