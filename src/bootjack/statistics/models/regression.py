"""A regression of any family: fitted once, and then refitted from that fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from bootjack.arrays import Floats, Weights
from bootjack.contracts import Resamples
from bootjack.errors import InputError
from bootjack.lazy import lazy
from bootjack.model_data import ModelData
from bootjack.modelling import Multiplied
from bootjack.sample import Sample
from bootjack.statistics.deletion import EXACT_UNITS
from bootjack.statistics.models import kernels
from bootjack.statistics.models.basis import Basis
from bootjack.statistics.models.batch import Batch, dots, inverses, unit_totals
from bootjack.statistics.models.family import Family
from bootjack.statistics.models.fits import Fits, Refitter, meat
from bootjack.statistics.models.links import LINKS
from bootjack.statistics.models.newton import Solution
from bootjack.statistics.models.wild import WildSums


class Regression(Refitter):
    """Its own coordinates are those of `Basis`. Without a link, responses are also centred and
    scaled, so that no unit of measurement can overflow or upset a tolerance."""

    def __init__(self, data: ModelData, family: Family) -> None:
        self.data, self.family, self.sample = data, family, data.sample
        self.name, self.has_sandwich = family.name, family.has_sandwich
        self.description = f"{family.description} regression of {data.response}"
        self.is_least_squares, self.quantile = family == Family(), family.quantile
        self.trusts_information = family.trusts_information and data.sample.design.is_simple
        self.link, self._design = LINKS[family.link], data.sample.design
        self.allows_for_leverage = not self._design.is_clustered
        self.precisions = np.ones_like(data.y) if data.weights is None else data.weights
        sampling = self._design.weights
        self.weights = self.precisions if sampling is None else self.precisions * sampling
        eta, curvatures = family.guess(data.y)
        self.basis = Basis.of(data.x, self.weights * curvatures, data.names)
        self.batch = max(2, min((1 << 21) // data.y.size, (1 << 19) // len(data.names) ** 2))

        self.shift, self.unit, self._origin = 0.0, 1.0, np.zeros_like(data.y)
        if family.link == "plain":
            self.shift = float(np.median(eta - data.offset)) if self.basis.constant.any() else 0.0
            self._origin = data.offset + self.shift
            sizes = np.abs(eta - self._origin)
            self.unit = float(np.median(sizes) or sizes.mean() or 1.0)
        x = np.ascontiguousarray(self.basis.rows(data.x).T)
        offset = np.zeros_like(data.y) if family.link == "plain" else data.offset
        self.whole = Batch(x, offset, self._scaled(data.y[None]), self.weights[None])
        self._radius = float(np.sqrt(np.square(x).sum(axis=0).max()))

        guess = x @ (self.weights * curvatures * (self._scaled(eta) - offset))
        start = Solution(guess[None], np.zeros(1), np.eye(len(x))[None], np.ones(1, bool))
        self.solution = family.solve(self.whole, start, self._radius)
        self.full = self._fits(self.whole, self.solution, np.ones((1, self._design.n_units)))

    def _scaled(self, y: Floats) -> Floats:
        return (y - self._origin) / self.unit if self.family.link == "plain" else y

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        if isinstance(resamples, Multiplied) and not with_covariance:
            return Fits(self.full.parameters + self._wild.changes(resamples.multipliers()))
        batch, solution = self._solve(resamples)
        if not with_covariance:
            return self._fits(batch, solution, None)
        keeps_rows = batch.weights is self.whole.weights
        draws = np.ones((1, self._design.n_units)) if keeps_rows else resamples.unit_weights()
        return self._fits(batch, solution, draws)

    def regrouped(self, sample: Sample) -> "Regression":
        return Regression(replace(self.data, sample=sample), self.family)

    def row_scores(self) -> Floats:
        return self.whole.x * self.weights * self.family.derivatives(self.whole, self.solution)[0]

    def under_null(self, contrasts: Floats, resamples: Multiplied) -> Floats:
        return self._wild.under_null(contrasts, resamples.multipliers())

    def _solve(self, resamples: Resamples | None) -> tuple[Batch, Solution]:
        if resamples is None:
            return self.whole, self.solution
        if (values := resamples.values()) is not None:
            batch = replace(self.whole, y=self._scaled(values[0]))
        elif self.data.weights is None:
            batch = replace(self.whole, weights=resamples.weights())
        else:
            batch = replace(self.whole, weights=resamples.weights() * self.precisions)
        return batch, self.family.solve(batch, self.solution, self._radius)

    def _fits(self, batch: Batch, solution: Solution, draws: Weights | None) -> Fits:
        fits = Fits(solution.coefficients)
        for k in np.flatnonzero(~solution.has_full_rank).tolist():
            self._find_lost(fits, k, batch.take(np.array([k])), solution)
        if draws is not None:
            with np.errstate(all="ignore"):
                fits.covariance = self._sandwich(batch, solution, draws)
        return fits

    def _find_lost(self, fits: Fits, k: int, batch: Batch, solution: Solution) -> None:
        """The directions in which no row holds the fit, once separated rows are set aside."""
        at = slice(k, k + 1)
        scores = batch.derivatives(self.family.code, fits.parameters[at], solution.extra[at])[0]
        separated = self.family.is_extreme(batch.y) & (np.abs(scores) < 1e-6) & (batch.weights > 0)
        weights = batch.weights * ~separated * self.family.guess(self.data.y)[1]
        sizes, directions = np.linalg.eigh(batch.gram(weights)[0])
        lost = directions.T[sizes < 10 * len(sizes) * kernels.LEAST_PIVOT]
        fits.lost[k] = lost if len(lost) else directions.T
        if (np.abs(fits.lost[k] @ batch.x[:, separated[0]]) > 1e-8 * self._radius).any():
            fits.separated.add(k)

    def _sandwich(self, batch: Batch, solution: Solution, draws: Weights) -> Floats:
        """Rows are corrected for their leverage as in HC3, which is nearly the jackknife."""
        design = self._design
        scores, curvatures = self.family.derivatives(batch, solution)
        bread = solution.inverses
        if not self.family.steps_by_curvature:
            bread = inverses(batch.gram(batch.weights * curvatures))
        if self.trusts_information:
            return bread
        scores *= self.weights
        if self.allows_for_leverage:
            scores /= room(self.weights * curvatures * batch.quadratic_forms(bread))
        if design.unit_of_rows is None:
            return bread @ batch.gram(draws * np.square(scores)) @ bread
        totals = unit_totals(batch.x, scores, design.unit_of_rows, design.n_units)
        return bread @ meat(totals, draws, design.edges) @ bread

    def without(self, start: int, stop: int) -> Fits:
        units = self._design.unit_of_rows
        if self._design.n_units > EXACT_UNITS:
            return Fits(self.full.parameters - self._one_step_changes[start:stop])
        units = np.arange(self.data.y.size) if units is None else units
        fits = Fits(np.empty((stop - start, len(self.data.names))))
        for first in range(0, stop - start, self.batch):
            deleted = np.arange(start + first, min(start + first + self.batch, stop))
            batch = replace(self.whole, weights=(units != deleted[:, None]) * self.weights)
            some = self._fits(batch, self.family.solve(batch, self.solution, self._radius), None)
            fits.parameters[first : first + deleted.size] = some.parameters
            fits.lost.update({first + k: directions for k, directions in some.lost.items()})
        return fits

    @lazy
    def _one_step_changes(self) -> Floats:
        """One Newton step for each deletion, which is exact for the rows of least squares."""
        scores = self.weights * self.family.derivatives(self.whole, self.solution)[0]
        return self._totals(scores / room(self.leverages)).T @ self._inverse_information

    def _totals(self, values: Floats) -> Floats:
        design = self._design
        totals: Floats = unit_totals(self.whole.x, values, design.unit_of_rows, design.n_units)[0]
        return totals

    @lazy
    def _information(self) -> Floats:
        """Each row's, about its linear predictor."""
        return self.weights * self.family.information(self.whole, self.solution)

    @lazy
    def _inverse_information(self) -> Floats:
        inverse: Floats = inverses(self.whole.gram(self._information))[0]
        return inverse

    @lazy
    def leverages(self) -> Floats:
        return self._information * self.whole.quadratic_forms(self._inverse_information[None])

    @lazy
    def model_covariance(self) -> Floats:  # type: ignore[override]
        if not self.family.has_dispersion:
            return self._inverse_information
        dispersion = self.family.dispersion(self.whole, self.solution, self.weights)
        covariance: Floats = dispersion[0] * self._inverse_information
        return covariance

    def shares(self, contrast: Floats) -> Floats:
        rows = self._information[0] * np.square(contrast @ self._inverse_information @ self.whole.x)
        if self._design.weights is not None:
            rows *= self._design.weights
        units = self._design.unit_of_rows
        return rows if units is None else np.asarray(np.bincount(units, rows), np.float64)

    def fragile_directions(self) -> Floats:
        units = self._design.unit_of_rows
        units = np.arange(self.data.y.size) if units is None else units
        root = np.linalg.cholesky(self._inverse_information)
        found = [np.zeros((0, len(root)))]
        for unit in np.flatnonzero(np.bincount(units, self.leverages[0]) > 1 - 1e-9):
            rows = self._design.rows_of(np.array([unit]))[0]
            block = (self.whole.x[:, rows] * np.sqrt(self._information[0, rows])).T @ root
            _, sizes, directions = np.linalg.svd(block, full_matrices=False)
            found.append(directions[sizes > 1 - 1e-9] @ root.T)
        fragile = np.concatenate(found)
        unit_directions: Floats = fragile / np.linalg.norm(fragile, axis=1, keepdims=True)
        return unit_directions

    @lazy
    def _wild(self) -> WildSums:
        residuals = self.family.derivatives(self.whole, self.solution)[0][0]
        return WildSums(self.whole.x, self.weights, residuals, self.stretch, self._design)

    @lazy
    def stretch(self) -> Floats:
        """What makes the residuals as large as the errors."""
        if self._design.is_clustered:
            return np.full(self.data.y.size, np.sqrt(1.0 + 1.0 / (self._design.count - 1)))
        return np.asarray(room(self.leverages[0]) ** -0.5)

    def means(self, coefficients: Floats) -> Floats:
        means: Floats = self.link.inverse(self.whole.predictors(coefficients))
        return means * self.unit + self._origin

    def parameters(self, resamples: Resamples | None) -> Floats:
        batch, solution = self._solve(resamples)
        dispersions = self.family.dispersion(batch, solution, self.weights)
        return np.column_stack([solution.coefficients, dispersions])

    def simulate(self, parameters: Floats, rng: np.random.Generator) -> list[Any]:
        if not np.isfinite(parameters).all():
            return [np.full(self.data.y.size, np.nan)]
        means = self.link.inverse(self.whole.offset + dots(parameters[None, :-1], self._rows)[0])
        drawn = self.family.draw(means, self.precisions, float(parameters[-1]), rng)
        return [drawn * self.unit + self._origin]

    @lazy
    def _rows(self) -> Floats:
        return np.ascontiguousarray(self.whole.x.T)

    def split(self, resamples: Resamples | None, pooled: bool) -> tuple[Floats, Floats]:
        if not (self.family.has_errors if pooled else self.is_least_squares):
            raise InputError(
                f"The {'Residual' if pooled else 'Wild'} scheme is not valid for the {self.name} "
                f"family: {self.family.why_not_residuals}. Use scheme=None."
            )
        values = None if resamples is None else resamples.values()
        fitted = self.means(self._solve(resamples)[1].coefficients)
        errors = (self.data.y if values is None else values[0]) - fitted
        if not pooled:
            return fitted, errors * self.stretch
        errors = self.family.pooled(errors / self.unit, fitted, self.precisions, self.leverages[0])
        return fitted, errors

    def join(self, fitted: Floats, errors: Floats) -> Floats:
        return self.family.joined(fitted, self.unit * errors / np.sqrt(self.precisions))


def room(leverages: Floats) -> Floats:
    """A row with a leverage of 1 has no residual, whatever that is divided by."""
    return np.maximum(1.0 - leverages, 1e-6)
