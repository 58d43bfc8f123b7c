"""Fixed effects and factors of many levels, beside pyfixest and a limit on the time."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyfixest as pf
from timing import Job

import bootjack as bj


def panel(firms, years):
    rng = np.random.default_rng(firms)
    firm, year = np.divmod(np.arange(firms * years), years)
    d = 1.0 * (firm < firms // 2) * (year >= years // 2)
    y = d + rng.normal(size=firms)[firm] + rng.normal(size=firm.size)
    count = rng.poisson(np.exp(1 + 0.2 * y))
    return pd.DataFrame({"firm": firm, "year": year, "d": d, "y": y, "count": count})


def wild_test(data, resamples=9999, cluster="firm"):
    """Given the effects, its test makes a dummy for each firm and takes far longer. So they are
    taken out first, which leaves it a single column."""
    within = data[["y", "d"]]
    for factor in ("firm", "year"):
        within = within - within.groupby(data[factor]).transform("mean")
    fit = pf.feols("y ~ d", within.assign(id=data[cluster]), vcov={"CRV1": "id"})
    return fit.wildboottest(param="d", reps=resamples, seed=1)


def within(seconds):
    return {f"a limit of {seconds} s": partial(time.sleep, seconds)}


def table(formula, data, **options):
    return lambda: str(bj.regress(formula, data, rng=1, **options))


def jobs() -> Iterator[Job]:
    data, name = panel(1000, 10), "1,000 firms by 10 years, both absorbed"
    absorbed = table("y ~ d | firm + year", data, cluster="firm")
    yield Job(f"{name}, wild test", 2, absorbed, {"pyfixest": partial(wild_test, data)})
    yield Job(f"{name}, clustered", 1, absorbed, within(1))
    two_way = table("y ~ d | firm + year", data, cluster=["firm", "year"])
    yield Job(f"{name}, two-way clusters", 1, two_way, within(1))
    for firms in (100, 101):
        dummies = table("y ~ d + C(firm) + C(year)", panel(firms, 10), cluster="firm")
        yield Job(f"{firms} firms by 10 years, as dummies", 1, dummies, within(1))
    data = panel(300, 10)
    yield Job("300 levels of 10 rows", 1, table("y ~ C(firm)", data), within(5))
    counts = table("count ~ C(firm)", data, family="poisson")
    yield Job("300 levels of 10 rows, Poisson", 1, counts, within(5))
