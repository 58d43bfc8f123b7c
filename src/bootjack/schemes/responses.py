"""What the schemes that keep a model's covariates share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from bootjack.arrays import Floats
from bootjack.contracts import Demand, Inner, Population, Resamples
from bootjack.errors import InputError
from bootjack.lazy import lazy
from bootjack.modelling import Model, Responses
from bootjack.random.stream import Stream
from bootjack.sample import Sample
from bootjack.schemes.simulated import Noise


class Source(ABC):
    """A model fitted to the data or to several resamples, from which responses are drawn."""

    @abstractmethod
    def draw(self, noise: Noise) -> Floats:
        """A line for each resample."""

    def arguments(self, noise: Noise) -> Iterator[list[Any]]:
        return ([line] for line in self.draw(noise))


Fit = Callable[[Resamples | None], Source]


@dataclass(eq=False)
class NewResponses(Responses):
    fit: Fit
    source: Source
    noise: Noise

    def values(self) -> Floats:
        return self._drawn[None]

    @lazy
    def _drawn(self) -> Floats:
        return self.source.draw(self.noise)

    def arguments(self) -> Iterator[list[Any]]:
        return self.source.arguments(self.noise)

    def nested(self, inner: Inner) -> Resamples:
        parents = np.arange(inner.start, inner.stop) // inner.each - self.start
        noise = Noise(inner.stream, inner.start, inner.stop, self.size, parents)
        return NewResponses(
            self.sample, inner.start, inner.stop, self.size, self.fit, self._refitted, noise
        )

    @lazy
    def _refitted(self) -> Source:
        return self.fit(self)


class FixedCovariates(Population):
    kind = "responses"
    refusals = MappingProxyType(
        {"jackknife": "its acceleration comes from deleting rows, and this scheme keeps them all"}
    )

    def __init__(
        self, sample: Sample, description: str, fit: Fit, form: type[NewResponses] = NewResponses
    ) -> None:
        self.sample, self.size, self.description = sample, sample.design.n_units, description
        self._fit, self._source, self._form = fit, fit(None), form

    def batch(self, demand: Demand) -> int:
        return max(1, (1 << 17) // self.size)

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        noise = Noise(stream, start, stop, self.size, np.zeros(stop - start, np.intp))
        return self._form(self.sample, start, stop, self.size, self._fit, self._source, noise)


def require_independent_rows(sample: Sample, scheme: str) -> None:
    if not sample.design.is_simple:
        raise InputError(
            f"The {scheme} scheme draws every row's error independently from one distribution, so "
            "it would ignore clusters, strata and sampling weights. Use scheme=None."
        )


class Simulation(Source):
    """The parametric bootstrap of a model."""

    def __init__(self, model: Model, resamples: Resamples | None) -> None:
        self._model, self._parameters = model, model.parameters(resamples)

    def arguments(self, noise: Noise) -> Iterator[list[Any]]:
        for k, parent in enumerate(noise.parents, noise.start):
            yield self._model.simulate(self._parameters[parent], noise.stream.child(k).generator())

    def draw(self, noise: Noise) -> Floats:
        return np.array([arguments[0] for arguments in self.arguments(noise)], np.float64)
