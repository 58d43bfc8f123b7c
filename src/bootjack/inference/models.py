"""Limits for the terms of a fitted model."""

import math

from bootjack.inference.evidence import Evidence
from bootjack.inference.percentiles import expanded, t_beyond
from bootjack.inference.tails import Side
from bootjack.modelling import ModelTerm


def sandwich(evidence: Evidence, tail: float, side: Side) -> float:
    """Student's t with the sandwich standard error, and the term's own degrees of freedom."""
    term = evidence.term
    assert isinstance(term, ModelTerm)
    if not term.degrees or not math.isfinite(evidence.plain_error):
        return side * math.inf
    return evidence.stepped(
        side * t_beyond(tail, min(term.degrees, evidence.degrees)) * evidence.plain_error
    )


def guard(evidence: Evidence, tail: float, side: Side) -> float:
    """The steadier limit, which a studentized one may not fall short of."""
    if evidence.term.normal_theory:
        return sandwich(evidence, tail, side)
    return evidence.tails.cut(expanded(evidence, tail, side), side)


def inverted(evidence: Evidence, tail: float, side: Side) -> float:
    """The farthest value that a symmetric test, with that value imposed, does not reject."""
    errors = evidence.source.formula_error
    if tail == 0.5 or errors is None:
        return evidence.estimate
    size = evidence.null_tests.critical_distance(
        2.0 * min(tail, 1.0 - tail), -side * math.copysign(1.0, 0.5 - tail)
    )
    if math.isinf(size):
        return side * math.inf if tail < 0.5 else evidence.estimate
    return evidence.stepped(side * math.copysign(size, 0.5 - tail) * errors[evidence.index])
