"""Simulations under a known population, and the calibration of a robust location."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from bootjack.api.keywords import redirects
from bootjack.core.errors import InputError
from bootjack.core.random.words import RandomSource, seed_from
from bootjack.engine.loop import uses_executor
from bootjack.engine.options import MAX_REPLICATES, Options, several, whole_number
from bootjack.engine.plan import reader_for
from bootjack.engine.progress import in_turn
from bootjack.inference.methods import MethodName, method_name
from bootjack.inference.question import Confidence
from bootjack.inputs.samples import gather
from bootjack.inputs.tables import Reader
from bootjack.results.choices import Alternative, NanPolicy
from bootjack.schemes.scheme import Scheme
from bootjack.schemes.smoothed import Smoothed
from bootjack.statistics.catalog import StatisticLike, resolve
from bootjack.studies.calibration import BANDWIDTHS, TUNABLES, Calibration, search
from bootjack.studies.repeating import Cell, Study, on_one_grid
from bootjack.studies.simulation import Simulation, sampling_distribution
from bootjack.studies.sources import source_of
from bootjack.studies.summaries import Coverage, Power, coverage_record, power_records

_MOST_SAMPLES = 1_000_000
_MOST_ROWS = 100_000_000


@redirects()
@uses_executor
def simulate(
    population: Any,
    statistic: StatisticLike,
    n: int,
    *,
    n_samples: int = 9999,
    level: float = 0.95,
    columns: Any = None,
    paired: bool | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Simulation:
    """The sampling distribution of a statistic, on samples of `n` rows from a known population.

    Parameters
    ----------
    population : SciPy distribution, function, or data
        A function is called as ``population(n, rng)`` and returns data as `bootstrap` takes them.
        The rows of a data set are drawn with replacement.
    n_samples : int
        How many samples to draw. The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import bootjack as bj, scipy.stats
    >>> round(bj.simulate(scipy.stats.uniform(0, 2), "max", 10, rng=1).mean, 2)
    1.82
    """
    options, statistics = Options.from_arguments(locals()), resolve(statistic, nan_policy)
    reader = reader_for(statistics, None, columns)
    return sampling_distribution(
        source_of(population, options.seed, columns, paired, nan_policy, reader),
        statistics,
        whole_number("n", n, 2, _MOST_ROWS),
        whole_number("n_samples", n_samples, 2, MAX_REPLICATES),
        options,
    )


@redirects()
@uses_executor
def coverage(
    population: Any,
    statistic: StatisticLike,
    n: int | Sequence[int],
    *,
    truth: float | Sequence[float] | None = None,
    scheme: Scheme | Sequence[Scheme | None] | None = None,
    method: MethodName | Sequence[MethodName] = "auto",
    level: float | Sequence[float] = 0.95,
    alternative: Alternative = "two-sided",
    n_samples: int = 1000,
    n_resamples: int | None = None,
    columns: Any = None,
    paired: bool | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Coverage:
    """How often intervals really cover, on which side they miss, and how wide they are.

    Parameters
    ----------
    population : SciPy distribution, function, or data
        As for `simulate`.
    n, scheme, method, level
        One, or a list. All schemes and methods are tried on the same samples.
    truth : float or one for each term, optional
        The statistic's value in the population. Without it, that is computed from a million rows,
        which is exact for a data set, but not for extremes or for moments of heavy tails.
    n_samples : int
        How many samples to draw of each size. The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import bootjack as bj, scipy.stats
    >>> study = bj.coverage(
    ...     scipy.stats.expon(), "mean", 10, truth=1, method=["auto", "percentile"], rng=1
    ... )
    >>> (study.coverage > 0.9).tolist()
    [True, False]
    """
    study, cells = _study(**locals())
    records = tuple(map(coverage_record, cells))
    return Coverage.of(records, _caption(study), study.options.seed, _sample=study.source.data)


@redirects()
@uses_executor
def power(
    population: Any,
    statistic: StatisticLike,
    n: int | Sequence[int],
    effect: float | Sequence[float],
    *,
    truth: float | Sequence[float] | None = None,
    scheme: Scheme | Sequence[Scheme | None] | None = None,
    method: MethodName | Sequence[MethodName] = "auto",
    level: float | Sequence[float] = 0.95,
    alternative: Alternative = "two-sided",
    n_samples: int = 1000,
    n_resamples: int | None = None,
    columns: Any = None,
    paired: bool | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Power:
    """How often the test at 1 - `level` rejects, when the truth lies `effect` above the null.

    Parameters
    ----------
    population : SciPy distribution, function, or pilot data
        It supplies the shape and the spread. For two groups, let a function or a tuple of pilot
        samples supply both, with ``paired=False`` and a statistic of the two.
    effect : float or list
        In the statistic's units. For a location, it is a shift of the data. The other parameters
        are those of `coverage`.

    Examples
    --------
    >>> import bootjack as bj, scipy.stats
    >>> study = bj.power(scipy.stats.norm(), "mean", 20, [0.5, 1.0], rng=1)
    >>> study.power.round(1).tolist()
    [0.5, 1.0]
    """
    arguments = dict(locals())
    effects = several("effect", arguments.pop("effect"))
    if not all(isinstance(effect, Real) and np.isfinite(float(effect)) for effect in effects):
        raise InputError(f"The effect is {effect!r}. Give a finite number, or a list of them.")
    study, cells = _study(**arguments)
    records = tuple(r for cell in cells for r in power_records(cell, list(map(float, effects))))
    return Power.of(records, _caption(study), study.options.seed)


def _caption(study: Study) -> str:
    count = study.options.n_resamples
    resamples = f"{count:,}" if count else "the default number of"
    return f"{study.n_samples:,} samples each, with {resamples} resamples"


def _study(**given: Any) -> tuple[Study, list[Cell]]:
    """Takes the parameters of `coverage`."""
    seed, statistics = seed_from(given["rng"]), resolve(given["statistic"], given["nan_policy"])
    methods = [method_name(method) for method in several("method", given["method"])]
    confidences = [
        Confidence(level, given["alternative"]) for level in several("level", given["level"])
    ]
    sizes = [whole_number("n", n, 2, _MOST_ROWS) for n in several("n", given["n"])]
    options = Options(
        methods[0],
        confidences[0],
        seed,
        given["n_resamples"],
        workers=given["workers"],
        progress=given["progress"],
    )
    columns, reader = given["columns"], reader_for(statistics, None, given["columns"])
    source = source_of(
        given["population"], seed, columns, given["paired"], given["nan_policy"], reader
    )
    n_samples = whole_number("n_samples", given["n_samples"], 1, _MOST_SAMPLES)
    statistics = on_one_grid(statistics, source, max(sizes))
    study = Study(source, statistics, methods, confidences, options, n_samples)
    settings = [(n, scheme) for n in sizes for scheme in several("scheme", given["scheme"])]
    turns = in_turn([n for n, _ in settings])
    return study, [cell for k in turns for cell in study.cells(*settings[k], given["truth"])]


@redirects()
@uses_executor
def calibrate(
    data: Any,
    statistic: str = "huber",
    *,
    k: float | Sequence[float] | None = None,
    bandwidth: float | Sequence[float] | None = None,
    kernel: str = "gaussian",
    level: float = 0.95,
    n_resamples: int = 3999,
    columns: Any = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Calibration:
    """The shortest smoothed-bootstrap interval for a centre whose estimated coverage holds.

    Taking the shortest of many intervals loses coverage, so the limits are widened to allow for
    it. Searching `k` assumes a symmetric population. On evident skew, `k` is fixed and a finding
    says so.

    Parameters
    ----------
    data : one column of 6 to 10,000 values
    statistic : {"huber", "biweight", "trimmed_mean"}
    k : float or list, optional
        The tuning constants, or trimming proportions, to search.
    bandwidth : float or list, optional
        The bandwidths to search, in the data's units. By default, half to twice Silverman's rule.
        The other parameters are those of `bootstrap` and `Smoothed`.

    Examples
    --------
    >>> import bootjack as bj
    >>> x = [9.8, 10.4, 10.1, 9.5, 10.9, 9.9, 10.2, 3.0, 10.0, 9.6, 10.5, 16.1]
    >>> low, high = bj.calibrate(x, rng=1).result.interval()
    >>> 9.3 < low < 10 < high < 10.8
    True
    """
    if not isinstance(statistic, str) or statistic not in TUNABLES:
        raise InputError(f"The statistic {statistic!r} cannot be tuned. Use {', '.join(TUNABLES)}.")
    tunable, confidence = TUNABLES[statistic], Confidence(level, "two-sided")
    if not 0.5 <= level <= 0.999:
        raise InputError(f"The level is {level}. Calibration takes levels from 0.5 to 0.999.")
    options = Options(
        "auto", confidence, seed_from(rng), n_resamples, workers=workers, progress=progress
    )
    if bandwidth is None:
        schemes = [Smoothed(kernel, adjust=multiple) for multiple in BANDWIDTHS]
    else:
        schemes = [Smoothed(kernel, h) for h in several("bandwidth", bandwidth)]
    (sample,) = gather(data, columns, None, nan_policy, Reader())
    ks = tunable.choices if k is None else several("k", k)
    calibration = search(sample, tunable, ks, schemes, options)
    calibration.result._warned()
    return calibration
