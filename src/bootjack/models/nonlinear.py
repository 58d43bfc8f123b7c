"""Least squares for a curve that the user wrote, refitted to many resamples at once."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.errors import InputError, StatisticError, listing
from bootjack.core.interrupt import checkpoint
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsValues, AsWeights, Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.engine.term_function import Parameters
from bootjack.inference.model_terms import ModelTerm
from bootjack.models import algebra
from bootjack.models.design_matrix import ModelData, NewRows, matrix, require_finite
from bootjack.models.glm import Family
from bootjack.models.least_squares import LeastSquares
from bootjack.models.leverage import Regressors, by_unit, robust_meat
from bootjack.models.likelihood import parameters
from bootjack.models.log_likelihood import Specification, box_of
from bootjack.models.model import (
    PLAIN,
    Fits,
    Influence,
    Quantities,
    Traits,
    refitted_jackknife,
    times_drawn,
)
from bootjack.models.optimiser import Bounds
from bootjack.models.regression import MeanModel, Regression
from bootjack.models.standardised import AnyPredictor, Predictive, Predictor
from bootjack.schemes.responses import Errors, NormalErrors, ResponseSource, Split

_STEP = 1.5e-8
"""Of a forward difference: the square root of the precision of floats."""
_CLOSE = 1e-4
"""A refit ends within so many standard errors of its minimum."""
_MOST_STEPS = 200


def specification(function: Callable[..., Any], start: Any, bounds: Any) -> Specification:
    """The parameters are named as the function's arguments are."""
    if not callable(function):
        raise InputError(f"`function` is a {type(function).__name__}. Pass a function.")
    arguments = []
    with suppress(TypeError, ValueError):
        arguments = list(inspect.signature(function).parameters.values())[1:]
    names = [own.name for own in arguments if own.kind < own.VAR_POSITIONAL]
    if is_guessed := start is None and bool(names):
        start = np.ones(len(names))
    if not hasattr(start, "keys") and np.ndim(start) < 2 and 0 < np.size(start) <= len(names):
        start = dict(zip(names, np.ravel(start).tolist(), strict=False))
    if hasattr(start, "keys") and names:
        least = sum(own.default is own.empty for own in arguments[: len(names)])
        wanted = names[: max(len(start), least)]
        if set(wanted) != set(start.keys()):
            raise InputError(
                f"The function takes {listing(wanted)} after x, and `start` has "
                f"{listing([*start.keys()] or ['none'])}. Give a number for each."
            )
        start = {name: start[name] for name in wanted}
    bounds = _as_pairs(bounds, len(start) if hasattr(start, "keys") else np.size(start))
    if is_guessed:
        start = dict(zip(names, _inside(box_of(bounds, tuple(names))), strict=True))
    return Specification.of(function, start, bounds, None, None)


def _as_pairs(bounds: Any, count: int) -> Any:
    """SciPy's are all the lower bounds and then all the upper ones."""
    if bounds is None or isinstance(bounds, Mapping):
        return bounds
    try:
        low, high = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
        return np.transpose([np.broadcast_to(low, count), np.broadcast_to(high, count)]).tolist()
    except (TypeError, ValueError):
        raise InputError(
            "Give `bounds` by the parameters' names, as in {'rate': (0, None)}, or as in SciPy: "
            f"(lows, highs), where each is one number or {count}."
        ) from None


def _inside(box: Bounds) -> Floats:
    """1, or if the bounds exclude that, midway between two or 1 away from a lone one."""
    with np.errstate(invalid="ignore"):
        choices = np.array([(box.low + box.high) / 2, box.low + 1, box.high - 1])
    return np.select([(box.low < 1) & (box.high > 1), *np.isfinite(choices)], [1.0, *choices])


def as_columns(x: Any, is_tall: bool, names: Sequence[Any] = ()) -> Any:
    """Several variables come one after the other, or as the columns of a frame or tall array."""
    if hasattr(x, "columns") or isinstance(x, Mapping):
        return x
    x = np.transpose(x) if is_tall else x
    is_many = isinstance(x, tuple | list) and len(x) > 0 and np.ndim(x[0]) > 0
    each = list(x) if is_many or getattr(x, "ndim", 1) == 2 else [x]
    if len(each) == len(names) or (len(each) == 1 < len(names) and np.shape(x) == (len(names),)):
        return dict(zip(names, each if len(each) == len(names) else x, strict=True))
    if names or len(each) > max(np.size(each[0]), 1):
        raise InputError(
            f"`x` holds {len(each):,} variable(s) of {np.size(each[0]):,} values. Give one array "
            "for each variable of the function, in a tuple, or a data frame."
        )
    if len(each) == 1:
        return {str(getattr(each[0], "name", None) or "x"): each[0]}
    return {f"x[{k}]": own for k, own in enumerate(each)}


