"""One narrower tail for all terms, so that their intervals hold together."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bootjack.arrays import Floats
from bootjack.inference.evidence import Evidence
from bootjack.inference.tails import Side
from bootjack.random.stream import Stream


@dataclass(frozen=True)
class SharedTail:
    """Maps 1 - level to a tail, by how far out each resample's most extreme term lies.

    Terms that move together need less than Bonferroni's correction, which is the most applied.
    """

    sides: int
    terms: int = 1
    depths: Floats | None = None
    """In rising order: for each resample, the smallest tail that one of its terms lies in."""

    @classmethod
    def of(cls, evidence: Sequence[Evidence], sides: tuple[Side, ...]) -> "SharedTail":
        return deque(cls._growing(evidence, sides), 1)[0] if evidence else cls(len(sides))

    @classmethod
    def shrinking(cls, evidence: Sequence[Evidence], sides: tuple[Side, ...]) -> list["SharedTail"]:
        """For all the terms, for all but the first, and so on."""
        return list(cls._growing(evidence[::-1], sides))[::-1]

    @classmethod
    def _growing(
        cls, evidence: Sequence[Evidence], sides: tuple[Side, ...]
    ) -> Iterator["SharedTail"]:
        total = evidence[0].replicates.size
        depth, terms = np.full(total, total), 0
        for term in evidence:
            if not term.tails.is_constant and term.tails.failed < total:
                terms += 1
                # Ties are broken at random, or they would look like dependence between terms.
                ties = Stream(f"ties {terms}").generator().random(total)
                order = np.lexsort((ties, term.paired_replicates()))
                for side in sides:
                    inward = order[::-side]
                    depth[inward] = np.minimum(depth[inward], np.arange(1, total + 1))
            yield cls(len(sides), max(terms, 1), np.sort(depth) / (total + 1))

    def __call__(self, alpha: float) -> float:
        single = alpha / self.sides
        if self.terms == 1 or self.depths is None:
            return single
        beyond = min(int(alpha * (self.depths.size + 1) + 1e-9), self.depths.size)
        joint = float(self.depths[beyond - 1]) if beyond >= 10 * self.terms else 0.0
        return min(max(joint, single / self.terms), single)
