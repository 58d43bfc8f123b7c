"""A file gives the same answer, or the same error, from Python, from the shell and streamed."""

import json
import re
import shutil
import subprocess
import warnings
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from test_files import workbook

import bootjack as bj
from bootjack.inputs.files import parquet, source, text

QUICK = {"method": "none", "n_resamples": 9, "rng": 1, "workers": 1}
SCORES = [71.5, 64.0, 88.5, 92.0, 55.5, 79.0, 83.5, 60.0, 74.5]
PUPILS = [[f"p{k}", score] for k, score in enumerate(SCORES)]


class Routes:
    """Each route's outcome: the cause of its error, or what its result says."""

    def __init__(self, shell, monkeypatch, folder):
        self.shell, self.monkeypatch, self.path = shell, monkeypatch, folder / "data"

    def __call__(self, content=None, formula=None, **options):
        if content is not None:
            self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        outcomes = [self.python(formula, options), self.command(formula, options)]
        with self.monkeypatch.context() as patch:
            patch.setattr(source, "MOST_LOADED", 0)
            patch.setattr(text, "PARTITION_BYTES", 40)
            patch.setattr(parquet, "PARTITION_ROWS", 4)
            outcomes += [self.python(formula, options), self.command(formula, options)]
        first = outcomes[0]
        for other in outcomes[1:]:
            if isinstance(first, str) or isinstance(other, str):
                assert other == first
            else:
                assert other == first | {"estimates": pytest.approx(first["estimates"], 1e-9)}
        return first

    def python(self, formula, options):
        try:
            if formula:
                result = bj.regress(formula, self.path, **options, **QUICK)
            else:
                result = bj.bootstrap(self.path, **options, **QUICK)
        except bj.InputError as error:
            message = str(error)
        else:
            return self.summary(json.loads(result.to_json()))
        assert "--" not in message.replace(str(self.path), "")
        return self.cause(message)

    def command(self, formula, options):
        typed = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
        start = f"regress {self.path} '{formula}'" if formula else f"ci {self.path}"
        status, out, err = self.shell(
            f"{start} {typed} --method none --n-resamples 9 --workers 1 --format json"
        )
        assert "bootjack.read" not in err
        return self.cause(err) if status else self.summary(json.loads(out))

    def cause(self, message):
        """The first sentence, but for how many values are missing in a partition."""
        first = message.removeprefix("Error: ").removeprefix(f"{self.path}: ").split(". ")[0]
        return re.sub(r"\d+ missing values?", "missing values", first.strip())

    def summary(self, answer):
        ours = ("summary-rows", "empty-lines", "signs")
        return {
            "terms": [row["term"] for row in answer["results"]],
            "estimates": [row["estimate"] for row in answer["results"]],
            "n_dropped": answer["n_dropped"],
            "notes": [found["code"] for found in answer["findings"] if found["code"] in ours],
        }


@pytest.fixture
def routes(shell, monkeypatch, tmp_path):
    return Routes(shell, monkeypatch, tmp_path)


def csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


SUMMARIES = {
    "total": [["Total", sum(SCORES)]],
    "margins": [["All", np.mean(SCORES)]],
    "margins of sums": [["All", sum(SCORES)]],
    "class average": [["Class average", 74.3]],
    "after an empty line": [[], ["Average score", 74.28]],
    "extremes": [["Min", 55.5], ["Max", 92], ["N", 9]],
    "mean and sd": [["Mean", 74.28], ["SD", 12.7]],
    "several": [[], ["Sum", sum(SCORES)], ["Mean", 74], ["n", 9]],
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["text", "workbook"])
@pytest.mark.parametrize("name", SUMMARIES)
def test_summaries_are_left_out_and_counted(routes, name, kind):
    rows = [["pupil", "score"], *PUPILS, *SUMMARIES[name]]
    found = routes(csv(rows) if kind == "text" else workbook(A=rows), columns="score")
    assert found["estimates"] == pytest.approx([np.mean(SCORES)])
    assert found["n_dropped"] == sum(map(bool, SUMMARIES[name]))
    assert found["notes"] == ["summary-rows"]


