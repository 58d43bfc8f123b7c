"""Permutation tests, against SciPy and against enumeration by hand."""

import itertools
import json
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from shell import TRIAL
from sklearn import metrics
from statsmodels.stats.oneway import anova_oneway

import bootjack as bj
from bootjack.core.random.words import Stream
from bootjack.schemes.permutations import Relabelling

RNG = np.random.default_rng(5)
X, Y, Z = RNG.normal(1, 1, 7), RNG.normal(0, 2, 7), RNG.normal(0, 1, 3)
SIDES = ("two-sided", "less", "greater")


def classical(data, statistic="mean", **options):
    return bj.permutation_test(data, statistic, studentize=False, rng=1, **options)


def assert_as_scipy(ours, data, statistic, kind="independent", sides=SIDES):
    assert ours.exact
    theirs = stats.permutation_test(data, statistic, permutation_type=kind, n_resamples=np.inf)
    null, observed = theirs.null_distribution, theirs.statistic
    slack = 1e-12 * max(abs(observed), 1)
    less, greater = np.mean(null <= observed + slack), np.mean(null >= observed - slack)
    assert min(2 * less, 2 * greater, 1) == pytest.approx(theirs.pvalue)
    if sides is None:
        assert ours.p_value() == pytest.approx(greater)
        return
    assert ours.test_statistic == pytest.approx(observed)
    expected = [theirs.pvalue, less, greater]
    if "studentized" in ours.methods_sentence():
        mirrored = np.mean(-null <= observed + slack), np.mean(-null >= observed - slack)
        tails = np.maximum([less, greater], np.add([less, greater], mirrored) / 2)
        expected = [np.mean(np.abs(null) >= abs(observed) - slack), *tails]
    assert_allclose([ours.p_value(alternative=side) for side in SIDES], expected)


def difference(function):
    return lambda x, y, axis: function(x, axis=axis) - function(y, axis=axis)


def midrange(x, axis=0):
    x = np.sort(x, axis=axis)
    return (x.take(0, axis) + x.take(-1, axis)) / 2


def pearson(x, y, axis=0):
    return stats.pearsonr(x, y, axis=axis).statistic


def welch(x, y, axis):
    return stats.ttest_ind(x, y, axis=axis, equal_var=False).statistic


def normal_score(x, y, axis):
    t = stats.ttest_ind(x, y, axis=axis, equal_var=False)
    return np.sign(t.statistic) * np.sqrt((t.df - 0.5) * np.log1p(t.statistic**2 / t.df))


STATISTICS = [
    ("mean", np.mean),
    ("sum", np.sum),
    ("median", np.median),
    ("sd", lambda x, axis: np.std(x, axis, ddof=1)),
    ("max", np.max),
    ("trimmed_mean", lambda x, axis: stats.trim_mean(x, 0.2, axis)),
    (lambda x: (x**2).sum() / len(x), lambda x, axis: np.mean(x**2, axis)),
    (lambda x: midrange(x), midrange),
    (midrange, midrange),
]


@pytest.mark.slow
@pytest.mark.parametrize(("statistic", "reference"), STATISTICS)
def test_exact_p_values_are_scipys(statistic, reference):
    assert_as_scipy(classical((X, Y[:5]), statistic), (X, Y[:5]), difference(reference))
    pairs = classical((X, Y), statistic, paired=True)
    assert_as_scipy(pairs, (X, Y), difference(reference), "samples")


def test_the_default_is_the_permutation_test_of_welchs_t():
    assert_as_scipy(bj.permutation_test((X, Y)), (X, Y), welch)
    assert_as_scipy(test := bj.permutation_test((X, Y[:5])), (X, Y[:5]), normal_score)
    theirs = stats.ttest_ind(X, Y[:5], equal_var=False, alternative="less").pvalue
    assert test.test_statistic == pytest.approx(stats.norm.ppf(theirs), rel=0.005)
    compiled = bj.permutation_test((X, Y[:5]), lambda x, y: x.mean() - y.mean())
    assert_as_scipy(compiled, (X, Y[:5]), welch)


