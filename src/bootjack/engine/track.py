"""The costly evidence about one estimator, each piece computed when it is first asked for."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bootjack.arrays import Floats
from bootjack.contracts import Estimator
from bootjack.engine.loop import Job, repeat
from bootjack.engine.run import Run
from bootjack.errors import InputError
from bootjack.inference.evidence import InnerRanks
from bootjack.inference.jackknife import Jackknife, combine, summarise
from bootjack.inference.tails import Tails, tie_tolerance
from bootjack.lazy import lazy

_MOST_ROWS_FOR_FUNCTION_INFLUENCE = 100_000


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
    replicates: Floats = field(init=False)
    replicate_errors: Floats | None = None

    def standard_errors(self) -> tuple[Floats | None, Floats]:
        """For the estimate, unless the bootstrap's own is meant, and for every replicate."""
        if self.replicate_errors is None:
            self.replicate_errors = self._replicate_errors()
        return self.formula_error, self.replicate_errors

    @lazy
    def formula_error(self) -> Floats | None:
        if self.error_function:
            return self.error_function.estimate
        return self.estimator.standard_error() if self.use_formula else None

    def _replicate_errors(self) -> Floats:
        run, function = self.run, self.error_function
        if function:
            return run.over_resamples(lambda a, b: function.evaluate(*run.draw(a, b)), [function])
        if self.use_formula:
            errors = self.estimator.with_standard_errors
            return run.over_resamples(lambda a, b: errors(*run.draw(a, b))[1], [self.estimator])
        return run.second_level(self.estimator, self.inner_sizes.for_errors, _inner_sd)

    @lazy
    def inner_ranks(self) -> InnerRanks:
        centres, each = self.estimator.estimate, self.inner_sizes.for_ranks
        pairs = zip(centres, self.replicates, strict=True)
        tolerances = np.array([tie_tolerance(centre, Tails(line)) for centre, line in pairs])
        count = partial(_inner_ranks, centres, tolerances)
        below, above = self.run.second_level(self.estimator, each, count)
        return InnerRanks(below, above, each)

    @lazy
    def jackknife(self) -> list[Jackknife]:
        """One summary for each term. The values are reduced as they come, to save memory."""
        estimator, parts = self.estimator, []
        for part in range(len(self.run.populations)):

            def job(start: int, stop: int, part: int = part) -> Floats:
                return summarise(estimator.jackknife(part, start, stop), start)

            parts.append(self._over_units(job, estimator.units(part)))
        return [
            combine([summaries[term] for summaries in parts], estimate)
            for term, estimate in enumerate(estimator.estimate.tolist())
        ]

    def leave_one_out(self, part: int) -> Floats:
        """The terms without each row of one sample."""
        estimator, n = self.estimator.row_by_row(), self.run.populations[part].sample.n
        if estimator.is_function and n > _MOST_ROWS_FOR_FUNCTION_INFLUENCE:
            raise InputError(
                f"Influence values call the function once for each of {n:,} rows, and the limit is "
                f"{_MOST_ROWS_FOR_FUNCTION_INFLUENCE:,}. Use a built-in statistic or fewer rows."
            )
        values = self._over_units(partial(estimator.jackknife, part), n)
        units = estimator.unit_of_rows(part)
        return values if units is None else values[:, units]

    def _over_units(self, job: Job, units: int) -> Floats:
        # Summaries are rounded chunk by chunk, so the chunks must not depend on the workers.
        estimator = self.estimator
        chunk = 16 if estimator.is_function else max(256, 65536 // len(estimator.terms))
        return repeat(job, units, chunk, self.run.threads([estimator]), self.run.progress)


def _inner_sd(inner: Floats) -> Floats:
    with np.errstate(all="ignore"):
        finite = np.isfinite(inner)
        count = finite.sum(axis=2)
        lowest = np.where(finite, inner, np.inf).min(axis=2, keepdims=True)
        above = np.where(finite, inner - lowest, 0.0)
        span = above.max(axis=2)
        shares = above / np.where(span > 0, span, 1.0)[..., None]
        scatter = (shares**2).sum(axis=2) - shares.sum(axis=2) ** 2 / count
        errors: Floats = span * np.sqrt(scatter / (count - 1))
    return errors


def _inner_ranks(centres: Floats, tolerances: Floats, inner: Floats) -> Floats:
    gaps, slack = inner - centres[:, None, None], tolerances[:, None, None]
    ties = 0.5 * (np.abs(gaps) <= slack).sum(axis=2)
    return np.array([(gaps < -slack).sum(axis=2) + ties, (gaps > slack).sum(axis=2) + ties])
