"""The wild bootstrap of least squares (Wu 1986), and the residual bootstrap."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.random.words import Word, indices, uniforms
from bootjack.core.resamples import Resamples, gather
from bootjack.core.sample import Sample
from bootjack.inference.model_terms import FOR_WILD
from bootjack.schemes.ordinary import drawing
from bootjack.schemes.responses import (
    FixedCovariates,
    Generative,
    ModelScheme,
    Multiplying,
    require_independent_rows,
)
from bootjack.schemes.scheme import Population, register
from bootjack.schemes.simulated import Noise

_GOLDEN = (1.0 + math.sqrt(5.0)) / 2.0
_WEBB = np.outer([-1.0, 1.0], np.sqrt([0.5, 1.0, 1.5])).ravel()
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)).view(np.int8)
_EIGHT_SIGNS = (2 * _BITS - 1).view(np.uint64)
"""For each byte, its bits as signs, packed in a word."""
_FEWEST_FOR_SIGNS = 10
"""Fewer units have too few patterns of signs to read a tail from."""


@register("wild", for_data=False, for_models=True)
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
        and inverts those tests for the interval. That is the method "inverted". A large sample
        does not need it.
    """

    weights: str | None = None
    impose_null: bool = True

    model_rules = FOR_WILD

    def __post_init__(self) -> None:
        if self.weights is not None and str(self.weights).lower() not in _WEIGHTS:
            raise InputError(
                f"There are no wild weights {self.weights!r}. Use 'rademacher', 'mammen' or 'webb'."
            )

    def bind_model(self, sample: Sample, model: Generative) -> Population:
        design = sample.design
        if design.strata_edges is not None:
            raise InputError(
                "The Wild scheme would count differences between strata as error. Use "
                + keyword("scheme", None)
                + "."
            )
        name = self._weights_for(sample)
        units = f"{design.n_units:,} clusters" if design.is_clustered else "rows"
        fit = partial(_Weighted, name, design.unit_of_rows, model)
        description = f"wild {name.title()} weights on {units}"
        return FixedCovariates(sample, description, fit)

    def _weights_for(self, sample: Sample) -> str:
        default = "webb" if sample.design.n_units < _FEWEST_FOR_SIGNS else "rademacher"
        return str(self.weights or default).lower()

    def account(self, population: Population) -> str:
        weights = f"with {self._weights_for(population.sample).title()} weights on"
        return "resamples of the wild bootstrap (Wu 1986), " + drawing(population.sample, weights)


def _rademacher(key: Word, start: int, stop: int, size: int) -> Weights:
    first, skip = divmod(start * size, 8)
    random_bytes = indices(key, first, -(-stop * size // 8), 1, 256)
    signs: Weights = gather(_EIGHT_SIGNS, random_bytes).view(np.int8).reshape(-1)
    return signs[skip : skip + (stop - start) * size].reshape(stop - start, size)


def _mammen(key: Word, start: int, stop: int, size: int) -> Weights:
    is_low = uniforms(key, start, stop, size) < _GOLDEN / math.sqrt(5.0)
    return np.where(is_low, 1.0 - _GOLDEN, _GOLDEN)


def _webb(key: Word, start: int, stop: int, size: int) -> Weights:
    drawn: Weights = gather(_WEBB, indices(key, start, stop, size, _WEBB.size))
    return drawn


_WEIGHTS = {"rademacher": _rademacher, "mammen": _mammen, "webb": _webb}


class _Weighted(Multiplying):
    errors = "own"

    def __init__(
        self, name: str, units: Indices | None, model: Generative, resamples: Resamples | None
    ) -> None:
        super().__init__(model, resamples)
        self._name, self.units = name, units
        self.cell = 1 if name == "rademacher" else 8

    def multipliers(self, noise: Noise) -> Weights:
        drawn: Weights = noise.table("weights", _WEIGHTS[self._name])
        return drawn


@register("residual", for_data=False, for_models=True)
@dataclass(frozen=True)
class Residual(ModelScheme):
    """Keep the covariates, and add resampled residuals to the fitted values.

    The residuals are adjusted for leverage and centred. Choose it when the errors are not normal,
    but have the same distribution in every row. Gamma errors multiply the fitted values.
    """

    def bind_model(self, sample: Sample, model: Generative) -> Population:
        require_independent_rows(sample, "Residual")
        return FixedCovariates(sample, "residuals", partial(_Pool, model))

    def account(self, population: Population) -> str:
        return "resamples of the residual bootstrap (Davison and Hinkley 1997)"


class _Pool(Multiplying):
    errors = "pooled"
    cell = 4

    def picks(self, noise: Noise) -> Indices:
        places: Indices = noise.table("picks", partial(indices, n=self.split.pool.shape[1]))
        return places

    def multipliers(self, noise: Noise) -> Floats:
        pool, picks = self.split.pool, self.picks(noise)
        drawn: Floats = (
            gather(pool[0], picks) if len(pool) == 1 else pool[noise.parents[:, None], picks]
        )
        return drawn
