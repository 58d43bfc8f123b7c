"""The family of statistics that are a formula over weighted sums of products of variables.

The formula is all that a member supplies. Running it once shows which sums it reads; the
jackknife subtracts a unit from those sums, and its derivative gives the standard error.

A `SumFormula` reduces any rows to features, whose sums merge by addition, and turns sums into
values. It does not know where the `Sums` come from: rows in memory, or passes over a file.

A group is the columns that the formula is applied to: each column in turn, or all of them. Sums
have the shape (products, groups, resamples), and values (terms x groups, resamples).
"""

import copy
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, TypeAlias

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.resamples import Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.terms import Term
from bootjack.statistics.features import ROUNDING, Features, Product, RowFeatures, Sums, frames_of
from bootjack.statistics.registry import OfColumns
from bootjack.statistics.statistic import Deletions, ErrorFormula, Estimator, term_for_column

_STEP = 2.0**-60


@dataclass(frozen=True)
class Moments:
    """What a formula reads. Values may be complex, which is how formulas are differentiated.

    So a formula compares only real parts, and changes a sign with `np.where`, not `np.abs`.
    """

    n: Any
    sums: Mapping[Product, Any]
    centre: Any
    unit: Any
    """Variable v was summed as (x - centre[v]) / unit[v], so that nothing cancels or overflows."""
    inflation: float = 1.0
    """Turns a sum over these weights into one over the data that they stand for."""

    def raw(self, *variables: int) -> Any:
        """The mean of a product of the centred and scaled variables."""
        return self.sums[tuple(sorted(variables))] / self.n

    def mean(self, variable: int) -> Any:
        return self.centre[variable] + self.raw(variable) * self.unit[variable]

    def total(self, variable: int) -> Any:
        total = self.n * self.centre[variable] + self.sums[(variable,)] * self.unit[variable]
        return total * self.inflation

    def spread(self, variable: int) -> Any:
        """The scaled variance with divisor n: exactly 0 if all values are equal."""
        square = self.raw(variable, variable)
        spread = square - self.raw(variable) ** 2
        return np.where(spread.real > ROUNDING * square.real, spread, 0.0)

    def of(self, variables: Sequence[int]) -> "Moments":
        """Some of the variables, numbered afresh."""
        own = (product for product in self.sums if set(product) <= set(variables))
        sums = {tuple(sorted(map(variables.index, product))): self.sums[product] for product in own}
        return Moments(self.n, sums, self.centre[variables], self.unit[variables], self.inflation)


OfMoments: TypeAlias = Callable[[Moments], Sequence[Any]]
"""It returns a value for each term."""


class KnowsSlopes(ABC):
    """A formula that is differentiated by its own rules, and so need not take complex values."""

    @abstractmethod
    def slopes(self, m: Moments) -> list[Floats]:
        """As `SumFormula.slopes` gives them."""


@dataclass(frozen=True)
class SumStatistic(OfColumns):
    terms: Sequence[Term]
    formula: OfMoments
    centred: bool = True
    """False keeps a sum of zeros exactly zero, but lets a large offset cancel in a spread."""
    refine: Callable[[Term, "Observed"], Term] | None = None
    """Adds to a term what the data show."""
    from_numbers: Callable[..., Sequence[Any]] | None = None
    """From a group's columns to the variables that the formula reads, row by row."""
    from_labels: Callable[[Sample], Sequence[Any]] | None = None
    """The same for columns of classes, which it checks."""
    shaped: Callable[[Sample], "SumStatistic"] | None = None
    """Gives the statistic to use in its place, if that depends on the data's classes or columns."""

    def __repr__(self) -> str:
        return ", ".join(term.name for term in self.terms)

    @property
    def may_stack(self) -> bool:
        return self.columns.count == len(self.terms) == 1

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = self.checked(samples)
        design = sample.design
        is_uneven = design.is_clustered and (
            design.is_series or design.n_units != sample.n or bool((design.unit_sizes != 1).any())
        )
        formula = SumFormula(self, sample, is_uneven or design.weights is not None)
        return [SumEstimator(formula, formula.features(formula.variables, design))]

    def variables_of(self, sample: Sample) -> list[Floats]:
        """One group's after another's, each with the shape (rows,)."""
        if self.from_labels:
            each = self.from_labels(sample)  # the flags of many classes stay a byte for each row
            return [np.asarray(v, None if each[1:] else np.float64) for v in each]
        variables = self.derived(sample.numbers)
        for index, values in enumerate(variables if self.from_numbers else ()):
            if not np.isfinite(values).all():
                self.refuse(sample, variables, index)
        return variables

    def derived(self, columns: Sequence[Any]) -> list[Floats]:
        """The variables, from columns of any one shape."""
        if self.from_labels:
            raise InputError(
                "Labels cannot be smoothed or simulated. Use " + keyword("scheme", None) + "."
            )
        if not self.from_numbers:
            return list(columns)
        count = self.columns.count
        groups = (columns[k : k + count] for k in range(0, len(columns), count))
        with np.errstate(all="ignore"):
            return [np.asarray(v, np.float64) for g in groups for v in self.from_numbers(*g)]

    def frames(self, variables: Sequence[Floats]) -> list[tuple[float, float] | None]:
        return frames_of(variables, None if self.centred else 0.0)

    def refuse(self, sample: Sample, variables: Sequence[Floats], index: int) -> NoReturn:
        """Names the cells that make a variable infinite or NaN."""
        row, count = int(np.isfinite(variables[index]).argmin()), self.columns.count
        first = index * len(sample.names) // (len(variables) * count) * count
        cells = [(sample.names[c], sample.column(c)[row]) for c in range(first, first + count)]
        if endless := [name for name, value in cells if np.isinf(value)]:
            raise InputError(
                f"Column {endless[0]!r} holds infinity at {sample.row_name(row)}, so its {self!r} "
                "is not defined. Remove such rows, or use a statistic that ignores the extremes, "
                "such as the median."
            )
        held = " and ".join(f"column {name!r} has {value:g}" for name, value in cells)
        raise InputError(
            f"The {self!r} is not defined where {held}, as at {sample.row_name(row)}. "
            f"{self.columns.remedy}"
        )


