"""A bootstrap for each group of rows, joined into one analysis with a term for each.

Among many groups that are one plain column each, those of a length go through the plan together, as
the columns of one sample. They share their draws, so their replicates are shuffled to be paired.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError, RunError
from bootjack.core.machine import available_cores
from bootjack.core.messages import in_common, keyword
from bootjack.core.resamples import Resamples
from bootjack.core.sample import Sample
from bootjack.engine.analysis import Analysis, accounted, described, dropped_rows
from bootjack.engine.collector import Collector
from bootjack.engine.loop import given_backend, repeat, threads_for
from bootjack.engine.options import Options
from bootjack.engine.plan import (
    analyse,
    require_room,
    resamples_to_hold_together,
    resolve_scheme,
    separate_terms,
    usual_resamples,
)
from bootjack.engine.progress import in_turn
from bootjack.engine.run import Run
from bootjack.inference.terms import Term
from bootjack.schemes.ordinary import Ordinary
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.statistic import Deletions, Estimator, Statistic


@dataclass(frozen=True)
class Group:
    label: Any
    n: int
    dropped: int
    samples: Callable[[], list[Sample]]
    """Raises if the group cannot be used."""
    streams: tuple[str, ...]
    """One for each sample. A group that is compared with several others keeps its own."""
    values: Callable[[], Floats] | None = None
    """Given if the group is nothing but one column of numbers, and short enough to stack."""

    @property
    def name(self) -> str:
        return name_of(self.label)


def name_of(label: Any) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


@dataclass(frozen=True)
class Outcome:
    """A group's share of an analysis."""

    analysis: Analysis
    terms: range
    is_stacked: bool


@dataclass(eq=False)
class Grouped(Analysis):
    groups: Sequence[Group] = ()
    """One for each term."""
    notes: Sequence[Finding] = ()
    rows: int = 0

    def own_findings(self) -> list[Finding]:
        return list(self.notes)

    def statistics_findings(self) -> list[Finding]:
        """A warning says which group it is about."""
        return [
            replace(finding, term=group.name) if finding.serious else finding
            for group, (collector, _) in zip(self.groups, self.sources, strict=True)
            for finding in collector.estimator.findings
        ]

    def total_rows(self) -> int:
        return self.rows

    def description(self) -> str:
        each = dict.fromkeys(described(collector.population) for collector in self.collectors)
        return f"{in_common(list(each))}, within each group"

    def resampling(self) -> str:
        sound = dict.fromkeys(c for k, (c, _) in enumerate(self.sources) if k not in self.failed)
        each = (accounted(collector.scheme, collector.population) for collector in sound)
        return f"{in_common(list(each))}, within each group"

    def rows_used(self) -> list[int]:
        return [group.n for group in self.groups]

    def lines(self) -> Floats:
        return np.array([evidence.paired_replicates() for evidence in self.evidence])

    def sample_of(self, term: int, part: int) -> Sample:
        if self.evidence[term].shuffle is None:
            return super().sample_of(term, part)
        return self.groups[term].samples()[part]


def joined(
    groups: Sequence[Group],
    outcomes: Sequence[Outcome | InputError],
    options: Options,
    notes: list[Finding],
) -> Grouped:
    sound = next((o.analysis for o in outcomes if isinstance(o, Outcome)), None)
    if sound is None:
        first = outcomes[0]
        assert isinstance(first, InputError)
        if len(set(map(str, outcomes))) == 1:
            raise first  # the cause is the request or the baseline, and not any one group
        raise InputError(f"No group can be used. In group {groups[0].label!r}: " + first.message)
    nothing = Collector(sound.run, _Nothing(sound.run), Ordinary())
    nothing.receive(sound.run, np.full((1, 1, sound.run.n_resamples), np.nan))
    sources: list[tuple[Collector, int]] = []
    of_terms: list[Group] = []
    rows: dict[str, int] = {}
    for group, outcome in zip(groups, outcomes, strict=True):
        if isinstance(outcome, InputError):
            sources.append((nothing, 0))
            of_terms.append(group)
            message = "This group has no result. " + outcome.message
            found = [Finding("failed-group", message, "The others are not affected.", True)]
        else:
            analysis = outcome.analysis
            rows.update(zip(group.streams, (s.observations for s in analysis.samples), strict=True))
            if not outcome.is_stacked:
                group, found = replace(group, n=analysis.total_rows()), analysis.own_findings()
            else:
                found = dropped_rows(group.dropped, group.n)
            for k in outcome.terms:
                analysis.evidence[k].shuffle = group.streams[0] if outcome.is_stacked else None
                sources.append(analysis.sources[k])
                of_terms.append(group)
        notes.extend(replace(finding, term=group.name) for finding in found)
    labels, total = tuple(group.name for group in of_terms), sum(rows.values())
    failed = {k for k, (collector, _) in enumerate(sources) if collector is nothing}
    return Grouped(
        sound.run, sources, options, False, of_terms, notes, total, labels=labels, failed=failed
    )


class _Nothing(Estimator):
    """Holds the place of a group that failed."""

    terms, estimate = (Term("no result", robust=True),), np.full(1, np.nan)

    def __init__(self, run: Run) -> None:
        self._units = [population.sample.design.n_units for population in run.populations]

    def evaluate(self, *resamples: Resamples) -> Floats:
        return np.full((1, resamples[0].count), np.nan)

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        return Deletions(self._units[part], lambda start, stop: np.full((1, stop - start), np.nan))


