"""Schemes that keep a model's covariates and draw new responses, and what they ask of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import either, keyword
from bootjack.core.random.continuous import normals
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsValues, Demand, Inner, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.model_terms import FOR_RESPONSES
from bootjack.schemes.scheme import Population, Scheme
from bootjack.schemes.simulated import Noise

Errors: TypeAlias = Literal["own", "pooled", "normal"]
"""What a new response's error is: its row's residual times a weight, a draw from all the
residuals, or a normal draw."""


@dataclass(frozen=True, eq=False)
class Split:
    """A new response is its fitted value, plus its size times a drawn number.

    The arrays are (fits, rows). An axis has the length 1 if all share its values.
    """

    fitted: Floats | Callable[[], Floats]
    """A function spares the room for them, as least squares seldom needs the responses."""
    sizes: Floats
    pool: Floats
    """The pooled errors, or the standard deviation of normal ones. Own errors have none."""


class Generative:
    """What a scheme may ask of a fitted model. All of it is optional.

    In place of resamples, None means the fit to the sample itself.
    """

    name = "fitted"

    def split(self, resamples: Resamples | None, errors: Errors) -> Split:
        """For the residual and wild schemes."""
        raise InputError(
            "This model has no residuals to resample. Use " + keyword("scheme", None) + "."
        )

    def simulation(self, resamples: Resamples | None) -> "ResponseSource":
        """For the parametric bootstrap."""
        raise InputError(
            "This model has no distribution to simulate from. Use " + keyword("scheme", None) + "."
        )

    def row_scores(self) -> Floats | None:
        """For the length of blocks: each row's pull on the fit, (parameters, rows)."""
        return None


class ModelScheme(Scheme):
    """A scheme that keeps the covariates, and draws new responses from a fitted model."""

    keeps_covariates = True
    model_rules = FOR_RESPONSES

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        raise InputError(
            f"The {type(self).__name__} scheme needs a fitted model. Use it with "
            + either(python="bootjack.regress", shell="bootjack regress")
            + ", or leave out "
            + keyword("scheme")
            + "."
        )

    @abstractmethod
    def bind_model(self, sample: Sample, model: Generative) -> Population: ...


class ResponseSource(ABC):
    """A model fitted to the data or to several resamples, from which responses are drawn."""

    cell = 8
    """The bytes that a resample holds for each unit."""

    @abstractmethod
    def draw(self, noise: Noise) -> Floats:
        """(resamples, rows)."""

    def arguments(self, noise: Noise) -> Iterator[list[Any]]:
        return ([responses] for responses in self.draw(noise))


Fit = Callable[[Resamples | None], ResponseSource]


@dataclass(eq=False)
class Responses(AsValues):
    """Resamples that keep every row and its covariates. Their `values` are the new responses."""

    fit: Fit
    source: ResponseSource
    noise: Noise

    def values(self) -> Floats:
        return self.responses(slice(None))[None]

    def responses(self, chosen: Indices | slice) -> Floats:
        """Those of some of the resamples, which may be all that there is room for."""
        return self._drawn[chosen]

    @lazy
    def _drawn(self) -> Floats:
        return self.source.draw(self.noise)

    def arguments(self) -> Iterator[list[Any]]:
        return self.source.arguments(self.noise)

    def nested(self, inner: Inner) -> Resamples:
        parents = inner.parents(self)
        noise = Noise(inner.stream, inner.start, inner.stop, self.size, parents)
        return Responses(
            self.sample, inner.start, inner.stop, self.size, self.fit, self._refitted, noise
        )

    @lazy
    def _refitted(self) -> ResponseSource:
        return self.fit(self)


class Multiplied(Responses):
    """New responses from the `Split` of the sample's own fit."""

    source: "Multiplying"

    @property
    def is_pooled(self) -> bool:
        """Whether every row draws its error from one distribution."""
        return self.source.errors != "own"

    def multipliers(self) -> Weights:
        """The numbers that were drawn: (resamples, units)."""
        return self._multipliers

    def picks(self) -> tuple[Floats, Indices] | None:
        """If those are pooled residuals: the pool, and their places in it."""
        places = self.source.picks(self.noise)
        return None if places is None else (self.source.split.pool[0], places)

    @lazy
    def _multipliers(self) -> Weights:
        return self.source.multipliers(self.noise)

    def responses(self, chosen: Indices | slice) -> Floats:
        return self.source.responses(self._multipliers[chosen], self.noise.parents[chosen])


