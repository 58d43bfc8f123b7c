"""Statistics of ranks across rows: one pass over the weights of rows that are sorted once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.errors import InputError
from bootjack.core.jit import exact_kernel, kernel
from bootjack.core.messages import keyword
from bootjack.core.ordering import places_by_kind, rising_order
from bootjack.core.resamples import AsValues, AsWeights, Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.terms import Term
from bootjack.statistics.confusion import is_positive
from bootjack.statistics.deletion import DeletedUnits, Recomputing
from bootjack.statistics.moments import with_empty_cell, within_one
from bootjack.statistics.ranked import sum_type, weight_of
from bootjack.statistics.registry import PAIRS, TRUTH_AND_SCORE, OfColumns, built_in
from bootjack.statistics.statistic import Estimator

OnWeights = Callable[..., Floats]
"""From each sample's weights (resamples, rows), to (resamples) or (terms, resamples)."""
OnValues = Callable[[Any], Floats]
"""From simulated values (columns, resamples, rows) to the same."""
_SCORES = 1
_BLOCK = 1 << 16
_LANES = 32


class WeightedEstimator(Recomputing):
    """From a function of weights. Terms that depend on the estimate can be set afterwards."""

    cost = Cost(most_rows_to_nest=100)

    def __init__(
        self,
        terms: tuple[Term, ...],
        samples: Sequence[Sample],
        function: OnWeights,
        on_values: OnValues | None = None,
        sorted_by: int | None = None,
    ) -> None:
        super().__init__(samples, sorted_by)
        self.terms, self._function, self._on_values = terms, function, on_values
        self._sorted_by = sorted_by
        self.demand = Demand(sorted_by=sorted_by if samples[0].design.is_plain else None)
        self._given = [sample.weights_in_order(sorted_by) for sample in samples]
        self._whole = [
            np.ones((1, sample.n), np.uint8) if given is None else given[None]
            for sample, given in zip(samples, self._given, strict=True)
        ]
        self.estimate = function(*self._whole).ravel()

    def evaluate(self, *resamples: Resamples) -> Floats:
        if isinstance(resamples[0], AsValues):
            if self._on_values:
                return np.atleast_2d(self._on_values(resamples[0].values()))
            raise InputError(
                f"The {self.terms[0].name} ranks the rows that there are, so it cannot "
                "take simulated ones. Use "
                + keyword("scheme", None)
                + ", or write it as a function."
            )
        parts = cast(Sequence[AsWeights], resamples)
        return np.atleast_2d(self._function(*(part.weights(self._sorted_by) for part in parts)))

    def without(self, part: int, deleted: DeletedUnits, start: int, stop: int) -> Floats:
        weights = list(self._whole)
        weights[part] = deleted.weights(start, stop, self._given[part])
        return np.atleast_2d(self._function(*weights))


@dataclass(frozen=True)
class RankStatistic(OfColumns):
    """One term of two columns. `make` does the sorting, and gives its function of weights."""

    term: Term
    make: Callable[[Sample], OnWeights]
    classes: Callable[[Sample], Flags] | None = None
    on_values: OnValues | None = None
    sorted_by: int | None = None
    """The column in whose rising order it reads the weights, if not in that of the rows."""
    refine: Callable[[Term, Sample], Term] | None = None

    def __repr__(self) -> str:
        return self.term.name

    @property
    def spelled_out(self) -> float:
        """Only rows can be drawn within classes."""
        return 10_000_000 if self.classes else super().spelled_out

    def natural_strata(self, sample: Sample) -> Flags | None:
        return self.classes(sample) if self.classes and len(sample.names) == 2 else None

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = self.checked(samples)
        term = self.refine(self.term, sample) if self.refine else self.term
        function = self.make(sample)
        return [WeightedEstimator((term,), samples, function, self.on_values, self.sorted_by)]


@built_in("auc", TRUTH_AND_SCORE, aliases=["roc_auc"])
def auc(positive: Any = None) -> RankStatistic:
    """The area under the ROC curve, of labels and scores. Ties count one half.

    It does not depend on how common the classes are, so each is resampled on its own.
    """
    return RankStatistic(
        Term("auc", (0.0, 1.0), "logit", 0.5, robust=True, has_steady_error=False),
        partial(_of_scores, positive, is_precision=False),
        partial(two_classes, positive=positive),
        sorted_by=_SCORES,
    )


@built_in("average_precision", TRUTH_AND_SCORE)
def average_precision(positive: Any = None) -> RankStatistic:
    """The precision at each positive row's score, averaged over those rows."""
    return RankStatistic(
        Term("average_precision", (0.0, 1.0), "logit", robust=True, has_steady_error=False),
        partial(_of_scores, positive, is_precision=True),
        sorted_by=_SCORES,
    )


def two_classes(sample: Sample, positive: Any) -> Flags:
    flags: Flags = is_positive(sample, 0, positive)
    if min(flags.sum(), (~flags).sum()) < 2 and sample.design.copies is None:
        raise InputError(
            f"Column {sample.names[0]!r} has {flags.sum():,} positive rows of {flags.size:,}. "
            "Ranking needs at least 2 of each class, with the labels in the first column."
        )
    return flags


