"""The cards of this machine."""

import re
from itertools import islice

import numpy as np
import pytest

import dmp
from dmp.api import question
from dmp.cli import main
from dmp.engines import devices, diagnosis, gpus
from dmp.engines.exact import groups
from dmp.kernels import cuda
from dmp.kernels.cuda import cores
from dmp.store.writer import Writer
from tests.cuda.shim import Shim
from tests.gpu_workers.support import JOB, TILES, check, needs_shim
from tests.oracle import Oracle
from tests.support import assert_same_bits, walk

pytestmark = needs_shim


def test_gpu_uses_every_card_and_the_bits_do_not_depend_on_how_many(local, monkeypatch, store):
    profile = dmp.join(**JOB, device="gpu")
    check(profile)
    assert local.counts == {"gpu": TILES}
    assert [bool(card.launches) for card in local.cards.values()] == [True, True]
    monkeypatch.setattr(cuda, "device_count", lambda: 1)
    assert_same_bits(dmp.join(**JOB, device="gpu", store=store), profile)


def test_several_dimensions(local):
    series = walk(150, 3)
    profile = dmp.join(series, 8, engine=dmp.Exact(tile=40), device="gpu")
    Oracle(series, 8).check(profile.distance, profile.index)


def test_auto_opens_cards_only_for_a_long_job(local, monkeypatch):
    dmp.join(**JOB)
    assert not local.cards
    monkeypatch.setattr(devices, "WORTH_A_GPU", 10**3)
    local.counts.clear()
    local.held.add("cpu")
    check(dmp.join(**JOB))
    assert local.counts == {"gpu": TILES, "cpu": 1}


def test_auto_leaves_to_the_cpu_what_a_gpu_refuses(local, monkeypatch):
    monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
    monkeypatch.setattr(cuda, "refusal", lambda *_: "no room")
    dmp.join(**JOB)
    assert local.counts == {"cpu": TILES}


@pytest.mark.parametrize(("first", "second"), [("cpu", "gpu"), ("gpu", "cpu")])
def test_a_store_resumes_on_another_device(local, store, monkeypatch, first, second):
    def commit_and_stop(writer, ledger, commit=Writer.commit):
        commit(writer, ledger)
        if ledger.tiles:
            raise InterruptedError(ledger.tiles)

    with monkeypatch.context() as patch:
        patch.setattr(groups, "MAX_TILES_PER_GPU", 8)
        patch.setattr("dmp.engines.exact.engine.tiles_per_thread", lambda join: 1)
        patch.setattr(Writer, "commit", commit_and_stop)
        with pytest.raises(InterruptedError) as stopped:
            dmp.join(**JOB, device=first, store=store)
    check(dmp.resume(store, device=second))
    assert 0 < local.counts[second] == TILES - stopped.value.args[0]


def test_the_command_line_resumes_with_a_device(local, store, capsys):
    local.held.add("cpu")
    dmp.submit(**JOB, device="cpu", store=store).cancel()
    with pytest.raises(SystemExit, match="0"):
        main(["resume", str(store), "--device", "gpu"])
    assert local.counts["gpu"] == TILES


def test_a_complete_job_needs_no_gpu(local, store, monkeypatch):
    job = JOB | {"engine": dmp.Exact(precision="mixed"), "store": store}
    profile = dmp.join(**job)
    monkeypatch.setattr(gpus, "why_no_gpu", lambda cards: "it was taken out")
    assert_same_bits(dmp.join(**job), profile)
    assert_same_bits(dmp.resume(store), profile)


@pytest.mark.parametrize("device", ["gpu", "auto"])
def test_motifs_and_pairs_take_the_bound_to_the_cards(local, monkeypatch, device):
    series = walk(2500)
    series[2000:2300] = series[100:400] + 0.1 * np.sin(np.arange(300))
    monkeypatch.setattr(question, "LEAST_ITERATIONS_SAVED", 0)
    on_cpus = dmp.motifs(series, 300, 2, device="cpu"), dmp.pairs(series, 300, 4, device="cpu")
    for module, name, value in (
        (devices, "WORTH_A_GPU", 0),
        (cores, "MIN_PAIRS", 0),
        (cores, "WORTH_TRYING", 1e9),
    ):
        monkeypatch.setattr(module, name, value)
    found = dmp.motifs(series, 300, 2, device=device)
    assert (found[0].row, found[0].neighbor) == (100, 2000)
    assert [(each.row, each.neighbor) for each in found] == [(each.row, each.neighbor) for each in on_cpus[0]]
    assert dmp.pairs(series, 300, 4, device=device).equals(on_cpus[1])
    assert any(card.launches["multiply"] for card in local.cards.values())


def test_a_card_that_errs_stops_the_job(local, monkeypatch):
    erring = Shim(edit=("fused(row.second, column.first", "fused(-row.second, column.first"))
    monkeypatch.setattr(cuda.backend, "CupyBackend", lambda _: erring)
    with pytest.raises(dmp.ClusterError, match="failed its check against the CPU"):
        dmp.join(**JOB, device="gpu")


@pytest.mark.parametrize("is_sound", [True, False])
def test_the_doctor_checks_and_times_each_card(local, monkeypatch, capsys, is_sound):
    monkeypatch.setattr(diagnosis, "ENOUGH_SECONDS", 1e-9)
    if not is_sound:
        local.cards[1] = Shim(edit=("fused(row.second, column.first", "fused(-row.second, column.first"))
        monkeypatch.setattr(
            diagnosis, "_examine_gpu", lambda n, real=diagnosis._examine_gpu: islice(real(n), 2)
        )
    with pytest.raises(SystemExit) as ended:
        main(["doctor"])
    report = capsys.readouterr().out
    assert ended.value.code == (0 if is_sound else 1), report
    assert re.search(r"One core, fp64: right; \S+ pairs/s", report)
    assert "- GPU 0, fp64: right; " in report
    assert f"- GPU 1, fp64: {'right' if is_sound else 'WRONG'}" in report
