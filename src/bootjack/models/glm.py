"""Generalised linear models: least squares, counts and gamma responses, and the logit."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bootjack.core.arrays import Flags, Floats, Weights
from bootjack.core.errors import InputError
from bootjack.core.jit import helper, kernel
from bootjack.core.messages import keyword, off_the_page
from bootjack.core.random.words import uniforms
from bootjack.inference.terms import ScaleName
from bootjack.models.algebra import inverses
from bootjack.models.newton import (
    GAMMA,
    LOGISTIC,
    NEGATIVE_BINOMIAL,
    POISSON,
    SQUARES,
    Batch,
    Solution,
    newton,
    series_exp,
)


@dataclass(frozen=True)
class Family:
    """What a family of regressions supplies. The defaults are those of least squares."""

    name: ClassVar[str] = "gaussian"
    code: ClassVar[int] = SQUARES
    link: ClassVar[ScaleName] = "plain"
    support: ClassVar[str] = "real numbers"
    tolerance: ClassVar[float] = np.inf
    """A step of the linear predictor so small that none need follow."""
    has_dispersion: ClassVar[bool] = True
    has_sandwich: ClassVar[bool] = True
    trusts_information: ClassVar[bool] = False
    """Whether the model's own covariance stands in for the sandwich."""
    has_errors: ClassVar[bool] = True
    """Whether a response is its fitted value and an error that could be any row's."""
    why_not_residuals: ClassVar[str] = "it would make responses that the family cannot take"
    is_plain: ClassVar[bool] = True
    """Whether it is fitted by Newton's steps on the data as they are, with no `working` data."""
    reads_blocks: ClassVar[bool] = True
    """Whether a fit holds numbers for only a block of the rows at a time."""
    steps_by_curvature: ClassVar[bool] = True
    """Whether the Hessian of the last step is that of `derivatives`."""

    @property
    def description(self) -> str:
        return self.name.replace("_", " ") + "".join(f" ({v:g})" for v in vars(self).values())

    def regression_of(self, response: str) -> str:
        return f"{self.description} regression of {response}"

    @property
    def quantile(self) -> float | None:
        return None

    def allows(self, y: Floats) -> Flags:
        return np.ones(y.shape, bool)

    def is_extreme(self, y: Floats) -> Flags:
        """The responses that only an infinite linear predictor fits."""
        return np.zeros(y.shape, bool)

    def guess(self, y: Floats) -> tuple[Floats, Floats]:
        """Rough linear predictors, and their curvatures."""
        return y, np.ones(1)

    def solve(self, batch: Batch, start: Solution, radius: float) -> Solution:
        return newton(self, batch, start, radius, None)

    def working(self, batch: Batch, coefficients: Floats, extra: Floats) -> Batch:
        """The data for the next step. It may update `extra` in place."""
        return batch

    def derivatives(self, batch: Batch, solution: Solution) -> tuple[Floats, Floats]:
        """Each row's score, and how fast that falls as its linear predictor rises."""
        return batch.derivatives(self.code, solution.coefficients, solution.extra)

    def information(self, batch: Batch, solution: Solution) -> Floats:
        """Each row's expected curvature."""
        return np.ones((1, 1))

    def dispersion(self, batch: Batch, solution: Solution, weights: Floats) -> Floats:
        """For each resample that keeps its rows. Here it is the variance of a score."""
        scores = self.derivatives(batch, solution)[0]
        p, n = batch.x.shape
        scores *= scores
        scores *= weights
        dispersions: Floats = scores.sum(axis=1) / (n - p)
        return dispersions

    def pooled(
        self, residuals: Floats, fitted: Floats, precisions: Floats, leverages: Floats
    ) -> Floats:
        """Errors of one size and centred, so that the fit is right for responses made of them."""
        free = leverages < 1.0 - 1e-9
        if not free.all():
            residuals, precisions, leverages = residuals[:, free], precisions[free], leverages[free]
        factors = 1.0 - leverages[None]
        np.sqrt(np.divide(precisions, factors, out=factors), out=factors)
        spare = factors if len(residuals) == 1 else np.empty(residuals.shape)
        errors: Floats = np.multiply(residuals, factors, out=spare)
        errors -= self.centre(errors)
        return errors

    def centre(self, errors: Floats) -> Floats:
        means: Floats = errors.mean(axis=1, keepdims=True)
        return means

    def error_sizes(self, fitted: Floats) -> Floats:
        """What a pooled error is multiplied by."""
        return np.ones((1, 1))

    def draw(
        self, mean: Floats, count: int, weights: Floats, dispersion: float, rng: np.random.Generator
    ) -> Floats:
        """Responses: (count, rows). Least squares needs none, as its errors are simply added."""
        raise InputError(
            f"The {self.name} regression assumes no distribution, so there is none to simulate "
            "from. Use the Residual scheme, or " + keyword("scheme", None) + "."
        )


class Unspecified(Family):
    """A way of fitting that assumes no distribution."""

    why_not_residuals = "changing the signs of skewed errors would move the fit"
    is_plain = steps_by_curvature = False


