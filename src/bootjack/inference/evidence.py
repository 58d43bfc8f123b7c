"""All that an interval may know about one term."""

import math
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Protocol

import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.contracts import Estimator, Population
from bootjack.design import Design
from bootjack.inference.jackknife import Jackknife
from bootjack.inference.null_tests import NullTests
from bootjack.inference.replicates import Replicates, describe
from bootjack.inference.scales import SCALES
from bootjack.inference.tails import Side, Tails
from bootjack.lazy import lazy
from bootjack.random.stream import Stream


@dataclass(frozen=True)
class InnerRanks:
    """Of the `each` resamples of a resample, how many fall on each side of the centre."""

    below: Floats
    above: Floats
    each: int


class Source(Protocol):
    """Supplies an estimator's evidence. All but the replicates is computed when first read."""

    @property
    def estimator(self) -> Estimator: ...
    @property
    def degrees(self) -> Floats: ...
    @property
    def design(self) -> Design: ...
    @property
    def population(self) -> Population: ...
    @property
    def replicates(self) -> Floats: ...
    @property
    def tails(self) -> list[Replicates]: ...
    @property
    def centres(self) -> Floats: ...
    @property
    def jackknife(self) -> list[Jackknife]: ...
    @property
    def formula_error(self) -> Floats | None: ...
    @property
    def inner_ranks(self) -> InnerRanks: ...
    @property
    def under_null(self) -> Floats: ...
    def standard_errors(self) -> tuple[Floats | None, Floats]: ...


@dataclass(frozen=True)
class Pivots:
    """Studentized replicates on the term's scale, and the estimate's standard error there."""

    tails: Tails
    standard_error: float
    degenerate: int
    """Resamples whose own standard error was zero."""


