"""Robust estimators of location and scale: M-estimators and the MAD."""

import math
from numbers import Real

import numpy as np

from bootjack.core.arrays import Floats, Weights
from bootjack.core.errors import InputError
from bootjack.core.jit import helper, kernel
from bootjack.inference.terms import Term
from bootjack.statistics.order import ITERATIVE, OrderStatistic
from bootjack.statistics.ranked import broadcast, row_holding, solved, weight_of
from bootjack.statistics.registry import NUMBERS, built_in

_UNDER_HALF, _OVER_HALF = 0.5 - 5e-14, 0.5 + 5e-14
"""Fractional weights reach exactly one half only to within rounding."""
_TOGETHER, _PIECE = 8, 1 << 14
_MAD_TO_SD = 1.4826
_MEAN_DEVIATION_TO_SD = math.sqrt(math.pi / 2)


@built_in("huber", NUMBERS)
def huber(k: float = 1.345) -> OrderStatistic:
    """Huber's M-estimator of location: values beyond `k` scales count as if they were at `k`.

    The scale is 1.4826 times the MAD of each resample. If the MAD is 0, it is 1.2533 times the
    mean distance from the median. The default `k` is 95% efficient on normal data.
    """
    return _m_estimator("huber", k, redescends=False)


@built_in("biweight", NUMBERS)
def biweight(k: float = 4.685) -> OrderStatistic:
    """Tukey's biweight M-estimator of location: values beyond `k` scales do not count at all.

    The scale is that of `huber`. The solution is the one reached from the median.
    """
    return _m_estimator("biweight", k, redescends=True)


def _m_estimator(name: str, k: float, redescends: bool) -> OrderStatistic:
    k = _positive(f"The tuning constant k of the {name} estimator", k)
    term = Term(f"{name}({k:.12g})", is_like_a_mean=True, robust=True, has_steady_error=False)
    value, error = (solved(_solve_location, (k, redescends), line) for line in (0, 1))
    return OrderStatistic((term,), (value,), (error,), cost=ITERATIVE)


@built_in("mad", NUMBERS)
def mad(scale: float = 1.0) -> OrderStatistic:
    """The median distance from the median. With ``scale=1.4826`` it estimates a normal sd."""
    scale = _positive("The scale of the MAD", scale)
    name = "mad" if scale == 1.0 else f"mad({scale:.12g})"
    term = Term(name, (0.0, np.inf), robust=True, has_steady_error=False)
    return OrderStatistic((term,), (solved(_solve_mad, scale),), cost=ITERATIVE)


def _positive(name: str, value: float) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} is {value!r}. Use a positive, finite number.")
    return float(value)


@helper
def median_of(w: Weights, x: Floats, n: float) -> tuple[float, int]:
    """The weighted median, and the last row that is not above it."""
    below, passed = row_holding(w, 0, 0.0, _UNDER_HALF * n)
    above, _ = row_holding(w, below, passed, _OVER_HALF * n)
    median = x[below] if x[below] == x[above] else 0.5 * x[below] + 0.5 * x[above]
    while below < above and x[below + 1] <= median:
        below += 1
    return median, below


@helper
def _stride_outwards(
    w: Weights,
    x: Floats,
    median: float,
    half: float,
    left: int,
    right: int,
    taken: float,
    stride: int,
) -> tuple[int, int, float]:
    """While a stride on both sides would not take half the weight, the nearer one is safe."""
    while left >= stride - 1 and right + stride <= x.size:
        below, above = weight_of(w, left - stride + 1, stride), weight_of(w, right, stride)
        if taken + below + above >= half:
            break
        goes_left = median - x[left - stride + 1] <= x[right + stride - 1] - median
        taken += below if goes_left else above
        left -= stride * int(goes_left)
        right += stride * int(not goes_left)
    return left, right, taken


@helper
def _median_and_mad(w: Weights, x: Floats, n: float) -> tuple[float, float]:
    """Takes rows from the median outwards, the nearer side first, until half the weight is in."""
    median, left = median_of(w, x, n)
    right, taken, reached = left + 1, 0.0, -1.0
    if not np.isfinite(median):
        return median, np.nan
    left, right, taken = _stride_outwards(w, x, median, _UNDER_HALF * n, left, right, taken, 64)
    left, right, taken = _stride_outwards(w, x, median, _UNDER_HALF * n, left, right, taken, 8)
    while True:
        down = median - x[np.uint64(left)] if left >= 0 else np.inf
        up = x[np.uint64(right)] - median if right < x.size else np.inf
        distance = min(down, up)
        if distance < np.inf:
            goes_left = down <= up
            taken += w[np.uint64(left if goes_left else right)]
            left -= int(goes_left)
            right += 1 - int(goes_left)
        else:
            taken = n
        if taken >= _UNDER_HALF * n:
            reached = distance if reached < 0 else reached
            if taken > _OVER_HALF * n:
                return median, 0.5 * reached + 0.5 * distance


