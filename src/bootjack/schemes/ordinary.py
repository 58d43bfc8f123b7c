"""The ordinary bootstrap: rows drawn with replacement, in the cheapest form that will do."""

from dataclasses import dataclass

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
        return _Rows(sample, size or sample.n)


@dataclass(eq=False)
class _Rows(Population):
    sample: Sample
    size: int
    description: str = "rows"

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        sample, n, size = self.sample, self.sample.n, self.size
        if demand.ranks is not None:
            ranks = tuple(sorted(demand.ranks))
            return DrawnRanks(sample, start, stop, size, demand.sorted_by, stream, ranks)
        if n > NARROW and not demand.rows:
            return BlockedCounts(sample, start, stop, size, demand.sorted_by, stream)
        drawn = indices(stream.key, start, stop, size, n)
        return ListedRows(sample, start, stop, size, demand.sorted_by, drawn)
