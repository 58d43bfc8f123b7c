"""A compiled function is the function: every replicate is its value on that resample."""

import functools
import gc
import json
import math
import pickle
import queue
import random
import types
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import called

import bootjack as bj
from bootjack.engine.resampling import as_passed
from bootjack.statistics.calling import Layout
from bootjack.statistics.tracing.compiled import Weighted

pytestmark = pytest.mark.filterwarnings("ignore::bootjack.BootstrapWarning")

N = 60
_rng = np.random.default_rng(7)
X = _rng.lognormal(size=N)
Y = 0.5 * X + _rng.lognormal(size=N)
T = _rng.integers(2, size=N)
M = _rng.normal(size=(N, 3)) + _rng.normal(size=(N, 1))
D = pd.DataFrame({"x": X, "y": Y, "t": T, "arm": np.resize(["b", "a", "c"], N)})
DATA = {"x": X, "y": Y, "t": T, "m": M, "d": D, "s": D["x"], "c": {"x": X, "y": Y}}


def limits(result):
    return np.array([result.low, result.high])


def run(data, function, **options):
    options = {"method": "percentile", "n_resamples": 99, "rng": 3, "paired": True} | options
    return bj.bootstrap(data, function, **options)


def assert_replicates_are_calls(result, function, data):
    with warnings.catch_warnings(action="ignore"):
        layout = Layout.of("f", function(*data))
        resamples = (result.resample(k) for k in range(result.n_resamples))
        calls = [function(*(r if isinstance(r, tuple) else [r])) for r in resamples]
        expected = np.array([layout.read(value) for value in calls])
        spread = np.nan_to_num(np.nanstd(np.where(np.isinf(expected), np.nan, expected), axis=0))
    found = np.reshape(result.replicates, expected.shape)
    for own, wanted, sd in zip(found.T, expected.T, spread, strict=True):
        np.testing.assert_allclose(own, wanted, 1e-9, 1e-6 * sd)


def cohens_d(a, b):
    pooled = ((len(a) - 1) * np.var(a, ddof=1) + (len(b) - 1) * b.var(ddof=1)) / (
        len(a) + len(b) - 2
    )
    return (a.mean() - b.mean()) / pooled**0.5


def r_squared(x, y):
    design = np.column_stack([np.ones(len(x)), x])
    beta, *_ = np.linalg.lstsq(design, y, rcond=None)
    residuals = y - design @ beta
    return 1 - np.sum(residuals**2) / np.sum((y - y.mean()) ** 2)


def matthews(x, t):
    guess = x > 1
    tp, tn = np.sum(guess & (t == 1)), np.sum(~guess & (t == 0))
    fp, fn = np.sum(guess & (t == 0)), np.sum(~guess & (t == 1))
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def lift(d):
    means = d.groupby("arm")["y"].mean()
    return means["b"] / means.loc["a"] - 1 + means.iloc[2]


def with_a_column(d):
    d = d.copy()
    d["gap"] = d["y"] - d["x"]
    return d[d.arm.isin(["a", "b"]) & (d.t == 1)].gap.mean()


def either_type(x):
    x = x.to_numpy() if isinstance(x, pd.Series) else x
    low, high = np.percentile(x, [25, 75])
    return (high - low) / x.std()


def with_axis(x, y, axis=-1):
    return np.mean(x, axis=axis) - np.mean(y, axis=axis)


def partial_correlation(m):
    p = np.linalg.inv(np.corrcoef(m, rowvar=False))
    return -p[0, 1] / np.sqrt(p[0, 0] * p[1, 1])


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return self.factor * x.sum() / len(x)


