"""Averages of what models predict for each row, taken over the rows of each resample."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from bootjack.core.arrays import Floats, Weights
from bootjack.core.lazy import lazy
from bootjack.core.resamples import AsWeights, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.terms import ScaleName
from bootjack.models.algebra import combinations, pieces, unit_totals
from bootjack.models.model import (
    LINKS,
    Fits,
    Influence,
    Quantities,
    Refitter,
    degrees_of,
    meat,
    refitted_jackknife,
    times_drawn,
)

RowValues: TypeAlias = Callable[[Fits], Iterable[Floats]]
"""Some numbers for each row under each fit. Each is (fits, rows)."""

_STEP = 1e-30
"""Along the imaginary axis, where a derivative loses no digits (Squire and Trapp 1998)."""


class Predictor(ABC):
    """The mean response of some rows under each fit: (fits, rows), and NaN where a fit failed."""

    link: ScaleName | None
    """If it is linear under one, effects get standard errors and degrees of freedom."""

    @abstractmethod
    def __call__(self, fits: Fits) -> Floats: ...

    def slope_from(self, down: Self, widths: Floats) -> RowValues:
        """The mean midway to the rows whose covariate is lower by `widths`, and its slope."""
        return partial(self._slope_from, down, widths)

    def _slope_from(self, down: Self, widths: Floats, fits: Fits) -> list[Floats]:
        low, high = down(fits), self(fits)
        return [0.5 * (low + high), (high - low) / widths]


@dataclass(frozen=True, eq=False)
class AnyPredictor(Predictor):
    function: Callable[[Fits], Floats]
    link = None

    def __call__(self, fits: Fits) -> Floats:
        return self.function(fits)


class Predictive(Refitter):
    """The capability behind `effect`: a model that can predict for its own rows, changed."""

    @abstractmethod
    def covariates(self) -> Any:
        """A pandas frame with the sample's rows. Columns of floats are numbers, the rest labels."""

    @abstractmethod
    def predictor(self, covariates: Any) -> Predictor:
        """For such a frame. It gets the very `Fits` that `refit` returned, or `full`."""

    def require_effect(self, frames: Iterable[Any], contrast: str) -> None:
        """For a model whose predictions for such frames do not support every contrast."""
        return

    @property
    def trials(self) -> Floats | None:
        """How many cases each row stands for in an average, if not one."""
        return None


@dataclass(frozen=True, eq=False)
class LinearPredictor(Predictor):
    x: Floats
    """(parameters, rows)."""
    offset: Floats
    link: ScaleName

    def __call__(self, fits: Fits) -> Floats:
        linear = self.linear(fits)
        return linear if self.link == "plain" else LINKS[self.link].inverse(linear)

    def rise(self, other: "LinearPredictor", run: Floats | float = 1.0) -> "LinearPredictor":
        """From another's linear predictor to this one's. A large offset cancels exactly."""
        return LinearPredictor(
            (self.x - other.x) / run, (self.offset - other.offset) / run, "plain"
        )

    def slope_from(self, down: Self, widths: Floats) -> RowValues:
        """The difference is taken on the scale of the link, where it loses no digits."""
        middle = replace(self, x=0.5 * (self.x + down.x), offset=0.5 * (self.offset + down.offset))
        return partial(middle._with_slope, self.rise(down, widths))

    def _with_slope(self, rise: "LinearPredictor", fits: Fits) -> list[Floats]:
        return [mean := self(fits), rise(fits) * LINKS[self.link].slope(mean)]

    def linear(self, fits: Fits) -> Floats:
        parameters = fits.parameters
        real = combinations(np.ascontiguousarray(parameters.real), self.x, self.offset)
        if not np.iscomplexobj(parameters):
            return real
        return real + 1j * combinations(parameters.imag.copy(), self.x, np.zeros(self.offset.size))


