"""Other libraries' functions: a built-in stands in where it is the same, and never elsewhere."""

import functools
import statistics
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from support import run, skewed

import bootjack as bj
from bootjack.inputs.samples import gather
from bootjack.inputs.tables import Reader
from bootjack.statistics.catalog import resolve
from bootjack.statistics.equivalents import EQUIVALENTS
from bootjack.statistics.functions import UserFunction

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
X, Y = skewed(12), skewed(12, seed=1)
MATRIX = np.column_stack([X, Y])
# So few rows are positive that many resamples lack them.
TRUTH, GUESS, SCORE = np.arange(12) // 10, np.arange(12) // 11, X / (1 + X)
WORDS = np.array(["no", "yes", "maybe"])
THREE = WORDS[[0] * 6 + [1] * 5 + [2]], WORDS[[0, 1, 0, 0, 0, 0, 1, 1, 0, 1, 2, 1]]


def data_for(module, name):
    if name in ("correlation", "covariance") or name.endswith(("_error", "r2_score")):
        return X, Y
    if module != "sklearn.metrics":
        return (X,)
    return TRUTH, SCORE if name.startswith(("average", "brier", "log", "roc")) else GUESS


NEEDED = {"quantile": {"q": 0.3}, "percentile": {"q": [10, 75]}}
NEEDED["trim_mean"] = {"proportiontocut": 0.1}
STANDS_IN = [
    *(
        (
            partial(getattr(sys.modules[m], f), **NEEDED.get(f.removeprefix("nan"), {})),
            data_for(m, f),
        )
        for m, table in EQUIVALENTS.items()
        for f in table
        if table[f].built_in
    ),
    (partial(np.std, ddof=1), (X,)),
    (partial(np.quantile, q=0.5, method="linear"), (pd.Series(X),)),
    (partial(np.nanmean, axis=0), (MATRIX,)),
    (stats.gmean, (pd.DataFrame(MATRIX),)),
    (partial(stats.skew, bias=False), (X,)),
    (partial(stats.kurtosis, fisher=False, bias=False), (X,)),
    (partial(stats.variation, ddof=1), (X,)),
    (partial(stats.median_abs_deviation, scale="normal"), (X,)),
    (statistics.median, (np.arange(12),)),
    (metrics.r2_score, (1.0 * GUESS, 1.0 * TRUTH)),
    (metrics.roc_auc_score, (WORDS[TRUTH], X)),
    (metrics.f1_score, (TRUTH + 1, GUESS + 1)),
    (partial(metrics.f1_score, pos_label="yes"), (WORDS[TRUTH], WORDS[GUESS])),
    (partial(metrics.precision_score, zero_division=1), (TRUTH, GUESS)),
    (metrics.balanced_accuracy_score, THREE),
    *(
        (partial(score, average=average, zero_division=otherwise), THREE)
        for score in (metrics.precision_score, metrics.recall_score, metrics.f1_score)
        for average in ("macro", "weighted", "micro")
        for otherwise in ("warn", 1.0, np.nan)
    ),
]


@functools.wraps(stats.skew)
def wrapped_skew(x, axis=0):
    return stats.skew(x, axis) + (x.take(0, axis) != X[0])


MANY = np.arange(90) % 3, np.random.default_rng(0).dirichlet([1, 1, 1], 90)
IS_CALLED = [
    (partial(np.quantile, q=0.5, method="lower"), (X[:11],)),
    (partial(np.quantile, q=[0.2, 0.7]), (np.column_stack([X, X]),)),
    (partial(np.nanmean, axis=None), (MATRIX,)),
    (partial(np.std, ddof=2), (X,)),
    (statistics.mean, (np.arange(11),)),
    (stats.gmean, (np.append(X, 0.0),)),
    (stats.kendalltau, (X, Y)),
    (wrapped_skew, (X,)),
    (partial(metrics.f1_score, average="macro", labels=WORDS), THREE),
    (partial(metrics.cohen_kappa_score, weights="linear"), THREE),
    (partial(metrics.roc_auc_score, multi_class="ovr"), MANY),
    (partial(metrics.roc_auc_score, max_fpr=0.5), (np.arange(12) % 2, X)),
    (metrics.log_loss, MANY),
    (metrics.mean_squared_error, (MATRIX, MATRIX[::-1])),
    (metrics.mean_absolute_percentage_error, (np.arange(12.0), X)),
]


def label(value):
    return getattr(getattr(value, "func", value), "__name__", "")