@pytest.mark.parametrize(
    "rows",
    [
        [["All", 70.1]],
        [["National average", 70.1]],
        [["Max", 92]],
        [["Mean", 74.28], ["SD", 3.1]],
        [["Median", 74.5]],
        [["Yhteensä", sum(SCORES)]],
        [["Keskiarvo", 74.27778]],
        [["", 74.3]],
        [["", 74]],
        [["Snitt", 74.28]],
        [["M", 74.3], ["s", 12.7]],
        [["", 74.3], ["", 12.7]],
        [["SD", 12.7]],
        [["count", 9], ["mean", 74.28], ["std", 12.7], ["min", 55.5], ["25%", 64], ["max", 92]],
    ],
    ids=lambda rows: rows[0][0],
)
def test_a_doubtful_summary_is_an_error_whose_remedy_works(routes, rows):
    assert routes(csv([["pupil", "score"], *PUPILS, *rows]), columns="score").startswith("Line 11 ")
    with pytest.raises(bj.InputError) as error:
        bj.bootstrap(routes.path, columns="score")
    assert next(remedies(error.value, routes.path)).score.tolist() == SCORES


@pytest.mark.parametrize(
    "last",
    [[["Max", 61]], [["N", 61]], [["SD", 61]], [["Above average", 90]], [["Mean Girls", 70]]],
)
def test_a_name_is_no_summary(routes, last):
    found = routes(csv([["pupil", "score"], *PUPILS, *last]), columns="score")
    assert found["estimates"] == pytest.approx([np.mean([*SCORES, last[0][1]])])


@pytest.mark.parametrize("order", [[0, 1] * 5, [0] * 5 + [1] * 5, [1, 0, 0, 1, 0, 1, 1, 0, 0, 0]])
def test_total_may_be_a_category(routes, order):
    frame = pd.DataFrame({"kind": np.take(["partial", "total"], order), "x": [*SCORES, 50]})
    found = routes(frame.to_csv(index=False), by="kind")
    assert found["estimates"] == pytest.approx(frame.groupby("kind").x.mean().tolist())


@pytest.mark.parametrize(("label", "summary"), [("Total", np.sum), ("Average", np.mean)])
def test_a_summary_of_each_group_is_refused(routes, label, summary):
    groups = (PUPILS[k : k + 3] for k in (0, 3, 6))
    rows = [r for g in groups for r in (*g, [label, round(summary([s for _, s in g]), 2)])]
    assert routes(csv([["pupil", "score"], *rows]), columns="score").startswith("Line 5 ")


@pytest.mark.parametrize("first", [False, True])
def test_a_weighted_rate_of_each_group_is_refused(routes, first):
    rows = []
    for group in (PUPILS[k : k + 3] for k in (0, 3, 6)):
        total = ["Total", round(np.average([s for _, s in group], weights=[1, 7, 2]), 1)]
        rows += [total, *group] if first else [*group, total]
    assert "looks like a summary" in routes(csv([["pupil", "score"], *rows]), columns="score")


def test_subtotal_may_be_a_category(routes):
    kinds = np.take(["partial", "subtotal", "total"], [1, 1, 0, 2, 0, 2, 1, 2, 0])
    frame = pd.DataFrame({"resection": kinds, "x": SCORES})
    found = routes(frame.to_csv(index=False), by="resection")
    assert found["estimates"] == pytest.approx(frame.groupby("resection").x.mean().tolist())


def test_a_column_that_is_not_in_use_can_show_a_row_of_means(routes):
    rows = [["pupil", "score", "age"], *([*row, 15 + k % 2] for k, row in enumerate(PUPILS))]
    assert routes(csv([*rows, ["Snitt", 74.3, 15.4]]), columns="score").startswith("Line 11 ")
    assert routes(csv([*rows, ["Zoe", 74.3, 15]]), columns="score")["n_dropped"] == 0


