"""A statistic on the real labels and on permutations of them, with a standard error for each."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.jit import kernel
from bootjack.core.lazy import lazy
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Demand, Resamples
from bootjack.engine.options import Options
from bootjack.engine.plan import require_room, usual_resamples
from bootjack.engine.run import Run
from bootjack.inference import permutation as tests
from bootjack.inference.exact import Binomial, OrderStatistics
from bootjack.inference.replicates import finite_sd
from bootjack.schemes.permutations import Chosen, Relabelling
from bootjack.statistics.functions import agree
from bootjack.statistics.moments import within_one
from bootjack.statistics.quantiles import quantile_of
from bootjack.statistics.ranked import Reweighted
from bootjack.statistics.statistic import Estimator

HALVES = 24
"""Random halves of the data that give a standard error, if no formula does."""

Errors = Literal["formula", "products", "ranks", "halves", "none"]
Form = Literal["", "distance", "ratio"]
"""Of a function of all groups: 0 if they are equal, whatever their order, or inverted by a swap."""


@dataclass(frozen=True, eq=False)
class Reading:
    """How one estimator reads a permutation."""

    estimator: Estimator
    population: Relabelling
    is_joint: bool
    """Whether it takes all groups at once, and not each in turn."""
    is_matched: bool
    studentize: bool
    seed: int
    form: Form = ""

    @lazy
    def errors(self) -> Errors:
        """Where its standard errors come from."""
        terms = self.estimator.terms
        shares = (term.limits.get("binomial") for term in terms)
        # Rows of 0 and 1 with one mean have one distribution, so the classical test is exact.
        if not self.studentize or all(
            isinstance(own, Binomial) and own.trials == self.population.sample.n for own in shares
        ):
            return "none"
        if self.is_matched:  # a swap keeps the size of each pair's difference
            are_means = all(term.is_like_a_mean and not term.robust for term in terms)
            return "none" if are_means else "halves"
        if self.estimator.error_formula():
            return "formula"
        return "ranks" if len(self._quantiles) == len(terms) else "halves"

    @lazy
    def _quantiles(self) -> list[tuple[int, float]]:
        """The column and the probability of each term that is a quantile of a whole column."""
        column, sample = self.estimator.demand.sorted_by, self.population.sample
        limits = (term.limits.get("order-statistic") for term in self.estimator.terms)
        return [
            (column, own.p)
            for own in limits
            if isinstance(own, OrderStatistics) and column is not None and not self.is_joint
            if 0 < own.p < 1 and own.values is sample.sorted(column)
        ]

    @lazy
    def _halves(self) -> list[Flags]:
        stream = Stream.of(self.seed).child("halves")
        by_strata = self.is_matched and self.population.table.max() == 1
        return [self.population.half(stream.child(k), by_strata) for k in range(HALVES)]

    def __call__(self, labels: Indices, start: int) -> Floats:
        """(1 or 2, groups, terms, permutations): the values, and any standard errors."""
        parts = self.population.parts(labels, start, self.estimator.demand)
        calls = [list(parts)] if self.is_joint else ([part] for part in parts)
        with np.errstate(all="ignore"):
            if self.errors != "halves":
                return np.stack([self._read(call) for call in calls], axis=1)
            each = np.array([self._with_halves(call) for call in calls])
            if self.is_matched and (groups := len(each)) > 1:  # what pairs share is no error
                each[..., 1:] -= each[..., 1:].mean(axis=0)
                each[..., 1:] *= np.sqrt(groups / (groups - 1))
            return np.array([each[..., 0], finite_sd(each[..., 1:])])

    def _read(self, parts: Sequence[Resamples]) -> Floats:
        if self.errors == "formula" and (formula := self.estimator.error_formula()):
            return np.array(formula.with_replicates(*parts))
        values = self.estimator.evaluate(*parts)
        if self.errors == "none":
            return values[None]
        return np.array([values, [_quantile_error(parts[0], *own) for own in self._quantiles]])

    def _with_halves(self, parts: Sequence[Resamples]) -> Floats:
        """(terms, permutations, 1 + halves). Over halves a statistic has its own variance."""
        halves = ([self.population.within(part, kept) for part in parts] for kept in self._halves)
        return np.stack([self.estimator.evaluate(*parts), *map(self._on_half, halves)], axis=-1)

    def _on_half(self, parts: Sequence[Resamples]) -> Floats:
        """A function is given batches of one size, and may refuse so few rows."""
        if not self.estimator.cost.runs_user_code:
            return self.estimator.evaluate(*parts)
        values = np.full((len(self.estimator.terms), parts[0].count), np.nan)
        sizes = np.broadcast_to(parts[0].size, parts[0].count)
        for size in np.unique(sizes):
            alike = sizes == size
            some = parts if alike.all() else [cast(Chosen, part).some(alike) for part in parts]
            some = [replace(part, size=int(np.max(part.size))) for part in some]
            with contextlib.suppress(InputError):
                if all(part.size for part in some):
                    values[:, alike] = self.estimator.evaluate(*some)
        return values

    def is_confirmed(self, called: Estimator, found: Floats, labels: Any) -> bool:
        """Whether real calls bear out a compiled function, on the data and at its extremes."""
        line, plain = found[0, 0, 0], replace(self, estimator=called, studentize=False)
        spread = np.nan_to_num(finite_sd(found[0, ..., :256]))
        for k in {0, int(line.argmin()), int(line.argmax())}:  # these find any NaN too
            own, real = found[0, ..., k], plain(labels(k), max(k - 1, 0))[0, ..., 0]
            if not agree(own, real, spread) or (np.isfinite(real) & ~np.isfinite(own)).any():
                return False
        return True


@dataclass(frozen=True, eq=False)
class Correlating(Reading):
    """A built-in correlation. No shuffle changes a column's mean, spread or ranks, so all that
    is left to sum is the products of the standardised columns, and their squares."""

    name: str = field(kw_only=True)

    @lazy
    def errors(self) -> Errors:
        return "products" if self.studentize else "none"

    @lazy
    @np.errstate(all="ignore")
    def _scores(self) -> list[Floats]:
        """Of each label, and of each unit's second column."""
        sample, labels = self.population.sample, self.population.labels
        columns = np.unique(sample.column(0))[labels], sample.column(1)[: labels.size]
        scores = []
        for values in columns:
            if self.name != "correlation":
                _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
                values = (np.cumsum(counts) - counts / 2)[codes]
            values = values - values[0]
            values = values / np.abs(values).max()
            scores.append((values - values.mean()) / values.std())
        of_labels = np.empty(labels.max() + 1)
        of_labels[labels] = scores[0]
        return [of_labels, scores[1]]

    @np.errstate(all="ignore")
    def __call__(self, labels: Indices, start: int) -> Floats:
        (x, y), n = self._scores, labels.shape[1]
        _sum_products(x, y, labels, sums := np.empty((2, len(labels))))
        r: Floats = within_one(sums[0] / n)
        if self.name == "kendall":
            parts = self.population.parts(labels, start, self.estimator.demand)
            r = self.estimator.evaluate(*parts)[0]
        if not self.studentize:
            return r[None, None, None]
        # Near 0, Kendall's is two thirds of Spearman's. The last factor puts t on Fisher's scale.
        errors = np.sqrt(sums[1]) / n
        errors *= (2 / 3 if self.name == "kendall" else 1) * np.where(r, r / np.arctanh(r), 1)
        return np.array([r, errors])[:, None, None]


