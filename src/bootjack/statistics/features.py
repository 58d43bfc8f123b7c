"""Products of centred columns for each unit, and their weighted sums and variances."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from bootjack.arrays import Floats, Indices, Weights
from bootjack.contracts import Resamples
from bootjack.errors import InputError
from bootjack.jit import kernel
from bootjack.lazy import lazy
from bootjack.sample import Sample

Product: TypeAlias = tuple[int, ...]
"""The variables multiplied together, in order: (0, 0, 1) is x * x * y."""

Derive: TypeAlias = Callable[[Sequence[Any]], list[Any]]

_PIECE = 1 << 15
_ROUNDING = 64 * float(np.finfo(np.float64).eps)


def frame_of(sample: Sample, column: int, statistic: str, centred: bool) -> tuple[float, float]:
    """A centre and a unit that round nothing: a central value of the data, and a power of two."""
    values = sample.column(column)
    lowest, highest = float(values.min()), float(values.max())
    if math.isinf(lowest) or math.isinf(highest):
        rows = np.flatnonzero(np.isinf(values))
        raise InputError(
            f"Column {sample.names[column]!r} holds infinity ({rows.size} in all, first at "
            f"{sample.row_name(int(rows[0]))}), so its {statistic} is not defined. "
            "Remove those rows, or use a statistic that ignores the extremes, such as the median."
        )
    some = np.sort(values[:: max(1, sample.n // 101)])
    centre = float(some[some.size // 2]) if centred else 0.0
    exponent = math.frexp(max(highest - centre, centre - lowest))[1]
    return centre, 2.0 ** min(max(exponent, -1000), 1000)


class Features:
    """Those of rows are computed a piece at a time, to save memory. Clusters are summed once."""

    def __init__(
        self,
        sample: Sample,
        groups: Sequence[Sequence[int]],
        frames: Sequence[Sequence[tuple[float, float]]],
        products: list[Product],
        derive: Derive | None,
    ) -> None:
        self._derive = derive
        self._sample, self._design, self._products = sample, sample.design, products
        self._variables = [
            list(zip(g, f, strict=True)) for g, f in zip(groups, frames, strict=True)
        ]
        self._terms = range(len(groups))
        self._by_unit = None
        if self._design.unit_of_rows is not None:
            self._by_unit = np.zeros((len(groups), len(products), self._design.n_units))
            for term in self._terms:
                for start in range(0, sample.n, _PIECE):
                    units = self._design.unit_of_rows[start : start + _PIECE]
                    _add_to_units(
                        self.of_rows(term, start, start + _PIECE), units, self._by_unit[term]
                    )

    def of_rows(self, term: int, start: int, stop: int, values: Floats | None = None) -> Floats:
        """Of some rows of the sample, or of new values."""
        columns: Any = self._sample.numbers if values is None else values
        scaled = []
        for column, (centre, unit) in self._variables[term]:
            scaled.append(columns[column][..., start:stop] - centre)
            scaled[-1] *= 1.0 / unit
        if self._products == [(0,)]:
            features: Floats = scaled[0][None]
            return features
        features = np.empty((len(self._products), *scaled[0].shape))
        for feature, product in zip(features, self._products, strict=True):
            feature[:] = scaled[product[0]] if product else 1.0
            for variable in product[1:]:
                feature *= scaled[variable]
        if self._design.weights is not None:
            features *= self._design.weights[start:stop]
        return features

    def of_units(self, term: int, start: int, stop: int) -> Floats:
        if self._by_unit is None:
            return self.of_rows(term, start, stop)
        return np.ascontiguousarray(self._by_unit[term, :, start:stop])

    @lazy
    def _running(self) -> Floats:
        """For each term and product, the sum over the rows before each row."""
        running = np.zeros((len(self._terms), len(self._products), self._sample.n + 1))
        for term in self._terms:
            for start in range(0, self._sample.n, _PIECE):
                sums = np.cumsum(self.of_rows(term, start, start + _PIECE), axis=1)
                running[term, :, start + 1 : start + 1 + _PIECE] = (
                    running[term, :, start, None] + sums
                )
        return running

    def totals(self, without: int = -1) -> Floats:
        sums = np.zeros((len(self._terms), len(self._products), 1))
        for term, start, features, weights, _ in self._pieces(None):
            if start <= without < start + _PIECE:
                weights = weights.copy()
                weights[0, without - start] -= 1
            _add_weighted(weights, 0, features, sums[term])
        return sums.transpose(1, 0, 2)

    def sums(self, resamples: Resamples) -> Floats:
        sums = np.zeros((len(self._terms), len(self._products), resamples.count))
        for term, _, features, weights, offset in self._pieces(resamples):
            _add_weighted(weights, offset, features, sums[term])
        return sums.transpose(1, 0, 2)

    def variance(self, slopes: Floats, resamples: Resamples | None) -> Floats:
        """Of the sum over units of slopes @ features, estimated from each resample on its own."""
        slopes = np.ascontiguousarray(slopes.transpose(1, 0, 2))
        edges = self._design.edges
        if resamples and resamples.values() is not None:
            edges = np.array([0, resamples.size])
        state = np.zeros((len(self._terms), slopes.shape[2], 4))
        for term, start, features, weights, offset in self._pieces(resamples, by_unit=True):
            _add_scatter(weights, offset, features, slopes[term], edges - start, state[term])
        return state[..., 0]

    def _pieces(
        self, resamples: Resamples | None, by_unit: bool = False
    ) -> Iterator[tuple[int, int, Floats, Weights, int]]:
        """A term, a first unit, features (products, lines, units), weights and their first column.

        One line of features or of weights serves all resamples. None is the sample itself.
        """
        if resamples and self._design.is_series:
            # Each resample is cut into stretches as the series was, or left whole for plain sums.
            sizes = self._design.unit_sizes if by_unit else [resamples.size]
            edges = np.concatenate([[0], np.cumsum(sizes)])
            for term in self._terms:
                sums = resamples.stretch_sums(self._running[term], edges)
                yield term, 0, sums, np.ones((1, edges.size - 1), np.uint8), 0
            return
        values = resamples.values() if resamples else None
        if values is not None and self._derive:
            values = np.array(self._derive(list(values)))
        if resamples and values is None:
            start = 0
            for weights in resamples.tiles():
                for offset in range(0, weights.shape[1], _PIECE):
                    stop = start + min(_PIECE, weights.shape[1] - offset)
                    for term in self._terms:
                        yield (
                            term,
                            start,
                            self.of_units(term, start, stop)[:, None],
                            weights,
                            offset,
                        )
                    start = stop
            return
        copies = self._design.copies
        for start in range(0, resamples.size if resamples else self._design.n_units, _PIECE):
            stop = start + _PIECE
            for term in self._terms:
                if values is None:
                    features = self.of_units(term, start, stop)[:, None]
                else:
                    features = self.of_rows(term, start, stop, values)
                ones = np.ones((1, features.shape[2]), np.uint8)
                yield term, start, features, ones if copies is None else copies[None, start:stop], 0


@kernel
def _add_to_units(features: Floats, units: Indices, sums: Floats) -> None:
    for feature in range(features.shape[0]):
        for row in range(units.size):
            sums[feature, units[row]] += features[feature, row]


@kernel
def _add_weighted(weights: Weights, offset: int, features: Floats, sums: Floats) -> None:
    for start in range(0, features.shape[2], 1024):
        width = min(1024, features.shape[2] - start)
        first, first_weight = np.uint64(start), np.uint64(offset + start)
        for resample in range(sums.shape[1]):
            w, f = min(resample, weights.shape[0] - 1), min(resample, features.shape[1] - 1)
            for feature in range(features.shape[0]):
                total = 0.0
                for step in range(width):
                    unit = np.uint64(step)  # unsigned, or the test for negative indices stops SIMD
                    total += weights[w, first_weight + unit] * features[feature, f, first + unit]
                sums[feature, resample] += total


@kernel
def _add_scatter(
    weights: Weights, offset: int, features: Floats, slopes: Floats, edges: Indices, state: Floats
) -> None:
    """`state` holds the variance of finished strata, then three sums over the current one."""
    width, linear = features.shape[2], np.empty(features.shape[2])
    first_stratum = np.searchsorted(edges, 0, "right") - 1
    for resample in range(state.shape[0]):
        w, f = min(resample, weights.shape[0] - 1), min(resample, features.shape[1] - 1)
        for unit in range(width):
            linear[unit] = slopes[0, resample] * features[0, f, unit]
        for feature in range(1, features.shape[0]):
            for unit in range(width):
                linear[unit] += slopes[feature, resample] * features[feature, f, unit]
        count, total, squares = state[resample, 1], state[resample, 2], state[resample, 3]
        stratum = first_stratum
        while stratum + 1 < edges.size and edges[stratum] < width:
            stop = min(edges[stratum + 1], width)
            for place in range(np.uint64(max(edges[stratum], 0)), np.uint64(stop)):
                weight = np.float64(weights[w, np.uint64(offset) + place])
                count += weight
                total += weight * linear[place]
                squares += weight * linear[place] * linear[place]
            stratum += 1
            if edges[stratum] <= width:
                scatter = squares - total * total / count
                if not scatter <= _ROUNDING * squares:
                    state[resample, 0] += scatter * count / (count - 1.0)
                count = total = squares = 0.0
        state[resample, 1], state[resample, 2], state[resample, 3] = count, total, squares
