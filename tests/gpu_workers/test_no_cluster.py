"""The cards of this machine."""

import pytest

import dmp
from dmp.cli import main
from dmp.engines import devices, gpus
from dmp.engines.exact import groups
from dmp.kernels import cuda
from dmp.store.writer import Writer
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
