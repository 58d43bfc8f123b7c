"""One table with all that is said about it, which is what every format is written from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bootjack.contracts import Finding
from bootjack.version import __version__

_WORDS = ("term", "method", "scheme")


@dataclass(frozen=True)
class Document:
    name: str
    """What tells it from the other tables of the same answer."""
    cells: list[list[str]]
    """The heading and the rows, rounded for people."""
    records: Sequence[dict[str, Any]]
    """The rows with every digit, for programs."""
    caption: str
    methods: str
    seed: int
    findings: tuple[Finding, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def holds_words(self) -> list[bool]:
        """For each column, whether to align it left."""
        return [name in _WORDS for name in self.cells[0]]


def sentence(text: str, seed: int) -> str:
    return f"{text} (bootjack {__version__}, seed {seed})."


def methods_of(documents: Sequence[Document]) -> str:
    return " ".join(document.methods for document in documents)


def heading(finding: Finding) -> str:
    return "Warning" if finding.serious else "Note"


def in_words(items: Sequence[object]) -> str:
    """The distinct items, as in "a, b and c"."""
    *most, last = dict.fromkeys(map(str, items))
    return f"{', '.join(most)} and {last}" if most else last
