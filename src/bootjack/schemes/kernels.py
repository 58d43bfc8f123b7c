"""Smoothing kernels with mean 0 and variance 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bootjack.arrays import Floats
from bootjack.jit import kernel
from bootjack.random.normals import normals
from bootjack.random.stream import Stream
from bootjack.random.words import Word, word


@dataclass(frozen=True)
class Kernel:
    draw: Callable[[Word, int, int, int], Floats]
    quantile: Callable[[Floats], Floats]


def normal_quantile(u: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(u)


def _epanechnikov_quantile(u: Floats) -> Floats:
    return 2 * math.sqrt(5) * np.sin(np.arcsin(2 * u - 1) / 3)


def _epanechnikov(key: Word, start: int, stop: int, size: int) -> Floats:
    out = np.empty((stop - start, size))
    _fill_medians_of_three(key, start * size, out.reshape(-1))
    return out


@kernel
def _fill_medians_of_three(key: Word, position: int, out: Floats) -> None:
    """The median of three uniform draws has the parabolic density."""
    for i in range(out.size):
        first, second = word(key, 2 * (position + i)), word(key, 2 * (position + i) + 1)
        a, b = np.int64(first >> np.uint64(32)), np.int64(first & np.uint64(0xFFFFFFFF))
        median = max(min(a, b), min(max(a, b), np.int64(second >> np.uint64(32))))
        out[i] = (2 * median + 1 - 2**32) * (math.sqrt(5.0) / 2**32)


KERNELS = {
    "gaussian": Kernel(normals, normal_quantile),
    "epanechnikov": Kernel(_epanechnikov, _epanechnikov_quantile),
}


def even_noise(name: str, columns: int, pairs: int, n: int) -> Floats:
    """For each of n rows, evenly spread draws and their negatives: (columns, 2 * pairs * n)."""
    make = _even_noise if pairs * n * columns <= 1 << 16 else _even_noise.__wrapped__
    return make(name, columns, pairs, n)


@lru_cache(maxsize=8)
def _even_noise(name: str, columns: int, pairs: int, n: int) -> Floats:
    generator = Stream("even noise").generator()
    grid = KERNELS[name].quantile(0.5 + (np.arange(pairs * n) + 0.5) / (2 * pairs * n))
    half = generator.permuted(np.broadcast_to(grid.reshape(pairs, n), (columns, pairs, n)), axis=2)
    half = generator.permuted(half, axis=1) * generator.choice((-1.0, 1.0), half.shape)
    half = half.reshape(columns, -1)
    # Whitening makes the variances exactly 1 and the covariances exactly 0.
    variances, axes = np.linalg.eigh(half @ half.T / half.shape[1])
    half = (axes / np.sqrt(np.maximum(variances, 1e-9))) @ axes.T @ half
    return np.concatenate([half, -half], axis=1)
