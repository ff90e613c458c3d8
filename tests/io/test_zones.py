"""A time zone comes back from a profile, a store and a stream, whichever library it came from."""

import shutil
import time
from datetime import timedelta, timezone
from pathlib import Path
from zoneinfo import TZPATH, ZoneInfo

import pandas as pd
import pytest
from dateutil import tz

import dmp
from dmp.cli import main
from tests.support import walk

FILE = next(path for folder in TZPATH if (path := Path(folder, "America/New_York")).exists())
INSTANTS = pd.date_range("2024-03-01", periods=40, freq="D", tz="UTC")


def from_file():
    with FILE.open("rb") as file:
        return ZoneInfo.from_file(file)


ZONES = {
    "dateutil": lambda: "dateutil/Europe/Berlin",
    "copied file": lambda: tz.tzfile(shutil.copy(FILE, "copy")),
    "no key": from_file,
    "local": tz.tzlocal,
    "utc": tz.tzutc,
    "offset": lambda: tz.tzoffset("ACST", 34200),
    "seconds": lambda: timezone(-timedelta(seconds=3630)),
}


@pytest.fixture(autouse=True)
def _in_sydney(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setenv("TZ", "Australia/Sydney")
        time.tzset()
        yield
    time.tzset()


def spelled(times):
    return [each.isoformat() for each in times]


@pytest.mark.parametrize("name", ZONES)
def test_clocks_show_the_same_after_a_store(name, store):
    times = INSTANTS.tz_convert(ZONES[name]())
    dmp.join(pd.Series(walk(40), times), 3, store=store)
    stored, expected = dmp.open(store), spelled(times)
    assert spelled(stored.to_pandas().index) == expected[:38]
    (motif,) = stored.motifs(1)
    assert spelled([motif.time, motif.neighbor_time]) == [expected[motif.row], expected[motif.neighbor]]
    with pytest.raises(SystemExit):
        main(["export", str(store), "--out", "a.csv"])
    assert pd.read_csv("a.csv")["time"].str.replace(" ", "T").tolist() == expected[:38]


@pytest.mark.parametrize(
    "given",
    [
        lambda times: {"series": walk(40), "time": list(times)},
        lambda times: {"series": walk(40), "time": times.to_pydatetime()},
        lambda times: {"series": walk(40), "time": (times[0].to_pydatetime(), "1d")},
        lambda times: {"series": pd.DataFrame({"t": times.astype(object), "v": walk(40)})},
        lambda times: {"series": pd.Series(walk(40), times).to_xarray()},
    ],
)
def test_a_zone_is_kept_however_its_dates_are_held(given):
    profile = dmp.join(**given(INSTANTS.tz_convert("dateutil/Europe/Berlin")), window=3)
    assert str(profile.to_pandas().index.tz) == "Europe/Berlin"


def test_a_stream_of_single_points_keeps_its_zone():
    times, stream = INSTANTS.tz_convert("dateutil/Europe/Berlin"), dmp.Stream(3)
    for value, when in zip(walk(40), times, strict=True):
        update = stream.append(value, time=when)
    assert spelled(update.time) == spelled(times[37:38])


def test_rules_that_no_known_zone_has_are_not_dropped_silently():
    Path("odd").write_bytes(FILE.read_bytes().replace((-18000).to_bytes(4, signed=True), bytes(4)))
    with pytest.warns(dmp.DataWarning, match="shown in UTC"):
        dmp.join(walk(40), 3, time=INSTANTS.tz_convert(tz.tzfile("odd")))
