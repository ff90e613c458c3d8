import json
from typing import NamedTuple

import numpy as np
import pytest

from dmp.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def walk(tmp_path, monkeypatch):
    """Each test runs in a folder that holds walk.npy."""
    monkeypatch.chdir(tmp_path)
    series = np.random.default_rng(0).normal(size=300).cumsum()
    np.save("walk.npy", series)
    return series


@pytest.fixture
def run(capsys):
    """The command line, in this process."""

    def run(words, *more):
        with pytest.raises(SystemExit) as stop:
            main([*words.split(), *map(str, more)])
        return Result(stop.value.code, *capsys.readouterr())

    return run
