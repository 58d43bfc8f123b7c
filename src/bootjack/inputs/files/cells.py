"""A column of cells as numbers or as labels, however they are written.

Arrow and NumPy meet by way of buffers, since PyArrow's own conversions import pandas. A file of
plain numbers does not need `pyarrow.compute` either, so it is imported on demand.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.inputs.arguments import Label
from bootjack.inputs.files.form import Decimal, FileError, Remedy

Cells: TypeAlias = Any
"""An Arrow array, in chunks or not."""
Buffer: TypeAlias = Any
"""Bytes that Arrow owns. If its threads release Python's bytes at exit, the process aborts."""

# Python and Arrow both read these patterns, ignoring case.
SPACES = " \t\u00a0\u2009\u202f"
_GAPS = SPACES + "'\u2019"
"""Marks between thousands that are never decimal marks."""
_SIGNS = "%$€£¥₹₩₽₺₪"
_MISSING = r"|na|n/a|#n/a|<na>|[+-]?nan|null|none|\.[a-z]?"
_TRUTH = "true|false"
MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the thousands mark that goes with it."""


def _number(decimal: str, thousands: str) -> str:
    # Groups of two are the Indian way: 12,34,567.
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+"
    whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (thousands == ",")
    digits = f"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"[+-]?(?:(?:{digits})(?:e[+-]?[0-9]+)?|inf|infinity)"


_NUMBER = {name: _number(*marks) for name, marks in MARKS.items()}
_FITS = {name: re.compile(pattern, re.I).fullmatch for name, pattern in _NUMBER.items()}


def _readings(cell: str) -> list[Decimal]:
    bare = cell.replace("\u2212", "-").strip(SPACES + _SIGNS)
    return [name for name, fits in _FITS.items() if fits(bare)]


def is_number(cell: str) -> bool:
    return bool(_FITS["point"](cell) or _readings(cell))


def is_missing(cell: str) -> bool:
    return len(cell) < 5 and bool(re.fullmatch(_MISSING, cell, re.I))


def is_name(cell: str) -> bool:
    """Whether it can head a column. A spoilt value such as <0.1 or #DIV/0! cannot."""
    is_value = is_number(cell) or re.fullmatch(f"{_MISSING}|{_TRUTH}|#\\S+[!?]", cell, re.I)
    return not is_value and (cell == "%" or any(character.isalpha() for character in cell))


