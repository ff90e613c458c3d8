"""The page, on a real scheduler and in a real browser. Workers are threads, so that `gate` can hold them."""

import gc
import pickle
import subprocess
import sys
import threading
import time
import weakref
from contextlib import contextmanager
from itertools import count
from threading import Event
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pytest
from distributed import Client, Scheduler, SpecCluster, Worker

import dmp
from dmp.graphs.shapes.tiling import Tiling
from dmp.kernels import cpu, cuda
from dmp.kernels.cpu import join_tile
from dmp.progress import Progress, RecallEstimate, Snapshot
from dmp.progress.dashboard import board
from dmp.progress.dashboard.board import Board, add_board
from dmp.progress.dashboard.publisher import Publisher
from dmp.progress.dashboard.tally import Entry, Kind, Pace, TileMap
from tests.browser import SPY, chromium, column, fits_its_width, page, show, watched_page  # noqa: F401
from tests.cuda import shim
from tests.oracle import Oracle
from tests.support import wait_until, walk

SERIES = walk(247)
JOB = {"series": SERIES, "window": 8, "engine": dmp.Exact(tile=40)}
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
HOSTILE = "<img src=x onerror=alert(1)>$$a$$"
CPU, GPU, EARLIER, TO_COME = 0xFFB27200, 0xFF009FE6, 0xFFB1A59A, 0xFFF1EDE9


