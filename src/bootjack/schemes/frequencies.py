"""Counts for rows that each stand for many observations: their observations, or a binomial draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootjack.arrays import Floats, Indices, Weights
from bootjack.contracts import Inner, Resamples
from bootjack.jit import helper, kernel
from bootjack.lazy import lazy
from bootjack.random.binomials import binomial
from bootjack.random.stream import Stream
from bootjack.random.words import Word, word
from bootjack.schemes.blocked import TILE, count_tiles
from bootjack.schemes.rows import GivenCounts, Weighting, side_by_side

_ONE_BINOMIAL = 256
"""About this many observations are drawn in the time of one binomial draw."""
_ROWS = 8192


@dataclass(eq=False)
class MultinomialCounts(Weighting):
    stream: Stream

    has_rows = False

    @lazy
    def counts(self) -> Weights:
        return side_by_side(self._tiles(), self.sample.n)

    def tiles(self) -> Iterator[Weights]:
        return self._tiles() if self.sample.n > TILE else super().tiles()

    def _tiles(self) -> Iterator[Weights]:
        """The draws are shared among the tiles, and then among the rows of each."""
        copies: Any = self.sample.design.copies
        totals = np.add.reduceat(copies, np.arange(0, copies.size, _ROWS))
        sizes = np.full(self.count, self.size)
        shares = _multinomial(self.stream, self.start, sizes, totals[None]).T.astype(np.int64, "C")
        for k, draws in enumerate(shares):
            stream, own = self.stream.child(k), copies[k * _ROWS : (k + 1) * _ROWS]
            if totals[k] > _ONE_BINOMIAL * own.size:
                yield _multinomial(stream, self.start, draws, own[None])
                continue
            counts, ends = np.zeros((self.count, own.size)), np.cumsum(own, dtype=np.int64)
            width = TILE * max(1, 16 // self.count)
            for j, tile in enumerate(count_tiles(stream, self.start, draws, ends[-1], width)):
                _add_runs(tile, ends, j * width, counts)
            yield counts

    def nested(self, inner: Inner) -> Resamples:
        parents = np.arange(inner.start, inner.stop) // inner.each - self.start
        sizes = np.full(parents.size, self.size)
        counts = _multinomial(inner.stream, inner.start, sizes, self.counts, parents)
        return GivenCounts(self.sample, inner.start, inner.stop, self.size, None, counts)


def _multinomial(
    stream: Stream, start: int, sizes: Indices, frequencies: Floats, lines: Indices | None = None
) -> Floats:
    """Each resample is drawn from one of the `lines` of frequencies, or from the only one."""
    counts = np.zeros((sizes.size, frequencies.shape[1]))
    lines = np.zeros(sizes.size, np.intp) if lines is None else lines
    _draw(stream.key, start, sizes, frequencies, frequencies.sum(axis=1), lines, counts)
    return counts


@kernel
def _add_runs(tile: Weights, ends: Indices, first: int, counts: Floats) -> None:
    """A tile has the counts of the observations from `first` on, and a row is a run of them."""
    first_row, width = np.searchsorted(ends, first, "right"), tile.shape[1]
    words, running = np.zeros(width // 8 + 1, np.uint64), np.zeros(width // 8 + 1, np.uint64)
    as_bytes = words.view(np.uint8)
    for resample in range(len(tile)):
        for i in range(width):
            as_bytes[i] = tile[resample, i]
        total = np.uint64(0)
        for i in range(words.size):
            running[i] = total
            total += _sum_of_bytes(words[i])
        row, before, end = first_row, np.uint64(0), np.uint64(0)
        while end < width:
            end = np.uint64(min(ends[row] - first, width))
            whole, rest = end >> np.uint64(3), end & np.uint64(7)
            mask = (np.uint64(1) << np.uint64(8) * rest) - np.uint64(1)
            now = running[whole] + _sum_of_bytes(words[whole] & mask)
            counts[resample, np.uint64(row)] += np.int64(now - before)
            row, before = row + 1, now


@helper
def _sum_of_bytes(word: Word) -> Word:
    """Eight counts never reach 256 together."""
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def _draw(
    key: Word,
    start: int,
    sizes: Indices,
    frequencies: Floats,
    totals: Floats,
    lines: Indices,
    counts: Floats,
) -> None:
    for resample in range(counts.shape[0]):
        resample_key, draws, rest = (
            word(key, start + resample),
            sizes[resample],
            totals[lines[resample]],
        )
        for row in range(counts.shape[1]):
            frequency = frequencies[lines[resample], row]
            if draws and frequency:
                counts[resample, row] = drawn = binomial(
                    word(resample_key, row), draws, frequency / rest
                )
                draws -= drawn
                rest -= frequency
