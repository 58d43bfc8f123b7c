"""The chosen columns of a text table, whether it is read at once or a partition at a time.

The layout is found from the top lines, and each column's notation from the head of the file. From
there on no cell's reading depends on another, so the partitions cannot change what is read.
"""

import codecs
import os
import re
import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from bootjack.core.arrays import Indices
from bootjack.core.errors import Finding, listing
from bootjack.core.interrupt import checkpoint
from bootjack.core.lazy import lazy, lazy_once
from bootjack.core.rounding import require_written_digits
from bootjack.inputs.files.body import Body, Lines, Rows, read_body
from bootjack.inputs.files.cells import (
    MARKS,
    Buffer,
    Cells,
    Notation,
    cut,
    decimal_shown,
    is_name,
    is_number,
    owned,
    read_labels,
    take,
)
from bootjack.inputs.files.form import Decimal, FileError, Form, Remedy, Roles, hits
from bootjack.inputs.files.layout import ONE_COLUMN, Layout, choose, each_line, find_layout
from bootjack.inputs.files.source import Admit, Opener, Source, faults_of, stamp, unchanged
from bootjack.inputs.files.summaries import summary_lines
from bootjack.inputs.tables import FileColumns, Note

PARTITION_BYTES = 1 << 24
HEAD_LINES, _HEAD_CELLS, _TAIL_LINES = 100_000, 1 << 22, 2000
_TOP_BYTES, _MAPPED_SIZE = 1 << 20, 1 << 22
_ENCODINGS = {"utf-16": "UTF-16", "sloppy-windows-1252": "Windows-1252", "macroman": "Mac Roman"}


def text_opener(title: str, data: Buffer, form: Form, admit: Admit | None = None) -> Opener:
    text, guess = as_text(data, form.encoding)
    text = _without_lines(text, form.skip_lines)
    if (column := _standing(text)) is not None:
        text, form = column, replace(form, header=bool(form.header))

    def source(wanted: Sequence[str], roles: Roles) -> Source:
        layout = find_layout(text, [*wanted, *roles.names], form)
        below = text[_length(text, layout.first_line - 1) :]
        if admit:
            admit(len(Lines(below)), len(layout.data_columns()))
        return Text(title, layout, wanted, roles, form, guess, below)

    return source


