import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.oracle import Oracle


@pytest.fixture
def plant():
    """plant.csv, with three sensors read every half hour."""
    values = np.random.default_rng(1).normal(size=(120, 3)).cumsum(axis=0)
    times = pd.date_range("2024-01-01", periods=120, freq="30min", name="when")
    pd.DataFrame(values, times, ["flow", "[bold]:cat:[/x]", "\x1b[2J"]).to_csv("plant.csv")
    return values


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("", {}),
        ("--exclusion 0 --history 40", {"exclusion": 0, "history": 40}),
        ("--neighbors 3 --tile 64 --device cpu", {"neighbors": 3}),
        ("--no-normalize", {"normalize": False}),
    ],
)
def test_join_stores_what_its_options_ask(run, walk, options, keywords):
    assert run(f"join walk.npy --window 16 --out p.zarr {options}").code == 0
    profile = dmp.open("p.zarr")
    Oracle(walk, 16, **keywords).check(profile.distance, profile.index)


def test_options_that_leave_this_answer_alone_are_recorded(run):
    parameters = run("join walk.npy -w 16 --sides --flat missing --precision fp32 --json").json["parameters"]
    assert (parameters["sides"], parameters["flat"], parameters["precision"]) == (True, "missing", "fp32")


def test_against(run, walk):
    np.savetxt("query.txt", walk[100:116])
    (motif,) = run("join query.txt -w 16 --against walk.npy --json").json["motifs"]
    assert (motif["row"], motif["neighbor"], motif["distance"]) == (0, 100, 0)


@pytest.mark.parametrize("included", ["flow", "1"])
def test_several_dimensions(run, plant, included):
    words = f"join plant.csv -w 4h --column 3 --column flow --include {included} --worst-first -o p.zarr"
    result = run(words, "--dimensions", 1, "--json").json
    profile = dmp.open("p.zarr")
    Oracle(plant[:, [2, 0]], 8, include=[1], worst_first=True).check(profile.distance, profile.index)
    assert result["discords"][0]["dimensions"] == ["flow"]
    assert result["discords"][0]["distance"] == profile.distance[:, 0].max()


def test_names_from_a_file_stay_text(run, plant):
    out = run("join plant.csv -w 8 --column 2 --column 3 --dimensions 2").out
    assert "[bold]:cat:[/x]" in out
    assert r"\x1b[2J" in out
    assert "\x1b" not in out


def test_show_and_resume_print_what_join_did(run, plant):
    joined = run("join plant.csv -w 4h --column flow --out p.zarr --count 2")
    assert joined.err == ""
    assert run("show p.zarr --count 2") == run("resume p.zarr --count 2") == joined
    shown = run("show p.zarr --json --count 2").json
    assert [shown[key] for key in ("window", "rows", "columns", "complete")] == [8, 113, ["flow"], True]
    assert len(shown["motifs"]) == len(shown["discords"]) == 2
    for found in shown["motifs"] + shown["discords"]:
        time = pd.Timestamp("2024-01-01") + pd.Timedelta(minutes=30 * found["row"])
        assert found["time"] == time.isoformat()
        other = time + pd.Timedelta(minutes=30 * (found["neighbor"] - found["row"]))
        assert found["neighbor_time"] == other.isoformat()
        cells = [found["row"], time, found["neighbor"], other, f"{found['distance']:.6g}"]
        assert re.search(" +".join(map(str, cells)), joined.out)


