"""Blocks, clusters, groups, two arms and prediction metrics beside their peers."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import tsbootstrap
from core_jobs import column, compiled, ours, scipy
from scipy import stats
from sklearn.metrics import roc_auc_score
from timing import Job

import bootjack as bj


def spearman(x, y, axis):
    return stats.pearsonr(stats.rankdata(x, axis=axis), stats.rankdata(y, axis=axis), axis=axis)[0]


def jobs() -> Iterator[Job]:
    rng = np.random.default_rng(1)
    x = column(100_000)
    peer = compiled(x, "mean", 999, tsbootstrap.StationaryBlock(avg_block_length=20))
    call = ours(x, "mean", 999, scheme=bj.schemes.Block(length=20))
    yield Job("mean, stationary blocks of 20, n = 100,000", 5, call, {"tsbootstrap": peer})

    labels = rng.random(25_000) < 0.3
    data = labels, labels + rng.normal(size=labels.size)
    peer = scipy(data, roc_auc_score, 999)
    yield Job(
        "AUC, n = 25,000, B = 999", 50, ours(data, "auc", 999), {"SciPy with scikit-learn": peer}
    )

    data = column(1000), column(1000) + column(1000, seed=1)
    yield Job(
        "Spearman, n = 1,000",
        5,
        ours(data, "spearman", 9999),
        {"SciPy": scipy(data, spearman, 9999)},
    )
    peer = scipy(data, lambda x, y, axis: np.sqrt(((x - y) ** 2).mean(axis)), 9999)
    yield Job("RMSE, n = 1,000", 5, ours(data, "rmse", 9999), {"SciPy": peer})
    difference = partial(
        stats.bootstrap,
        data,
        lambda a, b, axis: a.mean(axis) - b.mean(axis),
        method="percentile",
        batch=100,
        rng=1,
    )
    call = partial(bj.compare, *data, method="percentile", rng=1)
    yield Job("difference of means, n = 1,000 each", 5, call, {"SciPy": difference})

    rows = pd.DataFrame(
        {"x": column(10**7), "y": column(10**7, 1), "id": rng.integers(10**5, size=10**7)}
    )
    plain = ours(rows[["x", "y"]][: 10**5], "ratio", 9999)
    peers = {"100,000 plain rows and a group-by": lambda: (plain(), rows.groupby("id").sum())}
    call = ours(rows, "ratio", 9999, cluster="id")
    yield Job("ratio, 10 million rows in 100,000 clusters", 0.5, call, peers)

    groups = pd.DataFrame({"x": column(300_000), "group": np.arange(300_000) // 30})
    loop = [scipy((values,), np.mean, 9999) for values in groups["x"].to_numpy().reshape(-1, 30)]
    peers = {"SciPy loop": lambda: [call().confidence_interval for call in loop]}
    yield Job("mean, 10,000 groups of 30", 10, ours(groups, "mean", 9999, by="group"), peers)
