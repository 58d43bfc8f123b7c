"""The command gives the library's answers, and fails in one message."""

import dataclasses
import inspect
import io
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import bootjack as bj
from bootjack.cli import app, main
from bootjack.cli.options import Inference
from bootjack.cli.spelling import respell
from bootjack.inference.methods import METHODS
from bootjack.statistics.catalog import BUILT_INS

ROOT = Path(__file__).parents[1]
LAW = "examples/data/law.csv"
LSAT, GPA = np.loadtxt(ROOT / LAW, delimiter=",", skiprows=1, unpack=True)
Run = Callable[..., tuple[int, str, str]]


@pytest.fixture
def run(capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch) -> Run:
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def call(command: str, piped: str = "") -> tuple[int, str, str]:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        return main(shlex.split(command)), *capsys.readouterr()

    return call


def process(*arguments: str, **options: Any) -> subprocess.CompletedProcess[bytes]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": ROOT} | options
    return subprocess.run([sys.executable, *arguments], timeout=120, **options)


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        ("", {}),
        ("--method bca --level 0.9", {"method": "bca", "level": 0.9}),
        ("--alternative less --n-resamples 499", {"alternative": "less", "n_resamples": 499}),
        ("--precision 0.05 --workers 1 --no-progress", {"precision": 0.05}),
        ("--method double --n-inner 50", {"method": "double", "n_inner": 50}),
    ],
)
def test_answers_as_the_library(run: Run, typed: str, options: dict[str, Any]) -> None:
    status, out, _ = run(f"ci {LAW} --stat correlation --seed 1 --format json {typed}")
    expected = bj.bootstrap((LSAT, GPA), "correlation", rng=1, **options)
    [row] = json.loads(out)["results"]
    assert status == 0
    assert row["estimate"] == pytest.approx(0.7763745)
    assert (row["standard_error"], row["high"]) == (expected.standard_error, expected.high)
    assert row["low"] == (None if "less" in typed else expected.low)


def test_options_are_the_librarys_and_hold_no_defaults() -> None:
    for field in dataclasses.fields(Inference):
        assert field.name in inspect.signature(bj.bootstrap).parameters
        assert field.default is None


def test_several_statistics(run: Run) -> None:
    _, out, _ = run(
        f"ci {LAW} --columns gpa --stat mean 'quantile(0.25, 0.5)' --stat numpy:ptp --format json"
    )
    estimates = [row["estimate"] for row in json.loads(out)["results"]]
    assert estimates == pytest.approx([GPA.mean(), *np.quantile(GPA, [0.25, 0.5]), np.ptp(GPA)])


def test_a_function_gets_the_columns_in_order(run: Run, tmp_path: Path) -> None:
    path = tmp_path / "mine.py"
    path.write_text("print('hello')\ndef gap(a, b, axis):\n    return (a - b).mean(axis)\n")
    _, out, err = run(f"ci {LAW} --columns GPA LSAT --stat '{path}:gap' --format json --seed 1")
    [row] = json.loads(out)["results"]
    assert (row["term"], row["estimate"]) == ("gap", pytest.approx((GPA - LSAT).mean()))
    assert err == "hello\n"


def test_missing_values(run: Run) -> None:
    data = "g,x\na,1\nb,\nc,5\nd,3\n"
    _, _, err = run("ci - --columns x", data)
    assert "line 3" in err
    assert "--nan-policy omit" in err
    report = json.loads(run("ci - --columns x --nan-policy omit --format json", data)[1])
    assert (report["results"][0]["estimate"], report["n_dropped"]) == (3, 1)


def test_serious_findings_appear_once(run: Run, recwarn: pytest.WarningsRecorder) -> None:
    _, out, err = run("ci - --stat max --seed 1", "1 5 2 8 3")
    assert "Warning:" in out
    assert not err
    _, out, err = run("ci - --stat max --seed 1 --format json", "1 5 2 8 3")
    assert json.loads(out)["results"][0]["high"] is None
    assert err.startswith("Warning:")
    assert not recwarn


