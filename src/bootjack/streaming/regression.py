"""Streamed least squares. Each pass reduces every piece to a few sums, and merges them.

One pass fits the sample. What is then resampled is the regression of its residuals, in a basis in
which the sample's own Hessian is the identity.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsWeights, Cost, Demand, Resamples
from bootjack.engine.options import Options
from bootjack.engine.plan import usual_resamples
from bootjack.inference.jackknife import merge_summaries, summarise
from bootjack.inference.model_terms import ModelTerm
from bootjack.inputs.files.source import length, some_rows
from bootjack.inputs.formula import Columns, Formula
from bootjack.inputs.formula_text import UnseenLevel
from bootjack.inputs.samples import check_size
from bootjack.inputs.tables import FileColumns
from bootjack.models.algebra import lost_directions, solve, unit_totals
from bootjack.models.basis import Basis
from bootjack.models.design_matrix import (
    FormulaEncoder,
    ModelData,
    NewRows,
    require_finite,
    require_positive,
    response_of,
)
from bootjack.models.glm import Family
from bootjack.models.least_squares import LeastSquares
from bootjack.models.leverage import Leverage, robust_meat, room
from bootjack.models.model import (
    PLAIN,
    Fits,
    Influence,
    Quantities,
    Traits,
    degrees_of,
    touches,
)
from bootjack.models.newton import SQUARES, Batch
from bootjack.models.regression import MeanModel, mean_terms
from bootjack.models.regression_result import RegressionResult
from bootjack.schemes.scheme import Scheme
from bootjack.streaming.clusters import sum_clusters
from bootjack.streaming.draws import Share, over_resamples, placed, require_room_for_resamples
from bootjack.streaming.passes import Passes, Piece, added, as_sample
from bootjack.streaming.samples import StreamedSample, Streaming, summarised
from bootjack.streaming.survey import MOST_CLASSES, Tally, Watch, survey

WHOLE_COLUMNS = "a term such as center(x) or poly(x, 2) reads a whole column"


def regress(
    passes: Passes,
    formula: Formula,
    roles: Mapping[str, Any],
    scheme: Scheme | None,
    options: Options,
) -> RegressionResult | None:
    """None if the formula cannot be worked out row by row."""
    classes = [k for k, name in enumerate(passes.source.names) if name in formula.factors]
    tally = survey(passes, [Watch(None, classes)]).groups.get(None)
    n, dropped = (tally.n, tally.dropped) if tally else (0, 0)
    check_size(passes.source.title, min(n, 2), dropped)
    assert tally
    sketch = tally.sketch.named(passes)
    design = DesignMatrix.of(formula, sketch, roles)
    if not design.is_row_by_row(sketch):
        return None
    if not 0 < (p := len(design.right.names)) < n:
        raise InputError(f"The model has {p:,} coefficients and {n:,} rows. Change it.")
    passes = replace(passes, width=p)
    if passes.cutter.cluster is None:
        require_room_for_resamples(options.n_resamples or usual_resamples(n), p * p)
    design, terms = design.fitted(passes), tuple(map(ModelTerm, design.right.names))
    x, fitted = design.about_the_fit(np.eye(p))
    if passes.cutter.cluster is not None:
        model = _of_clusters(design, passes, tally.sample(passes, ()))
        return RegressionResult.bootstrap(model, model.linear(x, fitted, terms), scheme, options)
    coefficients = Quantities(terms, PLAIN * p, x, fitted)
    rows = StreamedRows(design, coefficients, passes, tally, Stream.of(options.seed).child("data"))
    return RegressionResult.bootstrap(rows, coefficients, Streaming(), options)


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """A formula's design for one piece at a time, in a basis that is orthonormal over all."""

    formula: Formula
    left: Columns
    right: Columns
    """Those of a sketch that has every level."""
    encoder: FormulaEncoder
    roles: Mapping[str, Any]
    basis: Basis
    shift: float
    """What is taken from each response."""
    fit: Floats | None = None
    """In the basis."""
    squares: float = 0.0
    """The weighted sum of the squared residuals."""

    @classmethod
    def of(cls, formula: Formula, sketch: FileColumns, roles: Mapping[str, Any]) -> "DesignMatrix":
        left, right = formula.matrices(as_sample(sketch).arguments)
        name, y, is_label = response_of(left, formula.response)
        if is_label:
            raise InputError(f"The response {name!r} holds labels. Least squares needs numbers.")
        require_finite(sketch.row_name, (name, *right.names), [y, *right.values.T])
        basis = Basis.centring(right.values)
        shift = float(np.median(y - right.offset)) if basis.constant.any() else 0.0
        rows = as_sample(FileColumns(sketch.columns, str))
        encoder = FormulaEncoder("offset" in roles, roles.get("offset"), formula, right, rows)
        return cls(formula, left, right, encoder, roles, basis, shift)

    def is_row_by_row(self, sketch: FileColumns) -> bool:
        """False for terms such as center(x) or I(x / x.max()), which read a whole column."""
        sides, n = (self.left, self.right), length(sketch)
        return not any(side.specification.transform_state for side in sides) and all(
            np.allclose(own.values, whole.values[rows], 1e-12, 0.0)
            and np.allclose(own.offset, whole.offset[rows], 1e-12, 0.0)
            for rows in (np.array([0]), np.array([n - 1]), np.arange(n)[::-2])
            for own, whole in zip(self._columns(some_rows(sketch, rows)), sides, strict=True)
        )

    def _columns(self, data: FileColumns) -> list[Columns]:
        return self.formula.of_part((self.left, self.right), as_sample(data).arguments)

    def batch(self, piece: Piece) -> Batch:
        """Once there is a fit, the responses are its residuals."""
        data = piece.data
        try:
            left, right = self._columns(data)
        except UnseenLevel:
            raise InputError(
                "A factor has levels here that the first pass did not find. Store a computed "
                f"factor as a column, with at most {MOST_CLASSES:,} levels."
            ) from None
        y, offset, weights = left.values[:, 0], right.offset, np.ones(piece.n)
        if "offset" in self.roles:
            offset = offset + np.asarray(data.others[self.roles["offset"]], np.float64)
        if "weights" in self.roles:
            weights = np.array(data.others[self.roles["weights"]], np.float64)
            require_positive(data.row_name, weights)
        names = (*left.names, "offset", *right.names)
        require_finite(data.row_name, names, [y, offset, *right.values.T])
        x, y = self.basis.columns(right.values), y - offset - self.shift
        batch = Batch(x, np.zeros(piece.n), y[None], weights[None])
        if self.fit is None:
            return batch
        return replace(batch, y=batch.y - batch.predictors(self.fit[None]))

    def fitted(self, passes: Passes) -> "DesignMatrix":
        p = len(self.right.names)
        qr = passes.reduce({None: partial(_Triangle.reduce, self)}, _Triangle.merge, p * p)[None]
        return replace(
            self,
            basis=self.basis.orthonormal(qr.r[:p, :p], qr.weight, self.right.names),
            fit=qr.r[:p, p].copy(),
            squares=float(qr.r[p, p] ** 2),
        )

    def about_the_fit(self, x: Floats) -> tuple[Floats, Floats]:
        """Rows of the design in the basis, and their fitted values."""
        assert self.fit is not None
        rows = self.basis.rows(x)
        return rows, rows @ self.fit + self.shift * (x @ self.basis.constant)

    def encode(self, data: Any, offset: Any) -> NewRows:
        """New rows for a model of the residuals: in the basis, with the fit in their offset."""
        rows = self.encoder(data, offset)
        x, fitted = self.about_the_fit(rows.x)
        return replace(rows, x=x, offset=fitted + rows.offset)


