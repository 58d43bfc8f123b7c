"""Counts: draws from tables of cumulative masses, binomial draws, and multinomial ones.

A guide table says where to start looking among the masses, so that a draw takes a step or two.
Independent Poisson counts are multinomial, given their total. So counts with a mean a little too
low are drawn for all places at once, which vectorises, and only the shortfall is drawn one by one.
"""

import math
from functools import cache

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.jit import helper, kernel
from bootjack.core.random.words import NARROW, Word, Words, fill_indices, fill_words, uniform, word


@helper
def fill_guides(masses: Floats, guides: Indices) -> None:
    for row in range(len(masses)):
        step, place = masses[row, -1] / guides.shape[1], 0
        for cell in range(guides.shape[1]):
            while masses[row, place] < cell * step:
                place += 1
            guides[row, cell] = place


@helper
def place_of(u: float, masses: Floats, guides: Indices, row: int) -> np.uint64:
    """Where a uniform draw falls in one row of the masses."""
    place = np.uint64(guides[row, np.uint64(np.int64(u * guides.shape[1]))])
    while masses[row, place] < u * masses[row, -1]:
        place += np.uint64(1)
    return place


@helper
def binomial(key: Word, trials: int, chance: float) -> int:
    """By inversion for a small mean, or transformed rejection with squeeze (Hörmann 1993)."""
    p, count = chance if chance <= 0.5 else 1.0 - chance, 0
    if trials * p < 10.0:
        left, mass = uniform(key, 0), math.exp(trials * math.log1p(-p))
        while left > mass > 0.0 and count < trials:
            left -= mass
            count += 1
            mass *= (trials - count + 1) * p / (count * (1.0 - p))
        return count if chance <= 0.5 else trials - count
    sd = math.sqrt(trials * p * (1.0 - p))
    b = 1.15 + 2.53 * sd
    a = -0.0873 + 0.0248 * b + 0.01 * p
    position = 0
    while True:
        u, v = uniform(key, position) - 0.5, uniform(key, position + 1)
        position += 2
        margin = 0.5 - abs(u)
        count = math.floor((2.0 * a / margin + b) * u + trials * p + 0.5)
        if not 0 <= count <= trials:
            continue
        if margin >= 0.07 and v <= 0.92 - 4.2 / b:
            break
        mode = math.floor((trials + 1) * p)
        log_mass_over_mode = (
            _log_factorials(mode + 1.0, count + 1.0)
            + _log_factorials(trials - mode + 1.0, trials - count + 1.0)
            + (count - mode) * math.log(p * (trials - count + 1.0) / ((1.0 - p) * (count + 1.0)))
        )
        if math.log(v * (2.83 + 5.1 / b) * sd / (a / (margin * margin) + b)) <= log_mass_over_mode:
            break
    return count if chance <= 0.5 else trials - count


@helper
def _log_factorials(a: float, b: float) -> float:
    """log(Gamma(a) / Gamma(b)) less (a - b) (log b - 1), in a form in which nothing cancels."""
    return (a - 0.5) * math.log1p((a - b) / b) + _stirling_rest(a) - _stirling_rest(b)


@helper
def _stirling_rest(z: float) -> float:
    if z < 10.0:
        return math.lgamma(z) - (z - 0.5) * math.log(z) + z - 0.5 * math.log(2.0 * math.pi)
    r = 1.0 / z
    return r * (1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260 - r * r / 1680)))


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
    """A row for each mean: where 16 random bits pass from one count to the next, and the rest.

    Those bits give the probabilities only roughly. It takes a second draw in about one place of
    3,000 to make them exact: the row has the log of the chance of none, and that draw's law.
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
        # Each choice is one masked move, where adding up the comparisons would take two steps.
        u = bits[i]
        drawn = np.uint16(u > a)
        drawn = np.uint16(2) if u > b else drawn
        drawn = np.uint16(3) if u > c else drawn
        drawn = np.uint16(4) if u > d else drawn
        drawn = np.uint16(5) if u > e else drawn
        counts[i] = np.uint16(6) if u > f else drawn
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


def block_counts(key: Word, start: int, first: int, draws: Indices, block: int, n: int) -> Weights:
    """How often each resample from `start` on draws each of n places from `first` on.

    `draws` (resamples, blocks) fall in each block, which has up to `NARROW` places.
    """
    counts, packed = np.empty(len(draws) * n + STRIDE, np.uint8), np.empty(NARROW // 4, np.uint64)
    room = poisson_tables(), packed, packed.view(np.uint16)
    _fill_counts(key, start, first, draws, block, n, *room, counts)
    return counts[:-STRIDE].reshape(-1, n)


@kernel
def _fill_counts(
    key: Word,
    start: int,
    first: int,
    of_blocks: Indices,
    block: int,
    width: int,
    tables: Floats,
    packed: Words,
    bits: Indices,
    out: Weights,
) -> None:
    """Each block also clears the next `STRIDE` counts, which must be there."""
    for resample in range(len(of_blocks)):
        for k in range(of_blocks.shape[1]):
            own = word(word(key, start + resample), 2 * (first + k * block) + 1)
            draws, n = of_blocks[resample, k], min(block, width - k * block)
            counts = out[resample * width + k * block :]
            mean = min(int((draws - 2.0 * math.sqrt(draws)) * _STEPS / n), _HIGHEST)
            made = attempt = 0
            if mean < _LOWEST or n < FEWEST_PLACES:
                for i in range(n):
                    counts[i] = 0
            else:
                while attempt == 0 or made > draws:
                    attempt += 1
                    again = word(word(own, 0), attempt)
                    made = _fill_poisson(again, n, tables[mean - 1], packed, bits, counts)
            for done in range(made, draws, STRIDE):
                fill_indices(own, 1 + done, n, True, packed, STRIDE // 4)
                for draw in range(min(STRIDE, draws - done)):
                    counts[bits[draw]] += 1
