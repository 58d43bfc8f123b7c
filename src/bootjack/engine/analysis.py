"""A finished run: any interval or test from the same resamples, and its findings."""

import gc
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, listing
from bootjack.core.lazy import lazy
from bootjack.core.messages import either, in_common, keyword, number
from bootjack.core.sample import JointSample, Sample, apart
from bootjack.engine.choice import confirmed, leap_in
from bootjack.engine.collector import Collector
from bootjack.engine.options import Options
from bootjack.engine.run import Run
from bootjack.engine.shared_clusters import FEW_CLUSTERS
from bootjack.inference import findings
from bootjack.inference.findings import Setting
from bootjack.inference.methods import METHODS
from bootjack.inference.question import Confidence, Question, require_resamples
from bootjack.inference.replicates import Side
from bootjack.inference.terms import Limit
from bootjack.inputs.samples import TableSample
from bootjack.inputs.tables import Note
from bootjack.schemes.scheme import Population, Scheme
from bootjack.statistics.statistic import IndexUse

_MANY_TERMS = 100


@dataclass(eq=False)
class Analysis:
    run: Run
    sources: Sequence[tuple[Collector, int]]
    """For each term, what collects its evidence, and its place among the terms there."""
    options: Options
    reads_columns: bool = True
    labels: Sequence[str] = field(default=(), kw_only=True)
    """The name of each term's group, if there are groups."""
    failed: Collection[int] = field(default=(), kw_only=True)
    """The terms that only hold the place of a group with no result."""

    @classmethod
    def of(cls, collectors: Sequence[Collector], options: Options, **more: Any) -> Self:
        sources = [(own, k) for own in collectors for k in range(len(own.evidence))]
        return cls(collectors[0].run, sources, options, **more)

    def __post_init__(self) -> None:
        self.by = ""  # the columns that name any groups, if they are known
        self.samples = apart([population.sample for population in self.run.populations])
        self.dropped = sum(sample.dropped for sample in self.samples)
        self.file_notes: Sequence[Note] = ()
        self.evidence = [collector.evidence[k] for collector, k in self.sources]
        self.collectors = list(dict.fromkeys(collector for collector, _ in self.sources))

    @lazy
    def names(self) -> tuple[str, ...]:
        names = [evidence.term.name for evidence in self.evidence]
        for k, label in enumerate(self.labels):
            is_enough = len(self._statistics) == 1 or k in self.failed
            names[k] = label if is_enough else f"{label}: {names[k]}"
        return _distinct(names)

    @lazy
    def _statistics(self) -> set[str]:
        return {e.term.name for k, e in enumerate(self.evidence) if k not in self.failed}

    def lines(self) -> Floats:
        """The replicates of each term."""
        blocks = [collector.replicates for collector in self.collectors]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def sample_of(self, term: int, part: int) -> Sample:
        return self.sources[term][0].run.populations[part].sample

    def evaluation(self) -> str:
        """How the slowest of the statistics was computed."""
        costs = [c.estimator.cost for c in self.collectors if c.estimator.cost.runs_user_code]
        if not costs:
            return "compiled"
        return "batched" if all(cost.is_batched for cost in costs) else "called"

    def total_rows(self) -> int:
        return sum(sample.observations for sample in self.samples)

    def rows_used(self) -> list[int]:
        """For each term."""
        return [self.total_rows()] * len(self.evidence)

    def description(self) -> str:
        each = [described(population) for population in self.run.populations]
        if len(each) == 1:
            return each[0]
        sizes = " and ".join(f"{sample.observations:,}" for sample in self.samples)
        how = (
            f"{each[0]} in each"
            if len(set(each)) == 1 and each[0] != "rows"
            else " and ".join(dict.fromkeys(each))
        )
        return f"{how}, from independent samples of {sizes} rows"

    def resampling(self) -> str:
        """The same for a paper."""
        each = [accounted(self.collectors[0].scheme, p) for p in self.run.populations]
        sizes = " and ".join(f"{sample.observations:,}" for sample in self.samples)
        apart = f", separately for independent samples of {sizes} rows" * (len(each) > 1)
        is_paired = len(self.samples) == 1 and self.evidence[0].term.is_contrast
        return in_common(each) + apart + ", keeping each pair together" * is_paired

    def own_findings(self) -> list[Finding]:
        """Those about the data and the scheme, whatever is asked."""
        found = [
            finding for population in self.run.populations for finding in population.findings()
        ]
        kept = sum(s.n if s.holds_rows else s.observations for s in self.samples)
        gaps = [name for s in self.samples if isinstance(s, TableSample) for name in s.gaps]
        found += _shared_clusters(self.run.populations[0].sample)
        return found + dropped_rows(self.dropped, kept, gaps)

    def statistics_findings(self) -> list[Finding]:
        return [finding for own in self.collectors for finding in own.estimator.findings]

    def question(self, method: str, confidence: Confidence, simultaneous: bool) -> Question:
        """With all the evidence that it reads collected."""
        if method == "auto":
            methods = tuple(name for name, _ in self.automatic)
        else:
            methods = tuple(
                method
                if math.isfinite(e.estimate) or method in ("jeffreys", "crossing")
                else "none"
                for e in self.evidence
            )
        for name, evidence, (collector, _) in zip(
            methods, self.evidence, self.sources, strict=True
        ):
            refusals = {} if method == "auto" else collector.population.refusals
            collector.collect(METHODS[name].valid_for(evidence.term, refusals).reads(evidence.term))
        return Question(methods, confidence, simultaneous, self.options.caution)

    def limits(self, question: Question) -> Floats:
        tail = question.tail(self.evidence)
        together = len(self.evidence) if question.simultaneous else 1
        cases = zip(question.methods, self.evidence, strict=True)
        if counts := {METHODS[name].resamples_read(e) or 0 for name, e in cases} - {0}:
            require_resamples(min(counts), tail, question.confidence.level, together)
        return question.limits(self.evidence)

    def answer(self, method: str, confidence: Confidence, simultaneous: bool) -> "Answer":
        runs_user_code = any(collector.cost.runs_user_code for collector in self.collectors)
        with gc_paused(len(self.evidence), not (runs_user_code or self.options.standard_error)):
            return self._answer(method, confidence, simultaneous)

    def _answer(self, method: str, confidence: Confidence, simultaneous: bool) -> "Answer":
        question = self.question(method, confidence, simultaneous)
        limits = self.limits(question)
        for k, (name, evidence) in enumerate(zip(question.methods, self.evidence, strict=True)):
            # A term that the data give no interval still lies in its own range.
            if name == "none" and method == "auto" and math.isfinite(evidence.estimate):
                for side in confidence.sides:
                    limits[int(side > 0), k] = evidence.term.bounds[side > 0]
        return Answer(self, question, limits, diagnose(self, question, limits, method == "auto"))

    def subject(self) -> str:
        """What all the terms estimate, if that is one thing."""
        columns = {name for sample in self.samples for name in sample.names}
        subject = min(self._statistics) if len(self._statistics) == 1 else "estimate"
        is_named = self.run.streams and len(columns) == 1 and columns != {"data"}
        return f"{subject} of {columns.pop()}" if is_named else subject

    @lazy
    def own_question(self) -> Question:
        options = self.options
        return self.question(options.method, options.confidence, options.simultaneous)

    @lazy
    def imprecision(self) -> float:
        """The largest Monte Carlo error of a limit, in standard errors of its term."""
        errors = self.own_question.limit_errors(self.evidence)
        with np.errstate(all="ignore"):
            ratios = errors / [evidence.standard_error for evidence in self.evidence]
        return float(np.nan_to_num(ratios, nan=0.0, posinf=np.inf).max())

    @lazy
    def automatic(self) -> list[tuple[str, Finding | None]]:
        """For each term, the method that "auto" comes to, and the reason if that is unusual."""
        choices = {collector: confirmed(collector) for collector in self.collectors}
        return [choices[collector][k] for collector, k in self.sources]