def test_the_default_for_pairs_is_that_of_the_paired_t():
    def t(x, y, axis):
        return stats.ttest_rel(x, y, axis=axis).statistic

    theirs = stats.permutation_test((X, Y), t, permutation_type="samples").pvalue
    long = pd.DataFrame({"y": [*X, *Y[::-1]], "arm": [*"a" * 7, *"b" * 7]})
    long["id"] = [*range(7), *range(7)[::-1]]
    tests = [
        bj.permutation_test((X, Y), paired=True),
        bj.permutation_test(pd.DataFrame({"x": X, "y": Y}), paired=True),
        bj.permutation_test(X - Y, paired=True),
        bj.permutation_test((X, Y), difference(np.mean), paired=True),
        bj.permutation_test((X, Y), lambda x, y: np.mean(x - y), paired=True),
        bj.permutation_test(long, by="arm", cluster="id"),
        bj.permutation_test(long, by="arm", strata="id"),
    ]
    assert_allclose([test.p_value() for test in tests], theirs)
    assert_allclose([test.estimate for test in tests], np.mean(X - Y))


@pytest.mark.parametrize("offset", [0, 1e6, 1e9])
@pytest.mark.parametrize("studentize", [False, True])
def test_rounding_breaks_no_tie(offset, studentize):
    x, y = np.array([1, 2, 3, 3, 7, 4]), np.array([2, 2, 1, 5, 3, 1])
    exact = stats.permutation_test((x, y), difference(np.sum)).pvalue
    test = bj.permutation_test((offset + x / 10, offset + y / 10), studentize=studentize)
    assert test.p_value() == pytest.approx(exact)


@pytest.mark.slow
def test_functions_of_all_samples_are_scipys():
    def gap(x, y, axis=0):
        return np.median(x - y, axis=axis)

    def distance(x, y, axis=0):
        return np.abs(midrange(x, axis) - midrange(y, axis))

    def ratio(*samples, axis=0):
        return stats.f_oneway(*samples, axis=axis).statistic

    assert_as_scipy(classical((X[:6], Y[:6]), welch), (X[:6], Y[:6]), welch)
    assert_as_scipy(classical((X, Y), gap, paired=True), (X, Y), gap, "samples")
    assert_as_scipy(classical((X, Z), distance), (X, Z), distance)
    assert classical((X, Z), distance).findings[0].code == "no-direction"
    assert_as_scipy(bj.permutation_test((X, Z), distance), (X, Z), distance, sides=None)
    three = X[:3], Y[:3], Z
    assert_as_scipy(bj.permutation_test(three, ratio), three, ratio, sides=None)
    assert_as_scipy(classical(three), three, ratio, sides=None)
    with pytest.raises(bj.InputError, match="which rows belong together"):
        bj.permutation_test((X, Y), gap)


def test_three_groups_are_weighted_by_their_precision():
    def scatter(*samples, axis):
        means = np.array([s.mean(axis) for s in samples])
        weights = np.array([s.shape[axis] / s.var(axis, ddof=1) for s in samples])
        return (weights * (means - np.average(means, 0, weights)) ** 2).sum(0)

    three = X[:3], Y[:3], Z
    assert_as_scipy(bj.permutation_test([1e200 * own for own in three]), three, scatter, sides=None)
    assert_as_scipy(bj.permutation_test(three), three, scatter, sides=None)
    unequal = np.split(np.r_[X, 3.0, -X, -3.0], [7, 12])  # pooled, they are not skewed
    theirs = stats.chi2.isf(anova_oneway(unequal, use_var="unequal").pvalue, 2)
    assert bj.permutation_test(unequal, rng=1).test_statistic ** 2 == pytest.approx(theirs)
    with pytest.raises(bj.InputError, match="no direction"):
        bj.permutation_test(three, alternative="less")


@pytest.mark.slow
@pytest.mark.parametrize("few", [8, 0], ids=["as weights", "as values"])
@pytest.mark.parametrize("statistic", ["correlation", pearson, "corr(x, y)", stats.spearmanr])
def test_association_is_scipys(statistic, few, monkeypatch):
    monkeypatch.setattr("bootjack.engine.shuffling._FEW_VALUES", few)
    x, y = X[:6].round(), Y[:6]
    ours = classical(pd.DataFrame({"x": x, "y": y}), statistic)
    if statistic is stats.spearmanr:
        x, y = stats.rankdata(x), stats.rankdata(y)
    assert_as_scipy(ours, (x,), lambda x, axis: pearson(x, y, axis), "pairings")


