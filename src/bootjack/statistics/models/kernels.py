"""The loops over rows that every regression shares.

`x` has a line for each column of the design. Responses and weights have a line for each resample,
or one line that all share.
"""

import math

import numpy as np

from bootjack.arrays import Floats, Indices, Weights
from bootjack.jit import helper, kernel
from bootjack.random.normals import polynomial

SQUARES, POISSON, LOGISTIC, GAMMA, NEGATIVE_BINOMIAL, HUBER = range(6)

LEAST_PIVOT = 1e-11
"""A direction with less information than this, where the whole sample has 1, is lost."""

_BLOCK = 384
_EXP = tuple(1.0 / math.factorial(k) for k in reversed(range(13)))


@helper
def _exp(x: float) -> float:
    """By a series, which vectorises where the library's call cannot."""
    x = min(max(x, -300.0), 300.0)
    halvings = np.floor(x * (1.0 / math.log(2.0)) + 0.5)
    power = np.int64((np.int64(np.int32(halvings)) + 1023) << 52).view(np.float64)
    return float(power * polynomial(_EXP, x - halvings * math.log(2.0)))


@helper
def _derivatives(code: int, extra: float, y: Floats, eta: Floats, curvature: Floats) -> None:
    """Replaces linear predictors by the log-likelihood's slope, and fills in its curvature."""
    if code == SQUARES:
        for i in range(y.size):
            eta[i], curvature[i] = y[i] - eta[i], 1.0
    elif code == LOGISTIC:
        for i in range(y.size):
            odds = _exp(eta[i])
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
            curvature[i] = _exp(eta[i])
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
def add_multiple(out: Floats, factor: float, line: Floats) -> None:
    for i in range(line.size):
        out[i] += factor * line[i]


@helper
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@helper
def _add_tile(scaled: Floats, x: Floats, size: int, j: int, k: int, out: Floats) -> None:
    """Three by three sums of products at once, which share their loads."""
    a = b = c = d = e = f = g = h = m = 0.0
    for i in range(size):
        s, t, u = scaled[0, i], scaled[1, i], scaled[2, i]
        v, w, z = x[k, i], x[k + 1, i], x[k + 2, i]
        a, b, c = a + s * v, b + s * w, c + s * z
        d, e, f = d + t * v, e + t * w, f + t * z
        g, h, m = g + u * v, h + u * w, m + u * z
    for place, total in enumerate((a, b, c, d, e, f, g, h, m)):
        if max(j + place // 3, k + place % 3) < len(out):
            out[j + place // 3, k + place % 3] += total


@kernel
def add_normal_equations(
    code: int,
    x: Floats,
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
    block, work = np.zeros((p + 2, _BLOCK)), np.zeros((5, _BLOCK))
    for start in range(0, n, _BLOCK):
        stop = min(start + _BLOCK, n)
        size = stop - start
        score, curvature = work[3, :size], work[4, :size]
        offsets = offset[start:stop]
        for j in range(p):
            for i in range(size):
                block[j, i] = x[j, start + i]
        for r in range(coefficients.shape[0]):
            for i in range(size):
                score[i] = offsets[i]
            for j in range(p):
                add_multiple(score, coefficients[r, j], block[j, :size])
            _derivatives(code, extra[r], y[min(r, len(y) - 1), start:stop], score, curvature)
            w = weights[min(r, len(weights) - 1), start:stop]
            for i in range(size):
                score[i] *= w[i]
                curvature[i] *= w[i]
            for j in range(p):
                total, scaled = 0.0, work[j % 3]
                for i in range(size):
                    total += score[i] * block[j, i]
                    scaled[i] = curvature[i] * block[j, i]
                gradient[r, j] += total
                if j % 3 == 2 or j == p - 1:
                    for k in range(0, j + 1, 3):
                        _add_tile(work, block, size, j - j % 3, k, hessian[r])


@kernel
def fill_derivatives(code: int, extra: Floats, y: Floats, eta: Floats, curvature: Floats) -> None:
    for r in range(eta.shape[0]):
        _derivatives(code, extra[r], y[min(r, len(y) - 1)], eta[r], curvature[r])


@kernel
def invert(matrices: Floats, gradient: Floats, step: Floats, ranks: Indices) -> None:
    """From lower triangles to generalised inverses, by sweeping the largest pivot first."""
    p = matrices.shape[1]
    swept, column = np.empty(p, np.bool_), np.empty(p)
    for r in range(matrices.shape[0]):
        a = matrices[r]
        for j in range(p):
            swept[j] = False
            for k in range(j):
                a[k, j] = a[j, k]
        ranks[r] = 0
        for _ in range(p):
            best, pivot = -1, LEAST_PIVOT
            for j in range(p):
                if not swept[j] and a[j, j] > pivot:
                    best, pivot = j, a[j, j]
            if best < 0:
                break
            for j in range(p):
                column[j] = a[best, j]
            for j in range(p):
                factor = column[j] / pivot
                for k in range(p):
                    a[j, k] -= factor * column[k]
            for j in range(p):
                a[j, best] = a[best, j] = column[j] / pivot
            a[best, best] = -1.0 / pivot
            swept[best] = True
            ranks[r] += 1
        for j in range(p):
            step[r, j] = 0.0
            for k in range(p):
                a[j, k] = -a[j, k] if swept[j] and swept[k] else 0.0
                step[r, j] += a[j, k] * gradient[r, k]


@kernel
def add_combinations(x: Floats, coefficients: Floats, out: Floats) -> None:
    """A matrix product whose rounding, unlike BLAS's, does not depend on the batch."""
    for r in range(out.shape[0]):
        for j in range(x.shape[0]):
            add_multiple(out[r], coefficients[r, j], x[j])


@kernel
def fill_dots(lines: Floats, x: Floats, out: Floats) -> None:
    for r in range(out.shape[0]):
        for j in range(x.shape[0]):
            out[r, j] = dot(lines[r], x[j])


@kernel
def add_quadratic_forms(x: Floats, matrices: Floats, out: Floats) -> None:
    p, n = x.shape
    work = np.empty(_BLOCK)
    for start in range(0, n, _BLOCK):
        stop = min(start + _BLOCK, n)
        partial = work[: stop - start]
        for r in range(out.shape[0]):
            forms = out[r, start:stop]
            for j in range(p):
                line = x[j, start:stop]
                for i in range(line.size):
                    partial[i] = matrices[r, j, j] * line[i]
                for k in range(j):
                    add_multiple(partial, 2.0 * matrices[r, j, k], x[k, start:stop])
                for i in range(line.size):
                    forms[i] += partial[i] * line[i]


@kernel
def add_unit_totals(x: Floats, values: Floats, units: Indices, out: Floats) -> None:
    """For each resample and column, the sum of value times covariate in each unit."""
    for r in range(out.shape[0]):
        for j in range(x.shape[0]):
            for i in range(x.shape[1]):
                out[r, j, np.uint64(units[i])] += values[r, i] * x[j, i]
