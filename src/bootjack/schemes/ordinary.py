"""The ordinary bootstrap: rows drawn with replacement, in the cheapest form that will do."""

from dataclasses import dataclass

import numpy as np

from bootjack.contracts import Demand, Population, Resamples, Scheme
from bootjack.random.stream import Stream
from bootjack.random.words import NARROW, indices
from bootjack.sample import Sample
from bootjack.schemes.blocked import BlockedCounts
from bootjack.schemes.ranked import DrawnRanks
from bootjack.schemes.rows import ListedRows


@dataclass(frozen=True)
class Ordinary(Scheme):
    """Draw n rows with replacement. This is what ``scheme=None`` means."""

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        return Rows(sample, size or sample.n)


@dataclass(eq=False)
class Rows(Population):
    sample: Sample
    size: int
    description: str = "rows"

    def ideal(self, rows: int) -> Resamples:
        n = self.sample.n
        every_row = np.tile(np.arange(n, dtype=np.uint32), max(1, rows // n))
        return ListedRows(self.sample, 0, 1, every_row.size, None, every_row[None])

    def batch(self, demand: Demand) -> int:
        if demand.ranks is not None:
            return max(1, (1 << 14) // len(demand.ranks))
        # Large samples are drawn in tiles, and the features of a tile should serve many resamples.
        in_tiles = demand.sorted_by is None and not demand.rows and self.size <= self.sample.n
        return max((1 << 19) // max(self.size, self.sample.n), 32 if in_tiles else 1)

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        sample, n, size = self.sample, self.sample.n, self.size
        if demand.ranks is not None:
            ranks = tuple(sorted(demand.ranks))
            return DrawnRanks(sample, start, stop, size, demand.sorted_by, stream, ranks)
        if n > NARROW and not demand.rows and size <= n:
            return BlockedCounts(sample, start, stop, size, demand.sorted_by, stream)
        drawn = indices(stream.key, start, stop, size, n)
        return ListedRows(sample, start, stop, size, demand.sorted_by, drawn)
