"""`dmp.scan`: the profiles of one series at many windows (Madrid and others, "Matrix Profile XX", 2019)."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dmp.analysis.lengths import Found, motifs_of_lengths, size_for
from dmp.analysis.options import distance_limit
from dmp.analysis.verify import Searches, verified_discords
from dmp.api import join as jobs
from dmp.api.explorer import Explorer
from dmp.api.matches import marks_of
from dmp.api.plan import check_memory, plan_for, store_fault
from dmp.api.profile import Profile
from dmp.api.reading import Reading
from dmp.api.records import Match
from dmp.api.request import Store, request
from dmp.api.watching import as_one_job
from dmp.api.windows import requests_by_window
from dmp.arguments import whole_number
from dmp.errors import InputError, StoreError
from dmp.io import Length, Series, is_duration

if TYPE_CHECKING:
    from os import PathLike

    import xarray as xr
    from bokeh.models import Column

    from dmp.store.folder import Folder


class Scan(Mapping[int, Profile]):
    """A pan matrix profile: a `Profile` for each window, by ascending window in points."""

    def __init__(self, profiles: Mapping[int, Profile]) -> None:
        self._profiles = dict(sorted(profiles.items()))

    @classmethod
    def open(cls, store: Store, *, partial: bool = False) -> Self:
        """Open a stored scan. With `partial=True`, an unfinished one gives the windows that are done."""
        from dmp.store.header import read_header
        from dmp.store.location import folder_at
        from dmp.store.scans import member, of_one_scan, read_windows

        folder = folder_at(store)
        headers = {window: read_header(folder_at(member(folder, window))) for window in read_windows(folder)}
        if not headers:
            raise StoreError(f"There is no scan at {folder}.")
        done = {window: header for window, header in headers.items() if header and header.state == "complete"}
        if len(done) < len(headers) and not partial:
            raise StoreError(
                f"The scan in {folder} has finished {len(done)} of its {len(headers)} windows; "
                "run it again, or open it with partial=True."
            )
        if not of_one_scan(list(done.values())):
            raise StoreError(
                f"The scan in {folder} was partly overwritten; run it again with overwrite=True."
            )
        return cls({window: jobs.open(member(folder, window)) for window in done})

    def __getitem__(self, window: Length) -> Profile:
        """By a count of points, or by a duration."""
        for profile in list(self._profiles.values())[: is_duration(window)]:
            with suppress(InputError):
                window = profile._reading.clock.points("The window", window)
        return self._profiles[window]  # type: ignore[index]

    def __iter__(self) -> Iterator[int]:
        return iter(self._profiles)

    def __len__(self) -> int:
        return len(self._profiles)

    def __repr__(self) -> str:
        return f"<dmp.Scan: windows {list(self)}>"

    def motifs(
        self,
        count: int = 10,
        *,
        max_distance: float | None = None,
        separation: Length | None = None,
        dimensions: int | None = None,
    ) -> list[Match]:
        """The nearest pairs of any of its windows, by distance over √window. By default, none overlap."""
        limit = distance_limit(max_distance)
        choose = partial(motifs_of_lengths, limit=lambda _: limit)
        return self._best(choose, Reading.matches, count, separation, dimensions)

    def discords(
        self, count: int = 10, *, separation: Length | None = None, dimensions: int | None = None
    ) -> list[Match]:
        """The oddest stretches of any of its windows, by distance over √window. By default, none overlap."""
        choose = partial(verified_discords, searches=Searches())
        return self._best(choose, Reading.discords, count, separation, dimensions)

    def plot(
        self, count: int = 3, *, title: str = "Scan", out: "str | PathLike[str] | None" = None
    ) -> "Column":
        """A Bokeh page of the series over its distances at every window, with motifs and discords marked."""
        from dmp.plot.document import page_path
        from dmp.plot.pan import pan_page
        from dmp.plot.subject import Subject

        if not self:
            raise InputError("The scan has finished no window yet, so there is nothing to draw.")
        subjects = [Subject(each._join.rules, each._join.layout, each._arrays) for each in self.values()]
        path, metadata = page_path(out), subjects[0].layout.series
        marks = partial(marks_of, names=metadata.columns, dimensions=metadata.dimensions)
        motifs = marks(self.motifs(count), "M", paired=subjects[0].rules.self_join)
        return pan_page(subjects, [*motifs, *marks(self.discords(count), "D", paired=False)], title, path)

    def view(self, port: int = 0, *, title: str = "Scan", progress: bool | None = None) -> Explorer:
        """As `Profile.view`, with a choice of window."""
        if not self:
            raise InputError("The scan has finished no window yet, so there is nothing to show.")
        return Explorer(list(self.values()), port, title, progress)

    def _best(
        self,
        choose: Callable[..., list[Found]],
        record: Callable[..., list[Match]],
        count: int,
        separation: Length | None,
        dimensions: int | None,
    ) -> list[Match]:
        count, profiles = whole_number("count", count, 0), [each._joined() for each in self.values()]
        if not (profiles and count):
            return []
        apart, size = self[min(self)]._apart(separation), size_for(profiles, dimensions)
        return [
            record(self[window]._reading, [each])[0] for each, window in choose(profiles, count, apart, size)
        ]

    def to_xarray(self) -> "xr.Dataset":
        """`distance` and `index` by window and row, lazy when stored, padded with inf and -1.

        `scaled` is the distance over √window, which is comparable from one window to another.
        """
        import xarray as xr

        if not self:
            return xr.Dataset()
        whole = [profile.to_xarray() for profile in self.values()]
        rows, fills = whole[0].sizes["row"], {"distance": math.inf, "index": -1}
        pan = xr.Dataset(coords={"window": list(self)})
        for name, fill in fills.items():
            layers = [
                each[name].variable.pad(row=(0, rows - each.sizes["row"]), constant_values=fill)
                for each in whole
            ]
            pan[name] = xr.Variable.concat(layers, "window")
        pan["scaled"] = pan["distance"] / np.sqrt(pan["window"])
        return pan.assign_coords(whole[0]["distance"].coords)


def scan(
    series: Any,
    windows: Iterable[Any],
    *,
    store: Store | None = None,
    overwrite: bool = False,
    **keywords: Any,
) -> Scan:
    """Join a series at each of several windows, for when the length of its patterns is unknown.

    Windows run coarse to fine, so that an unfinished scan already spans their range.

    Args:
        windows: Counts of points, or durations.
        store: A path or fsspec URL. The same scan resumes there, and further windows are added to it.
        overwrite: Replace a scan of another series or with other keywords, and drop windows not asked for.
        keywords: Those of `join`.
    """
    asked = requests_by_window(series, windows, keywords)
    lengths, inputs = list(asked), asked[min(asked)].inputs
    if store is not None:
        request(inputs["series"], lengths[0], store=store, overwrite=overwrite, **keywords)

    def join(window: int, store: str | None = None) -> Profile:
        return jobs.join(inputs["series"], window, store=store, overwrite=overwrite, **keywords)

    as_one = as_one_job("Scan", "Window", len(lengths), keywords.get("progress"))
    if store is None:
        plans = [plan_for(each) for each in asked.values()]
        in_all = replace(plans[0], client_bytes=sum(plan.client_bytes for plan in plans))
        check_memory(in_all, runs_tiles_here=False)
        with as_one:
            return Scan({window: join(window) for window in lengths})
    from dmp.store.location import folder_at
    from dmp.store.scans import member

    folder = folder_at(store)
    if fault := store_fault(store, {member(folder, window): asked[window].join.layout for window in lengths}):
        raise StoreError(fault)
    if overwrite:
        _check_outside(inputs.values(), folder)
    with as_one:
        return Scan(_scan_into(folder, join, _coarse_to_fine(lengths), overwrite))


def _scan_into(
    folder: "Folder", join: Callable[..., Profile], windows: list[int], overwrite: bool
) -> dict[int, Profile]:
    from dmp.store.lease import Lease
    from dmp.store.scans import member, read_windows, write_windows

    read_windows(folder)  # Not even a lease goes into somebody else's folder.
    lease = Lease(folder)
    try:
        stored, profiles = read_windows(folder), {}
        if stored and not overwrite:
            # Its own store says whether this is the same scan, before the list is changed.
            profiles[stored[0]] = join(stored[0], store=member(folder, stored[0]))
        write_windows(lease.folder, listed := list(dict.fromkeys(stored + windows)))
        for window in windows if overwrite else listed[len(profiles) :]:
            profiles[window] = join(window, store=member(folder, window))
        if overwrite:
            for window in set(stored) - set(windows):
                lease.folder.delete(str(window))
            write_windows(lease.folder, windows)
    finally:
        lease.release()
    return {window: profiles[window] for window in windows}


def _coarse_to_fine(windows: list[int]) -> list[int]:
    """The first, the middle, the quarters, the eighths and so on."""
    return [windows[at] for at in sorted(range(len(windows)), key=lambda at: -(at & -at or math.inf))]


def _check_outside(inputs: Iterable[Series], folder: "Folder") -> None:
    from dmp.store.location import contains

    if any(contains(folder, path) for series in inputs for path in series.paths):
        raise StoreError(f"The scan reads its series from {folder}, so it cannot overwrite that store.")