@pytest.mark.parametrize("missing", [".a", "na"])
def test_a_missing_number_of_a_cluster_is_no_cluster(routes, missing):
    rows = [["id", "x"], *zip([1, 1, 2, 2, 3, 3, 4, missing, missing], SCORES, strict=True)]
    found = routes(csv(rows), cluster="id", nan_policy="omit")
    assert found["estimates"] == pytest.approx([np.mean(SCORES[:7])])


@pytest.mark.parametrize("kind", ["point", "comma", "parquet"])
def test_decimals_that_floats_would_blur_are_refused(routes, shell, kind):
    def write(**columns):
        frame = pd.DataFrame(columns)
        if kind == "parquet":
            return frame.map(Decimal).to_parquet(routes.path)
        text = frame.to_csv(index=False, sep=";")
        return routes.path.write_text(text.replace(".", "," if kind == "comma" else "."))

    write(t=[f"1800000000.0000000{k}" for k in range(40, 50)])
    assert "too many digits" in routes()
    seconds = 1_800_000_000 + 7 * np.arange(10)
    write(a=[f"{s}.000000043" for s in seconds], b=[f"{s}.000000000" for s in seconds])
    assert routes(columns="a")["estimates"] == pytest.approx([seconds.mean()], 1e-15)
    status, _, err = shell(f"compare {routes.path} --columns a b --paired")
    assert status
    assert "too many digits" in err


@pytest.mark.parametrize("form", ["{!r}", "{:.20f}"])
def test_floats_that_were_written_in_full_are_read(routes, form):
    values = (1 + np.arange(10) * 2.0**-52).tolist()
    found = routes(csv([["x"], *([form.format(value)] for value in values)]))
    assert found["estimates"] == pytest.approx([1.0])


def test_a_matrix_that_r_wrote_keeps_its_own_v1(routes):
    content = '"","V1","V2"\n"1",4,1\n"2",9,2\n"3",2,6\n'
    assert routes(content)["estimates"] == pytest.approx([5, 3])
    assert routes(content, columns="V1")["estimates"] == pytest.approx([5])


def test_row_numbers_without_quotes_are_no_thousands(routes):
    assert routes("x\n1 450\n2 120\n3 300\n4 200\n5 130\n")["estimates"] == pytest.approx([240])
    assert routes("x\n1 450\n2 120\n1 300\n4 200\n5 130\n")["estimates"] == pytest.approx([2840])


def remedies(error, path):
    options = re.findall(r"read it with (\w+=.*?) in bootjack.read", str(error))
    return (eval(f"bj.read(path, {option})", {"bj": bj, "path": path}) for option in options)


@pytest.mark.slow
@pytest.mark.parametrize("separator", [";", "\t", "|", ",", " "])
@pytest.mark.parametrize("sign", ["", "€", "%"])
def test_thousands_or_decimals_is_asked(routes, separator, sign):
    prices = [["id", "x"], *([k, sign + x] for k, x in enumerate(["950", "1.200", "1.050", "870"]))]
    assert "Line 3, column 'x'" in routes(csv(prices, separator), columns="x")
    assert routes.shell.column("estimate", f"ci {routes.path} --columns x --decimal comma") == [
        1017.5
    ]


def test_thousands_that_come_late_in_a_sorted_column(routes):
    assert routes(csv([["x"], *zip(range(500, 1000)), ["1.200"]])).startswith("Line 502,")


@pytest.mark.slow
@pytest.mark.parametrize("head", [100_000, 10])
@pytest.mark.parametrize(
    ("usual", "late", "mean"),
    [("1.200", "1.200,5", 1200), ("12", "12%", None), ("12%", "12", None)],
)
def test_what_only_one_partition_shows(routes, monkeypatch, head, usual, late, mean):
    monkeypatch.setattr(text, "HEAD_LINES", head)
    rows = [["id", "x"], *([k, usual] for k in range(400)), [400, late]]
    found = routes(csv(rows, "\t"), columns="x")
    if mean and head > 400:
        assert found["estimates"] == pytest.approx([mean + 0.5 / 401])
    else:
        assert found.startswith("Line 2," if mean else "Line 402,")