class Text(Source):
    """A text in memory, which is one partition."""

    partitions = 1
    _has_gaps = True

    def __init__(
        self,
        title: str,
        layout: Layout,
        wanted: Sequence[str],
        roles: Roles,
        form: Form,
        guess: str,
        below: Buffer = None,
    ) -> None:
        """`guess` names the encoding, as `as_text` does, and `below` is all below the header."""
        self._layout, self._guess, self._below = layout, guess, below
        self.title, self._form, separator = title, form, layout.separator
        self._head_end = layout.first_line + min(
            HEAD_LINES, _HEAD_CELLS // len(layout.header) + 300
        )
        wanted, roles = roles.among([layout.names[k] for k in layout.data_columns()], wanted)
        self._chosen, self._others = choose(layout, wanted, roles)
        self.names, self._roles = [layout.names[k] for k in self._chosen], roles
        factors = list(filter(self._is_factor, self._chosen))
        self._labels = factors + [self._others[name] for name in roles.labels]
        weights = [self._others[name] for name in roles.weights]
        self._measures = [k for k in self._chosen if k not in factors] + weights
        classes = [k for at, k in enumerate(self._chosen) if at in roles.classes]
        self._classes = list(filter(layout.holds_text, classes)) if roles.is_mixed else classes
        # Beside semicolons, tabs or bars, or a number such as 950, 1.200 may well be thousands.
        may_group = any(map(self._may_group, self._measures))
        are_whole = all(cell.isdigit() for k in self._measures for cell in layout.values(k))
        self._points = separator not in ";\t|" and not (may_group or are_whole)
        cells = (c for row in layout.top for k, c in enumerate(row.cells) if k not in self._labels)
        self._likely = decimal_shown(cells)
        # A quoted list such as "1,2" must not change how 1.234 is read.
        if may_group if self._likely == "point" else separator == ",":
            self._likely = None

    def _is_factor(self, k: int) -> bool:
        """Levels that a formula names by numbers stay numbers, unless that would merge some."""
        name = self._layout.names[k]
        if self._roles.is_frame:  # where a long id is text too, as a float would round it
            is_long = any(re.fullmatch(r"\d{16,}", cell) for cell in self._layout.values(k))
            is_said = hits([name], [*self._roles.labels, *self._roles.factors]) > 0
            return is_said or is_long or self._layout.holds_text(k)
        if not self._roles.factors.get(name):
            return name in self._roles.factors
        plain = {cell for cell in self._layout.values(k) if re.fullmatch(r"-?\d+\.?\d*", cell)}
        return len(set(map(float, plain))) < len(plain)

    def _may_group(self, k: int) -> bool:
        cells = re.sub(r"[^\d.,\n]", "", "\n".join(values := self._layout.values(k)))
        has_both = re.search(r"\.\d{3}$", cells, re.M) and re.search(r"^\d\d+$", cells, re.M)
        return bool(has_both) and not decimal_shown(values)

    @lazy
    def _head(self) -> Body:
        return self._body(range(1), self._form.decimal or self._likely, self._classes)

    @lazy_once
    def _notations(self) -> dict[int, Notation]:
        """Of the columns that hold numbers. The others are labels."""
        body, known = self._head, (self._form.decimal, self._likely, self._points)
        count = bisect_left(body.lines, self._head_end)
        cells = {k: body.columns[k][:count] for k in self._measures}
        notations = {k: Notation.of(column, *known) for k, column in cells.items()}
        require_written_digits({self._layout.names[k]: self._layout.cells(k) for k in cells})
        if any(_holds_words(cells[k], notations[k]) for k in self._classes if k in cells):
            return {k: notation for k, notation in notations.items() if k not in self._classes}
        return notations

    def _body(self, parts: range, decimal: Decimal | None, texts: list[int]) -> Body:
        """With the columns that are not `texts` as numbers, if they are all plain ones."""
        is_text = dict.fromkeys(self._measures, False) | dict.fromkeys(self._labels + texts, True)
        mark = MARKS[decimal][0] if decimal else "." * self._points
        text, first = self._text(parts)
        return read_body(text, self._layout, is_text, mark, first)

    def _text(self, parts: range) -> tuple[Buffer, int | None]:
        """And its first line, unless it is the whole."""
        return self._below, None

    def _stretch(self, parts: range) -> Rows:
        return self._whole

    @lazy
    def _has_total(self) -> bool:
        return any(self._whole.body.rows.containing("total"))

    @lazy
    def _whole(self) -> Rows:
        return self._parsed(self._head)

    def _parsed(self, body: Body) -> Rows:
        numbers = [notation.read(body.columns[k]) for k, notation in self._notations.items()]
        columns = [values for values, _ in numbers]
        filled = np.arange(len(body.rows), dtype=np.uint32)
        # A row is empty only if the columns that are not in use are empty too.
        if all(np.isnan(column).any() for column in columns) and (empty := body.empty_rows()).size:
            filled, columns = np.delete(filled, empty), [np.delete(c, empty) for c in columns]
        return Rows(body, filled, columns, [unread for _, unread in numbers])

    def _ends(self) -> tuple[range, range]:
        """The partitions that hold the head, and those that hold the tail."""
        return range(1), range(1)

    def _each(self) -> Iterator[Rows]:
        for k in range(self.partitions):
            checkpoint()
            yield self._stretch(range(k, k + 1))

    @lazy_once
    def _summaries(self) -> list[int]:
        if self._form.keep_totals:
            return []
        head, tail = map(self._stretch, self._ends())
        for (k, own), unread in zip(self._notations.items(), head.unread, strict=True):
            cell = head.body.columns[k][row := int(unread.argmax())].as_py()
            if own.in_doubt and unread[row] and is_number(cell) and re.search("[.,]", cell):
                raise self._fault(head.body, k, row, False)  # or sums would seem not to fit
        return summary_lines(head, tail, self._each, head.before(self._head_end), self._has_total)

    @lazy_once
    def _gaps(self) -> list[int]:
        """In a single column an empty line may be a missing value, so it never goes in silence."""
        if len(self._layout.header) > 1 or not self._has_gaps:
            return []
        empty, ends = list[int](), list[int]()
        for rows in self._each():
            if len(rows) < len(rows.body.rows):
                empty += [rows.body.lines[row] for row in rows.body.empty_rows().tolist()]
            ends += [rows.line(0), rows.line(-1)] if len(rows) else []
        last = min([n for n in self._summaries if n > ends[0]] + ends[-1:], default=0)
        return [n for n in empty if ends and ends[0] < n < last and n not in self._form.skip_lines]

    @property
    def notes(self) -> Sequence[Note]:
        with faults_of(self.title):
            summaries, gaps, notations = self._summaries, self._gaps, self._notations
        notes = [
            self._left_out("summary-rows", "Rows that summarise the others", summaries),
            self._left_out("empty-lines", "Empty lines, which may be missing values,", gaps),
        ]
        if self._guess:
            message = f"{self.title} is not UTF-8, and is read as {self._guess}."
            remedy = "If letters look wrong, save it as UTF-8."
            notes.append(Note(Finding("encoding", message, remedy)))
        for k, notation in notations.items():
            if sign := notation.sign:
                name = self._layout.names[k]
                message = f"Column {name!r} is read as written, without its {sign} signs."
                notes.append(Note(Finding("signs", message, "The result is in the same unit.")))
        return [note for note in notes if note]

    def _left_out(self, code: str, what: str, lines: list[int]) -> Note | None:
        if not lines:
            return None
        where = f"line{'s' * (len(lines) > 1)} {listing(lines, most=5)} of {self.title}"
        message, remedy = f"{what} are left out: {where}.", "The result describes the other rows."
        return Note(Finding(code, message, remedy, serious=True), len(lines))

    def read(self, k: int) -> FileColumns:
        stretch = self._stretch(range(k, k + 1))
        body, rows, columns = stretch.body, stretch.filled, stretch.columns
        lines = [line for line in self._summaries if body.lines[0] <= line <= body.lines[-1]]
        if left_out := list(map(stretch.before, lines)):
            rows, columns = np.delete(rows, left_out), [np.delete(c, left_out) for c in columns]
        values, names = dict(zip(self._notations, columns, strict=True)), self._layout.names
        for at, unread in zip(values, stretch.unread, strict=True):
            if unread.any() and (faulty := rows[unread[rows]]).size:
                raise self._fault(body, at, int(faulty[0]), bool(np.isnan(values[at]).all()))
        row_name = partial(_line_name, body.lines, rows)

        def labels(at: int) -> Any:
            cells = body.columns[at]
            cells = cells if len(rows) == len(cells) else take(cells, rows)
            return read_labels(cells, names[at], partial(self._is_missing, at, row_name))

        return FileColumns(
            {names[at]: values[at] if at in values else labels(at) for at in self._chosen},
            row_name,
            {
                name: values[at] if name in self._roles.weights else labels(at)
                for name, at in self._others.items()
            },
        )

    def _is_missing(self, k: int, row_name: Any, label: str, rows: Indices) -> bool:
        """NA is how R writes a missing label, and also how people write North America."""
        is_among_numbers = all(map(is_number, self._layout.values(k) or [""]))
        if not re.fullmatch("NA|N/A|n/a|NULL|null", label):
            return bool(
                re.fullmatch(r"#N/A|<NA>|NaN|nan|\.[a-z]?" + "|na" * is_among_numbers, label)
            )
        meaning = self._form.na or ("missing" if is_among_numbers else label == "NA" and self._na)
        if not meaning:
            raise FileError(
                f"{row_name(rows[0]).capitalize()}, column {self._layout.names[k]!r}: {label!r} "
                "may be a missing value or a label.",
                Remedy("If it is missing", "na", "missing"),
                Remedy("If it is a label", "na", "label"),
            )
        return meaning == "missing"

    @lazy_once
    def _na(self) -> str | None:
        """Where text stands in quotes and numbers do not, as R has it, the quotes tell."""
        top = bytes(self._text(self._ends()[0])[0][:_TOP_BYTES]).rpartition(b"\n")[0]
        bare = re.sub(rb'"[^"]*"|NA|NaN|Inf|TRUE|FALSE|\de[+-]?', b"", top)
        if b'"' not in top or re.search(rb"[A-Za-z]", bare) or not re.search(rb"\d", bare):
            return None
        quoted, plain = (
            any(re.search(na, self._text(range(k, k + 1))[0]) for k in range(self.partitions))
            for na in (rb'"NA"', rb'NA(?<![\w"]NA)(?![\w"])')
        )
        return "missing" if not quoted else None if plain else "label"

    def _fault(self, body: Body, k: int, row: int, has_no_number: bool) -> FileError:
        error = self._cell_fault(body, k, row, has_no_number)
        error.column = self._layout.names[k]
        return error

    def _cell_fault(self, body: Body, k: int, row: int, has_no_number: bool) -> FileError:
        cell, line, own = body.columns[k][row].as_py().strip(), body.lines[row], self._notations[k]
        cause = f"Line {line}, column {self._layout.names[k]!r}: {cell[:60]!r}"
        if error := own.fault(cell, cause):
            return error
        if has_no_number and not any(map(is_number, self._layout.values(k))):
            others = Remedy("To use others", "columns")
            return FileError(f"{cause} is not a number, nor is any other cell there.", others)
        kind = "a row of units or names" if line == self._layout.top[0].line else "no observation"
        return FileError(
            f"{cause} is not a number. Correct it, or empty the cell to make it a missing value.",
            Remedy(f"If the line is {kind}", "skip_lines", [line]),
        )


