"""`Profile.view`: the server of the explorer, and the profiles behind it."""

import atexit
from collections.abc import Sequence
from contextlib import ExitStack
from html import escape
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Self

from dmp.api import join as jobs
from dmp.api.profile import Profile
from dmp.api.watching import show
from dmp.concurrency import DaemonPool
from dmp.errors import InputError, StoreError
from dmp.progress import Tracker

if TYPE_CHECKING:
    from dmp.api.listings import Listings

# A store is looked at no more often than this, nor for more than this share of the time.
POLL_SECONDS, POLL_SHARE = 2.0, 0.1
# A listing that is no longer wanted runs to its end, so there are threads to spare.
THREADS = 4


class Explorer:
    """A page at `url`, which is served until it is closed or the process ends. A notebook shows it."""

    def __init__(self, profiles: Sequence[Profile], port: int, title: str, progress: bool | None) -> None:
        from dmp.plot.explorer.page import ExplorerPage
        from dmp.plot.server import serving

        if not profiles[0].rows:
            raise InputError("The profile has no rows yet, so there is nothing to show.")
        with ExitStack() as cleanup:
            pool = cleanup.enter_context(DaemonPool(THREADS))
            source = _Profiles(profiles, str(title), pool)
            # The port is taken first, so that one in use is refused at once.
            self.url = cleanup.enter_context(serving(lambda tab: ExplorerPage(source, pool, tab).root, port))
            source.read(source.windows[0], progress)
            self._cleanup = cleanup.pop_all()
        atexit.register(self.close)  # This also keeps it from the garbage collector.

    def close(self) -> None:
        atexit.unregister(self.close)
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<dmp.Explorer: {self.url}>"

    def _repr_html_(self) -> str:
        url = escape(self.url)
        return (
            f'<a href="{url}" target="_blank">{url}</a>'
            f'<iframe src="{url}" style="width: 100%; height: 860px; border: 0; background: white"></iframe>'
        )


class _Profiles:
    """The explorer's `Source`. A lone stored profile is read again whenever its store has changed."""

    def __init__(self, profiles: Sequence[Profile], title: str, pool: DaemonPool) -> None:
        self.title, self.windows, self.fault = title, [each.window for each in profiles], ""
        self._profiles, self._pool = dict(zip(self.windows, profiles, strict=True)), pool
        self._read: dict[int, Listings] = {}
        self._locks = {window: Lock() for window in self.windows}
        self._folder = getattr(profiles[0]._arrays, "folder", None) if len(profiles) == 1 else None
        self._version, self._due = 0, monotonic() + POLL_SECONDS
        self._state = self._stored_state(profiles[0]) if self._folder else None

    def version(self) -> int:
        if self._folder and monotonic() > self._due:
            self._due = float("inf")
            self._pool.submit(self._follow)
        return self._version

    def at(self, window: int) -> "Listings":
        return self.read(window, progress=False)

    def read(self, window: int, progress: bool | None) -> "Listings":
        with self._locks[window]:
            if window not in self._read:
                same = self._read.get(self.windows[0])
                self._read[window] = _listings(self._profiles[window], progress, same)
            return self._read[window]

    def _follow(self) -> None:
        started, fault = monotonic(), ""
        try:
            if (state := self._stored_state()) != self._state:
                profile = jobs.open(str(self._folder), partial=True)
                if _shape_of(profile) != _shape_of(self._profiles[self.windows[0]]):
                    raise StoreError("The store now holds another join; open it again.")
                self._read[profile.window], self._state = _listings(profile, False, None), state
                self._version += 1
        except Exception as error:  # The page says it, since no caller is left to.
            fault = str(error) or type(error).__name__
        finally:
            self._version += fault != self.fault
            self.fault = fault
            self._due = monotonic() + max(POLL_SECONDS, (monotonic() - started) / POLL_SHARE)

    def _stored_state(self, opened: Profile | None = None) -> object:
        """It changes with every commit. That of a profile `opened` earlier may be behind its store's."""
        from dmp.store.header import require_header
        from dmp.store.work import read_ledger

        assert self._folder
        header = opened._arrays.header if opened else require_header(self._folder)  # type: ignore[attr-defined]
        return header.id, header.state, header.appends, header.recall, read_ledger(self._folder)


def _shape_of(profile: Profile) -> object:
    """What a page is built for."""
    series = profile._join.layout.series
    return profile.window, series.dimensions, series.columns, series.time_dtype


def _listings(profile: Profile, progress: bool | None, same: "Listings | None") -> "Listings":
    from dmp.api.listings import Listings
    from dmp.api.plotting import caveats
    from dmp.plot.overview import Overview
    from dmp.plot.subject import Subject, describe

    join, reading = profile._join, profile._reading
    tracker = Tracker("Overview", describe(join.layout, join.rules), 0)
    show(tracker, progress)
    with tracker.until_end():
        tracker.begin("Reading", join.layout.series.points, cost=0)
        overview = Overview(
            Subject(join.rules, join.layout, profile._arrays), tracker.add, same.overview if same else None
        )
    return Listings(
        reading, overview, " ".join(caveats(reading.joined, profile.recall, complete=profile.complete))
    )
