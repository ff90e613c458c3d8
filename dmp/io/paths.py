"""Local paths and fsspec URLs, behind one set of functions."""

import glob
import os
import re
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import urlsplit


def locate(path: str | os.PathLike[str]) -> str:
    """A name for the file that holds in any working directory."""
    name = os.fspath(path)
    if name.startswith("file://"):
        _, name = _file_system(name)  # On Windows, a slash comes before the drive.
    # Unlike pathlib, this leaves a name such as ~draft.csv alone.
    return name if is_url(name) else str(Path(os.path.expanduser(name)).absolute())  # noqa: PTH111


def is_url(path: str) -> bool:
    return "://" in path


def suffix(path: str) -> str:
    return PurePath(urlsplit(path).path if path.startswith("http") else path).suffix.lower()


def is_folder(path: str) -> bool:
    if not is_url(path):
        return Path(path).is_dir()
    files, name = _file_system(path)
    # A web server does not tell its folders from its pages.
    return ".zarr" in path.lower() if path.startswith("http") else bool(files.isdir(name))


def is_zarr(folder: str) -> bool:
    names = "zarr.json", ".zarray", ".zgroup"
    return (
        suffix(folder) == ".zarr"
        or folder.startswith("http")
        or any(exists(f"{folder.rstrip('/')}/{name}") for name in names)
    )


def exists(path: str) -> bool:
    if not is_url(path):
        return os.path.lexists(path)
    files, name = _file_system(path)
    return bool(files.exists(name))


def size_of(path: str) -> int:
    if not is_url(path):
        return Path(path).stat().st_size
    files, name = _file_system(path)
    return int(files.size(name) or 0)


def matches(pattern: str) -> list[str]:
    """The paths that fit a glob, in which `**` is any depth of folders. Hidden files must be spelt out."""
    if is_url(pattern):
        files, name = _file_system(pattern)
        return [files.unstrip_protocol(found) for found in files.glob(name)]
    # The folders that exist are not part of the pattern, whatever is in their names.
    root = next(folder for folder in Path(pattern).parents if folder.exists())
    found = glob.glob(str(Path(pattern).relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [str(root / name) for name in found]


def by_number(name: str) -> list[str | int]:
    """Puts part.2 before part.10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]


def files_in(folder: str) -> list[str]:
    """Every file under a folder, by its path from there."""
    if not is_url(folder):
        places = os.walk(folder, followlinks=True)
        return [
            Path(place, name).relative_to(folder).as_posix() for place, _, names in places for name in names
        ]
    files, name = _file_system(folder)
    return [found.removeprefix(name).lstrip("/") for found in files.find(name)]


def open_bytes(path: str) -> IO[bytes]:
    if not is_url(path):
        return Path(path).open("rb")
    files, name = _file_system(path)
    file: IO[bytes] = files.open(name, "rb")
    return file


def _file_system(url: str) -> tuple[Any, str]:
    import fsspec

    files, name = fsspec.url_to_fs(url)
    return files, name
