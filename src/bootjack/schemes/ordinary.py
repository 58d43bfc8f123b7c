"""The ordinary bootstrap: units drawn with replacement, in the cheapest form that will do."""

from dataclasses import dataclass, replace

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import StrataError
from bootjack.core.lazy import lazy
from bootjack.core.messages import number
from bootjack.core.random.continuous import gamma_table
from bootjack.core.random.discrete import FEWEST_PLACES
from bootjack.core.random.words import Stream, indices, uniforms
from bootjack.core.resamples import Cost, Demand, Inner, Resamples, ranks_around
from bootjack.core.sample import Sample
from bootjack.inference.rules import Case, Rule
from bootjack.schemes.counts import TILE, BlockedCounts, StratifiedCounts
from bootjack.schemes.frequencies import MultinomialCounts
from bootjack.schemes.rows import ListedRows, RepeatedRows, draw_within
from bootjack.schemes.scheme import NO_REFUSALS, Population, Scheme, register


@register("ordinary", "rows", "none", for_models=True)
@dataclass(frozen=True)
class Ordinary(Scheme):
    """Draw rows, or clusters, with replacement and within any strata. It is ``scheme=None``."""

    rules = (
        Rule[Case]("a quantile", "order-statistic", lambda c: "order-statistic" in c.term.limits),
    )

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        design = sample.design
        if size:
            refuse_strata(sample, "Drawing another `size`")
        return Rows(sample, size or design.count, describe_units(sample))

    def account(self, population: Population) -> str:
        rescaled = (
            ", with bootjack's own rescaling of each stratum's variance (after Rao and Wu 1988)"
        )
        rescaled *= population.sample.design.strata_edges is not None
        return "bootstrap resamples (Efron 1979), " + drawing(population.sample) + rescaled


def drawing(sample: Sample, what: str = "drawn with replacement from") -> str:
    design = sample.design
    units = number(design.n_units) + " whole clusters" if design.is_clustered else "the rows"
    strata = " within " + number(len(design.edges) - 1) + " strata"
    strata += " (the positive and the negative class)" * design.strata_are_classes
    weights = ", keeping the rows' sampling weights" * (design.weights is not None)
    return f"{what} " + units + strata * (design.strata_edges is not None) + weights


def refuse_strata(sample: Sample, what: str) -> None:
    if sample.design.strata_edges is not None:
        raise StrataError(f"{what} would not keep the sizes of the strata. Use the defaults.")


def describe_units(sample: Sample) -> str:
    design, is_weighted = sample.design, sample.design.weights is not None
    units = number(design.n_units) + " clusters" if design.is_clustered else "rows"
    if design.strata_edges is not None:
        units += " within " + number(len(design.edges) - 1) + " strata"
    return units + ", weighted" * is_weighted


