"""The records of ranks, tests and studies, whose captions are kept as they were written."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bootjack.core.messages import in_words
from bootjack.inference.methods import METHODS
from bootjack.results.record import HEADINGS, Record, Row
from bootjack.results.rounding import rounded


@dataclass(frozen=True, eq=False, kw_only=True)
class Worded(Record):
    """Ranks or a test, with the caption and the methods as they were written."""

    details: str
    done: str = ""

    @property
    def caption(self) -> str:
        return f"{self.details}; seed {self.seed}"

    def _what_was_done(self) -> str:
        return self.done

    def holds_words(self, headings: Sequence[str]) -> list[bool]:
        return [True, *[False] * (len(headings) - 1)]

    def cells(self) -> list[list[str]]:
        names = list(self.columns)[1:]
        first = "hypothesis" if self.kind == "test" else self.by or "term"
        lines = [[r["term"], *(format(r[n], _SPECS.get(n, "g")) for n in names)] for r in self.rows]
        return [[first, *(HEADINGS.get(name, name) for name in names)], *lines]


_SPECS = {
    "estimate": ".5g",
    "share_best": ".1%",
    "statistic": ".2f",
    "denominator_degrees": ".1f",
    "p_value": "#.2g",
}


_MOST_ROWS, _ROWS_SHOWN = 30, 8


@dataclass(frozen=True, eq=False, kw_only=True)
class PermutationRecord(Worded):
    """A row for each term. Its replicates are the estimates, and below them the test statistics."""

    alternative: str
    """Empty if the test has no direction, as for three groups."""
    n_resamples: int
    exact: bool
    studentized: Sequence[bool]
    """For each term."""

    def abridged(self) -> Self:
        """Of a curve's points, or as many columns, those that speak most against the null."""
        if len(self.rows) <= _MOST_ROWS:
            return self
        order = np.lexsort([self.columns[name] for name in ("p_value", "adjusted_p_value")])
        shown = sorted(order[:_ROWS_SHOWN])
        columns = {name: [own[k] for k in shown] for name, own in self.columns.items()}
        which = f"the {len(shown)} of {len(self.rows):,} rows with the smallest adjusted p"
        return replace(
            self, columns=columns, details=f"{self.details}; {which}", stored_notes=self.notes
        )

    def cells(self) -> list[list[str]]:
        hidden = {"n", "test_statistic", *["adjusted_p_value"] * (len(self.rows) == 1)}
        hidden |= {"expected"} if all(map(math.isnan, self.columns["expected"])) else set()
        names = [name for name in self.columns if name not in hidden]
        names.sort(key=lambda name: name.endswith("p_value"))
        rows = ([self._cell(name, row[name]) for name in names] for row in self.rows)
        return [[HEADINGS.get(name, name) for name in names], *rows]

    def _cell(self, name: str, value: str | float) -> str:
        if isinstance(value, str) or math.isnan(value):
            return "" if name == "expected" else str(value)
        if name.endswith("p_value"):
            return f"{value:#.{2 + self.exact}g}"
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


_OPEN = "an open limit cannot miss, and score leaves its sample out"
_BY_DEFAULT = "by the method that bootjack's own rules choose for each sample"
_SCORE = (
    ". The interval score (Gneiting and Raftery 2007) was averaged over the samples whose limits "
    "were finite"
)
_SIMULATED = {
    "simulation": "The sampling distribution was found",
    "coverage": "Coverage was estimated",
    "power": "The power of the tests that invert the intervals was estimated",
    "calibration": "The bandwidth and the tuning constant were chosen",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyRecord(Record):
    """Figures from simulated samples. One with a column `<name>_error` is rounded to match it."""

    details: str
    """How the samples were drawn."""

    @property
    def caption(self) -> str:
        shared = [f"{name} = {_figure(self.rows[0], name)}" for name in self._shared]
        # A calibration's seed is in the caption of its result.
        seed = [f"seed {self.seed}"] * (self.kind != "calibration")
        is_open = "score" in self.columns and any(self.columns["open"])
        return "; ".join([*shared, self.details, *seed, *[_OPEN] * is_open])

    def _what_was_done(self) -> str:
        def all_of(name: str, word: Callable[[Any], str]) -> str:
            return in_words(map(word, self.columns[name]))

        opening = f"{_SIMULATED[self.kind]} by simulation"
        if self.kind == "calibration":
            return (
                f"{opening}, in a procedure of bootjack's own that takes the shortest interval "
                f"which covers. It took {self.details}"
            )
        if self.kind == "simulation":
            return f"{opening}, from {self.details}"
        levels = all_of("level", lambda level: f"{100 * level:.10g}%")
        schemes = all_of("scheme", lambda s: "the ordinary bootstrap" if s == "rows" else s)
        methods = all_of("method", lambda m: METHODS[m].how if m in METHODS else _BY_DEFAULT)
        return (
            f"{opening}, at n = {all_of('n', '{:,}'.format)}, from {self.details}. The {levels} "
            f"confidence intervals were computed {methods or 'with open limits'}, and resamples "
            f"were drawn by {schemes}" + _SCORE * (self.kind == "coverage")
        )

    @property
    def _shared(self) -> list[str]:
        """Labels that all rows share go in the caption."""
        labels = [name for name in ("n", "scheme", "level", "truth") if name in self.columns]
        return [name for name in labels if len(set(self.columns[name])) == 1]

    def cells(self) -> list[list[str]]:
        hidden = {*self._shared, *(f"{name}_error" for name in self.columns)}
        rare = ("failed",) if "score" in self.columns else ("open", "failed")
        hidden |= {name for name in rare if not any(self.columns.get(name, ()))}
        names = [name for name in self.columns if name not in hidden]
        return [names, *([_figure(row, name) for name in names] for row in self.rows)]


def _figure(row: Row, name: str) -> str:
    value, error = row[name], row.get(f"{name}_error", 0.0)
    if isinstance(value, bool):
        return "yes" if value else ""
    if not isinstance(value, float):
        return str(value)
    if not 0 < error < math.inf:
        return f"{value:.4g}"
    place = math.floor(math.log10(error))
    return f"{rounded(value, place)} ± {rounded(error, place)}"
