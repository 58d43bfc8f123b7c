"""Smoothed, parametric and other schemes, and robust statistics, beside vectorised NumPy."""

from collections.abc import Iterator

import numpy as np
from core_jobs import column, ours
from scipy import special
from timing import Job

from bootjack.schemes import Balanced, Bayesian, MOutOfN, Parametric, Smoothed

B = 9999


def numpy(draw, statistic, n):
    """In batches that fit the cache, which is NumPy's fastest."""

    def run():
        rng, batch = np.random.default_rng(1), max(1, 100_000 // n)
        sizes = [min(batch, B - start) for start in range(0, B, batch)]
        replicates = np.concatenate([statistic(draw(rng, (size, n))) for size in sizes])
        return np.quantile(replicates, [0.025, 0.975])

    return {"NumPy": run}


def median(lines):
    return np.median(lines, axis=1)


def mean(lines):
    return lines.mean(axis=1)


def huber(lines, k=1.345):
    centre = np.median(lines, axis=1, keepdims=True)
    clip = k * 1.4826 * np.median(np.abs(lines - centre), axis=1, keepdims=True)
    for _ in range(50):
        gaps = lines - centre
        inside = (np.abs(gaps) < clip).sum(axis=1, keepdims=True)
        step = np.clip(gaps, -clip, clip).sum(axis=1, keepdims=True) / inside
        centre += step
        if (np.abs(step) < 1e-10 * clip).all():
            break
    return centre[:, 0]


def mad(lines):
    return median(np.abs(lines - np.median(lines, axis=1, keepdims=True)))


def harrell_davis(lines):
    n = lines.shape[1]
    return np.sort(lines) @ np.diff(special.betainc((n + 1) / 2, (n + 1) / 2, np.arange(n + 1) / n))


def rows_of(x, size=None):
    return lambda rng, shape: x[rng.integers(x.size, size=(shape[0], size or shape[1]))]


def smoothed_rows_of(x, h):
    shrink, draw = 1 / np.sqrt(1 + h * h / x.var()), rows_of(x - x.mean())
    return lambda rng, shape: (
        x.mean() + shrink * (draw(rng, shape) + h * rng.standard_normal(shape))
    )


def jobs() -> Iterator[Job]:
    for n in (20, 1000):
        x, counts = column(n), np.random.default_rng(n).poisson(3.6, n)
        for name, statistic in (("median", median), ("huber", huber)):
            call = ours(x, name, B, scheme=Smoothed(bandwidth=0.3))
            yield Job(
                f"smoothed {name}, n = {n:,}",
                5,
                call,
                numpy(smoothed_rows_of(x, 0.3), statistic, n),
            )
        for name, data, draw in (
            ("normal", np.log(x), lambda rng, shape: rng.normal(0.1, 0.9, shape)),
            ("poisson", counts, lambda rng, shape: rng.poisson(3.6, shape)),
        ):
            call = ours(data, "mean", B, scheme=Parametric(name))
            yield Job(f"{name} family, mean, n = {n:,}", 2, call, numpy(draw, mean, n))

    for name, statistic in (("huber", huber), ("mad", mad), ("harrell_davis", harrell_davis)):
        yield Job(f"{name}, n = 1,000", 5, ours(x, name, B), numpy(rows_of(x), statistic, n))
    peer = numpy(
        lambda rng, shape: rng.standard_exponential(shape), lambda w: w @ x / w.sum(axis=1), n
    )
    yield Job("Bayesian mean, n = 1,000", 5, ours(x, "mean", B, scheme=Bayesian()), peer)
    peer = {
        "NumPy": lambda: (
            np.random.default_rng(1).permutation(np.tile(x, B)).reshape(B, n).mean(axis=1)
        )
    }
    yield Job("balanced mean, n = 1,000", 5, ours(x, "mean", B, scheme=Balanced()), peer)
    call = ours(x, "median", B, scheme=MOutOfN(200, rate=0.5))
    yield Job("median of 200 out of 1,000", 5, call, numpy(rows_of(x, 200), median, 200))
