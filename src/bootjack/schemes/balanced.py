"""Balanced resampling (Davison, Hinkley and Schechtman 1986)."""

from dataclasses import dataclass

import numpy as np

from bootjack.arrays import Indices
from bootjack.contracts import Demand, Population, Resamples, Scheme
from bootjack.errors import InputError
from bootjack.jit import helper, kernel
from bootjack.random.stream import Stream
from bootjack.random.words import Word, word
from bootjack.sample import Sample
from bootjack.schemes.ordinary import Rows, describe_units, refuse_strata
from bootjack.schemes.rows import ListedRows


@dataclass(frozen=True)
class Balanced(Scheme):
    """Draw rows so that each appears equally often over all the resamples.

    That removes most of the Monte Carlo error from the bias, and little from the limits.
    """

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        refuse_strata(sample, "Balanced resampling")
        if size not in (None, sample.design.n_units):
            raise InputError("Balanced resamples have the sample's size, so leave out `size`.")
        return _BalancedRows(sample, sample.design.n_units, f"{describe_units(sample)}, balanced")


class _BalancedRows(Rows):
    def batch(self, demand: Demand) -> int:
        return super().batch(Demand(rows=True))

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        rows = np.empty((stop - start, self.size), np.uint32)
        _deal(stream.key, start, demand.total, rows)
        return ListedRows(self.sample, start, stop, self.size, demand.sorted_by, rows)


@helper
def _moved(place: Word, bound: Word, key: Word, other: Word) -> Word:
    place += ((word(key, int(other)) >> np.uint64(32)) * bound) >> np.uint64(32)
    return place - bound if place >= bound else place


@kernel
def _deal(key: Word, start: int, total: int, rows: Indices) -> None:
    """Shuffles `total` copies of the sample without holding them.

    A Feistel network is a keyed permutation of the cells (copy, row), so any cell's new place can
    be computed alone.
    """
    n, copies = np.uint64(rows.shape[1]), np.uint64(total)
    for resample in range(rows.shape[0]):
        for draw in range(rows.shape[1]):
            copy, row = np.uint64(start + resample), np.uint64(draw)
            row = _moved(row, n, word(key, 0), copy)
            for turn in range(1, 3):
                copy = _moved(copy, copies, word(key, 2 * turn - 1), row)
                row = _moved(row, n, word(key, 2 * turn), copy)
            rows[resample, draw] = row
