"""A report for terminals."""

import textwrap

from bootjack.contracts import Finding
from bootjack.errors import printable
from bootjack.views.report import Report

_WIDTH = 88


def render(report: Report) -> str:
    notes = [describe(finding) for finding in report.findings]
    return "\n".join([*aligned(report.cells()), "", printable(report.caption), *notes])


def aligned(cells: list[list[str]]) -> list[str]:
    """The first and last columns are text, and the others numbers."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in line] for line in cells]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, column: int) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return cell + space if column in (0, len(widths) - 1) else space + cell

    return ["  ".join(pad(cell, k) for k, cell in enumerate(line)).rstrip() for line in cells]


def describe(finding: Finding) -> str:
    label = "Warning" if finding.serious else "Note"
    return textwrap.fill(printable(f"{label}: {finding}"), _WIDTH, subsequent_indent="  ")
