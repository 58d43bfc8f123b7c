"""How much of a fit rests on single rows and units, and the sandwich that allows for that."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bootjack.core.arrays import Floats, Weights
from bootjack.core.design import Design
from bootjack.core.lazy import lazy
from bootjack.models.algebra import pieces, unit_totals
from bootjack.models.model import meat
from bootjack.models.newton import Batch


@dataclass(eq=False)
class Leverage:
    whole: Batch
    information: Weights
    """(1, rows): each row's, about its linear predictor."""
    inverse_information: Floats
    """The sample's, about the coefficients."""
    design: Design
    spared: Floats | None = None
    """As `Regression.spared` gives it."""

    @lazy
    def of_rows(self) -> Floats:
        forms: Floats = self.whole.quadratic_forms(self.inverse_information[None])[0]
        forms *= self.information[0]
        if self.spared is not None and not self.design.is_clustered:
            forms += 1.0 - self.spared
        return forms

    def stretch(self) -> Floats:
        """What makes the residuals as large as the errors."""
        if self.design.is_clustered:
            spared = np.ones(1) if self.spared is None else self.spared
            return np.sqrt((1.0 + 1.0 / (self.design.count - 1)) / spared)
        left = room(self.of_rows)
        return np.reciprocal(np.sqrt(left, out=left), out=left)

    def shares(self, contrasts: Floats) -> Iterator[Floats]:
        """Each unit's part in the variances of some of the contrasts at a time, if the model were
        right: (contrasts, units)."""
        for piece in pieces(len(contrasts), self.information.size):
            yield by_unit(self.row_shares(contrasts[piece]), self.design)

    def row_shares(self, contrasts: Floats) -> Floats:
        without_offset = replace(self.whole, offset=np.zeros(self.information.size))
        rows = without_offset.predictors(contrasts @ self.inverse_information)
        rows *= rows
        rows *= self.information
        if self.design.weights is not None:
            rows *= self.design.weights
        return rows

    def fragile_directions(self, design: Design) -> Floats:
        """Those that rest on one unit of a design, which may be one of two crossed ones."""
        root = np.linalg.cholesky(self.inverse_information)
        suspects = np.flatnonzero(by_unit(self.of_rows, design) > 1 - 1e-9)
        each = (design.rows_of(unit)[0] for unit in suspects[:, None])
        units = ((self.whole.x[:, r] * np.sqrt(self.information[0, r])).T @ root for r in each)
        fragile = fragile_directions(units, len(root)) @ root.T
        return np.asarray(fragile / np.linalg.norm(fragile, axis=1, keepdims=True))


def by_unit(values: Floats, design: Design, weights: Floats | None = None) -> Floats:
    """Sums over the last axis, which is that of the rows."""
    if design.unit_of_rows is None and weights is None:
        return values
    rows = values.reshape(-1, values.shape[-1])
    weights = np.ones(rows.shape[1]) if weights is None else weights
    totals = unit_totals(rows, weights[None], design.unit_of_rows, design.n_units)
    return totals.reshape(*values.shape[:-1], design.n_units)


def fragile_directions(units: Iterable[Floats], width: int, slack: float = 1e-9) -> Floats:
    """The unit vectors that some one unit alone determines: (directions, width).

    Each of `units` is one unit's information, or rows whose products are that, in coordinates in
    which the whole sample's is the identity.
    """
    found = [np.zeros((0, width))]
    for unit in units:
        _, sizes, directions = np.linalg.svd(unit, full_matrices=False)
        found.append(directions[np.abs(sizes - 1.0) < slack])
    return np.concatenate(found)


def room(leverages: Floats, out: Floats | None = None) -> Floats:
    """A row with a leverage of 1 has no residual, whatever that is divided by."""
    left = np.subtract(1.0, leverages, out=out)
    return left if left.min(initial=1.0) > 1e-6 else np.maximum(left, 1e-6, out=left)


class Regressors(Protocol):
    """A design, as in `Batch`. A curve has one for each resample."""

    def gram(self, weights: Weights) -> Floats: ...
    def quadratic_forms(self, matrices: Floats) -> Floats: ...
    def totals(self, values: Floats, design: Design) -> Floats: ...


def robust_meat(
    x: Regressors, bread: Floats, scores: Floats, curvatures: Floats, draws: Weights, design: Design
) -> Floats:
    """Rows are corrected for their leverage as in HC3, which is nearly the jackknife.

    The scores and curvatures are those of one copy of each row. The scores are overwritten.
    """
    if not design.is_clustered:
        leverages = x.quadratic_forms(bread)
        leverages *= curvatures[: len(bread)]
        scores /= room(leverages, out=leverages)
    if design.unit_of_rows is not None:
        return meat(x.totals(scores, design), draws, design.edges)
    scores *= scores
    scores *= draws
    return x.gram(scores)
