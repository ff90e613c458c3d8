"""The commands that answer a question: `anomalies`, `watch`, `regimes`, `compare` and `search`."""

import json
import sys
from contextlib import closing
from dataclasses import dataclass, fields
from pathlib import Path, PurePath
from typing import Annotated, Any

from typer import Argument, Option

import dmp
from dmp.cli.cluster import Cluster
from dmp.cli.messages import printable, tell
from dmp.cli.plot import Port, Serve, keep_page
from dmp.cli.recording import Files, Recording, Window, number_or_text, source
from dmp.cli.report import Record, plain_time, print_table, record
from dmp.cli.request import Flat, Normalize

Length = Annotated[
    str | None, Option("--window", "-w", metavar="M", help="Points, or a duration. By default it is chosen.")
]
Threshold = Annotated[float, Option(metavar="S", help="The score that counts.")]
_NORMAL = "A recording of the same sensors that is known to be normal."


@dataclass(frozen=True)
class Output:
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False
    plot: Annotated[
        Path | None, Option(metavar="PAGE.html", dir_okay=False, help="Draw the findings too.")
    ] = None

    def __post_init__(self) -> None:
        if self.plot and (
            self.plot.suffix.lower() not in (".html", ".htm") or not self.plot.expanduser().parent.is_dir()
        ):
            raise dmp.InputError(f"--plot must name an .html file in a folder that exists, not {self.plot}.")

    def print(self, words: str, facts: Record, tables: dict[str, list[Record]]) -> None:
        if self.as_json:
            print(json.dumps(facts | tables, indent=2, allow_nan=False))
            return
        print(printable(words))
        for title, records in tables.items():
            print_table(
                title.capitalize(),
                [
                    {key: value for key, value in each.items() if not isinstance(value, list)}
                    for each in records
                ],
            )

    def draw(self, found: Any, files: list[str]) -> None:
        if self.plot:
            found.plot(title=PurePath(files[0]).name + ", ..." * (len(files) > 1), out=self.plot)
            tell(f"Page: {self.plot}")


def anomalies(
    files: Files,
    recording: Recording,
    cluster: Cluster,
    output: Output,
    reference: Annotated[str | None, Option(metavar="FILE", help=_NORMAL)] = None,
    window: Length = None,
    count: Annotated[int, Option(metavar="N", min=0, help="The most anomalies to print.")] = 10,
    threshold: Threshold = 1.0,
) -> None:
    """Find the stretches that are unlike the rest, or unlike a reference, and the sensors to blame."""
    with cluster.client() as client:
        found = dmp.anomalies(
            source(files),
            number_or_text(window),
            reference=reference,
            threshold=threshold,
            client=client,
            **recording.keywords(),
        )
    more = f" The worst {count:,} of {len(found):,} anomalies follow." if len(found) > count else ""
    output.print(
        _described(found) + more,
        _facts(found) | {"total": len(found)},
        {"anomalies": [_fields(each) for each in found[:count]]},
    )
    output.draw(found, files)


