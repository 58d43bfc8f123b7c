"""Runs the command in this process, from the root of the repository."""

import io
import json
import shlex
import sys
from pathlib import Path
from typing import Any

import pytest

from bootjack.cli import main

ROOT = Path(__file__).parents[1]
TRIAL = "examples/data/simulated_trial.csv"


class Shell:
    def __init__(self, capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch) -> None:
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def __call__(self, command: str, piped: str = "") -> tuple[int, str, str]:
        """The exit status, standard output and standard error."""
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        return main(shlex.split(command)), *self._capsys.readouterr()

    def json(self, command: str, piped: str = "") -> dict[str, Any]:
        status, out, err = self(f"{command} --seed 1 --format json", piped)
        assert status == 0, err
        return json.loads(out)

    def column(self, name: str, command: str, piped: str = "") -> list[Any]:
        return [row[name] for row in self.json(command, piped)["results"]]


@pytest.fixture
def shell(capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch) -> Shell:
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Shell(capsys, monkeypatch)