@dataclass(eq=False)
class Rows(Population):
    sample: Sample
    size: int
    description: str = "rows"

    repeats_rows = True
    refusals = NO_REFUSALS

    def __post_init__(self) -> None:
        if self.sample.design.strata_edges is None and self.sample.design.copies is None:
            self.cost = Cost(0.6)

    def ideal(self, rows: int) -> Resamples:
        n = self.sample.design.n_units
        every_unit = np.tile(np.arange(n, dtype=np.uint32), max(1, rows // n))
        return ListedRows(self.sample, 0, 1, every_unit.size, None, every_unit[None])

    def batch(self, demand: Demand) -> int:
        if demand.quantiles:
            return max(1, (1 << 14) // len(demand.quantiles))
        design, n = self.sample.design, self.sample.design.n_units
        if design.copies is not None:
            return 16 if demand.streams and n > TILE else max(1, (1 << 19) // max(n, 512))
        # The features or sorted values of a large sample should serve several resamples at once.
        if demand.skips_rows and self._is_blocked(demand):
            return max((1 << 22) // n, 64)
        is_counted = demand.sorted_by is not None or (design.is_plain and n > TILE)
        if is_counted and self._is_blocked(demand):
            return max((1 << 21) // n, min((1 << 26) // n, 8), 1)
        cells = max(self.size, n // 32 if demand.skips_rows else self.sample.n)
        # The few rows of four resamples are looked up in the time of one's.
        are_few = 8 * self.size <= n and (demand.skips_rows or design.is_plain)
        return max((1 << (19 if design.weights is not None else 20)) // cells, 4 if are_few else 1)

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        sample, design, size = self.sample, self.sample.design, self.size
        if design.copies is not None:
            return MultinomialCounts(sample, start, stop, size, None, stream)
        if design.strata_edges is not None:
            if self._is_blocked(demand):
                return StratifiedCounts(sample, start, stop, size, None, stream, demand.readers)
            return ListedRows(
                sample, start, stop, size, None, draw_within(stream, start, stop, design)
            )
        if demand.quantiles:
            ranks = ranks_around(demand.quantiles, size)
            return DrawnRanks(sample, start, stop, size, demand.sorted_by, stream, ranks)
        if self._is_blocked(demand):
            return BlockedCounts(
                sample, start, stop, size, demand.sorted_by, stream, demand.readers
            )
        drawn = indices(stream.key, start, stop, size, design.n_units)
        return ListedRows(sample, start, stop, size, demand.sorted_by, drawn)

    def _is_blocked(self, demand: Demand) -> bool:
        n = self.sample.design.n_units
        strata = self.sample.design.edges.size - 1
        fewest = FEWEST_PLACES * (1 if strata == 1 else 8 * strata)
        return n >= fewest and n // 4 <= self.size <= n and not demand.rows


@dataclass(eq=False)
class DrawnRanks(RepeatedRows):
    """The shortcut for quantiles: only the order statistics that are read are drawn.

    A resample is n uniform draws mapped to sorted rows, and the gaps between chosen uniform order
    statistics are normalised gamma draws. So a replicate costs the same at every n.
    """

    stream: Stream
    ranks: tuple[int, ...]
    """Rising, and counted from 0."""
    drawn_from: tuple[Indices, Indices] | None = None
    """At the second level: sorted places (parents, size), and each resample's parent."""

    def order_statistic(self, column: int, rank: int) -> Floats | None:
        if column != self.sorted_by or rank not in self.ranks:
            return None
        places = self._place(self._edges[1 + self.ranks.index(rank)])
        return self.sample.at_ranks(column, places)

    def places(self) -> Indices:
        return self.shuffled(self._parents, self.stream)

    @lazy
    def _parents(self) -> Indices:
        # Given the order statistics drawn, the other draws are uniform in the gaps between them.
        draws = uniforms(self.stream.child("gaps").key, self.start, self.stop, self.size)
        gaps, edges = np.split(draws, self.ranks, axis=1), self._edges[..., None]
        for gap, low, high in zip(gaps, edges[:-1], edges[1:], strict=True):
            gap *= high - low
            np.minimum(np.add(gap, low, out=gap), high, out=gap)
        draws[:, self.ranks] = self._edges[1:-1].T
        places = self._place(draws.T).T.astype(np.uint32)
        places.sort()
        return places

    def nested(self, inner: Inner) -> Resamples:
        parents = inner.parents(self)
        return replace(
            self,
            start=inner.start,
            stop=inner.stop,
            stream=inner.stream,
            drawn_from=(self._parents, parents),
        )

    @lazy
    def _edges(self) -> Floats:
        """0, the uniform order statistic of each rank, and 1."""
        shapes = np.diff(np.array([-1, *self.ranks, self.size], np.float64))
        edges = np.zeros((shapes.size + 1, self.count))
        for k, gap in enumerate(gamma_table(self.stream, self.start, self.stop, shapes)):
            np.add(edges[k], gap, out=edges[k + 1])
        edges *= 1.0 / edges[-1]
        return edges

    def _place(self, draws: Floats) -> Indices:
        """The resamples lie along the last axis."""
        places = np.multiply(
            draws, self.sample.n, out=np.empty_like(draws, np.intp), casting="unsafe"
        )
        np.minimum(places, self.sample.n - 1, out=places)
        return places if self.drawn_from is None else self.drawn_from[0][self.drawn_from[1], places]
