"""The jackknife of statistics that must be computed anew for every deletion."""

import copy
from collections.abc import Sequence

import numpy as np

from bootjack.arrays import Flags, Indices
from bootjack.contracts import Estimator
from bootjack.lazy import lazy
from bootjack.random.stream import Stream

EXACT_ROWS = 500
"""With more rows than this, groups of rows are deleted, which keeps the time linear."""
GROUPS = 200


class Recomputing(Estimator):
    def __init__(self, sizes: Sequence[int]) -> None:
        self._sizes = sizes
        self._exact_rows = EXACT_ROWS

    def units(self, part: int) -> int:
        return self._sizes[part] if self._sizes[part] <= self._exact_rows else GROUPS

    def row_by_row(self) -> Estimator:
        if max(self._sizes) <= self._exact_rows:
            return self
        exact = copy.copy(self)
        exact._exact_rows = max(self._sizes)
        return exact

    def kept(self, part: int, unit: int) -> Flags:
        n = self._sizes[part]
        kept: Flags = (np.arange(n) if n <= self._exact_rows else self._groups[part]) != unit
        return kept

    @lazy
    def _groups(self) -> list[Indices]:
        # Random, because neighbouring rows of sorted data would give a wrong acceleration.
        generator = Stream("jackknife groups").generator()
        labels = np.arange(GROUPS, dtype=np.uint8)
        return [generator.permuted(np.resize(labels, n)) for n in self._sizes]
