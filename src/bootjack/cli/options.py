"""The options that commands share.

None means "not given", so that every default stays the library's own.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token, convert

from bootjack import schemes
from bootjack.api.bootstrap import bootstrap
from bootjack.api.compare import compare
from bootjack.core.calls import made_from, name_in, suggestion
from bootjack.core.errors import InputError
from bootjack.inference.methods import USUAL_METHODS
from bootjack.inputs.files.form import Form, Roles
from bootjack.inputs.files.opening import open_path
from bootjack.inputs.files.source import Source, loaded
from bootjack.inputs.tables import FileColumns
from bootjack.schemes.bandwidths import RULES
from bootjack.schemes.block import KINDS
from bootjack.schemes.parametric import NAMES as FAMILIES
from bootjack.schemes.scheme import SCHEMES, Scheme, scheme_named
from bootjack.schemes.smoothed import KERNELS
from bootjack.statistics.adjustment import Covariates
from bootjack.statistics.catalog import built_ins, class_columns, take_text
from bootjack.statistics.effects import NAMES
from bootjack.statistics.tracing.expressions import split_name

METHOD_HELP = f"{', '.join(USUAL_METHODS)}. The reference lists others."


def default(function: Callable[..., Any], keyword: str) -> Any:
    return inspect.signature(function).parameters[keyword].default


CONTRAST_HELP = f"{', '.join(NAMES)}. [default: {default(compare, 'contrast')}]"


def option(
    text: str, keyword: str | None = None, function: Callable[..., Any] = bootstrap, **settings: Any
) -> Parameter:
    """With a `keyword`, the help shows its default in the library's `function`."""
    shown = f" [default: {default(function, keyword)}]" if keyword else ""
    return Parameter(help=text + shown, **settings)


def listed(text: str, *default_of: Any) -> Parameter:
    """An option that takes one or more values."""
    return option(text, *default_of, consume_multiple=1, json_list=False)


def _whole(hint: Any, tokens: Sequence[Token]) -> Any:
    """Cyclopts alone would round a fraction."""
    value = convert(hint, tokens)
    for token in tokens:
        if convert(float, [token]) % 1:
            raise ValueError(f"{token.value} is not a whole number.")
    return value


WHOLE = Parameter(converter=_whole)


@cache
def section(title: str, place: int) -> Parameter:
    """Makes each field of a record an option, listed in the help under this title."""
    return Parameter(name="*", group=Group(title, sort_key=place))


File = Annotated[
    Path,
    option(
        "CSV or other text, xlsx, Parquet or a folder of it, Feather, JSON, Stata or SPSS, gzipped "
        "or not; - is standard input."
    ),
]
Columns = Annotated[
    list[str] | None, listed("The columns to use. Without it, all others, if all hold numbers.")
]
Statistics = Annotated[
    list[str] | None,
    listed(
        f"One or more of {', '.join(built_ins())}, with any options in brackets; an expression "
        "of columns, such as 'ctr=sum(clicks)/sum(views)'; or your own function of the columns, "
        "as module:function or file.py:function.",
        "statistic",
    ),
]
Level = Annotated[float | None, option("The confidence level.", "level")]
Alternative = Annotated[
    str | None,
    option("two-sided, less (an upper limit only) or greater (a lower one).", "alternative"),
]
Resamples = Annotated[
    int | None, WHOLE, option("Without it, chosen from the number of rows and the level.")
]
Adjust = Annotated[
    list[str] | None,
    listed(
        "Covariates from before the experiment, which narrow the contrasts of means and ratios: "
        "columns, or expressions such as 'sum(a)/sum(b)'. METRIC=COVARIATE is for one metric."
    ),
]
Test = Annotated[
    list[str] | None,
    option(
        "Instead of the table, one test of these terms, factors or metrics; alone, of all.",
        consume_multiple=True,
        json_list=False,
    ),
]


def covariates_typed(typed: Sequence[str] | None) -> Any:
    """As the library's `adjust` takes them."""
    each: dict[str | None, list[str]] = {}
    for metric, covariate in map(split_name, typed or ()):
        each.setdefault(metric, []).append(covariate)
    if None in each and len(each) > 1:
        raise InputError("In --adjust, write METRIC=COVARIATE for all the covariates or for none.")
    return each.get(None, each) or None


