"""Maximum likelihood for a model that the user wrote, refitted from the full fit's Hessian."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import nan
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.errors import InputError, StatisticError
from bootjack.core.interrupt import checkpoint
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.resamples import AsValues, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.model_terms import ModelTerm
from bootjack.models.algebra import dots, pieces
from bootjack.models.leverage import by_unit, fragile_directions
from bootjack.models.log_likelihood import LogLikelihood, Specification
from bootjack.models.model import (
    LINKS,
    Fits,
    Influence,
    Quantities,
    Refitter,
    Traits,
    degrees_of,
    drawn_rows,
    effective_units,
    meat,
    refitted_jackknife,
    touches,
)
from bootjack.models.newton import Equations
from bootjack.models.optimiser import (
    FAINT,
    FullMaximum,
    bfgs,
    derivatives,
    find_maximum,
    maximise,
    nelder_mead,
)
from bootjack.schemes.responses import Errors, ResponseSource, SampleDraws, Split
from bootjack.statistics.deletion import EXACT_UNITS
from bootjack.statistics.statistic import Deletions

_MOST_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Refit:
    """From the sample's maximum to a resample's."""

    full: FullMaximum
    function: LogLikelihood

    def by_bfgs(self, known: Equations | None) -> Floats | None:
        """The gradient and information at the sample's maximum may be `known`, in its frame."""
        function, point, axes = self.function, self.full.maximum.point, self.full.maximum.axes
        if len(axes) < point.size or not self.full.is_smooth:
            return None
        slopes, information = known or (
            function.slopes(point, axes, np.ones(point.size)),
            np.eye(point.size),
        )
        sizes, turns = np.linalg.eigh(information)
        if not sizes[0] > FAINT:
            return None
        diagonal = information.diagonal()
        place = bfgs(
            lambda at: function.slopes(point + at @ axes, axes, diagonal),
            (turns / sizes) @ turns.T,
            slopes,
        )
        if place is None or not function.model.box.holds(reached := point + place @ axes):
            return None
        return reached if known or self._is_determined(reached) else None

    def _is_determined(self, point: Floats) -> bool:
        """A parameter without effect has no slope either, and would pass for converged."""
        objective, moves = self.function.value, np.diag(np.linalg.norm(self.full.frame, axis=0))
        top = objective(point)
        return all(not abs(objective(point + move) - top) < 1e-6 for move in moves)

    def by_newton(self, fits: Fits, k: int) -> Floats | None:
        """It notes in `fits` which parameters resample `k` leaves undetermined."""
        objective, start, frame = self.function.value, self.full.maximum.point, self.full.frame
        find = partial(maximise, adapts=False) if self.full.is_smooth else nelder_mead
        maximum = find(objective, start, frame, self.function.model.box)
        if len(maximum.flat):
            errors = np.linalg.norm(frame, axis=0)
            is_loose = (np.abs(maximum.flat) > 1e-3 * errors).any(axis=0)
            fits.lost[k] = np.eye(start.size)[is_loose]
            far = maximum.point + 100.0 * np.concatenate([maximum.flat, -maximum.flat])
            if min(map(objective, far)) < objective(maximum.point) - 1.0:
                fits.separated.add(k)
        return maximum.point if maximum.is_converged else None


