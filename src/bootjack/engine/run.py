"""One seeded set of resamples, and everything that can be computed from it.

Resamples are never stored. A later pass, such as the second level of the double bootstrap, draws
them again from the seed.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeAlias, cast

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.machine import available_cores
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsData, AsWeights, Cost, Demand, Inner, Resamples
from bootjack.engine.executors import Job
from bootjack.engine.loop import given_backend, repeat
from bootjack.inference.replicates import finite_mean, finite_sd
from bootjack.schemes.scheme import Population
from bootjack.statistics.features import Pool
from bootjack.statistics.functions import agree
from bootjack.statistics.statistic import Estimator, IndexUse

_WORTH_THREADS = 750_000
"""Nanoseconds of work. Less is done before another thread would have started and shared it."""
_ROWS_HELD = 1 << 24
"""By all threads together. One that reads whole resamples needs about 12 bytes for each row."""
_CHECKED_TERMS = 8
_LISTED = Demand(rows=True)

Checked: TypeAlias = tuple[list[Floats], list[Estimator]]
"""Each estimator's replicates, and the compiled functions that real calls do not bear out."""


@dataclass(frozen=True, eq=False)
class Run:
    populations: Sequence[Population]
    """One for each independent sample."""
    estimators: Sequence[Estimator]
    seed: int
    n_resamples: int
    n_outer: int
    """How many of them, from the first, a second level of resampling starts from."""
    workers: int | None = None
    progress: bool | None = None
    streams: Sequence[str] = ()
    """Names for the samples' random numbers, in place of their positions."""

    @lazy
    def demand(self) -> Demand:
        demand = reduce(operator.or_, (estimator.demand for estimator in self.estimators))
        return replace(demand, total=self.n_resamples)

    @property
    def index_use(self) -> IndexUse:
        return max(estimator.index_use for estimator in self.estimators)

    @property
    def width(self) -> int:
        """How many weights or rows are read of each resample."""
        samples = [population.sample for population in self.populations]
        return sum(s.design.n_units if self.demand.units_only else s.n for s in samples)

    @lazy
    def _streams(self) -> list[Stream]:
        return [
            Stream.of(self.seed).child(name)
            for name in self.streams or range(len(self.populations))
        ]

    def draw(self, start: int, stop: int) -> list[Resamples]:
        pairs = zip(self.populations, self._streams, strict=True)
        return [population.draw(stream, start, stop, self.demand) for population, stream in pairs]

    def replicates(self, with_errors: Sequence[bool]) -> list[Floats]:
        """For each estimator, its terms stacked on any standard errors: (1 or 2, terms, B)."""

        pairs = zip(self.estimators, with_errors, strict=True)
        formulas = [estimator.error_formula() if wanted else None for estimator, wanted in pairs]
        pools = [
            Pool([sums for estimator in self.estimators for sums in estimator.summed(part)])
            for part in range(len(self.populations))
        ]

        def evaluate(*resamples: Resamples) -> Floats:
            values: list[Floats] = []
            for pool, own in zip(pools, resamples, strict=True):
                pool.read(own)
            for estimator, formula in zip(self.estimators, formulas, strict=True):
                if formula:
                    values.extend(formula.with_replicates(*resamples))
                else:
                    values.append(estimator.evaluate(*resamples))
            return values[0] if len(values) == 1 else np.concatenate(values)

        for estimator, wanted in zip(self.estimators, with_errors, strict=True):
            estimator.prepare(self.n_resamples, wanted)
        stacked = self.over_resamples(evaluate, self.estimators)
        blocks, first = [], 0
        for estimator, wanted in zip(self.estimators, with_errors, strict=True):
            last = first + (1 + wanted) * len(estimator.terms)
            blocks.append(stacked[first:last].reshape(1 + wanted, -1, self.n_resamples))
            first = last
        return blocks

    def checked(self, with_errors: Sequence[bool]) -> Checked:
        blocks = self.replicates(with_errors)
        pairs = zip(self.estimators, blocks, strict=True)
        return blocks, [e for e, own in pairs if not self.confirms(e, own[0])]

    def confirms(self, estimator: Estimator, replicates: Floats) -> bool:
        """Whether a compiled function's first and most extreme replicates are those of real calls.

        A call also supplies each replicate that it could not, such as a fit to one repeated row.
        """
        if not (called := estimator.reference):
            return True
        defined = replicates[np.isfinite(estimator.estimate)]
        is_found = np.isfinite(defined).all(axis=0)
        if not isinstance(self.draw(0, 1)[0], AsData):  # no call can be made
            return bool(is_found.all()) or not estimator.branches
        if estimator.branches and is_found.mean() < 0.99:
            return False
        some = defined[:: -(-len(defined) // _CHECKED_TERMS)]
        lowest = np.where(is_found, some, np.inf).argmin(axis=1)
        highest = np.where(is_found, some, -np.inf).argmax(axis=1)
        spread = np.nan_to_num(finite_sd(np.ascontiguousarray(replicates[:, :256])))
        supplied = 0
        for k in dict.fromkeys(
            [0, *lowest.tolist(), *highest.tolist(), *np.flatnonzero(~is_found).tolist()]
        ):
            drawn, own = cast("list[Any]", self.draw(k, k + 1)), replicates[:, k]
            # Shuffling would take longer than the call, and `bind` has checked shuffled rows.
            if np.isfinite(defined[:, k]).all():
                drawn = [part.in_any_order() for part in drawn]
            real = called.evaluate(*drawn)[:, 0]
            supplied += bool((np.isfinite(real) & ~np.isfinite(own)).any())
            # With many such, the jackknife and any second level would lack values too.
            if not agree(own, real, spread) or supplied > 0.01 * self.n_resamples:
                return False
            np.copyto(own, real, where=~np.isfinite(own))
        return True

    def second_level(
        self,
        estimator: Estimator,
        each: int,
        reduce_inner: Callable[[Floats], Floats],
        shared_noise: bool = False,
    ) -> Floats:
        """Draws `each` resamples from every resample, and reduces their (terms, outer, each)."""
        cost = self.cost([estimator])
        batch = self._batch(cost, replace(self.demand, units_only=False, streams=False))
        streams = self._inner_streams()

        def job(start: int, stop: int) -> Floats:
            outer = list(zip(self.draw(start, stop), streams, strict=True))

            def inner(first: int, last: int) -> list[Resamples]:
                return [part.nested(Inner(s, each, first, last, shared_noise)) for part, s in outer]

            pieces = [
                _completed(estimator, inner, first, min(first + batch, stop * each))
                for first in range(start * each, stop * each, batch)
            ]
            return reduce_inner(np.concatenate(pieces, axis=1).reshape(-1, stop - start, each))

        chunk = min(max(1, batch // each), self._batch(cost, _LISTED))
        return self.spread(job, self.n_outer, chunk, [estimator], each)

    def first_inner(self, estimator: Estimator, each: int) -> Floats:
        """The terms on resamples of the sample itself, from the second level's shared noise."""
        sources = list(zip(self.populations, self._inner_streams(), strict=True))

        def draw(start: int, stop: int) -> list[Resamples]:
            return [p.draw(s, start, stop, _LISTED) for p, s in sources]

        job = partial(_completed, estimator, draw)
        return self.spread(job, each, self._batch(self.cost([estimator]), _LISTED), [estimator])

    def _inner_streams(self) -> list[Stream]:
        return [stream.child("inner") for stream in self._streams]

    def _batch(self, cost: Cost, demand: Demand) -> int:
        return min(*(p.batch(demand) for p in self.populations), cost.batch)

    def absences(self, part: int) -> Flags:
        """For each row of one sample, the resamples that lack it."""

        def job(start: int, stop: int) -> Floats:
            lacking: Floats = (cast(AsWeights, self.draw(start, stop)[part]).weights() == 0).T
            return lacking

        chunk = max(1, (1 << 19) // self.populations[part].sample.n)
        return self.spread(job, self.n_resamples, chunk, []).astype(bool, copy=False)

    def over_resamples(
        self, evaluate: Callable[..., Floats], estimators: Sequence[Estimator]
    ) -> Floats:
        """`evaluate` takes a batch of each sample, and gives the resamples along its last axis."""

        def job(start: int, stop: int) -> Floats:
            return evaluate(*self.draw(start, stop))

        cost = self.cost(estimators)
        batch = self._batch(cost, self.demand)
        draws = 0.0 if self.populations[0].is_the_sample else self.populations[0].cost.per_row
        work = self.n_resamples * self.width * (draws + sum(e.cost.per_row for e in estimators))
        if cost.is_batched and not cost.runs_user_code and work > _WORTH_THREADS:
            batch = min(batch, -(-self.n_resamples // self.threads(cost)))
        return self.spread(job, self.n_resamples, batch, estimators)

    def spread(
        self, job: Job, total: int, batch: int, estimators: Sequence[Estimator], each: int = 1
    ) -> Floats:
        """An item of the job evaluates every estimator `each` times."""
        backend, functions = given_backend(), [e.cost for e in estimators if e.cost.runs_user_code]
        cost = self.cost(estimators)
        workers = backend.workers if backend else self.threads(cost)
        are_single = bool(functions) and not any(own.is_batched for own in functions)
        # Chunks are evened out, except for the user's batches, whose rounding may depend on them.
        if total > batch and not functions:
            rounds = -(-total // (batch * workers))
            batch = -(-total // (rounds * workers))
        elif are_single and (backend or workers > 1):
            batch = min(batch, -(-total // (128 * workers)))  # a single call may take seconds
        return repeat(
            job,
            total,
            batch,
            workers,
            self.progress,
            is_python=cost.runs_user_code,
            each=each * len(estimators),
            may_split=are_single,
            takes_part=cost.is_library_fit,
        )

    def cost(self, estimators: Sequence[Estimator]) -> Cost:
        return sum((estimator.cost for estimator in estimators), self.populations[0].cost)

    def threads(self, cost: Cost) -> int:
        """The user's code may not survive the move to a process, so it stays here unless asked."""
        if self.workers or cost.runs_user_code:
            return self.workers or 1
        if self.demand.skips_rows or self.demand.quantiles:
            return available_cores()
        return min(available_cores(), max(_ROWS_HELD // self.width, 2))


def _completed(
    estimator: Estimator, draw: Callable[[int, int], Sequence[Resamples]], start: int, stop: int
) -> Floats:
    """Calls supply what a compiled function lacks. It keeps no state, so any thread may call it."""
    values = estimator.evaluate(*(resamples := draw(start, stop)))
    if (called := estimator.reference) and isinstance(resamples[0], AsData):
        for k in estimator.lacking(values):
            values[:, k] = called.evaluate(*draw(start + k, start + k + 1))[:, 0]
    return values


def value_on(estimator: Estimator, ideals: Sequence[Resamples]) -> Floats:
    """The terms on one large resample of each sample."""
    return _completed(estimator, lambda *_: ideals, 0, 1)[:, 0]


@dataclass(frozen=True)
class PopulationValues:
    values: Floats
    size_dependent: Flags
    """Terms such as a count or a range, for which the mean of the replicates stands in."""


def population_values(
    estimator: Estimator, populations: Sequence[Population], replicates: Floats
) -> PopulationValues:
    """Smoothing or a model moves a statistic's value away from the estimate. That value is what
    the replicates estimate, and is read from one large, evenly spread resample."""
    settled = np.zeros(len(estimator.terms), bool)
    if populations[0].is_the_sample:
        return PopulationValues(estimator.estimate, settled)
    some = replicates[:, :1024]
    values = ideal_values(estimator, populations, 1)
    if values is None:  # the sample is so large that bias is negligible beside the error
        return PopulationValues(finite_mean(replicates), settled)
    with np.errstate(invalid="ignore"):
        slack = 0.5 * finite_sd(some) + 1e-12 * np.abs(values)
        doubtful = ~(np.abs(values - finite_mean(some)) <= slack)
        if doubtful.any() and (coarser := ideal_values(estimator, populations, 4)) is not None:
            doubtful &= ~(np.abs(values - coarser) <= 0.2 * slack)
    if doubtful.any():
        values = np.where(doubtful, finite_mean(replicates), values)
    return PopulationValues(values, doubtful)


def ideal_values(
    estimator: Estimator, populations: Sequence[Population], coarseness: int
) -> Floats | None:
    ideals = []
    for population in populations:
        rows = min(max(64 * population.size, 2048), estimator.cost.most_rows)
        ideal = population.ideal(rows // coarseness) if rows >= 8 * population.size else None
        if ideal is None:
            return None
        ideals.append(ideal)
    try:
        return value_on(estimator, ideals)
    except InputError:  # a function may insist on the sample's size
        return np.full(len(estimator.terms), np.nan)
