"""The result of a permutation test: its table, its findings and its methods sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError
from bootjack.core.messages import in_words, keyword
from bootjack.engine.options import Options
from bootjack.engine.permutation import HALVES, Permuted
from bootjack.engine.shuffling import Shuffle
from bootjack.inference.permutation import p_values, stepped_down
from bootjack.inference.question import sides_of
from bootjack.inputs.pooled import LETTERS
from bootjack.results.choices import Alternative
from bootjack.results.interval import PerTerm, per_resample, per_term
from bootjack.results.presented import Presented
from bootjack.results.record import Kept, left_out
from bootjack.results.worded import PermutationRecord

NO_DIRECTION = (
    "Three or more groups, or a distance between two, have no direction, so the test cannot be "
    "one-sided. Test the difference between two groups."
)
_MOST_PANELS = 12
_ERRORS = {
    "formula": "its formula (Janssen 1997; Chung and Romano 2013)",
    "products": "the squared products of the two standardised columns or their ranks (after "
    "DiCiccio and Romano 2017)",
    "ranks": "the neighbouring order statistics (McKean and Schrader 1984; Chung and Romano 2013)",
    "halves": f"{HALVES} fixed random halves of the data, in a procedure of bootjack's own",
}
_RULES = {
    ("", False): "is the upper tail",
    ("two-sided", False): "is twice the smaller tail",
    ("two-sided", True): "is the share of permutations that are as far from 0",
    ("one-sided", True): "is its own tail or, by a rule of bootjack's own, the mean of both tails "
    "if that is larger",
}


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Presented):
    """What `permutation_test` returns. Figures are floats for one term, and arrays for several."""

    _summary: PermutationRecord

    _kind = "permutation"
    _figure = "The data, against what shuffling them gives."

    @classmethod
    def announced(cls, shuffle: Shuffle, found: Sequence[Permuted], options: Options) -> Self:
        """After a warning of any serious findings."""
        lines = np.concatenate([*(own.values for own in found), *(own.statistics for own in found)])
        kept = Kept(lines[:, 1:], [0.0] * len(lines))
        record = _record(shuffle, found, lines[len(lines) // 2 :], options)
        return cls(record, _sources=options.sources, _replicates=kept)._warned()

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(self._summary.columns["term"])

    @property
    def estimate(self) -> PerTerm:
        """The first group's statistic less the second's, the standard deviation between three or
        more, or the value of a statistic that reads all the data."""
        return self._column("estimate")

    @property
    def replicates(self) -> Floats:
        """The estimate under each permutation: (n_resamples,), or (n_resamples, terms)."""
        return per_resample(self._kept().values[: len(self.terms)])

    @property
    def test_statistic(self) -> PerTerm:
        """What the p-value ranks: if it was studentized, the estimate in standard errors.

        For groups of unequal size, that is turned into a normal score, and a tail that skewness
        has lengthened is shortened.
        """
        return self._column("test_statistic")

    @property
    def null_distribution(self) -> Floats:
        """The test statistic under each permutation, in the shape of `replicates`."""
        return per_resample(self._kept().values[len(self.terms) :])

    @property
    def exact(self) -> bool:
        """Whether every distinct permutation was used."""
        return self._summary.exact

    @property
    def n_resamples(self) -> int:
        """The number of permutations."""
        return self._summary.n_resamples

    def p_value(
        self, *, alternative: Alternative | None = None, step_down: bool = False
    ) -> PerTerm:
        """The share of permutations that are at least as extreme as the data.

        Parameters
        ----------
        alternative : {"two-sided", "less", "greater"}, optional
            By default, that of the test.
        step_down : bool
            Whether to adjust for testing all the terms, as the table's "adjusted p" does.
        """
        own = [self._summary.alternative] if self._summary.alternative else ["two-sided", "greater"]
        if alternative in (None, *own):
            return self._column("adjusted_p_value" if step_down else "p_value")
        sides_of(str(alternative))
        if not self._summary.alternative:
            raise InputError(NO_DIRECTION)
        lines = self._kept().values[len(self.terms) :]
        statistics = np.column_stack([self._summary.columns["test_statistic"], lines])
        test = stepped_down if step_down else p_values
        return per_term(test(statistics, str(alternative), self.exact, self._summary.studentized))

    def plot(self, ax: Any = None, *, term: Any = None) -> Any:
        """The test statistic under the permutations, with its value on the data.

        There is a panel for each term, or for those of `term`. A result that was saved without its
        replicates shows its p-values.
        """
        from bootjack.results.plots import permutations

        chosen = self._summary.chosen(term, "term")
        rows = [self._summary.rows[k] for k in chosen]
        if not (self._replicates or self._summary.replicates) or len(rows) > _MOST_PANELS:
            return permutations.p_values(rows, ax)
        lines = self._kept().values[len(self.terms) :][chosen]
        return permutations.null_distributions(
            rows,
            lines,
            [self._summary.studentized[k] for k in chosen],
            self._summary.alternative,
            ax,
        )


def _record(
    shuffle: Shuffle, found: Sequence[Permuted], statistics: Floats, options: Options
) -> PermutationRecord:
    """`statistics` are each term's on the data, and then under the permutations."""
    width, count = len(found[0].groups), statistics.shape[1] - 1
    prefix = {1: "", 2: "difference in "}.get(width, "sd between groups of ")
    names = [prefix + name for own in found for name in own.names]
    studentized = tuple(own.reading.errors != "none" for own in found for _ in own.names)
    is_exact = found[0].reading.population.is_exhaustive
    alternative = options.confidence.alternative * (width <= 2)
    if alternative == "two-sided" and all(
        own.reading.form == "distance" and not (own.values < 0).any() for own in found
    ):
        alternative = ""  # a distance is large on either side
    how = statistics, alternative, is_exact, studentized
    if np.isnan(p := p_values(*how)).all():
        raise InputError(
            f"The value of {names[0]!r} on the data is nan, so there is nothing to test. Look "
            "for a constant column, a zero denominator, or a group with too few rows."
        )
    shown = LETTERS * (1 < width <= len(LETTERS))
    columns = {
        "term": names,
        "estimate": np.concatenate([own.values[:, 0] for own in found]).tolist(),
        "expected": np.concatenate([own.expected for own in found]).tolist(),
        "test_statistic": statistics[:, 0].tolist(),
        "p_value": p.tolist(),
        "adjusted_p_value": stepped_down(*how).tolist(),
        "n": [shuffle.n] * len(names),
        **dict(zip(shown, np.hstack([own.groups for own in found]).tolist(), strict=False)),
    }
    sides = {"": "", "two-sided": "two-sided "}.get(alternative, f"one-sided ({alternative}) ")
    kind = f"{sides}{'studentized ' * any(studentized)}permutation test"
    drawn = f"all {count:,}" if is_exact else f"{count:,} random"
    drawn += f" permutations of {shuffle.shuffled}"
    subject, legend = _about_the_groups(shuffle.names)
    record = PermutationRecord(
        kind=PermutationTest._kind,
        columns=columns,
        seed=options.seed,
        details="; ".join(filter(None, (kind, f"n = {shuffle.n:,}", drawn, legend))),
        alternative=alternative,
        n_resamples=count,
        exact=is_exact,
        studentized=studentized,
    )
    done = " ".join([f"{subject} by a {kind}, with {drawn}.", *_methods(record, shuffle, found)])
    return replace(record, done=done, findings=tuple(_findings(record, shuffle, found, statistics)))


