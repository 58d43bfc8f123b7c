"""Counts for rows that each stand for many observations: by Poisson or binomial draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.interrupt import checkpoint
from bootjack.core.jit import kernel
from bootjack.core.lazy import lazy
from bootjack.core.random.discrete import binomial, fill_guides, place_of, poisson_masses
from bootjack.core.random.words import Stream, Word, uniform, word
from bootjack.core.resamples import Inner, Resamples
from bootjack.schemes.counts import TILE
from bootjack.schemes.rows import GivenCounts, Weighting, side_by_side

_ONE_BINOMIAL = 2048
"""About this many observations are drawn in the time of one binomial draw."""
_PIECE = 64
"""The most observations that share a Poisson draw."""
_ROWS = 8192


@dataclass(eq=False)
class MultinomialCounts(Weighting):
    stream: Stream

    @lazy
    def counts(self) -> Weights:
        return side_by_side(self._tiles(), self.sample.n)

    def tiles(self) -> Iterator[Weights]:
        return self._tiles() if self.sample.n > TILE else super().tiles()

    def _tiles(self) -> Iterator[Weights]:
        """The draws are shared among the tiles, and then among the rows of each."""
        copies: Any = self.sample.design.copies
        totals = np.add.reduceat(copies, np.arange(0, copies.size, _ROWS))
        sizes = np.full(self.count, self.size)
        shares = _multinomial(self.stream, self.start, sizes, totals[None]).T.astype(np.int64, "C")
        for k, draws in enumerate(shares):
            checkpoint()
            stream, own = self.stream.child(k), copies[k * _ROWS : (k + 1) * _ROWS]
            if totals[k] > _ONE_BINOMIAL * own.size:
                yield _multinomial(stream, self.start, draws, own[None])
            else:
                expected = self.size * totals[k] / totals.sum()
                rate = np.clip((expected - 3.0 * expected**0.5) / totals[k], 0.0, 1.0)
                yield _topped_up(stream, self.start, draws, own, rate)

    def nested(self, inner: Inner) -> Resamples:
        parents = inner.parents(self)
        sizes = np.full(parents.size, self.size)
        counts = _multinomial(inner.stream, inner.start, sizes, self.counts, parents)
        return GivenCounts(self.sample, inner.start, inner.stop, self.size, None, counts)


def _multinomial(
    stream: Stream, start: int, sizes: Indices, frequencies: Floats, parents: Indices | None = None
) -> Floats:
    """(resamples, rows), from frequencies (parents, rows). By default there is one parent."""
    counts = np.zeros((sizes.size, frequencies.shape[1]))
    parents = np.zeros(sizes.size, np.intp) if parents is None else parents
    _draw(stream.key, start, sizes, frequencies, frequencies.sum(axis=1), parents, counts)
    return counts


def _topped_up(
    stream: Stream, start: int, sizes: Indices, frequencies: Floats, rate: float
) -> Floats:
    """Poisson counts at a rate a little too low, and then the shortfall one by one.

    Given their total, the Poisson counts are multinomial.
    """
    ends = np.cumsum(frequencies)[None]
    pieces = np.ceil(frequencies / _PIECE).astype(np.intp)
    rows = np.repeat(np.arange(frequencies.size, dtype=np.uint32), pieces)
    laws = np.full(rows.size, _PIECE - 1, np.uint8)
    laws[np.cumsum(pieces) - 1] = frequencies - _PIECE * (pieces - 1) - 1
    means = np.arange(1, laws.max() + 2)[:, None] * rate
    masses = poisson_masses(means, 3 * _PIECE).cumsum(1)
    counts = np.zeros((sizes.size, frequencies.size))
    _top_up(stream.key, start, sizes, rows, laws, masses, ends, counts)
    return counts


@kernel
def _top_up(
    key: Word,
    start: int,
    sizes: Indices,
    rows: Indices,
    laws: Indices,
    masses: Floats,
    ends: Floats,
    counts: Floats,
) -> None:
    """Each piece belongs to one of the `rows`, and draws from one of the `laws` in `masses`."""
    guides = np.empty((len(masses), 512), np.uint32)
    row_guide = np.empty((1, 4 * ends.size), np.uint32)
    fill_guides(masses, guides)
    fill_guides(ends, row_guide)
    u = np.empty(rows.size)
    for resample in range(len(counts)):
        own, drawn, made, attempt = word(key, start + resample), counts[resample], 0, 0
        while attempt == 0 or made > sizes[resample]:
            made, attempt = 0, attempt + 1
            for row in range(drawn.size):
                drawn[row] = 0.0
            for piece in range(u.size):
                u[piece] = uniform(word(own, attempt), piece)
            for piece in range(u.size):
                count = int(np.int64(place_of(u[piece], masses, guides, laws[piece])))
                drawn[rows[piece]] += count
                made += count
        for draw in range(sizes[resample] - made):
            drawn[place_of(uniform(word(own, 0), draw), ends, row_guide, 0)] += 1.0


@kernel
def _draw(
    key: Word,
    start: int,
    sizes: Indices,
    frequencies: Floats,
    totals: Floats,
    parents: Indices,
    counts: Floats,
) -> None:
    for resample in range(counts.shape[0]):
        resample_key, draws, rest = (
            word(key, start + resample),
            sizes[resample],
            totals[parents[resample]],
        )
        for row in range(counts.shape[1]):
            frequency = frequencies[parents[resample], row]
            if draws and frequency:
                counts[resample, row] = drawn = binomial(
                    word(resample_key, row), draws, frequency / rest
                )
                draws -= drawn
                rest -= frequency
