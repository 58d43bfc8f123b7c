"""Times that have a limit of their own, in place of a peer.

python benchmarks/limits.py [defaults | first | reading | page | large-pages] ...
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
from inputs import LAW, column, columns_for
from timing import best_times

import bootjack as bj
from bootjack.inputs.files.form import Roles
from bootjack.inputs.files.opening import open_path
from bootjack.statistics.catalog import built_ins


def milliseconds(call):
    return 1e3 * best_times([call], 0.15)[0]


def defaults():
    times = {}
    for name in built_ins():
        for n in (10, 20, 100):
            statistic = {"quantile": "quantile(0.3)", "rmst": "rmst(1)"}.get(name, name)
            times[name, n] = milliseconds(
                partial(bj.bootstrap, columns_for(name, n), statistic, rng=1)
            )
    slowest = sorted(times, key=times.get, reverse=True)[:4]
    print(
        "slowest default calls, limit 50 ms:",
        *(f"{s} (n = {n}) {times[s, n]:.0f} ms;" for s, n in slowest),
    )
    x = column(20)
    search = partial(bj.calibrate, np.log(x), rng=1)
    own = partial(bj.bootstrap, x, lambda v, axis: v.std(axis, ddof=1), rng=1)
    print(f"a function with `axis`, n = 20, limit 1,000 ms: {milliseconds(own):.0f} ms")
    print(f"calibrate, n = 20, limit 2,000 ms: {milliseconds(search):.0f} ms")


def first():
    def seconds(arguments, cache):
        command, began = [sys.executable, "-m", "bootjack", *arguments], time.perf_counter()
        settings = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run(command, check=True, capture_output=True, env=settings)
        return time.perf_counter() - began

    def first_and_second(arguments):
        with tempfile.TemporaryDirectory() as empty:
            return seconds(arguments, empty), seconds(arguments, empty)

    with tempfile.TemporaryDirectory() as folder:
        files = {15: LAW} | {n: Path(folder, f"{n}.csv") for n in (1013, 50_021)}
        for n in list(files)[1:]:
            pd.DataFrame({"LSAT": column(n), "GPA": column(n, 1)}).to_csv(files[n], index=False)
        for (command, *options), (rows, path) in product(
            (
                ["ci", "--columns", "GPA"],
                ["ci", "--stat", "correlation"],
                ["regress", "GPA ~ LSAT"],
            ),
            files.items(),
        ):
            cold, warm = np.min([first_and_second([command, path, *options]) for _ in range(3)], 0)
            name = f"`{command} {' '.join(options)}` on {rows:,} rows"
            print(f"the first {name}, limit 3x the second: {cold:.2f} s, {cold / warm:.1f}x")


def reading():
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "large.csv")
        columns = {name: column(10**7, k).round(4) for k, name in enumerate("abc")}
        pyarrow.csv.write_csv(pyarrow.table(columns), path)
        ours = partial(open_path, path, ["a", "c"], Roles())
        mine, theirs = best_times([ours, partial(pd.read_csv, path, usecols=["a", "c"])])
        print(
            f"reading 10 million rows of CSV, over pandas' time, limit 1.5x: {mine / theirs:.2f}x"
        )


def page(rows=1000, ending="csv"):
    """Needs Chromium. The median of some changes, after one that loads what they need."""
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "app"))
    from browsing import chromium, opened, served

    is_small = rows == 1000
    size = f"{rows:,} rows of {ending}" + ", limit 500 ms" * is_small

    def change(name, where, control, values):
        times = []
        tab.locator(f"{where} img").first.wait_for()
        for value in values * (3 if is_small else 1):
            tab.wait_for_timeout(1000)
            times.append(tab.evaluate(TIME_A_CHANGE, [where, control, value]))
        print(f"the page, {name}, {size}: {np.median(times[1:]):,.0f} ms")

    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        frame = pd.DataFrame({name: column(rows, k) for k, name in enumerate("xyz")})
        frame["g"], path = np.resize(list("abcd"), rows), Path(folder, f"rows.{ending}")
        (frame.to_csv if ending == "csv" else frame.to_excel)(path, index=False)
        with served(folder) as address:
            tab, began = opened(browser, address), time.perf_counter()
            tab.set_input_files("input[type=file]", path)
            tab.locator("#preview td").first.wait_for()
            seconds, megabytes = time.perf_counter() - began, path.stat().st_size / 1e6
            print(f"the page, the preview of {megabytes:.1f} MB, after the start: {seconds:.1f} s")
            tab.get_by_role("tab", name="Analyse").click()
            change("a statistic", "#answer", "statistic", ["median", "mean"])
            tab.select_option("#by", "g")
            change("by group", "#answer", "columns", ["z", "x"])
            tab.get_by_label("Compare two groups").check()
            change("a comparison", "#answer", "columns", ["z", "x"])
            tab.get_by_label("Regression").check()
            change("a regression", "#answer", "outcome", ["z", "y"])
            if is_small:
                tab.get_by_role("tab", name="Learn").click()
                tab.select_option("#size", "1000")
                change("one sample", "#lesson", "population", ["norm", "expon"])
                tab.get_by_label("A hundred intervals").check()
                change("a hundred intervals", "#lesson", "population", ["norm", "expon"])


def large_pages():
    """The last has nearly the 50 MB that the page takes."""
    for rows, ending in ((100_000, "csv"), (100_000, "xlsx"), (830_000, "csv")):
        page(rows, ending)


TIME_A_CHANGE = """async ([where, control, value]) => {
  const figure = () => document.querySelector(`${where} img`);
  const frame = () => new Promise(requestAnimationFrame);
  const old = figure().src, began = performance.now();
  set(control, value);
  while (!figure() || figure().src === old) await frame();
  await figure().decode().then(frame);
  return performance.now() - began;
}"""

CHECKS = {
    "reading": reading,
    "defaults": defaults,
    "first": first,
    "page": page,
    "large-pages": large_pages,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or CHECKS:
        CHECKS[name]()