@dataclass(eq=False)
class Answer:
    """One question's limits, and the analysis that can answer others."""

    analysis: Analysis
    question: Question
    limits: Floats
    """(2, terms), as are their Monte Carlo errors."""
    findings: tuple[Finding, ...]
    _errors: Floats | None = None

    def errors(self) -> Floats:
        if self._errors is None:
            self._errors = self.question.limit_errors(self.analysis.evidence)
        return self._errors


@contextmanager
def gc_paused(terms: int, is_all_ours: bool) -> Iterator[None]:
    """Collecting garbage would take a third of the time of 10,000 small groups.

    Never around a user's code, which may leave cycles behind.
    """
    pauses = terms >= _MANY_TERMS and is_all_ours and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()


def described(population: Population) -> str:
    return population.description + _in_both_arms(population.sample, ", ", "them")


def accounted(scheme: Scheme, population: Population) -> str:
    return scheme.account(population) + _in_both_arms(population.sample, ", with ", "the clusters")


def _in_both_arms(sample: Sample, opening: str, clusters: str) -> str:
    if not isinstance(sample, JointSample):
        return ""
    return opening + number(sample.shared) + f" of {clusters} in both arms"


def _shared_clusters(sample: Sample) -> list[Finding]:
    """Ids that match by chance cost little if they are many and all match. Otherwise the number
    of an arm's clusters varies, which widens the interval of a total above all."""
    if (
        not isinstance(sample, JointSample)
        or FEW_CLUSTERS <= sample.shared == sample.design.n_units
    ):
        return []
    return [
        Finding(
            "shared-clusters",
            "A cluster id that is in both arms was taken as one cluster.",
            "If the ids match only by chance, give each arm its own for a narrower interval.",
        )
    ]


