"""Each term's replicates in order, and the figures that results and findings read from them."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.jit import helper, kernel
from bootjack.core.lazy import lazy

_PARTS = 16
"""An excerpt is one part in so many, which holds the tail of most 95% limits."""


class Excerpts:
    """Stands in for a sorted array. It keeps a stretch of each half, and sorts again for others."""

    def __init__(self, ordered: Floats, sort_again: Callable[[], "Tails"]) -> None:
        self._size, self._sort_again = ordered.size, sort_again
        self._stretches = [_around(ordered, 0), _around(ordered, ordered.size - 1)]

    def item(self, place: int) -> float:
        half = 2 * place >= self._size
        first, values = self._stretches[half]
        if not 0 <= place - first < values.size:
            first, values = self._stretches[half] = _around(self.view(), place)
        return float(values[place - first])

    def view(self) -> Floats:
        return self._sort_again().ordered


def _around(ordered: Floats, place: int) -> tuple[int, Floats]:
    width = ordered.size // _PARTS + 1
    first = min(max(place - width // 2, 0), ordered.size - width)
    return first, ordered[first : first + width].copy()


Side: TypeAlias = Literal[-1, 1]
"""-1 for the lower limit or tail, and 1 for the upper."""

SIDES: tuple[Side, Side] = (-1, 1)

EPSILON = float(np.finfo(np.float64).eps)


def opposite(side: Side) -> Side:
    return 1 if side < 0 else -1


class Tails:
    """Values in rising order. NaN marks a failure, which is put in whichever tail is asked for."""

    def __init__(self, values: Floats) -> None:
        ordered = np.sort(values)
        self._ordered: Floats | Excerpts = ordered
        self.total, self.failed = ordered.size, ordered.size - int(ordered.searchsorted(np.nan))

    @property
    def ordered(self) -> Floats:
        """All of them, with the failures last."""
        return self._ordered.view()

    @property
    def finite(self) -> Floats:
        ordered = self.ordered
        return ordered[np.isfinite(ordered)]

    def thin(self, sort_again: Callable[[], "Tails"]) -> None:
        """Frees most of the memory, and changes no answer."""
        self._ordered = Excerpts(self.ordered, sort_again)

    def cut(self, tail: float, side: Side) -> float:
        """The value with the share `tail` beyond it: number (B + 1) tail, counted from that end."""
        place, share = _place(self.total, self.failed, tail, side)
        if place < 0:
            return side * math.inf
        outer = self._ordered.item(place)
        if share == 0.0 or math.isinf(outer):
            return outer
        inner = self._ordered.item(place - side)
        return outer if math.isinf(inner) else outer + share * (inner - outer)


@lru_cache(maxsize=16)
def _place(total: int, failed: int, tail: float, side: Side) -> tuple[int, float]:
    """Of a cut, or -1 among the failures; and its share of the way to the next value inward."""
    position, count = round((total + 1) * tail, 9) - failed, total - failed
    if failed and (position < 1 or not count):
        return -1, 0.0
    rank, share = divmod(min(max(position, 1.0), count) - 1.0, 1.0)
    return int(rank if side < 0 else count - 1 - rank), share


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

    @lazy
    def shape(self) -> tuple[float, float]:
        """The skewness and the kurtosis."""
        scores = ((finite := self.finite) - finite[finite.size // 2]) / self.standard_error
        scores -= scores.mean()
        squares = scores * scores
        return float(np.mean(squares * scores)), float(np.mean(squares * squares))

    def end(self, side: Side) -> float:
        return self.highest if side > 0 else self.lowest

    def pile(self, side: Side) -> float:
        """The share that equal the most extreme one on a side."""
        return self.piles[side > 0]


def describe(replicates: Floats, centres: Floats) -> list[Replicates]:
    """`replicates` is (terms, resamples)."""
    ordered = np.array(replicates, order="C")
    ordered.sort()
    counts, figures = np.empty((len(ordered), 5), np.int64), np.empty((len(ordered), 8))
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
def _describe(ordered: Floats, centres: Floats, counts: Indices, figures: Floats) -> None:
    for term in range(len(ordered)):
        row, centre, out = ordered[term], centres[term], figures[term]
        first, last = _count_to(row, -np.inf, True), _count_to(row, np.inf, False)
        count, finite = _count_to(row, np.inf, True), row[first:last]
        tolerance, margin = 0.0, finite.size // 10
        if finite.size and math.isfinite(centre):
            tolerance = 1e-10 * (finite[-1 - margin] - finite[margin]) + 4 * EPSILON * abs(centre)
        below = _count_to(row, centre - tolerance, False)
        not_above = _count_to(row, centre + tolerance, True)
        for k in range(below, not_above):
            row[k] = centre
        is_constant = 0 < count == finite.size
        is_constant = is_constant and finite[-1] - finite[0] <= 16 * EPSILON * abs(finite[0])
        distinct = 1
        for k in range(finite.size - 1):
            distinct += finite[k + 1] - finite[k] > tolerance
        own = counts[term]
        own[0], own[1], own[2] = row.size - count, count - finite.size, finite.size
        own[3], own[4] = distinct, is_constant
        for side in range(2):
            out[side] = end = row[side * (count - 1)]
            pile = _count_to(row, end + tolerance, True) - _count_to(row, end - tolerance, False)
            out[2 + side] = pile / row.size if math.isfinite(end) else 0.0
        middle, shift, sd = _moments(finite, is_constant)
        out[4], out[5], out[6] = tolerance, (middle - centre) + shift, sd
        out[7] = (below + not_above) / (2 * count) if count else 0.5


def covariance(replicates: Floats) -> Floats:
    finite = np.isfinite(replicates)
    used = finite.astype(np.float64)
    with np.errstate(all="ignore"):
        gaps = np.where(finite, replicates - finite_mean(replicates)[:, None], 0.0)
        counts, sums = used @ used.T, gaps @ used.T
        pairs: Floats = (gaps @ gaps.T - sums * sums.T / counts) / (counts - 1)
    return pairs


def finite_sd(values: Floats) -> Floats:
    """Along the last axis, in units of the range so that no square overflows."""
    with np.errstate(all="ignore"):
        finite = np.isfinite(values)
        count = finite.sum(axis=-1)
        lowest = np.where(finite, values, np.inf).min(axis=-1, keepdims=True)
        above = np.where(finite, values - lowest, 0.0)
        span = above.max(axis=-1)
        shares = above / np.where(span > 0, span, 1.0)[..., None]
        scatter = (shares**2).sum(axis=-1) - shares.sum(axis=-1) ** 2 / count
        errors: Floats = span * np.sqrt(scatter / (count - 1))
    return errors


def finite_mean(values: Floats) -> Floats:
    """Along the last axis."""
    finite = np.isfinite(values)
    with np.errstate(all="ignore"):
        means: Floats = values.sum(axis=-1, where=finite) / finite.sum(axis=-1)
    return means