@kernel
def _solve_mad(weights: Weights, values: Floats, sizes: Floats, scale: float, out: Floats) -> None:
    for r in range(out.shape[1]):
        w, x = weights[broadcast(weights, r)], values[broadcast(values, r)]
        out[0, r] = scale * _median_and_mad(w, x, sizes[broadcast(sizes, r)])[1]


@helper
def _scores(
    w: Weights, x: Floats, centre: float, per_unit: float, shift: float, redescends: bool
) -> tuple[float, float, float, float]:
    """The sums of psi, its square, its slope and psi(u) / u, in units of k scales."""
    total = squares = slope = weight = 0.0
    if redescends:
        for row in range(x.size):
            u = min(max((x[row] - centre) * per_unit - shift, -1.0), 1.0)
            room = 1.0 - u * u
            total += w[row] * u * room * room
            squares += w[row] * (u * room * room) ** 2
            slope += w[row] * room * (1.0 - 5.0 * u * u)
            weight += w[row] * room * room
    else:
        for row in range(x.size):
            u = min(max((x[row] - centre) * per_unit - shift, -1.0), 1.0)
            total += w[row] * u
            squares += w[row] * u * u
            slope += w[row] * (abs(u) < 1.0)
    return total, squares, slope, weight


@helper
def _median_and_scale(w: Weights, x: Floats, n: float) -> tuple[float, float]:
    median, scale = _median_and_mad(w, x, n)
    scale *= _MAD_TO_SD
    if scale == 0.0:
        for row in range(x.size):
            if w[row] > 0 and np.isfinite(x[row]):
                scale += w[row] * abs(x[row] - median) * (_MEAN_DEVIATION_TO_SD / n)
    return median, scale


@kernel
def _solve_location(
    weights: Weights, values: Floats, sizes: Floats, option: tuple[float, bool], out: Floats
) -> None:
    """Newton's method from the median, and the sandwich standard error.

    A few resamples step together, so that a piece of a large sample serves them all from the cache.
    """
    k, redescends = option
    states, sums = np.empty((_TOGETHER, 5)), np.empty((_TOGETHER, 4))
    is_open = np.zeros(_TOGETHER, np.bool_)
    for first in range(0, out.shape[1], _TOGETHER):
        count, left = min(_TOGETHER, out.shape[1] - first), 0
        for j in range(count):
            r = first + j
            w, x = weights[broadcast(weights, r)], values[broadcast(values, r)]
            median, scale = _median_and_scale(w, x, sizes[broadcast(sizes, r)])
            out[0, r], out[1, r] = median, 0.0 if scale == 0.0 else np.nan
            states[j, 0], states[j, 1], states[j, 2] = median, k * scale, 0.0
            states[j, 3], states[j, 4], is_open[j] = -np.inf, np.inf, 0.0 < scale < np.inf
            left += is_open[j]
        for steps_left in range(200, -1, -1):
            if not left:
                break
            sums[:] = 0.0
            for start in range(0, values.shape[1], _PIECE):
                for j in range(count):
                    if is_open[j]:
                        w = weights[broadcast(weights, first + j), start : start + _PIECE]
                        x = values[broadcast(values, first + j), start : start + _PIECE]
                        scores = _scores(
                            w, x, states[j, 0], 1.0 / states[j, 1], states[j, 2], redescends
                        )
                        for field in range(4):
                            sums[j, field] += scores[field]
            for j in range(count):
                if is_open[j]:
                    n = sizes[broadcast(sizes, first + j)]
                    is_open[j] = (
                        _step(states[j], sums[j], k, n, out[:, first + j]) and steps_left > 0
                    )
                    left -= not is_open[j]


@helper
def _step(state: Floats, sums: Floats, k: float, n: float, out: Floats) -> bool:
    """Writes the estimate so far, or with its error once it has converged. Then it is False."""
    median, unit, shift, low, high = state[0], state[1], state[2], state[3], state[4]
    total, squares, slope, weight = sums[0], sums[1], sums[2], sums[3]
    if abs(total) * k <= 1e-13 * n or (high - low) * k <= 1e-15:
        out[0] = median + unit * shift
        out[1] = unit * np.sqrt(squares * n / (n - 1)) / slope if slope > 0 else np.nan
        return False
    low, high = (shift, high) if total > 0 else (low, shift)
    # Where the biweight's slope is small, a reweighting step cannot jump to another root.
    shift += total / (weight if slope < 0.5 * weight else max(slope, 0.5))
    state[2], state[3], state[4] = shift if low < shift < high else 0.5 * (low + high), low, high
    out[0] = median + unit * state[2]
    return True
