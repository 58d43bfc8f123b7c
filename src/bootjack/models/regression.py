"""A regression of any family: fitted once, and then refitted from that fit."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy, lazy_once
from bootjack.core.messages import keyword
from bootjack.core.resamples import AsRuns, AsValues, AsWeights, Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.model_terms import ModelTerm
from bootjack.inference.terms import ScaleName
from bootjack.models import algebra
from bootjack.models.basis import Basis
from bootjack.models.crossed import deletion_steps, two_way_errors
from bootjack.models.design_matrix import Encoder, ModelData, NewRows
from bootjack.models.glm import Family
from bootjack.models.levels import FactorBatch
from bootjack.models.leverage import Leverage, robust_meat, room
from bootjack.models.model import (
    LINKS,
    Fits,
    Influence,
    Quantities,
    Refitter,
    Traits,
    degrees_of,
    effective_units,
    needs_rows,
    refitted_jackknife,
    times_drawn,
    touches,
)
from bootjack.models.newton import Batch, Solution, UnitSums, approach, newton
from bootjack.models.products import ProductBatch
from bootjack.models.standardised import LinearPredictor, Predictive
from bootjack.schemes.responses import Errors, FamilyDraws, Responses, ResponseSource, Split
from bootjack.statistics.deletion import EXACT_UNITS
from bootjack.statistics.statistic import Deletions

_WIDE = 16
"""From so many columns on, a Hessian costs several times as much as a gradient."""
_SOME_LEVELS, _MANY_LEVELS = 24, 64
"""Elimination pays from the first if it is half the design, and from the second always."""
_COSTLY_SANDWICH = 5_000_000
"""Products in one sandwich. With more, those of all resamples would take many seconds."""


class MeanModel(Refitter):
    """The capability behind a band: a model of the response, which can speak about new rows."""

    @abstractmethod
    def means_at(self, data: Any, offset: Any) -> tuple[Quantities, NewRows]: ...

    @abstractmethod
    def reported_dispersion(self) -> float:
        """In the response's own units, or NaN if the family has none."""

    is_curve = False

    def regression(self) -> "Regression":
        """The one that holds its rows, residuals and leverages. For a curve, its tangent."""
        needs_rows()

    def runaway_parameters(self, replicates: Floats) -> Indices:
        """Those that many resamples push far away."""
        return np.empty(0, np.intp)


