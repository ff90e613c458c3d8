import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from dmp.errors import DataWarning, InputError
from dmp.io import open_series
from tests.io.conftest import values

NAN = np.nan
DAYS = np.array(["2024-01-12", "2024-01-13", "2024-01-14"], "datetime64[ns]")
CLEAN = "when,level\n2024-01-12,1.5\n2024-01-13,\n2024-01-14,-3\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "series.csv"

    def read(text, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_series(path, **options)

    return read


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    hnp.arrays(float, st.tuples(st.integers(2, 6), st.integers(1, 3)), elements=st.floats()),
    st.sampled_from([",", ", ", ";", "\t", " ", "|"]),
    st.sampled_from(["\n", "\r\n", "\r\r\n"]),
    st.booleans(),
)
def test_every_float_comes_back_exactly(read, table, separator, newline, named):
    assume(not np.isnan(table).all(axis=0).any())
    rows = [list("abc")[: table.shape[1]]] * named + [[f"{cell:.16e}" for cell in row] for row in table]
    series = read(newline.join(map(separator.join, rows)), columns="all")
    assert_array_equal(values(series), table)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        ("Report\n\n" + CLEAN).replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("13,", "13,n/a"),
        CLEAN.replace("when", ""),
        CLEAN.replace("level", "°C").encode("cp1252"),
        CLEAN.partition("\n")[2],
        CLEAN.replace("-3", "\N{MINUS SIGN}3"),
        CLEAN.replace("13,", "13,#DIV/0!"),
        CLEAN.replace("1.5", '"1,5"'),
        CLEAN.replace("1.5\n", "1.5\n,\n"),
        CLEAN.replace("\n", ",pump-7\n"),
        "Report,,\n,,\n" + CLEAN.partition("\n")[2],
        "when level\n2024-01-12 00:00:00 1.5\n2024-01-13 00:00:00 NaN\n2024-01-14 00:00:00 -3",
        "when,level\n1/12/24 12:00 AM,1.5\n1/13/24 12:00 AM,\n1/14/24 12:00 AM,-3",
        CLEAN.replace(",", " 00:00:00 UTC,").replace("when 00:00:00 UTC", "when"),
        CLEAN.replace(",", " 00:00:00,000;").replace("when 00:00:00,000", "when"),
        "when,level\n12-Jan-24,1.5\n13-Jan-24,\n14-Jan-24,-3",
        "when,level\n12.01.2024,1.5\n13.01.2024 00:00,\n14.01.2024 00:00:00,-3",
        "\n# made by a logger, in 2024\n" + CLEAN + ",\n,\n\n",
        '"level, m","when"\n"1.5","2024-01-12"\n"","2024-01-13T00:00"\n"-3","2024-01-14 00:00:00.0"',
        "when,level\n12/01/2024,1.5\n13/01/2024,\n14/01/2024,-3",
        "when,level\n1/12/2024,1.5\n1/13/2024,\n1/14/2024,-3",
        "when,level\n12 Jan 2024,1.5\n13 Jan 2024,\n14 Jan 2024,-3",
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(read, text):
    series = read(text)
    assert series.ndim == 1
    assert_array_equal(values(series)[:, 0], [1.5, NAN, -3])
    assert_array_equal(series.time.read(0, 3), DAYS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\n\n3\n\n\n", [1, NAN, 3]),
        ("level\n\n2\n3", [NAN, 2, 3]),
        ('steam flow\n1\n""\nNaN\n', [1, NAN, NAN]),
        ("nan\n2\ninf\n", [NAN, 2, np.inf]),
        ("#N/A\n2\n3\n", [NAN, 2, 3]),
        ("  1e0\n  2e0\n", [1, 2]),
        ("level\n1,5\n2,25\n", [1.5, 2.25]),
        ("0\n1\n2\n", [0, 1, 2]),
        ("level; m\n1,5\n2,5\n", [1.5, 2.5]),
        ("1,5\n2\n3,5\n", [1.5, 2, 3.5]),
        ("level,\n,\n2,\n3,\n", [NAN, 2, 3]),
        ("when,on\n2024-01-01,True\n2024-01-02,\n2024-01-03,False", [1, NAN, 0]),
    ],
)
def test_one_number_a_line(read, text, expected):
    assert_array_equal(values(read(text))[:, 0], expected)


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        ("id,level\n0,5\n1,6\n", "'id', 'level'"),
        (",level\n0,5\n1,6\n", "0, 'level'"),
        (",0\n0,5\n1,6\n", "0, '0'"),
        ("id,level\n0,5 kW\n1,6 kW\n", "'id', 'level'"),
        ("when,level,label\n2024-01-01,5,0\n2024-01-02,6,1\n", "'level', 'label'"),
        ("pump,5\npump,6\n", "0, 1"),
        ("#,level\n1,5\n2,3\n", "'#', 'level'"),
        ("id,state\n1,on\n2,off\n", "'id', 'state'"),
    ],
)
def test_no_column_is_chosen_by_guessing(read, text, listed):
    with pytest.raises(InputError, match=rf"several columns \({listed}\); choose .*columns="):
        read(text)


