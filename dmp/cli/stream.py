"""`dmp stream`: a line of JSON for each batch of a file or a pipe."""

import json
import math
import sys
from contextlib import closing
from dataclasses import asdict, field, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Argument, Option

import dmp
from dmp.cli.cluster import Cluster
from dmp.cli.messages import tell
from dmp.cli.plot import Port, Serve, keep_page
from dmp.cli.report import plain_time, record
from dmp.cli.request import JoinOptions

_OPTIONS = {"window", "column", "time", "exclusion", "history", "neighbors", "sides", "normalize", "flat"}
_OPTIONS |= {"read", "include", "worst_first", "precision", "tile", "device"}
_OPTIONS |= {"against", "against_mask", "gaps", "fill", "mask"}
_KEYWORDS = _OPTIONS | {"columns", "engine"}

if TYPE_CHECKING:
    Join = JoinOptions
else:
    # The options of `dmp join` that a stream has too.
    Join = make_dataclass(
        "Join",
        [(f.name, f.type, field(default=f.default)) for f in fields(JoinOptions) if f.name in _OPTIONS],
        kw_only=True,
    )


def stream(
    file: Annotated[str, Argument(metavar="FILE|-", help="CSV or bare numbers; - is standard input.")],
    join: Join,
    cluster: Cluster,
    out: Annotated[
        str | None, Option("--out", "-o", metavar="STORE", help="Keep the stream here, and continue it.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Discard what the store holds.")] = False,
    start: Annotated[
        int | None, Option(metavar="N", min=0, help="The number of the input's first point, from 0.")
    ] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Wait for the file to grow.")] = False,
    batch: Annotated[int, Option(metavar="N", min=1, help="The most points in one update.")] = 2**14,
    seconds: Annotated[float, Option(metavar="S", min=0, help="The longest wait for a full batch.")] = 1.0,
    serve: Serve = False,
    port: Port = 0,
) -> None:
    """Keep a profile exact as points arrive, and print a line of JSON for each batch."""
    arguments = JoinOptions(files=[file], **asdict(join)).arguments()
    keywords = {key: value for key, value in arguments.items() if key in _KEYWORDS}
    with (
        cluster.client() as client,
        dmp.Stream(**keywords, store=out, overwrite=overwrite, client=client) as live,
    ):
        if known := live.points:
            tell(f"The store has {known:,} points.")
        if serve:
            tell(f"Live page: {live.serve(port)}")
        source = sys.stdin.buffer if file == "-" else file
        with closing(live.feed(source, start=start, follow=follow, batch=batch, seconds=seconds)) as updates:
            for update in updates:
                print(json.dumps(_line(update), allow_nan=False), flush=True)
        if serve:
            keep_page()


def _line(update: Any) -> dict[str, Any]:
    return {
        "points": update.points,
        "rows": [update.rows.start, update.rows.stop],
        "alert": _alert(update),
        "motif": update.motif and record(update.motif),
        "discord": update.discord and record(update.discord),
        "left_distance": np.ma.masked_invalid(update.left_distance).tolist(),
        "left_index": update.left_index.tolist(),
    }


def _alert(update: Any) -> dict[str, Any] | None:
    """The new row that is farthest from any earlier window, over all dimensions."""
    distance, index = (a if a.ndim == 1 else a[:, -1] for a in (update.left_distance, update.left_index))
    if not (index >= 0).any():
        return None
    at = int(np.where(index >= 0, distance, -math.inf).argmax())
    time = None if update.time is None else plain_time(update.time[at : at + 1].tolist()[0])
    return {"row": update.rows[at], "time": time, "neighbor": int(index[at]), "distance": float(distance[at])}
