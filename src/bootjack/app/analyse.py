"""The screen on which an analysis is chosen."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from shiny import Inputs, Outputs, Session, reactive, render, req, ui

from bootjack.app import analyses, parts
from bootjack.app.analyses import MOST_GROUPS, Analysis, SchemeChoice
from bootjack.app.answer import Answer, panels, serve_downloads
from bootjack.app.background import Background, progress_bar
from bootjack.app.files import Table
from bootjack.app.parts import LABELS, button, folded, hint, plain, select, shown_if
from bootjack.cli.options import flag_value
from bootjack.core.errors import InputError, printable
from bootjack.schemes.parametric import NAMES as DISTRIBUTIONS
from bootjack.schemes.scheme import SCHEMES
from bootjack.schemes.smoothed import KERNELS
from bootjack.statistics.catalog import built_ins
from bootjack.statistics.effects import EFFECTS
from bootjack.statistics.registry import BuiltIn

_TASKS = {"ci": "Estimate a statistic", "compare": "Compare two groups", "regress": "Regression"}
_LAYOUTS = {"labels": "One column names the groups", "columns": "Each group has its own column"}
_COMMON = ("mean", "median", "trimmed_mean", "sd", "proportion", "quantile", "correlation")
_SPELLED_OUT = {
    "sd": "Standard deviation",
    "cv": "Coefficient of variation",
    "iqr": "Interquartile range",
    "mad": "Median absolute deviation",
    "max": "Maximum",
    "min": "Minimum",
    "r_squared": "R squared",
    "cronbach_alpha": "Cronbach's alpha",
    "roc_curve": "ROC curve",
} | {
    name: name.upper()
    for name in ("auc", "ecdf", "icc", "mae", "mape", "mcc", "mse", "rmse", "rmst")
}
_LEVELS = {"0.8": "80%", "0.9": "90%", "0.95": "95%", "0.99": "99%", "0.999": "99.9%"}
_RESAMPLES = {"": "Chosen for you"} | {str(n): f"{n:,}" for n in (999, 9999, 99_999, 999_999)}
_DEFAULTS = {"method": "auto", "level": 0.95, "contrast": "difference", "family": "gaussian"}
_EXPRESSION, _YES = "expression", "Value that counts as yes"
_EXAMPLES = {"p": "p, such as 0.9", "t": "t, such as 365", "at": "at, such as 1, 2.5, or none"}
_IS_MODEL, _IS_COMPARISON = "input.task == 'regress'", "input.task == 'compare'"
_SIDE_BY_SIDE = f"({_IS_COMPARISON} && input.layout == 'columns')"


def screen() -> Any:
    """The pickers of columns are filled in when there are data."""
    choices = ui.tags.section(
        ui.input_radio_buttons("task", "What do you want to do?", _TASKS),
        shown_if(f"!({_IS_MODEL})", _statistic_controls()),
        shown_if("input.task == 'ci'", select("by", [])),
        shown_if(_IS_COMPARISON, _comparison_controls()),
        shown_if(_IS_MODEL, _model_controls()),
        shown_if(
            f"{_IS_MODEL} ? input.family == 'binomial' : "
            f"!{_SIDE_BY_SIDE} && "
            f"(input.statistic == 'proportion' || {_chosen_among(_yes_option)})",
            select("yes", [], _YES),
        ),
        ui.input_checkbox("nan_policy", LABELS["nan_policy"]),
        folded("More options", _more_controls()),
        class_="panel controls",
        aria_label="Choices",
    )
    answer = ui.div(progress_bar("analysis"), ui.output_ui("answer", aria_live="polite"))
    return ui.div(choices, answer, class_="beside")


def _named(names: Sequence[str]) -> dict[str, str]:
    return {name: _SPELLED_OUT.get(name, plain(name)) for name in names}


def _chosen_among(test: Callable[[Any], Any]) -> str:
    """The browser's condition that the chosen statistic passes a test."""
    return f"{[name for name, own in built_ins().items() if test(own)]}.includes(input.statistic)"


def _yes_option(own: BuiltIn) -> str | None:
    """The one that names the class or the event to count."""
    takes = inspect.signature(own.make).parameters
    return next((name for name in ("positive", "event") if name in takes), None)


def _typed_options(own: BuiltIn) -> list[inspect.Parameter]:
    takes = inspect.signature(own.make).parameters
    return [p for name, p in takes.items() if name not in ("more", _yes_option(own))]


