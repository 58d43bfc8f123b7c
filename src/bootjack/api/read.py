"""A file as a data frame, read by the rules that the command line follows."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from bootjack.core.errors import warn
from bootjack.inputs.files.form import Decimal, Form, Roles
from bootjack.inputs.files.opening import open_path
from bootjack.inputs.files.source import loaded

if TYPE_CHECKING:
    import pandas as pd


def read(
    path: str | os.PathLike[str],
    columns: str | Sequence[str] = (),
    *,
    labels: str | Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: Decimal | None = None,
    header: bool | None = None,
    skip_lines: Sequence[int] = (),
    keep_totals: bool = False,
    na: Literal["missing", "label"] | None = None,
) -> "pd.DataFrame":
    """Read a table from any file that the command line reads.

    Use it to look at the data, or to settle a file that is ambiguous. Otherwise the path itself
    can be passed as the data. Whatever is left out, such as a row of totals, gives a warning.

    Parameters
    ----------
    path : path
        CSV or other text, a workbook, Parquet, Feather, JSON, Stata or SPSS.
    columns : name or list of names, optional
        The columns to read, as numbers unless they hold words. By default, all.
    labels : name or list of names, optional
        Columns to read as text, such as ids and groups, so that 007 is not 7. In a file of Stata
        or SPSS, they get their value labels.
    sheet : str, optional
        The name of a workbook's sheet.
    encoding : str, optional
        For text that is not in UTF-8, UTF-16 or Windows-1252.
    separator : str, optional
        The character between cells, or "tab" or "space".
    decimal : {"point", "comma"}, optional
        The decimal mark.
    header : bool, optional
        Whether the first line names the columns.
    skip_lines : list of int
        The numbers of lines to leave out, counted from 1.
    keep_totals : bool
        Take rows that look like summaries as data.
    na : {"missing", "label"}, optional
        What NA, N/A or NULL is in a column of labels.

    Examples
    --------
    >>> import bootjack as bj
    >>> bj.read("examples/data/law.csv").shape
    (15, 2)
    """
    import pandas as pd

    form = Form(sheet, encoding, separator, decimal, header, skip_lines, keep_totals, na)
    wanted, texts = ([names] if isinstance(names, str) else names for names in (columns, labels))
    source = open_path(os.fsdecode(path), wanted, Roles(texts, is_frame=True), form)
    data = loaded(source, "a data frame holds them all")
    warn([str(note.finding) for note in data.notes if note.finding.serious])
    return pd.DataFrame(data.columns | data.others)
