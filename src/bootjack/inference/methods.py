"""The table of interval methods.

A method is one function: the limit on one side that misses the truth with probability `tail`.
Two-sided and one-sided intervals and p-values all come from it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from bootjack.contracts import Need, Population
from bootjack.errors import InputError
from bootjack.inference import classical, models, percentiles, pivots
from bootjack.inference.evidence import Evidence
from bootjack.inference.tails import Side, opposite
from bootjack.modelling import ModelTerm
from bootjack.terms import Term

Limit: TypeAlias = Callable[[Evidence, float, Side], float]


@dataclass(frozen=True)
class Method:
    unbounded_limit: Limit
    needs: tuple[Need, ...] = ("tails",)
    adjusted_tail: Limit | None = None
    stays_in_range: bool = True
    only_for: tuple[str, Callable[[Term], bool]] | None = None

    def resamples_read(self, evidence: Evidence) -> int | None:
        """How many resamples its tails are read from, if any."""
        if "errors" in self.needs:
            return evidence.pivots.tails.total
        if "ranks" in self.needs:
            return evidence.inner_shares[1].total
        return evidence.tails.total if "tails" in self.needs else None

    def limit(self, evidence: Evidence, tail: float, side: Side) -> float:
        if not math.isfinite(evidence.estimate):
            return side * math.inf
        limit = self.unbounded_limit(evidence, tail, side)
        return evidence.bound(limit) if self.stays_in_range else limit


def _from_replicates(adjust: Limit, *needs: Need, corrects_bias: bool = False) -> Method:
    def limit(evidence: Evidence, tail: float, side: Side) -> float:
        replicate = evidence.tails.cut(adjust(evidence, tail, side), side)
        return evidence.moved_to_estimate(replicate) if corrects_bias else replicate

    return Method(limit, ("tails", *needs), adjust)


def _boundary(evidence: Evidence, tail: float, side: Side) -> float:
    """Open on the side where the replicates pile up, since the truth may lie past them all."""
    if evidence.tails.pile(side) >= evidence.tails.pile(opposite(side)):
        return side * math.inf
    return evidence.tails.cut(percentiles.expanded(evidence, tail, side), side)


def is_combinable(term: Term) -> bool:
    arms = term.arms.terms if term.arms else None
    return arms is not None and all(t.successes is not None or t.quantile for t in arms)


METHODS: dict[str, Method] = {
    "percentile": _from_replicates(percentiles.percentile),
    "basic": Method(pivots.basic, stays_in_range=False),
    "normal": Method(pivots.normal, (), stays_in_range=False),
    "bc": _from_replicates(percentiles.bc, corrects_bias=True),
    "bca": _from_replicates(percentiles.bca, "jackknife", corrects_bias=True),
    "expanded": _from_replicates(percentiles.expanded),
    "expanded-bca": _from_replicates(percentiles.expanded_bca, "jackknife", corrects_bias=True),
    "expanded-t": Method(pivots.expanded_t),
    "studentized": Method(pivots.studentized, ("tails", "errors")),
    "symmetric": Method(pivots.symmetric, ("tails", "errors")),
    "guarded": Method(pivots.guarded, ("tails", "errors")),
    "double": _from_replicates(percentiles.double, "ranks"),
    "boundary": Method(_boundary),
    "t": Method(classical.student, ()),
    "scaled-t": Method(classical.scaled_student, ()),
    "chi-square": Method(
        classical.chi_square,
        (),
        only_for=("the variance and the sd", lambda term: term.normal_theory == "chi-square"),
    ),
    "binomial": Method(
        classical.binomial,
        (),
        only_for=("proportions", lambda term: term.successes is not None),
    ),
    "order-statistic": Method(
        classical.order_statistic,
        (),
        only_for=("built-in quantiles", lambda term: term.quantile is not None),
    ),
    "combined": Method(
        classical.combined,
        (),
        only_for=("proportions or quantiles of two independent arms", is_combinable),
    ),
    "sandwich": Method(
        models.sandwich,
        (),
        only_for=("models", lambda term: isinstance(term, ModelTerm)),
    ),
    "inverted": Method(
        models.inverted,
        only_for=(
            "linear terms under the Wild scheme, with the null imposed",
            lambda term: isinstance(term, ModelTerm) and term.imposes_null,
        ),
    ),
    "none": Method(lambda evidence, tail, side: side * math.inf, (), stays_in_range=False),
}


def method_name(typed: object) -> str:
    name = str(typed).strip().lower().replace("_", "-")
    if typed is None or (name != "auto" and name not in METHODS):
        raise InputError(f"There is no method {typed!r}. Use auto, {', '.join(METHODS)}.")
    return name


def require_valid(name: str, term: Term, population: Population) -> None:
    for need in METHODS[name].needs:
        if need in population.refusals:
            raise InputError(
                f"The {name} interval is not valid here: {population.refusals[need]}. "
                "Use method='auto'."
            )
    only_for = METHODS[name].only_for
    if only_for and not only_for[1](term):
        is_for_models = name in ("sandwich", "inverted")
        design = "" if is_for_models else ", with independent rows of equal weight"
        raise InputError(
            f"The {name} interval is only for {only_for[0]}{design}. "
            f"It is not valid for {term.name!r} here, so use method='auto'."
        )
