"""How numbers are written, as patterns that Python and Arrow both read, ignoring case."""

import re
from collections.abc import Iterable

from bootjack.inputs.files.form import Decimal

SPACES = " \t\u00a0\u2009\u202f"
GAPS = SPACES + "'\u2019"
"""Marks between thousands that are never decimal marks."""
SIGNS = "%$€£¥₹₩₽₺₪"
MISSING = "|na|n/a|#n/a|<na>|[+-]?nan|null|none"
MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the thousands mark that goes with it."""


def _number(decimal: str, thousands: str) -> str:
    # Groups of two are the Indian way: 12,34,567.
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{GAPS}][0-9]{{3}})+"
    whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (thousands == ",")
    digits = f"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"[+-]?(?:(?:{digits})(?:e[+-]?[0-9]+)?|inf|infinity)"


NUMBER = {name: _number(*marks) for name, marks in MARKS.items()}
_FITS = {name: re.compile(pattern, re.I).fullmatch for name, pattern in NUMBER.items()}


def is_number(cell: str) -> bool:
    bare = cell.replace("\u2212", "-").strip(SPACES + SIGNS)
    return any(fits(bare) for fits in _FITS.values())


def is_name(cell: str) -> bool:
    """Whether it can head a column. A spoilt value such as <0.1 or #DIV/0! cannot."""
    is_value = is_number(cell) or re.fullmatch(f"{MISSING}|true|false|#\\S+[!?]", cell, re.I)
    return not is_value and (cell == "%" or any(character.isalpha() for character in cell))


def decimal_shown(cells: Iterable[str]) -> Decimal | None:
    """The decimal mark, if some cells can be read with it alone and none with the other alone."""
    readings = {tuple(name for name, fits in _FITS.items() if fits(cell)) for cell in set(cells)}
    shown = [names[0] for names in readings if len(names) == 1]
    return shown[0] if len(shown) == 1 else None
