"""The store of a scan: a Zarr group that lists its windows, and holds an ordinary store named for each."""

from collections.abc import Iterable, Sequence

from dmp.errors import StoreError
from dmp.store.folder import WORK, Folder
from dmp.store.header import METADATA, Header, group_metadata, root_attributes

ATTRIBUTE, FORMAT = "dmp_scan", 1


def member(folder: Folder, window: int) -> str:
    return f"{folder}/{window}"


def read_windows(folder: Folder) -> list[int]:
    """In the order in which they are joined; none where a scan may be created. Anything else is refused."""
    if set(folder.names()) <= {WORK}:
        return []
    try:
        attribute = root_attributes(folder).get(ATTRIBUTE)
        if attribute is None:
            raise StoreError(f"{folder} is not the store of a scan, so dmp will neither read nor replace it.")
        if attribute["format"] > FORMAT:
            raise StoreError(
                f"The scan in {folder} has format {attribute['format']}, "
                f"and this version of dmp reads only format {FORMAT}."
            )
        return [int(window) for window in attribute["windows"]]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(f"The {METADATA} of {folder} is damaged.") from error


def write_windows(folder: Folder, windows: Iterable[int]) -> None:
    listed = {ATTRIBUTE: {"format": FORMAT, "windows": list(windows)}}
    folder.put(METADATA, group_metadata(root_attributes(folder) | listed))


def of_one_scan(headers: Sequence[Header]) -> bool:
    """Whether jobs differ only in what follows from their windows."""
    jobs = [
        {**header.parameters, "window": None, "exclusion": None}
        | {name: header.fingerprints[name] for name in header.layout.outlines}
        for header in headers
    ]
    return all(job == jobs[0] for job in jobs)
