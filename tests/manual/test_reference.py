"""The reference pages list what there is, and the site builds."""

import inspect
import re
import subprocess
import sys
from dataclasses import fields

import pytest

import dmp
from dmp.cli import main
from tests.manual.pages import DOCS, ROOT, read

# Users get these from dmp, and never call them.
RETURNED = (
    dmp.Anomalies,
    dmp.Comparison,
    dmp.Explorer,
    dmp.Regimes,
    dmp.Job,
    dmp.Matches,
    dmp.Plan,
    dmp.Profile,
    dmp.Scan,
)
# Their fields are described where they are returned.
REPORTS = (dmp.Progress, dmp.Update)


def spelled(name, thing):
    """A name as the API page has it: with its signature, less the annotations, if it is called."""
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    if not callable(thing) or thing in RETURNED or thing in REPORTS or is_error:
        return name
    parameters = inspect.signature(thing).parameters
    if thing is not dmp.join and parameters == inspect.signature(dmp.join).parameters:
        return f"{name}(...)"
    bare = [each.replace(annotation=each.empty) for each in parameters.values() if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}".replace("'", '"')


def public_surface():
    yield "dmp.__all__"
    yield "dmp.__version__"
    for name in dmp.__all__:
        yield spelled(f"dmp.{name}", getattr(dmp, name))
    yield from (f"Plan.{field.name}" for field in fields(dmp.Plan))
    for kind in (*RETURNED, dmp.Monitor, dmp.Stream):
        for name in vars(kind):
            if not name.startswith("_"):
                yield spelled(f"{kind.__name__}.{name}", getattr(kind, name))


def test_the_api_page_has_every_public_name_with_its_signature():
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", read(DOCS / "reference/api.md"))]
    owners = tuple(f"{name}." for name in ("dmp", *dmp.__all__))
    assert {span for span in spans if span.startswith(owners)} == set(public_surface())


def test_the_command_line_page_has_every_command_and_option(capsys):
    def help_of(*words):
        with pytest.raises(SystemExit):
            main([*words, "--help"])
        return capsys.readouterr().out

    def options_in(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))

    page, overview = read(DOCS / "reference/command-line.md"), help_of()
    commands = re.findall(r"^  (\w+)", overview.partition("Commands:")[2], re.MULTILINE)
    assert set(re.findall(r"^\| `dmp (\w+)", page, re.MULTILINE)) == set(commands)
    assert options_in(page) == options_in(overview + "".join(map(help_of, commands)))


def test_the_readme_links_to_what_exists():
    targets = re.findall(r"\]\(([^)#:]+)[)#]", read(ROOT / "README.md"))
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_the_site_builds_with_no_broken_link_and_loads_nothing_from_the_network(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    for page in DOCS.rglob("*.md"):
        html = read(tmp_path / page.relative_to(DOCS).with_suffix(".html"))
        assert not re.search(r'<(script|link|img)\b[^>]*(src|href)="(https?:)?//', html), page.name