@contextmanager
def cluster_of(workers, **scheduler):
    specs = {
        name: {"cls": Worker, "options": {"nthreads": 1, **LOCAL, **more}} for name, more in workers.items()
    }
    options = {"dashboard": True, **LOCAL, **scheduler}
    with (
        SpecCluster(specs, {"cls": Scheduler, "options": options}, silence_logs=60) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def shared():
    with cluster_of({"one": {}, HOSTILE: {}}, http_prefix="behind/proxy") as client:
        yield client


@pytest.fixture
def client(shared):
    """With the page in place, and nothing on it."""
    shared.run_on_scheduler(add_board)
    wait_until(lambda: not reporters())
    jobs(shared).clear()
    return shared


def jobs(client):
    return client.cluster.scheduler.extensions[Board.name].jobs


def reporters():
    return [thread for thread in threading.enumerate() if thread.name == "dmp-progress"]


def address(client, path="behind/proxy/dmp"):
    return f"http://127.0.0.1:{client.cluster.scheduler.http_server.port}/{path}"


def pixels(page):  # noqa: F811
    return page.evaluate(
        """() => Array.from(Bokeh.documents[0].get_model_by_name("tiles")?.data_source.data.image[0] ?? [])"""
    )


def check(profile):
    Oracle(SERIES, 8).check(profile.distance, profile.index)


def test_the_page_follows_a_job_to_its_end(client, page, gate, tmp_path, monkeypatch):  # noqa: F811
    # Five tiles pass the gate, whichever Dask runs first.
    held, calls = cpu.join_tile, count()
    monkeypatch.setattr(cpu, "join_tile", lambda *tile: (join_tile if next(calls) < 5 else held)(*tile))
    show(page, address(client))
    page.get_by_text("No dmp job is running").wait_for()
    job = dmp.submit(**JOB, client=client, store=tmp_path / HOSTILE)
    page.get_by_text(HOSTILE, exact=True).wait_for()
    page.get_by_text("time left").wait_for()
    wait_until(lambda: pixels(page).count(CPU) >= 5)
    assert TO_COME in pixels(page)

    gate.set()
    profile = job.result()
    page.get_by_text("complete", exact=True).wait_for()
    wait_until(lambda: pixels(page) == np.triu(np.full((6, 6), CPU)).ravel().tolist())
    wait_until(lambda: column(page, "profile", "high") == profile.distance.tolist())
    assert sorted(column(page, "rates", "name")) == [HOSTILE, "one"]
    assert min(column(page, "rates", "rate")) > 0
    assert page.locator("img[src=x]").count() == 0
    assert not page.evaluate("'MathJax' in window")
    assert page.get_by_role("link", name="Dmp").get_attribute("href") == "dmp"


def test_every_clients_jobs_are_there_and_say_how_they_ended(client, gate, store):
    def states():
        return [entry.snapshot.state for entry in list(jobs(client).values())]

    with Client(client.scheduler.address, set_as_default=False) as other:
        ours = dmp.submit(**JOB, client=client)
        theirs = dmp.submit(**JOB, client=other)
        wait_until(lambda: states() == ["running", "running"])
        ours.cancel()
        wait_until(lambda: states() == ["running", "cancelled"])
    wait_until(lambda: states() in (["cancelled", "lost with its client"], ["cancelled", "failed"]))
    theirs.cancel()

    gate.set()
    check(dmp.join(**JOB, store=store))
    for _ in range(2):
        dmp.resume(store, client=client)
    wait_until(lambda: states()[1:] == ["complete", "complete"])
    assert len(states()) == board.KEPT
    resumed = list(jobs(client).values())[-1]
    assert np.nansum(resumed.tiles.shares(resumed.snapshot.position), axis=(1, 2)).tolist() == [0, 0, 21]


def test_a_million_tiles_on_a_thousand_workers_are_light_to_send(client, page):  # noqa: F811
    tiling = Tiling(1414 * 2**17, 1414 * 2**17, 2**17, 64)
    entry = Entry("", None, tiles=TileMap(tiling))
    for rank in range(1000):
        entry.pairs[rank] = Pace(f"node-{rank}", Kind.GPU if rank < 64 else Kind.CPU, 0)
        entry.pairs[rank].add(10**11 - rank * 10**8, 1)

    def advance(fraction):
        recalls = (RecallEstimate(1, 1, 0.5, 0.4),)
        position = round(fraction * tiling.count)
        entry.snapshot = Snapshot(
            "big.zarr",
            "",
            Progress(position, tiling.count, 1),
            "running",
            0,
            0,
            None,
            tiling,
            position,
            False,
            recalls,
        )
        entry.tiles.add(next(tiling.tiles_from(position)), Kind.GPU)

    received = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(len(frame))))
    advance(0.25)
    jobs(client)["big"] = entry
    show(page, address(client))
    before = pixels(page).count(EARLIER)
    assert 0 < sum(received) < 300_000
    received.clear()
    advance(0.5)
    wait_until(lambda: pixels(page).count(EARLIER) > 1.8 * before)
    assert 0 < sum(received) < 60_000
    rates = column(page, "rates", "rate")
    assert (len(rates), rates[0], rates[-1]) == (64, 10**11, 10**8)


def test_trees_are_drawn_as_recall_against_time_and_then_give_way_to_tiles(client, page, monkeypatch):  # noqa: F811
    go_on = Event()

    def after_three_looks(pacing, committed=0):
        return "tiles are now quicker" if len(pacing.search.history) == 3 and go_on.wait(120) else None

    monkeypatch.setattr("dmp.engines.trees.pacing.Pacing.why_exact", after_three_looks)
    noise = np.random.default_rng(0).normal(size=3000)
    job = dmp.submit(noise, 200, engine=dmp.Trees(pipeline=1), client=client)
    try:
        show(page, address(client))
        wait_until(lambda: len(column(page, "recall", "estimate") or ()) == 3)
        estimates, seconds = (column(page, "recall", name) for name in ("estimate", "seconds"))
        assert 0 < estimates[0] < estimates[2] == job.progress.recall < 1
        assert seconds == sorted(seconds)
        page.get_by_text(f"{estimates[2]:.1%}").first.wait_for()
        assert min(column(page, "rates", "rate")) > 0
    finally:
        go_on.set()
    assert job.result().recall == 1
    page.get_by_text("tiles are now quicker").wait_for()
    wait_until(lambda: CPU in pixels(page))


