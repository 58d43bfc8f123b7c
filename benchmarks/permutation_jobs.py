"""Permutation tests at their defaults, beside SciPy's test of the plain statistic."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from inputs import column
from scipy import stats
from timing import Job, Scaled

import bootjack as bj


def difference(function):
    return lambda x, y, axis: function(x, axis=axis) - function(y, axis=axis)


def scipy(data, statistic, resamples, kind="independent"):
    def run(count):
        batch = max((1 << 18) // len(data[0]), 1)  # its fastest
        options = {"permutation_type": kind, "n_resamples": count, "batch": batch}
        return stats.permutation_test(data, statistic, vectorized=True, rng=1, **options)

    return {"SciPy": Scaled(run, resamples)}


def jobs() -> Iterator[Job]:
    for n, b in ((1000, 9999), (100_000, 999)):
        x, y = data = column(n), column(n, seed=1)
        ours, size = (
            partial(bj.permutation_test, data, n_resamples=b, rng=1),
            f"n = {n:,}, B = {b:,}",
        )
        yield Job(f"two means, {size}", 10, ours, scipy(data, difference(np.mean), b))
        peer = scipy(data, difference(np.median), b)
        yield Job(f"two medians, {size}", 10, partial(ours, "median"), peer)
        peer = scipy(data, difference(np.mean), b, "samples")
        yield Job(f"paired means, {size}", 10, partial(ours, paired=True), peer)
        peer = scipy((x,), lambda x, axis, y=y: x @ y, b, "pairings")
        yield Job(f"correlation, {size}", 10, partial(ours, "correlation"), peer)
