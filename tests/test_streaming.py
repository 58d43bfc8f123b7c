"""Streamed results against those in memory, and against theory."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from partitioned import EVEN, FRAME, UNEVEN, N, write
from scipy import stats
from support import RARE, SIGMAS

import bootjack as bj
from bootjack.inputs.partitions import loading
from bootjack.statistics.catalog import BUILT_INS, resolve
from bootjack.statistics.sums import SumStatistic
from bootjack.streaming import bands, reduction

pytestmark = pytest.mark.usefixtures("streaming")

SEEDED = {"rng": 1, "n_resamples": 999}
SUMS = [n for n in BUILT_INS if n != "quantile" and isinstance(resolve(n)[0], SumStatistic)]
LABELLED = ("accuracy", "precision", "recall", "f1")


@pytest.fixture(scope="module", params=[EVEN, UNEVEN], ids=["even", "uneven"])
def folder(request, tmp_path_factory):
    return write(FRAME, tmp_path_factory.mktemp("data"), request.param)


def both(path, statistic="mean", frame=FRAME, **options):
    streamed, loaded = (bj.bootstrap(d, statistic, **SEEDED, **options) for d in (path, frame))
    assert "streamed" in streamed.scheme
    return streamed, loaded


def assert_agree(streamed, loaded, bending=1e-7):
    """All that is not drawn is the same, and what is drawn has the same distribution.

    The jackknives may differ by what would move a 95% limit by `bending` standard errors.
    """
    for name in ("terms", "methods", "n", "n_dropped"):
        assert getattr(streamed, name) == getattr(loaded, name)
    assert_allclose(streamed.estimate, loaded.estimate, 1e-9)
    ours, theirs = streamed.table(), loaded.table()
    for limit in ("low", "high"):
        error = np.hypot(ours[f"{limit}_error"], theirs[f"{limit}_error"])
        assert (abs(ours[limit] - theirs[limit]) <= SIGMAS * error + 1e-9).all()
    assert np.min(stats.ks_2samp(streamed.replicates, loaded.replicates).pvalue) > RARE
    for own, other in zip(streamed._analysis.evidence, loaded._analysis.evidence, strict=True):
        assert_allclose(own.jackknife.acceleration, other.jackknife.acceleration, 0, bending / 4)
        assert_allclose(own.jackknife.standard_error, other.jackknife.standard_error, bending)


@pytest.mark.parametrize("name", SUMS)
def test_every_sum_based_statistic(folder, name):
    columns = ["truth", "guess"] if name in (*LABELLED, "proportion") else ["y", "x"]
    assert_agree(*both(folder, name, columns=columns))


def test_the_split_is_the_exact_multinomial(tmp_path, monkeypatch):
    monkeypatch.setattr(reduction, "SMALL", 0)
    monkeypatch.setattr("bootjack.inputs.partitions.opening.MOST_LOADED", 0)
    path = write(pd.DataFrame({"x": 5.0 ** np.arange(4)}), tmp_path, [1, 0, 2, 1])
    sums = bj.bootstrap(path, "sum", method="percentile", n_resamples=20_000, rng=1).replicates
    seen, times = np.unique(np.rint(sums).astype(int), return_counts=True)
    counts = seen[:, None] // 5 ** np.arange(4) % 5  # the digits of a sum are its counts
    assert len(seen) == 35
    expected = 20_000 * stats.multinomial.pmf(counts, 4, [0.25] * 4)
    assert stats.chisquare(times, expected).pvalue > RARE


def test_partitions_that_share_a_task(tmp_path, monkeypatch):
    monkeypatch.setattr("bootjack.streaming.passes.MOST_TASKS", 1)
    path = write(FRAME, tmp_path, [600] * 50)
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
    monkeypatch.setattr(bands, "KEPT", 0)  # so that brackets are narrowed several times
    monkeypatch.setattr(bands, "FEWEST_KEPT", 0)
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


@pytest.mark.parametrize("kind", ["row groups", "hive", "csv", "dask"])
def test_each_kind_of_source(tmp_path, kind):
    data = tmp_path / "data"
    if kind == "dask":
        data = dd.from_pandas(FRAME, npartitions=5)
    elif kind == "csv":
        FRAME.assign(note='two\n"lines"').to_csv(data, index=False)
    else:
        layout = {"partition_cols": ["arm"]} if kind == "hive" else {"row_group_size": 1500}
        FRAME.to_parquet(data, **layout)
    streamed, loaded = both(data, columns="y", by="arm")
    assert_agree(streamed, loaded)
    assert_array_equal(
        pickle.loads(pickle.dumps(streamed)).interval("basic").low, streamed.interval("basic").low
    )


def test_workers_change_no_bit(folder):
    one, three = (bj.bootstrap(folder, "sd", columns="x", workers=k, **SEEDED) for k in (1, 3))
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


@pytest.mark.parametrize("by", [None, "arm"])
@pytest.mark.parametrize("damage", ["truncated", "overwritten", "empty", "other columns"])
def test_a_bad_partition_is_an_error_that_names_it(tmp_path, damage, by):
    bad = write(FRAME, tmp_path) / "part-03.parquet"
    whole = bad.read_bytes()
    if damage == "other columns":
        FRAME[["y"]].to_parquet(bad)
    else:
        kept = {"truncated": whole[:-500], "overwritten": bytes(999) + whole[999:], "empty": b""}
        bad.write_bytes(kept[damage])
    with pytest.raises(bj.InputError, match=r"part-03\.parquet"):
        bj.bootstrap(tmp_path, columns="x", by=by)


@pytest.mark.parametrize(
    ("line", "message"), [("1.5,oops", "Line 25002, column 'y'"), ("1.5", "Line 25002 has 1 cell")]
)
def test_a_bad_line_of_text_is_named(tmp_path, line, message):
    lines = FRAME[["x", "y"]].to_csv(index=False).splitlines()
    lines[25_001] = line
    (tmp_path / "data.csv").write_text("\n".join(lines))
    with pytest.raises(bj.InputError, match=rf"data\.csv: {message}"):
        bj.bootstrap(tmp_path / "data.csv", columns="y")


def test_a_row_of_totals_in_a_large_text(shell, tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(f"{FRAME[['arm', 'y']].to_csv(index=False)}Total,{FRAME.y.sum()}")
    status, _, err = shell(f"ci {path} --columns y")
    assert (status, f"--skip-lines {N + 2}" in " ".join(err.split())) == (2, True)
    answer = shell.json(f"ci {path} --columns y --n-resamples 99 --skip-lines 2 {N + 2}")
    assert "streamed" in str(answer)
    assert_allclose(answer["results"][0]["estimate"], FRAME.y[1:].mean(), 1e-12)


def test_a_file_that_changes_between_passes(tmp_path):
    result = bj.bootstrap(write(FRAME, tmp_path), columns="x", **SEEDED)
    FRAME[:10].to_parquet(tmp_path / "part-05.parquet")
    with pytest.raises(bj.InputError, match=r"part-05\.parquet: It has changed"):
        result.interval("studentized")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"statistic": "trimmed_mean"}, "neither a formula over sums nor a quantile"),
        ({"statistic": lambda x: np.ravel(x)[0]}, "a function needs all rows"),
        ({"statistic": ["mean", "median"]}, "only with other quantiles"),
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
    monkeypatch.setattr(loading, "memory", lambda: 1000)
    with pytest.raises(bj.InputError, match=reason):
        bj.bootstrap(path, **options)


def test_what_needs_the_rows_is_refused(folder):
    result = bj.bootstrap(folder, columns="x", **SEEDED)
    for ask in (result.influence, lambda: result.resample(0), lambda: result.interval("double")):
        with pytest.raises(bj.InputError, match="streamed data"):
            ask()
    with pytest.raises(bj.InputError, match="by column name"):
        bj.bootstrap(folder, columns="x", cluster=FRAME.user)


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
    monkeypatch.setattr("bootjack.inputs.partitions.opening.MOST_LOADED", 10**9)
    assert_allclose(streamed, shell.column("estimate", command), 1e-9)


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
    monkeypatch.setattr(loading, "memory", lambda: 1000)
    with pytest.raises(bj.InputError, match=message):
        bj.regress(formula, folder, **options)


def test_categories_keep_their_order_in_partitions_that_lack_some():
    frame = FRAME.assign(arm=pd.Categorical(FRAME.arm, ["rare", "b", "a"])).sort_values("arm")
    sources = (dd.from_pandas(frame.reset_index(drop=True), npartitions=4), frame)
    streamed, loaded = (
        bj.regress("y ~ x + arm", data, method="none", n_resamples=9) for data in sources
    )
    assert ("streamed" in streamed.scheme, streamed.terms) == (True, loaded.terms)
    assert_allclose(streamed.estimate, loaded.estimate, 1e-9)
