"""Tables that are read a partition at a time, and are either collected or streamed."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from bootjack.core.arrays import Indices
from bootjack.core.errors import InputError, RunError, warn
from bootjack.core.machine import memory
from bootjack.inputs.files.form import FileError, Roles
from bootjack.inputs.tables import FileColumns, Note, kept_name

T = TypeVar("T")

MOST_LOADED = 1 << 24
"""Values, as rows times columns. More are streamed, and so is a text of 64 bytes for each."""
ADJUSTED = "the slopes of covariates are fitted to the rows"
PAIRED = "paired arms are matched row by row"
_BYTES_A_VALUE = 48
"""A value in memory, with the copies that reading and resampling make."""


class Source(ABC):
    """Chosen columns of a table. Partitions depend on the data alone, and never on workers."""

    title: str
    names: Sequence[str]
    """Of the data's columns, without labels and weights."""
    rows: int
    """No fewer than it has."""
    partitions: int
    text_size: int = 0
    """In bytes. Loading a text reads all its columns."""

    @property
    def is_large(self) -> bool:
        return self.rows * len(self.names) > MOST_LOADED or self.text_size > 64 * MOST_LOADED

    @property
    def notes(self) -> Sequence[Note]:
        """What is left out. Asking settles what depends on the whole, and may take a pass."""
        return ()

    def place(self, k: int) -> str:
        """What to call a partition in a message."""
        return self.title

    @abstractmethod
    def read(self, k: int) -> FileColumns: ...

    def visit(self, k: int, task: Callable[[FileColumns], T]) -> T:
        """A function of one partition."""
        with faults_of(self.place(k)):
            return task(self.read(k))

    def row_name(self, k: int, row: int) -> str:
        return f"{self.visit(k, lambda data: data.row_name(row))} of {self.place(k)}"

    def as_passed(self, columns: Sequence[Any]) -> Any:
        """Some rows as the one object that a function gets, unless it gets each column apart."""
        return None

    def collect(self) -> Any:
        """All of it, in memory."""
        notes = self.notes
        parts = [self.visit(k, lambda data: data) for k in range(self.partitions)]
        if self.partitions == 1:
            return replace(parts[0], notes=notes)
        starts = np.cumsum([0, *map(length, parts)])
        names = [(part.row_name, self.place(k)) for k, part in enumerate(parts)]
        row_name = partial(_row_name, starts, names)
        return replace(joined(parts, row_name), notes=notes)


Opener: TypeAlias = Callable[[Sequence[str], Roles], Source]
"""Gives the wanted columns of a file. What does not depend on them has been done already."""
Admit: TypeAlias = Callable[[int, int], None]
"""Gets the rows and columns of a table as soon as they are known, and raises to refuse them."""


@dataclass(eq=False)
class Selection(Source):
    """Some columns of another source, and perhaps only the rows with one label."""

    source: Source
    names: Sequence[str]
    where: tuple[str, Any] | None = None
    own_notes: Sequence[Note] = ()

    def __post_init__(self) -> None:
        whole = self.source
        self.title, self.rows, self.partitions = whole.title, whole.rows, whole.partitions
        self.text_size = whole.text_size

    @property
    def notes(self) -> Sequence[Note]:
        return [*self.source.notes, *self.own_notes]

    def place(self, k: int) -> str:
        return self.source.place(k)

    def read(self, k: int) -> FileColumns:
        data = self.source.read(k)
        data = replace(data, columns={name: data.columns[name] for name in self.names})
        if self.where is None:
            return data
        return some_rows(data, np.flatnonzero(data.others[self.where[0]].isin(self.where[1:])))


def is_stored(data: Any) -> bool:
    return isinstance(data, str | os.PathLike | Source) or is_dask_frame(data)


def noted(answer: T, *data: Any) -> T:
    """An answer with the notes on the files that it came from among its findings."""
    read = (part for part in data if isinstance(part, Source | FileColumns))
    if not (notes := list(dict.fromkeys(note for part in read for note in part.notes))):
        return answer
    warn([str(note.finding) for note in notes if note.finding.serious])
    return cast("T", cast("Any", answer)._with_notes(notes))


def is_dask_frame(data: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame | frames.Series)


def loaded(source: Source | FileColumns, reason: str) -> Any:
    """All the data, if they fit. `reason` says why they cannot be streamed."""
    if isinstance(source, FileColumns):
        return source
    if source.rows * len(source.names) * _BYTES_A_VALUE > memory():
        raise InputError(
            f"{source.title}: about {source.rows:,} rows are too many to load, and they cannot be "
            "streamed, since " + reason + ". Use sum-based statistics, quantiles or least squares "
            "with the default options, or a random sample of the rows."
        )
    return source.collect()


@contextmanager
def faults_of(place: str) -> Iterator[None]:
    """Names the place. A fault in one partition ends the run, and not just a group."""
    try:
        yield
    except FileError as error:
        error.place = error.place or place
        raise
    except RunError:
        raise
    except InputError as error:
        raise RunError(f"{place}: " + error.message) from None


def stamp(path: str | os.PathLike[str]) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


@contextmanager
def unchanged(path: str | os.PathLike[str], known: tuple[int, int]) -> Iterator[None]:
    """Checked after the reading, so that it covers it, and explains any error in it."""
    try:
        yield
    finally:
        if stamp(path) != known:
            raise InputError("It has changed since the run began. Run it again.")


def pairwise(answer: Callable[[int], T], items: range, merge: Callable[[T, T], T]) -> T:
    """The answers merged in order, with few held at once.

    Pairs are cut at powers of two, so runs of such a length can be merged apart, to the same bits.
    """
    if len(items) == 1:
        return answer(items[0])
    half = 1 << (len(items) - 1).bit_length() - 1
    return merge(pairwise(answer, items[:half], merge), pairwise(answer, items[half:], merge))


def length(data: FileColumns) -> int:
    return len(next(iter(data.columns.values())))


def some_rows(data: FileColumns, rows: Indices) -> FileColumns:
    return FileColumns(
        {name: values.take(rows) for name, values in data.columns.items()},
        partial(kept_name, data.row_name, rows),
        {name: values.take(rows) for name, values in data.others.items()},
        data.notes,
    )


def joined(parts: Sequence[FileColumns], row_name: Callable[[int], str]) -> FileColumns:
    parts = [part for part in parts if length(part)] or parts[:1]
    return FileColumns(
        {name: end_to_end([part.columns[name] for part in parts]) for name in parts[0].columns},
        row_name,
        {name: end_to_end([part.others[name] for part in parts]) for name in parts[0].others},
    )


def end_to_end(columns: Sequence[Any]) -> Any:
    if all(isinstance(column, np.ndarray) for column in columns):
        return np.concatenate(columns)
    import pandas as pd

    series = [pd.Series(column) for column in columns]
    if all(column.dtype == "category" for column in series):
        with suppress(TypeError):  # as for ordered categories that differ
            return pd.Series(pd.api.types.union_categoricals(series), name=series[0].name)
    return pd.concat(series, ignore_index=True)


def _row_name(starts: Indices, names: Sequence[tuple[Callable[[int], str], str]], row: int) -> str:
    name, place = names[k := int(starts.searchsorted(row, "right")) - 1]
    return f"{name(row - int(starts[k]))} of {place}"
