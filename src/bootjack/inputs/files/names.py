"""Matching the names that the user typed to those in a file."""

import re
import unicodedata
from collections.abc import Sequence

from bootjack.inputs.columns import select

_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|`(?P<quoted>[^`]+)`|[\w.]+\s*(?:\(|=(?!=))|(?P<word>[\w.]+)"""
)


def folded(name: str) -> str:
    """The same whatever the letter case, the spacing and the way accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def hits(cells: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted names are among the cells."""
    return len(set(map(folded, wanted)).intersection(map(folded, cells))) if wanted else 0


def positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    return select(names, [_as_written(typed, names) for typed in wanted])


def _as_written(typed: str, names: Sequence[str]) -> str:
    alike = {name for name in names if folded(name) == folded(typed)}
    return alike.pop() if len(alike) == 1 else typed


def formula_as_written(formula: str, names: Sequence[str]) -> str:
    """With the file's spelling of each column. Text, functions and keywords are left alone."""

    def respelled(token: re.Match[str]) -> str:
        if token["quoted"]:
            return f"`{_as_written(token['quoted'], names)}`"
        return _as_written(token["word"], names) if token["word"] else token[0]

    return _TOKEN.sub(respelled, formula)


def places(names: Sequence[str], typed: Sequence[str]) -> dict[str, int]:
    """The position of each name, where a column may be named more than once."""
    return {name: positions(names, [name])[0] for name in typed}
