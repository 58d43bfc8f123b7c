"""The family of statistics that are a formula over the sorted values.

The rows are sorted once. A formula reads single ranks, means over ranges of ranks, or the answer
of a kernel on weights, and no resample of rows is ever sorted again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.contracts import Demand, Estimator, Quantile, Resamples, Statistic, Term
from bootjack.errors import InputError
from bootjack.interrupt import checkpoint
from bootjack.sample import Sample
from bootjack.statistics.binding import only_sample, term_for_column
from bootjack.statistics.deletion import Recomputing
from bootjack.statistics.ranked import LeftOut, Lines, Ranked, Reweighted

Formula = Callable[[Ranked], Floats]


@dataclass(frozen=True)
class OrderStatistic(Statistic):
    terms: tuple[Term, ...]
    formulas: tuple[Formula, ...]
    standard_errors: tuple[Formula, ...] = ()
    probabilities: tuple[float, ...] = ()
    """Given if the terms are quantiles."""
    has_solver: bool = False
    most_rows: int | None = None
    """Given if the time grows with the square of the rows."""

    def __repr__(self) -> str:
        return ", ".join(term.name for term in self.terms)

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = only_sample(samples, repr(self))
        if self.most_rows and sample.n > self.most_rows:
            raise InputError(
                f"The {self!r} compares all pairs of rows, so its limit is {self.most_rows:,}, "
                f"and the data have {sample.n:,}. Use the median, which is close to it."
            )
        kind = _SolvedEstimator if self.has_solver else _OrderEstimator
        return [kind(self, sample, column) for column in range(len(sample.names))]


class _OrderEstimator(Estimator):
    def __init__(self, statistic: OrderStatistic, sample: Sample, column: int) -> None:
        self._statistic, self._sample, self._column = statistic, sample, column
        self._values = sample.sorted(column)
        self._inner_sums: dict[tuple[int, int], float] = {}
        self.has_formula = bool(statistic.standard_errors)
        terms = (replace(term, robust=True) for term in statistic.terms)
        self.terms = tuple(term_for_column(term, sample, column) for term in terms)
        if statistic.probabilities:
            pairs = zip(self.terms, statistic.probabilities, strict=True)
            self.terms = tuple(replace(t, quantile=Quantile(p, self._values)) for t, p in pairs)
        if statistic.most_rows:
            self.most_rows = statistic.most_rows
            self.batch = max(1, (1 << 22) // sample.n**2)
        whole = Lines(self._values[None])
        self.estimate = _apply(statistic.formulas, whole)[:, 0]
        ranks = None if whole.ranks_read is None else frozenset(whole.ranks_read)
        self.demand = Demand(sorted_by=column, ranks=ranks)

    def evaluate(self, *resamples: Resamples) -> Floats:
        return _apply(self._statistic.formulas, self._ranked(resamples[0]))

    def with_standard_errors(self, *resamples: Resamples) -> tuple[Floats, Floats]:
        statistic, ranked = self._statistic, self._ranked(resamples[0])
        return _apply(statistic.formulas, ranked), _apply(statistic.standard_errors, ranked)

    def standard_error(self) -> Floats:
        return _apply(self._statistic.standard_errors, Lines(self._values[None]))[:, 0]

    def units(self, part: int) -> int:
        return self._sample.n

    def jackknife(self, part: int, start: int, stop: int) -> Floats:
        ranked = LeftOut(self._values, np.arange(start, stop), self._inner_sums)
        return _apply(self._statistic.formulas, ranked)

    def unit_of_rows(self, part: int) -> Indices:
        ranks = np.empty(self._sample.n, np.uint32)
        ranks[self._sample.order(self._column)] = np.arange(self._sample.n, dtype=np.uint32)
        return ranks

    def _ranked(self, resamples: Resamples) -> Ranked:
        lines = resamples.sorted_values(self._column)
        return Reweighted(self._values, resamples, self._column) if lines is None else Lines(lines)


class _SolvedEstimator(Recomputing, _OrderEstimator):
    def __init__(self, statistic: OrderStatistic, sample: Sample, column: int) -> None:
        self.most_rows_to_nest = 0
        Recomputing.__init__(self, [sample.n])
        _OrderEstimator.__init__(self, statistic, sample, column)

    def jackknife(self, part: int, start: int, stop: int) -> Floats:
        values = []
        for unit in range(start, stop):
            checkpoint()
            ranked = Lines(self._values[None], self.kept(part, unit).view(np.uint8)[None])
            values.append(_apply(self._statistic.formulas, ranked))
        return np.concatenate(values, axis=1)


def _apply(formulas: Sequence[Formula], ranked: Ranked) -> Floats:
    with np.errstate(all="ignore"):
        return np.array([formula(ranked) for formula in formulas])
