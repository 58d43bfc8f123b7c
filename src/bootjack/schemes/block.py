"""The block bootstrap for time series: resamples are runs of consecutive rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.errors import Finding, InputError
from bootjack.core.jit import exact_kernel, helper, kernel
from bootjack.core.lazy import lazy
from bootjack.core.messages import number
from bootjack.core.random.continuous import exponentials
from bootjack.core.random.words import Stream, indices
from bootjack.core.resamples import AsRuns, Cost, Demand, Inner, Resamples, gather
from bootjack.core.sample import Sample
from bootjack.inference.rules import USUAL
from bootjack.schemes.responses import Generative
from bootjack.schemes.rows import look_up, no_counts, spread
from bootjack.schemes.scheme import NO_REFUSALS, Population, Scheme, register

KINDS = ("stationary", "circular", "moving")
_SHORT_RUN = 32
_FEW_BLOCKS = 10


@register("block", for_models=True, length=2)
@dataclass(frozen=True)
class Block(Scheme):
    """Resample runs of consecutive rows, which keeps the dependence within each run.

    Parameters
    ----------
    kind : {"stationary", "circular", "moving"}
        Stationary blocks have random lengths with the mean `length`. They and circular blocks wrap
        around the end of the series, and moving blocks do not.
    length : int, optional
        By default it is chosen from the autocorrelations, and shown in the result.
    """

    kind: str = "stationary"
    length: int | None = None

    rules = USUAL

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"There is no kind of block {self.kind!r}. Use {', '.join(KINDS)}.")
        if self.length is not None and not (isinstance(self.length, Integral) and self.length >= 1):
            raise InputError(
                f"The block length is {self.length!r}. Use a whole number, or leave it out."
            )

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        n = sample.n
        if not sample.design.is_simple:
            raise InputError("Blocks cannot follow clusters, strata or weights. Leave those out.")
        if self.length is not None and self.length >= n:
            raise InputError(
                f"The block length is {self.length:,}, and the series has {n:,} rows, so every "
                "resample would repeat it. Use shorter blocks, or leave the length out."
            )
        length = int(self.length or automatic_length(sample, self.kind == "stationary"))
        # Stretches as long as a block are the units of the jackknife and of standard errors.
        count = max(n // length, 2)
        edges = -(-np.arange(count + 1) * n // count)
        stretches = np.repeat(np.arange(count, dtype=np.uint32), np.diff(edges))
        design = Design(count, stretches, is_clustered=True, is_series=True)
        description = f"{self.kind} blocks of length " + number(length)
        return _Series(replace(sample, design=design), size or n, description, self.kind, length)

    def account(self, population: Population) -> str:
        assert isinstance(population, _Series)
        name = (
            "stationary bootstrap (Politis and Romano 1994), with a mean"
            if self.kind == "stationary"
            else f"{self.kind} block bootstrap (after Künsch 1989), with a"
        )
        rule = ", set by bootjack's own lengthening of the rule of Politis and White (2004)"
        length = number(population.length) + rule * (self.length is None)
        return f"resamples of the {name} block length of " + length

    def bind_model(self, sample: Sample, model: Generative) -> Population:
        """What matters is how long the scores stay correlated, not the columns."""
        if self.length is not None:
            return self.bind(sample)
        scores = model.row_scores()
        series = sample if scores is None else sample.with_numbers(tuple(scores), "scores")
        return replace(self, length=automatic_length(series, self.kind == "stationary")).bind(
            sample
        )


def require_separate_series(scheme: Scheme | None, a: Any, b: Any) -> None:
    """`a` and `b` say where two arms' rows stood in one table, in rising order."""
    if isinstance(scheme, Block) and len(a) and len(b) and a[0] < b[-1] and b[0] < a[-1]:
        raise InputError(
            "The rows of the two arms alternate in one series, and blocks drawn from each arm "
            "would lose the dependence between them. Regress on the arm with the Block scheme, or "
            "pair the rows by time. If the arms are unrelated series, put one after the other."
        )


