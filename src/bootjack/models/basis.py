"""An orthonormal basis for the design, in which every fit is well conditioned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError, listing
from bootjack.models.algebra import combinations, dots, pieces

_FEWEST_DISJOINT = 8


@dataclass(frozen=True, eq=False)
class Basis:
    means: Floats
    """What is taken from each column, if a constant column can make up for it."""
    constant: Floats
    """The coefficients that add 1 to every row, or zeros if no column is constant."""
    mixing: Floats
    """From coefficients in the basis to those of the centred columns."""
    disjoint: int = 0
    """So many of its first columns share no row, as a factor's do. Their products are all 0."""

    @classmethod
    def of(cls, x: Floats, weights: Floats, names: Sequence[str]) -> "Basis":
        centring, first = cls.centring(x), _disjoint_columns(x)
        centring.means[first] = 0.0
        scales, triangle = centring.mixing.diagonal().copy(), np.zeros(centring.mixing.shape)
        for piece in pieces(len(x), min(x.shape[1], 64)):
            block = np.subtract(x[piece].T, centring.means[:, None], order="C")
            block *= scales[:, None]
            block *= np.sqrt(weights[piece])
            _fold(block, triangle)
        basis = centring.orthonormal(triangle, weights.sum(), names)
        if not first:
            return basis
        order = [*first, *sorted(set(range(len(names))) - set(first))]
        mixing = np.linalg.inv(np.linalg.qr(triangle[:, order], mode="r"))[np.argsort(order)]
        return replace(basis, mixing=mixing * scales[:, None], disjoint=len(first))

    @classmethod
    def centring(cls, x: Floats) -> "Basis":
        """It is exact where it matters, so a year and its square lose no digits to it."""
        means, constant = np.zeros(x.shape[1]), np.zeros(x.shape[1])
        low, high = x.min(axis=0), x.max(axis=0)
        for column in np.flatnonzero((low == high) & (low != 0))[:1]:
            means = x.mean(axis=0)
            means[column], constant[column] = 0.0, 1.0 / low[column]
        sizes = np.maximum(high - means, means - low)
        return cls(means, constant, np.diag(1.0 / np.where(sizes == 0, 1.0, sizes)))

    def orthonormal(self, triangle: Floats, weight: float, names: Sequence[str]) -> "Basis":
        """From a centring, and the QR decomposition of the weighted rows in it."""
        lengths, scales = np.linalg.norm(triangle, axis=0), np.diag(self.mixing)
        rounding = 1e-11 * lengths + 1e-14 * np.abs(self.means * scales) * np.sqrt(weight)
        for column in np.flatnonzero(np.abs(np.diag(triangle)) <= rounding)[:1]:
            raise _collinear(triangle, int(column), names, lengths[column] <= rounding[column])
        return Basis(self.means, self.constant, np.linalg.inv(triangle) * scales[:, None])

    def rows(self, x: Floats) -> Floats:
        """Rows of the design in the basis."""
        return self.columns(x).T

    def columns(self, x: Floats, overwrite: bool = False) -> Floats:
        """The same, transposed: (columns, rows)."""
        columns = np.require(x.T, np.float64, ["C", "W"]) if overwrite else np.empty(x.shape[::-1])
        mixing = np.ascontiguousarray(self.mixing.T)
        for piece in pieces(len(x), min(x.shape[1], 64)):
            own = np.array(x[piece].T, np.float64, order="C")
            zeros = np.zeros(own.shape[1])
            own -= self.means[:, None] * combinations(self.constant[None], own, zeros)
            columns[:, piece] = combinations(mixing, own, zeros)
        return columns

    @property
    def coefficients(self) -> Floats:
        """From coefficients in the basis to those of the design."""
        return self.rows(np.eye(len(self.means)))


def _fold(block: Floats, triangle: Floats) -> None:
    """Adds a block, (columns, rows), to the R of a QR decomposition, by reflections.

    LAPACK's threads would stall for seconds if the cores are busy.
    """
    for j, own in enumerate(block):
        old, products = triangle[j, j:].copy(), dots(own[None], block[j:])[0]
        if (length := np.sqrt(old[0] * old[0] + products[0])) > 0:
            triangle[j, j:] = new = (old[0] * old + products) / length
            block[j + 1 :] -= ((old + new)[1:, None] / (old[0] + length)) * own


def _disjoint_columns(x: Floats) -> list[int]:
    """Sparsest first. A few are not worth the trouble."""
    filled = np.count_nonzero(x, axis=0) if x.shape[1] >= _FEWEST_DISJOINT else np.zeros(0)
    chosen, taken = [], np.zeros(len(x), bool)
    for column in np.argsort(filled, kind="stable").tolist():
        if filled[column] <= len(x) // 2 and not (taken & (own := x[:, column] != 0)).any():
            chosen.append(column)
            taken |= own
    return chosen if len(chosen) >= _FEWEST_DISJOINT else []


def _collinear(triangle: Floats, column: int, names: Sequence[str], is_flat: bool) -> InputError:
    cause = "has the same value in every row"
    if is_flat and "]:" in names[column]:
        cause += ", as when a combination of levels has no rows"
    if not is_flat:
        earlier = triangle[:column, :column]
        parts = np.linalg.solve(earlier, triangle[:column, column]) * np.linalg.norm(
            earlier, axis=0
        )
        involved = np.flatnonzero(np.abs(parts) > 1e-6 * np.abs(parts).max())
        cause = f"is collinear with {listing([names[k] for k in involved.tolist()])}"
    return InputError(
        f"The term {names[column]!r} {cause}, so its coefficient cannot be estimated. "
        "Drop it, or merge levels."
    )
