"""A report for notebooks."""

from collections.abc import Sequence
from html import escape

from bootjack.contracts import Finding
from bootjack.views.report import Report


def render(report: Report) -> str:
    return table(report.cells(), report.caption, report.findings)


def table(cells: list[list[str]], caption: str, findings: Sequence[Finding]) -> str:
    heading, *rows = cells
    notes = "".join(
        f"<li><b>{'Warning' if finding.serious else 'Note'}:</b> {escape(str(finding))}</li>"
        for finding in findings
    )
    # The classes keep MathJax from reading dollar signs in a column's name as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<thead>{_row(heading, 'th')}</thead>"
        f"<tbody>{''.join(_row(row, 'td') for row in rows)}</tbody></table>"
        f"<p>{escape(caption)}</p>{f'<ul>{notes}</ul>' if notes else ''}</div>"
    )


def _row(cells: list[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
