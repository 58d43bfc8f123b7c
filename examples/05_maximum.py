"""The largest value as an estimate of theta in uniform(0, theta): a failure, and its repair."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import bootjack as bj
from bootjack.schemes import Parametric

_, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")

# Under uniform(0, 2), the maximum of 10 draws is 2 Beta(10, 1).
exact = bj.simulate(stats.uniform(0, 2), "max", 10, n_samples=99_999, rng=1)
print(f"mean {exact.mean:.4f} (20/11), variance {exact.standard_error**2:.4f} (40/1452)")
exact.plot(left, density=stats.beta(10, 1, scale=2))
left.set_title("the true distribution, theta = 2")

x = [0.5075093, 0.9260083, 0.7192473, 0.4491871, 0.7368177]
x += [0.1236382, 0.2380528, 0.6338804, 0.6845930, 0.2594857]
rows = bj.bootstrap(x, "max", n_resamples=99_999, rng=1)
larger = bj.bootstrap(np.random.default_rng(1).random(100), "max", rng=1)
for result in (rows, larger):
    stuck = np.mean(result.replicates == result.estimate)
    print(f"n = {result.n}: {stuck:.1%} of the replicates equal the maximum")
rows.plot(middle)
middle.set_title("resampled rows")

# No resample passes the maximum, which lies below theta, so percentile limits never cover.
options = {"truth": 1, "n_samples": 300, "n_resamples": 999, "rng": 1}
percentile = bj.coverage(stats.uniform(), "max", [10, 100], method="percentile", **options)
print(percentile, end="\n\n")

family = Parametric("uniform", low=0)
repaired = bj.bootstrap(x, "max", scheme=family, rng=1)
under_family = bj.coverage(stats.uniform(), "max", [10, 100], scheme=family, **options)
print(repaired, under_family, sep="\n\n")
repaired.plot(right)
right.set_title("simulated from uniform(0, theta)")
right.figure.savefig("maximum.png")
