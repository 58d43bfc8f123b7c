"""What every kind of result has: its record, and the ways of showing and saving it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from bootjack.core import saving
from bootjack.core.errors import Finding, InputError
from bootjack.inputs.tables import Note
from bootjack.results import formats
from bootjack.results.formats import FORMATS, IMAGES, PAGES, TABLES, encoded, ending
from bootjack.results.interval import PerTerm, per_term
from bootjack.results.record import Kept, Record

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Drawings = dict[str, Callable[[], Any]]
"""For each caption, a function that draws a new figure and returns its axes."""


@dataclass(frozen=True, eq=False, repr=False)
class Presented(ABC):
    _summary: Record
    """The record, without any columns that are costly."""
    _sources: tuple[str, ...] = field(default=(), kw_only=True)
    """The paths that it was read or made from, which it must not be saved over."""
    _replicates: Kept | None = field(default=None, kw_only=True)
    """Those that are not in the record, and so are saved only on request."""

    _kind: ClassVar[str]
    _figure: ClassVar[str]
    """The caption of its plot."""

    @abstractmethod
    def plot(self) -> Any: ...

    @property
    def seed(self) -> int:
        """Pass it as ``rng`` to get this result again."""
        return self._summary.seed

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What a reader of the result should know."""
        return self._summary.findings

    @property
    def _record(self) -> Record:
        return self._summary

    def records(self) -> list[Record]:
        """The tables as plain records, which is all that the formats read."""
        return [self._record]

    def drawings(self) -> Drawings:
        """The figures of the HTML page."""
        return {self._figure: self.plot}

    def _column(self, name: str) -> PerTerm:
        return per_term(self._summary.columns[name])

    def _kept(self) -> Kept:
        """The replicates of the first table."""
        return self._replicates or kept_by(self._summary)

    def _with(self, **changes: Any) -> Self:
        return replace(self, _summary=replace(self._summary, **changes))

    def _with_notes(self, notes: Sequence[Note]) -> Self:
        """With what reading the data's files had to say."""
        return self._with(findings=(*(note.finding for note in notes), *self.findings))

    def _warned(self) -> Self:
        self._summary.warn()
        return self

    def records_with(self, replicates: bool | None) -> list[Record]:
        """With the replicates or without; for None, with them only if they were loaded."""
        first, *others = self.records()
        if replicates is not None:
            first = replace(first, replicates=self._kept() if replicates else None)
        return [first, *others]

    def table(self) -> "pd.DataFrame":
        """A pandas frame with every digit.

        Beyond 100 terms, the limits' Monte Carlo errors are NaN there, as they can take longer than
        the bootstrap. `monte_carlo_error` still gives them.
        """
        import pandas as pd

        return pd.DataFrame(self._record.full_rows)

    def to_text(self) -> str:
        """The table, with each row rounded to suit its uncertainty, and any findings.

        It shows a few points of each curve. `table` and the files have them all.
        """
        return formats.text([record.abridged() for record in self.records()])

    def to_markdown(self) -> str:
        """The rounded table as a pipe table, with its caption and findings."""
        return self._written("markdown")

    def to_latex(self) -> str:
        """The rounded table as a ``table`` environment that needs no package."""
        return self._written("latex")

    def to_csv(self) -> str:
        """Every digit. A label that a spreadsheet would run as a formula gets an apostrophe."""
        return self._written("csv")

    def to_json(self) -> str:
        """Every digit, as strict JSON in which an open limit is null. `load` reads it."""
        return self._written("json")

    def to_html(self, title: str = "Bootstrap results") -> str:
        """A self-contained page with the table, findings, methods sentence and figures."""
        return formats.page(self.records(), images(self.drawings()), title, None)

    def methods_sentence(self) -> str:
        """What was done, in a paper's words: each method with its source, the resamples and n."""
        return self._written("methods")

    def save(self, path: str | PathLike[str], *, replicates: bool | None = None) -> None:
        """Write the table, the usual figure or the HTML page, as the file's ending says.

        The endings are .txt, .md, .tex, .csv and .json; .png, .svg and .pdf; and .html. The file
        that the data were read from is refused, and so is any path inside their folder of Parquet.

        `load` opens a .json file again. With `replicates`, it holds the replicates too, for the
        distribution plot and `derive`. It never holds the data.
        """
        path = Path(path)
        saving.protect(self._sources, path, repr(str(path)))
        if replicates and ending(path) != ".json":
            raise InputError(f"Only JSON holds replicates, and {str(path)!r} is not. Use .json.")
        if ending(path) in TABLES:
            content = encoded(self.records_with(replicates), TABLES[ending(path)])
        elif ending(path) in IMAGES:
            content = image(self.plot, ending(path))
        elif ending(path) in PAGES:
            content = self.to_html().encode()
        else:
            endings = ", ".join([*TABLES, *IMAGES, *PAGES])
            raise InputError(f"{str(path)!r} has no known ending. Use one of {endings}.")
        saving.write(path, content)

    def _written(self, format: str) -> str:
        return FORMATS[format](self.records())

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return formats.notebook([record.abridged() for record in self.records()])


def known(part: T | None) -> T:
    """A part of a result that a loaded one may lack."""
    if part is None:
        raise InputError(
            "This needs the data, which a saved result never holds. Run the analysis again with "
            "the same seed. To keep a result that can answer further questions, pickle it."
        )
    return part


def kept_by(record: Record) -> Kept:
    if record.replicates is None:
        raise InputError(
            "This result was saved without its replicates. Run the analysis again with the same "
            "seed, and save it with replicates=True."
        )
    return record.replicates


def image(draw: Callable[[], Any], ending: str) -> bytes:
    from bootjack.results.plots.style import exported

    return exported(draw, ending.removeprefix("."))


def images(drawings: Drawings) -> dict[str, bytes]:
    return {caption: image(draw, ".svg") for caption, draw in drawings.items()}
