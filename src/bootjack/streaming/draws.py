"""The ordinary bootstrap's draws and the jackknife's summaries, made a piece at a time.

A binomial draw splits a resample's n draws between two halves of the pieces, another splits each
half, and so on. Within a piece they are uniform. That is exactly the multinomial over all rows,
and a piece finds its own share from the seed, without a table of the others'.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Resamples
from bootjack.core.sample import Sample
from bootjack.schemes.counts import BlockedCounts
from bootjack.streaming.passes import Passes, Piece, require_room_for_sums
from bootjack.streaming.survey import Tally

T = TypeVar("T")


@dataclass(frozen=True)
class Share:
    """How many of each resample's draws fall in some rows, within which they are uniform."""

    stream: Stream
    draws: Indices

    def of_part(self, edges: Indices, part: int) -> "Share":
        """That of the rows between `edges[part]` and the next edge."""
        low, high, draws = 0, len(edges) - 1, self.draws
        while high - low > 1:
            middle = (low + high) // 2
            chance = (edges[middle] - edges[low]) / (edges[high] - edges[low])
            below = self.stream.child(f"{low}-{high}").generator().binomial(draws, chance)
            low, high, draws = (
                (low, middle, below) if part < middle else (middle, high, draws - below)
            )
        return Share(self.stream.child(part), draws)

    def batches(self, sample: Sample, fewest: int = 128) -> Iterator[Resamples]:
        """A few resamples at a time, if the sample holds just those rows."""
        batch = max((1 << 22) // sample.n, fewest)
        for start in range(0, self.draws.size, batch):
            sizes: Any = self.draws[start : start + batch]
            yield BlockedCounts(sample, start, start + sizes.size, sizes, None, self.stream)


def over_resamples(
    passes: Passes,
    groups: Mapping[Any, Tally],
    stream: Stream,
    reducers: Mapping[Any, Callable[[Share, Piece], T]],
    merge: Callable[[T, T], T],
    count: int,
    sums: int,
) -> dict[Any, T]:
    """One pass for the first `count` resamples of each group. A resample of all has `sums`."""
    require_room_for_resamples(count, sums)
    rows = passes.slice_rows

    def with_share(
        reduce: Callable[[Share, Piece], T], own: Stream, at: Indices, edges: Indices, piece: Piece
    ) -> T:
        k = int(at.searchsorted(piece.partition))
        share, size = (
            Share(own, np.full(count, edges[-1])).of_part(edges, k),
            edges[k + 1] - edges[k],
        )
        return reduce(
            share.of_part(np.append(np.arange(0, size, rows), size), piece.slice_number), piece
        )

    drawing = {}
    for label, reduce in reducers.items():
        at, sizes = groups[label].pieces.T
        edges = np.concatenate([[0], np.cumsum(sizes)])
        drawing[label] = partial(with_share, reduce, stream.child(repr(label)), at, edges)
    return passes.reduce(drawing, merge, (count + 1) * sums, draws=True)


def require_room_for_resamples(count: int, sums: int) -> None:
    require_room_for_sums(
        count * sums, f"{count:,} resamples", "Use fewer resamples, terms or groups."
    )


def placed(summaries: Floats, piece: Piece) -> Floats:
    """Of a piece, with its most extreme rows numbered as in the whole input."""
    rows = piece.positions(summaries[:, 6:].astype(np.intp))
    return np.concatenate([summaries[:, :6], rows], axis=1)
