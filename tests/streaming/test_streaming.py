"""Streamed results against those in memory, and against theory."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from partitioned import EVEN, FRAME, SEEDED, UNEVEN, N, assert_agree, both, write
from references import REFERENCES, declared_columns
from scipy import stats
from support import RARE, SIGMAS

import bootjack as bj
from bootjack.core.random.words import Stream
from bootjack.inputs.files import source
from bootjack.statistics.catalog import resolve
from bootjack.statistics.sums import SumStatistic
from bootjack.streaming import draws, passes, quantiles, reduction, survey

pytestmark = pytest.mark.usefixtures("streaming")

SUMS = [name for name in REFERENCES if isinstance(resolve(name)[0], SumStatistic)]


@pytest.fixture(scope="module", params=[EVEN, UNEVEN], ids=["even", "uneven"])
def folder(request, tmp_path_factory):
    return write(FRAME, tmp_path_factory.mktemp("data"), request.param)


@pytest.mark.slow
@pytest.mark.parametrize("name", SUMS)
def test_every_sum_based_statistic(folder, name):
    declared = declared_columns(name)
    choices = (["y", "x"], ["x"], ["truth", "guess"])[2 * bool(declared.classes) :]
    columns = next(
        c for c in choices if not declared.accepts or declared.accepts(FRAME[c]).all(axis=None)
    )
    assert_agree(*both(folder, name, columns=columns))


def test_the_split_is_the_exact_multinomial(tmp_path, monkeypatch):
    monkeypatch.setattr(reduction, "SMALL", 0)
    monkeypatch.setattr("bootjack.inputs.files.source.MOST_LOADED", 0)
    path = write(pd.DataFrame({"x": 5.0 ** np.arange(4)}), tmp_path, [1, 0, 2, 1])
    sums = bj.bootstrap(path, "sum", method="percentile", n_resamples=20_000, rng=1).replicates
    seen, times = np.unique(np.rint(sums).astype(int), return_counts=True)
    counts = seen[:, None] // 5 ** np.arange(4) % 5  # the digits of a sum are its counts
    assert len(seen) == 35
    expected = 20_000 * stats.multinomial.pmf(counts, 4, [0.25] * 4)
    assert stats.chisquare(times, expected).pvalue > RARE


def test_slices_of_many_partitions_share_the_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "SLICE_VALUES", 0)
    path = write(FRAME, tmp_path, [3900] * 5 + [210] * 50)
    error = bj.bootstrap(path, columns="x", n_resamples=4999, rng=1).standard_error
    assert_allclose(error, FRAME.x.std(ddof=0) / N**0.5, SIGMAS / (2 * 4999) ** 0.5)


def test_studentized_limits_now_or_later(folder):
    streamed, loaded = both(folder, "ratio", columns=["y", "x"], method="studentized")
    assert_agree(streamed, loaded)
    later = bj.bootstrap(folder, "ratio", columns=["y", "x"], **SEEDED).interval("studentized")
    assert_allclose(tuple(later), (streamed.low, streamed.high), 1e-12)
    assert_allclose(tuple(streamed.interval("t")), tuple(loaded.interval("t")), 1e-10)


def test_a_large_offset_costs_no_digits(tmp_path):
    frame = FRAME[["x"]] + 1e9
    assert_agree(*both(write(frame, tmp_path), "sd", frame))


@pytest.mark.slow
def test_groups_and_their_contrasts(folder):
    streamed, loaded = both(folder, ["mean", "sd"], columns="y", by="arm")
    assert_agree(streamed, loaded)
    assert_agree(*(r.contrasts("a", simultaneous=False) for r in (streamed, loaded)))
    # Over the step that one row makes, a streamed jackknife takes a lift to be straight.
    lifts = (r.contrasts("a", "lift", simultaneous=False) for r in (streamed, loaded))
    base = bj.bootstrap(FRAME.y[FRAME.arm == "a"], ["mean", "sd"], method="none", n_resamples=2)
    assert_agree(*lifts, bending=abs(base.influence() / base.estimate).max() / (base.n - 1))


@pytest.mark.parametrize("by", [None, "arm"])
def test_clusters_that_span_partitions_get_the_same_draws(folder, by):
    streamed, loaded = both(folder, ["mean", "variance"], columns="y", cluster="user", by=by)
    assert streamed.methods == loaded.methods
    assert_allclose(streamed.replicates, loaded.replicates, 1e-10)
    assert_allclose([streamed.low, streamed.high], [loaded.low, loaded.high], 1e-9)


@pytest.mark.parametrize("digits", [0, 2, 12])
def test_quantiles_are_exact(tmp_path, monkeypatch, digits):
    monkeypatch.setattr(quantiles, "KEPT", 0)  # so that brackets are narrowed several times
    monkeypatch.setattr(quantiles, "FEWEST_KEPT", 0)
    frame = FRAME[["x"]].round(digits)
    statistics = ["quantile(0.001, 0.5, 0.9)", "min", "max", "iqr"]
    streamed, loaded = both(write(frame, tmp_path, UNEVEN), statistics, frame)
    assert_allclose(streamed.estimate[:5], np.quantile(frame.x, [0.001, 0.5, 0.9, 0, 1]), 1e-14)
    assert_array_equal(streamed.replicates, loaded.replicates)
    assert streamed.methods == loaded.methods
    assert_allclose([streamed.low, streamed.high], [loaded.low, loaded.high], 1e-9)


def test_quantiles_of_groups(folder):
    streamed, loaded = both(folder, "median", columns="y", by="arm")
    assert_array_equal([streamed.low, streamed.high], [loaded.low, loaded.high])
    assert streamed.p_value(0.0)[0] < 1e-15
    assert_agree(*(result.contrasts("a", simultaneous=False) for result in (streamed, loaded)))


@pytest.mark.slow
@pytest.mark.parametrize("contrast", ["difference", "ratio"])
@pytest.mark.parametrize(
    ("statistic", "column"), [("mean", "x"), ("median", "x"), ("mean", "truth")]
)
def test_comparisons(folder, tmp_path, statistic, column, contrast):
    other = FRAME[:20_000]
    options = {"columns": column, "contrast": contrast, **SEEDED}
    loaded = bj.compare(FRAME, other, statistic, **options)
    for b in (write(other, tmp_path, [15_000, 5000]), other):
        assert_agree(bj.compare(folder, b, statistic, **options), loaded)


def test_workers_change_no_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "_WAITING", 0)  # so that the workers decide the tasks
    path = write(FRAME, tmp_path, [1200] * 25)
    one, three = (bj.bootstrap(path, "sd", columns="x", workers=k, **SEEDED) for k in (1, 3))
    assert_array_equal(one.replicates, three.replicates)
    assert (one.low, one.high) == (three.low, three.high)


def test_missing_values(tmp_path):
    frame = FRAME.assign(
        y=FRAME.y.mask(FRAME.index % 7000 == 6999), arm=FRAME.arm.mask(FRAME.x > 9)
    )
    path = write(frame, tmp_path)
    with pytest.raises(bj.InputError, match=r"part-01\.parquet: Column 'y' .* row 2000"):
        bj.bootstrap(path, columns="y")
    for by in (None, "arm"):
        streamed, loaded = both(path, frame=frame, columns="y", by=by, nan_policy="omit")
        assert_agree(streamed, loaded)
        assert streamed.findings == loaded.findings


@pytest.mark.parametrize(("flipped", "method"), [([], "none"), ([12_345], "bca")])
def test_an_empty_cell_is_told_from_a_rare_one(tmp_path, flipped, method):
    frame = pd.DataFrame({"a": FRAME.truth, "b": FRAME.truth * FRAME.guess})
    frame.loc[flipped] = [0.0, 1.0]
    assert [r.method for r in both(write(frame, tmp_path), "correlation", frame)] == [method] * 2


def test_a_dominating_row_is_found_and_named(tmp_path):
    frame = FRAME.assign(y=FRAME.y.mask(FRAME.index == 12_345, 1e7))
    result = bj.bootstrap(write(frame, tmp_path), columns="y", **SEEDED)
    (finding,) = [f for f in result.findings if f.code == "dominating-row"]
    assert finding.row == 12_345
    assert f"row 2346 of {tmp_path / 'part-02.parquet'}" in finding.message


def test_checks_see_all_partitions(tmp_path):
    frame = FRAME.assign(
        truth=FRAME.truth.mask(FRAME.index == 22_222, 0.5),
        x=FRAME.x.mask(FRAME.index == 7, np.inf),
        y=FRAME.y - FRAME.y.mean(),
        late=np.where(FRAME.index > 29_000, "yes", "no"),
        arm=np.where(FRAME.index > 28_500, "yes", "no"),
    )
    path = write(frame, tmp_path)
    assert_agree(*both(path, frame=frame, columns="truth"))
    assert_agree(*both(path, "precision(positive='yes')", frame, columns=["late", "arm"]))
    assert bj.bootstrap(path, "ratio", columns=["guess", "y"], **SEEDED).method == "none"
    with pytest.raises(bj.InputError, match=r"0\.5 at row 2223 of .*part-04"):
        bj.bootstrap(path, "proportion", columns="truth")
    with pytest.raises(bj.InputError, match=r"infinity at row 8 of .*part-00"):
        bj.bootstrap(path, columns="x")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"statistic": "trimmed_mean"}, "neither a formula over sums nor a quantile"),
        ({"statistic": lambda x: np.ravel(x)[0]}, "a function needs all rows"),
        ({"statistic": "auc", "columns": ["truth", "x"]}, "the auc is neither"),
        ({"statistic": "median", "cluster": "user"}, "any rank"),
        ({"scheme": bj.schemes.Bayesian()}, "only the ordinary bootstrap"),
        ({"strata": "arm"}, "`strata` is for data in memory"),
    ],
)
def test_the_rest_is_loaded_if_it_fits_or_else_refused(tmp_path, monkeypatch, options, reason):
    path = write(FRAME, tmp_path)
    options = {"columns": "x", "method": "percentile", "n_resamples": 49, "rng": 1, **options}
    same = bj.bootstrap(FRAME, **options)
    assert_array_equal(bj.bootstrap(path, **options).replicates, same.replicates)
    monkeypatch.setattr(source, "memory", lambda: 1000)
    with pytest.raises(bj.InputError, match=reason):
        bj.bootstrap(path, **options)


def test_what_needs_the_rows_is_refused(folder):
    result = bj.bootstrap(folder, columns="x", **SEEDED)
    for ask in (result.influence, lambda: result.resample(0), lambda: result.interval("double")):
        with pytest.raises(bj.InputError, match="streamed data"):
            ask()
    with pytest.raises(bj.InputError, match="by column name"):
        bj.bootstrap(folder, columns="x", cluster=FRAME.user)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "ci {} --columns y --by arm --baseline a",
        "compare {} --columns y --by arm --groups a b",
        "compare {} --columns x y",
        "regress {} 'y ~ x + arm' --cluster user",
    ],
)
@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_the_command_line_streams_by_itself(shell, tmp_path, monkeypatch, command, name):
    path = tmp_path / name
    (FRAME.to_csv if name.endswith("csv") else FRAME.to_parquet)(path, index=False)
    command = f"{command.format(path)} --n-resamples 199"
    status, out, err = shell(f"{command} --progress --report {tmp_path / 'report.html'}")
    assert (status, "streamed from" in " ".join(out.split()), "%" in err) == (0, True, True), err
    streamed = shell.column("estimate", command)
    monkeypatch.setattr("bootjack.inputs.files.source.MOST_LOADED", 10**9)
    assert_allclose(streamed, shell.column("estimate", command), 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "weights", "sizes"),
    [("y ~ x + arm", "x", EVEN), ("log(x) ~ C(truth) * y + offset(guess) - 1", None, UNEVEN)],
)
def test_least_squares(tmp_path, formula, weights, sizes):
    folder = write(FRAME, tmp_path, sizes)
    streamed, loaded = (bj.regress(formula, d, weights=weights, **SEEDED) for d in (folder, FRAME))
    assert "streamed" in streamed.scheme
    assert_agree(streamed, loaded)
    assert_allclose(streamed.model_standard_error, loaded.model_standard_error, 1e-9)
    assert_allclose(streamed.dispersion, loaded.dispersion, 1e-9)
    assert_allclose(*(r.interval("sandwich").low for r in (streamed, loaded)), 1e-8)
    assert_allclose(*(r.band(FRAME[:3]).estimate for r in (streamed, loaded)), 1e-9)
    product = streamed.derive(lambda b: b[1] * b[2]).replicates
    assert_allclose(product, streamed.replicates[:, 1] * streamed.replicates[:, 2], 1e-9)


@pytest.mark.parametrize("clusters", [12, 400])
def test_clustered_least_squares_gets_the_same_draws(tmp_path, clusters):
    frame = FRAME.assign(user=FRAME.user % clusters)
    sources = (write(frame, tmp_path, UNEVEN), frame)
    streamed, loaded = (bj.regress("y ~ x + arm", d, cluster="user", **SEEDED) for d in sources)
    assert (streamed.methods, streamed.scheme, streamed.n) == (loaded.methods, loaded.scheme, N)
    assert "streamed" in str(streamed)
    assert_allclose(streamed.replicates, loaded.replicates, 1e-7, 1e-9)
    assert_allclose([streamed.low, streamed.high], [loaded.low, loaded.high], 1e-6)
    assert_allclose(streamed.model_standard_error, loaded.model_standard_error, 1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ center(x)", {}, "reads a whole column"),
        ("y ~ I(x / x.max())", {}, "reads a whole column"),
        ("truth ~ x", {"family": "binomial"}, "each binomial refit"),
        ("y ~ C(np.floor(x))", {}, "Store a computed factor"),
        ("y ~ x + I(2 * x)", {}, "collinear"),
    ],
)
def test_regressions_that_cannot_be_streamed(folder, monkeypatch, formula, options, message):
    monkeypatch.setattr(source, "memory", lambda: 1000)
    with pytest.raises(bj.InputError, match=message):
        bj.regress(formula, folder, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        ("ratio", FRAME.y + 1e9, FRAME.x + 1e9),
        ("correlation", FRAME.x, FRAME.x + 1e-4 * FRAME.y),
        ("correlation", FRAME.x * 1e170, FRAME.y.round() * 1e-170),
        ("variance", FRAME.y.mask(FRAME.index == 5, 1e14), FRAME.guess),
        ("ratio", FRAME.y, FRAME.x.mask(FRAME.index == 5, 1e14)),
        ("correlation", FRAME.truth, FRAME.guess),
        ("kurtosis", FRAME.y, FRAME.x.round()),
    ],
    ids=["offset", "collinear", "scales", "outlier", "outlier below", "binary", "ties"],
)
def test_standard_errors_cost_no_digits(tmp_path, name, a, b):
    frame = pd.DataFrame({"a": a, "b": b})
    results = both(write(frame, tmp_path, UNEVEN), name, frame, method="studentized")
    errors = [result._analysis.evidence[0].standard_errors for result in results]
    assert_allclose(*(own.of_estimate for own in errors), 1e-6)
    # An outlier's copies make near ties.
    rounded = np.array([[own.of_replicates] for own in errors], np.float32)
    assert np.min(stats.ks_2samp(*rounded, axis=1).pvalue) > RARE


def test_shares_of_more_rows_than_a_machine_holds():
    edges = np.cumsum([0, 10**12, 1, 3 * 10**11, 7, 10**9])
    every = np.full(2000, edges[-1])
    shares = np.array(
        [draws.Share(Stream("test"), every).of_part(edges, k).draws for k in range(5)]
    )
    assert_array_equal(shares.sum(axis=0), every)
    chances = np.diff(edges) / edges[-1]
    errors = np.sqrt(edges[-1] * chances * (1 - chances) / every.size)
    assert (abs(shares.mean(axis=1) - np.diff(edges)) < SIGMAS * errors).all()


@pytest.mark.slow
def test_a_giant_partition_is_worked_on_in_slices(tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "SLICE_VALUES", 10_000)
    path = write(FRAME, tmp_path, [N])
    assert_agree(*both(path, "correlation", columns=["x", "y"], by="arm"))
    assert_agree(*(bj.regress("y ~ x", d, method="studentized", **SEEDED) for d in (path, FRAME)))
    for options in ({"statistic": "median"}, {"cluster": "user"}):
        assert_allclose(*(r.replicates for r in both(path, columns="y", **options)), 1e-10)


@pytest.mark.parametrize(
    ("module", "limit", "options", "message"),
    [
        (passes, "MOST_SUMS", {}, "999 resamples need 999 sums"),
        (passes, "MOST_SUMS", {"cluster": "user"}, "or more clusters need"),
        (survey, "MOST_PIECES", {"by": "arm"}, "sorted by group"),
        (survey, "MAX_GROUPS", {"by": "user"}, "The limit is 10 groups"),
        (reduction, "MOST_LOADED", {"by": "user"}, "These 400 hold 90,000 values"),
        (quantiles, "MOST_KEPT", {"statistic": "median"}, "would keep 30,000 values"),
    ],
)
def test_the_limits(tmp_path, monkeypatch, module, limit, options, message):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(bj.InputError, match=message):
        bj.bootstrap(write(FRAME, tmp_path), columns="y", **options, **SEEDED)


def test_too_many_coefficients_are_refused_before_the_fit(folder):
    with pytest.raises(bj.InputError, match="999 resamples need 159,840,000 sums"):
        bj.regress("y ~ C(user)", folder, **SEEDED)
