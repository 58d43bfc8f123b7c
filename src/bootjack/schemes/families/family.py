"""What a family of distributions for one column supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.messages import joined_by, number
from bootjack.core.random.words import uniforms
from bootjack.schemes.simulated import Fitted, Noise, midpoints

Parameter: TypeAlias = Any
"""A fixed number, or a column with one fitted value for each sample."""

Parameters: TypeAlias = tuple[Parameter, ...]
Fixed: TypeAlias = Mapping[str, float]
Range: TypeAlias = tuple[str, Callable[[float], bool]]

ANY: Range = ("finite", lambda value: bool(np.isfinite(value)))
POSITIVE: Range = ("positive", lambda value: 0 < value < np.inf)


class Family(ABC):
    """`x` is (samples, rows), and `fixed` holds the parameters that the user has set."""

    parameters: ClassVar[Mapping[str, Range]]
    support: ClassVar[str] = "real numbers"

    def allows(self, x: Floats, fixed: Fixed) -> Flags:
        return np.ones(x.shape, bool)

    @abstractmethod
    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        """By maximum likelihood, in the order of `parameters`."""

    @abstractmethod
    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        """It may overwrite `u`."""

    def draw(self, noise: Noise, parameters: Parameters) -> Floats:
        """The parameters are columns, with a value for each fit."""
        return self.quantile(noise.table("u", uniforms), for_resamples(parameters, noise))


def for_resamples(parameters: Parameters, noise: Noise) -> Parameters:
    return tuple(
        column[0, 0] if len(column) == 1 else column[noise.parents] for column in parameters
    )


def mean(x: Any) -> Any:
    return x.mean(axis=1, keepdims=True)


def solve_decreasing(excess: Callable[[Floats], Floats], guess: Floats, reach: float) -> Floats:
    """Positive roots, by bisection of the logarithm within `reach` of a guess."""
    logs = np.log(guess)
    for halving in range(1, 37):
        logs = logs + np.where(excess(np.exp(logs)) > 0, reach, -reach) / 2**halving
    return np.exp(logs)


@dataclass(frozen=True)
class FittedFamily(Fitted):
    family: Family
    parameters: tuple[Floats, ...]

    @classmethod
    def of(cls, family: Family, fixed: Fixed, values: Floats) -> "FittedFamily":
        with np.errstate(all="ignore"):
            fitted = family.fit(values[0], fixed)
        return cls(family, tuple(p + np.zeros((values.shape[1], 1)) for p in fitted))

    def simulate(self, noise: Noise) -> Floats:
        with np.errstate(all="ignore"):
            return self.family.draw(noise, self.parameters)[None]

    def ideal(self, rows: int) -> Floats:
        return self.family.quantile(midpoints(rows)[None], self.parameters)[None]

    def __str__(self) -> str:
        pairs = zip(self.family.parameters, self.parameters, strict=True)
        return joined_by(", ", (f"{name} " + number(column[0, 0], ".6g") for name, column in pairs))
