"""The ordinary bootstrap beside SciPy, arch and tsbootstrap, each on its best settings."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import tsbootstrap
from arch.bootstrap import IIDBootstrap
from scipy import stats
from timing import Job

import bootjack as bj

LAW = Path(__file__).parents[1] / "examples" / "data" / "law.csv"

PEER_SCRIPT = """
import sys, pandas, scipy.stats
d = pandas.read_csv(sys.argv[1])
r = lambda x, y, axis: scipy.stats.pearsonr(x, y, axis=axis).statistic
print(scipy.stats.bootstrap((d.LSAT, d.GPA), r, paired=True, rng=1).confidence_interval)
"""


def column(n, seed=0):
    return np.random.default_rng([n, seed]).lognormal(size=n)


def ours(data, statistic, resamples, method="percentile", **options):
    return partial(
        bj.bootstrap, data, statistic, n_resamples=resamples, method=method, rng=1, **options
    )


def scipy(columns, statistic, resamples, method="percentile"):
    return lambda: stats.bootstrap(
        columns,
        statistic,
        paired=len(columns) > 1,
        n_resamples=resamples,
        method=method,
        batch=max(1, 100_000 // len(columns[0])),
        rng=np.random.default_rng(1),
    )


def arch(x, statistic, resamples):
    return lambda: IIDBootstrap(x, seed=1).conf_int(statistic, resamples, method="percentile")


def compiled(x, statistic, resamples, method=None):
    return partial(
        tsbootstrap.bootstrap_reduce,
        x,
        method=method or tsbootstrap.IID(),
        statistic=statistic,
        n_bootstraps=resamples,
        random_state=1,
        backend="compiled",
    )


def pearson(x, y, axis):
    return stats.pearsonr(x, y, axis=axis).statistic


def trimmed(x, axis):
    return stats.trim_mean(x, 0.2, axis=axis)


def batched_mean(x, axis):
    return x.mean(axis)


def plain_mean(x):
    return x.mean()


def jobs() -> Iterator[Job]:
    for n, b, floor in ((20, 9999, 1), (1000, 9999, 4), (100_000, 999, 5), (10**7, 99, 10)):
        x = column(n)
        peers = {"tsbootstrap": compiled(x, "mean", b)}
        if n <= 100_000:
            peers |= {"SciPy": scipy((x,), np.mean, b), "arch": arch(x, np.mean, b)}
        yield Job(f"mean, n = {n:,}, B = {b:,}", floor, ours(x, "mean", b), peers)
    for n, b, floor in ((1000, 9999, 50), (100_000, 999, 200)):
        x = column(n)
        peers = {
            "SciPy": scipy((x,), np.median, b),
            "tsbootstrap": compiled(x, ("quantile", 0.5), b),
        }
        yield Job(f"median, n = {n:,}, B = {b:,}", floor, ours(x, "median", b), peers)

    x, b = column(1000), 9999
    y = x + column(1000, seed=1)
    peers = {"SciPy": scipy((x,), trimmed, b)}
    yield Job("trimmed mean, n = 1,000", 20, ours(x, "trimmed_mean", b), peers)
    peers = {"SciPy": scipy((x, y), pearson, b)}
    for kind, data in (
        ("arrays", (x, y)),
        ("pandas", pd.DataFrame({"x": x, "y": y})),
        ("polars", pl.DataFrame({"x": x, "y": y})),
    ):
        yield Job(f"correlation, n = 1,000, {kind}", 20, ours(data, "correlation", b), peers)
    peers = {"tsbootstrap": compiled(x, "std", b), "SciPy": scipy((x,), np.std, b)}
    yield Job("sd, n = 1,000", 5, ours(x, "sd", b), peers)
    yield Job(
        "kurtosis, n = 1,000", 5, ours(x, "kurtosis", b), {"SciPy": scipy((x,), stats.kurtosis, b)}
    )
    yield Job("max, n = 1,000", 5, ours(x, "max", b), {"SciPy": scipy((x,), np.max, b)})
    peers = {"SciPy": lambda: stats.bootstrap((x,), np.mean, rng=np.random.default_rng(1))}
    yield Job("mean, n = 1,000, each library's defaults", 5, partial(bj.bootstrap, x, rng=1), peers)
    peers = {"SciPy": scipy((x,), batched_mean, b)}
    yield Job("function with `axis`, n = 1,000", 2, ours(x, batched_mean, b), peers)
    peers = {"arch": arch(x, plain_mean, b), "SciPy": scipy((x,), plain_mean, b)}
    yield Job("function without `axis`, n = 1,000", 2, ours(x, plain_mean, b), peers)

    x = column(20_000)
    peers = {"SciPy": scipy((x,), np.mean, 999, "BCa")}
    yield Job("mean, BCa, n = 20,000, B = 999", 50, ours(x, "mean", 999, "bca"), peers)
    x = column(10**7)
    peers = {"our percentile": ours(x, "mean", 999)}
    yield Job("mean, BCa, n = 10,000,000, B = 999", 1 / 1.5, ours(x, "mean", 999, "bca"), peers)

    run = partial(subprocess.run, check=True, capture_output=True)
    command = [sys.executable, "-m", "bootjack", "ci", LAW, "--stat", "correlation", "--seed", "1"]
    peers = {"pandas and SciPy": partial(run, [sys.executable, "-c", PEER_SCRIPT, LAW])}
    yield Job("`bootjack ci`, law data, whole process", 1, partial(run, command), peers)