@dataclass(frozen=True)
class _Triangle:
    """The R of a QR decomposition of the weighted design and response."""

    r: Floats
    weight: float

    @classmethod
    def reduce(cls, design: DesignMatrix, piece: Piece) -> "_Triangle":
        batch = design.batch(piece)
        columns = np.concatenate([batch.x, batch.y]) * np.sqrt(batch.weights)
        return cls(np.asarray(np.linalg.qr(columns.T, mode="r")), float(batch.weights.sum()))

    def merge(self, other: "_Triangle") -> "_Triangle":
        both = np.asarray(np.linalg.qr(np.concatenate([self.r, other.r]), mode="r"))
        return _Triangle(both, self.weight + other.weight)


def _of_clusters(design: DesignMatrix, passes: Passes, whole: StreamedSample) -> LeastSquares:
    """Least squares sees a cluster only through the sums of products of its columns.

    So each is replaced by a few rows that have those sums. They make an ordinary regression, which
    has its wild bootstrap for few clusters.
    """
    names = design.right.names
    clusters = sum_clusters(passes, {None: partial(_grams, design)}, (len(names) + 1) ** 2)[None]
    sizes, directions = np.linalg.eigh(clusters.sums[0].transpose(2, 0, 1))
    is_kept = sizes > 1e-14 * sizes[:, -1:]
    is_kept[:, -1] = True
    cluster, place = np.nonzero(is_kept)
    rows = directions[cluster, :, place] * np.sqrt(sizes[is_kept].clip(0))[:, None]
    x, y = rows[:, :-1], rows[:, -1] * np.sqrt(design.squares)
    grouping = replace(clusters.design(), unit_of_rows=cluster.astype(np.uint32))
    sample = replace(whole, design=grouping, kept=clusters.first_rows[cluster], stand_ins=y.size)
    data = ModelData(sample, design.left.names[0], y, names, x, 0.0 * y, None, design.encode)
    model = LeastSquares.fitted(data, Family())
    return replace(model, description=f"{model.description}, streamed from {whole.origin}")