def watch(
    file: Annotated[str, Argument(metavar="FILE|-", help="CSV or bare numbers; - is standard input.")],
    reference: Annotated[str, Option(metavar="FILE", help=_NORMAL)],
    recording: Recording,
    window: Length = None,
    threshold: Threshold = 1.0,
    out: Annotated[
        str | None,
        Option("--out", "-o", metavar="STORE", help="Keep the points here, and go on after a kill."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Discard what the store holds.")] = False,
    follow: Annotated[bool, Option("--follow", "-f", help="Wait for the file to grow.")] = False,
    batch: Annotated[int, Option(metavar="N", min=1, help="The most points that are taken at once.")] = 2**14,
    seconds: Annotated[float, Option(metavar="S", min=0, help="The longest wait for a full batch.")] = 1.0,
    serve: Serve = False,
    port: Port = 0,
    _: Annotated[bool, Option("--json", hidden=True)] = False,
) -> None:
    """Score points as they arrive, and print a line of JSON for each alert."""
    keywords = recording.keywords()
    if keywords.pop("by") is not None:
        raise dmp.InputError("dmp watch follows one series, so it takes no --by.")
    with dmp.Monitor(
        reference, number_or_text(window), threshold=threshold, store=out, overwrite=overwrite, **keywords
    ) as monitor:
        known = f" The store has {monitor.points:,} points." if monitor.points else ""
        tell(f"Watching {', '.join(monitor.columns or ['the series'])}.{known}")
        if serve:
            tell(f"Live page: {monitor.serve(port)}")
        alerts = monitor.feed(
            sys.stdin.buffer if file == "-" else file, follow=follow, batch=batch, seconds=seconds
        )
        with closing(alerts):
            for alert in alerts:
                print(json.dumps(_fields(alert) | {"score": round(alert.score, 3)}), flush=True)
        if serve:
            keep_page()


def regimes(
    files: Files,
    recording: Recording,
    cluster: Cluster,
    output: Output,
    window: Length = None,
    count: Annotated[
        int | None, Option(metavar="N", min=1, help="The most regimes. By default it is chosen.")
    ] = None,
    threshold: Threshold = 1.0,
) -> None:
    """Cut a series wherever its behaviour changes."""
    with cluster.client() as client:
        found = dmp.regimes(
            source(files),
            number_or_text(window),
            count=count,
            threshold=threshold,
            client=client,
            **recording.keywords(),
        )
    output.print(
        _described(found), _facts(found), {"regimes": [_fields(each, "crossings") for each in found]}
    )
    output.draw(found, files)


def compare(
    files: Files,
    window: Window,
    recording: Recording,
    cluster: Cluster,
    output: Output,
    count: Annotated[int, Option(metavar="N", min=0, help="How many odd members, and consensus motifs.")] = 3,
    fraction: Annotated[float, Option(metavar="F", help="The share of windows by which MPdist goes.")] = 0.05,
    normalize: Normalize = True,
    flat: Flat = "match",
) -> None:
    """Compare files, or the members of a table: which are odd, and what they all share."""
    rules: dict[str, Any] = {"fraction": fraction, "normalize": normalize, "flat": flat}
    with cluster.client() as client:
        found = dmp.compare(
            source(files), number_or_text(window), client=client, **rules | recording.keywords()
        )
    outliers = [
        _fields(each, "windows")
        | {
            "row": each.windows[0].row,
            "time": plain_time(each.windows[0].time),
            "windows": list(map(record, each.windows)),
        }
        for each in found.outliers(count)
    ]
    consensus = [
        _fields(each) | {"matches": list(map(record, each.matches))} for each in found.consensus(count)
    ]
    facts: Record = {"window": found.window, "members": list(found.members)}
    if output.as_json:
        facts["distances"] = json.loads(found.distances.to_json(orient="values", double_precision=15))
    output.print(
        f"{len(found.members):,} members, window {found.window:,}.",
        facts,
        {"outliers": outliers, "consensus": consensus},
    )
    output.draw(found, files)


def search(
    query: Annotated[
        str, Argument(metavar="QUERY", help="A file that holds the pattern. Its length is the window.")
    ],
    files: Files,
    recording: Recording,
    cluster: Cluster,
    output: Output,
    count: Annotated[int, Option(metavar="N", min=0, help="The most matches.")] = 10,
    max_distance: Annotated[
        float | None, Option(metavar="D", help="The farthest that a match may be.")
    ] = None,
    separation: Annotated[
        str | None, Option(metavar="N", help="No two matches are closer than this.")
    ] = None,
    normalize: Normalize = True,
    flat: Flat = "match",
) -> None:
    """Find the windows of a series that are nearest to a query."""
    rules = {
        "max_distance": max_distance,
        "separation": number_or_text(separation),
        "normalize": normalize,
        "flat": flat,
    }
    with cluster.client() as client:
        found = dmp.search(query, source(files), count, client=client, **rules | recording.keywords())
    matches = [{key: value for key, value in record(each).items() if "neighbor" not in key} for each in found]
    output.print(f"The nearest windows to {query}.", {}, {"matches": matches})
    output.draw(found, files)


def _facts(found: dmp.Anomalies | dmp.Regimes) -> Record:
    return {
        "points": len(found.curve),
        "columns": found.columns,
        "windows": found.windows,
        "threshold": found.threshold,
    }


def _described(found: dmp.Anomalies | dmp.Regimes) -> str:
    subject = f" of {', '.join(map(repr, found.columns))}" if found.columns else ""
    return f"{len(found.curve):,} points{subject}, at windows of {', '.join(map(str, found.windows))}."


def _fields(found: Any, *left_out: str) -> Record:
    values = {field.name: getattr(found, field.name) for field in fields(found) if field.name not in left_out}
    return {
        name: plain_time(value) if name == "time" else value
        for name, value in values.items()
        if name != "member" or value is not None
    }
