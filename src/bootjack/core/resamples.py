"""The forms in which schemes hand resamples to statistics, and how statistics ask for one.

A batch of resamples is either weights on the sample's rows or new values. Each form has one or two
members that a scheme must supply. The others are shortcuts, which fall back on those.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.jit import kernel
from bootjack.core.random.words import Stream
from bootjack.core.sample import Sample


@dataclass(frozen=True)
class Demand:
    """What estimators read from a resample, so that a scheme can draw no more than that."""

    rows: bool = False
    """The rows in the order drawn."""
    sorted_by: int | None = None
    """The one column by which all readers want the weights sorted."""
    quantiles: frozenset[float] = frozenset()
    """Given if nothing is read but these quantiles of that column."""
    units_only: bool = False
    """Whether the weights of the units are enough, without those of their rows."""
    streams: bool = False
    """Whether each resample can be read in `tiles` or `pieces`, and so need never be whole."""
    readers: int = 1
    total: int = 0
    """How many resamples the whole run has."""

    @property
    def skips_rows(self) -> bool:
        """Whether no weight is spread from its unit to all its rows."""
        return self.units_only or self.streams

    def __or__(self, other: "Demand") -> "Demand":
        is_sorted = self.sorted_by == other.sorted_by
        has_quantiles = is_sorted and self.quantiles and other.quantiles
        return Demand(
            self.rows or other.rows,
            self.sorted_by if is_sorted else None,
            self.quantiles | other.quantiles if has_quantiles else frozenset(),
            self.units_only and other.units_only,
            self.streams and other.streams,
            self.readers + other.readers,
        )


@dataclass(eq=False)
class Draws(ABC):
    """Resamples `start` to `stop` of one sample. Each array is worked out when it is asked for."""

    sample: Sample
    start: int
    stop: int
    size: int
    """Units drawn for each resample, which is also the sum of their weights."""
    stands_for: int | None = field(default=None, kw_only=True)
    """The size of the sample that they mimic, if that is not `sample`."""
    sums: dict[object, Floats] = field(default_factory=dict, init=False, repr=False)
    """Those that one pass found for several statistics, by what they are sums of."""

    @property
    def count(self) -> int:
        return self.stop - self.start

    @property
    def inflation(self) -> float:
        """How many times larger the sample is."""
        return (self.stands_for or self.sample.design.count) / self.size

    def part(self, sample: Sample, first_column: int) -> Any:
        """The same resamples of some of the sample's columns."""
        part = copy.copy(self)
        part.sample = sample
        return part

    def nested(self, inner: "Inner") -> "Resamples":
        """Never asked of a population that has "ranks" among its refusals."""
        raise NotImplementedError


class AsData(Draws):
    """Resamples that can be handed to a function."""

    @abstractmethod
    def arguments(self) -> Iterator[list[Any]]:
        """Each resample as fresh objects of the types that the user passed."""

    def in_any_order(self) -> "AsData":
        """The same resamples, whose rows need not be shuffled."""
        return self

    def stacked(self) -> list["np.ndarray[Any, Any]"]:
        """Each array that the user passed, with the resamples along a new first axis.

        Clusters cannot be stacked, since their resamples differ in length.
        """
        return [np.array(arrays) for arrays in zip(*self.arguments(), strict=True)]


class AsWeights(Draws):
    @abstractmethod
    def weights(self, sorted_by: int | None = None) -> Weights:
        """(resamples, rows), sampling weights included: as in the sample, or sorted by a column."""

    def unit_weights(self) -> Weights:
        """(resamples, units), without sampling weights."""
        return self.weights()

    def row_counts(self) -> Any:
        """The rows in each resample: one number, or an array if clusters make it vary."""
        return self.size

    def tiles(self) -> Iterator[Weights]:
        """The units' weights in consecutive pieces, whose edges do not depend on `count`."""
        yield self.unit_weights()

    def listed_units(self) -> Indices | None:
        """(resamples, size): the units drawn, if that is how they are held."""
        return None

    def is_sorted_by(self, column: int) -> bool:
        """Whether the draws were made over that column's ranks."""
        return False

    def order_statistic(self, column: int, rank: int) -> Floats | None:
        """The value of this rank in each resample, if it is known without the weights."""
        return None


