"""What a named interval is: its limit, where that is cut, and its words for a paper."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.inference.evidence import Evidence
from bootjack.inference.replicates import Side
from bootjack.inference.terms import Limit, Need, Term


class Account(NamedTuple):
    """How one term's interval was computed, in a paper's words."""

    how: str
    """It follows "The interval was computed", and is empty if there is none."""
    remarks: tuple[str, ...] = ()
    """Whole sentences."""
    is_resampled: bool = True


def _as_it_stands(how: str, evidence: Evidence) -> Account:
    return Account(how)


@dataclass(frozen=True)
class Method:
    name: str
    formula: str
    """The lower limit, in the symbols of docs/formulas.md, whose table is made from these."""
    source: str
    limit: Limit | None = None
    """None if it is only for terms that bring their own."""
    only_for: str = ""
    stays_in_range: bool = True
    stays_among_replicates: bool = False
    """Whether the most extreme replicates stand in for a range that is not known."""
    how: str = ""
    reword: Callable[[str, Evidence], Account] = _as_it_stands
    """Adds to `how` what depends on the term, unless its own limit gives the account."""

    def account(self, evidence: Evidence) -> Account:
        own = evidence.term.limits.get(self.name)
        account = (own and own.account(self.how, evidence)) or self.reword(self.how, evidence)
        if not self.is_cut(evidence.term):
            return account
        cut = (
            "Where a statistic's range was unknown, limits were kept within that of the replicates."
        )
        return account._replace(remarks=(*account.remarks, cut))

    def limit_for(self, term: Term) -> Limit:
        limit = term.limits.get(self.name, self.limit)
        if limit is None:
            raise InputError(
                f"The {self.name} interval is only for {self.only_for}. "
                f"It is not valid for {term.name!r} here, so use " + keyword("method", "auto") + "."
            )
        return limit

    def valid_for(self, term: Term, refusals: Mapping[Need, str]) -> Limit:
        """The same, unless it needs evidence that the scheme refuses."""
        limit = self.limit_for(term)
        if refused := refusals and limit.needs & refusals.keys():
            raise InputError(
                f"The {self.name} interval is not valid here: {refusals[min(refused)]}. Use "
                + keyword("method", "auto")
                + "."
            )
        return limit

    def resamples_read(self, evidence: Evidence) -> int | None:
        """How many resamples its tails are read from, if any."""
        needs = self.limit_for(evidence.term).needs
        if "errors" in needs:
            return evidence.studentizable()[0].size
        if "ranks" in needs:
            return evidence.inner_shares[1].total
        return evidence.tails.total if "tails" in needs else None

    def __call__(self, evidence: Evidence, tail: float, side: Side) -> float:
        limit, term = self.uncut(evidence, tail, side), evidence.term
        if not self.is_cut(term):
            return limit
        end = evidence.tails.end(side)
        if not 0 < side * (limit - end) < math.inf:
            return limit
        # The null is a value that it can take, and the table's p-value does not reject it.
        is_tested = term.is_contrast or term.is_derived
        return term.null if is_tested and side * end < side * term.null <= side * limit else end

    def is_cut(self, term: Term) -> bool:
        return self.stays_among_replicates and not term.knows_range

    def uncut(self, evidence: Evidence, tail: float, side: Side) -> float:
        """What a test reads: that no replicate of a few rows reaches a value does not refute it."""
        if not evidence.term.is_an_estimate(evidence.estimate):
            return side * math.inf
        limit = self.limit_for(evidence.term)(evidence, tail, side)
        return evidence.bound(limit) if self.stays_in_range else limit