def with_covariates(roles: Roles, adjust: Any) -> Roles:
    if adjust is None:
        return roles
    covariates = Covariates(adjust)
    numbers = [name for name in covariates.columns if name not in covariates.labels]
    labels = list(dict.fromkeys([*roles.labels, *covariates.labels]))
    return replace(roles, labels=labels, weights=[*roles.weights, *numbers])


@dataclass(frozen=True)
class Running:
    # Each field, here and in the subclasses, is a keyword of the library's functions.
    rng: Annotated[
        int | None,
        WHOLE,
        option("Fixes the result. Without it, one is made and printed.", name="--seed"),
    ] = None
    nan_policy: Annotated[
        str | None,
        option(
            "raise stops at a missing value, omit drops its row, and propagate hands it to your "
            "function.",
            "nan_policy",
        ),
    ] = None
    workers: Annotated[
        int | None, WHOLE, option("Threads, or processes for your function. They change no result.")
    ] = None
    executor: Annotated[
        str | None, option("The address of a Dask scheduler, to do the work.", name="--scheduler")
    ] = None
    progress: Annotated[
        bool | None, option("Without either, a bar appears for long runs in a terminal.")
    ] = None


@section("Inference", 4)
@dataclass(frozen=True)
class Inference(Running):
    method: Annotated[
        str | None, option(METHOD_HELP, "method", completer=lambda _: list(USUAL_METHODS))
    ] = None
    level: Level = None
    alternative: Alternative = None
    simultaneous: Annotated[
        bool | None, option("Make the intervals of all terms hold together, as --baseline does.")
    ] = None
    n_resamples: Resamples = None
    precision: Annotated[
        float | None,
        option("Resample until each limit's Monte Carlo error is this many standard errors."),
    ] = None
    n_inner: Annotated[int | None, WHOLE, option("Second-level resamples, for nested methods.")] = (
        None
    )


@section("How the data were sampled", 2)
@dataclass(frozen=True)
class Design:
    strata: Annotated[str | None, option("A column of labels: resample within each.")] = None
    cluster: Annotated[
        str | None,
        option(
            "A column of labels: rows that share one are drawn together. Of nested clusters, give "
            "the outer. Crossed ones, such as firms and years, need `bootjack regress`."
        ),
    ] = None
    frequency_weights: Annotated[
        str | None, option("A column that says how many observations each row is.")
    ] = None
    sampling_weights: Annotated[
        str | None, option("A column that says how much of the population each row stands for.")
    ] = None

    def roles(self, groups: Sequence[str] = (), statistics: Any = None, read: Any = None) -> Roles:
        clusters = self.cluster if isinstance(self.cluster, list) else [self.cluster]
        labels = [name for name in (*groups, self.strata, *clusters) if name is not None]
        weights = [w for w in (self.frequency_weights, self.sampling_weights) if w is not None]
        classes = class_columns(statistics, read)
        return Roles(labels, weights, classes, is_mixed=take_text(statistics, read))


@section("Reading the file", 6)
@dataclass(frozen=True)
class Reading:
    # Each field is one of `Form`.
    sheet: Annotated[str | None, option("The name of a workbook's sheet.")] = None
    encoding: Annotated[str | None, option("If not UTF-8, UTF-16 or Windows-1252.")] = None
    separator: Annotated[str | None, option("One character, or tab, or space.")] = None
    decimal: Annotated[Literal["point", "comma"] | None, option("The decimal mark.")] = None
    header: Annotated[bool | None, option("Whether the first line names the columns.")] = None
    skip_lines: Annotated[
        list[int] | None,
        WHOLE,
        option("The numbers of lines to leave out, such as units or notes.", consume_multiple=True),
    ] = None
    keep_totals: Annotated[
        bool | None, option("Take rows that look like summaries as data.", negative=())
    ] = None
    na: Annotated[
        Literal["missing", "label"] | None,
        option("What NA, N/A or NULL is in a column of labels.", name="--na"),
    ] = None

    def read(self, file: Path, columns: list[str] | None, roles: Roles = Roles()) -> Any:
        return loaded(self.open(file, columns, roles), "this command needs all rows at once")

    def open(self, file: Path, columns: list[str] | None, roles: Roles) -> FileColumns | Source:
        """A source to stream, if the file is large."""
        return open_path(str(file), columns or (), roles, Form(**given(self)))


