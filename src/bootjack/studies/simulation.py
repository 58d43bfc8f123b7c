"""A statistic's sampling distribution under a known population."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.engine.loop import repeat
from bootjack.engine.options import Options
from bootjack.engine.plan import require_room
from bootjack.engine.run import Run
from bootjack.inference.replicates import Tails, finite_mean, finite_sd
from bootjack.results.interval import PerTerm, per_resample
from bootjack.results.presented import kept_by
from bootjack.results.record import Kept
from bootjack.statistics.statistic import Estimator, Statistic
from bootjack.studies.repeating import first_usable, on_one_grid, unless_unusable
from bootjack.studies.sources import KnownPopulation
from bootjack.studies.summaries import Grid


class Simulation(Grid):
    """The statistic on many samples. Figures are floats for one term, and arrays for several."""

    _kind = "simulation"
    _figure = "The sampling distribution."

    def plot(self, ax: Any = None, *, term: Any = None, density: Any = None) -> Any:
        """The distribution of each term. The parameters are those of `Result.plot`."""
        from bootjack.results import figures

        record = self.records_with(bool(self._replicates) or None)[0]
        return figures.simulated(record, term, density, ax)

    def _kept(self) -> Kept:
        return self._replicates or kept_by(self._summary)

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(self._summary.columns["term"])

    @property
    def replicates(self) -> Floats:
        """Shape (n_samples,), or (n_samples, terms)."""
        return per_resample(self._kept().values)

    @property
    def mean(self) -> PerTerm:
        return self._column("mean")

    @property
    def standard_error(self) -> PerTerm:
        return self._column("standard_error")


def sampling_distribution(
    source: KnownPopulation,
    statistics: Sequence[Statistic],
    n: int,
    n_samples: int,
    options: Options,
) -> Simulation:
    population, statistics = source.population(n), on_one_grid(statistics, source, n)

    def bound(k: int) -> list[Estimator]:
        samples = [population.sample] if population else source.samples(k, n)
        return [estimator for statistic in statistics for estimator in statistic.bind(samples)]

    estimators = first_usable(bound)
    names = [term.name for estimator in estimators for term in estimator.terms]
    require_room(n_samples, len(names))
    if population:
        run = Run(
            [population], estimators, options.seed, n_samples, 0, options.workers, options.progress
        )
        lines = np.concatenate([block[0] for block in run.replicates([False] * len(estimators))])
    else:

        def job(start: int, stop: int) -> Floats:
            values = np.full((len(names), stop - start), np.nan)
            for k in range(start, stop):
                with unless_unusable():
                    values[:, k - start] = np.concatenate([e.estimate for e in bound(k)])
            return values

        lines = repeat(job, n_samples, 64, options.workers or 1, options.progress, True)
    records = tuple(_record(name, line, options) for name, line in zip(names, lines, strict=True))
    caption = (
        f"{n_samples:,} samples of n = {n:,}; low and high hold the central "
        f"{100 * options.confidence.level:.10g}%"
    )
    return Simulation.of(
        records, caption, options.seed, _replicates=Kept(lines, [0.0] * len(lines))
    )


def _record(name: str, line: Floats, options: Options) -> dict[str, Any]:
    tails, tail, sd = Tails(line), options.confidence.tail, float(finite_sd(line))
    return {
        "term": name,
        "mean": float(finite_mean(line)),
        "mean_error": sd / max(tails.finite.size, 1) ** 0.5,
        "standard_error": sd,
        "low": tails.cut(tail, -1),
        "high": tails.cut(tail, 1),
        "failed": 1.0 - tails.finite.size / tails.total,
    }
