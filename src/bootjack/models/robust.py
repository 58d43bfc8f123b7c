"""Regressions that resist outlying responses: Huber's, and that of a quantile."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.jit import helper, kernel
from bootjack.core.random.words import Stream, uniforms
from bootjack.models.algebra import BLOCK, add_combination, add_multiple, dot, dots, pieces, solve
from bootjack.models.glm import Unspecified
from bootjack.models.newton import HUBER, Batch, Solution

_NORMAL = NormalDist()
_MANY_ROWS = 100_000


@dataclass(frozen=True)
class Huber(Unspecified):
    """Residuals count up to `k` scales. A scale is 1.4826 times their median size in each fit."""

    k: float = 1.345

    name = "huber"
    code = HUBER
    tolerance = 1e-9

    def working(self, batch: Batch, coefficients: Floats, extra: Floats) -> Batch:
        factor = self.k / _NORMAL.inv_cdf(0.75)
        np.maximum(factor * median_sizes(batch, coefficients, extra / factor), 1e-9, out=extra)
        return batch

    def derivatives(self, batch: Batch, solution: Solution) -> tuple[Floats, Floats]:
        scores, weights = super().derivatives(batch, solution)
        # A trace of curvature is left, or a level whose rows are all outliers would have none.
        return scores, np.multiply(weights, 0.02, out=weights, where=weights < 1.0)

    def dispersion(self, batch: Batch, solution: Solution, weights: Floats) -> Floats:
        """With Huber's (1973) correction for small samples."""
        inside = self.derivatives(batch, solution)[1] == 1.0
        share, (p, n) = inside.mean(axis=1), batch.x.shape
        correction = (1.0 + p / n * (1.0 - share) / share) / share
        scaled: Floats = super().dispersion(batch, solution, weights) * correction**2
        return scaled

    def centre(self, errors: Floats) -> Floats:
        ones = np.ones((1, errors.shape[1]))
        batch = Batch(ones / np.sqrt(ones.size), 0.0 * ones[0], errors, ones)
        fitted = self.solve(batch, Solution.at(np.zeros((1, 1))), float(batch.x[0, 0]))
        centres: Floats = fitted.coefficients * batch.x[0, 0]
        return centres


@dataclass(eq=False)
class _Vertex(Solution):
    """The fit to the sample itself."""

    basis: Indices
    """The rows that it passes through."""
    near: "_NearRows | None"


@dataclass(frozen=True, eq=False)
class _NearRows:
    """A refit crosses only rows that are near the full fit, so the others' pull on it is known
    (Portnoy and Koenker 1997)."""

    y: Floats
    rows: Indices
    reach: float
    """A change of the coefficients that is shorter than this crosses no other row."""
    scores: Floats
    """Of the other rows, and 0 for these."""

    @classmethod
    def of(cls, batch: Batch, fit: Floats, basis: Indices, p: float) -> "_NearRows | None":
        x, (columns, n) = batch.x, batch.x.shape
        count = int((1.5 * columns**0.5 + 6.0) * (columns * n) ** 0.5)
        if count > n // 3:
            return None
        residuals = (batch.y - batch.predictors(fit))[0]
        # The allowance is for the jitter.
        distances = (np.abs(residuals) - 1e-9) / (np.sqrt(np.einsum("ji,ji->i", x, x)) + 1e-300)
        distances[basis] = -np.inf
        reach = float(np.partition(distances, count)[count])
        scores = np.where(distances < reach, 0.0, p - (residuals < 0))
        return cls(batch.y, np.flatnonzero(distances < reach), reach, scores) if reach > 0 else None


