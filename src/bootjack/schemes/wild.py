"""The wild bootstrap of least squares (Wu 1986), by row or by cluster."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.contracts import Population, Resamples
from bootjack.errors import InputError
from bootjack.lazy import lazy
from bootjack.modelling import Model, ModelScheme, Multiplied
from bootjack.random.words import indices, uniforms
from bootjack.sample import Sample
from bootjack.schemes.responses import FixedCovariates, NewResponses, Source
from bootjack.schemes.rows import gather
from bootjack.schemes.simulated import Noise

_GOLDEN = (1.0 + math.sqrt(5.0)) / 2.0
_EQUALLY_LIKELY = {
    "rademacher": np.array([-1.0, 1.0]),
    "webb": np.outer([-1.0, 1.0], np.sqrt([0.5, 1.0, 1.5])).ravel(),
}
_FEWEST_FOR_SIGNS = 10
"""Fewer units have too few patterns of signs to read a tail from."""


@dataclass(frozen=True)
class Wild(ModelScheme):
    """Keep each residual in its row, and multiply it by a random number of mean 0 and variance 1.

    The rows of a cluster share their number. Choose it for errors of unequal spread, and for few
    clusters.

    Parameters
    ----------
    weights : {"rademacher", "mammen", "webb"}, optional
        A sign; two values that keep the errors' skewness; or six values. The default is Webb's for
        fewer than 10 units, and otherwise signs.
    impose_null : bool
        Whether "auto" tests each value of a coefficient on resamples in which it is the true one,
        and inverts those tests for the interval. That is the method "inverted".
    """

    weights: str | None = None
    impose_null: bool = True

    def __post_init__(self) -> None:
        if self.weights is not None and str(self.weights).lower() not in (
            *_EQUALLY_LIKELY,
            "mammen",
        ):
            raise InputError(
                f"There are no wild weights {self.weights!r}. Use 'rademacher', 'mammen' or 'webb'."
            )

    def bind_model(self, sample: Sample, model: Model) -> Population:
        design = sample.design
        if design.strata_edges is not None:
            raise InputError(
                "The Wild scheme would count differences between strata as error. Use scheme=None."
            )
        default = "webb" if design.n_units < _FEWEST_FOR_SIGNS else "rademacher"
        name = str(self.weights or default).lower()
        units = f"{design.n_units:,} clusters" if design.is_clustered else "rows"
        fit = partial(_Multiplying, model, name, design.unit_of_rows)
        description = f"wild {name.title()} weights on {units}"
        return FixedCovariates(sample, description, fit, _WildResponses)


class _Multiplying(Source):
    def __init__(
        self, model: Model, name: str, units: Indices | None, resamples: Resamples | None
    ) -> None:
        self._name, self._units = name, units
        self._fitted, self._errors = model.split(resamples, pooled=False)

    def multipliers(self, noise: Noise) -> Floats:
        if self._name == "mammen":
            is_low = noise.table("weights", uniforms) < _GOLDEN / math.sqrt(5.0)
            return np.where(is_low, 1.0 - _GOLDEN, _GOLDEN)
        values = _EQUALLY_LIKELY[self._name]
        drawn: Floats = gather(values, noise.table("weights", partial(indices, n=values.size)))
        return drawn

    def draw(self, noise: Noise) -> Floats:
        multipliers = self.multipliers(noise)
        if self._units is not None:
            multipliers = multipliers.take(self._units, axis=1)
        return self._fitted[noise.parents] + self._errors[noise.parents] * multipliers


class _WildResponses(NewResponses, Multiplied):
    source: _Multiplying

    def multipliers(self) -> Floats:
        return self._multipliers

    @lazy
    def _multipliers(self) -> Floats:
        return self.source.multipliers(self.noise)