class SumFormula:
    """A statistic with its centres and units fixed, so that the sums of any rows can be added.

    They are read from `sample`: all the rows, or a sketch that has their extremes.
    """

    def __init__(self, statistic: SumStatistic, sample: Sample, weight_varies: bool) -> None:
        if statistic.shaped:
            columns = replace(statistic.columns, count=len(sample.names))
            statistic = replace(statistic.shaped(sample), columns=columns)
        self.statistic, self.shows_its_range = statistic, sample.shows_its_range
        for column in range(statistic.columns.classes, len(sample.names)):
            sample.column(column)  # it refuses text, and numbers that floats would blur
        self.variables = statistic.variables_of(sample)
        self.groups = len(sample.names) // statistic.columns.count
        self.terms = [
            term_for_column(term, sample, group) if statistic.columns.count == 1 else term
            for term in statistic.terms
            for group in range(self.groups)
        ]
        frames = statistic.frames(self.variables)
        if None in frames:
            statistic.refuse(sample, self.variables, frames.index(None))
        self._frames = np.array(frames).reshape(self.groups, -1, 2)
        self._centre, self._unit = self._frames.T[..., None]
        read: dict[Product, Floats] = defaultdict(lambda: np.ones(1))
        with np.errstate(all="ignore"):
            statistic.formula(Moments(sample.n, read, self._centre, self._unit))
        # The empty product sums to the weight, which varies if clusters or weights do.
        self.products = [()] * weight_varies + sorted(read)

    def features(self, variables: Sequence[Floats], design: Design) -> RowFeatures:
        """Of any rows, from their `SumStatistic.variables_of`."""
        return RowFeatures(variables, design, self._frames, self.products, self.statistic.derived)

    def moments(self, sums: Any, size: int, inflation: float, groups: Any = ...) -> Moments:
        by_product = dict(zip(self.products, sums[:, groups], strict=True))
        frame = self._centre[:, groups], self._unit[:, groups]
        return Moments(by_product.get((), size), by_product, *frame, inflation)

    def values(self, sums: Floats, size: int, inflation: float = 1.0) -> Floats:
        """Of resamples of `size` units."""
        with np.errstate(all="ignore"):
            return np.concatenate(self.statistic.formula(self.moments(sums, size, inflation)))

    def slopes(
        self, of_moments: OfMoments, sums: Floats, size: int, inflation: float
    ) -> list[Floats]:
        """For each term, its derivative in each sum."""
        if isinstance(of_moments, KnowsSlopes):
            return of_moments.slopes(self.moments(sums, size, inflation))
        stepped, steps = imaginary_steps(sums)
        return [value.imag / steps for value in of_moments(self.moments(stepped, size, inflation))]


def imaginary_steps(sums: Floats) -> tuple[Any, Floats]:
    """A tiny one in each sum in turn gives each derivative without subtracting nearby values."""
    steps = _STEP * np.where(sums != 0.0, np.abs(sums), 1.0)
    turns = np.eye(len(sums)).reshape(len(sums), -1, *[1] * (sums.ndim - 1))
    return sums[:, None] + 1j * turns * steps, steps


