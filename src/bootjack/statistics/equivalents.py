"""Other libraries' statistics, each as a built-in and as a formula that can be traced.

Both forms take the options that they understand, under the library's names and with its defaults.
Any other option raises, and the function is then called as usual.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.sample import Sample
from bootjack.inference.terms import Term
from bootjack.statistics import confusion, metrics, moments, quantiles, ranks, robust
from bootjack.statistics.registry import POSITIVE_NUMBERS
from bootjack.statistics.statistic import Statistic
from bootjack.statistics.sums import Moments, OfMoments, SumStatistic
from bootjack.statistics.tracing.arrays import Unknown, single
from bootjack.statistics.tracing.graph import is_fixed
from bootjack.statistics.tracing.numpy_functions import astype

Recipe: TypeAlias = Callable[..., Statistic]
_NORMAL_MAD = 0.6744897501960817
_MOST_CLASSES = 10


class Equivalent(NamedTuple):
    built_in: Recipe | None = None
    """Takes its place where it is the whole statistic."""
    traced: Callable[..., Any] | None = None
    """Takes its place inside a user's function, where it gets stand-ins for columns."""
    types: tuple[type, ...] = ()
    """The only types of data for which they are the same, if it answers in the data's type."""


def _then(statistic: Any, change: Callable[[Any, Moments], Any], **facts: Any) -> SumStatistic:
    """A formula over sums, with a further step that may change the facts of its term."""
    assert isinstance(statistic, SumStatistic)
    terms = [replace(term, **facts) for term in statistic.terms]
    return replace(statistic, terms=terms, formula=partial(_changed, statistic.formula, change))


def _changed(formula: OfMoments, change: Callable[[Any, Moments], Any], m: Moments) -> list[Any]:
    return [change(value, m) for value in formula(m)]


def _quantile(q: Any) -> Statistic:
    return quantiles.quantile(q)


def _percentile(q: Any) -> Statistic:
    return quantiles.quantile(np.true_divide(q, 100).tolist())


def _trim_mean(proportiontocut: float) -> Statistic:
    return quantiles.trimmed_mean(proportiontocut)


def _mad(scale: float | str = 1.0) -> Statistic:
    return robust.mad(1 / (_NORMAL_MAD if scale == "normal" else float(scale)))


def _hmean() -> Statistic:
    term = Term("hmean", (0.0, np.inf), "log")
    return SumStatistic([term], _inverted_mean, from_numbers=_inverse, columns=POSITIVE_NUMBERS)


def _inverse(x: Floats) -> list[Floats]:
    return [1.0 / x]


def _inverted_mean(m: Moments) -> list[Any]:
    return [1.0 / m.mean(0)]


def _variation(ddof: int = 0) -> Statistic:
    return _then(moments.cv(), partial(_with_divisor, ddof))


def _with_divisor(ddof: int, value: Any, m: Moments) -> Any:
    return value * np.sqrt((m.n - 1) / (m.n - ddof))


def _sem(ddof: int = 1) -> Statistic:
    return _then(moments.sd(ddof), _over_root_n, limits={})


def _over_root_n(value: Any, m: Moments) -> Any:
    return value / np.sqrt(m.n)


def _skew(bias: bool = True) -> Statistic:
    return moments.skewness() if bias else _then(moments.skewness(), _adjusted_skewness)


def _adjusted_skewness(g: Any, m: Moments) -> Any:
    n = np.asarray(m.n)
    return np.where(n.real > 2, g * np.sqrt(n * (n - 1.0)) / (n - 2), g)


def _kurtosis(fisher: bool = True, bias: bool = True) -> Statistic:
    shift = 0.0 if fisher else 3.0
    bounds = (shift - 2.0 if bias else -np.inf, np.inf)
    change = partial(_adjusted_kurtosis, shift, bool(bias))
    return _then(moments.kurtosis(), change, bounds=bounds, null=shift)


def _adjusted_kurtosis(shift: float, bias: bool, g: Any, m: Moments) -> Any:
    n = np.asarray(m.n)
    adjusted = ((n + 1) * g + 6) * (n - 1) / (n - 2) / (n - 3)
    return shift + np.where((n.real > 3) & (not bias), adjusted, g)


def _brier(pos_label: Any = confusion.Class.LAST) -> Statistic:
    return metrics.brier(pos_label)


