"""The family of statistics that are a formula over weighted sums of products of columns.

The formula is all that a member supplies. Running it once shows which sums it reads; the
jackknife subtracts a row from those sums, and its derivative gives the standard error.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bootjack.arrays import Floats, Weights
from bootjack.contracts import Demand, Estimator, Resamples, Statistic, Term
from bootjack.errors import InputError
from bootjack.jit import kernel
from bootjack.lazy import lazy
from bootjack.sample import Sample
from bootjack.statistics.binding import only_sample, term_for_column

Product: TypeAlias = tuple[int, ...]
"""The variables multiplied together, in order: (0, 0, 1) is x * x * y."""

_ROUNDING = 64 * np.finfo(np.float64).eps
_STEP = 2.0**-40
_PIECE = 1 << 15


@dataclass(frozen=True)
class Moments:
    """What a formula reads. Values may be complex, which is how formulas are differentiated."""

    n: int
    rows: int
    """In the data that a sum is for. A resample that stands for them may have another `n`."""
    sums: Mapping[Product, Any]
    centre: Any
    unit: Any
    """Variable v was summed as (x - centre[v]) / unit[v], so that nothing cancels or overflows."""

    def raw(self, *variables: int) -> Any:
        """The mean of a product of the centred and scaled variables."""
        return self.sums[variables] / self.n

    def mean(self, variable: int) -> Any:
        return self.centre[variable] + self.raw(variable) * self.unit[variable]

    def total(self, variable: int) -> Any:
        scaled = self.sums[(variable,)] * (self.rows / self.n)
        return self.rows * self.centre[variable] + scaled * self.unit[variable]

    def spread(self, variable: int) -> Any:
        """The scaled variance with divisor n: exactly 0 if all values are equal."""
        square = self.raw(variable, variable)
        spread = square - self.raw(variable) ** 2
        return np.where(spread.real > _ROUNDING * square.real, spread, 0.0)


@dataclass(frozen=True)
class SumStatistic(Statistic):
    term: Term
    formula: Callable[[Moments], Any]
    variables: int = 1
    """With one, the statistic is computed for every column."""
    centred: bool = True
    refine: Callable[[Term, Sample, int], Term] | None = None
    """Checks a column, and adds to its term what the values show."""

    def __repr__(self) -> str:
        return self.term.name

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = only_sample(samples, self.term.name)
        width = len(sample.names)
        if self.variables == 1:
            terms = [term_for_column(self.term, sample, column) for column in range(width)]
            return [_SumEstimator(self, sample, [(column,) for column in range(width)], terms)]
        if width != self.variables:
            raise InputError(
                f"The {self.term.name} needs {self.variables} columns, and the data have {width}. "
                "Choose them with `columns`, or pass a tuple of arrays: (x, y)."
            )
        return [_SumEstimator(self, sample, [tuple(range(width))], [self.term])]


class _SumEstimator(Estimator):
    """Sums have the shape (products, terms, resamples)."""

    has_formula = True
    demand = Demand()

    def __init__(
        self,
        statistic: SumStatistic,
        sample: Sample,
        columns: list[tuple[int, ...]],
        terms: list[Term],
    ) -> None:
        self._formula, self._sample, self._columns = statistic.formula, sample, columns
        frames = [[_frame(statistic, sample, column) for column in group] for group in columns]
        self._centre, self._unit = np.array(frames).T[..., None]
        if statistic.refine:
            terms = [statistic.refine(t, sample, c[0]) for t, c in zip(terms, columns, strict=True)]
        self.terms = tuple(terms)
        read: dict[Product, Floats] = defaultdict(lambda: np.ones(1))
        with np.errstate(all="ignore"):
            self._formula(Moments(sample.n, sample.n, read, self._centre, self._unit))
        self._products = sorted(read)
        self.batch = max(32, (1 << 17) // (len(self._products) ** 2 * len(self.terms)))
        self._totals = self._sum_rows(self._products)
        self.estimate = self._value(self._totals, sample.n)[:, 0]

    def evaluate(self, *resamples: Resamples) -> Floats:
        return self._value(self._sum(resamples[0], self._products), resamples[0].size)

    def with_standard_errors(self, *resamples: Resamples) -> tuple[Floats, Floats]:
        sums, n = self._sum(resamples[0], self._with_squares), resamples[0].size
        return self._value(sums, n), self._delta_method(sums, n)

    def standard_error(self) -> Floats:
        return self._delta_method(self._sum_rows(self._with_squares), self._sample.n)[:, 0]

    def units(self, part: int) -> int:
        return self._sample.n

    def jackknife(self, part: int, start: int, stop: int) -> Floats:
        rest = np.empty((len(self._products), len(self.terms), stop - start))
        for term in range(len(self.terms)):
            rest[:, term] = self._totals[:, term] - self._features(
                term, self._products, start, stop
            )
        for k, product in enumerate(self._products):
            if len(product) == 2 and product[0] == product[1]:
                # Subtracting an outlier's square would leave only its rounding error.
                for term, row in np.argwhere(rest[k] < 0.01 * self._totals[k]):
                    exact = self._sum_rows(self._products, without=start + row)
                    rest[:, term, row] = exact[:, term, 0]
        return self._value(rest, self._sample.n - 1, deleted=1)

    @lazy
    def _with_squares(self) -> list[Product]:
        pairs = itertools.combinations_with_replacement(self._products, 2)
        return self._products + sorted({tuple(sorted(a + b)) for a, b in pairs} - {*self._products})

    def _features(
        self, term: int, products: list[Product], start: int, stop: int, values: Any = None
    ) -> Floats:
        """Of some rows of the sample, or of other values."""
        columns: Any = self._sample.numbers if values is None else values
        scaled = [
            (columns[column][..., start:stop] - self._centre[v, term, 0])
            * (1.0 / self._unit[v, term, 0])
            for v, column in enumerate(self._columns[term])
        ]
        return _multiply(scaled, products)

    def _sum(self, resamples: Resamples, products: list[Product]) -> Floats:
        sums = np.zeros((len(self.terms), len(products), resamples.count))
        if (values := resamples.values()) is not None:
            for start, term in itertools.product(
                range(0, resamples.size, _PIECE), range(len(sums))
            ):
                features = self._features(term, products, start, start + _PIECE, values)
                lines = features.reshape(-1, features.shape[-1])
                ones = np.ones((1, lines.shape[1]), np.uint8)
                _add_weighted(ones, 0, lines, sums[term].reshape(-1, 1))
            return sums.transpose(1, 0, 2)
        start = 0
        for weights in resamples.tiles():
            for offset in range(0, weights.shape[1], _PIECE):
                stop = start + min(_PIECE, weights.shape[1] - offset)
                for term in range(len(self.terms)):
                    features = self._features(term, products, start, stop)
                    _add_weighted(weights, offset, features, sums[term])
                start = stop
        return sums.transpose(1, 0, 2)

    def _sum_rows(self, products: list[Product], without: int = -1) -> Floats:
        sums = np.zeros((len(products), len(self.terms), 1))
        for start in range(0, self._sample.n, _PIECE):
            for term in range(len(self.terms)):
                features = self._features(term, products, start, start + _PIECE)
                if start <= without < start + _PIECE:
                    features[:, without - start] = 0.0
                sums[:, term, 0] += features.sum(axis=1)
        return sums

    def _value(self, sums: Any, n: int, deleted: int = 0) -> Floats:
        by_product = dict(zip(self._products, sums, strict=False))
        moments = Moments(n, self._sample.n - deleted, by_product, self._centre, self._unit)
        with np.errstate(all="ignore"):
            values: Floats = self._formula(moments)
        return values

    def _delta_method(self, sums: Floats, n: int) -> Floats:
        k = len(self._products)
        first = sums[:k]
        # A tiny imaginary step gives each derivative without subtracting nearby values.
        steps = _STEP * np.sqrt([sums[self._square(a, a)] for a in range(k)]) + _STEP**4
        stepped = first[:, None] + 1j * np.eye(k)[..., None, None] * steps
        with np.errstate(all="ignore"):
            slopes = self._value(stepped, n).imag / steps
            steepest = np.abs(slopes).max(axis=0)
            slopes = slopes / np.where(steepest > 0, steepest, 1.0)
            scatter = -((slopes * first).sum(axis=0) ** 2) / n
            magnitude = np.zeros_like(scatter)
            for a, b in itertools.combinations_with_replacement(range(k), 2):
                part = (1 + (a != b)) * slopes[a] * slopes[b] * sums[self._square(a, b)]
                scatter += part
                magnitude += np.abs(part)
            scatter[scatter <= _ROUNDING * magnitude] = 0.0
            errors: Floats = np.sqrt(scatter * n / (n - 1)) * steepest
        return errors

    def _square(self, a: int, b: int) -> int:
        return self._with_squares.index(tuple(sorted(self._products[a] + self._products[b])))


def _multiply(variables: Sequence[Floats], products: list[Product]) -> Floats:
    if products == [(0,)]:
        return variables[0][None]
    features = np.empty((len(products), *variables[0].shape))
    for feature, product in zip(features, products, strict=True):
        feature[:] = variables[product[0]]
        for variable in product[1:]:
            feature *= variables[variable]
    return features


def _frame(statistic: SumStatistic, sample: Sample, column: int) -> tuple[float, float]:
    """A centre and a unit that round nothing: a central value of the data, and a power of two."""
    values = sample.column(column)
    lowest, highest = float(values.min()), float(values.max())
    if math.isinf(lowest) or math.isinf(highest):
        rows = np.flatnonzero(np.isinf(values))
        raise InputError(
            f"Column {sample.names[column]!r} holds infinity ({rows.size} in all, first at "
            f"{sample.describe_row(int(rows[0]))}), so its {statistic.term.name} is not defined. "
            "Remove those rows, or use a statistic that ignores the extremes, such as the median."
        )
    some = np.sort(values[:: max(1, sample.n // 101)])
    centre = float(some[some.size // 2]) if statistic.centred else 0.0
    exponent = math.frexp(max(highest - centre, centre - lowest))[1]
    return centre, 2.0 ** min(max(exponent, -1000), 1000)


@kernel
def _add_weighted(weights: Weights, offset: int, features: Floats, sums: Floats) -> None:
    for start in range(0, features.shape[1], 1024):
        width = min(1024, features.shape[1] - start)
        first, first_weight = np.uint64(start), np.uint64(offset + start)
        for resample in range(weights.shape[0]):
            for feature in range(features.shape[0]):
                total = 0.0
                for step in range(width):
                    row = np.uint64(step)  # unsigned, or the test for negative indices stops SIMD
                    total += weights[resample, first_weight + row] * features[feature, first + row]
                sums[feature, resample] += total