@kernel
def _sum_products(x: Floats, y: Floats, labels: Indices, out: Floats) -> None:
    for k in range(len(labels)):
        total = squares = 0.0
        for unit in range(y.size):
            product = x[labels[k, unit]] * y[unit]
            total, squares = total + product, squares + product * product
        out[0, k], out[1, k] = total, squares


def _quantile_error(group: Any, column: int, p: float) -> Floats:
    """From the slope of the sorted values across its 95% interval (McKean and Schrader 1984)."""
    ranked = Reweighted(group.sample.sorted(column), group, column)
    sd = np.sqrt(p * (1 - p) / group.size)
    low, high = max(p - 1.96 * sd, 0.0), min(p + 1.96 * sd, 1.0)
    errors: Floats = (quantile_of(ranked, high) - quantile_of(ranked, low)) * sd / (high - low)
    return errors


@dataclass(frozen=True)
class Permuted:
    """One estimator's terms. Arrays end in the real labels, and then the permutations."""

    reading: Reading
    names: Sequence[str]
    groups: Floats
    """(groups, terms): the statistic in each."""
    values: Floats
    """(terms, 1 + permutations), in the units of the estimate."""
    statistics: Floats
    """The same for what is compared."""
    expected: Floats
    """Around what each term's permutations lie, or NaN if that is its usual null value."""
    is_stretched: bool
    is_logged: bool


