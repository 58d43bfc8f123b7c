"""What the user says about a file: its form and its columns. And what an error asks them to say."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from bootjack.core.errors import RunError
from bootjack.core.messages import either, keyword
from bootjack.inputs.columns import select
from bootjack.inputs.formula import Formula

Decimal: TypeAlias = Literal["point", "comma"]

_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|`(?P<quoted>[^`]+)`|[\w.]+\s*(?:\(|=(?!=))|(?P<word>[\w.]+)"""
)


@dataclass(frozen=True)
class Form:
    """Where a field is None, the file's contents decide."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Decimal | None = None
    header: bool | None = None
    skip_lines: Sequence[int] = ()
    keep_totals: bool = False
    na: Literal["missing", "label"] | None = None


class Remedy(NamedTuple):
    """Such as Remedy("To leave it out", "skip_lines", [6])."""

    aim: str
    option: str
    """A field of `Form`, or "columns"."""
    value: Any = None
    choices: Sequence[Any] = ()
    """All the values that would do, where `value` is only an example."""


class FileError(RunError):
    """Its place is filled in on its way up, and so is the column of a cell that is at fault."""

    def __init__(self, cause: str, *remedies: Remedy, place: str = "") -> None:
        super().__init__(cause)
        self.remedies, self.place, self.column = remedies, place, ""

    @property
    def message(self) -> str:
        text: str = f"{self.place}: " * bool(self.place) + self.args[0]
        for remedy in self.remedies:
            text += f" {remedy.aim}, " + self._action(remedy) + "."
        return text

    def _action(self, remedy: Remedy) -> str:
        if remedy.option == "columns":
            spaces = "give " + keyword("columns") + ", with spaces between the names"
            return either(python="name them in `columns`", shell=spaces)
        option = keyword(remedy.option, remedy.value)
        return either(python="read it with " + option + " in bootjack.read", shell="give " + option)


@dataclass(frozen=True)
class Roles:
    """The columns that are more than numbers to resample."""

    labels: Sequence[str] = ()
    weights: Sequence[str] = ()
    classes: Sequence[int] = ()
    """The positions, among the data's columns, of those that may hold text."""
    formula: str | None = None
    """It chooses the data's columns. The wanted names then only help to find the header."""
    factors: Mapping[str, bool] = field(default_factory=dict)
    """Columns of the data that are read as labels, as in `Formula.labels`."""
    is_mixed: bool = False
    """Whether each of the data's columns is read as numbers or as text, by what it holds."""
    is_frame: bool = False
    """Mixed, and as a data frame has them: integers stay exact, and codes may get their words."""

    @property
    def names(self) -> list[str]:
        return [*self.labels, *self.weights]

    def among(self, names: Sequence[str], wanted: Sequence[str]) -> tuple[Sequence[str], "Roles"]:
        """The wanted columns and their roles, now that the file's names are known."""
        roles = self
        if self.formula is not None:
            reserved = list(map(_speller(names), self.names))
            formula = Formula.of(formula_as_written(self.formula, names), names, reserved)
            wanted, roles = formula.columns, replace(self, factors=formula.labels)
        elif not (self.is_mixed or self.is_frame):
            return wanted, self
        return wanted, replace(roles, classes=range(len(names)), is_mixed=True)


def folded(name: str) -> str:
    """The same whatever the letter case, the spacing and the way accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def hits(cells: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted names are among the cells."""
    return len(set(map(folded, wanted)).intersection(map(folded, cells))) if wanted else 0


def positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    return select(names, list(map(_speller(names), wanted)))


def _speller(names: Sequence[str]) -> Callable[[str], str]:
    """From a name as it was typed to the file's spelling, if only one column fits."""
    spellings: dict[str, set[str]] = {}
    for name in names:
        spellings.setdefault(folded(name), set()).add(name)
    sure = {key: alike.pop() for key, alike in spellings.items() if len(alike) == 1}
    return lambda typed: sure.get(folded(typed), typed)


def formula_as_written(formula: str, names: Sequence[str]) -> str:
    """With the file's spelling of each column. Text, functions and keywords are left alone."""
    as_written = _speller(names)

    def respelled(token: re.Match[str]) -> str:
        if token["quoted"]:
            return f"`{as_written(token['quoted'])}`"
        return as_written(token["word"]) if token["word"] else token[0]

    return _TOKEN.sub(respelled, formula)


def places(names: Sequence[str], typed: Sequence[str]) -> dict[str, int]:
    """The position of each name, where a column may be named more than once."""
    return {name: positions(names, [name])[0] for name in typed}
