"""Where the leaves and walks of trees run."""

from collections import defaultdict

import pytest
from distributed import Worker
from distributed.utils import thread_state

import dmp
from dmp.engines import devices
from dmp.engines.trees.pacing import Pacing
from dmp.kernels.cuda import trees as on_card
from dmp.kernels.trees import proposals, walks
from tests.gpu_workers.support import GPU, SERIES, check, cluster_of, needs_shim, spec
from tests.oracle import Oracle
from tests.support import assert_same_bits, wait_until, walk

pytestmark = needs_shim

JOB = {"series": SERIES, "window": 8, "engine": dmp.Trees(iterations=6, pipeline=1, forest=3)}
ON_CARD, ON_CPU = (
    {(on_card, "search_leaves"), (on_card, "walk")},
    {(proposals, "search_leaves"), (walks, "walk")},
)


@pytest.fixture
def ran(local, monkeypatch):
    """The kernels that each worker has run, by its name, which is None on threads."""
    kernels = defaultdict(set)

    def watched(module, name):
        def run(*arguments, kernel=getattr(module, name), **keywords):  # noqa: B008
            state = getattr(thread_state, "execution_state", None)
            kernels[state and state["worker"].name].add((module, name))
            return kernel(*arguments, **keywords)

        return run

    for module, name in ON_CARD | ON_CPU:
        monkeypatch.setattr(module, name, watched(module, name))
    return kernels


@pytest.fixture(scope="module")
def mixed():
    with cluster_of({"cpu": spec(Worker), "one": spec(Worker, **GPU), "two": spec(Worker, **GPU)}) as client:
        yield client


def check_nearly_exact(profile, **options):
    oracle, exact = Oracle(SERIES, 8, **options), dmp.join(SERIES, 8, device="cpu", **options)
    oracle.check(profile.distance, profile.index, exact=False)
    assert (profile.distance <= oracle.allowed(exact.distance)).mean() > 0.95


@pytest.mark.parametrize(
    "options", [{}, {"neighbors": 3}, {"against": walk(170, seed=1)}], ids=["self", "k", "against"]
)
def test_gpu_uses_gpu_workers_alone_and_gives_the_bits_of_local_cards(mixed, ran, local, options):
    profile = dmp.join(**JOB, **options, device="gpu", client=mixed)
    check_nearly_exact(profile, **options)
    assert ran == {"one": ON_CARD, "two": ON_CARD}
    assert_same_bits(dmp.join(**JOB, **options, device="gpu"), profile)
    assert ran[None] == ON_CARD
    assert [set(card.launches) for card in local.cards.values()] == [{"search_leaves", "walk"}] * 2


def test_cpu_opens_no_card(mixed, ran, local):
    assert_same_bits(dmp.join(**JOB, device="cpu", client=mixed), dmp.join(**JOB, device="cpu"))
    assert ran == dict.fromkeys(["cpu", "one", "two", None], ON_CPU)
    assert not local.cards


def test_auto_uses_what_each_worker_has_and_the_cards_are_released(mixed, ran, local, store):
    check_nearly_exact(dmp.join(**JOB, client=mixed, store=store))
    assert ran == {"cpu": ON_CPU, "one": ON_CARD, "two": ON_CARD}
    assert local.cards[0].peak
    wait_until(lambda: local.cards[0].pooled == 0)


def test_auto_opens_local_cards_only_for_a_long_series(ran, local, monkeypatch):
    dmp.join(**JOB)
    assert (ran.pop(None), local.cards) == (ON_CPU, {})
    monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
    dmp.join(**JOB)
    assert ran == {None: ON_CARD}


def test_gpu_is_refused_with_no_card(no_card, store):
    with pytest.raises(dmp.ClusterError, match="device='gpu' needs a GPU"):
        dmp.join(**JOB, device="gpu", store=store)


def test_a_search_that_loses_its_last_gpu_does_not_go_on_without(ran, store, monkeypatch):
    monkeypatch.setattr(devices, "PATIENCE_SECONDS", 0.1)
    with cluster_of({"cpu": spec(Worker), "gpu": spec(Worker, **GPU)}) as client:
        endless = JOB | {"engine": dmp.Trees(iterations=10**6)}
        job = dmp.submit(**endless, device="gpu", client=client, store=store)
        wait_until(lambda: ran["gpu"] == ON_CARD)
        client.retire_workers(names=["gpu"])
        with pytest.raises(dmp.ClusterError, match="no GPU worker now"):
            job.result(timeout=60)
    assert set(ran) == {"gpu"}


@pytest.mark.parametrize(
    ("device", "on_cluster", "threads", "worth"),
    [("cpu", True, 3, 3), ("gpu", True, 2, 200), ("auto", True, 3, 201), ("gpu", False, 3, 200)],
)
def test_cards_make_the_exact_join_cheaper(mixed, local, monkeypatch, device, on_cluster, threads, worth):
    asked = []
    monkeypatch.setattr(Pacing, "why_exact", lambda pacing: asked.append(pacing) or "it is sooner")
    check(dmp.join(SERIES, 8, engine=dmp.Trees(), device=device, client=mixed if on_cluster else None))
    assert asked[0].threads == threads
    assert asked[0].exact == pytest.approx(asked[0].join.tiling.pairs * threads / worth)
    assert bool(local.counts["gpu"]) == (device != "cpu")
