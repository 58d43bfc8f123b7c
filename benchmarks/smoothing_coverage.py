"""Coverage and median length of small-sample intervals for a centre, with and without smoothing.

python benchmarks/smoothing_coverage.py [calibrated | schemes | bandwidths] ...

Each interval is judged against its own statistic's value in the population. A length is given as
a multiple of the median length of Student's t.
"""

import sys
import warnings
from functools import cache, partial

import numpy as np
from populations import Contaminated, huber
from scipy import stats

import bootjack as bj
from bootjack.schemes import Smoothed

POPULATIONS = {
    "normal": stats.norm(),
    "Laplace": stats.laplace(),
    "t(3)": stats.t(3),
    "contaminated": Contaminated()(),
    "exponential": stats.expon(),
}
SIZES, SAMPLES = (10, 15, 20), 1000


@cache
def truth(name, statistic, k=1.345):
    if name != "exponential":
        return 0.0
    population = POPULATIONS[name]
    return {"mean": 1.0, "median": population.median(), "huber": huber(population, k)}[statistic]


def study(name, n, statistic, **options):
    run = partial(bj.coverage, n_samples=SAMPLES, n_resamples=1999, rng=n, workers=1)
    return run(POPULATIONS[name], statistic, n, truth=truth(name, statistic), **options)


@cache
def students_length(name, n):
    """From many samples, since with outliers the median length is hard to pin down."""
    sds = bj.simulate(POPULATIONS[name], "sd", n, n_samples=100_000, rng=1).replicates
    return 2 * stats.t.ppf(0.975, n - 1) * np.median(sds) / np.sqrt(n)


def cell(coverage, length, name, n):
    return f"{100 * coverage:.1f} ({length / students_length(name, n):.2f})"


def schemes(name, n, student):
    studies = [study(name, n, s, scheme=[None, Smoothed()]) for s in ("mean", "median", "huber")]
    return [cell(*pair, name, n) for s in studies for pair in zip(s.coverage, s.width, strict=True)]


def bandwidths(name, n, student):
    rules = [Smoothed(), Smoothed(bandwidth="normal"), Smoothed(bandwidth="normal", shrink=False)]
    found = study(name, n, "median", scheme=rules, method="percentile")
    return [cell(*pair, name, n) for pair in zip(found.coverage, found.width, strict=True)]


def calibrated(name, n, student):
    covered, lengths = [], []
    for k in range(SAMPLES):
        found = bj.calibrate(student.sample(k, n), rng=k, workers=1)
        covered.append(found.result.low <= truth(name, "huber", found.k) <= found.result.high)
        lengths.append(found.result.high - found.result.low)
    return [cell(np.mean(covered), np.median(lengths), name, n)]


TABLES = {
    "schemes": (
        schemes,
        [f"{s}{way}" for s in ("mean", "median", "Huber") for way in ("", ", smoothed")],
    ),
    "calibrated": (calibrated, ["calibrated"]),
    "bandwidths": (bandwidths, ["silverman", "normal", "normal, not shrunk"]),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for title in sys.argv[1:] or TABLES:
        measure, heading = TABLES[title]
        print(
            f"\n| population | n | Student's t | {' | '.join(heading)} |\n"
            + "|---" * (len(heading) + 3)
            + "|"
        )
        for name in POPULATIONS:
            for n in SIZES:
                student = study(name, n, "mean", method="t")
                cells = " | ".join(measure(name, n, student))
                print(f"| {name} | {n} | {100 * student.coverage:.1f} | {cells} |", flush=True)
