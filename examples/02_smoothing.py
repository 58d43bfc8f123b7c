"""Smoothing keeps the mean, adds variance unless it is shrunk, and can hide skew."""

import numpy as np
from scipy import stats

import bootjack as bj
from bootjack.schemes import Smoothed

rng = np.random.default_rng(1)
x, h = rng.normal(size=20), 0.6
print(f"data: mean {x.mean():.3f}, variance v = {x.var():.3f}, v + h^2 = {x.var() + h**2:.3f}")

pooled = {}
for kernel in ("gaussian", "epanechnikov"):
    for shrink in (True, False):
        scheme = Smoothed(kernel, bandwidth=h, shrink=shrink)
        draws = pooled[kernel, shrink] = np.concatenate(bj.resamples(x, scheme=scheme, rng=1)[:])
        print(f"{kernel}, {shrink=}: mean {draws.mean():.3f}, variance {draws.var():.3f}")

waits = rng.exponential(size=50)
skews = {}
for bandwidth in (0.1, 0.5, 3.0):
    (draws,) = bj.resamples(waits, 1, size=100_000, scheme=Smoothed(bandwidth=bandwidth), rng=1)
    skews[bandwidth] = stats.skew(draws)
    print(f"exponential data, bandwidth {bandwidth}: skewness {skews[bandwidth]:.2f}")

result = bj.bootstrap(waits, "median", scheme=Smoothed(), rng=1)
axes = result.plot(kind="bandwidths", bandwidths=list(skews))
np.ravel(axes)[0].figure.savefig("smoothing.png")
