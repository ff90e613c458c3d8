"""The options that define a join."""

import ast
import warnings
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import dmp

Device = Annotated[str, Option(metavar="auto|cpu|gpu", help="What runs the tiles.")]


@dataclass(frozen=True)
class JoinOptions:
    file: Annotated[str, Argument(metavar="FILE", help="Text, Parquet, xlsx, NumPy, Zarr, HDF5 or NetCDF.")]
    window: Annotated[str, Option("--window", "-w", metavar="M", help="Points, or a duration such as 2h.")]
    against: Annotated[str | None, Option(metavar="FILE", help="Find the neighbours in this series.")] = None
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name, a position from 0, or 'all'. Repeatable.")
    ] = None
    time: Annotated[str | None, Option(metavar="NAME", help="The column of times.")] = None
    start: Annotated[str | None, Option(metavar="TIME", help="The first point's date or number.")] = None
    step: Annotated[str | None, Option(metavar="TIME", help="The time between points, with --start.")] = None
    read: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="An option of pandas.read_csv, such as sep=';'. Repeatable."),
    ] = None
    exclusion: Annotated[
        int | None, Option(metavar="N", help="Skip pairs up to N apart; by default, M / 4.")
    ] = None
    history: Annotated[int | None, Option(metavar="N", help="Skip pairs more than N apart.")] = None
    neighbors: Annotated[int, Option(metavar="K", help="Keep the K nearest windows.")] = 1
    sides: Annotated[bool, Option("--sides", help="Also keep the nearest on each side.")] = False
    normalize: Annotated[bool, Option(help="Z-normalise the windows, or compare raw values.")] = True
    flat: Annotated[str, Option(metavar="match|missing", help="What flat windows count as.")] = "match"
    include: Annotated[
        list[str] | None, Option(metavar="NAME", help="A dimension in every subspace. Repeatable.")
    ] = None
    worst_first: Annotated[bool, Option("--worst-first", help="Rank dimensions by worst match.")] = False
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
    device: Device = "auto"
    out: Annotated[
        str | None, Option("--out", "-o", metavar="STORE", help="Keep the profile here, and resume from it.")
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a store that holds another job.")] = False

    @property
    def reads_a_pipe(self) -> bool:
        with suppress(OSError):  # The join says what is wrong with the name.
            return any(Path(name).is_fifo() for name in (self.file, self.against) if name)
        return False

    def arguments(self) -> dict[str, Any]:
        """For `dmp.join` and `dmp.plan`, which check them."""
        return {
            "series": self.file,
            "window": _number_or_text(self.window),
            "against": self.against,
            "columns": self.column[0] if self.column and len(self.column) == 1 else self.column or None,
            "time": self._time(),
            "read": _read_options(self.read or []),
            "exclusion": self.exclusion,
            "history": self.history,
            "neighbors": self.neighbors,
            "sides": self.sides,
            "normalize": self.normalize,
            "flat": self.flat,
            "include": self.include,
            "worst_first": self.worst_first,
            "engine": self._engine(),
            "device": self.device,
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

    def _time(self) -> str | tuple[float | str, float | str] | None:
        if self.start is None and self.step is None:
            return self.time
        if self.start is None or self.step is None or self.time is not None:
            raise dmp.InputError("Give the times either with --time, or with both --start and --step.")
        return _number_or_text(self.start), _number_or_text(self.step)


def _read_options(settings: list[str]) -> dict[str, Any] | None:
    """A value is a Python literal if it can be, and otherwise text. Repeating an option makes a list."""
    options: dict[str, Any] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise dmp.InputError(f"--read takes NAME=VALUE, such as sep=';', not {setting!r}.")
        value: Any = {"true": True, "false": False, "none": None}.get(text, text)
        with suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
        name = name.replace("-", "_")
        options[name] = [*_listed(options[name]), *_listed(value)] if name in options else value
    return options or None


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _number_or_text(text: str) -> float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text
