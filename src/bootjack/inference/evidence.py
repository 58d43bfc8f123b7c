"""All that an interval may know about one term: plain numbers, which the engine collects."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.design import Design
from bootjack.core.jit import kernel
from bootjack.core.lazy import lazy
from bootjack.core.random.words import Stream
from bootjack.inference.jackknife import Jackknife
from bootjack.inference.replicates import Replicates, Side, Tails, describe
from bootjack.inference.terms import SCALES, Need, ScaleName, Term

_FARTHEST = 2.0**14


@dataclass(eq=False)
class NullTests:
    ratios: Floats
    """With the null d standard errors below the estimate, t = (a + b d) / sqrt(c + 2 e d + f d^2).
    These are the rows a, b, c, e and f."""
    _counts: dict[float, int] = field(default_factory=dict)
    _distances: dict[tuple[int, float], float] = field(default_factory=dict)

    def critical_distance(self, alpha: float, sign: float) -> float:
        """How far the null can go to one side before it is rejected."""
        key = math.floor(alpha * (1.0 + 1e-9) * (len(self.ratios[0]) + 1)), sign
        if key not in self._distances:
            self._distances[key] = self._search(*key)
        return self._distances[key]

    def _search(self, fewest: int, sign: float) -> float:
        """A null is kept if at least the `fewest` resamples are as far out as the sample.

        The search always halves at the same places, so intervals nest and the tests are reused.
        """
        inside, outside = 0.0, 2.0
        while self._beyond(sign * outside) >= fewest:
            inside, outside = outside, 2.0 * outside
            if outside > _FARTHEST:
                return math.inf
        for _ in range(20):
            middle = 0.5 * (inside + outside)
            is_kept = self._beyond(sign * middle) >= fewest
            inside, outside = (middle, outside) if is_kept else (inside, middle)
        return outside

    def _beyond(self, distance: float) -> int:
        if distance not in self._counts:
            self._counts[distance] = _count_beyond(self.ratios, distance)
        return self._counts[distance]


@kernel
def _count_beyond(ratios: Floats, d: float) -> int:
    """The resamples whose t is as large as the sample's, which is d. A tie counts."""
    count = 0
    for r in range(ratios.shape[1]):
        top = ratios[0, r] + ratios[1, r] * d
        bottom = ratios[2, r] + (2.0 * ratios[3, r] + ratios[4, r] * d) * d
        count += int(not top * top < d * d * bottom * (1.0 - 1e-9))
    return count


@dataclass(frozen=True)
class InnerRanks:
    """Of the `each` resamples of a resample, how many fall on each side of the centre."""

    below: Floats
    above: Floats
    each: int


@dataclass(frozen=True)
class StandardErrors:
    of_estimate: float | None
    """None if the bootstrap's own is meant."""
    of_replicates: Floats
    """It may cover only the first resamples."""


