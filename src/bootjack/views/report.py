"""A result as plain records, and the wording and rounding that all views share."""

import math
from dataclasses import dataclass

from bootjack.contracts import Finding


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

    @property
    def interval_name(self) -> str:
        kind = "simultaneous " * self.simultaneous + "one-sided " * (
            self.alternative != "two-sided"
        )
        return f"{100 * self.level:.10g}% {kind}interval"

    @property
    def caption(self) -> str:
        return (
            f"{self.interval_name}{'s' * (len(self.rows) > 1)}; n = {self.rows[0].n:,}; "
            f"{self.n_resamples:,} resamples of {self.scheme}; seed {self.seed}"
        )

    def cells(self) -> list[list[str]]:
        """The heading and the rows, rounded."""
        lines = [["term", "estimate", "std. error", "bias", "low", "high", "method"]]
        for row in self.rows:
            place = last_place(row, self.n_resamples)
            numbers = (row.estimate, row.standard_error, row.bias, row.low, row.high)
            lines.append([row.term, *(rounded(value, place) for value in numbers), row.method])
        return lines


def last_place(row: Row, n_resamples: int) -> int | None:
    """The power of ten of the first digit that another seed would change.

    The standard error always keeps two digits.
    """
    if not row.standard_error > 0:
        return None
    errors = [error for error in (row.low_error, row.high_error) if 0 < error < math.inf]
    noise = max(min(errors, default=0.0), row.standard_error / math.sqrt(2 * n_resamples))
    return math.floor(math.log10(min(noise, row.standard_error / 10)))


def rounded(value: float, place: int | None) -> str:
    if place is None or not math.isfinite(value):
        return f"{value:.6g}"
    value = round(value, -place) + 0.0
    if -9 <= place <= 6 or not value:
        return f"{value:.{max(-place, 0) if value or place >= -9 else 0}f}"
    return f"{value:.{min(max(math.floor(math.log10(abs(value))) - place, 0), 15)}e}"
