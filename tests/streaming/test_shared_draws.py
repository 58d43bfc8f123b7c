"""Streamed sums beside quantiles, and functions whose first rows do not show all."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from partitioned import FRAME, SEEDED, UNEVEN, N, assert_agree, both, write
from scipy import stats
from sklearn import metrics
from support import RARE, SIGMAS

import bootjack as bj
from bootjack.inputs.files import source
from bootjack.streaming import reduction, survey

pytestmark = [
    pytest.mark.usefixtures("streaming"),
    pytest.mark.filterwarnings("ignore::bootjack.BootstrapWarning"),
]

DATA = FRAME.assign(
    whole=FRAME.y.round(),
    late=np.where(FRAME.index < 25_000, FRAME.user % 2, FRAME.user % 3),
    code=FRAME.user % 3,
)
MIXED = {
    "rate": "sum(truth) / sum(x)",
    "p95": "quantile(x, 0.95)",
    "near": "quantile(y, 0.95)",
    "tied": "median(whole)",
    "skew": "mean(x) - median(x)",
    "part": "median(log(x[arm == 'rare']))",
    "tail": "max(y[x > 20]) - quantile(y, 0.1)",
    "spread": "iqr(x + y)",
    "f1": "f1(truth, guess > 0.5)",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(DATA, tmp_path_factory.mktemp("data"), UNEVEN)


def frames(data=DATA):
    return pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3), data


def test_sums_and_quantiles_come_from_one_resample(tmp_path, monkeypatch):
    """The digits of a sum of powers are its resample's counts, which give every quantile."""
    monkeypatch.setattr(reduction, "SMALL", 0)
    monkeypatch.setattr(source, "MOST_LOADED", 0)
    n, ps = 7, np.array([0.3, 0.5, 1.0])
    x, y = 8.0 ** np.arange(n), np.array([3.0, 1, 2, 2, 5, 1, 4])
    path = write(pd.DataFrame({"x": x, "y": y}), tmp_path, [1, 0, 4, 2])
    terms = ["sum(x)", *(f"quantile(y, {p})" for p in ps)]
    terms += ["median(x[y < 3])", "median(x) / mean(y)"]
    replicates = bj.bootstrap(path, terms, method="percentile", **SEEDED).replicates
    counts = np.rint(replicates[:, :1]).astype(int) // 8 ** np.arange(n) % 8
    assert_array_equal(counts.sum(axis=1), n)
    expected = 999 * np.diff([0, *stats.binom.cdf([0, 1, 2], n, 1 / n), 1])
    for own in counts.T:
        assert stats.chisquare(np.bincount(own.clip(0, 3)), expected).pvalue > RARE
    for own, found in zip(counts, replicates, strict=True):
        a, b = np.repeat(x, own), np.repeat(y, own)
        part = np.median(a[b < 3]) if (b < 3).any() else np.nan
        expected = [*np.quantile(b, ps), part, np.median(a) / b.mean()]
        assert_allclose(found[1:], expected, 1e-12)


@pytest.mark.slow
def test_the_joint_distribution_is_that_in_memory(folder):
    streamed, loaded = both(folder, MIXED, DATA)
    assert_agree(streamed, loaded)
    ours, theirs = (
        stats.spearmanr(np.delete(r.replicates, 3, 1)).statistic for r in (streamed, loaded)
    )
    assert theirs[1, 2] > 0.3
    assert_allclose(ours, theirs, 0, SIGMAS * (2 / 999) ** 0.5)
    assert_array_equal([streamed.low[1:4], streamed.high[1:4]], [loaded.low[1:4], loaded.high[1:4]])
    assert pickle.loads(pickle.dumps(streamed)).interval("bca").low.shape == (len(MIXED),)


@pytest.mark.parametrize("rows_a_cell", [1, 1024, N], ids=["all split", "some", "none"])
def test_a_quantile_and_the_share_below_it_never_disagree(folder, monkeypatch, rows_a_cell):
    monkeypatch.setattr("bootjack.streaming.rows._ROWS_A_CELL", rows_a_cell)
    cut = float(DATA.y.quantile(0.9, "lower")) + 1e-9
    terms = {"below": f"sum(y < {cut})", "q": f"quantile(y, {27_000 / (N - 1)})", "x": "median(x)"}
    below, q, _ = bj.bootstrap(folder, terms, **SEEDED).replicates.T
    assert 0.3 < np.mean(q < cut) < 0.7
    assert_array_equal(np.rint(below) > 27_000, q < cut)