class LargeText(Text):
    """A file that is cut between records."""

    def __init__(
        self, title: str, path: Path, wanted: Sequence[str], roles: Roles, form: Form
    ) -> None:
        self._path, self._stamp, self._request = path.absolute(), stamp(path), (wanted, roles)
        self._has_total = self._has_gaps = False
        with path.open("rb") as file:
            start = owned(file.read(_TOP_BYTES) + file.readline(_TOP_BYTES))
            top, guess = as_text(start, form.encoding)
            skipped = [n for n in form.skip_lines if n <= len(Lines(top))]
            layout = find_layout(_without_lines(top, skipped), [*wanted, *roles.names], form)
            super().__init__(title, layout, wanted, roles, form, guess)
            file.seek(0)
            for _ in range(self._layout.first_line - 1):
                file.readline()
            self._starts, self._lines = np.array([*self._cuts(file)]).T
        self.partitions, self.text_size = len(self._starts) - 1, int(self._starts[-1])
        self.rows = int(self._lines[-1] - self._lines[0])
        if stray := [n for n in form.skip_lines if n >= self._lines[-1]]:
            raise _no_line(stray[0])

    def collect(self) -> Any:
        with faults_of(self.title):
            opener = text_opener(self.title, contents(self._path), self._form)
            return opener(*self._request).collect()

    @property
    def _head(self) -> Body:
        return self._body(self._ends()[0], None, self._measures)

    def _ends(self) -> tuple[range, range]:
        head = self._lines[:-1].searchsorted(self._head_end)
        tail = self._lines[1:].searchsorted(self._lines[-1] - _TAIL_LINES)
        return range(head), range(tail, self.partitions)

    def _stretch(self, parts: range) -> Rows:
        plain = {k: n for k, n in self._notations.items() if not (n.sign or n.is_truth)}
        marks = {None if "." in n.in_doubt else n.decimal for n in plain.values()}
        decimal = next(iter(marks)) if len(marks) == 1 else None
        texts = [k for k in self._measures if k not in plain or (len(marks) > 1 and self._points)]
        return self._parsed(self._body(parts, decimal, texts))

    def _text(self, parts: range) -> tuple[Buffer, int | None]:
        (start, stop), (first, end) = (
            bounds[[parts.start, parts.stop]].tolist() for bounds in (self._starts, self._lines)
        )
        try:
            with unchanged(self._path, self._stamp), self._path.open("rb") as file:
                file.seek(start)
                text, _ = as_text(owned(file.read(stop - start)), self._form.encoding)
        except OSError as error:
            raise FileError(f"{error.strerror}. Every worker must be able to read it.") from None
        skipped = [n - first + 1 for n in self._form.skip_lines if first <= n < end]
        return _without_lines(text, skipped), first

    def _cuts(self, file: BinaryIO) -> Iterator[tuple[int, int]]:
        """The first byte and line of each partition, and of the end. None lies inside quotes."""
        mark, line = re.escape(self._layout.separator), self._layout.first_line
        # Elsewhere than at the start of a cell a quote is text, as in 5" of rain.
        start = rf"(?:(?<![^{mark}\n])|(?<={mark} ))"
        closed = re.compile(rf'(?:[^"]++|{start}"(?:[^"]++|"")*+"|(?!{start})")*+'.encode())

        def unclosed(text: bytes) -> bytes:
            match = closed.match(text) if b'"' in text else None
            return text[match.end() :] if match else b""

        yield file.tell(), line
        while block := file.read(PARTITION_BYTES) + file.readline():
            checkpoint()
            lines = Lines(pa.py_buffer(block))
            if not (self._guess or block.isascii()):
                self._guess = as_text(owned(block), self._form.encoding)[1]
            self._has_total = self._has_total or any(lines.containing("total"))
            if len(self._layout.header) == 1 and not self._has_gaps:
                self._has_gaps = bool(lines.empty(ONE_COLUMN, quotes=False).size)
            line, is_open, end = line + len(lines), unclosed(block), file.tell()
            while is_open and file.tell() - end < _TOP_BYTES and (more := file.readline()):
                is_open, line = unclosed(b'"' + more), line + 1
            yield file.tell(), line


