"""A contrast of two arms, and the contrasts and ranks of a result's terms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.inference.question import Confidence, require_resamples
from bootjack.results.interval import PerTerm, per_term
from bootjack.results.jointly import Ranks, ranked
from bootjack.results.result import Result
from bootjack.statistics.contrasts import CONTRASTS

_EACH_TERM, LATER = "each term", "each later one"
_MOST_PAIRS = 300


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """A contrast of two arms. Its table adds the arms' values and the p-value for no effect."""

    _kind = "comparison"

    def _completed(self) -> Self:
        columns = [name for sample in self._analysis.samples for name in sample.names]
        arms = tuple(columns) if len(set(columns)) == len(columns) == 2 else ("a", "b")
        return self._with(arms=arms, nulls=tuple(self._nulls(None).tolist()))

    def named(self, a: object, b: object) -> Self:
        """The same comparison, with names for the arms in its captions and plots."""
        return self._with(arms=(str(a), str(b)))

    def _usual_plot(self, terms: int) -> str:
        from bootjack.results.figures import has_two_columns

        if self._summary.labels or self._summary.arms[0] == _EACH_TERM:
            return "forest"
        if terms == 1 and self._answer and has_two_columns(self._analysis):
            return "estimation"
        return super()._usual_plot(terms)

    def _draw(self, kind: str, chosen: Sequence[int] | None, ax: Any, **options: Any) -> Any:
        from bootjack.results.figures import Figures

        if kind == "forest" and chosen is None and self._summary.labels:
            return Figures(self, range(len(self.terms)), ax).forests()
        return super()._draw(kind, chosen, ax, **options)

    @property
    def variance_saved(self) -> PerTerm:
        """The share of the contrast's variance that `adjust` removed; NaN if it is not adjusted."""
        return per_term(self._summary.columns.get("variance_saved", [np.nan] * len(self.terms)))

    @property
    def arms(self) -> tuple[PerTerm, PerTerm]:
        """The statistic in each arm: the mean for d and g, and the median for Cliff's delta."""
        return self._column("a"), self._column("b")


def require_pairs(count: int, most: int = _MOST_PAIRS, otherwise: str = "") -> None:
    if not 0 < count <= most:
        raise InputError(
            f"There are {count:,} pairs to compare, and it takes 1 to {most:,}. "
            + (
                "Choose fewer with " + keyword("terms") + ", or ask for their ranks." + otherwise
                if count
                else "Bootstrap several columns or statistics, or give " + keyword("by") + "."
            )
        )


@dataclass(frozen=True)
class _OfPairs:
    contrast: str
    pairs: Mapping[str, tuple[int, int]]

    def __call__(self, terms: Any) -> dict[str, Any]:
        value = CONTRASTS[self.contrast].value
        return {name: value(terms[a], terms[b]) for name, (a, b) in self.pairs.items()}


def _of_pairs(
    result: Result,
    pairs: Sequence[tuple[int, int]],
    contrast: str,
    simultaneous: bool,
    alternative: str,
) -> Comparison:
    """Of terms, from the resamples that they share."""
    record, kind = result._summary, CONTRASTS[contrast]
    confidence = Confidence(record.level, alternative)
    together = len(pairs) if simultaneous else 1
    require_resamples(record.n_resamples, confidence.tail / together, record.level, together)
    asked = result._with(simultaneous=simultaneous, alternative=alternative)
    if answer := result._answer:
        question = replace(answer.question, simultaneous=simultaneous)
        asked = replace(asked, _answer=replace(answer, question=question))
    # In "mean of a" and "mean of b", the first words are said once.
    subjects, _, names = zip(*(name.rpartition(" of ") for name in result.terms), strict=True)
    subject = subjects[0] if len(set(subjects)) == 1 and len(set(names)) == len(names) else ""
    names = names if subject else result.terms
    function = _OfPairs(contrast, {f"{names[a]} vs {names[b]}": (a, b) for a, b in pairs})
    derived = asked.derive(function, kind.null)
    a, b = np.array(record.columns["estimate"])[np.array(pairs).T].tolist()
    columns = {**derived._summary.columns, "a": a, "b": b}
    columns.pop("model_standard_error", None)
    summary = replace(
        derived._summary,
        kind=Comparison._kind,
        columns=dict(sorted(columns.items(), key=lambda column: column[0] == "p_value")),
        arms=(_EACH_TERM, LATER),
        statistic=f"{kind.title} {subject}" if subject else contrast,
    )
    return Comparison(summary, derived._answer, _sources=derived._sources)


def all_pairs(result: Result, contrast: str, terms: Any, simultaneous: bool) -> Comparison:
    if contrast not in CONTRASTS:
        raise InputError(f"Terms have no contrast {contrast!r}. Use {', '.join(CONTRASTS)}.")
    require_pairs(math.comb(len(used := result._summary.compared(terms)), 2))
    pairs = list(combinations(used, 2))
    return _of_pairs(result, pairs, contrast, simultaneous, result.alternative)


def ranks_of_terms(result: Result, terms: Any, better: Any) -> Ranks:
    def gaps(pairs: Sequence[tuple[int, int]]) -> Floats:
        columns = _of_pairs(result, pairs, "difference", True, "two-sided")._summary.columns
        return np.array([columns["low"], columns["high"]])

    # The contrasts of groups are ranked for each metric.
    record, families = result._summary, dict[str, list[int]]()
    for k in record.compared(terms):
        families.setdefault(record.metrics[k], []).append(k)
    return ranked(result, list(families.values()), list(families), better, gaps)
