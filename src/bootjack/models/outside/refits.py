"""Another library's model as a `Refitter`: by that library's own fit, or as our regression."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.errors import Finding, InputError, StatisticError, listing
from bootjack.core.interrupt import checkpoint
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Cost, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.model_terms import ModelTerm
from bootjack.models.design_matrix import ModelData
from bootjack.models.families import fit_regression
from bootjack.models.leverage import fragile_directions
from bootjack.models.model import (
    Fits,
    Influence,
    Quantities,
    Traits,
    drawn_rows,
    touches,
)
from bootjack.models.outside.adapter import Adapter, are_close, quietly
from bootjack.models.outside.new_rows import encoder_of
from bootjack.models.regression import Regression
from bootjack.models.standardised import AnyPredictor, LinearPredictor, Predictive, Predictor
from bootjack.statistics.calling import Layout
from bootjack.statistics.functions import UserFunction

MOST_TERMS = 2000
SLOW_FITS = Cost(batch=8, is_batched=False, runs_user_code=True, is_library_fit=True)

_UNCONVERGED = Finding(
    "not-converged",
    "The model does not converge on the data themselves, so refits that stop early are kept too.",
    "Allow it more iterations, rescale its columns, or use fewer terms.",
    serious=True,
)
_PENALISED = Finding(
    "penalised",
    "The model has a penalty, which pulls its estimates towards 0, and their limits with them.",
    "Read the limits as showing how stable the fit is, and not as a test of the true effects.",
)


class Span:
    """Finds what some of a design's rows leave undetermined, as the lack of a level does."""

    def __init__(self, x: Floats, names: Sequence[str]) -> None:
        self.names, self._sizes = names, np.linalg.norm(x, axis=0)
        self._sizes[self._sizes == 0] = 1.0
        left, values, right = np.linalg.svd(x / self._sizes, full_matrices=False)
        kept = values > 1e-10 * values[0]
        self._basis, self._back = left[:, kept], right[kept] / values[kept, None]
        self.is_full = kept.sum() == len(names)

    def lost(self, rows: Indices) -> Floats:
        """Directions of the coefficients: (directions, columns)."""
        basis = self._basis[np.bincount(rows, minlength=len(self._basis)) > 0]
        values, vectors = np.linalg.eigh(basis.T @ basis)
        return self._directions(vectors.T[values < 1e-11]) if values[0] < 1e-11 else vectors[:0]

    def fragile(self, units: Indices) -> Floats:
        """Those that a single unit determines."""
        leverages = np.bincount(units, np.einsum("ij,ij->i", self._basis, self._basis))
        each = (self._basis[units == unit] for unit in np.flatnonzero(leverages > 1 - 1e-9))
        return self._directions(fragile_directions(each, len(self._back)))

    def _directions(self, vectors: Floats) -> Floats:
        scaled = vectors @ self._back
        is_real = np.abs(scaled) > 1e-7 * np.abs(scaled).max(axis=1, keepdims=True)
        return np.asarray(scaled * is_real / self._sizes)

    def redundant(self, directions: Floats) -> set[str]:
        """Columns without which the others are determined."""
        from scipy.linalg import qr

        is_column: Flags = np.array([n != "" and not n.endswith("Intercept") for n in self.names])
        pivots = qr(directions * self._sizes * is_column, mode="r", pivoting=True)[1]
        return {self.names[k] for k in pivots[: len(directions)]}


@dataclass(eq=False)
class _Reader:
    """Fits some rows, and reads the terms from the fit."""

    adapter: Adapter
    names: list[str]
    span: Span | None
    keeps_unconverged: bool
    statistic: Callable[[Any], Any] | None = None
    layout: Layout | None = None

    def __call__(self, rows: Indices, copies: Indices | None) -> tuple[Floats, Floats | None, Any]:
        """The terms, any directions in which they are not determined, and any model."""
        count, lost, without = len(self.names), None, set[str]()
        if self.span and len(directions := self.span.lost(rows)):
            if (lost := self.among_terms(directions)) is None and not self.adapter.equivalents:
                return np.zeros(count), np.eye(count), None
            without = self.span.redundant(directions)
        try:
            model, has_converged = self.adapter.fit(rows, copies, without)
        except MemoryError:
            raise
        except Exception:  # each library has errors of its own for data that it cannot fit
            return np.full(count, np.nan), None, None
        if not (has_converged or self.keeps_unconverged):
            return np.full(count, np.nan), None, None
        if not self.statistic:
            return self.values(model, without), lost, model
        vary = self.adapter.equivalents
        others = vary(model, directions) if vary and without else []
        is_found = np.isfinite(values := self.values(model, without))
        for other in others:  # a term that tells them apart needs the absent level
            is_found &= np.isclose(self.values(other, without), values, 1e-6, 0.0)
        lost = None if is_found.all() else np.eye(count)[~is_found]
        return np.where(is_found, values, 0.0), lost, model

    def values(self, model: Any, without: set[str]) -> Floats:
        if self.statistic and self.layout:
            return self.layout.read(_called(self.statistic, model, "a refitted model"))
        found = self.adapter.coefficients(model, without)
        return np.array([found.get(name, 0.0) for name in self.names])  # as if it was not selected

    def among_terms(self, directions: Floats) -> Floats | None:
        """None unless the terms are the coefficients of the design's columns."""
        assert self.span
        columns = {name: k for k, name in enumerate(self.span.names) if name}
        if self.statistic or not self.span.is_full or columns.keys() - set(self.names):
            return None
        own = np.zeros((len(directions), len(self.names)))
        own[:, [self.names.index(name) for name in columns]] = directions[:, [*columns.values()]]
        return np.asarray(own / np.abs(own).max(axis=1, keepdims=True))


