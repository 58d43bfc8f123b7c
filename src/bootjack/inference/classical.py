"""Limits that need no resamples, for the cases in which resampling cannot work."""

import math
from bisect import bisect_right
from functools import lru_cache

from bootjack.inference.evidence import Evidence
from bootjack.inference.percentiles import t_beyond, z_beyond
from bootjack.inference.tails import Side, opposite
from bootjack.terms import Quantile, Term


def student(evidence: Evidence, tail: float, side: Side) -> float:
    return evidence.estimate + side * _margin(evidence, tail)


def scaled_student(evidence: Evidence, tail: float, side: Side) -> float:
    """On the term's own scale, such as the logit of an AUC."""
    return evidence.stepped(side * _margin(evidence, tail))


def _margin(evidence: Evidence, tail: float) -> float:
    error = evidence.plain_error
    trimmed = math.floor(evidence.n * evidence.term.trimmed) * evidence.source.design.is_simple
    degrees = max(evidence.degrees - 2 * trimmed, 1.0)
    return math.inf if math.isnan(error) else t_beyond(tail, degrees) * error


def chi_square(evidence: Evidence, tail: float, side: Side) -> float:
    from scipy.special import gammainccinv, gammaincinv

    inverse = gammaincinv if side > 0 else gammainccinv
    critical = max(2.0 * float(inverse((evidence.n - 1) / 2, tail)), 1e-300)
    term = evidence.term
    return float(evidence.estimate * ((evidence.n - term.ddof) / critical) ** (term.power / 2))


def binomial(evidence: Evidence, tail: float, side: Side) -> float:
    """Clopper and Pearson (1934)."""
    from scipy.special import betainccinv, betaincinv

    successes = evidence.term.successes or 0
    failures = evidence.term.trials - successes
    whole = evidence.term.trials if evidence.term.is_count else 1.0
    if side < 0:
        return whole * float(betaincinv(successes, failures + 1, tail) if successes else 0.0)
    return whole * float(betainccinv(successes + 1, failures, tail) if failures else 1.0)


def order_statistic(evidence: Evidence, tail: float, side: Side) -> float:
    assert evidence.term.quantile is not None
    return _between_order_statistics(evidence.term.quantile, tail, side)


def _between_order_statistics(quantile: Quantile, tail: float, side: Side) -> float:
    """The number of values beyond a quantile is binomial, whatever the population.

    Between two order statistics, the limit is interpolated as in Nyblom (1992). That assumes a
    continuous population, so tied data get the outer one.
    """
    rank, share = _rank_of_limit(quantile.n, quantile.p if side < 0 else 1.0 - quantile.p, tail)
    if rank == 0:
        return side * math.inf
    outer = quantile.at(rank - 1 if side < 0 else -rank)
    if share == 0.0 or quantile.has_ties:
        return outer
    gap = quantile.at(rank if side < 0 else -rank - 1) - outer
    return outer + gap * share if math.isfinite(gap) else outer


@lru_cache(maxsize=1024)
def _rank_of_limit(n: int, p: float, tail: float) -> tuple[int, float]:
    """Of a lower limit, counted from 1; and its share of the way to the next value."""
    from scipy.special import betaincc

    def miss(rank: int) -> float:
        """The chance that this value lies on the wrong side of the quantile."""
        return float(betaincc(rank, n - rank + 1, p))

    rank = bisect_right(range(1, n + 1), tail, key=miss)
    if rank in (0, n):
        return rank, 0.0
    spare = (n - rank) * p * (tail - miss(rank))
    return rank, spare / (spare + rank * (1.0 - p) * (miss(rank + 1) - tail))


def combined(evidence: Evidence, tail: float, side: Side) -> float:
    """From each arm's own limit, by adding squared margins (Newcombe 1998; Donner and Zou 2012)."""
    arms = evidence.term.arms
    assert arms is not None
    assert arms.terms is not None
    if arms.discordant:
        # Wald's limits after adding a discordant pair of each kind (Bonett and Price 2012).
        n = arms.terms[0].trials + 2
        gains, losses = ((count + 1) / n for count in arms.discordant)
        error = math.sqrt((gains + losses - (gains - losses) ** 2) / n)
        return gains - losses + side * z_beyond(tail) * error
    (a, b), sides = arms.estimates, (side, opposite(side))
    a_margin, b_margin = (
        max(towards * (_own_limit(term, tail, towards) - estimate), 0.0)
        for term, estimate, towards in zip(arms.terms, arms.estimates, sides, strict=True)
    )
    if arms.contrast == "difference":
        return a - b + side * math.hypot(a_margin, b_margin)
    # The ratio R at which the limit for the difference a - R b is zero, in units of b.
    a, a_margin, b_margin, shift = a / b, a_margin / b, b_margin / b, evidence.term.null - 1.0
    if (a_margin >= a if side < 0 else b_margin >= 1.0) or math.isinf(a_margin + b_margin):
        return side * math.inf
    root = a + math.sqrt((a * b_margin) ** 2 + a_margin**2 * (1.0 - b_margin**2))
    return shift + ((a * a - a_margin**2) / root if side < 0 else root / (1.0 - b_margin**2))


def _own_limit(term: Term, tail: float, side: Side) -> float:
    """For a proportion, Wilson's: exact limits would make the combination too wide."""
    if term.quantile:
        return _between_order_statistics(term.quantile, tail, side)
    successes, n, z = term.successes or 0, term.trials, z_beyond(tail)
    margin = z * math.sqrt(successes * (n - successes) / n + z * z / 4)
    return (successes + z * z / 2 + side * margin) / (n + z * z)
