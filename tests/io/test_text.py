import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from dmp.errors import DataWarning, InputError
from dmp.io import open_series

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


def values(series):
    return series.read(0, series.points)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    hnp.arrays(float, st.tuples(st.integers(2, 6), st.integers(1, 3)), elements=st.floats()),
    st.sampled_from([",", ", ", ";", "\t", " ", "|"]),
    st.sampled_from(["\n", "\r\n"]),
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
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("13,", "13,n/a"),
        CLEAN.replace("when", ""),
        CLEAN.replace("level", "°C").encode("cp1252"),
        CLEAN.partition("\n")[2],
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
        ("Report,\n,\n" + CLEAN, "two lines, 'Report' and 'when'"),
        (CLEAN.replace("level\n", "level\nday,m\n"), "two lines, 'when' and 'day'"),
        ("Report,,\n,,\n1,2,3\n4,5,6\n", "a title, 'Report'"),
        ("Report\n" + CLEAN, "not one table that starts on its first line"),
        (CLEAN.replace("level\n", "level\n,m\n"), "two lines, 'when' and 'm'"),
        ("level\nm\n1\n2\n", "two lines, 'level' and 'm'"),
        ("level\n1,5\n2,5\nERR\n", "the text 'ERR' at point 2"),
        (CLEAN + "Total,-1.5\n", "'Total' at point 3, among dates"),
        ("a,b\n1,2,3\n4,5,6\n", "Expected 2 fields in line 2, saw 3"),
        ("1,2\n" * 500 + "1,2,3\n", "Expected 2 fields in line 501, saw 3"),
        ("1 2 3\n4   6\n7 8 9\n", "Line 2 of the table has fewer than its 3"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_cannot_be_read_right_says_why(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, columns="all")


@pytest.mark.parametrize(
    ("text", "message"),
    [("0\n0.25\n0.5\n", "remove it if it is a header"), ("a;b\n1.234;1\n987;2\n", "group thousands")],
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
