"""Local paths and fsspec URLs, behind one set of functions."""

import os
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