class SumEstimator(Estimator):
    demand = Demand(units_only=True, streams=True)

    def __init__(self, formula: SumFormula, sums: Sums) -> None:
        self.formula, self.sums = formula, sums
        design = sums.design
        count = len(formula.products) * formula.groups
        knows_slopes = isinstance(formula.statistic.formula, KnowsSlopes)
        turns = len(formula.statistic.terms) if knows_slopes else len(formula.products)
        self.cost = Cost(0.05 * (count - 1), max(32, (1 << 17) // (count * turns)))
        self.estimate = formula.values(sums.totals, design.count, design.mean_weight)[:, 0]
        self.terms = tuple(
            self._refined(term, k % formula.groups) for k, term in enumerate(formula.terms)
        )

    def _refined(self, term: Term, group: int) -> Term:
        statistic = self.formula.statistic
        if term.limits and not self.sums.design.is_simple:  # they are for independent rows
            term = replace(term, limits={})
        return statistic.refine(term, Observed(self, group)) if statistic.refine else term

    def _scale(self, resamples: Resamples | None) -> tuple[int, float]:
        """The size and the inflation of resamples, or of the sample itself."""
        design = self.sums.design
        if resamples is None:
            return design.count, design.mean_weight
        return resamples.size, resamples.inflation * design.mean_weight

    def summed(self, part: int) -> Sequence[object]:
        return [self.sums]

    def prepare(self, n_resamples: int, with_errors: bool) -> None:
        self.sums.prepare(n_resamples, with_errors)

    def evaluate(self, *resamples: Resamples) -> Floats:
        return self.formula.values(self.sums.of(resamples[0]), *self._scale(resamples[0]))

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        size, inflation = self._scale(None)
        return self.sums.jackknife(partial(self.formula.values, size=size - 1, inflation=inflation))

    def error_formula(self) -> ErrorFormula:
        own = partial(self.standard_errors, self.formula.statistic.formula)
        return ErrorFormula(own, self._with_standard_errors)

    def standard_errors(self, of_moments: OfMoments) -> Floats:
        return self._delta_method(of_moments, self.sums.totals, None)[:, 0]

    def _with_standard_errors(self, *resamples: Resamples) -> tuple[Floats, Floats]:
        sums = self.sums.of(own := resamples[0])
        errors = self._delta_method(self.formula.statistic.formula, sums, own)
        return self.formula.values(sums, *self._scale(own)), errors

    def _delta_method(
        self, of_moments: OfMoments, sums: Floats, resamples: Resamples | None
    ) -> Floats:
        with np.errstate(all="ignore"):
            slopes = self.formula.slopes(of_moments, sums, *self._scale(resamples))
        return self.errors(slopes, resamples)

    @np.errstate(all="ignore")
    def errors(self, slopes: Sequence[Floats], resamples: Resamples | None) -> Floats:
        """The standard errors of each term's linear approximation, under the design."""
        errors = []
        for own in slopes:
            steepest = np.abs(own).max(axis=0)
            own /= np.where(steepest > 0, steepest, 1.0)
            errors.append(np.sqrt(self.sums.variance(own, resamples)) * steepest)
        return np.concatenate(errors)

    def moments(self, resamples: Resamples | None) -> Moments:
        """For a formula that reads more than these sums."""
        sums = self.sums.totals if resamples is None else self.sums.of(resamples)
        return self.formula.moments(sums, *self._scale(resamples))

    def moments_without(self, start: int, stop: int) -> Moments:
        """The same, without each of some units."""
        size, inflation = self._scale(None)
        rest = self.sums.jackknife(lambda sums: sums).values(start, stop)
        return self.formula.moments(rest, size - 1, inflation)


class Observed:
    """What `refine` may know of one group's data, whether they are in memory or streamed."""

    def __init__(self, estimator: SumEstimator, group: int) -> None:
        self._estimator, self._group = estimator, group
        formula, self.design = estimator.formula, estimator.sums.design
        width = len(formula.variables) // formula.groups
        self.variables = formula.variables[group * width : (group + 1) * width]
        """In all rows or in a sketch: they show which values occur, but not how often."""
        self.shows_its_range = formula.shows_its_range
        self._view: Callable[[Moments], Moments] = lambda m: m

    def of(self, variables: Sequence[int]) -> "Observed":
        """As a built-in would see some of the variables, if it read those alone."""
        own = copy.copy(self)
        own.variables, own._view = [self.variables[k] for k in variables], lambda m: m.of(variables)
        return own

    @lazy
    def moments(self) -> Moments:
        formula, totals, design = self._estimator.formula, self._estimator.sums.totals, self.design
        return self._view(formula.moments(totals, design.count, design.mean_weight, (self._group,)))

    def standard_error(self, of_moments: OfMoments) -> float:
        errors = self._estimator.standard_errors(lambda m: of_moments(self._view(m)))
        return float(errors[self._group])

    def effective_units(self) -> int:
        """Kish's (1965) sample size at the worst, when the rows of a cluster always agree."""
        sums, count = self._estimator.sums, self.design.count
        if not (isinstance(sums, Features) and () in sums.products):
            return count
        sizes = sums.of_units(0, count)[0, 0]
        return int(sizes.sum() ** 2 / (sizes @ sizes) + 1e-9)