SMOOTH = {
    "geometric mean": ("x", lambda x: np.exp(np.log(x).mean())),
    "skewness": ("x", lambda x: (((x - x.mean()) / x.std()) ** 3).mean()),
    "Python's own": ("x", lambda x: sum(x) / len(x)),
    "size": ("x", lambda x: x.std() / np.sqrt(x.size) + x.sum() / x.shape[0]),
    "clip and where": ("xy", lambda x, y: np.where(x > 1, np.clip(y, 0, 3), -x).mean()),
    "absolute value": ("xy", lambda x, y: abs(x.mean() - y.mean()) + np.maximum(x.var(), y.var())),
    "a guarded ratio": ("xy", lambda x, y: np.where(y.sum() > 0, x.sum() / y.sum(), 0.0)),
    "other ufuncs": ("xy", lambda x, y: special.ndtr(np.arctanh(np.corrcoef(x, y)[0, 1]))),
    "weighted mean": ("xy", lambda x, y: np.average(x, weights=y)),
    "cosine": ("xy", lambda x, y: x @ y / np.linalg.norm(x) / np.sqrt(np.dot(y, y))),
    "a masked logarithm": ("x", lambda x: np.log((x - 0.3)[x > 0.3]).var()),
    "parabola": ("xy", lambda x, y: np.polyfit(x, y, 2)),
    "Cohen's d": ("xy", cohens_d),
    "R squared": ("xy", r_squared),
    "Matthews": ("xt", matthews),
    "axis": ("xy", with_axis),
    "an object": ("x", Scaled(2)),
    "a partial": ("x", functools.partial(lambda x, k: (x**k).sum() / len(x), k=2)),
    "a real array": ("xy", lambda x, y: np.sqrt(np.array([x.var(), y.var()]))),
    "a tuple": ("xy", lambda x, y: (x.mean(), y.std())),
    "a mapping": ("c", lambda c: {"a": c["x"].mean(), "b": c["y"].var()}),
    "columns": ("m", lambda m: (m - m.mean(axis=0)).std(0) / m.sum(axis=1).std()),
    "all cells": ("m", lambda m: m.var() + m[:, 1:].mean()),
    "eigenvalues": ("m", lambda m: np.linalg.eigvalsh(np.cov(m.T)) / np.trace(np.cov(m.T))),
    "determinant": ("m", lambda m: np.linalg.det(np.cov(m, rowvar=False))),
    "normal equations": ("my", lambda m, y: np.linalg.solve(m.T @ m, m.T @ y)),
    "partial correlation": ("m", partial_correlation),
    "a series": ("s", lambda s: s.std() / s[s > 0.5].mean() + s.clip(upper=2).sem()),
    "loc": ("d", lambda d: d.loc[d.t == 1, "x"].mean() - d.loc[d["arm"] == "a", "x"].mean()),
    "a frame's means": ("d", lambda d: d[["x", "y"]].mean() / d.x.mean()),
    "a frame's axis": ("d", lambda d: np.std(d[["x", "y"]], 0) / np.mean(d[["y", "x"]], axis=0)),
    "a frame's matrix": ("d", lambda d: d[["x", "y"]].corr().iloc[0, 1] + d.x.cov(d.y)),
    "a frame's rows": ("d", lambda d: d[["x", "y"]].var().sum() / d.iloc[:, :2].sum(axis=1).var()),
    "standardised": ("d", lambda d: ((d[["x", "y"]] - d[["x", "y"]].mean()) ** 2).mean()),
    "a new column": ("d", with_a_column),
    "a real series": ("d", lambda d: pd.Series({"a": d.x.mean(), "b": d.y.values.std()})),
    "groups": ("d", lambda d: d.groupby("arm")["x"].mean()),
    "groups of a frame": ("d", lambda d: d.groupby("t")[["x", "y"]].std()),
    "after groups": ("d", lift),
    "the widest gap": ("d", lambda d: (m := d.groupby("arm").x.mean()).max() - m.min() + m.std()),
    "named": ("d", lambda d: d.groupby("t").agg(a=("x", "sum"), b=("y", "var"))),
    "by column": ("d", lambda d: d.groupby("t").agg({"x": "sum", "y": "mean"})),
    "a list": ("xy", lambda x, y: np.mean([x.var(), max(x.mean(), y.mean())])),
    "a frame's eigenvalue": ("d", lambda d: np.linalg.eigvalsh(d[["x", "y"]].cov())[-1]),
    "apply": ("d", lambda d: d.groupby("arm").apply(lambda g: g.x.sum() / g.y.sum())),
    "agg": ("d", lambda d: d.groupby("arm").x.agg(["mean", "var"])),
}
RANKED = {
    "tail ratio": ("x", lambda x: np.percentile(x, 90) / np.median(x)),
    "sums and quantiles": ("x", lambda x: (x.mean() - np.median(x)) / x.std()),
    "range": ("xy", lambda x, y: np.ptp(x) + max(y) - y.min()),
    "median of gaps": ("xy", lambda x, y: np.median(x - y)),
    "masked median": ("xt", lambda x, t: np.median(x[t == 1]) - np.quantile(x[t == 0], 0.3)),
    "each column": ("m", lambda m: np.quantile(m, [0.2, 0.5], axis=0)),
    "an array": ("x", either_type),
    "a series": ("s", either_type),
    "medians of groups": ("d", lambda d: d.groupby("arm").y.median()),
}
COMPILED = [*SMOOTH.items(), *RANKED.items()]


