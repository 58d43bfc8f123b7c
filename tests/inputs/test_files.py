"""Every form of a file gives the clean file's numbers, or a message with the remedy."""

import gzip
import io
import zipfile
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

import bootjack as bj
from bootjack import InputError
from bootjack.cli.messages import respell
from bootjack.inputs.files.form import FileError, Form, Roles
from bootjack.inputs.files.opening import open_path

X, Y = [1.5, 2.25, -4.0, 8.5], [1200.5, 30.0, 41.0, 7.0]
CLEAN = "x,y\n1.5,1200.5\n2.25,30\n-4,41\n8.5,7\n"
LABELLED = "who,x,y\nAnn,1.5,1200.5\nBo,2.25,30\nCy,-4,41\nMax,8.5,7\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


class Reader:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "数据 (1).CSV"
        self.notes: list[str] = []

    def __call__(self, content: str | bytes, *wanted: str, **form: Any) -> list[list[float]]:
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            self.data = open_path(str(self.path), wanted, Roles(), Form(**form))
        except FileError as error:
            raise InputError(respell(error.message)) from None
        self.notes = [note.finding.message for note in self.data.notes]
        return [column.tolist() for column in self.data.columns.values()]


@pytest.fixture
def read(tmp_path: Path) -> Reader:
    return Reader(tmp_path)


def workbook(**sheets: list[list[Any]]) -> bytes:
    def cell(value: Any, place: str) -> str:
        if not isinstance(value, str):
            return f'<c r="{place}"><v>{value}</v></c>'
        if value.startswith("#"):
            return f'<c r="{place}" t="e"><v>{value}</v></c>'
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'

    data, kind = io.BytesIO(), "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(data, "w") as archive:
        links = names = ""
        for name, rows in sheets.items():
            names += f'<sheet name="{name}" r:id="{name}"/>'
            links += f'<Relationship Id="{name}" Type="{kind}/worksheet" Target="worksheets/{name}.xml"/>'  # noqa: E501
            body = "".join(
                f'<row r="{r}">'
                + "".join(cell(v, f"{'ABCD'[c]}{r}") for c, v in enumerate(row) if v is not None)
                + "</row>"
                for r, row in enumerate(rows, 1)
            )
            sheet = f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
        root = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        book = f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>'
        archive.writestr("xl/workbook.xml", book)
    return data.getvalue()