def _statistic_controls() -> Any:
    groups = {"Common": _named(_COMMON) | {_EXPRESSION: "Write an expression"}}
    for name, own in sorted(built_ins().items(), key=lambda item: item[1].columns.count):
        if name not in _COMMON:
            groups.setdefault(f"Of {own.columns.words}", {}).update(_named([name]))
    of_many = _chosen_among(lambda own: own.columns.or_more)
    of_two = _chosen_among(lambda own: own.columns.count == 2 and not own.columns.or_more)
    is_written = f"input.statistic == '{_EXPRESSION}'"
    expression = ui.input_text(_EXPRESSION, "Expression", placeholder="sum(clicks) / sum(views)")
    return (
        select("statistic", groups),
        shown_if(is_written, expression),
        ui.output_ui("about"),
        shown_if(_chosen_among(_typed_options), ui.input_text("options", "Its options")),
        shown_if(f"!({of_many} || {is_written}) || {_SIDE_BY_SIDE}", select("columns", [])),
        shown_if(f"{of_two} || {_SIDE_BY_SIDE}", select("second", [], "Second column")),
        shown_if(of_many, _several("items", "Columns")),
    )


def _several(name: str, label: str) -> Any:
    return ui.input_selectize(name, label, [], multiple=True, remove_button=True, width="100%")


def _comparison_controls() -> Any:
    return (
        ui.input_radio_buttons("layout", "Where are the groups?", _LAYOUTS),
        shown_if(
            "input.layout == 'labels'",
            select("arm", [], "Column of groups"),
            ui.div(select("a", [], "Compare"), select("b", [], "With"), class_="pair"),
            select("pair_by", [], "If rows are pairs, the column of ids"),
        ),
        shown_if("input.layout == 'columns'", ui.input_checkbox("paired", LABELS["paired"])),
        select("contrast", parts.CONTRASTS),
    )


def _model_controls() -> Any:
    return (
        select("outcome", [], "Outcome"),
        _several("numbers", "Predictors that are numbers"),
        _several("categories", "Predictors that are categories"),
        select("family", parts.FAMILIES),
        shown_if("input.family == 'binomial'", ui.input_checkbox("firth", LABELS["firth"])),
    )


def _schemes(is_model: bool) -> dict[str, str]:
    names = [n for n, own in SCHEMES.items() if (own.for_models if is_model else own.for_data)]
    words = {n: w for n, w in parts.SCHEMES.items() if n in names}
    return {"": "Chosen for you"} | words | {n: plain(n) for n in names if n not in words}


def _more_controls() -> Any:
    return (
        select("level", _LEVELS, selected="0.95"),
        select("method", parts.METHODS),
        select("scheme", _schemes(False)),
        shown_if(
            "input.scheme == 'smoothed'",
            select("kernel", _named(list(KERNELS)), "Kernel"),
            ui.input_text("bandwidth", "Bandwidth", placeholder="Chosen for you"),
        ),
        shown_if(
            f"input.scheme == 'parametric' && !({_IS_MODEL})",
            select("distribution", _named(DISTRIBUTIONS), "Distribution"),
        ),
        select("cluster", []),
        hint("Rows that share a label, such as one patient's visits, are drawn together."),
        select("strata", []),
        select("n_resamples", _RESAMPLES),
        ui.input_numeric("rng", LABELS["rng"], 1, min=0, step=1),
    )


def _offer(input: Inputs, table: Table) -> None:
    """A choice stays if the new data have that column too."""
    names = {name: printable(name) for name in table.columns}
    numbers = [name for name in table.measures if table.holds_numbers(name)]
    first, second = (table.measures * 2)[:2]
    arm = next((name for name in table.groupings if name != first), None)
    usual = {"columns": first, "second": second, "outcome": second, "arm": arm or first}
    if input.arm() not in names:
        ui.update_radio_buttons("layout", selected="labels" if arm else "columns")
    for picker in (*usual, "by", "pair_by", "cluster", "strata"):
        fits = numbers if picker in ("columns", "second", "outcome") else names
        chosen = input[picker]() if input[picker]() in fits else usual.get(picker, "")
        choices = names if picker in usual else {"": "None"} | names
        ui.update_select(picker, choices=choices, selected=chosen)
    for picker, some in (("items", numbers), ("numbers", [first]), ("categories", [])):
        kept = [name for name in input[picker]() or () if name in names]
        ui.update_selectize(picker, choices=names, selected=kept or some)