class Standardised(Refitter):
    """A model whose parameters are functions of such averages. `models` share their rows."""

    models: Sequence[Refitter]
    is_differentiable = True
    """Whether `rows` reads only the fits' parameters, which may then be complex."""
    trials: Floats | None = None
    rows_differ = True
    """If not, `rows` gives one row, which stands for all."""

    @abstractmethod
    def rows(self, fits: Sequence[Fits]) -> Iterable[Floats]:
        """From the fits of each model, the values to average. Each is (fits, rows)."""

    def combined(self, averages: Floats) -> Floats:
        """From (averages, fits) to (parameters, fits)."""
        return averages

    def __post_init__(self) -> None:
        first = self.models[0]
        self.sample, self.description, self.name = first.sample, first.description, first.name
        cost = sum((model.traits.cost for model in self.models[1:]), first.traits.cost)
        demand = first.traits.demand
        if self.rows_differ:
            batch = min(cost.batch, max((1 << 19) // self.sample.n, 1))
            cost = replace(cost, per_row=cost.per_row + 10.0, batch=batch)
        is_brief = not self.rows_differ and all(m.traits.demand.units_only for m in self.models)
        is_brief |= demand.units_only and self.sample.design.unit_of_rows is None
        self.traits = replace(first.traits, demand=replace(demand, units_only=is_brief), cost=cost)
        self._fitted = [model.full for model in self.models]
        self._own = self._shares(self.sample.design.row_weights(self.sample.n)[None])
        self.full = Fits(self.values(self._fitted, self._own))
        if self.is_differentiable and all(fit.covariance is not None for fit in self._fitted):
            self.full.covariance = self._sandwich(self._fitted, self._own, times_drawn(None))[None]

    def regrouped(self, sample: Sample) -> Self:
        regrouped = copy.copy(self)
        regrouped.models = [model.regrouped(sample) for model in self.models]
        regrouped.__post_init__()
        return regrouped

    def prepare(self, n_resamples: int, with_covariance: bool) -> None:
        for model in self.models:
            model.prepare(n_resamples, with_covariance)

    def _shares(self, weights: Weights) -> Floats:
        if not self.rows_differ:
            return np.ones((1, 1))
        shares = weights.astype(np.float64) if self.trials is None else weights * self.trials
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def values(self, fits: Sequence[Fits], shares: Floats) -> Floats:
        """(fits, parameters), if each row has these shares of the averages."""
        with np.errstate(all="ignore"):
            return self.combined(self._averages(fits, shares)).T

    def _averages(self, fits: Sequence[Fits], shares: Floats) -> Floats:
        return np.array([np.einsum("...i,...i", rows, shares) for rows in self.rows(fits)])

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        each = [model.refit(resamples, with_covariance) for model in self.models]
        shares = self._own
        if self.rows_differ and isinstance(resamples, AsWeights):
            shares = self._shares(resamples.weights())
        fits = Fits(np.ascontiguousarray(self.values(each, shares)))
        fits.separated.update(*(own.separated for own in each))
        p = fits.parameters.shape[1]
        is_lost = ~np.isfinite(fits.parameters)
        for k in {k for own in each for k in own.lost}:
            is_lost[k] |= self._is_loose(_one(each, k), _row(shares, k))
        # One term's failure must not spread to the others.
        has_converged = np.logical_and.reduce([~np.isnan(e.parameters).all(axis=1) for e in each])
        for k in np.flatnonzero(is_lost.any(axis=1) & has_converged).tolist():
            fits.lost[k], fits.parameters[k, is_lost[k]] = np.eye(p)[is_lost[k]], 0.0
        if with_covariance:
            draws = times_drawn(resamples)
            cases = ((_one(each, k), _row(shares, k), _row(draws, k)) for k in range(len(is_lost)))
            fits.covariance = np.array([self._sandwich(*case) for case in cases])
        return fits

    def _is_loose(self, fits: Sequence[Fits], shares: Floats) -> Any:
        """Which values change along a lost direction. A level that was not drawn, or whose rows
        are all separated, leaves its coefficient unknown and most averages as they are."""
        values = self.values(fits, shares)
        slack = 1e-6 * (np.abs(values) + np.abs(self.full.parameters))
        is_loose = np.zeros(values.size, bool)
        for place, own in enumerate(fits):
            if (directions := own.lost.get(0)) is not None:
                moved = self._moved(
                    fits, place, directions / np.linalg.norm(directions, axis=1)[:, None], shares
                )
                is_loose |= ~(np.abs(moved - values) <= slack).all(axis=0)
                is_loose |= len(directions) == own.parameters.size
        return is_loose

    def _moved(self, fits: Sequence[Fits], place: int, steps: Any, shares: Floats) -> Floats:
        """The values after each of some steps of one model's parameters."""
        found = []
        for piece in pieces(len(steps), shares.size):
            still = np.zeros((len(steps[piece]), 1), steps.dtype)
            moves = (steps[piece] if k == place else still for k in range(len(fits)))
            moved = [Fits(own.parameters + move) for own, move in zip(fits, moves, strict=True)]
            found.append(self.values(moved, shares))
        return np.concatenate(found)

    def _gradients(self, fits: Sequence[Fits], shares: Floats) -> list[Floats]:
        """For each model: (values, its parameters)."""
        steps = (1j * _STEP * np.eye(own.parameters.size) for own in fits)
        return [self._moved(fits, k, step, shares).imag.T / _STEP for k, step in enumerate(steps)]

    @lazy
    def gradients(self) -> list[Floats]:
        return self._gradients(self._fitted, self._own)

    def _sandwich(self, fits: Sequence[Fits], shares: Floats, draws: Weights) -> Floats:
        """The delta method for the fits, plus the variance of averaging over these rows only.
        The parts are uncorrelated if the models' means are right."""
        gradients = self.gradients if fits is self._fitted else self._gradients(fits, shares)
        covariance = _spread(gradients, [own.covariance[0] for own in fits])  # type: ignore[index]
        if not self.rows_differ:
            return covariance
        design, gaps = self.sample.design, self._gaps(fits, shares)
        scores = unit_totals(gaps, self._own, design.unit_of_rows, design.n_units)
        covariance += meat(scores, draws, design.edges)[0]
        return covariance

    def _gaps(self, fits: Sequence[Fits], shares: Floats) -> Floats:
        """How each value moves with each row's share of the averages: (values, rows)."""
        averages = self._averages(fits, shares)
        with np.errstate(all="ignore"):
            slopes = self.combined(averages + 1j * _STEP * np.eye(len(averages))).imag / _STEP
            return np.asarray(
                np.einsum("pa,ai->pi", slopes, np.vstack([*self.rows(fits)]) - averages)
            )

    def crossed_parts(self, contrast: Floats) -> tuple[list[Floats], Floats]:
        pairs = zip(self.models, self.gradients, strict=True)
        each, shares = zip(*(m.crossed_parts(contrast @ own) for m, own in pairs), strict=True)
        changes = [np.sum(own, axis=0) for own in zip(*each, strict=True)]
        if self.rows_differ:
            pulls, cells = contrast @ self._gaps(self._fitted, self._own), self.sample.design
            for own, design in zip(changes, (*cells.crossed, cells), strict=True):
                units, weights = design.units(), self._own[0]
                own += np.bincount(units, pulls * weights) / (1.0 - np.bincount(units, weights))
        return changes, np.sum(shares, axis=0)

    def model_covariance(self) -> Floats:
        if not self.is_differentiable:
            return super().model_covariance()
        return _spread(self.gradients, [model.model_covariance() for model in self.models])

    def influence(self, quantities: Quantities) -> Influence:
        if not self.is_differentiable:
            return super().influence(quantities)
        jackknife, each = refitted_jackknife(self, quantities), []
        variances = []
        for model, gradient in zip(self.models, self.gradients, strict=True):
            contrasts = quantities.contrasts @ gradient
            each.append(
                model.influence(replace(quantities, contrasts=contrasts, exact=None)).degrees
            )
            variances.append((contrasts @ model.model_covariance() * contrasts).sum(axis=1))
        is_unread = np.less(variances, 1e-10 * np.sum(variances, axis=0))
        degrees = np.where(is_unread, np.inf, each).min(axis=0)
        # A row that is alone in its level may be just one of the average.
        if not (degrees.all() or self.sample.design.crossed):
            survives = np.isfinite(jackknife.values(0, jackknife.count)).all(axis=1)
            usual = degrees_of(self.sample.design, np.full(degrees.size, np.inf))
            degrees = np.where(survives & (degrees == 0), usual, degrees)
        return Influence(degrees, jackknife)


def _spread(gradients: Sequence[Floats], covariances: Sequence[Floats]) -> Floats:
    total: Floats = np.sum([g @ v @ g.T for g, v in zip(gradients, covariances, strict=True)], 0)
    return total


def _row(array: Any, k: int) -> Any:
    """An array of one row holds for all resamples."""
    return array if array is None or len(array) == 1 else array[k : k + 1]


def _one(fits: Sequence[Fits], k: int) -> list[Fits]:
    lost = ({0: own.lost[k]} if k in own.lost else {} for own in fits)
    return [
        Fits(_row(own.parameters, k), directions, covariance=_row(own.covariance, k))
        for own, directions in zip(fits, lost, strict=True)
    ]
