"""From a confidence level and an alternative to the tail that each limit may miss."""

import math
from dataclasses import dataclass
from numbers import Real

from bootjack.errors import InputError
from bootjack.inference.tails import Side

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


def resamples_for(tail: float, beyond: int = 1) -> int:
    """The fewest resamples that leave this many replicates in a tail."""
    return math.ceil(beyond / tail * (1.0 - 1e-9)) - 1


def require_resamples(n_resamples: int, tail: float, level: float, together: int = 1) -> None:
    """`together` is the number of intervals that share the level."""
    least = resamples_for(tail)
    if n_resamples < least:
        scope = f" for {together:,} simultaneous intervals" * (together > 1)
        raise InputError(
            f"{n_resamples:,} resamples cannot reach the level {level:.10g}{scope}. "
            f"Use n_resamples of at least {least:,}{', or simultaneous=False' * (together > 1)}."
        )
