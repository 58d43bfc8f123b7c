"""Every family's fits, against statsmodels, linear programming and R."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from model_support import EBAY, frame, needs_ebay, real, regress, rows_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special
from support import SIGMAS, codes, limits

import bootjack as bj
from bootjack.models.newton import Batch
from bootjack.models.robust import median_sizes

D = frame()
RESPONSES = {
    "gaussian": "y",
    "poisson": "count",
    "negative_binomial": "count",
    "binomial": "won",
    "gamma": "size",
    "huber": "y",
    "quantile": "y",
}


def glm(family):
    return lambda formula, data: smf.glm(formula, data, family=family).fit(tol=1e-13)


def negative_binomial(formula, data):
    model = smf.negativebinomial(formula, data)
    rough = model.fit(disp=False, maxiter=500)
    return model.fit(rough.params, "newton", disp=False, tol=1e-12)


def huber(formula, data):
    return smf.rlm(formula, data).fit(conv="coefs", tol=1e-12, maxiter=2000)


REAL = {
    "gaussian": ("datasets", "mtcars", "mpg ~ wt * hp", glm(sm.families.Gaussian())),
    "poisson": ("datasets", "warpbreaks", "breaks ~ wool + tension", glm(sm.families.Poisson())),
    "binomial": ("MASS", "birthwt", "low ~ age + lwt + smoke", glm(sm.families.Binomial())),
    "gamma": (
        "datasets",
        "trees",
        "Volume ~ np.log(Girth) + np.log(Height)",
        glm(sm.families.Gamma(sm.families.links.Log())),
    ),
    "negative_binomial": ("MASS", "quine", "Days ~ Eth + Sex + Age", negative_binomial),
    "huber": ("MASS", "Boston", "medv ~ lstat + rm + crim", huber),
}


@pytest.mark.parametrize("family", REAL)
def test_replicates_are_those_of_statsmodels(family):
    package, name, formula, peer = REAL[family]
    data = real(package, name)
    result = regress(formula, data, family=family, scheme=bj.schemes.Ordinary())
    terms, full = list(result.terms), peer(formula, data)
    assert_allclose(result.estimate, full.params[terms], rtol=1e-7, atol=1e-7)
    # For the negative binomial, statsmodels takes the observed information.
    tolerance = 0.1 if family == "negative_binomial" else 1e-5
    assert_allclose(result.model_standard_error, full.bse[terms], rtol=tolerance)
    for k in range(5):
        expected = peer(formula, result.resample(k)).params[terms]
        assert_allclose(result.replicates[k], expected, rtol=0, atol=1e-6)


def least_loss(y, x, p):
    n, columns = x.shape
    costs = np.r_[np.zeros(columns), np.full(n, p), np.full(n, 1 - p)]
    bounds = [(None, None)] * columns + [(0, None)] * (2 * n)
    return optimize.linprog(costs, A_eq=np.c_[x, np.eye(n), -np.eye(n)], b_eq=y, bounds=bounds)


@pytest.mark.slow
@pytest.mark.parametrize("p", [0.1, 0.5, 0.77])
def test_quantile_replicates_solve_the_linear_programme(p):
    result = regress("foodexp ~ income", real("quantreg", "engel"), family="quantile", quantile=p)
    for k in range(8):
        drawn = result.resample(k)
        x = np.c_[np.ones(len(drawn)), drawn.income]
        assert_allclose(result.replicates[k], least_loss(drawn.foodexp, x, p).x[:2], atol=1e-6)


def test_quantile_replicates_reach_the_least_loss_under_ties():
    x = np.random.default_rng(0).integers(4, size=(60, 3)).astype(float)
    result = regress(D["count"].to_numpy(), x, family="quantile", quantile=0.3)
    for k in range(20):
        y, drawn = result.resample(k)
        design = np.c_[np.ones(60), drawn]
        gaps = y - design @ result.replicates[k]
        assert gaps @ (0.3 - (gaps < 0)) == pytest.approx(least_loss(y, design, 0.3).fun, abs=1e-6)


def test_firth_maximises_the_penalised_likelihood():
    x = np.arange(1.0, 11)
    result = regress(x > 5, x, family="binomial", firth=True)
    assert np.isfinite(limits(result)).all()
    for k in range(5):
        y, drawn = result.resample(k)
        design = np.c_[np.ones(10), drawn]
        mean = special.expit(design @ result.replicates[k])
        root = design * np.sqrt(mean * (1 - mean))[:, None]
        leverages = np.diag(root @ np.linalg.pinv(root))
        assert_allclose(design.T @ (y - mean + leverages * (0.5 - mean)), 0, atol=1e-7)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    data = {"x": [0] * 7 + [1] * 5, "y": [0] * 5 + [1] * 7}
    result = regress("y ~ x", data, family="binomial", firth=True)
    assert result.estimate[1] == pytest.approx(np.log(5.5 / 0.5 * 5.5 / 2.5))


@needs_ebay
def test_ebay_agrees_with_r():
    formula, data = "NBidders ~ ReservePriceFrac + PowerSeller", pd.read_csv(EBAY)
    result = regress(formula, data, family="poisson", n_resamples=19999)
    assert_allclose(result.estimate, [2.101934, -1.758081, 0.02626841], atol=1e-6)
    assert_allclose(result.model_standard_error, [0.02804488, 0.059676, 0.03547827], rtol=1e-4)
    errors = np.array([0.0225268, 0.05937728, 0.03218163])
    assert_allclose(result.standard_error, errors, rtol=SIGMAS / np.sqrt(19999))
    expected = [[2.057848, -1.874727, -0.0371535], [2.145952, -1.643103, 0.08903631]]
    noise = 2.67 * errors * np.sqrt(2 / 19999)  # of a normal's 2.5% point, in both runs
    for interval in (limits(result), limits(result.interval("percentile"))):
        assert (np.abs(interval - expected) < SIGMAS * noise).all()


def test_offsets_and_weights():
    peer = smf.glm("count ~ x", D, family=sm.families.Poisson(), offset=np.log(D.t)).fit()
    in_formula = regress("count ~ x + offset(log(t))", D, family="poisson")
    as_array = regress("count ~ x", D, family="poisson", offset=np.log(D.t))
    assert_allclose(in_formula.estimate, peer.params, rtol=1e-7)
    assert_allclose(in_formula.replicates, as_array.replicates, rtol=1e-12)
    weighted = regress("y ~ x", D, weights="t", offset="z")
    assert_allclose(
        weighted.model_standard_error, smf.wls("I(y - z) ~ x", D, weights=D.t).fit().bse
    )
    drawn = D.iloc[rows_of(weighted, D, 3)]
    assert_allclose(
        weighted.replicates[3], smf.wls("I(y - z) ~ x", drawn, weights=drawn.t).fit().params
    )


def test_frequencies_are_repeated_rows():
    counted = regress("y ~ x", D, weights="t", frequency_weights="count")
    repeated = regress("y ~ x", D.loc[D.index.repeat(D["count"])], weights="t")
    assert_array_equal(limits(counted), limits(repeated))


def test_binomial_shares_with_trials():
    data = real("datasets", "esoph").eval("n = ncases + ncontrols")
    result = regress("I(ncases / n) ~ alcgp", data, family="binomial", weights="n")
    peer = smf.glm("ncases + ncontrols ~ alcgp", data, family=sm.families.Binomial()).fit()
    assert_allclose([result.estimate, result.model_standard_error], [peer.params, peer.bse], 1e-5)


def test_dispersions():
    data = real("MASS", "quine")
    result = regress("Days ~ Eth", data, family="negative binomial")
    assert result.dispersion == pytest.approx(negative_binomial("Days ~ Eth", data).params["alpha"])
    assert regress("y ~ x", D).dispersion == pytest.approx(smf.ols("y ~ x", D).fit().scale)
    steady = regress("won ~ x", D, family="negative_binomial")
    assert steady.dispersion == 0
    assert_allclose(steady.estimate, regress("won ~ x", D, family="poisson").estimate, atol=1e-7)


def test_every_form_of_data_gives_the_same_bits():
    expected = regress("y ~ x + g", D).replicates
    for data in (pl.from_pandas(D), pl.from_pandas(D).to_arrow(), D.to_dict("list")):
        assert_array_equal(regress("y ~ x + g", data).replicates, expected)
    matrix = pd.get_dummies(D[["x", "g"]], drop_first=True)
    from_arrays = regress(D.y, matrix)
    assert from_arrays.terms == ("Intercept", "x", "g_b", "g_c")
    assert_allclose(from_arrays.replicates, expected, atol=1e-12)


def test_formulas():
    data = D.assign(g=pd.Categorical(D.g, ["c", "unused", "a", "b"]), **{"a b": D.t})
    terms = regress("y ~ g + poly(z, 2) + log(`a b`):x + C(won)", data).terms
    assert {"g[T.a]", "g[T.b]", "poly(z, 2)[2]", "C(won)[T.1]"} < set(terms)
    assert regress("y ~ .", D[["y", "x", "id"]], cluster="id").terms == ("Intercept", "x")
    labelled = D.assign(won=np.where(D.won, "yes", "no"))
    fits = [regress("won ~ x", each, family="binomial").estimate for each in (D, labelled)]
    assert_array_equal(*fits)


def test_missing_rows_leave_with_their_cluster_labels():
    holed = D.assign(x=D.x.mask(D.index < 3), z=np.nan)
    with pytest.raises(bj.InputError, match="'x' has 3 missing values"):
        regress("y ~ x", holed)
    result = regress("y ~ x", holed, cluster="id", weights="t", nan_policy="omit")
    assert result.n_dropped == 3
    assert_array_equal(limits(result), limits(regress("y ~ x", D[3:], cluster="id", weights="t")))


@pytest.mark.parametrize("family", RESPONSES)
def test_a_year_and_its_square_stay_accurate(family):
    # Its squares are exact. With whole years, some resamples would have several median fits.
    u = np.round(8 * D.x * 2**12) / 2**12
    data = D.assign(u=u, year=u + 2000)
    near, far = (
        regress(
            f"{RESPONSES[family]} ~ {v} + I({v} ** 2)", data, family=family, method="percentile"
        )
        for v in ("u", "year")
    )
    assert_allclose(far.replicates[:, 2], near.replicates[:, 2], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_scale_and_shift_carry_through(unit):
    moved = regress("y ~ x", D.assign(y=D.y * unit, x=D.x + 1e9))
    assert_allclose(limits(moved)[:, 1] / unit, limits(regress("y ~ x", D))[:, 1], rtol=1e-6)


@pytest.mark.parametrize("family", RESPONSES)
def test_workers_change_nothing(family):
    data, formula = frame(1500), f"{RESPONSES[family]} ~ x + z + g"
    one, three = (regress(formula, data, family=family, workers=w, n_resamples=400) for w in (1, 3))
    assert_array_equal(one.replicates, three.replicates)
    assert_array_equal(limits(one), limits(three))


def test_the_result_pickles_and_shows_the_models_errors():
    result = regress("count ~ x + g", D, family="poisson")
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result)
    assert copy.band(D[:2]).equals(result.band(D[:2]))
    assert_array_equal(result.table().model_standard_error, result.model_standard_error)
    assert_array_equal(result.table().p_value, result.p_value())
    assert "poisson regression of count" in repr(result)


def test_a_finding_when_the_models_errors_are_wrong():
    data = real("MASS", "quine")
    assert "model-standard-errors" in codes(regress("Days ~ Eth", data, family="poisson"))
    fitting = regress("Days ~ Eth", data, family="negative_binomial")
    assert "model-standard-errors" not in codes(fitting)


@pytest.mark.parametrize("cluster", [None, np.arange(3001) // 300], ids=["rows", "clusters"])
def test_quantile_refits_from_the_nearest_rows_reach_the_least_loss(cluster):
    """Clusters move the fit so far that the other rows must be brought back."""
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=3001)
    y = x + rng.standard_t(3, x.size) + (0 if cluster is None else cluster)
    result = regress(y, x, family="quantile", quantile=0.7, cluster=cluster)
    for k in np.argsort(np.abs(result.replicates - result.estimate)[:, 0])[[0, 100, -1]]:
        drawn, column = result.resample(k)
        design = np.c_[np.ones(drawn.size), column]
        dual = optimize.linprog(-drawn, A_eq=design.T, b_eq=[0, 0], bounds=(-0.3, 0.7))
        gaps = drawn - design @ result.replicates[k]
        assert gaps @ (0.7 - (gaps < 0)) == pytest.approx(-dual.fun, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "p"), [(1031, 4), (1031, 6), (40_001, 10), (601, 130)])
def test_any_width_of_design(n, p):
    rng = np.random.default_rng(p)
    x = np.c_[np.ones(n), rng.normal(size=(n, p - 1))]
    y = rng.poisson(np.exp(2 + 0.3 * x[:, 1]))
    for family, model in (("gaussian", sm.OLS), ("poisson", sm.Poisson)):
        result = regress(y, x, family=family, n_resamples=39, method="percentile")
        expected = model(*result.resample(38)).fit(disp=False).params
        assert_allclose(result.replicates[38], expected, atol=1e-6)


@pytest.mark.parametrize("n", [90, 700])
def test_a_wide_fit_ends_where_newtons_steps_alone_do(n, monkeypatch):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(n, 17)), np.arange(n) < 8]
    y = np.r_[0, 1, 0, 1, 0, 1, 0, 1, rng.logistic(size=n - 8) < x[8:, 0]]
    options = {"family": "binomial", "scheme": bj.schemes.Ordinary(), "method": "percentile"}
    wide, fewer = regress(y, x, **options), regress(y, x, n_resamples=51, workers=1, **options)
    assert_array_equal(wide.replicates[:51], fewer.replicates)
    monkeypatch.setattr("bootjack.models.regression._WIDE", 100)
    plain = regress(y, x, **options)
    assert 0 < np.isnan(plain.replicates[:, -1]).mean() < 1
    assert_allclose(wide.replicates, plain.replicates, rtol=1e-6, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("large", "small", "failures", "noise"), [(1000, 20, 1, 0), (20_000, 60, 12, 16)]
)
def test_a_fit_far_from_the_samples_is_not_overshot(large, small, failures, noise):
    # A level lies in two clusters, and its rate is a hundred times as high without the large one.
    rng, row = np.random.default_rng(4), np.arange(large + small + 5000)
    x = np.c_[rng.normal(size=(row.size, noise)), row < large + small]
    y = np.r_[np.arange(large) < 3, np.arange(small) >= failures, rng.random(5000) < 0.5]
    cluster = np.where(x[:, -1], -1 - (row < large), row // 5)
    options = {"family": "binomial", "scheme": bj.schemes.Ordinary(), "method": "percentile"}
    result = regress(1.0 * y, x, cluster=cluster, n_resamples=39, **options)
    for k, replicate in enumerate(result.replicates):
        responses, design = result.resample(k)
        if 0 < design[:, -1].sum() < large:
            expected = sm.Logit(responses, sm.add_constant(design)).fit(disp=False).params
            assert_allclose(replicate, expected, atol=1e-6)


@pytest.mark.parametrize("n", [6, 7, 3000])
@pytest.mark.parametrize("guess", [0.0, 0.67, 50.0])
@pytest.mark.parametrize("digits", [0, 8])
def test_hubers_scale_is_the_median_whatever_the_guess(n, guess, digits):
    rng = np.random.default_rng(n)
    y = rng.normal(size=(1, n)).round(digits)
    counts = rng.multinomial(n, np.full(n, 1 / n), 40).astype(np.uint8)
    batch = Batch(np.ones((1, n)), np.zeros(n), y, counts)
    medians = median_sizes(batch, np.full((40, 1), 0.25), np.full(40, guess))
    assert_allclose(medians, [np.median(np.abs(y[0] - 0.25).repeat(own)) for own in counts])
