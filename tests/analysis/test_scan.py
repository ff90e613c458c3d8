from unittest.mock import patch

import numpy as np
import pytest
import zarr

import dmp
from dmp.kernels import cpu
from tests.oracle import Oracle
from tests.support import contents, walk

SERIES = walk(200)


def test_a_scan_is_a_profile_for_each_window():
    scan = dmp.scan(SERIES, ["30s", 10, 20, 10], time=("2024-01-01", "1s"))
    assert list(scan) == [10, 20, 30]
    pan = scan.to_xarray()
    assert pan["row_time"][5] == np.datetime64("2024-01-01T00:00:05")
    for window, profile in scan.items():
        Oracle(SERIES, window).check(profile.distance, profile.index)
        layer, missing = pan.sel(window=window), window - 10
        assert layer["index"].to_numpy().tolist() == [*profile.index, *[-1] * missing]
        assert layer["scaled"].to_numpy().tolist() == [
            *profile.distance / np.sqrt(window),
            *[np.inf] * missing,
        ]


def test_a_stopped_scan_resumes_and_opens_again(store):
    join_tile, windows, joined = cpu.join_tile, range(10, 60, 10), []

    def stop_at_the_third(rows, columns, rules):
        joined.append(rules.window)
        if len(joined) == 3:
            raise RuntimeError("stopped")
        return join_tile(rows, columns, rules)

    with patch.object(cpu, "join_tile", stop_at_the_third):
        with pytest.raises(RuntimeError, match="stopped"):
            dmp.scan(SERIES, windows, store=store)
        with pytest.raises(dmp.StoreError, match="2 of its 5 windows"):
            dmp.Scan.open(store)
        assert list(dmp.Scan.open(store, partial=True)) == [10, 50]
        dmp.scan(SERIES, windows, store=store)
        assert list(dmp.scan(SERIES, [15, 20], store=store)) == [15, 20]
    assert joined == [10, 50, 30, 30, 20, 40, 15]
    scan = dmp.Scan.open(store)
    assert list(scan) == [10, 15, 20, 30, 40, 50]
    Oracle(SERIES, 30).check(scan[30].distance, scan[30].index)
    group = zarr.open_group(store, mode="r")
    assert sorted(map(int, group.group_keys())) == list(scan)
    lazy = scan.to_xarray()["distance"]
    assert lazy.chunks
    assert np.array_equal(lazy.sel(window=30)[:171], group["30/distance"][:])


@pytest.mark.parametrize("other", [{"series": walk(200, seed=1)}, {"flat": "missing"}])
def test_another_scan_is_refused_unless_it_overwrites(store, other):
    dmp.scan(SERIES, [10, 20], store=store)
    before, arguments = contents(store), {"series": SERIES, "windows": [30], "store": store} | other
    with pytest.raises(dmp.StoreError, match="another job"):
        dmp.scan(**arguments)
    assert contents(store) == before
    dmp.join(arguments["series"], 20, flat=other.get("flat", "match"), store=store / "20", overwrite=True)
    with pytest.raises(dmp.StoreError, match="partly overwritten"):
        dmp.Scan.open(store)
    dmp.scan(**arguments, overwrite=True)
    assert list(dmp.Scan.open(store)) == [30]
    assert {path.name for path in store.iterdir()} == {"30", "zarr.json"}


def test_no_other_folder_and_no_input_is_replaced(tmp_path):
    dmp.join(SERIES, 10, store=tmp_path / "join.zarr")
    dmp.scan(SERIES, [10], store=tmp_path / "scan.zarr")
    np.save(tmp_path / "scan.zarr/10/series.npy", SERIES)
    before = contents(tmp_path)
    for store in (tmp_path, tmp_path / "join.zarr"):
        with pytest.raises(dmp.StoreError, match="not the store of a scan"):
            dmp.scan(SERIES, [10], store=store, overwrite=True)
    with pytest.raises(dmp.StoreError, match="reads its series from"):
        dmp.scan(tmp_path / "scan.zarr/10/series.npy", [20], store=tmp_path / "scan.zarr", overwrite=True)
    with pytest.raises(dmp.StoreError, match="no scan at"):
        dmp.Scan.open(tmp_path / "nothing")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("windows", [[], 10, "2h", [10, 2], [10, 201], [10, 2.5]])
def test_bad_windows_are_refused_before_anything_is_written(store, windows):
    with pytest.raises(dmp.InputError, match="window"):
        dmp.scan(SERIES, windows, store=store)
    assert not store.exists()
