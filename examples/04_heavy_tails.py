"""A location measured 50 times with heavy-tailed, symmetric errors: the trimmed mean against t."""

import numpy as np
from scipy import stats

import bootjack as bj

errors = stats.t(2, loc=10)
x = errors.rvs(50, random_state=1)

trimmed = bj.bootstrap(x, "trimmed_mean(0.2)", method="basic", rng=1)
student = bj.bootstrap(x, "mean", method="t", rng=1)
print(trimmed, student, sep="\n\n", end="\n\n")

# The basic interval is [t - c2, t - c1], where c1 and c2 are quantiles of the estimator's own
# error. Quantiles of the observations would give an interval many times too wide.
c1, c2 = np.quantile(trimmed.replicates - trimmed.estimate, [0.025, 0.975], method="weibull")
by_hand = trimmed.estimate - c2, trimmed.estimate - c1
print(f"by hand: {by_hand[0]:.2f} to {by_hand[1]:.2f}", end="\n\n")

options = {"truth": 10, "n_samples": 500, "n_resamples": 999, "rng": 1}
of_trimmed = bj.coverage(errors, "trimmed_mean(0.2)", 50, method="basic", **options)
of_student = bj.coverage(errors, "mean", 50, method="t", **options)
print(of_trimmed, of_student, sep="\n\n")

trimmed.plot().figure.savefig("heavy_tails.png")