@pytest.mark.slow
def test_groups_and_arms(folder):
    terms = {name: MIXED[name] for name in ("rate", "p95", "skew", "spread")}
    assert_agree(*both(folder, terms, DATA, by="arm"))
    assert_agree(*both(folder, ["mean", "median"], DATA, columns=["x", "y"]))
    for own in (terms, "iqr(x)"):
        assert_agree(*(bj.compare(a, DATA[:20_000:4], own, **SEEDED) for a in (folder, DATA)))


@pytest.mark.slow
def test_the_shell_streams_them(shell, folder):
    command = f"ci {folder} --stat 'r=sum(y)/sum(x)' --stat 'p=quantile(x,0.95)' --n-resamples 199"
    assert "streamed from" in " ".join(shell(command)[1].split())
    assert_allclose(
        shell.column("estimate", command), [DATA.y.sum() / DATA.x.sum(), DATA.x.quantile(0.95)]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "columns"),
    [
        (stats.gmean, "x"),
        (partial(stats.kurtosis, bias=False), "y"),
        (partial(np.percentile, q=90), "y"),
        (metrics.f1_score, ["truth", "guess"]),
        (partial(metrics.f1_score, average="macro"), ["late", "code"]),
    ],
)
def test_well_known_functions(folder, function, columns):
    assert_agree(*both(folder, function, DATA, columns=columns))


def test_a_well_known_function_reads_labels_from_text(tmp_path):
    words = DATA[["truth", "guess"]].map({0: "no", 1: "yes"}.get)
    words.to_csv(path := tmp_path / "labels.csv", index=False)
    score = partial(metrics.f1_score, pos_label="yes")
    result = bj.bootstrap(path, score, n_resamples=99, rng=1)
    assert "streamed" in result.scheme
    assert_allclose(result.estimate, score(words.truth, words.guess))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "columns"),
    [
        (lambda d: d.groupby("late").y.mean(), ["late", "y"]),
        (lambda d: d.groupby("late").y.median().max(), ["late", "y"]),
        (lambda d: d.groupby("late").y.mean()[2], ["late", "y"]),
        (lambda d: d[d.x > 2].groupby(["late", "truth"]).y.mean(), ["late", "truth", "x", "y"]),
        (lambda d: d.y[d.late == 2].median(), ["late", "y"]),
        (lambda d: np.sqrt(5 - d.x).count() * d.x.mean(), ["x"]),
        (lambda d: np.sqrt(5 - d.x).mean(), ["x"]),
    ],
)
def test_what_appears_only_after_the_first_rows(function, columns):
    with np.errstate(invalid="ignore"):
        results = [bj.bootstrap(d, function, columns=columns, **SEEDED) for d in frames()]
    assert "streamed" in results[0].scheme
    assert_agree(*results)


@pytest.mark.slow
def test_a_group_that_the_survey_misses_is_noticed(monkeypatch):
    monkeypatch.setattr(survey, "MOST_CLASSES", 1)
    monkeypatch.setattr(source, "memory", lambda: 1000)
    data = DATA.assign(late=(DATA.user % 2 * 2).mask(DATA.index // 10 == 2501, 3))
    data.loc[25_030:25_040, "late"] = 1
    with pytest.raises(bj.InputError, match="something else with all rows"):
        bj.bootstrap(frames(data)[0], lambda d: d.groupby("late").y.mean(), columns=["late", "y"])


@pytest.mark.slow
@pytest.mark.parametrize("summary", ["mean", "median"])
def test_a_group_that_resamples_would_lack_is_not_streamed(summary, monkeypatch):
    monkeypatch.setattr(source, "memory", lambda: 1000)
    data = frames(DATA.assign(late=(DATA.user % 2).mask(DATA.index == 25_000, 2)))[0]
    with pytest.raises(bj.InputError, match="groups so small"):
        bj.bootstrap(data, lambda d: d.groupby("late").y.agg(summary), columns=["late", "y"])


def test_an_auc_says_why_it_cannot_be_streamed(folder, monkeypatch):
    monkeypatch.setattr(source, "memory", lambda: 1000)
    for statistic, columns in (metrics.roc_auc_score, ["truth", "x"]), ("auc(truth, x)", None):
        with pytest.raises(bj.InputError, match="the auc is neither a formula over sums"):
            bj.bootstrap(folder, statistic, columns=columns)
