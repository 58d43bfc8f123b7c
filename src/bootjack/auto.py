"""The rule behind ``method="auto"``. It reads the statistic, the scheme and the data.

`prefer` chooses before resampling, so that the right evidence is gathered in one pass. `confirm`
looks at that evidence, and falls back where the preferred method cannot work.
"""

import math
from collections.abc import Sequence

import numpy as np

from bootjack import auto_models
from bootjack.contracts import Finding, Population, Quantile, Term
from bootjack.engine.track import Track
from bootjack.errors import StatisticError
from bootjack.inference.evidence import Evidence
from bootjack.inference.methods import METHODS, is_combinable
from bootjack.inference.tails import SIDES, Side, opposite
from bootjack.lazy import lazy
from bootjack.modelling import ModelTerm

FEWEST_ROWS = 5
"""With fewer, there are too few different resamples to read a tail from."""
GUARDED = {"t": 200, "chi-square": 50, None: 200}
"""The most rows for which the studentized interval is guarded, by the term's normal theory."""
SMOOTHED_NESTED = 100
"""Smoothing steadies the inner standard errors of a median, which pays up to this size."""
LARGE = 10_000
"""Beyond this, BCa is as accurate as the studentized interval, and cheaper."""


def prefer(track: Track) -> list[str]:
    """A method for each term of an estimator."""
    chooser = _Chooser(track)
    return [chooser.choose(k, term) for k, term in enumerate(track.estimator.terms)]


