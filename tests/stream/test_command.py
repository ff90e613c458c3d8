"""`dmp stream`, and the text that it reads."""

import io
import json
import os
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.cli.conftest import run  # noqa: F401
from tests.stream.checks import assert_is_batch
from tests.support import walk

VALUES = walk(120).round(3)
TIMES = pd.date_range("2024-03-20", periods=120, freq="h", unit="ns")
PLAIN = "".join(f"{value}\n" for value in VALUES)
TEXTS = {
    "bare": PLAIN,
    "blank lines": PLAIN.replace(f"\n{VALUES[50]}\n", "\n\n") + "\n\n",
    "excel": "\ufeffZeit;Druck in °\r\n"
    + "".join(
        f"{when:%d.%m.%Y %H:%M};{'' if at == 70 else str(value).replace('.', ',')}\r\n"
        for at, (when, value) in enumerate(zip(TIMES, VALUES, strict=True))
    ),
    "csv": pd.DataFrame({"time": TIMES, "flow": VALUES}).to_csv(index=False),
}


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "in.csv"


class Trickle(io.RawIOBase):
    """A pipe that cuts its bytes anywhere."""

    def __init__(self, content):
        self._content = io.BytesIO(content)

    def read(self, size):
        return self._content.read(1)


def series_of(stream):
    return stream.profile.to_xarray().series.to_numpy()


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("piped", [False, True])
def test_a_text_means_what_it_does_to_a_join(file, name, piped):
    file.write_bytes(TEXTS[name].encode())
    expected, stream = dmp.join(file, 8), dmp.Stream(8)
    updates = list(stream.feed(Trickle(file.read_bytes()) if piped else file, batch=25, seconds=60))
    assert [update.points for update in updates] == [25, 50, 75, 100, 120]
    assert np.array_equal(series_of(stream), expected.to_xarray().series, equal_nan=True)
    assert stream.profile.to_pandas().index.equals(expected.to_pandas().index)
    assert stream.profile.columns == expected.columns


@pytest.mark.parametrize("piece", [2**18, 300])
@pytest.mark.parametrize("bad", ["2024-03-23 07:00:00,oops", "2024-03-23 07:00:00,1,2", "yesterday,1"])
def test_a_bad_line_is_reported_by_number_and_all_before_it_is_kept(run, file, monkeypatch, bad, piece):  # noqa: F811
    monkeypatch.setattr("dmp.io.text.lines.PIECE", piece)
    lines = TEXTS["csv"].splitlines(keepends=True)
    file.write_text("".join([*lines[:80], f"{bad}\n", *lines[81:]]))
    result = run("stream in.csv -w 8 -o s.zarr --batch 30")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "line 81 " in result.err
    assert dmp.open("s.zarr").rows == 79 - 7
    file.write_text(TEXTS["csv"])
    assert [json.loads(line)["rows"] for line in run("stream in.csv -w 8 -o s.zarr").out.splitlines()] == [
        [72, 113]
    ]
    assert_is_batch(dmp.open("s.zarr"), VALUES, 8)


def test_each_line_is_strict_json_with_the_alerts_and_the_leaders(run, file):  # noqa: F811
    pd.DataFrame({"t": TIMES, "a": VALUES, "b": VALUES**2}).to_csv(file, index=False)
    assert "--column" in run("stream in.csv -w 8h").err
    out = run("stream in.csv -w 8h --column b --batch 100").out
    first, last = (json.loads(line, parse_constant=pytest.fail) for line in out.splitlines())
    expected = dmp.join(VALUES**2, 8, sides=True, time=TIMES)
    assert first["left_distance"][:3] == [None] * 3
    assert np.allclose(last["left_distance"], expected.left_distance[93:])
    row = 93 + int(expected.left_distance[93:].argmax())
    assert (last["points"], last["alert"]["row"], last["alert"]["time"]) == (120, row, TIMES[row].isoformat())
    assert (last["motif"]["row"], last["discord"]["row"]) == (
        expected.motifs(1)[0].row,
        expected.discords(1)[0].row,
    )


