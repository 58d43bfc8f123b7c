"""How much work a call does, and what it says of that while it runs."""

import queue
import re
import threading
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import bootjack as bj
from bootjack.engine import loop, progress, run

pytestmark = pytest.mark.filterwarnings("ignore::bootjack.BootstrapWarning")

X, Y = np.random.default_rng(1).lognormal(size=(2, 30))


class Counted:
    """A function that must be called. It counts calls on real arrays, which also make a clock."""

    calls = 0

    def __call__(self, *samples):
        if type(samples[0]) is not np.ndarray:
            raise TypeError("It takes arrays.")
        self.calls += 1
        return float(sum(abs(x[1:] - x[:-1]).sum() for x in samples))


def calls_of(data, **options):
    bj.bootstrap(data, function := Counted(), rng=1, **options).table()
    return function.calls


@pytest.mark.slow
@pytest.mark.parametrize("n", [10, 50, 600])
@pytest.mark.parametrize("count", [1, 2])
def test_a_function_is_called_on_no_more_resamples_than_by_scipy(n, count):
    samples = tuple(np.random.default_rng(1).lognormal(size=(count, n)))
    stats.bootstrap(samples, theirs := Counted(), rng=1)
    assert 9999 < calls_of(samples, paired=False) <= theirs.calls


@pytest.mark.parametrize("n", [5, 50, 600])
@pytest.mark.parametrize(
    ("container", "checks"),
    [(np.array, 1), (list, 1), (pl.Series, 1), (pd.Series, 9), (pd.DataFrame, 9)],
)
def test_every_invocation_is_accounted_for(container, checks, n):
    """Only a few checks come on top of the estimate, the resamples and the jackknife."""
    invocations = queue.SimpleQueue()  # a copy of the function shares it, unlike a counter

    def function(x):
        invocations.put(None)
        return np.sort(np.asarray(x), axis=0)[1:].mean()

    data = container(np.random.default_rng(1).normal(size=n).tolist())
    bj.bootstrap(data, function, n_resamples=199, rng=1).table()
    assert invocations.qsize() == 1 + 199 + (n if n <= 500 else 200) + checks


def test_a_frequent_branch_is_given_up_without_further_calls():
    invocations, middle = queue.SimpleQueue(), X.mean() + 0.01

    def function(x):
        invocations.put(None)
        return x.mean() if x.mean() < middle else x.std()

    assert bj.bootstrap(X, function, n_resamples=199, rng=1).evaluation == "called"
    assert invocations.qsize() == 2 + 199 + X.size


@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        ("mean", {}),
        ("mean", {"method": "double", "n_inner": 20}),
        ("median", {"method": "studentized"}),
        ("mean", {"scheme": bj.schemes.Parametric("gamma")}),
        ("mean", {"by": np.arange(30) % 2, "simultaneous": True, "method": "double"}),
        (Counted(), {"method": "studentized", "n_inner": 5}),
    ],
)
def test_spelling_out_the_default_changes_nothing(statistic, options):
    usual, spelled = (
        bj.bootstrap(X, statistic, n_resamples=n, rng=1, **options) for n in (None, 9999)
    )
    assert_array_equal([usual.low, usual.high], [spelled.low, spelled.high])


@pytest.mark.parametrize("options", [{}, {"method": "studentized"}])
def test_a_tenth_of_the_resamples_take_a_tenth_of_the_calls(options):
    share = calls_of(X, n_resamples=999, **options) / calls_of(X, **options)
    assert share == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(
    "options", [{}, {"method": "studentized"}, {"by": np.arange(30) % 3, "method": "studentized"}]
)
def test_the_time_left_is_that_of_the_whole_call(options, monkeypatch):
    function, shown = Counted(), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: function.calls))
    monkeypatch.setattr(progress, "_duration", lambda left: shown.append(function.calls + left))
    bj.bootstrap(X, function, n_resamples=999, progress=True, rng=1, **options)
    assert len(shown) > 10
    assert shown == pytest.approx([function.calls] * len(shown), rel=0.05)


def test_workers_are_suggested_only_where_they_would_help(monkeypatch, capsys, shell, tmp_path):
    monkeypatch.setattr(progress, "_WORTH_ADVICE", 0.0)
    monkeypatch.setattr(loop, "available_cores", lambda: 6)
    for statistic, workers, is_named in [(Counted(), None, 1), (Counted(), 2, 0), ("mean", 1, 0)]:
        bj.bootstrap(X, statistic, n_resamples=999, workers=workers, progress=True)
        assert bool(re.search(r"left\. workers=6 may", capsys.readouterr().err)) == is_named
    np.savetxt(path := tmp_path / "x.csv", X, header="x", comments="")
    _, _, shown = shell(f"ci {path} --stat math:fsum --n-resamples 999 --progress")
    assert "--workers 6 may" in shown


@pytest.mark.parametrize(
    ("statistic", "rows_held", "workers", "threads"),
    [
        ("hodges_lehmann", 3000, None, 16),
        ("hodges_lehmann", 150, None, 5),
        ("hodges_lehmann", 10, None, 2),
        ("hodges_lehmann", 10, 7, 7),
        ("mean", 10, None, 16),
        ("median", 10, None, 16),
    ],
)
def test_threads_that_hold_whole_resamples_are_few_on_a_large_sample(
    statistic, rows_held, workers, threads, monkeypatch
):
    used = set()

    def repeat(job, total, chunk, workers, *arguments, **options):
        used.add(workers)
        return job(0, total)

    monkeypatch.setattr(run, "repeat", repeat)
    monkeypatch.setattr(run, "available_cores", lambda: 16)
    monkeypatch.setattr(run, "_ROWS_HELD", rows_held)
    bj.bootstrap(X, statistic, method="percentile", n_resamples=99, workers=workers, rng=1)
    assert used == {threads}


@pytest.mark.slow
def test_the_first_error_is_raised_though_a_later_one_comes_sooner():
    later_failed = threading.Event()

    def job(start, stop):
        if start == 1:
            later_failed.set()
        if start == 0:
            assert later_failed.wait(30)
            time.sleep(0.2)  # for that error to arrive
        raise ValueError(f"task {start}")

    with pytest.raises(ValueError, match="task 0"):
        loop.repeat(job, 4, 1, 2, False)


@pytest.mark.parametrize("workers", [1, 3])
def test_terms_that_are_sorted_in_parts_keep_their_own_limits(workers):
    table = np.random.default_rng(1).lognormal(size=(12, 45)) * np.arange(1, 46)
    result = bj.bootstrap(table, method="percentile", rng=1, workers=workers)
    ordered = np.sort(result.replicates, axis=0)
    assert_array_equal([result.low, result.high], ordered[[249, -250]])
    assert result.standard_error == pytest.approx(ordered.std(axis=0, ddof=1), rel=1e-10)
