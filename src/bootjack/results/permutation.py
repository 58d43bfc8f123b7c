"""The result of a permutation test."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError
from bootjack.engine.permutation import Permuted
from bootjack.inference.permutation import p_values, stepped_down
from bootjack.inference.question import sides_of
from bootjack.inputs.tables import Note
from bootjack.results.choices import Alternative
from bootjack.results.interval import PerTerm, per_resample, per_term
from bootjack.results.permutation_account import Account
from bootjack.results.presented import Drawings, Presented, kept_by
from bootjack.results.record import Kept
from bootjack.results.tested import Tested

NO_DIRECTION = (
    "Three or more groups, or a distance between two, have no direction, so the test cannot be "
    "one-sided. Test the difference between two groups."
)
_MOST_PANELS = 12


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Presented):
    """What `permutation_test` returns. Figures are floats for one term, and arrays for several."""

    _table: Tested
    _lines: Floats | None = None
    _sources: tuple[str, ...] = field(default=(), kw_only=True)

    _kind: ClassVar[str] = "permutation"

    @classmethod
    def announced(
        cls, account: Account, found: Sequence[Permuted], sources: tuple[str, ...]
    ) -> Self:
        """After a warning of any serious findings."""
        record = account.record(found)
        record.warn()
        lines = [*(own.values for own in found), *(own.statistics for own in found)]
        return cls(record, np.concatenate(lines)[:, 1:], _sources=sources)

    @property
    def _record(self) -> Tested:
        return self._table

    def _kept(self) -> Kept:
        lines = self._lines
        return kept_by(self._table) if lines is None else Kept(lines, [0.0] * len(lines))

    def _with_notes(self, notes: Sequence[Note]) -> Self:
        findings = (*(note.finding for note in notes), *self.findings)
        return replace(self, _table=replace(self._table, findings=findings))

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(self._table.columns["term"])

    @property
    def estimate(self) -> PerTerm:
        """The first group's statistic less the second's, the standard deviation between three or
        more, or the value of a statistic that reads all the data."""
        return per_term(self._table.columns["estimate"])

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
        return per_term(self._table.columns["test_statistic"])

    @property
    def null_distribution(self) -> Floats:
        """The test statistic under each permutation, in the shape of `replicates`."""
        return per_resample(self._kept().values[len(self.terms) :])

    @property
    def exact(self) -> bool:
        """Whether every distinct permutation was used."""
        return self._table.exact

    @property
    def n_resamples(self) -> int:
        """The number of permutations."""
        return self._table.n_resamples

    @property
    def seed(self) -> int:
        """Pass it as ``rng`` to get this result again."""
        return self._table.seed

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self._table.findings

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
        own = [self._table.alternative] if self._table.alternative else ["two-sided", "greater"]
        if alternative in (None, *own):
            return per_term(self._table.columns["adjusted_p_value" if step_down else "p_value"])
        sides_of(str(alternative))
        if not self._table.alternative:
            raise InputError(NO_DIRECTION)
        lines = self._kept().values[len(self.terms) :]
        statistics = np.column_stack([self._table.columns["test_statistic"], lines])
        test = stepped_down if step_down else p_values
        return per_term(test(statistics, str(alternative), self.exact, self._table.studentized))

    def plot(self, ax: Any = None, *, term: Any = None) -> Any:
        """The test statistic under the permutations, with its value on the data.

        There is a panel for each term, or for those of `term`. A result that was saved without its
        replicates shows its p-values.
        """
        from bootjack.results.plots import permutations

        chosen = self._table.chosen(term, "term")
        rows = [self._table.rows[k] for k in chosen]
        if (self._lines is None and not self._table.replicates) or len(rows) > _MOST_PANELS:
            return permutations.p_values(rows, ax)
        lines = self._kept().values[len(self.terms) :][chosen]
        return permutations.null_distributions(
            rows, lines, [self._table.studentized[k] for k in chosen], self._table.alternative, ax
        )

    def drawings(self) -> Drawings:
        return {"The data, against what shuffling them gives.": self.plot}