def test_a_narrow_terminal_cuts_no_date(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    out = run("join walk.npy -w 16 --start 2024-01-01T00:00+02:00 --step 1s --count 1").out
    assert len(re.findall(r"2024-01-01 00:0\d:\d\d\+02:00", out)) == 4


def test_the_five_events_of_the_taxi_series_are_among_its_ten_discords(run, data):
    assert run("join --window 1d --out taxi.zarr", data / "files/nyc_taxi.csv").code == 0
    table = run("show taxi.zarr").out.partition("Discords")[2]
    starts = pd.to_datetime(re.findall(r"^ *\d+ +(\S+ \S+)", table, re.MULTILINE))
    events = json.loads((data / "expected/nab_windows.json").read_text())["realKnownCause/nyc_taxi.csv"]
    assert len(starts) == 10
    assert [((starts >= first) & (starts <= last)).any() for first, last in events] == [True] * 5


def test_times_from_a_start_and_a_step(run):
    dated = run("join walk.npy -w 16s --start 2024-01-01T00:00Z --step 1s --json").json["discords"][0]
    assert dated["time"] == f"2024-01-01T00:{dated['row'] // 60:02}:{dated['row'] % 60:02}+00:00"
    counted = run("join walk.npy -w 16 --start 10 --step 0.5 --json").json["discords"][0]
    assert counted["time"] == 10 + dated["row"] / 2


@pytest.mark.parametrize("time", ["inf", ""])
def test_json_has_null_for_a_time_that_is_no_number(run, walk, time):
    Path("t.csv").write_text("t,v\n" + "".join(f"{time},{value}\n" for value in walk))
    assert run("join t.csv -w 16 --time t --json").json["motifs"][0]["time"] is None


def test_warnings_go_to_standard_error_and_name_options(run):
    series = np.random.default_rng(0).normal(size=400)
    series[100:200] = 0
    np.save("gap.npy", series)
    result = run("join gap.npy -w 50 --json")
    assert result.json["motifs"]
    assert re.fullmatch(r"Warning: Flat windows .* --flat missing\.\n", result.err)


def test_a_profile_with_no_match_says_so(run):
    result = run("join walk.npy -w 290")
    assert (result.code, result.out.count("None.")) == (0, 2)
    assert result.err.startswith("Warning: No window has a match")


def test_plan_writes_nothing(run):
    result = run("plan walk.npy -w 16 --tile 64 --out p.zarr")
    assert result.out == f"{dmp.plan('walk.npy', 16, engine=dmp.Exact(tile=64), store='p.zarr')}\n"
    assert not Path("p.zarr").exists()


def test_another_job_needs_overwrite(run):
    run("join walk.npy -w 16 --out p.zarr")
    refused = run("join walk.npy -w 20 --out p.zarr")
    assert (refused.code, dmp.open("p.zarr").window) == (2, 16)
    assert "with --overwrite" in refused.err
    assert run("join walk.npy -w 20 --out p.zarr --overwrite --json").json["window"] == 20


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("join absent.csv -w 8", "There is no file"),
        ("join walk.npy -w 2", "at least 3"),
        ("join walk.npy -w 2.5", "not 2.5"),
        ("join walk.npy -w 301", "longer than the series"),
        ("join walk.npy -w 2h", "name them with --time"),
        ("join walk.npy -w 8 --step 1s", "both --start and --step"),
        ("join walk.npy -w 8 --dimensions 2", "the series has 1"),
        ("join walk.npy -w 8 --precision fp8", "'fp64' or 'fp32'"),
        ("join walk.npy -w 8 --against walk.npy --sides", "only to a self-join"),
        ("join walk.npy -w 8 --scheduler tcp://127.0.0.1:1", "not both"),
        ("join plant.csv -w 8", "choose one or more with --column,"),
        ("join plant.csv -w 8 --column nope", "no column 'nope'"),
        ("resume absent.zarr", "no dmp store"),
        ("resume .", "not a dmp store"),
    ],
)
def test_bad_input_gets_one_line_before_any_cluster_starts(run, plant, monkeypatch, words, message):
    monkeypatch.setattr("distributed.LocalCluster", lambda **_: pytest.fail("A cluster was started."))
    code, out, err = run(f"{words} --workers 2")
    assert (code, out) == (2, "")
    assert re.fullmatch(rf"Error: .*{re.escape(message)}.*\n", err)


def test_a_running_scheduler(run, client):
    alone = run("join walk.npy -w 16 --tile 64")
    assert run("join walk.npy -w 16 --tile 64 --scheduler", client.scheduler.address) == alone
    assert client.cluster.scheduler.n_tasks > 10


@pytest.mark.parametrize("address", ["127.0.0.1", "tpc://127.0.0.1:1", "127.0.0.1:port"])
def test_a_malformed_address_is_bad_input(run, address):
    code, _, err = run("join walk.npy -w 16 --scheduler", address)
    assert code == 2
    assert "is not a scheduler's address" in err


def test_demo_finds_what_it_planted(run):
    places = re.findall(r"planted at (.+), found at (.+) \(", run("demo").out)
    assert places == [("3000 and 16000", "3000 and 16000"), ("9500", "9500")]


def test_version(run):
    assert run("--version") == (0, f"dmp {dmp.__version__}\n", "")


def test_the_published_motif_of_the_steam_generator(run, data):
    (motif,) = run("join -w 640 --column 8 --count 1 --json", data / "files/steamgen.dat").json["motifs"]
    assert (motif["row"], motif["neighbor"], round(motif["distance"], 5)) == (643, 8724, 5.49162)


def test_a_pipe_is_read_once(run, walk):
    reader, writer = os.pipe()
    with open(writer, "w") as pipe:  # noqa: PTH123
        np.savetxt(pipe, walk)
    piped = run(f"join /dev/fd/{reader} -w 16 --dimensions 1 --json")
    os.close(reader)
    assert piped.json == run("join walk.npy -w 16 --json").json


def test_a_number_that_names_a_column_is_included_by_name(run, plant):
    pd.DataFrame(plant, columns=["1", "2", "3"]).to_csv("numbered.csv", index_label="t")
    result = run("join numbered.csv -w 8 --time t --column all --include 1 --json").json
    assert result["parameters"]["include"] == [0]


def test_a_path_that_looks_like_a_keyword_is_told_as_it_is(run):
    assert "/time=2024/columns=3.csv." in run("join time=2024/columns=3.csv -w 8").err
