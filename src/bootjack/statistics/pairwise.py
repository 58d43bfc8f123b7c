"""Estimators of location that are built on all pairs of values."""

import numpy as np

from bootjack.core.arrays import Flags, Floats, Weights
from bootjack.core.jit import helper, kernel
from bootjack.inference.terms import Term
from bootjack.statistics.order import ITERATIVE, OrderStatistic
from bootjack.statistics.ranked import broadcast, row_holding, solved, weight_of
from bootjack.statistics.registry import NUMBERS, built_in
from bootjack.statistics.robust import median_of

_FAR = 1e307
_BLOCK, _AHEAD = 21, 4


@built_in("hodges_lehmann", NUMBERS)
def hodges_lehmann() -> OrderStatistic:
    """The median of the means of all pairs of values, each value with itself included."""
    term = Term("hodges_lehmann", is_like_a_mean=True, robust=True, has_steady_error=False)
    formula = solved(_solve_hodges_lehmann)
    return OrderStatistic((term,), (formula,), cost=ITERATIVE, copies_rows=True)


@built_in("smoothed_median", NUMBERS)
def smoothed_median() -> OrderStatistic:
    """The m that minimises the sum over pairs of sqrt((x[i] - m)^2 + (x[j] - m)^2).

    It is due to Brown, Hall and Young (2001), and limited to 5,000 rows.
    """
    term = Term("smoothed_median", is_like_a_mean=True, robust=True, has_steady_error=False)
    formula = solved(_solve_smoothed_median)
    return OrderStatistic((term,), (formula,), cost=ITERATIVE, most_rows=5000)


@helper
def _pack(w: Weights, x: Floats, kept_w: Weights, kept_x: Floats) -> int:
    """Copies the values that have any weight, and counts them. Ties merge while there is room."""
    size, most = 0, 255.0 if kept_w.itemsize == 1 else np.inf
    for row in range(x.size):
        value = min(max(x[row], -_FAR), _FAR)
        if size and value == kept_x[size - 1] and kept_w[size - 1] <= most - w[row]:
            kept_w[size - 1] += w[row]
        else:
            kept_w[size], kept_x[size] = w[row], value
            size += int(w[row] > 0)
    return size


@helper
def _pairs_up_to(w: Weights, x: Floats, bound: float, path: Flags) -> tuple[float, float, float]:
    """Twice the weight of the pairs whose sum is at most `bound`, and the sums on either side.

    Each step adds the lowest value that is left to the highest, and is then done with one of them.
    The `path` says if that was the lowest.
    """
    between, weight, below, above = weight_of(w, 0, w.size), w[0] * 0, -np.inf, np.inf
    i = ahead = np.uint64(0)
    for step in range(x.size):
        gap = x.size - 1 - step
        if step % _AHEAD == 0 and gap >= _AHEAD:  # so that later steps need not wait for these
            i = ahead
            for k in range(_AHEAD):
                near = i + np.uint64(k)
                ahead += np.uint64(x[near] + x[near + np.uint64(gap + 1 - _AHEAD)] <= bound)
        j = i + np.uint64(gap)
        total = x[i] + x[j]
        path[step] = inside = total <= bound
        own = w[i] * inside  # a branch here would double the time
        weight += own * (2 * between - own + 1)
        between -= own + w[j] * (not inside)
        below = max(below, total if inside else -np.inf)
        above = min(above, np.inf if inside else total)
        i += np.uint64(inside)
    return float(weight), below, above


@helper
def _keep_between(w: Weights, x: Floats, paths: Flags) -> int:
    """Keeps the values that have a pair between the bounds of two paths, and counts them."""
    i = other = np.uint64(0)
    for step in range(x.size):
        inside, other_inside = np.uint64(paths[0, step]), np.uint64(paths[1, step])
        done = i + np.uint64(x.size - 1 - step) * (np.uint64(1) - inside)
        w[done] *= (i != other) | (inside != other_inside)
        i, other = i + inside, other + other_inside
    return _pack(w, x, w, x)


@helper
def _middle_sum(
    w: Weights, x: Floats, n: float, guess: float, density: float, paths: Flags
) -> tuple[float, float]:
    """The median of the sums of pairs, and roughly the density of their weight there.

    It narrows a bracket whose ends are such sums, so it ends on the exact one, whatever the guess.
    """
    half = 0.5 * n * (n + 1.0)
    rounding, of_a_pair = 1e-14 * half, 2.0 * (n / x.size) ** 2
    # The answer lies between the quartiles, whose weights miss the half by roughly 0.65 of it.
    low = 2.0 * x[row_holding(w, 0, 0.0, 0.25 * n - 1.0)[0]]
    high = 2.0 * x[row_holding(w, 0, 0.0, min(0.75 * n + 1, n - 0.5))[0]]
    lack, excess = density * (guess - low), density * (high - guess)
    if not 0.0 < lack * excess < np.inf:
        lack = excess = 0.65 * half
    step, last, far, far_miss = 0, 0.0, low, 0.0
    while low < high:
        step += 1
        share = lack / (lack + excess)
        bound = low + (high - low) * (share if step % 8 and 0.0 < share < 1.0 else 0.5)
        bound = bound if bound < high else low
        weight, below, above = _pairs_up_to(w, x, bound, paths[step % 2])
        miss = weight - half
        if abs(miss) > 100 * of_a_pair:
            far, far_miss = bound, miss
        # An end that stays twice counts half, or it would hardly ever move (the Illinois rule).
        fading = 0.5 if miss * last > 0 else 1.0
        if abs(miss) <= rounding:
            low = high = 0.5 * below + 0.5 * above
        elif miss > 0:
            high, excess, lack = below, miss, lack * fading
        else:
            low, lack, excess = above, -miss, excess * fading
        # Once few pairs are in the bracket, most values only add a constant weight.
        if low < high and miss * last < 0 and abs(miss - last) < 0.3 * x.size * of_a_pair:
            size = _keep_between(w, x, paths)
            w, x = w[:size], x[:size]
            half = _pairs_up_to(w, x, bound, paths[step % 2])[0] - miss
        last = miss
    return high, far_miss / (far - high)


