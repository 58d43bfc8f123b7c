"""Saved results. The files in saved/ were written by version 0.1.0, each .txt beside its .json."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_array_equal, assert_equal
from shell import TRIAL
from support import X, Y, run

import bootjack as bj

pytestmark = pytest.mark.filterwarnings("ignore::bootjack.BootstrapWarning")

SAVED = Path(__file__).with_name("saved")
FIRST_FORMAT = sorted(SAVED.glob("*.json"))
FRAME = pd.DataFrame({"x": [*X, *Y], "y": [*Y, *X], "g": ["é"] * 10 + ["b"] * 9 + ["c"], "h": 1})
QUICK = {"rng": 7, "n_resamples": 499}
LIVE = {
    "open": lambda: run(X, ["mean", "max", "min"]),
    "smoothed": lambda: run(X, "sd", scheme=bj.schemes.Smoothed(), alternative="less"),
    "groups": lambda: run(FRAME, columns="x", by=["g", "h"]),
    "contrasts": lambda: run(FRAME, columns="x", by="g").contrasts("b", "ratio"),
    "compare": lambda: bj.compare(X, Y, **QUICK).named("new", "old"),
    "regress": lambda: bj.regress("y ~ x", FRAME, **QUICK),
    "model derived": lambda: bj.regress("y ~ x", FRAME, **QUICK).derive(np.exp),
    "derived": lambda: run(X, ["mean", "sd"]).derive(lambda t: t[1] / t[0]),
    "calibrate": lambda: bj.calibrate(X, k=1.5, bandwidth=0.5, **QUICK),
    "simulate": lambda: bj.simulate(scipy.stats.norm(), "max", 5, n_samples=99, rng=7),
    "coverage": lambda: bj.coverage(scipy.stats.norm(), "max", 9, truth=9, n_samples=5, **QUICK),
    "power": lambda: bj.power(X, "mean", [8, 9], 1, n_samples=5, **QUICK),
}
ATTRIBUTES = (
    "terms estimate standard_error bias low high method level alternative findings seed scheme n "
    "n_dropped n_resamples population_value monte_carlo_error arms groups model_standard_error "
    "dispersion bandwidth k is_symmetric mean coverage miss_low miss_high width power "
    "score open"
)
VIEWS = ("to_text", "to_markdown", "to_latex", "to_csv", "to_json", "methods_sentence")


def reloaded(result, path, **options):
    result.save(path, **options)
    return bj.load(path)


def assert_same_views(one, other):
    assert type(one) is type(other)
    for view in VIEWS:
        assert getattr(one, view)() == getattr(other, view)()
    pd.testing.assert_frame_equal(one.table(), other.table())


def assert_holds(new, old):
    """Every key of the old is where it was."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    else:
        assert new == old


@pytest.mark.slow
@pytest.mark.parametrize("kind", LIVE)
def test_a_loaded_result_is_the_one_that_was_saved(kind, tmp_path):
    live = LIVE[kind]()
    loaded = pickle.loads(pickle.dumps(reloaded(live, tmp_path / "a.json")))
    assert_same_views(loaded, live)
    json.loads(loaded.to_json(), parse_constant=pytest.fail)
    for name in ATTRIBUTES.split():
        if hasattr(live, name):
            assert_equal(getattr(loaded, name), getattr(live, name), name)
    assert "<img" in loaded.to_html()


@pytest.mark.parametrize("path", FIRST_FORMAT, ids=lambda path: path.stem)
def test_a_file_of_the_first_format_opens_whole(path, tmp_path):
    stored, loaded = json.loads(path.read_bytes()), bj.load(path)
    assert_holds(json.loads(loaded.to_json()), stored)
    assert stored["methods"] in loaded.methods_sentence()
    assert_same_views(reloaded(loaded, tmp_path / "again.json"), loaded)
    if (printed := path.with_suffix(".txt")).exists():
        # That format does not name the columns of `by`, which the first heading showed.
        ours, theirs = (t.split("\n") for t in (f"{loaded}\n", printed.read_text("utf-8")))
        assert (
            ours[0].partition("estimate")[2].split() == theirs[0].partition("estimate")[2].split()
        )
        assert " ".join(ours[1:]).split() == " ".join(theirs[1:]).replace("site = ", "").split()


