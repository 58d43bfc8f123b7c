"""The family of statistics that are a formula over the sorted values.

The rows are sorted once. A formula reads single ranks and means over ranges of ranks, and each
kind of `Ranked` answers without sorting again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bootjack.arrays import Floats, Indices, Weights
from bootjack.contracts import Demand, Estimator, Quantile, Resamples, Statistic, Term
from bootjack.jit import helper, kernel
from bootjack.lazy import lazy
from bootjack.sample import Sample
from bootjack.statistics.binding import only_sample, term_for_column


class Ranked(ABC):
    """The sorted values of many resamples at once. Ranks count from 0, and `stop` is excluded."""

    n: int

    @abstractmethod
    def at(self, rank: int) -> Floats: ...

    @abstractmethod
    def mean(self, start: int, stop: int) -> Floats: ...

    def sd(self, start: int, stop: int) -> Floats:
        """With the number of ranks as divisor. Only standard errors may read it."""
        raise NotImplementedError


Formula = Callable[[Ranked], Floats]


@dataclass(frozen=True)
class OrderStatistic(Statistic):
    terms: tuple[Term, ...]
    formulas: tuple[Formula, ...]
    standard_errors: tuple[Formula, ...] | None = None
    probabilities: tuple[float, ...] | None = None
    """Given if the terms are quantiles."""

    def __repr__(self) -> str:
        return ", ".join(term.name for term in self.terms)

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = only_sample(samples, repr(self))
        return [_OrderEstimator(self, sample, column) for column in range(len(sample.names))]


class _OrderEstimator(Estimator):
    def __init__(self, statistic: OrderStatistic, sample: Sample, column: int) -> None:
        self._statistic, self._sample, self._column = statistic, sample, column
        self._values = sample.sorted(column)
        self._inner_sums: dict[tuple[int, int], float] = {}
        self.has_formula = statistic.standard_errors is not None
        self.terms = tuple(term_for_column(term, sample, column) for term in statistic.terms)
        if statistic.probabilities is not None:
            pairs = zip(self.terms, statistic.probabilities, strict=True)
            self.terms = tuple(
                replace(term, quantile=Quantile(p, self._values)) for term, p in pairs
            )
        whole = SortedLines(self._values[None])
        self.estimate = _apply(statistic.formulas, whole)[:, 0]
        ranks = None if whole.read_ranges else frozenset(whole.read_ranks)
        self.demand = Demand(sorted_by=column, ranks=ranks)

    def batch(self, demand: Demand) -> int:
        if demand.ranks is not None:
            return max(1, (1 << 14) // len(demand.ranks))
        return max(1, (1 << 19) // self._sample.n)

    def evaluate(self, *resamples: Resamples) -> Floats:
        return _apply(self._statistic.formulas, self._ranked(resamples[0]))

    def with_standard_errors(self, *resamples: Resamples) -> tuple[Floats, Floats]:
        ranked = self._ranked(resamples[0])
        errors = _apply(self._statistic.standard_errors or (), ranked)
        return _apply(self._statistic.formulas, ranked), errors

    def standard_error(self) -> Floats:
        return _apply(self._statistic.standard_errors or (), SortedLines(self._values[None]))[:, 0]

    def units(self, part: int) -> int:
        return self._sample.n

    def jackknife(self, part: int, start: int, stop: int) -> Floats:
        ranked = _LeftOut(self._values, np.arange(start, stop), self._inner_sums)
        return _apply(self._statistic.formulas, ranked)

    def unit_of_rows(self, part: int) -> Indices:
        ranks = np.empty(self._sample.n, np.uint32)
        ranks[self._sample.order(self._column)] = np.arange(self._sample.n, dtype=np.uint32)
        return ranks

    def _ranked(self, resamples: Resamples) -> Ranked:
        return _Weighted(resamples, self._column, self._values)


def _apply(formulas: Sequence[Formula], ranked: Ranked) -> Floats:
    with np.errstate(all="ignore"):
        return np.array([formula(ranked) for formula in formulas])


@dataclass
class SortedLines(Ranked):
    """Values that are already sorted along each line. It notes what a formula reads."""

    lines: Floats
    read_ranks: set[int] = field(default_factory=set)
    read_ranges: bool = False

    def __post_init__(self) -> None:
        self.n = self.lines.shape[1]

    def at(self, rank: int) -> Floats:
        self.read_ranks.add(rank)
        return self.lines[:, rank]

    def mean(self, start: int, stop: int) -> Floats:
        return self._range(start, stop, False)

    def sd(self, start: int, stop: int) -> Floats:
        return self._range(start, stop, True)

    def _range(self, start: int, stop: int, want_sd: bool) -> Floats:
        self.read_ranges = True
        out = np.empty(len(self.lines))
        _summarise_ranks(np.ones((1, self.n), np.uint8), self.lines, start, stop, want_sd, out)
        return out


class _Weighted(Ranked):
    def __init__(self, resamples: Resamples, column: int, values: Floats) -> None:
        self._resamples, self._column, self._values = resamples, column, values
        self._known: dict[tuple[int, int, bool], Floats] = {}
        self.n = resamples.size

    def at(self, rank: int) -> Floats:
        drawn = self._resamples.order_statistic(self._column, rank)
        return self.mean(rank, rank + 1) if drawn is None else drawn

    def mean(self, start: int, stop: int) -> Floats:
        return self._range(start, stop, False)

    def sd(self, start: int, stop: int) -> Floats:
        return self._range(start, stop, True)

    @lazy
    def _weights(self) -> Weights:
        return self._resamples.weights(self._column)

    def _range(self, start: int, stop: int, want_sd: bool) -> Floats:
        request = (start, stop, want_sd)
        if request not in self._known:
            out = self._known[request] = np.empty(self._resamples.count)
            _summarise_ranks(self._weights, self._values[None], start, stop, want_sd, out)
        return self._known[request]


class _LeftOut(Ranked):
    """The sample without each of the given ranks in turn."""

    def __init__(
        self, values: Floats, deleted: Indices, inner_sums: dict[tuple[int, int], float]
    ) -> None:
        self._values, self._deleted, self._inner_sums = values, deleted, inner_sums
        self.n = values.size - 1

    def at(self, rank: int) -> Floats:
        return self._values[rank + (self._deleted <= rank)]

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


@helper
def _row_holding(weights: Weights, row: int, passed: float, rank: float) -> tuple[int, float]:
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
    weights: Weights, values: Floats, start: int, stop: int, want_sd: bool, out: Floats
) -> None:
    """The mean or sd of a range of ranks. A single line of weights or values serves all."""
    for resample in range(out.size):
        w = weights[min(resample, weights.shape[0] - 1)]
        x = values[min(resample, values.shape[0] - 1)]
        first, passed = _row_holding(w, 0, 0.0, start)
        last, passed = _row_holding(w, first, passed, stop * (1.0 - 1e-15))
        low, span = x[first], x[last] - x[first]
        if low == x[last]:
            out[resample] = 0.0 if want_sd else low
            continue
        if not np.isfinite(span):
            out[resample] = np.nan if want_sd else low + x[last]
            continue
        # Values are measured from the lowest in units of their span, so nothing overflows.
        per_span = 1.0 / span
        total = squares = stop - passed
        for row in range(np.uint64(first + 1), np.uint64(last)):
            share = (x[row] - low) * per_span
            total += w[row] * share
            squares += w[row] * share * share
        mean = total / (stop - start)
        spread = max(squares / (stop - start) - mean * mean, 0.0)
        out[resample] = span * np.sqrt(spread) if want_sd else low + span * mean
