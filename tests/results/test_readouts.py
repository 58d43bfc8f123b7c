"""Contrasts inside segments, all pairs, ranks and joint tests."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bootjack as bj

QUICK = {"rng": 1, "n_resamples": 999}


def visits(n=360):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"user": np.arange(n) // 2, "y": rng.normal(size=n), "z": rng.normal(size=n)}
    )
    frame["arm"] = np.array(["old", "b", "c"])[frame.user % 3]
    frame["os"] = np.array(["ios", "web"])[frame.user % 2]
    return frame.assign(y=frame.y + 2.0 * (frame.arm == "c") + 5.0 * (frame.os == "web"))


def scores(n=200):
    rng = np.random.default_rng(2)
    values = 3 * rng.normal(size=(n, 1)) + rng.normal(size=(n, 4)) + [0.0, 0.05, 1.0, 2.0]
    return pd.DataFrame(values, columns=list("pqrs"))


VISITS, SCORES = visits(), scores()
METRICS = {"y": "mean(y)", "z": "mean(z)"}


@pytest.fixture(scope="module")
def groups():
    return bj.bootstrap(VISITS, METRICS, by=["arm", "os"], cluster="user", **QUICK)


@pytest.fixture(scope="module")
def models():
    return bj.bootstrap(SCORES, **QUICK)


def test_each_segment_has_its_own_baseline(groups):
    result, means = groups.contrasts("old", within="os"), VISITS.groupby(["os", "arm"]).mean()
    cells = list(product(["ios", "web"], "bc", "yz"))
    assert result.terms == tuple(f"{arm}, {os}: difference in {m}" for os, arm, m in cells)
    expected = [means[m][os, arm] - means[m][os, "old"] for os, arm, m in cells]
    assert result.estimate == pytest.approx(expected)
    alone = groups.contrasts("old", within="os", simultaneous=False)
    # Eight terms that are nearly independent need about 2.7 standard errors in place of 1.96.
    assert np.mean((result.high - result.low) / (alone.high - alone.low)) > 1.25
    by_arm = bj.bootstrap(VISITS, METRICS, by="arm", cluster="user", **QUICK)
    assert str(by_arm.contrasts("old", within="os")) == str(result)


def test_a_segment_without_the_baseline_has_no_result():
    rows = VISITS[(VISITS.arm != "old") | (VISITS.os == "ios")]
    groups = bj.bootstrap(rows, columns="y", by=["arm", "os"], **QUICK)
    with pytest.warns(bj.BootstrapWarning, match="no 'old' in 'web'"):
        result = groups.contrasts("old", within="os")
    assert np.isnan(result.estimate).tolist() == [False, False, True, True]


def test_pairs_of_terms_use_the_rows_that_they_share(models):
    result, pairs = models.pairwise(), list(combinations("pqrs", 2))
    assert result.terms == tuple(f"{a} vs {b}" for a, b in pairs)
    gaps = np.array([SCORES[a] - SCORES[b] for a, b in pairs])
    assert result.estimate == pytest.approx(gaps.mean(axis=1))
    assert result.standard_error == pytest.approx(stats.sem(gaps, axis=1), rel=4 / np.sqrt(2 * 999))


def test_ranks_are_those_that_the_pairs_allow(models):
    ranks = models.ranks()
    assert ranks.terms[:2] == ("mean of s", "mean of r")
    assert (ranks.low.tolist(), ranks.high.tolist()) == ([1, 2, 3, 3], [1, 2, 4, 4])
    lowest = models.ranks(better="lower")
    assert (lowest.low.tolist(), lowest.high.tolist()) == ([1, 1, 3, 4], [2, 2, 3, 4])
    wins = np.bincount(models.replicates.argmin(axis=1), minlength=4) / 999
    assert lowest.share_best == pytest.approx(wins[list(map(models.terms.index, lowest.terms))])


def test_each_metric_and_segment_is_ranked_apart(groups):
    table = groups.ranks(within="os", better={"z": "lower"}).table().set_index("term")
    assert table.loc[["c, ios: y", "c, web: y"], ["low", "high"]].eq(1).all(axis=None)
    lowest = VISITS[VISITS.os == "web"].groupby("arm").z.mean().idxmin()
    assert table["rank"][f"{lowest}, web: z"] == 1
    assert table.share_best.sum() == pytest.approx(4)


def test_equal_terms_share_their_ranks():
    with pytest.warns(bj.BootstrapWarning):
        ranks = bj.bootstrap(SCORES.assign(t=SCORES.s), columns=["s", "t", "p"], **QUICK).ranks()
    assert (ranks.rank.tolist(), ranks.high.tolist()) == ([1, 1, 3], [2, 2, 3])
    assert ranks.share_best.tolist() == [0.5, 0.5, 0.0]


@pytest.mark.filterwarnings("ignore::bootjack.BootstrapWarning")
def test_a_perfect_score_and_a_failed_group():
    right = {"all": np.ones(200), "most": np.arange(200) % 4 > 0, "few": np.arange(200) % 4 == 0}
    assert bj.bootstrap(right, **QUICK).ranks().high.tolist() == [1, 2, 3]
    rows = VISITS.assign(arm=VISITS.arm.where(VISITS.index > 0, "lone"))
    ranks = bj.bootstrap(rows, METRICS, by="arm", **QUICK).ranks(better=["higher", "lower"])
    assert ranks.terms[-1] == "lone"
    np.testing.assert_equal(ranks.rank, [1, 2, 3, 1, 2, 3, np.nan])


def test_groups_that_share_clusters_are_like_columns(models):
    rows = SCORES.reset_index().melt("index")
    groups = bj.bootstrap(rows, columns="value", by="variable", cluster="index", **QUICK)
    long, wide = groups.ranks(better="lower"), models.ranks(better="lower")
    assert long.high.tolist() == wide.high.tolist()
    assert long.share_best == pytest.approx(wide.share_best, abs=4 * np.sqrt(0.5 / 999))
    assert groups.test().degrees == pytest.approx(models.test(null="equal").degrees)


def test_many_ranks_are_as_narrow_as_tukeys():
    rng, count = np.random.default_rng(3), 30
    x = rng.normal(size=(200, count)) + 0.1 * np.arange(count)
    ranks = bj.bootstrap(x.ravel(), by=np.tile(range(count), 200), **QUICK).ranks()
    margin = stats.studentized_range.ppf(0.95, count, np.inf) / np.sqrt(200)
    gaps = ranks.estimate - ranks.estimate[:, None]
    assert (ranks.low >= 1 + (gaps > 1.2 * margin).sum(axis=1)).all()
    assert (ranks.low <= 1 + (gaps > 0.85 * margin).sum(axis=1)).all()


def test_a_test_of_means_is_hotellings():
    x = SCORES.to_numpy() - [0.0, 0.05, 1.0, 2.0]
    (n, q), mean = x.shape, x.mean(axis=0)
    expected = n * mean @ np.linalg.solve(np.cov(x.T), mean) * (n - q) / (q * (n - 1))
    test = bj.bootstrap(SCORES, rng=1).test(null=[0.0, 0.05, 1.0, 2.0])
    assert test.statistic == pytest.approx(expected, rel=4 * np.sqrt(2 / 9999))
    assert test.p_value() == pytest.approx(stats.f.sf(test.statistic, *test.degrees))


def test_redundant_terms_count_once(models):
    pairs, equal = models.pairwise().test(), models.test(null="equal")
    assert pairs.degrees[0] == equal.degrees[0] == 3
    assert pairs.statistic == pytest.approx(equal.statistic, rel=0.01)


@pytest.mark.slow
def test_a_factor_is_tested_by_its_name_whatever_its_reference():
    import statsmodels.formula.api as smf

    many = visits(5400)  # so that no correction for a small sample is left
    fit = smf.ols("z ~ arm * os", many).fit(cov_type="HC3")
    model = bj.regress("z ~ C(arm) * os", many, rng=1)
    for name, expected in fit.wald_test_terms(scalar=True).table.loc[["arm", "arm:os"]].iterrows():
        test = model.test(name)
        assert test.degrees[0] == expected.df_constraint == 2
        assert 2 * test.statistic == pytest.approx(expected.statistic, rel=4 * np.sqrt(2 / 9999))
    first, second = (
        bj.regress(f"z ~ C(arm, contr.treatment('{level}'))", VISITS, **QUICK).test("arm")
        for level in ("old", "c")
    )
    assert first.p_value() == pytest.approx(second.p_value())


@pytest.mark.slow
def test_a_joint_test_allows_for_skew():
    """Hotelling's own test rejects about 12% of these true hypotheses."""
    ours = hotellings = 0
    for seed in range(200):
        x = np.random.default_rng(seed).exponential(size=(40, 3))
        result = bj.bootstrap(x, rng=seed, n_resamples=399, method="percentile", workers=1)
        gaps = x.mean(axis=0) - 1
        statistic = 40 * gaps @ np.linalg.solve(np.cov(x.T), gaps) * 37 / (3 * 39)
        hotellings += stats.f.sf(statistic, 3, 37) < 0.05
        ours += result.test(null=1).p_value() < 0.05
    assert ours <= min(20, 0.75 * hotellings)