@dataclass(frozen=True, eq=False)
class CurveFunction:
    """The user's function at fixed values of x, for any number of sets of parameters."""

    function: Portable
    x: Floats
    """(variables, rows)."""
    positions: Mapping[str, int]
    is_tall: bool
    """Whether the function takes the variables as columns."""
    is_batched: bool = False

    def __call__(self, points: Floats) -> Floats:
        """From (fits, parameters) to (fits, rows)."""
        if self.is_batched:
            return self._call(points.T[:, :, None].copy(), (len(points), self.x.shape[1]))
        values = np.full((len(points), self.x.shape[1]), np.nan)
        for k in np.flatnonzero(np.isfinite(points).all(axis=1)):
            values[k] = self._call(points[k], self.x.shape[1:])
        return values

    def of_fits(self, fits: Fits) -> Floats:
        return self(fits.parameters)

    def by_row(self, points: Floats) -> Floats:
        return self(points).T

    def _call(self, point: Floats, shape: tuple[int, ...]) -> Floats:
        x = self.x.T.copy() if self.is_tall else self.x[0].copy()
        if len(self.x) > 1 and not self.is_tall:
            x = Parameters.of(self.x, self.positions)
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self.function(x, *point), np.float64)
        except Exception as error:
            if isinstance(error, ArithmeticError) or "math domain" in str(error):
                return np.full(shape, np.nan)
            at = f" at the parameters {point.tolist()}" * (point.ndim == 1)
            message = f"The function raised {type(error).__name__}{at}: {error}"
            message += f". Its first argument is all of x, as an array of the shape {x.shape}."
            raise StatisticError(message, x) from error
        if values.shape != shape:
            raise InputError(
                f"The function returned the shape {values.shape}. Return one value for each of "
                f"the {shape[-1]:,} values of x."
            )
        return values

    def batched(self, probes: Floats) -> Self:
        """With an array for each parameter, if that gives the same values at these points."""
        together = replace(self, is_batched=True)
        with suppress(InputError):
            alone = self(probes)
            slack = 1e-12 * np.abs(np.nan_to_num(alone)).max()
            for count in (len(probes), 1):
                if not np.allclose(together(probes[:count]), alone[:count], 1e-12, slack, True):
                    return self
            return together
        return self

    def at(self, x: Floats, point: Floats) -> Self:
        """At other values, which must mean the same there as among the old ones."""
        new = replace(self, x=x)
        merged, places = np.unique(np.hstack([self.x, x]), axis=1, return_inverse=True)
        together, old = replace(self, x=merged)(point)[0, places.ravel()], self(point)[0]
        slack = 1e-3 * np.ptp(old) + 1e-9 * np.abs(together)  # a solver's steps may differ
        if (np.abs(together - np.append(old, new(point))) > slack).any():
            raise InputError(
                "The function's value at one x depends on the others, as with x.mean() or x[0], so "
                "it would be another curve at new values. Write that number into the function. "
                "If it starts from the first x, put that first among the new values too."
            )
        return new

    def slopes(self, points: Floats, values: Floats, steps: Floats, highest: Floats) -> Floats:
        """(fits, parameters, rows)."""
        slopes = np.empty((*points.shape, values.shape[1]))
        moved = np.where(points + steps > highest, points - steps, points + steps)
        for j in range(points.shape[1]):
            near = points.copy()
            near[:, j] = moved[:, j]
            np.subtract(self(near), values, out=slopes[:, j])
        slopes /= (moved - points)[:, :, None]
        return slopes


@dataclass(frozen=True, eq=False)
class _Slopes(Regressors):
    x: Floats
    """(fits, parameters, rows)."""

    def gram(self, weights: Weights) -> Floats:
        return (self.x * weights[:, None]) @ self.x.transpose(0, 2, 1)

    def quadratic_forms(self, matrices: Floats) -> Floats:
        return np.asarray(np.einsum("rji,rji->ri", matrices @ self.x, self.x))

    def totals(self, values: Floats, design: Design) -> Floats:
        return by_unit(self.x * values[:, None], design)


