"""The root attribute `dmp`, which says what job a store holds."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar
from uuid import uuid4

from dmp.errors import StoreError
from dmp.model.layout import Layout, SeriesMetadata
from dmp.model.members import Members
from dmp.model.parameters import OPTIONAL, with_defaults
from dmp.store.folder import Folder
from dmp.store.names import METADATA, WORK
from dmp.version import __version__

T = TypeVar("T")

FORMAT = 2
# The root attribute of a job's store, and of a scan's.
JOB, SCAN = "dmp", "dmp_scan"
_FORMAT_1_FIELDS = ("points", "dimensions", "ndim", "columns", "time_dtype", "time_zone")
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True)
class Header:
    """`id` is new each time a store is created or overwritten. `fingerprints` are by input array.

    `recall` is the engine's record, if it keeps one, once the job has been complete.
    A stream has committed so many `appends`. `top_pairs` spares it reading rows that have left memory.
    A running job that extends a shorter one has `known` rows, whose pairs with one another are in no tile.
    A stream with `fill` has `withheld` its last points, until it is known whether they are filled.
    That of a `monitor` has its reference's fingerprint, and how far its alerts have been given.
    """

    id: str
    state: Literal["running", "complete", "stream"]
    parameters: Mapping[str, Any]
    layout: Layout
    fingerprints: Mapping[str, str]
    findings: Mapping[str, Any]
    recall: Mapping[str, Any] | None = None
    appends: int = 0
    top_pairs: Mapping[str, Any] | None = None
    known: int = 0
    withheld: Mapping[str, Any] | None = None
    monitor: Mapping[str, Any] | None = None

    @property
    def format(self) -> int:
        """2 only where a reader of format 1 would go wrong."""
        layout = self.layout
        is_new = (
            self.known
            or self.monitor
            or self.parameters.keys() & OPTIONAL
            or (layout.growing and layout.against)
        )
        return 2 if is_new or any(each.members or each.has_breaks for each in layout.metadata.values()) else 1

    @classmethod
    def new(
        cls,
        parameters: Mapping[str, Any],
        layout: Layout,
        fingerprints: Mapping[str, str],
        constant: Sequence[int],
    ) -> Self:
        return cls(
            uuid4().hex, "running", parameters, layout, fingerprints, {"constant_dimensions": list(constant)}
        )

    def to_json(self) -> dict[str, Any]:
        of_stream = {"appends": self.appends, "leaders": self.top_pairs}
        of_stream |= {name: value for name in ("withheld", "monitor") if (value := getattr(self, name))}
        return {
            "format": self.format,
            "version": __version__,
            "id": self.id,
            "state": self.state,
            "parameters": self.parameters,
            "rows": self.layout.rows,
            "series": _as_json(self.layout.series),
            "against": self.layout.against and _as_json(self.layout.against),
            "fingerprints": self.fingerprints,
            "tiling": {"tile": self.layout.tile} | ({"known": self.known} if self.known else {}),
            "findings": self.findings,
            "recall": self.recall,
        } | (of_stream if self.state == "stream" else {})

    @classmethod
    def from_json(cls, attribute: Mapping[str, Any]) -> Self:
        parameters = with_defaults(attribute["parameters"])
        layout = Layout(
            _metadata_of(attribute["series"]),
            attribute["against"] and _metadata_of(attribute["against"]),
            parameters["window"],
            parameters["neighbors"],
            parameters["sides"],
            attribute["tiling"]["tile"],
            growing=attribute["state"] == "stream",
        )
        return cls(
            attribute["id"],
            attribute["state"],
            parameters,
            layout,
            attribute["fingerprints"],
            attribute["findings"],
            attribute.get("recall"),
            attribute.get("appends", 0),
            attribute.get("leaders"),
            attribute["tiling"].get("known", 0),
            attribute.get("withheld"),
            attribute.get("monitor"),
        )


def read_header(folder: Folder) -> Header | None:
    """None where a store may be created. Anything that is neither that nor a dmp store is refused."""

    def parse(attribute: Mapping[str, Any]) -> Header:
        _refuse_unknown(folder, "state", attribute["state"], ("running", "complete", "stream"))
        _refuse_unknown(
            folder, "engine", with_defaults(attribute["parameters"])["engine"], ("exact", "trees")
        )
        return Header.from_json(attribute)

    return read_attribute(folder, JOB, FORMAT, parse)


def require_header(folder: Folder) -> Header:
    header = read_header(folder)
    if header is None:
        raise StoreError(f"There is no dmp store at {folder}.")
    return header


def write_header(folder: Folder, header: Header) -> None:
    write_attribute(folder, JOB, header.to_json())


def read_attribute(folder: Folder, name: str, newest: int, parse: Callable[[Any], T]) -> T | None:
    """The root attribute `JOB` or `SCAN`, of a format up to `newest`. None where there is no store yet."""
    names = set(folder.names())
    if names <= {WORK}:
        return None
    if METADATA not in names and _has_stores_contents(folder, names):
        raise _lost_root(folder, "missing", names)
    try:
        attributes = _root_attributes(folder)
        if attributes.get(name) is None:
            raise _something_else(folder, name, attributes)
        if (found := attributes[name]["format"]) > newest:
            raise StoreError(
                f"The store {folder} has format {found}, and this version of dmp reads up to {newest}."
            )
        return parse(attributes[name])
    except _MALFORMED as error:
        raise _lost_root(folder, "damaged", names) from error


def write_attribute(folder: Folder, name: str, value: Mapping[str, Any]) -> None:
    """Other attributes stay. Consolidated metadata, which would now be stale, does not."""
    others = {}
    with suppress(*_MALFORMED):  # Whoever holds the lease knows what a damaged file should say.
        others = _root_attributes(folder)
    folder.put(METADATA, group_metadata(others | {name: value}))


def group_metadata(attributes: Mapping[str, Any]) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=2).encode()


def _refuse_unknown(folder: Folder, key: str, value: str, known: Sequence[str]) -> None:
    """Later versions add kinds of job within a format, and this one would resume them as exact joins."""
    if value not in known:
        raise StoreError(f"The store {folder} has the {key} {value!r}, which needs a newer version of dmp.")


def _root_attributes(folder: Folder, key: str = METADATA) -> dict[str, Any]:
    content = folder.get(key)
    return {} if content is None else dict(json.loads(content).get("attributes", {}))


def _has_stores_contents(folder: Folder, names: set[str]) -> bool:
    """Whether these are the arrays of a job, or the windows of a scan."""
    for name in sorted(filter(str.isdecimal, names))[:1]:
        with suppress(StoreError, *_MALFORMED):
            if JOB in _root_attributes(folder, f"{name}/{METADATA}"):
                return True
    return names >= {"series", "distance", "index"}


def _something_else(folder: Folder, wanted: str, attributes: Mapping[str, Any]) -> StoreError:
    if wanted == JOB and SCAN in attributes:
        return StoreError(
            f"{folder} holds a scan; open it with dmp.Scan.open, or name one window's store inside it."
        )
    kind = "a dmp store" if wanted == JOB else "the store of a scan"
    return StoreError(f"{folder} is not {kind}, so dmp will neither read nor replace it.")


def _lost_root(folder: Folder, how: str, names: set[str]) -> StoreError:
    """Without that file, nothing proves that the rest is dmp's to replace."""
    rescue = f" If the series is kept nowhere else, join {folder}/series into a new store first."
    return StoreError(
        f"The {METADATA} of {folder} is {how}, and only that says what job the store holds; restore it "
        f"from a copy, or delete the store and run the job again.{rescue if 'series' in names else ''}"
    )


def _as_json(metadata: SeriesMetadata) -> dict[str, Any]:
    """What format 1 lacks is left out unless it is used."""
    attribute = {name: getattr(metadata, name) for name in _FORMAT_1_FIELDS}
    if metadata.has_breaks:
        attribute["has_breaks"] = True
    if members := metadata.members:
        attribute["members"] = {"names": members.names, "bounds": members.bounds.tolist()}
    return attribute


def _metadata_of(attribute: Mapping[str, Any]) -> SeriesMetadata:
    known = {name: attribute[name] for name in _FORMAT_1_FIELDS}
    known["columns"] = known["columns"] and tuple(known["columns"])
    members = Members(**attribute["members"]) if "members" in attribute else None
    return SeriesMetadata(**known, has_breaks=attribute.get("has_breaks", False), members=members)