@pytest.mark.slow
def test_true_hypotheses_are_rarely_rejected():
    """Of 200 samples, more than 20 errors would be 3.2 standard errors above 5%."""
    labels, errors = np.repeat([0, 1, 2], [10, 15, 30]), np.zeros(2)
    for seed in range(200):
        x = np.random.default_rng(seed).normal(size=labels.size) / (1 + labels)
        groups = bj.bootstrap(x, by=labels, rng=seed, n_resamples=399, workers=1)
        ranks = groups.ranks()
        errors += groups.test().p_value() < 0.05, (ranks.high - ranks.low < 2).any()
    assert (errors >= 2).all()
    assert (errors <= 20).all()


@pytest.mark.slow
@pytest.mark.parametrize("question", ["pairwise", "ranks", "test"])
def test_answers_are_saved_whole(question, groups, models, tmp_path):
    for result in (getattr(groups, question)(within="os"), getattr(models, question)()):
        result.save(tmp_path / "answer.json")
        loaded = bj.load(tmp_path / "answer.json")
        assert type(loaded) is type(result)
        assert loaded.to_json() == result.to_json()
        assert loaded.to_latex() == result.to_latex()
    assert "<img" in loaded.to_html()


def test_saved_replicates_answer_too(models, tmp_path):
    models.save(tmp_path / "models.json", replicates=True)
    loaded = bj.load(tmp_path / "models.json")
    assert loaded.ranks().high.tolist() == models.ranks().high.tolist()
    assert loaded.pairwise().estimate == pytest.approx(models.pairwise().estimate)
    statistic = models.test(null="equal").statistic
    assert loaded.test(null="equal").statistic == pytest.approx(statistic, rel=0.1)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda g: g.contrasts("old"), "give `within`"),
        (lambda g: g.contrasts("old", within=["arm", "os"]), "must leave a column"),
        (lambda g: g.pairwise(terms=0), "0 pairs"),
        (lambda g: g.ranks(better="up"), "'higher' or 'lower'"),
        (lambda g: g.test("w"), "no term or factor 'w'"),
        (lambda g: bj.bootstrap(SCORES.p, **QUICK).ranks(), "too few terms"),
        (lambda g: bj.bootstrap(SCORES.p, ["mean", "max"], **QUICK).test(), "do not show"),
        (lambda g: bj.bootstrap(SCORES[:4], **QUICK).test(), "too few rows or clusters"),
        (lambda g: bj.bootstrap(np.tile(SCORES, 7), **QUICK).pairwise(), "378 pairs"),
    ],
)
@pytest.mark.filterwarnings("ignore::bootjack.BootstrapWarning")
def test_questions_without_an_answer_are_refused(ask, message, groups):
    with pytest.raises(bj.InputError, match=message):
        ask(groups)


