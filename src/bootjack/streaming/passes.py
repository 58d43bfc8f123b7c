"""One pass over a source: partitions are cut into pieces, which are reduced, and merged in pairs.

A piece is the complete rows that one partition has of one group.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.design import Design
from bootjack.core.errors import RunError
from bootjack.core.interrupt import checkpoint
from bootjack.core.lazy import lazy
from bootjack.core.machine import available_cores
from bootjack.core.process_wide import single_threaded
from bootjack.core.sample import Argument, Sample
from bootjack.engine.loop import given_backend, repeat
from bootjack.inputs.arguments import as_labels, borrow
from bootjack.inputs.designs import split_if_labelled
from bootjack.inputs.files.dask_frames import FrameSource
from bootjack.inputs.files.source import Source, length, pairwise, some_rows
from bootjack.inputs.samples import incomplete_rows
from bootjack.inputs.tables import FileColumns, Reader, Table


@dataclass(frozen=True)
class Piece:
    """The complete rows that one partition has of one group, or a slice of them."""

    whole: FileColumns
    partition: int
    start: int
    """The position in the input of the partition's first row."""
    kept: Indices | None = None
    """Its rows in the partition, unless they are all of it."""
    dropped: int = 0
    slice_number: int = 0

    @property
    def n(self) -> int:
        return length(self.whole) if self.kept is None else self.kept.size

    @lazy
    def data(self) -> FileColumns:
        return self.whole if self.kept is None else some_rows(self.whole, self.kept)

    @lazy
    def sample(self) -> Sample:
        return as_sample(self.data)

    def positions(self, rows: Any) -> Any:
        """In the input."""
        return self.start + (rows if self.kept is None else self.kept[rows])

    def sliced(self, number: int, size: int) -> "Piece":
        if self.n <= size:
            return self
        rows = np.arange(number * size, min((number + 1) * size, self.n))
        return replace(self.only(rows), slice_number=number)

    def only(self, rows: Indices) -> "Piece":
        return replace(self, kept=self.positions(rows) - self.start)


@dataclass(frozen=True)
class Cutter:
    by: Sequence[Any]
    cluster: Any
    nan_policy: str

    def __call__(self, data: FileColumns, partition: int, start: int) -> dict[Any, Piece]:
        """Without `by`, the one group's label is None. Rows without a label are in no group."""
        if not length(data):
            return {}
        by = [as_labels(a) for a in _arguments(data.others, self.by).values()]
        roles = [name for name in data.others if name == self.cluster or name not in self.by]
        data = replace(data, others={name: data.others[name] for name in roles})
        table = Table(
            "", list(as_sample(data).arguments), _arguments(data.others, roles), data.row_name
        )
        missing = incomplete_rows(table, self.nan_policy, Reader())
        if not by:
            kept = None if missing is None else np.flatnonzero(~missing)
            dropped = 0 if missing is None else int(missing.sum())
            return {None: Piece(data, partition, start, kept, dropped)}
        if not (parts := split_if_labelled(by, missing)):
            return {}
        return {
            label: Piece(data, partition, start, rows, dropped)
            for label, rows, dropped in zip(parts.labels, parts.rows, parts.dropped, strict=True)
        }


def as_sample(data: FileColumns) -> Sample:
    arguments = _arguments(data.columns, data.columns)
    return Sample(tuple(arguments.values()), data.row_name, Design(length(data)))


def first_rows(codes: Indices) -> Indices:
    """Of codes that are numbered as they first appear."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes).astype(np.intp), prepend=-1))


def _arguments(columns: dict[Any, Any], names: Iterable[Any]) -> dict[str, Argument]:
    return {str(name): borrow(columns[name], str(name)) for name in names}


T = TypeVar("T")

MOST_SUMS = 1 << 27
"""The numbers that a pass may reduce the data to: 1 GB."""
SLICE_VALUES = 1 << 21
"""Rows times columns that are worked on at once."""
_WAITING, _MOST_TASKS = 1 << 22, 2048


@dataclass(eq=False)
class Passes:
    source: Source
    cutter: Cutter
    workers: int | None
    progress: bool | None
    starts: Indices | None = None
    """The position in the input of each partition's first row, once the survey has found it."""
    width: int = 0
    """The columns that a row is turned into, if they are more than the data's."""

    @property
    def slice_rows(self) -> int:
        return max(SLICE_VALUES // max(self.width, len(self.source.names)), 1024)

    def fold(
        self,
        task: Callable[[int, FileColumns], T],
        merge: Callable[[T, T], T],
        size: int,
        draws: bool = False,
    ) -> T:
        """A function of each partition, merged. The workers change no bit of it.

        An answer holds up to `size` numbers. A pass that `draws` relies on the order of the rows.
        """
        source, backend = self.source, given_backend()

        def answer(k: int) -> T:
            checkpoint()
            return source.visit(k, partial(task, k))

        def job(start: int, stop: int) -> Any:
            answers = np.empty(1, object)
            answers[0] = pairwise(answer, range(start, stop), merge)
            return answers

        with single_threaded():  # BLAS rounds by its threads, and workers have one
            if isinstance(source, FrameSource):
                return source.fold(task, merge, draws)
            # Answers wait until the pass ends, so large ones get few tasks.
            workers = backend.workers if backend else self.workers or available_cores()
            tasks = max(min(_WAITING // max(size, 1), _MOST_TASKS), 3 * workers)
            span = 1 << (source.partitions // tasks // 2).bit_length()
            answers: Any = repeat(job, source.partitions, span, workers, self.progress, each=0)
            whole: T = pairwise(answers.__getitem__, range(len(answers)), merge)
            return whole

    def reduce(
        self,
        reducers: Mapping[Any, Callable[[Piece], T]],
        merge: Callable[[T, T], T],
        size: int,
        draws: bool = False,
    ) -> dict[Any, T]:
        """For each group that has a reducer, its pieces reduced and merged."""
        if not reducers:
            return {}
        cutter, starts, rows = self.cutter, self.starts, self.slice_rows
        assert starts is not None

        def of_piece(reduce: Callable[[Piece], T], piece: Piece) -> T:
            slices = range(-(-piece.n // rows))
            return pairwise(lambda k: reduce(piece.sliced(k, rows)), slices, merge)

        def task(k: int, data: FileColumns) -> dict[Any, T]:
            pieces = cutter(data, k, int(starts[k]))
            wanted = [label for label in pieces if label in reducers and pieces[label].n]
            return {label: of_piece(reducers[label], pieces.pop(label)) for label in wanted}

        return self.fold(task, partial(by_group, merge), size, draws)

    def row_name(self, position: int) -> str:
        assert self.starts is not None
        k = int(self.starts.searchsorted(position, "right")) - 1
        try:
            return self.source.row_name(k, position - int(self.starts[k]))
        except RunError:  # the file may be gone by the time that a result is asked
            return f"row {position}"


def by_group(merge: Callable[[T, T], T], a: dict[Any, T], b: dict[Any, T]) -> dict[Any, T]:
    return a | {label: merge(a[label], own) if label in a else own for label, own in b.items()}


def added(a: list[Floats], b: list[Floats]) -> list[Floats]:
    return [first + second for first, second in zip(a, b, strict=True)]


def require_room_for_sums(sums: int, cause: str, remedy: str) -> None:
    if sums > MOST_SUMS:
        limit = f"the limit for streamed data is {MOST_SUMS:,}"
        raise RunError(f"{cause} need {sums:,} sums, and {limit}. {remedy}")
