"""How far a tree search has got: the `recall` record of a store."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from dmp.engines.trees.options import Trees, target_of
from dmp.progress import RecallEstimate

_NO_LOOK = RecallEstimate(0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class SearchRecord:
    """`history` has an estimate for each round, and `costs` the work up to it, in pairs of the exact join.

    `exact` says why the search gave way to the exact join, if it did.
    `sample` counts the rows of the last estimate.
    """

    trees: Trees
    history: tuple[RecallEstimate, ...] = ()
    costs: tuple[float, ...] = ()
    sample: int = 0
    exact: str | None = None

    @property
    def last(self) -> RecallEstimate:
        return self.history[-1] if self.history else _NO_LOOK

    @property
    def spent(self) -> float:
        return self.costs[-1] if self.costs else 0.0

    @property
    def is_over(self) -> bool:
        """Whether one of the limits has been reached."""
        limits = (target_of(self.trees), self.trees.iterations, self.trees.seconds)
        reached = (self.last.bound, self.last.iterations, self.last.seconds)
        return self.last.bound == 1 or any(
            limit and limit <= value for limit, value in zip(limits, reached, strict=True)
        )

    def with_estimate(self, estimate: RecallEstimate, cost: float) -> Self:
        return replace(self, history=(*self.history, estimate), costs=(*self.costs, cost))

    def with_sample_cost(self, cost: float) -> Self:
        """As if paid at the start, so that it is not taken for a part of the last round."""
        return replace(self, costs=tuple(spent + cost for spent in self.costs))

    def before(self, iterations: int) -> Self:
        earlier = sum(estimate.iterations < iterations for estimate in self.history)
        return replace(self, history=self.history[:earlier], costs=self.costs[:earlier])

    def to_json(self) -> dict[str, Any]:
        return self.last._asdict() | {
            "sample": self.sample,
            "exact": self.exact,
            "engine": asdict(self.trees),
            "history": [
                estimate._asdict() | {"cost": cost}
                for estimate, cost in zip(self.history, self.costs, strict=True)
            ],
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            Trees(**{field.name: record["engine"][field.name] for field in fields(Trees)}),
            tuple(
                RecallEstimate(*(entry[name] for name in RecallEstimate._fields))
                for entry in record["history"]
            ),
            tuple(entry["cost"] for entry in record["history"]),
            record["sample"],
            record["exact"],
        )
