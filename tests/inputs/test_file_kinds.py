"""Every kind of file gives the clean file's answer, and a kind that is not read is named."""

import gzip
import io
import json
import pickle
import sqlite3

import matplotlib.image
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import bootjack as bj
from bootjack.inputs.files import source, text

FRAME = pd.DataFrame(
    {"Größe": [1.5, 2.25, 4.0, 8.5, 3.0, 7.0, 6.5, 0.5], "city": ["Köln", "€ town"] * 4}
)
CODED = pd.DataFrame({"score": [1, 2, 3, 3, 2, 1, 3, 3], "arm": [1.0, 2.0] * 4})
WORDS = {"score": {1: "never", 2: "at times", 3: "often"}, "arm": {1: "drug", 2: "placebo"}}
QUICK = {"method": "none", "n_resamples": 9, "rng": 1}


def as_text(encoding, **form):
    return lambda path: path.write_bytes(FRAME.to_csv(index=False, **form).encode(encoding))


WRITERS = {
    "JSON Lines": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "JSON records": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "JSON with a mark": lambda path: path.write_text(FRAME.to_json(orient="records"), "utf-8-sig"),
    "gzipped JSON": lambda path: FRAME.to_json(path, orient="records", compression="gzip"),
    "Feather": FRAME.to_feather,
    "Feather of polars": lambda path: pl.from_pandas(FRAME).write_ipc(path),
    "its categories": lambda path: pl.from_pandas(FRAME.astype({"city": "category"})).write_ipc(
        path
    ),
    "gzipped Parquet": lambda path: path.write_bytes(gzip.compress(FRAME.to_parquet())),
    "Stata": lambda path: FRAME.to_stata(path, write_index=False, version=118),
    "SPSS": lambda path: pyreadstat.write_sav(FRAME, path),
    "compressed SPSS": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "UTF-16": as_text("utf-16", sep="\t", lineterminator="\r\n"),
    "Windows-1252": as_text("cp1252", sep=";", decimal=",", lineterminator="\r\n"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


@pytest.mark.parametrize("kind", WRITERS)
def test_the_same_table_from_each(kind, path, shell):
    WRITERS[kind](path)
    result = bj.bootstrap(path, columns="Größe", by="city", **QUICK)
    means = FRAME.groupby("city")["Größe"].mean()
    assert dict(zip(result.terms, result.estimate, strict=True)) == pytest.approx(dict(means))
    typed = shell.column("estimate", f"ci {path} --columns Größe --by city --method none")
    assert typed == result.estimate.tolist()
    assert bj.read(path).to_dict("list") == FRAME.to_dict("list")
    named = [f.message for f in result.findings if f.code == "encoding"]
    assert [kind in message for message in named] == [True] * (kind in ("UTF-16", "Windows-1252"))


def test_an_encoding_that_shows_late_in_a_streamed_file(path, monkeypatch):
    monkeypatch.setattr(source, "MOST_LOADED", 0)
    monkeypatch.setattr(text, "PARTITION_BYTES", 40)
    monkeypatch.setattr(text, "_TOP_BYTES", 40)
    rows = [f"{k % 7},{'Bonn' if k < 40 else 'Köln'}\n" for k in range(50)]
    path.write_bytes("".join(["x,city\n", *rows]).encode("cp1252"))
    result = bj.bootstrap(path, columns="x", by="city", **QUICK)
    assert result.terms == ("Bonn", "Köln")
    assert "encoding" in [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    "write",
    [
        lambda path: CODED.to_stata(path, write_index=False, value_labels=WORDS),
        lambda path: pyreadstat.write_sav(CODED, path, variable_value_labels=WORDS),
    ],
    ids=["Stata", "SPSS"],
)
def test_value_labels_name_groups_and_codes_are_measured(write, path):
    write(path)
    result = bj.bootstrap(path, columns="score", by="arm", **QUICK)
    assert result.terms == ("drug", "placebo")
    assert result.estimate.tolist() == CODED.groupby("arm").score.mean().tolist()
    (note,) = (f.message for f in result.findings if f.code == "value-labels")
    assert "3 is 'often'" in note
    assert bj.regress("score ~ C(arm)", path, **QUICK).terms[1] == "C(arm)[T.placebo]"
    assert bj.read(path).score.tolist() == CODED.score.map(WORDS["score"]).tolist()


def test_declared_missing_codes_and_labels_that_are_alike(path):
    frame = pd.DataFrame({"age": [30, 99, 50, 40], "g": [1, 2, 3, 3]})
    words = {"g": {1: "other", 2: "other"}, "age": {99: "refused"}}
    pyreadstat.write_sav(frame, path, variable_value_labels=words, missing_ranges={"age": [99]})
    assert bj.bootstrap(path, columns="age", nan_policy="omit", **QUICK).estimate == 40
    assert bj.read(path, "age", labels="g").g.tolist() == ["other (1)", "other (2)", "3", "3"]


def test_json_keys_may_come_late_or_be_nested(path):
    path.write_text('[{"a": 1}, {"a": 2, "b": {"c": 5}}, {"a": 6, "b": {"c": 7}}]')
    assert bj.bootstrap(path, columns="b.c", nan_policy="omit", **QUICK).estimate == 6


def test_the_nan_that_python_writes_in_json_lines_is_missing(path):
    rows = [{"x": 1, "g": 'a "NaN"'}, {"x": np.nan, "g": "b"}, {"x": 2.5, "g": "b"}]
    path.write_text("\n".join(map(json.dumps, rows)))
    assert bj.read(path).dropna().to_dict("records") == [rows[0], rows[2]]


def test_dates_and_long_ids_are_text_in_a_frame(path):
    path.write_text(
        "day,id,x\n2024-01-01,1800000000000000001,1\n2024-01-02,1800000000000000002,4\n"
    )
    assert bj.read(path).iloc[1].tolist() == ["2024-01-02", "1800000000000000002", 4]


def saved(write):
    write(data := io.BytesIO())
    return data.getvalue()


def database():
    (connection := sqlite3.connect(":memory:")).execute("create table t (x)")
    return connection.serialize()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (saved(lambda to: matplotlib.image.imsave(to, np.eye(2))), "a picture"),
        (saved(lambda to: np.save(to, np.eye(2))), "NumPy"),
        (saved(lambda to: np.savez(to, x=np.eye(2))), "NumPy"),
        (saved(lambda to: FRAME.to_csv(to, compression="xz")), "archive"),
        (pickle.dumps(FRAME), "pickle"),
        (database(), "SQLite"),
        (FRAME.to_html().encode(), "web page"),
        (gzip.compress(b"X\n\0\0\0\3"), "of R"),
        (np.random.default_rng(1).bytes(5000), "not plain text"),
        (FRAME.to_json().encode(), "one JSON object"),
        (b'// exported\n[{"x": 1}, {"x": 2}]', "JSON below a comment"),
        (b'{"x": 1}\n{"x": "a"}\n', "JSON.*one type"),
        (saved(FRAME.to_feather)[:-20], "cannot be read as Feather"),
        (saved(lambda to: CODED.to_stata(to))[:200], "cannot be read as Stata"),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_is_named(content, said, path):
    path.write_bytes(content)
    with pytest.raises(bj.InputError, match=said):
        bj.bootstrap(path)
