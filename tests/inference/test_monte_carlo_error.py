"""How much answers depend on the seed: as reported, as asked for, and as printed."""

import numpy as np
import pytest
from support import X, codes, limits, run, skewed

import bootjack as bj

DATA = skewed(25)
SEEDS = 100
# An sd over 100 seeds is good to 7%, and a mean of 8 reported errors of 30% each to 11%.
FACTOR = np.exp(3.5 * np.hypot(0.07, 0.11))


def assert_near(reported, spread):
    ratios = np.asarray(reported) / spread
    assert np.all((ratios > 1 / FACTOR) & (ratios < FACTOR)), ratios


@pytest.mark.parametrize(
    "method", ["percentile", "basic", "normal", "bca", "expanded", "studentized", "double"]
)
def test_reported_errors_of_limits_match_the_spread_over_seeds(method):
    results = [run(DATA, method=method, level=0.9, n_inner=49, rng=s) for s in range(SEEDS)]
    reported = np.mean([result.monte_carlo_error for result in results[:8]], axis=0)
    assert_near(reported, np.std([limits(result) for result in results], axis=0, ddof=1))


@pytest.mark.parametrize(
    ("data", "statistic", "method"),
    [
        (DATA**3, "mean", "auto"),  # the floor under standard errors sets the upper limit
        (np.round(DATA), "mean", "percentile"),
        (DATA, "median", "bca"),
    ],
)
def test_reported_errors_hold_for_skewed_and_discrete_replicates(data, statistic, method):
    results = [run(data, statistic, method=method, rng=s) for s in range(SEEDS)]
    reported = np.mean([np.square(result.monte_carlo_error) for result in results[:24]], axis=0)
    assert_near(np.sqrt(reported), np.std([limits(r) for r in results], axis=0, ddof=1))


@pytest.mark.slow
def test_reported_errors_of_simultaneous_limits_match_the_spread_over_seeds():
    columns = np.column_stack([DATA, DATA + np.roll(DATA, 1), np.sqrt(DATA - DATA.min())])
    results = [run(columns, simultaneous=True, level=0.9, rng=seed) for seed in range(SEEDS)]
    reported = np.mean([result.monte_carlo_error for result in results[:8]], axis=0)
    assert_near(reported, np.std([(r.low, r.high) for r in results], axis=0, ddof=1))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["percentile", "bca", "studentized"])
def test_reported_errors_of_p_values_match_the_spread_over_seeds(method):
    null = DATA.mean() + 0.3 * DATA.std()
    results = [run(DATA, method=method, rng=seed) for seed in range(SEEDS)]
    reported = np.mean([result.p_value_error(null) for result in results[:8]])
    assert_near(reported, np.std([result.p_value(null) for result in results], ddof=1))


def test_the_noise_in_the_bias_correction_does_not_cancel_that_of_the_null():
    """Both are shares of the same half of the replicates."""
    data = np.random.default_rng(1).lognormal(size=30)
    results = [run(data, "kurtosis", method="bca", rng=seed) for seed in range(SEEDS)]
    reported = np.mean([result.p_value_error(3.0) for result in results[:8]])
    assert_near(reported, np.std([result.p_value(3.0) for result in results], ddof=1))


def test_limits_that_need_no_resamples_have_no_error():
    assert run(X, method="t").monte_carlo_error == (0.0, 0.0)
    assert run(X, alternative="less").monte_carlo_error[0] == 0.0


def test_a_precision_is_reached():
    precision = 0.025
    results = [run(DATA, n_resamples=None, precision=precision, rng=s) for s in range(12)]
    for result in results:
        assert max(result.monte_carlo_error) <= precision * result.standard_error
    spread = np.std([limits(result) for result in results], axis=0, ddof=1)
    assert (spread < 2 * precision * results[0].standard_error).all()
    assert run(DATA, n_resamples=None, precision=0.2).n_resamples < results[0].n_resamples


def test_a_precision_out_of_reach_is_reported(monkeypatch):
    monkeypatch.setattr("bootjack.engine.plan._MOST_FOR_PRECISION", 5000)
    with pytest.warns(bj.BootstrapWarning, match="less precision"):
        result = run(DATA, n_resamples=None, precision=0.001)
    assert "precision-not-reached" in codes(result)


def printed_numbers(result):
    return repr(result).splitlines()[1].split()[1:6]


@pytest.mark.parametrize("unit", [1e-30, 1e-3, 1.0, 1e4, 1e30])
def test_printed_numbers_are_right_to_within_their_noise(unit):
    result = run(DATA * unit)
    exact = [result.estimate, result.standard_error, result.bias, result.low, result.high]
    errors = np.abs(np.array(printed_numbers(result), float) - exact)
    assert 0 < errors.max() <= max(result.monte_carlo_error)


def test_more_resamples_earn_more_digits():
    few, many = (printed_numbers(run(DATA, n_resamples=b))[3] for b in (199, 199_999))
    assert len(few) < len(many) <= 6
