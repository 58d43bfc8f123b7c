"""From samples, statistics and options to a run: every default amount of work is set here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError, StatisticError
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.sample import Sample
from bootjack.engine.analysis import Analysis
from bootjack.engine.choice import preferred
from bootjack.engine.collector import Collector
from bootjack.engine.options import MAX_REPLICATES, Options
from bootjack.engine.progress import expect
from bootjack.engine.run import Checked, Run
from bootjack.engine.shared_clusters import joined
from bootjack.inference.methods import METHODS
from bootjack.inference.question import require_resamples, resamples_for
from bootjack.inference.terms import Need
from bootjack.inputs.tables import Reader
from bootjack.schemes import Ordinary
from bootjack.schemes.scheme import SCHEMES, Population, Scheme, scheme_named
from bootjack.statistics.calling import arguments_needed
from bootjack.statistics.contrasts import TwoArms
from bootjack.statistics.functions import UserFunction
from bootjack.statistics.recognised import Recognised
from bootjack.statistics.statistic import Estimator, IndexUse, Statistic

_IN_EACH_TAIL, _FEWEST_IN_EACH_TAIL = 25, 2.5
_PILOT, _SEPARATE_POINTS = 999, 25
_MOST_FOR_PRECISION = 10_000_000


def analyse(
    samples: Sequence[Sample],
    statistics: Sequence[Statistic],
    scheme: Scheme | None,
    options: Options,
) -> Analysis:
    scheme, streams = resolve_scheme(scheme), options.streams
    if isinstance(statistics[0], TwoArms):
        samples = joined(samples, scheme)
        streams = (" and ".join(streams),) if len(streams) > len(samples) else streams
    populations = populations_of(samples, statistics, scheme)
    samples = [population.sample for population in populations]
    estimators = [estimator for statistic in statistics for estimator in statistic.bind(samples)]
    reads_columns = statistics[0].reads_columns
    return analyse_bound(populations, estimators, scheme, options, streams, reads_columns)


def populations_of(
    samples: Sequence[Sample], statistics: Sequence[Statistic], scheme: Scheme
) -> list[Population]:
    if isinstance(scheme, Ordinary):
        samples = [_stratified(sample, statistics) for sample in samples]
    if len(samples) > 1 and scheme.takes_one_sample:
        raise InputError(
            "This scheme takes one sample, not independent ones. Use "
            + keyword("scheme", None)
            + "."
        )
    return [scheme.bind(sample) for sample in samples]


def analyse_bound(
    populations: Sequence[Population],
    estimators: Sequence[Estimator],
    scheme: Scheme,
    options: Options,
    streams: Sequence[str],
    reads_columns: bool,
    checked: Callable[[Run, Sequence[bool]], Checked] = Run.checked,
) -> Analysis:
    """If a compiled function proves to be wrong, it starts again with real calls."""
    _require_an_estimate(estimators)
    run = Run(
        populations, estimators, options.seed, 0, 0, options.workers, options.progress, streams
    )
    _require_labels_for_readers(run)
    run = replace(run, populations=[p.tuned(partial(_pilot, run)) for p in populations])
    *firsts, terms = accumulate((len(estimator.terms) for estimator in estimators), initial=0)
    collectors = [
        Collector(run, e, scheme, options.n_inner, _error_source(run, e, options), first)
        for e, first in zip(estimators, firsts, strict=True)
    ]
    n_resamples, n_outer = _resamples(run, scheme, sum(map(_separate, estimators)), options)
    expect(sum(n_resamples + own.costly_deletions for own in collectors), options.progress)
    needs = [_needs(collector, options.method) for collector in collectors]
    expect(n_outer * sum(map(Collector.further_evaluations, collectors, needs)), options.progress)
    if options.method == "auto" or "tails" in needs[0]:
        require_resamples(n_resamples, options.confidence.tail, options.confidence.level)
    while True:
        require_room(n_resamples, terms)
        run = replace(run, n_resamples=n_resamples, n_outer=n_outer)
        if wrong := _execute(run, collectors, needs, reads_columns, checked):
            del collectors  # and their replicates
            estimators = [e.reference if e in wrong and e.reference else e for e in estimators]
            return analyse_bound(populations, estimators, scheme, options, streams, reads_columns)
        analysis = Analysis.of(collectors, options, reads_columns=reads_columns)
        most = min(_MOST_FOR_PRECISION, MAX_REPLICATES // terms) - 1
        shortfall = analysis.imprecision / options.precision if options.precision else 0.0
        if shortfall <= 1.0 or n_resamples >= most:
            return analysis
        needed = 1.3 * min(shortfall, 10) ** 2 * n_resamples
        n_resamples = n_outer = min(1000 * math.ceil(needed / 1000) - 1, most)


def separate_terms(points: int) -> int:
    """How many terms a curve counts as, for holding together. Its points move with each other."""
    return min(points, max(_SEPARATE_POINTS, -(-points // 8)))


def _separate(estimator: Estimator) -> int:
    count = len(estimator.terms)
    return separate_terms(count) if estimator.terms[0].at else count


def _stratified(sample: Sample, statistics: Sequence[Statistic]) -> Sample:
    """Shared resamples keep the sizes of two classes only if every statistic asks for that."""
    if sample.design.unit_of_rows is not None or sample.design.copies is not None:
        return sample
    first, *others = (statistic.natural_strata(sample) for statistic in statistics)
    if first is None or any(other is None or (other != first).any() for other in others):
        return sample
    # In the order of the scores, which come last, the weights are read without jumping about.
    design = sample.design.stratified(first, sample.order(len(sample.names) - 1))
    return replace(sample, design=replace(design, strata_are_classes=True))


def usual_resamples(rows: int) -> int:
    return 9999 if rows <= 100_000 else 1999 if rows <= 1_000_000 else 999


def reader_for(statistics: Sequence[Statistic], scheme: Scheme | None, columns: Any) -> Reader:
    functions = [statistic for statistic in statistics if isinstance(statistic, UserFunction)]

    def agrees(first: Sequence[Any], second: Sequence[Any]) -> bool:
        return all(function.same_on(first, second) for function in functions)

    only_functions = len(functions) == len(statistics)
    may_ignore_columns = columns is None and only_functions
    is_ordinary = isinstance(resolve_scheme(scheme), Ordinary)
    spelled_out = max(s.spelled_out for s in statistics) if is_ordinary else math.inf
    return Reader(
        bool(functions),
        spelled_out,
        agrees if functions else None,
        may_ignore_columns,
        min((arguments_needed(f.function) for f in functions), default=1),
        all(isinstance(f, Recognised) and f.columns.count > 1 for f in functions),
        only_functions,
    )


def resolve_scheme(scheme: Scheme | None) -> Scheme:
    if scheme is None:
        return Ordinary()
    if isinstance(scheme, type) and issubclass(scheme, Scheme):
        raise InputError(f"The scheme is a class. Call it: bootjack.schemes.{scheme.__name__}().")
    if not isinstance(scheme, Scheme):
        name = (scheme_named(str(scheme)) or SCHEMES["block"]).scheme.__name__
        raise InputError(
            f"The scheme is {scheme!r}. Pass a value from bootjack.schemes, such as "
            f"bootjack.schemes.{name}(), or None."
        )
    return scheme


def _require_an_estimate(estimators: Sequence[Estimator]) -> None:
    pairs = (pair for e in estimators for pair in zip(e.terms, e.estimate.tolist(), strict=True))
    if not any(term.is_an_estimate(value) for term, value in pairs):
        name, value = estimators[0].terms[0].name, estimators[0].estimate[0]
        if estimators[0].terms[0].is_censored:
            raise InputError(
                f"The {name} is not defined, as a survival curve never falls to a half. Compare "
                "survival_curve(t) or rmst(t), for a time t within the follow-up."
            )
        raise InputError(
            f"The value of {name!r} on the data is {value}, so there is nothing to bootstrap. Look "
            "for a constant column, a zero denominator, missing or infinite values, or an overflow."
        )


def _require_labels_for_readers(run: Run) -> None:
    """A user's own model may draw a value for each label in turn, as for a time series."""
    population, is_read = run.populations[0], run.index_use is IndexUse.READ
    if is_read and not (population.is_the_sample or population.cost.runs_user_code):
        raise InputError(
            "The function reads the index, but this scheme draws new values, which belong to no "
            "label. Use "
            + keyword("scheme", None)
            + ", or make what it looks up a column of the data."
        )


