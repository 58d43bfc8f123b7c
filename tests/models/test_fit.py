"""Maximum likelihood for users' models, against closed forms and `regress`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from model_support import EBAY, frame, needs_ebay, real, regress
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import SIGMAS, cut, limits

import bootjack as bj
from bootjack.schemes import Bayesian, Block, Ordinary, Parametric, Residual

D = frame(80)
Y, COUNTS, X = D.y.to_numpy(), D["count"].to_numpy(), np.c_[np.ones(80), D.x, D.z]
NORMAL = {"start": {"mean": 0, "sd": 1}, "bounds": {"sd": (0, None)}}


def fit(function, data, start, **options):
    return bj.fit(function, data, start, **{"n_resamples": 99, "rng": 1, **options})


def poisson(b, y, x):
    return y * (x @ b) - np.exp(x @ b)


def poisson_scores(b, y, x):
    return x * (y - np.exp(x @ b))[:, None]


def logistic(b, y, x):
    return y * (x @ b) - np.logaddexp(0, x @ b)


def normal(params, y):
    return -np.log(params["sd"]) - 0.5 * ((y - params["mean"]) / params["sd"]) ** 2


def resamples(result):
    return np.array([result.resample(k) for k in range(result.n_resamples)])


@pytest.mark.parametrize(
    ("function", "gradient"),
    [
        (poisson, None),
        (poisson, poisson_scores),
        (lambda *a: poisson(*a).sum(), None),
        (lambda *a: poisson(*a).sum(), lambda *a: poisson_scores(*a).sum(axis=0)),
        (poisson, lambda *a: poisson_scores(*a).sum(axis=0)),
    ],
)
def test_every_refit_converges_to_the_regressions(function, gradient):
    options = {"method": "bca", "n_resamples": 99}
    result = fit(function, (COUNTS, X), np.zeros(3), gradient=gradient, **options)
    expected = regress(COUNTS, X, family="poisson", **options)
    assert_allclose(result.estimate, expected.estimate, atol=1e-7)
    assert_allclose(result.model_standard_error, expected.model_standard_error, rtol=1e-4)
    assert_allclose(result.replicates, expected.replicates, atol=5e-6)
    assert_allclose(limits(result), limits(expected), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": D.id, "method": "studentized"},
        {"sampling_weights": D.t, "strata": D.g, "method": "percentile"},
        {"scheme": Bayesian(), "method": "percentile"},
        {"scheme": Block(length=4), "method": "percentile"},
    ],
    ids=["clusters", "survey", "Bayesian", "blocks"],
)
def test_designs_and_schemes_are_those_of_a_regression(options):
    expected = regress(COUNTS, X, family="poisson", n_resamples=99, **options)
    assert_allclose(limits(fit(poisson, (COUNTS, X), [0, 0, 0], **options)), limits(expected), 1e-3)


@needs_ebay
def test_ebay():
    data = pd.read_csv(EBAY)
    x = np.c_[np.ones(1000), data.ReservePriceFrac, data.PowerSeller]
    result = fit(poisson, (data.NBidders, x), [0, 0, 0], n_resamples=1999, method="percentile")
    assert_allclose(result.estimate, [2.101934, -1.758081, 0.02626841], atol=1e-6)
    errors = np.array([0.0225268, 0.05937728, 0.03218163])
    assert_allclose(result.standard_error, errors, rtol=SIGMAS * np.sqrt(0.55 / 1999))
    expected = [[2.057848, -1.874727, -0.0371535], [2.145952, -1.643103, 0.08903631]]
    assert (np.abs(limits(result) - expected) < SIGMAS * 2.67 * errors * np.sqrt(1.1 / 1999)).all()
    rate = fit(lambda p, y: stats.poisson.logpmf(y, p[0]), data, 1.0, columns="NBidders")
    assert rate.estimate == pytest.approx(3.635, abs=1e-6)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1e6, 1e4), (0, 1e-6), (2000, 1)])
def test_named_parameters_from_a_far_start(shift, unit):
    result = fit(normal, shift + unit * Y, **NORMAL)
    drawn = resamples(result)
    assert result.terms == ("mean", "sd")
    assert_allclose(result.replicates, np.c_[drawn.mean(1), drawn.std(1)], rtol=0, atol=1e-5 * unit)


def test_each_replicate_has_its_own_sandwich():
    result = fit(normal, Y, **NORMAL, method="studentized")
    drawn = resamples(result)
    pivots = (drawn.mean(1) - Y.mean()) / drawn.std(1)
    assert_allclose(limits(result)[:, 0], Y.mean() - cut(pivots, [0.975, 0.025]) * Y.std(), 1e-4)


def test_a_year_and_its_square():
    year = 2000 + np.round(8 * D.x)
    x = np.c_[np.ones(80), year, year**2]
    expected = regress(COUNTS, x, family="poisson", n_resamples=99)
    gaps = fit(poisson, (COUNTS, x), [0, 0, 0]).replicates - expected.replicates
    assert (np.abs(gaps) < 1e-3 * expected.standard_error).all()


@pytest.mark.parametrize("mean", [0.05, -0.05])
def test_bounds_hold_and_are_never_crossed(mean):
    def strict(params, y):
        assert params.min() >= 0
        return normal(params, y)

    result = fit(strict, Y - Y.mean() + mean, {"mean": 1, "sd": 1}, bounds=[(0, None)] * 2)
    drawn = resamples(result)
    means = np.maximum(drawn.mean(1), 0)
    sds = np.sqrt(np.square(drawn - means[:, None]).mean(1))
    assert_allclose(result.replicates, np.c_[means, sds], atol=2e-4)
    assert result.low[0] == 0


@pytest.mark.slow
def test_a_simulator_makes_it_parametric():
    def simulate(params, y, rng):
        return rng.normal(*params, y.size)

    result = fit(normal, Y[:10], **NORMAL, simulate=simulate, n_resamples=1999)
    assert result.scheme == "the fitted model"
    exact = stats.ttest_1samp(Y[:10], 0).confidence_interval()
    assert_allclose(limits(result)[:, 0], exact, atol=SIGMAS * 0.09 * stats.sem(Y[:10]))
    nested = fit(normal, Y, **NORMAL, simulate=simulate, method="double", n_resamples=39, n_inner=9)
    assert (nested.low < nested.high).all()


def test_corners_and_edges():
    laplace = fit(lambda p, y: -np.abs(y - p[0]), Y[:31], 0)
    assert_allclose(laplace.replicates, np.median(resamples(laplace), axis=1), atol=1e-5)
    uniform = fit(lambda p, y: np.where(y <= p[0], -np.log(p[0]), -np.inf), D.t, 5)
    assert uniform.estimate == pytest.approx(D.t.max(), abs=1e-5)
    assert uniform.high == np.inf


@pytest.mark.slow
def test_failures_count_against_the_undetermined_parameter():
    x, y = np.c_[X[:, :2], np.arange(80) < 3], np.r_[0, 1, 1, D.won[3:]]
    result = fit(logistic, (y, x), [0, 0, 0], scheme=Ordinary(), method="percentile")
    expected = regress(y, x, family="binomial", scheme=Ordinary(), n_resamples=99)
    assert_allclose(result.replicates, expected.replicates, atol=1e-4)
    assert_array_equal(result.failures(), expected.failures())
    assert np.isfinite(fit(logistic, (y, x), [0, 0, 0]).high).all()


def test_frames_changed_arguments_workers_and_pickles():
    def careless(params, y, x):
        y -= params[0] * x
        return -0.5 * y**2

    one, two = (fit(careless, D, [0], columns=["y", "x"], workers=w) for w in (1, 2))
    assert one.estimate == pytest.approx(D.x @ D.y / (D.x @ D.x))
    assert_array_equal(one.replicates, two.replicates)
    assert_array_equal(D.y, frame(80).y)
    assert pickle.loads(pickle.dumps(one)).interval("bca") == one.interval("bca")
    assert_allclose(one.derive(lambda b: special.expit(b[0])).high, special.expit(one.high), 1e-4)


@pytest.mark.parametrize(
    ("function", "data", "start", "options", "message"),
    [
        (normal, Y, {"mean": 0, "sd": 1, "idle": 0}, {}, "do not determine 'idle':"),
        (lambda *a: -normal(*a), Y, {"mean": 0, "sd": 1}, {}, "negative log-likelihood"),
        (logistic, (D.x > 0, X), [0, 0, 0], {}, "do not determine"),
        (poisson, (COUNTS, X[:, [0, 1, 1]]), [0, 0, 0], {}, r"'params\[1\]' and 'params\[2\]'"),
        (normal, Y, {"mean": 0, "sd": -1}, {}, "nan at `start`"),
        (normal, Y, {"mean": 0, "sd": 1}, {"bounds": {"sd": (2, 3)}}, "'sd' starts at 1"),
        (normal, Y, {"mean": 0, "sd": 1}, {"bounds": {"s": (0, 3)}}, "names 's'"),
        (normal, Y, {"mean": 0, "sd": 1}, {"bounds": [(0, 1)]}, "a pair"),
        (normal, Y, {"mean": 0, "s": 1}, {}, "raised KeyError"),
        (normal, Y, "guess", {}, "a finite number for each"),
        ("normal", Y, [0], {}, "Pass a function"),
        (lambda p, y: y[1:] * p[0], Y, [0], {}, r"shape \(79,\)"),
        (poisson, (COUNTS, X), [0] * 3, {"gradient": lambda *a: -poisson_scores(*a)}, "slope"),
        (poisson, (COUNTS, X), [0] * 3, {"scheme": Parametric()}, "needs `simulate`"),
        (poisson, (COUNTS, X), [0] * 3, {"scheme": Residual()}, "no residuals"),
        (poisson, (COUNTS, X), [0] * 3, {"simulate": lambda *a: [1, 2]}, "returned the shapes"),
        (lambda *a: poisson(*a).sum(), (COUNTS, X), [0] * 3, {"scheme": Bayesian()}, "each row"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_refusals(function, data, start, options, message):
    with pytest.raises(bj.InputError, match=message):
        fit(function, data, start, **options)


def line(b, y, x):
    return -0.5 * (y - b[0] - b[1] * x) ** 2


@pytest.mark.parametrize("term", [lambda x: x - x.mean(), lambda x: np.roll(x, 1), lambda _: Y**2])
@pytest.mark.parametrize("options", [{}, {"scheme": Block(length=5)}, {"sampling_weights": D.t}])
def test_rows_that_need_other_rows_keep_them(term, options):
    result = fit(lambda b, y, x: line(b, y, term(x)), (Y, X[:, 1]), [0, 0], **options)
    expected = regress(Y, term(X[:, 1]), n_resamples=99, **options)
    assert_allclose(result.replicates, expected.replicates, atol=1e-5)


@pytest.mark.parametrize("ids", [D.id, "firm " + D.id.astype(str)])
def test_each_copy_of_a_cluster_is_a_group_of_its_own(ids):
    def of_totals(b, y, firm):
        return -0.5 * np.square(pd.Series(y).groupby(firm).sum() - b[0]).sum()

    result = fit(of_totals, pd.DataFrame({"y": Y, "firm": ids}), [0], cluster="firm")
    means = bj.bootstrap(Y, cluster=ids.to_numpy(), scheme=Ordinary(), n_resamples=99, rng=1)
    assert_allclose(result.replicates, 8 * means.replicates, atol=1e-4)


def test_a_cluster_id_that_is_a_covariate_keeps_its_values():
    result = fit(lambda b, y, x: line(b, y, x).sum(), (Y, D.id), [0, 0], cluster=D.id)
    expected = regress("y ~ id", D, cluster="id", scheme=Ordinary(), n_resamples=99)
    assert_allclose(result.replicates, expected.replicates, atol=1e-4)


def test_columns_and_parameters_go_by_name():
    assert_allclose(fit(line, D, [0, 0]).estimate, np.polyfit(D.x, D.y, 1)[::-1], atol=1e-6)
    result = fit(lambda p, y: stats.norm.logpdf(y, **p), D, {"scale": 1, "loc": 0})
    assert_allclose(result.estimate, [Y.std(), Y.mean()], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gradient": lambda p: p}, r"`gradient` takes \(p\), but is called with \(params, col"),
        ({"simulate": lambda p, rng: p}, r"`simulate` takes \(p, rng\)"),
        ({"simulate": lambda p, y, rng: rng.norm()}, "raised AttributeError at the parameters"),
    ],
)
def test_functions_that_cannot_be_called(options, message):
    with pytest.raises(bj.InputError, match=message):
        fit(normal, Y, **NORMAL, **options)


def test_rounding_error_is_no_maximum():
    def mixture(p, y):
        first, second = (np.exp(-0.5 * ((y - m) / s) ** 2) / s for m, s in (p[1:3], p[3:]))
        return np.log(p[0] * first + (1 - p[0]) * second)

    with pytest.raises(bj.InputError, match=r"No maximum was found|do not determine"):
        fit(mixture, real("datasets", "faithful").waiting, [0.5, 70, 10, 70, 10])


def test_design_columns_are_passed_only_if_asked_for():
    result = fit(lambda b, v, w: line(b, v, w), D[["y", "id", "x"]], [0, 0], cluster="id")
    assert_allclose(result.estimate, np.polyfit(D.x, D.y, 1)[::-1], atol=1e-6)


def test_an_error_in_a_resample_keeps_its_columns_and_its_cause():
    def picky(params, y):
        if np.unique(y).size < y.size:
            raise KeyError("repeated")
        return -np.square(y - params[0]).sum()

    with pytest.raises(
        bj.StatisticError, match=r"picky raised KeyError.*\n.*attribute.$"
    ) as caught:
        fit(picky, Y, [0])
    assert isinstance(caught.value.__cause__, KeyError)
    assert set(caught.value.resample[0]) < set(Y)


def test_without_room_for_each_rows_hessian(monkeypatch):
    data = frame(600)
    arrays = data["count"].to_numpy(), np.c_[np.ones(600), data.x]
    usual = fit(poisson, arrays, np.zeros(2), method="bca")
    monkeypatch.setattr("bootjack.models.likelihood._MOST_CELLS", 0)
    lean = fit(poisson, arrays, np.zeros(2), method="bca")
    assert_allclose(limits(lean), limits(usual), atol=1e-4)


@pytest.mark.slow
def test_without_that_room_an_absent_level_is_still_noticed(monkeypatch):
    monkeypatch.setattr("bootjack.models.likelihood._MOST_CELLS", 0)
    x = np.c_[X[:, :2], np.arange(80) < 2]
    options = {"scheme": Ordinary(), "method": "percentile", "n_resamples": 39}
    result = fit(lambda b, y, x: -0.5 * (y - x @ b) ** 2, (Y, x), [0, 0, 0], **options)
    expected = regress(Y, x, **options).replicates
    assert np.isnan(expected).any()
    assert_allclose(result.replicates, expected, atol=1e-4)


def test_a_large_resample_reaches_the_function_whole():
    def by_level(b, y, level):
        return -0.5 * (y - b[np.unique(level, return_inverse=True)[1]]) ** 2

    # Every resample has the rare level, but many a stretch of its rows does not.
    level = np.where(np.arange(40_960) % 2001 == 1000, 1, 2 * (np.arange(40_960) % 100 == 7))
    y = 5 * level + np.random.default_rng(0).normal(size=level.size)
    result = fit(by_level, (y, level), np.zeros(3), method="percentile", n_resamples=39)
    drawn = map(result.resample, range(39))
    means = [np.bincount(levels, values) / np.bincount(levels) for values, levels in drawn]
    assert_allclose(result.replicates, means, atol=1e-4)
