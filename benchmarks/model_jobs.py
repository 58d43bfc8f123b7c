"""Regressions and likelihoods beside loops of refits, batched NumPy and wildboottest.

The eBay jobs read the file that BOOTJACK_EBAY_CSV names. Without it they use simulated auctions of
the same size.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from unittest import mock

import numba
import numpy as np
import pandas as pd
import statsmodels.api as sm
from inputs import poisson
from scipy import optimize, special
from timing import Job, Scaled
from wildboottest import wildboottest

import bootjack as bj

PERCENTILE = {"method": "percentile", "rng": 1}
RESPONSES = {"poisson": "visits", "negative_binomial": "visits", "binomial": "won", "gamma": "cost"}
STATSMODELS = {
    "gaussian": lambda y, x, b: sm.OLS(y, x).fit(),
    "poisson": lambda y, x, b: sm.Poisson(y, x).fit(b, disp=False),
    "binomial": lambda y, x, b: sm.Logit(y, x).fit(b, disp=False),
    "gamma": lambda y, x, b: sm.GLM(y, x, sm.families.Gamma(sm.families.links.Log())).fit(b),
    "negative_binomial": lambda y, x, b: sm.NegativeBinomial(y, x).fit(b, disp=False),
    "huber": lambda y, x, b: sm.RLM(y, x).fit(start_params=b),
    "quantile": lambda y, x, b: sm.QuantReg(y, x).fit(),
}


@dataclass(frozen=True)
class Study:
    """Sorted by its first covariate and rounded, so that there are ties. Built on first use."""

    n: int
    covariates: int = 3
    levels: int = 0
    clusters: int = 0

    def __str__(self) -> str:
        parts = {"covariate": self.covariates, "level": self.levels, "cluster": self.clusters}
        counted = (f", {k:,} {name}{'s' * (k > 1)}" for name, k in parts.items() if k)
        return f"n = {self.n:,}{''.join(counted)}"

    @cached_property
    def frame(self):
        rng, n = np.random.default_rng(self.n), self.n
        x = rng.normal(size=(n, self.covariates)).round(2)
        x[:, 0].sort()
        eta = 0.5 * x.sum(axis=1) / np.sqrt(self.covariates)
        return (
            pd.DataFrame(x)
            .add_prefix("x")
            .assign(
                level=np.char.add(
                    "L", rng.permutation(np.arange(n) % max(self.levels, 1)).astype(str)
                ),
                cluster=rng.integers(max(self.clusters, 1), size=n),
                y=(eta + rng.standard_t(5, n)).round(2),
                visits=rng.poisson(np.exp(1 + eta) * rng.gamma(3, 1 / 3, n)),
                won=1 * (rng.logistic(size=n) < eta),
                cost=np.exp(eta) * rng.gamma(3, size=n),
            )
        )

    @property
    def terms(self):
        return [f"x{k}" for k in range(self.covariates)] + ["level"] * bool(self.levels)

    @cached_property
    def x(self):
        return sm.add_constant(
            pd.get_dummies(self.frame[self.terms], drop_first=True).to_numpy(float)
        )

    def y(self, family="gaussian"):
        return self._responses[RESPONSES.get(family, "y")]

    @cached_property
    def _responses(self):
        return {name: self.frame[name].to_numpy(float) for name in ("y", *RESPONSES.values())}

    def regress(self, family="gaussian", formula=False, **options):
        """From arrays, as the peers start, unless there is a factor."""
        data = self.y(family), self.x
        if formula or self.levels:
            data = f"{RESPONSES.get(family, 'y')} ~ {' + '.join(self.terms)}", self.frame
        cluster = self.frame.cluster.to_numpy() if self.clusters else None
        options = {**PERCENTILE, "cluster": cluster, "n_resamples": self.resamples, **options}
        return bj.regress(*data, family=family, **options)

    @property
    def resamples(self):
        return 9999 if self.n * (self.covariates + self.levels) < 10_000 else 999


TINY, USUAL, HUGE = Study(15, 1), Study(1013), Study(1_000_003)
LONG = Study(200_003)
WIDE, FACTOR = Study(1013, 40), Study(5003, 1, levels=50)


def counts(rng, resamples, n):
    drawn = rng.integers(n, size=(resamples, n), dtype=np.int32)
    drawn += n * np.arange(resamples, dtype=np.int32)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(-1, n).astype(float)


def dirichlet(rng, resamples, n):
    return rng.standard_exponential((resamples, n))


def batched(prepare, resamples, n):
    """`prepare()` gives a function that refits a batch. The size of a batch suits the cache."""

    def run(count):
        rng, refit = np.random.default_rng(1), prepare()
        batches = [refit(rng, min(size, count - k)) for k in range(0, count, size)]
        return np.percentile(np.concatenate(batches), [2.5, 97.5], axis=0)

    size = max(4, 200_000 // n)
    return Scaled(run, resamples)


def products(x):
    j, k = np.tril_indices(x.shape[1])
    return x[:, j] * x[:, k]


def solve(triangles, gradients):
    p = gradients.shape[1]
    places = np.zeros((p, p), int)
    places[np.tril_indices(p)] = np.arange(triangles.shape[1])
    matrices = triangles[:, np.maximum(places, places.T)] + 1e-12 * np.eye(p)
    return np.linalg.solve(matrices, gradients[..., None])[..., 0]


def normal_equations(study, draw=counts):
    x, p = study.x, study.x.shape[1]
    sums = np.column_stack([x * study.y()[:, None], products(x)])
    if study.clusters:
        sums = pd.DataFrame(sums).groupby(study.frame.cluster).sum().to_numpy()

    def refit(rng, resamples):
        totals = draw(rng, resamples, len(sums)) @ sums
        return solve(totals[:, p:], totals[:, :p])

    return refit


def new_errors(study, scheme):
    x, y = study.x, study.y()
    projection = np.linalg.solve(x.T @ x, x.T).T
    fit = y @ projection
    residuals = y - x @ fit
    pulls = projection * residuals[:, None]

    def refit(rng, resamples):
        shape = (resamples, len(y))
        if scheme == "Residual":
            return fit + residuals.take(rng.integers(len(y), size=shape)) @ projection
        if scheme == "Wild":
            return fit + (2.0 * rng.integers(2, size=shape, dtype=bool) - 1.0) @ pulls
        return fit + residuals.std() * (rng.standard_normal(shape) @ projection)

    return refit


def newton(study, family, draw=counts):
    """Three steps from the full fit, for a whole batch of resamples at once."""
    x, y, squares = study.x, study.y(family), products(study.x)

    def steps(b, weights, y, count):
        for _ in range(count):
            mean = special.expit(b @ x.T) if family == "binomial" else np.exp(b @ x.T)
            if family == "gamma":
                bend = y / mean
                score = bend - 1
            else:
                score, bend = y - mean, mean * (1 - mean) if family == "binomial" else mean
            b = b + solve((weights * bend) @ squares, (weights * score) @ x)
        return b

    start = np.log(y.mean()) * np.eye(1, x.shape[1])
    fit = steps(start, 1.0, y, 5)
    if draw is None:
        mean = np.exp(fit @ x.T)
        return lambda rng, size: steps(
            fit, np.ones((size, 1)), rng.poisson(mean, (size, len(y))), 3
        )
    return lambda rng, size: steps(fit, draw(rng, size, len(y)), y, 3)


def loop(refit, data, resamples):
    """Each refit starts from the full fit, which is not timed."""
    full = cache(lambda: refit(*data(), None))

    def run(count):
        rng, (y, x) = np.random.default_rng(1), data()
        for _ in range(count):
            rows = rng.integers(len(y), size=len(y))
            refit(y[rows], x.take(rows, 0), full())

    return Scaled(run, resamples)


def statsmodels(study, family):
    def refit(y, x, start):
        return STATSMODELS[family](y, x, start).params

    return loop(refit, lambda: (study.y(family), study.x), study.resamples)


def job(what, study, peers, floor=5, ours=None, **options):
    name = f"regress, {what}, {study}, B = {study.resamples:,}"
    ours = ours or partial(study.regress, **options)
    return Job(name, 1 if study is TINY else floor, ours, peers)


def numpy(prepare, study, *arguments):
    units = study.clusters or study.n
    return {"NumPy": batched(partial(prepare, study, *arguments), study.resamples, units)}


def least_squares_jobs() -> Iterator[Job]:
    for study in (TINY, USUAL, HUGE, WIDE, FACTOR):
        peers = {"statsmodels": statsmodels(study, "gaussian"), **numpy(normal_equations, study)}
        yield job("least squares", study, peers)
    clustered = Study(200_003, clusters=5003)
    yield job("least squares", clustered, numpy(normal_equations, clustered))
    large = Study(100_000, 20)
    yield job("least squares", large, numpy(normal_equations, large), floor=2)
    peers = numpy(normal_equations, USUAL, dirichlet)
    yield job("least squares, Bayesian", USUAL, peers, scheme=bj.schemes.Bayesian())
    for scheme in ("Residual", "Wild", "Parametric"):
        for study in (TINY, USUAL, LONG):
            peers, chosen = numpy(new_errors, study, scheme), getattr(bj.schemes, scheme)()
            yield job(f"least squares, {scheme}", study, peers, scheme=chosen)


def family_jobs() -> Iterator[Job]:
    more = {
        "poisson": (TINY, LONG),
        "binomial": (WIDE,),
        "huber": (Study(10_007),),
        "quantile": (Study(30_011),),
    }
    for family in list(STATSMODELS)[1:]:
        for study in (USUAL, *more.get(family, ())):
            peers = {"statsmodels": statsmodels(study, family)}
            if family in ("poisson", "binomial", "gamma") and study is not LONG:
                peers |= numpy(newton, study, family)
            yield job(family, study, peers, family=family)
    peers, scheme = numpy(newton, USUAL, "poisson", None), bj.schemes.Parametric()
    yield job("poisson, Parametric", USUAL, peers, family="poisson", scheme=scheme)


def function_jobs() -> Iterator[Job]:
    """Each includes the regression itself."""
    grid = cache(lambda: (USUAL.frame.iloc[::25], USUAL.x[::25]))

    def after(function):
        def prepare(study):
            refit = normal_equations(study)
            return lambda rng, size: function(refit(rng, size))

        return numpy(prepare, USUAL)

    def band():
        return USUAL.regress(formula=True).band(grid()[0])

    def ratio():
        return USUAL.regress().derive(lambda b: b[1] / b[2])

    yield job("band at 41 rows", USUAL, after(lambda b: b @ grid()[1].T), ours=band)
    yield job("derived ratio", USUAL, after(lambda b: b[:, 1] / b[:, 2]), ours=ratio)


@cache
def auctions():
    if path := os.environ.get("BOOTJACK_EBAY_CSV"):
        return pd.read_csv(path)
    rng = np.random.default_rng(0)
    reserve, power = rng.uniform(0, 1.2, 1000), rng.integers(2, size=1000)
    bidders = rng.poisson(np.exp(2.1 - 1.76 * reserve + 0.03 * power))
    return pd.DataFrame({"NBidders": bidders, "ReservePriceFrac": reserve, "PowerSeller": power})


@cache
def auction_arrays():
    data = auctions()
    return data.NBidders.to_numpy(float), sm.add_constant(
        data[["ReservePriceFrac", "PowerSeller"]].values
    )


def likelihood_job(name, data, resamples, floor=5) -> Job:
    def minimize(y, x, start):
        start = np.zeros(x.shape[1]) if start is None else start
        return optimize.minimize(lambda b: -poisson(b, y, x).sum(), start).x

    def ours():
        start = np.zeros(data()[1].shape[1])
        return bj.fit(poisson, data(), start, n_resamples=resamples, **PERCENTILE)

    peer = loop(minimize, data, resamples)
    return Job(f"fit, {name}, B = {resamples}", floor, ours, {"scipy.optimize.minimize": peer})


def likelihood_jobs() -> Iterator[Job]:
    name = "eBay" if os.environ.get("BOOTJACK_EBAY_CSV") else "simulated"

    def glm(y, x, start):
        return sm.GLM(y, x, sm.families.Poisson()).fit(start).params

    def ours():
        formula = "NBidders ~ ReservePriceFrac + PowerSeller"
        return bj.regress(formula, auctions(), family="poisson", n_resamples=9999, **PERCENTILE)

    peers = {"statsmodels": loop(glm, auction_arrays, 9999)}
    yield Job(f"regress, {name} Poisson, B = 9,999", 100, ours, peers)
    yield likelihood_job(f"{name} Poisson", auction_arrays, 999)
    for study, resamples in ((TINY, 999), (Study(1013, 10), 299), (Study(100_003), 99)):
        data = cache(lambda study=study: (study.y("poisson"), study.x))
        yield likelihood_job(f"Poisson, {study}", data, resamples, 1 if study is TINY else 5)


_compiled = {}


def compile_once(parallel):
    """wildboottest compiles its loop anew in every call, which would be nearly all of its time."""
    return lambda function: _compiled.setdefault("loop", numba.njit(parallel=parallel)(function))


def wild_job(study) -> Job:
    def ours():
        return study.regress(formula=True, method="auto", n_resamples=9999).p_value()

    def peer():
        model = sm.OLS.from_formula(f"y ~ {' + '.join(study.terms)}", study.frame)
        cluster = study.frame.cluster.to_numpy()
        with mock.patch.object(wildboottest, "njit", compile_once):
            return wildboottest.wildboottest(model, 9999, cluster, seed=1, show=False)

    return Job(f"regress, wild tests, {study}, B = 9,999", 2, ours, {"wildboottest": peer})


SCRIPT = """
import sys, numpy as np, pandas as pd, statsmodels.formula.api as smf
model = smf.ols("GPA ~ LSAT", pd.read_csv(sys.argv[1]))
rows = np.random.default_rng(1).integers(len(model.endog), size=(9999, len(model.endog)))
x, y = model.exog[rows], model.endog[rows, None]
print(np.percentile(np.linalg.solve(x.mT @ x, x.mT @ y), [2.5, 97.5], axis=0))
"""


def command_job() -> Job:
    law = Path(__file__).parents[1] / "examples" / "data" / "law.csv"

    def python(*words):
        return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)

    ours = python("-m", "bootjack", "regress", law, "GPA ~ LSAT", "--method", "percentile")
    peers = {"pandas and statsmodels": python("-c", SCRIPT, law)}
    return Job("`bootjack regress`, law data, whole process", 1, ours, peers)


def jobs() -> Iterator[Job]:
    yield from least_squares_jobs()
    yield from family_jobs()
    yield from function_jobs()
    yield from likelihood_jobs()
    yield wild_job(Study(1013, clusters=20))
    yield wild_job(Study(10_007, clusters=50))
    yield command_job()
