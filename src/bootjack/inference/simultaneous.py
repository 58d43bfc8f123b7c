"""One narrower tail for all terms, so that their intervals hold together."""

from collections.abc import Sequence

import numpy as np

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
        total = evidence[0].replicates.size
        depth = np.full(total, total)
        generator = Stream("simultaneous").generator()
        for term in varying:
            # Ties are broken at random, or they would look like dependence between the terms.
            order = np.lexsort((generator.random(total), term.replicates))
            for side in sides:
                inward = order[::-side]
                depth[inward] = np.minimum(depth[inward], np.arange(1, total + 1))
        self._depths = np.sort(depth) / (total + 1)

    def __call__(self, alpha: float) -> float:
        single = alpha / self._sides
        if self._terms == 1:
            return single
        beyond = min(int(alpha * (self._depths.size + 1) + 1e-9), self._depths.size)
        joint = float(self._depths[beyond - 1]) if beyond >= 10 * self._terms else 0.0
        return min(max(joint, single / self._terms), single)