@pytest.mark.slow
@pytest.mark.parametrize("levels", [["1.1", "1.2", "1.10"], [str(10**18 + k) for k in range(3)]])
@pytest.mark.parametrize("kind", ["text", "parquet"])
def test_levels_are_text(routes, levels, kind):
    frame = pd.DataFrame({"g": levels * 3, "v": SCORES})
    if kind == "parquet":
        frame.astype({"g": str if "." in levels[0] else "int64"}).to_parquet(routes.path)
    found = routes(frame.to_csv(index=False) if kind == "text" else None, "v ~ 0 + C(g)")
    expected = {f"C(g)[{level}]": mean for level, mean in frame.groupby("g").v.mean().items()}
    assert dict(zip(found["terms"], found["estimates"], strict=True)) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "formula", ["v ~ C(g)", "v ~ C(g, Treatment(2))", "v ~ C(g > 1)", "v ~ C(g):I(g * v) - 1"]
)
def test_levels_that_are_numbers_work_as_in_a_frame(routes, formula):
    frame = pd.DataFrame({"g": [1, 2, 10] * 3, "v": SCORES})
    found, expected = (
        routes(frame.to_csv(index=False), formula),
        bj.regress(formula, frame, **QUICK),
    )
    assert found["terms"] == list(expected.terms)
    assert_allclose(found["estimates"], expected.estimate)
    new = {"g": [10, 2], "v": 1.0}
    assert_allclose(
        *(r.band(new).estimate for r in (bj.regress(formula, routes.path, **QUICK), expected))
    )


@pytest.mark.slow
@pytest.mark.parametrize("role", ["by", "cluster", "strata", "formula"])
def test_na_among_labels(routes, role):
    def read(labels):
        content = csv([["g", "v"], *zip(labels * 3, SCORES, strict=True)])
        return routes(content, **{role: "v ~ g" if role == "formula" else "g"}, nan_policy="omit")

    assert read(['"EU"', '"AS"', "NA"])["n_dropped"] == 3  # as R writes a missing label
    assert read(['"EU"', '"AS"', '"NA"'])["n_dropped"] == 0  # and a region
    assert read(["1", "2", "NA"])["n_dropped"] == read(["EU", "AS", "."])["n_dropped"] == 3
    assert read(["Low", "High", "None"])["n_dropped"] == 0
    assert read(["EU", "AS", "NA"]) == "Line 4, column 'g': 'NA' may be a missing value or a label"
    for meaning, dropped in (("missing", 3), ("label", 0)):
        answer = routes.shell.json(f"ci {routes.path} --by g --nan-policy omit --na {meaning}")
        assert answer["n_dropped"] == dropped
    with pytest.raises(bj.InputError) as error:
        bj.bootstrap(routes.path, by="g")
    assert [frame.g.count() for frame in remedies(error.value, routes.path)] == [6, 9]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize(
    ("table", "column", "mean"),
    [
        ("mtcars", "mpg", 20.090625),
        ("iris", "Petal.Length", 3.758),
        ("mtcars['hp']", "hp", 146.6875),
        ("data.frame(x = c(450, 120, 300))", "x", 290),
        ("mtcars, sep = ','", "mpg", 20.090625),
        ("mtcars, sep = '\\t', quote = FALSE", "mpg", 20.090625),
        ("iris, quote = FALSE", "Petal.Length", 3.758),
    ],
)
def test_tables_that_r_writes(routes, table, column, mean):
    written = subprocess.run(
        ["Rscript", "-e", f"write.table({table})"], capture_output=True, check=True
    )
    assert routes(written.stdout, columns=column)["estimates"] == pytest.approx([mean])


