"""A centre from 15 values with outliers: Student's t against plain, smoothed and calibrated."""

import numpy as np

import bootjack as bj
from bootjack.schemes import Smoothed


def contaminated(n, rng):
    return rng.normal(size=n) * np.where(rng.random(n) < 0.1, 10, 1)


options = {"truth": 0, "n_samples": 200, "n_resamples": 999, "rng": 1}
student = bj.coverage(contaminated, "mean", 15, method="t", **options)
robust = bj.coverage(contaminated, ["median", "huber"], 15, scheme=[None, Smoothed()], **options)
print(student, robust, sep="\n\n", end="\n\n")

calibration = bj.calibrate(student.sample(0, 15), rng=1)
print(calibration)
np.ravel(calibration.plot())[0].figure.savefig("calibration.png")
