"""The real coverage of bootjack's default interval and of SciPy's, on the same samples.

python benchmarks/interval_coverage.py [grid | holdout | large | discrete | functions] ...

A score is the mean distance of coverage from the level, in points. A tail score is the same for
the misses on one side.
"""

import sys
import warnings
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from populations import TRUTHS, correlated
from scipy import stats

import bootjack as bj


def pearson(x, y, axis):
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return (x * y).sum(axis) / np.sqrt((x * x).sum(axis) * (y * y).sum(axis))


def between_cuts(x, axis, winsorize):
    ordered, cut = np.sort(x, axis), int(0.2 * x.shape[axis])
    kept = ordered[..., cut : x.shape[axis] - cut]
    return np.clip(x, kept[..., :1], kept[..., -1:]).mean(axis) if winsorize else kept.mean(axis)


FOR_SCIPY = {
    "mean": np.mean,
    "median": np.median,
    "trimmed_mean": partial(between_cuts, winsorize=False),
    "sd": lambda x, axis: x.std(axis, ddof=1),
    "correlation": pearson,
    "variance": lambda x, axis: x.var(axis, ddof=1),
    "quantile(0.3)": lambda x, axis: np.quantile(x, 0.3, axis),
    "winsorized_mean": partial(between_cuts, winsorize=True),
}

GRID = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "lognormal": stats.lognorm(1),
    "t(5)": stats.t(5),
}
FIVE = ("mean", "median", "trimmed_mean", "sd", "correlation")


@dataclass(frozen=True)
class Suite:
    populations: dict
    sizes: tuple
    statistics: tuple
    samples: int
    levels: tuple = (0.95,)
    own: dict = field(default_factory=dict)
    """Functions that stand in for the built-in statistics."""
    under_only: bool = False


SUITES = {
    "grid": Suite(GRID, (10, 20, 50), FIVE, 2000),
    "holdout": Suite(
        {
            "logistic": stats.logistic(),
            "Weibull(1.3)": stats.weibull_min(1.3),
            "beta(2, 5)": stats.beta(2, 5),
        },
        (13, 35),
        (*FIVE, "variance", "quantile(0.3)", "winsorized_mean"),
        1000,
        (0.9, 0.95, 0.99),
    ),
    "large": Suite(GRID, (250,), FIVE, 500),
    "discrete": Suite(
        {"Poisson(1.5)": stats.poisson(1.5), "binomial(4, 0.7)": stats.binom(4, 0.7)},
        (12, 40),
        ("mean", "median", "sd"),
        1000,
        under_only=True,
    ),
    "functions": Suite(
        GRID,
        (20,),
        ("mean", "sd"),
        1000,
        own={"mean": lambda x, axis: x.mean(axis), "sd": FOR_SCIPY["sd"]},
    ),
}


def scipy_limits(data, statistic, levels, seed):
    columns = data if isinstance(data, tuple) else (data,)
    run = partial(stats.bootstrap, columns, statistic, paired=len(columns) > 1, rng=seed)
    first = run(confidence_level=levels[0])
    others = [run(confidence_level=p, n_resamples=0, bootstrap_result=first) for p in levels[1:]]
    return [result.confidence_interval for result in (first, *others)]


def measure(suite, statistic, name, n, seed):
    population = suite.populations[name]
    truth = TRUTHS[statistic](population)
    study = bj.coverage(
        correlated(population) if statistic == "correlation" else population,
        suite.own.get(statistic, statistic),
        n,
        truth=truth,
        level=suite.levels,
        n_samples=suite.samples,
        rng=seed,
        workers=1,
    )
    samples = (study.sample(k, n) for k in range(suite.samples))
    limits = np.array(
        [scipy_limits(x, FOR_SCIPY[statistic], suite.levels, k) for k, x in enumerate(samples)]
    )
    table = study.table().assign(statistic=statistic, population=name)
    low, high = limits.T
    return table.assign(
        scipy_coverage=((low <= truth) & (truth <= high)).mean(axis=1),
        scipy_miss_low=(low > truth).mean(axis=1),
        scipy_miss_high=(high < truth).mean(axis=1),
        scipy_width=np.nanmedian(high - low, axis=1),
    )


def scores(table, under_only):
    def score(prefix):
        shortfall = table.level - table[f"{prefix}coverage"]
        return 100 * (shortfall.clip(lower=0) if under_only else shortfall.abs()).mean()

    def tail_score(prefix):
        misses = table[[f"{prefix}miss_low", f"{prefix}miss_high"]]
        return 100 * misses.sub((1 - table.level) / 2, axis=0).abs().mean(axis=None)

    ratios = (table.width / table.scipy_width).replace([0, np.inf], np.nan)
    return pd.Series(
        {
            "score": score(""),
            "SciPy": score("scipy_"),
            "tails": tail_score(""),
            "SciPy tails": tail_score("scipy_"),
            "width ratio": np.exp(np.log(ratios).mean()),
        }
    )


def run(title):
    suite = SUITES[title]
    cases = [
        (statistic, name, n)
        for statistic in suite.statistics
        for name in suite.populations
        for n in suite.sizes
        if (statistic, name) != ("correlation", "lognormal")
    ]
    table = pd.concat(measure(suite, *case, seed) for seed, case in enumerate(cases))
    for level, rows in table.groupby("level"):
        print(f"\n{title}, level {level}, {suite.samples} samples a cell")
        summary = {
            name: scores(part, suite.under_only)
            for name, part in rows.groupby("statistic", sort=False)
        }
        print(
            pd.DataFrame({**summary, "all": scores(rows, suite.under_only)}).T.round(2).to_string()
        )
        both = [
            f"{100 * a:.1f} ({100 * b:.1f})"
            for a, b in zip(rows.coverage, rows.scipy_coverage, strict=True)
        ]
        cells = rows.assign(both=both).pivot(
            index=["statistic", "n"], columns="population", values="both"
        )
        print(cells.to_string(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for title in sys.argv[1:] or SUITES:
        run(title)
