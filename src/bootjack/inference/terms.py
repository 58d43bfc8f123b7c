"""What a statistic declares about each number that it returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np

from bootjack.core.errors import Finding
from bootjack.inference.replicates import Side

ScaleName: TypeAlias = Literal["plain", "log", "log of lift", "log of rest", "logit", "fisher"]


@dataclass(frozen=True)
class Scale:
    forward: Callable[[Any], Any]
    error: Callable[[Any, Any], Any]
    """From a value and its standard error, the standard error on this scale."""
    step: Callable[[float, float], Any]
    """The value that lies a given distance from another on this scale."""


SCALES = {
    "plain": Scale(lambda x: x, lambda x, error: error, lambda x, distance: x + distance),
    "log": Scale(
        lambda x: np.sign(x) * np.log(np.abs(x)),
        lambda x, error: error / np.abs(x),
        lambda x, distance: x * np.exp(np.sign(x) * distance),
    ),
    "log of lift": Scale(
        np.log1p,
        lambda x, error: error / (1.0 + x),
        lambda x, distance: x + (1.0 + x) * np.expm1(distance),
    ),
    "log of rest": Scale(
        lambda x: -np.log1p(-x),
        lambda x, error: error / (1.0 - x),
        lambda x, distance: x - (1.0 - x) * np.expm1(-distance),
    ),
    "logit": Scale(
        lambda p: np.log(p) - np.log1p(-p),
        lambda p, error: error / (p * (1.0 - p)),
        lambda p, distance: p / (p + (1.0 - p) * np.exp(-distance)),
    ),
    "fisher": Scale(
        np.arctanh,
        lambda r, error: error / (1.0 - np.square(r)),
        lambda r, distance: np.tanh(np.arctanh(r) + distance) if distance else r,
    ),
}


if TYPE_CHECKING:
    from bootjack.inference.evidence import Evidence
    from bootjack.inference.method import Account

Need: TypeAlias = Literal[
    "tails", "degrees", "formula", "jackknife", "acceleration", "errors", "ranks", "nulls"
]
"""Evidence that a limit reads. `Evidence` says what each is. A scheme may refuse some."""


@dataclass(frozen=True)
class Textbook:
    """The interval that a reader would expect, to set beside a default that is much wider."""

    name: str = "the percentile interval"
    limit: Callable[["Evidence", float, Side], float] | None = None
    """For independent rows of equal weight. Otherwise, or without it, percentiles stand in."""
    assumption: str = "the population is normal"


@dataclass(frozen=True)
class Point:
    """A term's place on a curve. Terms whose names differ only by `suffix` are one curve."""

    value: float
    suffix: str
    along: str
    """What the coordinate is, such as "time"."""
    is_step: bool
    """Whether the curve stays level from here to the next point."""


def points(at: Iterable[float], along: str, is_step: bool = False) -> list[Point]:
    """With as many digits in their suffixes as it takes to tell them apart."""
    values = [float(value) + 0.0 for value in at]
    each = ([f" at {value:.{digits}g}" for value in values] for digits in (6, 10, 14, 17))
    suffixes = next(own for own in each if len(set(own)) == len(set(values)))
    return [Point(*own, along, is_step) for own in zip(values, suffixes, strict=True)]


@dataclass(frozen=True, eq=False)
class Term:
    """One number that a statistic returns. Every default is the cautious one."""

    name: str
    bounds: tuple[float, float] = (-math.inf, math.inf)
    scale: ScaleName = "plain"
    """Where its standard error depends least on its value."""
    null: float = 0.0
    """Its value if there is no effect, or NaN if that is not known."""
    knows_range: bool = True
    """False if it may have bounds that nobody has declared, as a user's function may."""
    is_like_a_mean: bool = False
    """Whether Student's t would hold, or nearly, for normal data."""
    robust: bool = False
    """Whether the most extreme values have little influence on it."""
    has_steady_error: bool = True
    """False if its standard error is too noisy in small samples to divide by."""
    follows_data: bool = True
    """False for a mean or quantile of something that may be negative where the data are not."""
    rests_on_tails: bool = False
    """Whether it depends mostly on values too rare for a sample to show."""
    may_leap: bool = False
    """Whether it divides by something that may be 0. A user's function always may."""
    is_censored: bool = False
    """Whether an infinite value only says that it lies beyond the times that were observed."""
    is_loss: bool = False
    """Whether lower is better."""
    is_contrast: bool = False
    is_derived: bool = False
    """The tables of these two kinds of term show a p-value, if their null is known."""
    limits: Mapping[str, "Limit"] = field(default_factory=dict)
    """Its own limits, by the name of the method that each serves."""
    textbook: Textbook | None = Textbook()
    obstacle: Finding | None = None
    """Why these data can give it no interval."""
    columns: Mapping[str, float] = field(default_factory=dict)
    """Further numbers for its row of the table, such as the arms' values."""
    at: Point | None = None
    degrees: float = math.inf
    """The most that its standard error has: few if it rests on few units, and 0 if on one."""

    def placed(self, point: Point) -> Self:
        """As one point of the curve that has its name."""
        return replace(self, name=self.name + point.suffix, at=point)

    def is_an_estimate(self, value: float) -> bool:
        """Data still bound an odds ratio with an empty cell, or a median that is not reached."""
        is_bounded = self.is_censored or "jeffreys" in self.limits
        return math.isfinite(value) or (math.isinf(value) and is_bounded)

    @property
    def is_unbounded(self) -> bool:
        """Whether its range is known to be open on at least one side."""
        return self.knows_range and any(map(math.isinf, self.bounds))


class Limit(ABC):
    """One end of an interval. Two sides, p-values and Monte Carlo errors all follow from it."""

    needs: Set[Need] = frozenset()
    """The evidence that its validity rests on."""
    stands_alone: bool = False
    """Whether it holds whatever the replicates are like."""

    @abstractmethod
    def __call__(self, evidence: "Evidence", tail: float, side: Side) -> float:
        """The limit on this side that misses the truth with probability `tail`."""

    def reads(self, term: Term) -> Set[Need]:
        """All the evidence that must be collected for it."""
        return self.needs

    def account(self, how: str, evidence: "Evidence") -> "Account | None":
        """For a paper, if the words of the method that it serves, `how`, do not say it all."""
        return None

    def against(self, other: Any, is_ratio: bool, is_paired: bool) -> "Limit | None":
        """For a contrast with another arm's limit of this kind, if it has one of its own."""
        return None
