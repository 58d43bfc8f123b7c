"""The built-in statistics that are formulas over sums."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError
from bootjack.core.messages import either
from bootjack.core.sample import Sample
from bootjack.inference.exact import FISHER, STUDENT, Binomial, ChiSquare
from bootjack.inference.terms import Term, Textbook
from bootjack.statistics.registry import (
    NUMBERS,
    PAIRS,
    POSITIVE_NUMBERS,
    ZEROS_AND_ONES,
    built_in,
    is_zero_or_one,
)
from bootjack.statistics.statistic import Ratio
from bootjack.statistics.sums import Moments, Observed, SumStatistic

_POSITIVE = (0.0, np.inf)


class _OfTotals(SumStatistic):
    """The mean of each column, or the ratio of two."""

    def as_ratios(self, sample: Sample) -> list[Ratio]:
        columns = self.variables_of(sample)
        if self.columns.count == 2:
            return [(columns[0], columns[1])]
        return [(values, np.ones(sample.n)) for values in columns]


@built_in("mean", NUMBERS, equivalents={np.mean: {}})
def mean() -> SumStatistic:
    """The arithmetic mean. If every value is 0 or 1, it is treated as a proportion."""
    return _OfTotals(
        [Term("mean", is_like_a_mean=True, textbook=STUDENT)], mean_of, refine=_notice_proportion
    )


def mean_of(m: Moments) -> list[Any]:
    return [m.mean(0)]


def _notice_proportion(term: Term, data: Observed) -> Term:
    return as_proportion(term, data) if _is_binary(data) else term


def _is_binary(data: Observed) -> bool:
    (values,) = data.variables
    return data.shows_its_range and values[0] in (0.0, 1.0) and bool(is_zero_or_one(values).all())


def as_proportion(term: Term, data: Observed) -> Term:
    (values,), design, term = data.variables, data.design, replace(term, bounds=(0.0, 1.0))
    if design.is_simple:
        successes = round(data.moments.total(0).item())
        return replace(term, limits={"binomial": Binomial(successes, design.count)})
    # Unnamed clusters are stretches of a series, and are no trials.
    if values.min() < values.max() or (design.is_clustered and design.ids is None):
        return term
    trials = data.effective_units()
    return replace(term, limits={"binomial": Binomial(trials * int(values[0]), trials)})


@built_in("proportion", ZEROS_AND_ONES)
def proportion() -> SumStatistic:
    """The share of values that are 1 or True. Any value but 0 and 1 is an error."""
    return _OfTotals([Term("proportion", is_like_a_mean=True)], mean_of, refine=as_proportion)


@built_in("sum", NUMBERS, equivalents={np.sum: {}})
def total() -> SumStatistic:
    """The sum of the values. Its name is ``"sum"``."""
    return SumStatistic(
        [Term("sum", is_like_a_mean=True, textbook=STUDENT)], _total, refine=_notice_count
    )


def _notice_count(term: Term, data: Observed) -> Term:
    if not _is_binary(data):
        return term
    term = as_proportion(term, data) if data.design.is_simple else term
    share = term.limits.get("binomial")
    limits = {"binomial": replace(share, is_count=True)} if isinstance(share, Binomial) else {}
    return replace(term, bounds=_POSITIVE, limits=limits)


def _total(m: Moments) -> list[Any]:
    return [m.total(0)]


@built_in("geometric_mean", POSITIVE_NUMBERS, aliases=["gmean"])
def geometric_mean() -> SumStatistic:
    """The exponential of the mean of the logarithms."""
    term = Term("geometric_mean", bounds=_POSITIVE, scale="log")
    return SumStatistic([term], _geometric_mean, from_numbers=_logarithms)


def _logarithms(x: Floats) -> list[Floats]:
    return [np.log(x)]


def _geometric_mean(m: Moments) -> list[Any]:
    return [np.exp(m.mean(0))]


@built_in("variance", NUMBERS, aliases=["var"], equivalents={np.var: {"ddof": 0}})
def variance(ddof: int = 1) -> SumStatistic:
    """The variance, with divisor n - `ddof`."""
    term = _spread_term("variance", 2, ddof)
    return SumStatistic([term], partial(_variance, ddof=ddof))


def _variance(m: Moments, ddof: int) -> list[Any]:
    return [m.spread(0) * m.n / (m.n - ddof) * m.unit[0] * m.unit[0]]


@built_in("sd", NUMBERS, aliases=["std"], equivalents={np.std: {"ddof": 0}})
def sd(ddof: int = 1) -> SumStatistic:
    """The standard deviation, with divisor n - `ddof`."""
    term = _spread_term("sd", 1, ddof)
    return SumStatistic([term], partial(_sd, ddof=ddof))


def _sd(m: Moments, ddof: int) -> list[Any]:
    return [np.sqrt(m.spread(0) * m.n / (m.n - ddof)) * m.unit[0]]


def _spread_term(name: str, power: int, ddof: int) -> Term:
    if ddof not in (0, 1):
        raise InputError(f"ddof is {ddof!r}. Use 1 for the divisor n - 1, or 0 for n.")
    limits = {"chi-square": ChiSquare(power, ddof)}
    textbook = Textbook("the chi-square interval", limits["chi-square"])
    name = name if ddof else f"{name}(ddof=0)"
    return Term(name, _POSITIVE, "log", limits=limits, textbook=textbook)


def mean_and_sd() -> SumStatistic:
    return SumStatistic([Term("mean"), Term("sd")], _mean_and_sd)


def _mean_and_sd(m: Moments) -> list[Any]:
    return [m.mean(0), *_sd(m, 1)]


@built_in("cv", NUMBERS, aliases=["coefficient_of_variation"])
def cv() -> SumStatistic:
    """The coefficient of variation: the standard deviation over the mean."""
    return SumStatistic([Term("cv", may_leap=True)], _cv, refine=_notice_positive)


def _cv(m: Moments) -> list[Any]:
    return [_sd(m, 1)[0] / m.mean(0)]


def _notice_positive(term: Term, data: Observed) -> Term:
    (values,) = data.variables
    if values.min() >= 0:
        return replace(term, bounds=_POSITIVE, scale="log")
    return replace(term, bounds=(-np.inf, 0.0), scale="log") if values.max() <= 0 else term


@built_in("skewness", NUMBERS)
def skewness() -> SumStatistic:
    """The third central moment over the second to the power 1.5, both with divisor n."""
    return SumStatistic([Term("skewness", rests_on_tails=True)], _skewness)


def _skewness(m: Moments) -> list[Any]:
    third = m.raw(0, 0, 0) - m.raw(0) * (3 * m.raw(0, 0) - 2 * m.raw(0) ** 2)
    spread = _unless_constant(m.spread(0))
    return [third / spread / np.sqrt(spread)]


@built_in("kurtosis", NUMBERS)
def kurtosis() -> SumStatistic:
    """Excess kurtosis: the fourth central moment over the squared second, less 3."""
    return SumStatistic([Term("kurtosis", (-2.0, np.inf), rests_on_tails=True)], _kurtosis)


def _kurtosis(m: Moments) -> list[Any]:
    shift = m.raw(0)
    fourth = m.raw(0, 0, 0, 0) - shift * (
        4 * m.raw(0, 0, 0) - shift * (6 * m.raw(0, 0) - 3 * shift**2)
    )
    spread = _unless_constant(m.spread(0))
    return [fourth / spread / spread - 3.0]


def _unless_constant(spread: Any) -> Any:
    return np.where(spread.real > 0, spread, np.nan)


@built_in("covariance", PAIRS, aliases=["cov"])
def covariance() -> SumStatistic:
    """The covariance of two columns, with divisor n - 1."""
    return SumStatistic(
        [Term("covariance", is_like_a_mean=True)], _covariance, refine=_notice_empty_cell
    )


def _covariance(m: Moments) -> list[Any]:
    return [_cross(m) * m.n / (m.n - 1) * m.unit[0] * m.unit[1]]


def _cross(m: Moments) -> Any:
    return m.raw(0, 1) - m.raw(0) * m.raw(1)


def _notice_empty_cell(term: Term, data: Observed) -> Term:
    return with_empty_cell(term, *data.variables)


def with_empty_cell(term: Term, x: Floats, y: Floats) -> Term:
    """No resample of two binary columns can fill a cell of their table that the sample lacks."""
    if any(len(set(v[:8].tolist())) > 2 or np.unique(v).size > 2 for v in (x, y)):
        return term
    if np.unique(2 * (x == x[0]) + (y == y[0])).size == 4:
        return term
    message = "Both columns take two values, and one of the four combinations never occurs."
    remedy = (
        "Compare the two proportions with "
        + either(python="`compare`", shell="bootjack compare", page="“Compare two groups”")
        + "."
    )
    return replace(term, obstacle=Finding("empty-cell", message, remedy, serious=True))


@built_in("correlation", PAIRS, aliases=["corr", "pearson"])
def correlation() -> SumStatistic:
    """Pearson's correlation of two columns."""
    return SumStatistic(
        [Term("correlation", (-1.0, 1.0), "fisher", textbook=FISHER)],
        _correlation,
        refine=_notice_empty_cell,
    )


