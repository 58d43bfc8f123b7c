"""Another library's model as a `Refitter`: by that library's own fit, or as our regression."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError, StatisticError, listing
from bootjack.core.interrupt import checkpoint
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Cost, Resamples
from bootjack.inference.model_terms import ModelTerm
from bootjack.models.families import fit_regression
from bootjack.models.model import (
    Fits,
    Influence,
    Quantities,
    Traits,
    drawn_rows,
    touches,
)
from bootjack.models.outside.adapter import Adapter, are_close, fitted_to_all, quietly
from bootjack.models.outside.linear import Linear, Span
from bootjack.models.outside.rows import Drawn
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


@dataclass(eq=False)
class _Reader:
    """Fits some rows, and reads the terms from the fit."""

    adapter: Adapter
    names: list[str]
    span: Span | None
    keeps_unconverged: bool
    statistic: Callable[[Any], Any] | None = None
    layout: Layout | None = None

    def __call__(self, drawn: Drawn) -> tuple[Floats, Floats | None, Any]:
        """The terms, any directions in which they are not determined, and any model."""
        count, lost, without = len(self.names), None, set[str]()
        if self.span and len(directions := self.span.lost(drawn.rows)):
            if (lost := self.among_terms(directions)) is None and not self.adapter.equivalents:
                return np.zeros(count), np.eye(count), None
            without = self.span.redundant(directions)
        elif not self.statistic and not self.keeps_unconverged:
            with suppress(Exception), quietly():  # the library's own fit then decides
                if (values := self.adapter.solve(drawn)) is not None:
                    return values, None, None
        try:
            model, has_converged = self.adapter.fit(drawn, without)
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


class Refits(Predictive):
    """Its parameters are the model's coefficients, or the values of the user's statistic."""

    traits = Traits(cost=SLOW_FITS)
    why_refits_fail = (
        "Those refits did not converge, lacked a level or gave no value: `failures()` counts them."
    )

    def __init__(self, adapter: Adapter, model: Any, statistic: Any) -> None:
        self.sample, self.description = adapter.rows.sample, adapter.description
        refitted, has_converged = _checked_refit(adapter, model)
        self.findings = (_UNCONVERGED,) * (not has_converged) + (_PENALISED,) * adapter.is_penalised
        linear = None if adapter.is_penalised else adapter.linear
        span = Span(linear.x, linear.names) if linear else None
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
            _require_same_statistic(reader, estimate, refitted)
        self.full, self._portable = Fits(estimate[None]), Portable(reader)
        self.name = self.name if statistic else adapter.name
        count, own = len(terms), None if statistic else adapter.covariance(model)
        self._covariance = np.full((count, count), np.nan) if own is None else own[:count, :count]
        self.quantities = Quantities.of_parameters(terms)

    @property
    def _reader(self) -> _Reader:
        return cast(_Reader, self._portable.function)

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        fits = Fits(np.empty((resamples.count, len(self._covariance))))
        for _ in self._fill(fits, resamples):
            pass
        return fits

    def _fill(self, fits: Fits, resamples: Resamples) -> Iterator[Any]:
        """It yields each model, or None for a failure."""
        remedy = "another library's model cannot be refitted under it. Use a scheme that draws rows"
        for k, (rows, copies) in enumerate(drawn_rows(resamples, remedy)):
            checkpoint()
            drawn = self._reader.adapter.rows.drawn(rows, copies)
            fits.parameters[k], lost, model = self._reader(drawn)
            if lost is not None:
                fits.lost[k] = lost
            yield model

    @property
    def _mean(self) -> Linear:
        if self._reader.statistic:
            raise InputError(
                "An effect is read from the coefficients. Call `refit` without a statistic."
            )
        if not ((linear := self._reader.adapter.linear) and linear.link):
            raise InputError(
                f"The coefficients of a {self.description} give no mean response, so it has no "
                "average effect. Compute the contrast that you need with "
                + keyword("statistic")
                + "."
            )
        return linear

    def covariates(self) -> Any:
        return self._mean.encoder(self._reader.adapter.rows).own_rows(self.sample)

    def predictor(self, covariates: Any) -> Predictor:
        mean, rows = self._mean, self._reader.adapter.rows
        new = mean.encoder(rows)(
            covariates, None if mean.offset is None else mean.offset[rows.used]
        )
        x = np.zeros((len(self._covariance), len(covariates)))
        x[: new.x.shape[1]] = new.x.T  # any further parameter is a dispersion
        if isinstance(mean.link, str):
            return LinearPredictor(x, new.offset, mean.link)
        linear = LinearPredictor(x, new.offset, "plain")
        return AnyPredictor(partial(_through, mean.link, linear))

    @property
    def trials(self) -> Floats | None:
        linear, rows = self._reader.adapter.linear, self._reader.adapter.rows
        return linear.trials[rows.used] if linear and linear.trials is not None else None

    def model_covariance(self) -> Floats:
        return self._covariance

    def influence(self, quantities: Quantities) -> Influence:
        usual, reader, design = super().influence(quantities), self._reader, self.sample.design
        if not reader.span or reader.adapter.rows.is_spelled_out:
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


def _require_same_statistic(reader: _Reader, estimate: Floats, refitted: Any) -> None:
    """It may read an option of the fit that the coefficients do not show."""
    values = reader.values(refitted, set())
    differs = ~np.isclose(values, estimate, 1e-4, 0.0)
    if reader.adapter.is_random or (
        differs.any() and (reader.values(refitted, set()) != values).any()
    ):
        differs = ~np.isfinite(values)
    elif differs.any():  # a search may stop elsewhere, but by far less than resamples differ
        rows = reader.adapter.rows
        drawn = Stream("statistic check").generator().choice(rows.used.size, (5, rows.used.size))
        changes = np.abs([reader(rows.drawn(own))[0] - values for own in drawn])
        differs &= ~(np.abs(values - estimate) <= 0.2 * np.nan_to_num(changes, nan=np.inf).max(0))
    if differs.any():
        raise InputError(
            f"The term {listing([reader.names[k] for k in np.flatnonzero(differs)])} has another "
            "value for the model than for a refit to all its rows. " + reader.adapter.remedy
        )


def _checked_refit(adapter: Adapter, model: Any) -> tuple[Any, bool]:
    refitted, has_converged = fitted_to_all(adapter)
    if adapter.reproduces(model, refitted):
        return refitted, has_converged
    if adapter.start_afresh():
        return _checked_refit(adapter, model)
    raise InputError(
        "Fitting the model again to its data does not give its estimates, so resamples would "
        "describe another model. " + adapter.remedy
    )


def compiled(adapter: Adapter, model: Any) -> Regression | None:
    """The model as our own regression, if that gives its estimates."""
    if not ((linear := adapter.linear) and (response := linear.response)):
        return None
    data, names = linear.data(response, adapter.rows), linear.names
    if len(names) >= data.y.size or (data.weights is not None and not (data.weights > 0).all()):
        return None
    try:
        ours = fit_regression(data, response.family)
    except InputError:
        if response.family.link == "logit" and Span(linear.x, names).is_full:
            raise  # separation, of which the library's own fit gives little sign
        return None
    terms, theirs = ours.coefficients(), adapter.coefficients(model)
    estimate = terms.values(ours.full.parameters)
    errors = np.diag(terms.errors(estimate, ours.model_covariance()[None])[:, 0] ** 2)
    return ours if are_close([theirs[name] for name in names], estimate, errors) else None