def test_a_loss_ranks_the_lowest_first():
    losses = {name: f"rmse(p, {name})" for name in "sqr"}
    result = bj.bootstrap(scores(), losses, **QUICK)
    assert result.ranks().terms == ("q", "r", "s")
    assert result.ranks(better="higher").terms == ("s", "r", "q")


def test_identical_terms_cannot_be_tested_for_equality():
    result = bj.bootstrap({"a": scores().p, "b": scores().p}, **QUICK)
    with pytest.raises(bj.InputError, match="do not vary"):
        result.test(null="equal")


def test_contrasts_are_ranked_for_each_metric():
    groups = bj.bootstrap(visits(), columns=["y", "z"], by="arm", **QUICK)
    assert groups.contrasts("old").ranks().rank.tolist() == [1, 2, 1, 2]


def test_a_colon_in_a_label_does_not_start_a_metric():
    frame = visits().replace({"arm": {"b": "drug: low", "c": "drug: high"}})
    contrasts = bj.bootstrap(frame, columns="y", by="arm", **QUICK).contrasts("old")
    ranks = contrasts.ranks()
    assert (ranks.terms, ranks.rank.tolist()) == (("drug: high", "drug: low"), [1, 2])
    assert len(contrasts.plot().figure.axes) == 1
    groups = bj.bootstrap(frame, ["mean", "sd"], columns="y", by="arm", **QUICK)
    assert groups.test("sd").degrees[0] == 2
    assert groups.contrasts("old").ranks().rank.tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize(("clusters", "is_said"), [(6, True), (40, False)])
