"""Bootstrap tests with the null imposed, at any null, from five numbers for each resample."""

import math
from dataclasses import dataclass, field

from bootjack.arrays import Floats
from bootjack.jit import kernel

_FARTHEST = 2.0**14


@dataclass(eq=False)
class NullTests:
    ratios: Floats
    """With the null d standard errors below the estimate, t = (a + b d) / sqrt(c + 2 e d + f d^2).
    These are the lines a, b, c, e and f."""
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