ROWS: list[list[Any]] = [["x", "y"], *map(list, zip(X, Y, strict=True))]
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("30\n", "30\r").replace("41\n", "41\r\n").strip(),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "spaces": CLEAN.replace(",", " , ").replace("30", '"30"'),
    "empty rows": "\n" + CLEAN.replace("30\n", "30\n\n,\n") + ",\n\n",
    "row of spaces": CLEAN.replace("30\n", "30\n  \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after rows only": "x,y\n" + CLEAN[4:].replace("\n", ",\n"),
    "capitals": CLEAN.upper(),
    "exponent and minus sign": CLEAN.replace("30", "3E+01").replace("-", "\u2212"),
    "title": "Results, final\n\n" + CLEAN,
    "padded title": "Results,\n,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,4\n\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "decimal commas": GERMAN,
    "quoted decimal commas": 'x,y\n"1,5","1200,5"\n"2,25",30\n-4,41\n"8,5",7\n',
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "signs": "x,y\n$1.5,1200.5%\n$2.25,30%\n-$4,41 %\n$8.5,7%\n",
    "pandas row numbers": pd.DataFrame({"x": X, "y": Y}).to_csv(),
    "single spaces": CLEAN.replace(",", " "),
    "spaces at the margins": CLEAN.replace(",", " ").replace("\n", " \n "),
    "totals": CLEAN + "Total,1278.5\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": pd.DataFrame({"x": X, "y": Y}, index=[5, 3, 9, 1]).to_parquet(),
    "workbook": workbook(Data=ROWS, Empty=[]),
    "workbook with margins": workbook(Data=[["Title"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("wanted", [(), ("x", "y")])
@pytest.mark.parametrize("form", SAME)
def test_same_numbers_as_the_clean_file(read: Reader, form: str, wanted: tuple[str, ...]) -> None:
    assert read(SAME[form], *wanted) == [X, Y]
    assert [name.lower() for name in read.data.columns] == ["x", "y"]


@pytest.mark.parametrize(
    "content",
    [
        "1.5\n2.25\n-4\n8.5",
        "1.5 2.25 -4 8.5\n",
        "1.5,2.25,-4,8.5",
        "[1.5, 2.25, -4, 8.5]",
        "1,5; 2,25; -4; 8,5",
        "1,5\n2,25\n-4\n8,5\n",
        "body mass\n1,5\n2,25\n-4\n8,5\n",
        "Title\n\nmass\n1.5\n2.25\n-4\n8.5\n",
        pd.Series(X).to_csv(),
        "sep=,\nmass\n1.5\n2.25\n-4\n8.5\n",
        "# a comment\n1.5\n2.25\n-4\n8.5\n",
    ],
)
def test_single_column(read: Reader, content: str) -> None:
    assert read(content) == [X]


@pytest.mark.parametrize(
    ("content", "message", "form", "expected"),
    [
        ("4,75\n3,5\n", "--decimal comma", {"decimal": "comma"}, [[4.75, 3.5]]),
        ("4,75\n3,5\n", "--separator ,", {"separator": ","}, [[4, 3], [75, 5]]),
        ("x\n1,250\n980\n", "Line 2.*--decimal", {"decimal": "point"}, [[1250, 980]]),
        ("x\n1,250\n980\n", "Line 2.*--decimal", {"decimal": "comma"}, [[1.25, 980]]),
        ("x;y\n1.250;1\n9;2\n", "'1.250'.*--decimal", {"decimal": "comma"}, [[1250, 9], [1, 2]]),
        ("2019,2020\n1,7\n3.5,4\n", "--header", {"header": True}, [[1, 3.5], [7, 4]]),
        (pd.Series(X).to_csv(index=False), "pandas.*--header", {"header": True}, [X]),
        (pd.Series(X, list("abcd")).to_csv(), "pandas.*--header", {"header": True}, [X]),
        (workbook(A=[[0], *zip(X)]), "pandas.*--header", {"header": True}, [X]),
        ("0\n1\n0\n", "--no-header", {"header": False}, [[0, 1, 0]]),
        ("0,1\n0,1\n1,0.5\n", "--header", {"header": True}, [[0, 1], [1, 0.5]]),
        ("2024\n1.5\n7\n", "years.*--header", {"header": True}, [[1.5, 7]]),
        ("mass, kg\n4,75\n3,5\n", "'4,75'.*--decimal", {"decimal": "comma"}, [[4.75, 3.5]]),
        ("mass, kg\n4\n3,5\n", "'3,5'.*--decimal", {"decimal": "comma"}, [[4, 3.5]]),
        ("x, y\n4,75\n3,5\n", "--separator ,", {"separator": ","}, [[4, 3], [75, 5]]),
        (CLEAN.replace("y\n", "y\nmg,s\n"), "units.*--skip-lines 2", {"skip_lines": [2]}, [X, Y]),
        (CLEAN + "Source: us\n", "Line 6 has 1 cell", {"skip_lines": [6]}, [X, Y]),
        (CLEAN + "8.25,1278.5\n", "sum of.*--skip-lines 6", {"skip_lines": [6]}, [X, Y]),
        ("1\n2\n3\n6\n", "--keep-totals", {"keep_totals": True}, [[1, 2, 3, 6]]),
        (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, [X, Y]),
        (workbook(A=ROWS[:3], B=ROWS), "'A' and 'B'.*--sheet A", {"sheet": "b"}, [X, Y]),
    ],
    ids=range(21),
)
def test_the_named_option_settles_it(
    read: Reader, content: str | bytes, message: str, form: dict[str, Any], expected: Any
) -> None:
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **form) == expected


@pytest.mark.parametrize(
    ("content", "wanted", "message"),
    [
        (CLEAN.replace("41", "<0.1"), "", r"\(1\).CSV: Line 4, column 'y': '<0.1' is not a number"),
        ("<0.1\n2\n3\n", "", "Line 1, column 'V1': '<0.1'"),
        (workbook(A=[*ROWS, [], [1, "#DIV/0!"]]), "", "Line 7, column 'y': '#DIV/0!'"),
        (CLEAN.replace("41", "41%"), "", "Line 4.*one unit"),
        (CLEAN.replace("41", '"4,1"'), "", "Line 4.*decimal mark"),
        (CLEAN.replace("1200", "1,200"), "y", "Line 2 has 3 cells.*quotes"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "", "Line 2 has 4 cells"),
        ('x,note\n1,a\n2,"b\n3,c\n', "x", "quote on line 3"),
        ('x,note\n1,"a\nb"\n?,c\n', "x", "Line 4, column 'x'"),
        (LABELLED, "", "text in 'who'. To choose from 'x' and 'y', give --columns"),
        (LABELLED, "who", "nor is any other cell"),
        (LABELLED, "whom", "Did you mean 'who'"),
        (LABELLED + "Mean,2.5,319.6\n", "x", "Line 6 .* labelled 'Mean'"),
        (LABELLED.replace("Cy", "A Total,3.75,1230.5\nCy"), "x", r"--skip-lines 4\."),
        ("x,x\n1,2\n3,4\n", "x", "2 columns are named"),
        ("mass, kg\n4,75\n3,5\n", "mass", "one number or several"),
        ("x,y\n", "", "no rows"),
        ("", "", "no data"),
        (gzip.compress(CLEAN.encode())[:-9], "", "gzip data are damaged"),
        (workbook(A=ROWS)[:-30], "", "cannot be read as a workbook"),
        (pd.DataFrame({"x": X}).to_parquet()[:-9], "", "cannot be read as Parquet"),
        (pd.DataFrame({"g": ["a"], "x": [1]}).to_parquet(), "", "choose from 'x'"),
    ],
    ids=range(22),
)
def test_refusals(read: Reader, content: str | bytes, wanted: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        read(content, *wanted.split())


@pytest.mark.parametrize("total", [LABELLED + "TOTAL:,8.25,\n", LABELLED + "\nSumme,8.25,1\n"])
def test_totals_are_left_out_with_a_note(read: Reader, total: str) -> None:
    assert read(total, "x") == [X]
    assert "summarise the others" in read.notes[0]


def test_missing_cells_keep_their_row_and_line(read: Reader) -> None:
    assert_array_equal(read("g,x\na,1\n\nb,\nc, n/a\nd,4\n", "x"), [[1, np.nan, np.nan, 4]])
    assert [read.data.row_name(row) for row in range(4)] == [f"line {k}" for k in (2, 4, 5, 6)]


def test_single_column_tells_empty_lines_from_missing_values(read: Reader) -> None:
    assert_array_equal(read('x\n1\n\n""\nNA\n4\n\n'), [[1, np.nan, np.nan, 4]])
    assert read.notes == [
        f"Empty lines, which may be missing values, are left out: line 3 of {read.path}."
    ]


def test_names(read: Reader) -> None:
    assert read("Gro\u0308ße,x,X\n1,2,3\n4,5,6\n", "größe", "X") == [[1, 4], [3, 6]]
    assert read("land,2019,2020\na,1,2\nb,3,4\n", "2020") == [[2, 4]]
    assert read(CLEAN[4:], "v2") == [Y]
    assert read("Mass, kg\n4,75\n3,5\n", "mass, kg") == [[4.75, 3.5]]


@pytest.mark.parametrize(
    "content",
    [
        "a 1.5\nb 3\nc 4\n",
        "ill,well\nwell,well\nill,ill\n",
        "a,NA,2\nb,3,1\nc,4,7\n",
        "no\nyes\nno\n",
    ],
)
@pytest.mark.parametrize("title", ["", "Results\n"])
def test_a_first_row_with_words_may_be_data(tmp_path: Path, content: str, title: str) -> None:
    title *= "yes" not in content  # which would be that column's name
    (path := tmp_path / "data").write_text(title + content)
    with pytest.raises(InputError, match=r"skip_lines=\[1\]" if title else "header=False"):
        bj.read(path)
    for header in (False, True):
        assert len(bj.read(path, header=header, skip_lines=[1] * bool(title))) == 3 - header


@pytest.mark.parametrize(
    "names", ["land,2019,2020", "land,x,10", "land,1-5,6-9", "1,2,y", "land,2024-01-01,2024-02-01"]
)
def test_one_name_that_is_unlike_its_cells_settles_it(tmp_path: Path, names: str) -> None:
    (path := tmp_path / "data").write_text(f"{names}\na,1,2\nb,3,4.5\n")
    assert bj.read(path).columns.tolist() == names.split(",")


def test_columns_that_share_a_name(read: Reader) -> None:
    content = "x,y,x\n1,2,3\n5,7,4\n"
    assert read(content) == [[1, 5], [2, 7], [3, 4]]
    assert read(content, "X (column 3)", "y") == [[3, 4], [2, 7]]


def test_what_only_looks_ambiguous(read: Reader) -> None:
    assert read("0 1 1 0") == [[0, 1, 1, 0]]
    assert read("2024\n1999\n") == [[2024, 1999]]
    assert read(pd.Series([3, 75, 5]).to_csv()) == [[3, 75, 5]]
    assert read("x,y\n4,75\n3,5\n") == read("x, y\n4,75\n3,5\n", "x", "y") == [[4, 3], [75, 5]]


def test_a_wide_file(read: Reader) -> None:
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(15, 2000))).add_prefix("c")
    assert_array_equal(read("A title\n" + frame.to_csv(index=False)), frame.T)


def test_a_narrow_first_line_is_not_always_a_title(read: Reader) -> None:
    assert_array_equal(read("1.5,\n4.5,5\n7,9\n"), [[1.5, 4.5, 7], [np.nan, 5, 9]])
    with pytest.raises(InputError, match="choose from 'x' and 'y'"):
        read("x,y,\n1,2,a\n3,4,b\n")


def test_true_and_false(read: Reader) -> None:
    assert read("won\nTRUE\nfalse\nTrue\n") == [[1, 0, 1]]


def test_a_workbook_holds_exact_numbers(read: Reader) -> None:
    book = workbook(Notes=[["Hello"]], Data=[["x"], [1.234], [0.1 + 0.2], [1e-300]])
    assert read(book, "x") == read(book, "x", decimal="comma") == [[1.234, 0.1 + 0.2, 1e-300]]


def test_a_file_of_many_blocks(read: Reader) -> None:
    values = np.random.default_rng(1).normal(size=200_000)
    values[::1000] = np.nan
    lines = pd.DataFrame({"g": "plot", "x": values}).to_csv(index=False).splitlines()
    lines.insert(150_000, "")
    assert_array_equal(read("\r\n".join(lines), "x"), [values])
    assert read.data.row_name(199_999) == "line 200002"
    lines.insert(170_000, "Subtotal,1")
    with pytest.raises(InputError, match="Line 170001 looks like a summary"):
        read("\n".join(lines), "x")


@pytest.mark.parametrize(
    "labels",
    [
        pa.array([b"\xff" * 16, b"\xff" * 16, None, b"\xfe" * 16], pa.binary(16)),
        pa.array([[1], [1], None, [2]]),
        pa.array([0.0, -0.0, np.nan, -0.5]),
        pa.array([2**63 + 1, 2**63 + 1, None, 2**63], pa.uint64()),
    ],
)
def test_labels_in_parquet(tmp_path: Path, labels: Any) -> None:
    pyarrow.parquet.write_table(pa.table({"x": X, "id": labels}), path := tmp_path / "ids")
    found = open_path(str(path), (), Roles(["id"]), Form()).others["id"]
    assert found.factorize()[0].tolist() == [0, 0, -1, 1]


def test_labels_that_look_alike_are_one(tmp_path: Path) -> None:
    sites = ["Orl\xe9ans 1", "Orle\u0301ans\xa01", ' "Orl\xe9ans  1"', "Orl\xe9ans 1\0", "b"]
    (path := tmp_path / "sites").write_bytes("".join(f"1,{s}\n" for s in ["g", *sites]).encode())
    found = open_path(str(path), (), Roles(["g"]), Form()).others["g"]
    assert found.tolist() == [sites[0]] * 4 + ["b"]