def test_a_long_segment_of_a_stream_is_there_and_a_short_one_is_not(client, page, monkeypatch):  # noqa: F811
    monkeypatch.setattr("dmp.engines.stream.tiles.MIN_SHOWN_PAIRS", 10_000)
    show(page, address(client))
    with dmp.Stream(8, engine=dmp.Exact(tile=40), client=client) as stream:
        stream.append(SERIES[:100])
        assert not jobs(client)
        stream.append(SERIES[100:])
        check(stream.profile)
    page.get_by_text("Segment of a stream").wait_for()
    page.get_by_text("complete", exact=True).wait_for()
    wait_until(lambda: column(page, "rates", "rate"))
    assert min(column(page, "rates", "rate")) > 0


@pytest.mark.skipif(not shim.AVAILABLE, reason="the shim needs g++ on x86-64 Linux")
def test_the_tiles_of_a_gpus_groups_are_its_own(monkeypatch):
    monkeypatch.setattr(cuda.backend, "CupyBackend", lambda card: shim.Shim())
    with cluster_of({"card": {"resources": {"GPU": 1}}}) as client:
        client.run_on_scheduler(add_board)
        job = dmp.submit(**JOB, client=client, device="gpu")
        job.result()
        (entry,) = jobs(client).values()
    assert [(pace.name, pace.kind) for pace in entry.pairs.values()] == [("card", Kind.GPU)]
    assert np.nansum(entry.tiles.shares(0), axis=(1, 2)).tolist() == [0, 21, 0]


