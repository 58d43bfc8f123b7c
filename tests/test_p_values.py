"""P-values, which must never disagree with their intervals."""

import numpy as np
import pytest
from scipy import stats
from support import RESAMPLED_METHODS, TIED, X, Y, run, skewed

import bootjack as bj

DATA = skewed(25)
CASES = [
    *((DATA, "mean", method) for method in [*RESAMPLED_METHODS, "t", "auto", "none"]),
    *((TIED, "median", method) for method in ("auto", "percentile", "bca")),
    (DATA, "sd", "chi-square"),
    (DATA, "sd", "guarded"),
    ((X, Y), "correlation", "symmetric"),
    (DATA > 3, "mean", "binomial"),
    (DATA, "median", "order-statistic"),
    (DATA, "max", "boundary"),
]


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(("data", "statistic", "method"), CASES)
def test_a_null_is_rejected_exactly_when_the_interval_excludes_it(
    data, statistic, method, alternative
):
    result = run(data, statistic, method=method, alternative=alternative)
    for level in (0.6, 0.95):
        low, high = result.interval(level=level)
        near = [end + s * 1e-3 * result.standard_error for end in (low, high) for s in (-1, 1)]
        for null in filter(np.isfinite, [*near, result.estimate, -50.0, 50.0]):
            assert (result.p_value(null) <= 1 - level) == (not low <= null <= high)


def test_simultaneous_p_values_agree_with_simultaneous_intervals():
    result = run(skewed((30, 3)), simultaneous=True, n_resamples=4999)
    step = 0.02 * result.standard_error
    assert (result.p_value(result.high + step) <= 0.05).all()
    assert (result.p_value(result.high - step) > 0.05).all()
    assert (result.p_value(result.high, simultaneous=False) < 0.03).all()


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_students_p_value_is_scipys(alternative):
    expected = stats.ttest_1samp(X, 3.0, alternative=alternative).pvalue
    assert run(X).p_value(3.0, method="t", alternative=alternative) == pytest.approx(expected)


def test_the_binomial_p_value_is_scipys():
    expected = stats.binomtest(15, 20, 0.4, alternative="greater").pvalue
    result = run(np.arange(20) < 15, method="binomial", alternative="greater")
    assert result.p_value(0.4) == pytest.approx(expected)


def test_the_percentile_p_value_is_twice_the_share_beyond_the_null():
    result = run(DATA)
    null = np.sort(result.replicates)[39]
    assert result.p_value(null) == pytest.approx(2 * 40 / 1000)
    assert result.p_value(-100) == pytest.approx(2 / 1000)


@pytest.mark.parametrize("method", ["auto", *RESAMPLED_METHODS])
@pytest.mark.parametrize("unit", [1.0, 0.1])
def test_an_estimate_that_equals_the_null_amid_ties_has_a_p_value_near_one(method, unit):
    assert run(TIED * unit, method=method, n_resamples=3999).p_value(3 * unit) > 0.9


@pytest.mark.parametrize("null", [np.nan, np.inf, [1.0, 2.0], "zero"])
def test_unusable_nulls_are_refused(null):
    with pytest.raises(bj.InputError, match="one finite number"):
        run(X).p_value(null)
