"""Frames, lists and the command line, each from the input to the limits."""

import inspect
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import permutation_jobs
import polars as pl
import pyarrow as pa
from curve_jobs import READ, kaplan_meier, roc_curve
from inputs import SIZES, columns_for, floor, ours
from statistic_jobs import with_axis
from timing import Job, Scaled, best_times

import bootjack as bj
from bootjack.engine.plan import usual_resamples

run = partial(subprocess.run, check=True, capture_output=True)

SCRIPT = """
import sys, numpy as np, pandas as pd, scipy.stats
path, b = sys.argv[1], int(sys.argv[2])
d = pd.read_csv(path) if path.endswith("csv") else pd.read_parquet(path)
options = dict(n_resamples=b, method="percentile", batch=max(1, 100_000 // len(d)), rng=1)
"""
COMMANDS = {
    "ci": (["ci", "--columns", "x"], "print(scipy.stats.bootstrap((d.x,), np.mean, **options))"),
    "ci by group": (
        ["ci", "--columns", "x", "--stat", "median", "--by", "arm"],
        "print([scipy.stats.bootstrap((x,), np.median, **options) for _, x in d.groupby('arm').x])",
    ),
    "compare": (
        ["compare", "--columns", "x", "--by", "arm"],
        "f = lambda a, b, axis: a.mean(axis) - b.mean(axis)\n"
        "print(scipy.stats.bootstrap([x for _, x in d.groupby('arm').x], f, **options))",
    ),
}


def command(words, path, *options):
    return partial(run, [sys.executable, "-m", "bootjack", words[0], path, *words[1:], *options])


def share_in_polars(d):
    return d.filter(arm="treated")["x"].sum() / d["x"].sum()


def polars_loop(d, b):
    return [share_in_polars(d.sample(fraction=1, with_replacement=True, seed=k)) for k in range(b)]


def containers() -> Iterator[Job]:
    for n, b in SIZES.items():
        x, y = columns_for("correlation", n, "tied")
        table = {"arm": np.where(np.arange(n) % 2, "treated", "control"), "x": x, "y": y}
        peer = peers.scipy((x, y), with_axis("correlation"), b)
        for kind, make in (("pandas", pd.DataFrame), ("polars", pl.DataFrame), ("Arrow", pa.table)):
            call = ours(make(table), "correlation", b, columns=["x", "y"])
            yield Job(f"{kind}, correlation, n = {n:,}", floor(n), call, {"SciPy": peer})
        call = ours(frame := pl.DataFrame(table), share_in_polars, b)
        loop = Scaled(partial(polars_loop, frame), b)
        yield Job(f"polars, a function, n = {n:,}", floor(n), call, {"a loop": loop})
        call = ours((x.tolist(), y.tolist()), "correlation", b)
        yield Job(f"lists, correlation, n = {n:,}", floor(n), call, {"SciPy": peer})

        with tempfile.TemporaryDirectory() as folder:
            csv, parquet = Path(folder, "data.csv"), Path(folder, "data.parquet")
            pl.DataFrame(table).write_csv(csv)
            pl.DataFrame(table).write_parquet(parquet)
            for (name, (words, code)), path in zip(
                COMMANDS.items(), (csv, parquet, csv), strict=True
            ):
                options = ["--method", "percentile", "--n-resamples", str(b), "--seed", "1"]
                script = partial(run, [sys.executable, "-c", SCRIPT + code, path, str(b)])
                title = f"`bootjack {name}`, {path.suffix[1:]}, n = {n:,}, whole process"
                yield Job(title, 1, command(words, path, *options), {"pandas and SciPy": script})


def experiment(n):
    """One table for all the analyses, so that each leaves most columns unused."""
    rng = np.random.default_rng(n)
    worth, views, arm = rng.lognormal(size=n), 1 + rng.poisson(3, n), rng.integers(3, size=n)
    firm, year = np.divmod(np.arange(n), 10)
    x, m, noise = rng.normal(size=(3, n))
    columns = {
        "arm": np.array(["control", "banner", "coupon"])[arm],
        "day": np.datetime64("2026-01-01") + rng.integers(90, size=n),
        "before": worth * rng.gamma(2, size=n),
        "spend": worth * rng.gamma(2, size=n),
        "views": views,
        "clicks": rng.binomial(views, 0.2),
        "bought": 1 * (rng.logistic(size=n) < x),
        "time": rng.exponential(size=n).round(3),
        "state": firm % 20,
    }
    m += 0.4 * x
    return pd.DataFrame(columns).assign(firm=firm, year=year, x=x, m=m, y=x + m + noise)


def spread(x, axis=None):
    return np.std(x, axis=axis) / np.mean(x, axis=axis)


def rate(clicks, views, axis):
    return clicks.sum(axis) / views.sum(axis)


def arms(d):
    return [own.to_numpy() for _, own in d.groupby("arm").spend]


def of_arms(d, b, finish=np.diff):
    """`finish` gets the means of the arms, along the last axis."""
    each = arms(d)

    def replicates(rng, count):
        return finish(np.stack([peers.rows(rng, count, x).mean(1) for x in each], -1))

    return peers.numpy(replicates, len(d), b)


def adjusted(d, b):
    slope = d.spend.cov(d.before) / d.before.var()
    return of_arms(d.assign(spend=d.spend - slope * d.before), b)


def shuffles(d, b):
    def between(*each, axis):
        return np.var([x.mean(axis) for x in each], axis=0)

    return permutation_jobs.scipy(arms(d), between, b)["SciPy"]


