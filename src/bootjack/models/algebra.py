"""Matrix products and inverses for a batch of resamples.

Unlike those of BLAS, their rounding does not depend on how many resamples share a call. `x` is the
transposed design: (columns, rows).
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.jit import exact_kernel, helper, kernel

Four: TypeAlias = tuple[Any, Any, Any, Any]

LEAST_INFORMATION = 1e-11
"""A direction with less than this, where the whole sample has 1, is lost."""
BLOCK = 512
"""Rows that stay in the fastest cache."""

_LANES = 32
_MOST_SWEPT = 128


def pieces(count: int, width: int) -> Iterator[slice]:
    """Slices of an array (count, width), so that each piece stays in the cache."""
    step = max(1, (1 << 16) // width)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def dots(vectors: Weights, others: Floats) -> Floats:
    """``vectors @ others.T``."""
    out = np.zeros((len(vectors), len(others)))
    _add_dots(np.ascontiguousarray(vectors), np.ascontiguousarray(others), out)
    return out


def picked_dots(table: Floats, picks: Indices, others: Floats) -> Floats:
    """``table[picks] @ others.T``, without room for all that is picked."""
    out = np.zeros((len(picks), len(others)))
    _add_picked_dots(table, picks, others, out)
    return out


def sparse_dots(vectors: Weights, edges: Indices, places: Indices, values: Floats) -> Floats:
    """As `dots`, if the others are in compressed sparse row format."""
    out = np.empty((len(vectors), edges.size - 1))
    _fill_sparse_dots(np.ascontiguousarray(vectors), edges, places, values, out)
    return out


def affine(matrix: Floats, constants: Floats, points: Floats) -> Floats:
    """``constants[:, None] + matrix @ points.T``."""
    out = dots(matrix, points)
    out += constants[:, None]
    return out


def combinations(coefficients: Floats, x: Floats, offset: Floats) -> Floats:
    """``offset + coefficients @ x``."""
    out = np.empty((len(coefficients), offset.size))
    _fill_combinations(coefficients, x, offset, np.empty((4, BLOCK + 8)), out)
    return out


def quadratic_forms(matrices: Floats, x: Floats) -> Floats:
    """Of each symmetric matrix with each row of the design."""
    forms = np.zeros((len(matrices), x.shape[1]))
    _add_quadratic_forms(matrices, x, forms)
    return forms


def unit_totals(x: Floats, values: Floats, units: Indices | None, n_units: int) -> Floats:
    """The sums of value times covariate: (resamples, columns, units)."""
    if units is None:
        return values[:, None, :] * x
    totals = np.zeros((len(values), len(x), n_units))
    _add_unit_totals(x, values, units, totals)
    return totals


def solve(hessians: Floats, gradients: Floats) -> tuple[Floats, Flags]:
    """Newton's steps, and which have full rank.

    The Hessians' lower triangles are read, and replaced by their generalised inverses.
    """
    steps, has_full_rank = np.empty_like(gradients), np.zeros(len(gradients), bool)
    if (p := gradients.shape[1]) <= _MOST_SWEPT:
        room = np.empty((p, p, min(_LANES, len(steps)))), np.empty((p + 1, _LANES))
        _sweep(hessians, gradients, *room, steps, has_full_rank)
    else:
        _factorise(hessians, gradients, steps, has_full_rank)
    if (rest := np.flatnonzero(~has_full_rank)).size:
        sizes, axes = np.linalg.eigh(np.nan_to_num(hessians[rest], posinf=0.0, neginf=0.0))
        sizes[sizes <= LEAST_INFORMATION + 1e-15 * sizes[:, -1:]] = np.inf
        hessians[rest] = (axes / sizes[:, None]) @ axes.transpose(0, 2, 1)
        steps[rest] = (hessians[rest] @ gradients[rest, :, None])[..., 0]
        has_full_rank[rest] = np.isfinite(sizes[:, 0])
    return steps, has_full_rank


def _factorise(matrices: Floats, gradients: Floats, steps: Floats, is_done: Flags) -> None:
    """As `_sweep`, for matrices so large that Cholesky's method is quicker, one at a time."""
    from scipy.linalg.lapack import dpotrf, dpotri

    for k, matrix in enumerate(matrices):
        root, failed = dpotrf(matrix, lower=True)
        if not failed and np.trace(lower := dpotri(root, lower=True)[0]) < 0.01 / LEAST_INFORMATION:
            matrix[:] = lower + np.tril(lower, -1).T
            steps[k], is_done[k] = np.einsum("jk,k->j", matrix, gradients[k]), True


def inverses(matrices: Floats) -> Floats:
    solve(matrices, np.zeros(matrices.shape[:2]))
    return matrices


