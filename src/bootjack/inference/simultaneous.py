"""One narrower tail for all terms, so that their intervals hold together."""

from collections.abc import Sequence

import numpy as np

from bootjack.arrays import Floats
from bootjack.inference.evidence import Evidence
from bootjack.inference.tails import Side
from bootjack.random.stream import Stream


class SharedTail:
    """Maps 1 - level to a tail, by how far out each resample's most extreme term lies.

    Terms that move together need less than Bonferroni's correction, which is the most applied.
    """

    def __init__(self, evidence: Sequence[Evidence], sides: tuple[Side, ...]) -> None:
        varying = [e for e in evidence if not e.is_constant and e.tails.values.size]
        self._sides, self._terms = len(sides), max(len(varying), 1)
        if self._terms > 1:
            self._depths = _depths(varying, sides)

    def __call__(self, alpha: float) -> float:
        single = alpha / self._sides
        if self._terms == 1:
            return single
        beyond = min(int(alpha * (self._depths.size + 1) + 1e-9), self._depths.size)
        joint = float(self._depths[beyond - 1]) if beyond >= 10 * self._terms else 0.0
        return min(max(joint, single / self._terms), single)


def _depths(evidence: Sequence[Evidence], sides: tuple[Side, ...]) -> Floats:
    """In rising order: for each resample, the smallest tail that one of its terms lies in."""
    total = evidence[0].replicates.size
    depth = np.full(total, total)
    generator = Stream("simultaneous").generator()
    for term in evidence:
        # Ties are broken at random, or they would look like dependence between the terms.
        order = np.lexsort((generator.random(total), term.replicates))
        for side in sides:
            inward = order[::-side]
            depth[inward] = np.minimum(depth[inward], np.arange(1, total + 1))
    tails: Floats = np.sort(depth) / (total + 1)
    return tails
