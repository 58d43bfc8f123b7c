"""The terms of a fitted model, their own limits, and the rules that choose among them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bootjack.core.errors import Finding
from bootjack.core.messages import number
from bootjack.inference.evidence import Evidence
from bootjack.inference.limits import Pivot, Wald, Wider, t_beyond
from bootjack.inference.method import Account
from bootjack.inference.methods import (
    EXPANDED,
    FLOORED,
    LEAST_ERROR,
    STUDENTIZED,
    with_error,
    with_scale,
)
from bootjack.inference.replicates import Side
from bootjack.inference.rules import FEWEST_UNITS, Case, Outcome, Rule, changed, without_errors
from bootjack.inference.terms import Limit, Term, Textbook

MANY_DEGREES = 2000
"""With more, standard errors for each replicate are not worth their cost."""
_FEW_DEGREES = 50
"""With fewer, replicates end too soon for high levels and small p-values."""

SINGLE_UNIT = Finding(
    "single-unit",
    "This estimate rests on a single row or cluster, so the data cannot show how far off it may "
    "be.",
    "Merge that level with another. The other terms are not affected.",
    serious=True,
)


@dataclass(frozen=True, eq=False)
class ModelTerm(Term):
    """A parameter of a model, or a function of its parameters."""

    textbook: Textbook | None = None
    """Its result sets it beside the model's own interval instead."""
    is_linear: bool = True
    """Whether, on its scale, it is linear in the parameters."""
    is_costly: bool = False
    """Whether the model is so wide that a standard error in each resample would take too long."""
    lacks_tests: bool = False
    """Whether its scheme would impose a null, and its model cannot."""
    is_biased: bool = False
    """Whether its bias is a fair part of its standard error. Percentiles would double that."""
    is_product: bool = False
    """Of two estimates. It is then least variable near 0, so a symmetric limit loses its power."""


def own_limits(
    degrees: float, trusts_information: bool, imposes_null: bool, lacks_tests: bool
) -> dict[str, Limit]:
    sandwich = _Sandwich(partial(_sandwich, degrees=degrees), trusts_information=trusts_information)
    pivot = Pivot(floor=LEAST_ERROR)
    if trusts_information:
        guarded = _Guarded(pivot, sandwich, "the farther of the model's Wald limit")
    elif lacks_tests:
        both = (
            "the farthest of Student's t limit with a sandwich standard error, the expanded "
            "percentile limit"
        )
        guarded = _Guarded(pivot, Wider(EXPANDED, sandwich), both)
    else:
        alone = "the farther of the expanded percentile bootstrap limit (Hesterberg 2015)"
        guarded = _Guarded(pivot, EXPANDED, alone)
    limits: dict[str, Limit] = {"sandwich": sandwich, "guarded": guarded}
    return limits | ({"inverted": _Inverted()} if imposes_null else {})


def _sandwich(evidence: Evidence, tail: float, degrees: float) -> float:
    if not degrees or not math.isfinite(evidence.plain_error):
        return math.inf
    return t_beyond(tail, min(degrees, evidence.degrees)) * evidence.plain_error


@dataclass(frozen=True)
class _Sandwich(Wald):
    trusts_information: bool = False

    def account(self, how: str, evidence: Evidence) -> Account:
        how = with_scale(how, evidence).how
        if evidence.plain_error != evidence.formula_error:
            return with_error(how, evidence)
        if evidence.design.crossed:
            error = (
                "the largest of the two-way and the two one-way cluster jackknife standard errors "
                "(MacKinnon, Nielsen and Webb 2024, after Cameron, Gelbach and Miller 2011). The "
                "rules that combined their degrees of freedom, and that found each deletion in one "
                "step without refitting any absorbed effects, are bootjack's own"
            )
        elif self.trusts_information:
            error = "the model's own standard error"
        elif evidence.design.is_clustered:
            error = "a cluster-robust sandwich standard error (Liang and Zeger 1986)"
        else:
            error = "a heteroscedasticity-consistent standard error (MacKinnon and White 1985)"
        return Account(f"{how}, with {error}", is_resampled=False)


@dataclass(frozen=True)
class _Guarded(Wider):
    words: str
    """For the guard."""

    def account(self, how: str, evidence: Evidence) -> Account:
        how = f"by taking each limit as {self.words} and {STUDENTIZED}"
        return with_scale(how, evidence)._replace(remarks=(f"{FLOORED}.",))


class _Inverted(Limit):
    """The farthest value that a symmetric test, with that value imposed, does not reject."""

    needs = frozenset({"tails", "formula", "nulls"})

    def __call__(self, evidence: Evidence, tail: float, side: Side) -> float:
        if tail == 0.5 or evidence.formula_error is None:
            return evidence.estimate
        size = evidence.null_tests.critical_distance(
            2.0 * min(tail, 1.0 - tail), -side * math.copysign(1.0, 0.5 - tail)
        )
        if math.isinf(size):
            return side * math.inf if tail < 0.5 else evidence.estimate
        return evidence.stepped(side * math.copysign(size, 0.5 - tail) * evidence.formula_error)


def _term(case: Case) -> ModelTerm:
    assert isinstance(case.term, ModelTerm)
    return case.term


