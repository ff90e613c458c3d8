"""The pages of the manual, and their blocks of code."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

_BLOCK = re.compile(
    r"^(?P<mark><!-- not run: [^\n]+ -->\n+)?```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n?```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)


class Block(NamedTuple):
    language: str
    code: str
    line: int
    output: str | None
    runs: bool


def read(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page):
    text = read(page)
    return [
        Block(
            found["language"],
            found["code"],
            line=text.count("\n", 0, found.start("code")),
            output=found["output"],
            runs=not found["mark"] and "dask_cuda" not in found["code"],
        )
        for found in _BLOCK.finditer(text)
    ]
