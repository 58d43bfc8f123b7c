"""The code that the page shows gives the page's numbers, and its data keep to their limits."""

import gzip
import importlib.util
import re
from dataclasses import replace
from functools import partial
from importlib import resources

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import stats
from shell import ROOT

import bootjack as bj
from bootjack.app import analyses, command, files, parts
from bootjack.app.analyses import SchemeChoice
from bootjack.app.files import File, Table
from bootjack.app.lessons import Lesson
from bootjack.core.messages import either, keyword
from bootjack.inputs.files import typed
from bootjack.inputs.files.form import FileError, Form
from bootjack.inputs.files.source import Source

RNG = np.random.default_rng(1)
FRAME = pd.DataFrame(
    {
        "-x": RNG.lognormal(size=40).round(2),
        'it\'s "y" ~ z': RNG.normal(size=40).round(2),
        "short": [*RNG.normal(size=33).round(2), *[np.nan] * 7],
        "class": ["-a", "007", "7", "7"] * 10,
        "id": [f"{k // 2:03}" for k in range(40)],
        "pair": [*range(20), *RNG.permutation(20)],
        "visit": ["first"] * 20 + ["last"] * 20,
        "ill": RNG.choice(["yes", "no"], 40),
    }
)
X, Y = FRAME.columns[:2]
FILE = File("-my data.csv", FRAME.to_csv(sep=";", decimal=",").encode(), Form(separator=";"))
USUAL = {"n_resamples": 199, "rng": 3}
SMOOTHED = SchemeChoice("smoothed", {"kernel": "epanechnikov", "bandwidth": 0.123456789})
CASES = {
    "groups": (analyses.statistic_of, "median", [X], {"by": "class", "level": 0.8}),
    "gaps": (analyses.statistic_of, "correlation", [Y, "short"], {"nan_policy": "omit"}),
    "classes": (analyses.statistic_of, "auc(yes)", ["ill", X], {"strata": "class"}),
    "expression": (analyses.statistic_of, "mean(`-x`[ill == 'no'])", None, {"cluster": "id"}),
    "smoothed": (analyses.statistic_of, "sd", [Y], {"scheme": SMOOTHED, "method": "basic"}),
    "labels": (analyses.two_labels, "mean", [X], "class", ["7", "-a"], {"contrast": "ratio"}),
    "shared": (analyses.two_labels, "mean", [X], "class", ["007", "-a"], {"cluster": "id"}),
    "written": (analyses.two_labels, "sd(`-x`) / mean(`-x`)", None, "ill", ["no", "yes"], {}),
    "pairs": (
        partial(analyses.two_labels, pair_by="pair"),
        *("median", [X], "visit", ["last", "first"], {}),
    ),
    "shorter": (analyses.two_columns, "mean", [X, "short"], False, {"cluster": "id"}),
    "paired": (analyses.two_columns, "median", [Y, X], True, {"cluster": "id"}),
    "linear": (analyses.regression, X, [Y], ["class"], {"scheme": SchemeChoice("wild")}),
    "logistic": (analyses.regression, "ill", [X], [], {"family": "binomial", "cluster": "id"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_code_gives_the_same_numbers(case, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / FILE.name).write_bytes(FILE.content)
    run, *choices, options = CASES[case]
    analysis = run(FILE, *choices, options | USUAL)
    table = analysis.result.to_csv()
    assert shell(analysis.shell.removeprefix("bootjack ") + " --format csv")[1] == table + "\n"
    exec(analysis.python, names := {})
    assert names["result"].to_csv() == table


@pytest.mark.parametrize("name", ["a` + open('touched', 'w') + `b", "a\nb"])
def test_a_name_that_could_leave_its_quotes_is_refused(name):
    file = File("data", pd.DataFrame({"y": FRAME[X], name: FRAME[Y]}).to_parquet())
    with pytest.raises(bj.InputError, match="Rename"):
        analyses.regression(file, "y", [name], [], USUAL)


def test_a_spoilt_column_does_not_hide_the_others():
    file = File("data", b"x,dose\n1,0.5\n4,<0.1\n2,0.7\n9,0.2\n")
    table = Table.of(file)
    assert [table.holds_numbers(name) for name in table.columns] == [True, False]
    ((remedy,),) = (fault.remedies for fault in table.faults)
    table = Table.of(replace(file, form=Form(**{remedy.option: remedy.value})))
    assert table.columns["dose"].tolist() == [0.5, 0.7, 0.2]


@pytest.mark.parametrize("text", [b"yes\nno\nyes\nno\n", b"a\t1.5\nb\t3\nc\t4\nd\t9\n"])
def test_a_first_row_that_may_be_names_is_asked_about(text):
    with pytest.raises(FileError) as doubt:
        Table.of(File("data", text))
    assert [remedy.value for remedy in doubt.value.remedies] == [False, True]
    for header in (False, True):
        table = Table.of(File("data", text, Form(header=header)))
        assert (table.rows, table.faults) == (4 - header, [])


def test_a_file_is_unpacked_once_and_the_same_columns_are_read_once(monkeypatch):
    calls, opener_of, collect = [], files.opener_of, Source.collect
    monkeypatch.setattr(files, "opener_of", lambda *a, **k: calls.append(0) or opener_of(*a, **k))
    monkeypatch.setattr(Source, "collect", lambda own: calls.append(own.names) or collect(own))
    file = replace(FILE)
    for statistic, column in (("mean", X), ("median", X), ("mean", Y), ("mean", X)):
        result = analyses.statistic_of(file, statistic, [column], USUAL).result
        assert result.estimate == pytest.approx(FRAME[column].agg(statistic))
    assert calls == [0, [X], [Y]]


@pytest.mark.slow
def test_columns_that_share_a_name_can_each_be_chosen(shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME[[X, "visit", Y]].to_csv("d", header=["x", "visit", "x"], index=False)
    table = Table.of(File.at(tmp_path / "d"))
    assert list(table.columns) == ["x (column 1)", "visit", "x (column 3)"]
    mean = analyses.statistic_of(table.file, "mean", ["x (column 3)"], USUAL)
    assert mean.result.estimate == pytest.approx(FRAME[Y].mean())
    model = analyses.regression(table.file, "x (column 3)", ["x (column 1)"], [], USUAL)
    assert model.result.estimate == pytest.approx(np.polyfit(FRAME[X], FRAME[Y], 1)[::-1])
    for analysis in (mean, model):
        table = analysis.result.to_csv()
        assert table in shell(analysis.shell.removeprefix("bootjack ") + " --format csv")[1]
        exec(analysis.python, names := {})
        assert names["result"].to_csv() == table


@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path: frame.to_csv(path, index=False),
        lambda frame, path: frame.to_csv(path, index=False, sep=" "),
        lambda frame, path: path.write_text(",".join(map(str, frame.to_numpy().ravel()))),
        lambda frame, path: frame.to_feather(path, compression="zstd"),
        lambda frame, path: frame.to_stata(path, write_index=False),
        lambda frame, path: frame.to_parquet(path, index=False),
        lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    ],
)
def test_too_many_values_are_refused_before_they_are_read(write, tmp_path, monkeypatch):
    write(pd.DataFrame(np.arange(1000).reshape(-1, 4) % 7).add_prefix("x"), path := tmp_path / "d")
    monkeypatch.setattr(files, "MOST_VALUES", 1010)
    assert Table.of(File.at(path)).rows in (250, 1000)
    monkeypatch.setattr(files, "MOST_VALUES", 990)
    monkeypatch.setattr(Source, "collect", None)
    monkeypatch.setattr(typed, "_whole", None)
    with pytest.raises(bj.InputError, match="990 values"):
        Table.of(File.at(path))


def test_what_a_lesson_says_fits_its_scheme():
    def said(population, scheme):
        result, _ = Lesson(population, "max", 20, {"scheme": scheme}, 1).one_sample(0)
        return str([finding.message for finding in result.findings])

    smoothed = said("uniform", SchemeChoice("smoothed"))
    assert "bias is shown as zero" in smoothed
    assert not re.search("interval is for its mean|no resample can pass", smoothed)
    with pytest.raises(bj.InputError, match="another model or population"):
        said("norm", SchemeChoice("parametric", {"family": "gamma"}))


@pytest.mark.slow
def test_advice_names_only_the_controls_that_the_page_has():
    def said(run, *choices):
        try:
            findings = run(FILE, *choices).result.findings
        except bj.InputError as error:
            return parts.for_the_page(error.message)
        return " ".join(parts.for_the_page(finding.remedy) for finding in findings)

    logistic = USUAL | {"family": "binomial"}
    assert "is for 0 and 1, but" in said(analyses.regression, X, [Y], [], logistic)
    assert "use “Firth's penalty”" in said(analyses.regression, "visit", ["id"], [], logistic)
    assert "“Logistic, for yes or no”" in said(analyses.regression, "ill", [X], [], USUAL)
    assert "“Chosen for you”" in parts.for_the_page(keyword("method", "auto"))
    assert parts.for_the_page(either(shell="--format json", page="this")) == "this"


def test_limits(monkeypatch):
    monkeypatch.setattr(files, "MOST_UNPACKED", 1000)
    with pytest.raises(bj.InputError, match="unpacks"):
        Table.of(File("data", gzip.compress(b"1\n" * 1000)))
    monkeypatch.undo()
    with pytest.raises(bj.InputError, match="1,000 columns"):
        Table.of(File("data", pd.DataFrame(np.eye(2, 1001)).add_prefix("x").to_parquet()))
    file = File("data", pd.DataFrame({"x": np.sin(range(201)), "g": range(201)}).to_parquet())
    with pytest.raises(bj.InputError, match="200 groups"):
        analyses.statistic_of(file, "mean", ["x"], {"by": "g"})


@pytest.mark.slow
@pytest.mark.parametrize("yes", ["2", "'b'"])
def test_one_value_counts_as_yes(yes, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    codes = pd.Series([1, 2, 2, 1, 2, np.nan, 1, 2, 3, 1] * 4)
    frame = pd.DataFrame({"age": FRAME[X], "state": codes})
    if yes == "2":
        pyreadstat.write_sav(frame, "d", variable_value_labels={"state": dict(enumerate("-abc"))})
    else:
        frame.assign(state=codes.map(dict(enumerate("-abc")))).to_csv("d", index=False)
    file, options = File.at(tmp_path / "d"), USUAL | {"nan_policy": "omit"}
    assert Table.of(file).values("state", 3)[yes] in ("2 (b)", "b")
    share = analyses.statistic_of(file, f"mean(state == {yes})", None, options)
    assert share.result.estimate == pytest.approx(16 / 36)
    options["family"] = "binomial"
    model = analyses.regression(file, "state", ["age"], [], options, yes)
    recoded = frame.dropna().eval("state = 1.0 * (state == 2)")
    expected = bj.regress("state ~ age", recoded, **options)
    assert model.result.estimate == pytest.approx(expected.estimate)
    for analysis in (share, model):
        table = analysis.result.to_csv()
        assert table in shell(analysis.shell.removeprefix("bootjack ") + " --format csv")[1]
        exec(analysis.python, names := {})
        assert names["result"].to_csv() == table
    with pytest.raises(bj.InputError, match="Recode"):
        analyses.regression(file, "state", ["age"], [], options, repr("') + f('"))


@pytest.mark.slow
def test_the_misses_of_students_t_are_counted():
    *_, (_, _, caption) = Lesson("expon", "mean", 10, {"n_resamples": 99}, 2).many_samples()
    samples = [stats.expon().rvs(10, random_state=200 + k) for k in range(100)]
    misses = (stats.ttest_1samp(samples, 1, axis=1).pvalue < 0.05).sum()
    assert caption.startswith(f"{misses} of 100 miss")


def test_the_examples_are_those_of_the_manual():
    for own in (resources.files("bootjack.app") / "examples").iterdir():
        assert own.read_bytes() == (ROOT / "examples/data" / own.name).read_bytes()


def test_without_the_extra_the_message_says_how_to_install_it(shell, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: importlib.util.find_spec("no_" + name))
    status, _, said = shell("app")
    assert status == 2
    assert re.search(r'pip install "\.\[app\]"', said)
