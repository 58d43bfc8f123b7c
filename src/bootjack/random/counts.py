"""How often each of some places is hit by uniform draws, mostly without making the draws.

Independent Poisson counts are multinomial, given their total. So counts with a mean a little too
low are drawn for all places at once, which vectorises, and only the shortfall is drawn one by one.
"""

import math
from functools import cache

import numpy as np

from bootjack.arrays import Floats, Indices, Weights
from bootjack.jit import helper
from bootjack.random.words import NARROW, Word, Words, fill_indices, fill_words, uniform, word

FEWEST_PLACES = 256
"""With fewer, single draws are quicker."""

STRIDE = 128
"""Loops run over whole multiples of this, since their odd ends would take as long as the rest."""

_STEPS, _LOWEST, _HIGHEST = 64, 16, 72
"""Means are multiples of 1/64, from 0.25 to 1.125."""
_EDGES = 6


def poisson_masses(means: Floats, count: int) -> Floats:
    """For a column of means, the chances of the first `count` values."""
    masses: Floats = np.cumprod(np.append(means**0, means / np.arange(1, count), 1), 1)
    return np.exp(-means) * masses


@cache
def poisson_tables() -> Floats:
    """A line for each mean: where 16 random bits pass from one count to the next, and the rest.

    Those bits give the probabilities only roughly. It takes a second draw in about one place of
    3,000 to make them exact: the line has the log of the chance of none, and that draw's law.
    """
    means = np.arange(1, _HIGHEST + 1)[:, None] / _STEPS
    masses = poisson_masses(means, 24)
    cells = np.floor(2**16 * masses) * (np.arange(24) <= _EDGES)
    cells[:, 0] += 2**16 - cells.sum(axis=1)
    kept = masses[:, :1] / cells[:, :1]
    rest = np.cumsum(masses - kept * cells, axis=1)
    return np.hstack([cells.cumsum(1)[:, :_EDGES], np.log(2**16 * kept), rest / rest[:, -1:]])


@helper
def _fill_poisson(
    key: Word, n: int, table: Floats, packed: Words, bits: Indices, counts: Weights
) -> int:
    padded = -(-n // STRIDE) * STRIDE
    fill_words(key, 0, packed, padded // 4)
    a, b, c = np.uint16(table[0] - 1), np.uint16(table[1] - 1), np.uint16(table[2] - 1)
    d, e, f = np.uint16(table[3] - 1), np.uint16(table[4] - 1), np.uint16(table[5] - 1)
    for i in range(padded):
        u = bits[i]
        # Narrowed to bytes at once, every comparison would be narrowed on its own.
        bits[i] = (u > a) + (u > b) + (u > c) + (u > d) + (u > e) + (u > f)
    for i in range(padded):
        counts[i] = bits[i]
    for i in range(STRIDE):
        counts[np.uint64(n + i)] = 0
    total = np.uint16(0)
    for i in range(padded):
        total = np.uint16(total + counts[i])
    made, place, position = int(total), -1, NARROW
    while True:
        place += 1 + int(math.log(uniform(key, position)) / table[_EDGES])
        if place >= n:
            return made
        count = 0
        while table[_EDGES + 1 + count] < uniform(key, position + 1):
            count += 1
        made += count - counts[place]
        counts[place], position = count, position + 2


@helper
def fill_counts(
    key: Word, draws: int, n: int, tables: Floats, packed: Words, bits: Indices, counts: Weights
) -> None:
    """For n up to `NARROW`. It also clears the next `STRIDE` counts, which must be there.

    `packed` is room for `NARROW` of the `bits`, which are a view of it.
    """
    mean = min(int((draws - 2.0 * math.sqrt(draws)) * _STEPS / n), _HIGHEST)
    made = attempt = 0
    if mean < _LOWEST or n < FEWEST_PLACES:
        for i in range(n):
            counts[i] = 0
    else:
        while attempt == 0 or made > draws:
            attempt += 1
            made = _fill_poisson(
                word(word(key, 0), attempt), n, tables[mean - 1], packed, bits, counts
            )
    for done in range(made, draws, STRIDE):
        fill_indices(key, 1 + done, n, True, packed, STRIDE // 4)
        for draw in range(min(STRIDE, draws - done)):
            counts[bits[draw]] += 1
