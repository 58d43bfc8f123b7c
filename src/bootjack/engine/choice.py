"""``method="auto"``, as two ordered tables of rules. The scheme adds rows of its own to each.

The first table is read before resampling, so that the right evidence is gathered in one pass. The
second looks at that evidence, and falls back where the preferred method cannot work.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bootjack.core.errors import Finding, StatisticError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword, number
from bootjack.engine.collector import Collector
from bootjack.inference.evidence import Evidence
from bootjack.inference.exact import Binomial, OrderStatistics, arm_limits
from bootjack.inference.findings import PILE
from bootjack.inference.leaps import POLE, avoids_zero, has_pole, split, split_off
from bootjack.inference.methods import FEW_DEGREES, METHODS
from bootjack.inference.replicates import Side, opposite
from bootjack.inference.rules import FEWEST_UNITS, USUAL, Case, Rule, changed, without_errors
from bootjack.inference.terms import Limit, Term

LARGE = 10_000
"""Beyond this, BCa is as accurate as the studentized interval, and cheaper."""
_MANY = 0.01
"""The share of failures beyond which no correction is trusted."""


class Facts:
    """The `Case` of one term, and after resampling its `Outcome`."""

    preferred: Rule[Case]
    evidence: Evidence

    def __init__(self, collector: Collector, index: int) -> None:
        self.collector, self.index = collector, index
        self.term, self.design = collector.estimator.terms[index], collector.design
        self.n, self.has_errors = collector.fewest_units, collector.has_errors
        may_nest = collector.can_nest and "ranks" not in collector.population.refusals
        self.can_studentize = self.n <= LARGE if self.has_errors else may_nest
        self.wants_errors = collector.standard_error is not None

    @property
    def degrees(self) -> float:
        return float(self.collector.degrees[self.index])

    @property
    def is_smooth(self) -> bool:
        return self.collector.is_smooth(self.index)

    @property
    def is_extreme(self) -> bool:
        return is_an_extreme(self.term)

    @property
    def many_failed(self) -> bool:
        return self.evidence.tails.failed >= _MANY * self.evidence.tails.total

    @lazy
    def leap(self) -> Finding | None:
        return leap_in(self.collector, self.index)

    @property
    def converges(self) -> bool:
        return self.collector.converges(self.index)

    @lazy
    def lacks_errors(self) -> bool:
        if "errors" not in self.limit.needs or self.evidence.tails.n_infinite or self.many_failed:
            return False
        try:
            self.collector.collect({"errors"})
        except StatisticError:
            return True  # the function fails on a second-level resample
        values, errors = self.evidence.studentizable()
        failed = int(np.count_nonzero(np.isnan(values) | np.isnan(errors)))
        return not 0 < self.evidence.own_error < math.inf or failed >= _MANY * values.size

    @lazy
    def limit(self) -> Limit:
        """The preferred one."""
        return METHODS[str(self.preferred.method)].limit_for(self.term)


def is_an_extreme(term: Term) -> bool:
    """Whether it, or that of either arm, is a quantile at the very end of the data."""
    return any(isinstance(a, OrderStatistics) and a.is_extreme for a in arm_limits(term))


def _binomial_note(case: Case) -> Finding | None:
    limit = case.term.limits["binomial"]
    if case.design.is_simple or not isinstance(limit, Binomial):
        return None
    return changed(
        "All rows are alike, so the limit is the exact binomial one for an effective sample size "
        "of " + number(limit.trials) + "."
    )


def _few_units(method: str, when: Callable[[Case], object]) -> Rule[Case]:
    def note(case: Case) -> Finding:
        units = "clusters" if case.design.is_clustered else "rows"
        outcome = "there is no interval" if method == "none" else "the interval assumes normal data"
        message = number(case.n) + f" {units} are too few to resample, so {outcome}."
        other = ", or use " + keyword("method", "t") + " if the estimate is nearly normal"
        remedy = f"Collect at least {FEWEST_UNITS} {units}" + other * (method == "none") + "."
        return Finding("few-rows", message, remedy, True)

    return Rule("too few units", method, lambda c: c.n < FEWEST_UNITS and when(c), note, True)


def _obstacle(case: Case) -> Finding | None:
    """It stops resampled limits only, and a term's own limits allow for it."""
    return case.term.obstacle


