"""A function of polars data gives the replicates that calling it gives."""

import numpy as np
import polars as pl
import pytest
from polars import col

import bootjack as bj

pytestmark = pytest.mark.filterwarnings("ignore::bootjack.BootstrapWarning")

_rng = np.random.default_rng(11)
X = _rng.lognormal(size=60)
D = pl.DataFrame(
    {
        "x": X,
        "y": X + _rng.lognormal(size=60),
        "k": _rng.integers(4, size=60).astype(np.int32),
        "arm": np.resize(["b", "a", "c"], 60),
    }
).with_columns(site=col("arm").cast(pl.Categorical))

COMPILED = [
    lambda d: d["x"].sum() / d["y"].sum(),
    lambda d: d["x"].std() / d.get_column("y").var(ddof=0),
    lambda d: (d["y"] - d["x"]).abs().median() + d["x"].max() - d["x"].min(),
    lambda d: np.exp(d["x"].log().mean()) + np.log(d["y"]).mean(),
    lambda d: ((d["x"] - d["x"].mean()) ** 3).mean(),
    lambda d: (d["x"] > 1).sum() / len(d) + (d["k"] == 1).cast(pl.Float64).mean(),
    lambda d: d["x"].quantile(0.9, "linear") / d["x"].clip(upper_bound=2).mean(),
    lambda d: d["x"].filter(d["arm"].is_in(["a", "b"])).mean(),
    lambda d: d["x"].dot(d["y"]) / d["x"].len(),
    lambda d: d.filter(pl.col("arm") == "a")["x"].mean() - d.filter(site="b")["x"].mean(),
    lambda d: d.filter(col("k").is_between(1, 2), ~(col("x") > 3)).height / d.height,
    lambda d: d.select(pl.col("x").sum() / pl.col("y").sum()).item(),
    lambda d: d.select(col("x").filter(col("k") > 0).mean(), n=1 / pl.len()).row(0, named=True),
    lambda d: d.select(pl.corr("x", "y"), pl.cov(col("y").sqrt(), "x")).row(0),
    lambda d: d.with_columns(z=col("x") - col("x").mean())["z"].pow(2).mean(),
    lambda d: d.with_columns(col("x") * 2, (2 * col("y")).alias("z")).select("x", "z")["x"].mean(),
    lambda d: d.with_columns(m=col("x").mean())["m"].sum(),
    lambda d: np.cov(d[["x", "y"]].to_numpy().T)[0, 1] + np.median(d["x"].to_numpy()),
]
CALLED = [
    lambda d: d["x"].quantile(0.9),
    lambda d: d["x"][0] + d["y"].mean(),
    lambda d: d.head(5)["x"].mean(),
    lambda d: d["x"].diff().abs().mean(),
    lambda d: d.select(col("x").mean().over("arm").max()).item(),
    lambda d: d.select(pl.corr("x", "y", method="spearman")).item(),
    lambda d: d["x"].log(10).mean(),
    lambda d: ((d["x"] > 1) + (d["y"] > 2)).mean(),
    lambda d: ((d["x"] - 1).log() > 0).mean(),
    lambda d: d.select(col("x", "y").mean()).row(0),
]


def both(data, function, **options):
    """The result, after comparing its replicates with those of real calls."""
    options |= {"method": "percentile", "n_resamples": 59, "rng": 3}
    result = bj.bootstrap(data, function, **options)
    calls = [function(result.resample(k)) for k in range(59)]
    calls = [list(own.values()) if isinstance(own, dict) else own for own in calls]
    np.testing.assert_allclose(result.replicates, calls, 1e-9, 1e-12)
    return result


@pytest.mark.parametrize("function", COMPILED)
def test_sums_and_quantiles_are_compiled(function):
    assert both(D, function).evaluation == "compiled"


@pytest.mark.parametrize("function", CALLED)
def test_anything_else_is_called(function):
    assert both(D, function).evaluation == "called"


def test_a_series_is_compiled():
    assert both(D["x"], lambda x: x.std() / x.mean()).evaluation == "compiled"


def test_only_the_columns_that_are_read_must_be_complete():
    data = D.with_columns(pl.when(col("k") > 0).then("y"))
    complete = both(data, lambda d: d["x"].mean(), nan_policy="propagate")
    gappy = both(data, lambda d: d.filter(col("y") != 2)["x"].median(), nan_policy="propagate")
    assert (complete.evaluation, gappy.evaluation) == ("compiled", "called")


def test_a_resample_without_the_chosen_rows_fails_as_the_call_does():
    def rare(d):
        return d.filter(col("x") > np.sort(X)[-3])["y"].mean()

    result = bj.bootstrap(D, rare, method="percentile", n_resamples=99, rng=3)
    calls = np.array([rare(result.resample(k)) for k in range(99)], float)
    assert np.isnan(calls).any()
    np.testing.assert_allclose(result.replicates, calls)
