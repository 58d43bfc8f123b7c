"""Where the preferred method cannot work: what is used in its place, and why."""

import math
from collections.abc import Sequence

import numpy as np

from bootjack.auto import models
from bootjack.auto.choice import FEWEST_ROWS
from bootjack.auto.far_tails import reaching_far
from bootjack.contracts import Population
from bootjack.errors import StatisticError
from bootjack.inference.evidence import Evidence
from bootjack.inference.findings import PILE
from bootjack.inference.methods import METHODS
from bootjack.inference.percentiles import expanded
from bootjack.inference.tails import SIDES, Side, opposite
from bootjack.modelling import ModelTerm
from bootjack.sample import Sample
from bootjack.statistics.joint import apart, fewest_units
from bootjack.terms import Finding

Choice = tuple[str, list[Finding]]


def confirm(preferred: str, evidence: Evidence, populations: Sequence[Population]) -> Choice:
    """The method to use, and the reason if that is not the usual one."""
    samples = [population.sample for population in populations]
    return (
        _without_resamples(preferred, evidence)
        or _no_interval(evidence, apart(samples))
        or _unrepaired_model(preferred, evidence)
        or _repaired(preferred, evidence, samples)
        or (preferred, [])
    )


def _without_resamples(preferred: str, evidence: Evidence) -> Choice | None:
    quantile = evidence.term.quantile
    if preferred == "binomial" and not evidence.source.design.is_simple:
        return _changed(
            preferred,
            "All rows are alike, so the limit is the exact binomial one for an effective sample "
            f"size of {evidence.term.trials:,}.",
        )
    if preferred == "binomial":
        what = "count" if evidence.term.is_count else "proportion"
        return _changed(preferred, f"A {what} gets the exact binomial interval.")
    if preferred == "combined" and math.isfinite(evidence.estimate):
        return _changed(preferred, "The limits are combined from each arm's, without resampling.")
    if preferred == "order-statistic" and quantile and quantile.values[0] < quantile.values[-1]:
        if evidence.source.population.kind == "rows":
            return preferred, []
        return _changed(preferred, "This scheme cannot bound so extreme a quantile.")
    return None


def _no_interval(evidence: Evidence, samples: Sequence[Sample]) -> Choice | None:
    """No resample holds what the sample lacks, so some samples say nothing about the error."""
    if not math.isfinite(evidence.estimate) or evidence.tails.is_constant or evidence.is_outside:
        return "none", []
    if evidence.term.denominator_may_vanish:
        return _refused(
            "zero-denominator",
            "The denominator is within two standard errors of 0, so the ratio has no limits.",
            "Use a difference instead.",
        )
    if len(samples) > 1 and any(sample.is_constant for sample in samples):
        return _refused(
            "constant",
            "One of the samples is constant, and constant data say nothing about spread.",
            "Collect more rows. If its value is known exactly, bootstrap the other on its own.",
        )
    if evidence.term.is_association and len(samples) == 1 and _has_an_empty_cell(samples[0]):
        return _refused(
            "empty-cell",
            "Both columns take two values, and one of the four combinations never occurs.",
            "Compare the two proportions with `compare`.",
        )
    return None


def _has_an_empty_cell(sample: Sample) -> bool:
    x, y = (values for values in sample.numbers if values is not None)
    if any(np.unique(v[:64]).size > 2 or np.unique(v).size > 2 for v in (x, y)):
        return False
    return np.unique(2 * (x == x[0]) + (y == y[0])).size < 4


def _unrepaired_model(preferred: str, evidence: Evidence) -> Choice | None:
    if isinstance(evidence.term, ModelTerm) and preferred in ("none", "sandwich"):
        return preferred, models.reasons(evidence.term, preferred)
    return None


def _repaired(preferred: str, evidence: Evidence, samples: Sequence[Sample]) -> Choice | None:
    population, term, tails = evidence.source.population, evidence.term, evidence.tails
    kind = population.kind
    has_design = not evidence.source.design.is_simple
    is_unknown = evidence.source.estimator.is_function or (term.robust and has_design)
    may_be_capped = is_unknown and kind in ("rows", "blocks")
    if may_be_capped and any(_is_capped(evidence, side, samples) for side in SIDES):
        return "boundary", []
    if kind == "subsamples" and preferred == "percentile" and abs(tails.share_below - 0.5) > 0.2:
        return "basic", []  # errors have one sign, as for a maximum, and must be turned round
    if kind == "model" and tails.distinct < 20:
        return _changed("expanded", "The replicates move in steps, so they are not studentized.")
    if (n := fewest_units(samples)) < FEWEST_ROWS and kind not in ("model", "subsamples", "blocks"):
        return preferred, [_few_rows(n, evidence.source.design.is_clustered, preferred)]
    if tails.n_infinite:
        return _changed("percentile", "Only the percentile interval can use infinite replicates.")
    if tails.failed >= 0.01 * tails.total:
        return _changed("expanded", "Replicates failed, so the expanded interval is used.")
    if "errors" in METHODS[preferred].needs and not _has_usable_errors(evidence):
        fallback = _without_errors(evidence)
        return _changed(fallback, f"Standard errors failed, so the {fallback} interval is used.")
    if preferred.startswith("expanded") and _failures_fill_a_tail(evidence):
        return _changed("scaled-t", "A few replicates failed, so Student's t is used.")
    return None


def _without_errors(evidence: Evidence) -> str:
    if isinstance(evidence.term, ModelTerm):
        return reaching_far("expanded", evidence.source, evidence.index)
    return "basic" if "jackknife" in evidence.source.population.refusals else "expanded-bca"


def _failures_fill_a_tail(evidence: Evidence) -> bool:
    """With few units, expanded limits lie so far out that the rarest failures would open them."""
    tails = evidence.tails
    return tails.failed > 0 and tails.failed >= 0.5 * expanded(evidence, 0.025, 1) * tails.total


def _is_capped(evidence: Evidence, side: Side, samples: Sequence[Sample]) -> bool:
    """Whether the statistic is held back by the most extreme rows, as a maximum is."""
    pile = evidence.tails.pile(side)
    if pile < PILE or pile <= 2 * evidence.tails.pile(opposite(side)):
        return False
    end = evidence.tails.end(side)
    for values in (v for sample in samples for v in sample.numbers if v is not None):
        # A median of tied values also reaches the data's end, and is not held back by it.
        is_alone = end == evidence.estimate or np.count_nonzero(values == end) == 1
        if side * end == (side * values).max() and is_alone:
            return True
    is_pushed = evidence.n >= FEWEST_ROWS and side * evidence.jackknife.acceleration > 0.05
    return pile >= 0.1 and is_pushed


def _has_usable_errors(evidence: Evidence) -> bool:
    try:
        pivots = evidence.pivots
    except StatisticError:
        return False  # the function fails on a second-level resample
    return 0 < pivots.standard_error < math.inf and pivots.tails.failed < 0.01 * pivots.tails.total


def _changed(method: str, reason: str) -> Choice:
    return method, [Finding("method-changed", reason, "Name a method to choose another.")]


def _refused(code: str, reason: str, remedy: str) -> Choice:
    return "none", [Finding(code, reason, remedy, serious=True)]


def _few_rows(n: int, is_clustered: bool, method: str) -> Finding:
    units = "clusters" if is_clustered else "rows"
    outcome = "there is no interval" if method == "none" else f"{method} assumes normal data"
    return Finding(
        "few-rows",
        f"{n} {units} are too few to resample, so {outcome}.",
        f"Collect at least {FEWEST_ROWS} {units}.",
        serious=True,
    )