def decimal_shown(cells: Iterable[str]) -> Decimal | None:
    """The decimal mark, if some cells can be read with it alone and none with the other alone."""
    shown = {marks[0] for marks in map(_readings, set(cells)) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers. Under it, no cell's value depends on another cell."""

    decimal: Decimal = "point"
    in_doubt: str = ""
    """The marks that may stand before decimals or thousands, as in 1,234."""
    sign: str = ""
    """A percent or currency sign that every number carries, since 5% is not 0.05 or $5."""
    is_truth: bool = False

    @classmethod
    def of(
        cls, cells: Cells, decimal: Decimal | None, likely: Decimal | None, points: bool
    ) -> "Notation":
        """`decimal` is the user's word. Without it the cells decide, or else `likely` does.

        `points` says whether 1.234 can be trusted to have a decimal point when nothing else tells.
        """
        if pa.types.is_floating(cells.type):
            return cls()
        cells = _trimmed(cells)
        numbers = take(cells, np.flatnonzero(matching(cells, ".*[0-9].*"))[:99]).to_pylist()
        sign = next(
            (s for s in _SIGNS if sum(s in cell for cell in numbers) > len(numbers) / 2), ""
        )
        cells = _unsigned(cells)
        point, comma = (int(matching(cells, _NUMBER[name]).sum()) for name in MARKS)
        decimal = decimal or ("point" if point > comma else "comma" if point < comma else likely)
        in_doubt = "" if decimal else "," if points and sign in "%" else ".,"
        is_truth = bool(matching(cells, _TRUTH).sum() > max(point, comma))
        return cls(decimal or "point", in_doubt, sign, is_truth)

    def read(self, cells: Cells) -> tuple[Floats, Flags]:
        """The numbers, with NaN where there is none, and the cells that cannot be read."""
        is_plain = self in (Notation(), Notation(in_doubt=","))
        if is_plain or pa.types.is_floating(cells.type):
            with suppress(pa.ArrowInvalid):
                return floats(cells), np.zeros(len(cells), bool)
        import pyarrow.compute as pc

        cells = _trimmed(cells)
        present = ~matching(cells, _MISSING)
        if self.is_truth:
            values = np.where(matching(cells, _TRUTH), matching(cells, "true"), np.nan)
            return values, present & np.isnan(values)
        is_alike = matching(cells, f".*[{self.sign}].*" if self.sign else f"[^{_SIGNS}]*")
        cells = cells if not self.sign and is_alike.all() else _unsigned(cells)
        fits = matching(cells, _NUMBER[self.decimal])
        if self.in_doubt:
            fits &= ~matching(cells, rf"[+-]?[1-9]\d?\d?[{self.in_doubt}]\d\d\d")
        rows, (mark, thousands) = np.flatnonzero(fits), MARKS[self.decimal]
        digits = pc.replace_substring_regex(take(cells, rows), f"[{thousands}{_GAPS}]", "")
        values = np.full(len(cells), np.nan)
        values[rows] = floats(pc.replace_substring(digits, mark, "."))
        return values, present & ~(fits & (is_alike | np.isinf(values)))

    def fault(self, cell: str, cause: str) -> FileError | None:
        """Why a number cannot be read, if the cell is one. `cause` says which cell it is."""
        marks = [Remedy(f"For a decimal {mark}", "decimal", mark) for mark in MARKS]
        if not (readings := _readings(cell)):
            return None
        if self.is_truth:
            return FileError(f"{cause} stands among TRUE and FALSE. Write the column in one way.")
        if "".join(sign for sign in _SIGNS if sign in cell) != self.sign:
            return FileError(f"{cause} differs in its sign. Write the column in one unit.")
        if readings[1:]:
            return FileError(f"{cause} may have decimals or thousands.", *marks)
        cause += " has a decimal mark that the column's first rows lack. Correct it."
        return FileError(cause, marks[readings == ["comma"]])


def _trimmed(cells: Cells) -> Cells:
    import pyarrow.compute as pc

    return pc.replace_substring(pc.utf8_trim(cells, SPACES + '"\n'), "\u2212", "-")


def _unsigned(cells: Cells) -> Cells:
    import pyarrow.compute as pc

    mark = f"[{SPACES}]*[{_SIGNS}][{SPACES}]*"
    return pc.replace_substring_regex(cells, f"^([+-]?){mark}|{mark}$", r"\1")


def read_labels(cells: Cells, name: str, asks: Callable[[str, Indices], bool] | None = None) -> Any:
    """A pandas series of text, so that 007 is not 7. An empty cell is missing.

    `asks` gets each label that may mark a missing value, with its rows, and says if it does.
    """
    import pandas as pd
    import pyarrow.compute as pc

    coded = pc.dictionary_encode(_as_text(cells).combine_chunks(), null_encoding="encode")
    distinct = [_label(cell or "") for cell in coded.dictionary.to_pylist()]
    codes = floats(coded.indices).astype(np.intp)
    for code, label in enumerate(distinct):
        if label and asks and is_missing(label) and asks(str(label), np.flatnonzero(codes == code)):
            distinct[code] = None
    return pd.Series(np.array(distinct, object).take(codes), dtype=object, name=name, copy=False)


def _as_text(cells: Cells) -> Cells:
    import pyarrow.compute as pc

    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType | pa.FixedSizeBinaryType) or pa.types.is_nested(kind):
        written = [None if cell is None else str(cell) for cell in cells.to_pylist()]
        return pa.chunked_array([written], pa.large_string())  # such as UUIDs, which have no cast
    text = cells.cast(pa.large_string())
    if pa.types.is_floating(kind):  # -0 is 0, and NaN is missing
        return pc.replace_substring_regex(text, "^(?:-(0)|-?nan)$", r"\1")
    return text


def _label(cell: str) -> Label | None:
    """Cells that look alike are one label, whatever their spaces and stored accents."""
    cell = " ".join(unicodedata.normalize("NFC", cell).replace("\0", " ").split())
    # Arrow leaves the quotes on a cell that has a space before them.
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"').strip()
    return Label(cell) if cell else None


def owned(data: bytes) -> Buffer:
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return buffer


def floats(cells: Cells) -> Floats:
    """Null becomes NaN."""
    values, start = np.empty(len(cells)), 0
    for chunk in _chunks(cells if cells.type == pa.float64() else cells.cast("f8", safe=False)):
        part = values[start : start + len(chunk)]
        part[:] = np.frombuffer(chunk.buffers()[1], np.float64, len(chunk), 8 * chunk.offset)
        if chunk.null_count:
            part[~_bits(chunk, 0)] = np.nan
        start += len(chunk)
    return values


def flags(cells: Cells) -> Flags:
    """Null becomes False."""
    parts = [_bits(c, 1) & _bits(c, 0) if c.null_count else _bits(c, 1) for c in _chunks(cells)]
    return np.concatenate([np.zeros(0, bool), *parts])


def matching(cells: Cells, pattern: str) -> Flags:
    import pyarrow.compute as pc

    return flags(pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True))


def take(cells: Cells, rows: Indices) -> Cells:
    buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer]))


def cut(text: Buffer, bounds: Any) -> Cells:
    """The strings between neighbouring bounds, without a copy of the text."""
    offsets = pa.py_buffer(np.ascontiguousarray(bounds, np.int64))
    return pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, [None, offsets, text])


def _chunks(cells: Cells) -> list[Cells]:
    return [chunk for chunk in getattr(cells, "chunks", [cells]) if len(chunk)]


def _bits(chunk: Cells, buffer: int) -> Flags:
    bits = np.unpackbits(np.frombuffer(chunk.buffers()[buffer], np.uint8), bitorder="little")
    return bits[chunk.offset : chunk.offset + len(chunk)].view(bool)
