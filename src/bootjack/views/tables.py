"""A report for programs, unrounded."""

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING

from bootjack.views.report import Report

if TYPE_CHECKING:
    import pandas as pd


def frame(report: Report) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([asdict(row) for row in report.rows])


def as_json(report: Report) -> str:
    """Strict JSON: a number that is not finite, such as an open limit, is null."""
    fields = asdict(report)
    results = [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        for row in fields.pop("rows")
    ]
    return json.dumps({"results": results, **fields}, indent=2, allow_nan=False)
