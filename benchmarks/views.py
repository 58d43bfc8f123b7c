"""The seconds that each view of a result takes, beside those that computing it took.

Run it as: python benchmarks/views.py
"""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import bootjack as bj

VIEWS = ("compute", "print", "table", "json", "save", "load", "plot", "report")


def terms(count):
    return bj.bootstrap(np.random.default_rng(0).normal(size=(200, count)), rng=1)


def groups(count):
    x = np.random.default_rng(0).normal(size=30 * count)
    return bj.bootstrap(x, by=np.tile(np.arange(count), 30), rng=1)


CASES = {
    **{f"{k:,} term{'s' * (k > 1)}": partial(terms, k) for k in (1, 100, 1000)},
    "10,000 groups": partial(groups, 10_000),
    "1,000 contrasts": lambda: groups(1001).contrasts(0, simultaneous=False),
    **{f"pairs of {k} groups": lambda k=k: groups(k).pairwise() for k in (14, 25)},
    "4,950 separate pairs": lambda: groups(100).pairwise(simultaneous=False),
    **{f"ranks of {k:,} groups": lambda k=k: groups(k).ranks() for k in (50, 300, 1000)},
}


def seconds(compute, folder):
    """Each view pays for whatever no earlier one has worked out."""
    times = [time.perf_counter()]
    result, file = compute(), folder / "result.json"
    times.append(time.perf_counter())
    for view in (
        result.to_text,
        result.table,
        result.to_json,
        partial(result.save, file),
        partial(bj.load, file),
        partial(result.save, folder / "plot.png"),
        result.to_html,
    ):
        view()
        times.append(time.perf_counter())
    return np.diff(times)


def main():
    warnings.simplefilter("ignore", bj.BootstrapWarning)
    with tempfile.TemporaryDirectory() as folder:
        for warm_up in (lambda: groups(3).pairwise(), lambda: groups(50).ranks()):
            seconds(warm_up, Path(folder))
        print(f"{'':24}" + "".join(f"{view:>9}" for view in VIEWS))
        for name, compute in CASES.items():
            print(f"{name:24}" + "".join(f"{t:9.3f}" for t in seconds(compute, Path(folder))))


if __name__ == "__main__":
    main()
