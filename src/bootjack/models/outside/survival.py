"""The gradients of survival models' log-likelihoods, on the rows of a resample."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.models.optimiser import Score
from bootjack.models.outside.rows import Drawn


class CoxScore:
    """Of the partial likelihood, with Efron's (1977) rule for ties. A row is at risk after the
    first of its two `times`, and up to the second."""

    def __init__(
        self, x: Floats, times: Floats, events: Flags, weights: Floats, strata: Indices | None
    ) -> None:
        self._x, self._events, self._weights = x - x.mean(axis=0), events, weights / weights.mean()
        self._ranks, self._strata = np.unique(times, return_inverse=True)[1].reshape(2, -1), strata

    def __call__(self, drawn: Drawn) -> Score:
        rows = drawn.rows
        x, times, has_event = self._x[rows], self._ranks[:, rows], self._events[rows]
        weights = self._weights[rows] if drawn.frequencies is None else drawn.frequencies
        if self._strata is not None:  # they follow each other in time, so no two share a risk set
            strata = self._strata[rows] if drawn.matched is None else drawn.matched
            times += self._ranks.size * strata
        events = np.flatnonzero(has_event)
        events = events[times[1, events].argsort()]
        moments, firsts, own, ties = np.unique(times[1, events], True, True, True)
        enters, leaves = moments.searchsorted(times, "right")
        gone = (np.arange(events.size) - firsts[own]) / ties[own]
        mean_weights, size = (np.bincount(own, weights[events]) / ties)[own], moments.size + 1

        def score(coefficients: Floats) -> Floats:
            risks = weights * np.exp(x @ coefficients)
            changes = np.bincount(leaves, risks, size) - np.bincount(enters, risks, size)
            at_risk = changes[:0:-1].cumsum()[::-1]
            hazards = mean_weights / (at_risk[own] - gone * np.bincount(own, risks[events])[own])
            cumulative = np.bincount(own + 1, hazards).cumsum()
            exposures = cumulative[leaves] - cumulative[enters]
            exposures[events] -= np.bincount(own, gone * hazards)[own]
            return np.asarray((weights * has_event - risks * exposures) @ x)

        return score


class _Designs(dict[str, Floats]):
    """A matrix for each parameter of the distribution, as lifelines reads them."""

    def filter(self, rows: Any) -> "_Designs":
        return _Designs({name: x[rows] for name, x in self.items()})


class LifetimeScore:
    """Of an accelerated failure time model, from lifelines' own mean log-likelihood. `times` are
    each row's entry, and the bounds of its lifetime."""

    def __init__(
        self,
        likelihood: Callable[..., Any],
        x: Mapping[str, Floats],
        times: Floats,
        events: Flags,
        weights: Floats,
    ) -> None:
        self._likelihood, self._x, self._times = likelihood, _Designs(x), times
        self._events, self._weights = events, weights / weights.mean()
        self._edges = np.cumsum([own.shape[1] for own in x.values()])[:-1]

    def __call__(self, drawn: Drawn) -> Score:
        from autograd import grad

        rows = drawn.rows
        (entries, *bounds), x = self._times[:, rows], self._x.filter(rows)
        weights = self._weights[rows] if drawn.frequencies is None else drawn.frequencies

        def score(coefficients: Floats) -> Floats:
            named = dict(zip(x, np.split(coefficients, self._edges), strict=True))
            slopes = grad(self._likelihood)(named, bounds, self._events[rows], weights, entries, x)
            return np.asarray(weights.sum() * np.concatenate([slopes[name] for name in x]))

        return score
