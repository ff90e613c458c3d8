"""The store of a scan: a Zarr group that lists its windows, and holds an ordinary store named for each."""

from collections.abc import Iterable, Sequence

from dmp.store.folder import Folder
from dmp.store.header import SCAN, Header, read_attribute, write_attribute

FORMAT = 1


def member(folder: Folder, window: int) -> str:
    return f"{folder}/{window}"


def read_windows(folder: Folder) -> list[int]:
    """In the order in which they are joined; none where a scan may be created. Anything else is refused."""
    return read_attribute(folder, SCAN, FORMAT, lambda scan: list(map(int, scan["windows"]))) or []


def write_windows(folder: Folder, windows: Iterable[int]) -> None:
    write_attribute(folder, SCAN, {"format": FORMAT, "windows": list(windows)})


def of_one_scan(headers: Sequence[Header]) -> bool:
    """Whether jobs differ only in what follows from their windows."""
    jobs = [
        {**header.parameters, "window": None, "exclusion": None}
        | {name: header.fingerprints[name] for name in header.layout.metadata}
        for header in headers
    ]
    return all(job == jobs[0] for job in jobs)
