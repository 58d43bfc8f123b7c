"""Curves of shares: the distribution function and the ROC curve, and what all such curves share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.errors import InputError
from bootjack.core.jit import helper, kernel
from bootjack.core.resamples import AsWeights, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.shares import Sensitivity, Share
from bootjack.inference.terms import Point, Term, points
from bootjack.statistics.ranked import row_holding, sum_type, weight_of
from bootjack.statistics.ranks import WeightedEstimator, two_classes
from bootjack.statistics.registry import NUMBERS, TRUTH_AND_SCORE, OfColumns, built_in, coordinates
from bootjack.statistics.statistic import Estimator, term_for_column

_MOST_STEPS = 200
_BY_RANK, _BY_DISTANCE = 36, 16
_BLOCK_BITS = 8


def grid(at: Floats | None, steps: Floats, along: str) -> list[Point]:
    """The coordinates that were asked for, or all the steps. Of too many steps, some that are
    evenly spread in rank, and some in distance, so that a long tail keeps its shape."""
    if at is not None:
        return points(at, along)
    steps = np.sort(steps)
    if (distinct := np.unique(steps)).size <= _MOST_STEPS:
        return points(distinct, along, is_step=True)
    ranks = np.linspace(0, steps.size - 1, _BY_RANK).round().astype(np.intp)
    even = steps.searchsorted(np.linspace(steps[0], steps[-1], _BY_DISTANCE)[1:-1])
    return points(np.union1d(steps[ranks], steps[even]), along)


def asked(at: Sequence[Any]) -> Floats | None:
    """In rising order, from several numbers or from one list."""
    return np.sort(coordinates(at[0] if len(at) == 1 else at)) if at else None


def values_of(own: Sequence[Point]) -> Floats:
    return np.array([point.value for point in own])


def as_trials(sample: Sample, weights: Floats) -> Floats:
    """Sampling weights, scaled to add up to their effective number (Kish 1965)."""
    if sample.design.weights is None:
        return weights
    return weights * float(weights.sum() / np.square(weights).sum())


def _trials(sample: Sample, rows: Flags | bool = True) -> float:
    return float(as_trials(sample, sample.design.row_weights(sample.n) * rows).sum())


def cluster_size(sample: Sample, rows: Flags | slice = slice(None)) -> float:
    """The number of these rows that one of them shares its cluster with, on average."""
    design = sample.design
    if not design.is_clustered or design.unit_of_rows is None:
        return 1.0
    sizes = np.bincount(design.unit_of_rows[rows])
    return float(np.square(sizes).sum() / sizes.sum())


def share_terms(name: str, own: Sequence[Point], shares: Iterable[Share]) -> tuple[Term, ...]:
    return tuple(
        Term(name + p.suffix, (0.0, 1.0), null=np.nan, limits={"effective-n": share}, at=p)
        for p, share in zip(own, shares, strict=True)
    )


@dataclass(frozen=True, eq=False, repr=False)
class _Distribution(OfColumns):
    at: Floats | None
    grids: Sequence[Sequence[Point]] = ()
    """One for each column, once the data are known."""

    def __repr__(self) -> str:
        return "ecdf"

    @property
    def points(self) -> int:
        return sum(map(len, self.grids)) or 1

    def shared_by(self, samples: Iterable[Sample]) -> Self:
        if self.grids or not (each := list(samples)):
            return self
        grids = []
        for k in range(min(len(sample.names) for sample in each)):
            values = np.concatenate([sample.column(k) for sample in each])
            name, *others = {sample.names[k] for sample in each}
            is_named = not others and name != "data"
            grids.append(grid(self.at, values[np.isfinite(values)], name if is_named else "value"))
        return replace(self, grids=grids)

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = self.checked(samples)
        return [_ecdf(sample, k, own) for k, own in enumerate(self.shared_by(samples).grids)]


@built_in("ecdf", NUMBERS)
def ecdf(*at: Any) -> _Distribution:
    """The distribution function: the share of the values that are at or below each of `at`.

    By default those are all the distinct values, or about 50 of them if there are over 200.
    """
    return _Distribution(asked(at))


def _ecdf(sample: Sample, column: int, own: Sequence[Point]) -> Estimator:
    cuts = sample.sorted(column).searchsorted(values_of(own), "right")
    simulated = partial(_simulated_below, values_of(own), column)
    estimator = WeightedEstimator((), [sample], partial(_shares_below, cuts), simulated, column)
    trials = _trials(sample)
    how = (trials, trials), not sample.design.is_simple, cluster_size(sample)
    shares = (Share(value, *how) for value in estimator.estimate.tolist())
    estimator.terms = share_terms(term_for_column(Term("ecdf"), sample, column).name, own, shares)
    return estimator


def _shares_below(cuts: Indices, weights: Weights) -> Floats:
    out = np.empty((len(weights), cuts.size))
    _accumulate(weights, cuts, out)
    return out.T


def _simulated_below(at: Floats, column: int, values: Floats) -> Floats:
    below = [own.searchsorted(at, "right") for own in np.sort(values[column])]
    shares: Floats = np.transpose(below) / values.shape[-1]
    return shares


@kernel
def _accumulate(weights: Weights, cuts: Indices, out: Floats) -> None:
    for resample in range(len(weights)):
        w, shares, first, passed = weights[resample], out[resample], 0, 0.0
        for k in range(cuts.size):
            passed += weight_of(w, first, cuts[k] - first)
            shares[k], first = passed, cuts[k]
        total = passed + weight_of(w, first, w.size - first)
        for k in range(cuts.size):
            shares[k] /= total


@dataclass(frozen=True, eq=False, repr=False)
class _Roc(OfColumns):
    rates: Floats
    positive: Any

    spelled_out = 10_000_000  # only rows can be drawn within classes

    def __repr__(self) -> str:
        return "roc_curve"

    @property
    def points(self) -> int:
        return self.rates.size

    def natural_strata(self, sample: Sample) -> Flags | None:
        return two_classes(sample, self.positive) if len(sample.names) == 2 else None

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = self.checked(samples)
        is_positive = two_classes(sample, self.positive)
        estimator = _RocEstimator(sample, is_positive, self.rates)
        trials, negatives = (_trials(sample, rows) for rows in (is_positive, ~is_positive))
        how = (trials, trials), True, cluster_size(sample, is_positive)
        pairs = zip(estimator.estimate.tolist(), self.rates.tolist(), strict=True)
        shares = (Sensitivity(value, *how, rate, negatives) for value, rate in pairs)
        own = points(self.rates, "false positive rate")
        estimator.terms = share_terms("true positive rate", own, shares)
        return [estimator]


@built_in("roc_curve", TRUTH_AND_SCORE, aliases=["roc"])
def roc_curve(*at: Any, positive: Any = None) -> _Roc:
    """The true positive rate at each false positive rate of `at`, from labels and scores.

    By default those are 0.01, 0.02 and so on to 0.99. Tied scores are joined by a straight line.
    Each class is resampled on its own. `positive` is the label of the positive class.
    """
    rates = np.arange(1, 100) / 100 if (given := asked(at)) is None else given
    if rates[0] < 0 or rates[-1] > 1:
        raise InputError("A false positive rate lies between 0 and 1. For 5%, use roc_curve(0.05).")
    return _Roc(rates, positive)


class _RocEstimator(WeightedEstimator):
    """It reads the negative rows by rising score, and then the positive ones."""

    def __init__(self, sample: Sample, is_positive: Flags, rates: Floats) -> None:
        order, design = sample.order(1), sample.design
        scores, is_positive = sample.column(1)[order], is_positive[order]
        places = np.flatnonzero(~is_positive), np.flatnonzero(is_positive)
        edges = np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1], [True]]))
        negatives = np.append(0, np.cumsum(~is_positive, dtype=np.uint32))[edges]
        runs = np.repeat(np.arange(edges.size - 1, dtype=np.uint32), np.diff(negatives))
        starts = np.array([negatives, edges - negatives + runs.size], np.uint32)
        self._read = partial(_true_positive_rates, runs, starts, rates)
        rows, units = order[np.concatenate(places)], design.unit_of_rows
        self._units = None if units is None or design.weights is not None else units[rows]
        # Units that were numbered by class and score can be summed a block at a time.
        is_in_order = self._units is not None and (self._units == np.arange(sample.n)).all()
        self._bits = _BLOCK_BITS if is_in_order and sample.n > rates.size << _BLOCK_BITS else 0
        super().__init__((), [sample], partial(self._read, rows, 0))

    def evaluate(self, *resamples: Resamples) -> Floats:
        if self._units is None or not isinstance(drawn := resamples[0], AsWeights):
            return super().evaluate(*resamples)
        return self._read(self._units, self._bits, drawn.unit_weights())  # which spares a pass


def _true_positive_rates(
    runs: Indices, starts: Indices, rates: Floats, order: Indices, bits: int, weights: Weights
) -> Floats:
    """`runs` numbers each negative row's score, and `starts` says where the rows with each score
    begin, in either class."""
    out, sums = np.empty((len(weights), rates.size)), (order.size >> bits) + 1
    room = np.zeros(sums, sum_type(weights)), np.empty(rates.size, np.uint64)
    _trace_roc(weights, order.astype(np.uint32, copy=False), bits, runs, starts, rates, *room, out)
    return out.T


@helper
def _before(w: Weights, sums: Weights, bits: int, row: int) -> Any:
    block = int(np.int64(row)) >> bits
    return sums[np.uint64(block)] + (
        weight_of(w, block << bits, row - (block << bits)) if bits else 0
    )


@kernel
def _trace_roc(
    weights: Weights,
    order: Indices,
    bits: int,
    runs: Indices,
    starts: Indices,
    rates: Floats,
    sums: Weights,
    blocks: Indices,
    out: Floats,
) -> None:
    """It sums the weight before each block of 2^`bits` rows, and finds all the thresholds in one
    binary search. Only blocks of one row are read in the `order`."""
    one = np.uint64(1)
    for resample in range(len(weights)):
        w, below = weights[resample], out[resample]
        total = w[0] * 0
        for block in range(sums.size - 1):
            total += weight_of(w, block << bits, 1 << _BLOCK_BITS) if bits else w[order[block]]
            sums[block + 1] = total
        total, negatives = _before(w, sums, bits, order.size), _before(w, sums, bits, runs.size)
        for k in range(rates.size):
            blocks[k], below[k] = 0, (1.0 - rates[k]) * negatives * (1.0 - 1e-12)
        span = np.uint64(((runs.size - 1) >> bits) + 1)
        while span > one:
            half = span >> one
            for k in range(rates.size):
                blocks[k] += half * np.uint64(sums[blocks[k] + half] < below[k])
            span -= half
        for k in range(rates.size):
            row = int(np.int64(blocks[k])) << bits
            if bits:
                row = min(row_holding(w, row, sums[blocks[k]], below[k])[0], runs.size - 1)
            run = np.uint64(runs[np.uint64(row)])
            first = _before(w, sums, bits, starts[0, run])
            last = _before(w, sums, bits, starts[0, run + one])
            part = ((1.0 - rates[k]) * negatives - first) / max(last - first, 1e-300)
            first = _before(w, sums, bits, starts[1, run])
            last = _before(w, sums, bits, starts[1, run + one])
            found = (total - last) + (1.0 - part) * (part < 1.0 - 1e-9) * (last - first)
            found = found if rates[k] < 1.0 else total - negatives
            below[k] = min(found / (total - negatives), 1.0) if 0 < negatives < total else np.nan
