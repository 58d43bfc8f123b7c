"""How much an answer would change with another seed, by resampling the resamples themselves.

That needs no formula for each method, and includes the noise in corrections such as BCa's.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bootjack.arrays import Floats
from bootjack.inference.evidence import Evidence
from bootjack.random.stream import Stream
from bootjack.random.words import indices

_REPEATS = 60
_MOST_RESAMPLES = 200_000


def monte_carlo_error(
    evidence: Sequence[Evidence], answer: Callable[[Sequence[Evidence]], Floats]
) -> Floats:
    """The standard deviation over seeds of each number in `answer`; 0 if it stays infinite."""
    total = evidence[0].replicates.size
    size = min(total, _MOST_RESAMPLES)
    key = Stream("monte carlo error").key
    draws = (indices(key, k, k + 1, size, total)[0] for k in range(_REPEATS))
    answers = np.array([answer([e.resampled(picks) for e in evidence]) for picks in draws])
    with np.errstate(all="ignore"):
        gaps = np.where(answers == answers[0], 0.0, answers - answers[0])
        span = np.abs(gaps).max(axis=0)
        errors = span * np.std(gaps / span, axis=0, ddof=1) * math.sqrt(size / total)
    return np.where(span == 0.0, 0.0, np.where(np.isfinite(errors), errors, np.inf))
