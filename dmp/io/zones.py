"""Time zones. Dates are kept in UTC beside the name of their zone, which a store can hold."""

import os
import re
import warnings
import zoneinfo
from contextlib import suppress
from datetime import datetime, timezone, tzinfo
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from dmp.errors import DataWarning

if TYPE_CHECKING:
    import pandas as pd


def in_zone(times: Any, zone: str | None) -> "pd.Index[Any]":
    """Stored times as users see them. With a `zone` they are dates in UTC."""
    import pandas as pd

    index: pd.Index[Any] = pd.Index(times)
    if not zone:
        return index
    # pandas would drop the seconds of an offset.
    offset = re.fullmatch(r"UTC([-+][\d:.]+)", zone)
    shown = datetime.strptime(offset[1], "%z").tzinfo if offset else zone
    return pd.DatetimeIndex(index).tz_localize("UTC").tz_convert(shown)


def zone_name(zone: tzinfo | None) -> str | None:
    """A name that means the same on any machine, such as 'Europe/Berlin' or 'UTC+02:00'."""
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo's and pytz's.
        return str(name)
    if (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    if name := _name_of_file(zone) or _zone_with(_clock_readings(zone)):
        return name
    problem = f"The time zone {zone!r} is not in the tz database, so times are shown in UTC."
    warnings.warn(problem, DataWarning, stacklevel=2)
    return "UTC"


def _name_of_file(zone: tzinfo) -> str | None:
    """dateutil's zones tell only which file they were read from, or that they are this machine's."""
    is_local = repr(zone) == "tzlocal()"
    file = os.environ.get("TZ", "/etc/localtime") if is_local else getattr(zone, "_filename", "")
    names = (path.rpartition("zoneinfo/")[2] for path in (file, os.path.realpath(file)))
    return next((name for name in names if name in _known_names()), None)


@cache
def _known_names() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime"}


@lru_cache(8)
def _zone_with(readings: bytes) -> str | None:
    for name in sorted(_known_names()):
        with suppress(KeyError):  # pandas 2 knows only the zones of pytz.
            if _clock_readings(name) == readings:
                return name
    return None


def _clock_readings(zone: tzinfo | str) -> bytes:
    """What a zone's clocks show at instants a few days apart, which tells zones with other rules apart."""
    import pandas as pd

    instants = pd.date_range("1970", "2037", freq="101h", tz="UTC")
    return instants.tz_convert(zone).tz_localize(None).to_numpy().tobytes()