class NonlinearLeastSquares(MeanModel, Predictive):
    """Leverages, degrees of freedom and the model's own errors are those of its `tangent`, which
    is the linear regression on the curve's slopes at the fit."""

    name = "nonlinear"
    is_curve = True
    why_refits_fail = (
        "Such resamples do not determine the curve. If the scatter is the same everywhere, use the "
        "Residual scheme, which keeps every row."
    )

    def __init__(self, data: ModelData, model: Specification, is_tall: bool) -> None:
        sample, self.model = data.sample, model
        self.sample, self._data = sample, data
        self.description = f"nonlinear least squares of {data.response}"
        if sample.n <= (p := len(model.names)):
            raise InputError(
                f"The curve has {p} parameters and {sample.n} rows. It needs more rows."
            )
        self._precisions = np.ones(sample.n) if data.weights is None else data.weights
        self._weights = self._precisions * sample.design.row_weights(sample.n)
        positions = {name: k for k, name in enumerate(sample.names[1:])}
        self.curve = CurveFunction(
            model.log_likelihood, matrix(sample.arguments[1]).T, positions, is_tall
        )
        point = self._first_fit()
        for _ in range(2):  # the first round takes SciPy's fit to the precision of the refits
            self._linearise(point)
            refined = self._solve(data.y[None], self._weights[None])[0].parameters[0]
            point = refined if (np.abs(refined - point) < self._far).all() else point
        self._linearise(point)
        slopes = self._slopes[0].T
        line = replace(data, names=model.names, x=slopes, offset=self._fitted[0] - slopes @ point)
        self.tangent = LeastSquares.fitted(replace(line, covariates=sample.names[1:]), Family())
        self._to_tangent = self.tangent.coefficients().contrasts
        normal = Stream("curve").generator().normal(size=(7, p))
        probes = point + 3.0 * normal * np.sqrt(self.model_covariance().diagonal())
        self.curve = self.curve.batched(np.clip(probes, model.box.low, model.box.high))
        self._regroup(sample)

    def _regroup(self, sample: Sample) -> None:
        self.sample, self.tangent = sample, self.tangent.regrouped(sample)
        batch = max(1, (1 << 15) // sample.n) if self.curve.is_batched else 32
        self.traits = Traits(
            Demand(),
            Cost(200.0, batch, self.curve.is_batched, runs_user_code=True),
            allows_for_leverage=not sample.design.is_clustered,
            residual_degrees=self.tangent.traits.residual_degrees,
        )
        own = self._slopes, self._data.y - self._fitted, self._weights[None]
        self.full = Fits(self._point, covariance=self._sandwich(*own, times_drawn(None)))

    def regrouped(self, sample: Sample) -> "NonlinearLeastSquares":
        regrouped = super().regrouped(sample)
        assert isinstance(regrouped, NonlinearLeastSquares)
        regrouped._regroup(sample)
        return regrouped

    def _first_fit(self) -> Floats:
        from scipy.optimize import least_squares

        model, roots = self.model, np.sqrt(self._weights)
        if not np.isfinite(values := self.curve(model.start[None])[0]).all():
            row = int(np.isfinite(values).argmin())
            raise InputError(
                f"The function is {values[row]} at `start`, for {self.sample.row_name(row)}. Start "
                "where it is finite."
            )
        roots /= np.sqrt(np.mean(np.square(roots * self._data.y))) or 1.0
        is_bounded = np.isfinite([model.box.low, model.box.high]).any()

        def residuals(point: Any) -> Any:
            return roots * (self.curve(point[None])[0] - self._data.y)

        with np.errstate(all="ignore"):
            found = least_squares(
                residuals,
                model.start,
                bounds=(model.box.low, model.box.high),
                method="trf" if is_bounded else "lm",
                x_scale="jac",
                gtol=1e-14,
                max_nfev=1000 * model.start.size,
            )
        if not (found.success and np.isfinite(found.fun).all()):
            raise InputError(
                "The fit of the curve did not converge. Give a `start` that is nearer to the data, "
                "or " + keyword("bounds") + "."
            )
        return np.asarray(found.x)

    def _linearise(self, point: Floats) -> None:
        self._point, self._fitted = point[None], self.curve(point[None])
        roots, start = np.sqrt(self._weights), np.abs(self.model.start)
        self._sizes, height = np.where(start > 0, start, 1.0), np.linalg.norm(roots * self._fitted)
        self._share = np.ones(point.size)
        for _ in range(3):  # a step should move the curve by well over its rounding error
            self._slopes = self._slopes_at(self.curve, self._point, self._fitted)
            self._lengths = np.linalg.norm(self._slopes[0] * roots, axis=1)
            if not (is_known := np.isfinite(self._lengths) & (self._lengths > 0)).all():
                raise self._undetermined(~is_known)
            self._sizes = np.minimum(height / self._lengths, 1e4 * self._sizes)
            # A position far from 0, such as the time of a peak, needs a far smaller share.
            self._share = np.clip(1e3 * self._sizes / (np.abs(point) + self._sizes), 1e-6, 1.0)
        units = self._slopes[0] * roots / self._lengths[:, None]
        sizes, axes = np.linalg.eigh(units @ units.T)
        if sizes[0] < 10 * algebra.LEAST_INFORMATION:
            raise self._undetermined(np.abs(axes[:, 0]) > 0.01)
        variance = np.mean(np.square(roots * (self._data.y - self._fitted)))
        self._far = 10.0 * np.sqrt(variance * (np.square(axes) / sizes).sum(axis=1)) / self._lengths
        self._enough = _CLOSE**2 * variance + (1e-14 * height) ** 2

    def _undetermined(self, which: Flags) -> InputError:
        pairs = zip(self.model.names, self._point[0], which, strict=True)
        at = ", ".join(f"{name} = {value:.4g}" for name, value, is_one in pairs if is_one)
        return InputError(
            f"The data do not determine the curve where its fit ended, with {at}. Try another "
            "`start`, or replace a parameter by a fixed number."
        )

    def _slopes_at(self, curve: CurveFunction, points: Floats, values: Floats) -> Floats:
        steps = _STEP * np.maximum(self._share * np.abs(points), self._sizes)
        return curve.slopes(points, values, steps, self.model.box.high)

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        y, weights = self._data.y[None], self._weights[None]
        if isinstance(resamples, AsWeights):
            weights = resamples.weights() * self._precisions
        else:
            y = resamples.values()[0]
        fits, slopes, residuals = self._solve(y, weights)
        if with_covariance:
            with np.errstate(all="ignore"):
                fits.covariance = self._sandwich(slopes, residuals, weights, times_drawn(resamples))
        return fits

    def _solve(self, y: Floats, weights: Floats) -> tuple[Fits, Floats, Floats]:
        """Levenberg and Marquardt's steps from the sample's fit, for all resamples side by side.

        It also gives the slopes and the residuals of each fit. One that runs off along a ridge, as
        a plateau that is out of sight does, counts where it stops: its side is known.
        """
        y, weights = np.broadcast_arrays(y, weights)
        (count, n), p, box = y.shape, self._point.size, self.model.box
        fits, last, left = (
            Fits(np.full((count, p), np.nan)),
            np.zeros((count, p, n)),
            np.zeros(y.shape),
        )
        points, values = self._point.repeat(count, 0), self._fitted.repeat(count, 0)
        going, damping, slopes = np.arange(count), np.zeros(count), self._slopes
        with np.errstate(all="ignore"):
            for step in range(_MOST_STEPS):
                checkpoint()
                residuals = y - values
                hessians, gradients = self._equations(points, slopes, residuals, weights)
                steps, has_full_rank = algebra.solve(hessians.copy(), gradients)
                # Where no step helps, however short, the curve has a corner at its minimum.
                is_done = ((steps * gradients).sum(axis=1) <= self._enough) | (damping > 1e9)
                if step == 0:
                    fits.lost.update(dict.fromkeys(going[~has_full_rank].tolist(), np.eye(p)))
                    is_done |= ~has_full_rank
                elif step == _MOST_STEPS - 1:
                    is_done |= (np.abs(points - self._point) > self._far).any(axis=1)
                ended = going[is_done]
                fits.parameters[ended], left[ended] = points[is_done], residuals[is_done]
                last[ended] = slopes[is_done] if len(slopes) == len(going) else slopes
                if damping.any():
                    hessians *= 1.0 + damping[:, None, None] * np.eye(p)
                    steps = algebra.solve(hessians, gradients)[0]
                if is_done.all():
                    break
                each = going, points, values, y, weights, residuals, steps, damping
                if is_done.any():
                    each = tuple(own[~is_done] for own in each)
                going, points, values, y, weights, residuals, steps, damping = each
                trials = np.clip(points + steps / self._lengths, box.low, box.high)
                tried = self.curve(trials)
                moves = tried - values
                helps = np.einsum("ri,ri,ri->r", weights, moves, 2.0 * residuals - moves) > 0
                points[helps], values[helps] = trials[helps], tried[helps]
                damping = np.where(helps, damping / 5.0, np.maximum(10.0 * damping, 1e-3))
                slopes = self._slopes_at(self.curve, points, values)
        return fits, last, left

    def _equations(
        self, points: Floats, slopes: Floats, residuals: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """In units of the sample's information. A parameter that presses on a bound is held."""
        box, weighted = self.model.box, slopes * weights[:, None]
        gradients = np.einsum("rji,ri->rj", weighted, residuals) / self._lengths
        hessians = weighted @ slopes.transpose(0, 2, 1) / np.outer(self._lengths, self._lengths)
        is_held = np.where(gradients > 0, points >= box.high, points <= box.low)
        if is_held.any():
            gradients[is_held] = 0.0
            hessians = np.where(
                is_held[:, None] | is_held[..., None], np.eye(box.low.size), hessians
            )
        return hessians, gradients

    def _sandwich(
        self, slopes: Floats, residuals: Floats, weights: Floats, draws: Weights
    ) -> Floats:
        x, own = _Slopes(slopes / self._lengths[:, None]), self._weights[None]
        bread = algebra.inverses(x.gram(weights))
        scatter = robust_meat(x, bread, residuals * own, own, draws, self.sample.design)
        return np.asarray(bread @ scatter @ bread / np.outer(self._lengths, self._lengths))

    def model_covariance(self) -> Floats:
        return self._to_tangent @ self.tangent.model_covariance() @ self._to_tangent.T

    def reported_dispersion(self) -> float:
        return self.tangent.reported_dispersion()

    def regression(self) -> Regression:
        return self.tangent

    def runaway_parameters(self, replicates: Floats) -> Indices:
        assert self.full.covariance is not None
        far = 10.0 * np.sqrt(self.full.covariance[0].diagonal())
        shares = (np.abs(replicates - self._point.T) > far[:, None]).mean(axis=1)
        return np.flatnonzero((shares > 0.05) & (far > 0))

    def influence(self, quantities: Quantities) -> Influence:
        linear = replace(quantities, contrasts=quantities.contrasts @ self._to_tangent, exact=None)
        return Influence(
            self.tangent.influence(linear).degrees, refitted_jackknife(self, quantities)
        )

    def coefficients(self) -> Quantities:
        return parameters(self.model)

    def means_at(self, data: Any, offset: Any) -> tuple[Quantities, NewRows]:
        if offset is not None:
            raise InputError("A curve has no offset. Leave it out.")
        curve, rows = self._at(as_columns(data, self.curve.is_tall, self.sample.names[1:]))
        values = curve(self._point)
        require_finite("new row {}".format, ["function"], values)
        slopes = self._slopes_at(curve, self._point, values)[0].T
        terms = tuple(ModelTerm(f"new row {k}", is_linear=False) for k in range(len(slopes)))
        constants = values[0] - slopes @ self._point[0]
        return Quantities(terms, PLAIN * len(terms), slopes, constants, curve.by_row), rows

    def _at(self, data: Any) -> tuple[CurveFunction, NewRows]:
        rows = self._data.encode(data, None)
        return self.curve.at(np.array([*rows.covariates.values()]), self._point), rows

    def covariates(self) -> Any:
        return self.tangent.covariates()

    def predictor(self, covariates: Any) -> Predictor:
        return AnyPredictor(self._at(covariates)[0].of_fits)

    def row_scores(self) -> Floats:
        return self.tangent.row_scores()

    def split(self, resamples: Resamples | None, errors: Errors) -> Split:
        fitted = self.curve(self.refit(resamples, False).parameters) if resamples else self._fitted
        y = resamples.values()[0] if isinstance(resamples, AsValues) else self._data.y
        return self.tangent.split_into(fitted, y - fitted, errors)

    def simulation(self, resamples: Resamples | None) -> ResponseSource:
        return NormalErrors(self, resamples)
