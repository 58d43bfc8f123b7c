"""What intervals and findings need from leave-one-out values, reduced a chunk at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.inference.replicates import EPSILON


class Jackknife(NamedTuple):
    acceleration: float
    """NaN if a deletion fails, or if all give the same value."""
    standard_error: float
    largest_share: float = 0.0
    """Of the jackknife variance, from one unit: 1 if all the other units are alike."""
    largest_part: int = 0
    largest_unit: int = 0
    """Which sample holds that unit, and its number there."""


@np.errstate(all="ignore")
def summarise(values: Floats, start: int, copies: Floats | None = None) -> Floats:
    """Eight numbers for each term, on an axis of length one along which chunks are joined.

    They are the count, the mean, two central moments in units of the range, the least and the
    greatest value, and the units that give those two.
    """
    values, summary = np.ascontiguousarray(values), np.empty((8, len(values), 1))
    count, mean, second, third, low, high = summary[:6]
    ends = np.array([values.argmin(1), values.argmax(1)])
    summary[4:6, :, 0], summary[6:, :, 0] = values[np.arange(len(values)), ends], start + ends
    count[:] = values.shape[1] if copies is None else copies.sum()
    span, gaps = np.where(high > low, high - low, 1.0), values - values[:, :1]
    shift = (gaps if copies is None else gaps * copies).sum(1, keepdims=True) / count
    gaps -= shift
    gaps *= 1.0 / span
    powers = gaps * gaps if copies is None else gaps * gaps * copies
    mean[:], second[:, 0] = values[:, :1] + shift, powers.sum(1)
    third[:, 0] = np.multiply(powers, gaps, out=powers).sum(1)
    return summary.transpose(1, 0, 2)


@np.errstate(all="ignore")
def merge_summaries(*parts: Floats) -> Floats:
    """Those of many chunks of one sample, (terms, 8, chunks), as that of a single chunk."""
    joined = np.concatenate(parts, axis=-1)
    if joined.shape[-1] == 1:
        return joined
    count, centre, second, third, low, high, lowest, highest = joined.transpose(1, 0, 2)
    terms, n = np.arange(len(count)), count.sum(axis=1)
    least, most = (terms, low.argmin(axis=1)), (terms, high.argmax(axis=1))
    mean = centre[:, 0] + (count * (centre - centre[:, :1])).sum(axis=1) / n
    unit = np.where(high[most] > low[least], high[most] - low[least], 1.0)[:, None]
    shift, span = (centre - mean[:, None]) / unit, (high - low) / unit
    squares = (second * span**2 + count * shift**2).sum(axis=1)
    cubes = (third * span**3 + 3 * shift * second * span**2 + count * shift**3).sum(axis=1)
    ends = (low[least], high[most], lowest[least], highest[most])
    return np.column_stack([n, mean, squares, cubes, *ends])[..., None]


def combine(samples: Sequence[Floats], estimates: Floats) -> list[Jackknife]:
    """For each term, from the summaries of each independent sample."""
    each = [merge_summaries(chunks)[..., 0].tolist() for chunks in samples]
    return list(map(_of_term, estimates.tolist(), *each))


def _of_term(estimate: float, *samples: Sequence[float]) -> Jackknife:
    unit = max([high - low for _, _, _, _, low, high, _, _ in samples])  # so nothing overflows
    variance = squares = cubes = 0.0
    farthest = 0.0, 0, 0.0
    for part, (n, mean, second, third, low, high, lowest, highest) in enumerate(samples):
        if not math.isfinite(mean):
            return Jackknife(math.nan, math.nan)
        weight, span = (n - 1) / n, (high - low) / (unit or 1.0)
        share = weight * (second * span * span)
        variance, squares = variance + share, squares + weight * share
        cubes += weight**3 * (third * span * span * span)
        farthest = max(farthest, (mean - low, part, lowest), (high - mean, part, highest))
    if unit <= 4 * EPSILON * abs(estimate) or not squares:
        return Jackknife(math.nan, 0.0)
    reach, part, row = farthest
    acceleration, error = -cubes / (6 * squares**1.5), unit * math.sqrt(variance)
    return Jackknife(acceleration, error, (reach / unit) ** 2 / variance, part, int(row))


def welch_degrees(errors: Floats, degrees: Floats) -> Floats:
    """Of a sum of independent variances (Welch 1947). `errors` is (terms, variances)."""
    with np.errstate(all="ignore"):
        shares = (errors / errors.max(axis=1, keepdims=True)) ** 2
        shares /= shares.sum(axis=1, keepdims=True)
        welch = 1.0 / (shares**2 / (degrees + 2.0)).sum(axis=1) - 2.0
    if_equal = degrees.size**2 / (1.0 / degrees).sum()
    bounded: Floats = np.clip(np.nan_to_num(welch, nan=if_equal), degrees.min(), degrees.sum())
    return bounded
