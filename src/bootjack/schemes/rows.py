"""Resamples that weight or repeat the sample's units, and the conversions between their forms."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.jit import helper, kernel
from bootjack.core.lazy import lazy
from bootjack.core.random.words import Stream, Word, fill_below, indices, uniforms, word
from bootjack.core.resamples import AsRows, AsWeights, Inner, Resamples, gather


@dataclass(eq=False)
class Weighting(AsWeights):
    """Draws are made over places: the units, or the rows' ranks in the column `sorted_by`.

    Drawing ranks is as good as drawing rows, and spares order statistics a shuffle of the weights.
    """

    sorted_by: int | None

    @lazy
    @abstractmethod
    def counts(self) -> Weights:
        """(resamples, places): the weight of each."""

    def is_sorted_by(self, column: int) -> bool:
        return column == self.sorted_by

    def unit_weights(self) -> Weights:
        if self.sorted_by is None:
            return self.counts
        by_row = np.empty_like(self.counts)
        by_row[:, self.sample.order(self.sorted_by)] = self.counts
        return by_row

    def weights(self, sorted_by: int | None = None) -> Weights:
        if self.sorted_by is not None and sorted_by == self.sorted_by:
            return self.counts
        weights = self.unit_weights()
        if (units := self.sample.units_in_order(sorted_by)) is not None:
            weights = spread(weights, units)
        if self.sample.design.weights is None:
            return weights
        scaled: Weights = weights * self.sample.weights_in_order(sorted_by)
        return scaled

    def row_counts(self) -> Any:
        if not self.sample.design.is_clustered:
            return self.size
        return np.rint((self.unit_weights() * self.sample.design.unit_sizes).sum(axis=1))


@dataclass(eq=False)
class GivenCounts(Weighting):
    given: Weights

    @lazy
    def counts(self) -> Weights:
        return self.given


class RepeatedRows(Weighting, AsRows):
    @abstractmethod
    def places(self) -> Indices:
        """(resamples, size): the places drawn, in random order within each stratum."""

    @lazy
    def counts(self) -> Weights:
        return count_places(self.places(), self.sample.design.n_units)

    def units(self) -> Indices:
        if self.sorted_by is None:
            return self.places()
        return self.sample.order(self.sorted_by)[self.places()]

    def rows(self) -> Iterator[tuple[Indices, Indices | None]]:
        return map(self.sample.design.rows_of, self.units())

    def in_any_order(self) -> "ListedRows":
        place = self.sample, self.start, self.stop, self.size, self.sorted_by
        return ListedRows(*place, self._parents, stands_for=self.stands_for)

    def stacked(self) -> list["np.ndarray[Any, Any]"]:
        rows, _ = self.sample.design.rows_of(self.units())
        return [gather(argument.as_array(), rows) for argument in self.sample.arguments]

    def nested(self, inner: Inner) -> Resamples:
        design = self.sample.design
        if design.strata_edges is None:
            drawn = indices(inner.stream.key, inner.start, inner.stop, self.size, self.size)
        else:
            drawn = draw_within(inner.stream, inner.start, inner.stop, design)
        places = look_up(self._parents, drawn, inner.start - self.start * inner.each, inner.each)
        return ListedRows(self.sample, inner.start, inner.stop, self.size, self.sorted_by, places)

    @lazy
    def _parents(self) -> Indices:
        """The places drawn, in any order within each stratum."""
        return self.places()

    def shuffled(self, places: Indices, stream: Stream) -> Indices:
        keys = uniforms(stream.child("shuffle").key, self.start, self.stop, self.size)
        if self.sample.design.strata_edges is not None:
            keys += self.sample.design.stratum_of_units[0]
        order = np.argsort(keys, axis=1)
        del keys  # eight bytes a row
        return np.take_along_axis(places, order, axis=1).astype(np.uint32, copy=False)


@dataclass(eq=False)
class ListedRows(RepeatedRows):
    """Resamples held as lists of places."""

    drawn: Indices

    def places(self) -> Indices:
        return self.drawn

    def listed_units(self) -> Indices | None:
        return self.drawn if self.sorted_by is None else None


def no_counts(resamples: int, size: int, n: int) -> Weights:
    # A byte is enough unless resamples outgrow the sample: 256 draws of one place are less likely
    # than 1e-500.
    return np.zeros((resamples, n), np.uint8 if size <= n else np.float64)


def count_places(places: Indices, n: int) -> Weights:
    counts = no_counts(len(places), places.shape[1], n)
    add_counts(places, counts)
    return counts


def side_by_side(tiles: Iterable[Weights], width: int) -> Weights:
    """Joins arrays along their last axis, without holding them all first."""
    whole, first = None, 0
    for tile in tiles:
        if tile.shape[-1] == width:
            return tile
        whole = np.empty((*tile.shape[:-1], width), tile.dtype) if whole is None else whole
        whole[..., first : first + tile.shape[-1]] = tile
        first += tile.shape[-1]
    assert whole is not None
    return whole


def spread(weights: Weights, columns: Indices) -> Weights:
    out = np.empty((len(weights), columns.size), weights.dtype)
    _spread(weights, columns, out)
    return out


def look_up(parents: Indices, drawn: Indices, first: int, each: int) -> Indices:
    """Second-level draws as places in the sample. Row k draws from parent (first + k) // each."""
    places = np.empty(drawn.shape, parents.dtype)
    _look_up(parents, drawn, first, each, places)
    return places


