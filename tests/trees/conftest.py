import pytest


@pytest.fixture
def small(monkeypatch):
    """Short series get several blocks, spans, subtrees and leaves. This holds on threads only."""
    monkeypatch.setattr("dmp.api.request.tile_side", lambda longest, *_: max(longest // 7, 16))
    monkeypatch.setattr("dmp.engines.trees.spans.MIN_PIECE", 1)
    monkeypatch.setattr("dmp.kernels.trees.settings.TreeSettings.leaf", lambda self, iteration: 200)


@pytest.fixture
def persistent(monkeypatch):
    """Trees never give way, though the exact join is sooner at the lengths of tests."""
    monkeypatch.setattr("dmp.engines.trees.pacing.Pacing.why_exact", lambda *_: None)
