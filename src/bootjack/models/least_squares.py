"""Least squares, whose refits are sums over the units, and its wild bootstrap tests."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.design import Design
from bootjack.core.jit import kernel
from bootjack.core.lazy import lazy, lazy_once
from bootjack.core.resamples import AsWeights, Resamples
from bootjack.models.algebra import add_combination, dots, picked_dots, pieces, solve, unit_totals
from bootjack.models.model import RestrictedTests
from bootjack.models.newton import Solution
from bootjack.models.regression import Regression
from bootjack.schemes.responses import Multiplied, NormalErrors, ResponseSource

_MOST_KEPT = 1 << 23


class LeastSquares(Regression, RestrictedTests):
    """Its coefficients are linear in the responses, and one Newton step reaches any refit."""

    _errors = ("pooled", "own", "normal")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.traits = self._traits(1.0, skips_rows=self._has_sums)
        if self._design.is_clustered and self.whole.disjoint:
            # With a dummy for each cluster, most of them would be absent from every drawn resample.
            has_dummies = len(self._fragile_directions) > self._design.n_units / 2
            self.traits = replace(self.traits, prefers_wild=has_dummies)

    def solve(self, resamples: Resamples) -> Solution:
        if isinstance(resamples, Multiplied):
            return Solution.at(self.solution.coefficients + self._changes(resamples))
        if not (self._has_sums and isinstance(resamples, AsWeights)):
            return self.family.solve(self.batch_of(resamples), self.solution, self.radius)
        gradients, hessians = self._sums.equations(resamples)
        steps, has_full_rank = solve(hessians, gradients)
        steps += self.solution.coefficients
        return Solution(steps, np.zeros(len(steps)), hessians, has_full_rank)

    def _changes(self, resamples: Multiplied) -> Floats:
        if picked := resamples.picks():
            return picked_dots(*picked, self._rooted)
        if resamples.is_pooled:
            return dots(resamples.multipliers(), self._rooted)
        x, multipliers = self.whole.x, resamples.multipliers()
        if self._design.unit_of_rows is not None or x.size <= _MOST_KEPT:
            return dots(multipliers, self._wild.stretched_scores)
        changes, sizes = np.zeros((len(multipliers), len(x))), resamples.source.split.sizes[0]
        for rows in pieces(x.shape[1], len(x)):
            errors = self.weights[rows] * sizes[rows] / self.unit
            changes += dots(multipliers[:, rows], x[:, rows] * errors)
        return changes

    def under_null(self, contrasts: Floats, resamples: Multiplied) -> Floats:
        return self._wild.under_null(contrasts, resamples.multipliers())

    def simulation(self, resamples: Resamples | None) -> ResponseSource:
        return NormalErrors(self, resamples)

    @lazy
    def dispersion(self) -> float:
        """The rows may be fewer than the observations, if they only have the same products."""
        squares = self._residuals()
        squares *= squares
        squares *= self.weights
        return float(squares.sum() / (self.sample.observations - self.rank))

    @lazy
    def _rooted(self) -> Floats:
        """How least squares moves with each row's error, if that has the variance of weight 1."""
        return self.whole.x * np.sqrt(self.weights) if self._is_weighted else self.whole.x

    @lazy_once
    def _wild(self) -> "WildSums":
        return self._wild_sums()

    def _wild_sums(self) -> "WildSums":
        stretch = self.leverage.stretch()
        return WildSums(self.whole.x, self.weights, self._residuals(), stretch, self._design)

    def _residuals(self) -> Floats:
        fitted: Floats = self.whole.predictors(self.solution.coefficients)[0]
        np.subtract(self.whole.y[0], fitted, out=fitted)
        return fitted