@dataclass(eq=False)
class RowDerivatives:
    """Each row's derivatives along the maximum's `axes`, and what they tell without a refit."""

    axes: Floats
    scores: Floats
    """(axes, rows)."""
    information: Floats | None
    """(axes, axes, rows), or None if they would take too much room."""
    design: Design

    def weighted(self, weights: Weights) -> Equations | None:
        """Without each row's information, the sample's own stands in, if the scores show that the
        resample has a fair share of it in every direction."""
        if self.information is not None:
            weights = weights.astype(np.float64, copy=False)
            return self.scores @ weights, self.information @ weights
        slopes, scatter = self._sums(weights)
        if np.linalg.eigvalsh(scatter - 0.2 * self._scatter)[0] < 0.01:
            return None
        return slopes, np.eye(len(slopes))

    def _sums(self, weights: Weights) -> Equations:
        """Of the scores, and of their products."""
        p, n = self.scores.shape
        slopes, scatter = np.zeros(p), np.zeros((p, p))
        for rows in pieces(n, p):
            weighted = self.scores[:, rows] * weights[rows]
            slopes += weighted.sum(axis=1)
            scatter += dots(weighted, self.scores[:, rows])
        return slopes, scatter

    @lazy
    def _scatter(self) -> Floats:
        return self._sums(self.design.row_weights(self.scores.shape[1]))[1]

    def deletion_steps(self, start: int, stop: int) -> Floats:
        """Newton's first step for each unit that is left out."""
        return -self._unit_scores[:, start:stop].T @ self.axes

    def shares(self, contrast: Floats) -> Floats:
        """Observed curvatures and squared scores both estimate them. Noise makes either uneven."""
        if not (direction := self.axes @ contrast).any():
            return np.ones(self.design.n_units)
        direction = direction / np.abs(direction).max()
        both = [(direction @ self._unit_scores) ** 2]
        if self._unit_information is not None:
            both.insert(0, np.einsum("j,k,jkg->g", direction, direction, self._unit_information))
        shares: Floats = min(both, key=lambda s: np.square(s / (s.sum() or np.nan)).sum())
        return shares

    def fragile_directions(self) -> Floats:
        if self._unit_information is None:
            return self.axes[:0]
        information = self._unit_information.transpose(2, 0, 1)
        suspects = information[np.einsum("gjk,gjk->g", information, information) > 0.99]
        moved = fragile_directions(suspects, len(self.axes), 1e-4) @ self.axes
        is_loose = (np.abs(moved) > 1e-3 * np.linalg.norm(self.axes, axis=0)).any(axis=0)
        directions: Floats = np.eye(is_loose.size)[is_loose]
        return directions

    @lazy
    def _unit_scores(self) -> Floats:
        return by_unit(self.scores, self.design, self.design.weights)

    @lazy
    def _unit_information(self) -> Floats | None:
        own, design = self.information, self.design
        return None if own is None else by_unit(own, design, design.weights)


