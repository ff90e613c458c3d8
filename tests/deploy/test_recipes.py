"""Recipes, and the job scripts that they give."""

import shlex
import subprocess
import sys

import pytest
from distributed.cli.dask_worker import main as dask_worker

import dmp
from dmp.cli import main
from dmp.cluster.batch.systems import SYSTEMS
from dmp.cluster.recipe import read_recipe
from tests.deploy.support import DEPLOY

SMALL = {"cores": 2, "memory": "4GB"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


def script(**keys):
    return dmp.start_cluster({"slurm": SMALL | keys}, dry_run=True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("slurm-cpu", ["#SBATCH -p compute", "--nworkers 8", "DURATION=13800s", "tls://"]),
        ("slurm-gpu", ["#SBATCH --gres=gpu:4", "-m dask cuda worker tls://", "--nthreads 1 "]),
        ("slurm-mixed", ["#SBATCH -J dmp-gpu", "dask cuda worker", "#SBATCH -J dmp-cpu", "dask_worker"]),
        ("slurm-trial", ["tcp://", "--host 127.0.0.1"]),
        ("pbs", ["#PBS -l walltime=04:00:00", "DURATION=13800s", "tls://"]),
        ("lsf", ["#BSUB -W 04:00", "DURATION=13800s", "tls://"]),
        ("sge", ["#$ -l h_rt=04:00:00", "#$ -S /bin/bash", "#$ -pe smp 32", "DURATION=13800s", "tls://"]),
        ("htcondor", ["allowed_execute_duration = 14400", "DURATION=13800s", "tls://"]),
        ("local", ["no job script"]),
        ("local-gpus", ["no job script"]),
    ],
)
def test_each_recipe_prints_its_job_script_and_writes_nothing(name, expected, capsys, tmp_path):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["cluster", str(DEPLOY / f"{name}.yaml"), "--dry-run"])
    printed = capsys.readouterr().out
    assert [part for part in expected if part not in printed] == []
    if name != "htcondor":  # Its script is not the shell's.
        subprocess.run(["bash", "-n"], input=printed, text=True, check=True)
    assert not list(tmp_path.iterdir())


def test_the_worker_gets_paths_as_they_are_spelt(tmp_path):
    keys = tmp_path / "it's a; folder" / "cluster-XXXXXXXX"
    keys.mkdir(parents=True)
    for name in ("cert.pem", "key.pem"):
        (keys / name).touch()
    python, _, _, *arguments = shlex.split(script(shared_temp_directory=str(keys.parent)).splitlines()[-1])
    options = dask_worker.make_context("worker", arguments).params
    assert (python, options["tls_key"], options["protocol"]) == (sys.executable, str(keys / "key.pem"), "tls")