def _called(statistic: Callable[[Any], Any], model: Any, what: str) -> Any:
    try:
        with quietly():
            return statistic(model)
    except Exception as error:
        message = f"The statistic raised {type(error).__name__} on {what}: {error}"
        raise StatisticError(message, model) from error


@dataclass(eq=False)
class _Models(Fits):
    """With the models themselves, where only they can predict. None stands for a failure."""

    models: list[Portable | None] = field(default_factory=list)


class Refits(Predictive):
    """Its parameters are the model's coefficients, or the values of the user's statistic."""

    traits = Traits(cost=SLOW_FITS)
    why_refits_fail = (
        "Those refits did not converge, lacked a level or gave no value: `failures()` counts them."
    )

    def __init__(
        self, adapter: Adapter, model: Any, statistic: Any, sample: Sample, rows: Indices
    ) -> None:
        self.sample, self.description, self._rows = sample, adapter.description, rows
        adapter.require_rows(sample)
        refitted, has_converged = _checked_refit(adapter, model, rows)
        self.findings = (_UNCONVERGED,) * (not has_converged) + (_PENALISED,) * adapter.is_penalised
        span = Span(*adapter.design) if adapter.design and not adapter.is_penalised else None
        reader = _Reader(adapter, [], span, not has_converged)
        if statistic is None:
            reader.names = [*adapter.coefficients(model)]
            terms = [ModelTerm(name) for name in reader.names]
        else:
            terms = _terms_of(statistic, model, reader)
        if len(terms) > MOST_TERMS:
            raise InputError(
                f"The model gives {len(terms):,} terms, and the limit is {MOST_TERMS:,}. Choose "
                "some with " + keyword("statistic") + "."
            )
        estimate = reader.values(model, set())
        if not np.isfinite(estimate).all():
            names = [terms[k].name for k in np.flatnonzero(~np.isfinite(estimate))]
            raise InputError(
                f"The model has no finite value for {listing(names)}. Check its fit, or leave that "
                "out of the " + keyword("statistic") + "."
            )
        if statistic:
            _require_same_statistic(reader, estimate, refitted, rows)
        own_copy = Portable(copy.deepcopy(model)) if adapter.predicts_by_model else None
        self.full, self._portable = _Models(estimate[None], models=[own_copy]), Portable(reader)
        self.name = self.name if statistic else adapter.name
        count, own = len(terms), None if statistic else adapter.covariance(model)
        self._covariance = np.full((count, count), np.nan) if own is None else own[:count, :count]
        self.quantities = Quantities.of_parameters(terms)

    @property
    def _reader(self) -> _Reader:
        return cast(_Reader, self._portable.function)

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        fits = _Models(np.empty((resamples.count, len(self._covariance))))
        remedy = "another library's model cannot be refitted under it. Use a scheme that draws rows"
        for k, (rows, copies) in enumerate(drawn_rows(resamples, remedy)):
            checkpoint()
            fits.parameters[k], lost, model = self._reader(self._rows[rows], copies)
            if lost is not None:
                fits.lost[k] = lost
            if self._reader.adapter.predicts_by_model:
                fits.models.append(None if model is None else Portable(model))
        return fits

    def covariates(self) -> Any:
        adapter = self._reader.adapter
        if adapter.predicts_by_model:
            return adapter.own_covariates()
        if self._reader.statistic:
            raise InputError(
                "An effect is read from the coefficients. Call `refit` without a statistic."
            )
        if adapter.link is None:
            raise InputError(
                f"The coefficients of a {self.description} give no mean response, so it has no "
                "average effect. Compute the contrast that you need with "
                + keyword("statistic")
                + "."
            )
        return encoder_of(adapter, self._rows).own_rows(self.sample)

    def predictor(self, covariates: Any) -> Predictor:
        adapter = self._reader.adapter
        if adapter.predicts_by_model:
            return AnyPredictor(partial(self._predictions, covariates))
        offset = None if adapter.offset is None else adapter.offset[self._rows]
        rows = encoder_of(adapter, self._rows)(covariates, offset)
        x = np.zeros((len(self._covariance), len(covariates)))
        x[: rows.x.shape[1]] = rows.x.T  # any further parameter is a dispersion
        if isinstance(adapter.link, str):
            return LinearPredictor(x, rows.offset, adapter.link)
        linear = LinearPredictor(x, rows.offset, "plain")
        return AnyPredictor(partial(_through, adapter.link, linear))

    def _predictions(self, covariates: Any, fits: Fits) -> Floats:
        predictions = np.full((len(fits.parameters), len(covariates)), np.nan)
        for k, model in enumerate(getattr(fits, "models", ())):
            if model:
                predictions[k] = self._reader.adapter.predictions(model.function, covariates)
        return predictions

    @property
    def trials(self) -> Floats | None:
        trials = self._reader.adapter.trials
        return None if trials is None else trials[self._rows]

    def model_covariance(self) -> Floats:
        return self._covariance

    def influence(self, quantities: Quantities) -> Influence:
        usual, reader, design = super().influence(quantities), self._reader, self.sample.design
        if not reader.span or reader.adapter.is_spelled_out:
            return usual
        if (fragile := reader.among_terms(reader.span.fragile(design.units()))) is None:
            return usual
        return replace(usual, degrees=usual.degrees * ~touches(quantities.contrasts, fragile))