def _is_of_few_ranks(case: Case) -> bool:
    return case.term.robust and not case.is_smooth


EXACT: tuple[Rule[Case], ...] = (
    Rule("a function of an exact limit", "transformed", lambda c: "transformed" in c.term.limits),
    Rule("a share", "effective-n", lambda c: "effective-n" in c.term.limits, _obstacle),
    Rule("a median time", "crossing", lambda c: "crossing" in c.term.limits, _obstacle),
    Rule("a sparse table", "jeffreys", lambda c: "jeffreys" in c.term.limits),
    Rule("a proportion", "binomial", lambda c: "binomial" in c.term.limits, _binomial_note),
    Rule(
        "two proportions",
        "combined",
        lambda c: "combined" in c.term.limits and isinstance(arm_limits(c.term)[0], Binomial),
    ),
)
GENERAL: tuple[Rule[Case], ...] = (
    Rule("two extremes", "combined", lambda c: c.term.is_contrast and c.is_extreme),
    Rule(
        "an extreme",
        "order-statistic",
        lambda c: c.is_extreme,
        lambda c: changed("This scheme cannot bound so extreme a quantile."),
    ),
    _few_units("t", lambda c: c.term.is_like_a_mean),
    _few_units("chi-square", lambda c: "chi-square" in c.term.limits),
    _few_units("none", lambda c: True),
    Rule("a large sample", "bca", lambda c: c.n > LARGE),
    # A few rows in one class leave replicates that cannot reach far enough from a bound.
    Rule(
        "bounded ranks of few rows",
        "scaled-t",
        lambda c: c.term.robust and c.term.scale in ("logit", "fisher") and c.degrees <= 30,
    ),
    # The replicates of a statistic that is built on a few ranks are spread widely enough. Those of
    # two such arms tie with the estimate by chance, which BCa mistakes for bias.
    Rule("a few ranks", "bca", lambda c: _is_of_few_ranks(c) and not c.term.is_contrast),
    Rule(
        "two arms' ranks", "percentile", lambda c: _is_of_few_ranks(c) and c.degrees >= FEW_DEGREES
    ),
    *USUAL,
)


def _is_uninformative(facts: Facts) -> bool:
    """No resample holds what the sample lacks, so some samples say nothing about the error."""
    evidence = facts.evidence
    return not math.isfinite(evidence.estimate) or evidence.tails.is_constant or evidence.is_outside


def _has_a_constant_sample(facts: Facts) -> bool:
    samples = facts.collector.samples
    return len(samples) > 1 and any(sample.is_constant for sample in samples)


_CONSTANT_SAMPLE = Finding(
    "constant",
    "One of the samples is constant, and constant data say nothing about spread.",
    "Collect more rows. If its value is known exactly, bootstrap the other on its own.",
    serious=True,
)


def leap_in(collector: Collector, index: int) -> Finding | None:
    """Whether the replicates show a pole or a split, for a term that may have one."""
    evidence = collector.evidence[index]
    term, tails = evidence.term, evidence.tails
    if term.knows_range and not (term.may_leap or collector.estimator.cost.runs_user_code):
        return None
    if has_pole(tails):
        return POLE
    if avoids_zero(tails) and collector.moves_in_steps(index):
        # A single median takes the data's own values, which may leave a gap at 0 by chance.
        columns = (v for s in collector.samples if s.holds_rows for v in s.numbers if v is not None)
        if not any(np.isin(tails.finite, values).mean() > 0.1 for values in columns):
            return POLE
    if not (share := split_off(tails, evidence.estimate)):
        return None
    # So many resamples lack any one row. If it is an outlier, an interval over both parts is right.
    if abs(share - (1.0 - 1.0 / evidence.n) ** evidence.n) < 2.0 / math.sqrt(tails.total):
        collector.collect({"jackknife"})
        if evidence.jackknife.largest_share > 0.8:
            return None
    return split(share)