@dataclass(eq=False)
class _Series(Population):
    sample: Sample
    size: int
    description: str
    block_kind: str
    length: int

    repeats_rows = True
    refusals = NO_REFUSALS

    def __post_init__(self) -> None:
        self.cost = Cost(5.0 if self.block_kind == "stationary" else 1.0)

    def findings(self) -> list[Finding]:
        sample = self.sample
        is_checked = sample.n <= 10_000 and any(values is not None for values in sample.numbers)
        is_stationary, blocks = self.block_kind == "stationary", sample.design.n_units
        if is_checked and too_short(sample, is_stationary):
            message = (
                "The series is short for how long its dependence lasts, so even wide limits cover "
                "too rarely."
            )
            remedy = "Remove any trend, or fit a time series model."
            return [Finding("short-series", message, remedy, True)]
        if blocks >= _FEW_BLOCKS:
            return []
        return [
            Finding(
                "few-blocks",
                "The series holds only "
                + number(blocks)
                + " blocks, so its standard error is uncertain, and "
                "an interval must be wide to cover.",
                "Remove any trend or season, or use a longer series. Shorter blocks give narrower "
                "intervals that may miss more often.",
            )
        ]

    def batch(self, demand: Demand) -> int:
        if demand.units_only:
            return max(1, (1 << 18) // self._most_blocks)
        return max(1, (1 << 19) // self.size)

    @property
    def _most_blocks(self) -> int:
        """For stationary blocks, enough in all but one resample in a billion."""
        usual = -(-self.size // self.length)
        extra = 6 * math.sqrt(usual) + 12 if self.block_kind == "stationary" else 0
        return min(self.size, usual + int(extra))

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> "_Runs":
        places = self.sample.n - (self.length - 1) * (self.block_kind == "moving")
        firsts = indices(stream.key, start, stop, self._most_blocks, places)
        lengths = np.full((1, self._most_blocks), float(self.length))
        if self.block_kind == "stationary" and self.length > 1:
            waits = exponentials(stream.child("lengths").key, start, stop, self._most_blocks)
            lengths = waits.astype(np.float64)
            lengths *= -1.0 / math.log1p(-1.0 / self.length)
            np.ceil(lengths, out=lengths)
        return _Runs(self.sample, start, stop, self.size, self, firsts, lengths)


@dataclass(eq=False)
class _Runs(AsRuns):
    """Runs follow each other until a resample is full, and the last one takes what is left."""

    series: _Series
    firsts: Indices
    lengths: Floats

    @property
    def inflation(self) -> float:
        return self.sample.n / self.size

    def stretch_sums(self, running: Floats, edges: Indices) -> Floats:
        sums = np.zeros((len(running), self.count, edges.size - 1))
        is_fixed = self.series.block_kind != "stationary"
        _sum_stretches(self.firsts, self.lengths, is_fixed, running, edges, sums)
        return sums

    @lazy
    def _rows(self) -> Indices:
        rows = np.empty((self.count, self.size), np.uint32)
        _list_rows(self.firsts, self.lengths, self.sample.n, rows)
        return rows

    @lazy
    def _counts(self) -> Weights:
        counts = no_counts(self.count, self.size, self.sample.n)
        _count_runs(self.firsts, self.lengths, self.size, counts)
        return counts

    def weights(self, sorted_by: int | None = None) -> Weights:
        counts = self._counts
        return counts if sorted_by is None else spread(counts, self.sample.order(sorted_by))

    def rows(self) -> Iterator[tuple[Indices, Indices | None]]:
        return ((rows, None) for rows in self._rows)

    def stacked(self) -> list["np.ndarray[Any, Any]"]:
        return [gather(argument.as_array(), self._rows) for argument in self.sample.arguments]

    def nested(self, inner: Inner) -> Resamples:
        runs = self.series.draw(inner.stream, inner.start, inner.stop, Demand())
        rows = look_up(self._rows, runs._rows, inner.start - self.start * inner.each, inner.each)
        return replace(runs, sample=self.sample, firsts=rows, lengths=np.ones((1, self.size)))


@helper
def _length(firsts: Indices, lengths: Floats, resample: int, run: int, left: int) -> int:
    if run == firsts.shape[1] - 1:
        return left
    return min(int(lengths[min(resample, len(lengths) - 1), run]), left)


@kernel
def _count_runs(firsts: Indices, lengths: Floats, size: int, counts: Weights) -> None:
    """Marks where each run starts and ends, and sums the marks. Bytes may wrap on the way."""
    n = counts.shape[1]
    for resample in range(len(counts)):
        marks, done, run = counts[resample], 0, 0
        total = marks[0] * 0
        while done < size:
            length, row = (
                _length(firsts, lengths, resample, run, size - done),
                int(firsts[resample, run]),
            )
            end, done, run = row + length, done + length, run + 1
            while end >= n:
                end, total = end - n, total + 1
            marks[np.uint64(row)] += 1
            marks[np.uint64(end)] -= 1
        for row in range(n):
            total += marks[row]
            marks[row] = total


@kernel
def _list_rows(firsts: Indices, lengths: Floats, n: int, rows: Indices) -> None:
    size = rows.shape[1]
    for resample in range(rows.shape[0]):
        done = run = 0
        while done < size:
            length = _length(firsts, lengths, resample, run, size - done)
            row = int(firsts[resample, run])
            # Writing too many, for the next run to overwrite, spares a short run its own loop.
            if length <= _SHORT_RUN <= min(size - done, n - row):
                for step in range(_SHORT_RUN):
                    rows[resample, np.uint64(done + step)] = row + step
            else:
                for place in range(done, done + length):
                    rows[resample, np.uint64(place)] = row
                    row = row + 1 if row + 1 < n else 0
            done, run = done + length, run + 1


@helper
def _block_sum(before: Floats, first: np.uint64, length: np.uint64) -> Any:
    inside = min(first + length, np.uint64(before.size - 1))
    return before[inside] - before[first] + before[first + length - inside]


@exact_kernel  # vector look-ups would be slower
def _sum_stretches(
    firsts: Indices, lengths: Floats, is_fixed: bool, running: Floats, edges: Indices, sums: Floats
) -> None:
    """A run costs two look-ups in the running sums, however long it is."""
    n, last, size = running.shape[1] - 1, firsts.shape[1] - 1, edges[-1]
    length, is_tabled = np.uint64(lengths[0, 0]), is_fixed and firsts.size > 2 * n
    blocks = np.empty(n if is_tabled else 0)
    # Whole blocks of the first stretch need not be cut.
    whole = min((edges[1] - 1) // np.int64(length), last) if is_fixed else 0
    for feature in range(sums.shape[0]):
        before = running[feature]
        for row in range(blocks.size):
            blocks[row] = _block_sum(before, np.uint64(row), length)
        for resample in range(sums.shape[1]):
            own, run, stretch = min(resample, len(lengths) - 1), whole, 0
            done, total, edge = whole * np.int64(length), 0.0, edges[1]
            for k in range(whole):
                first = np.uint64(firsts[resample, k])
                total += blocks[first] if is_tabled else _block_sum(before, first, length)
            while done < size:
                row = int(firsts[resample, np.uint64(run)])
                left = size if run == last else int(lengths[own, np.uint64(run)])
                # It is cut where it passes the end of the series or of a stretch.
                while left >= min(edge - done, n - row):
                    step = min(edge - done, n - row)
                    total += before[np.uint64(row + step)] - before[np.uint64(row)]
                    row, left, done = row + step if row + step < n else 0, left - step, done + step
                    if done == edge:
                        sums[feature, resample, stretch] = total
                        if done == size:
                            left = 0
                            break
                        total, stretch, edge = 0.0, stretch + 1, edges[stretch + 2]
                total += before[np.uint64(row + left)] - before[np.uint64(row)]
                run, done = run + 1, done + left


_FEWEST_BLOCKS = 5
_FOR_COVERAGE = 3.0
"""The usual rule minimises the error of the variance. Intervals cover better with longer blocks."""


def automatic_length(sample: Sample, stationary: bool) -> int:
    return max(1, min(_wanted_length(sample, stationary), sample.n // _FEWEST_BLOCKS))


def too_short(sample: Sample, stationary: bool) -> bool:
    """Whether the series holds only about three blocks of the length that it needs."""
    return _wanted_length(sample, stationary) > max(sample.n / 3, 4)


def _wanted_length(sample: Sample, stationary: bool) -> int:
    """The longest that any column asks for."""
    columns = [values for values in sample.numbers if values is not None]
    if not columns:
        raise InputError("The block length is chosen from numbers, and there are none. Give it.")
    longest = max(_politis_white(values, stationary) for values in columns)
    return math.ceil(_FOR_COVERAGE * longest)


def _politis_white(values: Floats, stationary: bool) -> float:
    """Politis and White (2004), as corrected by Patton, Politis and White (2009)."""
    n, window = values.size, max(5, math.ceil(math.sqrt(math.log10(values.size))))
    finite = np.isfinite(values)
    gaps = np.where(finite, values - (values[finite].mean() if finite.any() else 0.0), 0.0)
    if not gaps.any():
        return 1.0
    gaps /= np.abs(gaps).max()
    most = min(math.ceil(math.sqrt(n)) + window, n - 1)
    correlations = _autocovariances(gaps, most + window)
    correlations /= correlations[0]
    is_large = np.abs(correlations) >= 2 * math.sqrt(math.log10(n) / n)
    last_large = next((k for k in range(most) if not is_large[k + 1 : k + 1 + window].any()), most)
    reach = min(2 * max(last_large, 1), most)
    lags = np.arange(1, reach + 1)
    tapered = np.minimum(1.0, 2 * (1 - lags / reach)) * correlations[1 : reach + 1]
    moment, spectrum = 2 * float(lags @ tapered), 1 + 2 * float(tapered.sum())
    ratio = moment**2 / max(spectrum**2, 1e-12)
    return float((ratio * (1.0 if stationary else 1.5) * n) ** (1 / 3))


def _autocovariances(gaps: Floats, most: int) -> Floats:
    """By Fourier transforms of overlapping pieces, which bounds the memory."""
    size = 1 << (min(gaps.size, max(1 << 15, 4 * most)) + most).bit_length()
    total = np.zeros(size // 2 + 1, complex)
    for start in range(0, gaps.size, size - most):
        ahead = np.fft.rfft(gaps[start : start + size], size)
        total += ahead * np.fft.rfft(gaps[start : start + size - most], size).conj()
    return np.fft.irfft(total)[: most + 1]
