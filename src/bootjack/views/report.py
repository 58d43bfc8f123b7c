"""A result as plain records, and the wording and rounding that all views share."""

import math
from dataclasses import dataclass, field
from typing import Any

from bootjack.contracts import Finding
from bootjack.views.document import Document, in_words, sentence


@dataclass(frozen=True)
class Row:
    term: str
    estimate: float
    standard_error: float
    bias: float
    low: float
    high: float
    method: str
    n: int
    low_error: float
    high_error: float
    """The Monte Carlo errors of the limits."""
    extra: dict[str, Any] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        fields = dict(vars(self))
        extra = fields.pop("extra")
        return {**fields, **extra}


@dataclass(frozen=True)
class Report:
    rows: tuple[Row, ...]
    level: float
    alternative: str
    simultaneous: bool
    scheme: str
    n_resamples: int
    n_dropped: int
    seed: int
    findings: tuple[Finding, ...]
    arms: tuple[str, ...] = field(default=(), kw_only=True)
    """What a and b are called, if it compares them."""

    def document(self, name: str = "estimates") -> Document:
        apart = ("rows", "seed", "findings")
        settings = {k: v for k, v in vars(self).items() if k not in apart and v != ()}
        records = [row.record() for row in self.rows]
        return Document(
            name,
            self.cells(),
            records,
            self.caption,
            sentence(self.methods, self.seed),
            self.seed,
            self.findings,
            settings,
        )

    @property
    def subject(self) -> str:
        is_named = self.arms not in ((), ("a", "b"))
        return f"a = {self.arms[0]}, b = {self.arms[1]}" if is_named else ""

    @property
    def methods(self) -> str:
        """The methods sentence, up to the version and the seed."""
        used = [row.method for row in self.rows if row.method != "none"] or ["none"]
        least, most = (f"{pick(row.n for row in self.rows):,}" for pick in (min, max))
        size = f"n = {least}{f' to {most}' * (least != most)}{' each' * self._sizes_differ}"
        dropped = f", after leaving out {self.n_dropped:,} incomplete" * bool(self.n_dropped)
        verb = "s were" if len(self.rows) > 1 else " was"
        return (
            f"The {self.interval_name}{verb} computed by the {in_words(used)} "
            f"method{'s' * (len(set(used)) > 1)}, with {self.n_resamples:,} bootstrap resamples "
            f"of {self.scheme}; {size}{dropped}{self.subject and '; '}{self.subject}"
        )

    @property
    def interval_name(self) -> str:
        kind = "simultaneous " * self.simultaneous + "one-sided " * (
            self.alternative != "two-sided"
        )
        return f"{100 * self.level:.10g}% {kind}interval"

    @property
    def caption(self) -> str:
        return (
            f"{self.interval_name}{'s' * (len(self.rows) > 1)}; {self._size}"
            f"{self.n_resamples:,} resamples of {self.scheme}; seed {self.seed}"
            f"{self.subject and '; '}{self.subject}"
        )

    @property
    def _size(self) -> str:
        return "" if self._sizes_differ else f"n = {self.rows[0].n:,}; "

    @property
    def _sizes_differ(self) -> bool:
        return "group" in self.rows[0].extra or len({row.n for row in self.rows}) > 1

    def cells(self) -> list[list[str]]:
        """The heading and the rows, rounded."""
        extras = ["n"] * self._sizes_differ + [k for k in self.rows[0].extra if self._tells(k)]
        lines = [["term", "estimate", "std. error", "bias", "low", "high", *extras, "method"]]
        for row in self.rows:
            place = last_place(row, self.n_resamples)
            numbers = [rounded(v, place) for v in (row.estimate, row.standard_error, row.bias)]
            for limit, error in ((row.low, row.low_error), (row.high, row.high_error)):
                numbers.append(rounded(limit, last_place(row, self.n_resamples, error)))
            more = [_extra(name, row.record()[name], place) for name in extras]
            lines.append([row.term, *numbers, *more, row.method])
        return lines

    def _tells(self, column: str) -> bool:
        """The term names the group already, and a column of nothing says nothing."""
        values = [row.extra[column] for row in self.rows]
        if column in ("group", "dropped"):
            return column == "dropped" and any(values)
        return not all(isinstance(value, float) and math.isnan(value) for value in values)


def _extra(name: str, value: Any, place: int | None) -> str:
    if not isinstance(value, float):
        return f"{value:,}"
    if name in ("a", "b"):  # in other units than a ratio or an effect size
        return f"{value:.5g}"
    return f"{value:.2g}" if name == "p_value" else rounded(value, place)


def last_place(row: Row, n_resamples: int, error: float = 0.0) -> int | None:
    """The power of ten of the first digit that another seed would change.

    A limit has an error of its own. No number is cut above the standard error's second digit.
    """
    if not row.standard_error > 0:
        return None
    noise = max(error, row.standard_error * math.sqrt(2 / n_resamples))
    return math.floor(math.log10(min(noise, row.standard_error / 10)))


def rounded(value: float, place: int | None) -> str:
    if place is None or not math.isfinite(value):
        return f"{value:.6g}"
    value = round(value, -place) + 0.0
    if -9 <= place <= 6 or not value:
        return f"{value:.{max(-place, 0) if value or place >= -9 else 0}f}"
    return f"{value:.{min(max(math.floor(math.log10(abs(value))) - place, 0), 15)}e}"
