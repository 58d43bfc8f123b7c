"""A report for programs, unrounded."""

import json
import math
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from bootjack.views.report import Report

if TYPE_CHECKING:
    import pandas as pd


def frame(report: Report) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([row.record() for row in report.rows])


def as_json(report: Report) -> str:
    """Strict JSON: a number that is not finite, such as an open limit, is null."""
    fields = asdict(replace(report, rows=()))
    del fields["rows"]
    results = [
        {
            k: None if isinstance(v, float) and not math.isfinite(v) else v
            for k, v in row.record().items()
        }
        for row in report.rows
    ]
    return json.dumps({"results": results, **fields}, indent=2, allow_nan=False, default=str)
