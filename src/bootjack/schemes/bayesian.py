"""The Bayesian bootstrap (Rubin 1981): every row, with Dirichlet weights."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from bootjack.arrays import Indices, Weights
from bootjack.contracts import Demand, Population, Resamples, Scheme
from bootjack.errors import InputError, StrataError
from bootjack.jit import kernel
from bootjack.lazy import lazy
from bootjack.random.normals import series_log
from bootjack.random.stream import Stream
from bootjack.random.words import uniforms
from bootjack.sample import Sample
from bootjack.schemes.ordinary import describe_units
from bootjack.schemes.rows import Weighting
from bootjack.terms import Finding


@dataclass(frozen=True)
class Bayesian(Scheme):
    """Weight the rows by a flat Dirichlet draw, so that the replicates are a posterior sample.

    No row is ever absent, which helps where a resample could lack a rare kind of row. A function
    must take a `weights` argument. The percentile interval is the credible interval.
    """

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        if size not in (None, sample.design.n_units):
            raise InputError("The Bayesian bootstrap weights all the rows, so leave out `size`.")
        if np.diff(sample.design.edges).min() < 10 and sample.design.strata_edges is not None:
            raise StrataError(
                "Dirichlet weights understate the variance of small strata. Use scheme=None."
            )
        return _Posterior(
            sample, sample.design.n_units, f"Dirichlet weights on {describe_units(sample)}"
        )


@dataclass(eq=False)
class _Posterior(Population):
    sample: Sample
    size: int
    description: str

    kind = "weights"
    refusals = MappingProxyType(
        dict.fromkeys(
            ("jackknife", "ranks"),
            "it corrects for skew, which the Bayesian bootstrap's replicates already do",
        )
    )

    def findings(self) -> list[Finding]:
        if self.size >= 30:
            return []
        message = (
            f"With {self.size} rows, the posterior's intervals cover only 85 to 93% of the time."
        )
        return [Finding("few-rows", message, "The default scheme covers better.")]

    def batch(self, demand: Demand) -> int:
        return max(1, (1 << 19) // self.sample.n)

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        return _DirichletWeights(self.sample, start, stop, self.size, demand.sorted_by, stream)


@dataclass(eq=False)
class _DirichletWeights(Weighting):
    stream: Stream

    has_rows = False

    @lazy
    def counts(self) -> Weights:
        weights = uniforms(self.stream.key, self.start, self.stop, self.size)
        _to_dirichlet(self.sample.design.edges, weights)
        return weights


@kernel
def _to_dirichlet(edges: Indices, weights: Weights) -> None:
    """Turns uniform draws into exponential ones, scaled to sum to the size of each stratum."""
    for resample in range(len(weights)):
        for stratum in range(edges.size - 1):
            part = weights[resample, edges[stratum] : edges[stratum + 1]]
            total = 0.0
            for unit in range(part.size):
                part[unit] = series_log(part[unit])
                total += part[unit]
            factor = part.size / total
            for unit in range(part.size):
                part[unit] *= factor