def test_names_cannot_drive_the_terminal(run: Run) -> None:
    _, out, _ = run("ci - --seed 1", "[red]a,\x1b[2Jb\n1,2\n3,5\n9,4\n")
    assert "[red]a" in out
    assert "\x1b" not in out + run("ci '\x1b[2J'")[2] + run(f"ci {LAW} '--\x1b[2J'")[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ci", "FILE"),
        ("cj", "cj"),
        ("ci absent.csv", "absent.csv: No such file"),
        ("ci examples", "examples: "),
        (f"ci {LAW} --levle 0.9", "--level"),
        (f"ci {LAW} --level high", "high"),
        (f"ci {LAW} --level 95", "0.95"),
        (f"ci {LAW} --format xml", "json"),
        (f"ci {LAW} --stat meen", "Did you mean 'mean'"),
        (f"ci {LAW} --stat correlation --columns GPA", "--columns"),
        (f"ci {LAW} --stat absent.py:f", "could not be loaded"),
        (f"ci {LAW} --stat math:pi", "no function 'pi'"),
        (f"ci {LAW} --stat math:sqrt", "sqrt raised TypeError"),
        (f"ci {LAW} --stat sys:exit --columns GPA", "raised SystemExit"),
        (f"ci {LAW} --n-resamples 1", "--n-resamples"),
        (f"ci {LAW} --encoding nonsense", "no encoding"),
        (f"ci {LAW} --skip-lines 17", "no line 17"),
        (f"ci {LAW} --separator ab", "one character"),
    ],
)
def test_an_error_is_one_line(run: Run, command: str, message: str) -> None:
    status, out, err = run(command)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(MemoryError, 2, "Error: .*memory.*\n"), (KeyboardInterrupt, 130, "")],
)
def test_a_run_cut_short(
    run: Run, monkeypatch: pytest.MonkeyPatch, error: type, status: int, message: str
) -> None:
    def fail(*arguments: Any) -> None:
        raise error

    monkeypatch.setattr("bootjack.inputs.files.reader.read_columns", fail)
    code, _, err = run(f"ci {LAW}")
    assert code == status
    assert re.fullmatch(message, err)


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("Drop them with nan_policy='omit', or not.", "Drop them with --nan-policy omit, or not."),
        ("Use n_resamples=1,999, or level=0.9.", "Use --n-resamples 1999, or --level 0.9."),
        ("Choose `columns`, n_inner or rng=3.", "Choose --columns, --n-inner or --seed 3."),
        ("Use simultaneous=True.", "Use --simultaneous."),
        ("The level of 'n_inner' in n_inner.csv", "The level of 'n_inner' in n_inner.csv"),
    ],
)
def test_keywords_are_spelled_as_options(python: str, shell: str) -> None:
    assert respell(python) == shell


def test_help_version_and_completion(run: Run) -> None:
    status, out, _ = run("ci --help")
    assert status == 0
    assert all(word in out for word in [*BUILT_INS, *METHODS, "0.95", "bootjack ci law.csv"])
    assert run("--version")[:2] == (0, f"{bj.__version__}\n")
    assert "--n-resamples" in app.generate_completion(shell="bash")


def test_a_process_loads_no_slow_library_and_survives_an_ascii_terminal() -> None:
    done = process(
        *("-X", "importtime", "-m", "bootjack", "ci", "-"),
        input="größe;b\n1.001,5;2%\n;\n3;5%\n9;4%\n".encode(),
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert done.returncode == 0
    assert rb"gr\xf6\xdfe" in done.stdout
    assert not re.search(rb"\| +(pandas|scipy\.stats|matplotlib)\b", done.stderr)


def test_a_closed_pipe() -> None:
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        env = os.environ | {"PYTHONUNBUFFERED": ""}
        done = process("-m", "bootjack", "ci", LAW, stdout=pipe, env=env)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)


MANUAL = (ROOT / "docs/command-line.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("piped", "command", "shown"),
    re.findall(r"^\$ (?:echo (.*) \| )?bootjack (.*)\n((?:(?![$`]).*\n)*)", MANUAL, re.M),
)
def test_the_manual(run: Run, piped: str, command: str, shown: str) -> None:
    status, out, err = run(command, piped)
    assert status == (2 if shown.startswith("Error") else 0)
    assert not shown or shown == out + err
