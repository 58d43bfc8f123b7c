"""One design with several sets of responses or weights, and the sums that a fit needs of it."""

from dataclasses import dataclass, replace

import numpy as np

from bootjack.arrays import Flags, Floats, Indices, Weights
from bootjack.statistics.models import kernels


@dataclass(frozen=True, eq=False)
class Batch:
    x: Floats
    """A line for each column, orthonormal under the whole sample's weights."""
    offset: Floats
    y: Floats
    weights: Weights
    """Like `y`, a line for each resample or one that all share."""

    @property
    def count(self) -> int:
        return max(len(self.y), len(self.weights))

    def take(self, chosen: Indices | Flags) -> "Batch":
        y, weights = (a if len(a) == 1 else a[chosen] for a in (self.y, self.weights))
        return replace(self, y=y, weights=weights)

    def predictors(self, coefficients: Floats) -> Floats:
        eta = np.repeat(self.offset[None], len(coefficients), axis=0)
        kernels.add_combinations(self.x, coefficients, eta)
        return eta

    def derivatives(self, code: int, coefficients: Floats, extra: Floats) -> tuple[Floats, Floats]:
        """Each row's score and curvature, unweighted."""
        scores = self.predictors(coefficients)
        curvatures = np.empty_like(scores)
        kernels.fill_derivatives(code, extra, self.y, scores, curvatures)
        return scores, curvatures

    def normal_equations(
        self, code: int, coefficients: Floats, extra: Floats
    ) -> tuple[Floats, Floats]:
        count, p = coefficients.shape
        gradient, hessian = np.zeros((count, p)), np.zeros((count, p, p))
        kernels.add_normal_equations(
            code, self.x, self.offset, self.y, self.weights, coefficients, extra, gradient, hessian
        )
        return gradient, hessian

    def gram(self, weights: Weights) -> Floats:
        """The weighted sums of the products of the columns."""
        zeros = np.zeros((len(weights), len(self.x)))
        weighted = replace(self, weights=weights)
        lower = weighted.normal_equations(kernels.SQUARES, zeros, np.zeros(len(weights)))[1]
        return np.where(np.tri(len(self.x), dtype=bool), lower, lower.transpose(0, 2, 1))

    def quadratic_forms(self, matrices: Floats) -> Floats:
        forms = np.zeros((len(matrices), self.x.shape[1]))
        kernels.add_quadratic_forms(self.x, matrices, forms)
        return forms


def solve(hessians: Floats, gradients: Floats) -> tuple[Floats, Flags]:
    """Newton's steps, and which have full rank. The Hessians are replaced by their inverses."""
    steps, ranks = np.empty_like(gradients), np.empty(len(gradients), np.intp)
    kernels.invert(hessians, gradients, steps, ranks)
    return steps, ranks == gradients.shape[1]


def inverses(matrices: Floats) -> Floats:
    solve(matrices, np.zeros(matrices.shape[:2]))
    return matrices


def dots(lines: Floats, others: Floats) -> Floats:
    """``lines @ others.T``, with the same bits however many lines there are."""
    out = np.empty((len(lines), len(others)))
    kernels.fill_dots(np.ascontiguousarray(lines), np.ascontiguousarray(others), out)
    return out


def unit_totals(x: Floats, values: Floats, units: Indices | None, n_units: int) -> Floats:
    """The sums of value times covariate: (resamples, columns, units)."""
    if units is None:
        return values[:, None, :] * x
    totals = np.zeros((len(values), len(x), n_units))
    kernels.add_unit_totals(x, values, units, totals)
    return totals
