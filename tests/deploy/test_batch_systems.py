"""Banners, several clusters, limits, slow commands and kills, on stand-ins for the batch systems."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client

import dmp
from dmp.cluster.batch import fleet, queue
from tests.deploy.support import KINDS, POOL
from tests.support import wait_until, walk

BANNER = (
    "printf '%s\\n' '*** Cluster 7 is down from 2026-03-01 ***' '1 job was billed' '10.0.0.1' '=== \\xff'"
)
STALL = "sleep 1000"
TWO = POOL | {"minimum_jobs": 2}


def settle(commands, count):
    """Wait for so many jobs, and see that they are the same after the queue has been listed some more."""
    wait_until(lambda: len(commands.jobs()) == count)
    jobs, listings = commands.jobs(), commands.calls("list")
    wait_until(lambda: commands.calls("list") > listings + 2)
    assert commands.jobs() == jobs
    return jobs


@pytest.mark.parametrize("kind", KINDS)
def test_banners_and_warnings_are_not_taken_for_jobs(site, kind, logged):
    commands = site(kind)
    for role in ("submit", "list", "cancel"):
        commands.make(role, f"{BANNER}; echo 'warning: 3 of 9' >&2; real; code=$?; {BANNER}; exit $code")
    with dmp.start_cluster({kind: TWO}):
        first, _ = settle(commands, 2)
        assert commands.calls("submit") == 2
        assert not logged()
        first.unlink()
        wait_until(lambda: len(commands.jobs()) == 2)
    assert not commands.jobs()


@pytest.mark.parametrize(
    ("kind", "keys", "behaviour"),
    [
        ("slurm", {}, "ROUTE=east real"),
        ("slurm", {}, "ROUTE=east real | sed -E 's/[^0-9]*([0-9]+) on cluster /\\1;/'"),
        ("slurm", {}, "ROUTE=site$(wc -l < submit.calls) real"),
        ("slurm", {"job_extra_directives": ["--clusters=east"]}, "real > /dev/null"),
        ("pbs", {"queue": "long@east"}, "real"),
        ("pbs", {"queue": "long@east"}, "real > /dev/null"),
    ],
)
def test_jobs_on_another_cluster_are_listed_and_cancelled_there(site, kind, keys, behaviour, tmp_path):
    commands, namesake = site(kind), tmp_path / "queue" / "1@"
    commands.make("submit", behaviour)
    namesake.write_text("Another job of the same number")
    with dmp.start_cluster({kind: TWO | keys}):
        settle(commands, 3)
        assert commands.calls("submit") == 2
    assert commands.jobs() == [namesake]
    namesake.unlink()


def test_the_users_filters_hide_no_job(site, monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    commands = site("slurm")
    with dmp.start_cluster({"slurm": TWO}):
        settle(commands, 2)
        assert commands.calls("submit") == 2


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("slurm", "sbatch: error: QOSMaxSubmitJobPerUserLimit"),
        ("slurm", "sbatch: error: AssocGrpSubmitJobsLimit"),
        ("slurm", "Batch job submission failed: Socket timed out on send/recv operation"),
        ("slurm", "Batch job submission failed: Unable to contact slurm controller (connect failure)"),
        ("pbs", "qsub: would exceed queue generic's per-user limit"),
        ("pbs", "qsub: cannot connect to server pbs01 (errno=15010)"),
        ("lsf", "User <me>: Pending job threshold reached"),
        ("sge", "Unable to run job: job rejected: only 3 jobs are allowed per user (current job count: 3)"),
        ("htcondor", "Number of submitted jobs would exceed MAX_JOBS_PER_OWNER"),
    ],
)
def test_a_join_waits_out_a_refusal_for_now_and_says_why(site, kind, said, logged):
    commands = site(kind)
    commands.make("submit", f'echo "{said}" >&2; exit 1')
    with dmp.start_cluster({kind: TWO}) as cluster, Client(cluster, set_as_default=False) as client:
        assert logged().count(said) == 1
        job = dmp.submit(walk(100), 8, client=client)
        wait_until(lambda: commands.calls("submit") > 2 * fleet.MAX_FAILURES)
        commands.make("submit", "real")
        wait_until(lambda: len(commands.jobs()) == 2)
        with pytest.raises(TimeoutError):
            job.result(timeout=0.1)
        job.cancel()
    assert logged().count(said) <= 2  # Once more for the join.


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        (
            "slurm",
            "QOSMaxWallDurationPerJobLimit Batch job submission failed: "
            "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)",
        ),
        ("pbs", "qsub: Job violates queue and/or server resource limits"),
        ("lsf", "long: No such queue. Job not submitted"),
        ("sge", "Unable to run job: Job was rejected because job requests unknown queue"),
        ("htcondor", "ERROR: Failed to connect to local queue manager AUTHENTICATE:1003:Failed"),
    ],
)
def test_a_refusal_for_good_is_raised_in_the_systems_words(site, kind, said):
    site(kind).make("submit", f'{BANNER}; echo "{said}" >&2; exit 1')
    with pytest.raises(dmp.ClusterError, match="refused the job") as raised:
        dmp.start_cluster({kind: TWO})
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("kind", "behaviour"),
    [
        *((kind, "real > /dev/null; echo Accepted as request 77 of 100") for kind in KINDS),
        ("slurm", "real > /dev/null; echo Socket timed out on send/recv operation >&2; exit 1"),
        ("slurm", "real > /dev/null; echo The accounting hook broke >&2; exit 1"),
        ("slurm", "echo Look for a line like Submitted batch job 99; real"),
        ("pbs", f"real > /dev/null; {STALL}"),
    ],
)
def test_a_job_that_was_queued_without_giving_its_id_is_found(site, kind, behaviour, monkeypatch, tmp_path):
    commands, other = site(kind), tmp_path / "queue" / "99@"
    if STALL in behaviour:
        monkeypatch.setattr(queue, "COMMAND_SECONDS", (2, 60))
        behaviour = f"[ -e stalled ] && real && exit; touch stalled; {behaviour}"
    commands.make("submit", behaviour)
    other.write_text("#PBS -N dask-worker\n")
    with dmp.start_cluster({kind: TWO}):
        settle(commands, 3)
    assert commands.jobs() == [other]
    other.unlink()


def test_a_job_that_appears_after_its_submission_was_repeated_is_cancelled(site, monkeypatch, tmp_path):
    monkeypatch.setattr(queue, "LATE_SECONDS", 1000)
    commands = site("slurm")
    late = "real > /dev/null; mv queue/1@ late; echo Socket timed out >&2; exit 1"
    commands.make("submit", f"if [ -e number-1 ]; then real; else {late}; fi")
    with dmp.start_cluster({"slurm": TWO}):
        jobs = settle(commands, 2)
        (tmp_path / "late").rename("queue/1@")
        wait_until(lambda: commands.jobs() == jobs)


@pytest.mark.parametrize("kind", ["sge", "htcondor"])
def test_a_job_that_fails_and_stays_in_the_queue_is_cancelled_and_replaced(site, kind):
    commands = site(kind)
    with dmp.start_cluster({kind: POOL | {"minimum_jobs": 1}}):
        (first,) = settle(commands, 1)
        with first.open("a") as script:
            script.write("FAILED\n")
        wait_until(lambda: commands.jobs() and not first.exists())


def test_a_command_that_keeps_trying_is_ended_and_quoted(site, monkeypatch, logged):
    monkeypatch.setattr(queue, "COMMAND_SECONDS", (0.2, 60))
    commands = site("lsf")
    commands.make("submit", f"echo Pending job threshold reached. Retrying in 60 seconds... >&2; {STALL}")
    with dmp.start_cluster({"lsf": TWO}):
        wait_until(lambda: "bsub did not answer in time: Pending job threshold reached" in logged())
        commands.make("submit", "sleep 0.5; real")  # Slower than the first time limit.
        wait_until(lambda: len(commands.jobs()) == 2)


def test_stalled_commands_hold_up_no_other_pool_nor_the_scheduler_nor_closing(site, monkeypatch):
    monkeypatch.setattr(queue, "COMMAND_SECONDS", (1000, 1000))
    commands = site("slurm")
    commands.make("list", f"[[ $* == *%o* ]] && real || {STALL}")
    commands.make("submit", f'grep -q "p slow" "$1" && real > /dev/null && {STALL}; real')
    with (
        dmp.start_cluster({"slurm": [POOL | {"queue": "slow"}, TWO | {"queue": "quick"}]}) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.scale(jobs=1)
        wait_until(lambda: len(commands.jobs()) == 3 and commands.calls("list"))
        job = dmp.submit(walk(100_000), 8, client=client)
        wait_until(lambda: sum("-p quick" in job.read_text() for job in commands.jobs()) == 5)
        job.cancel()
        monkeypatch.setattr(fleet, "WAIT_SECONDS", 4)


def test_what_closing_cannot_cancel_is_named_and_cancelled_later(site, monkeypatch, logged):
    commands = site("slurm")
    with dmp.start_cluster({"slurm": TWO}):
        settle(commands, 2)
        commands.make("cancel", f"[ -e recovered ] && real && exit; {STALL.replace('1000', '2')}; exit 1")
        monkeypatch.setattr(fleet, "WAIT_SECONDS", 0.4)
    assert "cancel them with scancel 1 2" in logged()
    assert len(commands.jobs()) == 2
    Path("recovered").touch()
    wait_until(lambda: not commands.jobs(), 200)


def test_nothing_outlives_a_process_that_is_killed_in_a_submission_beside_a_forked_child(site, tmp_path):
    commands = site("pbs")
    commands.make("submit", f"[ -e number-1 ] && real > /dev/null && {STALL}; real")
    recipe = {"pbs": TWO | {"security": True, "shared_temp_directory": "keys"}}
    program = f"""
import os, sys, dmp
cluster = dmp.start_cluster({recipe})
if os.fork():
    print(flush=True)
sys.stdin.read()
os._exit(0)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.readline()
        wait_until(lambda: len(commands.jobs()) == 2)
        process.kill()
        wait_until(lambda: not commands.jobs(), 200)
    assert not list((tmp_path / "keys").iterdir())


def test_no_private_name_of_dask_jobqueue_is_used():
    from dask_jobqueue.core import Job

    private = {name for name in {*dir(Job), "_command_template", "_job_script_prologue"} if name[:2] != "__"}
    for path in Path(dmp.__file__).with_name("cluster").rglob("*.py"):
        used = {
            node.attr for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Attribute)
        }
        assert not {name for name in used & private if name.startswith("_")}, path
