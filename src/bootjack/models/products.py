"""Least squares on a small design, whose every sum is a matrix product with one table.

While the table fits the cache, that is as quick as the large kernels, which the first run then
need not compile.
"""

from dataclasses import dataclass

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.models.algebra import BLOCK, combinations, dots
from bootjack.models.newton import Batch, Equations

_MOST_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class ProductBatch(Batch):
    products: Floats
    """Of each pair of columns: (pairs, rows)."""
    pairs: tuple[Indices, Indices]
    places: Indices
    """Each pair's row in `products`: (columns, columns)."""

    @classmethod
    def if_small(cls, batch: Batch) -> Batch:
        p, n = batch.x.shape
        if p * (p + 1) // 2 * max(n, BLOCK) > _MOST_CELLS:
            return batch
        (j, k), places = np.nonzero(np.tri(p)), np.empty((p, p), np.intp)
        places[j, k] = places[k, j] = np.arange(j.size)
        return cls(**vars(batch), products=batch.x[j] * batch.x[k], pairs=(j, k), places=places)

    def derivatives(self, code: int, coefficients: Floats, extra: Floats) -> tuple[Floats, Floats]:
        residuals = self.predictors(coefficients)
        return np.subtract(self.y, residuals, out=residuals), np.ones((1, self.offset.size))

    def normal_equations(self, code: int, coefficients: Floats, extra: Floats) -> Equations:
        weights, residuals = self.weights * 1.0, self.y - self.predictors(coefficients)
        grams = np.repeat(self.gram(weights), len(extra) // len(weights), axis=0)
        return dots(weights * residuals, self.x), grams

    def gram(self, weights: Weights) -> Floats:
        return dots(weights, self.products).take(self.places, axis=1)

    def quadratic_forms(self, matrices: Floats) -> Floats:
        j, k = self.pairs
        entries = np.multiply(matrices[:, j, k], 1.0 + (j != k), order="C")
        return combinations(entries, self.products, np.zeros(self.offset.size))
