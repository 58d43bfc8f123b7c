"""The shortcut for quantiles: draw only the order statistics that are read.

A resample is n uniform draws mapped to sorted rows, and the gaps between chosen uniform order
statistics are normalised gamma draws. So a replicate costs the same at every n.
"""

from dataclasses import dataclass

import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.jit import kernel
from bootjack.lazy import lazy
from bootjack.random.stream import Stream
from bootjack.random.variates import gamma
from bootjack.random.words import Word, uniforms, word
from bootjack.schemes.rows import RepeatedRows


@dataclass(eq=False)
class DrawnRanks(RepeatedRows):
    stream: Stream
    ranks: tuple[int, ...]
    """Rising, and counted from 0."""

    def order_statistic(self, column: int, rank: int) -> Floats | None:
        if column != self.sorted_by or rank not in self.ranks:
            return None
        return self.sample.sorted(column)[self._place(self._edges[1 + self.ranks.index(rank)])]

    def places(self) -> Indices:
        # Given the order statistics drawn, the other draws are uniform in the gaps between them.
        gap = np.searchsorted(self.ranks, np.arange(self.size))
        low, high = self._edges[gap].T, self._edges[gap + 1].T
        within = uniforms(self.stream.child("gaps").key, self.start, self.stop, self.size)
        draws = np.minimum(low + within * (high - low), high)
        draws[:, self.ranks] = self._edges[1:-1].T
        return self.shuffled(self._place(draws), self.stream)

    @lazy
    def _edges(self) -> Floats:
        """0, the uniform order statistic of each rank, and 1."""
        shapes = np.diff(np.array([-1, *self.ranks, self.size], np.float64))
        edges = np.zeros((shapes.size + 1, self.count))
        _draw_edges(self.stream.key, self.start, shapes, edges)
        return edges

    def _place(self, draws: Floats) -> Indices:
        return np.minimum((draws * self.sample.n).astype(np.intp), self.sample.n - 1)


@kernel
def _draw_edges(key: Word, start: int, shapes: Floats, edges: Floats) -> None:
    for resample in range(edges.shape[1]):
        resample_key = word(key, start + resample)
        total = 0.0
        for gap in range(shapes.size):
            total += gamma(word(resample_key, gap), shapes[gap])
            edges[gap + 1, resample] = total
        for gap in range(shapes.size):
            edges[gap + 1, resample] /= total
