"""The covariance between terms, when some replicates are not finite."""

import numpy as np

from bootjack.arrays import Floats


def covariance(lines: Floats) -> Floats:
    finite = np.isfinite(lines)
    used = finite.astype(np.float64)
    with np.errstate(all="ignore"):
        centres = np.where(finite, lines, 0.0).sum(axis=1) / used.sum(axis=1)
        gaps = np.where(finite, lines - centres[:, None], 0.0)
        counts, sums = used @ used.T, gaps @ used.T
        pairs: Floats = (gaps @ gaps.T - sums * sums.T / counts) / (counts - 1)
    return pairs
