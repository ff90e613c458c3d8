"""One rule finds a column, wherever one is named: an integer is a position, and text is first a name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import dmp
from tests.support import walk

VALUES = walk(40, 3)
FRAME = pd.DataFrame(VALUES, columns=[1, 2, 3])


def saved(path):
    FRAME.rename(columns=str).to_parquet(path)
    return path


TABLES = {
    "pandas": lambda folder: FRAME,
    "polars": lambda folder: pl.DataFrame(VALUES, schema=list("123")),
    "array": lambda folder: xr.DataArray(VALUES, {"sensor": [1, 2, 3]}, ("point", "sensor")),
    "dataset": lambda folder: FRAME.to_xarray(),
    "parquet": lambda folder: saved(folder / "a.parquet"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_columns_and_time_in_a_table_labelled_from_one(tmp_path, kind):
    table = TABLES[kind](tmp_path)
    for key, position in [(2, 2), (np.int8(1), 1), (-1, 2), ("2", 1), ("3", 2), ("0", 0)]:
        assert_array_equal(dmp.join(table, 8, columns=key).to_xarray().series, VALUES[:, position])
    for keywords in ({"columns": 3}, {"columns": [0, 3]}, {"columns": 0, "time": 3}):
        with pytest.raises(
            dmp.InputError, match="no column 3: an integer is a position from 0, so write '3'"
        ):
            dmp.join(table, 8, **keywords)


def test_include_and_plots_follow_the_same_rule():
    frame = FRAME.rename(columns={1: "Flow"})
    for key, position in [(2, 2), (-1, 2), ("2", 1), ("0", 0), ("FLOW", 0)]:
        profile = dmp.join(frame, 8, include=key)
        assert profile.parameters["include"] == [position]
    for use in (lambda: dmp.join(frame, 8, include=3), lambda: profile.plot(columns=3)):
        with pytest.raises(dmp.InputError, match="write '3'"):
            use()


@pytest.mark.parametrize(("labels", "columns"), [([2, 1, 0], None), ([1, 2, 3], 0), ([1, 2, 3], [0, 1])])
def test_the_names_of_a_series_are_not_positions_in_a_query(labels, columns):
    (best,) = dmp.search(VALUES[5:15], pd.DataFrame(VALUES, columns=labels), 1, columns=columns)
    assert (best.row, best.distance) == (5, pytest.approx(0, abs=1e-6))