def _of_scores(positive: Any, sample: Sample, is_precision: bool) -> OnWeights:
    order, flags = sample.order(_SCORES), two_classes(sample, positive)
    return ranking_score(sample.column(_SCORES)[order], flags[order], is_precision)


def ranking_score(scores: Floats, positive: Flags, is_precision: bool = False) -> OnWeights:
    """The AUC, or the average precision. It reads the rows by falling score."""
    order, ends = _order_and_ends(-scores)
    return partial(_ranking_score, order, positive[order], ends, is_precision)


def _ranking_score(
    order: Indices, positive: Flags, ends: Flags, is_precision: bool, weights: Weights
) -> Floats:
    _rank_scores(weights, order, positive, ends, is_precision, out := np.empty(len(weights)))
    return out


def _order_and_ends(values: Floats) -> tuple[Indices, Flags]:
    order = rising_order(values)
    return order, _ends(values[order])


def _ends(ordered: Floats | Indices) -> Flags:
    return np.concatenate([ordered[1:] != ordered[:-1], [True]])


@kernel
def _rank_scores(
    weights: Weights, order: Indices, positive: Flags, ends: Flags, precision: bool, out: Floats
) -> None:
    for resample in range(out.size):
        # Counts stay integers, whose additions need not wait for each other.
        hits = misses = hits_before = misses_before = area = weights[0, 0] * 0
        average = 0.0
        for place in range(order.size):
            weight = weights[resample, order[place]]
            hits += weight * positive[place]
            misses += weight * (not positive[place])
            if ends[place]:
                area += (misses - misses_before) * (hits + hits_before)
                if precision:
                    average += (hits - hits_before) * hits / max(hits + misses, 1e-300)
                hits_before, misses_before = hits, misses
        out[resample] = average / hits if precision else 0.5 * area / (1.0 * hits * misses)


@built_in("spearman", PAIRS)
def spearman() -> RankStatistic:
    """Spearman's correlation: Pearson's, of ranks that ties share equally."""
    return _rank_correlation("spearman", _RankCorrelation)


@built_in("kendall", PAIRS, aliases=["kendall_tau", "kendalltau"])
def kendall() -> RankStatistic:
    """Kendall's tau-b: how much more often two rows are ordered alike than not, given the ties."""
    return _rank_correlation("kendall", _Concordance)


_OfPairs = Callable[[Floats, Floats, Indices], OnWeights]
"""From x, y and the order of x."""


def _rank_correlation(name: str, kind: _OfPairs) -> RankStatistic:
    return RankStatistic(
        Term(name, (-1.0, 1.0), "fisher", robust=True, has_steady_error=False),
        partial(_on_rows, kind),
        None,
        partial(_on_new_values, kind),
        sorted_by=0,
        refine=_notice_empty_cell,
    )


def _notice_empty_cell(term: Term, sample: Sample) -> Term:
    return with_empty_cell(term, sample.column(0), sample.column(1))


def _on_rows(kind: _OfPairs, sample: Sample) -> OnWeights:
    return kind(sample.column(0), sample.column(1), sample.order(0))


def _on_new_values(kind: _OfPairs, columns: Any) -> Floats:
    ones, pairs = np.ones((1, columns[0].shape[1]), np.uint8), zip(*columns, strict=True)
    return np.concatenate([kind(x, y, x.argsort())(ones) for x, y in pairs])