def given(options: object) -> dict[str, Any]:
    """The options that the user gave, as keyword arguments."""
    return {name: value for name, value in vars(options).items() if value is not None}


_FLAGS = {
    "kernel": ("smoothed", "kernel"),
    "bandwidth": ("smoothed", "bandwidth"),
    "bounds": ("smoothed", "bounds"),
    "family": ("parametric", "family"),
    "block_kind": ("block", "kind"),
    "block_length": ("block", "length"),
    "wild_weights": ("wild", "weights"),
    "m": ("m-out-of-n", "m"),
}
"""The scheme that each flag belongs to, and its keyword there."""

_FOR_DATA = ", ".join(name for name, entry in sorted(SCHEMES.items()) if entry.for_data)
FOR_MODELS = ", ".join(name for name, entry in sorted(SCHEMES.items()) if entry.for_models)
SCHEME_HELP = f'{_FOR_DATA}. Any of its options go in brackets, as in "smoothed(shrink=False)".'
Kernel = Annotated[str | None, option(f"For smoothing: {' or '.join(KERNELS)}.")]


@dataclass(frozen=True)
class SchemeFlags:
    # A flag implies its scheme.
    scheme: Annotated[str | None, option(f"{SCHEME_HELP} Without it, rows are drawn.")] = None
    block_kind: Annotated[str | None, option(f"For blocks: {', '.join(KINDS)}.")] = None
    block_length: Annotated[
        int | None, WHOLE, option("For blocks. Without it, chosen from the autocorrelations.")
    ] = None

    def chosen(self) -> Scheme | None:
        flags = given(self)
        text = flags.pop("scheme", None) or next((_FLAGS[flag][0] for flag in flags), None)
        if text is None:
            return None
        for flag in flags:
            if _FLAGS[flag][0] != _name(text):
                spelled = flag.replace("_", "-")
                raise InputError(
                    f"--{spelled} is for the {_FLAGS[flag][0]} scheme, not for {_name(text)}. "
                    "Leave one of them out."
                )
        return parse_scheme(text, **{_FLAGS[flag][1]: flag_value(v) for flag, v in flags.items()})


@section("Resampling", 3)
@dataclass(frozen=True)
class Resampling(SchemeFlags):
    kernel: Kernel = None
    bandwidth: Annotated[str | None, option(f"For smoothing: a number, {', '.join(RULES)}.")] = None
    bounds: Annotated[
        list[float] | None, listed("For smoothing: the least and greatest value, as in 0 inf.")
    ] = None
    family: Annotated[str | None, option(f"For parametric: {', '.join(FAMILIES)}.")] = None
    m: Annotated[
        int | None,
        WHOLE,
        option("For m-out-of-n. Without it, chosen from the data."),
    ] = None

    def chosen(self) -> Scheme | None:
        scheme = super().chosen()
        if repr(scheme) == repr(schemes.Parametric()):
            raise InputError(f"The parametric scheme needs a --family: {', '.join(FAMILIES)}.")
        return scheme


def parse_scheme(text: str, **more: Any) -> Scheme:
    name, advice = _name(text), "Give each once, as in 'block(moving, length=20)'."
    scheme: Scheme = made_from(text, name, SCHEMES[name].scheme, advice, **more)
    return scheme


def _name(text: str) -> str:
    if entry := scheme_named(text):
        return entry.name
    nearest, names = suggestion(name_in(text), SCHEMES), ", ".join(sorted(SCHEMES))
    raise InputError(f"There is no scheme {text!r}. {nearest}Use {names}.")


def flag_value(typed: Any) -> Any:
    """A flag's value as the library takes it. Text may be a number, as a bandwidth is."""
    if not isinstance(typed, str):
        return tuple(typed) if isinstance(typed, list) else typed
    try:
        return float(typed)
    except ValueError:
        return typed.lower()