@pytest.mark.slow
def test_classes_give_the_tests_of_mann_whitney_and_fisher():
    truth, score = np.array([*"nnnnnppppp"]), np.r_[Y[:5], X[:5]]
    theirs = stats.mannwhitneyu(score[5:], score[:5], method="exact").pvalue
    assert classical((truth, score), "auc(p)").p_value() == pytest.approx(theirs)
    assert classical((truth == "p", score), metrics.roc_auc_score).p_value() == pytest.approx(
        theirs
    )
    said = np.array([*"nnnpnppppp"])
    theirs = stats.fisher_exact([[4, 1], [0, 5]], alternative="greater").pvalue
    for statistic in ("accuracy", "kappa"):
        test = bj.permutation_test((truth, said), statistic, alternative="greater")
        assert test.p_value() == pytest.approx(theirs)


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_clusters_within_strata_are_enumerated(statistic):
    frame = pd.DataFrame({"id": RNG.permutation(np.arange(29) % 9), "y": RNG.normal(size=29)})
    frame["site"], frame["arm"] = frame.id < 5, ~frame.id.isin([0, 1, 5])
    sites = itertools.combinations(range(5), 2), itertools.combinations(range(5, 9), 1)
    chosen = (frame.id.isin(a + b) for a, b in itertools.product(*sites))
    null = [frame.y[own].agg(statistic) - frame.y[~own].agg(statistic) for own in chosen]
    test = classical(frame, statistic, by="arm", strata="site", cluster="id")
    assert_allclose(np.sort(test.replicates), np.sort(null))
    assert test.estimate == pytest.approx(null[0])


@pytest.mark.slow
def test_the_forms_of_two_samples_agree():
    padded = pd.DataFrame({"x": X, "z": [*Z, *[np.nan] * 4]})
    long = pd.DataFrame({"y": [*Z, *X], "arm": [*"zzz", *"x" * 7]})
    tests = [
        classical([X, Z]),
        classical({"x": X, "z": Z}),
        classical(padded, paired=False, nan_policy="omit"),
        classical(long, by="arm"),
        classical(long, "mean(y)", by="arm"),
        classical(long, lambda rows: rows.y.mean(), by="arm"),
        classical(long, lambda x, z: x.mean() - z.mean(), by="arm"),
        classical(((X, 0 * X), (Z, 0 * Z)), lambda y, zero: np.mean(y - zero)),
        classical((X, Z), stats.ttest_ind),
    ]
    theirs = stats.permutation_test((X, Z), difference(np.mean)).pvalue
    assert_allclose([test.p_value() for test in tests], theirs)


@pytest.mark.parametrize("name", ["correlation", "spearman", "kendall"])
def test_a_correlation_is_studentized_by_its_products(name):
    x, y = X[:5].round(), Y[:5]
    ranked = (x, y) if name == "correlation" else map(stats.rankdata, (x, y))
    u, v = map(stats.zscore, ranked)

    def t(u):
        r = stats.kendalltau(u, v).statistic if name == "kendall" else np.mean(u * v)
        return np.arctanh(r) * 5 / np.hypot.reduce(u * v) * (1.5 if name == "kendall" else 1)

    assert_as_scipy(bj.permutation_test((1e9 + x, 1e200 * y), name), (u,), t, "pairings")


def test_rare_events_in_a_small_group_are_found():
    a, b = np.arange(200) < 5, np.arange(2000) < 10
    tail = stats.fisher_exact([[5, 195], [10, 1990]], "greater").pvalue
    error = 4 * np.sqrt(tail / 9999)
    for test in (
        bj.permutation_test((a, b), rng=1),
        bj.permutation_test((np.r_[a, b], np.arange(2200) < 200), "correlation", rng=1),
    ):
        assert test.p_value(alternative="greater") == pytest.approx(tail, abs=error)
    # Welch's t, judged by its size alone, gives these amounts p = 0.25.
    amounts = np.random.default_rng(1).uniform(9, 11, 2000)
    test = bj.permutation_test((a * amounts[:200], b * amounts), rng=1)
    assert test.p_value(alternative="greater") < 0.03
    assert test.p_value() < 0.05
    assert "Skewness" in test.methods_sentence()