@pytest.mark.parametrize("ending", ["", ": difference in mean"])
def test_an_old_contrast_may_have_a_colon_in_its_label(ending, tmp_path):
    content = json.loads((SAVED / "groups.json").read_bytes())["contrasts"] | {"version": "0.1.0"}
    for row in content["results"]:
        row["term"] = f"dose: {row['term']}{ending}"
    (tmp_path / "a.json").write_text(json.dumps(content))
    labels = json.loads(bj.load(tmp_path / "a.json").to_json())["labels"]
    assert labels == ["dose: high", "dose: low"]


def test_the_attributes_of_old_files():
    calibration, groups = bj.load(SAVED / "calibrate.json"), bj.load(SAVED / "groups.json")
    assert (calibration.k, calibration.bandwidth, calibration.result.n) == (1, 0.06375505630042, 15)
    assert (groups.groups, groups.n) == (("high", "low", "placebo"), 48)
    assert groups.contrasts("placebo").p_value().tolist() == [0.0214, 0.31156415]
    with pytest.raises(bj.InputError, match="needs the data"):
        groups.contrasts("placebo", "ratio")
    extremes = bj.load(SAVED / "open_limits.json")
    assert (extremes.low[0], extremes.high[1]) == (-np.inf, np.inf)
    assert bj.load(SAVED / "tuple_labels.json").groups[0] == ("Zürich", 2020)
    assert bj.load(SAVED / "regress.json").plot().get_yticklabels()[0].get_text() == "LSAT"


@pytest.mark.parametrize(
    "ask",
    [
        lambda r: r.interval("bca"),
        lambda r: r.interval(level=0.9),
        lambda r: r.p_value(1),
        lambda r: r.influence(),
        lambda r: r.resample(0),
        lambda r: r.band({"LSAT": [600]}),
        lambda r: r.predict({"LSAT": [600]}),
        lambda r: r.failures(),
        lambda r: r.replicates,
        lambda r: r.derive(np.exp),
        lambda r: r.plot(kind="distribution"),
        lambda r: r.plot(kind="band"),
    ],
)
def test_what_needs_the_data_says_so(ask):
    with pytest.raises(bj.InputError, match="Run the analysis again"):
        ask(bj.load(SAVED / "regress.json"))


@pytest.mark.slow
def test_replicates_are_kept_on_request_and_the_data_never(tmp_path):
    source = tmp_path / "secret.csv"
    pd.DataFrame({"x": [*X[:-1], 3.14159]}).to_csv(source, index=False)
    live = run(source, lambda x: [x.mean(), {0: np.inf, 1: np.nan}.get(int(x[0] * 10) % 19, 1)])
    loaded = reloaded(live, tmp_path / "a.json", replicates=True)
    assert_array_equal(loaded.replicates, live.replicates)
    assert_array_equal(reloaded(loaded, tmp_path / "b.json").replicates, live.replicates)
    assert "secret" not in loaded.to_json()
    assert "3.14159," not in loaded.to_json()
    assert loaded.plot(term=0).get_ylabel() == "resamples"
    with pytest.raises(bj.InputError, match="Only JSON"):
        live.save(tmp_path / "a.csv", replicates=True)


def places(value, path=()):
    items = enumerate(value[:2]) if isinstance(value, list) else ()
    for key, item in value.items() if isinstance(value, dict) else items:
        yield (*path, key)
        yield from places(item, (*path, key))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["groups", "calibrate", "power", "failed_group", "new"])