def _pilot(run: Run, population: Population) -> Floats:
    trial = replace(run, populations=[population], seed=run.seed + 2**64, n_resamples=_PILOT)
    blocks = zip(run.estimators, trial.replicates([False] * len(run.estimators)), strict=True)
    return np.concatenate([block[0] - estimator.estimate[:, None] for estimator, block in blocks])


def _error_source(run: Run, estimator: Estimator, options: Options) -> Estimator | str | None:
    if not isinstance(options.standard_error, Portable):
        return options.standard_error
    samples = [population.sample for population in run.populations]
    (errors,) = UserFunction(options.standard_error.function).called(samples)
    if len(run.estimators) > 1 or len(errors.terms) != len(estimator.terms):
        raise InputError(
            "A standard_error function needs a single statistic, and must return one number for "
            f"each of its terms: it returned {len(errors.terms)}."
        )
    if (errors.estimate < 0).any():
        raise InputError(
            "The standard_error function returned a negative number. Check its formula."
        )
    return errors


def _needs(collector: Collector, method: str) -> set[Need]:
    """Of the first question, as far as they can be told before resampling."""
    terms = collector.estimator.terms
    if method == "auto":
        pairs = zip(preferred(collector), terms, strict=True)
        limits = [METHODS[str(rule.method)].limit_for(term) for rule, term in pairs]
    else:
        limits = [METHODS[method].valid_for(term, collector.population.refusals) for term in terms]
    return {need for limit in limits for need in limit.needs}


