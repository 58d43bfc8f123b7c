"""Normal draws by Box and Muller's method, with series in place of log and cos so that they
vectorise. The series are exact to rounding."""

import math

import numpy as np

from bootjack.arrays import Floats
from bootjack.jit import kernel
from bootjack.random.logs import polynomial, series_log
from bootjack.random.words import GROUP, Word, fill_uniforms, in_groups

_PAIRS = GROUP // 2

_SIN = tuple((-1.0) ** k / math.factorial(2 * k + 1) for k in reversed(range(8)))
_COS = tuple((-1.0) ** k / math.factorial(2 * k) for k in reversed(range(9)))


@kernel
def _fill_groups(key: Word, first_group: int, out: Floats) -> None:
    for group in range(out.shape[0]):
        position = 2 * _PAIRS * (first_group + group)
        # Short steps in loops of their own let the processor overlap more of them.
        fill_uniforms(key, position, out[group])
        for pair in range(_PAIRS):
            out[group, pair] = series_log(out[group, pair])
        for pair in range(_PAIRS):
            radius = math.sqrt(-2.0 * out[group, pair])
            quarter = (out[group, _PAIRS + pair] - 0.5) * (0.5 * math.pi)
            sin, cos = quarter * polynomial(_SIN, quarter**2), polynomial(_COS, quarter**2)
            for _ in range(2):
                sin, cos = 2.0 * sin * cos, (cos - sin) * (cos + sin)
            out[group, pair], out[group, _PAIRS + pair] = radius * cos, radius * sin


def normals(key: Word, start: int, stop: int, size: int) -> Floats:
    """Lines `start` to `stop` of an endless table with `size` normal draws on each line."""
    drawn: Floats = in_groups(_fill_groups, np.float64, key, start, stop, size)
    return drawn