def _grams(design: DesignMatrix, piece: Piece, codes: Indices, count: int) -> list[Floats]:
    """Of the design's columns and the residuals, which are scaled like them."""
    batch = design.batch(piece)
    columns = np.concatenate([batch.x, batch.y / (np.sqrt(design.squares) or 1.0)])
    return [unit_totals(columns, columns * batch.weights, codes, count)]


class StreamedRows(MeanModel):
    """Of independent rows, whose normal equations add up over the pieces for each resample."""

    traits = Traits(Demand(units_only=True), Cost(batch=1 << 17), allows_for_leverage=True)

    def __init__(
        self,
        design: DesignMatrix,
        coefficients: Quantities,
        passes: Passes,
        tally: Tally,
        stream: Stream,
    ) -> None:
        self._design, self._passes, self._tally, self._stream = design, passes, tally, stream
        self._p = p = len(design.right.names)
        self.sample = tally.sample(passes, ())
        self.description = Family().regression_of(design.left.names[0])
        # One pass serves the sandwich and the coefficients' influence.
        self._coefficients, self._own = coefficients, self._single_rows(coefficients)
        self.full = Fits(np.zeros((1, p)), covariance=self._own.meat)
        self._fits, self._breads = Fits(np.zeros((0, p))), np.zeros((0, p, p))

    def prepare(self, n_resamples: int, with_covariance: bool) -> None:
        if n_resamples > len(self._breads):
            equations = partial(_normal_equations, self._design, n_resamples)
            gradients, hessians = self._summed(n_resamples, equations)
            grams = hessians.copy()
            changes, has_full_rank = solve(hessians, gradients)
            self._fits, self._breads = Fits(changes), hessians
            for k in np.flatnonzero(~has_full_rank).tolist():
                (self._fits.lost[k],) = lost_directions(grams[k, None])
        if with_covariance and self._fits.covariance is None:
            meat = partial(_meat, self._design, self._fits.parameters, self._breads)
            (meats,) = self._summed(len(self._breads), meat)
            self._fits.covariance = self._breads @ meats @ self._breads

    def _summed(self, count: int, reduce: Callable[[Share, Piece], list[Floats]]) -> list[Floats]:
        groups, reducers, size = {None: self._tally}, {None: reduce}, self._p**2
        return over_resamples(self._passes, groups, self._stream, reducers, added, count, size)[
            None
        ]

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        fits, start, stop = self._fits, resamples.start, resamples.stop
        lost = {k - start: directions for k, directions in fits.lost.items() if start <= k < stop}
        covariance = None if fits.covariance is None else fits.covariance[start:stop]
        return Fits(fits.parameters[start:stop], lost, covariance=covariance)

    def influence(self, quantities: Quantities) -> Influence:
        rows = self._own if quantities is self._coefficients else self._single_rows(quantities)
        units = np.full(len(quantities.terms), np.inf)
        np.divide(rows.shares**2, rows.squared_shares, out=units, where=rows.shares > 0)
        is_fragile = touches(quantities.contrasts, rows.fragile)
        jackknife = summarised(self.sample.n, rows.summaries.copy)
        return Influence(degrees_of(self.sample.design, units, is_fragile), jackknife)

    def _single_rows(self, quantities: Quantities) -> "_SingleRows":
        reduce = partial(_SingleRows.reduce, self._design, replace(quantities, exact=None))
        return self._passes.reduce({None: reduce}, _SingleRows.merge, self._p**2)[None]

    def model_covariance(self) -> Floats:
        return self.reported_dispersion() * np.eye(self._p)

    def reported_dispersion(self) -> float:
        return self._design.squares / (self._tally.n - self._p)

    def means_at(self, data: Any, offset: Any) -> tuple[Quantities, NewRows]:
        rows = self._design.encode(data, offset)
        return Quantities(mean_terms(rows, "plain"), PLAIN * len(rows.x), rows.x, rows.offset), rows


