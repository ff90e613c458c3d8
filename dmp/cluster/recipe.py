"""Reading and checking a recipe. Its keys are those of dask-jobqueue, `LocalCluster` or dask-cuda."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any

import yaml
from distributed import Scheduler, Security

from dmp.cluster import forms
from dmp.cluster.batch.systems import SYSTEMS
from dmp.errors import InputError

LOOPBACK = "127.0.0.1"
# The dashboard has no password, so it is reached through an SSH tunnel.
DASHBOARD = f"{LOOPBACK}:8787"

_OF_CLUSTER = {
    "scheduler_options": forms.MAPPING,
    "security": forms.FLAG_OR_MAPPING,
    "shared_temp_directory": forms.LINE,
    "target_duration": forms.DURATION,
}
_OF_BATCH = {
    **_OF_CLUSTER,
    **dict.fromkeys(["cores", "processes", "maximum_jobs"], forms.at_least(1)),
    **dict.fromkeys(["name", "job_name", "interface", "local_directory", "log_directory"], forms.WORD),
    **dict.fromkeys(["python", "shebang", "worker_command"], forms.LINE),
    **dict.fromkeys(["job_extra_directives", "job_directives_skip"], forms.LINES),
    **dict.fromkeys(["job_script_prologue", "worker_extra_args"], forms.LINES),
    **dict.fromkeys(["minimum_jobs", "n_workers"], forms.at_least(0)),
    "memory": forms.SIZE,
    "walltime": forms.WALLTIME,
    "death_timeout": forms.DURATION,
    "nanny": forms.FLAG,
}
_OF_LOCAL = {
    **dict.fromkeys(["n_workers", "threads_per_worker"], forms.at_least(1)),
    **dict.fromkeys(["dashboard_address", "local_directory"], forms.LINE),
    "scheduler_port": forms.at_least(0),
    "memory_limit": forms.SIZE,
}
KEYS: dict[str, dict[str, forms.Form]] = {
    **{kind: {**_OF_BATCH, **system.keys} for kind, system in SYSTEMS.items()},
    "local": _OF_LOCAL,
    "local_cuda": {**_OF_LOCAL, "CUDA_VISIBLE_DEVICES": forms.ANYTHING, "device_memory_limit": forms.SIZE},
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
        if not KEYS[kind][key].holds(value):
            raise InputError(f"The recipe's {key} must be {KEYS[kind][key].description}, not {value!r}.")
        if key in _INNER_KEYS and isinstance(value, Mapping):
            pool[key] = _known(value, _INNER_KEYS[key], f"the recipe's {key}")
    return pool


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
