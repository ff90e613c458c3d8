"""A job, as every layer below the public names sees it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from dmp.graphs.shapes.growth import GrownTiling
from dmp.graphs.shapes.tiling import Tiling
from dmp.kernels.block import Block
from dmp.kernels.rules import Floats, Rules
from dmp.model.layout import Arrays, Layout
from dmp.model.parameters import DEFAULTS


@dataclass(frozen=True)
class Join:
    """The validated description of a join: which pairs count, and the arrays that go in and come out.

    `engine` is the engine's part of its parameters.
    The first `known` rows are already joined among themselves.
    """

    rules: Rules
    layout: Layout
    engine: Mapping[str, Any] = field(default_factory=lambda: {"engine": DEFAULTS["engine"]}, kw_only=True)
    known: int = field(default=0, kw_only=True)

    @classmethod
    def restore(cls, parameters: Mapping[str, Any], layout: Layout) -> Self:
        """The inverse of `parameters`."""
        engine = {name: value for name, value in parameters.items() if name != "sides"}
        rules = {rule.name: engine.pop(rule.name) for rule in fields(Rules)}
        rules["include"] = tuple(rules["include"])
        return cls(Rules(**rules), layout, engine=engine)

    @property
    def parameters(self) -> dict[str, Any]:
        """The keywords that define the answer, as plain JSON."""
        return {
            **asdict(self.rules),
            "include": list(self.rules.include),
            "sides": self.layout.sides,
            **self.engine,
        }

    @property
    def dimensions(self) -> int:
        return self.layout.series.dimensions

    @property
    def tiling(self) -> Tiling:
        rules, layout = self.rules, self.layout
        columns = layout.metadata[layout.partner].points - rules.window + 1
        shape = layout.rows, columns, layout.tile, rules.exclusion, rules.history
        return GrownTiling(*shape, self.known) if self.known else Tiling(*shape)

    def points(self, arrays: Arrays, name: str, start: int, stop: int) -> Floats:
        """Part of an input, shaped (point, dimension)."""
        return arrays.read([name], start, stop)[0].reshape(-1, self.dimensions)

    def block(self, arrays: Arrays, name: str, rows: range) -> Block:
        """Some windows of an input. Every engine, and every analysis of a profile, gets its blocks here."""
        window = self.rules.window
        return Block.of(rows.start, self.points(arrays, name, rows.start, rows.stop + window - 1), window)