def _resamples(run: Run, scheme: Scheme, terms: int, options: Options) -> tuple[int, int]:
    """How many resamples to draw, and from how many of them any second level starts."""
    tail = options.confidence.tail**options.caution
    shared = resamples_to_hold_together(tail, terms, options)
    least = max(resamples_for(tail, _IN_EACH_TAIL), shared)
    rows = sum(population.sample.n for population in run.populations)
    usual = options.usual_resamples or usual_resamples(run.width)
    affordable = 1000 * max(scheme.nesting.rows // rows, 2) - 1
    outer = max(min(usual, affordable if run.cost(run.estimators).is_batched else 999), least)
    default = max(outer if options.precision else usual, least)
    if not (given := options.n_resamples):
        return default, outer
    # The same share of them, so that the time follows their number, down to a tenth.
    outer = max((given + 1) * (outer + 1) // (default + 1), (outer + 1) // 10) - 1
    return given, min(max(outer, resamples_for(tail, _FEWEST_IN_EACH_TAIL)), given)


def resamples_to_hold_together(tail: float, terms: int, options: Options) -> int:
    needed = resamples_for(tail / terms, 10) if options.simultaneous else 0
    if terms > 1 and needed * terms > MAX_REPLICATES and not options.n_resamples:
        raise InputError(
            f"Simultaneous intervals for {terms:,} terms need {needed:,} resamples of each, and "
            f"the limit is {MAX_REPLICATES:,} replicates in all. Use "
            + keyword("simultaneous", False)
            + " for "
            "intervals that hold one at a time, or fewer terms or groups, or a lower level."
        )
    return needed


def require_room(n_resamples: int, terms: int) -> None:
    if n_resamples * terms > MAX_REPLICATES:
        raise InputError(
            f"{n_resamples:,} resamples of {terms:,} term{'s' * (terms > 1)} pass the limit of "
            f"{MAX_REPLICATES:,} replicates. Use fewer resamples or terms, or a lower level."
        )


def _execute(
    run: Run,
    collectors: Sequence[Collector],
    needs: Sequence[set[Need]],
    reads_columns: bool,
    checked: Callable[[Run, Sequence[bool]], Checked],
) -> list[Estimator]:
    """One pass gives the replicates, and the standard errors that come cheaply with them."""
    pairs = zip(collectors, needs, strict=True)
    with_errors = [own.formula is not None and "errors" in wanted for own, wanted in pairs]
    try:
        blocks, wrong = checked(run, with_errors)
    except StatisticError as error:
        if not reads_columns:
            raise  # `resamples` cannot rebuild a model's
        advice = (
            f"\nThat resample is this error's `resample` attribute. To rebuild it, take that item "
            f"of bootjack.resamples(data, rng={run.seed}), with the same columns and options. "
            "To count such resamples as failed, return NaN."
        )
        raise StatisticError(
            error.message, error.resample, error.advice + advice
        ) from error.__cause__
    for collector, block in zip(collectors, blocks, strict=True):
        collector.receive(run, block)
    return wrong
