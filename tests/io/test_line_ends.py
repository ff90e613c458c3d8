"""However lines end, a file of one column has the same points, and the same gaps."""

import io
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dmp.io import open_series
from dmp.io.text.feed import Feed

LINES, POINTS = ["level", "1.5", "2", "-3", "", "4"], [1.5, 2, -3, np.nan, 4]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("piece", [1, 2, 100])
def test_a_file_and_a_stream_of_it_in_any_pieces(tmp_path, monkeypatch, end, piece):
    for module in ("lines", "arrivals"):
        monkeypatch.setattr(f"dmp.io.text.{module}.PIECE", piece)
    path = tmp_path / "level.csv"
    path.write_bytes("".join(line + end for line in LINES).encode())
    whole = open_series(path)
    assert_array_equal(whole.read(0, whole.points)[:, 0], POINTS)
    for source in (path, io.BytesIO(path.read_bytes())):
        with closing(Feed(source, None, None, {}, follow=False, batch=100, seconds=60)) as feed:
            batches = [batch.read(0, batch.points)[:, 0] for batch in feed.batches(0)]
        assert_array_equal(np.concatenate(batches), POINTS)
