"""An exact self-join with its real tiling, waves and groups, on stand-in workers."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import psutil
from distributed import Client

from benchmarks.standins import tasks
from benchmarks.standins.cluster import Counters, Kind, counted_cluster
from benchmarks.timing import in_fresh_process
from dmp.api.request import request
from dmp.cluster import executor_for
from dmp.engines.devices import Devices
from dmp.engines.exact.engine import waves
from dmp.graphs.shapes.policies import GROUP_SECONDS
from dmp.model.join import Join

WINDOW = 256


class Outcome(NamedTuple):
    """`pairs` and `tiles` are those committed. `most_at_risk` is the most ever run but not committed.

    A kill also loses the tasks that are running, which take `task_seconds`.
    """

    points: int
    summed_rate: float
    task_seconds: float
    seconds: float
    pairs: int
    tiles: int
    waves: int
    most_at_risk: int
    client_seconds: float
    client_bytes: int
    cluster: Counters


class _EnoughError(Exception):
    pass


class _Ledger:
    """The destination. It checks that each block has had each of its tiles."""

    def __init__(self, join: Join, most_waves: int | None) -> None:
        self._tiling, self._most_waves = join.tiling, most_waves
        self.position = self.waves = self.most_at_risk = self.client_bytes = self._pairs_run = 0
        self._met: dict[int, int] = defaultdict(int)

    def on_pairs(self, pairs: int) -> None:
        self._pairs_run += pairs

    def merger(self, block: int, position: int) -> Callable[[tasks.Tally], int]:
        return tasks.store

    def commit(self, position: int, merged: Mapping[int, int]) -> None:
        at_risk = self._pairs_run - self._tiling.pairs_before(self.position)
        self.most_at_risk = max(self.most_at_risk, at_risk)
        self.client_bytes = max(self.client_bytes, psutil.Process().memory_info().rss)
        for block, met in merged.items():
            self._met[block] |= met
        self.position, self.waves = position, self.waves + 1
        if self.waves == self._most_waves:
            raise _EnoughError

    def check(self) -> None:
        if self._met != tasks.meetings(islice(self._tiling.tiles_from(0), self.position)):
            raise AssertionError("The committed blocks are not those of the committed tiles.")


def self_join(points: int) -> Join:
    return request(np.broadcast_to(0.0, points), WINDOW).join


def run(points: int, kinds: Sequence[Kind], most_waves: int | None = None) -> Outcome:
    """In a new process, so that the client's memory is this job's alone."""
    return in_fresh_process(_run, points, kinds, most_waves)


def _run(points: int, kinds: Sequence[Kind], most_waves: int | None) -> Outcome:
    join = self_join(points)
    ledger = _Ledger(join, most_waves)
    with counted_cluster(kinds, import_modules) as (client, used):
        with suppress(_EnoughError):
            _drive(join, client, ledger)
        seconds, client_seconds, cluster = used()
    ledger.check()
    return Outcome(
        points=points,
        summed_rate=sum(kind.summed_rate for kind in kinds),
        task_seconds=max(GROUP_SECONDS if kind.gpu else join.tiling.side**2 / kind.rate for kind in kinds),
        seconds=seconds,
        pairs=join.tiling.pairs_before(ledger.position),
        tiles=ledger.position,
        waves=ledger.waves,
        most_at_risk=ledger.most_at_risk,
        client_seconds=client_seconds,
        client_bytes=ledger.client_bytes,
        cluster=cluster,
    )


def _drive(join: Join, client: Client, ledger: _Ledger) -> None:
    model = join.tiling, join.layout.block_bytes
    with executor_for(client) as executor:
        executor.use_gpus(tasks.StandInGpus())
        real = waves(join, dict, Devices("cpu", join, executor), ledger.on_pairs)
        on_cpu, on_gpu = partial(tasks.join_tile, *model), partial(tasks.join_group, *model)
        replace(real, join_tile=on_cpu, join_group=on_gpu, merge=tasks.merge).run(ledger)


def import_modules() -> None:
    """A process that unpickles this has imported all that the job needs."""
