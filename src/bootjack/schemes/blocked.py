"""Counts for large samples, drawn a cache-sized block of rows at a time.

A binomial draw says how many of the remaining draws fall in the next block, and those are then
uniform within it. That is exactly the multinomial, without a cache miss for every draw.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootjack.arrays import Indices, Weights
from bootjack.interrupt import checkpoint
from bootjack.jit import kernel
from bootjack.lazy import lazy
from bootjack.random.stream import Stream
from bootjack.random.variates import binomial
from bootjack.random.words import Word, fill_indices, word
from bootjack.schemes.rows import RepeatedRows


@dataclass(eq=False)
class BlockedCounts(RepeatedRows):
    stream: Stream
    block: int = 4096
    tile: int = 8 * 4096

    def tiles(self) -> Iterator[Weights]:
        return self._draw_tiles(self.tile) if self.sorted_by is None else super().tiles()

    @lazy
    def counts(self) -> Weights:
        return next(self._draw_tiles(self.sample.design.n_units))

    def places(self) -> Indices:
        every_place = np.tile(np.arange(self.sample.design.n_units, dtype=np.uint32), self.count)
        in_order = np.repeat(every_place, self.counts.reshape(-1)).reshape(self.count, self.size)
        return self.shuffled(in_order, self.stream)

    def _draw_tiles(self, tile: int) -> Iterator[Weights]:
        n, key = self.sample.design.n_units, self.stream.key
        draws_left = np.full(self.count, self.size)
        for first_row in range(0, n, tile):
            checkpoint()
            counts = np.zeros((self.count, min(tile, n - first_row)), np.uint8)
            _draw_tile(key, self.start, first_row, n, self.block, draws_left, counts)
            yield counts


@kernel
def _draw_tile(
    key: Word, start: int, first_row: int, n: int, block: int, draws_left: Indices, counts: Weights
) -> None:
    packed = np.empty(2048, np.uint64)
    drawn = packed.view(np.uint16)
    for resample in range(counts.shape[0]):
        resample_key = word(key, start + resample)
        for offset in range(0, counts.shape[1], block):
            row = first_row + offset
            width = min(block, n - row)
            block_key = word(resample_key, row)
            draws = binomial(word(block_key, 0), draws_left[resample], width / (n - row))
            draws_left[resample] -= draws
            target = counts[resample, offset:]
            for done in range(0, draws, drawn.size):
                now = min(drawn.size, draws - done)
                fill_indices(block_key, 1 + done, width, True, packed, (now + 3) // 4)
                for draw in range(now):
                    target[drawn[draw]] += 1
