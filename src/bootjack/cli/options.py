"""The options that commands share.

None means "not given", so that every default stays the library's own.
"""

import inspect
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bootjack.api.bootstrap import bootstrap
from bootjack.cli.output import tell
from bootjack.inference.methods import METHODS
from bootjack.inputs.files.form import Form
from bootjack.inputs.samples import FileColumns
from bootjack.statistics.catalog import BUILT_INS

_LIBRARY = inspect.signature(bootstrap).parameters


def _help(text: str, default_of: str | None = None, **settings: Any) -> Parameter:
    default = f" [default: {_LIBRARY[default_of].default}]" if default_of else ""
    return Parameter(help=text + default, **settings)


File = Annotated[
    str,
    _help("CSV or TSV (gzipped or not), xlsx, Parquet, or a list of numbers; - is standard input."),
]
Columns = Annotated[
    list[str] | None,
    _help(
        "The columns to use. Without it, all of them, if all hold numbers.",
        consume_multiple=True,
        json_list=False,
    ),
]
Statistics = Annotated[
    list[str] | None,
    _help(
        f"One or more of {', '.join(BUILT_INS)}, with any options in brackets; or your own "
        "function of the columns, as module:function or file.py:function.",
        "statistic",
        consume_multiple=True,
        json_list=False,
    ),
]


@Parameter(name="*", group="Inference")
@dataclass(frozen=True)
class Inference:
    # Each field is a keyword of the library's functions.
    rng: Annotated[
        int | None, _help("Fixes the result. Without it, one is made and printed.", name="--seed")
    ] = None
    method: Annotated[str | None, _help(f"auto, {', '.join(METHODS)}.", "method")] = None
    level: Annotated[float | None, _help("The confidence level.", "level")] = None
    alternative: Annotated[
        str | None,
        _help("two-sided, less (an upper limit only) or greater (a lower one).", "alternative"),
    ] = None
    simultaneous: Annotated[
        bool | None, _help("Make the intervals of all terms hold together.", negative=())
    ] = None
    n_resamples: Annotated[
        int | None, _help("Without it, chosen from the number of rows and the level.")
    ] = None
    precision: Annotated[
        float | None,
        _help("Resample until each limit's Monte Carlo error is this many standard errors."),
    ] = None
    n_inner: Annotated[int | None, _help("Second-level resamples, for nested methods.")] = None
    nan_policy: Annotated[
        str | None, _help("raise stops at a missing value, and omit drops its row.", "nan_policy")
    ] = None
    workers: Annotated[int | None, _help("Threads. They do not change the result.")] = None
    progress: Annotated[
        bool | None, _help("Without either, a bar appears for long runs in a terminal.")
    ] = None


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True)
class Reading:
    # Each field is one of `Form`.
    sheet: Annotated[str | None, _help("The name of a workbook's sheet.")] = None
    encoding: Annotated[str | None, _help("If not UTF-8, such as cp1252 or utf-16.")] = None
    separator: Annotated[str | None, _help("One character, or tab, or space.")] = None
    decimal: Annotated[Literal["point", "comma"] | None, _help("The decimal mark.")] = None
    header: Annotated[bool | None, _help("Whether the first line names the columns.")] = None
    skip_lines: Annotated[
        list[int] | None,
        _help("The numbers of lines to leave out, such as units or notes.", consume_multiple=True),
    ] = None
    keep_totals: Annotated[
        bool | None, _help("Take rows that look like totals as data.", negative=())
    ] = None

    def read(self, file: str, columns: list[str] | None) -> FileColumns:
        from bootjack.inputs.files.reader import read_columns  # --help need not load PyArrow

        return read_columns(file, columns, Form(**given(self)), lambda note: tell(f"Note: {note}"))


def given(options: Inference | Reading | None) -> dict[str, Any]:
    """The options that the user gave, as keyword arguments."""
    return {k: v for k, v in vars(options).items() if v is not None} if options else {}
