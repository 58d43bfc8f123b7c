"""`refit` and `validate`, beside a plain loop of the library's fastest fit, and mlxtend."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import Job, Scaled

import bootjack as bj

B, N = 1999, 500
RNG = np.random.default_rng(1)
X = RNG.normal(size=(N, 5))
DESIGN, GROUPS = sm.add_constant(X), np.arange(N) // 20
Y = 0.4 * X.sum(axis=1) + RNG.normal(size=N)
EVENTS, COUNTS = (Y > 0) * 1, RNG.poisson(np.exp(0.2 * X.sum(axis=1)))
LEVELS = Y + RNG.normal(size=25)[GROUPS]


def loop(fit, resamples=B, size=1):
    """It draws runs of `size` rows."""

    def run(count):
        units = np.random.default_rng(1).integers(N // size, size=(count, N // size, 1))
        return [fit(rows.ravel()) for rows in units * size + np.arange(size)]

    return {"a loop": Scaled(run, resamples)}


def refit(model, data=None, resamples=B):
    return partial(bj.refit, model, data, n_resamples=resamples, rng=1)


def of_statsmodels() -> Iterator[Job]:
    def mixed(rows):
        return sm.MixedLM(LEVELS[rows], DESIGN[rows], GROUPS).fit()

    def gee(rows):
        structure = sm.cov_struct.Exchangeable()
        return sm.GEE(LEVELS[rows], DESIGN[rows], GROUPS, cov_struct=structure).fit()

    def glm(y, family, rows):
        return sm.GLM(y[rows], DESIGN[rows], family).fit()

    families = sm.families
    for name, floor, size, resamples, fit in (
        ("OLS", 50, 1, 9999, lambda rows: sm.OLS(Y[rows], DESIGN[rows]).fit()),
        ("Logit", 50, 1, 9999, lambda rows: sm.Logit(EVENTS[rows], DESIGN[rows]).fit(disp=0)),
        ("Poisson GLM", 50, 1, 9999, partial(glm, COUNTS, families.Poisson())),
        ("Probit", 1.7, 1, B, lambda rows: sm.Probit(EVENTS[rows], DESIGN[rows]).fit(disp=0)),
        ("GEE", 1.7, 20, B, gee),
        ("MixedLM", 1.7, 20, B, mixed),
    ):
        ours = refit(fit(np.arange(N)), resamples=resamples)
        yield Job(f"refit, {name}, n = {N}", floor, ours, loop(fit, resamples, size))


def of_lifelines() -> Iterator[Job]:
    from lifelines import CoxPHFitter, WeibullAFTFitter

    frame = pd.DataFrame(X, columns=list("abcde")).assign(t=np.exp(Y), dead=COUNTS > 0)

    def fit(kind, rows):
        return kind().fit(frame.take(rows).reset_index(drop=True), "t", "dead")

    for name, kind in (("Cox", CoxPHFitter), ("Weibull", WeibullAFTFitter)):
        ours = refit(fit(kind, np.arange(N)), frame, 999)
        yield Job(f"refit, {name}, n = {N}", 1.7, ours, loop(partial(fit, kind), 999))


def fitted(model, rows):
    return clone(model).fit(X[rows], EVENTS[rows])


def three_scores(model, rows):
    fit, score = fitted(model, rows), get_scorer("accuracy")
    rest = np.setdiff1d(np.arange(N), rows)
    return [score(fit, X[own], EVENTS[own]) for own in (rows, slice(None), rest)]


def by_mlxtend(model, count):
    from mlxtend.evaluate import bootstrap_point632_score

    return bootstrap_point632_score(model, X, EVENTS, max(count, 2), ".632", random_seed=1)


def of_scikit_learn() -> Iterator[Job]:
    for name, model, resamples in (
        ("logistic pipeline", make_pipeline(StandardScaler(), LogisticRegression()), B),
        ("forest", RandomForestClassifier(30, random_state=1), 999),
    ):
        if name != "forest":
            ours = refit(fitted(model, np.arange(N)), (X, EVENTS))
            yield Job(f"refit, {name}, n = {N}", 1.7, ours, loop(partial(fitted, model)))
        others = loop(partial(three_scores, model), resamples)
        others["mlxtend"] = Scaled(partial(by_mlxtend, model), resamples)
        ours = partial(
            bj.validate, model, X, EVENTS, scoring="accuracy", n_resamples=resamples, rng=1
        )
        yield Job(f"validate, {name}, n = {N}", 1.7, ours, others)


def jobs() -> Iterator[Job]:
    yield from of_statsmodels()
    yield from of_scikit_learn()
    if find_spec("lifelines"):  # it needs pandas 2, so it is in no extra
        yield from of_lifelines()
