"""Standardised effect sizes between two arms of one column each."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from bootjack.core.arrays import Floats, Weights
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.sample import Sample
from bootjack.inference.terms import Term
from bootjack.statistics.contrasts import (
    CONTRASTS,
    ArmsEstimator,
    Contrast,
    TwoArms,
    require_digits_of,
)
from bootjack.statistics.moments import correlation, mean_and_sd
from bootjack.statistics.quantiles import median
from bootjack.statistics.ranks import OnWeights, WeightedEstimator, ranking_score
from bootjack.statistics.statistic import Estimator, Statistic


class _Effect(TwoArms):
    name: ClassVar[str]

    @abstractmethod
    def estimator(self, samples: Sequence[Sample], arms: Sequence[Sample]) -> Estimator: ...

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        arms = self.arms(samples)
        if any(len(arm.names) > 1 for arm in arms):
            raise InputError(
                f"{self.name} takes one column in each arm. Choose it with "
                + keyword("columns")
                + "."
            )
        return [self.estimator(samples, arms)]


class _CliffsDelta(_Effect):
    name = "cliffs_delta"

    def estimator(self, samples: Sequence[Sample], arms: Sequence[Sample]) -> Estimator:
        require_digits_of(arms)
        scores = np.concatenate([arm.column(0) for arm in arms])
        auc = ranking_score(scores, np.arange(scores.size) < arms[0].n)
        function = partial(_dominance, auc, self.split is not None)
        a, b = (float(median().bind([arm])[0].estimate[0]) for arm in arms)
        term = Term(
            self.name,
            (-1.0, 1.0),
            "fisher",
            robust=True,
            has_steady_error=False,
            is_contrast=True,
            columns={"a": a, "b": b},
        )
        return WeightedEstimator((term,), samples, function)


class _CohensD(_Effect):
    name = "cohens_d"

    def estimator(self, samples: Sequence[Sample], arms: Sequence[Sample]) -> Estimator:
        return _StandardisedDifference(self.name, len(samples) == 1, arms, 1.0)


class _HedgesG(_Effect):
    name = "hedges_g"

    def estimator(self, samples: Sequence[Sample], arms: Sequence[Sample]) -> Estimator:
        factor = self._correction(samples, arms)
        return _StandardisedDifference(self.name, len(samples) == 1, arms, factor)

    def _correction(self, samples: Sequence[Sample], arms: Sequence[Sample]) -> float:
        """What removes the bias of dividing by the pooled sd, for normal data."""
        is_paired = self.split is not None
        designs = [arm.design for arm in arms]
        if any(d.weights is not None or d.draws_clusters for d in designs):
            mean, degrees = _pooled_variance(arms, is_paired, len(samples) == 1)
            return math.sqrt(mean) * _hedges_factor(degrees)
        # The same comes to this, which needs no pass over the rows.
        degrees = sum(arm.observations - 1.0 for arm in arms)
        if is_paired:
            r = correlation().bind(samples)[0].estimate.item()
            degrees = max(degrees / (1.0 + (r * r if math.isfinite(r) else 1.0)), 2.0)
        return _hedges_factor(degrees)


@np.errstate(all="ignore")
def _pooled_variance(
    arms: Sequence[Sample], is_paired: bool, shares_units: bool
) -> tuple[float, float]:
    """Its mean as a share of the true variance, and its degrees of freedom (Satterthwaite 1946).

    Two values have one correlation if they share a row, and another if they share only a cluster.
    """
    parts, rows = [], sum(arm.n - 1.0 for arm in arms)
    for arm in arms:
        design, (mean, sd) = arm.design, mean_and_sd().bind([arm])[0].estimate
        p = design.row_weights(arm.n) / design.row_weights(arm.n).sum()
        gaps = np.nan_to_num((arm.column(0) - mean) / sd)
        size = float(p @ gaps**2) or 1.0
        units = design.unit_of_rows if design.draws_clusters else None
        total = (
            np.asarray if units is None else partial(np.bincount, units, minlength=design.n_units)
        )
        parts.append((p, gaps / math.sqrt(size), total, (arm.n - 1.0) / rows / size))
    expected = variance = 0.0
    for a, b in [(0, 0), (1, 1), *[(0, 1), (1, 0)] * shares_units]:
        (p, x, total_a, share_a), (q, y, total_b, share_b) = parts[a], parts[b]
        wa, wb, shares_rows = total_a(p), total_b(q), a == b or is_paired
        both = p * q if shares_rows else 0.0 * p
        of_rows = float(p @ (x * y)) if shares_rows else 0.0
        pairs = wa @ wb - both.sum()
        products = total_a(p * x) @ total_b(q * y) - (both @ (x * y) if shares_rows else 0.0)
        within = np.clip(products / pairs, -1.0 * (a != b), 1.0) if pairs > 1e-9 * wa @ wb else 0.0
        own = (of_rows - within) * shares_rows
        overall = own * both.sum() + within * wa @ wb
        squares = of_rows**2 * both.sum() + within**2 * pairs
        centring = 2 * own**2 * (both @ p) + within * (wa + wb) @ (
            2 * own * total_a(both) + within * wa * wb
        )
        variance += share_a * share_b * (squares - centring + overall**2)
        expected += share_a * (1.0 - overall) * (a == b)
    return (expected, max(expected**2 / variance, 2.0)) if expected > 0 < variance else (1.0, 2.0)


EFFECTS: dict[str, Callable[[int | None], Statistic]] = {
    effect.name: effect for effect in (_CohensD, _HedgesG, _CliffsDelta)
}


def _dominance(auc: OnWeights, is_paired: bool, *weights: Weights) -> Floats:
    """P(a > b) - P(a < b), which is 2 AUC - 1. Paired arms share their weights."""
    count = max(map(len, weights))
    both = [np.broadcast_to(w, (count, w.shape[1])) for w in weights * (1 + is_paired)]
    return 2.0 * auc(np.concatenate(both, axis=1)) - 1.0


def _hedges_factor(degrees: float) -> float:
    if degrees > 10_000:  # the logarithms below would cancel, and this is as exact
        return 1.0 - 3.0 / (4.0 * degrees - 1.0)
    half = degrees / 2
    return math.exp(math.lgamma(half) - math.lgamma(half - 0.5)) / math.sqrt(half)


class _StandardisedDifference(ArmsEstimator):
    """Cohen's d: the difference of means over the pooled sd. Hedges' g removes its normal bias."""

    def __init__(self, name: str, is_paired: bool, arms: Sequence[Sample], factor: float) -> None:
        degrees = np.array([arm.observations - 1.0 for arm in arms])
        self._shares = np.sqrt(degrees / degrees.sum())
        self._factor = factor
        a, b = (mean_and_sd().bind([arm])[0] for arm in arms)
        super().__init__(is_paired, arms, a, b)
        means = {"a": float(a.estimate[0]), "b": float(b.estimate[0])}
        self.terms = (Term(name, is_like_a_mean=True, is_contrast=True, columns=means),)

    def combine(self, a: Floats, b: Floats) -> Floats:
        pooled = np.hypot(self._shares[0] * a[1:], self._shares[1] * b[1:])
        values: Floats = self._factor * (a[:1] - b[:1]) / pooled
        return values


NAMES = (*CONTRASTS, *EFFECTS)


def contrasts_of(
    statistics: Sequence[Statistic], contrast: str, split: int | None
) -> list[Statistic]:
    if contrast not in NAMES:
        odds = " For an odds ratio, give the statistic odds_ratio the columns of arm and outcome."
        odds *= "odds" in str(contrast)
        raise InputError(f"There is no contrast {contrast!r}. Use {', '.join(NAMES)}.{odds}")
    if contrast in CONTRASTS:
        return [Contrast(split, statistic, contrast) for statistic in statistics]
    if [repr(statistic) for statistic in statistics] != ["mean"]:
        raise InputError(f"{contrast} is an effect size of its own, so leave the statistic out.")
    return [EFFECTS[contrast](split)]