def test_a_pipe_goes_on_from_the_end_or_from_start_and_another_file_is_refused(run, file, monkeypatch):  # noqa: F811
    def pipe(first, last, *options):
        text = "".join(PLAIN.splitlines(keepends=True)[first:last])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return run("stream - -w 8 -o s.zarr", *options)

    assert (pipe(0, 40).code, pipe(40, 60).code) == (0, 0)
    assert "gap" in pipe(70, 120, "--start", 70).err
    assert pipe(30, 120, "--start", 30).code == 0
    file.write_text(PLAIN.replace(f"\n{VALUES[50]}\n", "\n0\n"))
    assert "another value at point 50" in run("stream in.csv -w 8 -o s.zarr").err
    assert_is_batch(dmp.open("s.zarr"), VALUES, 8)


def test_options_left_out_are_named_as_options(run, file):  # noqa: F811
    file.write_text(PLAIN)
    run("stream in.csv -w 8 -o s.zarr --neighbors 2 --no-normalize --flat missing")
    refused = run("stream in.csv -w 8 -o s.zarr --history 50")
    assert "with no --history, with --neighbors 2, with --no-normalize, with --flat missing;" in refused.err
    assert (refused.code, "overwrite" in refused.err) == (2, False)


def test_a_growing_file_is_followed_and_its_half_written_line_waits(file):
    cut = PLAIN.index(f"\n{VALUES[60]}\n") + 3
    file.write_text(PLAIN[:cut])
    stream = dmp.Stream(8)
    with closing(stream.feed(file, follow=True, seconds=0.01)) as updates:
        assert next(updates).points == 60
        with file.open("a") as writer:
            writer.write(PLAIN[cut:])
        while stream.points < 120:
            next(updates)
        assert np.array_equal(series_of(stream), VALUES)
        file.write_text("1\n")
        with pytest.raises(dmp.InputError, match="cut short"):
            next(updates)
    file.write_text(PLAIN[:cut])
    with pytest.warns(dmp.DataWarning, match="no line end"):
        list(dmp.Stream(8).feed(file))


def test_an_open_file_is_read_from_where_it_stands(file):
    file.write_text(PLAIN)
    stream = dmp.Stream(8)
    with file.open("rb") as opened:
        opened.readline()
        list(stream.feed(opened))
    assert np.array_equal(series_of(stream), VALUES[1:])


def test_input_that_outruns_the_stream_is_warned_of(monkeypatch):
    lag = [0.0]
    monkeypatch.setattr("dmp.io.text.feed.monotonic", lambda: time.monotonic() + lag[0])
    updates = dmp.Stream(8).feed(io.BytesIO(PLAIN.encode()), batch=10, seconds=1000)
    for _ in range(6):
        next(updates)
    with pytest.warns(dmp.DataWarning, match="faster than they are joined"):  # noqa: PT031
        for _ in updates:
            lag[0] += 2000


def test_a_real_file_killed_twice_and_continued_gives_the_batch_profile(data, store):
    path = data / "files/machine_temperature_system_failure.csv"
    command = [sys.executable, "-m", "dmp", "stream", path, "-w", "288", "-o", store, "--batch", "1000"]
    for lines in (3, 6):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            reported = [json.loads(process.stdout.readline())["points"] for _ in range(lines)][-1]
            with pytest.raises(dmp.StoreError, match="being written"):
                dmp.Stream(288, store=store)
            assert dmp.open(store).rows >= reported - 287
            process.kill()
        assert reported - 287 <= dmp.open(store).rows < 22_000
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    frame = pd.read_csv(path, converters={"value": float}, parse_dates=["timestamp"])
    streamed, batch = dmp.open(store), dmp.join(frame["value"], 288)
    assert np.array_equal(streamed.index, batch.index)
    assert np.array_equal(streamed.distance, batch.distance)
    assert np.array_equal(streamed.to_xarray().time, frame["timestamp"])
