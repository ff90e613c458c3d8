"""Recordings and findings, from the command line alone."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.findings.series import plant
from tests.io.test_instruments import write_edf, write_matlab, write_miniseed
from tests.oracle import Oracle
from tests.support import wait_until

DMP = [sys.executable, "-m", "dmp"]


def test_a_folder_of_days_with_outages(run):
    whole = plant(24 * 9)["heat"].set_axis(pd.date_range("2025-03-01", periods=24 * 9, freq="h", name="time"))
    kept = whole.drop(whole.index[[30, 31, *range(90, 125)]])
    Path("logs").mkdir()
    for day, part in kept.groupby(kept.index.date):
        part.to_csv(f"logs/{day}.csv")
    result = run("join logs --window 6h --gaps break --mask 2025-03-08..2025-03-08T02:00 --out p.zarr --json")
    assert (result.json["parameters"]["gaps"], result.err) == ("break", "")
    spans = kept.index[5:] - kept.index[:-5] > pd.Timedelta("5h")
    profile = dmp.open("p.zarr")
    Oracle(
        kept.mask((kept.index >= "2025-03-08") & (kept.index < "2025-03-08 02:00")), 6, invalid=spans
    ).check(profile.distance, profile.index)
    assert "--gaps break" in run("join --window 6", *sorted(Path("logs").iterdir())).err


def test_a_long_table_names_its_odd_machine(run):
    random = np.random.default_rng(0)
    values = np.sin(np.arange(150)[:, None] / 4 + random.uniform(0, 6, 200)) + random.normal(
        0, 0.1, (150, 200)
    )
    values[:, 137] = np.sign(values[:, 137])
    names = np.tile([f"=T{at}" for at in range(200)], 150)
    times = pd.date_range("2025", periods=150, freq="min").repeat(200)
    pd.DataFrame({"time": times, "machine": names, "x": values.ravel()}).to_csv("fleet.csv", index=False)
    found = run("compare fleet.csv --by machine --window 30min --json --plot fleet.html").json
    assert (found["outliers"][0]["member"], np.shape(found["distances"])) == ("=T137", (200, 200))
    assert "=T137" in run("compare fleet.csv --by machine --window 30 --count 1").out
    assert (
        run("join fleet.csv --by machine --across -w 30 -o p.zarr --json").json["discords"][0]["member"]
        == "=T137"
    )
    lines = pd.read_csv(io.StringIO(run("export p.zarr --out -").out))
    assert (lines["member"][151], lines["member"][:121].nunique()) == ("'=T1", 1)
    assert (lines["member"] != lines["neighbor_member"]).all()


@pytest.mark.parametrize("write", [write_edf, write_miniseed, write_matlab])
def test_an_instruments_file_with_a_window_in_seconds(run, write, tmp_path):
    path, column, *_ = write(tmp_path)
    assert run("join --window 0.5s --json --column", column, path).json["window"] == 128


def test_standard_input(walk):
    text = "\n".join(map(str, walk))
    done = subprocess.run(
        [*DMP, "join", "-", "-w", "8", "--json", "--dimensions", "1"],
        input=text,
        capture_output=True,
        text=True,
    )
    assert json.loads(done.stdout)["discords"][0]["row"] == dmp.join(walk, 8).discords(1)[0].row


def test_anomalies_regimes_and_search(run, walk):
    frame = plant(1500)
    frame.iloc[700:730, 2] += 4
    frame.to_csv("plant.csv")
    found = run("anomalies plant.csv --json --plot a.html").json
    assert (found["columns"], [each["dimensions"] for each in found["anomalies"]]) == (
        list(frame),
        [["heat"]],
    )
    assert found["anomalies"][0]["time"] == frame.index[found["anomalies"][0]["start"]].isoformat()
    assert "heat" in run("anomalies plant.csv --reference plant.csv --count 0").out
    assert run("anomalies plant.csv --plot a.csv").code == 2
    np.save("two.npy", np.r_[np.sin(np.arange(900) / 4), np.arange(900) % 20 / 9] + walk.repeat(6) * 1e-3)
    assert [
        round(each["start"], -2) for each in run("regimes two.npy --json --plot r.html").json["regimes"]
    ] == [0, 900]
    np.save("query.npy", walk[40:60])
    assert run("search query.npy walk.npy --json --plot s.html").json["matches"][0]["row"] == 40
    assert all(Path(f"{name}.html").stat().st_size > 10**5 for name in "ars")


@pytest.mark.slow
def test_watch_killed_and_restarted_gives_the_alerts_of_an_undisturbed_run(run, data):
    pump = pd.read_csv(data / "files/skab_valve1_0.csv", sep=";").iloc[:, :9]
    pump[:400].to_csv("normal.csv", sep=";", index=False)
    pump[400:].to_csv("whole.csv", sep=";", index=False)
    expected = run("watch whole.csv --reference normal.csv").out.splitlines()
    alerts = list(map(json.loads, expected))
    assert alerts
    assert all(set() < set(each["dimensions"]) <= set(pump) for each in alerts)
    middle = alerts[0]["stop"] + 20
    pump[400 : 400 + middle].to_csv("live.csv", sep=";", index=False)
    command = [*DMP, "watch", "live.csv", "--reference", "normal.csv", "--out", "w.zarr"]
    with subprocess.Popen([*command, "--follow"], stdout=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()
        wait_until(
            lambda: json.loads(Path("w.zarr/zarr.json").read_text())["attributes"]["dmp"]["monitor"]["state"][
                "points"
            ]
        )
        process.kill()
    Path("whole.csv").replace("live.csv")
    assert [first.strip(), *run(" ".join(command[3:])).out.splitlines()] == expected
