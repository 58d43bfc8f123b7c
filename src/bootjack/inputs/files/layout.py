"""Where the table is in a text, from its top lines: its separator, its header and its columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import NamedTuple

import pyarrow as pa

from bootjack.core.errors import InputError, listing
from bootjack.core.lazy import lazy
from bootjack.inputs.files.cells import Buffer, is_missing, is_name, is_number
from bootjack.inputs.files.form import (
    FileError,
    Form,
    Remedy,
    Roles,
    folded,
    hits,
    places,
    positions,
)

ONE_COLUMN = "\x1f"
"""A separator that no text holds."""
# Commas and spaces come last, since they also occur within numbers and names.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}
_TOP_LINES, _TOP_CHARACTERS, _LEAST_LONG_LINES = 300, 1 << 17, 8
_CONTROL = re.compile("[\0-\x08\x0e-\x1b]")
_DATE = re.compile(r"\d+[-/:]\d|\d+\.\d\d?\.\d")


class Record(NamedTuple):
    line: int
    """Where it starts, counted from 1."""
    end: int
    """Its last line, which is a later one if a quoted cell holds a line break."""
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells, up to the last that holds something."""
        return next((k for k in range(len(self.cells), 0, -1) if self.cells[k - 1]), 0)


def split(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), first_line
    for cells in reader:
        end = first_line + reader.line_num - 1
        yield Record(line, end, [cell.strip() for cell in cells])
        line = end + 1


def join(rows: Iterable[Iterable[str]], separator: str) -> bytes:
    """One line for each row."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([cell.replace("\n", " ").replace("\r", " ") for cell in row] for row in rows)
    return text.getvalue().encode()


def each_line(text: Buffer) -> Iterator[str]:
    """With its end, whichever kind that is."""
    return io.TextIOWrapper(pa.BufferReader(text), encoding="utf-8", newline="")


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    """Empty text for a column without a name."""
    first_line: int
    top: list[Record]
    """The first rows of data."""

    @lazy
    def names(self) -> list[str]:
        """No two are the same. R's own V1 may stand beside its unnamed column of row names."""
        counts = Counter(given := [" ".join(name.split()) for name in self.header])
        return [
            name + f" (column {k})" * (counts[name] > 1)
            if name
            else f"V{k}" + "_" * (f"V{k}" in counts)
            for k, name in enumerate(given, 1)
        ]

    def cells(self, k: int) -> list[str]:
        return ["".join(record.cells[k : k + 1]) for record in self.top]

    def values(self, k: int) -> list[str]:
        """The first cells of a column, less the missing ones."""
        return [cell for cell in self.cells(k) if not is_missing(cell)]

    def holds_text(self, k: int) -> bool:
        others = [cell for cell in self.values(k) if not is_number(cell)]
        words = sum(bool(is_name(cell) or _DATE.match(cell)) for cell in others)
        return words > 0 and words + len(others) > len(self.values(k))

    def name_like_data(self) -> str:
        """One that could be a cell of its column, unless the others show that these are names."""
        alike = [n for k, n in enumerate(self.header) if is_number(n) or (n and n in self.cells(k))]
        if not (alike and any(map(is_name, self.header))):
            return ""
        for k, name in enumerate(self.header):
            has_numbers = any(map(is_number, self.values(k))) and not self.holds_text(k)
            if self.values(k) and not is_missing(name) and is_number(name) != has_numbers:
                return ""
        years, *below = (
            [*filter(is_number, r)] for r in (self.header, *(r.cells for r in self.top))
        )
        are_years = (
            years[1:] and _are_years(years) and not any(map(_are_years, filter(None, below)))
        )
        return "" if are_years else alike[0]

    def data_columns(self) -> list[int]:
        """All but empty columns, and the row labels that pandas and R put first."""
        filled = {k for record in self.top for k, cell in enumerate(record.cells) if cell}
        columns = [k for k, name in enumerate(self.header) if name or k in filled]
        has_labels = self.header[0] in ("", "Unnamed: 0") and any(self.header[1:])
        return [k for k in columns if k or not has_labels]


def find_layout(text: Buffer, wanted: Sequence[str], form: Form) -> Layout:
    layout = _layout(text, wanted, form)
    if not layout.top:
        raise FileError(f"It has no rows below the header {listing(layout.names)}.")
    repeated: dict[str, list[str]] = {}
    for k, (given, name) in enumerate(zip(layout.header, layout.names, strict=True), 1):
        if name.endswith(f" (column {k})"):
            repeated.setdefault(folded(given), []).append(name)
    for typed in wanted if repeated else ():
        if (alike := repeated.get(folded(typed), []))[1:] and typed not in layout.names:
            raise FileError(
                f"{len(alike)} columns are named {typed!r}. Rename all but one, or ask for "
                f"{listing(alike, 'or')}."
            )
    return layout