def lost_directions(grams: Floats) -> list[Floats]:
    """For each matrix that lacks full rank, the unit vectors that it has lost: (lost, columns)."""
    sizes, axes = np.linalg.eigh(grams)
    is_lost = sizes < 10 * sizes.shape[1] * LEAST_INFORMATION
    is_lost[~is_lost[:, 0]] = True  # the fit has failed in some other way
    return [vectors[lost] for vectors, lost in zip(axes.transpose(0, 2, 1), is_lost, strict=True)]


@helper
def add_multiple(out: Floats, factor: float, vector: Floats) -> None:
    for i in range(vector.size):
        out[i] += factor * vector[i]


@helper
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@helper
def four_from(first: int, count: int) -> Four:
    """Four rows at a time share their loads. The last of `count` stands in for those beyond."""
    last = count - 1
    return (
        np.uint64(first),
        np.uint64(min(first + 1, last)),
        np.uint64(min(first + 2, last)),
        np.uint64(min(first + 3, last)),
    )


@helper
def read_four(x: Weights, four: Four, i: Any) -> Four:
    return x[four[0], i], x[four[1], i], x[four[2], i], x[four[3], i]


@helper
def plus_multiple(sums: Four, factor: float, b: Four) -> Four:
    s, t, u, v = sums
    return s + factor * b[0], t + factor * b[1], u + factor * b[2], v + factor * b[3]


@helper
def add_tile(
    a: Weights, in_a: tuple[int, int], b: Floats, in_b: tuple[int, int], size: int, out: Floats
) -> None:
    """Adds to the corner of `out` the dot products of four rows of `a` with four of `b`.

    They begin at a row and a column in each, and have `size` terms.
    """
    four_a, four_b = four_from(in_a[0], len(a)), four_from(in_b[0], len(b))
    s = t = u = v = (0.0, 0.0, 0.0, 0.0)
    for i in range(np.uint64(size)):
        left = read_four(a, four_a, np.uint64(in_a[1]) + i)
        right = read_four(b, four_b, np.uint64(in_b[1]) + i)
        s, t = plus_multiple(s, left[0], right), plus_multiple(t, left[1], right)
        u, v = plus_multiple(u, left[2], right), plus_multiple(v, left[3], right)
    for j, sums in enumerate((s, t, u, v)):
        for k, total in enumerate(sums):
            if j < out.shape[0] and k < out.shape[1]:
                out[j, k] += total


@helper
def _dot_four(a: Four, b: Four) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@helper
def _entries(matrix: Floats, row: int, first: int) -> Four:
    """Four from one row. Those beyond the matrix are 0."""
    count = matrix.shape[1] - first if row < len(matrix) else 0
    return (
        matrix[row, first] if count > 0 else 0.0,
        matrix[row, first + 1] if count > 1 else 0.0,
        matrix[row, first + 2] if count > 2 else 0.0,
        matrix[row, first + 3] if count > 3 else 0.0,
    )


@helper
def add_combination(out: Floats, coefficients: Floats, r: int, x: Floats, start: int) -> None:
    """Adds ``coefficients[r] @ x[:, start : start + out.size]``."""
    for j in range(0, len(x), 4):
        four, factors = four_from(j, len(x)), _entries(coefficients, r, j)
        for i in range(np.uint64(out.size)):
            out[i] += _dot_four(factors, read_four(x, four, np.uint64(start) + i))


@helper
def add_four_combinations(
    out: Floats, coefficients: Floats, r: int, x: Floats, start: int, size: int
) -> None:
    """The same for four resamples from `r` on, which share their loads."""
    for j in range(0, len(x), 4):
        four = four_from(j, len(x))
        a, b = _entries(coefficients, r, j), _entries(coefficients, r + 1, j)
        c, d = _entries(coefficients, r + 2, j), _entries(coefficients, r + 3, j)
        for i in range(np.uint64(size)):
            row = read_four(x, four, np.uint64(start) + i)
            out[0, i] += _dot_four(a, row)
            out[1, i] += _dot_four(b, row)
            out[2, i] += _dot_four(c, row)
            out[3, i] += _dot_four(d, row)


@kernel
def _add_dots(vectors: Weights, others: Floats, out: Floats) -> None:
    n = vectors.shape[1]
    for start in range(0, n, 2 * BLOCK):
        size = min(2 * BLOCK, n - start)
        for first in range(0, len(others), 32):
            for r in range(0, len(vectors), 4):
                for j in range(first, min(first + 32, len(others)), 4):
                    add_tile(vectors, (r, start), others, (j, start), size, out[r:, j:])


