"""The costly evidence about one estimator, each piece computed when it is first asked for."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bootjack.arrays import Floats
from bootjack.contracts import Estimator, Population
from bootjack.design import Design
from bootjack.engine.centres import PopulationValues, population_values
from bootjack.engine.loop import Job, repeat
from bootjack.engine.run import Run
from bootjack.errors import InputError
from bootjack.inference.evidence import InnerRanks
from bootjack.inference.jackknife import Jackknife, combine, summarise, welch_degrees
from bootjack.inference.replicates import Replicates, describe
from bootjack.inference.spread import finite_sd
from bootjack.lazy import lazy
from bootjack.statistics.joint import JointSample, fewest_units

_MOST_UNITS_FOR_INFLUENCE = 100_000


@dataclass(frozen=True)
class InnerSizes:
    """Second-level resamples drawn from each resample."""

    for_errors: int
    for_ranks: int


@dataclass(eq=False)
class Track:
    run: Run
    estimator: Estimator
    inner_sizes: InnerSizes
    use_formula: bool
    error_function: Estimator | None = None
    """The user's function for standard errors."""
    first_term: int = 0
    """Its place among the terms of the whole run."""
    replicates: Floats = field(init=False)
    _replicate_errors: Floats | None = field(init=False, default=None)

    def finished(self, run: Run, block: Floats) -> "Track":
        """A copy that holds the replicates of a run, and their standard errors if they came too."""
        track = replace(self, run=run)
        track.replicates = block[0]
        if rescaling := track._rescaling:
            estimate = self.estimator.estimate[:, None]
            with np.errstate(invalid="ignore"):
                track.replicates = estimate + rescaling[0] * (block[0] - estimate)
        track._replicate_errors = block[1] if len(block) > 1 else None
        return track

    @property
    def population(self) -> Population:
        """The first sample's, which is of the same kind as any other's."""
        return self.run.populations[0]

    @lazy
    def design(self) -> Design:
        """The smallest sample's."""
        return min((p.sample.design for p in self.run.populations), key=lambda d: d.count)

    @lazy
    def _rescaling(self) -> list[Floats]:
        terms = slice(self.first_term, self.first_term + len(self.estimator.terms))
        each = self.population.rescaling() or ()
        return [(factors if factors.size == 1 else factors[terms])[:, None] for factors in each]

    @lazy
    def population_values(self) -> PopulationValues:
        return population_values(self.estimator, self.run.populations, self.replicates)

    @property
    def centres(self) -> Floats:
        return self.population_values.values

    @lazy
    def tails(self) -> list[Replicates]:
        return describe(self.replicates, self.centres)

    def standard_errors(self) -> tuple[Floats | None, Floats]:
        """For the estimate, unless the bootstrap's own is meant, and for every replicate."""
        if self._replicate_errors is None:
            self._replicate_errors = self._compute_replicate_errors()
        rescaling = self._rescaling
        errors = self._replicate_errors * rescaling[1] if rescaling else self._replicate_errors
        return self._shared_noise_error if self._shares_noise else self.formula_error, errors

    @property
    def has_errors(self) -> bool:
        """Whether standard errors come without a second level of resampling."""
        return self.use_formula or self.error_function is not None

    @property
    def most_rows_to_nest(self) -> int:
        slow = self.population.is_slow_to_fit
        return (
            min(self.estimator.most_rows_to_nest, 200) if slow else self.estimator.most_rows_to_nest
        )

    @lazy
    def formula_error(self) -> Floats | None:
        if self.error_function:
            return self.error_function.estimate
        return self.estimator.standard_error() if self.use_formula else None

    @property
    def _shares_noise(self) -> bool:
        """Under a model, the noise in inner standard errors cancels if they all share it."""
        return self.population.kind == "model" and not self.has_errors

    @lazy
    def _shared_noise_error(self) -> Floats:
        inner = self.run.first_inner(self.estimator, self.inner_sizes.for_errors)
        return finite_sd(inner)

    def _compute_replicate_errors(self) -> Floats:
        run, function = self.run, self.error_function
        if function:
            return run.over_resamples(lambda a, b: function.evaluate(*run.draw(a, b)), [function])
        if self.use_formula:
            self.estimator.prepare(run.n_resamples, with_errors=True)
            errors = self.estimator.with_standard_errors
            return run.over_resamples(lambda a, b: errors(*run.draw(a, b))[1], [self.estimator])
        if "ranks" in self.population.refusals:
            raise InputError(
                f"Standard errors from a second level of resampling are not valid here: "
                f"{self.population.refusals['ranks']}. Use method='auto'."
            )
        each = self.inner_sizes.for_errors
        return run.second_level(self.estimator, each, finite_sd, self._shares_noise)

    @lazy
    def under_null(self) -> Floats:
        run, estimator = self.run, self.estimator
        return run.over_resamples(lambda a, b: estimator.under_null(*run.draw(a, b)), [estimator])

    @lazy
    def inner_ranks(self) -> InnerRanks:
        centres, each = self.centres, self.inner_sizes.for_ranks
        count = partial(_inner_ranks, centres, np.array([t.tolerance for t in self.tails]))
        below, above = self.run.second_level(self.estimator, each, count)
        return InnerRanks(below, above, each)

    @lazy
    def jackknife(self) -> list[Jackknife]:
        parts = [self._summaries(part) for part in range(len(self.run.populations))]
        return combine(parts, self.estimator.estimate)

    @lazy
    def degrees(self) -> Floats:
        """Of each term's variance."""
        sample = self.population.sample
        if isinstance(sample, JointSample):  # an arm may lie in few of the clusters
            return np.minimum(self._degrees_of_strata(), fewest_units([sample]) - 1)
        return self._degrees_of_strata()

    def _degrees_of_strata(self) -> Floats:
        designs = [population.sample.design for population in self.run.populations]
        each = np.concatenate([d.stratum_counts - 1 for d in designs], dtype=np.float64)
        if each.size == 1 or each.min() > 500:
            return np.full(len(self.estimator.terms), each.sum())
        errors = [self._stratum_errors(part, design) for part, design in enumerate(designs)]
        return welch_degrees(np.concatenate(errors, axis=1), each)

    def _stratum_errors(self, part: int, design: Design) -> Floats:
        """The standard error that each stratum adds to each term; NaN if that is too costly."""
        estimator = self.estimator
        if design.strata_edges is None:
            alone = combine([self._summaries(part)], estimator.estimate)
            return np.array([[jackknife.standard_error] for jackknife in alone])
        if estimator.units(part) < design.n_units:
            return np.full((len(estimator.terms), len(design.stratum_counts)), np.nan)
        gaps = self.leave_one_out(part) - estimator.estimate[:, None]
        errors: Floats = np.hypot.reduceat(np.abs(gaps), design.edges[:-1], axis=1)
        return errors

    def _summaries(self, part: int) -> Floats:
        estimator, design = self.estimator, self.run.populations[part].sample.design
        if (known := estimator.jackknife_summaries(part)) is not None:
            return known
        units = estimator.units(part)
        if units == design.n_units and (
            design.strata_edges is not None or design.copies is not None
        ):
            return summarise(self.leave_one_out(part), 0, design.copies)
        # The values are reduced as they come, to save memory.
        return self._over_units(lambda a, b: summarise(estimator.jackknife(part, a, b), a), units)

    def leave_one_out(self, part: int) -> Floats:
        """The terms without each unit of one sample, less what differs between whole strata."""
        estimator, design = self.estimator.unit_by_unit(), self.run.populations[part].sample.design
        if estimator is not self.estimator and design.n_units > _MOST_UNITS_FOR_INFLUENCE:
            raise InputError(
                f"Influence values recompute the statistic {design.n_units:,} times, and the limit "
                f"is {_MOST_UNITS_FOR_INFLUENCE:,}. Use fewer rows."
            )
        values = self._over_units(partial(estimator.jackknife, part), design.n_units)
        if (order := estimator.deletion_of_units(part)) is not None:
            values = values[:, order]
        if design.strata_edges is not None:
            sizes = np.diff(design.edges)
            for line, estimate in zip(values, estimator.estimate, strict=True):  # saves memory
                line -= np.repeat(
                    np.add.reduceat(line - estimate, design.edges[:-1]) / sizes, sizes
                )
        return values

    def _over_units(self, job: Job, units: int) -> Floats:
        # Summaries are rounded chunk by chunk, so the chunks must not depend on the workers.
        estimator = self.estimator
        chunk = estimator.deletions_at_once or max(256, 65536 // len(estimator.terms))
        chunk = 16 if estimator.is_function else chunk
        workers = self.run.threads([estimator])
        return repeat(job, units, chunk, workers, self.run.progress, estimator.is_function)


def _inner_ranks(centres: Floats, tolerances: Floats, inner: Floats) -> Floats:
    gaps, slack = inner - centres[:, None, None], tolerances[:, None, None]
    ties = 0.5 * (np.abs(gaps) <= slack).sum(axis=2)
    return np.array([(gaps < -slack).sum(axis=2) + ties, (gaps > slack).sum(axis=2) + ties])
