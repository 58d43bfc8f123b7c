"""The method that suits a term, as far as can be told before resampling."""

import numpy as np

from bootjack.auto import models
from bootjack.auto.far_tails import reaching_far
from bootjack.engine.track import Track
from bootjack.inference.methods import is_combinable
from bootjack.lazy import lazy
from bootjack.modelling import ModelTerm
from bootjack.statistics.joint import fewest_units
from bootjack.terms import Quantile, Term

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
        samples = [population.sample for population in track.run.populations]
        self.track, self.n, self.kind = track, fewest_units(samples), track.population.kind
        self.can_nest = sum(sample.n for sample in samples) <= track.most_rows_to_nest
        self.can_studentize = self.n <= LARGE if track.has_errors else self.can_nest

    def choose(self, index: int, term: Term) -> str:
        if isinstance(term, ModelTerm):
            method = models.choose(self.track, term)
        else:
            method = self._for_statistic(index, term)
        return reaching_far(method, self.track, index)

    def _for_statistic(self, index: int, term: Term) -> str:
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
            # Chance makes a contrast of skewed clusters look skewed, which misleads BCa.
            return "scaled-t" if term.arms and self.track.design.is_clustered else "expanded-bca"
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
        parts = [k for k, p in enumerate(track.run.populations) if p.sample.holds_rows] or [0]
        values = np.sort(np.concatenate([track.leave_one_out(part) for part in parts], axis=1))
        with np.errstate(invalid="ignore"):
            steps = (np.diff(values) > 1e-9 * np.ptp(values, axis=1, keepdims=True)).sum(axis=1)
        # Tied rows give tied values, whatever the statistic.
        kinds_of_row = sum(
            population.sample.distinct_rows() for population in track.run.populations
        )
        enough = min(6, values.shape[1] // 2, max(2, kinds_of_row - 2))
        smooth: list[bool] = (steps >= enough).tolist()
        return smooth


def _studentized(term: Term, is_small: bool) -> str:
    if term.scale == "fisher":
        return "symmetric"
    return "guarded" if is_small and not term.robust else "studentized"


def _is_extreme(quantile: Quantile) -> bool:
    """Whether all the data lie on one side of the quantile too often to bound it."""
    return bool(max(quantile.p, 1 - quantile.p) ** quantile.n > 0.025)