@pytest.mark.parametrize(
    ("keys", "encrypted"),
    [
        ({}, True),
        ({"interface": "ib0"}, True),
        ({"scheduler_options": {"host": "0.0.0.0"}}, True),
        ({"scheduler_options": {"host": "login1"}}, True),
        ({"scheduler_options": {"host": "127.0.0.1"}, "interface": "ib0"}, True),
        ({"scheduler_options": {"host": "127.0.0.1"}, "worker_extra_args": ["--host 0.0.0.0"]}, True),
        ({"scheduler_options": {"host": "127.0.0.1"}, "security": True}, True),
        ({"scheduler-options": {"host": "127.0.0.1"}}, False),
        ({"interface": "lo"}, False),
        ({"security": False}, False),
    ],
)
def test_tls_is_the_default_beyond_loopback(keys, encrypted):
    assert ("--tls-key" in script(**keys)) == ("tls://" in script(**keys)) == encrypted


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("slurm: {cores: 1, memory: 1GB, waltime: '1:00'}", "no key 'waltime' .* did you mean walltime"),
        ("slurm: {cores: 1, memory: 1GB, scheduler_options: {hots: x}}", "'hots' .* did you mean host"),
        ("slrum: {cores: 1}", "'slrum' .* did you mean slurm"),
        ("local: {n_worker: 2}", "did you mean n_workers"),
        ("pbs: {cores: 1, memory: 1GB, job_cpu: 2}", "no key 'job_cpu' in the recipe's pbs section"),
        ("slurm: {cores: 1, memory: 1GB, walltime: 12:00:00}", "in quotes"),
        ("slurm: {cores: 1, memory: 16}", "memory must be a size"),
        ("slurm: {cores: 1, memory: lots}", "memory must be a size"),
        ("slurm: {cores: true, memory: 1GB}", "cores must be a whole number"),
        ('slurm: {cores: 1, memory: 1GB, queue: "a\\nb"}', "queue must be one word"),
        ("slurm: {cores: 1, memory: 1GB, job_extra_directives: --exclusive}", "must be a list"),
        ("slurm: {memory: 1GB}", "must give the cores"),
        ("slurm: {cores: 1, memory: 1GB, processes: 2}", "more processes than cores"),
        ("slurm: {cores: 1, memory: 1GB, minimum_jobs: 3, maximum_jobs: 2}", "more than its maximum_jobs"),
        ("slurm: {cores: 1, memory: 1GB, security: {tls_ca_file: ca.pem}}", "cert and key"),
        ("slurm: [{security: true}, {security: false}]", "gives security two values"),
        ("lsf: {cores: 1, memory: 1GB, walltime: '4:00:00'}", "hours:minutes"),
        ("pbs: {cores: 1, memory: 1GB, walltime: '1-4:00:00'}", "PBS takes a walltime as hours"),
        ("sge: {cores: 1, memory: 1GB, walltime: '4:00'}", "hours:minutes:seconds"),
        ("htcondor: {cores: 1, memory: 1GB, queue: long}", "no key 'queue' in the recipe's htcondor"),
        ("htcondor: {cores: 1, memory: 1GB, job_extra_directives: [a]}", "must be a mapping"),
        ('htcondor: {cores: 1, memory: 1GB, job_extra_directives: {a: "b\\nQueue"}}', "single lines"),
        ("htcondor: {cores: 1, memory: 1GB, job_directives_skip: [Cpus]}", "'Cpus', which is no directive"),
        ("{slurm: {}, pbs: {}}", "exactly one"),
        ("", "exactly one"),
        ("slurm: []", "must hold keys"),
        ("slurm: [", "is not YAML"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(tmp_path, recipe, message):
    (tmp_path / "recipe.yaml").write_text(recipe)
    with pytest.raises(dmp.InputError, match=message):
        dmp.start_cluster("recipe.yaml", dry_run=True)


def test_a_missing_recipe_extra_or_batch_system_is_named(monkeypatch):
    with pytest.raises(dmp.InputError, match=r"absent\.yaml: no such file"):
        dmp.start_cluster("absent.yaml")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(dmp.ClusterError, match="no qsub on this machine"):
        dmp.start_cluster({"pbs": SMALL | {"interface": "lo"}})
    monkeypatch.setitem(sys.modules, "dask_cuda", None)
    with pytest.raises(dmp.ClusterError, match=r"pip install .\.\[gpu\]"):
        dmp.start_cluster(DEPLOY / "local-gpus.yaml")


def test_pools_may_repeat_a_key_of_the_whole_cluster():
    recipe = read_recipe({"slurm": [SMALL | {"security": True}] * 2})
    assert (recipe.pools, recipe.shared) == ([SMALL] * 2, {"security": True})


@pytest.mark.parametrize(
    ("kind", "walltime", "seconds"),
    [
        ("slurm", "90", 5400),
        ("slurm", "10:30", 630),
        ("slurm", "2:10:30", 7830),
        ("slurm", "1-2", 93600),
        ("slurm", "1-2:10", 94200),
        ("slurm", "1-2:10:30", 94230),
        ("pbs", "90", 90),
        ("pbs", "10:30", 630),
        ("lsf", "90", 5400),
        ("lsf", "10:30", 37800),
        ("sge", "90", 90),
        ("slurm", "UNLIMITED", 0),
    ],
)
def test_each_batch_system_reads_a_walltime_its_own_way(kind, walltime, seconds):
    assert SYSTEMS[kind].walltime_seconds(walltime) == seconds
