"""Time dmp beside its peers, check the answers, and rewrite the tables in docs/."""

import argparse
import os
import sys
import traceback

from benchmarks import cases, curves, report
from benchmarks.timing import in_fresh_process, timed
from benchmarks.workloads import Settings, UnavailableError

TABLES = {table: names for suite in cases.suites().values() for table, names in suite.tables.items()}

# Every process runs one thread, so a second core is used only by a second process.
ENVIRONMENT = {
    "DASK_NUM_WORKERS": "1",
    "NUMBA_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RAYON_NUM_THREADS": "2",  # With one, pyattimo waits for ever. They share the case's core.
    "PYTHONWARNINGS": "ignore::UserWarning",  # Some workloads are chosen for what dmp and STUMPY warn of.
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="cases or tables to run (default: all)")
    parser.add_argument("--list", action="store_true", help="list the tables and their cases")
    parser.add_argument(
        "--whole", action="store_true", help="run mstump in full, which takes about an hour more"
    )
    parser.add_argument(
        "--shrink", type=int, default=1, metavar="N", help="divide lengths by N; save nothing"
    )
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.names).difference(TABLES, *TABLES.values())):
        parser.error(f"no case or table is named {', '.join(unknown)}; see --list")
    if arguments.shrink < 1:
        parser.error("--shrink must be at least 1")
    return arguments


def measure(name: str, settings: Settings) -> list[report.Row]:
    available, wanted = os.sched_getaffinity(0), cases.suite_of(name).cases[name].cores
    if len(available) < wanted:
        raise UnavailableError(f"it needs {wanted} cores")
    os.sched_setaffinity(0, sorted(available)[-wanted:])
    try:
        return in_fresh_process(cases.measure, name, settings)
    finally:
        os.sched_setaffinity(0, available)


def run(name: str, settings: Settings) -> bool:
    """False if the case failed. A missed target is a result, and no failure."""
    try:
        seconds, rows = timed(lambda: measure(name, settings))
    except UnavailableError as reason:
        print(f"{name}: skipped, since {reason}\n", flush=True)
    except Exception:
        traceback.print_exc()
        return False
    else:
        misses = [f"Missed: {miss}" for row in rows if (miss := row.miss())]
        print(f"{name}: took {seconds:.0f} s", report.table(rows), *misses, "", sep="\n", flush=True)
        if settings.shrink == 1:
            cases.suite_of(name).publish(name, rows)
    return True


def main() -> None:
    arguments = parse()
    if arguments.list:
        for table, names in TABLES.items():
            print(f"{table}: {' '.join(names)}")
        return
    os.environ.update(ENVIRONMENT | ({curves.KEEPING: "1"} if arguments.shrink == 1 else {}))
    settings = Settings(arguments.shrink, arguments.whole)
    chosen = [name for given in arguments.names or TABLES for name in TABLES.get(given, [given])]
    if failed := [name for name in chosen if not run(name, settings)]:
        sys.exit(f"Failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
