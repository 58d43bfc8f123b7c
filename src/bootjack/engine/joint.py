"""What is asked of several terms at once: a test of them all, and which of them lie apart."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.errors import InputError
from bootjack.core.jit import exact_kernel
from bootjack.core.random.words import Stream
from bootjack.engine.analysis import Analysis
from bootjack.engine.derived import Source, readers_of
from bootjack.inference.limits import normal_tail, t_beyond
from bootjack.inference.replicates import covariance

_MOST_UNITS, _MOST_CELLS = 100_000, 20_000_000
"""For reading each unit's influence."""
_LEVEL, _DRAWS, _MOST_FOR_SKEW = 0.95, 999, 3.0
"""The resamples of a few units are often singular, so the allowance for skew has a cap."""
_BLOCK = 128
"""So many resamples of all the terms stay in the cache."""


class FTest(NamedTuple):
    statistic: float
    degrees: float
    denominator_degrees: float
    p_value: float


def wald(gaps: Floats, lines: Floats, degrees: float, influence: Sequence["UnitMoves"]) -> FTest:
    """Whether all `gaps` may be 0, as Hotelling's T-squared with estimated degrees of freedom.

    `lines` are their replicates. `degrees` stands in if there is no `influence` to read.
    """
    from scipy.special import fdtrc, fdtri

    whitening = _whitening(np.atleast_2d(np.cov(lines)))
    count, inflation, needed = len(whitening), 1.0 + 1.0 / degrees, 0.0
    moves = [whitening @ own.moves for own in influence]
    jackknife = sum((own @ own.T for own in moves), np.zeros((count, count)))
    if np.isfinite(jackknife).all() and len(even := _whitening(jackknife)) == count > 0:
        noise = sum(_noise(even @ m, own.degrees) for m, own in zip(moves, influence, strict=True))
        degrees = count * (count + 2.0) / noise
        inflation = 1.0 + 1.0 / degrees
        if all(own.is_smooth for own in influence):
            inflation = max(float(np.trace(jackknife)) / count, 1.0)
            needed = _studentized_cut([even @ own for own in moves])
    # Conditions may seem to follow from each other only because the units are so few.
    if influence and sum(own.degrees for own in influence) < min(count + 1, len(gaps)):
        degrees = 0.0
    if not count or (left := degrees - count + 1.0) < 1.0 - 1e-9:
        raise InputError(
            f"There are too few rows or clusters to test {len(gaps)} terms jointly, or the terms "
            "do not vary. Test fewer."
        )
    to_f = left / (degrees * count)
    inflation *= min(max(needed * to_f / float(fdtri(count, left, _LEVEL)), 1.0), _MOST_FOR_SKEW)
    statistic = float(np.sum((whitening @ gaps) ** 2)) / inflation * to_f
    return FTest(statistic, float(count), left, float(fdtrc(count, left, statistic)))


def _whitening(covariances: Floats) -> Floats:
    """Combinations of unit variance that are uncorrelated. Those that cannot vary are left out."""
    sizes = np.sqrt(np.diag(covariances))
    sizes = np.where(sizes > 0, sizes, np.inf)
    values, vectors = np.linalg.eigh(covariances / sizes / sizes[:, None])
    varies = values > 1e-11 * values.max(initial=1.0)
    whitening: Floats = (vectors[:, varies] / np.sqrt(values[varies])).T / sizes
    return whitening


def _studentized_cut(samples: Sequence[Floats]) -> float:
    """The critical value from resampling the units' influence, with each resample's own
    covariance. Unlike the F distribution it sees skew. It is 0 if the units are very many."""
    count, units = len(samples[0]), sum(own.shape[1] for own in samples)
    if units * max(count**2, 100) > 500_000 or count > 30:
        return 0.0
    generator = Stream("joint test").generator()
    gaps, covariances = np.zeros((_DRAWS, count, 1)), np.tile(1e-9 * np.eye(count), (_DRAWS, 1, 1))
    for moves in samples:
        n = moves.shape[1]
        weights = generator.multinomial(n, np.full(n, 1.0 / n), _DRAWS).astype(np.float64)
        gaps += (own := (weights @ moves.T)[..., None])
        squares = weights @ (moves[:, None] * moves).reshape(-1, n).T
        covariances += squares.reshape(-1, count, count) - own * own.transpose(0, 2, 1) / n
    return float(np.quantile((gaps * np.linalg.solve(covariances, gaps)).sum(axis=1), _LEVEL))