def _holds_words(cells: Cells, notation: Notation) -> bool:
    """A single word among numbers is a unit or a slip, and no class."""
    unread = np.flatnonzero(notation.read(cells)[1])
    return unread.size > 1 and is_name(cells[int(unread[0])].as_py().strip())


def _line_name(lines: Sequence[int], rows: Indices, row: int) -> str:
    return f"line {lines[rows[row]]}"


def _standing(text: Buffer) -> Buffer | None:
    """A list of numbers on one line, as a column."""
    lines = list(islice(filter(str.strip, each_line(text)), 2))
    if len(lines) != 1:
        return None
    line = lines[0].strip().strip("[]()").strip()
    # In "1,5 2,5" the commas are not what separates.
    cells = re.split(r"\s*;\s*|,?\s+" if re.search(r"[;\s]", line) else ",", line.rstrip(",;"))
    return None if any(map(is_name, cells[:1000])) else owned("\n".join(cells).encode())


def contents(path: Path) -> Buffer:
    if path.stat().st_size < _MAPPED_SIZE:  # as is any pipe
        return owned(path.read_bytes())
    with pa.memory_map(os.fsencode(path)) as mapped:
        return mapped.read_buffer()


def as_text(data: Buffer, encoding: str | None) -> tuple[Buffer, str]:
    """UTF-8, which is what Arrow reads, and the name of any other encoding that was not given."""
    guess = ""
    try:
        if encoding:
            data = owned(str(data, encoding).encode())
        elif not _is_utf8(data):
            from ftfy import guess_bytes

            text, guess = guess_bytes(bytes(data))
            data = owned(text.encode())
    except LookupError:
        example = Remedy("If it comes from Windows", "encoding", "cp1252")
        raise FileError(f"There is no encoding {encoding!r}.", example) from None
    except UnicodeError:
        raise FileError(f"It is not {encoding or 'whole'} text. Save it as UTF-8.") from None
    return data[3:] if bytes(data[:3]) == codecs.BOM_UTF8 else data, _ENCODINGS.get(guess, guess)


def _is_utf8(data: Buffer) -> bool:
    """Without a copy, which a large file could not afford."""
    try:
        cut(data, [0, len(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _length(text: Buffer, lines: int) -> int:
    """The number of bytes in the first lines."""
    return sum(len(line.encode()) for line in islice(each_line(text), lines))


def _without_lines(text: Buffer, numbers: Sequence[int]) -> Buffer:
    """The lines are emptied, so that the others keep their numbers."""
    parts, previous = [], 0
    for number in sorted(set(numbers)):
        start = _length(text, number - previous - 1) if 0 < number < sys.maxsize else len(text)
        if start == len(text):
            raise _no_line(number)
        parts.append(text[:start])
        text, previous = text[start + _length(text[start:], 1) :], number
    return owned(b"\r\n".join([*parts, text])) if parts else text


def _no_line(number: int) -> FileError:
    return FileError(f"It has no line {number} to skip. Lines count from 1.")
