"""A profile's motifs and discords, as tables or JSON."""

import json
import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from typer import Option

import dmp
from dmp.cli.messages import printable

Record = dict[str, Any]
_UNLIMITED_WIDTH = 10**4


@dataclass(frozen=True)
class Report:
    count: Annotated[int, Option(metavar="N", min=0, help="How many motifs, and how many discords.")] = 10
    dimensions: Annotated[
        int | None, Option(metavar="N", min=1, help="The size of the subspace that they are taken from.")
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False

    def check(self, dimensions: int) -> None:
        """Refuse before a join what could not be printed after it."""
        if self.dimensions is not None and self.dimensions > dimensions:
            raise dmp.InputError(f"--dimensions is {self.dimensions}, but the series has {dimensions}.")

    def print(self, profile: dmp.Profile) -> None:
        motifs = [record(found) for found in profile.motifs(self.count, dimensions=self.dimensions)]
        discords = [
            record(found, is_printed=not self.as_json)
            for found in profile.discords(self.count, dimensions=self.dimensions)
        ]
        if self.as_json:
            print(json.dumps(_summary(profile) | {"motifs": motifs, "discords": discords}, indent=2))
            return
        state = "" if profile.complete else " The join is unfinished, so distances may still fall."
        if profile.recall is not None and profile.recall < 1:
            state += f" Approximate, with an estimated recall of {profile.recall:.1%}."
        columns = profile.columns or ()
        subject = f" of {columns[0]!r}" if len(columns) == 1 and columns[0] else ""
        subject += f" in {len(profile.members):,} members" if profile.members else ""
        print(printable(f"{profile.rows:,} rows{subject}, window {profile.window:,}.{state}"))
        for title, records in (("Motifs", motifs), ("Discords", discords)) if self.count else ():
            print_table(title, records)


def print_table(title: str, records: list[Record]) -> None:
    # Fitted to a narrow terminal, a table would lose the ends of its dates and numbers.
    console = Console(markup=False, emoji=False, highlight=False, width=_UNLIMITED_WIDTH)
    console.print(f"\n{title}", style="bold")
    console.print(_table(records) if records else "None.")


def _summary(profile: dmp.Profile) -> Record:
    return {
        "window": profile.window,
        "rows": profile.rows,
        "columns": profile.columns,
        "complete": profile.complete,
        "recall": profile.recall,
        "parameters": profile.parameters,
    }


def record(found: Any, *, is_printed: bool = False) -> Record:
    """In a table, a discord's culprits come first. JSON keeps the order of its subspace."""
    culprits = found.culprits if is_printed else None
    return {
        "row": found.row,
        "time": plain_time(found.time),
        "neighbor": found.neighbor,
        "neighbor_time": plain_time(found.neighbor_time),
        "distance": found.distance,
        "dimensions": tuple(dict.fromkeys(culprits + found.dimensions[::-1]))
        if culprits
        else found.dimensions,
    } | {key: name for key in ("member", "neighbor_member") if (name := getattr(found, key)) is not None}


def plain_time(time: Any) -> Any:
    """ISO 8601 or a finite number, which for time elapsed is seconds. A missing time is unequal to itself."""
    if time is None or time != time or time in (math.inf, -math.inf):
        return None
    if isinstance(time, timedelta):
        return time.total_seconds()
    return time.isoformat() if hasattr(time, "isoformat") else time


def _table(records: list[Record]) -> Table:
    keys = [key for key in records[0] if any(entry[key] is not None for entry in records)]
    columns = (
        Column(key, overflow="fold", max_width=60) if key == "dimensions" else Column(key, justify="right")
        for key in keys
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for entry in records:
        table.add_row(*(_cell(key, entry[key]) for key in keys))
    return table


def _cell(key: str, value: Any) -> str:
    if value is None:
        return ""
    if key == "dimensions":
        return printable(", ".join(map(str, value)))
    if key.endswith("time"):
        return str(value).replace("T", " ")
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))