def _options(input: Inputs, column: Callable[[str], Any]) -> dict[str, Any]:
    """The library's keywords, where they differ from its defaults."""
    task, scheme = input.task(), input.scheme()
    req(scheme in _schemes(task == "regress"))
    own: dict[str, Any] = {}
    if scheme == "smoothed":
        own = {"kernel": input.kernel()}
        if typed := input.bandwidth().strip():
            own["bandwidth"] = flag_value(typed)
    elif scheme == "parametric" and task != "regress":
        own = {"family": input.distribution()}
    keywords = {
        "by": task == "ci" and column("by"),
        "contrast": task == "compare" and input.contrast(),
        "family": task == "regress" and input.family(),
        "firth": task == "regress" and input.family() == "binomial" and input.firth(),
        "cluster": column("cluster"),
        "strata": column("strata"),
        "scheme": scheme and SchemeChoice(scheme, own),
        "method": input.method(),
        "level": float(input.level()),
        "n_resamples": input.n_resamples() in _RESAMPLES and int(input.n_resamples() or 0),
        "nan_policy": input.nan_policy() and "omit",
    }
    given = {name: v for name, v in keywords.items() if v and v != _DEFAULTS.get(name)}
    return given | {"rng": input.rng() or 0}


def _counted(input: Inputs) -> str | None:
    """The column in which one value counts as yes, if the analysis has one."""
    own, picker = built_ins().get(input.statistic()), None
    if input.task() == "regress":
        picker = "outcome" if input.family() == "binomial" else None
    elif own and not (input.task() == "compare" and input.layout() == "columns"):
        option = "positive" if input.statistic() == "proportion" else _yes_option(own)
        picker = {"positive": "columns", "event": "second"}.get(option or "")
    return picker and input[picker]()


def _statistic(input: Inputs, yes: str | None) -> str:
    """A built-in with its options, as it would be typed."""
    own = built_ins()[name := input.statistic()]
    takes, given = _typed_options(own), []
    if takes and (typed := input.options().strip()):
        given.append(typed)
    elif takes and takes[0].default is takes[0].empty and takes[0].name != "at":
        raise InputError(f"Give a number for {takes[0].name} under “Its options”.")
    given += [f"{_yes_option(own)}={yes}"] if yes else []
    return f"{name}({', '.join(given)})" if given else name


def _yes(input: Inputs, values: Mapping[str, str]) -> str | None:
    """As a literal. It is never guessed, since 1 and 2 may stand for yes and no or the reverse."""
    if input.yes() in values:
        return str(input.yes())
    has_options = input.task() != "regress" and input.options().strip()
    if set(values) <= {"0", "1"} or (has_options and len(values) > 2):
        return None
    raise InputError(f"Choose one of the values of {_counted(input)!r} under “{_YES}”.")


def _request(
    input: Inputs, table: Table, labels: Callable[[], list[str]], values: Mapping[str, str]
) -> Callable[[], Analysis]:
    """It waits while a picker still shows a column of other data."""

    def column(picker: str) -> Any:
        chosen = input[picker]()
        req(chosen is not None, not chosen or chosen in table.columns)
        return chosen

    def several(picker: str) -> list[str]:
        req(set(chosen := input[picker]() or ()) <= set(table.columns))
        return list(chosen)

    file, options, task = table.file, _options(input, column), input.task()
    yes = _yes(input, values)
    if task == "regress":
        model = column("outcome"), several("numbers"), several("categories")
        return partial(analyses.regression, file, *model, options, yes=yes)
    statistic, columns = input.statistic(), None
    if statistic == _EXPRESSION:
        if not (statistic := input.expression().strip()):
            raise InputError("Write an expression, such as mean(after) - mean(before).")
    elif statistic == "proportion" and yes:
        statistic = f"mean({analyses.quoted(column('columns'))} == {yes})"
    else:
        own, statistic = built_ins()[statistic], _statistic(input, yes)
        pickers = ("columns", "second")[: own.columns.count]
        columns = several("items") if own.columns.or_more else list(map(column, pickers))
        if len(set(columns)) < own.columns.count and (task == "ci" or input.layout() == "labels"):
            raise InputError(f"Choose different columns. It takes {own.columns.words}.")
    if task == "ci":
        return partial(analyses.statistic_of, file, statistic, columns, options)
    if input.contrast() in EFFECTS and statistic != "mean":
        raise InputError(
            f"{parts.CONTRASTS[input.contrast()]} is a statistic of its own. "
            "Set “Statistic” to Mean."
        )
    if input.layout() == "columns":
        if columns is None or built_ins()[input.statistic()].columns.count > 1:
            raise InputError(f"Choose a statistic of one column, or “{_LAYOUTS['labels']}”.")
        sides = [column("columns"), column("second")]
        return partial(analyses.two_columns, file, statistic, sides, input.paired(), options)
    if len(labels()) < 2:
        raise InputError(
            f"Choose a column of groups that has 2 to {MOST_GROUPS} labels, or choose "
            f"“{_LAYOUTS['columns']}”."
        )
    req(set(groups := [input.a(), input.b()]) <= set(labels()))
    if groups[0] == groups[1]:
        raise InputError("The two groups are the same. Choose another for one of them.")
    arms = column("arm"), groups
    ids = column("pair_by") or None
    return partial(analyses.two_labels, file, statistic, columns, *arms, options, pair_by=ids)