def _student_note(case: Case) -> Finding | None:
    if (degrees := case.term.degrees) >= 10:
        return None
    return changed(
        "This estimate rests on few rows or clusters, so resamples would understate its "
        "uncertainty. Student's t with " + number(degrees, ".3g") + " degrees of freedom is used."
    )


def _unless_short(
    name: str, method: str, fewest: float, when: Callable[[Case], object] = lambda case: True
) -> tuple[Rule[Case], ...]:
    """With fewer degrees, such resamples cannot show how uncertain a standard error is."""
    return (
        Rule(name, "sandwich", lambda c: when(c) and c.term.degrees < fewest, _student_note, True),
        *(_expanded(name, when) if method == "expanded" else [Rule(name, method, when)]),
    )


def _expanded(name: str, when: Callable[[Case], object]) -> tuple[Rule[Case], ...]:
    return (
        Rule(name, "expanded-t", lambda c: when(c) and c.term.degrees < _FEW_DEGREES),
        Rule(name, "expanded", when),
    )


def _can_invert(case: Case) -> bool:
    term = _term(case)
    return "inverted" in term.limits and term.degrees <= MANY_DEGREES and not term.is_costly


# The simulations behind these tables are those of benchmarks/model_coverage.py.
_SINGLE = Rule[Case]("one unit", "none", lambda c: not c.term.degrees, lambda c: SINGLE_UNIT, True)
_TOO_FEW: tuple[Rule[Case], ...] = (
    _SINGLE,
    Rule("too few units", "sandwich", lambda c: c.n < FEWEST_UNITS, _student_note, True),
)
_CURVED: tuple[Rule[Case], ...] = (
    Rule("a product", "expanded", lambda c: _term(c).is_product and c.term.degrees >= 5),
    *_expanded("not linear", lambda c: not _term(c).is_linear),
)
_FIRST = (*_TOO_FEW, *_CURVED)
_NEXT: tuple[Rule[Case], ...] = (
    # The replicates of a quantile regression are spread widely enough.
    *_unless_short(
        "a quantile", "percentile", 6, lambda c: c.term.robust and not c.design.is_clustered
    ),
    Rule(
        "a wide model with a link",
        "sandwich",
        lambda c: _term(c).is_costly and _term(c).is_biased,
        _student_note,
        True,
    ),
    *_unless_short("a wide model", "expanded", _FEW_DEGREES, lambda c: _term(c).is_costly),
    *_expanded("costly errors", lambda c: c.term.degrees > MANY_DEGREES or not c.has_errors),
)
FOR_ROWS: tuple[Rule[Case], ...] = (
    *_FIRST,
    *_NEXT,
    # Few units give standard errors too noisy to studentize with.
    *_expanded(
        "clusters, blocks or small strata",
        lambda c: c.design.is_clustered or np.diff(c.design.edges).mean() < FEWEST_UNITS,
    ),
    Rule("rows", "guarded"),
)
FOR_RESPONSES: tuple[Rule[Case], ...] = (*_FIRST, *_NEXT, Rule("new responses", "studentized"))
FOR_WILD: tuple[Rule[Case], ...] = (
    *_TOO_FEW,
    *_unless_short(
        "wild clusters", "inverted", 1.5, lambda c: _can_invert(c) and c.design.is_clustered
    ),
    # The few residuals that decide such a term keep their sizes in every resample.
    Rule("wild on few units", "sandwich", lambda c: c.term.degrees < 4, _student_note, True),
    Rule("wild rows", "inverted", _can_invert),
    *_CURVED,
    *_NEXT,
    Rule("wild with no test to invert", "guarded", lambda c: _term(c).lacks_tests),
    FOR_RESPONSES[-1],
)
FOR_WEIGHTS = (*_FIRST, *_unless_short("Dirichlet weights", "expanded", 100))
FOR_TWO_WAYS = (_SINGLE, Rule[Case]("crossed clusters", "sandwich", is_final=True))
FOR_SUBSAMPLES: tuple[Rule[Case], ...] = (
    _SINGLE,
    Rule("subsamples with standard errors", "studentized", lambda c: c.has_errors),
    Rule("subsamples", "basic"),
)


def _failures_note(case: Outcome) -> Finding:
    tails = case.evidence.tails
    return changed(
        f"{tails.failed / tails.total:.1%} of the resamples give it no estimate. That happens with "
        f"a rare category, or a predictor that separates the outcomes perfectly. So its interval "
        f"is Student's t with "
        + ("a robust (sandwich)" if case.has_errors else "a resampled")
        + " standard error."
    )


def fallbacks(tail: float) -> tuple[Rule[Outcome], ...]:
    """Failures count against each limit. Beyond two fifths of its tail, they widen it too much."""

    def fails_often(case: Outcome) -> bool:
        return case.evidence.tails.failed >= min(0.4 * tail, 0.01) * case.evidence.tails.total

    return (Rule("failed refits", "sandwich", fails_often, _failures_note), *_WITHOUT_ERRORS)


_WITHOUT_ERRORS: tuple[Rule[Outcome], ...] = (
    without_errors("expanded-t", lambda c: c.term.degrees < _FEW_DEGREES),
    without_errors("expanded"),
)
