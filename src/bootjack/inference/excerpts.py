"""Sorted values of which only a little is kept, since limits read only a few of them."""

from collections.abc import Callable

from bootjack.arrays import Floats

_PARTS = 16
"""An excerpt is one part in so many, which holds the tail of most 95% limits."""


class Excerpts:
    """Stands in for a sorted array. It keeps a stretch of each half, and sorts again for others."""

    def __init__(self, ordered: Floats, sort_again: Callable[[], Floats]) -> None:
        self._size, self._sort_again = ordered.size, sort_again
        self._stretches = [_around(ordered, 0), _around(ordered, ordered.size - 1)]

    def item(self, place: int) -> float:
        half = 2 * place >= self._size
        first, values = self._stretches[half]
        if not 0 <= place - first < values.size:
            first, values = self._stretches[half] = _around(self._sort_again(), place)
        return float(values[place - first])

    def view(self) -> Floats:
        return self._sort_again()


def _around(ordered: Floats, place: int) -> tuple[int, Floats]:
    width = ordered.size // _PARTS + 1
    first = min(max(place - width // 2, 0), ordered.size - width)
    return first, ordered[first : first + width].copy()