class _Linked(Family):
    link: ClassVar[ScaleName] = "log"
    tolerance = 2e-4  # the error that is left is about its square
    has_dispersion = False
    has_errors = False

    def dispersion(self, batch: Batch, solution: Solution, weights: Floats) -> Floats:
        """The negative binomial's alpha, and otherwise 0: the mean fixes the variance."""
        return solution.extra


class Poisson(_Linked):
    name = "poisson"
    code = POISSON
    support = "counts, which cannot be negative"

    def allows(self, y: Floats) -> Flags:
        return y >= 0

    def is_extreme(self, y: Floats) -> Flags:
        return np.equal(y, 0.0)

    def guess(self, y: Floats) -> tuple[Floats, Floats]:
        mean = y + 0.1 * (y.mean() or 1.0)
        return np.log(mean), mean

    def information(self, batch: Batch, solution: Solution) -> Floats:
        mean = np.exp(batch.predictors(solution.coefficients))
        return mean / (1.0 + solution.extra[:, None] * mean)

    def draw(
        self, mean: Floats, count: int, weights: Floats, dispersion: float, rng: np.random.Generator
    ) -> Floats:
        """A weighted response is the mean of that many counts."""
        if dispersion > 0:
            means = mean * rng.gamma(weights / dispersion, dispersion, (count, mean.size))
            return _poisson(means.ravel(), 1, rng).reshape(means.shape) / weights
        return _poisson(mean * weights, count, rng) / weights


class NegativeBinomial(Poisson):
    """The variance is mean + alpha mean^2, and alpha is fitted by maximum likelihood too."""

    name = "negative_binomial"
    code = NEGATIVE_BINOMIAL
    support = "counts, which are whole and not negative"
    tolerance = 1e-8  # alpha and the coefficients take turns, which converges linearly
    is_plain = reads_blocks = False

    def allows(self, y: Floats) -> Flags:
        return (y >= 0) & np.equal(y, np.floor(y))

    def guess(self, y: Floats) -> tuple[Floats, Floats]:
        eta, mean = super().guess(y)
        return eta, np.minimum(mean, 10.0)

    def working(self, batch: Batch, coefficients: Floats, extra: Floats) -> Batch:
        means = np.exp(np.minimum(batch.predictors(coefficients), 300.0))
        _improve_alpha(batch.y, means, batch.weights, extra)
        return batch


class Gamma(_Linked):
    name = "gamma"
    code = GAMMA
    support = "positive numbers"
    has_dispersion = True
    has_errors = True

    def allows(self, y: Floats) -> Flags:
        return y > 0

    def guess(self, y: Floats) -> tuple[Floats, Floats]:
        return np.log(y + 0.1 * np.median(y)), np.ones(1)

    dispersion = Family.dispersion

    def pooled(
        self, residuals: Floats, fitted: Floats, precisions: Floats, leverages: Floats
    ) -> Floats:
        """Errors multiply the mean, and are stretched as logarithms so that they stay positive."""
        if np.ptp(precisions) > 0:
            raise InputError(
                "Gamma errors of unequal "
                + keyword("weights")
                + " differ in shape, so they cannot be pooled. Use "
                + keyword("scheme", None)
                + "."
            )
        logs = np.log(np.maximum(1.0 + residuals / fitted, 1e-16))
        ratios = np.exp(super().pooled(logs, fitted, np.ones_like(precisions), leverages))
        return (ratios / self.centre(ratios) - 1.0) * float(np.sqrt(precisions[0]))

    def error_sizes(self, fitted: Floats) -> Floats:
        return fitted

    def draw(
        self, mean: Floats, count: int, weights: Floats, dispersion: float, rng: np.random.Generator
    ) -> Floats:
        return mean * rng.gamma(weights / dispersion, dispersion / weights, (count, mean.size))


class Binomial(_Linked):
    name = "binomial"
    code = LOGISTIC
    link = "logit"
    support = "0 and 1" + off_the_page(
        ", or shares of successes with the trials as " + keyword("weights")
    )

    def allows(self, y: Floats) -> Flags:
        return (y >= 0) & (y <= 1)

    def is_extreme(self, y: Floats) -> Flags:
        return np.equal(y, 0.0) | np.equal(y, 1.0)

    def guess(self, y: Floats) -> tuple[Floats, Floats]:
        share = 0.5 * (y + min(max(y.mean(), 1e-6), 1 - 1e-6))
        return np.log(share / (1.0 - share)), np.full(1, 0.25)

    def information(self, batch: Batch, solution: Solution) -> Floats:
        return self.derivatives(batch, solution)[1]

    def draw(
        self, mean: Floats, count: int, weights: Floats, dispersion: float, rng: np.random.Generator
    ) -> Floats:
        if (weights % 1).any():
            raise InputError(
                "To simulate a binomial response, "
                + keyword("weights")
                + " must be whole numbers of trials. Use "
                + keyword("scheme", None)
                + "."
            )
        if (weights == 1).all():
            return (rng.random((count, mean.size)) < mean).astype(np.float64)
        return rng.binomial(weights.astype(np.int64), mean, (count, mean.size)) / weights


