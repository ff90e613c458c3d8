"""What a case is, and the suites that hold them."""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import report
from benchmarks import suites as package
from benchmarks.report import Row
from benchmarks.workloads import Settings, Source, Workload, recording

POINTS, WINDOW = 2**17, 256
FOLDER = Path(__file__).parent
PAGES = FOLDER.parent / "docs" / "internals" / "benchmarks"

Measure = Callable[[Settings], list[Row]]


class Case(NamedTuple):
    table: str
    measure: Measure
    cores: int = 1


class Suite(NamedTuple):
    cases: dict[str, Case]
    page: Path
    results: Path

    @property
    def tables(self) -> dict[str, list[str]]:
        tables: dict[str, list[str]] = {}
        for name, case in self.cases.items():
            tables.setdefault(case.table, []).append(name)
        return tables

    def publish(self, name: str, rows: list[Row]) -> None:
        results = report.load(self.results) | {name: report.Result(report.machine(), rows)}
        report.save(self.results, results)
        self.page.write_text(report.render(self.page.read_text("utf-8"), self.tables, results), "utf-8")


def suites() -> dict[str, Suite]:
    found = {}
    for _, name, _ in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{name}")
        page, results = PAGES / module.PAGE, FOLDER / "results" / f"{name}.json"
        found[name] = Suite(module.CASES, page, results)
    return found


def suite_of(case: str) -> Suite:
    (suite,) = (suite for suite in suites().values() if case in suite.cases)
    return suite


def measure(name: str, settings: Settings) -> list[Row]:
    """Another process is sent a case's name, since closures cannot be pickled."""
    return suite_of(name).cases[name].measure(settings)


def on(
    measure: Callable[[Workload], list[Row]],
    title: str,
    source: Source,
    points: int = POINTS,
    window: int = WINDOW,
    **options: Any,
) -> Measure:
    return lambda settings: measure(settings.workload(title, source, points, window, **options))


def real(name: str) -> tuple[str, Source]:
    """The title and source of a file in DMP_DATA."""
    return f"`{name.split('/')[-1].split('.')[0]}`", recording(name)
