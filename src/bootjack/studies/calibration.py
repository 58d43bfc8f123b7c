"""Choosing a bandwidth and a tuning constant together, and paying for the choice.

Samples are simulated from a smoothed copy of the data. Each is resampled once at every bandwidth.
Studentized errors hardly depend on the sample, so those single resamples together give the
critical values that a whole bootstrap of each sample would (Giacomini, Politis and White 2013).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.errors import Finding, InputError
from bootjack.core.machine import available_cores
from bootjack.core.messages import either, keyword
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Demand, Inner
from bootjack.core.sample import Sample
from bootjack.engine.analysis import Analysis
from bootjack.engine.loop import repeat
from bootjack.engine.options import Options
from bootjack.engine.plan import analyse
from bootjack.engine.progress import in_turn
from bootjack.inputs.tables import Note
from bootjack.results.presented import Drawings
from bootjack.results.record import Kept, Record
from bootjack.results.result import Result
from bootjack.schemes.simulated import NewValues, Simulated
from bootjack.schemes.smoothed import Smoothed
from bootjack.statistics import quantiles, robust
from bootjack.statistics.statistic import Estimator, Statistic
from bootjack.studies.summaries import Grid

MOST_ROWS = 10_000
_TIED = (
    "The data are constant or mostly tied, so a robust estimate has no spread to calibrate. "
    "Use " + either(python="bootjack.bootstrap", shell="bootjack ci") + " with the median."
)
BANDWIDTHS = (0.5, 1.0, 1.5, 2.0)
"""Multiples of Silverman's rule."""
_MARGIN = 0.9
"""Simulated samples resemble the data more than the population does, so they must miss less."""


@dataclass(frozen=True)
class Tunable:
    make: Callable[[float], Statistic]
    usual: float
    choices: tuple[float, ...]


# Smaller constants have such noisy standard errors that their intervals are longer on average.
TUNABLES = {
    "huber": Tunable(robust.huber, 1.345, (1.345, 1.6, 2.0, 2.5)),
    "biweight": Tunable(robust.biweight, 4.685, (4.685, 6.0, 7.5, 9.0)),
    "trimmed_mean": Tunable(quantiles.trimmed_mean, 0.2, (0.0, 0.1, 0.2, 0.3)),
}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Grid):
    """The chosen `bandwidth` and tuning constant `k`, their `result`, and the grid in `table`."""

    result: Result

    _kind = "calibration"
    _figure = "The length and coverage of the interval at each bandwidth and constant."

    @property
    def bandwidth(self) -> float:
        return self._chosen("bandwidth")

    @property
    def k(self) -> float:
        return self._chosen("k")

    def _chosen(self, column: str) -> float:
        return float(next(row[column] for row in self._summary.rows if row["chosen"]))

    @property
    def is_symmetric(self) -> bool:
        """False if the data were evidently skewed, so that `k` was not searched."""
        return self.result.method == "symmetric"

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Those of its `result`."""
        return self.result.findings

    def _kept(self) -> Kept:
        return self.result._kept()

    def plot(self, ax: Any = None) -> Any:
        """The grid, with the chosen cell framed. `result` has the other plots."""
        from bootjack.results.plots.studies import grid

        return grid(self._summary.rows, self.result.level, ax)

    def records(self) -> list[Record]:
        return [*self.result.records(), *super().records()]

    def _with_notes(self, notes: Sequence[Note]) -> Self:
        return replace(self, result=self.result._with_notes(notes))

    def drawings(self) -> Drawings:
        return super().drawings() | self.result.drawings()


def search(
    sample: Sample,
    tunable: Tunable,
    ks: Sequence[float],
    schemes: Sequence[Smoothed],
    options: Options,
) -> Calibration:
    _require_usable(sample)
    symmetric = not _is_skewed(sample, options.seed)
    notes = []
    if not symmetric and len(ks) > 1:
        ks = [min(ks, key=lambda k: abs(k - tunable.usual))]
        notes.append(
            Finding(
                "skewed",
                f"The data are skewed, so each k would estimate something else: k is fixed at "
                f"{ks[0]:g}, and only the bandwidth was searched.",
                "Transform the data if a symmetric scale makes sense.",
            )
        )
    schemes = [replace(scheme, symmetric=symmetric) for scheme in schemes]
    statistics = [tunable.make(k) for k in ks]
    trial = _simulate(sample, statistics, schemes, options)
    caution, coverage, holds = trial.allowance(options.confidence.tail, symmetric)
    method = "symmetric" if symmetric else "studentized"
    options = replace(options, method=method, caution=caution)
    turns = in_turn([sample.n] * len(schemes))
    analyses = [analyse([sample], statistics, schemes[k], options) for k in turns]
    lengths = np.array([np.ptp(a.limits(a.own_question), axis=0) for a in analyses])
    if not (holds := holds & (lengths > 0)).any():
        raise InputError(_TIED)
    best = np.unravel_index(
        np.where(holds, np.nan_to_num(lengths, nan=np.inf), np.inf).argmin(), holds.shape
    )
    h, k = int(best[0]), int(best[1])
    widths = [scheme.bandwidth_for(sample) for scheme in schemes]
    records = tuple(
        {
            "bandwidth": widths[i],
            "k": float(ks[j]),
            "coverage": float(coverage[i, j]),
            "length": float(lengths[i, j]),
            "holds": bool(holds[i, j]),
            "chosen": (i, j) == (h, k),
        }
        for i, j in np.ndindex(holds.shape)
    )
    nominal = 1.0 - 2.0 * options.confidence.tail**caution
    caption = (
        f"coverage from {trial.errors.shape[1]:,} simulated samples; to allow for choosing the "
        f"shortest, each interval must cover {nominal:.1%}"
    )
    chosen: Analysis = analyse([sample], [statistics[k]], schemes[h], options)
    result = Result.of(chosen)
    result = result._with(findings=(*notes, *result.findings))
    return Calibration.of(records, caption, options.seed, result=result)


def _require_usable(sample: Sample) -> None:
    if len(sample.names) > 1:
        raise InputError(
            f"Calibration takes one column, not {len(sample.names)}. Choose it with "
            + keyword("columns")
            + "."
        )
    if not 6 <= sample.n <= MOST_ROWS:
        raise InputError(
            f"Calibration takes 6 to {MOST_ROWS:,} rows, and the data have {sample.n:,}. "
            "Use " + either(python="bootjack.bootstrap", shell="bootjack ci") + "."
        )
    if sample.sorted(0)[0] == sample.sorted(0)[-1]:
        raise InputError(_TIED)


def _is_skewed(sample: Sample, seed: int) -> bool:
    """Compares the L-skewness with that of samples from the data's own mirror image, at 5%."""
    mirrored = Smoothed(symmetric=True).bind(sample)
    lines = mirrored.simulate(Stream.of(seed).child("skew"), 0, 399).sorted_values(0)
    lines = np.vstack([sample.sorted(0), lines])
    lines -= np.median(lines, axis=1, keepdims=True)
    u = (2.0 * np.arange(sample.n) + 1.0) / sample.n - 1.0
    sizes = np.abs((lines * (u * u - np.mean(u * u))).sum(axis=1) / (lines * u).sum(axis=1))
    return bool((sizes >= sizes[0]).mean() <= 0.05)


