"""The automatic block length."""

import math

import numpy as np

from bootjack.arrays import Floats
from bootjack.errors import InputError
from bootjack.sample import Sample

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