def test_a_ratio_has_the_p_value_of_its_inverse():
    x, y = np.exp(X), np.exp(Y[:5])

    def t(x, y, axis):
        errors = (stats.sem(own, axis) / own.mean(axis) for own in (x, y))
        return np.log(x.mean(axis) / y.mean(axis)) / np.hypot(*errors)

    ratio, inverse = (
        bj.permutation_test(own, lambda a, b: a.mean() / b.mean()) for own in [(x, y), (y, x)]
    )
    assert ratio.p_value() == pytest.approx(inverse.p_value())
    equal = bj.permutation_test((x, np.exp(Y)), lambda a, b: a.mean() / b.mean())
    assert equal.test_statistic == pytest.approx(t(x, np.exp(Y), 0))


def test_equal_medians_of_tied_values_are_no_evidence():
    a, b = [3] * 9, [2] * 9 + [3] * 21 + [4] * 25
    assert bj.permutation_test((a, b), "median", rng=1).p_value() == 1


@pytest.mark.slow
@pytest.mark.parametrize("statistic", ["mean", "median", "iqr"])
@pytest.mark.parametrize(
    ("labels", "design"),
    [
        ([0, 0, 1, 1, 1, 1, 1, 1], {}),
        ([0, 1, 1, 2, 2], {}),
        ([0, 1, 1, 1, 0, 0, 0, 1], {"strata": np.arange(8) // 4}),
        ([0, 0, 1, 1, 1, 1], {"cluster": np.array([0, 0, 0, 1, 2, 2, 3, 4, 5, 5])}),
    ],
    ids=["two", "three", "strata", "clusters"],
)
@pytest.mark.filterwarnings("ignore::bootjack.BootstrapWarning")
def test_no_more_labellings_than_p_get_that_p(statistic, labels, design):
    """That is what makes a test exact."""
    y = np.array([0, 0, 30, 1, 5, 5, 7, 2, 0, 90.0])
    units, edges = design.get("cluster", np.arange(len(labels))), [0, len(labels)]
    edges = np.array([0, 4, 8] if "strata" in design else edges)
    every = Relabelling(None, np.array(labels), edges, is_exhaustive=True)
    p = np.array(
        [
            bj.permutation_test(
                y[: units.size], statistic, by=own[units], rng=1, **design
            ).p_value()
            for own in every.shuffled(Stream.of(1), 0, every.arrangements(99))
        ]
    )
    assert p.min() < 0.25
    assert ((p[:, None] >= p).mean(axis=1) <= p + 1e-12).all()


def test_missing_values_in_other_groups_do_not_count():
    test = bj.permutation_test([*X, np.nan], by=[*"aaabbbbc"], groups=["b", "a"])
    assert test.p_value() == bj.permutation_test((X[3:], X[:3])).p_value()
    assert "dropped-rows" not in {finding.code for finding in test.findings}


def test_a_long_table_prints_its_strongest_rows():
    rows = np.random.default_rng(1).normal(size=(40, 35))
    rows[:20, 17] += 3
    test = bj.permutation_test((rows[:20], rows[20:]), n_resamples=199, rng=1)
    assert len(test.table()) == 35
    assert str(test).count("difference in") == 8
    assert test.terms[17] in str(test)


def test_frequencies_are_repeated_rows():
    table = pd.DataFrame({"y": [0, 1, 0, 1], "arm": [*"aabb"], "n": [1, 5, 5, 2]})
    test = classical(table, by="arm", frequency_weights="n", alternative="greater")
    assert test.p_value() == pytest.approx(stats.fisher_exact([[5, 1], [2, 5]], "greater").pvalue)


@pytest.mark.parametrize("dealt", [1, 1000], ids=["dealt", "shuffled"])
def test_every_arrangement_is_equally_likely(dealt, monkeypatch):
    monkeypatch.setattr("bootjack.schemes.permutations._DEALT", dealt)
    population = Relabelling(None, np.array([0, 0, 1, 2, 2, 0, 1, 1, 0]), np.array([0, 5, 8, 9]))
    drawn = Counter(map(bytes, population.shuffled(Stream.of(1), 0, 18_000)))
    every = Relabelling(None, population.labels, population.edges, is_exhaustive=True)
    assert population.arrangements(1000) == 90
    assert set(drawn) == set(map(bytes, every.shuffled(Stream.of(1), 0, 90)))
    assert len(drawn) == 90
    assert stats.chisquare(list(drawn.values())).pvalue > 0.001


def test_sampled_permutations_have_the_exact_variance_and_no_p_of_zero():
    x, y = RNG.normal(5, 1, 300), RNG.normal(0, 1, 1100)
    test = bj.permutation_test((x, y), n_resamples=4999, rng=1)
    sd = np.r_[x, y].std(ddof=1) * np.hypot(300**-0.5, 1100**-0.5)
    assert test.replicates.std() == pytest.approx(sd, rel=4 / np.sqrt(2 * 4999))
    assert test.test_statistic == pytest.approx(normal_score(x, y, 0))
    assert (test.p_value(), test.p_value(alternative="greater")) == (1 / 5000, 1 / 5000)


@pytest.mark.slow
@pytest.mark.parametrize("statistic", ["mean", "median", "iqr"])
def test_workers_change_no_bit(statistic):
    data = RNG.normal(size=3001), RNG.normal(size=2000)
    one, three = (
        bj.permutation_test(data, statistic, n_resamples=499, rng=2, workers=w) for w in (1, 3)
    )
    assert_array_equal(one.null_distribution, three.null_distribution)


@pytest.mark.slow
@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_unequal_spreads_keep_the_level(statistic):
    """Each column is a sample of its own."""
    rng, rates = np.random.default_rng(1), np.zeros(2)
    for seed in range(10):
        data = rng.normal(0, 3, (15, 200)), rng.normal(0, 1, (60, 200))
        for k, studentize in enumerate((True, False)[: 1 + (seed == 0)]):
            options = {"n_resamples": 199, "rng": seed, "studentize": studentize}
            rates[k] += np.sum(bj.permutation_test(data, statistic, **options).p_value() <= 0.05)
    assert rates[0] / 2000 == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / 2000))
    assert rates[1] / 200 > 0.12


