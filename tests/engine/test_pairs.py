"""Contrasts that are found from what their groups hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bootjack as bj
from bootjack.engine.pairs import Pairs
from bootjack.engine.plan import analyse

Y = np.random.default_rng(0).lognormal(size=90)
GROUP = np.tile(["a", "b", "c"], 30)


def groups(statistic="mean", **options):
    return bj.bootstrap(Y, statistic, by=GROUP, **{"n_resamples": 299, "rng": 1} | options)


@pytest.mark.parametrize("contrast", ["difference", "ratio"])
@pytest.mark.parametrize(
    "options",
    [
        {"n_resamples": None, "level": 0.995},  # the pairs need more resamples than the groups
        {"statistic": "median", "method": "bca"},
        {"statistic": lambda y: np.mean(y**2) / np.mean(y)},
        {"strata": np.repeat([0, 1], 45), "method": "bca"},
        {"scheme": bj.schemes.Balanced()},
    ],
)
def test_pairs_are_as_if_each_were_resampled_afresh(options, contrast, monkeypatch):
    result = groups(**options)
    shared = result.pairwise(contrast)
    monkeypatch.setattr(Pairs, "analyse", staticmethod(analyse))
    afresh = result.pairwise(contrast)
    assert_array_equal(shared.replicates, afresh.replicates)
    assert_allclose([shared.low, shared.high], [afresh.low, afresh.high], rtol=1e-9)
    assert shared.findings == afresh.findings


def test_no_group_is_resampled_or_jackknifed_again():
    calls = []

    def total(y):
        calls.append(1)
        return sum(y.tolist())

    result = groups(bj.stats.custom(total, trace=False), method="bca")
    calls.clear()
    pairs = result.pairwise()
    assert not calls
    assert_array_equal(pairs.replicates[:, 2], result.replicates[:, 1] - result.replicates[:, 2])


def test_more_pairs_are_taken_one_at_a_time():
    many = bj.bootstrap(np.resize(Y, 26 * 7), by=np.tile(np.arange(26), 7), n_resamples=99, rng=1)
    with pytest.raises(bj.InputError, match=r"325 pairs.*simultaneous=False it takes 5,000"):
        many.pairwise()
    assert len(many.pairwise(simultaneous=False).terms) == 325


def test_arms_may_take_different_branches_of_a_function():
    def summary(y):
        return y.mean() if y.max() > 2 else y.std()

    a, b = Y[:40] + 3, np.r_[Y[40:] / Y.max(), 1.9]
    result = bj.compare(a, b, summary, n_resamples=299, rng=1)
    assert result.low < result.estimate == pytest.approx(a.mean() - b.std())
