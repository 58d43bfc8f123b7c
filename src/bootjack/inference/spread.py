"""The spread of replicates, of which some may not be finite."""

import numpy as np

from bootjack.arrays import Floats


def covariance(lines: Floats) -> Floats:
    finite = np.isfinite(lines)
    used = finite.astype(np.float64)
    with np.errstate(all="ignore"):
        gaps = np.where(finite, lines - finite_mean(lines)[:, None], 0.0)
        counts, sums = used @ used.T, gaps @ used.T
        pairs: Floats = (gaps @ gaps.T - sums * sums.T / counts) / (counts - 1)
    return pairs


def finite_sd(values: Floats) -> Floats:
    """Along the last axis, in units of the range so that no square overflows."""
    with np.errstate(all="ignore"):
        finite = np.isfinite(values)
        count = finite.sum(axis=-1)
        lowest = np.where(finite, values, np.inf).min(axis=-1, keepdims=True)
        above = np.where(finite, values - lowest, 0.0)
        span = above.max(axis=-1)
        shares = above / np.where(span > 0, span, 1.0)[..., None]
        scatter = (shares**2).sum(axis=-1) - shares.sum(axis=-1) ** 2 / count
        errors: Floats = span * np.sqrt(scatter / (count - 1))
    return errors


def finite_mean(values: Floats) -> Floats:
    """Along the last axis."""
    finite = np.isfinite(values)
    with np.errstate(all="ignore"):
        means: Floats = values.sum(axis=-1, where=finite) / finite.sum(axis=-1)
    return means
