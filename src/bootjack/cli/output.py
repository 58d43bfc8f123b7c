"""Results go to standard output, and everything else to standard error."""

import contextlib
import sys
from dataclasses import replace
from typing import Annotated, Literal

from cyclopts import Parameter

from bootjack.cli.spelling import respell
from bootjack.errors import printable
from bootjack.views.formats import FORMATS
from bootjack.views.report import Report

Format = Annotated[
    Literal["text", "json"], Parameter(help="A rounded table, or every digit.", show_default=True)
]


def show(report: Report, format: Format) -> None:
    findings = [
        replace(finding, message=respell(finding.message), remedy=respell(finding.remedy))
        for finding in report.findings
    ]
    report = replace(report, findings=tuple(findings))
    # In one write, so that a reader such as `head` cannot leave in the middle.
    print(FORMATS[format]([report.document()]) + "\n", end="", flush=True)
    # JSON goes to a program, so the person who runs it would miss these.
    for finding in findings:
        if finding.serious and format == "json":
            tell(f"Warning: {finding}")


def tell(message: str) -> None:
    with contextlib.suppress(OSError):  # there is nowhere left to report that
        if sys.stderr is not None:
            print(printable(message), file=sys.stderr, flush=True)