_USUAL_REPLICATES = 20_000_000
"""With very many groups, each gets fewer resamples by default."""
MOST_KEPT_SORTED = 8_000_000
"""Of more replicates in all, only excerpts of the sorted copies are kept."""
_WORTH_STACKING = 50
MOST_ROWS_TO_STACK = 10_000
_STACK_CELLS = 1 << 21


def analyse_groups(
    groups: Sequence[Group],
    statistics: Sequence[Statistic],
    scheme: Scheme | None,
    options: Options,
    runs_user_code: bool,
    notes: Sequence[Finding] = (),
    terms_of_each: int = 0,
    analyse: Callable[..., Analysis] = analyse,
) -> Grouped:
    terms = len(groups) * (terms_of_each or sum(s.points for s in statistics))
    usual = _usual_for_each(groups, terms, max(s.points for s in statistics), options)
    n_resamples = options.n_resamples or usual
    require_room(n_resamples, terms)
    is_large = len(groups) > 1 and n_resamples * terms > MOST_KEPT_SORTED
    may_stack = (
        len(groups) >= _WORTH_STACKING
        and isinstance(resolve_scheme(scheme), Ordinary)
        and options.standard_error is None
        and all(statistic.may_stack for statistic in statistics)
    )
    stacks = list(_stacks(groups, may_stack, n_resamples * len(statistics)))
    workers = options.workers or (1 if runs_user_code else available_cores())
    workers = backend.workers if (backend := given_backend()) else workers
    # Many groups are shared among the threads; a few are each split among them.
    across = len(stacks) >= 8 * workers and not (scheme and scheme.shares_passes)
    each = replace(options, usual_resamples=usual, simultaneous=False)
    each = replace(each, workers=1, progress=False) if across else each

    def solve(stack: Sequence[Group]) -> list[Outcome | InputError]:
        is_stacked, count = may_stack and stack[0].values is not None, len(stack)
        own = replace(each, streams=(f"{stack[0].n} rows",) if is_stacked else stack[0].streams)
        try:
            samples = stack[0].samples()
            if count > 1:
                columns = tuple(group.values() for group in stack if group.values)
                samples = [samples[0].with_numbers(columns, samples[0].names[0])]
            analysis = analyse(samples, statistics, scheme, own)
            if count == 1 or all(
                np.isfinite(t.estimator.estimate).all() for t in analysis.collectors
            ):
                for evidence in analysis.evidence if is_large else ():
                    evidence.thin()
                end = len(analysis.evidence)
                return [Outcome(analysis, range(k, end, count), is_stacked) for k in range(count)]
        except RunError:
            raise
        except InputError as error:
            if count == 1:
                return [error]
        # A group that fails is singled out, and gets its own message.
        return solve(stack[: count // 2]) + solve(stack[count // 2 :])

    def job(start: int, stop: int) -> Any:
        solved = np.empty(stop - start, object)
        for k, stack in enumerate(stacks[start:stop]):
            solved[k] = solve([groups[place] for place in stack])
        return solved

    chunk = max(1, 4 * len(stacks) // len(groups))
    typical = sorted(stacks, key=lambda stack: groups[stack[0]].n * len(stack))[len(stacks) // 2]
    is_small = groups[typical[0]].n * len(typical) * n_resamples < 2_000_000
    if across and is_small and not (options.workers or backend or runs_user_code):
        workers = threads_for(partial(solve, [groups[place] for place in typical]))
    if across:
        solved = repeat(job, len(stacks), chunk, workers, options.progress, runs_user_code)
    else:
        rows = [sum(groups[place].n for place in stack) for stack in stacks]
        solved = np.concatenate([job(k, k + 1) for k in in_turn(rows)])
    outcomes: dict[int, Outcome | InputError] = {}
    for stack, own in zip(stacks, solved, strict=True):
        outcomes.update(zip(stack, own, strict=True))
    return joined(groups, [outcomes[k] for k in range(len(groups))], options, list(notes))


def _usual_for_each(groups: Sequence[Group], terms: int, points: int, options: Options) -> int:
    if options.precision:
        raise InputError(
            "All groups get the same number of resamples, so give "
            + keyword("n_resamples")
            + ", not "
            + keyword("precision")
            + "."
        )
    affordable = max(_USUAL_REPLICATES // (len(groups) * points), 1000) - 1
    usual = min(usual_resamples(max(group.n for group in groups)), affordable)
    separate = max(terms * separate_terms(points) // points, 1)
    return max(usual, resamples_to_hold_together(options.confidence.tail, separate, options))


def _stacks(groups: Sequence[Group], may_stack: bool, replicates: int) -> Iterator[list[int]]:
    """The places of the groups that go through the plan together."""
    by_size = defaultdict(list)
    for place, group in enumerate(groups):
        if may_stack and group.values is not None:
            by_size[group.n].append(place)
        else:
            yield [place]
    for n, places in by_size.items():
        most = max(1, min(_STACK_CELLS // max(n, replicates), 512))
        yield from (places[start : start + most] for start in range(0, len(places), most))