def test_row_names_without_a_heading_and_the_missing_values_of_stata(routes):
    assert routes('"x" "y"\n"1" 450 2\n"2" 120 4\n"3" 30 9\n')["estimates"] == [200, 5]
    found = routes("g,x\na,1\nb,.\nc,.a\nd,4\n", columns="x", nan_policy="omit")
    assert (found["estimates"], found["n_dropped"]) == ([2.5], 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "ci {} --columns x",
        "ci {} --columns x --by g --baseline a",
        "compare {} --columns x --by g",
        "compare {} --columns x y",
        "regress {} 'x ~ y'",
        "calibrate {} --columns x --k 1.5 --bandwidth 1",
        "simulate {} --columns x --n 5",
        "coverage {} --columns x --n 5 --n-samples 3",
        "power {} --columns x --n 5 --effect 1 --n-samples 3",
    ],
)
def test_a_note_is_a_finding_and_is_said_once(shell, tmp_path, command):
    rows = [["ab"[k % 2], x, k * k] for k, x in enumerate(SCORES)]
    (path := tmp_path / "data.csv").write_text(csv([["g", "x", "y"], *rows, ["Sum", 668.5, 204]]))
    for options in ("", "--format csv"):
        status, out, err = shell(f"{command.format(path)} {options}")
        assert (status, " ".join((out + err).split()).count("left out: line 11")) == (0, 1), err
    assert "summary-rows" in str(shell.json(command.format(path)))


def test_notes_in_python(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(csv([["pupil", "x"], *PUPILS, *SUMMARIES["extremes"]]))
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = bj.compare(tmp_path / "a", tmp_path / "b", columns="x", rng=1)
    assert (result.n, result.n_dropped, len(caught)) == (18, 6, 1)
    assert [found.code for found in result.findings] == ["summary-rows"] * 2
    result.save(tmp_path / "report.html")
    assert "summarise the others" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("statistic", ["auc(ill)", "average_precision(ill)"])
def test_classes_may_be_text_in_python_too(shell, tmp_path, statistic):
    (path := tmp_path / "data").write_text(
        csv([["y", "x"], *zip(["ill", "well", "ill"] * 3, SCORES, strict=True)])
    )
    expected = shell.column("estimate", f"ci {path} --stat '{statistic}'")
    assert [bj.bootstrap(path, statistic, **QUICK).estimate] == expected


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["to_csv", "to_parquet"])
@pytest.mark.parametrize("most_loaded", [10**6, 0])
def test_a_function_may_get_text(shell, tmp_path, monkeypatch, kind, most_loaded):
    monkeypatch.setattr(source, "MOST_LOADED", most_loaded)
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"x": SCORES * 4, "g": ["a", "b", "b"] * 12, "arm": ["u", "v"] * 18})
    getattr(frame, kind)("data")
    code = "def gap(x, g):\n    return x[g == 'a'].mean() - x[g == 'b'].mean()\n"
    (tmp_path / "own.py").write_text(code)
    exec(code, own := {})
    typed = "data --stat own.py:gap --columns x g --method none --n-resamples 9"
    expected = pytest.approx([own["gap"](frame.x, frame.g)])
    assert shell.column("estimate", f"ci {typed}") == expected
    assert [bj.bootstrap("data", own["gap"], columns=["x", "g"], **QUICK).estimate] == expected
    u, v = (own["gap"](rows.x, rows.g) for _, rows in frame.groupby("arm"))
    assert shell.column("estimate", f"compare {typed} --by arm")[-1] == pytest.approx(u - v)

    def kinds(x, g):
        return 1.0 * (type(g) is np.ndarray and x.dtype == float and isinstance(g[0], str))

    assert bj.bootstrap("data", kinds, columns=["x", "g"], **QUICK).estimate == 1


def test_parquet_checksums(routes):
    table = pa.table({"x": SCORES})
    pq.write_table(
        table, routes.path, compression=None, write_page_checksum=True, write_statistics=False
    )
    assert routes()["estimates"] == pytest.approx([np.mean(SCORES)])
    good, bad = (np.float64(x).tobytes() for x in (88.5, 8.5))
    assert "cannot be read as Parquet" in routes(routes.path.read_bytes().replace(good, bad))