def _through(function: Any, linear: LinearPredictor, fits: Fits) -> Floats:
    return np.asarray(function(linear(fits)))


def _terms_of(statistic: Any, model: Any, reader: _Reader) -> list[ModelTerm]:
    declared = statistic if isinstance(statistic, UserFunction) else UserFunction(statistic)
    if not callable(function := declared.function):
        raise InputError(
            f"The statistic is {statistic!r}. Pass a function of a fitted model, such as "
            "lambda model: model.rsquared."
        )
    name = declared.name or repr(declared.wrapped([]))
    reader.statistic = function
    reader.layout = Layout.of(name, _called(function, model, "the model"))
    reader.names = reader.layout.names()
    terms = (ModelTerm(name, null=np.nan, knows_range=False) for name in reader.names)
    return [declared.declared(term) for term in terms]  # type: ignore[misc]


def _require_same_statistic(
    reader: _Reader, estimate: Floats, refitted: Any, rows: Indices
) -> None:
    """It may read an option of the fit that the coefficients do not show."""
    values = reader.values(refitted, set())
    differs = ~np.isclose(values, estimate, 1e-4, 0.0)
    if reader.adapter.is_random or (
        differs.any() and (reader.values(refitted, set()) != values).any()
    ):
        differs = ~np.isfinite(values)
    elif differs.any():  # a search may stop elsewhere, but by far less than resamples differ
        drawn = Stream("statistic check").generator().choice(rows, (5, rows.size))
        changes = np.abs([reader(own, None)[0] - values for own in drawn])
        differs &= ~(np.abs(values - estimate) <= 0.2 * np.nan_to_num(changes, nan=np.inf).max(0))
    if differs.any():
        raise InputError(
            f"The term {listing([reader.names[k] for k in np.flatnonzero(differs)])} has another "
            "value for the model than for a refit to all its rows. " + reader.adapter.remedy
        )


def _checked_refit(adapter: Adapter, model: Any, rows: Indices) -> tuple[Any, bool]:
    refitted, has_converged = adapter.fitted_to_all(rows)
    if adapter.reproduces(model, refitted):
        return refitted, has_converged
    if adapter.start_afresh():
        return _checked_refit(adapter, model, rows)
    raise InputError(
        "Fitting the model again to its data does not give its estimates, so resamples would "
        "describe another model. " + adapter.remedy
    )


def compiled(adapter: Adapter, model: Any, sample: Sample, rows: Indices) -> Regression | None:
    """The model as our own regression, if that gives its estimates."""
    if not ((linear := adapter.linear) and adapter.design):
        return None
    (x, names), weights = adapter.design, np.ones(adapter.n)
    for factor in (linear.weights, None if adapter.is_spelled_out else adapter.frequencies):
        weights = weights if factor is None else weights * np.asarray(factor)
    if not (weights > 0).all() or len(names) >= rows.size:
        return None
    offset = None if adapter.offset is None else adapter.offset[rows]
    data = ModelData(
        sample,
        linear.response,
        linear.y[rows],
        tuple(names),
        np.asfortranarray(x if rows.size == len(x) and not adapter.is_spelled_out else x[rows]),
        np.zeros(rows.size) if offset is None else offset,
        weights[rows] if (weights != 1).any() else None,
        encoder_of(adapter, rows),
        covariates=tuple(getattr(adapter.covariates, "columns", ())),
        factors=adapter.factors,
        given_offset=offset,
    )
    try:
        ours = fit_regression(data, linear.family)
    except InputError:
        if linear.family.link == "logit" and Span(x, names).is_full:
            raise  # separation, of which the library's own fit gives little sign
        return None
    terms, theirs = ours.coefficients(), adapter.coefficients(model)
    estimate = terms.values(ours.full.parameters)
    errors = np.diag(terms.errors(estimate, ours.model_covariance()[None])[:, 0] ** 2)
    return ours if are_close([theirs[name] for name in names], estimate, errors) else None
