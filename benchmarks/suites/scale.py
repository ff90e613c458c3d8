"""Scheduling on clusters of stand-in workers. The rates of their tiles are assumed, and not measured."""

from benchmarks.cases import Case
from benchmarks.report import TIMES, Row
from benchmarks.standins import job, trees
from benchmarks.standins.cluster import Counters, Kind
from benchmarks.workloads import Settings

PAGE = "scale.md"

CORE, GPU = 5e9, 1.5e12
CORES = Kind(256, CORE)


def strong_scaling(settings: Settings) -> list[Row]:
    """The longer job would take an hour, so it is stopped once its waves follow each other steadily."""
    work, kinds = "256 cores", _shrunk(settings, CORES)
    short = job.run(_length(settings, 10**7), kinds)
    long = job.run(_length(settings, 10**8), kinds, most_waves=2)
    held = [outcome.cluster.most_tasks_held for outcome in (long, short)]
    memory = [outcome.client_bytes / 2**20 for outcome in (long, short)]
    return [
        *_rows(work, short, at_least=90),
        _growth(f"{_title(work, long)}: most tasks on the scheduler", "{:,}", *held),
        _growth(f"{_title(work, long)}: client memory", "{:.0f} MiB", *memory),
        _loss(work, long),
    ]


def longer(settings: Settings) -> list[Row]:
    return _rows("256 cores", job.run(_length(settings, 2 * 10**7), _shrunk(settings, CORES)), at_least=90)


def mix(settings: Settings) -> list[Row]:
    kinds = _shrunk(settings, Kind(255, CORE), Kind(1, 1000 * CORE, gpu=True))
    return _rows(
        f"255 cores and one GPU 1,000{TIMES} as fast", job.run(_length(settings, 25 * 10**6), kinds), 90
    )


def gpus(settings: Settings) -> list[Row]:
    return _rows("64 GPUs", job.run(_length(settings, 10**8), _shrunk(settings, Kind(64, GPU, gpu=True))))


def many_cores(settings: Settings) -> list[Row]:
    kinds = _shrunk(settings, CORES._replace(threads=4))
    return _rows("1,024 cores in 256 workers", job.run(_length(settings, 2 * 10**7), kinds))


def tree_round(settings: Settings) -> list[Row]:
    kinds = _shrunk(settings, CORES._replace(count=1024))
    short, long = (trees.run(_length(settings, points), kinds) for points in (10**8, 10**9))
    title, held = "Trees on 1,024 cores", [outcome.cluster.most_tasks_held for outcome in (long, short)]
    memory = [outcome.client_bytes / 2**20 for outcome in (long, short)]
    return [
        *(row for outcome in (short, long) for row in _tree_rows(_title(title, outcome), outcome)),
        _growth(f"{_title(title, long)}: most tasks on the scheduler", "{:,}", *held),
        _growth(f"{_title(title, long)}: client memory", "{:.0f} MiB", *memory),
    ]


def _tree_rows(title: str, outcome: trees.Outcome) -> list[Row]:
    cluster, iterations, seconds = outcome.cluster, outcome.iterations, outcome.seconds
    return [
        Row(
            f"{title}: time",
            f"{seconds:.1f} s for {iterations} iterations in {outcome.teams} teams",
            f"{outcome.busy / iterations:.0f} s an iteration on one core",
            seconds / iterations,
            " s an iteration",
            answers="every seed arrived",
        ),
        _scheduler_row(title, cluster, seconds, outcome.client_seconds),
        Row(
            f"{title}: moved between workers",
            "",
            "",
            cluster.bytes_moved / iterations / 1e9,
            " GB an iteration",
        ),
    ]


def _scheduler_row(title: str, cluster: Counters, seconds: float, client_seconds: float) -> Row:
    return Row(
        f"{title}: scheduler CPU",
        f"{cluster.scheduler_seconds:.1f} s for {cluster.tasks_run:,} tasks",
        f"the client {client_seconds:.1f} s",
        100 * cluster.scheduler_seconds / seconds,
        "% of a core",
    )


def _length(settings: Settings, points: int) -> int:
    return settings.length(points, job.WINDOW)


def _shrunk(settings: Settings, *kinds: Kind) -> list[Kind]:
    return [kind._replace(count=max(kind.count // settings.shrink, 1)) for kind in kinds]


def _title(work: str, outcome: job.Outcome | trees.Outcome) -> str:
    return f"{work}, n = {outcome.points:,}"


def _rows(work: str, outcome: job.Outcome, at_least: float | None = None) -> list[Row]:
    title, cluster, seconds = _title(work, outcome), outcome.cluster, outcome.seconds
    ideal, moved = outcome.pairs / outcome.summed_rate, cluster.bytes_moved
    return [
        Row(
            f"{title}: efficiency",
            f"{seconds:.1f} s, {seconds - ideal:.1f} s of it not on tiles",
            f"{ideal:.1f} s at the summed rate",
            100 * ideal / seconds,
            "%",
            at_least=at_least,
            answers="every block had every tile",
        ),
        _scheduler_row(title, cluster, seconds, outcome.client_seconds),
        Row(
            f"{title}: moved between workers",
            f"{moved / 1e9:.1f} GB",
            f"{outcome.tiles:,} tiles",
            moved / outcome.tiles / 1e6,
            " MB a tile",
        ),
        _loss(work, outcome),
    ]


def _loss(work: str, outcome: job.Outcome) -> Row:
    wave = outcome.pairs / outcome.waves / outcome.summed_rate
    lost = outcome.most_at_risk / outcome.summed_rate + outcome.task_seconds
    title = f"{_title(work, outcome)}: most lost to a killed client"
    return Row(title, "", f"a wave {wave:.1f} s", lost, " s", at_most=max(60, wave))


def _growth(work: str, form: str, long: float, short: float) -> Row:
    return Row(work, form.format(long), f"{form.format(short)} at a tenth", long / short, at_most=1.5)


CASES = {
    "scale-cores": Case("scale", strong_scaling, cores=2),
    "scale-long": Case("scale", longer, cores=2),
    "scale-mix": Case("scale", mix, cores=2),
    "scale-gpus": Case("scale", gpus, cores=2),
    "scale-1024": Case("scale", many_cores, cores=2),
    "scale-trees": Case("scale-trees", tree_round, cores=2),
}
