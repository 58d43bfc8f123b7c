"""Permutations of the units' labels within strata: drawn at random, or all of them in turn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bootjack.core.arrays import Flags, Indices, Weights
from bootjack.core.jit import kernel
from bootjack.core.lazy import lazy
from bootjack.core.random.words import Stream, Word, fill_below, fill_words, indices, uniform, word
from bootjack.core.resamples import AsRows, Cost, Demand, GivenValues, Resamples
from bootjack.core.sample import Sample
from bootjack.schemes.rows import RepeatedRows, Weighting
from bootjack.schemes.scheme import Population

_DEALT = 64
"""With this many units to a stratum, dealing two or a few labels is quicker than shuffling."""


@dataclass(eq=False)
class Chosen(Weighting, AsRows):
    """Some of a sample's units, each once. Its `size` is an array if their number varies."""

    flags: Flags
    """(resamples, places)."""

    units, stacked = RepeatedRows.units, RepeatedRows.stacked

    @lazy
    def counts(self) -> Weights:
        return self.flags.view(np.uint8)

    @property
    def inflation(self) -> float:
        return 1.0

    def is_sorted_by(self, column: int) -> bool:
        """Always, since the shortcut for other draws looks only near the whole sample's ranks."""
        return True

    def places(self) -> Indices:
        """Only if all have one size."""
        width = self.flags.shape[1]
        places = np.flatnonzero(self.flags).reshape(self.count, -1)
        places -= width * np.arange(self.count)[:, None]
        return places

    def rows(self) -> Iterator[tuple[Indices, Indices | None]]:
        order = None if self.sorted_by is None else self.sample.order(self.sorted_by)
        for places in map(np.flatnonzero, self.flags):
            yield self.sample.design.rows_of(places if order is None else order[places])[0], None

    def within(self, kept: Flags) -> "Chosen":
        """Those of the units that are `kept`, which are flagged by place."""
        flags = self.flags & kept
        size: Any = flags.view(np.uint8).sum(axis=1, dtype=np.uint32).astype(np.intp)
        return replace(self, size=size, flags=flags)

    def some(self, which: Flags) -> "Chosen":
        """Some of the resamples, which have one size."""
        size = int(np.broadcast_to(self.size, self.count)[which][0])
        return replace(self, stop=self.start + int(which.sum()), size=size, flags=self.flags[which])


