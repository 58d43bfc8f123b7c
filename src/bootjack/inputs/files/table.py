"""The chosen columns of a text table, as numbers."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from bootjack.arrays import Indices
from bootjack.errors import InputError
from bootjack.inputs.columns import listing
from bootjack.inputs.files.body import Body, read_body
from bootjack.inputs.files.buffers import Buffer, owned
from bootjack.inputs.files.form import Form
from bootjack.inputs.files.layout import Layout, find_layout
from bootjack.inputs.files.lines import each_line
from bootjack.inputs.files.names import positions
from bootjack.inputs.files.notation import SIGNS, decimal_shown, is_name, is_number
from bootjack.inputs.files.numbers import Numbers, parse
from bootjack.inputs.files.source import without_lines
from bootjack.inputs.files.totals import totals_row
from bootjack.inputs.samples import FileColumns


def read_table(
    text: Buffer, wanted: Sequence[str], form: Form, note: Callable[[str], None]
) -> FileColumns:
    text = _standing(without_lines(text, form.skip_lines))
    layout = find_layout(text, wanted, form)
    if not layout.top:
        raise InputError(f"It has no rows below the header {listing(layout.names)}. Add the data.")
    chosen = positions(layout.names, wanted or _all_names(layout))
    names = [layout.names[k] for k in chosen]
    likely = decimal_shown(cell for record in layout.top for cell in record.cells)
    if likely == "comma" and layout.separator == ",":
        likely = None  # a quoted list such as "1,2" must not change how 1.234 is read
    # Semicolons are the separator of those who write a thousand as 1.000.
    points = layout.separator != ";"
    body = read_body(text, layout, chosen, form.decimal or likely or ("point" if points else None))
    columns = [parse(cells, form.decimal, likely, points) for cells in body.columns]

    rows = _filled_rows(body, columns)
    if len(layout.header) == 1:
        _note_gaps(body, rows, form, note)
    values = [c.values if len(rows) == len(c.values) else c.values[rows] for c in columns]
    if not form.keep_totals and len(rows) and (place := totals_row(body, rows, values)) is not None:
        note(f"Line {body.lines[rows[place]]} holds totals, and is left out.")
        rows, values = np.delete(rows, place), [np.delete(column, place) for column in values]
    for name, cells, column in zip(names, body.columns, columns, strict=True):
        if column.unread.any() and (unread := rows[column.unread[rows]]).size:
            row = int(unread[0])
            cell = cells[row].as_py().strip()
            raise InputError(
                f"Line {body.lines[row]}, column {name!r}: {cell[:60]!r} "
                + _fault(cell, column, row, body.lines[row], is_first=row == rows[0])
            )
        if column.sign:
            note(f"Column {name!r} is read as written, without its {column.sign} signs.")
    lines = body.lines
    return FileColumns(dict(zip(names, values, strict=True)), lambda k: f"line {lines[rows[k]]}")


def _standing(text: Buffer) -> Buffer:
    """A list of numbers on one line, as a column."""
    lines = list(islice(filter(str.strip, each_line(text)), 2))
    if len(lines) != 1:
        return text
    line = lines[0].strip().strip("[]()").strip()
    # In "1,5 2,5" the commas are not what separates.
    cells = re.split(r"\s*;\s*|,?\s+" if re.search(r"[;\s]", line) else ",", line.rstrip(",;"))
    return text if any(map(is_name, cells)) else owned("\n".join(cells).encode())


def _all_names(layout: Layout) -> list[str]:
    def holds_text(k: int) -> bool:
        cells = [record.cells[k] for record in layout.top if k < record.extent]
        dates = sum(bool(re.match(r"\d+[-/:]\d|\d+\.\d\d?\.\d", cell)) for cell in cells)
        return sum(map(is_name, cells)) + dates > sum(map(is_number, cells))

    columns = {layout.names[k]: holds_text(k) for k in layout.data_columns()}
    if not any(columns.values()):
        return [layout.names[k] for k in layout.data_columns()]
    texts = [name for name, is_text in columns.items() if is_text]
    numeric = [name for name, is_text in columns.items() if not is_text]
    if not numeric:
        raise InputError(
            f"No column holds numbers: there is text in {listing(texts)}. If the columns are "
            "split wrongly, name the --separator."
        )
    raise InputError(
        f"There is text in {listing(texts)}. Choose from {listing(numeric)} with --columns."
    )


def _filled_rows(body: Body, columns: Sequence[Numbers]) -> Indices:
    """A row is empty only if the columns that are not in use are empty too."""
    rows = np.arange(len(body.rows), dtype=np.uint32)
    if all(np.isnan(column.values).any() for column in columns):
        empty = body.empty_rows()
        return np.delete(rows, empty) if empty.size else rows
    return rows


def _note_gaps(body: Body, rows: Indices, form: Form, note: Callable[[str], None]) -> None:
    """In a single column an empty line may be a missing value, so it never goes in silence."""
    if len(rows) and rows[-1] - rows[0] >= len(rows):
        gaps = np.setdiff1d(np.arange(rows[0], rows[-1]), rows, assume_unique=True)
        lines = [body.lines[row] for row in gaps if body.lines[row] not in form.skip_lines]
        if lines:
            note(f"Empty lines are left out: {listing(lines, most=5)}.")


def _fault(cell: str, column: Numbers, row: int, line: int, is_first: bool) -> str:
    if column.doubtful is not None and column.doubtful[row]:
        return "may have decimals or thousands. Say which with --decimal point or --decimal comma."
    if is_number(cell) and any(sign in cell for sign in SIGNS):
        return "has a sign that other cells lack. Write the whole column in one unit."
    if is_number(cell):
        return "has another decimal mark than the column's. Correct it, or see --decimal."
    if np.isnan(column.values).all():
        return "is not a number, nor is any other cell there. Choose others with --columns."
    kind = "is a row of units or names" if is_first else "is no observation"
    return (
        "is not a number. Correct it, or empty the cell to make it a missing value. "
        f"If the line {kind}, leave it out with --skip-lines {line}."
    )
