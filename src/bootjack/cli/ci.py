"""``bootjack ci``."""

import sys
from contextlib import redirect_stdout

from bootjack.api.bootstrap import bootstrap
from bootjack.cli.options import Columns, File, Inference, Reading, Statistics, given
from bootjack.cli.output import Format, show
from bootjack.cli.statistics import load


def ci(
    file: File,
    /,
    *,
    stat: Statistics = None,
    columns: Columns = None,
    format: Format = "text",
    inference: Inference | None = None,
    reading: Reading | None = None,
) -> None:
    """The standard error, bias and confidence interval of a statistic.

    For example:

      bootjack ci law.csv --stat correlation --columns LSAT GPA --seed 1

      bootjack ci trial.xlsx --columns dose --stat median "quantile(0.1, 0.9)"

      bootjack ci returns.csv --stat risk.py:weight --format json

      cat numbers.txt | bootjack ci - --level 0.9
    """
    with redirect_stdout(sys.stderr):  # a user's function may print
        options = given(inference)
        if stat:
            options["statistic"] = [load(name) for name in stat]
        data = (reading or Reading()).read(file, columns)
        result = bootstrap(data, **options)
    show(result.report(), format)
