"""`dmp motifs`, `dmp discords` and `dmp pairs`."""

import io
from pathlib import Path

import pandas as pd
import pytest

from tests.analysis import naive
from tests.oracle import Oracle


def test_motifs_are_those_of_brute_force(run, walk):
    found = run("motifs walk.npy --window 20 --count 3 --json --plot motifs.html").json["motifs"]
    assert [(each["row"], each["neighbor"]) for each in found] == naive.Pairs(walk, 20).greedy(3)
    assert "M3" in Path("motifs.html").read_text("utf-8")
    assert "3 exact motifs" in run("motifs walk.npy --window 20 --count 3").out


@pytest.mark.parametrize("windows", ["10:30:10", "10,20,30"])
def test_the_top_discord_of_several_lengths(run, walk, windows):
    (found,) = run(f"discords walk.npy --window {windows} --count 1 --json").json["discords"]
    oracles = {window: Oracle(walk, window) for window in (10, 20, 30)}
    scores = {(m, row): each.row(row).min() / m**0.5 for m, each in oracles.items() for row in range(301 - m)}
    assert (found["window"], found["row"]) == max(scores, key=scores.get)


def test_pairs_as_csv_json_and_parquet(run, walk):
    words = "pairs walk.npy --window 20 --max-distance 2"
    table = pd.read_csv(io.StringIO(run(words).out))
    assert tuple(table.loc[table.distance.idxmin()][:2]) == naive.Pairs(walk, 20).greedy(1)[0]
    pd.testing.assert_frame_equal(pd.DataFrame(run(f"{words} --json").json["pairs"]), table)
    assert run(f"{words} --out pairs.parquet").out == ""
    assert len(pd.read_parquet("pairs.parquet")) == len(table)


@pytest.mark.parametrize("windows", ["30:10", "10:30:0", "ten", "10:400:100"])
def test_bad_windows_exit_2(run, windows):
    result = run(f"discords walk.npy --window {windows}")
    assert (result.code, result.err.count("\n")) == (2, 1)
