"""Normal, exponential and gamma draws in bulk.

Logarithms and cosines are series, which vectorise where the library's calls cannot, and are exact
to rounding. Normals are Box and Muller's, and gammas Marsaglia and Tsang's (2000). Exponentials are
in single precision, which is enough for weights and lengths, and takes half the time.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bootjack.core.arrays import Floats
from bootjack.core.jit import exact_kernel, helper, kernel
from bootjack.core.random.words import (
    GROUP,
    Stream,
    Word,
    Words,
    fill_uniforms,
    fill_words,
    in_groups,
    uniform,
    uniforms,
    word,
)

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


Singles: TypeAlias = NDArray[np.float32]

_SINGLE_ROOT_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))
_ATANH = tuple(map(np.float32, ATANH[-4:]))
_BELOW_ONE = np.float32(2.0**-31 - 2.0**-55)


@kernel
def _fill_exponentials(key: Word, first_group: int, out: Singles) -> None:
    one, log_half = np.float32(1.0), np.float32(math.log(0.5))
    for group in range(len(out)):
        row = out[group]
        fill_words(key, GROUP * (first_group + group), row.view(np.uint64), GROUP)
        for i in range(row.size):
            u = np.float32(np.int32(np.float32(row[i]).view(np.uint32) >> 1 | 1)) * _BELOW_ONE
            bits = np.int32(np.float32(u).view(np.int32) - _SINGLE_ROOT_HALF)
            near_one = np.int32((bits & (2**23 - 1)) + _SINGLE_ROOT_HALF).view(np.float32)
            s = (near_one - one) / (near_one + one)
            row[i] = np.float32(np.int32(bits >> 23)) * log_half - s * polynomial(_ATANH, s * s)


def exponentials(key: Word, start: int, stop: int, size: int) -> Singles:
    """(stop - start, size): those rows of an endless table of positive draws."""
    drawn: Singles = in_groups(_fill_exponentials, np.float32, key, start, stop, size)
    return drawn


_PAIRS = GROUP // 2

# Of one length, so that `polynomial` is compiled once for both.
_SIN = tuple((-1.0) ** k / math.factorial(2 * k + 1) for k in reversed(range(9)))
_COS = tuple((-1.0) ** k / math.factorial(2 * k) for k in reversed(range(9)))


@kernel
def _replace_uniforms(out: Floats) -> None:
    for group in range(out.shape[0]):
        # Short steps in loops of their own let the processor overlap more of them.
        for pair in range(_PAIRS):
            out[group, pair] = series_log(out[group, pair])
        for pair in range(_PAIRS):
            radius = math.sqrt(-2.0 * out[group, pair])
            quarter = (out[group, _PAIRS + pair] - 0.5) * (0.5 * math.pi)
            square = quarter * quarter
            sin, cos = quarter * polynomial(_SIN, square), polynomial(_COS, square)
            for _ in range(2):
                sin, cos = 2.0 * sin * cos, (cos - sin) * (cos + sin)
            out[group, pair], out[group, _PAIRS + pair] = radius * cos, radius * sin


def _fill_normals(key: Word, first_group: int, out: Floats) -> None:
    fill_uniforms(key, GROUP * first_group, out.reshape(-1))
    _replace_uniforms(out)


def normals(key: Word, start: int, stop: int, size: int) -> Floats:
    """(stop - start, size): those rows of an endless table of normal draws."""
    drawn: Floats = in_groups(_fill_normals, np.float64, key, start, stop, size)
    return drawn


def gamma_table(stream: Stream, start: int, stop: int, shapes: Floats) -> Floats:
    """(shapes, stop - start): a draw of each shape for each of those resamples."""
    z, u = (
        draw(stream.child(name).key, start, stop, shapes.size).T.copy()
        for name, draw in (("z", normals), ("u", uniforms))
    )
    return gammas(shapes, z, u)


def gammas(shapes: Floats, z: Floats, u: Floats) -> Floats:
    """From normal and uniform draws. A shape, at least 1, is for one row or for all."""
    out = np.empty(z.shape)
    z, u, rows = (array.reshape(shapes.size, -1) for array in (z, u, out))
    _fill_gammas(shapes, z, u, u.view(np.uint64), rows)
    return out


@exact_kernel
def _fill_gammas(shapes: Floats, zs: Floats, us: Floats, keys: Words, out: Floats) -> None:
    """A draw that is rejected takes the bits of its uniform number as the key of further ones."""
    for row in range(len(out)):
        d = shapes[row] - 1.0 / 3.0
        c = 1.0 / math.sqrt(9.0 * d) if d < np.inf else np.nan  # a fit may have failed
        # The series of the logarithm bounds the chance of rejection, which settles most draws.
        for i in range(out.shape[1]):
            t = c * zs[row, i]
            room = (1.0 - us[row, i]) * (1.0 + t if t < 0.0 else 1.0)
            is_doubtful = room <= 0.75 * d * (t * t) * (t * t)
            out[row, i] = -1.0 if is_doubtful else d * ((1.0 + t) * (1.0 + t) * (1.0 + t))
        for i in range(out.shape[1]):
            z, u, position = zs[row, i], us[row, i], 0
            while out[row, i] < 0.0:
                cube = (1.0 + c * z) * (1.0 + c * z) * (1.0 + c * z)
                if cube > 0.0 and math.log(u) < 0.5 * z * z + d * (1.0 - cube + math.log(cube)):
                    out[row, i] = d * cube
                    break
                key = word(keys[row, i], 0)
                radius = math.sqrt(-2.0 * math.log(uniform(key, position)))
                z = radius * math.cos(2.0 * math.pi * uniform(key, position + 1))
                u, position = uniform(key, position + 2), position + 3