class FixedCovariates(Population):
    refusals = MappingProxyType(
        {"acceleration": "its acceleration comes from deleting rows, which this scheme keeps"}
    )

    def __init__(self, sample: Sample, description: str, fit: Fit) -> None:
        self.sample, self.size, self.description = sample, sample.design.n_units, description
        self._fit, self._source = fit, fit(None)

    def batch(self, demand: Demand) -> int:
        """Several can share a reading of the covariates."""
        width, cell = self.size if demand.units_only else self.sample.n, self._source.cell
        cells = 1 << (20 if cell == 1 and demand.units_only else 19)
        return max(cells // width, min((1 << 26) // (width * cell), 8), 1)

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        noise = Noise(stream, start, stop, self.size, np.zeros(stop - start, np.intp))
        form = Multiplied if isinstance(self._source, Multiplying) else Responses
        return form(self.sample, start, stop, self.size, self._fit, self._source, noise)


def require_independent_rows(sample: Sample, scheme: str) -> None:
    if not sample.design.is_simple:
        raise InputError(
            f"The {scheme} scheme draws every row's error independently from one distribution, so "
            "it would ignore clusters, strata and sampling weights. Use "
            + keyword("scheme", None)
            + "."
        )


class Multiplying(ResponseSource):
    """Responses from a `Split`, and a number for each row or for each of the `units`."""

    errors: Errors
    units: Indices | None = None

    def __init__(self, model: Generative, resamples: Resamples | None) -> None:
        self.split = model.split(resamples, self.errors)

    @abstractmethod
    def multipliers(self, noise: Noise) -> Weights: ...

    def picks(self, noise: Noise) -> Indices | None:
        """The multipliers' places in the pool, if they come from there."""
        return None

    @lazy
    def _fitted(self) -> Floats:
        return fitted() if callable(fitted := self.split.fitted) else fitted

    def responses(self, multipliers: Weights, parents: Indices) -> Floats:
        fitted, sizes = (
            array if len(array) == 1 else array[parents]
            for array in (self._fitted, self.split.sizes)
        )
        responses: Floats = sizes * (
            multipliers if self.units is None else multipliers.take(self.units, axis=1)
        )
        responses += fitted
        return responses

    def draw(self, noise: Noise) -> Floats:
        return self.responses(self.multipliers(noise), noise.parents)


class NormalErrors(Multiplying):
    errors = "normal"

    def multipliers(self, noise: Noise) -> Floats:
        drawn: Floats = noise.table("errors", normals)
        drawn *= self.split.pool[noise.parents]
        return drawn


@dataclass(frozen=True, eq=False)
class FamilyDraws(ResponseSource):
    parameters: Floats
    """(fits, parameters)."""
    responses: Callable[[Floats, int, np.random.Generator], Floats]
    """From one fit's parameters and a count, to responses of shape (count, rows)."""

    def draw(self, noise: Noise) -> Floats:
        return noise.by_pages(
            lambda parent, count, rng: self.responses(self.parameters[parent], count, rng)
        )


@dataclass(frozen=True, eq=False)
class SampleDraws(ResponseSource):
    parameters: Floats
    """(fits, parameters)."""
    simulate: Callable[[Floats, np.random.Generator], list[Any]]
    """From one fit's parameters to a whole new sample, as `AsData.arguments` gives it."""

    def arguments(self, noise: Noise) -> Iterator[list[Any]]:
        for k, parent in enumerate(noise.parents, noise.start):
            yield self.simulate(self.parameters[parent], noise.stream.child(k).generator())

    def draw(self, noise: Noise) -> Floats:
        return np.array([arguments[0] for arguments in self.arguments(noise)], np.float64)
