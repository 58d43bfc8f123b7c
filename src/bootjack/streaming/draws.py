"""The ordinary bootstrap's draws, made a partition at a time.

A resample's n draws are split over the partitions by one multinomial draw, and are then uniform
within each. That is exactly the multinomial over all rows, so sums over partitions add up to the
sums of an ordinary resample.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bootjack.arrays import Indices
from bootjack.contracts import Resamples
from bootjack.random.stream import Stream
from bootjack.sample import Sample
from bootjack.schemes.blocked import BlockedCounts
from bootjack.streaming.passes import Passes, Piece

T = TypeVar("T")


@dataclass(frozen=True)
class Share:
    """The draws that fall in one piece."""

    stream: Stream
    sizes: Indices
    """For each resample."""

    def batches(self, sample: Sample) -> Iterator[Resamples]:
        batch = max((1 << 19) // sample.n, 32)
        for start in range(0, self.sizes.size, batch):
            sizes: Any = self.sizes[start : start + batch]
            yield BlockedCounts(sample, start, start + sizes.size, sizes, None, self.stream)


def over_resamples(
    passes: Passes,
    stream: Stream,
    count: int,
    reducers: Mapping[Any, Callable[[Share, Piece], T]],
    merge: Callable[[list[T]], T],
    span: int,
) -> dict[Any, T]:
    """One pass for the first `count` resamples of each group."""
    sizes = {label: passes.sizes[label] for label in reducers}
    streams = {label: stream.child(repr(label)) for label in reducers}
    # Over tasks first and then within each, so that no table grows with the partitions.
    firsts = np.arange(0, passes.source.partitions, span)
    of_tasks = {
        label: split_draws(streams[label], np.full(count, n.sum()), np.add.reduceat(n, firsts))
        for label, n in sizes.items()
    }

    def for_task(partitions: range) -> Callable[[int], dict[Any, Callable[[Piece], T]]]:
        first, draws = partitions.start, {}
        for label, n in sizes.items():
            own = streams[label].child("task").child(first)
            draws[label] = split_draws(own, of_tasks[label][first // span], n[first : first + span])
        return lambda k: {
            label: partial(reduce, Share(streams[label].child(k), draws[label][k - first]))
            for label, reduce in reducers.items()
        }

    return passes.fold(for_task, merge, span)


def split_draws(stream: Stream, draws: Indices, sizes: Indices) -> Indices:
    """How many of each resample's draws fall in each part: (parts, resamples)."""
    shares, filled = np.zeros((sizes.size, draws.size), np.int64), np.flatnonzero(sizes)
    if filled.size:
        shares[filled] = stream.generator().multinomial(draws, sizes[filled] / sizes.sum()).T
    return shares
