"""Sorted values with weights, and what a formula can ask of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.jit import helper, kernel
from bootjack.core.lazy import lazy
from bootjack.core.resamples import AsWeights

Solver = Callable[[Weights, Floats, Floats, Any, Floats], None]
"""A kernel of (weights, values, n, option, out). It writes a value and a spread for each resample.
Weights and values are (resamples, rows), n is (resamples,) and `out` (2, resamples). An axis of
resamples may have the length 1, and is then broadcast."""

Rank: TypeAlias = Any
"""Counted from 0: a whole number, or an array of them if the resamples differ in size."""

_EDGE = 1e-9
_CELLS = 1 << 14


class Ranked(ABC):
    """The sorted values of many resamples at once. In a range of ranks, `stop` is excluded."""

    n: Rank

    @abstractmethod
    def at(self, rank: Rank) -> Floats: ...

    def mean(self, start: Rank, stop: Rank) -> Floats:
        raise NotImplementedError

    def sd(self, start: Rank, stop: Rank) -> Floats:
        """With the number of ranks as divisor. Only standard errors may read it."""
        raise NotImplementedError

    def l_statistic(self, cumulative: Callable[[Floats], Floats]) -> Floats:
        """The sum of the sorted values, each times the rise of `cumulative` over its share.

        That is the integral of the weight function, from 0 to a share u of the data. Of n values
        with equal weights, number i counts G(i / n) - G((i - 1) / n), so G(u) = u gives the mean.
        """
        raise NotImplementedError

    def solve(self, solver: Solver, option: Any) -> Floats:
        raise NotImplementedError


class SortedValues(Ranked):
    """Sorted values and their weights: one is (resamples, rows), and the other (1, rows).

    Fractional weights are scaled to sum to n, and a rank's value is then the mean over its share.
    """

    def __init__(self, values: Floats, weights: Weights | None = None, n: Rank = None) -> None:
        self._values, self._given = values, weights
        self._solved: dict[Any, Floats] = {}
        self.n = values.shape[1] if n is None else n

    def at(self, rank: Rank) -> Floats:
        if self._given is not None:
            return self._weighted_at(rank)
        return self._values[:, int(rank)]

    def _weighted_at(self, rank: Rank) -> Floats:
        # The first and last ranks are the extremes themselves, however little they weigh.
        is_first, is_last = rank == 0, rank == self.n - 1
        is_light = self._weights.dtype != np.uint8 and self._weights.shape[1] > 1
        inset = (1.0 - np.minimum(_EDGE * self.n, 1.0)) * is_light * (self.n > 1)
        return self.mean(rank + inset * is_last, rank + 1 - inset * is_first)

    def mean(self, start: Rank, stop: Rank) -> Floats:
        means: Floats = self._range(start, stop)[0]
        return means

    def sd(self, start: Rank, stop: Rank) -> Floats:
        spreads: Floats = self._range(start, stop)[1]
        return spreads

    def _range(self, start: Rank, stop: Rank) -> Floats:
        ranks = np.empty((2, max(np.size(start), np.size(stop))))
        ranks[0], ranks[1] = start, stop
        return self._solve(_summarise_ranks, ranks, ranks.tobytes())

    def l_statistic(self, cumulative: Callable[[Floats], Floats]) -> Floats:
        sums: Floats = self.solve(_l_statistic, cumulative)[0]
        return sums

    def solve(self, solver: Solver, option: Any) -> Floats:
        return self._solve(solver, option, (solver, option))

    def _solve(self, solver: Solver, option: Any, key: Any) -> Floats:
        if key not in self._solved:
            weights, n = self._weights, np.array(self.n, np.float64, ndmin=1)
            is_empty = None if n.all() else n == 0  # a resample of clusters can lack an arm
            if is_empty is not None:
                weights, n = weights.copy(), np.where(is_empty, weights.shape[1], n)
                weights[is_empty] = 1
            out = np.empty((2, max(len(weights), len(self._values))))
            solver(weights, self._values, n, option, out)
            self._solved[key] = out if is_empty is None else np.where(is_empty, np.nan, out)
        return self._solved[key]

    @lazy
    def _weights(self) -> Weights:
        return np.ones((1, self.n), np.uint8) if self._given is None else self._scaled(self._given)

    def _scaled(self, weights: Weights, out: Weights | None = None) -> Weights:
        if weights.dtype == np.uint8:
            return weights
        factors = np.reshape(self.n / weights.sum(axis=1), (-1, 1))
        return weights if (factors == 1.0).all() else np.multiply(weights, factors, out=out)


class Reweighted(SortedValues):
    """Resamples of the sorted sample, whose weights are drawn only if they are needed."""

    def __init__(self, values: Floats, resamples: AsWeights, column: int) -> None:
        super().__init__(values[None], n=resamples.row_counts())
        self._resamples, self._column = resamples, column

    def at(self, rank: Rank) -> Floats:
        drawn = self._resamples.order_statistic(self._column, rank)
        return self._weighted_at(rank) if drawn is None else drawn

    @lazy
    def _weights(self) -> Weights:
        weights = self._resamples.weights(self._column)
        # Under any other design, sorting them has made a copy.
        is_simple = self._resamples.sample.design.is_simple
        return weights if is_simple else self._scaled(weights, out=weights)


class LeftOut(Ranked):
    """The sample without each of some observations in turn, in constant time for each."""

    def __init__(self, whole: Ranked, ranks: Indices | Floats, values: Floats) -> None:
        self._whole, self._ranks, self._values = whole, ranks, values
        self.n = whole.n - 1

    def at(self, rank: Rank) -> Floats:
        return np.where(self._ranks <= rank, self._whole.at(rank + 1), self._whole.at(rank))

    def mean(self, start: Rank, stop: Rank) -> Floats:
        if stop - start == 1:
            return self.at(start)
        # Of the ranks start..stop in the whole sample, one drops out. The two ends are added
        # apart from the rest, since either may be an outlier.
        inner, ranks = self._whole.mean(start + 1, stop), self._ranks
        excess = np.where((ranks > start) & (ranks < stop), inner - self._values, 0.0)
        excess += np.where(ranks > start, self._whole.at(start) - inner, 0.0)
        excess += np.where(ranks < stop, self._whole.at(stop) - inner, 0.0)
        return inner + excess / float(stop - start)


def solved(solver: Solver, option: Any = 0, line: int = 0) -> Callable[[Ranked], Floats]:
    """The formula that reads a solver's value, or with line 1, its spread."""
    return partial(_solved, solver, option, line)


