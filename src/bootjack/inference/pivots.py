"""Limits that step away from the estimate by its error, as the resamples show that error."""

import math

import numpy as np

from bootjack.inference import classical, models
from bootjack.inference.evidence import Evidence
from bootjack.inference.percentiles import expanded, expanded_bca, t_beyond, z_beyond
from bootjack.inference.scales import SCALES
from bootjack.inference.tails import SIDES, Side, opposite
from bootjack.modelling import ModelTerm

_ONE_ERROR = 0.1587
"""The normal tail beyond one standard deviation."""


def basic(evidence: Evidence, tail: float, side: Side) -> float:
    return evidence.estimate + (evidence.centre - evidence.tails.cut(tail, opposite(side)))


def normal(evidence: Evidence, tail: float, side: Side) -> float:
    """Centred on the estimate less its bias."""
    tails = evidence.tails
    unusable = 1.0 - tails.n_finite / tails.total
    if tail <= unusable or tails.n_finite < 2:
        return side * math.inf
    z = z_beyond((tail - unusable) / (1.0 - unusable))
    return evidence.estimate - evidence.bias + side * z * evidence.standard_error


def studentized(evidence: Evidence, tail: float, side: Side) -> float:
    return _step(evidence, -evidence.pivots.tails.cut(tail, opposite(side)), side)


def symmetric(evidence: Evidence, tail: float, side: Side) -> float:
    """Studentized, with one critical value for both sides."""
    if tail == 0.5:
        return evidence.estimate
    size = evidence.pivot_sizes.cut(2.0 * min(tail, 1.0 - tail), 1)
    if tail > 0.5 and math.isinf(size):
        return evidence.estimate
    return _step(evidence, side * math.copysign(size, 0.5 - tail), side)


def guarded(evidence: Evidence, tail: float, side: Side) -> float:
    """Studentized, but no closer to the estimate than a second, steadier limit.

    A small sample that happens to lack one of its population's tails makes the resamples too
    confident on that side. That only ever hides spread, so spread's lower limit needs no guard.
    """
    limit, theory = studentized(evidence, tail, side), evidence.term.normal_theory
    if isinstance(evidence.term, ModelTerm):
        guard = models.guard(evidence, tail, side)
    elif theory == "t":
        guard = classical.scaled_student(evidence, tail, side)
    elif theory == "chi-square":
        guard = classical.chi_square(evidence, tail, side) if side > 0 else limit
    else:
        guard = evidence.moved_to_estimate(
            evidence.tails.cut(expanded_bca(evidence, tail, side), side)
        )
    return side * max(side * limit, side * guard)


def expanded_t(evidence: Evidence, tail: float, side: Side) -> float:
    """Expanded, but no closer to the estimate than Student's t.

    Resamples of few units end at the most extreme unit, however high the level. The error is read
    from the middle replicates, since a ratio's outer ones can be wild.
    """
    limit = evidence.tails.cut(expanded(evidence, tail, side), side)
    scale = SCALES[evidence.term.scale]
    with np.errstate(all="ignore"):
        low, high = scale.forward(np.array([evidence.tails.cut(_ONE_ERROR, s) for s in SIDES]))
        distance = side * t_beyond(tail, evidence.degrees) * evidence.narrowness * (high - low) / 2
        student = float(scale.step(evidence.estimate, distance))
    return student if side * student > side * limit and np.isfinite(distance) else limit


@np.errstate(all="ignore")
def _step(evidence: Evidence, pivot: float, side: Side) -> float:
    error = evidence.pivots.standard_error
    if evidence.tails.is_constant or error == 0.0:
        return evidence.estimate
    if not math.isfinite(error):
        return side * math.inf
    return float(SCALES[evidence.term.scale].step(evidence.estimate, pivot * error))
