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


def with_defaults(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**stored, **{name: value for name, value in DEFAULTS.items() if name not in stored}}