def permute(readings: Sequence[Reading], options: Options) -> list[Permuted]:
    """All estimators get the same permutations."""
    population, count = readings[0].population, options.n_resamples
    if total := population.arrangements(count or usual_resamples(population.sample.n)):
        population, count = replace(population, is_exhaustive=True), total
    elif not count:
        count = usual_resamples(population.sample.n)
        if any(reading.errors == "halves" for reading in readings):
            count = 999 if count < 9999 else 1999
    if count == 1:
        raise InputError(
            "No label can change places with another, since each stratum or cluster holds only one "
            "kind. Check the columns that name the groups and the strata."
        )
    terms = sum(len(reading.estimator.terms) for reading in readings)
    require_room(count, terms)
    # Labels are drawn over ranks only if that suits every estimator.
    if len({reading.estimator.demand.sorted_by for reading in readings}) > 1:
        population = replace(population, labels_ranks=False)
    return [_run(replace(own, population=population), count, options) for own in readings]


def _run(reading: Reading, count: int, options: Options) -> Permuted:
    population, estimator = reading.population, reading.estimator
    stream, demand = Stream.of(options.seed).child("labels"), estimator.demand
    run = Run([population], [estimator], options.seed, count, 0, options.workers, options.progress)
    batch = min(population.batch(demand), estimator.cost.batch)

    def job(start: int, stop: int) -> Floats:
        return reading(population.shuffled(stream, start, stop), start)

    def labels(k: int) -> Indices:
        """By unit, as a called function needs them."""
        if not k:
            return population.observed(Demand())
        return population.by_unit(population.shuffled(stream, k - 1, k), demand)

    observed = reading(population.observed(demand), 0)
    require_room(count, observed.size // len(observed))
    each = observed.shape[1] * (1 + HALVES * (reading.errors == "halves"))
    found = np.concatenate([observed, run.spread(job, count, batch, [estimator], each)], axis=-1)
    if estimator.reference and not reading.is_confirmed(estimator.reference, found, labels):
        return _run(replace(reading, estimator=estimator.reference), count, options)
    return _compared(reading, *found)


@np.errstate(all="ignore")
def _compared(reading: Reading, values: Floats, errors: Floats | None = None) -> Permuted:
    """From (groups, terms, 1 + permutations) to one line for each term."""
    terms = reading.estimator.terms
    if [term.name for term in terms] == ["statistic", "pvalue"]:  # one of SciPy's tests
        terms, values, errors = terms[:1], values[:, :1], None if errors is None else errors[:, :1]
    groups, magnitude = values[..., 0], np.abs(values[..., 0]).max(axis=0)
    population, stretch = reading.population, np.ones(1)
    is_logged = reading.form == "ratio" and errors is not None and bool((values > 0).all())
    # What is read from all permutations must count the real labels once, for the test to be exact.
    once = np.s_[..., int(population.is_exhaustive) :]
    smallest = min(population.sizes) if len(values) > 1 or reading.is_joint else population.size / 3
    if len(values) > 2:
        sizes = np.array(population.sizes)[:, None, None] / population.size
        estimates = statistics = tests.scatter(values, np.sqrt(sizes))
        if errors is not None or population.edges.size > 2:
            gaps = values - (sizes * values).sum(axis=0)
            gaps, scales = gaps - tests.centres(gaps[once]), np.sqrt(sizes)
            if errors is not None:
                t = gaps / (errors := tests.usable(errors, gaps[once]))
                scales = 1 / (errors * (stretch := tests.stretch(t, t[once], smallest)))
            statistics = tests.scatter(gaps, scales)
            if errors is not None:
                statistics = tests.normalised(statistics, 1 / scales, population.sizes)
            magnitude = magnitude * scales[..., 0].max(axis=0)
        expected = np.full(len(estimates), np.nan)
    else:
        estimates = statistics = values[0] - values[1] if len(values) == 2 else values[0]
        nulls = [term.null * (len(values) == 1) for term in terms]
        scaled = estimates
        if is_logged and errors is not None:  # only so does a / b get the p-value of b / a
            scaled, errors, nulls = np.log(estimates), errors / estimates, [0.0]
        centres = tests.centres(scaled[once], usual := np.nan_to_num(nulls))
        expected = np.where(centres[:, 0] == usual, np.nan, centres[:, 0])
        expected = np.exp(expected) if is_logged else expected
        if errors is not None:
            error = np.hypot.reduce(errors := tests.usable(errors, scaled[once]), axis=0)
            t = tests.normalised((scaled - centres) / error, errors, population.sizes)
            statistics = t / (stretch := tests.stretch(t, t[once], smallest))
            magnitude = magnitude / error[:, 0] * (1 + np.abs(statistics[:, 0]))
    names, statistics = [term.name for term in terms], tests.with_ties(statistics, magnitude)
    return Permuted(
        reading, names, groups, estimates, statistics, expected, bool(stretch.max() > 1), is_logged
    )