def test_columns_by_name_position_or_all(read):
    text = "t,a,1\n10,1,2\n20,3,4\n"
    assert values(read(text, columns="1")).tolist() == [[2], [4]]
    assert values(read(text, columns=1)).tolist() == [[1], [3]]
    assert values(read(text, columns=["2", "a"])).tolist() == [[2, 1], [4, 3]]
    series = read(text, columns="all", time="t")
    assert (series.names, series.time.read(0, 2).tolist()) == (("a", "1"), [10, 20])
    assert values(read("pump,5\npump,6\n", columns=1)).tolist() == [[5], [6]]


def test_a_counter_that_is_all_there_is_beside_dates_is_not_joined_silently(read):
    text = "when,id\n" + "".join(f"2024-01-{day:02},{100 + day}\n" for day in range(1, 31))
    with pytest.warns(DataWarning, match="'id' looks like a counter"):
        read(text)
    assert read(text, columns="id").points == 30


def test_times_of_day_without_dates_are_not_dropped_silently(read):
    with pytest.warns(DataWarning, match="'at' has times of day but no dates"):
        assert read("at,level\n10:00:00,1.5\n10:00:01,-3\n10:00:02,2\n").time is None


def test_labels_beside_a_missing_first_value_are_no_second_header(read):
    series = read("site,unit,level\nnorth,pump,\nnorth,pump,2\n", columns="level")
    assert_array_equal(values(series)[:, 0], [NAN, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("# nothing\n", "is empty"),
        ("when,level\n", "is empty"),
        ("level\n1\n2\nERR\n", "Column 'level' holds the text 'ERR' at point 2"),
        ("level\n1,234\n2,345\n", "the text '1,234' at point 0"),
        ("level\n1\nERR\n3\n4\n5\n", "the text 'ERR' at point 1"),
        (CLEAN.replace("1.5", "about 1.5"), "the text 'about 1.5' at point 0"),
        (CLEAN.partition("\n")[2].replace("1.5", "ERR"), "the text 'ERR' at point 0"),
        ("a,b\n1,\n,ERR\n3,4\n5,6\n", "the text 'ERR' at point 1"),
        ("a;b\n1,5;1\n1.234;2\n", "'1.234' at point 1, where a comma or point could mark"),
        (CLEAN.replace(".", ","), "Line 2 has 3 cells, but the table has 2"),
        ("1,\n" * 1500 + "1,2\n", "Column 1 is empty at first but has values further down"),
        ("1," * 20000 + "1", "more than 16,384 columns"),
        ("1," * 600000, "a line of over a million"),
        ("level\n1,5\n2,5\nERR\n", "the text 'ERR' at point 2"),
        (CLEAN + "Total,-1.5\n", "'Total' at point 3, among dates"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 has 3 cells, but the table has 2"),
        ("1,2\n" * 1500 + "1,2,3\n", "Expected 2 fields in line 1501, saw 3"),
        ("1 2 3\n4   6\n7 8 9\n", "Line 2 of the table has fewer than its 3"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_cannot_be_read_right_says_why(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, columns="all")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n0.25\n0.5\n", "remove it if it is a header"),
        ("a;b\n1.234;1\n987;2\n", "points group thousands"),
        ("a;b\n1,234;1\n987;2\n", "commas group thousands"),
        ("2019,2020\n0.25,1.5\n", "remove it if it is a header"),
        ("level\nm\n1\n2\n", "Line 2, 'm', is skipped"),
        ("a,from,to\n1,2024-01-01,2024-01-02\n", "Several columns hold dates"),
    ],
)
def test_a_doubtful_reading_is_told(read, text, message):
    with pytest.warns(DataWarning, match=message):
        read(text, columns=0)


def test_day_and_month_are_never_guessed(read):
    text = "when,level\n01/02/2024,1\n01/03/2024,2\n"
    with pytest.warns(DataWarning, match="either way round"):
        assert read(text).time is None
    with pytest.raises(InputError, match="either way round"):
        read(text, time="when")
    assert read(text, time=("2024-01-12", "1d")).time.read(1, 2) == DAYS[1]
    assert read(text.replace("/", ".")).time.read(1, 2) == np.datetime64("2024-03-01")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Report\n", ""),
        ("Plant report for March|\n|\n", ""),
        ("sep=|\n", ""),
        ("Site:|north\nDevice|pump\n", ""),
        ("Exported|2024-02-01\nRate|100\n\n", ""),
        ("Report\n2024-02-01\n\n", ""),
        ('"A title, on\ntwo lines"\n', ""),
        ("|Sensors\n", ""),
        ("# logger 3, firmware 1.2\n", "day|m\n"),
        ("", "|m\n\n"),
        ("TOA5\n", "UTC|[m]\n|Avg\n"),
    ],
)
def test_names_are_found_between_titles_and_units(read, above, below, separator):
    text = above + "time|level\n" + below + CLEAN.partition("\n")[2].replace(",", "|")
    series = read(text.replace("|", separator))
    assert series.names == ("level",)
    assert_array_equal(values(series)[:, 0], [1.5, NAN, -3])
    assert_array_equal(series.time.read(0, 3), DAYS)