@dataclass(frozen=True)
class _Trial:
    pivots: Floats
    """(k, samples): each sample's error over its own standard error."""
    errors: Floats
    """(k, samples): those standard errors."""
    resampled: Floats
    """(bandwidths, k, samples): the same pivot, on one resample of each sample."""

    def allowance(self, tail: float, symmetric: bool) -> tuple[float, Floats, Flags]:
        """The least caution at which always taking the shortest interval still covers.

        With it come each cell's coverage, and whether that is enough.
        """
        resampled = self.resampled
        ordered = np.sort(
            np.concatenate([resampled, -resampled], axis=2) if symmetric else resampled
        )
        samples = np.arange(self.errors.shape[1])
        for caution in np.arange(1.0, 2.0, 0.02).tolist():
            beyond = int(tail**caution * ordered.shape[2])
            low, high = ordered[..., beyond, None], ordered[..., -1 - beyond, None]
            covers = (low <= self.pivots) & (self.pivots <= high)
            coverage = covers.mean(axis=2)
            holds = coverage >= min(1.0 - 2.0 * tail**caution, coverage.max())
            with np.errstate(invalid="ignore"):
                lengths = np.where(holds[..., None], (high - low) * self.errors, np.inf)
            shortest = np.nan_to_num(lengths, nan=np.inf).reshape(holds.size, -1).argmin(axis=0)
            if (
                covers.reshape(holds.size, -1)[shortest, samples].mean()
                >= 1.0 - 2.0 * tail * _MARGIN
            ):
                break
        return caution, coverage, holds


def _simulate(
    sample: Sample, statistics: Sequence[Statistic], schemes: Sequence[Smoothed], options: Options
) -> _Trial:
    estimators = [statistic.bind([sample])[0] for statistic in statistics]
    symmetric = schemes[0].symmetric
    reference = Smoothed(symmetric=symmetric, adjust=1.0 if symmetric else 0.5).bind(sample)
    models = [scheme.bind(sample).model for scheme in schemes]
    stream = Stream.of(options.seed).child("calibration")
    truth = _centres(estimators, _as_one(reference, sample), symmetric)

    def job(start: int, stop: int) -> Floats:
        outer = reference.simulate(stream, start, stop)
        pivots, errors = _pivots(estimators, outer, truth)
        lines = [pivots, errors]
        for model in models:
            refit = NewValues(sample, start, stop, sample.n, outer.drawn, model)
            inner = refit.nested(Inner(stream.child("inner"), 1, start, stop))
            lines.append(_pivots(estimators, inner, _centres(estimators, refit, symmetric))[0])
        return np.array(lines)

    total = max(4000, round(100 / options.confidence.tail))
    workers = options.workers or available_cores()
    lines = repeat(job, total, reference.batch(Demand()) // 8 + 1, workers, options.progress)
    return _Trial(lines[0], lines[1], lines[2:])


def _as_one(population: Simulated, sample: Sample) -> NewValues:
    return NewValues(sample, 0, 1, sample.n, sample.column(0)[None, None], population.model)


def _centres(estimators: Sequence[Estimator], parents: NewValues, symmetric: bool) -> Any:
    """Each statistic's value in the smoothed population of each parent."""
    if symmetric:
        return np.median(parents.drawn[0], axis=1)
    values = parents.refitted.ideal(parents.size * (64 if parents.count == 1 else 6))
    ideal = NewValues(parents.sample, 0, parents.count, values.shape[-1], values, parents.model)
    return np.concatenate([estimator.evaluate(ideal) for estimator in estimators])


def _pivots(
    estimators: Sequence[Estimator], resamples: NewValues, centres: Any
) -> tuple[Floats, Floats]:
    formulas = filter(None, (estimator.error_formula() for estimator in estimators))
    values, errors = np.concatenate([f.with_replicates(resamples) for f in formulas], axis=1)
    with np.errstate(all="ignore"):
        return np.nan_to_num(
            (values - centres) / errors, nan=np.inf, posinf=np.inf, neginf=-np.inf
        ), errors
