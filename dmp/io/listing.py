"""Which files a glob, a folder or a list of paths stands for."""

import os
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from dmp.errors import InputError
from dmp.io.arrays import reading
from dmp.io.formats import FORMATS, ZARR, identify
from dmp.io.paths import by_number, exists, files_in, is_folder, is_zarr, locate, matches

_TEXT = (".csv", ".tsv", ".txt", ".dat")
_PACKED = re.compile(r"\.(gz|bz2|xz|zip|zst)$", re.IGNORECASE)
_WILD = re.compile(r"[*?[]")


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def lists_paths(source: object) -> bool:
    return isinstance(source, list | tuple | set) and bool(source) and all(map(is_path, source))


def listed_files(source: object) -> list[str] | None:
    """None for one plain file, or for an object. A path that exists is never a glob."""
    if isinstance(source, str | os.PathLike):
        return _expanded(locate(source))
    if not lists_paths(source):
        return None
    assert isinstance(source, Iterable)
    paths = [locate(each) for each in (sorted(source) if isinstance(source, set) else source)]
    if all(_reads_as_cell(os.fspath(each)) for each in source) and not exists(paths[0]):
        return None  # Numbers that were left as text.
    files, seen = [file for path in paths for file in _expanded(path) or [path]], set[str]()
    for file in files:
        if (real := os.path.normpath(file)) in seen:
            raise InputError(f"{file} is listed twice.")
        seen.add(real)
    return files


def short_names(files: list[str]) -> list[str]:
    """Each file's path from the folder that holds them all."""
    steps = [file.replace(os.sep, "/").rstrip("/").split("/") for file in files]
    levels = zip(*(each[:-1] for each in steps), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(each[shared:]) for each in steps]


def _reads_as_cell(text: str) -> bool:
    return not re.search(r"[/\\*]|\.[A-Za-z]\w*$", text)


def _expanded(path: str) -> list[str] | None:
    with reading(path):
        if is_folder(path):
            return _in_folder(path) if identify(path, {}).format == ZARR else None
        # A web server lists nothing, and a question mark there starts a query.
        if not _WILD.search(path) or path.startswith("http") or exists(path):
            return None
        file = identify(path, {})
        if file.part and exists(file.path):
            return None
        found = [f"{each}/{file.part}" if file.part else each for each in matches(file.path)]
    if not found:
        raise InputError(f"There is no file {path}, and none that matches it.")
    return sorted(found, key=by_number)


def _in_folder(folder: str) -> list[str] | None:
    """Its files of data, at any depth. Hidden files, and notes beside the data, are passed over."""
    folder = folder.rstrip("/")
    if is_zarr(folder):
        return None
    known = {*_TEXT, *(each for kind in FORMATS for each in kind.suffixes)}
    kinds: dict[str, list[str]] = {}
    for name in sorted(files_in(folder), key=by_number):
        is_aside = re.search(r"(^|/)([_.]|~\$|(readme|licen[cs]e)\b)", name, re.IGNORECASE)
        if not is_aside and (kind := Path(_PACKED.sub("", name)).suffix.lower()) in known:
            kinds.setdefault(kind, []).append(f"{folder}/{name}")
    if ".hea" in kinds:
        kinds.pop(".dat", None)
    if len(kinds) > 1:
        most = max(kinds, key=lambda kind: len(kinds[kind]))
        raise InputError(
            f"{folder} has files of several kinds ({', '.join(kinds)}); choose one, as in {folder}/*{most}."
        )
    return next(iter(kinds.values()), None)
