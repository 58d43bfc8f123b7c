"""What the screens share: the names of controls, messages, figures and code to copy.

A user's text only ever becomes the text of a tag, which Shiny escapes.
"""

import base64
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shiny import ui

from bootjack.cli.messages import respell
from bootjack.cli.output import respelled
from bootjack.core.errors import InputError, printable
from bootjack.core.messages import Keyword, parts_of
from bootjack.inference.methods import USUAL_METHODS
from bootjack.inputs.files.form import FileError, Remedy
from bootjack.results import formats
from bootjack.results.presented import Presented, image
from bootjack.results.record import Record

LABELS = {
    "statistic": "Statistic",
    "columns": "Column",
    "by": "For each group in",
    "paired": "The two values in a row belong together",
    "contrast": "Compare by",
    "family": "Kind of model",
    "firth": "Firth's penalty",
    "nan_policy": "Leave out rows with missing values",
    "cluster": "Clusters",
    "strata": "Strata",
    "scheme": "Resampling",
    "method": "Interval",
    "level": "Confidence level",
    "n_resamples": "Resamples",
    "rng": "Seed",
}
"""The control for each keyword of the library."""
SCHEMES = {
    "ordinary": "Ordinary: draw rows",
    "smoothed": "Smoothed: rows plus noise",
    "parametric": "Parametric: from a model",
    "block": "Blocks, for a time series",
    "m-out-of-n": "m out of n",
}
CONTRASTS = {
    "difference": "Difference",
    "ratio": "Ratio",
    "lift": "Relative change",
    "cohens_d": "Cohen's d",
    "hedges_g": "Hedges' g",
    "cliffs_delta": "Cliff's delta",
}
FAMILIES = {
    "gaussian": "Linear",
    "binomial": "Logistic, for yes or no",
    "poisson": "Poisson, for counts",
    "negative_binomial": "Negative binomial, for counts",
    "gamma": "Gamma, for positive amounts",
    "huber": "Robust to outliers",
    "quantile": "Median",
}
METHODS = {name: name.capitalize() for name in USUAL_METHODS} | {
    "auto": "Chosen for you",
    "bc": "Bias-corrected",
    "bca": "BCa",
}
_CHOICES = {"scheme": SCHEMES, "contrast": CONTRASTS, "family": FAMILIES, "method": METHODS}
_ACTIONS: dict[str, Callable[[Any], str]] = {
    "decimal": "Use the decimal {}".format,
    "separator": "Split at {!r}".format,
    "sheet": "Read {!r}".format,
    "encoding": "Read it as {}".format,
    "na": lambda na: "Treat it as a label" if na == "label" else "Treat it as missing",
    "header": lambda header: "Use it as names" if header else "Use it as data",
    "keep_totals": lambda _: "Keep it",
    "skip_lines": lambda lines: f"Leave out line{'s' * bool(lines[1:])} {str(lines)[1:-1]}",
}
drawing = threading.RLock()
"""Matplotlib draws for one thread at a time."""


def plain(name: str) -> str:
    return name.replace("_", " ").capitalize()


def select(name: str, choices: Any, label: str = "", selected: Any = None) -> Any:
    return ui.input_select(name, label or LABELS[name], choices, selected=selected, width="100%")


def shown_if(condition: str, *parts: Any) -> Any:
    return ui.panel_conditional(condition, *parts)


def hint(text: str) -> Any:
    return ui.p(text, class_="hint")


def folded(title: str, *parts: Any) -> Any:
    return ui.tags.details(ui.tags.summary(title), *parts)


def button(label: str, sets: Mapping[str, Any], style: str = "btn-outline-primary") -> Any:
    """It sets other controls, in the browser."""
    kinds = f"btn {style}"
    return ui.tags.button(printable(label), type="button", class_=kinds, data_sets=json.dumps(sets))


def for_the_page(message: str) -> str:
    return respell(message, _control, "page")


def _control(name: str, value: Any) -> str:
    if name not in LABELS:
        return f"{Keyword(name, value)} (in Python)"
    if value is ... or name in ("nan_policy", "paired", "firth"):
        return f"“{LABELS[name]}”"
    if name not in _CHOICES:
        return f"“{LABELS[name]}” set to {value:{',' * isinstance(value, int)}}"
    return f"“{LABELS[name]}” set to “{_CHOICES[name].get(value or 'ordinary', value)}”"


def problem(error: InputError, kind: str = "danger") -> Any:
    """With a button for each remedy that the page can apply."""
    message, answers = error.message, []
    if isinstance(error, FileError):
        message = error.args[0]
        answers = [_answer(remedy) for remedy in error.remedies if remedy.option in _ACTIONS]
        if any(remedy.option == "columns" for remedy in error.remedies):
            message += " Choose a column of numbers, or the statistic Proportion."
    for box, value in (("nan_policy", "omit"), ("firth", True)):
        if Keyword(box, value) in parts_of(message):
            answers.append(button(LABELS[box], {box: True}))
    lines = for_the_page(message).splitlines()  # a mistake in an expression is pointed at below it
    pointed = ui.pre("\n".join(map(printable, lines[1:]))) if lines[1:] else None
    text = ui.p(printable(lines[0]))
    return ui.div(text, pointed, answers, class_=f"alert alert-{kind}", role="alert")


def _answer(remedy: Remedy) -> Any:
    def action(value: Any) -> Any:
        typed = " ".join(map(str, value)) if isinstance(value, list) else value
        return button(_ACTIONS[remedy.option](value), {remedy.option: typed})

    aim = None if remedy.choices else ui.span(f"{remedy.aim}:")
    return ui.p(aim, *map(action, remedy.choices or [remedy.value]), class_="answer")


def records_of(result: Presented) -> list[Record]:
    return [respelled(record, for_the_page) for record in result.records()]


def table(records: Sequence[Record]) -> Any:
    """One row is also said in a sentence, which fits a phone."""
    head, *rows = records[0].cells()
    cells, headline = dict(zip(head, rows[0], strict=True)), None
    if len(rows) == 1 and {"estimate", "low", "high"} <= set(head):
        limits = f", with a confidence interval from {cells['low']} to {cells['high']}"
        headline = ui.p(f"{printable(rows[0][0])}: ", ui.strong(cells["estimate"]), limits)
    return ui.div(headline, ui.HTML(formats.notebook(records)), class_="result")


def drawn(draw: Callable[[], Any], ending: str = ".svg") -> bytes:
    with drawing:
        return image(draw, ending)


def figure(svg: bytes, caption: str, alt: str) -> Any:
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return ui.tags.figure(ui.img(src=source, alt=alt), caption and ui.tags.figcaption(caption))


def to_copy(title: str, text: str, name: str, is_code: bool = True) -> Any:
    copy = ui.tags.button("Copy", type="button", class_="btn btn-sm btn-light", data_copies=name)
    copy.attrs["aria-label"] = f"Copy: {title}"
    body = ui.pre(text, id=name) if is_code else ui.p(text, id=name)
    return ui.div(ui.div(ui.h3(title), copy), body, class_="to-copy")
