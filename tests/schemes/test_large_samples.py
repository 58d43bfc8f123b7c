"""The ways in which large samples are drawn and read, mostly with pieces of a few rows."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import (
    assert_drawn_from,
    assert_follows,
    assert_frequencies,
    assert_mean,
    assert_same_law,
    assert_spread,
    every_resample,
    run,
    skewed,
)

import bootjack as bj
from bootjack.core.ordering import places_by_kind, rising_order
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Demand, Inner
from bootjack.inputs.designs import encode
from bootjack.schemes import (
    Balanced,
    Bayesian,
    Block,
    MOutOfN,
    Parametric,
    Smoothed,
    balanced,
    bayesian,
    frequencies,
    simulated,
    smoothed,
)
from bootjack.statistics import order, pooling, ranks

N = 20_011
RNG = np.random.default_rng(7)
SHAPES = {
    "continuous": RNG.standard_cauchy(N),
    "rounded": RNG.normal(size=N).round(2),
    "three values": RNG.choice([-0.0, 0.0, 1.0, 5.0], N),
    "infinite ends": np.append(RNG.normal(size=N - 4), [np.inf, -np.inf] * 2),
    "sorted": np.sort(RNG.normal(size=N)),
    "nearly equal": np.append(1e9 + 1e-7 * RNG.integers(999, size=N - 1), -1e300),
    "nearly equal at both ends": RNG.choice([0, 1e9], N) + 1e-7 * RNG.integers(999, size=N),
}
DESIGNS = {
    "strata": {"strata": RNG.integers(3, size=N)},
    "clusters": {"cluster": RNG.integers(3000, size=N)},
    "few clusters": {"cluster": RNG.integers(12, size=N)},
    "weights": {"sampling_weights": RNG.exponential(size=N) * (RNG.random(N) < 0.9)},
    "weights in strata": {"strata": np.arange(N) % 7, "sampling_weights": RNG.uniform(1, 3, N)},
    "weights in clusters": {"cluster": np.arange(N) % 999, "sampling_weights": 1 + RNG.random(N)},
    "frequencies": {"frequency_weights": RNG.integers(20, size=N)},
    "blocks": {"scheme": Block(length=9)},
    "Bayesian": {"scheme": Bayesian(), "cluster": np.arange(N) % 4001},
    "m out of n": {"scheme": MOutOfN(40, rate=0.5), "cluster": np.arange(N) % 4001},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_order_of_rows_is_numpys_stable_one(shape):
    assert_array_equal(rising_order(SHAPES[shape]), np.argsort(SHAPES[shape], stable=True))


def test_rows_are_placed_by_kind():
    kinds, wanted = np.array([3, 0, 3, 1, 0]), np.array([4, 3, 2, 1, 0], np.uint32)
    assert [a.tolist() for a in places_by_kind(kinds)] == [[3, 0, 4, 2, 1], [0, 2, 3, 3, 5]]
    assert places_by_kind(kinds, wanted)[0].tolist() == [4, 1, 3, 2, 0]


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("shape", list(SHAPES)[:5])
@pytest.mark.parametrize("reach", [6.0, 0.0], ids=["usual bands", "too narrow"])
def test_pooled_quantiles_are_those_of_sorted_weights(design, shape, reach, monkeypatch):
    def analyse():
        statistics = ["median", "iqr", bj.stats.quantile([0.0, 0.97, 1.0])]
        result = run(SHAPES[shape], statistics, n_resamples=39, **DESIGNS[design])
        estimators = result._analysis.run.estimators
        return result.replicates, np.vstack([e.jackknife(0).values(3, 12) for e in estimators])

    pools = []
    monkeypatch.setattr(pooling, "_REACH", reach)
    monkeypatch.setattr(pooling, "_WIDEST", np.inf)
    monkeypatch.setattr(
        pooling, "SortedValues", lambda *a: pools.append(a) or order.SortedValues(*a)
    )
    pooled = analyse()
    assert pools
    monkeypatch.setattr(order, "FEWEST_ROWS", np.inf)
    for ours, expected in zip(pooled, analyse(), strict=True):
        assert_allclose(ours, expected, rtol=1e-9, atol=1e-9)


def test_quantiles_of_shared_draws_are_numpys():
    table = np.column_stack(list(SHAPES.values())[:3])
    result = run(table, "quantile(0.3)", n_resamples=39)
    expected = [np.quantile(result.resample(k), 0.3, axis=0) for k in range(39)]
    assert_allclose(result.replicates, expected)


@pytest.mark.parametrize("digits", [0, 2, 9])
@pytest.mark.parametrize(
    ("name", "plain"), [("spearman", stats.spearmanr), ("kendall", stats.kendalltau)]
)
def test_rank_correlations_in_blocks(name, plain, digits, monkeypatch):
    monkeypatch.setattr(ranks, "_BLOCK", 64)
    x = skewed(700).round(digits)
    result = run((x, (x + skewed(700, 1)).round(digits)), name, n_resamples=39)
    expected = [plain(*result.resample(k)).statistic for k in range(39)]
    assert_allclose(result.replicates, expected, rtol=1e-12)


def test_huber_solves_its_equation_over_several_pieces():
    result = run(skewed(40_000), "huber", n_resamples=39)
    for k in (0, 13, 38):
        x = result.resample(k)
        scores = (x - result.replicates[k]) / (1.4826 * stats.median_abs_deviation(x))
        assert abs(np.clip(scores, -1.345, 1.345).mean()) < 1e-11


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("demand", [Demand(), Demand(sorted_by=0, quantiles=frozenset([0.5]))])
@pytest.mark.parametrize("outer", range(3))
def test_a_second_level_resamples_its_own_resample(demand, outer):
    x = np.array([2.25, 0.5, 7.0, 3.75, 1.0])
    population = run(x)._analysis.run.populations[0]
    first = population.draw(Stream("first"), 0, 3, demand)
    second = first.nested(Inner(Stream("second"), 9000, 9000 * outer, 9000 * (outer + 1)))
    (median,) = bj.stats.median().bind([population.sample])
    rows, probabilities = every_resample(5)
    exact = np.median(np.repeat(x, first.weights()[outer])[rows], axis=1)
    assert_follows(median.evaluate(second)[0], exact, probabilities)


def test_a_second_level_keeps_the_strata():
    strata = np.arange(40_000) % 2
    population = run(skewed(40_000), strata=strata, n_resamples=39)._analysis.run.populations[0]
    first = population.draw(Stream("first"), 0, 2, Demand())
    counts = first.nested(Inner(Stream("second"), 3, 1, 6)).weights()
    assert_array_equal(counts @ np.eye(2)[strata], 20_000)
    assert not (counts * (first.weights()[[0, 0, 1, 1, 1]] == 0)).any()


def test_dirichlet_weights_in_tiles(monkeypatch):
    monkeypatch.setattr(bayesian, "TILE", 3)
    table = np.column_stack([np.arange(10) == 0, np.arange(10) == 9, np.arange(10) < 4])
    replicates = run(table, scheme=Bayesian(), n_resamples=9999).replicates
    for shares, rows in zip(replicates.T, (1, 1, 4), strict=True):
        assert_drawn_from(shares, stats.beta(rows, 10 - rows).cdf)


def test_frequencies_in_tiles(monkeypatch):
    monkeypatch.setattr(frequencies, "TILE", 4096)
    monkeypatch.setattr(frequencies, "_ROWS", 1000)
    x = np.sort(skewed(5001))
    copies = np.where(np.arange(5001) // 1000 == 2, 3000, 1 + np.arange(5001) % 9)
    replicates, whole = run(x, frequency_weights=copies).replicates, np.repeat(x, copies)
    assert_mean(replicates, whole.mean())
    assert_spread(replicates, whole.var() / whole.size)


@pytest.mark.slow
@pytest.mark.parametrize("size", [3, 500, 1455, 5000])
def test_counts_of_frequencies_are_multinomial(size, monkeypatch):
    monkeypatch.setattr(frequencies, "_ROWS", 4)
    copies = np.array([1.0, 63, 64, 65, 128, 1000, 129, 2, 3])
    sample = SimpleNamespace(n=9, design=SimpleNamespace(copies=copies))
    drawn = frequencies.MultinomialCounts(sample, 0, 50_000, size, None, Stream("copies")).counts
    assert (drawn.sum(axis=1) == size).all()
    for rows in [*([row] for row in range(9)), [0, 3], [1, 4, 8]]:
        law = stats.binom.pmf(range(size + 1), size, copies[rows].sum() / copies.sum())
        counts = drawn[:, rows].sum(axis=1).astype(int)
        assert_frequencies(np.bincount(counts, minlength=size + 1), law)


def test_balanced_counts_in_pieces(monkeypatch):
    listed = run(skewed(101), ["mean", "median"], scheme=Balanced()).replicates
    monkeypatch.setattr(balanced, "TILE", 4)
    assert_allclose(run(skewed(101), ["mean", "median"], scheme=Balanced()).replicates, listed)


@pytest.mark.slow
@pytest.mark.parametrize(
    "scheme", [Smoothed(), Smoothed(adaptive=True), Parametric("gamma"), Parametric("poisson")]
)
@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_values_simulated_in_pieces(scheme, statistic, monkeypatch):
    x = np.sort(np.ceil(skewed(450)))
    whole = run(x, statistic, scheme=scheme, rng=2).replicates
    for module in (simulated, smoothed):
        monkeypatch.setattr(module, "PIECE", 128)
    monkeypatch.setattr(simulated.Simulated, "batch", lambda *_: 1)
    result = run(x, statistic, scheme=scheme, n_resamples=399)
    assert_same_law(result.replicates, whole)
    plain = getattr(np, statistic)
    assert_allclose(result.replicates[:20], [plain(result.resample(k)) for k in range(20)])


def test_failed_simulations_leave_the_others_quantiles_alone():
    def draw(mean, n, rng):
        return rng.normal(mean if rng.random() < 0.5 else np.nan, 1, n)

    scheme = Parametric(fit=np.mean, draw=draw)
    result = run(skewed(900), "quantile(0.999)", scheme=scheme, n_resamples=99)
    assert_allclose(result.replicates, [np.quantile(result.resample(k), 0.999) for k in range(99)])


def test_integer_labels_are_numbered_as_text_labels_are():
    ids = np.random.default_rng(1).integers(-5000, 40_000, 100_001).astype(np.int32)
    (codes, distinct), (expected, names) = encode(ids), encode(ids.astype(str))
    assert_array_equal(codes, expected)
    assert list(map(str, distinct)) == names


def test_standard_errors_of_a_few_rows_out_of_many():
    result = run(skewed(400), scheme=MOutOfN(20, rate=0.5), method="studentized", n_resamples=39)
    run_ = result._analysis.run
    _, errors = run_.estimators[0].error_formula().with_replicates(*run_.draw(0, 39))
    assert_allclose(errors[0], [stats.sem(result.resample(k)) for k in range(39)])


@pytest.mark.parametrize("statistic", ["huber", "spearman"])
def test_the_jackknife_of_many_frequencies_deletes_groups_of_observations(statistic):
    columns = (skewed(900), skewed(900) + skewed(900, 1))[: 1 + (statistic == "spearman")]
    result = run(columns, statistic, frequency_weights=1 + np.arange(900) % 400, method="bca")
    (estimator,) = result._analysis.run.estimators
    assert estimator.jackknife(0).count == 200
    left_out = estimator.jackknife(0).values(0, 200)[0]
    # Each deletion moves the estimate as much as a resample does, over the root of 199.
    scaled = np.sqrt(199) * (left_out - result.estimate)
    assert_same_law(scaled, result.replicates - result.estimate)
