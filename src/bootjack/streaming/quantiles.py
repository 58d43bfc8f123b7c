"""Statistics of a few ranks, from the exact values of narrow bands of ranks, without sorting.

Each pass counts the values below a bracket and samples those inside it. The sample gives a
narrower bracket, until all that lies inside can be kept. The counts prove which ranks those are,
so chance affects only the number of passes.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, TypeAlias, cast

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsWeights, Cost, Demand, Resamples, ranks_around
from bootjack.core.sample import Sample
from bootjack.inference.exact import OrderStatistics
from bootjack.inference.jackknife import summarise
from bootjack.statistics.order import Formula, OrderStatistic, apply_formulas
from bootjack.statistics.ranked import Rank, Ranked
from bootjack.statistics.statistic import Deletions, Estimator, term_for_column
from bootjack.statistics.sums import SumEstimator
from bootjack.statistics.tracing.streamed import OfQuantiles, Ordered, Streamed
from bootjack.streaming.passes import Passes, Piece
from bootjack.streaming.samples import summarised
from bootjack.streaming.survey import Tally

KEPT = 1 << 22
"""Values held at once, for all bands together, unless they are too wide or too many for that."""
FEWEST_KEPT = 1 << 12
MOST_KEPT = 1 << 27

Reads: TypeAlias = Mapping[Ordered, Sequence[float]]
"""The quantiles that are read of each column."""


@dataclass(frozen=True)
class Band:
    ranks: range
    values: Floats
    """Distinct and rising."""
    ends: Indices
    """How many of all the data are at or below each."""

    def at(self, ranks: Any) -> Any:
        return self.values[self.ends.searchsorted(ranks, "right")]

    @property
    def has_ties(self) -> bool:
        first, last = self.ends.searchsorted([self.ranks[0], self.ranks[-1]], "right")
        return bool(last - first + 1 < len(self.ranks))


@dataclass(frozen=True)
class _Bracket:
    column: Ordered
    ranks: range
    inside: float
    """About how many values lie strictly between its ends."""
    room: int
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class _Seen:
    counts: Indices
    """Below the bracket, at its low end, inside, and at its high end."""
    values: list[Floats]
    """Of each piece, some or all of those inside."""


def find_bands(
    passes: Passes, wanted: Mapping[Any, Reads], groups: Mapping[Any, Tally]
) -> dict[Any, dict[Ordered, "Bands"]]:
    """For each group, of each column that it reads."""
    extents = _extents(passes, wanted, groups)
    needed = {
        (label, column): _ranks_needed(ps, extents[label][column].n)
        for label, reads in wanted.items()
        for column, ps in reads.items()
    }
    share = max(KEPT // max(sum(map(len, needed.values())), 1), FEWEST_KEPT)
    whole: dict[tuple[Any, int], _Bracket] = {}
    for (label, column), own in needed.items():
        n = extents[label][column].n
        for ranks in own:
            room = min(max(share, 2 * len(ranks)), n)
            whole[label, len(whole)] = _Bracket(column, ranks, n, room)
    require_room_to_keep(sum(bracket.room for bracket in whole.values()))
    brackets, found = dict(whole), {}
    for attempt in itertools.count():
        if not brackets:
            break
        by_group: dict[Any, dict[int, _Bracket]] = {}
        for (label, k), bracket in brackets.items():
            by_group.setdefault(label, {})[k] = bracket
        stream = Stream("bands").child(attempt)
        reducers = {label: partial(_look, own, stream) for label, own in by_group.items()}
        seen = passes.reduce(reducers, _merge_seen, FEWEST_KEPT * len(brackets))
        for key, bracket in list(brackets.items()):
            outcome = _narrowed(bracket, seen[key[0]][key[1]]) or whole[key]
            if isinstance(outcome, Band):
                found[key] = outcome
                del brackets[key]
            else:
                brackets[key] = outcome
    for (label, k), bracket in whole.items():
        extents[label][bracket.column].bands.append(found[label, k])
    return extents


def require_room_to_keep(values: int) -> None:
    if values > MOST_KEPT:
        raise InputError(
            f"These quantiles and groups would keep {values:,} values, and the limit for streamed "
            f"data is {MOST_KEPT:,}. Ask for fewer at once."
        )


def _extents(
    passes: Passes, wanted: Mapping[Any, Reads], groups: Mapping[Any, Tally]
) -> dict[Any, dict[Ordered, "Bands"]]:
    """Without any band yet. The sketch shows them for the data's own columns."""
    derived = (label for label, reads in wanted.items() if any(column.of for column in reads))
    counters = {label: partial(_count, list(wanted[label])) for label in derived}
    counted, extents = passes.reduce(counters, _merge_counts, 3), {}
    for label, reads in wanted.items():
        if (own := counted.get(label)) is None:
            own = _count(list(reads), Piece(groups[label].sketch.named(passes), 0, 0))
            own[:, :1] = groups[label].n
        extents[label] = {c: Bands(int(a[0]), a[1:]) for c, a in zip(reads, own, strict=True)}
    return extents


