import numpy as np
import pandas as pd
import pytest

import dmp
from tests.support import walk


def test_a_stored_profile_names_dimensions_and_times(tmp_path):
    random = np.random.default_rng(0)
    times = pd.date_range("2024-03-31", periods=400, freq="min", tz="Europe/Berlin")
    table = pd.DataFrame(random.normal(size=(400, 8)), times, list("abcdefgh")).assign(a=1.0)
    table.iloc[300:340, [1, 4, 6]] = table.iloc[50:90, [1, 4, 6]].to_numpy() + random.normal(0, 0.02, (40, 3))
    with pytest.warns(dmp.DataWarning, match="'a' is constant"):
        dmp.join(table, "40min", store=tmp_path / "p.zarr", engine=dmp.Exact(tile=128))
    profile = dmp.open(tmp_path / "p.zarr")
    (motif,) = profile.motifs(1)
    assert (motif.row, motif.neighbor, sorted(motif.dimensions)) == (50, 300, ["b", "e", "g"])
    assert (str(motif.time), str(motif.neighbor_time)) == (str(times[50]), str(times[300]))
    assert profile.subspace(50, 3) == ("a", *motif.dimensions)
    assert motif.distance == profile.distance[50, 3]
    assert profile.discords(1)[0].row == profile.distance[:, -1].argmax()


def test_a_flat_stretch_is_neither_motif_nor_discord():
    series = np.random.default_rng(0).normal(size=400)
    series[100:200] = 3
    with pytest.warns(dmp.DataWarning, match="Flat windows"):
        profile = dmp.join(series, 40, neighbors=2)
    found = profile.motifs(50, separation=1) + profile.discords(400, separation=1)
    assert {each.row for each in found} == set(range(361)) - set(range(100, 161))


@pytest.mark.parametrize("worst_first", [False, True])
def test_motifs_of_a_server_lie_in_dimensions_that_vary(data, worst_first):
    series = np.load(data / "multi/smd_machine-2-1.npy")[:2500]
    with pytest.warns(dmp.DataWarning):
        found = dmp.join(series, 100, worst_first=worst_first).motifs(3)
    assert len(found) == 3
    for motif in found:
        assert np.ptp(series[motif.row : motif.row + 100, motif.dimensions], axis=0).any()
        assert not {7, 26, 28, 36, 37} & set(motif.dimensions)


def test_every_count_has_a_default_and_rows_are_a_slice_or_a_pair():
    profile = dmp.join(np.append(np.sin(np.arange(300)), walk(300)), 10, sides=True)
    assert [len(find()) for find in (profile.motifs, profile.discords, profile.regimes, profile.chains)] == [
        10,
        10,
        2,
        1,
    ]
    for rows in ((100, 500), slice(100, -91)):
        assert "Rows 100 to 499 are shown" in profile.plot(0, rows=rows).children[0].text
    with pytest.raises(dmp.InputError, match="at least one"):
        profile.plot(rows=slice(5, 5))
