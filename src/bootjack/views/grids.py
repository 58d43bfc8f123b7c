"""Rows of simulated figures, as text and HTML.

A figure that has a column `<name>_error` is shown with it, and rounded to match.
"""

import math
from collections.abc import Sequence
from typing import Any

from bootjack.errors import printable
from bootjack.views import html, text
from bootjack.views.report import rounded

Records = Sequence[dict[str, Any]]


def as_text(records: Records, caption: str) -> str:
    lines, shared = _cells(records)
    return "\n".join([*text.aligned(lines), "", printable(shared + caption)])


def as_html(records: Records, caption: str) -> str:
    lines, shared = _cells(records)
    return html.table(lines, shared + caption, ())


def _cells(records: Records) -> tuple[list[list[str]], str]:
    """Labels that all rows share go in the caption, and counts of nothing are left out."""
    first = records[0]
    names = [n for n in first if n.removesuffix("_error") not in first.keys() - {n}]
    names = [n for n in names if n not in ("open", "failed") or any(r[n] for r in records)]
    labels = [n for n in ("n", "scheme", "level", "truth") if n in first]
    shared = [n for n in labels if all(record[n] == first[n] for record in records)]
    names = [name for name in names if name not in shared]
    lines = [names, *([_cell(record, name) for name in names] for record in records)]
    return lines, "".join(f"{name} = {_cell(first, name)}; " for name in shared)


def _cell(record: dict[str, Any], name: str) -> str:
    value, error = record[name], record.get(f"{name}_error", 0.0)
    if isinstance(value, bool):
        return "yes" if value else ""
    if not isinstance(value, float):
        return str(value)
    if not 0 < error < math.inf:
        return f"{value:.4g}"
    place = math.floor(math.log10(error))
    return f"{rounded(value, place)} ± {rounded(error, place)}"