def _layout(text: Buffer, wanted: Sequence[str], form: Form) -> Layout:
    lines = _top_lines(text)
    if not any(line.strip() for line in lines):
        raise InputError("It holds no data. Check that it was saved in full.")
    if "\0" in lines[0] or len(_CONTROL.findall("".join(lines)[:2000])) > 50:
        wide = Remedy("If it is UTF-16", "encoding", "utf-16-le")
        raise FileError(
            "It is not plain text, nor any table that bootjack reads. Save it as CSV.", wide
        )
    if form.header is not False and (layout := _as_r_writes(lines)):
        return layout
    separator = _separator(lines, wanted, form)
    records = _records(lines, separator)
    if not records:
        raise InputError("It holds no data that can be read as a table. Check its separator.")
    header = _header(records, wanted, form.header)
    if header is None:
        top = [record for record in records if not _is_comment(record)] or records
        return Layout(separator, [""] * len(top[0].cells), top[0].line, top)
    top = [record for record in records if record.line > header.end]
    # Between commas, a cell too many is more often a decimal comma than a row's name.
    is_short = separator != "," and _has_row_names(header, top)
    layout = Layout(separator, [""] * is_short + header.cells, header.end + 1, top)
    # Cells are often copied without their names, and a row with words then looks like names.
    if form.header is None and not hits(header.cells, wanted) and (name := layout.name_like_data()):
        raise _names_or_data(records, header, f"{name!r} looks like the cells below it")
    return layout


def _names_or_data(records: list[Record], first: Record, reason: str) -> FileError:
    above = [record.line for record in records if record.line < first.line]
    return FileError(
        f"Line {first.line} may be data, or the names of the columns, since {reason}.",
        *[Remedy("First, to leave out the title above it", "skip_lines", above)] * bool(above),
        Remedy("If it is data", "header", False),
        Remedy("If it is names", "header", True),
    )


def _as_r_writes(lines: list[str]) -> Layout | None:
    """R's write.table quotes or counts the rows' names, and gives their column no heading."""
    names = r'"[^"]*"([ \t,;|])' if lines[0].startswith('"') else r"1( ).*\n2 .*\n3 .*\n4 .*\n5 "
    if row := re.match(names, "".join(lines[1:6])):
        header, *top = _records(lines, row[1]) or [Record(1, 1, [])]
        if _has_row_names(header, top) and any(map(is_number, top[0].cells)):
            return Layout(row[1], ["", *header.cells], header.end + 1, top)
    return None


def _has_row_names(header: Record, top: list[Record]) -> bool:
    rows = [record for record in top if len(record.cells) == len(header.cells) + 1]
    names = {record.cells[0] for record in rows}
    if not (
        2 * len(rows) > len(top) and len(names) == len(rows) and any(r.cells[-1] for r in rows)
    ):
        return False
    return all(header.cells) and (all(map(str.isdigit, names)) or any(map(is_name, names)))


def _top_lines(text: Buffer) -> list[str]:
    """Fewer of a wide table, since each is split in several ways."""
    source, lines, size = islice(each_line(text), _TOP_LINES), [], 0
    for line in source:
        lines.append(line)
        if (size := size + len(line)) > _TOP_CHARACTERS:
            break
    return [*lines, *islice(source, _LEAST_LONG_LINES)]


def _records(lines: list[str], separator: str) -> list[Record]:
    records = list[Record]()
    with suppress(csv.Error):  # an unclosed quote is reported when the whole table is read
        records.extend(record for record in split(lines, separator) if record.extent)
    return records


def _separator(lines: list[str], wanted: Sequence[str], form: Form) -> str:
    if form.separator is not None:
        separator = _SPELLED.get(form.separator.lower(), form.separator)
        if len(separator.encode(errors="ignore")) != 1 or separator in '"\r\n':
            raise FileError(
                f"The separator is {form.separator!r}. Use one character, tab or space."
            )
        return separator
    tables = {separator: _records(lines, separator) for separator in (*_SEPARATORS, ONE_COLUMN)}
    found = {s: max((hits(r.cells, wanted) for r in tables[s]), default=0) for s in tables}
    candidates = [s for s in tables if found[s] == max(found.values())]
    # A single name that is found may be a part of a heading such as "mass, kg".
    if "," in candidates and found[","] < 2 and _is_one_column(tables[ONE_COLUMN], form):
        return ONE_COLUMN
    even = [s for s in candidates if _splits_evenly(tables[s], s)]
    # With no even split, a header that splits still lets a message name the line at fault.
    headed = [s for s in candidates if s != " " and tables[s] and tables[s][0].extent > 1]
    return (even or headed or candidates[-1:])[0]


def _splits_evenly(records: list[Record], separator: str) -> bool:
    if separator == " ":  # words have spaces too
        records = [record for record in records if any(map(is_number, record.cells))]
    return 2 * sum(len(record.cells) > 1 for record in records) > len(records)


