"""The keywords that define a job's answer, as a store records them."""

from collections.abc import Mapping
from typing import Any

# What a store means by leaving one out. So a new keyword leaves every older store the same job.
DEFAULTS: Mapping[str, Any] = {
    "history": None,
    "neighbors": 1,
    "normalize": True,
    "flat": "match",
    "include": [],
    "worst_first": False,
    "precision": "fp64",
    "sides": False,
    "engine": "exact",
}

# The keywords of format 2. They are recorded only where they have other values than these.
OPTIONAL: Mapping[str, Any] = {"across": False, "gaps": "ignore", "fill": 0, "mask": False}


def with_defaults(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**stored, **{name: value for name, value in DEFAULTS.items() if name not in stored}}


def without_optional(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if (name, value) not in OPTIONAL.items()}


def defining(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those that make a job another. A mask does so only by the points that it leaves missing."""
    return {name: value for name, value in {**OPTIONAL, **parameters}.items() if name != "mask"}
