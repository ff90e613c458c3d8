"""Joins with what Windows or macOS lacks taken away, and Windows' rules for files enforced.

It is a program, since none of that can be undone. Libraries are imported first, as they know their platforms.
"""

import errno
import os
import re
import shutil
import signal
import sys
import sysconfig
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np

from tests.oracle import Oracle
from tests.support import walk

LIBRARIES = ("dask.array", "fsspec", "numba", "pandas", "xarray", "zarr")
MODULES = ("fcntl", "grp", "pwd", "resource", "termios")
OS_NAMES = r"fork|register_at_fork|sched_.*|p(read|write)v?|posix_f.*|gete?[ug]id|fdatasync|O_DIRECTORY"
SIGNAL_NAMES = r"SIG(HUP|KILL|ALRM|USR.|STOP|CONT|CHLD)|alarm|pthread_.*"
PYTHON = sysconfig.get_path("stdlib")


def is_asked_by_dmp():
    """And not by a library on its behalf."""
    frame = sys._getframe(2)
    while frame.f_back and (name := frame.f_code.co_filename).startswith((PYTHON, "<")):
        if "site-packages" in name:
            break
        frame = frame.f_back
    return frame.f_globals["__name__"].startswith("dmp.")


def is_open(path):
    """Whether this process has a file at or under the path open, or mapped."""
    links = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # Another thread has closed it.
            links.append(str(descriptor.readlink()))
    held = "\n".join([*links, Path("/proc/self/maps").read_text("utf-8")])
    return f"{path}\n" in held or f"{path}/" in held


def enforce(event, arguments):
    if event not in ("open", "os.mkdir", "os.rename", "os.remove", "ctypes.dlopen"):
        return
    paths = [str(path) for path in arguments[: 2 if event == "os.rename" else 1]]
    if paths[0].startswith(("/proc", "/sys", "/dev")) or event == "ctypes.dlopen":
        if is_asked_by_dmp():
            raise FileNotFoundError(errno.ENOENT, "Only Linux has that")
    elif paths[0].startswith(sys.argv[1]):
        assert not re.search(r'[<>:"|?*\\]|[. ](/|$)', paths[-1]), "Windows has no such name"
        if event == "open" and Path(paths[0]).is_dir() and sys._getframe(1).f_globals["__name__"] != "shutil":
            raise PermissionError(errno.EACCES, "Windows opens no folder")
        if event in ("os.rename", "os.remove") and any(map(is_open, paths)):
            raise PermissionError(errno.EACCES, "The file is in use")


def leave_linux():
    for library in LIBRARIES:
        import_module(library)
    sys.modules.update(dict.fromkeys(MODULES))
    for module, pattern in ((os, OS_NAMES), (signal, SIGNAL_NAMES)):
        for name in filter(re.compile(pattern).fullmatch, dir(module)):
            delattr(module, name)
    # dmp.limits reads only Linux's own files, which are ASCII.
    warnings.filterwarnings("error", category=EncodingWarning, module=r"dmp\.(?!limits)")
    sys.addaudithook(enforce)


def join_in_every_way(folder):
    import dmp
    from dmp.io import spool

    spool.MEMORY_BYTES = 1000
    series, engine, store = walk(200), dmp.Exact(tile=100), folder / "Größe 1.zarr"
    np.save(folder / "series.npy", series)
    np.savetxt(folder / "series.csv", series)
    profiles = [dmp.join(series, 8), dmp.join(folder / "series.csv", 8)]
    dmp.join(series[:50], 9, store=store)
    dmp.join(folder / "series.npy", 8, store=store, engine=engine, overwrite=True)
    (store / "index/c/1").unlink()
    profiles.append(dmp.resume(store))
    with dmp.Stream(8, store=folder / "stream.zarr", engine=engine) as stream:
        stream.append(series[:150])
        stream.append(series[150:])
    profiles += [stream.profile, dmp.scan(folder / "series.npy", [8], store=folder / "scan.zarr")[8]]
    for profile in profiles:
        Oracle(series, 8).check(profile.distance, profile.index)
    assert not is_open(folder), "Windows would let nobody delete it"
    assert {path.name for path in store.iterdir()} == {"zarr.json", "series", "distance", "index"}
    shutil.rmtree(folder)


if __name__ == "__main__":
    leave_linux()
    join_in_every_way(Path(sys.argv[1]))