@kernel
def _add_picked_dots(table: Floats, picks: Indices, others: Floats, out: Floats) -> None:
    n, picked = picks.shape[1], np.zeros((4, 2 * BLOCK + 8))
    for start in range(0, n, 2 * BLOCK):
        size = min(2 * BLOCK, n - start)
        for r in range(0, len(picks), 4):
            for k in range(min(4, len(picks) - r)):
                for i in range(np.uint64(size)):
                    picked[k, i] = table[picks[np.uint64(r + k), np.uint64(start) + i]]
            for j in range(0, len(others), 4):
                add_tile(picked, (0, 0), others, (j, start), size, out[r:, j:])


@exact_kernel  # vector look-ups would be slower
def _fill_sparse_dots(
    vectors: Weights, edges: Indices, places: Indices, values: Floats, out: Floats
) -> None:
    for r in range(0, len(vectors), 4):
        four = four_from(r, len(vectors))
        for j in range(edges.size - 1):
            sums = (0.0, 0.0, 0.0, 0.0)
            for k in range(np.uint64(edges[j]), np.uint64(edges[j + 1])):
                sums = plus_multiple(
                    sums, values[k], read_four(vectors, four, np.uint64(places[k]))
                )
            for k, total in enumerate(sums):
                out[four[k], j] = total


@kernel
def _fill_combinations(
    coefficients: Floats, x: Floats, offset: Floats, sums: Floats, out: Floats
) -> None:
    """`sums` (4, block) is room to work in."""
    for start in range(0, offset.size, BLOCK):
        first, size = np.uint64(start), min(BLOCK, offset.size - start)
        for r in range(0, len(out), 4):
            for i in range(np.uint64(size)):
                sums[0, i] = sums[1, i] = sums[2, i] = sums[3, i] = offset[first + i]
            add_four_combinations(sums, coefficients, r, x, start, size)
            for k in range(min(4, len(out) - r)):
                for i in range(np.uint64(size)):
                    out[np.uint64(r + k), first + i] = sums[k, i]


@kernel
def _add_quadratic_forms(matrices: Floats, x: Floats, out: Floats) -> None:
    p, n = x.shape
    for start in range(0, n, 2 * BLOCK):
        for r in range(len(out)):
            forms, matrix = out[r, start : start + 2 * BLOCK], matrices[r]
            for j in range(0, p, 4):
                for k in range(0, j + 1, 4):
                    left, right, twice = four_from(j, p), four_from(k, p), 1.0 + (k < j)
                    a, b = _entries(matrix, j, k), _entries(matrix, j + 1, k)
                    c, d = _entries(matrix, j + 2, k), _entries(matrix, j + 3, k)
                    for i in range(np.uint64(forms.size)):
                        s, t, u, v = read_four(x, left, np.uint64(start) + i)
                        row = read_four(x, right, np.uint64(start) + i)
                        pair = s * _dot_four(a, row) + t * _dot_four(b, row)
                        forms[i] += twice * (pair + u * _dot_four(c, row) + v * _dot_four(d, row))


@kernel
def _add_unit_totals(x: Floats, values: Floats, units: Indices, out: Floats) -> None:
    for r in range(out.shape[0]):
        for j in range(x.shape[0]):
            for i in range(x.shape[1]):
                out[r, j, np.uint64(units[i])] += values[r, i] * x[j, i]


@exact_kernel
def _sweep(
    matrices: Floats, gradients: Floats, a: Floats, column: Floats, steps: Floats, is_done: Flags
) -> None:
    """Inverts those that are far from singular, which need no pivoting, many side by side.

    `a` (p, p, lanes) and `column` (p + 1, lanes) are room to work in.
    """
    count, p = gradients.shape
    for first in range(0, count, _LANES):
        lanes = min(_LANES, count - first)
        for j in range(p):
            for k in range(j + 1):
                for r in range(lanes):
                    a[j, k, r] = matrices[first + r, j, k]
        for swept in range(p):
            for r in range(lanes):
                column[p, r] = 1.0 / a[swept, swept, r] if a[swept, swept, r] > 0 else np.nan
                a[swept, swept, r] = -1.0
            for j in range(p):
                own = a[j, swept] if j > swept else a[swept, j]
                is_needed = False  # most are 0 among the levels of a factor
                for r in range(lanes):
                    column[j, r] = own[r]
                    own[r] *= column[p, r]
                    is_needed |= own[r] != 0.0
                for k in range(j + 1 if is_needed and j != swept else 0):
                    for r in range(lanes * (k != swept)):
                        a[j, k, r] -= own[r] * column[k, r]
        for r in range(lanes):
            trace = 0.0
            for j in range(p):
                trace -= a[j, j, r]
            is_done[first + r] = trace < 0.01 / LEAST_INFORMATION
            for j in range(p * is_done[first + r]):
                step = 0.0
                for k in range(p):
                    entry = -(a[j, k, r] if j > k else a[k, j, r])
                    matrices[first + r, j, k] = entry
                    step += entry * gradients[first + r, k]
                steps[first + r, j] = step
