"""Gamma draws in bulk, by Marsaglia and Tsang's (2000) method, which seldom tries twice."""

import math

import numpy as np

from bootjack.arrays import Floats
from bootjack.jit import exact_kernel, helper
from bootjack.random.logs import series_log
from bootjack.random.normals import normals
from bootjack.random.stream import Stream
from bootjack.random.words import Word, uniform, uniforms, word


def gamma_table(stream: Stream, start: int, stop: int, shapes: Floats) -> Floats:
    """A line for each shape, and a column for each of the resamples `start` to `stop`."""
    z, u = (
        draw(stream.child(name).key, start, stop, shapes.size).T.copy()
        for name, draw in (("z", normals), ("u", uniforms))
    )
    return gammas(shapes, z, u)


def gammas(shapes: Floats, z: Floats, u: Floats) -> Floats:
    """In place of the normal draws `z`. A shape, at least 1, is for one line or for all."""
    out = z.reshape(shapes.size, -1)
    _replace_normals(shapes, u.reshape(out.shape), out)
    return out.reshape(z.shape)


@helper
def _is_accepted(d: float, cube: float, z: float, u: float) -> bool:
    bound = 0.5 * z * z + d * (1.0 - cube + series_log(max(cube, 1e-300)))
    return (cube > 0.0) & (series_log(u) < bound)


@helper
def _retried(key: Word, d: float, c: float) -> float:
    position = 0
    while True:
        radius = math.sqrt(-2.0 * math.log(uniform(key, position)))
        z = radius * math.cos(2.0 * math.pi * uniform(key, position + 1))
        cube = (1.0 + c * z) ** 3
        if _is_accepted(d, cube, z, uniform(key, position + 2)):
            return d * cube
        position += 3


@exact_kernel
def _replace_normals(shapes: Floats, uniforms: Floats, out: Floats) -> None:
    for line in range(len(out)):
        d = shapes[line] - 1.0 / 3.0
        c, u, drawn = 1.0 / math.sqrt(9.0 * d), uniforms[line], out[line]
        if not d < np.inf:  # a fit that failed
            drawn[:] = np.nan
            continue
        for i in range(drawn.size):
            root = 1.0 + c * drawn[i]
            cube = root * root * root
            drawn[i] = d * cube if _is_accepted(d, cube, drawn[i], u[i]) else -1.0
        for i in range(drawn.size):
            if drawn[i] < 0.0:
                drawn[i] = _retried(word(np.float64(u[i]).view(np.uint64), 0), d, c)