def _is_one_column(records: list[Record], form: Form) -> bool:
    """Whether whole lines are numbers, although a comma or a space could split 4,75 or 1 250."""
    numbers = [record for record in records if is_number(record.cells[0])]
    if 2 * len(numbers) < len(records) or not numbers or any("\t" in r.cells[0] for r in numbers):
        return False
    if records[0].cells == [",0"]:  # how pandas heads a series without a name
        return False
    split_up = [record for record in numbers if re.search("[, ]", record.cells[0])]
    if not split_up:
        return True
    marks = [mark for mark in ", " if all(mark in record.cells[0] for record in numbers)]
    above = [r.cells[0] for r in records if r.line < numbers[0].line and not _is_comment(r)]
    if not (any(mark in above[-1] for mark in marks or ",") if above else marks):
        return True
    below = [record.cells[0] for record in records if record.line >= numbers[0].line]
    if any(re.search("[, ]", line) and not is_number(line) for line in below):
        return False
    # A program that wrote "x, y" would put spaces in its rows too, but "mass, kg" is one name.
    if above and ", " not in above[-1]:
        return False
    if form.decimal:
        return True
    raise FileError(
        f"Line {split_up[0].line} is {split_up[0].cells[0]!r}, which may be one number or several.",
        Remedy("For one with a decimal comma", "decimal", "comma"),
        Remedy("For one with a decimal point", "decimal", "point"),
        Remedy("For several", "separator", " " if " " in marks else ","),
    )


def _header(records: list[Record], wanted: Sequence[str], has_header: bool | None) -> Record | None:
    if has_header is not None:
        return records[0] if has_header else None
    named = max(records, key=lambda record: hits(record.cells, wanted))
    if hits(named.cells, wanted):
        return named
    # Titles are narrower than the table, and export details end in an empty line.
    extent = mode(record.extent for record in reversed(records))
    rows = [record for record in records if not _is_comment(record)] or records
    start = next((k for k, record in enumerate(rows) if record.extent >= extent), 0)
    for k in range(start + 1, min(len(rows), start + 20)):
        if not any(map(is_name, rows[k - 1].cells)):
            break
        names = [cell for cell in rows[k].cells if cell]
        if rows[k].line > rows[k - 1].end + 1 and len(names) >= extent and all(map(is_name, names)):
            return rows[k]
    first, above = rows[start], [row for row in rows[:start] if any(map(is_name, row.cells))]
    # A header can be narrow too, if the last columns have no names.
    is_narrow = bool(above) and above[-1].extent > 1 and any(map(is_number, first.cells))
    if any(map(is_name, first.cells)) and not is_narrow:
        return first
    if above:
        return above[-1]
    is_counting = _counts_up(first.cells)
    index = [row.cells[0] for row in rows[start + 1 :]]
    if is_counting and not first.cells[0] and _counts_up(index) and all(index):
        return first
    if is_counting or (_are_years(first.cells) and not any(_are_years(r.cells) for r in rows[1:])):
        held = "the numbers that pandas gives unnamed ones" if is_counting else "only years"
        raise _names_or_data(records, first, f"it holds {held}")
    return None


def _is_comment(record: Record) -> bool:
    """A heading such as "# of cases" is none, as long as other names stand beside it."""
    return record.cells[0].startswith(("# ", "sep=")) and record.extent == 1


def _counts_up(cells: list[str]) -> bool:
    """The 0, 1, 2 that pandas calls columns and rows by default."""
    filled = [cell for cell in cells if cell]
    return bool(filled) and all(cell == str(k) for k, cell in enumerate(filled))


def _are_years(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return all(re.fullmatch(r"(19|20)\d\d", c) for c in filled) and filled == sorted(set(filled))


def choose(layout: Layout, wanted: Sequence[str], roles: Roles) -> tuple[list[int], dict[str, int]]:
    """The positions of the data's columns, and of the labels and weights."""
    others = places(layout.names, roles.names)
    names = wanted or _all_names(layout, others.values(), roles.classes)
    return positions(layout.names, names), others


def _all_names(layout: Layout, taken: Collection[int], classes: Sequence[int]) -> list[str]:
    free = [k for k in layout.data_columns() if k not in taken]
    words = {k for k in free if layout.holds_text(k)}
    texts = [layout.names[k] for at, k in enumerate(free) if at not in classes and k in words]
    if not texts:
        return [layout.names[k] for k in free]
    numeric = [layout.names[k] for k in free if not layout.holds_text(k)]
    if not numeric:
        raise FileError(
            f"No column holds numbers: there is text in {listing(texts)}.",
            Remedy("If another character, such as a colon, parts the columns", "separator", ":"),
        )
    choice = Remedy(f"To choose from {listing(numeric)}", "columns")
    raise FileError(f"There is text in {listing(texts)}.", choice)