class AsRows(AsWeights, AsData):
    """Weights that are whole numbers, so that they are copies of rows."""

    @abstractmethod
    def rows(self) -> Iterator[tuple[Indices, Indices | None]]:
        """For each resample, its rows as drawn, and a new id for each drawn copy of a cluster."""

    def arguments(self) -> Iterator[list[Any]]:
        return (self.sample.take(rows, new_ids) for rows, new_ids in self.rows())


class AsRuns(AsRows):
    """Runs of consecutive rows of a series."""

    @abstractmethod
    def stretch_sums(self, running: Floats, edges: Indices) -> Floats:
        """From running sums (sums, rows + 1), those between edges: (sums, resamples, stretches)."""


class AsValues(AsData):
    @abstractmethod
    def values(self) -> Floats:
        """(columns, resamples, rows)."""

    def pieces(self) -> Iterator[Floats]:
        """The values, some rows at a time. The first piece is a fair sample of them all."""
        yield self.values()

    def sorted_values(self, column: int) -> Floats:
        """(resamples, rows)."""
        return np.sort(self.values()[column])

    def part(self, sample: Sample, first_column: int) -> "AsValues":
        columns = self.values()[first_column : first_column + len(sample.names)]
        return GivenValues(sample, self.start, self.stop, self.size, columns)

    def arguments(self) -> Iterator[list[Any]]:
        values = self.values()
        return (self.sample.rebuild(list(values[:, k])) for k in range(self.count))

    def stacked(self) -> list["np.ndarray[Any, Any]"]:
        stacks, first, values = [], 0, self.values()
        for argument in self.sample.arguments:
            columns = values[first : first + len(argument.names)]
            shape = (self.count, self.size, *np.shape(argument.as_array())[1:])  # type: ignore[arg-type]
            stacks.append(np.moveaxis(columns, 0, -1).copy().reshape(shape))
            first += len(argument.names)
        return stacks


@dataclass(eq=False)
class GivenValues(AsValues):
    drawn: Floats

    def values(self) -> Floats:
        return self.drawn


Resamples: TypeAlias = AsWeights | AsValues


@dataclass(frozen=True)
class Inner:
    """Second-level resamples `start` to `stop`. Number k is drawn from resample k // each."""

    stream: Stream
    each: int
    start: int
    stop: int
    shared_noise: bool = False
    """Whether every resample's own resamples come from the same random numbers."""

    def parents(self, outer: Draws) -> Indices:
        """For each, the place in `outer` of the resample that it is drawn from."""
        return np.arange(self.start, self.stop) // self.each - outer.start


def gather(array: Any, rows: Indices) -> Any:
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


def ranks_around(quantiles: Iterable[float], n: int) -> tuple[int, ...]:
    """The ranks, counted from 0 and rising, that quantiles of n values lie on or between."""
    places = [(n - 1) * p for p in quantiles]
    return tuple(sorted({*map(math.floor, places), *map(math.ceil, places)}))


@dataclass(frozen=True)
class Cost:
    """What the plan needs to know of a population or an estimator, to size and share its work."""

    per_row: float = 5.0
    """Roughly, in nanoseconds. For an estimator, 0 if the draw outweighs it."""
    batch: int = 1 << 20
    """The most resamples to take at once."""
    is_batched: bool = True
    """Whether one call serves many resamples."""
    runs_user_code: bool = False
    most_rows: int = 1 << 22
    """The largest ideal resample that it can afford."""
    most_rows_to_nest: int = 1000
    """The largest sample for which it can afford a second level of resampling by default."""
    is_library_fit: bool = False
    """Whether each call is another library's fit. Workers are slow to import that library, and a
    jackknife of many units takes too long to be worth a finding."""

    def __add__(self, other: "Cost") -> "Cost":
        """Of doing both."""
        return Cost(
            self.per_row + other.per_row,
            min(self.batch, other.batch),
            self.is_batched and other.is_batched,
            self.runs_user_code or other.runs_user_code,
            min(self.most_rows, other.most_rows),
            min(self.most_rows_to_nest, other.most_rows_to_nest),
            self.is_library_fit or other.is_library_fit,
        )