@dataclass(eq=False)
class Evidence:
    source: Source
    index: int
    """Of the term, among those of its estimator."""
    picks: Indices | None = None
    """The resamples to use, if not all."""
    shuffle: str | None = None
    """Names a random order, for a term that shares its draws with terms it is independent of."""

    def __post_init__(self) -> None:
        self._is_thin = False
        self.term = self.source.estimator.terms[self.index]
        self.estimate: float = self.source.estimator.estimate.item(self.index)

    @property
    def n(self) -> int:
        """Independent units in the smallest sample."""
        return self.source.design.count

    @property
    def degrees(self) -> float:
        return float(self.source.degrees[self.index])

    @property
    def narrowness(self) -> float:
        """What undoes the bootstrap's divisor n. Stratified draws have done that already."""
        is_stratified = self.source.design.strata_edges is not None
        return 1.0 if is_stratified else math.sqrt(self.n / (self.n - 1))

    def _first(self, line: Floats) -> Floats:
        """The chosen resamples, of a line that may cover only the first ones."""
        return line if self.picks is None else line[self.picks[self.picks < line.size]]

    def resampled(self, picks: Indices) -> "Evidence":
        return Evidence(self.source, self.index, picks, self.shuffle)

    def thin(self) -> None:
        """From now on, keep only excerpts of what has been sorted."""
        self._is_thin = True
        self.tails.thin(
            partial(_sorted_replicates, self.source.replicates, self.index, self.centre)
        )

    def _tails_of(self, values: Floats, attribute: str) -> Tails:
        tails = Tails(values)
        if self._is_thin:
            tails.thin(partial(_sorted_afresh, self.source, self.index, attribute))
        return tails

    @lazy
    def centre(self) -> float:
        """The term's value in the population that was resampled, which replicates estimate."""
        return float(self.source.centres[self.index])

    @np.errstate(all="ignore")
    def stepped(self, distance: float) -> float:
        """The estimate plus a distance that is taken on the term's scale, where there is one."""
        scale = SCALES[self.term.scale]
        scaled = scale.error(np.float64(self.estimate), distance)
        if not math.isfinite(scaled):
            return self.estimate + distance
        return float(scale.step(self.estimate, scaled))

    def moved_to_estimate(self, replicate: float) -> float:
        """The value that is to the estimate as a replicate is to the centre."""
        if self.centre == self.estimate or not math.isfinite(replicate):
            return replicate
        scale = SCALES[self.term.scale]
        with np.errstate(all="ignore"):
            shift = scale.forward(self.estimate) - scale.forward(self.centre)
            return float(scale.step(replicate, shift)) if np.isfinite(shift) else replicate

    @lazy
    def replicates(self) -> Floats:
        return self._first(self.source.replicates[self.index])

    def paired_replicates(self) -> Floats:
        """In the order in which they go with the other terms'."""
        if self.shuffle is None:
            return self.replicates
        return Stream(self.shuffle).generator().permutation(self.replicates)

    @lazy
    def tails(self) -> Replicates:
        if self.picks is None:
            return self.source.tails[self.index]
        return describe(self.replicates[None], np.array([self.centre]))[0]

    @property
    def bias(self) -> float:
        return self.tails.bias

    @property
    def standard_error(self) -> float:
        return self.tails.standard_error

    @property
    def is_outside(self) -> bool:
        """Whether the resamples hardly ever reach an estimate that is their population's value."""
        return not 0.002 < self.tails.share_below < 0.998 and self.centre == self.estimate

    @property
    def jackknife(self) -> Jackknife:
        return self.source.jackknife[self.index]

    @lazy
    def plain_error(self) -> float:
        """The standard error for Student's t.

        Formulas are too small where a few units weigh much, and the jackknife is not.
        """
        formula = self.source.formula_error
        if formula is not None and (self.source.design.is_simple or self.term.robust):
            return float(formula[self.index])
        if not self.term.robust and self.jackknife.standard_error > 0:
            # A series' few stretches can look alike by chance, depending on where they are cut.
            is_series = self.source.design.is_series
            other = (
                self.standard_error if formula is None or is_series else float(formula[self.index])
            )
            return max(self.jackknife.standard_error, other)
        return self.standard_error * self.narrowness

    @lazy
    def pivots(self) -> Pivots:
        of_estimate, of_replicates = self.source.standard_errors()
        error = self.standard_error if of_estimate is None else float(of_estimate[self.index])
        errors = self._first(of_replicates[self.index])
        values = self._first(self.source.replicates[self.index, : of_replicates.shape[1]])
        scale = SCALES[self.term.scale]
        with np.errstate(all="ignore"):
            gaps = values - self.centre
            pivots = scale.forward(values) - scale.forward(self.centre)
            pivots /= scale.error(values, errors)
            # A resample of one repeated value has no standard error. It gets the one that it
            # would have if a single row were a standard deviation away, so limits stay finite.
            degenerate = (errors <= self.tails.tolerance).nonzero()[0]
            if degenerate.size:
                pivots[degenerate] = gaps[degenerate] * math.sqrt(self.n) / error
            pivots[np.abs(gaps) <= self.tails.tolerance] = 0.0
            if self.tails.n_infinite:
                pivots = np.where(np.isinf(values), values, pivots)
            on_scale = float(scale.error(np.float64(self.estimate), error))
        tails = self._tails_of(pivots, "pivots.tails")
        return Pivots(tails, on_scale, degenerate.size)

    @lazy
    def pivot_sizes(self) -> Tails:
        return self._tails_of(np.abs(self.pivots.tails.ordered), "pivot_sizes")

    @lazy
    def null_tests(self) -> NullTests:
        return NullTests(np.array([self._first(a) for a in self.source.under_null[:, self.index]]))

    @lazy
    def inner_shares(self) -> dict[Side, Tails]:
        """For each side, the share of every resample's own resamples beyond the centre."""
        ranks = self.source.inner_ranks
        # A count of k stands for anywhere from k to k + 1 in each + 1 parts.
        within = (np.arange(ranks.below.shape[1]) * 0.6180339887498949 + 0.5) % 1.0
        counts: dict[Side, Floats] = {-1: ranks.below, 1: ranks.above}
        return {
            side: Tails(self._first(count[self.index] + within) / (ranks.each + 1))
            for side, count in counts.items()
        }

    def bound(self, limit: float) -> float:
        """The limit, brought back inside the range that the term can take."""
        low, high = self.term.bounds
        lowest, highest = self.tails.lowest, self.tails.highest
        # A function is asked about its range only if a limit leaves one that it might have.
        leaves_one = limit < 0 <= lowest or (highest <= 1 and lowest >= -1 and abs(limit) > 1)
        if leaves_one and math.isfinite(limit):
            seeming = self._hidden_bounds
            if seeming[0] <= lowest and highest <= seeming[1]:
                low, high = seeming
        return low if limit < low else high if limit > high else limit

    @lazy
    def _hidden_bounds(self) -> tuple[float, float]:
        return self.source.estimator.hidden_bounds(self.index)


def _sorted_replicates(lines: Floats, index: int, centre: float) -> Floats:
    return describe(lines[index : index + 1], np.array([centre]))[0].ordered


def _sorted_afresh(source: Source, index: int, attribute: str) -> Floats:
    tails: Tails = attrgetter(attribute)(Evidence(source, index))
    return tails.ordered