def cases(items):
    own = [(tuple(DATA[letter] for letter in letters), f) for _, (letters, f) in items]
    return pytest.mark.parametrize(("data", "function"), own, ids=[name for name, _ in items])


@pytest.mark.slow
@cases(COMPILED)
def test_usual_functions_are_compiled_and_right(data, function):
    result = run(data, function)
    assert result.evaluation == "compiled", result.findings
    assert_replicates_are_calls(result, function, data)
    plain = run(data, called(function))
    assert result.terms == plain.terms
    np.testing.assert_allclose(result.estimate, plain.estimate, 1e-10)
    influence = np.array(plain.influence())
    np.testing.assert_allclose(
        np.array(result.influence()), influence, 0, 1e-8 * abs(influence).max()
    )


@pytest.mark.slow
@cases(SMOOTH.items())
def test_standard_errors_are_the_delta_methods(data, function):
    """The infinitesimal jackknife, from a slight change in the weight of each row."""
    analysis = run(data, function)._analysis
    (sample,), (estimator,) = analysis.samples, analysis.run.estimators
    steps = 1e-6 * np.eye(N)
    up, down = (estimator.evaluate(Weighted.of(sample, 1 + s - s.mean())) for s in (steps, -steps))
    expected = np.sqrt((((up - down) / 2e-6) ** 2).sum(axis=1) * N / (N - 1))
    np.testing.assert_allclose(estimator.error_formula().of_estimate(), expected, 1e-5)