def test_a_scheduler_without_a_dashboard_gets_no_page_and_needs_no_bokeh(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed.dashboard.core", None)
    with cluster_of({"one": {}}, dashboard=False) as client:
        check(dmp.join(**JOB, client=client))
        wait_until(lambda: not reporters())
        assert Board.name not in client.cluster.scheduler.extensions
        with pytest.raises(HTTPError, match="404") as refusal:
            urlopen(address(client, "dmp"))
        refusal.value.close()


@pytest.mark.parametrize("part", [(Board, "_retire"), (TileMap, "add"), (Publisher, "_post")])
def test_no_fault_of_the_dashboard_reaches_a_job(client, monkeypatch, part):
    monkeypatch.setattr(*part, lambda *arguments: 1 / 0)
    check(dmp.join(**JOB, client=client))
    wait_until(lambda: not reporters())


def test_a_report_that_never_arrives_holds_up_no_job(client, monkeypatch):
    released, post = Event(), Publisher._post
    monkeypatch.setattr(Publisher, "_post", lambda *arguments: released.wait(120) and post(*arguments))
    try:
        check(dmp.submit(**JOB, client=client).result(timeout=100))
        assert reporters()
    finally:
        released.set()


def test_a_profile_that_nobody_looks_at_is_not_read(client, monkeypatch):
    monkeypatch.setattr("dmp.api.job._envelope_reader", lambda _: pytest.fail("The profile was read."))
    (application,) = [
        app for app in client.cluster.scheduler.http_application.applications if "/dmp" in app.app_paths
    ]
    wait_until(lambda: not any(session.connection_count for session in application.get_sessions("/dmp")))
    dmp.join(**JOB, client=client)
    wait_until(lambda: not reporters())
    assert [entry.profile for entry in jobs(client).values()] == [None]


def test_a_jobs_arrays_go_with_it_and_do_not_await_the_garbage_collector():
    gc.disable()
    try:
        job = dmp.submit(**JOB)
        job.result()
        destination = weakref.ref(job._destination)
        del job
        wait_until(lambda: destination() is None, 30)
    finally:
        gc.enable()


def test_a_job_whose_last_report_is_slow_is_complete_and_not_lost(client, monkeypatch):
    post = Publisher._post

    def slowly(publisher, executor, snapshot, job):
        time.sleep(0.6 * snapshot.is_over)
        return post(publisher, executor, snapshot, job)

    monkeypatch.setattr(Publisher, "_post", slowly)
    monkeypatch.setattr(Publisher, "patience", (0.25, 100 * Publisher.patience[1]))
    with Client(client.scheduler.address, set_as_default=False) as other:
        dmp.join(**JOB, client=other)
    assert [entry.snapshot.state for entry in jobs(client).values()] == ["complete"]


def test_a_finished_job_has_its_recall_and_all_of_its_profile(client, page, monkeypatch):  # noqa: F811
    monkeypatch.setattr("dmp.progress.dashboard.envelope.MOST_SECONDS", 0)
    monkeypatch.setattr("dmp.progress.dashboard.envelope.LAST_SECONDS", 100)
    page.add_init_script(SPY)
    page.set_viewport_size({"width": 390, "height": 1400})
    show(page, address(client))
    profile = dmp.join(walk(500), 8, engine=dmp.Trees(iterations=1), client=client)
    page.get_by_text("complete", exact=True).wait_for()
    page.get_by_text("recall", exact=True).wait_for()
    assert f">{profile.recall:.1%}<" in next(iter(jobs(client).values())).snapshot.html().split("recall")[1]
    wait_until(lambda: column(page, "profile", "high") == profile.distance.tolist())
    wait_until(lambda: "Distance to the nearest neighbour" in page.evaluate("drawn"))
    assert fits_its_width(page)


def test_dmp_cluster_has_the_page_from_its_start_and_it_shows_no_rate_after_the_end(chromium, tmp_path):  # noqa: F811
    (tmp_path / "one.yaml").write_text("local: {n_workers: 1}")
    command = [sys.executable, "-m", "dmp", "cluster", tmp_path / "one.yaml"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        watched_page(chromium, loses_server=True) as tab,
    ):
        try:
            scheduler, _, url = (process.stdout.readline().split()[-1] for _ in range(3))
            show(tab, url)
            tab.get_by_text("No dmp job is running").wait_for()
            with Client(scheduler, set_as_default=False) as other:
                news = pickle.dumps((Snapshot("a.zarr", "", Progress(1, 2, 5e9), "running"), None))
                other.wait_for_workers(1)
                other.sync(other.scheduler.dmp_dashboard, token="a", tasks="a", client=other.id, news=news)
                tab.get_by_text("pairs/s", exact=True).wait_for()
                process.terminate()
                tab.get_by_role("alert").wait_for()
        finally:
            process.terminate()
        assert tab.get_by_text("pairs/s", exact=True).count() == tab.get_by_text("time left").count() == 0


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("Scan", lambda **how: dmp.scan(SERIES, [8, 12, 16], **how)),
        ("MPdist", lambda **how: dmp.mpdist(SERIES, SERIES[::-1], 8, **how)),
        ("Search", lambda **how: dmp.search(SERIES[:8], SERIES, **how)),
        ("Anomalies", lambda **how: dmp.anomalies(walk(600), **how)),
        ("Regimes", lambda **how: dmp.regimes(walk(600), 16, **how)),
        ("Comparison", lambda **how: dmp.compare([SERIES, SERIES[::-1]], 8, **how)),
        ("Snippets", lambda **how: dmp.snippets(SERIES, 16, **how)),
        ("Monitor", lambda **how: dmp.Monitor(walk(600), **how).close()),
        ("Motifs", lambda **how: dmp.motifs(SERIES, [8, 12], **how)),
    ],
)
def test_a_call_of_many_jobs_has_one_bar_and_one_place_on_the_page(client, capsys, monkeypatch, name, call):
    monkeypatch.setattr("dmp.api.search.TASK_VALUES", 64)
    monkeypatch.setattr("dmp.api.compute.MIN_TASK_PAIRS", 0)
    call(client=client, progress=True)
    assert capsys.readouterr().err.count("100%") == 1
    wait_until(lambda: not reporters())
    (entry,) = jobs(client).values()
    assert (entry.snapshot.name, entry.snapshot.state) == (name, "complete")
    assert entry.pairs or entry.tasks
    call(progress=False)
    assert not capsys.readouterr().err
