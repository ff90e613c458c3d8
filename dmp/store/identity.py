"""Whether a store holds the job that is asked for. Values and parameters decide; names and times do not."""

from collections.abc import Container, Iterator, Mapping
from typing import Any, NoReturn

from dmp.errors import StoreError
from dmp.model.layout import BREAKS_OF, TIME_OF
from dmp.model.parameters import defining
from dmp.store.folder import Folder
from dmp.store.header import Header


def check_same_job(folder: Folder, stored: Header, wanted: Header) -> None:
    """The remedies come safest first. A stream may be the only copy of its points, so none replaces it."""
    remedy = "choose another store" + (
        "" if stored.state == "stream" else ", or replace it with overwrite=True"
    )
    if _values(stored, "series") != _values(wanted, "series"):
        if stored.layout.series.points == wanted.layout.series.points:
            _check_same_cleaning(folder, stored, wanted, remedy)
        ours, theirs = stored.layout.series, wanted.layout.series
        if ours.columns and ours.columns != theirs.columns and ours.points == theirs.points:
            remedy = f"choose its columns {list(ours.columns)} with columns=, or {remedy}"
        elif (
            ours.points < theirs.points
            and stored.parameters["engine"] == "exact"
            and not stored.layout.against
        ):
            remedy = f"to extend it, begin with its points and give its keywords; otherwise {remedy}"
        _refuse(folder, "on another series", remedy)
    if _values(stored, "against") != _values(wanted, "against"):
        if not wanted.layout.against:
            remedy = "give that series with against= to go on with it, or choose another store"
        _refuse(folder, "against another series" if stored.layout.against else "a self-join", remedy)
    if stored.layout.window != wanted.layout.window:  # Unlike a keyword, it cannot have been left out.
        _refuse(folder, next(_other_parameters(stored, wanted.parameters)), remedy)
    check_same_parameters(folder, stored, wanted.parameters)


def _check_same_cleaning(folder: Folder, stored: Header, wanted: Header, remedy: str) -> None:
    """These would pass for other values."""
    check_same_parameters(folder, stored, wanted.parameters, ("gaps", "fill"))
    if _bounds(stored, "series") != _bounds(wanted, "series"):
        _refuse(folder, "on other members", f"give the same by= to go on with it; otherwise {remedy}")
    if "mask" in {*stored.parameters, *wanted.parameters}:
        _refuse(folder, "on another series or with another mask", remedy)


def check_same_parameters(
    folder: Folder, stored: Header, wanted: Mapping[str, Any], only: Container[str] | None = None
) -> None:
    if differences := ", ".join(_other_parameters(stored, wanted, only)):
        _refuse(folder, differences, "give the stored keywords to go on with it, or choose another store")


def _refuse(folder: Folder, difference: str, remedy: str) -> NoReturn:
    raise StoreError(f"The store {folder} holds another job, {difference}; {remedy}.")


def is_identical(stored: Header, wanted: Header) -> bool:
    """Whether starting afresh would write the same store again: the same job, times, names and tile."""
    return all(
        getattr(stored, key) == getattr(wanted, key) for key in ("parameters", "layout", "fingerprints")
    )


def label_warnings(folder: Folder, stored: Header, wanted: Header) -> Iterator[str]:
    if _labels(stored) != _labels(wanted):
        yield (
            f"The store {folder} holds the same values with other times or names, which are kept; "
            "to have the new ones, choose another store."
        )


def _other_parameters(
    stored: Header, wanted: Mapping[str, Any], only: Container[str] | None = None
) -> Iterator[str]:
    known = defining(stored.parameters)
    for name, value in defining(wanted).items():
        # One that it lacks belongs to another engine.
        if known.get(name, value) != value and (only is None or name in only):
            yield f"with {name}={known[name]!r} and not {value!r}"


def _values(header: Header, name: str) -> object:
    """All that decides a series' valid windows."""
    if not (metadata := header.layout.metadata.get(name)):
        return None
    fingerprints = header.fingerprints[name], header.fingerprints.get(BREAKS_OF[name])
    return metadata.points, metadata.dimensions, metadata.ndim, fingerprints, _bounds(header, name)


def _bounds(header: Header, name: str) -> list[int] | None:
    members = header.layout.metadata[name].members
    return members.bounds.tolist() if members else None


def _labels(header: Header) -> object:
    return header.layout.metadata, [header.fingerprints.get(name) for name in TIME_OF.values()]
