"""The built-in statistics that are formulas over sorted values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from numbers import Real

import numpy as np

from bootjack.core.arrays import Floats, Weights
from bootjack.core.errors import InputError
from bootjack.core.resamples import Cost
from bootjack.inference.limits import Wald, student
from bootjack.inference.terms import Term
from bootjack.statistics.order import ITERATIVE, OrderStatistic
from bootjack.statistics.ranked import Ranked, solved, sum_by_tables
from bootjack.statistics.registry import NON_NEGATIVE_NUMBERS, NUMBERS, built_in


def _unsteady(term: Term) -> Term:
    """Under a design, few units hold each rank."""
    return replace(term, has_steady_error=False)


_of_ranks = partial(OrderStatistic, reads_only_ranks=True, under_design=_unsteady, cost=Cost(0.0))


@built_in("quantile", NUMBERS)
def quantile(p: float | Sequence[float], *more: float) -> OrderStatistic:
    """One or several quantiles, interpolated as NumPy does by default.

    Examples
    --------
    >>> import bootjack as bj
    >>> bj.bootstrap(range(101), bj.stats.quantile([0.25, 0.75]), rng=1).estimate
    array([25., 75.])
    """
    return _quantiles({f"quantile({q:.12g})": q for q in probabilities(p, more)})


def probabilities(p: float | Sequence[float], more: Sequence[float]) -> list[float]:
    wanted = [*np.ravel(p).tolist(), *more]
    if not wanted or not all(isinstance(q, Real) and 0 <= float(q) <= 1 for q in wanted):
        raise InputError(
            f"Quantiles need probabilities from 0 to 1, not {wanted}. "
            "For the 90th percentile, use 0.9."
        )
    return [float(q) for q in wanted]


@built_in("median", NUMBERS, equivalents={np.median: {}})
def median() -> OrderStatistic:
    """The middle value, or the mean of the two middle values."""
    return _quantiles({"median": 0.5})


@built_in("min", NUMBERS, equivalents={np.min: {}})
def minimum() -> OrderStatistic:
    """The smallest value. Its name is ``"min"``."""
    return _quantiles({"min": 0.0})


@built_in("max", NUMBERS, equivalents={np.max: {}})
def maximum() -> OrderStatistic:
    """The largest value. Its name is ``"max"``."""
    return _quantiles({"max": 1.0})


def _quantiles(named: dict[str, float]) -> OrderStatistic:
    return _of_ranks(
        tuple(Term(name, robust=True) for name in named),
        tuple(partial(quantile_of, p=p) for p in named.values()),
        probabilities=tuple(named.values()),
        reads=tuple(named.values()),
    )


def quantile_of(x: Ranked, p: float) -> Floats:
    rank, share = divmod((x.n - 1) * p, 1.0)
    low = x.at(rank)
    if not np.any(share):
        return low
    high = x.at(rank + (share > 0))
    gap = high - low
    between: Floats = low + share * gap
    if (is_finite := np.isfinite(gap)).all():
        return between
    return np.where(is_finite, between, np.where(low == high, low, low + high))


@built_in("iqr", NUMBERS)
def iqr() -> OrderStatistic:
    """The interquartile range."""
    return _of_ranks((Term("iqr", (0.0, np.inf), robust=True),), (_iqr,), reads=(0.25, 0.75))


def _iqr(x: Ranked) -> Floats:
    return quantile_of(x, 0.75) - quantile_of(x, 0.25)


@built_in("trimmed_mean", NUMBERS)
def trimmed_mean(proportion: float = 0.2) -> OrderStatistic:
    """The mean without the lowest and the highest ``floor(n * proportion)`` values."""
    return _of_ranks(
        (_trimming_term("trimmed_mean", proportion),),
        (partial(_trimmed_mean, proportion=proportion),),
        (partial(_trimmed_mean_error, proportion=proportion),),
    )


def _trimmed_mean(x: Ranked, proportion: float) -> Floats:
    cut = np.floor(x.n * proportion)
    return x.mean(cut, x.n - cut)


def _trimmed_mean_error(x: Ranked, proportion: float) -> Floats:
    """Yuen's (1974): the winsorized sum of squares over h (h - 1), with h values kept."""
    cut = np.floor(x.n * proportion)
    kept, centre = x.n - 2 * cut, _winsorized_mean(x, proportion)
    middle = np.hypot(x.sd(cut, x.n - cut), x.mean(cut, x.n - cut) - centre)
    ends = np.hypot(x.at(cut) - centre, x.at(x.n - cut - 1) - centre)
    errors: Floats = np.hypot(middle, np.sqrt(cut / kept) * ends) / np.sqrt(kept - 1)
    return errors