def _is_capped(facts: Facts) -> bool:
    """Whether the statistic is held back by the most extreme rows, as a maximum is."""
    collector, evidence, tails = facts.collector, facts.evidence, facts.evidence.tails
    is_unknown = (
        collector.estimator.cost.runs_user_code
        or not (facts.term.knows_range and facts.term.follows_data)
        or (facts.term.robust and not facts.design.is_simple)
    )
    if not (is_unknown and collector.population.repeats_rows):
        return False
    side: Side = 1 if tails.pile(1) > tails.pile(-1) else -1
    pile, end = tails.pile(side), tails.end(side)
    if pile < PILE or pile <= 2 * tails.pile(opposite(side)):
        return False
    for values in (v for sample in collector.samples for v in sample.numbers if v is not None):
        # A median of tied values also reaches the data's end, and is not held back by it.
        # Nor is a share of two labels, whose end is one of them by chance.
        is_alone = end == evidence.estimate or (
            np.count_nonzero(values == end) == 1 and np.ptp(values[values != end]) > 0
        )
        if side * end == (side * values).max() and is_alone:
            return True
    if pile < 0.1 or evidence.n < FEWEST_UNITS:
        return False
    collector.collect({"jackknife"})
    return side * evidence.jackknife.acceleration > 0.05


WHATEVER_THE_SCHEME: tuple[Rule[Facts], ...] = (
    Rule(
        "an exact limit",
        None,
        lambda f: f.limit.stands_alone and f.term.is_an_estimate(f.evidence.estimate),
    ),
    Rule("nothing to read", "none", _is_uninformative),
    Rule("an obstacle", "none", lambda f: f.term.obstacle, lambda f: f.term.obstacle),
    Rule("a leap", "none", lambda f: f.leap, lambda f: f.leap),
    Rule("a constant sample", "none", _has_a_constant_sample, lambda f: _CONSTANT_SAMPLE),
    Rule("capped by the data", "boundary", _is_capped),
    Rule("a final rule", None, lambda f: f.preferred.is_final),
)
FAILURES: tuple[Rule[Facts], ...] = (
    Rule(
        "infinite replicates",
        "percentile",
        lambda f: f.evidence.tails.n_infinite,
        lambda f: changed(
            "Some resamples gave an infinite value, which only the percentile interval can use."
        ),
    ),
    Rule(
        "many replicates failed",
        "expanded",
        lambda f: f.many_failed,
        lambda f: changed("Many resamples gave no value, so the expanded interval is used."),
    ),
    without_errors("basic", lambda f: "acceleration" in f.collector.population.refusals),
    without_errors("guarded-bca"),
    Rule("all is well", None),
)


def preferred(collector: Collector) -> list[Rule[Case]]:
    """For each term, the rule that suits it as far as can be told before resampling."""
    table, places = (*EXACT, *collector.scheme.rules, *GENERAL), collector.preferences
    for index in range(len(places), len(collector.estimator.terms)):
        places.append(_first(table, Facts(collector, index)))
    rules = [table[place] for place in places]
    for index, rule in enumerate(rules):
        if rule.method == "expanded" and collector.degrees[index] < FEW_DEGREES:
            rules[index] = replace(rule, method="expanded-t")
    return rules


def confirmed(collector: Collector) -> list[tuple[str, Finding | None]]:
    """For each term, the method to use, and the reason if that is not the usual one."""
    table: Sequence[Rule[Facts]] = (*WHATEVER_THE_SCHEME, *collector.scheme.fallbacks, *FAILURES)
    choices = []
    for index, usual in enumerate(preferred(collector)):
        facts = Facts(collector, index)
        facts.preferred, facts.evidence = usual, collector.evidence[index]
        fallback = table[_first(table, facts)]
        rule = fallback if fallback.method else usual
        choices.append((str(rule.method), rule.note(facts)))
    return choices


def _first(table: Sequence[Rule[Facts]], facts: Facts) -> int:
    return next(place for place, rule in enumerate(table) if rule.when(facts))