def _solved(solver: Solver, option: Any, line: int, x: Ranked) -> Floats:
    values: Floats = x.solve(solver, option)[line]
    return values


def _l_statistic(
    weights: Weights, values: Floats, n: Floats, cumulative: Callable[[Floats], Floats], out: Floats
) -> None:
    """Values are measured from a middle one, so that an offset does not cancel."""
    if weights.dtype == np.uint8 and np.isfinite(values[:, [0, -1]]).all():
        sum_by_tables(weights, values, n, partial(_at_each_rank, cumulative), out)
        return
    weights, values = np.broadcast_arrays(weights, values)
    (start, end), step = cumulative(np.array([0.0, 1.0])), max(_CELLS // values.shape[1], 1)
    for first in range(0, len(values), step):
        w, x = weights[first : first + step], values[first : first + step]
        passed = np.cumsum(w, axis=1, dtype=np.float64)
        rises = np.diff(cumulative(passed / passed[:, -1:]), prepend=start)
        middle = np.nan_to_num(x[:, x.shape[1] // 2], posinf=0.0, neginf=0.0)
        parts = np.where(rises == 0.0, 0.0, rises * (x - middle[:, None]))
        out[0, first : first + step] = parts.sum(axis=1) + middle * (end - start)


def _at_each_rank(cumulative: Callable[[Floats], Floats], n: int) -> tuple[int, Floats]:
    below = cumulative(np.minimum(np.arange(n + 2) / n, 1.0))
    return 0, below - below[0]


def sum_by_tables(
    weights: Weights,
    values: Floats,
    sizes: Floats,
    table: Callable[[int], tuple[int, Floats]],
    out: Floats,
) -> None:
    """Each size of resample has its own table for `_sum_by_table`."""
    if sizes.size == 1:
        return _sum_by_table(weights, values, *table(int(sizes[0])), out)
    for size in np.unique(sizes):
        alike = sizes == size
        some = np.empty((2, int(alike.sum())))
        _sum_by_table(weights[alike], values, *table(int(size)), some)
        out[:, alike] = some
    return None


def sum_type(weights: Weights) -> np.dtype[Any]:
    """The narrowest type that holds sums of them."""
    return np.dtype(np.int32 if weights.dtype == np.uint8 else np.float64)


@helper
def broadcast(array: Weights, resample: int) -> int:
    """The index of a resample in an array that has one for each, or one for all."""
    return min(resample, len(array) - 1)


@helper
def weight_of(weights: Weights, first: int, rows: int) -> Any:
    total = weights[0] * 0  # counts stay integers
    for step in range(rows):
        total += weights[np.uint64(first + step)]
    return total


@helper
def _stride_to(
    weights: Weights, row: int, passed: float, rank: float, stride: int
) -> tuple[int, float]:
    while row + stride < weights.size:
        beyond = passed + weight_of(weights, row, stride)
        if beyond > rank:
            break
        row, passed = row + stride, beyond
    return row, passed


@helper
def row_holding(weights: Weights, row: int, passed: float, rank: float) -> tuple[int, float]:
    """From `row` on, the row where the cumulative weight exceeds `rank`, and the weight before."""
    row, passed = _stride_to(weights, row, passed, rank, 128)
    row, passed = _stride_to(weights, row, passed, rank, 16)
    return _stride_to(weights, row, passed, rank, 1)


@kernel
def _summarise_ranks(
    weights: Weights, values: Floats, n: Floats, ranks: Floats, out: Floats
) -> None:
    """Values are measured from the lowest in units of their span, so that nothing overflows."""
    ends = np.empty((2, out.shape[1]), np.int64)
    for r in range(out.shape[1]):
        start, stop = ranks[0, broadcast(ranks[0], r)], ranks[1, broadcast(ranks[1], r)]
        w = weights[broadcast(weights, r)]
        ends[0, r], passed = row_holding(w, 0, 0.0, start)
        ends[1, r], passed = row_holding(w, ends[0, r], passed, stop * (1.0 - 1e-13))
        out[0, r] = out[1, r] = stop - passed
    # A piece of a large sample is read by all resamples while it is in the cache.
    for piece in range(0, values.shape[1], 1 << 14):
        for r in range(out.shape[1]):
            w, x = weights[broadcast(weights, r)], values[broadcast(values, r)]
            low, total, squares = x[ends[0, r]], 0.0, 0.0
            per_span = 1.0 / (x[ends[1, r]] - low)
            first, last = max(ends[0, r] + 1, piece), min(ends[1, r], piece + (1 << 14))
            for row in range(np.uint64(first), np.uint64(last)):
                share = (x[row] - low) * per_span
                total += w[row] * share
                squares += w[row] * share * share
            out[0, r] += total
            out[1, r] += squares
    for r in range(out.shape[1]):
        low, high = (
            values[broadcast(values, r), ends[0, r]],
            values[broadcast(values, r), ends[1, r]],
        )
        width, span = (
            ranks[1, broadcast(ranks[1], r)] - ranks[0, broadcast(ranks[0], r)],
            high - low,
        )
        mean, square = out[0, r] / width, out[1, r] / width
        if low == high:
            out[0, r], out[1, r] = low, 0.0
        elif np.isfinite(span):
            out[0, r], out[1, r] = low + span * mean, span * np.sqrt(max(square - mean**2, 0.0))
        else:
            out[0, r], out[1, r] = low + high, np.nan


@kernel
def _sum_by_table(weights: Weights, values: Floats, first: int, below: Floats, out: Floats) -> None:
    """An L-statistic with the weight `below` each rank from `first` on. The last is the total."""
    end = below.size - 2
    for resample in range(out.shape[1]):
        w, x = weights[broadcast(weights, resample)], values[broadcast(values, resample)]
        start, passed = row_holding(w, 0, 0.0, first)
        stop = row_holding(w, start, passed, (first + end) * (1.0 - 1e-13))[0] + 1
        if not np.isfinite(x[stop - 1] - x[start]):
            out[0, resample] = x[start] + x[stop - 1]
            continue
        anchor = x[row_holding(w, start, passed, first + 0.5 * end)[0]]
        offset, taken, before, total = passed - first, w[0] * 0, 0.0, 0.0
        b = c = d = 0.0  # four totals take turns, so that no addition waits for the one before
        for row in range(np.uint64(start), np.uint64(stop - 1)):  # only the last passes the end
            taken += w[row]
            if isinstance(taken, float):
                place = min(offset + taken, float(end))
                rank = np.uint32(np.int32(place))
                share = below[rank] + (place - rank) * (below[rank + 1] - below[rank])
            else:
                share = below[np.uint64(int(offset) + taken)]
            total, b, c, d = b, c, d, total + (share - before) * (x[row] - anchor)
            before = share
        total += (below[end] - before) * (x[stop - 1] - anchor)
        out[0, resample] = anchor * below[-1] + (total + b + c + d)
