"""Sum-based statistics of independent rows: the sums of each resample add up over partitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.contracts import Estimator, Resamples
from bootjack.design import Design
from bootjack.random.stream import Stream
from bootjack.streaming.draws import Share, over_resamples
from bootjack.streaming.formulas import Formula
from bootjack.streaming.passes import Passes, Piece, added
from bootjack.streaming.samples import Reduced
from bootjack.streaming.summaries import merge_summaries, placed


@dataclass(frozen=True)
class _Drawn:
    """Of one statistic in one group."""

    sums: Floats
    """(products, terms, resamples)"""
    summaries: Floats | None
    """The jackknife's, with positions in the input for units."""


class Sums:
    """For all groups and statistics at once, so that they share each reading of the data."""

    def __init__(
        self,
        passes: Passes,
        formulas: Mapping[Any, Sequence[Formula]],
        stream: Stream,
    ) -> None:
        self._passes, self._formulas, self._stream = passes, formulas, stream
        cells = sum(len(f.terms) * len(f.products(False)) for g in formulas.values() for f in g)
        self._span = passes.span(cells)
        reducers = {label: partial(_totals, own) for label, own in formulas.items()}
        self.totals = passes.reduce(reducers, added, self._span)
        self.drawn: dict[Any, list[_Drawn]] = {}
        self.summaries: dict[Any, list[Any]] = {}
        self._count, self._with_squares = -1, False

    def estimators(self, label: Any) -> list[Estimator]:
        design = Design(int(self._passes.sizes[label].sum()))
        return [
            _Streamed(formula.over(design, features), features)
            for index, formula in enumerate(self._formulas[label])
            for features in [_Merged(self, label, index, formula.pairs, design.count)]
        ]

    def draw(self, count: int, with_squares: bool) -> None:
        """The sums of the first `count` resamples. The jackknife goes along on the first pass."""
        if count <= self._count and with_squares <= self._with_squares:
            return
        passes, span = self._passes, self._span
        count, with_squares = max(count, self._count), with_squares or self._with_squares
        reducers = {}
        for label, own in self._formulas.items():
            totals = None if self.summaries else self.totals[label]
            group = _Group(own, totals, with_squares, int(passes.sizes[label].sum()), passes.starts)
            reducers[label] = partial(_resample, group)
        self.drawn = over_resamples(passes, self._stream, count, reducers, _merge, span)
        self.summaries = self.summaries or {
            label: [one.summaries for one in drawn] for label, drawn in self.drawn.items()
        }
        self._count, self._with_squares = count, with_squares


@dataclass(frozen=True)
class _Group:
    formulas: Sequence[Formula]
    totals: Sequence[Floats] | None
    """Given if the jackknife is wanted."""
    with_squares: bool
    n: int
    starts: Indices


def _totals(formulas: Sequence[Formula], piece: Piece) -> list[Floats]:
    return [f.features(f.sample_of(piece), with_squares=True).totals() for f in formulas]


def _resample(group: _Group, share: Share, piece: Piece) -> list[_Drawn]:
    return [_resample_one(group, k, share, piece) for k in range(len(group.formulas))]


def _resample_one(group: _Group, index: int, share: Share, piece: Piece) -> _Drawn:
    formula = group.formulas[index]
    sample = formula.sample_of(piece)
    features = formula.features(sample, group.with_squares)
    sums = np.empty(
        (len(formula.products(group.with_squares)), len(formula.terms), share.sizes.size)
    )
    for resamples in share.batches(sample):
        sums[..., resamples.start : resamples.stop] = features.sums(resamples)
    if group.totals is None:
        return _Drawn(sums, None)
    left_out = formula.left_out(sample, group.totals[index][: len(formula.pairs)], group.n)
    return _Drawn(sums, placed(merge_summaries(left_out), piece, group.starts))


def _merge(parts: list[list[_Drawn]]) -> list[_Drawn]:
    def one(each: Sequence[_Drawn]) -> _Drawn:
        known = [part.summaries for part in each if part.summaries is not None]
        summaries = merge_summaries(np.concatenate(known, axis=-1)) if known else None
        return _Drawn(np.sum([part.sums for part in each], axis=0), summaries)

    return [one(each) for each in zip(*parts, strict=True)]


@dataclass(frozen=True)
class _Merged:
    """Stands in for the features of all rows, from their sums and the sums of their squares."""

    bank: Sums
    label: Any
    index: int
    pairs: Indices
    n: int

    def totals(self) -> Floats:
        return self.sums(None)

    def sums(self, resamples: Resamples | None) -> Floats:
        return self._all_sums(resamples)[: len(self.pairs)]

    def _all_sums(self, resamples: Resamples | None) -> Floats:
        if resamples is None:
            return self.bank.totals[self.label][self.index]
        return self.bank.drawn[self.label][self.index].sums[..., resamples.start : resamples.stop]

    def variance(self, slopes: Floats, resamples: Resamples | None) -> Floats:
        sums = self._all_sums(resamples)
        squares = (slopes[:, None] * slopes * sums[self.pairs]).sum(axis=(0, 1))
        scatter = squares - (slopes * sums[: len(slopes)]).sum(axis=0) ** 2 / self.n
        variance: Floats = np.maximum(scatter, 0.0) * self.n / (self.n - 1)
        return variance


class _Streamed(Reduced):
    has_formula = True

    def __init__(self, whole: Formula, features: _Merged) -> None:
        self._whole, self._features, self.n = whole, features, features.n
        self.terms, self.estimate, self.demand = whole.terms, whole.estimate, whole.demand

    def prepare(self, n_resamples: int, with_errors: bool) -> None:
        self._features.bank.draw(n_resamples, with_errors)

    def evaluate(self, *resamples: Resamples) -> Floats:
        return self._whole.evaluate(*resamples)

    def with_standard_errors(self, *resamples: Resamples) -> tuple[Floats, Floats]:
        return self._whole.with_standard_errors(*resamples)

    def standard_error(self) -> Floats:
        return self._whole.standard_error()

    def jackknife_summaries(self, part: int) -> Floats:
        features = self._features
        features.bank.draw(0, False)
        summaries: Floats = features.bank.summaries[features.label][features.index]
        return summaries