@dataclass(eq=False)
class Regression(MeanModel, Predictive):
    """Its own coordinates are those of `basis`. Without a link, responses are also centred and
    scaled, so that no unit of measurement can overflow or upset a tolerance.

    The fields are the fit, which does not depend on how `sample` groups the rows into units.
    """

    sample: Sample
    description: str
    data: ModelData
    """Its `x` is in the basis too."""
    family: Family
    basis: Basis
    shift: float
    unit: float
    whole: Batch
    solution: Solution
    radius: float
    """The length of the longest row of the design."""

    _errors: ClassVar[tuple[Errors, ...]] = ("pooled",)

    @classmethod
    def fitted(cls, data: ModelData, family: Family, overwrite: bool = False) -> Self:
        """With `overwrite`, the design gives its room to its copy in the basis."""
        own = row_weights(data)
        eta, curvatures = family.guess(data.y)
        weights = curvatures * (np.broadcast_to(1.0, eta.size) if own is None else own)
        basis = Basis.of(data.x, weights, data.names)
        shift, unit, offset = 0.0, 1.0, data.offset
        if family.link == "plain":
            shift, unit = _centre_and_unit(eta - offset, any(basis.constant))
            offset = np.zeros(eta.size)
        scaled = partial(_scaled, family, data.offset, shift, unit)
        weights *= scaled(eta) - offset
        del eta, curvatures
        x = basis.columns(data.x, overwrite)
        start = Solution.at(algebra.dots(weights[None], x))
        del weights
        counts = np.ones(data.y.size, np.uint8) if own is None else own
        whole = Batch(x, offset, scaled(data.y[None]), counts[None], disjoint=basis.disjoint)
        if basis.disjoint >= min(max(_SOME_LEVELS, len(x) // 2), _MANY_LEVELS):
            whole = FactorBatch.of(whole)
        elif family == Family():
            whole = ProductBatch.if_small(whole)
        blocks = (x[:, rows] for rows in algebra.pieces(x.shape[1], 1))
        radius = float(np.sqrt(max(np.einsum("ji,ji->i", b, b).max() for b in blocks)))
        solution = family.solve(whole, start, radius)
        data, description = replace(data, x=x.T), family.regression_of(data.response)
        return cls(
            data.sample, description, data, family, basis, shift, unit, whole, solution, radius
        )

    def __post_init__(self) -> None:
        family, data, design = self.family, self.data, self.sample.design
        self.name, self.link, self._design = family.name, LINKS[family.link], design
        self._is_weighted = data.weights is not None or design.weights is not None
        ones = np.broadcast_to(1.0, data.y.size)
        self.precisions = ones if data.weights is None else data.weights
        self.weights = self.whole.weights[0] if self._is_weighted else ones
        self._has_sums = family.is_plain and UnitSums.are_worth_keeping(self.whole, design)
        self._has_sums &= self.whole.disjoint < _MANY_LEVELS
        self.traits = self._traits(20.0, skips_rows=False)

    def _traits(self, cost: float, skips_rows: bool) -> Traits:
        family, design = self.family, self._design
        # A block of rows should serve several resamples, if their weights take little room.
        (p, n), cell = self.whole.x.shape, 8 if self._is_weighted else 1
        width = design.n_units if skips_rows else n
        shared = min((1 << 27) // (cell * width), 8) if family.reads_blocks else 1
        batch = max(
            1, min(max((1 << (20 if skips_rows else 19)) // width, shared), (1 << 20) // p**2)
        )
        if isinstance(self.whole, FactorBatch) and not skips_rows:
            batch = max(1, min((1 << 17) // n, (1 << 23) // p**2))
        return Traits(
            Demand(units_only=skips_rows or design.unit_of_rows is None),
            Cost(cost, batch),
            allows_for_leverage=not design.is_clustered,
            residual_degrees=max(design.count - self.rank, 1) if family.has_dispersion else np.inf,
            trusts_information=family.trusts_information and design.is_simple,
            is_quantile=family.quantile is not None,
            has_costly_errors=p >= _WIDE and p * p * (n + 3 * p) > _COSTLY_SANDWICH,
            is_biased=family.link != "plain" and 20 * p * p > n,
        )

    @property
    def rank(self) -> int:
        """How many coefficients are fitted, with any that are not reported."""
        return len(self.whole.x)

    def spared(self, design: Design) -> Floats | None:
        """For each row, the share of its unit's variance that absorbed fixed effects leave."""
        return None

    def regression(self) -> "Regression":
        return self if self.sample.holds_rows else needs_rows()

    def regrouped(self, sample: Sample) -> Self:
        return replace(self, sample=sample)

    @lazy
    def full(self) -> Fits:  # type: ignore[override]
        return self._fits(None, self.solution, self.family.has_sandwich)

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        return self._fits(resamples, self.solve(resamples), with_covariance)

    def solve(self, resamples: Resamples) -> Solution:
        family, batch, start = self.family, self.batch_of(resamples), self.solution
        if isinstance(batch, FactorBatch):
            return family.solve(batch, start, self.radius)
        if family.is_plain and len(batch.x) - batch.disjoint >= _WIDE:
            start = approach(family, batch, start, self.radius)
        elif self._has_sums and isinstance(resamples, AsWeights):
            return newton(family, batch, start, self.radius, self._sums.equations(resamples))
        return family.solve(batch, start, self.radius)

    def batch_of(self, resamples: Resamples | None, chosen: Indices | slice = slice(None)) -> Batch:
        """Here and below, None stands for the sample itself."""
        if resamples is None:
            return self.whole
        if isinstance(resamples, Responses):
            scale = self.family, self.data.offset, self.shift, self.unit
            return replace(self.whole, y=_scaled(*scale, resamples.responses(chosen)))
        assert isinstance(resamples, AsWeights)
        if isinstance(resamples, AsRuns):
            counts = resamples.weights()[chosen]
        elif (units := self._design.unit_of_rows) is None:
            counts = resamples.unit_weights()[chosen]
        else:
            counts = resamples.unit_weights()[chosen].take(units, axis=1)
        return replace(self.whole, weights=counts * self.weights if self._is_weighted else counts)

    def _fits(self, resamples: Resamples | None, solution: Solution, with_covariance: bool) -> Fits:
        fits, n = Fits(solution.coefficients), self.whole.x.shape[1]
        deficient, (count, p) = np.flatnonzero(~solution.has_full_rank), fits.parameters.shape
        for piece in algebra.pieces(deficient.size, n):
            chosen = deficient[piece]
            self._find_lost(fits, chosen, self.batch_of(resamples, chosen), solution.take(chosen))
        if with_covariance:
            fits.covariance = np.empty((count, p, p))
            for piece in algebra.pieces(count, n):
                batch, draws = self.batch_of(resamples, piece), times_drawn(resamples, piece)
                with np.errstate(all="ignore"):
                    fits.covariance[piece] = self._sandwich(batch, solution.take(piece), draws)
        return fits

    def _find_lost(self, fits: Fits, chosen: Indices, batch: Batch, solution: Solution) -> None:
        """The directions in which no row holds the fit, once separated rows are set aside."""
        scores = batch.derivatives(self.family.code, solution.coefficients, solution.extra)[0]
        separated = self.family.is_extreme(batch.y) & (np.abs(scores) < 1e-6) & (batch.weights > 0)
        lost = batch.lost_directions(batch.weights * ~separated * self.family.guess(self.data.y)[1])
        fits.lost.update(zip(chosen.tolist(), lost, strict=True))
        for k in np.flatnonzero(separated.any(axis=1)).tolist():
            moves = fits.lost[chosen[k]] @ batch.x[:, separated[k]]
            if (np.abs(moves) > 1e-8 * self.radius).any():
                fits.separated.add(int(chosen[k]))

    def _sandwich(self, batch: Batch, solution: Solution, draws: Weights) -> Floats:
        bread = solution.inverses
        scores, curvatures = self.family.derivatives(batch, solution)
        if not (self.family.steps_by_curvature and bread.size):
            bread = algebra.inverses(batch.gram(batch.weights * curvatures))
        if self.traits.trusts_information:
            return bread
        if self._is_weighted:
            scores *= self.weights
            curvatures *= self.weights
        if (spared := self.leverage.spared) is not None:
            scores /= np.sqrt(spared)
            curvatures /= spared
        return bread @ robust_meat(batch, bread, scores, curvatures, draws, self._design) @ bread

    def _weighted_derivatives(self) -> tuple[Floats, Floats]:
        scores, curvatures = self.family.derivatives(self.whole, self.solution)
        if self._is_weighted:
            scores *= self.weights
            curvatures *= self.weights
        return scores, curvatures

    @lazy_once
    def _sums(self) -> UnitSums:
        return UnitSums(self.whole, *self._weighted_derivatives(), self._design)

    def model_covariance(self) -> Floats:
        dispersion = self.dispersion if self.family.has_dispersion else 1.0
        return dispersion * self.leverage.inverse_information

    @lazy
    def dispersion(self) -> float:
        return float(self.family.dispersion(self.whole, self.solution, self.weights)[0])

    def reported_dispersion(self) -> float:
        if self.name not in ("gaussian", "gamma", "negative_binomial"):
            return np.nan
        return self.dispersion * self.unit * self.unit

    # How much rests on single units.

    @lazy
    def leverage(self) -> Leverage:
        weights, own = self.whole.weights, self.family.information(self.whole, self.solution)
        information = weights if np.array_equal(own, [[1.0]]) else weights * own
        inverse = algebra.inverses(self.whole.gram(information))[0]
        return Leverage(self.whole, information, inverse, self._design, self.spared(self._design))

    def influence(self, quantities: Quantities) -> Influence:
        design, contrasts, p = self._design, quantities.contrasts, self.family.quantile
        one_step = Deletions(design.n_units, partial(self._one_step, quantities))
        is_fragile = touches(contrasts, self._fragile_directions)
        if design.crossed:
            return Influence(two_way_errors(self, quantities)[1] * ~is_fragile, one_step)
        degrees = degrees_of(
            design,
            effective_units(contrasts, self.leverage.shares),
            is_fragile,
            1.0 if p is None else 2.0 * min(p, 1.0 - p),  # a quantile rests on the rows beyond it
        )
        if design.n_units <= EXACT_UNITS:
            return Influence(degrees, refitted_jackknife(self._for_deletions(), quantities))
        return Influence(degrees, one_step)

    def _for_deletions(self) -> Refitter:
        return self

    @lazy
    def _fragile_directions(self) -> Floats:
        return np.concatenate([self._fragile_in(d) for d in self._design.crossed or [self._design]])

    def _fragile_in(self, design: Design) -> Floats:
        return self.leverage.fragile_directions(design)

    def crossed_parts(self, contrast: Floats) -> tuple[list[Floats], Floats]:
        changes = [np.einsum("j,ju->u", contrast, steps) for steps in self._crossed_steps]
        return changes, self.leverage.row_shares(contrast[None])[0]

    @lazy
    def _crossed_steps(self) -> list[Floats]:
        scores, curvatures = self._weighted_derivatives()
        root = np.linalg.cholesky(algebra.inverses(self.whole.gram(curvatures))[0])
        x, steps = root.T @ self.whole.x, []
        for design in (*self._design.crossed, self._design):
            spared = self.spared(design)
            restored = scores if spared is None else scores / np.sqrt(spared)
            steps.append(root @ deletion_steps(x, restored, curvatures, design.units()))
        return steps

    def _one_step(self, quantities: Quantities, start: int, stop: int) -> Floats:
        """One Newton step for each deletion, which is exact for the rows of least squares."""
        if self._design.is_clustered:
            pulls = self._deletion_scores[:, start:stop]
        else:
            rows = self._design.rows_of(np.arange(start, stop))[0]
            pulls = self._deletion_scores.take(rows, 1) * self.whole.x.take(rows, 1)
        inverse, fit = self.leverage.inverse_information, self.solution.coefficients[0]
        return quantities.of_fits(Fits(algebra.affine(-inverse, fit, pulls.T).T))

    @lazy_once
    def _deletion_scores(self) -> Floats:
        """For each cluster, or for each row, in which case they lack the covariates."""
        design, scores = self._design, self._weighted_derivatives()[0]
        scores /= room(self.leverage.of_rows)
        return self.whole.totals(scores, design)[0] if design.is_clustered else scores

    # What is read from the fit.

    def linear(self, x: Floats, offset: Floats | float, terms: Sequence[ModelTerm]) -> Quantities:
        """Rows of the design times the coefficients, through the inverse of each term's scale."""
        constants = offset + self.shift * (x @ self.basis.constant)
        links = tuple(term.scale for term in terms)
        return Quantities(tuple(terms), links, self.unit * self.basis.rows(x), constants)

    def coefficients(self) -> Quantities:
        names = self.data.names
        return self.linear(np.eye(len(names)), 0.0, [ModelTerm(name) for name in names])

    def means_at(self, data: Any, offset: Any) -> tuple[Quantities, NewRows]:
        rows = self.data.encode(data, offset)
        return self.linear(rows.x, rows.offset, mean_terms(rows, self.family.link)), rows

    def covariates(self) -> Any:
        assert isinstance(self.data.encode, Encoder)
        return self.data.encode.own_rows(self.sample)

    def predictor(self, covariates: Any) -> LinearPredictor:
        return self._predictor(self.data.encode(covariates, self.data.given_offset))

    def _predictor(self, rows: NewRows) -> LinearPredictor:
        constants = rows.offset + self.shift * (rows.x @ self.basis.constant)
        return LinearPredictor(self.unit * self.basis.columns(rows.x), constants, self.family.link)

    def require_effect(self, frames: Iterable[Any], contrast: str) -> None:
        if contrast == "ratio" and re.match(r"(np\.|numpy\.)?log(1p|2|10)?\(", self.data.response):
            raise InputError(
                f"A ratio of two means of {self.data.response} would depend on the units. The "
                "difference is already the logarithm of a ratio, so use "
                + keyword("contrast", "difference")
                + " and undo the logarithm."
            )

    @property
    def trials(self) -> Floats | None:
        return self.data.weights if self.family.link == "logit" else None

    def means(self, coefficients: Floats) -> Floats:
        """Of the sample's own rows: (fits, rows)."""
        means: Floats = self.link.inverse(self.whole.predictors(coefficients))
        if self.family.link != "plain":
            return means
        means *= self.unit
        means += self.data.offset + self.shift
        return means

    # What schemes ask of it.

    def row_scores(self) -> Floats:
        return self.whole.x * self._weighted_derivatives()[0]

    def split(self, resamples: Resamples | None, errors: Errors) -> Split:
        family = self.family
        if not (family.has_errors and errors in self._errors):
            raise InputError(
                f"The {'Residual' if errors == 'pooled' else 'Wild'} scheme is not valid for the "
                f"{self.name} family: {family.why_not_residuals}. Use "
                + keyword("scheme", None)
                + "."
            )
        split = self.split_into(*self._fitted_and_residuals(resamples), errors)
        return split if resamples else replace(split, fitted=self._fitted)

    def split_into(self, fitted: Floats, residuals: Floats, errors: Errors) -> Split:
        """Both are (fits, rows). The residuals are overwritten."""
        if errors == "own":
            residuals *= self.leverage.stretch()
            return Split(fitted, residuals, np.empty((1, 0)))
        residuals /= self.unit
        if errors == "pooled":
            pool = self.family.pooled(residuals, fitted, self.precisions, self.leverage.of_rows)
        else:
            squares = np.einsum("ri,ri,i->r", residuals, residuals, self.precisions)
            pool = np.sqrt(squares / (self.data.y.size - self.rank))[:, None]
        sizes = self.family.error_sizes(fitted) * self.unit
        is_even = self.data.weights is None
        return Split(fitted, sizes if is_even else sizes / np.sqrt(self.precisions), pool)

    def _fitted(self) -> Floats:
        return self.means(self.solution.coefficients)

    def _fitted_and_residuals(self, resamples: Resamples | None) -> tuple[Floats, Floats]:
        fitted = self.means((self.solve(resamples) if resamples else self.solution).coefficients)
        y = resamples.values()[0] if isinstance(resamples, AsValues) else self.data.y
        return fitted, y - fitted

    def simulation(self, resamples: Resamples | None) -> ResponseSource:
        solution = self.solve(resamples) if resamples else self.solution
        dispersions = self.family.dispersion(self.batch_of(resamples), solution, self.weights)
        return FamilyDraws(np.column_stack([solution.coefficients, dispersions]), self._responses)

    def _responses(self, parameters: Floats, count: int, rng: np.random.Generator) -> Floats:
        if not np.isfinite(parameters).all():
            return np.full((count, self.data.y.size), np.nan)
        means = self.means(parameters[None, :-1])[0]
        return self.family.draw(means, count, self.precisions, float(parameters[-1]), rng)


def mean_terms(rows: NewRows, link: ScaleName) -> tuple[ModelTerm, ...]:
    return tuple(ModelTerm(f"new row {k}", LINKS[link].bounds, link) for k in range(len(rows.x)))


def row_weights(data: ModelData) -> Floats | None:
    """Precisions times sampling weights, if there are either."""
    sampling = data.sample.design.weights
    if data.weights is None or sampling is None:
        return sampling if data.weights is None else data.weights
    return data.weights * sampling


def _scaled(family: Family, offset: Floats, shift: float, unit: float, y: Floats) -> Floats:
    if family.link != "plain":
        return y
    scaled = y - offset
    scaled -= shift
    scaled /= unit
    return scaled


def _centre_and_unit(values: Floats, may_centre: bool) -> tuple[float, float]:
    """Middles of some of the values, which is all that they need to be."""
    some = np.sort(values[:: 1 + values.size // 4099])
    centre = float(some[some.size // 2]) if may_centre else 0.0
    size = np.sort(np.abs(some - centre))[some.size // 2]
    return centre, float(size or np.abs(values - centre).mean() or 1.0)
