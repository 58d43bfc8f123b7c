"""The part of another library's model that is a design matrix times its coefficients."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.portable import Portable
from bootjack.core.sample import Sample
from bootjack.inference.terms import ScaleName
from bootjack.inputs.arguments import adopt, column_names
from bootjack.models.design_matrix import ArrayEncoder, Encoder, ModelData, NewRows
from bootjack.models.glm import Family
from bootjack.models.leverage import fragile_directions
from bootjack.models.outside.rows import Rows


@dataclass(frozen=True, eq=False)
class Formula:
    encode: Callable[[Any], Floats]
    """From a frame like `covariates` to rows of the design."""
    covariates: Any
    """A pandas frame of the columns that it reads."""
    factors: frozenset[str]


@dataclass(frozen=True, eq=False)
class Response:
    family: Family
    name: str
    y: Floats
    weights: Floats | None = None


@dataclass(frozen=True, eq=False)
class Linear:
    x: Floats
    names: Sequence[str]
    """One named "" is a constant that the model absorbs."""
    response: Response | None = None
    """If the model is one of our regressions."""
    link: ScaleName | Callable[[Floats], Floats] | None = None
    """If the product gives the mean: by this link, or through this function."""
    offset: Floats | None = None
    trials: Floats | None = None
    formula: Formula | None = None

    def encoder(self, rows: Rows) -> Encoder:
        """Of new rows, for bands, predictions and effects."""
        has_offset, first = self.offset is not None, self.names[0]
        if formula := self.formula:
            own = with_numbers(formula.covariates.take(rows.used), formula.factors)
            return _OfFormula(has_offset, None, Portable(formula.encode), own)
        adds_constant = first == "Intercept" and first not in (
            column_names(rows.origin.frame) or ()
        )
        x, names = self.x[:, int(adds_constant) :], list(self.names[adds_constant:])
        labels = names if rows.origin.labels is not None else None
        return _OfArrays(has_offset, None, adds_constant, labels, names, x, rows.used)

    def data(self, response: Response, rows: Rows) -> ModelData:
        x, used, formula = self.x, rows.used, self.formula
        offset = None if self.offset is None else self.offset[used]
        weights = np.ones(1) if response.weights is None else np.asarray(response.weights, float)
        return ModelData(
            rows.sample,
            response.name,
            response.y[used],
            tuple(self.names),
            np.asfortranarray(x if used.size == len(x) and not rows.is_spelled_out else x[used]),
            np.zeros(used.size) if offset is None else offset,
            weights[used] if (weights != 1).any() else None,
            self.encoder(rows),
            covariates=tuple(formula.covariates.columns) if formula else (),
            factors=formula.factors if formula else frozenset(),
            given_offset=offset,
        )


class Span:
    """Finds what some of a design's rows leave undetermined, as the lack of a level does."""

    def __init__(self, x: Floats, names: Sequence[str]) -> None:
        self.names, self._sizes = names, np.linalg.norm(x, axis=0)
        self._sizes[self._sizes == 0] = 1.0
        left, values, right = np.linalg.svd(x / self._sizes, full_matrices=False)
        kept = values > 1e-10 * values[0]
        self._basis, self._back = left[:, kept], right[kept] / values[kept, None]
        self.is_full = kept.sum() == len(names)

    def lost(self, rows: Indices) -> Floats:
        """Directions of the coefficients: (directions, columns)."""
        basis = self._basis[np.bincount(rows, minlength=len(self._basis)) > 0]
        values, vectors = np.linalg.eigh(basis.T @ basis)
        return self._directions(vectors.T[values < 1e-11]) if values[0] < 1e-11 else vectors[:0]

    def fragile(self, units: Indices) -> Floats:
        """Those that a single unit determines."""
        leverages = np.bincount(units, np.einsum("ij,ij->i", self._basis, self._basis))
        each = (self._basis[units == unit] for unit in np.flatnonzero(leverages > 1 - 1e-9))
        return self._directions(fragile_directions(each, len(self._back)))

    def _directions(self, vectors: Floats) -> Floats:
        scaled = vectors @ self._back
        is_real = np.abs(scaled) > 1e-7 * np.abs(scaled).max(axis=1, keepdims=True)
        return np.asarray(scaled * is_real / self._sizes)

    def redundant(self, directions: Floats) -> set[str]:
        """Columns without which the others are determined."""
        from scipy.linalg import qr

        is_column: Flags = np.array([n != "" and not n.endswith("Intercept") for n in self.names])
        pivots = qr(directions * self._sizes * is_column, mode="r", pivoting=True)[1]
        return {self.names[k] for k in pivots[: len(directions)]}


def with_numbers(frame: Any, factors: Collection[str]) -> Any:
    """A pandas frame in which all numbers are floats, except the labels of factors."""
    kinds = frame.dtypes.items()
    numbers = {name: np.float64 for name, t in kinds if t.kind in "iuf" and name not in factors}
    return frame.astype(numbers).reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class _OfArrays(ArrayEncoder):
    x: Floats
    rows: Indices

    def own_rows(self, sample: Sample) -> Any:
        return pd.DataFrame(self.x[self.rows], columns=list(self.names))


@dataclass(frozen=True, eq=False)
class _OfFormula(Encoder):
    """They go through the other library's own reading of its formula."""

    encode: Portable
    own: Any

    def own_rows(self, sample: Sample) -> Any:
        return self.own

    def _design(self, data: Any) -> NewRows:
        columns = adopt(data, list(self.own) or None, "data")
        asked = {name: columns.column(k) for k, name in enumerate(self.own)}
        new = pd.DataFrame(asked, range(len(columns)))
        frames = self.own, new, pd.concat([self.own, new], ignore_index=True)
        try:
            old, x, together = map(self.encode, frames)
        except Exception as error:
            raise InputError(f"The formula cannot be applied to new rows: {error}") from error
        apart = np.concatenate([old, x])
        if not np.allclose(together, apart, 1e-9, 1e-9 * np.abs(old).max(axis=0), equal_nan=True):
            raise InputError(
                "A term of the formula depends on the other rows, so it would mean something else "
                "in new ones. Use center() or standardize(), or compute the column beforehand."
            )
        return NewRows(x, np.zeros(len(x)), asked)
