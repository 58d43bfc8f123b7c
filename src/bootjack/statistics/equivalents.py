"""Other libraries' functions that a built-in reproduces, and when it may stand in for one.

A recipe takes the options that it understands, under the library's names and with its defaults.
With any other option, or data on which the two might differ, the function is called as usual.
"""

import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.sample import Sample
from bootjack.inference.terms import Term
from bootjack.statistics import confusion, metrics, moments, quantiles, ranks, robust
from bootjack.statistics.functions import Called, UserFunction
from bootjack.statistics.registry import NUMBERS, POSITIVE_NUMBERS, Columns, OfColumns
from bootjack.statistics.statistic import Estimator, Statistic
from bootjack.statistics.sums import Moments, OfMoments, SumStatistic
from bootjack.statistics.tracing.streamed import Streamed

Recipe: TypeAlias = Callable[..., Statistic]
_NORMAL_MAD = 0.6744897501960817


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
    inverses = SumStatistic(
        [term], moments.mean_of, from_numbers=_inverse, columns=POSITIVE_NUMBERS
    )
    return _then(inverses, _inverted)


def _inverse(x: Floats) -> list[Floats]:
    return [1.0 / x]


def _inverted(value: Any, m: Moments) -> Any:
    return 1.0 / value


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


def _rate(make: Recipe) -> Recipe:
    def recipe(pos_label: Any = 1, average: Any = "binary", zero_division: Any = 0) -> Statistic:
        if average is None:
            raise ValueError("A class that a resample lacks would change the number of terms.")
        return make(pos_label if average == "binary" else None, average, zero_division)

    return recipe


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
_SCIPY: dict[str, Recipe] = {
    "gmean": moments.geometric_mean,
    "hmean": _hmean,
    "iqr": quantiles.iqr,
    "kurtosis": _kurtosis,
    "median_abs_deviation": _mad,
    "sem": _sem,
    "skew": _skew,
    "trim_mean": _trim_mean,
    "variation": _variation,
}
_STATISTICS: dict[str, Recipe] = {
    "correlation": moments.correlation,
    "covariance": moments.covariance,
    "fmean": moments.mean,
    "geometric_mean": moments.geometric_mean,
    "harmonic_mean": _hmean,
    "mean": moments.mean,
    "median": quantiles.median,
    "pstdev": lambda: moments.sd(0),
    "pvariance": lambda: moments.variance(0),
    "stdev": lambda: moments.sd(1),
    "variance": lambda: moments.variance(1),
}
_SKLEARN: dict[str, Recipe] = {
    "accuracy_score": confusion.accuracy,
    "average_precision_score": _average_precision,
    "balanced_accuracy_score": confusion.balanced_accuracy,
    "brier_score_loss": _brier,
    # Its weights would follow the classes that each resample happens to hold.
    "cohen_kappa_score": lambda: confusion.kappa(),
    "f1_score": _rate(confusion.f1),
    "log_loss": lambda: metrics.log_loss(confusion.Class.LAST),
    "matthews_corrcoef": confusion.mcc,
    "mean_absolute_error": metrics.mae,
    "mean_absolute_percentage_error": metrics.mape,
    "mean_squared_error": metrics.mse,
    "precision_score": _rate(confusion.precision),
    "r2_score": _r2,
    "recall_score": _rate(confusion.recall),
    "roc_auc_score": lambda: ranks.auc(confusion.Class.LAST),
    "root_mean_squared_error": metrics.rmse,
}
RECIPES = {
    "numpy": _NUMPY,
    "scipy.stats": _SCIPY,
    "statistics": _STATISTICS,
    "sklearn.metrics": _SKLEARN,
}


def recognised(function: Callable[..., Any]) -> "Recognised | None":
    """Only modules that the user has imported are searched, and a wrapper is not the function."""
    inner, options = function, {}
    if type(function) is partial and not function.args:
        inner, options = function.func, dict(function.keywords)
    name = getattr(inner, "__name__", None)
    _refuse_fixed(options, "sample_weight")
    for module, recipes in RECIPES.items():
        if name in recipes and getattr(sys.modules.get(module), name, None) is inner:
            _refuse_fixed(options, "weights")
            with suppress(InputError, TypeError, ValueError):
                return Recognised(function, built_in=recipes[name](**_changes(inner, options)))
    return None


