"""A job, as every layer below the public names sees it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from dmp.graphs.tiling import Tiling
from dmp.kernels.rules import Block, Floats, Rules
from dmp.store.layout import Arrays, Layout


@dataclass(frozen=True)
class Join:
    """The validated description of a join: which pairs count, and the arrays that go in and come out."""

    rules: Rules
    layout: Layout

    @classmethod
    def restore(cls, parameters: Mapping[str, Any], layout: Layout) -> Self:
        rules = {field.name: parameters[field.name] for field in fields(Rules)}
        rules["include"] = tuple(rules["include"])
        return cls(Rules(**rules), layout)

    @property
    def parameters(self) -> dict[str, Any]:
        """The keywords that define the answer, as plain JSON."""
        extra = {"include": list(self.rules.include), "sides": self.layout.sides, "engine": "exact"}
        return asdict(self.rules) | extra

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