def test_a_folder_is_read_as_pyarrow_reads_it(routes):
    for k, month in enumerate(["01", "02", "10"]):
        (folder := routes.path / f"month={month}").mkdir(parents=True)
        pd.DataFrame({"x": SCORES[k::3]}).to_parquet(folder / "a.parquet")
    pd.DataFrame().to_parquet(folder / "b.parquet")
    pd.DataFrame({"x": pd.Series([], dtype=str)}).to_parquet(folder / "_skipped.parquet")
    frame = pq.read_table(routes.path).to_pandas().astype({"month": int})
    assert routes(by="month")["terms"] == ["1", "2", "10"]
    assert_allclose(
        routes(None, "x ~ month")["estimates"], np.polyfit(frame.month, frame.x, 1)[::-1]
    )


@pytest.mark.parametrize(
    "content",
    [
        "A title\nid;x\n;kg\n1;1,5\n2;2,5\n",
        "id,x\n1,1.5\n2,2.5\nSource: us\n",
        workbook(A=[["x"], [1.5], [2.5]], B=[["x"], [3], [4]]),
    ],
    ids=range(3),
)
def test_the_remedy_for_python_works(tmp_path, content):
    (path := tmp_path / "data").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    with pytest.raises(bj.InputError) as error:
        bj.bootstrap(path, columns="x")
    assert "--" not in str(error.value).replace(str(path), "")
    assert next(remedies(error.value, path)).x.tolist() == [1.5, 2.5]


@pytest.mark.usefixtures("streaming")
def test_an_error_keeps_its_remedy_on_the_way_from_a_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "HEAD_LINES", 10)
    monkeypatch.setattr(text, "PARTITION_BYTES", 2000)
    (path := tmp_path / "data").write_text("x\n" + "1.5\n2\n" * 500 + "?\n" + "1.5\n2\n" * 2000)
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
        pytest.raises(bj.InputError, match=r"data: Line 1002.*skip_lines=\[1002\]"),
    ):
        bj.bootstrap(path, executor=pool)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_any_kind_of_file(routes, monkeypatch, seed):
    """The routes agree, and what they do not refuse is right."""
    rng = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[rng.integers(len(choices))]

    monkeypatch.setattr(text, "HEAD_LINES", any_of(100_000, 20))
    n, digits, sign = any_of(12, 40), any_of(0, 1, 3), any_of("", "", "%", "€")
    labels = any_of(["a", "b"], ["partial", "total"], ["1.1", "1.10"], ["007", "7"], ["EU", "NA"])
    frame = pd.DataFrame(
        {"g": rng.permutation(labels * (n // 2)), "x": rng.lognormal(6, 1, n).round(digits)}
    )
    frame.loc[rng.integers(n, size=any_of(0, 2)), "x"] = np.nan
    separator, marks = any_of(*",;\t| ", None), any_of(".", ",", ".,", ",.")
    absent = any_of("NA", ".", "NaN", "" if separator != " " else "NA")
    summary = any_of([], [], [("Total", frame.x.sum())], [("Group average", frame.x.mean())])

    def written(x):
        cell = f"{x:,.{digits}f}".translate({ord("."): marks[0], ord(","): marks[1:]}) + sign
        return absent if np.isnan(x) else cell

    if separator is None:
        frame.to_parquet(routes.path, row_group_size=5)
    else:
        rows = [(g, written(x)) for g, x in (*frame.itertuples(index=False), *summary)]
        pd.DataFrame(rows, columns=["g", "x"]).to_csv(routes.path, sep=separator, index=False)
    options = any_of({"columns": "x"}, {"by": "g"}, {"formula": "x ~ 0 + C(g)"})
    found = routes(**options, nan_policy="omit")
    if isinstance(found, str):
        assert re.search("decimals or thousands|missing value or a label", found)
    else:
        means = [frame.x.mean()] if "columns" in options else frame.groupby("g").x.mean()
        assert sorted(found["estimates"]) == pytest.approx(sorted(means))
        assert found["n_dropped"] == frame.x.isna().sum() + len(summary) * bool(separator)