@dataclass(eq=False)
class WildSums:
    """The wild bootstrap from sums over each unit, so that no row is visited again."""

    x: Floats
    """Orthonormal under the weights, so that a sum of scores is a change of the coefficients."""
    weights: Floats
    residuals: Floats
    stretch: Floats
    design: Design
    overlaps: Callable[[Floats, Floats], Floats] | None = None
    """As `Absorbed._overlaps`, if fixed effects are refitted too."""
    spared: Floats | None = None
    """The share of each unit's variance that they then leave."""
    _kept: dict[bytes, "_Test"] = field(default_factory=dict)

    def under_null(self, contrasts: Floats, multipliers: Floats) -> Floats:
        """Five numbers for each contrast and resample, from which its t under any null follows.

        With the null d below the estimate, the restricted residuals are the residuals plus d times
        a fixed vector. So t = (a + b d) / sqrt(c + 2 e d + f d^2), as in Roodman and others (2019).
        Here d is in standard errors, and the sample's own t is d.
        """
        out = np.empty((5, len(contrasts), len(multipliers)))
        changes = -(
            multipliers.astype(float) if self._by_units else dots(multipliers, self._scores)
        )
        for term, contrast in enumerate(contrasts):
            if (test := self._kept.get(key := contrast.tobytes())) is None:
                test = self._test(contrast / np.abs(contrast).max())
                if (len(self._kept) + 1) * test.pulls.size <= _MOST_KEPT:
                    self._kept[key] = test
            tilted = changes if self._by_units else -dots(multipliers, test.pulls)
            error = float(np.sqrt(np.square(test.own) @ self._emphasis))
            _fill_ratios(multipliers, changes, tilted, *test, self._emphasis, error, out, term)
        return out

    @property
    def _by_units(self) -> bool:
        """Whether a refit is followed from unit to unit, and not by way of the coefficients."""
        return self.overlaps is not None or self.design.n_units <= len(self.x)

    def _test(self, direction: Floats) -> "_Test":
        direction = direction / np.linalg.norm(direction)
        covariate = direction @ self.x
        pulls = self._totals(covariate)  # each unit's Hessian times the direction
        own, slope = direction @ self._scores, direction @ pulls
        if not self._by_units:
            return _Test(own, slope, pulls, pulls)
        levels, tilts = self._scores.T @ pulls, pulls.T @ pulls
        if self.overlaps:
            levels += self.overlaps(covariate, self.residuals)
            tilts += self.overlaps(covariate, covariate)
        return _Test(own, slope, levels, tilts)

    def _totals(self, values: Floats) -> Floats:
        weighted = (self.weights * values)[None]
        totals: Floats = unit_totals(
            self.x, weighted, self.design.unit_of_rows, self.design.n_units
        )[0]
        return totals

    @lazy_once
    def _scores(self) -> Floats:
        return self._totals(self.residuals)

    @lazy_once
    def stretched_scores(self) -> Floats:
        return self._totals(self.residuals * self.stretch)

    @lazy
    def _emphasis(self) -> Floats:
        """Each unit's weight in the sandwich. For rows it is that of HC3."""
        spared = np.ones(self.design.n_units) if self.spared is None else self.spared
        return 1.0 / spared if self.design.is_clustered else spared * self.stretch**4


class _Test(NamedTuple):
    """Each unit's score for one contrast and its slope in the null, and how a refit moves each."""

    own: Floats
    slope: Floats
    pulls: Floats
    tilts: Floats


@kernel
def _fill_ratios(
    multipliers: Floats,
    changes: Floats,
    tilted: Floats,
    own: Floats,
    slope: Floats,
    pulls: Floats,
    tilts: Floats,
    emphasis: Floats,
    error: float,
    out: Floats,
    term: int,
) -> None:
    level, tilt = np.empty(own.size), np.empty(own.size)
    per_error = 1.0 / error
    for r in range(len(multipliers)):
        a = b = c = e = f = 0.0
        for g in range(own.size):
            level[g], tilt[g] = multipliers[r, g] * own[g], multipliers[r, g] * slope[g]
            a += level[g]
            b += tilt[g]
        add_combination(level, changes, r, pulls, 0)
        add_combination(tilt, tilted, r, tilts, 0)
        for g in range(own.size):
            c += emphasis[g] * level[g] * level[g]
            e += emphasis[g] * level[g] * tilt[g]
            f += emphasis[g] * tilt[g] * tilt[g]
        out[0, term, r], out[1, term, r] = a * per_error, b
        out[2, term, r], out[3, term, r], out[4, term, r] = c * per_error**2, e * per_error, f
