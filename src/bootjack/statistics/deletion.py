"""The jackknife of statistics that must be computed anew for every deletion."""

import copy
from collections.abc import Sequence

import numpy as np

from bootjack.arrays import Flags, Indices, Weights
from bootjack.contracts import Estimator
from bootjack.design import Design
from bootjack.lazy import lazy
from bootjack.random.stream import Stream

EXACT_UNITS = 500
"""With more units than this, groups of them are deleted, which keeps the time linear."""
GROUPS = 200


class Recomputing(Estimator):
    def __init__(self, designs: Sequence[Design]) -> None:
        self._designs = designs
        self._grouped = [d.n_units > EXACT_UNITS and d.copies is None for d in designs]

    def units(self, part: int) -> int:
        return GROUPS if self._grouped[part] else self._designs[part].n_units

    def unit_by_unit(self) -> Estimator:
        if not any(self._grouped):
            return self
        exact = copy.copy(self)
        exact._grouped = [False] * len(self._designs)
        return exact

    def kept(self, part: int, unit: int) -> Flags:
        """Which rows remain after one deletion."""
        design = self._designs[part]
        kept: Flags = (
            self._groups[part] if self._grouped[part] else np.arange(design.n_units)
        ) != unit
        return kept if design.unit_of_rows is None else kept[design.unit_of_rows]

    def weights_without(self, part: int, unit: int) -> Weights:
        design, kept = self._designs[part], self.kept(part, unit)
        whole = design.row_weights(kept.size)
        weights: Weights = whole * kept if design.copies is None else whole - ~kept
        return weights

    @lazy
    def _groups(self) -> list[Indices]:
        generator = Stream("jackknife groups").generator()
        return [groups_of(design, generator) for design in self._designs]


def groups_of(design: Design, generator: np.random.Generator) -> Indices:
    """Random, since neighbours in sorted data give a wrong acceleration; even over strata."""
    labels = np.resize(np.arange(GROUPS, dtype=np.uint8), design.n_units)
    for stratum in np.split(labels, design.edges[1:-1]):
        generator.shuffle(stratum)
    return labels