@pytest.mark.slow
@pytest.mark.parametrize("paired", [False, True])
def test_halves_give_the_standard_error_of_a_called_function(paired):
    rng = np.random.default_rng(3)
    shared, x, y = rng.normal(size=(3, 100))
    x, y = 3 * (shared + x) + 1, shared + y
    called = bj.stats.custom(lambda v, axis: v.mean(axis), trace=False)
    tests = [
        bj.permutation_test((x, y), called, paired=paired, n_resamples=20, rng=k) for k in range(12)
    ]
    error = stats.sem(x - y) if paired else np.hypot(stats.sem(x), stats.sem(y))
    found = np.mean([abs(test.estimate / test.test_statistic) for test in tests])
    assert found == pytest.approx(error, rel=3.5 / np.sqrt(2 * 23 * 12))


@pytest.mark.slow
def test_large_groups_far_apart_keep_their_own_quantiles():
    x, y = np.random.default_rng(1).normal([[9], [0]], 1, (2, 20_000))
    site = np.arange(x.size) % 2
    test = bj.permutation_test((x, y), "median", strata=(site, site), n_resamples=99)
    assert test.estimate == pytest.approx(np.median(x) - np.median(y))
    assert test.test_statistic == pytest.approx(9 / np.sqrt(np.pi / x.size), rel=0.2)


def test_sampling_weights_stay_with_their_rows():
    y, w = np.r_[X, Z], np.arange(1.0, 11)

    def gap(a, b):
        return np.average(y[a], weights=w[a]) - np.average(y[b], weights=w[b])

    test = classical(y, by=np.arange(10) >= 7, sampling_weights=w)
    assert_as_scipy(test, (np.arange(7), np.arange(7, 10)), gap)


