"""Exponential draws in single precision: enough for weights and lengths, in half the time."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bootjack.jit import kernel
from bootjack.random.logs import ATANH, polynomial
from bootjack.random.words import GROUP, Word, fill_words, in_groups

Singles: TypeAlias = NDArray[np.float32]

_ROOT_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))
_ATANH = tuple(map(np.float32, ATANH[-4:]))
_BELOW_ONE = np.float32(2.0**-31 - 2.0**-55)


@kernel
def _fill_groups(key: Word, first_group: int, out: Singles) -> None:
    one, log_half = np.float32(1.0), np.float32(math.log(0.5))
    for group in range(len(out)):
        line = out[group]
        fill_words(key, GROUP * (first_group + group), line.view(np.uint64), GROUP)
        for i in range(line.size):
            u = np.float32(np.int32(np.float32(line[i]).view(np.uint32) >> 1 | 1)) * _BELOW_ONE
            bits = np.int32(np.float32(u).view(np.int32) - _ROOT_HALF)
            near_one = np.int32((bits & (2**23 - 1)) + _ROOT_HALF).view(np.float32)
            s = (near_one - one) / (near_one + one)
            line[i] = np.float32(np.int32(bits >> 23)) * log_half - s * polynomial(_ATANH, s * s)


def exponentials(key: Word, start: int, stop: int, size: int) -> Singles:
    """Lines `start` to `stop` of an endless table with `size` positive draws on each line."""
    drawn: Singles = in_groups(_fill_groups, np.float32, key, start, stop, size)
    return drawn