def test_a_joint_test_of_few_clusters_says_that_it_has_little_power(clusters, is_said):
    test = bj.bootstrap(scores(), cluster=np.arange(200) % clusters, **QUICK).test()
    assert (test.degrees[1] < 4) == is_said
    assert ("little-power" in {finding.code for finding in test.findings}) == is_said


def test_an_interaction_that_is_left_out_is_pointed_out():
    model = bj.regress("y ~ arm * os", visits(), **QUICK)
    asked = "arm", ["arm", "arm:os"], "arm:os"
    said = ["untested-interaction" in {f.code for f in model.test(t).findings} for t in asked]
    assert said == [True, False, False]


@pytest.mark.parametrize(
    "design",
    [{}, {"cluster": "user"}, {"sampling_weights": "w"}, {"scheme": bj.schemes.Bayesian()}],
    ids=str,
)
def test_metrics_that_share_a_pass_have_the_replicates_of_each_alone(design):
    frame = visits(12_000).assign(w=lambda f: 1 + f.user % 3, minus=lambda f: -f.z)
    metrics = ["mean(y)", "sum(z) / sum(w)", "corr(y, z)", "mean(minus)", "rmse(y, z)"]
    options = {"rng": 1, "n_resamples": 99, "method": "percentile"} | design
    alone = [bj.bootstrap(frame, metric, **options).replicates for metric in metrics]
    together = bj.bootstrap(frame, metrics, **options).replicates
    np.testing.assert_allclose(together, np.column_stack(alone), rtol=1e-9, atol=1e-13)


def saved(result, folder):
    result.save(folder / "result.json", replicates=True)
    return bj.load(folder / "result.json")


@pytest.mark.parametrize(("metrics", "ranks"), [("mean", [1, 2]), (["mean", "sd"], [1, 2, 1, 2])])
def test_a_loaded_contrast_knows_its_labels(metrics, ranks, tmp_path):
    frame = visits().replace({"arm": {"b": "drug: low", "c": "drug: high"}})
    live = bj.bootstrap(frame, metrics, columns="y", by="arm", **QUICK).contrasts("old")
    loaded = saved(live, tmp_path)
    assert (loaded.ranks().terms, loaded.ranks().rank.tolist()) == (live.ranks().terms, ranks)
    panel = loaded.plot().figure.axes[0]
    assert [label.get_text() for label in panel.get_yticklabels()] == ["drug: high", "drug: low"]


def test_a_group_is_chosen_by_its_whole_label(tmp_path):
    frame = visits().replace({"arm": {"b": "drug", "c": "drug: high"}})
    frame = frame.rename(columns={"os": "os, kind"})
    live = bj.bootstrap(frame, METRICS, by=["arm", "os, kind"], **QUICK)
    for result in (live, saved(live, tmp_path)):
        ranks = result.ranks(["drug", "old"], within="os, kind")
        assert {term.partition(",")[0] for term in ranks.terms} == {"drug", "old"}
        assert ranks.rank.tolist() == [1, 2] * 4
        assert len(result.plot(term="drug: high").get_yticklabels()) == 4


def test_a_loss_stays_one_in_a_file_and_in_a_contrast(tmp_path):
    losses = bj.bootstrap(scores(), {name: f"rmse(p, {name})" for name in "sqr"}, **QUICK)
    assert saved(losses, tmp_path).ranks().terms == ("q", "r", "s")
    frame = visits().assign(z=lambda f: f.y + f.z * f.arm.map({"old": 2, "b": 1, "c": 3}))
    groups = bj.bootstrap(frame, "rmse(y, z)", by="arm", **QUICK)
    assert saved(groups, tmp_path).ranks().terms == ("b", "old", "c")
    assert groups.contrasts("old").ranks().terms == ("b", "c")
