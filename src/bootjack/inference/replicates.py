"""Each term's replicates in order, and the figures that results and findings read from them."""

import math

import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.inference.tails import EPSILON, Side, Tails
from bootjack.jit import helper, kernel


class Replicates(Tails):
    """Those that differ from the centre only by rounding are set to it."""

    tolerance: float
    """How far rounding alone may move a replicate."""
    share_below: float
    """Of the replicates that did not fail. One that ties with the centre counts one half."""

    def __init__(self, ordered: Floats, counts: list[int], figures: list[float]) -> None:
        self._ordered, self.total = ordered, ordered.size
        self.failed, self.n_infinite, self.n_finite, self.distinct, is_constant = counts
        self.lowest, self.highest, low_pile, high_pile = figures[:4]
        self.tolerance, self.bias, self.standard_error, self.share_below = figures[4:]
        self.is_constant, self.piles = is_constant == 1, (low_pile, high_pile)

    def end(self, side: Side) -> float:
        return self.highest if side > 0 else self.lowest

    def pile(self, side: Side) -> float:
        """The share that equal the most extreme one on a side."""
        return self.piles[side > 0]


def describe(lines: Floats, centres: Floats) -> list[Replicates]:
    ordered = np.array(lines, order="C")
    ordered.sort()
    counts, figures = np.empty((len(lines), 5), np.int64), np.empty((len(lines), 8))
    _describe(ordered, np.array(centres), counts, figures)
    return list(map(Replicates, ordered, counts.tolist(), figures.tolist()))


@helper
def _count_to(ordered: Floats, value: float, inclusive: bool) -> int:
    low, high = 0, ordered.size
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < value or (inclusive and ordered[middle] == value):
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _near(ordered: Floats, value: float, tolerance: float) -> tuple[int, int]:
    return _count_to(ordered, value - tolerance, False), _count_to(ordered, value + tolerance, True)


@helper
def _moments(finite: Floats, is_constant: bool) -> tuple[float, float, float]:
    """A middle value, the mean's distance from it, and the sd. No square can overflow."""
    if finite.size < 2:
        return math.nan, math.nan, math.nan
    middle, span = finite[finite.size // 2], finite[-1] - finite[0]
    if span == 0.0 or is_constant:
        return middle, 0.0, 0.0
    total = squares = 0.0
    for k in range(finite.size):
        share = (finite[k] - middle) / span
        total += share
        squares += share * share
    mean = total / finite.size
    return middle, mean * span, span * math.sqrt((squares - total * mean) / (finite.size - 1))


@kernel
def _describe(lines: Floats, centres: Floats, counts: Indices, figures: Floats) -> None:
    for term in range(len(lines)):
        line, centre, out = lines[term], centres[term], figures[term]
        first, last = _count_to(line, -np.inf, True), _count_to(line, np.inf, False)
        count, finite = _count_to(line, np.inf, True), line[first:last]
        tolerance, margin = 0.0, finite.size // 10
        if finite.size and math.isfinite(centre):
            tolerance = 1e-10 * (finite[-1 - margin] - finite[margin]) + 4 * EPSILON * abs(centre)
        below, not_above = _near(line, centre, tolerance)
        for k in range(below, not_above):
            line[k] = centre
        is_constant = 0 < count == finite.size
        is_constant = is_constant and finite[-1] - finite[0] <= 16 * EPSILON * abs(finite[0])
        distinct = 1
        for k in range(finite.size - 1):
            distinct += finite[k + 1] - finite[k] > tolerance
        own = counts[term]
        own[0], own[1], own[2] = line.size - count, count - finite.size, finite.size
        own[3], own[4] = distinct, is_constant
        for side in range(2):
            out[side] = end = line[side * (count - 1)]
            start, stop = _near(line, end, tolerance)
            out[2 + side] = (stop - start) / line.size if math.isfinite(end) else 0.0
        middle, shift, sd = _moments(finite, is_constant)
        out[4], out[5], out[6] = tolerance, (middle - centre) + shift, sd
        out[7] = (below + not_above) / (2 * count) if count else 0.5
