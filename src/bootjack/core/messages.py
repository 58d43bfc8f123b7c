"""Text with fields, so that one message can be worded for Python, the shell or a page.

    raise InputError(f"Column {name!r} has gaps. Use " + keyword("nan_policy", "omit") + ".")

Join the pieces with ``+``, which keeps the fields. An f-string keeps only the wording for Python.
Nothing reads the text between the fields, so what the user wrote is never changed.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, SupportsIndex


class Message(str):
    """As a string, it is worded for Python."""

    parts: tuple[object, ...]
    """Text and fields."""

    def __new__(cls, *pieces: object) -> Self:
        parts = tuple(part for piece in pieces for part in parts_of(piece))
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __add__(self, other: str) -> "Message":
        message = str.__new__(Message, str.__add__(self, other))  # its fields are worded already
        message.parts = self.parts + parts_of(other)
        return message

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def __mul__(self, times: SupportsIndex) -> "Message":
        return Message(*self.parts * times)


def parts_of(text: object) -> tuple[object, ...]:
    return text.parts if isinstance(text, Message) else (text,)


def joined_by(separator: str, pieces: Iterable[str]) -> str:
    """`str.join`, with the fields kept."""
    return Message(*[part for piece in pieces for part in (separator, piece)][1:])


def worded(text: str, word: Callable[[object], str]) -> str:
    """For another reader: `word` gets each field."""
    return "".join(part if isinstance(part, str) else word(part) for part in parts_of(text))


@dataclass(frozen=True)
class Keyword:
    name: str
    value: Any

    def __str__(self) -> str:
        if self.value is ...:  # unmarked, a word such as "level" would be plain English
            return self.name if "_" in self.name else f"`{self.name}`"
        shown = {int: "{:,}", float: "{:g}"}.get(type(self.value), "{!r}")
        return f"{self.name}={shown.format(self.value)}"


def keyword(name: str, value: Any = ...) -> str:
    """An option of the public functions, alone or with a value."""
    return Message(Keyword(name, value))


@dataclass(frozen=True)
class Either:
    python: str
    shell: str
    page: str

    def __str__(self) -> str:
        return self.python


def either(*, python: str = "", shell: str = "", page: str | None = None) -> str:
    """For advice that differs by more than spelling. By default the page says it as the shell."""
    return Message(Either(python, shell, shell if page is None else page))


def off_the_page(advice: str) -> str:
    """About an option that the page lacks."""
    return either(python=advice, shell=advice, page="")


class Mention(str):
    """A name that was read from a longer text."""

    pointer = ""
    """It ends a message, and shows the name in that text."""


@dataclass(frozen=True)
class Number:
    value: float
    spec: str

    def __str__(self) -> str:
        return format(self.value, self.spec)


def number(value: float, spec: str = ",") -> str:
    """One that may differ between groups or terms."""
    return Message(Number(value, spec))


@dataclass(frozen=True)
class Particular:
    text: str

    def __str__(self) -> str:
        return str(self.text)


def particular(text: str) -> str:
    """Words that may differ between terms, such as a row's name. They must end their clause."""
    return Message(Particular(text))


MOST_NAMED = 6


def form_of(text: str) -> str:
    """What texts must share to be said as one."""

    def blank(field: object) -> str:
        if isinstance(field, Keyword) and type(field.value) is int:
            return field.name
        return "#" if isinstance(field, Number | Particular) else str(field)

    return worded(text, blank)


def in_common(texts: Sequence[str]) -> str:
    """One text for several, in which numbers that differ become ranges: "19 to 156 clusters"."""
    if len(set(texts)) == 1:
        return texts[0]
    if len(set(map(form_of, texts))) > 1:
        return f"{texts[0]} and the like"
    fields = ([part for part in parts_of(text) if not isinstance(part, str)] for text in texts)
    joined = map(_as_one, zip(*fields, strict=True))
    return Message(*(p if isinstance(p, str) else next(joined) for p in parts_of(texts[0])))


def _as_one(fields: Sequence[Any]) -> object:
    first = fields[0]
    if isinstance(first, Number):
        ends = (pick(fields, key=lambda field: field.value) for pick in (min, max))
        return " to ".join(dict.fromkeys(map(str, ends)))
    if not isinstance(first, Particular):  # an advised count must be enough for all
        return first if len(set(map(str, fields))) == 1 else max(fields, key=lambda f: f.value)
    if len(set(fields)) == 1:
        return first.text
    *most, last = [field.text for field in fields[:MOST_NAMED]] + ["so on"] * (
        len(fields) > MOST_NAMED
    )
    return joined_by(", ", most) + " and " + last + ", in that order"


def in_words(items: Iterable[object]) -> str:
    """The distinct items, as in "a, b and c"."""
    *most, last = dict.fromkeys(map(str, items))
    return f"{', '.join(most)} and {last}" if most else last


def few_in_words(names: Sequence[str]) -> str:
    """The first few, as in "a, b, c, d, e, f and 3 more"."""
    more = [f"{len(names) - MOST_NAMED:,} more"] * (len(names) > MOST_NAMED)
    return in_words([*names[:MOST_NAMED], *more])
