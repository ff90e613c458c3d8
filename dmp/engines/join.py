"""A job, as every layer below the public names sees it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from dmp.engines.trees.options import Trees
from dmp.engines.trees.search import Search
from dmp.graphs.shapes.tiling import Tiling
from dmp.kernels.rules import Block, Floats, Rules
from dmp.store.layout import Arrays, Layout


@dataclass(frozen=True)
class Join:
    """The validated description of a join: which pairs count, and the arrays that go in and come out.

    `search` is None unless the join is by trees.
    """

    rules: Rules
    layout: Layout
    search: Search | None = field(default=None, kw_only=True)

    @classmethod
    def restore(
        cls, parameters: Mapping[str, Any], layout: Layout, recall: Mapping[str, Any] | None = None
    ) -> Self:
        """From a store's header, and its record of a tree search if it has one yet."""
        rules = {rule.name: parameters[rule.name] for rule in fields(Rules)}
        rules["include"] = tuple(rules["include"])
        if parameters["engine"] == "exact":
            return cls(Rules(**rules), layout)
        search = Search.from_json(recall) if recall else Search(Trees(seed=parameters["seed"]))
        return cls(Rules(**rules), layout, search=search)

    @property
    def parameters(self) -> dict[str, Any]:
        """The keywords that define the answer, as plain JSON."""
        extra = {"include": list(self.rules.include), "sides": self.layout.sides}
        engine = {"engine": "trees", "seed": self.search.trees.seed} if self.search else {"engine": "exact"}
        return asdict(self.rules) | extra | engine

    @property
    def dimensions(self) -> int:
        return self.layout.series.dimensions

    @property
    def tiling(self) -> Tiling:
        rules, layout = self.rules, self.layout
        columns = layout.outlines[layout.partner].points - rules.window + 1
        return Tiling(layout.rows, columns, layout.tile, rules.exclusion, rules.history)

    def points(self, arrays: Arrays, name: str, start: int, stop: int) -> Floats:
        """Part of an input, shaped (point, dimension)."""
        return arrays.read([name], start, stop)[0].reshape(-1, self.dimensions)

    def block(self, arrays: Arrays, name: str, rows: range) -> Block:
        return Block(rows.start, self.points(arrays, name, rows.start, rows.stop + self.rules.window - 1))
