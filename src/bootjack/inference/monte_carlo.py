"""How much an answer depends on the seed, from the known noise in all that it reads.

Another seed would put a binomial number of replicates beyond each value, and so move every quantile
along the sorted ones. Four independent normal variables describe that. The answer is found again
at eight points of those, which needs no formula for each method and no further sorting.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.lazy import lazy
from bootjack.inference.evidence import Evidence, NullTests
from bootjack.inference.replicates import Replicates, Side, Tails
from bootjack.inference.terms import ScaleName


class _Noise(NamedTuple):
    below: float
    """In the number of replicates below the middle one."""
    lower: float
    upper: float
    """In how far out those of each half lie."""
    other: float
    """In their spread, their failures, their share below the estimate, and a second level."""

    def excess(self, tail: float, side: int, total: int) -> float:
        """The further share that falls in a tail. Its variance is tail (1 - tail) / total."""
        if tail > 0.5:
            return -self.excess(max(1.0 - tail, 0.0), -side, total)
        own = math.sqrt(tail * (1.0 - 2.0 * tail)) * (self.upper if side > 0 else self.lower)
        return (own - side * tail * self.below) / math.sqrt(total)

    def moved(self, tail: float, side: int, total: int) -> float:
        """Where the quantile then lies. Its cube root is nearly normal (Wilson and Hilferty)."""
        tail = max(tail, first := 1.0 / (total + 1))
        return max(tail * (1.0 - self.excess(tail, side, total) / (3.0 * tail)) ** 3, first)


def _design() -> list[_Noise]:
    """Each variable takes all eight normal scores, with variance 1, and no two are correlated."""
    scores = np.array([0.1525, 0.4728, 0.8522, 1.4236])
    a, b, c, d = (scores / np.sqrt(np.mean(scores**2))).tolist()
    rows = (a, b, c, d), (-b, a, -d, c), (-c, d, a, -b), (-d, -c, b, a)
    return [_Noise(*(sign * z for z in row)) for row in rows for sign in (1, -1)]


_DESIGN = _design()


class _NoisyTails(Replicates):
    def __init__(self, tails: Tails, noise: _Noise) -> None:
        vars(self).update(vars(tails))
        self._noise = noise
        if failed := self.failed:
            more = round(noise.other * math.sqrt(failed * (1.0 - failed / self.total)))
            self.failed = max(failed + more, 0)
            self.total += self.failed - failed

    def cut(self, tail: float, side: Side) -> float:
        if self.failed and round(tail * (self.total + 1), 9) < self.failed + 1:
            return side * math.inf
        failed = self.failed / (self.total + 1)
        return super().cut(failed + self._noise.moved(tail - failed, side, self.total), side)

    def end(self, side: Side) -> float:
        return self.cut((self.failed + 1) / (self.total + 1), side)


@dataclass(eq=False)
class _Between(Tails):
    start: Tails
    stop: Tails
    share: float

    def cut(self, tail: float, side: Side) -> float:
        start, stop = self.start.cut(tail, side), self.stop.cut(tail, side)
        return start if math.isinf(start) else start + self.share * (stop - start)


@dataclass(eq=False)
class _NoisyTests(NullTests):
    noise: _Noise = _DESIGN[0]

    def critical_distance(self, alpha: float, sign: float) -> float:
        return super().critical_distance(self.noise.moved(alpha, 1, self.ratios.shape[1]), sign)


class _NoisyEvidence(Evidence):
    """As another seed might have left it."""

    def __init__(self, seen: Evidence, noise: _Noise) -> None:
        vars(self).update(vars(seen._copy()))
        self._seen, self._noise, self.tails = seen, noise, _NoisyTails(seen.tails, noise)
        # It lies near the middle, and so shares little else with the tail of its half.
        central = noise._replace(lower=noise.other, upper=noise.other)
        self.tails.share_below += central.excess(seen.tails.share_below, -1, seen.tails.total)

    @property
    def bias(self) -> float:
        tails = self._seen.tails
        return tails.bias - self._noise.below * tails.standard_error / math.sqrt(tails.total)

    @property
    def standard_error(self) -> float:
        tails, noise = self._seen.tails, self._noise
        if not tails.standard_error > 0:
            return tails.standard_error
        skewness, kurtosis = tails.shape
        own = math.sqrt(max(kurtosis - 1.0 - skewness**2, 0.0))
        change = own * noise.other - skewness * noise.below
        return tails.standard_error * math.exp(change / (2.0 * math.sqrt(tails.n_finite)))

    def pivots(self, scale: ScaleName, floor: float = 0.0, unsigned: bool = False) -> Tails:
        own = _NoisyTails(self._seen.pivots(scale, floor, unsigned), self._noise)
        if not (floor and self._seen.standard_error > 0):
            return own
        # The floor moves with the bootstrap's standard error.
        higher = _NoisyTails(self._seen.pivots(scale, 1.1 * floor, unsigned), self._noise)
        return _Between(own, higher, 10.0 * (self.standard_error / self._seen.standard_error - 1.0))

    @lazy
    def null_tests(self) -> NullTests:
        return _NoisyTests(**vars(self._seen.null_tests), noise=self._noise)

    @lazy
    def inner_shares(self) -> dict[Side, Tails]:
        noise = self._noise._replace(lower=self._noise.other)
        return {side: _NoisyTails(own, noise) for side, own in self._seen.inner_shares.items()}


def monte_carlo_error(
    evidence: Iterable[Evidence], answer: Callable[[int, Evidence], float | Sequence[float]]
) -> Floats:
    """The standard deviation over seeds of each number that `answer` gives for term k, with the
    terms along the last axis. It is 0 for a number that stays infinite."""
    each = enumerate(own.whole() for own in evidence)
    answers = np.array([[answer(k, _NoisyEvidence(e, z)) for z in _DESIGN] for k, e in each])
    with np.errstate(all="ignore"):
        gaps = np.where(answers == answers[:, :1], 0.0, answers - answers[:, :1])
        span = np.abs(gaps).max(axis=1)
        errors = span * np.std(gaps / span[:, None], axis=1)
    return np.where(span == 0.0, 0.0, np.where(np.isfinite(errors), errors, np.inf)).T