def _noise(moves: Floats, degrees: float) -> float:
    """What one sample adds to the error of a covariance: at least as much as normal data do."""
    share = moves @ moves.T
    if_normal = (2.0 * np.sum(share**2) + np.trace(share) ** 2) / degrees
    return float(max(np.sum(np.sum(moves**2, axis=0) ** 2), if_normal))


class UnitMoves(NamedTuple):
    """Of the units of one independent sample."""

    moves: Floats
    """(combinations of terms, units), whose squares add up to the jackknife's variance."""
    degrees: float
    is_smooth: bool


def influence_on(analysis: Analysis, terms: Sequence[int], slopes: Floats) -> list[UnitMoves]:
    """`slopes` is (combinations, terms). The list is empty if that would be costly."""
    readers = readers_of(Source(*analysis.sources[k]) for k in terms)
    samples = [s.collector.run.populations[part].sample for (_, s, part), *_ in readers.values()]
    units = [s.design.count if s.holds_rows else math.inf for s in samples]
    if max(units) > _MOST_UNITS or sum(units) * len(slopes) > _MOST_CELLS:
        return []
    found = []
    for sample, own in zip(samples, readers.values(), strict=True):
        each = {(s.collector, part) for _, s, part in own}
        left_out = {(collector, part): collector.leave_one_out(part) for collector, part in each}
        values = np.array([left_out[s.collector, part][s.index] for _, s, part in own])
        moves = slopes[:, [k for k, _, _ in own]] @ (values - values.mean(axis=1, keepdims=True))
        degrees = float((sample.design.stratum_counts - 1).sum())
        is_smooth = all(not s.evidence.term.robust for _, s, _ in own) and all(
            s.collector.is_smooth(s.index) for _, s, _ in own
        )
        found.append(UnitMoves(moves * math.sqrt(1.0 - 1.0 / moves.shape[1]), degrees, is_smooth))
    return found


@np.errstate(all="ignore")
def surely_above(
    estimates: Floats, limits: Floats, tail: float, lines: Floats, degrees: Floats, alpha: float
) -> Flags:
    """For very many pairs: whether term i is above term j, with `alpha` for any mistake at all.

    Each term's own `limits`, at that `tail`, are stretched to the tail that all pairs need, and
    combined by their correlation (Zou 2007).
    """
    joint = covariance(lines)
    variances = np.diag(joint)
    errors = np.sqrt(variances + variances[:, None] - 2.0 * joint)
    scales, largest = np.where(errors > 0, 1.0 / errors, 0.0), np.zeros(lines.shape[1])
    for start in range(0, largest.size, _BLOCK):
        block = np.s_[start : start + _BLOCK]
        _widest_pair(
            np.subtract(lines[:, block], estimates[:, None], order="C"), scales, largest[block]
        )
    shared = min(normal_tail(float(np.quantile(largest, 1.0 - alpha))), alpha / 2)
    shared = max(shared, alpha / (len(lines) * (len(lines) - 1)))
    stretch = [t_beyond(shared, own) / t_beyond(tail, own) for own in degrees.tolist()]
    down, up = np.abs(limits - estimates) * stretch
    correlation = np.nan_to_num(joint / np.sqrt(variances * variances[:, None]))
    squares = down[:, None] ** 2 + up**2 - 2.0 * correlation * down[:, None] * up
    is_above: Flags = estimates[:, None] - estimates > np.sqrt(np.maximum(squares, 0.0))
    return is_above


@exact_kernel
def _widest_pair(gaps: Floats, scales: Floats, largest: Floats) -> None:
    """In each resample, the largest scaled distance between two terms. NaN is passed over."""
    for i in range(gaps.shape[0]):
        for j in range(i):
            scale = scales[i, j]
            for r in range(gaps.shape[1]):
                distance = abs(gaps[i, r] - gaps[j, r]) * scale
                largest[r] = distance if distance > largest[r] else largest[r]