@pytest.mark.parametrize(
    "text", ["# a b\n1 2\n3 4", "# a,b\n1,2\n3,4", "Run 7 of the pump\n\na  b\n1  2\n3  4"]
)
def test_names_above_bare_numbers(read, text):
    assert values(read(text, columns="B")).tolist() == [[2], [4]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("lines", [3, 3000])
def test_names_survive_their_encoding(read, encoding, lines):
    series = read(("Température °C;Größe\r\n" + "-1,5;2\r\n" * lines).encode(encoding), columns="all")
    assert series.names == ("Température °C", "Größe")
    assert values(series).tolist() == [[-1.5, 2]] * lines


@pytest.mark.parametrize(
    "cells", ["1,234.5|999|12,000", "1.234,5|999|12.000", "1\xa0234,5|999|12 000", "1'234.5|999|12'000"]
)
def test_thousands_are_read_where_they_cannot_be_decimals(read, cells):
    text = "id;level\n" + "".join(f"7;{cell}\n" for cell in cells.split("|"))
    assert values(read(text, columns="level"))[:, 0].tolist() == [1234.5, 999, 12000]


def test_a_date_and_a_time_of_day_make_one_time(read):
    series = read("Date;Time;power\n16/12/2006;23:59:00;4,2\n17/12/2006;00:00:00;5,3\n")
    assert series.names == ("power",)
    assert_array_equal(series.time.read(0, 2), np.array(["2006-12-16T23:59", "2006-12-17"], "M8[ns]"))


@pytest.mark.parametrize("text", ["n,level\n1,5\n2,6\n3,4\nall,15\n", "site,level\nx,5\ny,6\nTotal,11\n"])
def test_a_line_of_totals_is_no_point(read, text):
    with pytest.raises(InputError, match="ends with a line that starts"):
        read(text, columns="level")


class TestAcrossChunks:
    @pytest.fixture(autouse=True)
    def _small(self, monkeypatch):
        for name, size in {
            "text.reader.CHUNK_CELLS": 8,
            "text.settings.SAMPLE_LINES": 6,
            "text.reader.SAMPLE_BYTES": 60,
            "spool.MEMORY_BYTES": 64,
            "text.lines.PIECE": 5,
        }.items():
            monkeypatch.setattr(f"dmp.io.{name}", size)

    @pytest.mark.parametrize(
        "spelling", ["{:%d/%m/%Y}", "{:%m/%d/%Y}", "{:%Y-%m-%d}", "{:%Y-%m-%dT01:00+01:00}"]
    )
    def test_a_late_date_settles_the_order_of_day_and_month(self, read, spelling):
        days = np.datetime64("2024-03-01") + np.arange(20)
        series = read("".join(f"{spelling.format(day)},{at}\n" for at, day in enumerate(days.tolist())))
        assert_array_equal(series.time.read(0, 20), days)
        assert series.read(3, 17)[:, 0].tolist() == list(range(3, 17))

    def test_whole_numbers_may_turn_into_decimals(self, read):
        lines = [f"{at};{at}" for at in range(20)] + ["20,25;0,5"]
        series = read("\n".join(["t;v", *lines]), time="t")
        assert series.time.read(0, 21).tolist() == [*range(20), 20.25]
        assert values(series)[:, 0].tolist() == [*range(20), 0.5]

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
    def test_late_spaces_signs_and_bare_lines(self, read, encoding):
        text = (
            "a,b\r\n"
            + "1,2\r\n" * 9
            + ",\r\n" * 9
            + "3, NaN\r\n4, \r\n5, \N{MINUS SIGN}6\r\n7,"
            + "\r\n," * 9
        )
        series = read(text.encode(encoding), columns="b")
        assert_array_equal(values(series)[:, 0], [2] * 9 + [NAN] * 11 + [-6, NAN])

    def test_whole_times_stay_exact(self, read):
        times = [2**60 + at for at in range(20)]
        assert read("".join(f"{time},1\n" for time in times), time=0).time.read(0, 20).tolist() == times

    @pytest.mark.parametrize("line", ["2024-01-21,ERR", "ERR,1"])
    def test_a_bad_cell_is_named_by_its_point(self, read, line):
        with pytest.raises(InputError, match="'ERR' at point 20"):
            read("".join(f"2024-01-{day:02},1\n" for day in range(1, 21)) + line)


def test_memory_does_not_hold_the_text(tmp_path, monkeypatch):
    for name, size in {
        "text.reader.CHUNK_CELLS": 2**13,
        "text.reader.SAMPLE_BYTES": 2**14,
        "spool.MEMORY_BYTES": 2**16,
        "text.lines.PIECE": 2**14,
    }.items():
        monkeypatch.setattr(f"dmp.io.{name}", size)
    path, points = tmp_path / "long.csv", 2**19
    path.write_text("a,b\n" + "0.125,0.375\n" * points)
    tracemalloc.start()
    series = open_series(path, columns="b")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * points / 2
    assert series.read(points - 1, points + 1).tolist() == [[0.375]]
