"""Groups of options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass that a command takes, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    fields = {
        name: inspect.signature(parameter.annotation).parameters  # type: ignore[arg-type]
        for name, parameter in own.items()
        if is_dataclass(parameter.annotation)
    }

    def run(**options: Any) -> None:
        for name, group in fields.items():
            options[name] = own[name].annotation(**{field: options.pop(field) for field in group})
        command(**options)

    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in fields.get(name, {name: own[name]}).values()
    ]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return run