def test_any_missing_or_mistyped_key_is_named_or_harmless(name, tmp_path):
    path, refused = tmp_path / "a.json", 0
    if name == "new":
        bj.compare(X, Y, alternative="less", n_resamples=39, rng=1).save(path, replicates=True)
    text = (path if name == "new" else SAVED / f"{name}.json").read_bytes()
    for *parents, key in places(json.loads(text)):
        for wrong in (..., None, "x", [], {}, [[1]], True, -1, 0, 1.7e308, 5e-324, 10**400):
            content = holder = json.loads(text)
            for parent in parents:
                holder = holder[parent]
            holder.pop(key) if wrong is ... else holder.__setitem__(key, wrong)
            path.write_text(json.dumps(content))
            try:
                loaded = bj.load(path)
            except bj.InputError:
                refused += 1
            else:
                assert all(getattr(loaded, view)() for view in ("to_text", "to_csv", "to_json"))
    assert refused > 100


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not JSON"),
        ((SAVED / "ci.json").read_bytes()[:200], "cut short"),
        (b"\x89PNG\xff", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[1]", "not a result"),
        (b'{"results": []}', "not a result"),
        (b'{"format": 3, "version": "9"}', "format 3.*Upgrade"),
        ((SAVED / "ci.json").read_bytes().replace(b'"low"', b'"l"'), r"results\[0\].low' is miss"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_opened(content, cause, tmp_path):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(bj.InputError, match=cause):
        bj.load(tmp_path / "a.json")


def test_a_file_that_another_program_rewrote(tmp_path):
    content = json.loads((SAVED / "compare.json").read_bytes())
    text = json.dumps(content, sort_keys=True).replace("149.0", "149")
    (tmp_path / "a.json").write_text(text, "utf-16")
    assert_same_views(bj.load(tmp_path / "a.json"), bj.load(SAVED / "compare.json"))


def test_text_in_a_file_stays_text(tmp_path):
    content, odd = json.loads((SAVED / "regress.json").read_bytes()), "=<b>\\x{$\x1b[2J\ud800"
    content |= dict.fromkeys(["methods", "scheme", "model", "version", "by", "statistic"], odd)
    content["results"][1] |= {"term": odd, "method": odd}
    (tmp_path / "a.json").write_text(json.dumps(content))
    loaded = bj.load(tmp_path / "a.json")
    assert not any("\x1b" in getattr(loaded, view)() for view in VIEWS)
    assert "<b>\\" not in loaded.to_html() + loaded.to_markdown()
    assert "\\x{" not in loaded.to_latex()
    assert '"=' not in loaded.to_csv()


@pytest.mark.slow
def test_show_prints_what_the_command_printed(shell, tmp_path):
    command, file = (
        f"ci {TRIAL} --columns after --by arm --baseline placebo --seed 1",
        tmp_path / "r.json",
    )
    assert shell(f"{command} --output {file} --replicates")[0] == 0
    for format in ("text", "latex", "csv", "methods"):
        assert shell(f"show {file} --format {format}") == shell(f"{command} --format {format}")
    assert shell("show -", file.read_text()) == shell(command)
    assert shell(f"show {file} --plot {tmp_path}/a.svg --report {tmp_path}/a.html")[0] == 0
    assert "placebo" in (tmp_path / "a.svg").read_text("utf-8")


def test_the_page_draws_both_tables():
    drawings = bj.load(SAVED / "groups.json").drawings().values()
    assert [len(draw().get_yticklabels()) for draw in drawings] == [3, 2]


def test_a_loaded_file_is_an_input(shell, tmp_path):
    file = Path(shutil.copy(SAVED / "ci.json", tmp_path))
    assert "would overwrite an input" in shell(f"show {file} --output {file}")[2]
    with pytest.raises(bj.InputError, match="would overwrite an input"):
        bj.load(file).save(file)
    assert file.read_bytes() == (SAVED / "ci.json").read_bytes()