@dataclass(frozen=True, eq=False)
class Relabelling(Population):
    """Groups, as weights of 0 or 1 on the pooled sample."""

    sample: Sample
    labels: Indices
    """The observed label of each unit, counted from 0."""
    edges: Indices
    """The first unit of each stratum, and the number of units."""
    is_exhaustive: bool = False
    """If so, permutation k is the k-th of all the distinct ones."""
    labels_ranks: bool = True
    """Whether it may label ranks, which is as good as rows and spares a shuffle of the weights."""

    read: int | None = None
    """How many of the groups a statistic reads, if not all."""

    description = "permutations"
    cost = Cost(0.2)

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.labels.size

    @lazy
    def sizes(self) -> list[int]:
        """The units with each label."""
        return list(np.bincount(self.labels).tolist())

    @lazy
    def _codes(self) -> Indices:
        return self.labels.astype(np.uint8 if len(self.sizes) <= 256 else np.uint32)

    @lazy
    def _strata(self) -> Indices:
        return np.repeat(np.arange(self.edges.size - 1, dtype=np.uint32), np.diff(self.edges))

    def arrangements(self, most: int) -> int | None:
        """How many distinct permutations there are, unless they are more than `most`."""
        total = 1
        for first, last in zip(self.edges[:-1], self.edges[1:], strict=True):
            counts = np.sort(np.bincount(self.labels[first:last]))[::-1].tolist()
            placed = counts[0]
            for count in filter(None, counts[1:]):
                placed += count
                total *= math.comb(placed, min(count, 64))  # 64 already give too many
                if total > most:
                    return None
        return total

    def batch(self, demand: Demand) -> int:
        n = self.sample.n
        return max((1 << 20) // n, min((1 << 23) // n, 32), 1)

    def shuffled(self, stream: Stream, start: int, stop: int) -> Indices:
        """(permutations, units): the label that each unit gets."""
        codes, kinds = self._codes, len(self.sizes)
        out = np.empty((stop - start, codes.size), codes.dtype)
        if self.is_exhaustive:
            _enumerate(start, codes, self.edges, kinds, out)
        elif self._are_pairs:  # a random bit swaps both labels of a pair
            bits = indices(stream.key, start, stop, codes.size // 16 + 1, 256).astype(np.uint8)
            swaps = np.unpackbits(bits, axis=1, count=codes.size // 2) * np.uint16(0x0101)
            np.bitwise_xor(swaps, codes.view(np.uint16), out=out.view(np.uint16))
        elif kinds <= 8 and codes.size >= _DEALT * (self.edges.size - 1):
            _deal(stream.key, start, self.edges, self.table, out)
        else:
            _shuffle(stream.key, start, codes, self._partners, out)
        return out

    @lazy
    def _partners(self) -> Indices:
        """For each unit, the first of its stratum; and below that, the count from there to it."""
        firsts = self.edges.astype(np.uint32)[self._strata]
        return np.array([firsts, np.arange(1, self.size + 1, dtype=np.uint32) - firsts])

    @lazy
    def _are_pairs(self) -> bool:
        return len(self.sizes) == 2 and bool((self.table == 1).all())

    @lazy
    def table(self) -> Indices:
        """(strata, labels): how many units have each."""
        kinds = len(self.sizes)
        cells = np.zeros((self.edges.size - 1, kinds), np.int32 if self.size < 2**31 else np.int64)
        np.add.at(cells, (self._strata, self._codes), cells.dtype.type(1))
        return cells

    def _sorted_by(self, demand: Demand) -> int | None:
        return demand.sorted_by if self.labels_ranks and self.edges.size == 2 else None

    def by_unit(self, labels: Indices, demand: Demand) -> Indices:
        """From those that were `shuffled` for this demand."""
        column = self._sorted_by(demand)
        return labels if column is None else labels[:, np.argsort(self.sample.order(column))]

    def observed(self, demand: Demand) -> Indices:
        """The real labels, as `shuffled` would give them."""
        column = self._sorted_by(demand)
        return (self._codes if column is None else self._codes[self.sample.order(column)])[None]

    def parts(self, labels: Indices, start: int, demand: Demand) -> Iterator[Resamples]:
        """What a statistic reads under these labels: here, each group in turn."""
        for label, size in enumerate(self.sizes[: self.read]):
            span = start, start + len(labels)
            yield Chosen(self.sample, *span, size, self._sorted_by(demand), labels == label)

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        return next(self.parts(self.shuffled(stream, start, stop), start, demand))

    def half(self, stream: Stream, of_strata: bool) -> Flags:
        """A random half of the units, or of the strata with all their units."""
        count = self.edges.size - 1 if of_strata else self.size
        flags: Flags = stream.generator().permutation(count) < (count + 1) // 2
        return flags[self._strata] if of_strata else flags

    def within(self, part: Any, kept: Flags) -> Resamples:
        """One of the `parts`, with only some of the units."""
        chosen: Chosen = part.within(kept)
        return chosen


class Reclassing(Relabelling):
    """A column of few values, against the others. The sample holds each unit once with each value,
    and a permutation chooses one of these."""

    def _sorted_by(self, demand: Demand) -> None:
        return None

    def parts(self, labels: Indices, start: int, demand: Demand) -> Iterator[Resamples]:
        flags = np.concatenate([labels == label for label in range(len(self.sizes))], axis=1)
        yield Chosen(self.sample, start, start + len(labels), self.size, None, flags)

    def within(self, part: Any, kept: Flags) -> Resamples:
        return replace(part.within(np.tile(kept, len(self.sizes))), size=int(kept.sum()))  # type: ignore[no-any-return]


class Reordering(Reclassing):
    """A column of numbers against the others, as new values. A label is a rank in that column."""

    cost = Cost(3.0)

    def batch(self, demand: Demand) -> int:
        return max((1 << 18) // (self.size * len(self.sample.names)), 1)

    @lazy
    def _distinct(self) -> Any:
        return np.unique(self.sample.column(0))

    def parts(self, labels: Indices, start: int, demand: Demand) -> Iterator[Resamples]:
        values = np.empty((len(self.sample.names), *labels.shape))
        self._distinct.take(labels, out=values[0], mode="clip")
        for column in range(1, len(values)):
            values[column] = self.sample.column(column)
        yield GivenValues(self.sample, start, start + len(labels), self.size, values)

    def within(self, part: Any, kept: Flags) -> Resamples:
        half: Resamples = replace(part, size=int(kept.sum()), drawn=part.drawn.compress(kept, 2))
        return half


@kernel
def _shuffle(key: Word, start: int, labels: Indices, partners: Indices, out: Indices) -> None:
    """Each unit brings its label, and swaps it with a random one so far in its stratum."""
    packed, others = np.empty(512, np.uint64), np.empty(1024, np.uint32)
    bits = packed.view(np.uint32)
    for resample in range(len(out)):
        own, new = word(key, start + resample), out[resample]
        for a in range(0, new.size, bits.size):
            b = min(a + bits.size, new.size)
            fill_below(
                word(own, a), partners[0, a:b], partners[1, a:b], packed, bits, others[: b - a]
            )
            for k in range(b - a):
                unit, other = np.uint64(a + k), others[k]
                new[unit] = new[other]
                new[other] = labels[unit]


@kernel
def _deal(key: Word, start: int, edges: Indices, table: Indices, out: Indices) -> None:
    """A random byte gives each unit a label, in about the right shares. Random units then move
    from labels that have too many. No step tells units apart, so every result is equally likely."""
    packed, surplus = np.empty(out.shape[1] // 8 + 1, np.uint64), np.empty(table.shape[1], np.int64)
    noise = packed.view(np.uint8)
    for resample in range(len(out)):
        own, tries = word(key, start + resample), packed.size
        fill_words(own, 0, packed, packed.size)
        for stratum in range(len(table)):
            first, last = edges[stratum], edges[stratum + 1]
            new, drawn, n = out[resample, first:last], noise[first:last], last - first
            wanted, above = 0, n
            for label in range(1, surplus.size):
                wanted += table[stratum, label - 1]
                least, count = np.uint8(min((256 * wanted + n // 2) // n, 255)), np.int32(0)
                keep = np.uint8(255 * (label > 1))
                for unit in range(new.size):
                    passes = np.uint8(drawn[unit] >= least)
                    new[unit] = (new[unit] & keep) + passes
                    count = np.int32(count + passes)
                surplus[label - 1], above = above - count - table[stratum, label - 1], count
            surplus[-1] = above - table[stratum, -1]
            for label in range(surplus.size):
                lacking = -surplus[label]
                while lacking > 0:
                    place = np.uint64(min(int(uniform(own, tries) * n), n - 1))
                    old, tries = new[place], tries + 1
                    moves = surplus[old] > 0
                    surplus[old] -= moves
                    lacking -= moves
                    new[place] = old + moves * (label - old)


@kernel
def _enumerate(start: int, labels: Indices, edges: Indices, kinds: int, out: Indices) -> None:
    """A permutation's number has a digit for each stratum: its rank there in dictionary order."""
    left = np.zeros(kinds, np.int64)
    for resample in range(len(out)):
        number = start + resample
        for stratum in range(edges.size - 1):
            first, last, ways = edges[stratum], edges[stratum + 1], 1
            for unit in range(first, last):
                left[labels[unit]] += 1
                ways = ways * (unit - first + 1) // left[labels[unit]]
            number, rank = number // ways, number % ways
            for unit in range(first, last):
                for label in range(kinds):
                    starting_so = ways * left[label] // (last - unit)
                    if rank < starting_so:
                        out[resample, unit], ways = label, starting_so
                        left[label] -= 1
                        break
                    rank -= starting_so
