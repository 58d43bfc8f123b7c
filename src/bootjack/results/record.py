"""A result as plain values, which is all that tables read, and how it is worded."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, warn
from bootjack.core.lazy import lazy
from bootjack.core.messages import MOST_NAMED, few_in_words
from bootjack.core.version import __version__
from bootjack.inference.method import Account
from bootjack.results.notes import merged
from bootjack.results.rounding import aligned, last_place, place_of, rounded, rounded_p
from bootjack.results.selection import chosen, without_label

Row: TypeAlias = dict[str, Any]

WORDS = ("term", "method", "scheme")
"""The columns that hold text."""
DERIVED = "derived from the "
"""Starts the name of a model whose table holds functions of its parameters."""
HEADINGS = {
    "standard_error": "std. error",
    "model_standard_error": "model std. error",
    "p_value": "p",
    "adjusted_p_value": "adjusted p",
    "expected": "if no effect",
    "variance_saved": "variance saved",
    "share_best": "best in",
    "statistic": "F",
    "denominator_degrees": "denominator degrees",
    "at_risk": "at risk",
}
_USUAL = ("estimate", "standard_error", "bias", "low", "high")
_UNSHOWN = ("term", "method", "n", "low_error", "high_error", "group", "at")
_POINTS_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Kept:
    """Replicates that are saved with a record, and what it takes to derive from them."""

    values: Floats
    """(terms, resamples)."""
    degrees: Sequence[float]
    """Of each term's variance, or 0 if its replicates' percentiles are no interval."""
    are_joint: bool = True
    """Whether the terms' replicates vary together as the estimates do."""


@dataclass(frozen=True)
class Curve:
    """Rows of a table that are points of one curve, by rising coordinate."""

    name: str
    """What it shows, such as "survival"."""
    label: str
    """Whose it is, such as a group's, or nothing."""
    along: str
    is_step: bool
    rows: tuple[int, ...]

    @property
    def title(self) -> str:
        return f"{self.label}: " * bool(self.label) + self.name


