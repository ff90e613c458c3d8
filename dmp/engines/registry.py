"""The engines that there are."""

from collections.abc import Mapping
from typing import Any

from dmp.engines.base import Engine
from dmp.engines.destinations.base import Record
from dmp.engines.exact.engine import ExactEngine
from dmp.engines.trees.engine import TreeEngine
from dmp.errors import InputError

# The first is the default.
ENGINES: tuple[type[Engine], ...] = (ExactEngine, TreeEngine)


def engine_for(options: object) -> Engine:
    """From the value of `engine=`."""
    options = ENGINES[0].options_type() if options is None else options
    for engine in ENGINES:
        if isinstance(options, engine.options_type):
            return engine(options)
    kinds = " or ".join(f"a dmp.{engine.options_type.__name__}(...)" for engine in ENGINES)
    raise InputError(f"engine must be {kinds}, not {options!r}.")


def stored_engine(parameters: Mapping[str, Any], record: Record | None) -> Engine:
    (engine,) = (engine for engine in ENGINES if engine.name == parameters["engine"])
    return engine.restore(parameters, record)
