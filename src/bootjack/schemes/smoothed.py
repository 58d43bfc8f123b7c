"""The smoothed bootstrap (Silverman 1986): a resampled row plus noise from a kernel."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from numbers import Real
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.jit import exact_kernel, kernel
from bootjack.core.messages import either, keyword, number
from bootjack.core.random.continuous import normals
from bootjack.core.random.words import Stream, Word, indices, word
from bootjack.core.sample import Sample
from bootjack.inference.rules import FEWEST_UNITS, Case, Rule
from bootjack.schemes import bandwidths
from bootjack.schemes.responses import Generative
from bootjack.schemes.scheme import Population, Scheme, register
from bootjack.schemes.simulated import (
    PIECE,
    Fitted,
    Noise,
    Simulated,
    correlation_roots,
    finite_values,
    standardised,
)


@dataclass(frozen=True)
class Kernel:
    draw: Callable[[Word, int, int, int], Floats]
    quantile: Callable[[Floats], Floats]


def normal_quantile(u: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(u)


def _epanechnikov_quantile(u: Floats) -> Floats:
    return 2 * math.sqrt(5) * np.sin(np.arcsin(2 * u - 1) / 3)


def _epanechnikov(key: Word, start: int, stop: int, size: int) -> Floats:
    out = np.empty((stop - start, size))
    _fill_medians_of_three(key, start * size, out.reshape(-1))
    return out


@kernel
def _fill_medians_of_three(key: Word, position: int, out: Floats) -> None:
    """The median of three uniform draws has the parabolic density."""
    for i in range(out.size):
        first, second = word(key, 2 * (position + i)), word(key, 2 * (position + i) + 1)
        a, b = np.int64(first >> np.uint64(32)), np.int64(first & np.uint64(0xFFFFFFFF))
        median = max(min(a, b), min(max(a, b), np.int64(second >> np.uint64(32))))
        out[i] = (2 * median + 1 - 2**32) * (math.sqrt(5.0) / 2**32)


KERNELS = {
    "gaussian": Kernel(normals, normal_quantile),
    "epanechnikov": Kernel(_epanechnikov, _epanechnikov_quantile),
}


def even_noise(name: str, columns: int, pairs: int, n: int) -> Floats:
    """For each of n rows, evenly spread draws and their negatives: (columns, 2 * pairs * n)."""
    make = _even_noise if pairs * n * columns <= 1 << 16 else _even_noise.__wrapped__
    return make(name, columns, pairs, n)


@lru_cache(maxsize=8)
def _even_noise(name: str, columns: int, pairs: int, n: int) -> Floats:
    generator = Stream("even noise").generator()
    grid = KERNELS[name].quantile(0.5 + (np.arange(pairs * n) + 0.5) / (2 * pairs * n))
    half = generator.permuted(np.broadcast_to(grid.reshape(pairs, n), (columns, pairs, n)), axis=2)
    half = generator.permuted(half, axis=1) * generator.choice((-1.0, 1.0), half.shape)
    half = half.reshape(columns, -1)
    # Whitening makes the variances exactly 1 and the covariances exactly 0.
    variances, axes = np.linalg.eigh(half @ half.T / half.shape[1])
    half = (axes / np.sqrt(np.maximum(variances, 1e-9))) @ axes.T @ half
    return np.concatenate([half, -half], axis=1)


def check_bounds(bounds: Any, sample: Sample) -> Floats | None:
    """A low and a high for each column, with infinity for None."""
    if bounds is None:
        return None
    try:
        pairs = np.broadcast_to(np.array(bounds, np.float64, ndmin=1), (len(sample.names), 2))
        pairs = np.where(np.isnan(pairs), (-np.inf, np.inf), pairs)
    except (TypeError, ValueError):
        pairs = np.zeros((1, 2))
    if not (pairs[:, 0] < pairs[:, 1]).all():
        raise InputError(
            f"The bounds are {bounds!r}. Give a low below a high, with inf or -inf for an open "
            "side" + either(python=", or a list with such a pair for each column") + "."
        )
    for column, (low, high) in enumerate(pairs):
        values = sample.column(column)
        if (outside := np.flatnonzero((values < low) | (values > high))).size:
            raise InputError(
                f"Column {sample.names[column]!r} has {values[outside[0]]:g} at "
                f"{sample.row_name(int(outside[0]))}, outside the bounds ({low:g}, {high:g}). "
                "Widen them, or correct the value."
            )
    return pairs


def reflect(values: Floats, bounds: Floats) -> Floats:
    for column, (low, high) in zip(values, bounds.tolist(), strict=True):
        outside = (column < low) | (column > high)
        stray = column[outside]
        if high == np.inf or low == -np.inf:
            column[outside] = 2 * (low if high == np.inf else high) - stray
        else:
            folded = high - np.abs((stray - low) % (2 * (high - low)) - (high - low))
            column[outside] = np.maximum(folded, low)
    return values


def _is_steadied(case: Case) -> bool:
    """Smoothing steadies the inner standard errors of a median, which pays up to 100 rows."""
    is_small = FEWEST_UNITS <= case.n <= 100 and not case.is_extreme
    return is_small and case.term.has_steady_error and not case.is_smooth


@register("smoothed")
@dataclass(frozen=True)
class Smoothed(Scheme):
    """Draw x[i] + h e: a row, plus noise e of variance 1 times the bandwidth h.

    Smoothing helps most with medians and other statistics that see only a few of the values.

    Parameters
    ----------
    kernel : {"gaussian", "epanechnikov"}
    bandwidth : float or {"normal", "silverman", "sheather-jones", "cross-validation"}
        For one column, a number is h in the data's units. Several columns get noise with their
        own correlations, and a number is then h in standard deviations of each column.
    shrink : bool
        Shrink towards the mean, so that resamples keep the data's variance.
    adaptive : bool
        Widen the kernel where the data are sparse, such as in the tails.
    bounds : (low, high), or a list with a pair for each column
        Values are reflected back inside. Use ``(0, None)`` to keep them positive.
    symmetric : bool
        Assume a symmetric population, and also draw the rows' mirror images about the median.
    adjust : float
        Multiplies the bandwidth: 0.5 is half of what the rule gives.

    Examples
    --------
    >>> import bootjack as bj
    >>> x = [2.1, 3.4, 1.9, 5.6, 4.4, 3.8, 2.7, 9.5, 3.1, 4.9]
    >>> bj.bootstrap(x, "median", scheme=bj.schemes.Smoothed(bandwidth=0.5), rng=1).scheme
    'rows smoothed by the gaussian kernel with bandwidth 0.5'
    """

    kernel: str = "gaussian"
    bandwidth: float | str = "silverman"
    shrink: bool = True
    adaptive: bool = False
    bounds: Any = None
    symmetric: bool = False
    adjust: float = 1.0

    rules = (Rule[Case]("a median of few rows", "studentized", _is_steadied),)

    def __post_init__(self) -> None:
        if self.kernel not in KERNELS:
            raise InputError(f"There is no kernel {self.kernel!r}. Use {' or '.join(KERNELS)}.")
        h = self.bandwidth
        if not (0 <= float(h) < math.inf if isinstance(h, Real) else str(h) in bandwidths.RULES):
            raise InputError(
                f"The bandwidth is {h!r}. Use a number that is not negative, or one of "
                f"{', '.join(bandwidths.RULES)}."
            )

        if not (isinstance(self.adjust, Real) and 0 <= float(self.adjust) < math.inf):
            raise InputError(f"adjust is {self.adjust!r}. Use a number that is not negative.")

    def bandwidth_for(self, sample: Sample) -> float:
        """h for one column, and for several h in standard deviations."""
        _, sds, scores = standardised(finite_values(sample, "smoothed"))
        return self._relative_bandwidth(scores[:, 0], sds[:, 0]) * (
            float(sds[0, 0]) if len(sds) == 1 else 1.0
        )

    def bind(self, sample: Sample, size: int | None = None) -> Simulated:
        values = finite_values(sample, "smoothed")
        bounds = check_bounds(self.bounds, sample)
        means, sds, scores = standardised(values)
        relative = self._relative_bandwidth(scores[:, 0], sds[:, 0])
        local = (
            [bandwidths.local_factors(column) for column in scores[:, 0]] if self.adaptive else []
        )
        smoother = _Smoother(self, relative / float(self._spread(scores)[0]), bounds, local)
        is_one = len(values) == 1
        h = number(relative * sds[0, 0], ".4g") if is_one else number(relative, ".4g") + " sd"
        description = (
            f"{'mirrored ' * self.symmetric}rows smoothed by the {self.kernel} kernel with "
            f"{'adaptive ' * self.adaptive}bandwidth " + h
        )
        fitted = smoother.fit(values, means, sds, scores)
        return Simulated(sample, size or sample.n, smoother, fitted, description)

    def account(self, population: Population) -> str:
        return (
            "resamples of the smoothed bootstrap (Silverman 1986), drawn from "
            + population.description
        )

    def bind_model(self, sample: Sample, model: Generative) -> Population:
        raise InputError(
            "The Smoothed scheme adds noise to the covariates, which biases a model's "
            "coefficients. Use " + keyword("scheme", None) + "."
        )

    def _relative_bandwidth(self, scores: Floats, sds: Floats) -> float:
        """In standard deviations with divisor n."""
        columns = scores[np.ptp(scores, axis=1) > 0]
        if not columns.size:
            return 0.0
        if not isinstance(self.bandwidth, str):
            return float(self.adjust * self.bandwidth / (sds[0] if sds.size == 1 else 1.0))
        rule = bandwidths.RULES[self.bandwidth][0]
        typical = math.prod(rule(column) ** (1 / len(columns)) for column in columns)
        return float(self.adjust * typical * columns[0].size ** (0.2 - 1 / (len(columns) + 4)))

    def _spread(self, scores: Floats) -> Floats:
        is_rule = isinstance(self.bandwidth, str)
        spread = bandwidths.RULES[str(self.bandwidth)][1] if is_rule else bandwidths.plain_spread
        typical: Floats = np.exp(np.log(spread(scores)).mean(axis=0))
        return typical


@dataclass(frozen=True)
class _Smoother:
    scheme: Smoothed
    per_spread: float
    """The bandwidth over the sample's spread, which resamples keep."""
    bounds: Floats | None
    local: list[tuple[Floats, Floats]]

    def __call__(self, values: Floats) -> Fitted:
        return self.fit(values, *standardised(values))

    def fit(self, values: Floats, means: Floats, sds: Floats, scores: Floats) -> Fitted:
        h = (self.per_spread * self.scheme._spread(scores))[:, None]
        if self.local:
            logs = [np.interp(s, *table) for s, table in zip(scores, self.local, strict=True)]
            h = h * np.exp(np.mean(logs, axis=0))
        widths, noise_sds = h, sds
        if self.scheme.symmetric:
            mirrored = 2 * np.median(values, axis=-1, keepdims=True) - values
            values = np.concatenate([values, mirrored], axis=-1)
            widths = np.tile(widths, 2) if self.local else widths
            means, sds, scores = standardised(values)
        factors = noise_sds.T[:, :, None] * correlation_roots(scores)
        if self.scheme.shrink:
            added = np.square(widths).mean(axis=1) * np.square(
                noise_sds / np.where(sds > 0, sds, 1)
            )
            kept = 1.0 / np.sqrt(1.0 + added)
            values = values - means[..., None]
            values *= kept[..., None]
            values += means[..., None]
            factors = factors * kept.T[:, :, None]
        arrays = (np.require(array, requirements=["C", "W"]) for array in (values, widths, factors))
        return _Mixture(self.scheme.kernel, self.bounds, *arrays)


