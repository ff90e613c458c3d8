"""Reading and checking a recipe. Its keys are those of dask-jobqueue, `LocalCluster` or dask-cuda."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from dask.utils import parse_bytes, parse_timedelta
from distributed import Scheduler, Security

from dmp.errors import InputError

LOOPBACK = "127.0.0.1"
# The dashboard has no password, so it is reached through an SSH tunnel.
DASHBOARD = f"{LOOPBACK}:8787"


class _Form(NamedTuple):
    description: str
    holds: Callable[[Any], object]


def _matching(pattern: str) -> Callable[[Any], object]:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value)


def _at_least(least: int) -> _Form:
    return _Form(f"a whole number, at least {least}", lambda value: type(value) is int and value >= least)


# Line breaks would end a directive, and spaces would split an argument.
_LINE = _Form("one line of text", _matching(r".+"))
_WORD = _Form("one word", lambda value: type(value) is int or _matching(r"[^\s;&|<>`'\"]+")(value))
_LINES = _Form("a list of lines", lambda value: isinstance(value, list) and all(map(_LINE.holds, value)))
_SIZE = _Form("a size, such as 16GB", lambda value: _matching(r".+[A-Za-z]")(value) and parse_bytes(value))
_DURATION = _Form("a duration, such as 90s or 5m", lambda value: parse_timedelta(value) > 0)
# YAML reads a bare 12:00:00 as the number 43200.
_WALLTIME = _Form('a time in quotes, such as "12:00:00"', _matching(r"(\d+-)?\d+(:\d+){0,2}"))
_FLAG = _Form("true or false", lambda value: isinstance(value, bool))
_MAPPING = _Form("a mapping", lambda value: isinstance(value, Mapping))
_SECURITY = _Form("true, false or a mapping", lambda value: isinstance(value, bool | Mapping))
_ANY = _Form("anything", lambda _: True)

_OF_CLUSTER = {
    "scheduler_options": _MAPPING,
    "security": _SECURITY,
    "shared_temp_directory": _LINE,
    "target_duration": _DURATION,
}
_OF_BATCH = {
    **_OF_CLUSTER,
    **dict.fromkeys(["cores", "processes", "maximum_jobs"], _at_least(1)),
    **dict.fromkeys(["name", "job_name", "queue", "interface", "local_directory", "log_directory"], _WORD),
    **dict.fromkeys(["python", "shebang", "worker_command"], _LINE),
    **dict.fromkeys(["job_extra_directives", "job_directives_skip"], _LINES),
    **dict.fromkeys(["job_script_prologue", "worker_extra_args"], _LINES),
    **dict.fromkeys(["minimum_jobs", "n_workers"], _at_least(0)),
    "memory": _SIZE,
    "walltime": _WALLTIME,
    "death_timeout": _DURATION,
    "nanny": _FLAG,
}
_OF_LOCAL = {
    **dict.fromkeys(["n_workers", "threads_per_worker"], _at_least(1)),
    **dict.fromkeys(["dashboard_address", "local_directory"], _LINE),
    "scheduler_port": _at_least(0),
    "memory_limit": _SIZE,
}
KEYS: dict[str, dict[str, _Form]] = {
    "slurm": {**_OF_BATCH, "account": _WORD, "job_cpu": _at_least(1), "job_mem": _WORD},
    "pbs": {**_OF_BATCH, "account": _WORD, "resource_spec": _LINE},
    "lsf": {
        **_OF_BATCH,
        **dict.fromkeys(["ncpus", "mem"], _at_least(1)),
        **dict.fromkeys(["project", "lsf_units"], _WORD),
        "use_stdin": _FLAG,
    },
    "local": _OF_LOCAL,
    "local_cuda": {**_OF_LOCAL, "CUDA_VISIBLE_DEVICES": _ANY, "device_memory_limit": _SIZE},
}
_INNER_KEYS = {
    "scheduler_options": set(signature(Scheduler).parameters) - {"kwargs", "loop", "protocol", "security"},
    "security": set(Security.__slots__) - {"require_encryption"},
}


@dataclass(frozen=True)
class Recipe:
    """`pools` has the keys of each kind of worker, and `shared` those of the whole cluster."""

    kind: str
    pools: list[dict[str, Any]]
    shared: dict[str, Any]

    @property
    def is_local(self) -> bool:
        return self.kind.startswith("local")


def read_recipe(source: object) -> Recipe:
    content = _load(Path(source)) if isinstance(source, str | os.PathLike) else source
    sections = _known(content, KEYS, "the recipe") if isinstance(content, Mapping) else {}
    if len(sections) != 1:
        raise InputError(f"A recipe must have exactly one of the sections {', '.join(KEYS)}.")
    ((kind, section),) = sections.items()
    recipe = Recipe(kind, [], {})
    for entry in section if section and isinstance(section, list) and not recipe.is_local else [section]:
        pool = _checked(kind, entry)
        for key in pool.keys() & _OF_CLUSTER:
            if recipe.shared.setdefault(key, pool[key]) != pool.pop(key):
                raise InputError(f"The recipe gives {key} two values, but the whole cluster has only one.")
        recipe.pools.append(pool)
    return recipe


def _load(path: Path) -> object:
    try:
        return yaml.safe_load(path.expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the recipe {path}: {str(error.strerror).lower()}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"The recipe {path} is not YAML: {' '.join(str(error).split())}.") from error


def _checked(kind: str, entry: object) -> dict[str, Any]:
    if not isinstance(entry, Mapping | None):
        raise InputError(f"The recipe's {kind} section must hold keys and their values.")
    known = _known(entry or {}, KEYS[kind], f"the recipe's {kind} section")
    # As in dask-jobqueue's own configuration, null means the default.
    pool = {key: value for key, value in known.items() if value is not None}
    for key, value in pool.items():
        if not _has_form(value, KEYS[kind][key]):
            raise InputError(f"The recipe's {key} must be {KEYS[kind][key].description}, not {value!r}.")
        if key in _INNER_KEYS and isinstance(value, Mapping):
            pool[key] = _known(value, _INNER_KEYS[key], f"the recipe's {key}")
    return pool


def _has_form(value: object, form: _Form) -> bool:
    try:
        return bool(form.holds(value))
    except (ValueError, TypeError, KeyError, IndexError):
        return False


def _known(given: Mapping[Any, Any], keys: Collection[str], where: str) -> dict[str, Any]:
    """Dask takes hyphens and underscores alike."""
    known = {}
    for spelling, value in given.items():
        key = str(spelling).replace("-", "_")
        if key not in keys:
            near = get_close_matches(key, keys, 1)
            advice = f"did you mean {near[0]}?" if near else f"it takes {', '.join(sorted(keys))}."
            raise InputError(f"There is no key {spelling!r} in {where}; {advice}")
        known[key] = value
    return known
