"""Whether a store holds the job that is asked for. Values and parameters decide; names and times do not."""

from collections.abc import Iterator, Mapping
from typing import Any

from dmp.errors import StoreError
from dmp.store.folder import Folder
from dmp.store.header import Header
from dmp.store.layout import TIME_OF


def check_same_job(folder: Folder, held: Header, wanted: Header) -> None:
    _refuse_any(folder, _differences(held, wanted))


def check_same_parameters(folder: Folder, held: Header, wanted: Mapping[str, Any]) -> None:
    _refuse_any(folder, _other_parameters(held, wanted))


def _refuse_any(folder: Folder, differences: Iterator[str]) -> None:
    if difference := next(differences, None):
        raise StoreError(
            f"The store {folder} holds another job, {difference}; "
            "choose another store, or replace it with overwrite=True."
        )


def is_identical(held: Header, wanted: Header) -> bool:
    """Whether starting afresh would write the same store again: the same job, times, names and tile."""
    return all(getattr(held, key) == getattr(wanted, key) for key in ("parameters", "layout", "fingerprints"))


def label_warnings(folder: Folder, held: Header, wanted: Header) -> Iterator[str]:
    if _labels(held) != _labels(wanted):
        yield (
            f"The store {folder} holds the same values with other times or column names, which are kept; "
            "replace them with overwrite=True."
        )


def _differences(held: Header, wanted: Header) -> Iterator[str]:
    if _values(held, "series") != _values(wanted, "series"):
        yield "on another series"
    if _values(held, "against") != _values(wanted, "against"):
        yield "against another series" if held.layout.against else "a self-join"
    yield from _other_parameters(held, wanted.parameters)


def _other_parameters(held: Header, wanted: Mapping[str, Any]) -> Iterator[str]:
    for name, value in wanted.items():
        if held.parameters.get(name) != value:
            yield f"with {name}={held.parameters.get(name)!r} and not {value!r}"


def _values(header: Header, name: str) -> object:
    outline = header.layout.outlines.get(name)
    return outline and (outline.points, outline.dimensions, outline.ndim, header.fingerprints[name])


def _labels(header: Header) -> object:
    return header.layout.outlines, [header.fingerprints.get(name) for name in TIME_OF.values()]