@dataclass(frozen=True)
class Quantile(Unspecified):
    p: float = 0.5

    name = "quantile"
    has_sandwich = reads_blocks = False

    @property
    def quantile(self) -> float:
        return self.p

    def solve(self, batch: Batch, start: Solution, radius: float) -> Solution:
        count, columns = batch.count, len(batch.x)
        if not isinstance(start, _Vertex):
            fit, (basis,) = self._descend(batch, _independent_rows(batch.x), np.zeros((1, columns)))
            near = _NearRows.of(batch, fit, basis, self.p)
            return _Vertex(**vars(Solution.at(fit)), basis=basis, near=near)
        coefficients, left = np.empty((count, columns)), np.arange(count)
        if (near := start.near) and batch.y is near.y:
            few = Batch(
                *(a.take(near.rows, -1) for a in (batch.x, batch.offset, batch.y, batch.weights))
            )
            pulls = dots(batch.weights * near.scores, batch.x)
            coefficients = self._descend(few, near.rows.searchsorted(start.basis), pulls)[0]
            moves = np.linalg.norm(coefficients - start.coefficients, axis=1)
            left = np.flatnonzero(~(moves < 0.99 * near.reach))
        if left.size:
            pulls = np.zeros((left.size, columns))
            coefficients[left] = self._descend(batch.take(left), start.basis, pulls)[0]
        grams = batch.gram(batch.weights)
        has_full_rank = solve(grams, np.zeros(grams.shape[:2]))[1]
        return Solution(coefficients, np.zeros(count), grams, np.resize(has_full_rank, count))

    def _descend(self, batch: Batch, basis: Indices, pulls: Floats) -> tuple[Floats, Indices]:
        """The coefficients, and the rows that each fit passes through."""
        count, n = len(pulls), batch.x.shape[1]
        bases = np.repeat(basis[None], count, axis=0)
        edges = np.repeat(np.linalg.inv(batch.x[:, basis])[None], count, axis=0)
        jitter = 1e-9 * (uniforms(Stream("ties").key, 0, 1, n)[0] - 0.5)
        descend(batch.x, batch.y, jitter, batch.weights, self.p, pulls, bases, edges)
        heights = np.take_along_axis(np.broadcast_to(batch.y, (count, n)), bases, axis=1)
        return (heights[:, :, None] * edges).sum(axis=1), bases

    def derivatives(self, batch: Batch, solution: Solution) -> tuple[Floats, Floats]:
        """The curvature is the errors' density at the quantile, taken to be the same in all rows.

        It is read off the residuals, with Hall and Sheather's (1988) bandwidth.
        """
        residuals = batch.y - batch.predictors(solution.coefficients)
        z, n = _NORMAL.inv_cdf(self.p), residuals.shape[1]
        width = (1.96**2 * 1.5 * _NORMAL.pdf(z) ** 2 / (2 * z * z + 1) / n) ** (1 / 3)
        levels = np.clip([self.p - width, self.p + width], 0.0, 1.0)
        low, high = np.quantile(residuals, levels, axis=1, keepdims=True)
        density = (levels[1] - levels[0]) / np.maximum(high - low, 1e-9)
        return np.where(residuals < -1e-12, self.p - 1.0, self.p), density * np.ones_like(residuals)

    def information(self, batch: Batch, solution: Solution) -> Floats:
        return self.derivatives(batch, solution)[1]

    def dispersion(self, batch: Batch, solution: Solution, weights: Floats) -> Floats:
        return self.p * (1.0 - self.p) / self.information(batch, solution)[:, 0]

    def pooled(
        self, residuals: Floats, fitted: Floats, precisions: Floats, leverages: Floats
    ) -> Floats:
        """Least squares shrinks every residual. This fit sets a few to zero, which are dropped."""
        by_size = np.argsort(np.abs(residuals), axis=1, kind="stable")[:, round(leverages.sum()) :]
        errors = np.take_along_axis(residuals * np.sqrt(precisions), by_size, axis=1)
        return errors - self.centre(errors)

    def centre(self, errors: Floats) -> Floats:
        return np.quantile(errors, self.p, axis=1, keepdims=True)


def _independent_rows(x: Floats) -> Indices:
    """Greedily, the rows farthest from the span of those chosen so far."""
    distances, span, rows = np.einsum("ji,ji->i", x, x), x[:, :0], []
    for _ in range(len(x)):
        rows.append(int(distances.argmax()))
        beyond = x[:, rows[-1]] - span @ (x[:, rows[-1]] @ span)
        span = np.column_stack([span, beyond / np.linalg.norm(beyond)])
        distances -= np.square(span[:, -1] @ x)
    return np.array(rows)


