"""Counts for rows that each stand for many observations: one binomial draw for each row."""

from dataclasses import dataclass

import numpy as np

from bootjack.arrays import Floats, Indices, Weights
from bootjack.contracts import Inner, Resamples
from bootjack.jit import kernel
from bootjack.lazy import lazy
from bootjack.random.stream import Stream
from bootjack.random.variates import binomial
from bootjack.random.words import Word, word
from bootjack.schemes.rows import Weighting


@dataclass(eq=False)
class MultinomialCounts(Weighting):
    stream: Stream
    frequencies: Floats
    """One line for each sample that is drawn from."""
    parents: Indices

    has_rows = False

    @lazy
    def counts(self) -> Weights:
        counts = np.zeros((self.count, self.sample.n))
        _draw(self.stream.key, self.start, self.size, self.frequencies, self.parents, counts)
        return counts

    def nested(self, inner: Inner) -> Resamples:
        parents = np.arange(inner.start, inner.stop) // inner.each - self.start
        return MultinomialCounts(
            self.sample,
            inner.start,
            inner.stop,
            self.size,
            None,
            inner.stream,
            self.counts,
            parents,
        )


@kernel
def _draw(
    key: Word, start: int, size: int, frequencies: Floats, parents: Indices, counts: Floats
) -> None:
    for resample in range(counts.shape[0]):
        resample_key, draws, rest = word(key, start + resample), size, float(size)
        for row in range(counts.shape[1]):
            frequency = frequencies[parents[resample], row]
            if draws and frequency:
                counts[resample, row] = drawn = binomial(
                    word(resample_key, row), draws, frequency / rest
                )
                draws -= drawn
                rest -= frequency
