"""Independent rows: one pass draws resamples that all sums and quantiles of a group share.

The rows inside the quantiles' bands are set apart, and held in memory as one more piece. Of any
other row a quantile need only know between which bands it lies, so there it reads counts. Those
rows' draws leave a number for the rows in memory, within which they are uniform as in any piece.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, cast

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsWeights, Demand, Resamples
from bootjack.inference.jackknife import merge_summaries, summarise
from bootjack.statistics.features import Features, Sums, Values
from bootjack.statistics.ranked import Ranked
from bootjack.statistics.statistic import Deletions, Estimator
from bootjack.statistics.sums import SumEstimator
from bootjack.statistics.tracing.streamed import OfQuantiles, Ordered
from bootjack.streaming.draws import Share, over_resamples, placed
from bootjack.streaming.passes import Passes, Piece, added
from bootjack.streaming.quantiles import BandEstimator, Bands, ByRank, Reads, require_room_to_keep
from bootjack.streaming.samples import summarised
from bootjack.streaming.sums import Reducer
from bootjack.streaming.survey import PlacedRows, Tally

_CELLS = 1 << 18
_ROWS_A_CELL = 1024


class Part(NamedTuple):
    """What one estimator reads: sums, quantiles, or both."""

    reducer: Reducer | None
    quantiles: OfQuantiles | None

    def shape(self, with_squares: bool = False) -> tuple[int, int]:
        """Of one resample's sums. Only a formula of sums alone has standard errors."""
        return self.reducer.shape(with_squares and not self.quantiles) if self.reducer else (0, 1)

    def values(self, size: int, ranked: Mapping[Ordered, Ranked], sums: Any) -> Floats:
        if not self.quantiles:
            return cast(Reducer, self.reducer).formula.values(sums, size)
        moments = self.reducer.formula.moments(sums, size, 1.0) if self.reducer else None
        return self.quantiles.values(moments, ranked)


def reads_of(parts: Sequence[Part]) -> Reads:
    reads: dict[Ordered, list[float]] = {}
    for own in (part.quantiles for part in parts if part.quantiles):
        for column, ps in own.reads.items():
            reads.setdefault(column, []).extend(ps)
    return reads


class _Drawn(NamedTuple):
    sums: Floats
    """(every part's sums, then the rows up to each cut, then all rows; resamples)."""
    summaries: list[Floats]
    """Each part's jackknife, with positions in the input for units."""

    def merged(self, other: "_Drawn") -> "_Drawn":
        summaries = map(merge_summaries, self.summaries, other.summaries)
        return _Drawn(self.sums + other.sums, list(summaries))


class _Totals(NamedTuple):
    sums: list[Floats]
    """Each part's, with squares."""
    inside: PlacedRows
    """The rows inside any band."""

    def merged(self, other: "_Totals") -> "_Totals":
        return _Totals(added(self.sums, other.sums), self.inside.followed_by(other.inside))


class _Together(Features):
    """So that each weight is drawn once."""

    def __init__(self, n: int, each: Sequence[Features], count: int) -> None:
        super().__init__(Design(n), 1, [()] * count, None)
        self._each = each

    def of_units(self, start: int, stop: int) -> Floats:
        each = (own.of_units(start, stop).swapaxes(0, 1) for own in self._each)
        return np.concatenate([own.reshape(-1, stop - start) for own in each], dtype=float)[None]