@helper
def _select(values: Floats, weights: Floats, size: int, target: float) -> float:
    """The least of the first `size` values at which the cumulative weight reaches `target`.

    Each round keeps only the side that holds it, without a branch that depends on the data.
    """
    while True:
        first, middle, last = values[0], values[size // 2], values[size - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        below = above = at = 0.0
        for i in range(size):
            below += weights[i] * (values[i] < pivot)
            at += weights[i] * (values[i] == pivot)
            above += weights[i] * (values[i] > pivot)
        side = -1.0 if below >= target and below > 0 else 1.0
        if side > 0:
            target -= below + at
            if target <= 0 or above == 0:
                return float(pivot)
        kept = np.uint64(0)
        for i in range(size):
            value = values[i]
            values[kept], weights[kept] = value, weights[i]
            kept += np.uint64(side * (value - pivot) > 0)
        size = int(np.int64(kept))


def median_sizes(batch: Batch, coefficients: Floats, guesses: Floats) -> Floats:
    """The median absolute residual of each resample, as if its rows were repeated.

    Only residuals near the guess are kept and searched. If the median is not among them, that of
    some of the rows is the next guess, and only then are all kept.
    """

    def between(batch: Batch, coefficients: Floats, low: Floats, high: Floats, room: int) -> Floats:
        medians, data = np.full(len(low), np.nan), (batch.x, batch.offset, batch.y, batch.weights)
        _fill_median_sizes(*data, coefficients, low, high, room, medians)
        return medians

    def near(batch: Batch, coefficients: Floats, guesses: Floats, rows: int) -> Floats:
        width, room = 6.0 / rows**0.5, min(n, 64 + int(16 * n / rows**0.5))
        return between(batch, coefficients, guesses * (1 - width), guesses * (1 + width), room)

    n = batch.x.shape[1]
    medians = near(batch, coefficients, guesses, n)
    if n > _MANY_ROWS and (missed := np.flatnonzero(np.isnan(medians))).size:
        own, at = batch.take(missed), coefficients[missed]
        some = Batch(*(a[..., ::61].copy() for a in (own.x, own.offset, own.y, own.weights)))
        medians[missed] = near(own, at, median_sizes(some, at, guesses[missed]), n // 61)
    missed = np.flatnonzero(np.isnan(medians))
    for chosen in (missed[piece] for piece in pieces(missed.size, n)):
        low, high = np.zeros(chosen.size), np.full(chosen.size, np.inf)
        medians[chosen] = between(batch.take(chosen), coefficients[chosen], low, high, n)
    return medians


@kernel
def _fill_median_sizes(
    x: Floats,
    offset: Floats,
    y: Floats,
    weights: Weights,
    coefficients: Floats,
    lows: Floats,
    highs: Floats,
    room: int,
    out: Floats,
) -> None:
    """It leaves those whose median is not between the limits, or that have too many there."""
    count, gaps = out.size, np.empty(min(BLOCK, offset.size))
    sizes, masses = np.empty((count, room + gaps.size)), np.empty((count, room + gaps.size))
    found, below, totals = np.zeros(count, np.uint64), np.zeros(count), np.zeros(count)
    for start in range(0, offset.size, BLOCK):
        offsets = offset[start : start + BLOCK]
        for r in range(count):
            response = y[min(r, len(y) - 1), start : start + BLOCK]
            w = weights[min(r, len(weights) - 1), start : start + BLOCK]
            for i in range(response.size):
                gaps[i] = offsets[i] - response[i]
            add_combination(gaps[: response.size], coefficients, r, x, start)
            low, high, kept, under, total = lows[r], highs[r], found[r], 0.0, 0.0
            for i in range(response.size):
                size = abs(gaps[i])
                under += w[i] * (size < low)
                total += w[i]
                gaps[i] = size if (low <= size) & (size <= high) & (w[i] > 0) else -1.0
            for i in range(response.size if kept <= room else 0):
                sizes[r, kept], masses[r, kept] = gaps[i], w[i]
                kept += np.uint64(gaps[i] >= 0)
            found[r], below[r], totals[r] = kept, below[r] + under, totals[r] + total
    for r in range(count):
        near, mass = sizes[r, : found[r]], masses[r, : found[r]]
        half, slack = 0.5 * totals[r] - below[r], 5e-14 * totals[r]
        if found[r] <= room and slack < half < mass.sum() - slack:
            lower = _select(near.copy(), mass.copy(), near.size, half - slack)
            reached, upper = 0.0, np.inf
            for i in range(near.size):
                reached += mass[i] * (near[i] <= lower)
                upper = min(upper, near[i] if near[i] > lower else np.inf)
            out[r] = lower if reached > half + slack else 0.5 * (lower + upper)


@helper
def _steepest_edge(
    edges: Floats, gradient: Floats, w: Weights, basis: Indices, p: float
) -> tuple[int, float, float]:
    """Which row of the basis to let go, to which side, and how fast the loss then falls."""
    best, side, steepest = -1, 0.0, 1e-10
    for j in range(basis.size):
        pull = dot(edges[j], gradient)
        fall = max(pull - w[basis[j]] * (1.0 - p), -pull - w[basis[j]] * p)
        if fall > steepest:
            best, side, steepest = j, 1.0 if pull > 0 else -1.0, fall
    return best, side, steepest


@kernel
def descend(
    x: Floats,
    y: Floats,
    jitter: Floats,
    weights: Weights,
    p: float,
    pulls: Floats,
    bases: Indices,
    edges: Floats,
) -> None:
    """The simplex method for quantile regression, from vertex to vertex.

    A vertex fits the rows in its basis exactly. `edges[j]` is the change of the coefficients that
    raises the fit at row j of the basis by 1, and keeps the others. Both are updated in place. A
    step passes as many vertices as keep the loss falling (Barrodale and Roberts 1973). `jitter`
    breaks ties, which would stall the descent. `pulls` are the gradients of any rows that were set
    aside. A failure leaves NaN in the edges.
    """
    columns, n = x.shape
    residuals, rates, signs = np.empty(n), np.empty(n), np.empty(n)
    steps, masses, gradient = np.empty(n), np.empty(n), np.empty(columns)
    for r in range(len(bases)):
        w, response = weights[min(r, len(weights) - 1)], y[min(r, len(y) - 1)]
        basis, edge = bases[r], edges[r]
        for i in range(n):
            residuals[i] = response[i] + jitter[i]
        for k in range(columns):
            coefficient = 0.0
            for j in range(columns):
                coefficient += edge[j, k] * (response[basis[j]] + jitter[basis[j]])
            add_multiple(residuals, -coefficient, x[k])
        leaving = 0
        for _ in range(1000 + 200 * columns):
            for i in range(n):
                signs[i] = w[i] * (p - (residuals[i] < 0))
            for j in range(columns):
                signs[basis[j]] = residuals[basis[j]] = 0.0
            for k in range(columns):
                gradient[k] = pulls[r, k] + dot(signs, x[k])
            leaving, side, fall = _steepest_edge(edge, gradient, w, basis, p)
            if leaving < 0:
                break
            for i in range(n):
                rates[i] = 0.0
            for k in range(columns):
                add_multiple(rates, side * edge[leaving, k], x[k])
            for i in range(n):
                crosses = (signs[i] * rates[i] > 0) & (abs(rates[i]) > 1e-11)
                signs[i] = residuals[i] / rates[i] if crosses else -1.0
            size = 0
            for i in range(n):
                steps[size], masses[size] = signs[i], w[i] * abs(rates[i])
                size += int(signs[i] >= 0)
            if size == 0:
                leaving = leaving if pulls[r].any() else -1
                break
            step, entering = _select(steps, masses, size, fall), 0
            while signs[entering] != step:
                entering += 1
            add_multiple(residuals, -step, rates)
            basis[leaving] = entering
            for k in range(columns):
                gradient[k] = x[k, entering]
                edge[leaving, k] *= side / rates[entering]
            for j in range(columns):
                if j != leaving:
                    add_multiple(edge[j], -dot(edge[j], gradient), edge[leaving])
        if leaving >= 0:
            edge[0, 0] = np.nan
