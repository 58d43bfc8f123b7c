"""Regressions and likelihoods beside refit loops, and the wild cluster test beside wildboottest.

The eBay jobs read the file that BOOTJACK_EBAY_CSV names. Without it they use simulated auctions of
the same size.
"""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize
from timing import Job
from wildboottest.wildboottest import wildboottest

import bootjack as bj

FORMULA = "NBidders ~ ReservePriceFrac + PowerSeller"
PERCENTILE = {"method": "percentile", "rng": 1}


def auctions():
    if path := os.environ.get("BOOTJACK_EBAY_CSV"):
        return "eBay", pd.read_csv(path)
    rng = np.random.default_rng(0)
    reserve, power = rng.uniform(0, 1.2, 1000), rng.integers(2, size=1000)
    bidders = rng.poisson(np.exp(2.1 - 1.76 * reserve + 0.03 * power))
    columns = {"NBidders": bidders, "ReservePriceFrac": reserve, "PowerSeller": power}
    return "simulated", pd.DataFrame(columns)


def loop(refit, y, x, resamples):
    def run():
        rng = np.random.default_rng(1)
        draws = (rng.integers(len(y), size=len(y)) for _ in range(resamples))
        return np.percentile([refit(y[rows], x.take(rows, 0)) for rows in draws], [2.5, 97.5], 0)

    return run


def poisson(b, y, x):
    eta = x @ b
    return y * eta - np.exp(eta)


def auction_jobs() -> Iterator[Job]:
    name, data = auctions()
    y = data.NBidders.to_numpy(float)
    x = np.column_stack([np.ones(len(y)), data.ReservePriceFrac, data.PowerSeller])
    start = sm.GLM(y, x, sm.families.Poisson()).fit().params

    def glm(y, x):
        return sm.GLM(y, x, sm.families.Poisson()).fit(start_params=start).params

    def minimize(y, x):
        return optimize.minimize(lambda b: -poisson(b, y, x).sum(), start).x

    yield Job(
        f"regress, {name} Poisson, B = 9,999",
        100,
        partial(bj.regress, FORMULA, data, family="poisson", n_resamples=9999, **PERCENTILE),
        {"statsmodels": loop(glm, y, x, 9999)},
    )
    yield Job(
        f"fit, {name} Poisson, B = 999",
        5,
        partial(bj.fit, poisson, (y, x), np.zeros(3), n_resamples=999, **PERCENTILE),
        {"scipy.optimize.minimize": loop(minimize, y, x, 999)},
    )
    log = sm.families.links.Log()
    others = {
        "binomial": (y > 3, lambda y, x: sm.Logit(y, x).fit(disp=False)),
        "gamma": (y + 0.5, lambda y, x: sm.GLM(y, x, sm.families.Gamma(log)).fit()),
        "negative_binomial": (y * y, lambda y, x: sm.NegativeBinomial(y, x).fit(disp=False)),
        "huber": (y, lambda y, x: sm.RLM(y, x).fit()),
        "quantile": (y, lambda y, x: sm.QuantReg(y, x).fit()),
    }
    for family, (response, peer) in others.items():
        yield Job(
            f"regress, {name} {family}, B = 199",
            5,
            partial(bj.regress, response, x, family=family, n_resamples=199, **PERCENTILE),
            {"statsmodels": loop(lambda y, x, f=peer: f(y, x).params, 1.0 * response, x, 199)},
        )


def large_job() -> Job:
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(100_000), rng.normal(size=(100_000, 20))])
    y = x.sum(axis=1) + rng.normal(size=len(x))

    def weighted():
        for _ in range(999):
            counts = np.bincount(rng.integers(len(y), size=len(y)), minlength=len(y))
            rows = np.flatnonzero(counts)
            root = np.sqrt(counts[rows])
            scaled = x.take(rows, 0)
            scaled *= root[:, None]
            np.linalg.solve(scaled.T @ scaled, (root * y[rows]) @ scaled)

    return Job(
        "regress, n = 100,000, 20 covariates, B = 999",
        2,
        partial(bj.regress, y, x, n_resamples=999, **PERCENTILE),
        {
            "NumPy on rows": loop(lambda y, x: np.linalg.solve(x.T @ x, y @ x), y, x, 999),
            "NumPy on counts": weighted,
        },
    )


def wild_job(n, clusters) -> Job:
    """Nearly all of wildboottest's time goes on compiling its loop, anew in every call."""
    rng = np.random.default_rng(0)
    cluster = np.arange(n) % clusters
    data = pd.DataFrame(rng.normal(size=(n, 4)) + rng.normal(size=(clusters, 4))[cluster])
    data.columns = ["y", "a", "b", "c"]

    def ours():
        options = {"cluster": cluster, "scheme": bj.schemes.Wild(), "n_resamples": 9999, "rng": 1}
        return bj.regress("y ~ a + b + c", data, **options).p_value()

    def peer():
        model = sm.OLS.from_formula("y ~ a + b + c", data)
        return wildboottest(model, B=9999, cluster=cluster, seed=1, show=False)

    name = f"regress, wild tests, n = {n:,}, {clusters} clusters, B = 9,999"
    return Job(name, 2, ours, {"wildboottest": peer})


def jobs() -> Iterator[Job]:
    yield from auction_jobs()
    yield large_job()
    yield wild_job(1000, 20)
    yield wild_job(10_000, 50)