@kernel
def _solve_hodges_lehmann(
    weights: Weights, values: Floats, sizes: Floats, option: int, out: Floats
) -> None:
    """A first guess comes from blocks of values, each with all its weight on the middle one."""
    rows = values.shape[1]
    kept_w, kept_x = np.empty(rows, weights.dtype), np.empty(rows)
    blocks, paths = np.empty((2, rows // _BLOCK + 1)), np.empty((2, rows), np.bool_)
    for r in range(out.shape[1]):
        size = _pack(weights[broadcast(weights, r)], values[broadcast(values, r)], kept_w, kept_x)
        n, count = sizes[broadcast(sizes, r)], -(-size // _BLOCK)
        guess = density = 0.0
        if count > _BLOCK:
            for k in range(count):
                width = min(_BLOCK, size - k * _BLOCK)
                blocks[0, k] = weight_of(kept_w, k * _BLOCK, width)
                blocks[1, k] = kept_x[k * _BLOCK + width // 2]
            guess, density = _middle_sum(blocks[0, :count], blocks[1, :count], n, 0.0, 0.0, paths)
        # A low density makes the second step overshoot, which closes the bracket.
        median = 0.5 * _middle_sum(kept_w[:size], kept_x[:size], n, guess, 0.8 * density, paths)[0]
        out[0, r] = median * np.inf if abs(median) >= 0.2 * _FAR else median


@helper
def _slopes(
    w: Floats, z: Floats, m: float, ring: Floats, stride: int
) -> tuple[float, float, float]:
    """Of the sum over pairs at m: the downhill slope, the curvature, and the jump of any kink.

    The values stand in a ring, and pairs are taken by their distance in it. Those loops are all
    equally long, and are padded with zero weights, so they vectorise well. With a `stride`, some
    distances stand in for all.
    """
    size, padded = z.size, -(-z.size // 16) * 16
    slope = curvature = kink = 0.0
    for i in range(padded + size // 2):
        ring[0, i], ring[1, i] = (
            (w[i], z[i] - m) if i < size else (ring[0, i - size], ring[1, i - size])
        )
        ring[2, i], ring[3, i] = (ring[0, i], ring[1, i]) if i < size else (0.0, 1.0)
    for i in range(size):
        ties = np.sqrt(0.5) * w[i] * max(w[i] - 1.0, 0.0)
        slope += ties * np.sign(z[i] - m)
        kink += ties * (z[i] == m)
    for distance in range(1 + stride // 2, size // 2 + 1, stride):
        pull = stiffness = 0.0
        for i in range(padded):
            j = np.uint64(i + distance)
            a, b, weight = ring[3, i], ring[1, j], ring[2, i] * ring[0, j]
            inverse = 1.0 / np.sqrt(a * a + b * b)
            pull += weight * (a + b) * inverse
            stiffness += weight * ((a - b) * inverse) ** 2 * inverse
        share = stride * (0.5 if 2 * distance == size else 1.0)  # opposite values are paired twice
        slope += share * pull
        curvature += share * stiffness
    return slope, curvature, kink


@kernel
def _solve_smoothed_median(
    weights: Weights, values: Floats, sizes: Floats, option: int, out: Floats
) -> None:
    scratch, ring = np.empty((2, values.shape[1])), np.empty((4, 2 * values.shape[1] + 16))
    for resample in range(out.shape[1]):
        n = sizes[broadcast(sizes, resample)]
        size = _pack(
            weights[broadcast(weights, resample)],
            values[broadcast(values, resample)],
            scratch[0],
            scratch[1],
        )
        w, z = scratch[0, :size], scratch[1, :size]
        median, middle = median_of(w, z, n)
        unit = z[min(middle + 1, size - 1)] - z[max(middle - 1, 0)]
        if unit == 0.0 or abs(median) >= 0.2 * _FAR:
            out[0, resample] = median if abs(median) < 0.2 * _FAR else median * np.inf
            continue
        if unit >= 0.2 * _FAR:
            unit = max(abs(median), 1.0)
        for row in range(size):
            z[row] = min(max((z[row] - median) / unit, -1e100), 1e100)
        m, low, high = 0.0, z[0] - 1.0, z[size - 1] + 1.0
        if size > 32:  # a start from a seventh of the pairs
            slope, curvature, kink = _slopes(w, z, m, ring, 7)
            if abs(slope) > kink and low < m + slope / curvature < high:
                m += slope / curvature
        for turn in range(1, 500):
            slope, curvature, kink = _slopes(w, z, m, ring, 1)
            if abs(slope) <= kink:
                break
            low, high = (m, high) if slope > 0 else (low, m)
            step = (slope - kink * np.sign(slope)) / curvature
            # The next step would be about its square, unless the curvature changes on the way.
            if abs(step) < 1e-3 and abs(slope) - kink < 1e-5 * n * n:
                m += step
                break
            m += step
            if turn % 8 == 0 or not low < m < high:  # the steps can circle a kink for ever
                # Tied values put a kink in the sum, and the minimum often sits on one.
                first, last = np.searchsorted(z, low, "right"), np.searchsorted(z, high)
                m = z[(first + last - 1) // 2] if first < last else 0.5 * (low + high)
        out[0, resample] = median + unit * m
