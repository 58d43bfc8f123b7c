"""Newton's method on a batch of resamples at once, and the loops that sum its normal equations.

`x` is the transposed design: (columns, rows). Responses and weights are (resamples, rows), or
(1, rows) if all resamples share them.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeAlias

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.interrupt import checkpoint
from bootjack.core.jit import helper, kernel
from bootjack.core.random.continuous import polynomial, series_log
from bootjack.core.resamples import AsWeights
from bootjack.models import algebra
from bootjack.models.algebra import (
    BLOCK,
    add_combination,
    add_four_combinations,
    add_tile,
    dots,
    four_from,
    pieces,
    plus_multiple,
    read_four,
    solve,
    sparse_dots,
    unit_totals,
)

SQUARES, POISSON, LOGISTIC, GAMMA, NEGATIVE_BINOMIAL, HUBER = range(6)

_FARTHEST = 300.0
_FITS_THE_CACHE = 1 << 21
_EXP = tuple(1.0 / math.factorial(k) for k in reversed(range(13)))


@helper
def series_exp(x: float) -> float:
    """By a series, which vectorises where the library's call cannot."""
    x = min(max(x, -_FARTHEST), _FARTHEST)
    halvings = np.floor(x * (1.0 / math.log(2.0)) + 0.5)
    power = np.int64((np.int64(np.int32(halvings)) + 1023) << 52).view(np.float64)
    return float(power * polynomial(_EXP, x - halvings * math.log(2.0)))


@helper
def _derivatives(code: int, extra: float, y: Floats, eta: Floats, curvature: Floats) -> None:
    """Replaces linear predictors by the scores, and fills in the curvatures."""
    if code == SQUARES:
        for i in range(y.size):
            eta[i], curvature[i] = y[i] - eta[i], 1.0
    elif code == LOGISTIC:
        for i in range(y.size):
            odds = series_exp(eta[i])
            failure = 1.0 / (1.0 + odds)
            eta[i] = (y[i] - (1.0 - y[i]) * odds) * failure
            curvature[i] = odds * failure * failure
    elif code == HUBER:  # the weight psi(r) / r stands in, since it never overshoots
        for i in range(y.size):
            residual = y[i] - eta[i]
            curvature[i] = extra / max(abs(residual), extra)
            eta[i] = residual * curvature[i]
    else:
        for i in range(y.size):
            curvature[i] = series_exp(eta[i])
        if code == POISSON:
            for i in range(y.size):
                eta[i] = y[i] - curvature[i]
        elif code == GAMMA:
            for i in range(y.size):
                curvature[i] = y[i] / curvature[i]
                eta[i] = curvature[i] - 1.0
        else:
            for i in range(y.size):
                share = 1.0 / (1.0 + extra * curvature[i])
                eta[i] = (y[i] - curvature[i]) * share
                curvature[i] *= (1.0 + extra * y[i]) * share * share


@helper
def _log1p(x: float) -> float:
    return x * (1.0 - x * (0.5 - x / 3.0)) if x < 1e-4 else series_log(1.0 + x)


@kernel
def fill_losses(
    code: int, extra: Floats, y: Floats, weights: Weights, eta: Floats, out: Floats
) -> None:
    """Minus each log-likelihood, up to a constant, for the families with a link."""
    for r in range(out.size):
        response, w, at = y[min(r, len(y) - 1)], weights[min(r, len(weights) - 1)], eta[r]
        total, alpha = 0.0, 1.0 if code == LOGISTIC else max(extra[r], 1e-30)
        for i in range(at.size):
            at[i] = min(max(at[i], -_FARTHEST), _FARTHEST)
        if code == GAMMA:
            for i in range(at.size):
                total += w[i] * (response[i] * series_exp(-at[i]) + at[i])
        elif code == POISSON:
            for i in range(at.size):
                total += w[i] * (series_exp(at[i]) - response[i] * at[i])
        else:
            size, share = 1.0 / alpha, 1.0 * (code == NEGATIVE_BINOMIAL)
            for i in range(at.size):
                log = _log1p(alpha * series_exp(at[i]))
                total += w[i] * ((size + share * response[i]) * log - response[i] * at[i])
        out[r] = total


@kernel
def fill_derivatives(code: int, extra: Floats, y: Floats, eta: Floats, curvature: Floats) -> None:
    for r in range(eta.shape[0]):
        _derivatives(code, extra[r], y[min(r, len(y) - 1)], eta[r], curvature[r])