class Firth(Binomial):
    """Firth's (1993) penalty adds to each row half its leverage in successes, and in failures."""

    description = "Firth's logistic"
    tolerance = 1e-9  # the leverages lag a step behind, which converges linearly
    is_plain = reads_blocks = steps_by_curvature = False
    trusts_information = True  # separated rows have residuals that say nothing of the variance

    def is_extreme(self, y: Floats) -> Flags:
        return np.zeros(y.shape, bool)

    def working(self, batch: Batch, coefficients: Floats, extra: Floats) -> Batch:
        information = batch.weights * batch.derivatives(self.code, coefficients, extra)[1]
        leverages = information * batch.quadratic_forms(inverses(batch.gram(information)))
        trials = batch.weights + leverages
        shares = (batch.weights * batch.y + 0.5 * leverages) / np.where(trials > 0, trials, 1.0)
        return replace(batch, y=shares, weights=trials)


_LARGEST_SEARCHED = 40.0


def _poisson(means: Floats, count: int, rng: np.random.Generator) -> Floats:
    """By inversion, which unlike NumPy's way vectorises, unless a mean is large."""
    shares = uniforms(rng.integers(2**64, dtype=np.uint64), 0, count, means.size)
    counts = np.zeros_like(shares)
    _add_counts(means, shares, counts)
    if (large := np.flatnonzero(means > _LARGEST_SEARCHED)).size:
        counts[:, large] = rng.poisson(means[large], (count, large.size))
    return counts


@kernel
def _add_counts(means: Floats, shares: Floats, counts: Floats) -> None:
    """How many steps of its distribution function each share passes, four steps at a time."""
    mass, edges = np.empty(128), np.empty((4, 128))
    for start in range(0, means.size, 128):
        mean = means[start : start + 128]
        for i in range(mean.size):
            mass[i] = series_exp(-mean[i])
            edges[3, i] = 1e-14 if mean[i] <= _LARGEST_SEARCHED else 1.0
        for k in range(1, 4 * int(_LARGEST_SEARCHED), 4):
            for j in range(4):
                step, edge, last = 1.0 / (k + j), edges[j], edges[j - 1]
                for i in range(mean.size):
                    edge[i] = last[i] + mass[i]
                    mass[i] *= mean[i] * step
            going = 0
            for r in range(len(shares)):
                share, count = shares[r, start : start + 128], counts[r, start : start + 128]
                for i in range(mean.size):
                    u = share[i]
                    is_more = int(u > edges[3, i])
                    count[i] += (u > edges[0, i]) + (u > edges[1, i]) + (u > edges[2, i]) + is_more
                    going += is_more
            if not going:
                break


_SUMMED = 24


@helper
def _reciprocal_sums(size: float, count: float) -> tuple[float, float]:
    """The sums of 1 / (size + k) and of its square for k below `count`: the first few as they
    are, and the rest by the asymptotic series of the digamma function."""
    first = second = 0.0
    for k in range(int(min(count, _SUMMED))):
        term = 1.0 / (size + k)
        first += term
        second += term * term
    if count > _SUMMED:
        a, b = 1.0 / (size + _SUMMED), 1.0 / (size + count)
        gap = (count - _SUMMED) * a * b
        first += math.log1p((count - _SUMMED) * a) + gap * (0.5 + (a + b) / 12)
        first += (a**6 - b**6) / 252 - (a**4 - b**4) / 120
        second += gap * (1.0 + (a + b) / 2) + (a**3 - b**3) / 6
    return first, second


@kernel
def _improve_alpha(y: Floats, means: Floats, weights: Weights, alphas: Floats) -> None:
    """One guarded Newton step in log alpha. It is 0 if the counts are not overdispersed."""
    for r in range(alphas.size):
        counts, mean, w = y[min(r, len(y) - 1)], means[r], weights[min(r, len(weights) - 1)]
        excess = squares = 0.0
        for i in range(mean.size):
            excess += w[i] * ((counts[i] - mean[i]) ** 2 - counts[i])
            squares += w[i] * mean[i] ** 2
        if alphas[r] == 0.0 or (excess <= 0.0 and alphas[r] < 1e-3):
            alphas[r] = min(max(excess / squares, 0.0), 10.0)
            continue
        size, score, curvature = 1.0 / alphas[r], 0.0, 0.0
        for i in range(mean.size):
            if w[i] > 0:
                first, second = _reciprocal_sums(size, counts[i])
                share = 1.0 / (size + mean[i])
                gap = (mean[i] - counts[i]) * share
                score += w[i] * (first - math.log1p(mean[i] * alphas[r]) + gap)
                curvature += w[i] * ((mean[i] * alphas[r] - gap) * share - second)
        curvature = size * curvature + score
        step = -score / curvature if curvature < 0 else math.copysign(1.0, score)
        alphas[r] = min(alphas[r] * math.exp(-min(max(step, -1.0), 1.0)), 1e8)
