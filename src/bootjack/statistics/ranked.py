"""Sorted values with weights, and the three things that a formula can ask of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from bootjack.arrays import Floats, Indices, Weights
from bootjack.contracts import Resamples
from bootjack.jit import helper, kernel
from bootjack.lazy import lazy

Solver = Callable[[Weights, Floats, int, Any, Floats], None]
"""A kernel of (weights, values, n, option, out). It writes a value and a spread for each resample.
A single line of weights or of values serves all resamples."""


class Ranked(ABC):
    """The sorted values of many resamples at once. Ranks count from 0, and `stop` is excluded."""

    n: int

    def at(self, rank: int) -> Floats:
        return self.mean(rank, rank + 1)

    def mean(self, start: int, stop: int) -> Floats:
        means: Floats = self.solve(_summarise_ranks, (start, stop))[0]
        return means

    def sd(self, start: int, stop: int) -> Floats:
        """With the number of ranks as divisor."""
        spreads: Floats = self.solve(_summarise_ranks, (start, stop))[1]
        return spreads

    @abstractmethod
    def solve(self, solver: Solver, option: Any) -> Floats: ...


class Lines(Ranked):
    """Sorted values and their weights, with a line for each resample in one or the other."""

    def __init__(self, values: Floats, weights: Weights | None = None) -> None:
        self._values, self._given = values, weights
        self._solved: dict[tuple[Solver, Any], Floats] = {}
        self.n = values.shape[1] if weights is None else int(weights[0].sum())
        self.ranks_read: set[int] | None = set()
        """None once anything but single ranks has been read."""

    def at(self, rank: int) -> Floats:
        if self.ranks_read is not None:
            self.ranks_read.add(rank)
        return self._values[:, rank] if self._given is None else super().at(rank)

    def solve(self, solver: Solver, option: Any) -> Floats:
        self.ranks_read = None
        if (solver, option) not in self._solved:
            weights = self._weights
            out = self._solved[solver, option] = np.empty((2, max(len(weights), len(self._values))))
            solver(weights, self._values, self.n, option, out)
        return self._solved[solver, option]

    @lazy
    def _weights(self) -> Weights:
        return np.ones((1, self.n), np.uint8) if self._given is None else self._given


class Reweighted(Lines):
    """Resamples of the sorted sample, whose weights are drawn only if they are needed."""

    def __init__(self, values: Floats, resamples: Resamples, column: int) -> None:
        super().__init__(values[None])
        self._resamples, self._column, self.n = resamples, column, resamples.size

    def at(self, rank: int) -> Floats:
        drawn = self._resamples.order_statistic(self._column, rank)
        return self.mean(rank, rank + 1) if drawn is None else drawn

    @lazy
    def _weights(self) -> Weights:
        return self._resamples.weights(self._column)


class LeftOut(Ranked):
    """The sample without each of the given ranks in turn, in constant time for each."""

    def __init__(
        self, values: Floats, deleted: Indices, inner_sums: dict[tuple[int, int], float]
    ) -> None:
        self._values, self._deleted, self._inner_sums = values, deleted, inner_sums
        self.n = values.size - 1

    def at(self, rank: int) -> Floats:
        values: Floats = self._values[rank + (self._deleted <= rank)]
        return values

    def mean(self, start: int, stop: int) -> Floats:
        if stop - start == 1:
            return self.at(start)
        # Of the ranks start..stop in the whole sample, one drops out. The two ends are added
        # apart from the rest, since either may be an outlier.
        anchor = self._values[(start + stop) // 2]
        if (start, stop) not in self._inner_sums:
            self._inner_sums[start, stop] = float((self._values[start + 1 : stop] - anchor).sum())
        gone = np.clip(self._deleted, start, stop)
        total = self._inner_sums[start, stop] + np.where(
            (gone > start) & (gone < stop), anchor - self._values[gone], 0.0
        )
        for end in (start, stop):
            total += np.where(gone == end, 0.0, self._values[end] - anchor)
        means: Floats = anchor + total / (stop - start)
        return means

    def solve(self, solver: Solver, option: Any) -> Floats:
        raise NotImplementedError("statistics with a solver are computed anew for each deletion")


@helper
def line(lines: Weights, resample: int) -> int:
    return min(resample, len(lines) - 1)


@helper
def row_holding(weights: Weights, row: int, passed: float, rank: float) -> tuple[int, float]:
    """From `row` on, the row where the cumulative weight exceeds `rank`, and the weight before."""
    while row + 64 < weights.size:
        stride = weights[0] * 0
        for step in range(64):
            stride += weights[np.uint64(row + step)]
        if passed + stride > rank:
            break
        passed += stride
        row += 64
    while row + 1 < weights.size and passed + weights[np.uint64(row)] <= rank:
        passed += weights[np.uint64(row)]
        row += 1
    return row, passed


@kernel
def _summarise_ranks(
    weights: Weights, values: Floats, n: int, ranks: tuple[int, int], out: Floats
) -> None:
    start, stop = ranks
    for resample in range(out.shape[1]):
        w, x = weights[line(weights, resample)], values[line(values, resample)]
        first, passed = row_holding(w, 0, 0.0, start)
        last, passed = row_holding(w, first, passed, stop * (1.0 - 1e-15))
        low, span = x[first], x[last] - x[first]
        if low == x[last]:
            out[0, resample], out[1, resample] = low, 0.0
            continue
        if not np.isfinite(span):
            out[0, resample], out[1, resample] = low + x[last], np.nan
            continue
        # Values are measured from the lowest in units of their span, so nothing overflows.
        per_span = 1.0 / span
        total = squares = stop - passed
        for row in range(np.uint64(first + 1), np.uint64(last)):
            share = (x[row] - low) * per_span
            total += w[row] * share
            squares += w[row] * share * share
        mean = total / (stop - start)
        out[0, resample] = low + span * mean
        out[1, resample] = span * np.sqrt(max(squares / (stop - start) - mean * mean, 0.0))
