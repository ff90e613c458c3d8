"""Workers that dmp starts run without Dask's default `MALLOC_TRIM_THRESHOLD_`.

With it, glibc gives every freed array back to the system, so each task faults all its pages in anew. That is
a quarter of the time of a tree search. A user who has set the allocator or Dask's setting keeps that choice.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import dask
import distributed  # noqa: F401  (It holds the setting's default.)

SETTING, VARIABLE = "distributed.nanny.pre-spawn-environ", "MALLOC_TRIM_THRESHOLD_"


@contextmanager
def untrimmed() -> Iterator[None]:
    """For nannies that are made in this process. What they add to its environment is removed afterwards."""
    added = {*dask.config.get(SETTING), "PYTHONHASHSEED"} - set(os.environ)
    try:
        with dask.config.set({} if _user_has_chosen() else {f"{SETTING}.{VARIABLE}": None}):
            yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def untrimmed_in_script(prologue: Sequence[str]) -> list[str]:
    """The same for a job script's nannies, as lines to put before the user's `prologue`."""
    if _user_has_chosen() or any("MALLOC_" in line for line in prologue):
        return []
    # Dask would turn the variable's name to lower case if it were part of the key.
    return [f'export DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON="{ {VARIABLE: None} }"']


def _user_has_chosen() -> bool:
    default = dask.config.get(SETTING, config=dask.config.merge(*dask.config.defaults))
    return dask.config.get(SETTING) != default or any(name.startswith("MALLOC_") for name in os.environ)
