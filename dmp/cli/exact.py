"""The commands that give exact answers with no profile: `motifs`, `discords` and `pairs`."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import dmp
from dmp.cli.cluster import Cluster
from dmp.cli.findings import Output
from dmp.cli.messages import tell
from dmp.cli.recording import Files, Window, number_or_text, source
from dmp.cli.report import record
from dmp.cli.request import Comparing

Windows = Annotated[
    str,
    Option(
        "--window",
        "-w",
        metavar="M|A:B:STEP",
        help="Points or a duration; A to B inclusive; or a list with commas.",
    ),
]
Count = Annotated[int, Option(metavar="N", min=0, help="How many to find.")]


@dataclass(frozen=True, kw_only=True)
class Sought(Comparing):
    separation: Annotated[str | None, Option(metavar="N", help="No two windows are closer than this.")] = None
    dimensions: Annotated[int | None, Option(metavar="N", min=1, help="The size of their subspace.")] = None

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {
            "separation": number_or_text(self.separation),
            "dimensions": self.dimensions,
        }


def motifs(
    files: Files,
    window: Windows,
    sought: Sought,
    cluster: Cluster,
    output: Output,
    count: Count = 10,
    max_distance: Annotated[
        float | None, Option(metavar="D", help="The farthest apart that a pair may be.")
    ] = None,
) -> None:
    """Find the nearest pairs of windows, exactly, without computing a profile."""
    windows, keywords = _windows(window), sought.keywords()
    with cluster.client() as client:
        found = dmp.motifs(
            source(files), windows, count, max_distance=max_distance, client=client, **keywords
        )
    _report("motifs", found, files, output)


def discords(
    files: Files, window: Windows, sought: Sought, cluster: Cluster, output: Output, count: Count = 10
) -> None:
    """Find the windows that are farthest from any other, exactly, without computing a profile."""
    windows, keywords = _windows(window), sought.keywords()
    with cluster.client() as client:
        found = dmp.discords(source(files), windows, count, client=client, **keywords)
    _report("discords", found, files, output)


def pairs(
    files: Files,
    window: Window,
    max_distance: Annotated[float, Option(metavar="D", help="The farthest apart that a pair may be.")],
    sought: Sought,
    cluster: Cluster,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of CSV.")] = False,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.parquet", help="Write them here.")
    ] = None,
) -> None:
    """List every repeat within a distance, as CSV."""
    keywords = sought.keywords()
    with cluster.client() as client:
        found = dmp.pairs(
            source(files), number_or_text(window), max_distance, out=out, client=client, **keywords
        )
    if found is None:
        tell(f"Pairs: {out}")
    elif as_json:
        print(json.dumps({"pairs": found.to_dict("records")}, indent=2))
    else:
        found.to_csv(sys.stdout, index=False, lineterminator="\n")


def _windows(text: str) -> Any:
    if ends := re.fullmatch(r"(\d+):(\d+)(?::(\d+))?", text):
        first, last, step = (int(each or 1) for each in ends.groups())
        if first > last or not step:
            raise dmp.InputError(f"--window A:B:STEP needs A at most B and a STEP of 1 or more, not {text}.")
        return range(first, last + 1, step)
    return [number_or_text(each.strip()) for each in text.split(",")]


def _report(name: str, found: dmp.Matches, files: list[str], output: Output) -> None:
    records = [record(each, is_printed=not output.as_json) | {"window": each.window} for each in found]
    output.print(f"{len(found):,} exact {name}.", {}, {name: records})
    output.draw(found, files)