def _count(columns: Sequence[Ordered], piece: Piece) -> Floats:
    """How many values each has, the lowest and the highest."""
    each = (column(piece.sample) for column in columns)
    found = [[np.sum(v == v), np.fmin.reduce(v), np.fmax.reduce(v)] for v in each]
    return np.reshape(found, (-1, 3))


def _merge_counts(a: Floats, b: Floats) -> Floats:
    return np.column_stack([(a + b)[:, 0], np.fmin(a, b)[:, 1], np.fmax(a, b)[:, 2]])


def _look(brackets: Mapping[int, _Bracket], stream: Stream, piece: Piece) -> dict[int, _Seen]:
    generator, seen = stream.child(piece.positions(0)).generator(), {}
    values_of = lru_cache(1)(lambda column: column(piece.sample))
    for k, bracket in brackets.items():
        values = values_of(bracket.column)
        low, high = bracket.low, bracket.high
        is_inside = (values > low) & (values < high)
        places = (values < low, values == low, is_inside, (values == high) & (high > low))
        counts = np.array([np.count_nonzero(own) for own in places])
        inside = values if counts[2] == values.size else values.take(np.flatnonzero(is_inside))
        if bracket.inside > bracket.room:
            size = generator.binomial(inside.size, bracket.room / bracket.inside)
            inside = generator.choice(inside, size)
        seen[k] = _Seen(counts, [inside])
    return seen


def _merge_seen(a: dict[int, _Seen], b: dict[int, _Seen]) -> dict[int, _Seen]:
    return {k: _Seen(a[k].counts + b[k].counts, a[k].values + b[k].values) for k in a}


def _narrowed(bracket: _Bracket, seen: _Seen) -> Band | _Bracket | None:
    """None if the bracket has missed some of the ranks."""
    below, at_low, inside, at_high = seen.counts.tolist()
    ranks, first = bracket.ranks, below + at_low
    if ranks.start < below or ranks.stop > first + inside + at_high:
        return None
    if bracket.inside <= bracket.room or not inside:
        values, copies = np.unique(np.concatenate(seen.values), return_counts=True)
        values = np.concatenate([[bracket.low], values, [bracket.high]])
        copies = np.concatenate([[at_low], copies, [at_high]])
        values, ends = values[copies > 0], below + np.cumsum(copies[copies > 0])
        a, b = ends.searchsorted([ranks[0], ranks[-1]], "right")
        return Band(ranks, values[a : b + 1].copy(), ends[a : b + 1].copy())
    size = (values := np.sort(np.concatenate(seen.values))).size
    margin = 3 * math.sqrt(size) + 1  # at least four standard deviations of a rank in the sample
    a = min(math.floor((ranks.start - first) / inside * size - margin), size - 1)
    b = max(math.ceil((ranks.stop - first) / inside * size + margin), 0)
    return replace(
        bracket,
        low=float(values[a]) if a >= 0 else bracket.low,
        high=float(values[b]) if b < size else bracket.high,
        inside=inside * (min(b, size) - max(a, -1)) / (size + 1),
    )


_REACH = 10
"""Standard deviations of a resample's rank. It falls further less than once in 1e22."""


class ByRank(Ranked):
    """NaN where a mask leaves no rows."""

    def __init__(self, n: Rank, value: Callable[[Any], Floats]) -> None:
        self.n, self._value = n, value

    def at(self, rank: Rank) -> Floats:
        return np.where(self.n > 0, self._value(np.maximum(rank, 0).astype(np.intp)), np.nan)


def _ranks_needed(ps: Sequence[float], n: int) -> list[range]:
    bands: list[range] = []
    for rank in ranks_around(ps, n) if n else ():
        # The constant is for the extremes, where ranks have the longer tails of a gamma law.
        reach = math.ceil(_REACH * math.sqrt(rank * (n - rank) / n)) + 60
        start, stop = max(rank - reach, 0), min(rank + reach + 1, n)
        while bands and start <= bands[-1].stop:
            last = bands.pop()
            start, stop = min(start, last.start), max(stop, last.stop)
        bands.append(range(start, stop))
    return bands


