"""Logarithms by series, which vectorise where the library's call cannot."""

import math
from typing import Any

import numpy as np

from bootjack.arrays import Floats
from bootjack.jit import helper, kernel

_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
ATANH = tuple(2.0 / (2 * k + 1) for k in reversed(range(10)))


@helper
def polynomial(coefficients: tuple[Any, ...], x: Any) -> Any:
    """Odd and even powers are summed apart, so that neither sum waits for the other."""
    odd, even = coefficients[0], coefficients[1]
    for coefficient in coefficients[2:]:
        odd, even = even, odd * (x * x) + coefficient
    return odd * x + even


@helper
def series_log(x: float) -> float:
    """Exact to rounding, for a positive and finite number."""
    bits = np.float64(x).view(np.int64) - _ROOT_HALF
    near_one = np.int64((bits & (2**52 - 1)) + _ROOT_HALF).view(np.float64)
    s = float((near_one - 1.0) / (near_one + 1.0))
    # Many processors convert only 32-bit integers in bulk.
    exponent = np.int32(np.int32(bits >> 32) >> 20)
    return float(exponent * math.log(2.0) + s * polynomial(ATANH, s * s))


def take_logs(values: Floats) -> Floats:
    """It may overwrite the values."""
    flat = values.reshape(-1)
    _take_logs(flat)
    return flat.reshape(values.shape)


@kernel
def _take_logs(values: Floats) -> None:
    """In whole groups, so that the rounding of a value cannot depend on its place."""
    group = np.ones(256)
    for start in range(0, values.size, group.size):
        some = values[start : start + group.size]
        for i in range(some.size):
            group[i] = some[i]
        for i in range(group.size):
            group[i] = series_log(group[i])
        for i in range(some.size):
            some[i] = group[i]