def bound(statistic, data):
    return statistic.bind(gather(data, None, True, "raise", Reader(has_function=True)))


def as_called(function, *data):
    """A resample with one class is an error to the log loss, unless it is told the classes."""
    options = {"labels": [0, 1]} if label(function) == "log_loss" and data[1].ndim == 1 else {}
    return np.squeeze(function(*data, **options))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "data", "is_called"),
    [(*case, False) for case in STANDS_IN] + [(*case, True) for case in IS_CALLED],
    ids=label,
)
def test_terms_and_replicates_are_the_functions(function, data, is_called):
    (own,) = resolve(function)
    untraced = replace(own, trace=False) if isinstance(own, UserFunction) else own
    assert bound(untraced, data)[0].cost.runs_user_code == is_called
    result = run(data, function, paired=True, n_resamples=39)
    (called,) = UserFunction(function).called(gather(data, None, True, "raise", Reader(True)))
    assert result.terms == tuple(term.name for term in called.terms)
    assert_allclose(np.ravel(result.estimate), called.estimate, 1e-9)
    by_column = data[0].ndim == 2 and label(function) == "quantile"
    for k in range(15):
        drawn = result.resample(k) if len(data) > 1 else [result.resample(k)]
        expected = as_called(partial(function, axis=0) if by_column else function, *drawn)
        assert_allclose(result.replicates[k], np.ravel(expected), 1e-9, 1e-12)


def test_the_functions_own_error_is_reported():
    with pytest.raises(bj.StatisticError, match="multiclass"):
        run(THREE, metrics.f1_score)


def test_a_declared_function_still_reaches_its_built_in():
    declared = partial(bj.stats.custom, stats.skew, name="lean", bounds=(-4, 4), null=1)
    (own,), (called,) = (bound(*resolve(declared(trace=t)), (X,)) for t in (True, False))
    assert (own.cost.runs_user_code, called.cost.runs_user_code) == (False, True)
    assert [(t.name, t.bounds, t.null) for t in own.terms] == [("lean", (-4, 4), 1)]
    assert_allclose(run(X, declared()).replicates, run(X, stats.skew).replicates)
    with pytest.raises(bj.InputError, match="outside its bounds"):
        run(X, declared(bounds=(8, 9)))


def test_weights_that_would_not_follow_their_rows_are_refused():
    for function in partial(metrics.f1_score, sample_weight=Y), partial(np.average, weights=Y):
        with pytest.raises(bj.InputError, match="sampling_weights"):
            run((TRUTH, GUESS), function, paired=True)


@pytest.mark.parametrize(
    "score", [metrics.f1_score, metrics.cohen_kappa_score, partial(metrics.fbeta_score, beta=2)]
)
def test_sample_weight_takes_the_weights(score):
    result = run((TRUTH, GUESS), score, paired=True, sampling_weights=Y, n_resamples=39)
    assert_allclose(result.estimate, score(TRUTH, GUESS, sample_weight=Y))


def test_paired_arms_of_which_only_one_suits_the_built_in():
    truth, score = np.arange(600) % 2, np.random.default_rng(0).uniform(0.1, 0.9, (2, 600))
    a, b = (truth, score[0]), (truth, score[1].astype(np.float32))
    result = bj.compare(a, b, metrics.log_loss, paired=True, method="bca", n_resamples=39, rng=1)
    assert_allclose(result.estimate, metrics.log_loss(*a) - metrics.log_loss(*b), atol=1e-6)
    assert result.low < result.high


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_function_of_two_arguments_takes_two_columns(kind):
    def gap(first, second):
        return np.mean(np.asarray(first) - 2 * np.asarray(second))

    frame = kind({"x": X, "id": np.arange(12) // 2, "y": Y})
    expected = run((Y, X), gap, paired=True, n_resamples=39).replicates
    assert_allclose(run(frame, gap, columns=["y", "x"], n_resamples=39).replicates, expected)
    assert_allclose(run(frame, gap, cluster="id", n_resamples=39).estimate, gap(X, Y))
    assert run(frame, lambda d: len(d["x"]) + X[0], columns=["y", "x"]).estimate == 12 + X[0]
    with pytest.raises(bj.InputError, match="takes 2 arguments, and the data have 3 columns"):
        run(frame, gap)


def test_looking_a_function_up_imports_nothing():
    code = (
        "import sys, statistics; from bootjack.statistics.catalog import resolve;"
        "resolve([statistics.median, len]);"
        "assert not {'sklearn', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