def _refuse_fixed(options: dict[str, Any], name: str) -> None:
    if np.ndim(options.get(name, 1.0)):
        raise InputError(
            f"The function has `{name}` fixed by functools.partial, so in a resample each row "
            "would get another row's weight. Leave it out, and pass those weights as "
            + keyword("sampling_weights")
            + "."
        )


def _changes(function: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options that make a difference to complete columns."""
    parameters = inspect.signature(function).parameters

    def is_default(name: str, value: Any) -> bool:
        default = parameters[name].default if name in parameters else inspect.Parameter.empty
        return type(value) is type(default) and value == default

    ignored = ("axis", "nan_policy")
    return {k: v for k, v in options.items() if k not in ignored and not is_default(k, v)}


@dataclass(frozen=True)
class Recognised(UserFunction):
    """A function whose terms a built-in computes, if it gives the same values on the data."""

    built_in: Statistic = field(kw_only=True)

    @property
    def columns(self) -> Columns:
        return self.built_in.columns if isinstance(self.built_in, OfColumns) else NUMBERS

    def class_columns(self, names: Sequence[Any]) -> Iterable[int]:
        return self.built_in.class_columns(names)

    def natural_strata(self, sample: Sample) -> Flags | None:
        with suppress(InputError):
            return self.built_in.natural_strata(sample) if self._suits(sample) else None
        return None

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        if len(samples) == 1 and self._suits(samples[0]):
            with suppress(Exception):  # the function's own error is the one to report
                return self._standing_in(samples[0])
        return super().bind(samples)

    def streamed(self, sketch: Sample) -> Streamed:
        if self._suits(sketch):
            with suppress(Exception):
                names = [term.name for own in self._standing_in(sketch) for term in own.terms]
                return Streamed(self.built_in, named=partial(self._named, names))
        return super().streamed(sketch)

    def _suits(self, sample: Sample) -> bool:
        """Rules out what could agree on the data by chance, and then differ on a resample."""
        columns, keywords = self.columns, getattr(self.function, "keywords", {})
        if len(sample.arguments) != columns.count or sample.design.id_columns:
            return False
        if not all(argument.is_vector for argument in sample.arguments):
            arrays = [argument.as_array() for argument in sample.arguments]
            is_by_column = self.wrapped([sample]).takes_axis or keywords.get("axis") == 0
            if not is_by_column or any(a is not None and a.ndim > 2 for a in arrays):
                return False
        if columns.classes and not sample.shows_its_range:  # labels will be simulated
            return False
        # This module answers in the data's type, so a mean of NumPy's integers is rounded down.
        inner = getattr(self.function, "func", self.function)
        if inner.__module__ == "statistics" and inner.__name__ not in ("fmean", "geometric_mean"):
            exact = (np.float64, np.int64) if inner.__name__ == "median" else (np.float64,)
            if any(sample.labels(k).dtype not in exact for k in range(len(sample.names))):
                return False
        return all(values is None or np.isfinite(values).all() for values in sample.numbers)

    def _standing_in(self, sample: Sample) -> list[Estimator]:
        """Raises if the built-in does not have the function's terms and values."""
        estimators, called = self.built_in.bind([sample]), Called(self, [sample])
        found = np.concatenate([estimator.estimate for estimator in estimators])
        # Several values of several columns would come in another order.
        is_ordered = len(estimators) in (1, found.size)
        if not (is_ordered and found.shape == called.estimate.shape):
            raise ValueError("The terms differ.")
        if not np.allclose(found, called.estimate, 1e-9, 1e-13 * _size_of(sample)):
            raise ValueError("The values differ.")
        return self._named(called.names, estimators)

    def _named(self, names: Sequence[str], estimators: Sequence[Estimator]) -> list[Estimator]:
        each = iter(names)
        for own in estimators:
            own.terms = tuple(self.declared(replace(term, name=next(each))) for term in own.terms)
        return list(estimators)


def _size_of(sample: Sample) -> float:
    """What rounding errors are relative to, where a value is close to 0."""
    return min(max((np.abs(v).max() for v in sample.numbers if v is not None), default=1.0), 1.0)