def _correlation(m: Moments) -> list[Any]:
    return [within_one(_cross(m) / np.sqrt(_unless_constant(m.spread(0) * m.spread(1))))]


def within_one(r: Any) -> Any:
    """A perfect correlation is exactly 1 or -1, whatever was rounded."""
    return np.where(np.abs(r.real) > 1.0 - 1e-14, np.sign(r.real), r)


@built_in("ratio", PAIRS)
def ratio() -> SumStatistic:
    """The sum of the first column over the sum of the second."""
    # Not centred, so that a sum of zeros is exactly zero.
    return _OfTotals(
        [Term("ratio", is_like_a_mean=True)],
        ratio_of_sums,
        centred=False,
        refine=_notice_signs,
    )


ZERO_DENOMINATOR = Finding(
    "zero-denominator",
    "The denominator is within two standard errors of 0, so the ratio has no limits.",
    "Use a difference instead.",
    serious=True,
)


def _notice_signs(term: Term, data: Observed) -> Term:
    numerator, denominator = data.variables
    if numerator.min() >= 0 and denominator.min() >= 0:
        return replace(term, bounds=_POSITIVE)
    if not denominator.min() < 0 < denominator.max():
        return term
    is_weak = abs(data.moments.mean(1).item()) < 2 * data.standard_error(lambda m: [m.mean(1)])
    return replace(term, obstacle=ZERO_DENOMINATOR if is_weak else None)


def ratio_of_sums(m: Moments) -> list[Any]:
    return [m.raw(0) / m.raw(1) * (m.unit[0] / m.unit[1])]
