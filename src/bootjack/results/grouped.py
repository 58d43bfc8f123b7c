"""A result for each group, and the questions that compare the groups."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, NoReturn, Self

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError, listing
from bootjack.core.messages import in_words, keyword
from bootjack.core.sample import Sample
from bootjack.engine.analysis import Analysis, gc_paused
from bootjack.engine.derived import dependence
from bootjack.engine.groups import Group, Grouped, analyse_groups, name_of
from bootjack.engine.options import Options, several
from bootjack.engine.pairs import Pairs
from bootjack.engine.plan import analyse
from bootjack.engine.shared_clusters import on_common_clusters
from bootjack.inference.question import Confidence
from bootjack.results.choices import ContrastName
from bootjack.results.comparison import LATER, Comparison, require_pairs
from bootjack.results.jointly import JointTest, Ranks, ranked, tested
from bootjack.results.presented import Drawings, known
from bootjack.results.record import Record
from bootjack.results.result import Result
from bootjack.results.selection import chosen
from bootjack.schemes.block import Block, require_separate_series
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.adjustment import Covariates, contrasts_under
from bootjack.statistics.contrasts import CONTRASTS
from bootjack.statistics.effects import contrasts_of
from bootjack.statistics.statistic import Statistic

_EACH = "each group"
_MOST_APART = 5000


def _without_data(by: Sequence[str], covariates: Mapping[str, Any]) -> NoReturn:
    raise InputError(
        "This reads further columns of the data, which a pickled result does not hold. Run the "
        "analysis again."
    )


@dataclass(frozen=True)
class Recipe:
    """What a grouped result needs in order to compare its groups later."""

    groups: Sequence[Group]
    statistics: Sequence[Statistic]
    scheme: Scheme | None
    runs_user_code: bool
    by: Sequence[str]
    """The names of the columns that define the groups. An array may have none."""
    notes: Sequence[Finding] = ()
    unlabelled: int = 0
    read_again: Callable[[Sequence[str], Mapping[str, Any]], "Recipe"] = _without_data
    """From further columns to split by, and covariates by their roles."""

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the columns that were used, and not all of the user's data."""
        return vars(self) | {"read_again": _without_data}

    def pair(self, label: Any, a: Group, b: Group) -> Group:
        both = _Both(a, b, self.scheme)
        return Group(label, a.n + b.n, a.dropped + b.dropped, both, a.streams + b.streams)

    def analysed(
        self,
        groups: Sequence[Group],
        statistics: Sequence[Statistic],
        options: Options,
        terms: int = 0,
        alone: Analysis | None = None,
    ) -> Grouped:
        """Of these groups, or of pairs of them, which build on the analysis of the groups `alone`.

        `terms` is how many each has, if that is known.
        """
        each = Pairs((pair.streams for pair in groups), alone).analyse if alone else analyse
        is_all_ours = not (self.runs_user_code or self.scheme or options.standard_error)
        with gc_paused(len(groups), is_all_ours):
            analysis = analyse_groups(
                groups,
                statistics,
                self.scheme,
                options,
                self.runs_user_code,
                self.notes,
                terms,
                each,
            )
        analysis.dropped = self.unlabelled + sum(group.dropped for group in self.groups)
        analysis.by = ", ".join(self.by)
        return analysis