class _RankCorrelation:
    """It reads weights in the order of x, and hands each row's rank on in a slot of its own.

    Slots are in blocks by x, and within those in the order of y, so both passes stay in the cache.
    """

    def __init__(self, x: Floats, y: Floats, by_x: Indices) -> None:
        self._x_ends = _ends(x[by_x])
        self._by_y, self._y_ends = _order_and_ends(y[by_x])
        self._slots = places_by_kind(np.arange(x.size, dtype=np.uint32) // _BLOCK, self._by_y)[0]
        self._by_y = self._slots[self._by_y]

    def __call__(self, weights: Weights) -> Floats:
        out = np.empty(len(weights))
        room = np.empty_like(weights[0]), np.empty_like(weights[0], sum_type(weights))
        _correlate_ranks(weights, self._slots, self._x_ends, self._by_y, self._y_ends, *room, out)
        return out


@kernel
def _correlate_ranks(
    weights: Weights,
    slots: Indices,
    x_ends: Flags,
    by_y: Indices,
    y_ends: Flags,
    slot_weights: Weights,
    x_ranks: Weights,
    out: Floats,
) -> None:
    """Ranks are doubled and measured from the middle. Ties are summed until their run ends."""
    for resample in range(out.size):
        w = weights[resample]
        total = weight_of(w, 0, w.size)
        first, passed, tied, x_squares = 0, total * 0, total * 0, 0.0
        for place in range(w.size):
            tied += w[place]
            slot_weights[slots[place]] = w[place]
            if x_ends[place]:
                x_ranks[slots[place]] = rank = 2 * passed + tied - total
                while first < place:
                    x_ranks[slots[np.uint64(first)]] = rank
                    first += 1
                x_squares += float(tied * rank) * rank
                first, passed, tied = place + 1, passed + tied, total * 0
        passed, x_sum, y_squares, cross = total * 0, total * 0, 0.0, 0.0
        for place in range(w.size):
            weight = slot_weights[by_y[place]]
            tied += weight
            x_sum += weight * x_ranks[by_y[place]]
            if y_ends[place]:
                rank = 2 * passed + tied - total
                y_squares += float(tied * rank) * rank
                cross += float(x_sum) * rank
                passed, tied, x_sum = passed + tied, total * 0, total * 0
        is_spread = min(x_squares, y_squares) > 1e-19 * float(total) ** 3
        r = cross / np.sqrt(x_squares * y_squares) if is_spread else np.nan
        out[resample] = np.sign(r) if abs(r) > 1.0 - 1e-14 else r


class _Concordance:
    """Knight's (1966) count: by x and then y, a pair is discordant if its first y is higher.

    Those rows are cut into about as many blocks as each has rows. The pairs within blocks are
    counted in that order, and the others in the order of y, so that ranks are always few.
    """

    def __init__(self, x: Floats, y: Floats, by_x: Indices) -> None:
        x_ends, (by_y, y_ends) = _ends(x[by_x]), _order_and_ends(y[by_x])
        places = places_by_kind(np.cumsum(x_ends, dtype=np.uint32) - x_ends, by_y)[0][by_y]
        order, self._block = np.empty_like(by_y), math.isqrt(x.size) + 1
        order[places] = by_y
        blocks = np.arange(x.size, dtype=np.uint32) // self._block
        ranks = places_by_kind(blocks, places)[0] % self._block
        self._within = order, ranks, x_ends, x_ends | _ends(y[by_x[order]]), True
        self._between = by_y, places // self._block, y_ends, y_ends, False

    def __call__(self, weights: Weights) -> Floats:
        counts, room = np.empty((2, 4, len(weights))), np.zeros((2, self._block * _LANES))
        for rows, out in zip((self._within, self._between), counts, strict=True):
            _count_pairs(weights, *rows, room[0], room[1], out)
        (total, within, x_tied, both_tied), (_, between, y_tied, _) = counts
        x_apart, y_apart = total**2 - x_tied, total**2 - y_tied
        with np.errstate(all="ignore"):
            tau = x_apart - y_tied + both_tied - 4 * (within + between)
            tau /= np.sqrt(x_apart * y_apart)
        return np.where(np.minimum(x_apart, y_apart) > 1e-13 * total**2, within_one(tau), np.nan)


@exact_kernel
def _count_pairs(
    weights: Weights,
    order: Indices,
    ranks: Indices,
    ends: Flags,
    other_ends: Flags,
    within_blocks: bool,
    w: Floats,
    tree: Floats,
    out: Floats,
) -> None:
    """The weight of the rows, that of the pairs whose rank falls, and for both kinds of ends, the
    sum of the squared weights of the runs of ties.

    Fenwick's (1994) tree holds the weight so far above each rank. Its paths are the same in every
    resample, so several resamples walk them together.
    """
    block, sums = tree.size // _LANES, np.empty(7 * _LANES)
    for first in range(0, len(weights), _LANES):
        count = min(_LANES, len(weights) - first)
        lanes = -(-count // 8) * 8
        sums[:] = 0.0
        for start in range(0, order.size, block):
            if within_blocks or not start:
                tree[: block * lanes] = 0.0
            rows = order[start : start + block]
            for k in range(count):
                own = weights[first + k]
                for row in range(rows.size):
                    w[np.uint64(row * lanes + k)] = own[rows[row]]
            for row in range(rows.size):
                here, rank = row * lanes, np.int64(ranks[start + row])
                node = rank + 1
                while node < block:
                    for k in range(lanes):
                        sums[k] += tree[np.uint64(node * lanes + k)]
                    node += node & -node
                while rank:
                    for k in range(lanes):
                        tree[np.uint64(rank * lanes + k)] += w[np.uint64(here + k)]
                    rank &= rank - 1
                end, other_end = 1.0 * ends[start + row], 1.0 * other_ends[start + row]
                for k in range(lanes):
                    weight = w[np.uint64(here + k)]
                    run, other_run = sums[5 * _LANES + k] + weight, sums[6 * _LANES + k] + weight
                    sums[_LANES + k] += weight
                    sums[2 * _LANES + k] += weight * sums[k]
                    sums[3 * _LANES + k] += end * run * run
                    sums[4 * _LANES + k] += other_end * other_run * other_run
                    sums[5 * _LANES + k] = run * (1.0 - end)
                    sums[6 * _LANES + k] = other_run * (1.0 - other_end)
                    sums[k] = 0.0
        for line in range(4):
            for k in range(count):
                out[line, first + k] = sums[(line + 1) * _LANES + k]
