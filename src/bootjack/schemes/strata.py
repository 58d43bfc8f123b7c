"""Draws within strata, with the variance that the design really has.

Drawing k of k units gives only (k - 1) / k of the variance: half of it for strata of two. Rao and
Wu (1988) draw k - 1 and scale the weights up. Here one draw counts twice, with the probability
that gives the same variance, so that a resample is still k whole units that any function can read.
For k = 2 the two methods are the same.
"""

import numpy as np

from bootjack.arrays import Indices
from bootjack.jit import kernel
from bootjack.random.stream import Stream
from bootjack.random.words import Word, fill_indices, uniform, word


def draw_within(stream: Stream, start: int, stop: int, edges: Indices) -> Indices:
    units = np.empty((stop - start, edges[-1]), np.uint32)
    _draw(stream.key, start, edges, units)
    return units


@kernel
def _draw(key: Word, start: int, edges: Indices, units: Indices) -> None:
    packed = np.empty(256, np.uint64)
    drawn = packed.view(np.uint32)
    for resample in range(units.shape[0]):
        resample_key = word(key, start + resample)
        for stratum in range(edges.size - 1):
            first, size = edges[stratum], edges[stratum + 1] - edges[stratum]
            for done in range(first, first + size, drawn.size):
                now = min(drawn.size, first + size - done)
                fill_indices(resample_key, 2 * done, size, False, packed, (now + 1) // 2)
                for draw in range(now):
                    units[resample, np.uint64(done + draw)] = first + drawn[draw]
            if uniform(resample_key, 2 * first + 2 * size - 1) * 2 * (size - 1) < size:
                units[resample, first + size - 1] = units[resample, first]