class _Chooser:
    def __init__(self, track: Track) -> None:
        self.track, self.n, self.kind = track, track.design.count, track.population.kind
        rows = sum(population.sample.n for population in track.run.populations)
        self.can_nest = rows <= track.most_rows_to_nest
        self.can_studentize = self.n <= LARGE if track.has_errors else self.can_nest

    def choose(self, index: int, term: Term) -> str:
        if isinstance(term, ModelTerm):
            return auto_models.choose(self.track, term)
        if term.successes is not None:
            return "binomial"
        if is_combinable(term) and self._needs_own_limits(term):
            return "combined"
        if self.kind == "blocks":
            is_steady = self.track.has_errors or term.has_steady_error
            return _studentized(term, True) if self.can_studentize and is_steady else "expanded"
        if self.kind == "model":
            return "studentized" if self.can_studentize else "basic"
        if self.kind == "subsamples":
            return "studentized" if self.track.has_errors else "percentile"
        if term.quantile and (self.kind == "rows" or _is_extreme(term.quantile)):
            return "order-statistic"
        if self.n < FEWEST_ROWS:
            return term.normal_theory or "none"
        if self.kind == "weights":
            # The posterior of a spread is far too sure that the sample has shown the tails.
            is_spread = term.scale == "log" and self.track.has_errors
            return "guarded" if is_spread else "expanded"
        if self.n > LARGE:
            return "bca"
        if self.track.design.stratum_counts.mean() < FEWEST_ROWS:
            # Resamples of small strata have no spread to studentize with, and short tails.
            return (
                "scaled-t" if self.track.degrees[index] < 10 and not term.robust else "expanded-bca"
            )
        # A few rows in one class leave replicates that cannot reach far enough from a bound.
        if term.robust and term.scale in ("logit", "fisher") and self.track.degrees[index] <= 30:
            return "scaled-t"
        if not self.track.has_errors and not self._smooth_terms[index]:
            if self.kind == "smoothed" and term.has_steady_error and self.n <= SMOOTHED_NESTED:
                return "studentized"
            # The replicates of a statistic that is built on a few ranks are spread widely enough.
            return "bca" if term.robust else "expanded-bca"
        if not term.has_steady_error:
            return "expanded"
        if not self.can_studentize:
            return "expanded-bca"
        # A difference of two skewed arms can look skewed either way, at any size.
        return _studentized(term, bool(term.arms) or self.n <= GUARDED[term.normal_theory])

    def _needs_own_limits(self, term: Term) -> bool:
        arms = term.arms.terms if term.arms else None
        if arms and all(arm.successes is not None for arm in arms):
            return True
        return self.kind != "model" and any(
            a.quantile and _is_extreme(a.quantile) for a in arms or ()
        )

    @lazy
    def _smooth_terms(self) -> list[bool]:
        """Leaving a row out moves a median and its kin to one of a few values only.

        The standard errors of such statistics are too noisy to studentize with.
        """
        track = self.track
        if self.n > 500 and (not self.can_nest or track.estimator.is_function):
            return [True] * len(track.estimator.terms)
        parts = range(len(track.run.populations))
        values = np.sort(np.concatenate([track.leave_one_out(part) for part in parts], axis=1))
        with np.errstate(invalid="ignore"):
            steps = (np.diff(values) > 1e-9 * np.ptp(values, axis=1, keepdims=True)).sum(axis=1)
        smooth: list[bool] = (steps >= min(6, values.shape[1] // 2)).tolist()
        return smooth


def _studentized(term: Term, is_small: bool) -> str:
    if term.scale == "fisher":
        return "symmetric"
    return "guarded" if is_small and not term.robust else "studentized"


def _is_extreme(quantile: Quantile) -> bool:
    """Whether all the data lie on one side of the quantile too often to bound it."""
    return bool(max(quantile.p, 1 - quantile.p) ** quantile.n > 0.025)


def confirm(
    preferred: str, evidence: Evidence, populations: Sequence[Population]
) -> tuple[str, list[Finding]]:
    """The method to use, and the reason if that is not the usual one."""
    kind, quantile = populations[0].kind, evidence.term.quantile
    if preferred == "binomial":
        return preferred, _note("A proportion gets the exact binomial interval.")
    if preferred == "combined" and math.isfinite(evidence.estimate):
        return preferred, _note(
            "The limits are combined from those of each arm, without resampling."
        )
    if preferred == "order-statistic" and quantile and quantile.values[0] < quantile.values[-1]:
        reason = "This scheme cannot bound so extreme a quantile, so order statistics are used."
        return preferred, [] if kind == "rows" else _note(reason)
    if not math.isfinite(evidence.estimate) or evidence.is_constant or evidence.is_outside:
        return "none", []
    if evidence.term.denominator_may_vanish:
        message = "The denominator is within two standard errors of 0, so the ratio has no limits."
        return "none", [Finding("zero-denominator", message, "Use a difference instead.", True)]
    if isinstance(evidence.term, ModelTerm) and preferred in ("none", "sandwich"):
        return preferred, auto_models.reasons(evidence.term, preferred)
    has_design = not evidence.source.design.is_simple
    is_unknown = evidence.source.estimator.is_function or (evidence.term.robust and has_design)
    if (
        is_unknown
        and kind in ("rows", "blocks")
        and any(_is_capped(evidence, s, populations) for s in SIDES)
    ):
        return "boundary", []
    if kind == "subsamples" and preferred == "percentile" and abs(evidence.share_below - 0.5) > 0.2:
        return "basic", []  # errors have one sign, as for a maximum, and must be turned round
    if kind == "model" and evidence.distinct < 20:
        return "expanded", _note("The replicates move in steps, so they are not studentized.")
    if evidence.n < FEWEST_ROWS and kind not in ("model", "subsamples", "blocks"):
        return preferred, [_few_rows(evidence, preferred)]
    tails = evidence.tails
    if tails.finite.size < tails.values.size:
        return "percentile", _note("Only the percentile interval can use infinite replicates.")
    if tails.failed >= 0.01 * tails.total:
        return "expanded", _note("Replicates failed, so the expanded percentile interval is used.")
    if "errors" in METHODS[preferred].needs and not _has_usable_errors(evidence):
        fallback = "basic" if "jackknife" in populations[0].refusals else "expanded-bca"
        fallback = "expanded" if isinstance(evidence.term, ModelTerm) else fallback
        return fallback, _note(f"Standard errors failed, so the {fallback} interval is used.")
    return preferred, []


def _is_capped(evidence: Evidence, side: Side, populations: Sequence[Population]) -> bool:
    """Whether the statistic is held back by the most extreme rows, as a maximum is."""
    pile = evidence.pile(side)
    if pile < 0.1 or pile <= evidence.pile(opposite(side)):
        return False
    end = float(evidence.tails.values[::-side][0])
    columns = [values for p in populations for values in p.sample.numbers if values is not None]
    if end == evidence.estimate and any(side * end == (side * c).max() for c in columns):
        return True
    return evidence.n >= FEWEST_ROWS and side * evidence.jackknife.acceleration > 0.05


def _has_usable_errors(evidence: Evidence) -> bool:
    try:
        pivots = evidence.pivots
    except StatisticError:
        return False  # the function fails on a second-level resample
    return 0 < pivots.standard_error < math.inf and bool(np.isnan(pivots.values).mean() < 0.01)


def _note(message: str) -> list[Finding]:
    return [Finding("method-changed", message, "Name a method to choose another.")]


def _few_rows(evidence: Evidence, method: str) -> Finding:
    n, units = evidence.n, "clusters" if evidence.source.design.is_clustered else "rows"
    outcome = "there is no interval" if method == "none" else f"{method} assumes normal data"
    return Finding(
        "few-rows",
        f"{n} {units} are too few to resample, so {outcome}.",
        f"Collect at least {FEWEST_ROWS} {units}.",
        serious=True,
    )