@dataclass(frozen=True)
class Bands:
    """All that is kept of a column: some bands of ranks, and its lowest and highest value."""

    n: int
    ends: Floats
    bands: list[Band] = field(default_factory=list)

    def around(self, rank: int) -> Band:
        return next(band for band in self.bands if rank in band.ranks)

    def at(self, ranks: Indices) -> Floats:
        """Ranks within one band."""
        if not self.n:
            return np.full(1, np.nan)
        ranks = np.atleast_1d(np.minimum(ranks, self.n - 1))
        band = self.around(int(ranks.min()))
        assert int(ranks.max()) in band.ranks
        values: Floats = band.at(ranks)
        return values

    def without(self, values: Floats) -> Ranked:
        """Each of some rows left out in turn. One that is not among these rows is NaN."""

        def at(rank: Indices) -> Floats:
            return np.where(values <= (own := self.at(rank)), self.at(rank + 1), own)

        is_chosen = values == values
        return ByRank(self.n - (1 if is_chosen.all() else is_chosen), at)


@dataclass(frozen=True, eq=False)
class _BandQuantile(OrderStatistics):
    """`values` are the two ends. A limit beyond the band is taken out to them, to be safe."""

    band: Band = field(kw_only=True)
    size: int = field(kw_only=True)

    @property
    def n(self) -> int:
        return self.size

    def at(self, rank: int) -> float:
        rank, ranks = rank % self.n, self.band.ranks
        return float(self.band.at(rank) if rank in ranks else self.values[int(rank > ranks.start)])

    @property
    def has_ties(self) -> bool:
        return self.band.has_ties


class BandEstimator(Estimator):
    """What is known without resamples. `sums` are the sample's own, if the formula reads any."""

    cost = Cost(0.0)

    def __init__(
        self, statistic: OfQuantiles, bands: Mapping[Ordered, Bands], sums: SumEstimator | None
    ) -> None:
        self.sums = sums
        whole = {column: ByRank(own.n, own.at) for column, own in bands.items()}
        self.estimate = statistic.values(sums.moments(None) if sums else None, whole)[:, 0]
        terms = list(sums.terms if sums else statistic.terms)
        for k, (column, p) in statistic.exact.items():
            if (own := bands[column]).n:
                band = own.around(int((own.n - 1) * p))
                limit = _BandQuantile(p, own.ends, band=band, size=own.n)
                terms[k] = replace(terms[k], limits={"order-statistic": limit})
        self.terms = tuple(terms)


class RankEstimator(BandEstimator):
    """If quantiles of one whole column are all that is read, only their ranks need be drawn."""

    def __init__(self, statistic: OfQuantiles, bands: Mapping[Ordered, Bands]) -> None:
        super().__init__(statistic, bands, None)
        ((self._column, ps),), self._values = statistic.reads.items(), statistic.values
        self._bands = bands[self._column]
        self._ranks = ranks_around(ps, self._bands.n)
        self.demand = Demand(sorted_by=self._column.index, quantiles=frozenset(ps))

    def evaluate(self, *resamples: Resamples) -> Floats:
        def drawn(rank: int) -> Floats:
            values = cast(AsWeights, resamples[0]).order_statistic(self._column.index, int(rank))
            assert values is not None
            return values

        return self._values(None, {self._column: ByRank(self._bands.n, drawn)})

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        return summarised(self._bands.n, self._summaries)

    def _summaries(self) -> Floats:
        """Between the ranks that are read, it is all the same which row is left out."""
        n = self._bands.n
        edges = np.unique([0, *np.add.outer(self._ranks, np.arange(-1, 3)).clip(0, n).flat, n])
        rest = ByRank(n - 1, lambda rank: self._bands.at(rank + (rank >= edges[:-1])))
        values = self._values(None, {self._column: rest})
        return summarise(values, 0, np.diff(edges).astype(np.float64))


def of_quantiles(form: Streamed, sketch: Sample) -> list[OfQuantiles]:
    """A built-in has one for each column."""
    if isinstance(own := form.statistic, OfQuantiles):
        return [own]
    if not isinstance(own, OrderStatistic):
        return []
    sample, each = own.checked([form.view(sketch)]), []
    for index in range(len(sample.names)):
        sample.column(index)  # it refuses text
        column = Ordered.among(form.columns, index)
        terms = [term_for_column(term, sample, index) for term in own.terms]
        exact = {k: (column, p) for k, p in enumerate(own.probabilities)}
        values = partial(_of_one_column, own.formulas, column)
        each.append(OfQuantiles(terms, {column: own.reads}, values, exact))
    return each


def _of_one_column(
    formulas: Sequence[Formula], column: Ordered, m: object, ranked: Mapping[Ordered, Ranked]
) -> Floats:
    return apply_formulas(formulas, ranked[column])
