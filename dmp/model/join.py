"""A job, as every layer below the public names sees it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from typing import Any, Self

from dmp.graphs.shapes.growth import GrownTiling
from dmp.graphs.shapes.tiling import Tiling
from dmp.kernels.block import Block
from dmp.kernels.rules import Floats, Rules
from dmp.model.continuity import Continuity
from dmp.model.layout import BREAKS_OF, Array, Arrays, Layout
from dmp.model.parameters import DEFAULTS, OPTIONAL, without_optional


@dataclass(frozen=True)
class Join:
    """The validated description of a join: which pairs count, and the arrays that go in and come out.

    `engine` is the engine's part of its parameters, and `cleaning` has `gaps`, `fill` and `mask`.
    The first `known` rows are already joined among themselves.
    """

    rules: Rules
    layout: Layout
    engine: Mapping[str, Any] = field(default_factory=lambda: {"engine": DEFAULTS["engine"]}, kw_only=True)
    known: int = field(default=0, kw_only=True)
    cleaning: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    @classmethod
    def restore(cls, parameters: Mapping[str, Any], layout: Layout) -> Self:
        """The inverse of `parameters`."""
        engine = {name: value for name, value in {**OPTIONAL, **parameters}.items() if name != "sides"}
        rules = {rule.name: engine.pop(rule.name) for rule in fields(Rules)}
        rules["include"] = tuple(rules["include"])
        cleaning = {name: engine.pop(name) for name in OPTIONAL if name in engine}
        return cls(Rules(**rules), layout, engine=engine, cleaning=without_optional(cleaning))

    @property
    def parameters(self) -> dict[str, Any]:
        """The keywords that define the answer, as plain JSON."""
        rules = asdict(self.rules) | {"include": list(self.rules.include), "sides": self.layout.sides}
        return without_optional({**rules, **self.engine, **self.cleaning})

    @property
    def dimensions(self) -> int:
        return self.layout.series.dimensions

    @property
    def tiling(self) -> Tiling:
        rules, layout = self.rules, self.layout
        columns = layout.metadata[layout.partner].points - rules.window + 1
        exclusion = rules.exclusion
        if exclusion and layout.series.members:  # The zone ends with a member, which only the kernels know.
            exclusion = min(exclusion, rules.window - 1)
        shape = layout.rows, columns, layout.tile, exclusion, rules.history
        return GrownTiling(*shape, self.known) if self.known else Tiling(*shape)

    def points(self, arrays: Arrays, name: str, start: int, stop: int) -> Floats:
        """Part of an input, shaped (point, dimension)."""
        return arrays.read([name], start, stop)[0].reshape(-1, self.dimensions)

    def continuity(self, arrays: Arrays, name: str) -> Continuity:
        metadata = self.layout.metadata[name]
        breaks = partial(_read_one, arrays, BREAKS_OF[name]) if metadata.has_breaks else None
        return Continuity(breaks, metadata.members)

    def block(self, arrays: Arrays, name: str, rows: range) -> Block:
        """Some windows of an input. Every engine gets its blocks here."""
        window = self.rules.window
        block = Block.of(rows.start, self.points(arrays, name, rows.start, rows.stop + window - 1), window)
        return self.continuity(arrays, name).applied(block, window)


def _read_one(arrays: Arrays, name: str, start: int, stop: int) -> Array:
    return arrays.read([name], start, stop)[0]