@dataclass(frozen=True, eq=False, kw_only=True)
class Record(ABC):
    """One table, and all that is said about it."""

    kind: str
    """Names the class of result that holds it."""
    columns: Mapping[str, Sequence[Any]]
    seed: int
    findings: tuple[Finding, ...] = ()
    by: str = ""
    """The columns that name the groups, if they are known."""
    labels: Sequence[str] = ()
    """The name of each row's group, with which its term starts."""
    replicates: Kept | None = None
    version: str = __version__
    stored_methods: str | None = None
    """The sentence in a file stands, however a later version would word it."""
    stored_notes: tuple[Finding, ...] | None = None
    """So do its notes, as the findings there are plain text, which cannot be merged."""
    costly_columns: Callable[[], Mapping[str, Sequence[Any]]] = dict
    """Those that no rounded table shows, so printing does not wait for them."""

    @property
    @abstractmethod
    def caption(self) -> str: ...

    @abstractmethod
    def cells(self) -> list[list[str]]:
        """The heading and the rows, rounded for people."""

    @abstractmethod
    def _what_was_done(self) -> str: ...

    def abridged(self) -> Self:
        """For the screen."""
        return self

    def holds_words(self, headings: Sequence[str]) -> list[bool]:
        """For each column of `cells`, whether to align it left."""
        return [heading in WORDS for heading in headings]

    @lazy
    def rows(self) -> list[Row]:
        lines = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.columns, line, strict=True)) for line in lines]

    def chosen(self, terms: Any, option: str = "terms") -> list[int]:
        return chosen(self.columns["term"], terms, self.labels, option)

    @property
    def full_rows(self) -> list[Row]:
        return replace(self, columns={**self.columns, **self.costly_columns()}).rows

    @property
    def methods(self) -> str:
        is_stored = self.stored_methods is not None
        return str(self.stored_methods) if is_stored else self._credited(self._what_was_done())

    def _credited(self, text: str) -> str:
        return f"{text} (bootjack {self.version}, seed {self.seed})."

    @lazy
    def notes(self) -> tuple[Finding, ...]:
        """The findings for people."""
        return (
            merged(self.findings, self._about) if self.stored_notes is None else self.stored_notes
        )

    def warn(self, known: Collection[Finding] = ()) -> None:
        """Of the serious findings that are not yet `known`."""
        if serious := [f for f in self.findings if f.serious and f not in known]:
            warn([str(note) for note in merged(serious, self._about)])

    def _about(self, terms: list[str]) -> str:
        if len(terms) > 1 and set(terms) == set(self.columns.get("term", ())):
            return "Every estimate"
        terms = self._briefly(terms)
        more = f" and {len(terms) - MOST_NAMED:,} more" * (len(terms) > MOST_NAMED)
        return f"{self.by} = " * bool(self.by) + "; ".join(terms[:MOST_NAMED]) + more

    def _briefly(self, terms: Sequence[str]) -> list[str]:
        return list(terms)


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimates(Record):
    """A row for each term of a bootstrap. A default of None is a fact that old files lack."""

    level: float
    alternative: str
    simultaneous: bool
    scheme: str
    n_resamples: int
    n_dropped: int
    arms: Sequence[str] = ()
    """What a and b are called, if it compares them."""
    adjusted_for: str = ""
    """The covariates, if a contrast has any."""
    model: str = ""
    statistic: str = ""
    """What all the terms estimate, if that is one thing."""
    nulls: Sequence[float] = ()
    """For each term, if the table has p-values."""
    is_loss: Sequence[bool] = ()
    """For each term, whether lower is better, if that holds for any."""
    by_columns: Sequence[str] = ()
    """Those of `by`, if they are several."""
    n: int | None = None
    population_values: Sequence[float] | None = None
    dispersion: float | None = None
    evaluation: str | None = None
    resampling: str = ""
    """The scheme, in a paper's words."""
    subject: str = ""
    """What was estimated, in a paper's words, if the name of the model does not say."""
    accounts: Callable[[], Sequence[Account]] = tuple
    """For each term, how its interval was computed. A printed table does not need them."""
    curves: Sequence[Curve] = ()
    hidden: frozenset[int] = frozenset()
    """The rows that `cells` leaves out."""

    def abridged(self) -> Self:
        hidden = set[int]()
        for rows in (curve.rows for curve in self.curves if len(curve.rows) > 1.5 * _POINTS_SHOWN):
            step = (len(rows) - 1) / (_POINTS_SHOWN - 1)
            hidden |= set(rows) - {rows[round(k * step)] for k in range(_POINTS_SHOWN)}
        return replace(self, hidden=frozenset(hidden)) if hidden else self

    @lazy
    def metrics(self) -> list[str]:
        """What tells each row from the others of its group. It is empty if there are none."""
        terms = self.columns["term"]
        return list(map(without_label, terms, self.labels)) or [""] * len(terms)

    def compared(self, terms: Any) -> list[int]:
        """The rows for a joint question, which by default leave out an intercept."""
        rows, names = self.chosen(terms), self.columns["term"]
        is_as_chosen = terms is not None or self.labels or len(rows) == 1
        return [k for k in rows if is_as_chosen or names[k] != "Intercept"]

    def _briefly(self, terms: Sequence[str]) -> list[str]:
        """Several points of a curve are named as one."""
        names, at = dict(zip(terms, terms, strict=True)), self.columns.get("at", ())
        for curve in self.curves:
            own = [k for k in curve.rows if self.columns["term"][k] in names]
            if len(own) > 1:
                span = f" at {len(own):,} points from {at[own[0]]:g} to {at[own[-1]]:g}"
                name = curve.title + span * (len(own) < len(curve.rows))
                names.update((self.columns["term"][k], name) for k in own)
        return list(dict.fromkeys(names.values()))

    @property
    def arm_names(self) -> str:
        is_named = tuple(self.arms) not in ((), ("a", "b"))
        return f"a = {self.arms[0]}, b = {self.arms[1]}" if is_named else ""

    @property
    def interval_name(self) -> str:
        kind = "simultaneous " if self.simultaneous else "pointwise " * bool(self.curves)
        kind += "one-sided " * (self.alternative != "two-sided")
        return f"{100 * self.level:.10g}% {kind}interval"

    @property
    def caption(self) -> str:
        size = self.columns["n"][0]
        each = " for each estimate" * (self.n not in (None, size))
        parts = (
            self.model,
            self.interval_name + "s" * (len(self.rows) > 1),
            "" if self._sizes_differ else f"n = {size:,}{each}",
            f"{self.n_resamples:,} resamples of {self.scheme}",
            f"seed {self.seed}",
            self.arm_names,
            self.adjusted_for and f"adjusted for {self.adjusted_for}",
            f"{len(self.rows) - len(self.hidden):,} of {len(self.rows):,} rows shown"
            * bool(self.hidden),
        )
        return "; ".join(filter(None, parts))

    def _what_was_done(self) -> str:
        own = self.accounts()
        sentences = (
            *self._subject(),
            *self._intervals(own),
            *self._tests(own),
            self._resamples(own),
        )
        least, most = (f"{pick(self.columns['n']):,}" for pick in (min, max))
        size = f"n = {least}{f' to {most}' * (least != most)}"
        each = " in each group" if "group" in self.columns else " for each estimate"
        has_summaries = any(finding.code == "summary-rows" for finding in self.findings)
        each *= self._sizes_differ or self.n != self.columns["n"][0]
        last = f"The sample size was {size}{each}{left_out(self.n_dropped, has_summaries)}"
        return " ".join([*sentences, last])

    def _subject(self) -> Iterator[str]:
        if self.subject:
            yield self.subject
        elif self.model:
            derived = ", and the estimates are functions of its parameters"
            derived *= self.model.startswith(DERIVED)
            name = for_a_paper(self.model.removeprefix(DERIVED))
            yield f"The model was fitted by {name}{derived}."
        if self.arm_names:
            yield f"The analysis compared {self.arms[0]} with {self.arms[1]}."
        if self.adjusted_for and self._tells("variance_saved"):
            some = " that show a variance saved" * any(
                map(math.isnan, self.columns["variance_saved"])
            )
            which = f"Contrasts{some} were" if len(self.rows) > 1 else "The contrast was"
            yield (
                f"{which} adjusted for {self.adjusted_for} (CUPED; Deng et al. 2013), by least "
                "squares on both arms together, refitted in each resample."
            )
            if any(finding.code == "missing-covariate" for finding in self.findings):
                yield "A missing covariate was replaced by its mean in both arms."

    def opening(self) -> str:
        """What a further analysis of these estimates says first."""
        return "".join(f"{sentence} " for sentence in self._subject())

    def drawn(self) -> str:
        return f"{self.n_resamples:,} {_titled(self.resampling or f'resamples of {self.scheme}')}"

    def methods_with(self, contrasts: "Estimates") -> str:
        """One paragraph for groups and their contrasts, which says nothing twice."""
        own, said = contrasts.accounts(), self._what_was_done()
        first = list(contrasts._subject())
        rest = [s for s in contrasts._intervals(own) if s not in said]
        rest = [
            s.replace("The ", "For the contrasts, the ", 1) if s.startswith("The ") else s
            for s in rest
        ]
        if contrasts.drawn() != self.drawn():
            rest.append(contrasts._resamples(own).replace("The ", "Their ", 1))
        tests = (
            s.replace("The intervals are", "The contrasts' intervals are")
            for s in contrasts._tests(own)
        )
        return self._credited(" ".join([f"{said}.", *first, *rest, *tests]).removesuffix("."))

    def _intervals(self, accounts: Sequence[Account]) -> Iterator[str]:
        terms: dict[Account, list[str]] = {}
        for account, term in zip(accounts, self.columns["term"], strict=True):
            terms.setdefault(account._replace(is_resampled=False), []).append(term)
        kind = f"{'one-sided ' * (self.alternative != 'two-sided')}{100 * self.level:.10g}%"
        kind = "pointwise " * bool(self.curves and not self.simultaneous) + kind
        for account, each in sorted(terms.items(), key=lambda item: not item[0].how):
            which = f" for {few_in_words(self._briefly(each))}" * (len(terms) > 1)
            verb = f"s{which} were" if len(each) > 1 else f"{which} was"
            if not account.how:
                yield f"No confidence interval was computed{which}."
                continue
            yield f"The {kind} confidence interval{verb} computed {account.how}."
        yield from dict.fromkeys(remark for account in terms for remark in account.remarks)

    def _tests(self, accounts: Sequence[Account]) -> Iterator[str]:
        count = sum(bool(account.how) for account in accounts)
        if self.simultaneous and count > 1:
            yield (
                "The intervals are simultaneous: their common level was raised according to the "
                "joint ranks of the resamples, and at most to Bonferroni's."
            )
        if count and self._tells("p_value"):
            yield (
                "P-values were found by inverting the intervals."
                if count > 1
                else "The p-value was found by inverting the interval."
            )

    def _resamples(self, accounts: Sequence[Account]) -> str:
        """A limit that used no resamples is not credited to them."""
        uses = {account.is_resampled for account in accounts if account.how}
        s = "s" * (len(accounts) > 1)
        if uses == {True}:
            subject = f"The interval{s} and standard error{s} came"
        elif True in uses:
            subject = "The bootstrap intervals and all standard errors came"
        else:
            subject = f"The reported standard error{s} and bias{'es' * bool(s)} came"
        return f"{subject} from {self.drawn()}."

    @property
    def _sizes_differ(self) -> bool:
        return "group" in self.columns or len(set(self.columns["n"])) > 1

    def holds_words(self, headings: Sequence[str]) -> list[bool]:
        return [True, *[False] * (len(headings) - 2), True]

    def cells(self) -> list[list[str]]:
        further = [name for name in self.columns if name not in (*_USUAL, *_UNSHOWN)]
        names = [*_USUAL, *["n"] * self._sizes_differ, *filter(self._tells, further)]
        first = f"{self.by or self.arms[0]} vs {self.arms[1]}" if self.arms else self.by or "term"
        lines = [[first, *(HEADINGS.get(name, name) for name in names), "method"]]
        places = [last_place(row, self.n_resamples) for row in self.rows]
        for k, (row, null) in enumerate(zip(self.rows, self.nulls, strict=False)):
            # A ratio is read on a log scale, where rounding to 0 would lose all of it.
            least = place_of(max(row["low"], row["estimate"] / 1e3)) if null == 1 else None
            if least is not None and (place := places[k]) is not None:
                places[k] = min(place, least)
        for curve in self.curves:  # the points of one are read down the column, so they line up
            own = [place for k in curve.rows if (place := places[k]) is not None]
            for k in curve.rows if own else ():
                least = place_of((self.rows[k]["high"] - self.rows[k]["low"]) / 10)
                places[k] = max(own) if least is None else min(max(own), least)
        for k, (row, place) in enumerate(zip(self.rows, aligned(places), strict=True)):
            if k not in self.hidden:
                numbers = (self._cell(row, name, place) for name in names)
                lines.append([row["term"], *numbers, row["method"]])
        return lines

    def _cell(self, row: Row, name: str, place: int | None) -> str:
        value = row[name]
        if not isinstance(value, float):
            return f"{value:,}"
        if name == "at_risk":
            return "" if math.isnan(value) else f"{value:,.0f}"
        if name == "variance_saved":
            return "" if math.isnan(value) else f"{round(100 * value)}%"
        if name == "p_value":
            return rounded_p(value, self._least_p)
        if (
            self.arms
            and name in ("a", "b")
            and not math.isclose(row["a"] - row["b"], row["estimate"])
        ):
            # They are in other units than a ratio or an effect size.
            place = place_of(max(abs(row["a"]), abs(row["b"])) / 1000)
        return rounded(value, place)

    @lazy
    def _least_p(self) -> float:
        """That the resamples can show. Simultaneous tests share it among the terms that vary."""
        varying = sum(error > 0 for error in self.columns["standard_error"])
        tails = (1 + (self.alternative == "two-sided")) * max(varying * self.simultaneous, 1)
        return tails / (self.n_resamples + 1)

    def _tells(self, column: str) -> bool:
        """A column of nothing says nothing."""
        values = self.columns.get(column, ())
        return any(values) if column == "dropped" else any(value == value for value in values)


def as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """A row that lacks a column has NaN there."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, math.nan) for row in rows] for name in names}


def left_out(rows: int, has_summaries: bool = False) -> str:
    """It follows the sample size."""
    kind = "incomplete" + " or summary" * has_summaries + " row" + "s" * (rows > 1)
    return f", after leaving out {rows:,} {kind}" * bool(rows)


def for_a_paper(model: str) -> str:
    first, _, rest = model.partition(" ")
    name = {"gaussian": "least-squares", "binomial": "logistic"}.get(first, _titled(first))
    return f"{name} {rest}"


def _titled(text: str) -> str:
    """Options spell people's names in lower case."""
    names = r"\b(gaussian|poisson|huber|epanechnikov|weibull|bernoulli|laplace|pareto)\b"
    return re.sub(names, lambda name: name[0].title(), text)
