"""The Bayesian bootstrap (Rubin 1981): every row, with Dirichlet weights."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from bootjack.arrays import Weights
from bootjack.contracts import Demand, Population, Resamples, Scheme
from bootjack.errors import InputError
from bootjack.lazy import lazy
from bootjack.random.stream import Stream
from bootjack.random.words import uniforms
from bootjack.sample import Sample
from bootjack.schemes.rows import Weighting


@dataclass(frozen=True)
class Bayesian(Scheme):
    """Weight the rows by a flat Dirichlet draw, so that the replicates are a posterior sample.

    No row is ever absent, which helps where a resample could lack a rare kind of row. A function
    must take a `weights` argument. The percentile interval is the credible interval.
    """

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        if size not in (None, sample.n):
            raise InputError("The Bayesian bootstrap weights all the rows, so leave out `size`.")
        return _Posterior(sample, sample.n)


@dataclass(eq=False)
class _Posterior(Population):
    sample: Sample
    size: int

    description = "Dirichlet weights"
    kind = "weights"
    refusals = MappingProxyType(
        dict.fromkeys(
            ("jackknife", "errors", "ranks"),
            "it corrects for skew, which the Bayesian bootstrap's replicates already do",
        )
    )

    def batch(self, demand: Demand) -> int:
        return max(1, (1 << 16) // self.size)

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        return _DirichletWeights(self.sample, start, stop, self.size, demand.sorted_by, stream)


@dataclass(eq=False)
class _DirichletWeights(Weighting):
    stream: Stream

    has_rows = False

    @lazy
    def counts(self) -> Weights:
        weights = uniforms(self.stream.key, self.start, self.stop, self.size)
        np.log(weights, out=weights)
        weights *= self.size / weights.sum(axis=1, keepdims=True)
        return weights
