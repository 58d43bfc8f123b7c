"""The family of statistics that are a formula over the sorted values.

The rows are sorted once. A formula reads single ranks, means over ranges of ranks, weighted sums of
all ranks, or the answer of a kernel on weights, and no resample of rows is ever sorted again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.resamples import AsValues, AsWeights, Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.exact import OrderStatistics
from bootjack.inference.terms import Term
from bootjack.statistics.deletion import DeletedUnits, Recomputing
from bootjack.statistics.pooling import FEWEST_ROWS, MOST_QUANTILES, Pooling
from bootjack.statistics.ranked import LeftOut, Ranked, Reweighted, SortedValues
from bootjack.statistics.registry import OfColumns
from bootjack.statistics.selection import Selected, is_worth_selecting
from bootjack.statistics.statistic import (
    Deletions,
    ErrorFormula,
    Estimator,
    term_for_column,
)

Formula = Callable[[Ranked], Floats]
"""It returns a value for each resample."""

ITERATIVE = Cost(10.0, most_rows_to_nest=100)
"""Of a solver that passes over the rows several times."""


@dataclass(frozen=True)
class OrderStatistic(OfColumns):
    """It has a formula for each term. The rest is optional, and nothing is assumed."""

    terms: Sequence[Term]
    formulas: Sequence[Formula]
    standard_errors: Sequence[Formula] = ()
    probabilities: tuple[float, ...] = ()
    """Given if the terms are quantiles, which have exact limits if the rows are independent."""
    reads: tuple[float, ...] = ()
    """Given if the formulas read nothing but these quantiles, and so can be streamed."""
    reads_only_ranks: bool = False
    """Whether they read only `at` and `mean`, so that a row is left out in constant time."""
    under_design: Callable[[Term], Term] | None = None
    """What becomes of a term under clusters, strata or sampling weights."""
    cost: Cost = Cost(10.0, most_rows_to_nest=200)  # noqa: RUF009
    most_rows: int | None = None
    """Given if the time grows with the square of the rows."""
    copies_rows: bool = False
    """Whether it works on a copy of each resample, and so gains nothing from several at once."""

    def __repr__(self) -> str:
        return ", ".join(term.name for term in self.terms)

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = self.checked(samples)
        if self.most_rows and sample.n > self.most_rows:
            raise InputError(
                f"The {self!r} compares all pairs of rows, so its limit is {self.most_rows:,}, "
                f"and the data have {sample.n:,}. Use the median, which is close to it."
            )
        is_direct = sample.design.is_simple and self.reads_only_ranks
        kind = _OrderEstimator if is_direct else _RecomputedEstimator
        return [kind(self, sample, column) for column in range(len(sample.names))]

    def terms_under(
        self, design: Design, limit_for: Callable[[float], OrderStatistics]
    ) -> Sequence[Term]:
        if not design.is_simple:
            return [*map(self.under_design, self.terms)] if self.under_design else self.terms
        pairs = zip(self.terms, self.probabilities, strict=False)
        exact = [replace(term, limits={"order-statistic": limit_for(p)}) for term, p in pairs]
        return exact or self.terms


class _OrderEstimator(Estimator):
    def __init__(self, statistic: OrderStatistic, sample: Sample, column: int) -> None:
        self._statistic, self._sample, self._column = statistic, sample, column
        self._values, design = sample.sorted(column), sample.design
        self._base = sample.weights_in_order(column)
        self._n = sample.observations
        self._whole = SortedValues(
            self._values[None], None if self._base is None else self._base[None], self._n
        )
        self._read = partial(apply_formulas, statistic.formulas)
        self.estimate = self._read(self._whole)[:, 0]
        terms = statistic.terms_under(design, self._order_statistics)
        self.terms = tuple(term_for_column(term, sample, column) for term in terms)
        self.cost = statistic.cost
        if statistic.most_rows:
            batch = self.deletions_at_once = max(1, (1 << 22) // sample.n**2)
            self.cost = replace(self.cost, batch=batch, most_rows=statistic.most_rows)
        elif statistic.copies_rows:
            batch = self.deletions_at_once = max(1, (1 << 19) // sample.n)
            self.cost = replace(self.cost, batch=batch)
        self._pooling = self._pooling_for(statistic.reads)
        self.demand = Demand(streams=self._pooling is not None)
        if design.is_plain:
            quantiles = frozenset(statistic.reads)
            self.demand = replace(self.demand, sorted_by=column, quantiles=quantiles)
        elif not self._pooling:
            sample.units_in_order(column)  # now, or every thread would sort the rows

    def _pooling_for(self, ps: Sequence[float]) -> Pooling | None:
        sample = self._sample
        if not (sample.holds_rows and sample.n >= FEWEST_ROWS and 0 < len(ps) <= MOST_QUANTILES):
            return None
        pooling = Pooling(sample, self._column, self._whole, ps)
        return pooling if pooling.is_worthwhile else None

    @lazy
    def _cumulative(self) -> Floats | None:
        return None if self._base is None else np.cumsum(self._base)

    def _order_statistics(self, p: float) -> OrderStatistics:
        return OrderStatistics(p, self._values, self._cumulative)

    def evaluate(self, *resamples: Resamples) -> Floats:
        (own,) = resamples
        if not self._pooling or isinstance(own, AsValues) or own.is_sorted_by(self._column):
            return self._read(self._ranked(own))
        tiles = (lambda: [own.weights()]) if self._sample.design.is_series else own.tiles
        return self._pooling.evaluate(self._read, tiles, np.arange(own.count))

    def error_formula(self) -> ErrorFormula | None:
        if not (self._statistic.standard_errors and self._sample.design.is_simple):
            return None
        return ErrorFormula(self._standard_error, self._with_standard_errors)

    def _with_standard_errors(self, *resamples: Resamples) -> tuple[Floats, Floats]:
        statistic, ranked = self._statistic, self._ranked(resamples[0])
        return self._read(ranked), apply_formulas(statistic.standard_errors, ranked)

    def _standard_error(self) -> Floats:
        return apply_formulas(self._statistic.standard_errors, self._whole)[:, 0]

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        return Deletions(self._sample.n, self._without_ranks, of_units=self._ranks_of_rows)

    def _without_ranks(self, start: int, stop: int) -> Floats:
        ranks = (
            np.arange(start, stop) if self._cumulative is None else self._cumulative[start:stop] - 1
        )
        return self._read(LeftOut(self._whole, ranks, self._values[start:stop]))

    def _ranks_of_rows(self) -> Indices:
        ranks = np.empty(self._sample.n, np.uint32)
        ranks[self._sample.order(self._column)] = np.arange(self._sample.n, dtype=np.uint32)
        return ranks

    def _ranked(self, resamples: Resamples) -> Ranked:
        if isinstance(resamples, AsWeights):
            return Reweighted(self._values, resamples, self._column)
        if 0 < len(self._statistic.reads) <= 2 and is_worth_selecting(resamples):
            return Selected(resamples, self._column)
        return SortedValues(resamples.sorted_values(self._column))


class _RecomputedEstimator(Recomputing, _OrderEstimator):
    def __init__(self, statistic: OrderStatistic, sample: Sample, column: int) -> None:
        Recomputing.__init__(self, [sample], column)
        _OrderEstimator.__init__(self, statistic, sample, column)
        if self._pooling:
            self.deletions_at_once = 25

    def without(self, part: int, deleted: DeletedUnits, start: int, stop: int) -> Floats:
        if self._pooling:
            tiles = partial(deleted.tiles, start, stop)
            return self._pooling.evaluate(self._read, tiles, np.arange(stop - start))
        weights, are_copies = deleted.weights(start, stop, self._base), self._n > self._sample.n
        n = weights.sum(axis=1) if are_copies else self._n - deleted.sizes[start:stop]
        return self._read(SortedValues(self._values[None], weights, n))


def apply_formulas(formulas: Sequence[Formula], ranked: Ranked) -> Floats:
    with np.errstate(all="ignore"):
        return np.array([formula(ranked) for formula in formulas])