def serve(
    input: Inputs,
    output: Outputs,
    session: Session,
    table: Callable[[], Any],
    is_outdated: Callable[[], bool],
) -> None:
    work = Background[Answer]("analysis", input, output, session)
    serve_downloads(output, work.outcome)

    @reactive.effect
    @reactive.event(table)
    def offer_columns() -> None:
        _offer(input, table())

    @reactive.calc
    def labels() -> list[str]:
        req(table() and input.task() == "compare" and input.arm() in table().columns)
        found: list[str] = table().labels(input.arm(), MOST_GROUPS)
        return found

    @reactive.effect
    def offer_labels() -> None:
        with suppress(InputError):  # the analysis shows it
            names = {label: printable(label) for label in labels()}
            with reactive.isolate():
                kept = [input.a(), input.b()]
            chosen = kept if set(kept) <= set(names) else [*names, None, None]
            for picker, label in zip("ab", chosen, strict=False):
                ui.update_select(picker, choices=names, selected=label)

    @reactive.calc
    def values() -> dict[str, str]:
        with suppress(InputError):  # the analysis shows it
            if table() and (name := _counted(input)) in table().columns:
                found: dict[str, str] = table().values(name, MOST_GROUPS)
                return found
        return {}

    @reactive.effect
    @reactive.event(values)
    def offer_values() -> None:
        unsaid = "1" if set(values()) <= {"0", "1"} else "Choose one"
        choices = {"": unsaid} | {
            key: printable(words) for key, words in values().items() if words != unsaid
        }
        chosen = input.yes() if input.yes() in choices else ""
        ui.update_select("yes", choices=choices, selected=chosen)

    @reactive.effect
    @reactive.event(input.task, ignore_init=True)
    def offer_schemes() -> None:
        schemes = _schemes(input.task() == "regress")
        chosen = input.scheme() if input.scheme() in schemes else ""
        ui.update_select("scheme", choices=schemes, selected=chosen)

    @reactive.effect
    def offer_options() -> None:
        if own := built_ins().get(input.statistic()):
            examples = (
                _EXAMPLES.get(p.name, f"{p.name}={p.default!r}") for p in _typed_options(own)
            )
            ui.update_text("options", value="", placeholder=", ".join(examples))

    @render.ui
    def about() -> Any:
        if not (own := built_ins().get(input.statistic())):
            return hint(
                "Use the columns' names, arithmetic, and sum, mean, median, sd or quantile."
            )
        sentence = (inspect.getdoc(own.make) or "").partition("\n")[0]
        sentence = re.sub("`+(.*?)`+", r"“\1”", sentence)
        return hint(sentence + f" It takes {own.columns.words}." * (own.columns.count > 1))

    @reactive.effect
    def run() -> None:
        req(table() and input.screen() == "analyse")
        try:
            work.start(partial(Answer.of, table().file, _request(input, table(), labels, values())))
        except InputError as error:
            work.show(error)

    @render.ui
    def answer() -> Any:
        if not table():
            add = button("Add data", {"screen": "data"}, "btn-primary")
            return ui.div(ui.h2("There are no data yet"), add, class_="panel")
        shown: Any = work.outcome()
        earlier = "The data that you added last could not be read, so the earlier data are in use."
        return ui.TagList(
            ui.p(earlier, class_="alert alert-warning") if is_outdated() else None,
            parts.problem(shown) if isinstance(shown, InputError) else shown and panels(shown),
        )
