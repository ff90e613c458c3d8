"""Jobs in a real Jupyter kernel."""

import sys
from pathlib import Path

import pytest
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

import dmp
from tests.support import walk

HELD_JOB = """
import threading, numpy as np, dmp
from dmp.kernels import cpu
opened, join_tile = threading.Event(), cpu.join_tile
cpu.join_tile = lambda *arguments: opened.wait(120) and join_tile(*arguments)
job = dmp.submit(np.random.default_rng(0).normal(size=600), 8, engine=dmp.Exact(tile=40))
"""


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"), connection_file=str(tmp_path / "k.json"))
    manager._kernel_spec = KernelSpec(argv=[sys.executable, "-m", "ipykernel", "-f", "{connection_file}"])
    manager.start_kernel(cwd=Path(dmp.__file__).parents[1])
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(120)
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def next_card(kernel, kind):
    """Its place and its HTML. Nothing may be printed or raised meanwhile."""
    while (message := kernel.get_iopub_msg(timeout=120))["msg_type"] != kind:
        assert message["msg_type"] not in ("stream", "error"), message["content"]
    return message["content"]["transient"]["display_id"], message["content"]["data"]["text/html"]


def test_a_card_takes_the_place_of_the_bar_and_follows_the_job(kernel):
    kernel.execute(HELD_JOB)
    bar, html = next_card(kernel, "display_data")
    assert "Self-join of 600 points, window 8" in html
    assert next_card(kernel, "update_display_data")[0] == bar

    kernel.execute("job")
    shown, html = next_card(kernel, "display_data")
    assert all(words in html for words in (">running<", ">0.0%<", ">time left<"))

    kernel.execute("opened.set()")
    waiting = {bar, shown}
    while waiting:
        place, html = next_card(kernel, "update_display_data")
        if ">complete<" in html:
            assert ">100.0%<" in html
            waiting.discard(place)


def test_users_words_are_text_in_cards(tmp_path):
    import pandas as pd

    job = dmp.submit(pd.Series(walk(100), name="<script>"), 8, store=tmp_path / "<b>.zarr")
    profile = job.result()
    assert "&lt;b&gt;.zarr" in job._repr_html_()
    assert "&lt;script&gt;" in profile._repr_html_()
    assert "<script>" not in profile._repr_html_()