def effect(d, b):
    import statsmodels.api as sm

    y, x, rng = d.bought.to_numpy(), sm.add_constant(d[["x", "m"]]).values, np.random.default_rng(1)
    draws = (rng.integers(len(d), size=len(d)) for _ in itertools.count())
    fits = (sm.Logit(y[rows], x[rows]).fit(disp=0).get_margeff().margeff for rows in draws)
    return Scaled(lambda count: list(itertools.islice(fits, count)), b)


def mediation(d, b):
    from pingouin import mediation_analysis

    return Scaled(lambda count: mediation_analysis(d, "x", "m", "y", n_boot=count, seed=1), b)


def panel(d, b):
    from panel_jobs import wild_test

    return Scaled(partial(wild_test, d.assign(d=d.x), cluster="state"), b)


def curve(replicates, d, b, *names):
    data = d[names[0]].to_numpy(), d[names[1]].to_numpy()
    flags = [values == 1 if values.dtype.kind == "i" else values for values in data]
    return peers.numpy(replicates(*flags, np.linspace(0.01, 0.99, 50)), len(d), b)


def by_arm(d):
    return bj.bootstrap(d, columns="spend", by="arm")


# Each has its large size, its command, the same call on a frame, and a peer with its library.
ANALYSES = {
    "an expression": (
        300_007,
        "ci --stat sum(clicks)/sum(views)",
        lambda d: bj.bootstrap(d, "sum(clicks) / sum(views)"),
        "scipy.stats",
        lambda d, b: peers.scipy((d.clicks.values, d.views.values), rate, b),
    ),
    "a function": (
        300_007,
        "ci --stat own.py:spread --columns spend",
        lambda d: bj.bootstrap(d, spread, columns="spend"),
        "scipy.stats",
        lambda d, b: peers.scipy((d.spend.values,), spread, b),
    ),
    "an effect": (
        5003,
        "regress bought~x+m --family binomial --effect x",
        lambda d: bj.regress("bought ~ x + m", d, family="binomial").effect("x"),
        "statsmodels.api",
        effect,
    ),
    "mediation": (
        5003,
        "mediate m~x y~x+m --treatment x",
        lambda d: bj.mediate("m ~ x", "y ~ x + m", d, treatment="x"),
        "pingouin",
        mediation,
    ),
    "a panel": (
        100_000,
        "regress y~x|firm+year --cluster state",
        lambda d: bj.regress("y ~ x | firm + year", d, cluster="state"),
        "pyfixest",
        panel,
    ),
    "a permutation test": (
        30_011,
        "permute --columns spend --by arm",
        lambda d: bj.permutation_test(d, columns="spend", by="arm"),
        "scipy.stats",
        shuffles,
    ),
    "adjusted contrasts": (
        300_007,
        "ci --columns spend --by arm --baseline control --adjust before",
        lambda d: by_arm(d).contrasts("control", adjust="before"),
        "numpy",
        adjusted,
    ),
    "all pairs": (
        300_007,
        "ci --columns spend --by arm --pairwise",
        lambda d: by_arm(d).pairwise(),
        "numpy",
        partial(of_arms, finish=lambda means: means - np.roll(means, 1, -1)),
    ),
    "ranks": (
        300_007,
        "ci --columns spend --by arm --ranks",
        lambda d: by_arm(d).ranks(),
        "numpy",
        partial(of_arms, finish=lambda means: means.argsort().argsort()),
    ),
    "a survival curve": (
        30_011,
        "ci --stat survival_curve --columns time bought",
        lambda d: bj.bootstrap(d, "survival_curve", columns=["time", "bought"]),
        "numpy",
        lambda d, b: curve(partial(kaplan_meier, READ["survival_curve"]), d, b, "time", "bought"),
    ),
    "a ROC curve": (
        30_011,
        "ci --stat roc_curve --columns bought x",
        lambda d: bj.bootstrap(d, "roc_curve", columns=["bought", "x"]),
        "numpy",
        lambda d, b: curve(roc_curve, d, b, "bought", "x"),
    ),
}


@dataclass(frozen=True)
class Script(Scaled):
    """A peer in a process of its own. Its start and its reading of the file are timed apart."""

    library: str = "numpy"
    path: Path = Path()

    def shortened(self, seconds):
        calls, whole = super().shortened(seconds)
        return calls, lambda times: start_up(self.library, self.path) + whole(times)


@cache
def start_up(library, path):
    code = f"import sys, pandas, {library}; pandas.read_csv(sys.argv[1], engine='pyarrow')"
    return best_times([partial(run, [sys.executable, "-c", code, path])])[0]


def analyses(folder: Path) -> Iterator[Job]:
    """With default settings, up to the printed answer."""
    (folder / "own.py").write_text(f"import numpy as np\n{inspect.getsource(spread)}")
    for name, (large, line, call, library, peer_of) in ANALYSES.items():
        for n in (300, large):
            frame, path = experiment(n), folder / f"{n}.csv"
            if not path.exists():
                pl.from_pandas(frame).write_csv(path)
            peer, title = peer_of(frame, usual_resamples(n)), f"{name}, n = {n:,}"
            printed = partial(lambda call, frame: str(call(frame)), call, frame)
            yield Job(f"pandas, {title}", floor(n), printed, {library: peer})
            script = Script(peer.run, peer.resamples, library=library, path=path)
            whole = partial(command(line.split(), path), cwd=folder)
            yield Job(f"{title}, whole process", 1, whole, {f"pandas and {library}": script})


def jobs() -> Iterator[Job]:
    yield from containers()
    with tempfile.TemporaryDirectory() as folder:
        yield from analyses(Path(folder))
