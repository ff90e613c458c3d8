"""`dmp.Trees`."""

import math
from dataclasses import dataclass
from numbers import Real

from dmp.arguments import whole_number
from dmp.errors import InputError

DEFAULT_RECALL = 0.99
# A round holds the tasks of this many iterations at least, on the scheduler and in the client.
MAX_PIPELINE, MAX_FOREST = 16, 1024


@dataclass(frozen=True, kw_only=True)
class Trees:
    """Compare only the pairs that randomized trees propose, and those near them in time.

    The search stops at the first of its limits: when it is 95% sure that a share `recall` of the rows have
    their true nearest neighbours, or after so many `iterations` or `seconds` in all. With none,
    `recall` is 0.99. If the exact join would reach `recall` sooner, it is run in place of trees.

    `pipeline` iterations are in flight at once, in each of `forest` teams of workers. By default both follow
    from the workers. `seed` chooses the trees.
    """

    recall: float | None = None
    iterations: int | None = None
    seconds: float | None = None
    pipeline: int | None = None
    forest: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        checked: dict[str, float] = {"seed": whole_number("seed", self.seed, 0)}
        if self.recall is not None:
            checked["recall"] = _positive(
                "recall", self.recall, 1, "a share above 0 and at most 1, such as 0.99"
            )
        if self.seconds is not None:
            checked["seconds"] = _positive("seconds", self.seconds, math.inf, "a finite number above 0")
        for name, most in (("iterations", ()), ("pipeline", (MAX_PIPELINE,)), ("forest", (MAX_FOREST,))):
            if getattr(self, name) is not None:
                checked[name] = whole_number(name, getattr(self, name), 1, *most)
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def target_of(trees: Trees) -> float | None:
    has_no_limit = trees.recall is None and trees.iterations is None and trees.seconds is None
    return DEFAULT_RECALL if has_no_limit else trees.recall


def _positive(name: str, value: object, most: float, wanted: str) -> float:
    if (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and 0 < float(value) <= most
        and math.isfinite(value)
    ):
        return float(value)
    raise InputError(f"{name} must be {wanted}, not {value!r}.")
