"""Quantiles of simulated values, of which some may be infinite or have failed."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from bootjack.arrays import Floats
from bootjack.inference.excerpts import Excerpts

Side: TypeAlias = Literal[-1, 1]
"""-1 for the lower limit or tail, and 1 for the upper."""

SIDES: tuple[Side, Side] = (-1, 1)

EPSILON = float(np.finfo(np.float64).eps)


def opposite(side: Side) -> Side:
    return 1 if side < 0 else -1


class Tails:
    """Values in rising order. NaN marks a failure, which is put in whichever tail is asked for."""

    def __init__(self, values: Floats) -> None:
        ordered = np.sort(values)
        self._ordered: Floats | Excerpts = ordered
        self.total, self.failed = ordered.size, ordered.size - int(ordered.searchsorted(np.nan))

    @property
    def ordered(self) -> Floats:
        """All of them, with the failures last."""
        return self._ordered.view()

    @property
    def finite(self) -> Floats:
        ordered = self.ordered
        return ordered[np.isfinite(ordered)]

    def thin(self, sort_again: Callable[[], Floats]) -> None:
        """Frees most of the memory, and changes no answer."""
        self._ordered = Excerpts(self.ordered, sort_again)

    def cut(self, tail: float, side: Side) -> float:
        """The value with the share `tail` beyond it: number (B + 1) tail, counted from that end."""
        place, share = _place(self.total, self.failed, tail, side)
        if place < 0:
            return side * math.inf
        outer = self._ordered.item(place)
        if share == 0.0 or math.isinf(outer):
            return outer
        inner = self._ordered.item(place - side)
        return outer if math.isinf(inner) else outer + share * (inner - outer)


@lru_cache(maxsize=16)
def _place(total: int, failed: int, tail: float, side: Side) -> tuple[int, float]:
    """Of a cut, or -1 among the failures; and its share of the way to the next value inward."""
    position, count = round((total + 1) * tail, 9) - failed, total - failed
    if failed and (position < 1 or not count):
        return -1, 0.0
    rank, share = divmod(min(max(position, 1.0), count) - 1.0, 1.0)
    return int(rank if side < 0 else count - 1 - rank), share
