"""Any file as a source. Its first bytes tell its kind, so names and pipes cannot mislead."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bootjack.core.errors import listing
from bootjack.inputs.files import source as sources
from bootjack.inputs.files.cells import MARKS, Buffer, owned
from bootjack.inputs.files.form import FileError, Form, Remedy, Roles, folded, hits
from bootjack.inputs.files.kinds import kind_of
from bootjack.inputs.files.layout import join
from bootjack.inputs.files.source import Admit, Opener, Source, faults_of
from bootjack.inputs.files.text import LargeText, contents, text_opener
from bootjack.inputs.files.typed import typed_opener
from bootjack.inputs.tables import FileColumns


def open_path(
    file: str, wanted: Sequence[str], roles: Roles, form: Form | None = None
) -> Source | FileColumns:
    """A source to stream if the file is large, and otherwise its columns.

    They are the wanted ones or all, as float64 with NaN for missing values, unless `roles` makes
    them labels. The file "-" is standard input. With a `form`, all labels are text.
    """
    title, path = "Standard input" if file == "-" else file, Path(file)
    with faults_of(title):
        top = b"" if file == "-" else _top(path)
        source: Source
        if kind_of(top) == "Parquet" or (file != "-" and path.is_dir()):
            from bootjack.inputs.files.parquet import Parquet

            _require_no_form("Parquet", form)
            source = Parquet(title, path, wanted, roles, bool(form))
        elif top and path.stat().st_size > 2 * sources.MOST_LOADED and _can_cut(top, form):
            source = LargeText(title, path, wanted, roles, form or Form())
        else:
            opener = opener_of(title, _load(file), form, [*wanted, *roles.names])
            return opener(wanted, roles).collect()  # type: ignore[no-any-return]
    return source if source.is_large else source.collect()


def opener_of(
    title: str,
    data: Buffer,
    form: Form | None,
    names: Sequence[str] = (),
    admit: Admit | None = None,
) -> Opener:
    """For the contents of a file, in memory. The `names` of columns help to choose a sheet."""
    kind = kind_of(data)
    if kind == "a workbook":
        text, form = _sheet_text(bytes(data), names, form or Form())
        return text_opener(title, owned(text), form, admit)
    _require_no_form(kind, form)
    if kind in ("text", "gzip"):  # which, packed twice, is no plain text
        return text_opener(title, data, form or Form(), admit)
    return typed_opener(title, kind, data, bool(form), admit or (lambda rows, columns: None))


def _require_no_form(kind: str, form: Form | None) -> None:
    if form and form.sheet is not None:
        raise FileError("It is not a workbook, so it has no sheet to choose.")
    if form and form != Form() and kind != "text":
        raise FileError(f"It is {kind}, so leave out the options for reading text.")


def _top(path: Path) -> bytes:
    """Nothing of a pipe, which can be read only once. Loading it explains any failure."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(1 << 16)
    return b""


def _can_cut(top: bytes, form: Form | None) -> bool:
    """Plain text whose lines end in the byte for a line feed."""
    form, is_wide = form or Form(), top.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if kind_of(top) != "text" or is_wide or form.sheet or b"\n" not in top:
        return False
    try:
        return codecs.encode("\n", form.encoding or "utf-8") == b"\n"
    except (LookupError, TypeError):
        return False


def _load(file: str) -> Buffer:
    if file == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise FileError("Nothing is piped in. Pipe the data in, or name a file.")
    try:
        data = owned(sys.stdin.buffer.read()) if file == "-" else contents(Path(file))
    except OSError as error:
        raise FileError(f"{error.strerror}. Give the path of a file that you can read.") from None
    return unpacked(data)


def unpacked(data: Buffer, most: int = -1) -> Buffer:
    """If it is gzipped, up to the `most` bytes of what it holds."""
    if kind_of(data) != "gzip":
        return data
    try:
        return owned(gzip.GzipFile(fileobj=io.BytesIO(data)).read(most))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileError(f"The gzip data are damaged ({error}). Get the file again.") from None


def _sheet_text(data: bytes, wanted: Sequence[str], form: Form) -> tuple[bytes, Form]:
    """A line for each row, so that a sheet is read by the rules of CSV. And that text's form."""
    from python_calamine import CalamineError, CalamineWorkbook

    mark = MARKS[form.decimal or "point"][0]
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _choose_sheet(book, wanted, form.sheet)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise FileError(
            f"It cannot be read as a workbook ({error}). Save it again as xlsx or CSV, with no "
            "password, or unpack it if it is a zip archive."
        ) from None
    texts = ([_text(cell, mark) for cell in row] for row in rows)
    text = join((row if any(row) else [] for row in texts), "\t")
    return text, replace(form, sheet=name, separator="\t", encoding=None)


def _choose_sheet(book: Any, wanted: Sequence[str], typed: str | None) -> str:
    from python_calamine import SheetTypeEnum

    names: list[str] = [
        sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if typed is not None:
        for name in names:
            if folded(name) == folded(typed):
                return name
        raise FileError(f"There is no sheet {typed!r}. The sheets are {listing(names)}.")
    if len(names) == 1:
        return names[0]
    found = {}
    for name in names:
        if top := book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=100):
            found[name] = max(hits([_text(cell, ".") for cell in row], wanted) for row in top)
    best = [name for name in found if found[name] == max(found.values())]
    if not best:
        raise FileError("Its sheets hold no data. Check that it was saved in full.")
    if len(best) > 1:
        first = Remedy("For the first", "sheet", best[0], best)
        raise FileError(f"It has several sheets: {listing(best)}.", first)
    return best[0]


def _text(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0").replace(".", decimal_mark)
        # A stored number is never in doubt, as the text 1.234 would be.
        return text + "0" * (text[-4:-3] == decimal_mark and text[-3:].isdigit())
    return str(getattr(cell, "value", cell))  # which is that of an error, such as #DIV/0!