class RowsOfGroup:
    """What is done with each piece of a group."""

    def __init__(self, parts: Sequence[Part], bands: Mapping[Ordered, Bands], n: int) -> None:
        self.parts, self.bands, self.n = parts, bands, n
        self.cuts = {
            column: np.array([*(end for b in own.bands for end in b.values[[0, -1]]), np.inf])
            for column, own in bands.items()
        }

    def edges(self, with_squares: bool) -> list[int]:
        """Where each part's sums start, then each column's, then the count of all rows."""
        sizes = [math.prod(part.shape(with_squares)) for part in self.parts]
        return [*accumulate([*sizes, *map(len, self.cuts.values()), bool(self.cuts)], initial=0)]

    def _is_inside(self, piece: Piece) -> Flags:
        is_inside = np.zeros(piece.n, bool)
        for column, cuts in self.cuts.items():
            values = column(piece.sample)
            for low, high in cuts[:-1].reshape(-1, 2):
                is_inside |= (values > low) & (values < high)
        return is_inside

    def totals(self, piece: Piece) -> _Totals:
        sums = [p.reducer.totals(piece) if p.reducer else np.empty((0, 1, 1)) for p in self.parts]
        return _Totals(sums, PlacedRows.of(piece.only(np.flatnonzero(self._is_inside(piece)))))

    def resample(
        self, totals: Sequence[Floats], count: int, with_squares: bool, share: Share, piece: Piece
    ) -> _Drawn:
        """The sums leave out the rows inside the bands."""
        edges = self.edges(with_squares)
        sums, first = np.zeros((edges[-1], count)), edges[len(self.parts)]
        for rows, own in self._cells(piece, share) if count else ():
            every = np.ones((1 if self.cuts else 0, rows.n), bool)
            flags = np.concatenate([*self._up_to_cuts(rows), every])
            is_always = flags.all(axis=1)
            sums[first:][is_always] += own.draws
            varying = np.flatnonzero(flags.any(axis=1) & ~is_always)
            if (summed := np.append(np.arange(first), first + varying)).size:
                features = self._summed(rows, with_squares, flags[varying])
                for drawn in own.batches(rows.sample):
                    sums[summed, drawn.start : drawn.stop] += np.concatenate(features.of(drawn))
        return _Drawn(sums, self._left_out(totals, piece))

    def _up_to_cuts(self, piece: Piece) -> list[Flags]:
        """For each column: (cuts, rows)."""
        return [column(piece.sample) <= cuts[:, None] for column, cuts in self.cuts.items()]

    def _cells(self, piece: Piece, share: Share) -> Iterator[tuple[Piece, Share]]:
        """The rows outside the bands, split by the cuts of as many columns as leave large cells.

        A cell's share of the draws is then its count for those cuts, with nothing to add up.
        """
        if not self.cuts:
            yield piece, share
            return
        cell, count = np.zeros(piece.n, np.uint16), 1
        for flags in self._up_to_cuts(piece):
            if count * (kinds := len(flags) + 1) <= piece.n // _ROWS_A_CELL:
                cell, count = cell * kinds + flags.sum(axis=0, dtype=np.uint16), count * kinds
        cell[self._is_inside(piece)] = count
        order = cell.argsort(kind="stable")
        starts = np.cumsum([0, *np.bincount(cell, minlength=count + 1)])
        edges = np.unique(starts)
        for k in range(edges.searchsorted(starts[count])):
            yield piece.only(order[edges[k] : edges[k + 1]]), share.of_part(edges, k)

    def _features(self, piece: Piece) -> list[Features | None]:
        return [part.reducer.features(piece) if part.reducer else None for part in self.parts]

    def _summed(self, piece: Piece, with_squares: bool, flags: Any = ()) -> Features:
        """Every part's features, and then the `flags`."""
        n, count = piece.n, self.edges(with_squares)[len(self.parts)]
        each = [
            part.reducer.with_squares(own, 0, n) if with_squares and not part.quantiles else own
            for part, own in zip(self.parts, self._features(piece), strict=True)
            if part.reducer and own
        ]
        each += [Features(Design(n), 1, [()] * len(flags), flags[None])] if len(flags) else []
        return _Together(n, each, count + len(flags)) if each[1:] else each[0]

    def _left_out(self, totals: Sequence[Floats], piece: Piece) -> list[Floats]:
        """The jackknife's summaries for a piece's rows, each left out of all."""
        columns, chunks = {column: column(piece.sample) for column in self.bands}, []
        features, step = self._features(piece), max(_CELLS // self.edges(False)[-1] // 2, 4096)
        for a in range(0, piece.n, step):
            b, chunk = min(a + step, piece.n), []
            ranked = {c: self.bands[c].without(values[a:b]) for c, values in columns.items()}
            for part, own, total in zip(self.parts, features, totals, strict=True):
                values, total = partial(part.values, self.n - 1, ranked), total[: part.shape()[0]]
                chunk.append(
                    summarise(own.left_out(values, total, a, b) if own else values(None), a)
                )
            chunks.append(chunk)
        return [placed(merge_summaries(*own), piece) for own in zip(*chunks, strict=True)]

    def completed(
        self, sums: Floats, inside: PlacedRows, with_squares: bool, stream: Stream
    ) -> list[Floats]:
        """From the other rows' sums: each part's sums, or its replicates if it reads quantiles."""
        edges, first = self.edges(with_squares), len(self.parts)
        piece = Piece(inside.data, 0, 0)
        each = zip(self.parts, edges, edges[1:], strict=False)
        own = [sums[a:b].reshape(*p.shape(with_squares), sums.shape[1]) for p, a, b in each]
        if not self.bands or not sums.shape[1]:
            return own
        steps = {column: self._steps(column, piece) for column in self.bands}
        found: list[list[Floats]] = [[] for _ in self.parts]
        for span, weights in self._draw_inside(piece, sums, with_squares, stream):
            ranked = {
                column: step(sums[a:b, span], weights)
                for (column, step), a, b in zip(
                    steps.items(), edges[first:], edges[first + 1 :], strict=False
                )
            }
            for k, part in enumerate(self.parts):
                some = own[k][..., span]
                found[k].append(part.values(self.n, ranked, some) if part.quantiles else some)
        return [np.concatenate(some, axis=-1) for some in found]

    def _draw_inside(
        self, piece: Piece, sums: Floats, with_squares: bool, stream: Stream
    ) -> Iterator[tuple[slice, Weights]]:
        """The weights of the rows in memory, whose features it adds to the `sums`."""
        if not piece.n:
            yield slice(None), np.zeros((sums.shape[1], 0), np.uint8)
            return
        count, draws = self.edges(with_squares)[len(self.parts)], self.n - sums[-1].astype(np.intp)
        summed = self._summed(piece, with_squares) if count else None
        for own in Share(stream, draws).batches(piece.sample, fewest=1):
            if summed:
                sums[:count, own.start : own.stop] += np.concatenate(summed.of(own))
            yield slice(own.start, own.stop), cast(AsWeights, own).unit_weights()

    def _steps(self, column: Ordered, piece: Piece) -> Callable[[Floats, Weights], Ranked]:
        """From the other rows' counts up to each cut, and the weights of the piece's rows."""
        bands, values = self.bands[column].bands, column(piece.sample) if piece.n else np.empty(0)
        levels = np.concatenate([*(band.values for band in bands), [np.inf]])
        order = np.argsort(values)
        ends = values[order].searchsorted(levels, "right")
        cuts = self.cuts[column].searchsorted(levels, "right") - 1

        def ranked(others: Floats, weights: Weights) -> Ranked:
            passed = np.zeros((len(weights), piece.n + 1), np.int64)
            np.cumsum(weights.take(order, axis=1), axis=1, out=passed[:, 1:])
            resamples = np.arange(len(weights))

            def up_to(level: Any) -> Any:
                return passed[resamples, ends[level]] + others[cuts[level], resamples]

            def at(ranks: Indices) -> Floats:
                """By bisection, for the first level that has more rows than that up to it."""
                first, last = np.zeros(len(weights), np.intp), max(levels.size - 2, 0)
                for bit in reversed(range(last.bit_length())):
                    further = np.minimum(first + (1 << bit), last)
                    first = np.where(up_to(further - 1) <= ranks, further, first)
                return levels[first]

            return ByRank(up_to(-1).astype(np.int64), at)

        return ranked


class SharedDraws:
    """All groups and statistics share each reading of the data."""

    def __init__(
        self,
        passes: Passes,
        tallies: Mapping[Any, Tally],
        groups: Mapping[Any, RowsOfGroup],
        stream: Stream,
    ) -> None:
        self._passes, self._tallies, self.groups, self._stream = passes, tallies, groups, stream
        bands = (b for own in groups.values() for c in own.bands.values() for b in c.bands)
        kept = sum(len(band.ranks) for band in bands) * (len(passes.source.names) + 1)
        require_room_to_keep(kept)
        reducers = {label: own.totals for label, own in groups.items()}
        self.totals = passes.reduce(reducers, _Totals.merged, self._size(with_squares=True))
        self.drawn: dict[Any, list[Floats]] = {}
        self._summaries: dict[Any, list[Floats]] = {}
        self._count, self._with_squares = -1, False

    def _size(self, with_squares: bool) -> int:
        return sum(own.edges(with_squares)[-1] for own in self.groups.values())

    def estimators(self, label: Any) -> list[Estimator]:
        group, found = self.groups[label], list[Estimator]()
        for k, (reducer, quantiles) in enumerate(group.parts):
            own = _StreamedSums(self, label, k)
            sums = SumEstimator(reducer.formula, own) if reducer else None
            if quantiles:
                found.append(_OfQuantiles(quantiles, group.bands, sums, own))
            elif sums:
                found.append(sums)
        return found

    def draw(self, count: int, with_squares: bool) -> None:
        """The first `count` resamples, and the jackknife."""
        if count <= self._count and with_squares <= self._with_squares:
            return
        count, with_squares = max(count, self._count), with_squares or self._with_squares
        resamplers = {
            label: partial(own.resample, self.totals[label].sums, count, with_squares)
            for label, own in self.groups.items()
        }
        size = self._size(with_squares)
        drawn = over_resamples(
            self._passes, self._tallies, self._stream, resamplers, _Drawn.merged, count, size
        )
        for label, own in self.groups.items():
            stream, inside = self._stream.child(f"{label!r} inside"), self.totals[label].inside
            self.drawn[label] = own.completed(drawn[label].sums, inside, with_squares, stream)
            self._summaries[label] = drawn[label].summaries
        self._count, self._with_squares = count, with_squares

    def jackknife(self, label: Any, index: int) -> Floats:
        """It comes with the resamples, which saves a pass."""
        self.draw(0, with_squares=False)
        return self._summaries[label][index]


class _StreamedSums(Sums):
    """One part's, in one group of rows."""

    def __init__(self, source: SharedDraws, label: Any, index: int) -> None:
        self._source, self._label, self._index = source, label, index
        self._part, self.design = source.groups[label].parts[index], Design(source.groups[label].n)

    def prepare(self, n_resamples: int, with_errors: bool) -> None:
        self._source.draw(n_resamples, with_errors)

    def stored(self, resamples: Resamples | None) -> Floats:
        if resamples is None:
            return self._source.totals[self._label].sums[self._index]
        return self._source.drawn[self._label][self._index][..., resamples.start : resamples.stop]

    def of(self, resamples: Resamples | None) -> Floats:
        return self.stored(resamples)[: self._part.shape()[0]]

    def variance(self, slopes: Floats, resamples: Resamples | None) -> Floats:
        sums, n = self.stored(resamples), self.design.count
        groups = enumerate(cast(Reducer, self._part.reducer).axes)
        return np.array([axes.variance(slopes[:, k], sums[:, k], n) for k, axes in groups])

    def jackknife(self, values: Values | None = None) -> Deletions:
        summaries = partial(self._source.jackknife, self._label, self._index)
        return summarised(self.design.count, summaries)


class _OfQuantiles(BandEstimator):
    demand = Demand(units_only=True, streams=True)

    def __init__(
        self,
        statistic: OfQuantiles,
        bands: Mapping[Ordered, Bands],
        sums: SumEstimator | None,
        drawn: _StreamedSums,
    ) -> None:
        super().__init__(statistic, bands, sums)
        self._drawn = drawn

    def prepare(self, n_resamples: int, with_errors: bool) -> None:
        self._drawn.prepare(n_resamples, with_errors=False)

    def evaluate(self, *resamples: Resamples) -> Floats:
        return self._drawn.stored(resamples[0])

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        return self._drawn.jackknife()
