"""The tables: their rows, the saved results, and the page that shows them."""

import json
import platform
import re
from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

PACKAGES = (
    "dask-matrix-profile",
    "numba",
    "numpy",
    "dask",
    "zarr",
    "stumpy",
    "pyscamp",
    "quickmp",
    "claspy",
    "pyattimo",
    "aeon",
)
HEADER = ("Work", "dmp", "Against", "Figure", "Answers")
TIMES = "\N{MULTIPLICATION SIGN}"


class Row(NamedTuple):
    """One measurement. Its bounds are not published: the runner prints the figures that are past them."""

    work: str
    ours: str
    theirs: str
    figure: float
    unit: str = TIMES
    at_least: float | None = None
    at_most: float | None = None
    answers: str = ""

    def cells(self) -> tuple[str, ...]:
        return self.work, self.ours, self.theirs, f"{self.figure:.4g}{self.unit}", self.answers

    def miss(self) -> str | None:
        if self.at_least is not None and self.figure < self.at_least:
            return f"{self.work}: under {self.at_least:.3g}{self.unit}"
        if self.at_most is not None and self.figure > self.at_most:
            return f"{self.work}: over {self.at_most:.3g}{self.unit}"
        return None


class Result(NamedTuple):
    """What one case measured, and on what."""

    machine: str
    rows: list[Row]


def machine() -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    vectors = [flag for flag in ("avx512f", "avx2") if flag in cpu.get("flags", "").split()][:1]
    installed = {package.name: package.version for package in distributions()}
    versions = [f"{name} {installed[name]}" for name in PACKAGES if name in installed]
    hardware = ", ".join([cpu.get("model name", platform.machine()), *vectors])
    return f"{hardware}; Python {platform.python_version()}, {', '.join(versions)}"


def table(rows: Iterable[Row]) -> str:
    lines = [HEADER, ("---",) * len(HEADER), *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def load(path: Path) -> dict[str, Result]:
    saved = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return {
        name: Result(case["machine"], [Row(**row) for row in case["rows"]]) for name, case in saved.items()
    }


def save(path: Path, results: dict[str, Result]) -> None:
    saved = {
        name: {"machine": result.machine, "rows": [row._asdict() for row in result.rows]}
        for name, result in results.items()
    }
    path.write_text(json.dumps(saved, indent=1, sort_keys=True, ensure_ascii=False) + "\n", "utf-8")


def render(page: str, tables: dict[str, list[str]], results: dict[str, Result]) -> str:
    """The page with each table's block rewritten. `tables` names the cases of each, in order."""
    cases_by_machine = defaultdict(list)
    for title, names in tables.items():
        measured = [name for name in names if name in results]
        rows = [row for name in measured for row in results[name].rows]
        page = _fill(page, title, table(rows) if rows else "Not measured.")
        for name in measured:
            cases_by_machine[results[name].machine].append(f"`{name}`")
    machines = [
        f"- {machine}" + (f": {', '.join(names)}" if len(cases_by_machine) > 1 else "")
        for machine, names in cases_by_machine.items()
    ]
    if "<!-- begin machine -->" not in page:
        return page
    return _fill(page, "machine", "\n".join(machines) or "Not measured.")


def _fill(page: str, block: str, text: str) -> str:
    start, end = f"<!-- begin {block} -->", f"<!-- end {block} -->"
    return f"{page[: page.index(start)]}{start}\n{text}\n{page[page.index(end) :]}"
