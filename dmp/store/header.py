"""The root attribute `dmp`, which says what job a store holds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self
from uuid import uuid4

from dmp.errors import StoreError
from dmp.store.folder import WORK, Folder
from dmp.store.layout import Layout, Outline
from dmp.version import __version__

FORMAT = 1
METADATA = "zarr.json"


@dataclass(frozen=True)
class Header:
    """`id` is new each time a store is created or overwritten. `fingerprints` are by input array.

    `recall` is the record of a tree search, once that has been complete.
    A stream has committed so many `appends`. `leaders` spares it a look at the rows that have left memory.
    """

    id: str
    state: Literal["running", "complete", "stream"]
    parameters: Mapping[str, Any]
    layout: Layout
    fingerprints: Mapping[str, str]
    findings: Mapping[str, Any]
    recall: Mapping[str, Any] | None = None
    appends: int = 0
    leaders: Mapping[str, Any] | None = None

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
        return {
            "format": FORMAT,
            "version": __version__,
            "id": self.id,
            "state": self.state,
            "parameters": self.parameters,
            "rows": self.layout.rows,
            "series": asdict(self.layout.series),
            "against": self.layout.against and asdict(self.layout.against),
            "fingerprints": self.fingerprints,
            "tiling": {"tile": self.layout.tile},
            "findings": self.findings,
            "recall": self.recall,
        } | ({"appends": self.appends, "leaders": self.leaders} if self.state == "stream" else {})

    @classmethod
    def from_json(cls, attribute: Mapping[str, Any]) -> Self:
        parameters = attribute["parameters"]
        layout = Layout(
            _outline(attribute["series"]),
            attribute["against"] and _outline(attribute["against"]),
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
        )


def read_header(folder: Folder) -> Header | None:
    """None where a store may be created. Anything that is neither that nor a dmp store is refused."""
    if set(folder.names()) <= {WORK}:
        return None
    try:
        attribute = root_attributes(folder).get("dmp")
        if attribute is None and "dmp_scan" in root_attributes(folder):
            raise StoreError(
                f"{folder} holds a scan; open it with dmp.Scan.open, or name one window's store inside it."
            )
        if attribute is None:
            raise StoreError(f"{folder} is not a dmp store, so dmp will neither read nor replace it.")
        if attribute["format"] > FORMAT:
            raise StoreError(
                f"The store {folder} has format {attribute['format']}, "
                f"and this version of dmp reads only format {FORMAT}."
            )
        _refuse_unknown(folder, "state", attribute["state"], ("running", "complete", "stream"))
        _refuse_unknown(folder, "engine", attribute["parameters"]["engine"], ("exact", "trees"))
        return Header.from_json(attribute)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(f"The {METADATA} of {folder} is damaged.") from error


def require_header(folder: Folder) -> Header:
    header = read_header(folder)
    if header is None:
        raise StoreError(f"There is no dmp store at {folder}.")
    return header


def write_header(folder: Folder, header: Header) -> None:
    """Other attributes stay. Consolidated metadata, which would now be stale, does not."""
    folder.put(METADATA, group_metadata(root_attributes(folder) | {"dmp": header.to_json()}))


def group_metadata(attributes: Mapping[str, Any]) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=2).encode()


def _refuse_unknown(folder: Folder, key: str, value: str, known: Sequence[str]) -> None:
    """Later versions add kinds of job within a format, and this one would resume them as exact joins."""
    if value not in known:
        raise StoreError(f"The store {folder} has the {key} {value!r}, which needs a newer version of dmp.")


def root_attributes(folder: Folder) -> dict[str, Any]:
    return dict(json.loads(folder.get(METADATA) or b"{}").get("attributes", {}))


def _outline(attribute: Mapping[str, Any]) -> Outline:
    known = {field.name: attribute[field.name] for field in fields(Outline)}
    known["columns"] = known["columns"] and tuple(known["columns"])
    return Outline(**known)
