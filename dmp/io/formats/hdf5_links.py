"""HDF5 datasets whose values lie in other files: virtual datasets, external links and external storage.

HDF5 finds such a file only from a file that it opened by path. For values that it does not find it gives
zeros, with no error, so they are looked for here first.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from dmp.errors import InputError
from dmp.io.formats import optional
from dmp.io.paths import is_url, open_bytes

# Virtual datasets that nest deeper than this are taken to refer to themselves.
_MAX_DEPTH = 16


@contextmanager
def opened(path: str) -> Iterator[Any]:
    """By path if it can be. A file at a URL, or one that a writer has locked, is read as plain bytes."""
    h5py = optional("h5py", "HDF5")
    try:
        file = None if is_url(path) else h5py.File(path, "r")
    except OSError:
        file = None
    if file:
        with file:
            yield file
    else:
        with open_bytes(path) as content, h5py.File(content) as file:
            yield file


def external_links(group: Any) -> list[str]:
    h5py, links = optional("h5py", "HDF5"), dict[str, Any]()
    group.visititems_links(links.__setitem__)
    return [name for name, link in links.items() if isinstance(link, h5py.ExternalLink)]


def node_at(file: Any, name: str, path: str) -> Any:
    """The group or dataset `name` of the file that was opened from `path`."""
    node = file.get(name)
    if node is not None and (file.driver != "fileobj" or node.id.fileno == file.id.fileno):
        return node
    if not (links := [link for link in external_links(file) if f"{name.strip('/')}/".startswith(f"{link}/")]):
        raise InputError(f"{path} holds no group or variable {name!r}.")
    raise _unreachable(file, name, path, file.get(links[0], getlink=True).filename)


def datasets_under(file: Any, part: str, path: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those at or under `part`, by their whole names: its own, and those that external links lead to."""
    node, whole = node_at(file, part, path), f"/{part.strip('/')}".rstrip("/")
    if not hasattr(node, "visititems"):
        return {whole: node} if getattr(node, "shape", None) else {}, {}
    nodes: dict[str, Any] = {}
    node.visititems(nodes.__setitem__)
    own = {f"{whole}/{name}": each for name, each in nodes.items() if getattr(each, "shape", None)}
    linked: dict[str, Any] = {}
    for link in external_links(node) if node.id.fileno == file.id.fileno else ():
        with suppress(InputError) if own else nullcontext():
            linked |= datasets_under(file, f"{whole}/{link}", path)[0]
    return own, linked


def check_links(path: str) -> None:
    """Refuse a file if any of it cannot be found."""
    with opened(path) as file:
        for link in external_links(file):
            node_at(file, link, path)
        own, linked = datasets_under(file, "/", path)
        for dataset in (own | linked).values():
            check_sources(dataset, path)


def check_sources(dataset: Any, path: str, points: slice = slice(None), depth: int = 0) -> None:
    """Refuse a dataset if the values of these points are not all to be found."""
    file, rows = dataset.file, range(len(dataset) if dataset.shape else 1)[points]
    needed = dataset.size * dataset.dtype.itemsize if dataset.external else 0
    for name, offset, size in dataset.external or ():
        raw, size = _candidates(name, "HDF5_EXTFILE_PREFIX", file)[0], min(size, needed)
        if size and (is_url(path) or not raw.is_file() or raw.stat().st_size < offset + size):
            raise _unreachable(file, dataset.name, path, name)
        needed -= size
    for source in dataset.virtual_sources() if dataset.is_virtual else ():
        if "%b" in source.file_name + source.dset_name:  # A pattern, which ends where its files do.
            is_found = file.driver != "fileobj"
        else:
            is_found = not _overlaps(source.vspace, rows) or _is_whole(source, file, path, depth)
        if not is_found:
            raise _unreachable(file, dataset.name, path, f"{source.dset_name!r} in {source.file_name}")


def _is_whole(source: Any, file: Any, path: str, depth: int) -> bool:
    h5py, name = optional("h5py", "HDF5"), source.file_name.replace("%%", "%")

    def is_in(holder: Any) -> bool:
        if (dataset := holder.get(source.dset_name)) is None or depth > _MAX_DEPTH:
            return False
        check_sources(dataset, path, depth=depth + 1)
        _, last = _bounds(source.src_space)
        return all(at < length for at, length in zip(last, dataset.shape, strict=False))

    if name == "." or file.driver == "fileobj":
        return name == "." and is_in(file)
    folder = Path(file.filename).parent
    places = [*_candidates(name, "HDF5_VDS_PREFIX", file), folder / name, folder / Path(name).name]
    # A relative name is looked for beside the file before it is in the working directory.
    places.sort(key=lambda place: not place.is_absolute())
    if place := next(filter(Path.is_file, places), None):
        with h5py.File(place, "r") as other:
            return is_in(other)
    return False


def _candidates(name: str, variable: str, file: Any) -> list[Path]:
    """`variable` may list the folders to look in first."""
    prefixes = os.environ.get(variable, "").replace("${ORIGIN}", str(Path(file.filename).parent))
    return [Path(prefix, name) for prefix in (*prefixes.split(os.pathsep), "")]


def _overlaps(selection: Any, rows: range) -> bool:
    first, last = _bounds(selection)
    return not first or (first[0] < rows.stop and rows.start <= last[0])


def _bounds(selection: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The first and last place that it selects along each axis. They are empty if it has no limits."""
    with suppress(RuntimeError, ValueError):
        first, last = selection.get_select_bounds() or ((), ())
        if max(last, default=0) < 2**62:
            return first, last
    return (), ()


def _unreachable(file: Any, name: str, path: str, target: str) -> InputError:
    cause = "is missing or cut short"
    if file.driver == "fileobj":
        cause = "cannot be followed from a URL, or from a file that is being written"
    return InputError(f"{name.lstrip('/')!r} in {path} refers to {target}, which {cause}.")