def _r2() -> Statistic:
    return _then(metrics.r_squared(), _finite_r2)


def _finite_r2(r2: Any, m: Moments) -> Any:
    """Of a constant truth, it is 1 if there is no error and otherwise 0."""
    return np.where(np.isnan(r2), (m.spread(0).real == 0) & (m.mean(0).real == 0), r2)


def _average_precision(pos_label: Any = 1) -> Statistic:
    statistic = ranks.average_precision(pos_label)
    assert isinstance(statistic, ranks.RankStatistic)
    return replace(statistic, make=partial(_zero_if_undefined, statistic.make))


def _zero_if_undefined(make: Callable[[Sample], ranks.OnWeights], sample: Sample) -> Any:
    return partial(_or_zero, make(sample))


def _or_zero(function: ranks.OnWeights, *weights: Any) -> Floats:
    return np.nan_to_num(function(*weights))


class _Test(NamedTuple):
    statistic: Any
    pvalue: Any

    @property
    def correlation(self) -> Any:
        return self.statistic


class _Line(NamedTuple):
    slope: Any
    intercept: Any
    rvalue: Any
    pvalue: Any
    stderr: Any


def _pearsonr(x: Any, y: Any) -> _Test:
    return _Test(np.corrcoef(x, y)[0, 1], Unknown(x._graph, "reads a p-value"))


def _linregress(x: Any, y: Any) -> _Line:
    (xx, xy), (_, yy) = np.cov(x, y)
    slope, error = xy / xx, np.sqrt((yy - xy**2 / xx) / xx / (x.size - 2))
    return _Line(slope, y.mean() - slope * x.mean(), *_pearsonr(x, y), error)


def _standardised(x: Any, power: int) -> Any:
    return np.mean((x - x.mean()) ** power) / x.var() ** (power / 2)


def _flags_of_classes(t: Any, p: Any, labels: Any = None) -> list[tuple[Any, Any]]:
    graph = t._graph
    if is_found := labels is None:
        if not (graph.has_all_rows and is_fixed(t._cells[0]) and is_fixed(p._cells[0])):
            graph.stop("finds classes that are not known before all rows are read")
        labels = np.union1d(graph.values(t._cells[0]), graph.values(p._cells[0])).tolist()
    if len(labels) > _MOST_CLASSES:
        graph.stop(f"has more than {_MOST_CLASSES} classes")
    flags = [(t == label, p == label) for label in labels]
    # A class that was not drawn is left out.
    graph.guards += [single((a | b).any()) for a, b in flags if is_found]
    return flags


def _confusion_matrix(t: Any, p: Any, labels: Any = None) -> Any:
    flags = _flags_of_classes(t, p, labels)
    return np.array([[np.sum(a & b) for _, b in flags] for a, _ in flags])


def _rate(make: Recipe, of_flags: Callable[[Any, Any], Any]) -> Equivalent:
    def built_in(pos_label: Any = 1, average: Any = "binary", zero_division: Any = 0) -> Statistic:
        if average is None:
            raise ValueError("A class that a resample lacks would change the number of terms.")
        return make(pos_label if average == "binary" else None, average, zero_division)

    def traced(
        t: Any, p: Any, pos_label: Any = 1, average: str = "binary", zero_division: Any = 0
    ) -> Any:
        labels = {"binary": [pos_label], "macro": None}[average]
        first, *others = (of_flags(a, b) for a, b in _flags_of_classes(t, p, labels))
        return sum(others, first) / (len(others) + 1) if others else first

    return Equivalent(built_in, traced)


def _mse(t: Any, p: Any) -> Any:
    return np.mean((_floats(t) - _floats(p)) ** 2)


def _floats(x: Any) -> Any:
    """Short floats stay so, since the libraries then round otherwise."""
    cell = x._cells[0]
    return astype(x, float) if is_fixed(cell) and x._graph.values(cell).dtype.kind != "f" else x