@helper
def _add_diagonal_tile(
    x: Floats,
    first: int,
    w: Weights,
    score: Floats,
    curvature: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    four = four_from(first, len(x))
    s = t = u = v = scores = (0.0, 0.0, 0.0, 0.0)
    for i in range(np.uint64(w.size)):
        row, weight = read_four(x, four, i), w[i] * curvature[i]
        scores = plus_multiple(scores, w[i] * score[i], row)
        s, t = plus_multiple(s, weight * row[0], row), plus_multiple(t, weight * row[1], row)
        u, v = plus_multiple(u, weight * row[2], row), plus_multiple(v, weight * row[3], row)
    lower = (s[0], t[0], t[1], u[0], u[1], u[2], v[0], v[1], v[2], v[3])
    for j in range(min(4, len(x) - first)):
        gradient[first + j] += scores[j]
        for k in range(j + 1):
            hessian[first + j, first + k] += lower[j * (j + 1) // 2 + k]


@kernel
def add_gradients(
    code: int,
    x: Floats,
    offset: Floats,
    y: Floats,
    weights: Weights,
    coefficients: Floats,
    out: Floats,
) -> None:
    """Without the Hessians, and for a family without a parameter of its own."""
    scores, curvature = np.zeros((4, BLOCK + 8)), np.empty(BLOCK)
    for start in range(0, offset.size, BLOCK):
        offsets = offset[start : start + BLOCK]
        size, stop = offsets.size, start + offsets.size
        for first in range(0, len(out), 4):
            for k in range(4):
                for i in range(size):
                    scores[k, i] = offsets[i]
            add_four_combinations(scores, coefficients, first, x, start, size)
            for r in range(first, min(first + 4, len(out))):
                score, w = scores[r - first, :size], weights[min(r, len(weights) - 1), start:stop]
                _derivatives(code, 0.0, y[min(r, len(y) - 1), start:stop], score, curvature)
                for i in range(size):
                    score[i] *= w[i]
            for j in range(0, len(x), 4):
                add_tile(scores, (0, 0), x, (j, start), size, out[first:, j:])


@kernel
def add_normal_equations(
    code: int,
    x: Floats,
    disjoint: int,
    offset: Floats,
    y: Floats,
    weights: Weights,
    coefficients: Floats,
    extra: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """Only the Hessian's lower triangle is filled. A block of rows serves every resample."""
    p, n = x.shape
    # Rows of `block` that are a power of two apart would compete for the same places in the cache.
    block, work = np.empty((p, BLOCK + 8)), np.empty((6, BLOCK + 8))
    for start in range(0, n, BLOCK):
        stop = min(start + BLOCK, n)
        size, offsets = stop - start, offset[start:stop]
        score, curvature = work[4, :size], work[5, :size]
        for j in range(p):
            column = x[j, start:stop]
            for i in range(size):
                block[j, i] = column[i]
        for r in range(len(gradient)):
            if r < max(len(coefficients), len(y)):
                for i in range(size):
                    score[i] = offsets[i]
                add_combination(score, coefficients, min(r, len(coefficients) - 1), block, 0)
                _derivatives(code, extra[r], y[min(r, len(y) - 1), start:stop], score, curvature)
            w = weights[min(r, len(weights) - 1), start:stop]
            for first in range(0, p, 4):
                _add_diagonal_tile(block, first, w, score, curvature, gradient[r], hessian[r])
                if first == 0 or first + 4 <= disjoint:
                    continue
                scaled = work[: min(4, p - first)]
                for j in range(len(scaled)):
                    for i in range(size):
                        scaled[j, i] = w[i] * curvature[i] * block[first + j, i]
                for k in range(0, first, 4):
                    add_tile(scaled, (0, 0), block, (k, 0), size, hessian[r, first:, k:])


@dataclass(frozen=True, eq=False)
class Batch:
    """One design with several sets of responses or weights, and the sums that a fit needs."""

    x: Floats
    """(columns, rows), orthonormal under the whole sample's weights."""
    offset: Floats
    y: Floats
    weights: Weights
    """Like `y`: (resamples, rows), or (1, rows) if all share them."""
    disjoint: int = field(default=0, kw_only=True)
    """As in `Basis`."""

    @property
    def count(self) -> int:
        return max(len(self.y), len(self.weights))

    def take(self, chosen: Indices) -> "Batch":
        y, weights = (a if len(a) == 1 else a.take(chosen, 0) for a in (self.y, self.weights))
        return replace(self, y=y, weights=weights)

    def predictors(self, coefficients: Floats) -> Floats:
        return algebra.combinations(coefficients, self.x, self.offset)

    def losses(self, code: int, coefficients: Floats, extra: Floats) -> Floats:
        losses = np.empty(len(coefficients))
        eta = self.predictors(coefficients)
        fill_losses(code, extra, self.y, self.weights, eta, losses)
        return losses

    def derivatives(self, code: int, coefficients: Floats, extra: Floats) -> tuple[Floats, Floats]:
        """Each row's score and curvature, unweighted."""
        scores = self.predictors(coefficients)
        curvatures = np.empty_like(scores)
        fill_derivatives(code, extra, self.y, scores, curvatures)
        return scores, curvatures

    def gradients(self, code: int, coefficients: Floats) -> Floats:
        out = np.zeros_like(coefficients)
        add_gradients(code, self.x, self.offset, self.y, self.weights, coefficients, out)
        return out

    def normal_equations(
        self, code: int, coefficients: Floats, extra: Floats
    ) -> tuple[Floats, Floats]:
        """Gradients and Hessians. Coefficients of shape (1, columns) serve every resample."""
        count, p = len(extra), len(self.x)
        gradient, hessian = np.zeros((count, p)), np.zeros((count, p, p))
        # A single small fit need not wait for the kernel to be compiled for counts as well.
        is_small = count == 1 and self.offset.size <= _FITS_THE_CACHE
        weights = np.asarray(self.weights, np.float64) if is_small else self.weights
        add_normal_equations(
            code,
            self.x,
            self.disjoint,
            self.offset,
            self.y,
            weights,
            coefficients,
            extra,
            gradient,
            hessian,
        )
        return gradient, hessian

    def steps(self, code: int, coefficients: Floats, extra: Floats) -> tuple[Floats, Flags, Floats]:
        """Newton's steps, which have full rank, and the inverse Hessians if they come free."""
        return _solved(self.normal_equations(code, coefficients, extra))

    def lost_directions(self, weights: Weights) -> list[Floats]:
        """As in `Fits`, for each set of the rows' weights."""
        return algebra.lost_directions(self.gram(weights))

    def gram(self, weights: Weights) -> Floats:
        """The weighted sums of the products of the columns."""
        p, weighted = (
            len(self.x),
            Batch(self.x, self.offset, self.y[:1], weights, disjoint=self.disjoint),
        )
        zeros = np.zeros((1, p)), np.zeros(len(weights))
        lower = weighted.normal_equations(SQUARES, *zeros)[1]
        return np.where(np.tri(p, dtype=bool), lower, lower.transpose(0, 2, 1))

    def quadratic_forms(self, matrices: Floats) -> Floats:
        return algebra.quadratic_forms(matrices, self.x)

    def totals(self, values: Floats, design: Design) -> Floats:
        """The sums of value times covariate: (resamples, columns, units)."""
        return unit_totals(self.x, values, design.unit_of_rows, design.n_units)


Equations: TypeAlias = tuple[Floats, Floats]
"""Each resample's gradient and Hessian."""
_LONG = 10.0
"""A linear predictor that moves by more may lose so much curvature that it cannot come back."""
_TURNS = 1000


def _solved(equations: Equations) -> tuple[Floats, Flags, Floats]:
    gradients, hessians = equations
    return *solve(hessians, gradients), hessians


@dataclass(eq=False)
class Solution:
    coefficients: Floats
    """(resamples, columns): NaN if the fit did not converge."""
    extra: Floats
    """The family's own parameter, such as Huber's threshold."""
    inverses: Floats
    """Of the Hessians at the last step: one for each resample, or one that all share. They may
    be empty."""
    has_full_rank: Flags

    @classmethod
    def at(cls, coefficients: Floats) -> "Solution":
        """With the basis's own Hessian, the identity."""
        count, p = coefficients.shape
        return cls(coefficients, np.zeros(count), np.eye(p)[None], np.ones(count, bool))

    def take(self, chosen: Indices | slice) -> "Solution":
        inverses = self.inverses if len(self.inverses) == 1 else self.inverses[chosen]
        return Solution(
            self.coefficients[chosen], self.extra[chosen], inverses, self.has_full_rank[chosen]
        )


class Objective(Protocol):
    @property
    def code(self) -> int: ...
    @property
    def tolerance(self) -> float: ...
    def working(self, batch: Batch, coefficients: Floats, extra: Floats) -> Batch: ...


def newton(
    objective: Objective, batch: Batch, start: Solution, radius: float, known: Equations | None
) -> Solution:
    """`radius` is the length of the longest row of the design. The equations at the start may be
    `known`.

    Convergence is judged by the step in the linear predictor. The likelihood would mislead: under
    separation it levels off while the coefficients keep going, until a direction is lost.
    """
    count, p, code = batch.count, len(batch.x), objective.code
    solution = Solution(
        np.full((count, p), np.nan), np.zeros(count), np.empty(0), np.ones(count, bool)
    )
    active = np.arange(count)
    coefficients = np.repeat(start.coefficients, count // len(start.coefficients), 0)
    extra, paces, last = np.repeat(start.extra, count), np.ones(count), np.zeros((count, p))
    for turn in range(_TURNS):
        checkpoint()
        before = extra.copy()
        working = objective.working(batch, coefficients, extra)
        is_shared = not turn and (extra == extra[0]).all()
        at = start.coefficients if is_shared else coefficients
        steps, has_full_rank, inverses = _solved(known) if known else working.steps(code, at, extra)
        known = None
        if not turn:
            solution.inverses = np.zeros(inverses.shape)
        reach = radius * np.sqrt(np.einsum("rj,rj->r", steps, steps))
        if code == HUBER:
            # Its steps fall short by a steady share. Any under twice as long still descend.
            kept = np.einsum("rj,rj->r", steps, last) / (np.einsum("rj,rj->r", last, last) + 1e-300)
            paces, last = np.clip(paces / np.maximum(1.0 - kept, 0.1), 1.0, 1.9), steps
            steps = steps * paces[:, None]
        elif code != SQUARES:
            # While no linear predictor moves by more than 1, a full step is sure to descend.
            far = np.flatnonzero(reach > 1)
            for piece in pieces(far.size, batch.x.shape[1]):
                chosen = far[piece]
                _shorten(code, working, coefficients, extra, steps, chosen)
                _pull_back(code, working, coefficients, extra, steps, chosen[reach[chosen] > _LONG])
        coefficients += steps
        is_going = reach + np.abs(extra - before) / (1.0 + extra) > objective.tolerance
        if turn == _TURNS - 1:  # separated fits may creep on along a direction that is nearly lost
            is_going &= has_full_rank
        if not is_going.all():
            done, going = np.flatnonzero(~is_going), np.flatnonzero(is_going)
            places = active[done]
            solution.coefficients[places] = coefficients.take(done, 0)
            solution.inverses[places] = inverses.take(done, 0)
            solution.extra[places], solution.has_full_rank[places] = (
                extra[done],
                has_full_rank[done],
            )
            if not going.size:
                break
            active, batch = active[going], batch.take(going)
            coefficients, extra = coefficients.take(going, 0), extra[going]
            paces, last = paces[going], last.take(going, 0)
    return solution


def approach(objective: Objective, batch: Batch, start: Solution, radius: float) -> Solution:
    """A start for each resample so near its fit that one of Newton's steps confirms it.

    The steps borrow the Hessian of `start`, which with many columns saves most of the work, and
    take their lengths from Barzilai and Borwein (1988). One that does not help is taken back.
    """
    count = batch.count
    at = np.repeat(start.coefficients, count, 0)
    reached, active = at.copy(), np.arange(count)
    pulls, paces, before = np.zeros_like(reached), np.ones(count), np.full(count, 1e300)
    for _ in range(30):
        checkpoint()
        gradients = batch.gradients(objective.code, at)
        with np.errstate(all="ignore"):
            paces = paces / (1.0 - np.einsum("rj,rj->r", pulls, gradients) / before)
            pulls = dots(gradients, start.inverses[0])
            sizes = np.einsum("rj,rj->r", pulls, gradients)
            is_better = sizes < before
            is_near = radius * np.linalg.norm(pulls, axis=1) < objective.tolerance
            after = at + paces[:, None] * pulls
            # A gradient is also small far past the fit, so long ways are left to Newton's steps.
            is_short = radius * np.linalg.norm(after - start.coefficients, axis=1) < _LONG
        reached[active[is_better]] = np.where(is_near[:, None], after, at)[is_better]
        if not (going := np.flatnonzero(is_better & is_short & ~is_near)).size:
            break
        batch = batch.take(going) if going.size < active.size else batch
        active, at, pulls = active[going], after[going], pulls[going]
        paces, before = paces[going], sizes[going]
    return replace(start, coefficients=reached)


def _shorten(
    code: int, batch: Batch, coefficients: Floats, extra: Floats, steps: Floats, chosen: Indices
) -> None:
    """Halves each chosen step until it does not raise the loss."""
    allowed = batch.take(chosen).losses(code, coefficients.take(chosen, 0), extra[chosen])
    allowed += 1e-11 * (1.0 + np.abs(allowed))
    for _ in range(60):
        tried = coefficients.take(chosen, 0) + steps.take(chosen, 0)
        is_rising = ~(batch.take(chosen).losses(code, tried, extra[chosen]) <= allowed)
        chosen, allowed = chosen[is_rising], allowed[is_rising]
        if not chosen.size:
            break
        steps[chosen] *= 0.5


def _pull_back(
    code: int, batch: Batch, coefficients: Floats, extra: Floats, steps: Floats, chosen: Indices
) -> None:
    """Halves each chosen step while that lowers the loss, since it may end far past the fit."""
    while chosen.size:
        own, at, step = batch.take(chosen), coefficients[chosen], steps[chosen]
        whole, half = (own.losses(code, at + share * step, extra[chosen]) for share in (1.0, 0.5))
        chosen = chosen[half < whole - 1e-11 * (1.0 + np.abs(whole))]
        steps[chosen] *= 0.5


_SPARSE = 0.06


class UnitSums:
    """Each unit's part in the normal equations at the full fit.

    Weighted, they give a refit's first step without a visit to the rows. Least squares needs no
    other.
    """

    def __init__(self, whole: Batch, scores: Floats, curvatures: Floats, design: Design) -> None:
        """The scores and curvatures are weighted, and of shape (1, rows)."""
        x, units = whole.x, (design.unit_of_rows, design.n_units)
        is_kept = _kept_products(whole)
        totals = [unit_totals(x, scores, *units)[0]] + [
            unit_totals(x[kept.argmax() : j + 1], curvatures * x[j], *units)[0]
            for j, kept in enumerate(is_kept)
        ]
        sums = np.concatenate([*totals, np.zeros((1, design.n_units))])
        places = np.full(is_kept.shape, -1)
        places[is_kept] = len(x) + np.arange(is_kept.sum())
        self._places = np.arange(len(x)), np.maximum(places, places.T)
        self._dense = sums
        self._sparse: tuple[Indices, Indices, Floats] | None = None
        if whole.disjoint:
            self._set_sparse_apart()

    def _set_sparse_apart(self) -> None:
        """The sums for a factor's level are 0 in most units."""
        sums, is_filled = self._dense, self._dense != 0
        is_sparse = is_filled.mean(axis=1) < _SPARSE
        products, units = np.nonzero(is_filled[is_sparse])
        edges = np.searchsorted(products, np.arange(is_sparse.sum() + 1))
        self._sparse = edges, units, sums[np.flatnonzero(is_sparse)[products], units]
        self._dense = sums[~is_sparse]
        moved = np.argsort(np.argsort(is_sparse, kind="stable"))
        self._places = moved[self._places[0]], moved[self._places[1]]

    @staticmethod
    def are_worth_keeping(whole: Batch, design: Design) -> bool:
        cells = design.n_units * (len(whole.x) + int(_kept_products(whole).sum()))
        return cells <= max(_FITS_THE_CACHE, whole.x.size // 2) and not design.is_series

    def equations(self, resamples: AsWeights) -> Equations:
        weights = resamples.unit_weights()
        sums = dots(weights, self._dense)
        if self._sparse:
            sums = np.hstack([sums, sparse_dots(weights, *self._sparse)])
        return sums.take(self._places[0], axis=1), sums.take(self._places[1], axis=1)


def _kept_products(whole: Batch) -> Flags:
    """The lower triangle, less the products that are 0 in every row."""
    is_kept = np.tri(len(whole.x), dtype=bool)
    is_kept[: whole.disjoint] = np.eye(whole.disjoint, len(whole.x), dtype=bool)
    return is_kept