def dropped_rows(dropped: int, kept: int, columns: Sequence[str] = ()) -> list[Finding]:
    if not dropped:
        return []
    where = f" in {listing(list(dict.fromkeys(columns)), 'or', 5)}" if columns else ""
    message = (
        number(dropped)
        + " of "
        + number(dropped + kept)
        + f" rows had missing values{where} and were left out."
    )
    return [Finding("dropped-rows", message, "The result describes the complete rows only.")]


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    seen: dict[str, int] = {}
    distinct = []
    for name in names:
        seen[name] = count = seen.get(name, 0) + 1
        distinct.append(name if count == 1 else f"{name} ({count})")
    return tuple(distinct)


def diagnose(
    analysis: Analysis, question: Question, limits: Floats, is_automatic: bool
) -> tuple[Finding, ...]:
    found = [*(n.finding for n in analysis.file_notes), *_about_the_whole(analysis, question)]
    tail, sides = question.tail(analysis.evidence), question.confidence.sides
    settings = {own: _setting(own, is_automatic) for own in analysis.collectors}
    for k, (method, own) in enumerate(zip(question.methods, limits.T.tolist(), strict=True)):
        if k in analysis.failed:
            continue  # it has a finding of its own
        setting, asked = settings[analysis.sources[k][0]], {side: own[side > 0] for side in sides}
        for finding in _about_term(analysis, k, method, tail, asked, setting):
            found.append(replace(finding, term=analysis.names[k]))
    return tuple(found)


def _about_term(
    analysis: Analysis,
    k: int,
    method: str,
    tail: float,
    limits: dict[Side, float],
    setting: Setting,
) -> Iterator[Finding]:
    (collector, index), evidence = analysis.sources[k], analysis.evidence[k]
    term, is_automatic = evidence.term, setting.is_automatic
    limit = METHODS[method].limit_for(term)
    if (
        note := analysis.automatic[k][1]
        if is_automatic
        else term.obstacle or leap_in(collector, index)
    ):
        yield note
    if collector.size_dependent[index]:
        yield _NO_BIAS if limit.stands_alone else _SIZE_DEPENDENT
    yield from findings.about_replicates(evidence, method, setting)
    if not (term.robust or limit.stands_alone) and _may_delete(collector, limit, is_automatic):
        collector.collect({"jackknife"})
        # Whichever row happens to tip a step has all of its jackknife variance.
        if findings.is_dominated(evidence) and not collector.moves_in_steps(index):
            unit = evidence.jackknife.largest_part, evidence.jackknife.largest_unit
            yield findings.dominating_row(evidence, *_locate(analysis, k, *unit))
    yield from findings.about_limits(evidence, method, tail, limits, setting)
    if is_automatic and term.textbook and not setting.is_rescaled:
        yield from findings.about_width(evidence, method, term.textbook, tail, limits)


