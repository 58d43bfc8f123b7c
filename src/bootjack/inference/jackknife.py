"""What intervals and findings need from leave-one-out values, reduced a chunk at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bootjack.arrays import Floats
from bootjack.inference.tails import EPSILON
from bootjack.jit import kernel


@dataclass(frozen=True)
class Jackknife:
    acceleration: float
    """NaN if a deletion fails, or if all give the same value."""
    standard_error: float
    largest_share: float = 0.0
    """Of the jackknife variance, from one unit: 1 if all the other units are alike."""
    largest_unit: tuple[int, int] = (0, 0)
    """Which sample holds that unit, and its number there."""


def summarise(values: Floats, start: int, copies: Floats | None = None) -> Floats:
    """Eight numbers for each term, on an axis of length one along which chunks are joined."""
    summary = np.empty((len(values), 8, 1))
    _summarise(
        np.ascontiguousarray(values), np.ones(1) if copies is None else copies, start, summary
    )
    return summary


@kernel
def _summarise(values: Floats, copies: Floats, start: int, summary: Floats) -> None:
    for term in range(values.shape[0]):
        line = values[term]
        lowest = highest = 0
        low = high = line[0]
        count = total = 0.0
        for unit in range(line.size):
            count += copies[min(unit, copies.size - 1)]
            total += copies[min(unit, copies.size - 1)] * (line[unit] - line[0])
            if line[unit] < low:
                lowest, low = unit, line[unit]
            if line[unit] > high:
                highest, high = unit, line[unit]
        mean = line[0] + total / count
        per_span = 1.0 / (high - low) if high > low else 0.0
        second = third = 0.0
        for unit in range(line.size):
            deviation = (line[unit] - mean) * per_span
            square = copies[min(unit, copies.size - 1)] * deviation * deviation
            second += square
            third += square * deviation
        fields = (
            count,
            mean,
            second,
            third,
            low,
            high,
            start + lowest + 0.0,
            start + highest + 0.0,
        )
        for field in range(8):
            summary[term, field, 0] = fields[field]


def combine(samples: Sequence[Floats], estimate: float) -> Jackknife:
    """Joins the chunks of each independent sample, and then the samples."""
    chunks = [sample.T.tolist() for sample in samples]
    if not all(math.isfinite(chunk[1]) for sample in chunks for chunk in sample):
        return Jackknife(math.nan, math.nan)
    unit = max(max(c[5] for c in sample) - min(c[4] for c in sample) for sample in chunks)
    if unit <= 4 * EPSILON * abs(estimate):
        return Jackknife(math.nan, 0.0)
    squares = cubes = variance = 0.0
    largest = (0.0, (0, 0))
    for part, sample in enumerate(chunks):
        n = sum(chunk[0] for chunk in sample)
        mean = sample[0][1] + sum(chunk[0] * (chunk[1] - sample[0][1]) for chunk in sample) / n
        weight = (n - 1) / n
        for count, centre, second, third, low, high, lowest, highest in sample:
            shift, span = (centre - mean) / unit, (high - low) / unit
            about_mean = second * span**2 + count * shift**2
            variance += weight * about_mean
            squares += weight**2 * about_mean
            cubes -= weight**3 * (third * span**3 + 3 * shift * second * span**2 + count * shift**3)
            for value, where in ((low, lowest), (high, highest)):
                largest = max(largest, (((value - mean) / unit) ** 2, (part, int(where))))
    acceleration = cubes / (6 * squares**1.5)
    return Jackknife(acceleration, unit * math.sqrt(variance), largest[0] / variance, largest[1])


def welch_degrees(errors: Floats, degrees: Floats) -> Floats:
    """Of a sum of independent variances (Welch 1947). `errors` has a line for each term."""
    with np.errstate(all="ignore"):
        shares = (errors / errors.max(axis=1, keepdims=True)) ** 2
        shares /= shares.sum(axis=1, keepdims=True)
        welch = 1.0 / (shares**2 / (degrees + 2.0)).sum(axis=1) - 2.0
    if_equal = degrees.size**2 / (1.0 / degrees).sum()
    bounded: Floats = np.clip(np.nan_to_num(welch, nan=if_equal), degrees.min(), degrees.sum())
    return bounded