SETTINGS = {
    "clusters": {"cluster": np.arange(N) ** 2 // 200},
    "strata": {"strata": T},
    "frequencies": {"frequency_weights": 1 + T},
    "blocks": {"scheme": bj.schemes.Block(length=4)},
    "balanced": {"scheme": bj.schemes.Balanced()},
    "smoothed": {"scheme": bj.schemes.Smoothed()},
}
SOME = [(name, (SMOOTH | RANKED)[name]) for name in ("size", "R squared", "sums and quantiles")]
SOME += [("masked", ("xy", lambda x, y: np.median(x[y > 1]) + np.median(x - y) + x[y < 2].mean()))]


@pytest.mark.parametrize("setting", SETTINGS)
@cases(SOME)
def test_every_scheme_and_design(data, function, setting):
    result = run(data, function, **SETTINGS[setting])
    assert result.evaluation == "compiled"
    assert_replicates_are_calls(result, function, data)
    if "scheme" not in SETTINGS[setting]:
        plain = run(data, called(function), **SETTINGS[setting])
        np.testing.assert_allclose(
            np.array(result.influence()), np.array(plain.influence()), 1e-6, 1e-9
        )


@pytest.mark.parametrize("options", [{"sampling_weights": Y}, {"scheme": bj.schemes.Bayesian()}])
def test_weights_need_no_argument(options):
    result = run(X, lambda x: [x.sum() / len(x), x.std(ddof=1), np.median(x), x.sum()], **options)
    built_in = run(X, ["mean", "sd", "median", "sum"], **options)
    np.testing.assert_allclose(result.estimate, built_in.estimate)
    np.testing.assert_allclose(result.replicates, built_in.replicates)


@pytest.mark.slow
def test_independent_samples_groups_and_arms():
    result = run((X, Y[:40]), cohens_d, paired=False, method="studentized")
    assert result.evaluation == "compiled"
    assert_replicates_are_calls(result, cohens_d, (X, Y[:40]))
    gap = bj.bootstrap((X, Y), lambda a, b: a.mean() - b.mean(), paired=False, method="t")
    np.testing.assert_allclose(limits(gap), limits(bj.compare(X, Y, method="t")), 1e-3)
    function = SMOOTH["skewness"][1]
    for call in (
        lambda f: bj.bootstrap(X, f, by=T, rng=1),
        lambda f: bj.compare(X, Y, f, rng=1),
        lambda f: bj.compare(X, Y, f, paired=True, contrast="ratio", rng=1),
    ):
        compiled, plain = call(function), call(called(function))
        assert (compiled.evaluation, plain.evaluation) == ("compiled", "called")
        np.testing.assert_allclose(limits(compiled), limits(plain), 1e-6)


@pytest.mark.parametrize(
    ("data", "function", "built_in"),
    [
        (X, lambda x: x.mean(), "mean"),
        (X, lambda x: np.sum(x) / len(x), "mean"),
        (X, lambda x: x.sum(), "sum"),
        (X, lambda x: x.std(ddof=1), "sd"),
        (X, lambda x: np.sqrt(np.var(x, ddof=1)), "sd"),
        (D["x"], lambda s: s.var(), "variance"),
        ((X, Y), lambda x, y: x.sum() / y.sum(), "ratio"),
        ((X, Y), lambda x, y: x.mean() / y.mean(), "ratio"),
        ((X, Y), lambda x, y: np.corrcoef(x, y)[0, 1], "correlation"),
        (D[["x", "y"]], lambda d: d.x.corr(d.y), "correlation"),
        (X, lambda x: np.percentile(x, 80), "quantile(0.8)"),
        (X, lambda x: x.max(), "max"),
        (T, lambda t: np.sum(t == 1) / len(t), "proportion"),
        ((T, X > 1), lambda t, p: p[t == 1].mean(), "recall"),
        ((T, X > 1), lambda t, p: (p & (t == 1)).sum() / p.sum(), "precision"),
    ],
)
def test_what_is_a_built_in_gets_its_interval(data, function, built_in):
    traced, expected = (bj.bootstrap(data, f, paired=True, rng=1) for f in (function, built_in))
    assert traced.method == expected.method
    np.testing.assert_allclose(limits(traced), limits(expected), 1e-8)


def test_a_ratio_of_transformed_means_may_be_negative():
    result = bj.compare(X / 9, Y + 3, lambda x: np.log(x).mean(), contrast="ratio", rng=1)
    assert result.low < result.estimate < result.high < 0


@pytest.mark.parametrize(
    ("function", "evaluation"),
    [
        (lambda d: d.y.mean() / d.y.count() + d.x.corr(d.y), "compiled"),
        (lambda d: d.dropna().x.mean() + d.y.fillna(0).std(), "compiled"),
        (lambda d: np.nanmean(d.y.values) + np.nanmedian(d.y), "compiled"),
        (lambda d: d.sum(axis=1).median(), "called"),
        (lambda d: d.y.fillna(d.y.mean()).std(), "called"),
    ],
)
def test_missing_values_are_skipped_as_the_function_skips_them(function, evaluation):
    data = D[["x", "y"]].assign(y=np.where(np.arange(N) % 7, Y, np.nan))
    result = run(data, function, nan_policy="propagate")
    assert result.evaluation == evaluation
    assert_replicates_are_calls(result, function, [data])


def _caught(x):
    try:
        return math.fsum(x)
    except:  # noqa: E722
        return x.mean()


def _in_place(x):
    alias = x
    x -= 1
    return alias.mean()


def _by_type(x):
    """It differs from what stand-ins see only where the mean is high."""
    return np.minimum(x.mean(), X.mean() * 1.15) if type(x) is np.ndarray else x.mean()


TRAPS = {
    "position": lambda x: x[0] + x.mean(),
    "nearly all rows": lambda x: np.median(x[:-1]),
    "the first hundreds": lambda x: x[:500].max(),
    "order": lambda x: np.sort(x)[3] + np.diff(x).std(),
    "a branch": lambda x: x.mean() if x.mean() < 1.1 * X.mean() else 0.0,
    "a loop": lambda x: sum(value**2 for value in x),
    "a caught exception": _caught,
    "in place": _in_place,
    "its type": _by_type,
    "an outside array": lambda x: (x * Y).mean(),
    "rounding": lambda x: round(x.mean(), 1),
    "float32": lambda x: x.astype(np.float32).sum(),
    "flags in a product": lambda x: 1.0 * ((x > 1) @ (x > 2)),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_what_cannot_be_traced_is_called(trap):
    result = run(X, TRAPS[trap])
    (note,) = [finding for finding in result.findings if finding.code == "not-compiled"]
    assert (result.evaluation, note.serious) == ("called", False)
    np.testing.assert_array_equal(result.replicates, run(X, called(TRAPS[trap])).replicates)


def test_the_most_extreme_replicates_are_checked():
    highest = np.sort(run(X, "mean", n_resamples=9999).replicates)[-2]

    def function(x):
        return np.minimum(x.mean(), highest) if type(x) is np.ndarray else x.mean()

    result = run(X, function, n_resamples=9999)
    assert result.evaluation == "called"
    assert result.replicates.max() == pytest.approx(highest, rel=1e-12)


@pytest.mark.parametrize("n", [300, 70_000])
def test_the_order_of_the_rows_is_checked(n):
    """Real calls differ from stand-ins only on rows that are out of order."""

    def function(x):
        return x.mean() + (np.diff(x) < 0).sum() if type(x) is np.ndarray else x.mean()

    assert run(np.arange(1.0, n), function, n_resamples=39).evaluation == "called"


def test_a_compiled_function_needs_no_trials_of_labels_order_or_batches():
    calls = queue.SimpleQueue()  # a copy of the function shares it, unlike a counter

    def function(d, axis=0):
        calls.put(None)
        return [d.mean(axis=axis).sum(), d.mean(axis=axis).sum() + 1]

    for data in M, D[["x", "y"]]:
        assert run(data, function).evaluation == "compiled"
    # The data, stand-ins, two probes, and the first, the lowest and the highest replicate.
    assert calls.qsize() == 2 * 7


def test_calls_supply_what_the_compiled_form_cannot():
    x = np.r_[np.zeros(54), np.arange(1.0, 7)]
    with warnings.catch_warnings(action="ignore"):
        result = run((x + 1, Y), slope := lambda x, y: np.polyfit(x, y, 1)[0], n_resamples=1999)
    assert result.evaluation == "compiled"
    assert any(np.ptp(result.resample(k)[0]) == 0 for k in range(1999))
    assert_replicates_are_calls(result, slope, (x + 1, Y))
    with pytest.raises(bj.StatisticError, match="zero-size array"):
        run(x, lambda x: x[x > 5].max())


def test_output_state_and_random_numbers_do_not_suffer(capsys):
    def outcome(wrap):
        seen, generator, count = [], np.random.default_rng(1), 0
        random.seed(1)
        np.random.seed(1)  # noqa: NPY002

        def counts(x):
            nonlocal count
            count += 1
            return x.mean()

        functions = [
            lambda x: print("called") or x.mean(),
            lambda x: seen.append(x.mean()) or x.mean(),
            lambda x: x.mean() + generator.normal(),
            lambda x: x.mean() + 0 * random.random() + 0 * np.random.rand(),  # noqa: NPY002
            counts,
        ]
        replicates = [run(X, wrap(f)).replicates.tolist() for f in functions]
        ends = generator.random(), random.random(), np.random.rand()  # noqa: NPY002
        return replicates, seen, count, ends, capsys.readouterr()

    assert outcome(lambda f: f) == outcome(called)


ROWS = [
    "{r} + {r}",
    "{r} * {r}",
    "{r} - {s}",
    "{r} / (1 + abs({s}))",
    "({r}) ** 2",
    "np.sqrt(np.abs({r}))",
    "np.where(y > y0, {r}, {r})",
    "np.clip({r}, -3, 3)",
    "({r} > {r}) * 1",
    "np.asarray({r})",
    "np.array({r}, dtype=float)",
    "np.c_[{r}, {r}].sum(axis=1)",
]
SUMMARIES = [
    *(f"np.{name}({{r}})" for name in ("mean", "sum", "var", "median", "max", "nanmean")),
    "({r}).std(ddof=1)",
    "({r})[y > y0].mean()",
    "({r})[y > y1].sum() / len(x)",
    "np.quantile({r}, 0.3)",
    "np.cov({r}, {r})[0, 1]",
    "np.polyfit(y, {r}, 1)[1]",
    "np.dot({r}, {r})",
    "{s} * {s}",
    "{s} - {s}",
    "np.maximum({s}, {s})",
    "float({s}) / float({s})",
    "np.float64({s}).item()",
    "math.sqrt(abs({s}))",
    "math.exp(-math.log(({r}).var()))",
    "min(9 / len(x[y > y1]), {s})",
    "int(np.sum({r} > 0)) / len(x)",
    "({s} if ({r}).std() > 0 else 0.0)",
    "(math.nan if len(x) < 3 or np.isnan({r}).any() else {s})",
    "({s} if math.isfinite({s}) else -1.0)",
    "stats.pearsonr({r}, y)[0]",
    "stats.skew({r})",
    "np.prod(1 + np.tanh({r}) / 9)",
]
ROW_TRAPS = ["({r})[::-1]", "np.sort({r})", "np.cumsum({r})", "np.roll({r}, 1)", "shifted({r})"]
SUMMARY_TRAPS = [
    "({r})[1]",
    "({r})[y > y1].mean()",
    "({s} if y.max() > y1 else {s})",
    "({s} if isinstance(x, np.ndarray) else 0.0)",
    "({s} if type(x) is np.ndarray else 0.0)",
    "careful({s})",
    "np.where(({r}).mean() >= 1, 1.0, {s})",
    "np.random.default_rng(1).normal() + {s}",
    "({s} if {s} > {s} else {s})",
    "({s} if len(x[y > y1]) else {s})",
    "({s} if np.any(y > y1) and {s} else 0.0)",
    "counted({s})",
    "remembered({s})",
]
HELPERS = """
def shifted(r):
    r += 1
    return r

def careful(s):
    try:
        return int(s)
    except BaseException:
        return 0.0

def counted(s, calls=np.zeros(1)):
    calls[0] += 1
    return s

def remembered(s, last=[]):
    last[:] = [s]
    return last[0]
"""
COLUMNS = [
    lambda r, n: r.normal(size=n),
    lambda r, n: r.normal(size=n),
    lambda r, n: 1e9 + r.normal(size=n),
    lambda r, n: r.lognormal(0, 4, size=n),
    lambda r, n: r.integers(3, size=n),
    lambda r, n: r.integers(3, size=n) / 10 + 0.9,
    lambda r, n: r.integers(2**31, size=n),
    lambda r, n: r.integers(100, size=n).astype(np.int8),
    lambda r, n: pd.Series(r.normal(size=n).astype(np.float32)),
    lambda r, n: np.log(r.normal(1, size=n).clip(0)),
]


def _source(rng, kind, depth):
    if not depth:
        return str(rng.choice(["x", "x", "y"] if kind == "r" else ["x.mean()", "y.std()"]))
    usual, traps = (ROWS, ROW_TRAPS) if kind == "r" else (SUMMARIES, SUMMARY_TRAPS)
    text = str(rng.choice(traps if rng.random() < 0.12 else usual))
    while "{" in text:
        inner = text[text.index("{") + 1]
        own = _source(rng, inner, int(rng.integers(depth)))
        text = text.replace(f"{{{inner}}}", f"({own})", 1)
    return text


def random_case(seed, sizes=(8, 30, 300)):
    rng = np.random.default_rng(seed)
    n = int(rng.choice(sizes))
    with np.errstate(all="ignore"):
        data = COLUMNS[rng.integers(len(COLUMNS))](rng, n), rng.normal(size=n)
    names = {"np": np, "math": math, "stats": stats, "y0": 0.0, "y1": np.sort(data[1])[-3]}
    exec(HELPERS + f"\ndef f(x, y):\n    return {(text := _source(rng, 's', 3))}", names)
    return data, names, text


def check_random_function(seed):
    data, names, text = random_case(seed)
    with warnings.catch_warnings(action="ignore"):
        try:
            result = run(data, names["f"], rng=seed)
        except bj.InputError:
            with pytest.raises(bj.InputError):
                run(data, called(names["f"]), rng=seed, n_resamples=999)
            return "refused"
    try:
        assert_replicates_are_calls(result, names["f"], [own.copy() for own in data])
    except AssertionError as error:
        raise AssertionError(f"{text} on {data[0][:3]}") from error
    return result.evaluation


@pytest.mark.slow
def test_random_functions_equal_their_calls():
    evaluations = [check_random_function(seed) for seed in range(200)]
    assert evaluations.count("compiled") > 70
    assert evaluations.count("called") > 30


def check_random_function_in_parts(seed):
    (x, y), names, text = random_case(seed, [60])
    frame, function = pd.DataFrame({"x": x, "y": y, "half": np.arange(60) % 2}), names["f"]
    options = {"method": "percentile", "n_resamples": 49, "rng": seed, "columns": ["x", "y"]}
    arms = frame[:30], frame[30:].reset_index(drop=True)
    with warnings.catch_warnings(action="ignore"):
        try:
            if seed % 3:
                result = bj.compare(*arms, function, paired=seed % 3 == 1, **options)
            else:
                result = bj.bootstrap(frame, function, by="half", **options)
        except bj.InputError:
            return "refused"
        if result.evaluation != "compiled" or np.isnan(result.estimate).any():
            return "refused or called"
        if seed % 3:
            drawn = [result.resample(k) for k in range(49)]
            each = np.array([[function(*own[:2]), function(*own[2:])] for own in drawn], float)
            expected = each[:, 0] - each[:, 1]
        else:
            drawn = [as_passed(own.run.draw(0, 49)) for own in result._analysis.collectors]
            expected = each = np.array([[function(*own) for own in group] for group in drawn]).T
    found = np.nan_to_num(each, posinf=0, neginf=0)
    slack = 1e-6 * found.std(axis=0).max() + 1e-9 * np.abs(found).max()
    np.testing.assert_allclose(result.replicates, expected, 0, slack, err_msg=text)
    return "compiled"


@pytest.mark.slow
def test_random_functions_equal_their_calls_in_groups_and_arms():
    assert [check_random_function_in_parts(seed) for seed in range(60)].count("compiled") > 15


def test_custom_declares_a_name_bounds_and_a_null():
    few = X[:7]
    statistic = bj.stats.custom(lambda x: 2 * x.mean(), name="twice", bounds=(0, None), null=1)
    result = bj.bootstrap(few, statistic, level=0.999, rng=1)
    assert result.terms == ("twice",)
    assert result.low >= 0
    assert result.p_value() == result.p_value(1) != result.p_value(0.5)
    for trace in (True, False):
        top = bj.stats.custom(lambda x: x.std(), bounds=(0, 1.01 * few.std()), trace=trace)
        assert bj.bootstrap(few, top, rng=1).high <= 1.01 * few.std()
    with pytest.raises(bj.InputError, match="outside its bounds"):
        bj.bootstrap(few, bj.stats.custom(lambda x: -x.mean(), bounds=(0, 1)))
    for bad in ({"bounds": (1, 0)}, {"bounds": 3}, {"null": "0"}):
        with pytest.raises(bj.InputError, match=next(iter(bad))):
            bj.stats.custom(np.mean, **bad)


def test_evaluation_is_saved(tmp_path):
    statistics = {"compiled": "mean", "batched": called(with_axis), "called": called(cohens_d)}
    for evaluation, statistic in statistics.items():
        result = run((X, Y), statistic)
        result.save(path := tmp_path / f"{evaluation}.json")
        assert result.evaluation == bj.load(path).evaluation == evaluation
        assert json.loads(path.read_text())["evaluation"] == evaluation
        assert not [finding for finding in result.findings if finding.code == "not-compiled"]


@pytest.mark.parametrize("function", [lambda x: x.mean(), lambda x: x[0]])
def test_the_data_are_freed_with_the_result(function):
    gc.disable()
    try:
        sample = weakref.ref(run(X, function)._analysis.samples[0])
        assert sample() is None
    finally:
        gc.enable()


def test_a_compiled_result_can_be_pickled():
    result = run(D, lambda d: d.x[d.t == 1].median() + np.polyfit(d.x, d.y, 1)[0])
    twin = pickle.loads(pickle.dumps(result))
    assert twin.interval(method="bca", level=0.8) == result.interval(method="bca", level=0.8)


def test_no_stand_in_is_left_in_what_the_function_keeps():
    history, module = {"means": []}, types.ModuleType("helpers")
    module.seen = []

    class Recorder:
        seen = []  # noqa: RUF012

        def __call__(self, x):
            return self.seen.append(x.mean()) or x.mean()

    for seen, function in [
        (history["means"], lambda x: history["means"].append(x.mean()) or x.mean()),
        (module.seen, lambda x: module.seen.append(x.mean()) or x.mean()),
        (Recorder.seen, Recorder()),
        (Recorder.seen, lambda x: Recorder.seen.append(x.mean()) or x.mean()),
    ]:
        assert run(X, function).evaluation == "called"
        assert {type(value) for value in seen} == {np.float64}


@pytest.mark.parametrize(
    "of_difference",
    [np.sign, lambda d: 1.0 * (d > 0), lambda d: np.heaviside(d, 0.5), lambda d: np.where(d, d, 9)],
)
@pytest.mark.parametrize("unit", [1, 0.1])
def test_rounding_does_not_decide_a_tie(of_difference, unit):
    def function(a, b):
        return of_difference(a.mean() - b.mean()) + a.var()

    scores = np.random.default_rng(2).integers(1, 8, (2, 30)) * unit
    for shift in (0, unit):
        data = scores[0] + shift, scores[1]
        assert_replicates_are_calls(run(data, function, n_resamples=299), function, data)