def _about_the_groups(names: Sequence[str]) -> tuple[str, str]:
    """How the methods sentence starts, and the key to the table's letters."""
    if not names:
        return "The null hypothesis was tested", ""
    if len(names) > len(LETTERS):
        return f"The {len(names)} groups were compared", f"{len(names)} groups"
    if list(names) == list(LETTERS[: len(names)]):
        return f"The {len(names)} groups were compared", ""
    legend = ", ".join(map(" = ".join, zip(LETTERS, names, strict=False)))
    return f"The {len(names)} groups ({in_words(names)}) were compared", legend


def _methods(
    record: PermutationRecord, shuffle: Shuffle, found: Sequence[Permuted]
) -> Iterator[str]:
    kinds = list(dict.fromkeys(record.studentized))
    sizes = shuffle.population.sizes * (len(found[0].groups) > 1)
    if any(own.is_logged for own in found):
        yield "The ratio was tested by its logarithm."
    if len(sizes) > 2:
        weights = "precision" if any(kinds) else "size"
        yield f"Its statistic was the scatter between groups, each weighted by its {weights}."
    errors = dict.fromkeys(own.reading.errors for own in found)
    if sources := [_ERRORS[source] for source in errors if source != "none"]:
        some = ", for the terms that needed one," * (len(kinds) > 1)
        yield (
            f"The standard error{some} was found anew in each permutation, from "
            f"{' or '.join(sources)}."
        )
    if sources and len(set(sizes)) > 1:
        yield "The statistic was adjusted for its degrees of freedom (Welch 1951)."
    if any(own.is_stretched for own in found):
        yield "Skewness made one of its tails longer, which a rule of bootjack's own shortened."
    sides = "one-sided" if record.alternative in ("less", "greater") else record.alternative
    for kind in kinds:
        if rule := _RULES.get((sides, kind)):
            yield f"A {('classical ', 'studentized ')[kind] * (len(kinds) > 1)}p-value {rule}."
    if not record.exact:
        yield "The data were counted among the permutations (Phipson and Smyth 2010)."
    if (terms := len(record.studentized)) > 1:
        yield f"Adjusted p-values are step-down over {terms:,} terms (Westfall and Young 1993)."
    yield f"The sample size was n = {shuffle.n:,}{left_out(shuffle.pooled.sample.dropped)}"


