"""What the user can say about a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Decimal: TypeAlias = Literal["point", "comma"]


@dataclass(frozen=True)
class Form:
    """Where a field is None, the file's contents decide."""

    sheet: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Decimal | None = None
    header: bool | None = None
    skip_lines: Sequence[int] = ()
    keep_totals: bool = False


@dataclass(frozen=True)
class Roles:
    """The columns that are more than numbers to resample."""

    labels: Sequence[str] = ()
    weights: Sequence[str] = ()
    classes: Sequence[int] = ()
    """The positions, among the data's columns, of those that may hold text."""
    pick: Callable[[Sequence[str]], Sequence[str]] | None = None
    """For a formula: from the file's names, the data's columns, any of which may hold text. The
    wanted names then only help to find the header."""

    @property
    def names(self) -> list[str]:
        return [*self.labels, *self.weights]
