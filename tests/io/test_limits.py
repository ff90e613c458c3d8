"""Files that cost far more than they hold give their values or a refusal, under a cap on memory."""

import gzip
import json
import os
import subprocess
import sys
import zipfile
from contextlib import suppress
from threading import Thread

import numpy as np
import openpyxl
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The cap is Linux's")

# The libraries are loaded first, and each file may then take 400 MB more.
CHILD = """
import json, resource, sys
import openpyxl, pandas, psutil
import dmp
from dmp.io import open_series
open_series(sys.argv[1])
cap = psutil.Process().memory_info().data + 400 * 10**6
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
resource.setrlimit(resource.RLIMIT_FSIZE, (10**8, 10**8))
for path in sys.stdin:
    try:
        print(json.dumps(open_series(path.strip()).points), flush=True)
    except (dmp.InputError, MemoryError) as error:
        print(json.dumps(repr(error)), flush=True)
"""
VALUES = b"level\n" + b"1.5\n2.5\n-1\n" * 30_000


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """The count of a file's points, or the error."""
    (warm_up := tmp_path_factory.mktemp("limits") / "a.csv").write_text("t,v\n2024-01-01,1.5\n")
    command = [sys.executable, "-c", CHILD, warm_up]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def outcome(path):
            print(path, file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield outcome


def workbook(path, **cells):
    book = openpyxl.Workbook()
    for at in range(500):
        book.active.append([at % 7 + 0.5])
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return path


def packed(path, start, filler):
    """With a gigabyte of `filler`. gzip allows one compressed piece after another."""
    path.write_bytes(gzip.compress(start) + gzip.compress(filler * (10**7 // len(filler))) * 100)
    return path


@pytest.mark.parametrize("place", ["XFD1048576", "XFD1", "A1048576"])
def test_a_far_space_in_a_workbook_is_nothing(outcome, tmp_path, place):
    assert outcome(workbook(tmp_path / "a.xlsx", **{place: " "})) == 500


@pytest.mark.parametrize(("place", "corner"), [("XFD1048576", "XFD1048576"), ("XFD1", "XFD500")])
def test_a_far_word_in_a_workbook_is_named(outcome, tmp_path, place, corner):
    assert f"reaches to {corner}" in outcome(workbook(tmp_path / "a.xlsx", **{place: "x"}))


def test_a_workbook_that_unpacks_to_far_more_than_its_size(outcome, tmp_path):
    with zipfile.ZipFile(path := workbook(tmp_path / "a.xlsx"), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 10**8)
    assert "unpacks to" in outcome(path)


def test_values_followed_by_nul(outcome, tmp_path):
    with (path := tmp_path / "a.csv").open("wb") as file:
        file.write(VALUES)
        file.truncate(10**8)
    assert "NUL bytes" in outcome(path)


@pytest.mark.parametrize("filler", [b"1", b"1,", b" "])
def test_an_endless_line(outcome, tmp_path, filler):
    assert "over a million characters" in outcome(packed(tmp_path / "a.csv.gz", VALUES, filler))


@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        (VALUES, b"\n", "empty lines"),
        (b"", b",,,\r\n", "empty lines"),
        (VALUES + b'"', b"1.25\n", "never closed"),
        (b"", b"\0", "is not text"),
    ],
    ids=["blank", "separators", "quote", "nul"],
)
def test_a_gigabyte_that_holds_no_values(outcome, tmp_path, start, filler, message):
    assert message in outcome(packed(tmp_path / "a.csv.gz", start, filler))


def test_long_lines_are_parsed_a_few_at_a_time(outcome, tmp_path):
    line = b"-1.5," + b"x" * (10**5 - 6) + b"\n"
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(line * 100) * 30)
    assert outcome(path) == 3000


def test_an_endless_pipe_is_refused_as_it_comes(outcome, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")

    def send():
        with suppress(BrokenPipeError), path.open("wb", 0) as pipe:
            pipe.write(VALUES)
            while True:
                pipe.write(bytes(2**16))

    Thread(target=send, daemon=True).start()
    assert "NUL bytes" in outcome(path)


def test_an_archive_of_arrays_that_memory_cannot_hold(outcome, tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("level.npy", "w") as member,
    ):
        np.save(member, np.broadcast_to(0.0, 2**26))
    assert "too many for memory" in outcome(tmp_path / "a.npz")