@dataclass(frozen=True, eq=False, repr=False)
class GroupedResult(Result):
    """A term for each group, or for each group and term of the statistic."""

    _recipe: Recipe | None = None
    _contrasts: Comparison | None = None
    """A second table, as the command line writes it for a baseline."""

    _kind = "groups"

    def _completed(self) -> Self:
        assert isinstance(self._analysis, Grouped)
        groups = self._analysis.groups
        own = {"group": [g.label for g in groups], "dropped": [g.dropped for g in groups]}
        by = tuple(known(self._recipe).by)
        return self._with(columns={**self._summary.columns, **own}, by_columns=by * (len(by) > 1))

    @property
    def groups(self) -> tuple[Any, ...]:
        """The label of each term's group."""
        return tuple(self._summary.columns["group"])

    def followed_by(self, contrasts: Comparison) -> Self:
        return replace(self, _contrasts=contrasts)

    def records(self) -> list[Record]:
        if self._contrasts is None:
            return super().records()
        both = self._record, self._contrasts._record
        if self._answer is None:
            return list(both)
        methods = both[0].methods_with(both[1])
        return [replace(record, stored_methods=methods) for record in both]

    def drawings(self) -> Drawings:
        if self._contrasts is None:
            return super().drawings()
        further = {f"Against the baseline. {k}": v for k, v in self._contrasts.drawings().items()}
        return replace(self, _contrasts=None).drawings() | further

    def _draw(self, kind: Any, chosen: Sequence[int] | None, ax: Any, **options: Any) -> Any:
        if self._contrasts and chosen is None and (self._answer or kind == "forest"):
            return self._contrasts.plot(ax, kind=kind, **options)
        return super()._draw(kind, chosen, ax, **options)

    def _usual_plot(self, terms: int) -> str:
        return "forest"

    def contrasts(
        self,
        baseline: Any,
        contrast: ContrastName = "difference",
        *,
        within: str | Sequence[str] | None = None,
        adjust: Any = None,
        simultaneous: bool = True,
    ) -> Comparison:
        """Each other group against the baseline group, with a term for each group and metric.

        The intervals of the whole table hold together, and its p-values are adjusted to agree
        with them.

        Parameters
        ----------
        baseline : label
            A tuple if several columns, apart from those of `within`, define the groups.
        contrast : str
            As in `compare`.
        within : column name or list of names, optional
            Segments. Each group is compared with the baseline of its own segment.
        adjust : column name, expression, list or mapping of them, optional
            Covariates from before the experiment, as in `compare`. They, and any column of
            `within` that was not in `by`, are read from the data that `bootstrap` was given.
        simultaneous : bool
            False gives intervals that hold one at a time.

        Examples
        --------
        >>> import bootjack as bj
        >>> data = {"y": [3, 5, 4, 6, 2, 7, 9, 8, 6, 9], "arm": ["old"] * 5 + ["new"] * 5}
        >>> print(f"{bj.bootstrap(data, by='arm', rng=1).contrasts('old').estimate:.1f}")
        3.8
        """
        against = name_of(baseline) + _in_the_same(within)
        if self._recipe is None and (saved := self._contrasts):
            record, covariates = saved._summary, "" if adjust is None else str(Covariates(adjust))
            is_asked = (record.simultaneous, record.arms[1]) == (simultaneous, against)
            if is_asked and record.adjusted_for == covariates and _holds(saved, contrast):
                return saved
        recipe, pairs = self._regrouped(within, adjust), list[Group]()
        segments = _segments([group.label for group in recipe.groups], recipe.by, within)
        labels = list(dict.fromkeys(label for own in segments.values() for label in own))
        base = [label for label in labels if baseline in (label, name_of(label))]
        if not base or len(labels) < 2:
            advice = " To compare inside segments, give " + keyword("within") + "."
            raise InputError(
                f"The baseline is {baseline!r}. Name one of several groups: {labels[:12]}."
                + advice * (len(recipe.by) > 1 and within is None)
            )
        for segment, own in segments.items():
            lacking = partial(_refuse, f"There is no {base[0]!r} in {name_of(segment)!r}.")
            b = recipe.groups[own[base[0]]] if base[0] in own else Group(None, 0, 0, lacking, ())
            others = (recipe.groups[k] for label, k in own.items() if label != base[0])
            pairs += [recipe.pair(a.label, a, b) for a in others]
        arms = _EACH, name_of(base[0]) + _in_the_same(within)
        return self._compared(recipe, pairs, contrast, adjust, simultaneous).named(*arms)._warned()

    def pairwise(
        self,
        contrast: ContrastName = "difference",
        *,
        terms: Any = None,
        within: str | Sequence[str] | None = None,
        adjust: Any = None,
        simultaneous: bool = True,
    ) -> Comparison:
        """Each group against each later one, for each metric. The intervals hold together.

        `terms` chooses some of the groups by name. The other parameters are those of `contrasts`.
        """
        recipe, pairs = self._regrouped(within, adjust), list[Group]()
        names = [group.name for group in recipe.groups]
        groups = [recipe.groups[k] for k in chosen(names, terms, names)]
        segments = _segments([group.label for group in groups], recipe.by, within)
        count = sum(math.comb(len(own), 2) for own in segments.values())
        if simultaneous:  # each pair needs more resamples, the more pairs there are
            apart = " With " + keyword("simultaneous", False) + f" it takes {_MOST_APART:,}."
            require_pairs(count, otherwise=apart)
        require_pairs(count, _MOST_APART)
        for segment, own in segments.items():
            for (first, a), (second, b) in combinations(own.items(), 2):
                name = name_of((f"{name_of(first)} vs {name_of(second)}", *segment))
                pairs.append(recipe.pair(name, groups[a], groups[b]))
        result = self._compared(recipe, pairs, contrast, adjust, simultaneous)
        return result.named(_EACH, LATER + _in_the_same(within))._warned()

    def ranks(
        self,
        terms: Any = None,
        *,
        better: Any = None,
        within: str | Sequence[str] | None = None,
    ) -> Ranks:
        """Each group's rank, an interval for it, and its share of the resamples as the best.

        Each metric has a ranking of its own, and so has each segment of `within`. All the
        intervals hold together. `better` is "higher" or "lower", or a list or mapping with one
        of them for each metric. By default it is "lower" only for a built-in loss, such as "rmse".
        `terms` chooses some metrics or groups by name.
        """
        own = self._drawn_together(within)
        families = own._families(own._summary.chosen(terms), within)
        metrics = [metric or own._summary.statistic for _, metric in families]
        return ranked(own, list(families.values()), metrics, better, own._gaps)

    def test(
        self, terms: Any = None, null: Any = None, *, within: str | Sequence[str] | None = None
    ) -> JointTest:
        """One p-value for the hypothesis that the groups are equal, in each metric.

        With `within`, they are equal inside each segment. `terms` chooses some metrics or groups
        by name, and numbers in `null` test those values instead.
        """
        own = self._drawn_together(within)
        families = own._families(range(len(own.terms)), within)
        return tested(own, terms, "equal" if null is None else null, list(families.values()))

    def _families(self, terms: Iterable[int], within: Any) -> dict[tuple[Any, str], list[int]]:
        """The terms that are compared with each other, by their segment and metric."""
        record, families = self._summary, dict[tuple[Any, str], list[int]]()
        by = record.by_columns or [record.by]
        for k in terms:
            (segment,) = _segments([record.columns["group"][k]], by, within)
            families.setdefault((segment, record.metrics[k]), []).append(k)
        return families

    def _regrouped(self, within: Any, adjust: Any) -> Recipe:
        """With the covariates, and split by any segments that `by` did not name."""
        recipe = known(self._recipe)
        further = [name for name in _names(within) if name not in recipe.by]
        if adjust is None and not further:
            return recipe
        return recipe.read_again(further, {} if adjust is None else Covariates(adjust).roles)

    def _drawn_together(self, within: Any) -> "GroupedResult":
        """With replicates that vary together as the estimates do, also if clusters are shared."""
        if self._recipe is None:
            return self
        recipe, analysis = self._regrouped(within, None), self._analysis
        groups = recipe.groups
        if recipe is not self._recipe:
            analysis = recipe.analysed(groups, recipe.statistics, analysis.options)
        if dependence(analysis, range(len(analysis.evidence))) and not isinstance(
            recipe.scheme, Block
        ):
            sound = (k for k in range(len(analysis.sources)) if k not in analysis.failed)
            own = {analysis.labels[k]: analysis.sources[k][0].population.sample for k in sound}
            common = dict(zip(own, on_common_clusters(list(own.values())), strict=True))
            groups = [
                replace(g, samples=partial(list, [common[g.name]]), streams=("all groups",))
                if g.name in common
                else g
                for g in groups
            ]
            analysis = recipe.analysed(groups, recipe.statistics, analysis.options)
        return self if analysis is self._analysis else self.of(analysis, _recipe=recipe)

    def _gaps(self, pairs: Sequence[tuple[int, int]]) -> Floats:
        """Simultaneous limits for some terms less others."""
        recipe, labels = known(self._recipe), self._summary.labels
        groups = {group.name: group for group in recipe.groups}
        named = dict.fromkeys((labels[a], labels[b]) for a, b in pairs)
        both = [recipe.pair(two, groups[two[0]], groups[two[1]]) for two in named]
        options = _two_sided(self._analysis.options)
        statistics = contrasts_of(recipe.statistics, "difference", None)
        metrics = -(-len(pairs) // len(both))
        analysis = recipe.analysed(both, statistics, options, metrics, self._analysis)
        rows: dict[Any, list[int]] = {two: [] for two in named}
        for k, group in enumerate(analysis.groups):
            rows[group.label].append(k)
        # A pair that failed has one row for all its metrics.
        each = ((rows[labels[a], labels[b]], a - labels.index(labels[a])) for a, b in pairs)
        used = [own[min(metric, len(own) - 1)] for own, metric in each]
        question = analysis.own_question
        question = replace(question, methods=tuple(question.methods[k] for k in used))
        return question.limits([analysis.evidence[k] for k in used])

    def _compared(
        self, recipe: Recipe, pairs: Sequence[Group], contrast: str, adjust: Any, is_joint: bool
    ) -> Comparison:
        covariates = None if adjust is None else Covariates(adjust)
        statistics = contrasts_under(recipe.statistics, contrast, None, covariates)
        options = replace(self._analysis.options, simultaneous=is_joint, standard_error=None)
        metrics = max(Counter(self._summary.labels).values())
        result = Comparison.of(recipe.analysed(pairs, statistics, options, metrics, self._analysis))
        return result._with(adjusted_for=str(covariates or ""))


def _two_sided(options: Options) -> Options:
    confidence = Confidence(options.confidence.level, "two-sided")
    return replace(options, confidence=confidence, simultaneous=True, standard_error=None)


def _names(within: Any) -> list[str]:
    names = [] if within is None else several("within", within)
    if not all(isinstance(name, str) for name in names):
        raise InputError(keyword("within") + " takes the name of a column, or a list of names.")
    return names


def _in_the_same(within: Any) -> str:
    return "" if within is None else f" in the same {in_words(_names(within))}"


def _segments(
    labels: Sequence[Any], by: Sequence[str], within: Any
) -> dict[tuple[Any, ...], dict[Any, int]]:
    """For each segment, what is left of each group's label, and the group's position."""
    if not (names := _names(within)):
        return {(): {label: k for k, label in enumerate(labels)}}
    if not set(names) < set(by):
        raise InputError(
            keyword("within") + " must leave a column of " + keyword("by") + " to compare, and "
            f"name others of them. They are {listing(by)}."
        )
    segments: dict[tuple[Any, ...], dict[Any, int]] = {}
    for k, label in enumerate(labels):
        rest = tuple(value for name, value in zip(by, label, strict=True) if name not in names)
        segment = tuple(label[by.index(name)] for name in names)
        segments.setdefault(segment, {})[rest if rest[1:] else rest[0]] = k
    return segments


def _refuse(message: str) -> NoReturn:
    raise InputError(message)


@np.errstate(all="ignore")
def _holds(saved: Comparison, contrast: str) -> bool:
    """Whether its estimates are that contrast of its arms."""
    if contrast not in CONTRASTS:
        return False
    return np.allclose(CONTRASTS[contrast].value(*saved.arms), saved.estimate, 1e-9, 0.0, True)


@dataclass(frozen=True)
class _Both:
    group: Group
    baseline: Group
    scheme: Scheme | None

    def __call__(self) -> list[Sample]:
        a, b = arms = self.group.samples() + self.baseline.samples()
        require_separate_series(self.scheme, a.kept, b.kept)
        return arms
