"""Collects the evidence that the plan asks for about one estimator, each piece at most once."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from functools import partial
from operator import attrgetter, methodcaller
from typing import cast

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.sample import apart, fewest_units
from bootjack.engine.executors import Job
from bootjack.engine.loop import in_parts, repeat
from bootjack.engine.run import PopulationValues, Run, population_values
from bootjack.inference.evidence import Evidence, InnerRanks, StandardErrors
from bootjack.inference.jackknife import Jackknife, combine, summarise, welch_degrees
from bootjack.inference.replicates import Replicates, describe, finite_sd
from bootjack.inference.terms import Need
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.deletion import deletions_of
from bootjack.statistics.statistic import Deletions, Estimator, ImposesNull

_MOST_UNITS_FOR_INFLUENCE = 100_000
_SORTED_AT_ONCE = 1 << 17
"""Replicates, which stay in the cache from their copy to their description."""


@dataclass(eq=False)
class Collector:
    run: Run
    estimator: Estimator
    scheme: Scheme
    n_inner: int | None = None
    standard_error: Estimator | str | None = None
    """The user's function for standard errors, or "bootstrap"."""
    first_term: int = 0
    """Its place among the terms of the whole run."""

    def __post_init__(self) -> None:
        run = self.run
        self._left_out: dict[int, Floats] = {}
        self.preferences: list[int] = []  # each term's place in the first table of "auto"
        self.population = run.populations[0]  # any other is of the same kind
        self.samples = apart([population.sample for population in run.populations])
        self.design = min((p.sample.design for p in run.populations), key=lambda d: d.count)
        self.fewest_units = fewest_units([population.sample for population in run.populations])
        rows = sum(population.sample.n for population in run.populations)
        self.cost = run.cost([self.estimator])
        self.can_nest = rows <= self.cost.most_rows_to_nest
        wants_formula = self.standard_error is None and not self.scheme.nesting.shares_noise
        self.formula = self.estimator.error_formula() if wants_formula else None
        self.has_errors = self.formula is not None or isinstance(self.standard_error, Estimator)

    def receive(self, run: Run, block: Floats) -> None:
        """Takes a run's replicates, with any standard errors: (1 or 2, terms, resamples)."""
        estimator, self.run, self.replicates = self.estimator, run, block[0]
        if self._rescaling:
            estimate, factors = estimator.estimate[:, None], self._rescaling[0]
            with np.errstate(all="ignore"):
                if self.population.sets_spread:
                    factors = factors / finite_sd(block[0])[:, None]
                    factors[~np.isfinite(factors)] = 1.0
                self.replicates = estimate + factors * (block[0] - estimate)
        self.block = block
        self._collected: set[Need] = {"tails"}
        centres = self._population_values()
        self.centres, self.size_dependent = centres.values, centres.size_dependent
        each = zip(
            estimator.terms,
            estimator.estimate.tolist(),
            self.centres.tolist(),
            self.replicates,
            self._described(),
            strict=True,
        )
        refused = tuple(self.population.refusals)
        self.evidence = [Evidence(self.design, *own, refused) for own in each]

    def _described(self) -> list[Replicates]:
        def job(start: int, stop: int) -> list[Replicates]:
            return describe(self.replicates[start:stop], self.centres[start:stop])

        terms, count = self.replicates.shape
        return in_parts(job, terms, -(-_SORTED_AT_ONCE // count), self.run.threads(self.cost))

    def _population_values(self) -> PopulationValues:
        return population_values(self.estimator, self.run.populations, self.replicates)

    def collect(self, needs: Set[Need]) -> None:
        """Adds them to the `Evidence` of every term."""
        for need in sorted(needs - self._collected):
            attribute, collect = _COLLECTORS[need]
            for evidence, value in zip(self.evidence, collect(self), strict=True):
                setattr(evidence, attribute, value)
            self._collected.add(need)

    @property
    def is_rescaled(self) -> bool:
        return bool(self._rescaling)

    def converges(self, index: int) -> bool:
        return not self._rescaling or self.population.converges(self.first_term + index)

    @lazy
    def _rescaling(self) -> list[Floats]:
        terms = slice(self.first_term, self.first_term + len(self.estimator.terms))
        each = self.population.rescaling() or ()
        return [(factors if factors.size == 1 else factors[terms])[:, None] for factors in each]

    @lazy
    def _formula_errors(self) -> list[float | None]:
        if isinstance(self.standard_error, Estimator):
            return list(self.standard_error.estimate.tolist())
        if self.formula:
            return list(self.formula.of_estimate().tolist())
        return [None] * len(self.estimator.terms)

    def _inner(self, need: Need) -> int:
        """Second-level resamples from each resample."""
        batched, single = (199, 99) if need == "ranks" else (self.scheme.nesting.each, 25)
        return self.n_inner or (batched if self.estimator.cost.is_batched else single)

    def further_evaluations(self, needs: Set[Need]) -> int:
        """What a second level of resampling adds for each resample that it starts from."""
        nested: set[Need] = {"ranks"} if self.has_errors else {"ranks", "errors"}
        return sum(map(self._inner, needs & nested))

    @property
    def costly_deletions(self) -> int:
        """Those of a user's function, each of which takes as long as a resample."""
        counts = (deletions_of(population.sample.design) for population in self.run.populations)
        return sum(counts) if self.estimator.cost.runs_user_code else 0

    def _standard_errors(self) -> Iterable[StandardErrors]:
        run, estimator, nesting = self.run, self.estimator, self.scheme.nesting
        of_estimate, errors = self._formula_errors, self.block[1] if len(self.block) > 1 else None
        if isinstance(function := self.standard_error, Estimator):
            errors = run.over_resamples(function.evaluate, [function])
        elif errors is None and (formula := self.formula):
            estimator.prepare(run.n_resamples, with_errors=True)
            errors = run.over_resamples(lambda *r: formula.with_replicates(*r)[1], [estimator])
        elif errors is None:
            if "ranks" in self.population.refusals:
                raise InputError(
                    "Standard errors from a second level of resampling are not valid here: "
                    f"{self.population.refusals['ranks']}. Use " + keyword("method", "auto") + "."
                )
            each = self._inner("errors")
            errors = run.second_level(estimator, each, finite_sd, nesting.shares_noise)
            if nesting.shares_noise:
                of_estimate = finite_sd(run.first_inner(estimator, each)).tolist()
        errors = errors * self._rescaling[1] if self._rescaling else errors
        return map(StandardErrors, of_estimate, errors)

    def _inner_ranks(self) -> Iterable[InnerRanks]:
        each = self._inner("ranks")
        tolerances = np.array([evidence.tails.tolerance for evidence in self.evidence])
        count = partial(_count_sides, self.centres, tolerances)
        sides = self.run.second_level(self.estimator, each, count)
        return (InnerRanks(below, above, each) for below, above in zip(*sides, strict=True))

    def _null_ratios(self) -> Floats:
        estimator = cast(ImposesNull, self.estimator)
        return self.run.over_resamples(estimator.under_null, [estimator]).transpose(1, 0, 2)

    @lazy
    def jackknife(self) -> list[Jackknife]:
        return combine(self.summaries, self.estimator.estimate)

    @lazy
    def degrees(self) -> Floats:
        """Of each term's variance."""
        if self.design.crossed:  # the cells are many, and only the model knows what they are worth
            return np.array([max(t.degrees, 1.0) for t in self.estimator.terms])
        designs = [population.sample.design for population in self.run.populations]
        each = np.concatenate([d.stratum_counts - 1 for d in designs], dtype=np.float64)
        if each.size == 1 or each.min() > 500:
            degrees = np.full(len(self.estimator.terms), each.sum())
        else:
            errors = [self._stratum_errors(part, design) for part, design in enumerate(designs)]
            degrees = welch_degrees(np.concatenate(errors, axis=1), each)
        is_joint = len(self.samples) > len(designs)  # and an arm may lie in few of the clusters
        return np.minimum(degrees, self.fewest_units - 1) if is_joint else degrees

    @lazy
    def _are_smooth(self) -> list[bool]:
        """Leaving a row out moves a median and its kin to one of a few values only."""
        if self.fewest_units > 500 and (not self.can_nest or self.estimator.cost.runs_user_code):
            return [True] * len(self.estimator.terms)
        samples = [population.sample for population in self.run.populations]
        parts = [k for k, sample in enumerate(samples) if sample.holds_rows] or [0]
        values = np.sort(np.concatenate([self.leave_one_out(part) for part in parts], axis=1))
        with np.errstate(invalid="ignore"):
            steps = (np.diff(values) > 1e-9 * np.ptp(values, axis=1, keepdims=True)).sum(axis=1)
        # Tied rows give tied values, whatever the statistic.
        kinds_of_row = sum(sample.distinct_rows() for sample in samples)
        return list((steps >= min(6, values.shape[1] // 2, max(2, kinds_of_row - 2))).tolist())

    def is_smooth(self, index: int) -> bool:
        return self.has_errors or self._are_smooth[index]

    def moves_in_steps(self, index: int) -> bool:
        """It is not smooth, or in a large sample, its replicates have fewer values than rows."""
        tails = self.evidence[index].tails
        has_few_values = tails.distinct <= min(self.fewest_units, tails.n_finite // 4)
        return (has_few_values and not self.has_errors) or not self.is_smooth(index)

    def _stratum_errors(self, part: int, design: Design) -> Floats:
        """The standard error that each stratum adds: (terms, strata), or NaN if that is costly."""
        estimator = self.estimator
        if design.strata_edges is None:
            alone = combine([self.summaries[part]], estimator.estimate)
            return np.array([[jackknife.standard_error] for jackknife in alone])
        if estimator.jackknife(part).count < design.n_units:
            return np.full((len(estimator.terms), len(design.stratum_counts)), np.nan)
        gaps = self.leave_one_out(part) - estimator.estimate[:, None]
        errors: Floats = np.hypot.reduceat(np.abs(gaps), design.edges[:-1], axis=1)
        return errors

    @lazy
    def summaries(self) -> list[Floats]:
        return [self._summarise(part) for part in range(len(self.run.populations))]

    def _summarise(self, part: int) -> Floats:
        deletions, design = self.estimator.jackknife(part), self.run.populations[part].sample.design
        if summaries := deletions.known or deletions.summaries:
            return summaries()
        is_uneven = design.strata_edges is not None or design.copies is not None
        is_costly = self.costly_deletions and not deletions.is_formula
        if (is_uneven or is_costly) and deletions.count == design.n_units:
            return summarise(self.leave_one_out(part), 0, design.copies)
        # The values are reduced as they come, to save memory.
        return self._over(deletions, lambda a, b: summarise(deletions.values(a, b), a))

    def leave_one_out(self, part: int) -> Floats:
        """The terms without each unit of one sample, less what differs between whole strata."""
        if part in self._left_out:
            return self._left_out[part].copy()
        estimator, design = self.estimator, self.run.populations[part].sample.design
        if estimator.jackknife(part).count < design.n_units > _MOST_UNITS_FOR_INFLUENCE:
            raise InputError(
                f"Influence values recompute the statistic {design.n_units:,} times, and the limit "
                f"is {_MOST_UNITS_FOR_INFLUENCE:,}. Use fewer rows."
            )
        deletions = estimator.jackknife(part, by_unit=True)
        values = self._over(deletions, deletions.values)
        if deletions.of_units:
            values = values[:, deletions.of_units()]
        if design.strata_edges is not None:
            sizes = np.diff(design.edges)
            for own, estimate in zip(values, estimator.estimate, strict=True):  # saves memory
                own -= np.repeat(np.add.reduceat(own - estimate, design.edges[:-1]) / sizes, sizes)
        if self.costly_deletions and not deletions.is_formula:
            self._left_out[part] = values.copy()
        return values

    def _over(self, deletions: Deletions, job: Job) -> Floats:
        # Summaries are rounded chunk by chunk, so the chunks must not depend on the workers.
        estimator = self.estimator
        is_users = estimator.cost.runs_user_code and not deletions.is_formula
        calls = 1024 if estimator.cost.is_batched else 16
        chunk = deletions.at_once or (
            calls if is_users else max(256, 65536 // len(estimator.terms))
        )
        workers, progress = self.run.threads(self.cost), self.run.progress
        each = float(is_users)  # only those are foretold, by `costly_deletions`
        return repeat(job, deletions.count, chunk, workers, progress, is_python=is_users, each=each)


_COLLECTORS: dict[Need, tuple[str, Callable[[Collector], Iterable[object]]]] = {
    "degrees": ("degrees", lambda collector: collector.degrees.tolist()),
    "formula": ("formula_error", attrgetter("_formula_errors")),
    "jackknife": ("jackknife", attrgetter("jackknife")),
    "acceleration": ("jackknife", attrgetter("jackknife")),
    "errors": ("standard_errors", methodcaller("_standard_errors")),
    "ranks": ("inner_ranks", Collector._inner_ranks),
    "nulls": ("null_ratios", Collector._null_ratios),
}
"""For each need, the field of `Evidence` that holds it, and what gives a value for each term."""


def _count_sides(centres: Floats, tolerances: Floats, inner: Floats) -> Floats:
    gaps, slack = inner - centres[:, None, None], tolerances[:, None, None]
    ties = 0.5 * (np.abs(gaps) <= slack).sum(axis=2)
    return np.array([(gaps < -slack).sum(axis=2) + ties, (gaps > slack).sum(axis=2) + ties])