def _tiles(whole: Batch, resamples: Resamples) -> Iterator[tuple[Batch, Weights]]:
    """Some of the rows with their own weights, and how often each was drawn."""
    start = 0
    for counts in cast(AsWeights, resamples).tiles():
        rows = slice(start, start := start + counts.shape[1])
        arrays = (whole.x, whole.offset, whole.y, whole.weights)
        yield Batch(*(np.ascontiguousarray(array[..., rows]) for array in arrays)), counts


def _normal_equations(design: DesignMatrix, count: int, share: Share, piece: Piece) -> list[Floats]:
    whole = design.batch(piece)
    p, is_weighted = len(whole.x), "weights" in design.roles
    gradients, hessians = np.zeros((count, p)), np.zeros((count, p, p))
    for resamples in share.batches(piece.sample):
        at, zeros = slice(resamples.start, resamples.stop), np.zeros((resamples.count, p))
        for tile, counts in _tiles(whole, resamples):
            drawn = replace(tile, weights=counts * tile.weights if is_weighted else counts)
            gradient, hessian = drawn.normal_equations(SQUARES, zeros, np.zeros(len(zeros)))
            gradients[at] += gradient
            hessians[at] += hessian
    return [gradients, hessians]


def _meat(
    design: DesignMatrix, changes: Floats, breads: Floats, share: Share, piece: Piece
) -> list[Floats]:
    whole, meats = design.batch(piece), np.zeros_like(breads)
    for resamples in share.batches(piece.sample):
        at = slice(resamples.start, resamples.stop)
        for tile, counts in _tiles(whole, resamples):
            scores = tile.weights * (tile.y - tile.predictors(changes[at]))
            rows = Design(tile.offset.size)
            meats[at] += robust_meat(tile, breads[at], scores, tile.weights, counts, rows)
    return [meats]


@dataclass(frozen=True)
class _SingleRows:
    """What is read from the sample's rows one by one, about some quantities."""

    meat: Floats
    """Of the sandwich: (1, columns, columns)."""
    shares: Floats
    squared_shares: Floats
    """For each term, sums over the rows' shares of its variance."""
    fragile: Floats
    """The unit vectors that one row alone determines: (directions, columns)."""
    summaries: Floats
    """Of the jackknife."""

    @classmethod
    def reduce(cls, design: DesignMatrix, tangent: Quantities, piece: Piece) -> "_SingleRows":
        batch, sizes = design.batch(piece), np.abs(tangent.contrasts).max(axis=1, keepdims=True)
        rows = np.ascontiguousarray(batch.x.T)
        leverage = Leverage(batch, batch.weights, np.eye(len(batch.x)), Design(piece.n))
        # Times a row, this is what leaving it out changes.
        scores = batch.weights * batch.y / room(leverage.of_rows)
        units = tangent.contrasts / np.where(sizes > 0, sizes, 1.0)
        shares = leverage.row_shares(units)
        return cls(
            batch.gram(np.square(scores)),
            shares.sum(axis=1),
            np.square(shares).sum(axis=1),
            leverage.fragile_directions(leverage.design),
            placed(summarise(tangent.values(-scores.T * rows), 0), piece),
        )

    def merge(self, other: "_SingleRows") -> "_SingleRows":
        return _SingleRows(
            self.meat + other.meat,
            self.shares + other.shares,
            self.squared_shares + other.squared_shares,
            np.concatenate([self.fragile, other.fragile]),
            merge_summaries(self.summaries, other.summaries),
        )
