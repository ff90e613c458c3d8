"""The options that define a join."""

from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import dmp
from dmp.cli.recording import Files, Ranges, Recording, Window, number_or_text, ranges

Device = Annotated[str, Option(metavar="auto|cpu|gpu", help="What runs the tiles.")]

Normalize = Annotated[bool, Option(help="Z-normalise the windows, or compare raw values.")]
Flat = Annotated[str, Option(metavar="match|missing", help="What flat windows count as.")]


@dataclass(frozen=True, kw_only=True)
class Comparing(Recording):
    """Which pairs of windows count, and how they are compared."""

    against: Annotated[str | None, Option(metavar="FILE", help="Find the neighbours in this series.")] = None
    against_mask: Annotated[
        Ranges, Option(metavar="START..STOP", help="The mask of that series. Repeatable.")
    ] = None
    across: Annotated[bool, Option("--across", help="Take neighbours only from other members.")] = False
    exclusion: Annotated[
        str | None, Option(metavar="N", help="Skip pairs up to N apart; by default, M / 4.")
    ] = None
    history: Annotated[str | None, Option(metavar="N", help="Skip pairs more than N apart.")] = None
    normalize: Normalize = True
    flat: Flat = "match"
    include: Annotated[
        list[str] | None, Option(metavar="NAME", help="A dimension in every subspace. Repeatable.")
    ] = None
    worst_first: Annotated[bool, Option("--worst-first", help="Rank dimensions by worst match.")] = False
    device: Device = "auto"

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {
            "against": self.against,
            "against_mask": ranges(self.against_mask),
            "across": self.across,
            "exclusion": number_or_text(self.exclusion),
            "history": number_or_text(self.history),
            "normalize": self.normalize,
            "flat": self.flat,
            "include": self.include,
            "worst_first": self.worst_first,
            "device": self.device,
        }


@dataclass(frozen=True, kw_only=True)
class JoinOptions(Comparing):
    files: Files
    window: Window
    neighbors: Annotated[int, Option(metavar="K", help="Keep the K nearest windows.")] = 1
    sides: Annotated[bool, Option("--sides", help="Also keep the nearest on each side.")] = False
    engine: Annotated[
        str | None,
        Option(metavar="exact|trees", help="By default exact, unless an option of trees is given."),
    ] = None
    recall: Annotated[float | None, Option(metavar="R", help="Trees: stop at this share of right rows.")] = (
        None
    )
    iterations: Annotated[int | None, Option(metavar="N", help="Trees: stop after N iterations.")] = None
    seconds: Annotated[float | None, Option(metavar="S", help="Trees: stop after S seconds.")] = None
    pipeline: Annotated[int | None, Option(metavar="N", help="Trees: keep N iterations in flight.")] = None
    forest: Annotated[int | None, Option(metavar="N", help="Trees: split the workers into N groups.")] = None
    seed: Annotated[int | None, Option(metavar="N", help="Trees: the seed of their random choices.")] = None
    precision: Annotated[
        str | None, Option(metavar="P", help="Of the search: fp64, fp32, or on a GPU fp16, mixed, fp16c.")
    ] = None
    tile: Annotated[int | None, Option(metavar="N", help="Rows along each side of a tile.")] = None
    out: Annotated[
        str | None, Option("--out", "-o", metavar="STORE", help="Keep the profile here, and resume from it.")
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a store that holds another job.")] = False

    @property
    def reads_a_pipe(self) -> bool:
        with suppress(OSError):  # The join says what is wrong with the name.
            return any(Path(name).is_fifo() for name in (*self.files, self.against) if name)
        return False

    def arguments(self) -> dict[str, Any]:
        """For `dmp.join` and `dmp.plan`, but for the series."""
        return self.keywords() | {
            "window": number_or_text(self.window),
            "neighbors": self.neighbors,
            "sides": self.sides,
            "engine": self._engine(),
            "store": self.out,
            "overwrite": self.overwrite,
        }

    def _engine(self) -> dmp.Exact | dmp.Trees:
        kinds = {"exact": dmp.Exact, "trees": dmp.Trees}
        given = {
            name: {
                field.name: value
                for field in fields(kind)
                if (value := getattr(self, field.name)) is not None
            }
            for name, kind in kinds.items()
        }
        chosen = self.engine or ("trees" if given["trees"] else "exact")
        if chosen not in kinds:
            raise dmp.InputError(f"--engine must be exact or trees, not {chosen!r}.")
        options = given.pop(chosen)
        for other, foreign in given.items():
            if foreign:
                raise dmp.InputError(
                    f"--{next(iter(foreign))} belongs to --engine {other}, and not to {chosen}."
                )
        return dmp.Trees(**options) if chosen == "trees" else dmp.Exact(**options)
