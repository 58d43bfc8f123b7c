"""A function of an analysis's terms, as an analysis of its own on the same resamples.

Its replicates, jackknife and standard errors all follow from those of the terms that it reads.
Each group that it reads is one independent sample of the new run.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError, listing
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Cost, Resamples
from bootjack.core.sample import Sample, apart
from bootjack.engine.analysis import Analysis, Answer
from bootjack.engine.choice import is_an_extreme
from bootjack.engine.collector import Collector
from bootjack.engine.options import Options
from bootjack.engine.plan import require_room
from bootjack.engine.run import PopulationValues
from bootjack.engine.term_function import Derivation
from bootjack.inference.evidence import Evidence, StandardErrors
from bootjack.inference.jackknife import summarise
from bootjack.inference.method import Method
from bootjack.inference.methods import METHODS, Transformed
from bootjack.schemes.block import require_separate_series
from bootjack.schemes.scheme import Population
from bootjack.statistics.statistic import Deletions, Estimator

_MOST_CALLS, _MOST_CELLS = 100_000, 200_000_000
"""What a slope for each term at each replicate may cost, in calls or in batches."""


@dataclass(frozen=True)
class Source:
    """A term that the function reads."""

    collector: Collector
    index: int

    @property
    def evidence(self) -> Evidence:
        return self.collector.evidence[self.index]

    @property
    def streams(self) -> Sequence[Any]:
        """A name for each of its samples. Terms with a name in common share that sample."""
        run, shuffle = self.collector.run, self.evidence.shuffle
        return [shuffle] if shuffle else run.streams or range(len(run.populations))

    def errors(self) -> tuple[float, Floats]:
        """Of its estimate, and of its replicates in their paired order."""
        self.collector.collect({"errors"})
        evidence = self.evidence
        own = evidence.standard_errors
        paired = own.of_replicates
        if evidence.shuffle:
            paired = Stream(evidence.shuffle).generator().permutation(paired)
        return evidence.standard_error if own.of_estimate is None else own.of_estimate, paired


def readers_of(sources: Iterable[Source]) -> dict[Any, list[tuple[int, Source, int]]]:
    """For each sample, the terms that read it: each one's place, and the sample's among its own."""
    readers: dict[Any, list[tuple[int, Source, int]]] = {}
    for place, source in enumerate(sources):
        for part, name in enumerate(source.streams):
            readers.setdefault(name, []).append((place, source, part))
    return readers


class _Composed(Estimator):
    """Those values of the function that read the same terms."""

    def __init__(
        self, derivation: Derivation, outputs: list[int], sources: Sequence[Source], lines: Floats
    ) -> None:
        self.derivation, self.outputs, self.sources = derivation, outputs, sources
        self.used, self.lines = derivation.used[outputs[0]], lines
        self.terms = tuple(derivation.terms[k] for k in outputs)
        self.estimate, self.at = derivation.estimate[outputs], derivation.at[self.used, None]
        readers = readers_of(sources)
        self.streams, self.readers = list(readers), list(readers.values())
        self.bases = list(dict.fromkeys(source.collector for source in sources))
        self.demand, self.index_use = self.bases[0].run.demand, self.bases[0].run.index_use
        # Shuffled or rescaled replicates are not what drawing again would give.
        self.can_redraw = not any(
            s.evidence.shuffle or s.collector.is_rescaled or not s.collector.estimator.can_redraw
            for s in sources
        )
        cost = sum((base.estimator.cost for base in self.bases), Cost(0.0))
        is_cheap = self.can_redraw and cost.is_batched and derivation.function.takes_batches
        is_cheap &= len(derivation.base) <= 100 and all(base.can_nest for base in self.bases)
        self.cost = replace(
            cost, runs_user_code=True, most_rows_to_nest=cost.most_rows_to_nest * is_cheap
        )
        self._deleted: dict[int, Floats] = {}
        self._estimators = {base: base.estimator for base in self.bases}
        if any(own.reference for own in self._estimators.values()):
            called = copy(self)
            called._estimators = {base: e.reference or e for base, e in self._estimators.items()}
            self.reference = called

    def values(self, lines: Floats) -> Floats:
        return self.derivation.given(self.used, lines)[self.outputs]

    def transform(self, method: Method) -> None:
        """Passes on the limits of the one term that it reads, where they are better than any that
        its own replicates could give."""
        terms = []
        for k, term in enumerate(self.terms):
            limit = Transformed.of(method, self.sources[0].evidence, partial(self._value, k))
            terms.append(replace(term, limits={"transformed": limit}) if limit else term)
        self.terms = tuple(terms)

    def _value(self, term: int, points: Floats) -> Floats:
        values: Floats = self.values(points[None])[term]
        return values

    def slopes(self, lines: Floats) -> Floats:
        """(terms read, own terms, points)."""
        return np.array([own[self.outputs] for own in self.derivation.slopes(self.used, lines)])

    def evaluate(self, *resamples: Resamples) -> Floats:
        if not self.can_redraw:
            raise InputError(
                "This method would resample the terms again, which cannot be done for a function "
                "of very many groups or of subsamples. Use " + keyword("method", "auto") + "."
            )
        found: dict[Collector, Floats] = {}
        for source in self.sources:
            if source.collector not in found:
                own = (resamples[self.streams.index(name)] for name in source.streams)
                found[source.collector] = self._estimators[source.collector].evaluate(*own)
        return self.values(np.array([found[s.collector][s.index] for s in self.sources]))

    def population(self, part: int) -> Population:
        _, source, own = self.readers[part][0]
        return source.collector.run.populations[own]

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        units = self.population(part).sample.design.n_units
        each = (s.collector.estimator.jackknife(own) for _, s, own in self.readers[part])
        is_costly = any(d.summaries or d.count < units for d in each)
        return Deletions(
            units,
            lambda start, stop: self._without_each(part)[:, start:stop],
            summaries=partial(self._summaries, part) if is_costly else None,
        )

    def _without_each(self, part: int) -> Floats:
        if part not in self._deleted:
            readers = self.readers[part]
            bases = {s.collector: own for _, s, own in readers}
            found = {base: base.leave_one_out(own) for base, own in bases.items()}
            lines = np.repeat(self.at, self.population(part).sample.design.n_units, axis=1)
            for place, source, _ in readers:
                lines[place] = found[source.collector][source.index]
            self._deleted[part] = self.values(lines)
        return self._deleted[part]

    def _summaries(self, part: int) -> Floats:
        """Of so many rows that the tangent's replicates have the jackknife's spread and skew."""
        places = [place for place, _, _ in self.readers[part]]
        gaps = np.nan_to_num(self.lines[places] - self.at[places], posinf=0.0, neginf=0.0)
        rises = self.slopes(self.at)[places, :, 0].T @ gaps
        # A term of several samples has each one's share of its variance.
        shared = max(len(self.sources[place].streams) for place in places)
        root = math.sqrt(gaps.shape[1])
        summaries = summarise(self.estimate[:, None] - rises / (root * math.sqrt(shared)), 0)
        summaries[:, 3] *= root * math.sqrt(shared)
        return summaries


class _Follower(Collector):
    """Takes the evidence that it can from the collectors of the terms that are read."""

    estimator: _Composed

    def __post_init__(self) -> None:
        super().__post_init__()
        own, count = self.estimator, self.run.n_resamples
        self.fewest_units = min(base.fewest_units for base in own.bases)
        slopes = 2 * len(own.used) * count
        is_affordable = (
            slopes * len(own.derivation.base) * len(own.derivation.terms) <= _MOST_CELLS
            if own.derivation.function.takes_batches
            else slopes <= _MOST_CALLS
        )
        are_independent = sum(len(source.streams) for source in own.sources) == len(own.streams)
        are_known = all(
            s.collector.has_errors
            or (hasattr(s.evidence, "standard_errors") and not s.evidence.shuffle)
            for s in own.sources
        )
        self.has_errors = are_independent and are_known and is_affordable

    @property
    def is_rescaled(self) -> bool:
        return self.estimator.bases[0].is_rescaled

    @lazy
    def _rescaling(self) -> list[Floats]:
        return []  # the terms that it reads have been rescaled already

    def _population_values(self) -> PopulationValues:
        own = self.estimator
        centres = np.array([[source.evidence.centre] for source in own.sources])
        values = own.estimate if np.array_equal(centres, own.at) else own.values(centres)[:, 0]
        depends = any(s.collector.size_dependent[s.index] for s in own.sources)
        return PopulationValues(values, np.full(len(values), depends))

    def _delta(self, lines: Floats, errors: Floats) -> Floats:
        with np.errstate(all="ignore"):
            parts = self.estimator.slopes(lines) * errors[:, None]
            combined: Floats = np.hypot.reduce(np.abs(parts), axis=0)
        return combined

    @lazy
    def _formula_errors(self) -> list[float | None]:
        own = self.estimator
        if not self.has_errors:
            return [None] * len(own.terms)
        errors = [
            s.collector._formula_errors[s.index] or s.evidence.standard_error for s in own.sources
        ]
        return list(self._delta(own.at, np.array(errors)[:, None])[:, 0].tolist())

    def _standard_errors(self) -> Iterable[StandardErrors]:
        if not self.has_errors:
            return super()._standard_errors()
        own = self.estimator
        of_estimate, lines = zip(*(source.errors() for source in own.sources), strict=True)
        count = min(map(len, lines))
        errors = self._delta(own.lines[:, :count], np.array([line[:count] for line in lines]))
        return map(
            StandardErrors,
            self._delta(own.at, np.array(of_estimate)[:, None])[:, 0].tolist(),
            errors,
        )


@dataclass(eq=False, kw_only=True)
class _Derived(Analysis):
    base: Analysis

    def description(self) -> str:
        return self.base.description()

    def resampling(self) -> str:
        return self.base.resampling()

    def own_findings(self) -> list[Finding]:
        return self.base.own_findings()

    def total_rows(self) -> int:
        return _rows(self.collectors)

    def rows_used(self) -> list[int]:
        return [_rows([collector]) for collector, _ in self.sources]

    def sample_of(self, term: int, part: int) -> Sample:
        own = self.sources[term][0].estimator
        assert isinstance(own, _Composed)
        place, _, index = own.readers[part][0]
        return self.base.sample_of(own.used[place], index)


def _rows(collectors: Iterable[Collector]) -> int:
    samples = _samples(Source(collector, 0) for collector in collectors)
    return sum(arm.observations for sample in samples for arm in apart([sample]))


def _samples(sources: Iterable[Source]) -> list[Sample]:
    """Each once, however many terms read it."""
    named = (zip(s.streams, s.collector.run.populations, strict=True) for s in sources)
    return list({name: population.sample for own in named for name, population in own}.values())


def derive(answer: Answer, function: Callable[..., Any], null: Any, options: Options) -> Analysis:
    base, lines = answer.analysis, answer.analysis.lines()
    terms = [replace(e.term, name=name) for e, name in zip(base.evidence, base.names, strict=True)]
    estimate = np.array([evidence.estimate for evidence in base.evidence])
    derivation = Derivation(function, terms, estimate, lines, null)
    require_room(base.run.n_resamples, len(derivation.terms))
    together = [sorted({k for own in derivation.used for k in own})] if options.simultaneous else []
    for used in {tuple(own) for own in (*derivation.used, *together)}:
        if reason := dependence(base, used):
            raise InputError(reason)
    replicates, collectors = derivation.values(lines), list[Collector]()
    for used, members in groupby(range(len(replicates)), lambda k: tuple(derivation.used[k])):
        outputs, sources = list(members), [Source(*base.sources[k]) for k in used]
        own = _Composed(derivation, outputs, sources, lines[list(used)])
        if unusable := [base.names[k] for k in used if has_no_percentiles(answer, k)]:
            own.terms = tuple(replace(term, obstacle=_obstacle(unusable)) for term in own.terms)
        if len(used) == 1:
            own.transform(METHODS[answer.question.methods[used[0]]])
        first = sources[0].collector
        run = replace(
            first.run,
            populations=[own.population(part) for part in range(len(own.streams))],
            estimators=[own],
            streams=own.streams if first.run.streams else (),
            workers=None,
        )
        collectors.append(_Follower(run, own, first.scheme, first.n_inner))
        collectors[-1].receive(run, replicates[None, outputs])
    analysis = _Derived.of(collectors, options, reads_columns=base.reads_columns, base=base)
    analysis.file_notes = base.file_notes
    return analysis


def has_no_percentiles(answer: Answer, term: int) -> bool:
    """Whether its replicates fail to show its error, as those of a maximum or a constant do."""
    analysis = answer.analysis
    evidence, population = analysis.evidence[term], analysis.sources[term][0].population
    is_capped = is_an_extreme(evidence.term) and population.repeats_rows
    is_automatic, method = analysis.options.method == "auto", answer.question.methods[term]
    was_refused = is_automatic and method in ("none", "boundary")
    return evidence.tails.is_constant or was_refused or is_capped


def _obstacle(names: Sequence[str]) -> Finding:
    return Finding(
        "unusable-term",
        f"The replicates of {listing(names)} do not show how far off it may be, so they give no "
        f"interval for a function of it.",
        "For two proportions or extremes, use `compare` or `contrasts`. For a rising function of "
        "one term, apply it to that term's limits.",
        serious=True,
    )


def dependence(analysis: Analysis, terms: Iterable[int]) -> str | None:
    """Why the samples of these terms are not independent, though they were resampled apart."""
    sources = (Source(*analysis.sources[k]) for k in terms)
    samples = _samples(source for source in sources if math.isfinite(source.evidence.estimate))
    if not analysis.run.streams or len(samples) < 2:
        return None
    ids = [own for s in samples if s.design.ids is not None for own in set(s.design.ids)]
    if len(set(ids)) < len(ids):
        return (
            "These groups have clusters in common, but were resampled apart, so a function of "
            "them would get a wrong interval. Use `contrasts`, or bootstrap one function of the "
            "whole table with the same " + keyword("cluster") + "."
        )
    spans = sorted((s.kept for s in samples if s.kept is not None), key=lambda kept: kept[0])
    try:
        for a, b in pairwise(spans):
            require_separate_series(analysis.collectors[0].scheme, a, b)
    except InputError as error:
        return str(error)
    return None
