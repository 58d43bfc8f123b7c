"""The m-out-of-n bootstrap and subsampling, for statistics where the ordinary bootstrap fails."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import Finding, InputError
from bootjack.core.jit import kernel
from bootjack.core.messages import either, joined_by, number
from bootjack.core.random.words import Stream, Word, fill_indices, word
from bootjack.core.resamples import Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.model_terms import FOR_SUBSAMPLES
from bootjack.inference.rules import Case, Outcome, Rule
from bootjack.schemes.ordinary import Rows, refuse_strata
from bootjack.schemes.rows import ListedRows
from bootjack.schemes.scheme import Pilot, Population, Scheme, register

_FEWEST_ROWS = 10
_ENOUGH_ROWS = 100
_SLOWEST = 0.05
_GIVE_RATE = "If you know the rate at which the estimate converges, pass it to the scheme."
_NO_RATE = Finding(
    "method-changed",
    "Larger samples do not seem to settle on a value, so the population may have no end on that "
    "side.",
    either(python=_GIVE_RATE, shell=_GIVE_RATE, page="Report that limit as open."),
)


@register("m-out-of-n", for_models=True, m=12, replace=False, rate=0.5)
@dataclass(frozen=True)
class MOutOfN(Scheme):
    """Draw only m of the n rows, and rescale the errors to n rows.

    It is valid for a maximum and other statistics that are not normal in large samples, but it
    needs many rows. The replicates of a result are already rescaled by (m / n) ** rate.

    Parameters
    ----------
    m : int, optional
        By default the size at which the rescaled errors change least (Bickel and Sakov 2008).
    replace : bool
        False gives subsampling (Politis and Romano 1994).
    rate : float, optional
        Errors shrink as n ** -rate: 0.5 for most statistics, and 1 for the end of a uniform
        population. By default it is estimated from several sizes (Bertail, Politis, Romano 1999),
        and the limit of a maximum or minimum allows for that estimate's error.
    """

    m: int | None = None
    replace: bool = True
    rate: float | None = None

    takes_one_sample = True
    model_rules = FOR_SUBSAMPLES
    rules = (
        Rule[Case]("subsamples with standard errors", "studentized", lambda c: c.has_errors),
        Rule[Case]("subsamples", "percentile"),
    )
    fallbacks = (
        Rule[Outcome](
            "errors that may not shrink", "boundary", lambda c: not c.converges, lambda c: _NO_RATE
        ),
        # The errors of a maximum have one sign, and must be turned round.
        Rule[Outcome](
            "errors of one sign",
            "basic",
            lambda c: not c.has_errors and abs(c.evidence.tails.share_below - 0.5) > 0.2,
        ),
    )

    def __post_init__(self) -> None:
        if self.m is not None and not (isinstance(self.m, Integral) and self.m >= 2):
            raise InputError(f"m is {self.m!r}. Use a whole number of at least 2, or leave it out.")
        if self.rate is not None and not (isinstance(self.rate, Real) and 0 < self.rate <= 5):
            raise InputError(
                f"The rate is {self.rate!r}. Use a number such as 0.5 or 1, or leave it out."
            )

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        refuse_strata(sample, "Drawing m out of n")
        m, most = size or self.m, sample.design.n_units - (not self.replace)
        if m is not None and m > most:
            raise InputError(
                f"m is {m:,}, but n is {sample.design.n_units:,}. Use at most {most:,}."
            )
        return _Subsamples(sample, m or max(2, round(sample.design.n_units**0.5)), self, m is None)

    def account(self, population: Population) -> str:
        assert isinstance(population, _Subsamples)
        name = (
            "resamples of the m-out-of-n bootstrap (Bickel and Sakov 2008)"
            if self.replace
            else "subsamples (Politis and Romano 1994)"
        )
        source = ", as estimated from the data (after Bertail, Politis and Romano 1999)"
        rate = ", with errors rescaled at a convergence rate of " + population.rate
        return f"{name}, each of " + population.drawn + rate + source * (self.rate is None)


class _Rate(NamedTuple):
    value: float
    error: float = 0.0
    """Its standard error, or 0 if it is taken as known."""
    is_one_sided: bool = False
    """Whether it was estimated from errors of one sign, as those of a maximum are."""

    def shown(self) -> str:
        value = number(self.value, ".2g")
        return (
            value + " (standard error " + number(self.error, ".2f") + ")" if self.error else value
        )

    def factor(self, share: float) -> float:
        """From the errors of this share of the rows to those of all the rows."""
        if not (self.is_one_sided and self.error):
            return float(share**self.value)
        # The slower the rate, the more an overestimate of it shortens the interval.
        cautious = self.value - 1.75 * max(1.0 - self.value, 0.0) * self.error
        ratio = float(share ** max(cautious, _SLOWEST))
        # Errors are measured from the estimate, which falls short of the truth by its own error.
        return ratio / (1.0 - ratio)


@dataclass(eq=False)
class _Subsamples(Population):
    sample: Sample
    size: int
    scheme: MOutOfN
    may_choose_size: bool
    rates: tuple[_Rate, ...] = ()
    """One for each term, or one for all."""

    refusals = MappingProxyType(
        dict.fromkeys(("acceleration", "ranks"), "it assumes that resamples have the sample's size")
    )

    @property
    def description(self) -> str:  # type: ignore[override]
        return self.drawn + ", rate " + self.rate

    @property
    def drawn(self) -> str:
        units = "clusters" if self.sample.design.is_clustered else "rows"
        return (
            number(self.size)
            + f" {units} {'with' if self.scheme.replace else 'without'} replacement"
        )

    @property
    def rate(self) -> str:
        return joined_by("/", dict.fromkeys(rate.shown() for rate in self.rates))

    def batch(self, demand: Demand) -> int:
        listed = Demand(rows=True, units_only=demand.units_only)
        return Rows(self.sample, self.size).batch(demand if self.scheme.replace else listed)

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        if self.scheme.replace:
            return Rows(self.sample, self.size).draw(stream, start, stop, demand)
        rows = np.empty((stop - start, self.size), np.uint32)
        _draw_distinct(stream.key, start, self.sample.design.n_units, rows)
        return ListedRows(self.sample, start, stop, self.size, demand.sorted_by, rows)

    def rescaling(self) -> tuple[Floats, Floats] | None:
        if not self.rates:
            return None
        n = self.sample.design.n_units
        return (
            np.array([rate.factor(self._effective_size / n) for rate in self.rates]),
            np.array([(self.size / n) ** rate.value for rate in self.rates]),
        )

    def converges(self, term: int) -> bool:
        rate = self.rates[min(term, len(self.rates) - 1)]
        return not rate.is_one_sided or rate.value > 2.5 * rate.error

    @property
    def _effective_size(self) -> float:
        """Rows drawn without replacement vary less, as if there were more of them."""
        return (
            self.size
            if self.scheme.replace
            else self.size / (1 - self.size / self.sample.design.n_units)
        )

    def tuned(self, pilot: Pilot) -> Population:
        n, rate = self.sample.design.n_units, self.scheme.rate
        if rate is not None and not self.may_choose_size:
            return replace(self, rates=(_Rate(rate),))
        if n < _FEWEST_ROWS:
            raise InputError(f"Choosing m or the rate takes {_FEWEST_ROWS} rows. Give both.")
        sizes = np.unique(
            np.round(np.geomspace(max(3, n**0.35), min(n**0.75, n / 2), 7)).astype(int)
        )
        trials = [replace(self, size=size) for size in sizes.tolist()]
        errors = np.array(
            [np.sort(np.nan_to_num(pilot(trial), nan=np.inf), axis=1) for trial in trials]
        )
        central = errors[:, :, errors.shape[2] // 20 : -(errors.shape[2] // 20)]
        effective = np.array([trial._effective_size for trial in trials])
        rates = tuple(
            _estimated_rate(own, effective / n) if rate is None else _Rate(rate)
            for own in central.transpose(1, 0, 2)
        )
        if not self.may_choose_size:
            return replace(self, rates=rates)
        if any(rate.is_one_sided for rate in rates):
            return replace(trials[-2], rates=rates)  # the nearer to n, the less the rate matters
        with np.errstate(all="ignore"):
            scaled = central * (effective[:, None] ** np.array([r.value for r in rates]))[..., None]
            change = np.abs(np.diff(scaled, axis=0)).mean(axis=2) / np.abs(scaled).mean(axis=(0, 2))
        return replace(trials[1 + int(np.nan_to_num(change).sum(axis=1).argmin())], rates=rates)

    def findings(self) -> list[Finding]:
        if self.sample.design.n_units >= _ENOUGH_ROWS:
            return []
        n = number(self.sample.design.n_units)
        message = "Drawing m out of n needs a large n, and " + n + " is not."
        return [Finding("few-rows", message, "Expect low coverage, or collect more rows.", True)]


@np.errstate(all="ignore")
def _estimated_rate(errors: Floats, shares: Floats) -> _Rate:
    """The slope of log spread on log size. Errors are (sizes, sorted), of these shares of n."""
    spreads = np.log(np.abs(errors - errors[:, [errors.shape[1] // 2]]).mean(axis=1))
    is_one_sided = bool(errors.min() >= 0 or errors.max() <= 0)
    # Subsamples of m rows learn a spread from about n / m of them, which smaller ones read too.
    # The rest is the noise of the pilot.
    covariance = np.minimum.outer(shares, shares) + 0.002 * np.eye(shares.size)
    line = np.column_stack([np.ones(shares.size), -np.log(shares)])
    weighted = np.linalg.solve(covariance, line).T if is_one_sided else line.T
    weights = np.linalg.solve(weighted @ line, weighted)[1]
    slope = float(weights @ spreads)
    # Nearly every statistic whose errors have both signs has a rate of 1/2.
    if not np.isfinite(slope) or (not is_one_sided and abs(slope - 0.5) < 0.15):
        return _Rate(0.5)
    error = 0.8 * max(slope, 1.0) * float(np.sqrt(weights @ covariance @ weights))
    if abs(slope - 1.0) < min(1.5 * error, 0.15):  # as at the end of any density that stays above 0
        return _Rate(1.0)
    return _Rate(max(slope, _SLOWEST if is_one_sided else 0.1), error, is_one_sided)


@kernel
def _draw_distinct(key: Word, start: int, n: int, rows: Indices) -> None:
    """Draws until enough different rows have come up. A bit for each row stays in the cache."""
    is_taken, packed, size = (
        np.empty(n // 64 + 1, np.uint64),
        np.empty(64, np.uint64),
        rows.shape[1],
    )
    drawn = packed.view(np.uint32)
    for resample in range(rows.shape[0]):
        resample_key, position, found = word(key, start + resample), 0, 0
        for cell in range(is_taken.size):
            is_taken[cell] = 0
        while found < size:
            now = min(drawn.size, size - found)
            fill_indices(resample_key, position, n, False, packed, (now + 1) // 2)
            position += packed.size
            for draw in range(now):
                rows[resample, np.uint64(found)] = row = drawn[draw]
                own, bit = np.uint64(row >> 6), np.uint64(1) << np.uint64(row & 63)
                found += (is_taken[own] & bit) == 0
                is_taken[own] |= bit
