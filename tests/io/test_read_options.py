"""`read=`: what it states is not guessed, and what it leaves out still is."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import dmp
from dmp.io import open_series
from tests.cli.conftest import run  # noqa: F401
from tests.io.conftest import values
from tests.support import walk

NAN = np.nan
DAYS = np.array(["2024-02-01", "2024-02-02", "2024-02-03"], "datetime64[ns]")


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "a.txt"


def fed(file, read, **keywords):
    stream = dmp.Stream(3, read=read, **keywords)
    list(stream.feed(file))
    return stream.profile.to_xarray()


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("a:b\n1:2\n3:4\n5:6\n", {"sep": ":"}),
        ("a::b\n1::2\n3::4\n5::6\n", {"delimiter": "::", "engine": "python"}),
        ("a b\n1  2\n3 4\n5 6\n", {"sep": r"\s+"}),
        ("a,b\n?,?\n3,-200.0\n5,6\n", {"na_values": ["?", -200]}),
        ("?,?\n3,4\n5,6\n", {"na_values": "?"}),
        ("a,b\n0,0\n3,4\n5,6\n", {"na_values": {"b": 0}}),
        ("a;b\n1.234;2\n987;4\n5;6\n", {"sep": ";", "thousands": ".", "decimal": ","}),
        ("a;b\n1,234;2\n987;4\n5;6\n", {"sep": ";", "decimal": ","}),
        ('a,b\n"1,234",2\n3,4\n5,6\n', {"thousands": ","}),
        ("10,20\n1,2\n3,4\n5,6\n", {"header": 0}),
        ("1,1\n\n7,8\n1,2\n3,4\n5,6\n", {"header": 1}),
        ("0,1\n0.5,1.5\n2.5,3.5\n", {"header": None}),
        ("1,2\n3,4\n5,6\n", {"names": ["a", "b"]}),
        ("x,y\n1,2\n3,4\n5,6\n", {"names": ["a", "b"], "header": 0}),
        ("9,9,9\n" * 2000 + "a,b\n1,2\n3,4\n5,6\n", {"skiprows": 2000}),
        ("a,b\n0,0\n1,2\n3,4\n5,6\n", {"skiprows": [1]}),
        ("a,b\n0,0\n1,2\n0,0\n3,4\n0,0\n5,6\n", {"skiprows": lambda line: line % 2}),
        ("a,b\n1,2\n3,4\n5,6\nTotal,12\n", {"skipfooter": 1, "engine": "python"}),
        ("a,b\n1,2\n3,4\n5,6\n" + "x,y,z\n" * 20, {"nrows": 3}),
        ("% a; b; c\na,b\n1,2% one\n% 7,8\n3,4\n5,6\n", {"comment": "%"}),
        ("a,b,c\n1,2,x\n3,4,y,more\n5,6,z\n", {"usecols": ["a", "b"]}),
        ("a,b,c\n1,2,3\n3,4,5\n5,6,7\n", {"usecols": lambda name: name != "a"}),
        ("n,a,b\n0,1,2\n1,3,4\n2,5,6\n", {"index_col": 0}),
        ("a,b\n1,2\n7,8,9\n3,4\n5,6\n", {"on_bad_lines": "skip"}),
        ("'a,1',b\n'1',2\n3,4\n5,6\n", {"quotechar": "'"}),
        ("a,b~1,2~3,4~5,6~", {"lineterminator": "~"}),
        ("a,b\n1%,2\n3%,4\n5%,6\n", {"converters": {"a": lambda cell: float(cell[:-1])}}),
        ("a,b\non,2\noff,4\non,6\n", {"true_values": ["on"], "false_values": ["off"]}),
        ("a,b\n0.1,2\n3,4\n5,6\n", {"dtype": {"a": "float32"}}),
        ("Давление,温度\n1,2\n3,4\n5,6\n", {"encoding": "gbk"}),
        ("a,b\n1,2\n3,4\n5,6\n", {"encoding": "utf-16-le"}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_a_file_and_a_stream_of_it_read_as_pandas_reads_them(file, text, read):
    file.write_bytes(text.encode(read.get("encoding", "utf-8")))
    is_named = text[0] != "?" and read.get("header", 0) is not None
    expected = pd.read_csv(file, **({} if is_named else {"header": None}) | read)
    series = open_series(file, columns="all", read=read)
    assert series.names == (tuple(expected.columns) if is_named else None)
    assert_array_equal(values(series), expected.to_numpy(float))
    assert_array_equal(fed(file, read, columns="all").series, expected.to_numpy(float))


@pytest.mark.parametrize(
    ("text", "read", "expected"),
    [
        ("1,5\n2,5\n3,5\n", {"decimal": ","}, [1.5, 2.5, 3.5]),
        ("level\n1,234\n2,345\n12\n", {"thousands": ","}, [1234, 2345, 12]),
        ("level\n1.234\n2.345,5\n12\n", {"thousands": "."}, [1234, 2345.5, 12]),
        ('Title\n\nsite,level\nx,"1,5"\nx,"-200,0"\nx,NA\n', {"na_values": -200}, [1.5, NAN, NAN]),
        ("9;9\nTitle\nsite;level\nx;1,5\nx;2\nx;-3\n", {"skiprows": 1}, [1.5, 2, -3]),
    ],
)
def test_the_rest_is_still_guessed(file, text, read, expected):
    file.write_text(text)
    assert_array_equal(values(open_series(file, read=read))[:, 0], expected)


@pytest.mark.parametrize(
    ("spelling", "read", "time"),
    [
        ("%d/%m/%Y", {"dayfirst": True}, None),
        ("%m.%d.%Y", {"dayfirst": False}, None),
        ("%Y-%d-%m", {"date_format": "%Y-%d-%m"}, None),
        ("day %j of %Y", {"date_format": "day %j of %Y"}, None),
        ("%Y%m%d", {"date_format": "%Y%m%d"}, "when"),
        ("%d%m%Y", {"date_format": "%d%m%Y", "parse_dates": ["when"]}, None),
        ("%d%m%y", {"date_format": {"when": "%d%m%y"}}, None),
        ("%Y-%m-%d", {"index_col": 0, "parse_dates": True}, None),
    ],
)
def test_dates_in_a_stated_form(file, spelling, read, time):
    file.write_text("when,level\n" + "".join(f"{day:{spelling}},1.5\n" for day in pd.DatetimeIndex(DAYS)))
    assert_array_equal(open_series(file, time=time, read=read).time.read(0, 3), DAYS)
    assert_array_equal(fed(file, read, time=time).time, DAYS)


def test_compression_that_the_name_does_not_show(file):
    file.write_bytes(gzip.compress(b"1\n2\n3\n"))
    assert open_series(file, read={"compression": "gzip"}).points == 3


def test_a_workbook_takes_them_and_its_numbers_need_no_marks(tmp_path):
    pd.DataFrame({"level": [1.234, "2.345,5", -200]}).to_excel(tmp_path / "a.xlsx", index=False)
    series = open_series(tmp_path / "a.xlsx", read={"sep": ";", "thousands": ".", "na_values": [-200]})
    assert_array_equal(values(series)[:, 0], [1.234, 2345.5, NAN])


def test_rows_are_counted_across_chunks(file, monkeypatch):
    monkeypatch.setattr("dmp.io.text.reader.CHUNK_CELLS", 8)
    file.write_text("".join(f"{at}.5\n" for at in range(50)) + "The end\n")
    assert_array_equal(values(open_series(file, read={"nrows": 30}))[:, 0], np.arange(30) + 0.5)


@pytest.mark.parametrize(
    ("text", "read", "message"),
    [
        ("1\n", "sep=;", "must be a dict"),
        ("1\n", {"seperator": ";"}, "no option 'seperator'"),
        ("1\n", {"skip_rows": 1}, "try 'skiprows'"),
        ("1\n", {"chunksize": 5}, "cannot take the option 'chunksize'"),
        ("1\n", {"header": [0, 1]}, "header must be a whole number"),
        ("1\n", {"sep": 5}, "sep must be text"),
        ("1\n", {"encoding": "klingon"}, "unknown encoding"),
        ("1\n", {"compression": "rar"}, "compression must be"),
        ("1\n", {"skiprows": 5}, "is empty"),
        ("a\n1\n", {"usecols": ["b"]}, "no column 'b'"),
        ("a\n1,5\n", {"decimal": "."}, "Line 2 has 2 cells|the text '1,5'"),
        ("x\n" * 5 + "a,b\n1,2\n1,2,3\n1,2\n", {"skiprows": 5}, "Line 8 has 3 cells"),
        ("t,a\n2024-01-01,1\n", {"date_format": "%m/%Y", "parse_dates": [0]}, "among dates like '%m/%Y'"),
    ],
)
def test_bad_options_are_refused_by_name(file, text, read, message):
    file.write_text(text)
    with pytest.raises(dmp.InputError, match=message):
        open_series(file, columns="all", read=read)


def test_every_call_that_takes_a_series_takes_them(file):
    series, read = np.sin(np.arange(200) * np.pi / 10) + walk(200) / 100, {"sep": ":", "usecols": [1]}
    file.write_text("".join(f"x:{value}\n" for value in series))
    expected = dmp.join(series, 8)
    stream = dmp.Stream(8, read=read)
    stream.append(file)
    for profile in (dmp.join(file, 8, read=read), dmp.scan(file, [8], read=read)[8], stream.profile):
        assert_array_equal(profile.index, expected.index)
    assert_array_equal(dmp.join(series, 8, against=file, read=read).index, np.arange(193))
    assert dmp.plan(file, 8, read=read).rows == 193
    assert dmp.mpdist(file, file, 8, read=read) == pytest.approx(0, abs=1e-6)
    assert dmp.search(series[50:70], file, 1, read=read)[0].row == 50
    assert dmp.search(file, series, 1, read=read)[0].row == 0
    assert dmp.suggest_window(file, read=read) == 20


def test_options_that_would_be_ignored_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", walk(50))
    for series in (walk(50), tmp_path / "a.npy"):
        with pytest.raises(dmp.InputError, match="for text files and workbooks"):
            dmp.join(series, 8, read={"na_values": [-200]})


def test_on_the_command_line(run, file):  # noqa: F811
    series = walk(60).round(2)
    series[[20, 40]] = NAN
    cells = [str(value).replace(".", ",") for value in series]
    cells[20], cells[40] = "?", "-200"
    file.write_text("7\n" + "".join(f"x:{cell}\n" for cell in cells))
    options = ["sep=:", "decimal=,", "skiprows=1", "header=None", "na_values=?", "na_values=-200"]
    words = [word for option in options for word in ("--read", option)]
    (motif,) = dmp.join(series, 8).motifs(1)
    assert run("join a.txt -w 8 --json", *words).json["motifs"][0]["row"] == motif.row
    assert json.loads(run("stream a.txt -w 8", *words).out)["motif"]["row"] == motif.row
    assert "NAME=VALUE" in run("join a.txt -w 8 --read sep").err


class Slow(io.RawIOBase):
    """A pipe that gives a line at a time."""

    def __init__(self, text):
        self._lines = iter(text.encode().splitlines(keepends=True))

    def read(self, size):
        return next(self._lines, b"")


def test_a_stream_settles_its_dialect_once(monkeypatch):
    from dmp.io.text import reader

    calls, settle = [], reader.settle
    monkeypatch.setattr(reader, "settle", lambda *args, **kwargs: calls.append(1) or settle(*args, **kwargs))
    text = "when;level\n13/01/2024;1.234,5\n14/01/2024;2\n" + "".join(
        f"{day:%d/%m/%Y};1.000\n" for day in pd.date_range("2024-01-15", periods=25)
    )
    stream = dmp.Stream(3, flat="missing")
    assert len(list(stream.feed(Slow(text), batch=2, seconds=60))) == 14
    assert calls == [1]
    kept = stream.profile.to_xarray()
    assert kept.series.to_numpy().tolist() == [1234.5, 2] + [1000] * 25
    assert_array_equal(kept.time, pd.date_range("2024-01-13", periods=27))


@pytest.mark.parametrize("bad", ["1,2,3", "1,x", '1,"2'])
def test_a_bad_line_after_the_first_batch_is_named_and_all_before_it_kept(bad):
    stream = dmp.Stream(3, columns="b")
    text = "a,b\n" + "".join(f"1,{value}\n" for value in walk(30)) + f"{bad}\n" + "1,2\n" * 9
    with pytest.raises(dmp.InputError, match="Stopped at line 32 "):
        list(stream.feed(Slow(text), batch=10, seconds=60))
    assert_array_equal(stream.profile.to_xarray().series, walk(30))