def _setting(collector: Collector, is_automatic: bool) -> Setting:
    samples = collector.samples
    draws_rows = collector.population.repeats_rows and all(s.design.is_plain for s in samples)
    may_simulate = (
        draws_rows
        and all(map(_is_one_measurement, samples))
        and collector.estimator.index_use is not IndexUse.READ
    )
    return Setting(is_automatic, collector.is_rescaled, draws_rows, may_simulate)


def _is_one_measurement(sample: Sample) -> bool:
    """A column of only two values holds labels."""
    if not sample.holds_rows or len(sample.names) != 1 or (values := sample.numbers[0]) is None:
        return False
    return sample.n == 2 or len(set(values[:50].tolist())) > 2


_SIZE_DEPENDENT = Finding(
    "size-dependent",
    "The statistic changes with the number of rows, so it has no population value. The "
    "interval is for its mean over samples of this size.",
    "Do not compare it between samples of different sizes.",
)
_NO_BIAS = Finding(
    "size-dependent",
    "In resamples the statistic changes with the number of rows, so its bias is shown as zero.",
    "The interval does not rest on the resamples.",
)


def _about_the_whole(analysis: Analysis, question: Question) -> Iterator[Finding]:
    run, level, precision = analysis.run, question.confidence.level, analysis.options.precision
    if level <= 0.2:
        yield Finding(
            "low-level",
            f"The level {level:g} looks like alpha: the interval has {level:.0%} confidence.",
            "You may have meant " + keyword("level", 1 - level) + ".",
            serious=True,
        )
    yield from analysis.own_findings()
    yield from dict.fromkeys(analysis.statistics_findings())
    if run.populations[0].repeats_rows and analysis.reads_columns and not run.streams:
        for part, sample in enumerate(analysis.samples, 1):
            term = f"sample {part}" if len(analysis.samples) > 1 else None
            yield from (replace(finding, term=term) for finding in findings.about_order(sample))
    if precision and question == analysis.own_question and analysis.imprecision > precision:
        yield Finding(
            "precision-not-reached",
            f"After {run.n_resamples:,} resamples, the most allowed, a limit still has a "
            f"Monte Carlo error of {analysis.imprecision:.2g} standard errors.",
            "It may sit at a step between two values. Ask for less precision.",
            serious=True,
        )


def _may_delete(collector: Collector, limit: Limit, is_automatic: bool) -> bool:
    """Whether a finding may read the jackknife, which can cost calls of the user's function."""
    cost = collector.estimator.cost
    if not cost.runs_user_code or "acceleration" in limit.needs:
        return True
    return is_automatic and not (cost.is_library_fit and collector.costly_deletions > 60)


def _locate(analysis: Analysis, term: int, part: int, unit: int) -> tuple[str, int | None]:
    """What to call a unit of the jackknife, and its row in the input."""
    collector, sample = analysis.sources[term][0], analysis.sample_of(term, part)
    where = f" of sample {part + 1}" if len(collector.run.populations) > 1 else ""
    design = sample.design
    if collector.estimator.jackknife(part).count < design.n_units:
        return f"one small group of rows{where}" + either(python=" (see `influence`)"), None
    row = int(design.rows_of(np.array([unit]))[0][0])
    name = sample.row_name(row) if design.ids is None else design.cluster_name(unit)
    return f"{'the stretch from ' * design.is_series}{name}{where}", sample.input_row(row)