class Likelihood(Refitter):
    description = "maximum likelihood"

    def __init__(self, sample: Sample, model: Specification) -> None:
        self.sample, self.model, self._design = sample, model, sample.design
        self._columns = [np.asarray(argument.as_array()).view() for argument in sample.arguments]
        with np.errstate(all="ignore"):
            self.whole = LogLikelihood(model, self._columns, self._design.weights)
            by_row = self.whole.check()
            self._found = find_maximum(
                self.whole.value, model.start, model.box, model.names, sample.n
            )
            self.maximum, is_smooth = self._found.maximum, self._found.is_smooth
            self._top = self.whole.value(self.maximum.point)
            self._is_local = by_row and self._needs_no_other_units()
            self._takes_weights = (
                not is_smooth or self.whole.check_gradient(self.maximum)
            ) and by_row
            self.traits = Traits(Demand(rows=not self._takes_weights))
            self.full = Fits(self.maximum.point[None])
            self._rows = self._row_derivatives() if by_row and is_smooth else None

    def _needs_no_other_units(self) -> bool:
        """Lags, centring and arrays from outside the data all tie a row's value to other rows."""
        is_odd = self._design.units() % 2 == 1
        whole = self.whole.rows(self.maximum.point)
        for rows in (np.flatnonzero(is_odd), np.flatnonzero(~is_odd)):
            try:
                part = self._repeated(rows)[0].rows(self.maximum.point)
            except StatisticError:
                return False
            if part.shape != rows.shape or not np.allclose(part, whole[rows], 1e-9, 1e-9):
                return False
        return True

    @lazy
    def _only_groups_by_ids(self) -> bool:
        return not self.sample.reads_ids_as_data(lambda _, renamed: self._is_as_high(renamed))

    def _is_as_high(self, columns: Any) -> bool:
        function = LogLikelihood(self.model, columns, None, self.whole.copies)
        try:
            return math.isclose(function.value(self.maximum.point), self._top)
        except StatisticError:
            return False

    def _row_derivatives(self) -> RowDerivatives | None:
        """They give the sample's sandwich and, weighted, each refit's first step."""
        point, axes = self.maximum.point, self.maximum.axes
        if not len(axes):
            self.full.covariance = np.zeros((1, point.size, point.size))
            return None
        steps = self.model.box.steps(point, axes, self._top)
        has_room = self.sample.n * point.size**2 <= _MOST_CELLS
        total = np.asarray if has_room else self.whole.total
        scores, information = derivatives(self.whole.rows, point, axes, steps, total)
        rows = RowDerivatives(axes, scores, information if has_room else None, self._design)
        if has_room:
            information = information @ self._design.row_weights(self.sample.n).astype(np.float64)
        self.full.covariance = self._sandwich(scores.copy(), information, np.ones(1))[None]
        return rows

    def regrouped(self, sample: Sample) -> "Likelihood":
        return Likelihood(sample, self.model)

    def row_scores(self) -> Floats | None:
        return self._rows.scores if self._rows else None

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        count, p = resamples.count, self.maximum.point.size
        fits, draws = Fits(np.full((count, p), np.nan)), np.ones((count, 1))
        if with_covariance:
            fits.covariance = np.full((count, p, p), np.nan)
            draws = draws if isinstance(resamples, AsValues) else resamples.unit_weights()

        def fill(k: int, function: LogLikelihood, rows: Indices | None, weights: Any) -> None:
            refit = Refit(self._found, function)
            known = self._rows.weighted(weights) if self._rows and weights is not None else None
            point = refit.by_bfgs(known)
            if point is None and (point := refit.by_newton(fits, k)) is None:
                return
            fits.parameters[k] = point
            if fits.covariance is not None:
                fits.covariance[k] = self._covariance(function, point, rows, draws[k])

        cases = self._cases(resamples)
        with np.errstate(all="ignore"):
            for k in range(count):
                checkpoint()
                fill(k, *next(cases))  # so that one resample's rows go before the next one's come
        return fits

    def _cases(
        self, resamples: Resamples
    ) -> Iterator[tuple[LogLikelihood, Indices | None, Weights | None]]:
        """Each resample's log-likelihood, its rows unless it has all, and the weight of every row
        of the sample."""
        if isinstance(resamples, AsValues):
            for columns in resamples.arguments():
                yield replace(self.whole, columns=columns), None, None
        elif self._takes_weights:
            yield from map(self._weighted, resamples.weights())
        else:
            remedy = (
                "the log-likelihood and any gradient must return one value for each row, not their "
                "sum"
            )
            for rows, new_ids in drawn_rows(resamples, remedy):
                yield self._repeated(rows, new_ids if self._only_groups_by_ids else None)

    def _weighted(self, weights: Weights) -> tuple[LogLikelihood, Indices, Weights]:
        rows = np.flatnonzero(weights > 0)
        own = weights[rows].astype(np.float64, copy=False)
        if not self._is_local:
            return replace(self.whole, weights=own, counted=rows), rows, weights
        columns = [column.take(rows, axis=0) for column in self._columns]
        return LogLikelihood(self.model, columns, own, self.whole.copies), rows, weights

    def _repeated(
        self, rows: Indices, new_ids: Indices | None = None
    ) -> tuple[LogLikelihood, Indices, Floats]:
        columns = self.sample.take(rows, new_ids)
        weights = np.bincount(rows, minlength=self.sample.n).astype(np.float64)
        return LogLikelihood(self.model, columns, None, self.whole.copies), rows, weights

    def _covariance(
        self, function: LogLikelihood, point: Floats, rows: Indices | None, draws: Weights
    ) -> Floats:
        if not len(axes := self.maximum.axes):
            return np.zeros((point.size, point.size))
        steps = self.model.box.steps(point, axes, self._top)
        slopes, information = derivatives(function.rows, point, axes, steps, function.total)
        scores = np.zeros((len(axes), self.sample.n))
        scores[:, slice(None) if rows is None else rows] = slopes
        return self._sandwich(scores, information, draws)

    def _sandwich(self, scores: Floats, information: Floats, draws: Weights) -> Floats:
        """The scores are overwritten."""
        design, axes = self._design, self.maximum.axes
        if not np.isfinite(information).all():
            return np.full(2 * axes.shape[1:], math.nan)
        totals = by_unit(scores, design, design.weights)[None]
        sizes, turns = np.linalg.eigh(information)
        bread = axes.T @ (turns * np.where(sizes > 1e-6, 1.0 / sizes, 0.0)) @ turns.T
        covariance: Floats = bread @ meat(totals, draws[None], design.edges)[0] @ bread.T
        return covariance

    def model_covariance(self) -> Floats:
        axes = self.maximum.axes
        return axes.T @ axes if self._found.is_smooth else super().model_covariance()

    def influence(self, quantities: Quantities) -> Influence:
        if not (rows := self._rows):
            return super().influence(quantities)
        design, contrasts = self._design, quantities.contrasts
        is_fragile = touches(contrasts, rows.fragile_directions())
        degrees = degrees_of(
            design, effective_units(contrasts, partial(map, rows.shares)), is_fragile
        )
        if design.n_units <= EXACT_UNITS:
            return Influence(degrees, refitted_jackknife(self, quantities))
        steps = partial(self._one_step, quantities)
        return Influence(degrees, Deletions(design.n_units, steps, is_formula=not quantities.exact))

    def _one_step(self, quantities: Quantities, start: int, stop: int) -> Floats:
        assert self._rows
        return quantities.of_fits(Fits(self.maximum.point + self._rows.deletion_steps(start, stop)))

    def split(self, resamples: Resamples | None, errors: Errors) -> Split:
        raise InputError(
            "A likelihood has no residuals to resample. Use "
            + keyword("scheme", None)
            + ", or pass `simulate` for the parametric bootstrap."
        )

    def simulation(self, resamples: Resamples | None) -> ResponseSource:
        if self.model.simulate is None:
            raise InputError(
                "The parametric bootstrap needs `simulate`: a function of the parameters, the "
                "columns and `rng` that returns new data."
            )
        fits = self.refit(resamples, False) if resamples else self.full
        return SampleDraws(fits.parameters, partial(self._simulated, self.model.simulate))

    def _simulated(self, simulate: Portable, point: Floats, rng: np.random.Generator) -> list[Any]:
        columns = [column.copy() for column in self._columns]
        point = point if np.isfinite(point).all() else self.maximum.point
        try:
            drawn = simulate(self.model.parameters(point), *columns, rng)
        except Exception as error:
            raise self.whole.failure(simulate.function, point, error) from error
        new = [np.asarray(part) for part in (drawn if isinstance(drawn, tuple) else (drawn,))]
        shapes = [part.shape for part in new]
        if shapes != [column.shape for column in columns[: len(new)]]:
            raise InputError(
                f"`simulate` returned the shapes {shapes}. Return a new first column, or a tuple "
                f"of all of them, shaped like the data: {[column.shape for column in columns]}."
            )
        return [*new, *(column.copy() for column in self._columns[len(new) :])]


def parameters(model: Specification) -> Quantities:
    """Those that must be positive, or are shares, are studentized on a scale without bounds."""
    scales = {link.bounds: name for name, link in LINKS.items()}
    bounds = zip(model.box.low.tolist(), model.box.high.tolist(), strict=True)
    terms = tuple(
        ModelTerm(name, pair, scales.get(pair, "plain"), null=0.0 if pair[0] < 0 < pair[1] else nan)
        for name, pair in zip(model.names, bounds, strict=True)
    )
    return Quantities.of_parameters(terms)
