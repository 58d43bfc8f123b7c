"""Resamples that are drawn as counts, a cache-sized block of rows at a time.

A binomial draw says how many of the remaining draws fall in the next block, and those are then
uniform within it. That is exactly the multinomial, without a cache miss for every draw.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from bootjack.core.arrays import Indices, Weights
from bootjack.core.interrupt import checkpoint
from bootjack.core.jit import kernel
from bootjack.core.lazy import lazy
from bootjack.core.random.discrete import binomial, block_counts
from bootjack.core.random.words import NARROW, Stream, Word, indices, uniforms, word
from bootjack.core.resamples import Inner, Resamples
from bootjack.schemes.rows import GivenCounts, RepeatedRows, counts_twice, side_by_side

BLOCK = NARROW
TILE = 8 * BLOCK
_MOST_KEPT = 1 << 25


@dataclass(eq=False)
class BlockedCounts(RepeatedRows):
    stream: Stream
    readers: int = 1
    _kept: list[Weights] = field(default_factory=list, init=False)
    """The tiles, if several statistics will read them and they fit."""

    def tiles(self) -> Iterator[Weights]:
        n = self.sample.design.n_units
        if self.sorted_by is not None or n <= TILE:
            return super().tiles()
        if self.readers > 1 and self.count * n <= _MOST_KEPT and not self._kept:
            self._kept += self._tiles(TILE)
        return iter(self._kept) if self._kept else self._tiles(TILE)

    @lazy
    def counts(self) -> Weights:
        n = self.sample.design.n_units
        return side_by_side(self._tiles(n), n)

    def places(self) -> Indices:
        return self.shuffled(self._parents, self.stream)

    @lazy
    def _parents(self) -> Indices:
        every_place = np.tile(np.arange(self.sample.design.n_units, dtype=np.uint32), self.count)
        return np.repeat(every_place, self.counts.reshape(-1)).reshape(self.count, self.size)

    def nested(self, inner: Inner) -> Resamples:
        if self.size <= TILE:
            return super().nested(inner)
        # Counts of a resample's draws, which are taken to be in order, are summed by their place.
        of_draws = replace(self, start=inner.start, stop=inner.stop, stream=inner.stream).counts
        counts = np.empty_like(of_draws)
        _sum_by_place(
            self.counts, inner.start - self.start * inner.each, inner.each, of_draws, counts
        )
        return GivenCounts(self.sample, inner.start, inner.stop, self.size, self.sorted_by, counts)

    def _tiles(self, tile: int) -> Iterator[Weights]:
        draws = np.full(self.count, self.size)
        return count_tiles(self.stream, self.start, draws, self.sample.design.n_units, tile)


class StratifiedCounts(BlockedCounts):
    """For a few large strata. One draw may count twice, as `draw_within` explains."""

    def _tiles(self, tile: int) -> Iterator[Weights]:
        for k, size in enumerate(self.sample.design.stratum_counts.tolist()):
            stream = self.stream.child(k)
            chances = uniforms(stream.child("twice").key, self.start, self.stop, 1)[:, 0]
            is_twice = counts_twice(chances, size)
            places = indices(stream.child("place").key, self.start, self.stop, 1, size)[:, 0]
            tiles = count_tiles(stream, self.start, size - 2 * is_twice, size, tile)
            for number, counts in enumerate(tiles):
                resamples = np.flatnonzero(is_twice & (places.astype(np.intp) // tile == number))
                counts[resamples, places[resamples].astype(np.intp) % tile] += 2
                yield counts


def count_tiles(stream: Stream, start: int, draws: Indices, n: int, tile: int) -> Iterator[Weights]:
    """The counts of `n` places in consecutive pieces. Each resample uses up its `draws`."""
    key = stream.key
    for first in range(0, n, tile):
        checkpoint()
        width = min(tile, n - first)
        of_blocks = draws[:, None].copy()
        if n > BLOCK:
            of_blocks = np.empty((draws.size, -(-width // BLOCK)), np.int64)
            _share_out(key, start, first, n, BLOCK, draws, of_blocks)
        yield block_counts(key, start, first, of_blocks, BLOCK, width)


@kernel
def _sum_by_place(parents: Weights, first: int, each: int, of_draws: Weights, out: Weights) -> None:
    """Overwrites `of_draws` with running sums, whose differences survive overflow."""
    for resample in range(len(out)):
        parent, running = parents[(first + resample) // each], of_draws[resample]
        total = np.uint64(0)
        for draw in range(running.size):
            total += running[draw]
            running[draw] = total
        end, before = np.uint64(0), np.uint8(0)
        for place in range(parent.size):
            end += parent[place]
            now = running[end - np.uint64(1)] if end else np.uint8(0)
            out[resample, place], before = now - before, now


@kernel
def _share_out(
    key: Word, start: int, first: int, n: int, block: int, draws_left: Indices, out: Indices
) -> None:
    for resample in range(len(out)):
        for k in range(out.shape[1]):
            row, draws = first + k * block, draws_left[resample]
            if row + block < n:
                own = word(word(key, start + resample), 2 * row)
                draws = binomial(own, draws, block / (n - row))
            draws_left[resample] -= draws
            out[resample, k] = draws
