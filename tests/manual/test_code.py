"""The manual's code runs as written, and prints what the page says."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import dmp
from dmp.cli import main
from tests.manual.pages import DOCS, PAGES, ROOT, blocks_of, read
from tests.support import walk

# These pages read a store that their reader has made before.
STORES = {"clusters.md": "ecg.zarr", "store.md": "out.zarr"}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in read(page)],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_page_runs(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    for name in re.findall(r"^<!-- needs: (.+) -->$", read(page), re.MULTILINE):
        shutil.copy(request.getfixturevalue("data") / name, tmp_path)
    if page.name in STORES:
        dmp.join(walk(500), 20, store=STORES[page.name])
    blocks = [block for block in blocks_of(page) if block.language == "python"]
    assert len(blocks) == read(page).count("```python")
    names = {"__name__": "__main__"}
    for block in blocks:
        # Padded, so that a traceback points into the page.
        program = compile("\n" * block.line + block.code, page, "exec")
        if block.runs:
            exec(program, names)
            printed = capsys.readouterr().out
            if block.output is not None:
                assert printed == block.output
    if page == DOCS / "tutorial.md":
        run_commands(page)


def run_commands(page):
    (shell,) = (block for block in blocks_of(page) if block.language == "sh")
    for line in shell.code.splitlines():
        _, *words = shlex.split(line)
        with pytest.raises(SystemExit) as stop:
            main(words)
        assert stop.value.code == 0, line
        assert "--out" not in words or Path(words[words.index("--out") + 1]).exists()