def test_a_statistic_that_no_shuffle_changes_is_warned_of():
    with pytest.warns(bj.BootstrapWarning, match="the test is empty"):
        assert bj.permutation_test(([1, 1, 1], [1, 1, 1])).p_value() == 1


def test_step_down_is_westfall_and_youngs():
    rows = RNG.normal(size=(10, 3)) + RNG.normal(size=(10, 1))
    rows[:5] += [3, 1.5, 0]
    test = classical((rows[:5], rows[5:]))
    sums = np.array([rows[[*own]].sum(0) for own in itertools.combinations(range(10), 5)])
    z = np.abs(stats.zscore(sums))
    order = np.argsort(-z[0])
    steps = [np.mean(z[:, order[k:]].max(1) >= z[0, order[k]] - 1e-9) for k in range(3)]
    assert_allclose(test.p_value(step_down=True)[order], np.maximum.accumulate(steps))
    twice = bj.permutation_test(
        (X, Y), ["median", lambda x: np.median(x) + 0 * x.mean()], studentize=False, n_resamples=999
    )
    assert_allclose(*twice.replicates.T)
    assert_allclose(twice.p_value(step_down=True), twice.p_value(), atol=0.1)


def test_unequal_shares_in_strata_are_no_effect():
    site = np.repeat([0, 1], 100)
    arm = np.r_[np.arange(100) < 20, np.arange(100) < 80]
    y = 10 * site + np.random.default_rng(2).normal(size=200)
    test = bj.permutation_test(y, by=arm, strata=site, rng=1)
    assert test.table().expected[0] == pytest.approx(-6, abs=0.3)
    assert test.p_value() > 0.05
    assert bj.permutation_test(y + arm, by=arm, strata=site, rng=1).p_value() < 0.001


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (X, {}, "Say what to compare"),
        (np.c_[X, Y], {}, "whether a row is one subject"),
        ((X, []), {}, "no rows"),
        ((X, [np.nan, 1]), {}, "missing value"),
        ((X, Z), {"paired": True}, "equally many"),
        (X, {"by": [1] * 7}, "two or more"),
        (X, {"by": [*"aaabbbb"], "groups": ["a", "c"]}, "no group 'c'"),
        (X, {"by": [*"aaabbbb"], "paired": True}, "cluster"),
        (X, {"by": [*"aaabbbb"], "strata": [*"aaabbbb"]}, "No label can change"),
        ((X, Y), {"statistic": "correlation", "cluster": [*"aaabbbb"]}, "varies in the cluster"),
        ((X, Y), {"alternative": "up"}, "two-sided"),
        (np.arange(600), {"by": np.arange(600) // 2}, "limit is 256"),
    ],
)
def test_bad_input_is_explained(data, options, words):
    with pytest.raises(bj.InputError, match=words):
        bj.permutation_test(data, **options)


@pytest.mark.slow
@pytest.mark.parametrize("groups", [None, ["low", "placebo"]])
def test_a_saved_test_loads_whole(groups, tmp_path, shell):
    test = bj.permutation_test(
        TRIAL, ["mean", "sd"], columns="after", by="arm", groups=groups, rng=1
    )
    for replicates in (False, True):
        test.save(tmp_path / "test.json", replicates=replicates)
        saved = bj.load(tmp_path / "test.json")
        assert (saved.to_text(), saved.to_csv()) == (test.to_text(), test.to_csv())
        assert saved.methods_sentence() == test.methods_sentence()
        assert_array_equal(saved.p_value(step_down=True), test.p_value(step_down=True))
        plt.close(saved.plot().figure)
    assert_array_equal(saved.null_distribution, test.null_distribution)
    chosen = f" --groups {' '.join(groups).upper()}" if groups else ""
    printed = shell.json(f"permute {TRIAL} --stat mean sd --columns after --by arm{chosen}")
    assert printed == json.loads(test.to_json())


def test_the_command_takes_columns_of_unequal_length(shell):
    printed = shell.column(
        "p_value", "permute - --no-paired --no-studentize", "a,b\n5,1\n6,2\n7,\n"
    )
    assert printed == [pytest.approx(0.2)]