@kernel
def add_counts(places: Indices, counts: Weights) -> None:
    for resample in range(places.shape[0]):
        for draw in range(places.shape[1]):
            counts[resample, places[resample, draw]] += 1


@kernel
def _spread(weights: Weights, columns: Indices, out: Weights) -> None:
    for resample in range(weights.shape[0]):
        for k in range(columns.size):
            out[resample, k] = weights[resample, columns[k]]


@kernel
def _look_up(parents: Indices, drawn: Indices, first: int, each: int, out: Indices) -> None:
    for resample in range(drawn.shape[0]):
        parent = np.uint64((first + resample) // each)
        for draw in range(drawn.shape[1]):
            out[resample, draw] = parents[parent, drawn[resample, draw]]


def draw_within(stream: Stream, start: int, stop: int, design: Design) -> Indices:
    """Draws within strata, with the variance that the design really has.

    Drawing k of k units gives only (k - 1) / k of the variance. Rao and Wu (1988) draw k - 1 and
    scale the weights up. Here one draw counts twice, with the probability that gives the same
    variance, so that a resample is still k whole units that any function can read.
    """
    units = np.empty((stop - start, design.n_units), np.uint32)
    chances = uniforms(stream.child("twice").key, start, stop, design.edges.size - 1)
    _draw(stream.key, start, design.edges, design.stratum_of_units, chances, units)
    return units


@helper
def counts_twice(uniform: Any, size: int) -> Any:
    return uniform * 2 * (size - 1) < size


@kernel
def _draw(
    key: Word, start: int, edges: Indices, strata: Indices, chances: Floats, units: Indices
) -> None:
    firsts, sizes, packed = strata[0], strata[1], np.empty(512, np.uint64)
    bits = packed.view(np.uint32)
    for resample in range(units.shape[0]):
        resample_key, drawn = word(key, start + resample), units[resample]
        for a in range(0, drawn.size, bits.size):
            b = a + bits.size
            fill_below(word(resample_key, a), firsts[a:b], sizes[a:b], packed, bits, drawn[a:b])
        for stratum in range(edges.size - 1):
            first, last = edges[stratum], edges[stratum + 1] - 1
            is_twice = counts_twice(chances[resample, stratum], last - first + 1)
            drawn[np.uint64(last)] = drawn[np.uint64(last - is_twice * (last - first))]
