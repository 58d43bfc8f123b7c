"""Resamples that repeat rows of the sample, and the conversions between their forms."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootjack.arrays import Indices, Weights
from bootjack.contracts import Inner, Resamples
from bootjack.jit import kernel
from bootjack.lazy import lazy
from bootjack.random.stream import Stream
from bootjack.random.words import indices, uniforms


@dataclass(eq=False)
class Weighting(Resamples):
    """Draws are made over places: the rows, or their ranks in the column `sorted_by`.

    Drawing ranks is as good as drawing rows, and spares order statistics a shuffle of the weights.
    """

    sorted_by: int | None

    @lazy
    @abstractmethod
    def counts(self) -> Weights:
        """The weight of each place."""

    def weights(self, sorted_by: int | None = None) -> Weights:
        if sorted_by == self.sorted_by:
            return self.counts
        by_row = self.counts
        if self.sorted_by is not None:
            by_row = np.empty_like(self.counts)
            by_row[:, self.sample.order(self.sorted_by)] = self.counts
        if sorted_by is None:
            return by_row
        by_rank = np.empty_like(by_row)
        _reorder(by_row, self.sample.order(sorted_by), by_rank)
        return by_rank


class RepeatedRows(Weighting):
    @abstractmethod
    def places(self) -> Indices:
        """The places drawn, in random order."""

    @lazy
    def counts(self) -> Weights:
        # A byte is enough unless resamples outgrow the sample: 256 draws of one row are less
        # likely than 1e-500.
        dtype = np.uint8 if self.size <= self.sample.n else np.float64
        counts = np.zeros((self.count, self.sample.n), dtype)
        _count(self.places(), counts)
        return counts

    def rows(self) -> Indices:
        if self.sorted_by is None:
            return self.places()
        return self.sample.order(self.sorted_by)[self.places()]

    def arguments(self) -> Iterator[list[Any]]:
        return map(self.sample.take, self.rows())

    def stacked(self) -> list["np.ndarray[Any, Any]"]:
        rows = self.rows()
        return [_gather(argument.as_array(), rows) for argument in self.sample.arguments]

    def nested(self, inner: Inner) -> Resamples:
        drawn = indices(inner.stream.key, inner.start, inner.stop, self.size, self.size)
        places = np.empty(drawn.shape, self._parents.dtype)
        _look_up(self._parents, drawn, inner.start - self.start * inner.each, inner.each, places)
        return ListedRows(self.sample, inner.start, inner.stop, self.size, self.sorted_by, places)

    @lazy
    def _parents(self) -> Indices:
        return self.places()

    def shuffled(self, places: Indices, stream: Stream) -> Indices:
        keys = uniforms(stream.child("shuffle").key, self.start, self.stop, self.size)
        return np.take_along_axis(places, np.argsort(keys, axis=1), axis=1).astype(np.uint32)


@dataclass(eq=False)
class ListedRows(RepeatedRows):
    """Resamples held as lists of places."""

    drawn: Indices

    def places(self) -> Indices:
        return self.drawn


def _gather(array: Any, rows: Indices) -> Any:
    if array.ndim > 1 or array.dtype.kind not in "iuf" or array.itemsize != 8:
        return array.take(rows, axis=0)
    # Twice as fast as NumPy, which first widens the indices and then checks each.
    out = np.empty(rows.shape, array.dtype)
    _gather_words(array.view(np.uint64), rows.reshape(-1), out.view(np.uint64).reshape(-1))
    return out


@kernel
def _gather_words(source: Indices, rows: Indices, out: Indices) -> None:
    for i in range(rows.size):
        out[i] = source[rows[i]]


@kernel
def _count(places: Indices, counts: Weights) -> None:
    for resample in range(places.shape[0]):
        for draw in range(places.shape[1]):
            counts[resample, places[resample, draw]] += 1


@kernel
def _reorder(weights: Weights, order: Indices, out: Weights) -> None:
    for resample in range(weights.shape[0]):
        for rank in range(order.size):
            out[resample, rank] = weights[resample, order[rank]]


@kernel
def _look_up(parents: Indices, drawn: Indices, first: int, each: int, out: Indices) -> None:
    for resample in range(drawn.shape[0]):
        parent = np.uint64((first + resample) // each)
        for draw in range(drawn.shape[1]):
            out[resample, draw] = parents[parent, drawn[resample, draw]]