@dataclass(frozen=True)
class _Mixture(Fitted):
    """Column j of a draw is centres[j, row] + widths[row] * (factors[j] @ e), for each fit.

    One width may serve all rows.
    """

    kernel: str
    bounds: Floats | None
    centres: Floats
    widths: Floats
    factors: Floats

    def simulate(self, noise: Noise) -> Floats:
        rows = noise.table("rows", partial(indices, n=self.centres.shape[-1]))
        draws = [noise.table(f"e{j}", KERNELS[self.kernel].draw) for j in range(len(self.centres))]
        return self._mix(
            noise.parents, rows, draws[0][None] if len(draws) == 1 else np.array(draws)
        )

    def parts(self, size: int, stream: Stream) -> Iterator[tuple[Fitted, int]]:
        """After a fair sample, each block of rows gives all its draws while it is in the cache."""
        yield self, PIECE // 2
        edges = np.append(np.arange(0, self.centres.shape[-1], PIECE), self.centres.shape[-1])
        sizes = stream.generator().multinomial(size - PIECE // 2, np.diff(edges) / edges[-1])
        for start, stop, count in zip(edges[:-1], edges[1:], sizes.tolist(), strict=True):
            widths = self.widths if self.widths.size == 1 else self.widths[:, start:stop]
            centres = self.centres[..., start:stop].copy()  # which reads them in order
            if count:
                yield replace(self, centres=centres, widths=widths), count

    def ideal(self, rows: int) -> Floats:
        columns, fits, n = self.centres.shape
        pairs = max(1, rows // (2 * n))
        draws = even_noise(self.kernel, columns, pairs, n)[:, None]
        every_row = np.tile(np.arange(n, dtype=np.uint32), (fits, 2 * pairs))
        return self._mix(np.arange(fits), every_row, np.repeat(draws, fits, axis=1))

    def _mix(self, parents: Indices, rows: Indices, draws: Floats) -> Floats:
        out = draws if len(draws) == 1 else np.empty_like(draws)
        _add_noise(self.centres, self.widths, self.factors, parents, rows, draws, out)
        return out if self.bounds is None else reflect(out, self.bounds)


@exact_kernel
def _add_noise(
    centres: Floats,
    widths: Floats,
    factors: Floats,
    parents: Indices,
    rows: Indices,
    draws: Floats,
    out: Floats,
) -> None:
    """Resamples of one fit are taken as one long array, since short loops are slow."""
    first, size = 0, rows.shape[1]
    while first < parents.size:
        fit, last = parents[first], first
        while last < parents.size and parents[last] == fit:
            last += 1
        drawn, width = rows[first:last].reshape(-1), widths[fit]
        for j in range(len(out)):
            values, centre = out[j].reshape(-1)[first * size : last * size], centres[j, fit]
            for k in range(len(out)):
                factor, e = factors[fit, j, k], draws[k].reshape(-1)[first * size : last * size]
                for i in range(values.size):
                    before = values[i] if k else centre[drawn[i]]
                    values[i] = before + width[drawn[i] if width.size > 1 else 0] * factor * e[i]
        first = last
