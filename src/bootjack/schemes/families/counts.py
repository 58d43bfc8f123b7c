"""Families of counts, drawn by looking uniform numbers up in a table of probabilities."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.jit import kernel
from bootjack.core.random.discrete import fill_guides, place_of
from bootjack.core.random.words import uniforms
from bootjack.schemes.families.family import (
    POSITIVE,
    Family,
    Fixed,
    Parameter,
    Parameters,
    Range,
    mean,
    solve_decreasing,
)
from bootjack.schemes.simulated import Noise

_MOST_VALUES = 10_000_000


class _Counts(Family):
    """P(k) = P(k - 1) (a + b / k), which holds for just these three families (Panjer 1981)."""

    support = "whole numbers that are not negative"

    def allows(self, x: Floats, fixed: Fixed) -> Flags:
        whole: Flags = x == np.floor(x)
        return whole & (x >= 0)

    @abstractmethod
    def recursion(self, parameters: Parameters) -> tuple[Parameter, Parameter]: ...

    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        fits = np.arange(len(parameters[0]))
        return self._invert(np.repeat(u, fits.size, axis=0), fits, parameters)

    def draw(self, noise: Noise, parameters: Parameters) -> Floats:
        return self._invert(noise.table("u", uniforms), noise.parents, parameters)

    def ends(self, parameters: Parameters) -> tuple[Parameter, Parameter]:
        """The value from which the recursion counts, up or down, and the most that it can count."""
        return 0.0, np.inf

    def _invert(self, u: Floats, parents: Indices, parameters: Parameters) -> Floats:
        a, b, origins, most = laws = np.empty((4, len(parameters[0])))
        for k, own in enumerate((*self.recursion(parameters), *self.ends(parameters))):
            laws[k, :, None] = own
        # Beyond this, the tail is below the resolution of a uniform draw.
        reach = 40 * np.maximum(1.0, 1 / (1 - a)) + 10 * np.sqrt(a + b) / (1 - a)
        if not reach.max() < _MOST_VALUES / 2:
            raise InputError(
                f"The fitted counts spread over more than {_MOST_VALUES:,} values. "
                "Use a continuous family, such as 'normal' or 'gamma'."
            )
        _look_up(a, b, reach, origins, most, parents, u)
        return u


@kernel
def _look_up(
    a: Floats, b: Floats, reach: Floats, origins: Floats, most: Floats, parents: Indices, u: Floats
) -> None:
    """Replaces each uniform number by its count."""
    first = 0
    while first < parents.size:
        fit, last = parents[first], first
        while last < parents.size and parents[last] == fit:
            last += 1
        mode = max(int(min(b[fit] / (1.0 - a[fit]), most[fit])), 0)
        lowest = max(mode - int(reach[fit]), 0)
        mass = np.zeros(int(min(mode + reach[fit], most[fit])) + 1 - lowest)
        mass[mode - lowest] = 1.0
        for k in range(mode + 1, lowest + mass.size):
            mass[k - lowest] = mass[k - 1 - lowest] * max(a[fit] + b[fit] / k, 0.0)
        for k in range(mode, lowest, -1):
            mass[k - 1 - lowest] = mass[k - lowest] / (a[fit] + b[fit] / k)
        for k in range(1, mass.size):
            mass[k] += mass[k - 1]
        masses = mass.reshape(1, -1)
        draws = (last - first) * u.shape[1]
        guide = np.empty((1, min(8 * mass.size + draws // 256, draws)), np.uint32)
        fill_guides(masses, guide)
        values = np.empty(mass.size)
        for k in range(mass.size):
            values[k] = abs(origins[fit] - (lowest + k))
        for resample in range(first, last):
            for i in range(u.shape[1]):
                u[resample, i] = values[place_of(u[resample, i], masses, guide, 0)]
        first = last


class Poisson(_Counts):
    parameters: ClassVar[dict[str, Range]] = {"mean": POSITIVE}

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        return (fixed.get("mean", mean(x)),)

    def recursion(self, parameters: Parameters) -> tuple[Parameter, Parameter]:
        return 0.0, parameters[0]


class Binomial(_Counts):
    parameters: ClassVar[dict[str, Range]] = {
        "trials": ("a positive whole number", lambda value: value >= 1 and value % 1 == 0),
        "p": ("between 0 and 1", lambda value: 0 < value < 1),
    }
    support = "whole numbers from 0 to `trials`, which is 1 unless you set it"

    def allows(self, x: Floats, fixed: Fixed) -> Flags:
        return super().allows(x, fixed) & (x <= fixed.get("trials", 1))

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        trials = fixed.get("trials", 1)
        return trials, fixed.get("p", mean(x) / trials)

    def recursion(self, parameters: Parameters) -> tuple[Parameter, Parameter]:
        """For the rarer outcome, whose odds are at most 1."""
        trials, p = parameters
        odds = np.minimum(p, 1 - p) / np.maximum(p, 1 - p)
        return -odds, (trials + 1) * odds

    def ends(self, parameters: Parameters) -> tuple[Parameter, Parameter]:
        trials, p = parameters
        return trials * (p > 0.5), trials


class NegativeBinomial(_Counts):
    """The variance is mean + mean^2 / size."""

    parameters: ClassVar[dict[str, Range]] = {"mean": POSITIVE, "size": POSITIVE}

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        from scipy.special import digamma

        m = fixed.get("mean", mean(x))
        if "size" in fixed:
            return m, fixed["size"]

        def score(size: Floats) -> Any:
            terms = digamma(x + size) - digamma(size) + (m - x) / (m + size)
            return mean(terms) - np.log1p(m / size)

        # Without overdispersion the likelihood rises all the way to the Poisson.
        excess = mean((x - m) ** 2 - x)
        guess = np.where(excess > 0, m * m / excess, 1.0)
        return m, np.where(excess > 0, solve_decreasing(score, guess, 10.0), np.inf)

    def recursion(self, parameters: Parameters) -> tuple[Parameter, Parameter]:
        m, size = parameters
        return m / (m + size), m * (1 - 1 / size) / (1 + m / size)