@dataclass(eq=False)
class Evidence:
    design: Design
    """That of the smallest sample."""
    term: Term
    estimate: float
    centre: float
    """The term's value in the population that was resampled, which replicates estimate."""
    all_replicates: Floats
    tails: Replicates
    refused: Collection[Need] = ()
    """What is not valid under the scheme."""
    picks: Indices | None = None
    """The resamples to use, if not all."""
    shuffle: str | None = None
    """Names a random order, for a term that shares its draws with terms it is independent of."""
    is_thin: bool = False

    # Each of these is there once the `Need` of a like name has been collected.
    degrees: float = field(init=False)
    formula_error: float | None = field(init=False)
    jackknife: Jackknife = field(init=False)
    standard_errors: StandardErrors = field(init=False)
    inner_ranks: InnerRanks = field(init=False)
    null_ratios: Floats = field(init=False)

    @property
    def n(self) -> int:
        """Independent units in the smallest sample."""
        return self.design.count

    @property
    def narrowness(self) -> float:
        """What undoes the bootstrap's divisor n. Stratified draws have done that already."""
        is_stratified = self.design.strata_edges is not None
        return 1.0 if is_stratified else math.sqrt(self.n / (self.n - 1))

    def _first(self, values: Floats) -> Floats:
        """Those of the chosen resamples. The values may cover only the first resamples."""
        if (picks := self.picks) is None:
            return values
        is_short = values.size < self.all_replicates.size
        return values.take(picks.compress(picks < values.size) if is_short else picks)

    def _copy(self, **changes: Any) -> "Evidence":
        """With what has been collected, and without what has been worked out from that."""
        other = object.__new__(Evidence)
        vars(other).update({k: v for k, v in vars(self).items() if k in _FIELDS}, **changes)
        return other

    def resampled(self, picks: Indices) -> "Evidence":
        tails = _described(self.all_replicates.take(picks), self.centre)
        return self._copy(picks=picks, tails=tails, is_thin=False)

    def whole(self) -> "Evidence":
        """For a search among the tails, which would sort again for each excerpt."""
        if not self.is_thin:
            return self
        return self._copy(tails=_described(self.all_replicates, self.centre), is_thin=False)

    def thin(self) -> None:
        """From now on, keep only excerpts of what has been sorted.

        They must not refer back to this, or the replicates would wait for the garbage collector.
        """
        self.is_thin = True
        self.tails.thin(partial(_described, self.all_replicates, self.centre))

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
        return self._first(self.all_replicates)

    def paired_replicates(self) -> Floats:
        """In the order in which they go with the other terms'."""
        if self.shuffle is None:
            return self.replicates
        return Stream(self.shuffle).generator().permutation(self.replicates)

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

    @lazy
    def plain_error(self) -> float:
        """The standard error for Student's t.

        Formulas are too small where a few units weigh much, and the jackknife is not.
        """
        formula = self.formula_error
        if formula is not None and (
            self.design.is_simple or self.term.robust or self.design.crossed
        ):
            return formula
        if not self.term.robust and self.jackknife.standard_error > 0:
            # A series' few stretches can look alike by chance, depending on where they are cut.
            other = self.standard_error if formula is None or self.design.is_series else formula
            return max(self.jackknife.standard_error, other)
        return self.standard_error * self.narrowness

    @property
    def own_error(self) -> float:
        """The estimate's standard error, found as those of the replicates are."""
        error = self.standard_errors.of_estimate
        return self.standard_error if error is None else error

    def studentizable(self) -> tuple[Floats, Floats]:
        """The replicates whose standard errors were sought, and those errors."""
        errors = self.standard_errors.of_replicates
        return self._first(self.all_replicates[: errors.size]), self._first(errors)

    @lazy
    def _pivots(self) -> dict[tuple[ScaleName, float, bool], Tails]:
        return {}

    def pivots(self, scale: ScaleName, floor: float = 0.0, unsigned: bool = False) -> Tails:
        """Studentized replicates. No standard error is less than `floor` times the bootstrap's."""
        key = scale, floor, unsigned
        if key not in self._pivots:
            self._pivots[key] = self._studentized(*key)
            if self.is_thin:
                self._pivots[key].thin(partial(self._copy()._studentized, *key))
        return self._pivots[key]

    @np.errstate(all="ignore")
    def _studentized(self, scale_name: ScaleName, floor: float, unsigned: bool) -> Tails:
        scale = SCALES[scale_name]
        values, errors = self.studentizable()
        gaps = scale.forward(values) - scale.forward(self.centre)
        scaled = scale.error(values, errors)
        if floor:
            least = floor * scale.error(np.float64(self.estimate), self.standard_error)
            pivots: Floats = gaps / np.maximum(scaled, least)
        else:
            pivots, plain = gaps / scaled, values - self.centre
            # A resample of one repeated value has no standard error. It gets the one that it
            # would have if a single row were a standard deviation away, so limits stay finite.
            degenerate = (errors <= self.tails.tolerance).nonzero()[0]
            pivots[degenerate] = plain[degenerate] * math.sqrt(self.n) / self.own_error
            pivots[np.abs(plain) <= self.tails.tolerance] = 0.0
        if self.tails.n_infinite:
            pivots = np.where(np.isinf(values), values, pivots)
        return Tails(np.abs(pivots) if unsigned else pivots)

    @lazy
    def null_tests(self) -> NullTests:
        return NullTests(np.array([self._first(a) for a in self.null_ratios]))

    @lazy
    def inner_shares(self) -> dict[Side, Tails]:
        """For each side, the share of every resample's own resamples beyond the centre."""
        ranks = self.inner_ranks
        # A count of k stands for anywhere from k to k + 1 in each + 1 parts.
        within = (np.arange(ranks.below.size) * 0.6180339887498949 + 0.5) % 1.0
        counts: dict[Side, Floats] = {-1: ranks.below, 1: ranks.above}
        return {
            side: Tails(self._first(count + within) / (ranks.each + 1))
            for side, count in counts.items()
        }

    def bound(self, limit: float) -> float:
        """The limit, brought back inside the range that the term can take."""
        low, high = self.term.bounds
        return low if limit < low else high if limit > high else limit


_FIELDS = frozenset(field.name for field in fields(Evidence))


def _described(replicates: Floats, centre: float) -> Replicates:
    return describe(replicates[None], np.array([centre]))[0]