@built_in("winsorized_mean", NUMBERS)
def winsorized_mean(proportion: float = 0.2) -> OrderStatistic:
    """The mean with ``floor(n * proportion)`` values in each tail set to the nearest one kept."""
    return _of_ranks(
        (_trimming_term("winsorized_mean", proportion),),
        (partial(_winsorized_mean, proportion=proportion),),
    )


def _winsorized_mean(x: Ranked, proportion: float) -> Floats:
    cut = np.floor(x.n * proportion)
    middle = x.mean(cut, x.n - cut)
    pull = (x.at(cut) - middle) + (x.at(x.n - cut - 1) - middle)
    return np.where(np.isfinite(middle), middle + cut / x.n * pull, middle)


def _trimming_term(name: str, proportion: float) -> Term:
    if not (isinstance(proportion, Real) and 0 <= proportion < 0.5):
        raise InputError(
            f"The proportion for each tail of the {name} is {proportion!r}. "
            "It must be at least 0 and below 0.5; for 20%, use 0.2."
        )
    limits = dict.fromkeys(("t", "scaled-t"), Wald(partial(student, trimmed=proportion)))
    return Term(f"{name}({proportion:.12g})", is_like_a_mean=True, robust=True, limits=limits)


@built_in("gini", NON_NEGATIVE_NUMBERS)
def gini() -> OrderStatistic:
    """The Gini coefficient: the mean gap between two values, over twice their mean."""
    return OrderStatistic([Term("gini", bounds=(0.0, 1.0))], [_gini])


def _gini(x: Ranked) -> Floats:
    return x.l_statistic(lambda u: u * u - u) / x.mean(0, x.n)


@built_in("harrell_davis", NUMBERS)
def harrell_davis(p: float | Sequence[float] = 0.5, *more: float) -> OrderStatistic:
    """One or several quantiles by Harrell and Davis (1982): smoother than `quantile`."""
    wanted = probabilities(p, more)
    if 0.0 in wanted or 1.0 in wanted:
        raise InputError("Harrell-Davis quantiles lie strictly between 0 and 1. Use min or max.")
    return OrderStatistic(
        tuple(
            Term(f"harrell_davis({q:.12g})", robust=True, has_steady_error=False) for q in wanted
        ),
        tuple(solved(_solve, q) for q in wanted),
        probabilities=tuple(wanted),
        cost=ITERATIVE,
    )


def _solve(weights: Weights, values: Floats, sizes: Floats, p: float, out: Floats) -> None:
    sum_by_tables(weights, values, sizes, partial(_beta_shares, p=p), out)


@lru_cache(maxsize=256)
def _beta_shares(n: int, p: float) -> tuple[int, Floats]:
    """The first rank that has any share, and the total share below each rank from there."""
    from scipy.special import betainc, betainccinv, betaincinv

    a, b = p * (n + 1), (1 - p) * (n + 1)
    first = int(n * betaincinv(a, b, 1e-30))
    last = min(int(n * betainccinv(a, b, 1e-30)) + 1, n)
    return first, np.append(betainc(a, b, np.arange(first, last + 1) / n), 1.0)
