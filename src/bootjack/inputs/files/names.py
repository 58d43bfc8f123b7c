"""Matching the names that the user typed to those in a file."""

import unicodedata
from collections.abc import Sequence

from bootjack.inputs.columns import select


def folded(name: str) -> str:
    """The same whatever the letter case, the spacing and the way accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def hits(cells: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted names are among the cells."""
    return len(set(map(folded, wanted)).intersection(map(folded, cells))) if wanted else 0


def positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    def as_written(typed: str) -> str:
        alike = {name for name in names if folded(name) == folded(typed)}
        return alike.pop() if len(alike) == 1 else typed

    return select(names, [as_written(typed) for typed in wanted])


def places(names: Sequence[str], typed: Sequence[str]) -> dict[str, int]:
    """The position of each name, where a column may be named more than once."""
    return {name: positions(names, [name])[0] for name in typed}
