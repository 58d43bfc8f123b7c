"""Which interval is meant, for all terms at once: its limits, tests and Monte Carlo errors."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword, off_the_page
from bootjack.core.ordering import rising_order
from bootjack.core.random.words import Stream
from bootjack.inference.evidence import Evidence
from bootjack.inference.method import Method
from bootjack.inference.methods import METHODS
from bootjack.inference.monte_carlo import monte_carlo_error
from bootjack.inference.replicates import SIDES, Side

_SIDES: dict[str, tuple[Side, ...]] = {"two-sided": (-1, 1), "less": (1,), "greater": (-1,)}


def sides_of(alternative: str) -> tuple[Side, ...]:
    """The sides that get a limit."""
    if not isinstance(alternative, str) or alternative not in _SIDES:
        raise InputError(
            f"The alternative is {alternative!r}. Use 'two-sided', 'less' for an upper limit only, "
            "or 'greater' for a lower limit only."
        )
    return _SIDES[alternative]


@dataclass(frozen=True)
class Confidence:
    level: float
    alternative: str

    def __post_init__(self) -> None:
        sides_of(self.alternative)
        level = self.level
        if not isinstance(level, Real) or not 0 < level < 1:
            is_percent = isinstance(level, Real) and 1 < level < 100
            example = f"{level:g}%, use {level / 100:g}" if is_percent else "95%, use 0.95"
            raise InputError(
                f"The level is {level!r}, but it must lie between 0 and 1. For {example}."
            )

    @property
    def sides(self) -> tuple[Side, ...]:
        return sides_of(self.alternative)

    @property
    def tail(self) -> float:
        return (1.0 - float(self.level)) / len(self.sides)


def resamples_for(tail: float, beyond: float = 1) -> int:
    """The fewest resamples that leave this many replicates in a tail."""
    return math.ceil(beyond / tail * (1.0 - 1e-9)) - 1


def require_resamples(n_resamples: int, tail: float, level: float, together: int = 1) -> None:
    """`together` is the number of intervals that share the level."""
    least = resamples_for(tail)
    if n_resamples < least:
        scope = f" for {together:,} simultaneous intervals" * (together > 1)
        apart = off_the_page(", or " + keyword("simultaneous", False)) * (together > 1)
        raise InputError(
            f"{n_resamples:,} resamples cannot reach the level {level:.10g}{scope}. Use "
            + keyword("n_resamples")
            + f" of at least {least:,}"
            + apart
            + "."
        )


@dataclass(frozen=True)
class SharedTail:
    """Maps 1 - level to a tail, by how far out each resample's most extreme term lies.

    Terms that move together need less than Bonferroni's correction, which is the most applied.
    """

    sides: int
    terms: int = 1
    depths: Floats | None = None
    """In rising order: for each resample, the smallest tail that one of its terms lies in."""
    has_curve: bool = False

    @classmethod
    def of(cls, evidence: Sequence[Evidence], sides: tuple[Side, ...]) -> "SharedTail":
        return deque(cls._growing(evidence, sides), 1)[0]() if evidence else cls(len(sides))

    @classmethod
    def shrinking(cls, evidence: Sequence[Evidence], sides: tuple[Side, ...]) -> list["SharedTail"]:
        """For all the terms, for all but the first, and so on."""
        return [so_far() for so_far in cls._growing(evidence[::-1], sides)][::-1]

    @classmethod
    def _growing(
        cls, evidence: Sequence[Evidence], sides: tuple[Side, ...]
    ) -> Iterator[Callable[[], "SharedTail"]]:
        """After each term, what gives the tail for the terms so far."""
        total = evidence[0].replicates.size
        depth, terms, last = np.full(total, total, np.int32), 0, math.inf
        rising, has_curve = np.arange(1, total + 1), any(own.term.at for own in evidence)
        depths = np.min([rising[::-side] for side in sides], axis=0).astype(np.int32)

        def so_far() -> SharedTail:
            return cls(len(sides), max(terms, 1), np.sort(depth) / (total + 1), has_curve)

        for term in evidence:
            if not term.tails.is_constant and term.tails.failed < total:
                terms += 1
                # Ties are broken at random, or they would look like dependence between terms.
                # Along a curve they really are that, so its points share one random order.
                at, values = term.term.at, term.paired_replicates()
                has_ties = at or term.tails.distinct < 0.999 * total
                if has_ties and not (at and at.value > last):
                    ties = rising_order(Stream(f"ties {terms}").generator().random(total))
                last = at.value if at else math.inf
                own = np.empty_like(depth)
                own[ties[rising_order(values[ties])] if has_ties else rising_order(values)] = depths
                np.minimum(depth, own, out=depth)
            yield so_far

    def __call__(self, alpha: float) -> float:
        single = alpha / self.sides
        if self.terms == 1 or self.depths is None:
            return single
        beyond = min(int(alpha * (self.depths.size + 1) + 1e-9), self.depths.size)
        joint = float(self.depths[beyond - 1]) if beyond else 0.0
        if beyond < 10 * self.terms:
            # Too few resamples for so many terms, unless they move together as a curve's points do.
            joint = joint - 1.0 / (self.depths.size + 1) if self.has_curve else 0.0
        return min(max(joint, single / self.terms), single)


def p_value(
    method: Method,
    evidence: Evidence,
    null: float,
    sides: tuple[Side, ...],
    tail_for: Callable[[float], float],
) -> float:
    """The smallest 1 - level at which the interval excludes `null`.

    It is NaN if the null is unknown, or if there is no limit at any level.
    """
    if not evidence.term.is_an_estimate(evidence.estimate) or math.isnan(null):
        return math.nan
    if abs(null - evidence.estimate) <= evidence.tails.tolerance:
        null = evidence.estimate
    count = method.resamples_read(evidence)
    least, evidence = (1e-300, evidence) if count is None else (1 / (count + 1), evidence.whole())

    def excluding(alpha: float, among: Sequence[Side]) -> list[Side]:
        tail = tail_for(alpha)
        if tail < least * (1.0 - 1e-9):
            return []
        return [side for side in among if side * (null - method.uncut(evidence, tail, side)) > 0]

    inside, outside = least, 1.0 - 1e-12
    if not (beyond := excluding(outside, sides)):  # intervals nest, so no other side can
        limit = method.limit_for(evidence.term)
        nearest = (limit(evidence, tail_for(outside), side) for side in sides)
        is_open = all(not side * end < math.inf for side, end in zip(sides, nearest, strict=True))
        return math.nan if is_open else 1.0
    while outside - inside > 1e-12 * outside:
        middle = math.sqrt(inside) * math.sqrt(outside)
        inside, outside = (inside, middle) if excluding(middle, beyond) else (middle, outside)
    return float(f"{outside:.8g}")


@dataclass(frozen=True)
class Question:
    methods: tuple[str, ...]
    confidence: Confidence
    simultaneous: bool
    caution: float = 1.0
    _known: list[tuple[Sequence[Evidence], SharedTail]] = field(
        default_factory=list, init=False, compare=False, repr=False
    )
    """For the first evidence that it was asked about, since sorting every term is slow."""

    def tail_for(self, evidence: Sequence[Evidence]) -> Callable[[float], float]:
        shared = next((tail for own, tail in self._known if own is evidence), None)
        if shared is None:
            shared = SharedTail.of(evidence if self.simultaneous else (), self.confidence.sides)
            self._known[:] = self._known or [(evidence, shared)]
        return lambda alpha: shared(alpha) ** self.caution

    def tail(self, evidence: Sequence[Evidence]) -> float:
        return self.tail_for(evidence)(1.0 - self.confidence.level)

    def limit_errors(self, evidence: Sequence[Evidence]) -> Floats:
        """A shared tail is a rank, which hardly varies between seeds, so it is found only once."""
        return monte_carlo_error(evidence, partial(self._limits_of, self.tail(evidence)))

    def limits(self, evidence: Sequence[Evidence]) -> Floats:
        """The lower limits, and the upper ones."""
        tail = self.tail(evidence)
        return np.array([self._limits_of(tail, k, term) for k, term in enumerate(evidence)]).T

    def _limits_of(self, tail: float, k: int, term: Evidence) -> list[float]:
        method, asked = METHODS[self.methods[k]], self.confidence.sides
        return [method(term, tail, side) if side in asked else side * math.inf for side in SIDES]

    def p_values(self, nulls: Floats, evidence: Sequence[Evidence]) -> Floats:
        test = self._test(nulls, evidence)
        return np.array([test(k, term) for k, term in enumerate(evidence)])

    def p_value_errors(self, nulls: Floats, evidence: Sequence[Evidence]) -> Floats:
        errors = monte_carlo_error(evidence, self._test(nulls, evidence))
        return np.where(np.isnan(self.p_values(nulls, evidence)), np.nan, errors)

    def _test(self, nulls: Floats, family: Sequence[Evidence]) -> Callable[[int, Evidence], float]:
        tail_for, sides, values = self.tail_for(family), self.confidence.sides, nulls.tolist()
        return lambda k, term: p_value(METHODS[self.methods[k]], term, values[k], sides, tail_for)

    def step_down(self, nulls: Floats, evidence: Sequence[Evidence]) -> Floats:
        """Romano and Wolf (2005): each term is adjusted only for those no more significant."""
        order = np.argsort(
            replace(self, simultaneous=False).p_values(nulls, evidence), kind="stable"
        )
        adjusted, least = np.empty(order.size), 0.0
        sides = self.confidence.sides
        tails = SharedTail.shrinking([evidence[k] for k in order], sides)
        for k, tail_for in zip(order.tolist(), tails, strict=True):
            alone = p_value(METHODS[self.methods[k]], evidence[k], float(nulls[k]), sides, tail_for)
            adjusted[k], least = np.maximum(alone, least), max(least, alone)  # NaN stays NaN
        return adjusted