def _findings(
    record: PermutationRecord, shuffle: Shuffle, found: Sequence[Permuted], statistics: Floats
) -> Iterator[Finding]:
    if dropped := shuffle.pooled.sample.dropped:
        message = f"Rows that were left out for a missing value: {dropped:,}."
        yield Finding("dropped-rows", message, "The test is of the complete rows only.")
    if (count := record.n_resamples) < 100:
        others = statistics[:, 1:]
        ends = (np.c_[end.reduce(others, axis=1), others] for end in (np.fmin, np.fmax))
        each = [p_values(own, record.alternative, True, record.studentized) for own in ends]
        least = np.fmin.reduce(each, axis=None) if record.exact else 1 / (count + 1)
        if 0.05 < least < 1 or count < 20:
            message = f"With {count} permutations, no p-value can be below {least:.2g}."
            remedy = "That takes more rows or clusters." if record.exact else "Ask for more."
            yield Finding("few-permutations", message, remedy)
    is_empty = bool((statistics == statistics[:, :1]).all())  # a curve may just end flat
    points = (own.reading.estimator.terms[0].at for own in found for _ in own.names)
    for name, line, point in zip(record.columns["term"], statistics, points, strict=True):
        if np.isnan(line[0]):
            message = "It is not defined on the data, so it has no p-value."
            yield Finding("undefined", message, "Look for a constant column.", True, name)
        elif failed := int(np.isnan(line).sum()):
            message = f"It is not defined in {failed:,} of {count:,} permutations."
            remedy = "The p-value is a share of the others."
            yield Finding("failed-replicates", message, remedy, failed > 0.1 * count, name)
        elif (line == line[0]).all() and (is_empty or not point):
            message = f"No permutation of {shuffle.shuffled} changes it, so the test is empty."
            remedy = "Look for constant data, and check " + keyword("association") + "."
            yield Finding("constant-replicates", message, remedy, is_empty, name)
    if record.alternative == "two-sided":
        notes = (finding for own in found for finding in own.reading.estimator.findings)
        yield from {finding for finding in notes if finding.code == "no-direction"}