# NumPy shows a stand-in its calls, so its functions need no traced form here.
_NUMPY: dict[str, Recipe] = {
    "mean": moments.mean,
    "median": quantiles.median,
    "min": quantiles.minimum,
    "max": quantiles.maximum,
    "std": partial(moments.sd, ddof=0),
    "var": partial(moments.variance, ddof=0),
    "quantile": _quantile,
    "percentile": _percentile,
}
_NUMPY |= {f"nan{name}": recipe for name, recipe in _NUMPY.items()} | {"average": moments.mean}
_SCIPY = {
    "gmean": Equivalent(moments.geometric_mean, lambda x: np.exp(np.log(_floats(x)).mean())),
    "hmean": Equivalent(_hmean),
    "iqr": Equivalent(quantiles.iqr, lambda x: np.quantile(x, 0.75) - np.quantile(x, 0.25)),
    "kurtosis": Equivalent(
        _kurtosis, lambda x, *, fisher=True: _standardised(x, 4) - 3 * bool(fisher)
    ),
    "linregress": Equivalent(traced=_linregress),
    "median_abs_deviation": Equivalent(_mad),
    "pearsonr": Equivalent(traced=_pearsonr),
    "sem": Equivalent(_sem, lambda x, *, ddof=1: x.std(ddof=ddof) / np.sqrt(x.size)),
    "skew": Equivalent(_skew, lambda x: _standardised(x, 3)),
    "trim_mean": Equivalent(_trim_mean),
    "variation": Equivalent(_variation, lambda x, *, ddof=0: x.std(ddof=ddof) / x.mean()),
    "zscore": Equivalent(traced=lambda x, *, ddof=0: (x - x.mean()) / x.std(ddof=ddof)),
}
_FLOATS = (np.float64,)  # its mean of NumPy's integers is rounded down
_STATISTICS = {
    "correlation": Equivalent(moments.correlation, types=_FLOATS),
    "covariance": Equivalent(moments.covariance, types=_FLOATS),
    "fmean": Equivalent(moments.mean, np.mean),
    "geometric_mean": Equivalent(moments.geometric_mean),
    "harmonic_mean": Equivalent(_hmean, types=_FLOATS),
    "mean": Equivalent(moments.mean, np.mean, _FLOATS),
    "median": Equivalent(quantiles.median, np.median, (np.float64, np.int64)),
    "pstdev": Equivalent(lambda: moments.sd(0), np.std, _FLOATS),
    "pvariance": Equivalent(lambda: moments.variance(0), np.var, _FLOATS),
    "stdev": Equivalent(lambda: moments.sd(1), partial(np.std, ddof=1), _FLOATS),
    "variance": Equivalent(lambda: moments.variance(1), partial(np.var, ddof=1), _FLOATS),
}
_SKLEARN = {
    "accuracy_score": Equivalent(confusion.accuracy, lambda t, p: np.mean(t == p)),
    "average_precision_score": Equivalent(_average_precision),
    "balanced_accuracy_score": Equivalent(confusion.balanced_accuracy),
    "brier_score_loss": Equivalent(_brier),
    # Its weights would follow the classes that each resample happens to hold.
    "cohen_kappa_score": Equivalent(lambda: confusion.kappa()),
    "confusion_matrix": Equivalent(traced=_confusion_matrix),
    "f1_score": _rate(confusion.f1, lambda t, p: 2 * np.sum(t & p) / (t.sum() + p.sum())),
    "log_loss": Equivalent(lambda: metrics.log_loss(confusion.Class.LAST)),
    "matthews_corrcoef": Equivalent(confusion.mcc),
    "mean_absolute_error": Equivalent(
        metrics.mae, lambda t, p: np.abs(_floats(t) - _floats(p)).mean()
    ),
    "mean_absolute_percentage_error": Equivalent(metrics.mape),
    "mean_squared_error": Equivalent(metrics.mse, _mse),
    "precision_score": _rate(confusion.precision, lambda t, p: t[p].mean()),
    "r2_score": Equivalent(_r2, lambda t, p: 1 - _mse(t, p) / t.var()),
    "recall_score": _rate(confusion.recall, lambda t, p: p[t].mean()),
    "roc_auc_score": Equivalent(lambda: ranks.auc(confusion.Class.LAST)),
    "root_mean_squared_error": Equivalent(metrics.rmse, lambda t, p: np.sqrt(_mse(t, p))),
}
EQUIVALENTS = {
    "numpy": {name: Equivalent(recipe) for name, recipe in _NUMPY.items()},
    "scipy.stats": _SCIPY,
    "statistics": _STATISTICS,
    "sklearn.metrics": _SKLEARN,
}
