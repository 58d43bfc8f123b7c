"""Coverage and power: shares of samples, with their simulation errors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.errors import InputError
from bootjack.inference.replicates import finite_mean, finite_sd
from bootjack.results.interval import PerTerm
from bootjack.results.presented import Presented, known
from bootjack.results.record import Kept, Row, as_columns
from bootjack.results.worded import StudyRecord
from bootjack.studies.repeating import Cell


class Grid(Presented):
    """Rows of figures from a simulation."""

    @classmethod
    def of(cls, rows: Sequence[Row], details: str, seed: int, **more: Any) -> Self:
        record = StudyRecord(kind=cls._kind, columns=as_columns(rows), seed=seed, details=details)
        return cls(record, **more)

    @property
    def caption(self) -> str:
        return self._summary.caption

    def _kept(self) -> Kept:
        raise InputError("This study keeps no replicates. Leave out `replicates`.")


@dataclass(frozen=True, eq=False, repr=False)
class Coverage(Grid):
    """A row for each size, scheme, method, level and term. Figures are floats if there is one row.

    `table` has the simulation error of each figure, and the share of samples that `failed` with an
    error, which do not cover. An open limit cannot miss, so it raises `coverage`: read that beside
    `open`. `score` leaves out both kinds of sample.
    """

    _sample: Callable[[int, int], Any] | None = None

    _kind = "coverage"
    _figure = "Coverage, with two simulation errors to each side."

    def plot(self, ax: Any = None) -> Any:
        """Coverage against the size, or else against the first option that varies."""
        from bootjack.results.plots.studies import curves

        return curves(self._summary.rows, "coverage", [r["level"] for r in self._summary.rows], ax)

    def sample(self, k: int, n: int) -> Any:
        """The k-th sample of size n, to try another library on."""
        return known(self._sample)(k, n)

    @property
    def coverage(self) -> PerTerm:
        return self._column("coverage")

    @property
    def miss_low(self) -> PerTerm:
        """The share of intervals whose lower limit is above the truth."""
        return self._column("miss_low")

    @property
    def miss_high(self) -> PerTerm:
        """The share of intervals whose upper limit is below the truth."""
        return self._column("miss_high")

    @property
    def width(self) -> PerTerm:
        """The median width."""
        return self._column("width")

    @property
    def score(self) -> PerTerm:
        """The mean interval score: the width, plus 2 / (1 - level) times the distance of a miss.

        Lower is better. For one side it is the limit's distance beyond the truth, which a miss
        makes negative, plus 1 / (1 - level) times the distance of a miss.
        """
        if "score" not in self._summary.columns:
            raise InputError("This study was saved without its score. Run it again with its seed.")
        return self._column("score")

    @property
    def open(self) -> PerTerm:
        """The share of intervals with an infinite limit, on a side that was asked for."""
        return self._column("open")


class Power(Grid):
    """A row for each size, scheme, method, level, term and effect."""

    _kind = "power"
    _figure = "Power, with two simulation errors to each side."

    def plot(self, ax: Any = None) -> Any:
        """Power against the effect, or else against the first option that varies."""
        from bootjack.results.plots.studies import curves

        return curves(self._summary.rows, "power", [1 - r["level"] for r in self._summary.rows], ax)

    @property
    def power(self) -> PerTerm:
        return self._column("power")


def coverage_record(cell: Cell) -> dict[str, Any]:
    low, high, truth = cell.low, cell.high, cell.truth
    # A limit that equals the truth must not miss it by rounding, as with a tied median.
    slack = 1e-12 * abs(truth) if math.isfinite(truth) else 0.0
    too_high, too_low, failed = low > truth + slack, high < truth - slack, np.isnan(low)
    asked = [(side, high if side > 0 else low) for side in cell.confidence.sides]
    is_open = np.isinf([limit for _, limit in asked]).any(axis=0)
    with np.errstate(invalid="ignore"):
        beyond = np.array([side * (limit - truth) for side, limit in asked])
        scores = (beyond + np.maximum(-beyond, 0.0) / cell.confidence.tail).sum(axis=0)
    scored = max(int(np.isfinite(scores).sum()), 1)
    return {
        **cell.labels,
        "truth": truth,
        **_share("coverage", ~(too_high | too_low | failed)),
        **_share("miss_low", too_high),
        **_share("miss_high", too_low),
        **_median("width", (high - low)[~failed]),
        "open": float(is_open.mean()),
        "failed": float(failed.mean()),
        "score": float(finite_mean(scores)),
        "score_error": float(finite_sd(scores)) / math.sqrt(scored),
    }


def power_records(cell: Cell, effects: Sequence[float]) -> list[dict[str, Any]]:
    nulls = ((effect, cell.truth - effect) for effect in effects)
    return [
        {**cell.labels, "effect": effect, **_share("power", (cell.low > null) | (cell.high < null))}
        for effect, null in nulls
    ]


def _share(name: str, flags: Flags) -> dict[str, float]:
    share = float(flags.mean())
    return {name: share, f"{name}_error": math.sqrt(share * (1 - share) / flags.size)}


def _median(name: str, values: Floats) -> dict[str, float]:
    """Its error is half the range of the ranks within one standard deviation of the middle."""
    reach = min(0.5, 0.5 / math.sqrt(max(values.size, 1)))
    shares = (0.5 - reach, 0.5, 0.5 + reach)
    low, middle, high = (
        np.quantile(values, shares, method="nearest").tolist() if values.size else [math.nan] * 3
    )
    return {name: middle, f"{name}_error": 0.0 if low == high else (high - low) / 2}
