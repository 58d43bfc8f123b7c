"""The first pass: how many rows each group has in each partition, and a sketch of them.

A sketch is a few real rows that show all that a statistic checks before it sums: the extremes, a
third value if there is one, each class or pair of two values, and where the centre lies. It shows
the same of the columns that a function or an expression works out.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bootjack.core.arrays import Indices
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.sample import as_floats
from bootjack.inputs.arguments import as_labels, borrow
from bootjack.inputs.designs import MAX_GROUPS, crossing, encode, split
from bootjack.inputs.files.source import end_to_end, joined, length, some_rows
from bootjack.inputs.tables import FileColumns, kept_name
from bootjack.statistics.statistic import Estimator
from bootjack.statistics.tracing.streamed import Derived
from bootjack.streaming.passes import (
    MOST_SUMS,
    Cutter,
    Passes,
    Piece,
    as_sample,
    by_group,
    first_rows,
)
from bootjack.streaming.samples import StreamedSample

_SPREAD, MOST_CLASSES = 15, 1000


@dataclass(frozen=True)
class PlacedRows:
    """Some rows, and their positions in the input. They have no names, which may hold much."""

    columns: dict[str, Any]
    others: dict[str, Any]
    positions: Indices

    @classmethod
    def of(cls, piece: Piece) -> "PlacedRows":
        return cls(piece.data.columns, piece.data.others, piece.positions(np.arange(piece.n)))

    @property
    def data(self) -> FileColumns:
        return FileColumns(self.columns, str, self.others)

    def followed_by(self, other: "PlacedRows") -> "PlacedRows":
        both = joined([self.data, other.data], str)
        positions = np.concatenate([self.positions, other.positions])
        return PlacedRows(both.columns, both.others, positions)

    def named(self, passes: Passes) -> FileColumns:
        row_name = partial(kept_name, passes.row_name, self.positions)
        return FileColumns(self.columns, row_name, self.others)


class Watch(NamedTuple):
    """Columns whose values a sketch must show."""

    columns: Derived | None = None
    """None for the data's own."""
    classes: Collection[int] = ()
    """The places of those that hold labels, even if the labels are numbers."""


def sketch(
    columns: dict[str, Any], positions: Callable[[Indices], Indices], watches: Sequence[Watch]
) -> PlacedRows:
    data = FileColumns(columns, str)
    each = (_telling_rows(data, watch) for watch in watches if length(data))
    rows = np.unique(np.concatenate([np.zeros(0, np.intp), *each]))
    return PlacedRows(some_rows(data, rows).columns, {}, positions(rows))


def _first_of_each(columns: Sequence[Any]) -> Indices:
    """A row for each combination of labels."""
    return first_rows(crossing([encode(column)[0] for column in columns])[0])[:MOST_CLASSES]


def _telling_rows(data: FileColumns, watch: Watch) -> Indices:
    columns, n = list(data.columns.values()), length(data)
    if watch.columns:
        view = watch.columns(as_sample(data))
        columns = [view.labels(k) for k in range(len(view.names))]
        if watch.columns.are_keys:
            return _first_of_each(columns)
    spread = np.linspace(0, n - 1, _SPREAD).astype(np.intp)
    rows: list[Any] = list(spread)
    halves = []
    for k, column in enumerate(columns):
        values = as_floats(np.asarray(column))
        if values is None or k in watch.classes:
            rows.extend(_first_of_each([column]))
        if values is None:
            continue
        rows += [low := values.argmin(), high := values.argmax()]
        if np.unique(values[spread]).size < 3:
            between = (values > values[low]) & (values < values[high])
            rows.append(between.argmax())
            halves += [] if between.any() else [values == values[low]]
    if len(halves) == len(columns) == 2:
        cells = halves[0].view(np.uint8) * 2 + halves[1]
        rows.extend((cells == cell).argmax() for cell in range(4))
    return np.unique(rows)


MOST_PIECES = 1 << 24


@dataclass(frozen=True)
class Tally:
    """Of one group."""

    pieces: Indices
    """(partitions that have the group, 2): the number of each, and the group's rows there."""
    dropped: int
    sketch: PlacedRows

    @property
    def n(self) -> int:
        return int(self.pieces[:, 1].sum())

    def sample(self, passes: Passes, estimators: Sequence[Sequence[Estimator]]) -> StreamedSample:
        count = passes.source.partitions
        return StreamedSample(
            as_sample(self.sketch.data).arguments,
            passes.row_name,
            Design(self.n),
            dropped=self.dropped,
            size=self.n,
            origin=f"{count:,} partition{'s' * (count > 1)}",
            estimators=estimators,
        )


@dataclass(frozen=True)
class Survey:
    """Of some partitions in a row. Positions count from the first of them."""

    groups: dict[Any, Tally]
    sizes: Indices
    kinds: list[Any]
    """A row of each column of `by`, for the order of its categories."""

    @property
    def unlabelled(self) -> int:
        return int(self.sizes.sum()) - sum(g.n + g.dropped for g in self.groups.values())


def survey(passes: Passes, watches: Sequence[Watch] = (Watch(),)) -> Survey:
    """It also sets `passes.starts`."""
    cutter = passes.cutter
    _ = passes.source.notes  # which settles the source once, before it goes to any workers
    task, merge = partial(_of_partition, cutter, watches), partial(_merge, watches)
    found: Survey = passes.fold(task, merge, MOST_SUMS if cutter.by else 1)
    passes.starts = np.concatenate([[0], np.cumsum(found.sizes)])
    if not (cutter.by and found.groups):
        return found
    return replace(found, groups={label: found.groups[label] for label in _in_order(found)})


def _of_partition(cutter: Cutter, watches: Sequence[Watch], k: int, data: FileColumns) -> Survey:
    groups = {
        label: Tally(
            np.array([[k, piece.n]])[: piece.n],
            piece.dropped,
            sketch(piece.data.columns, piece.positions, watches),
        )
        for label, piece in cutter(data, k, 0).items()
    }
    kinds = [data.others[name][:1].copy() for name in cutter.by]
    return Survey(groups, np.array([length(data)]), kinds)


def _merge(watches: Sequence[Watch], a: Survey, b: Survey) -> Survey:
    def merge(first: Tally, second: Tally) -> Tally:
        both = first.sketch.followed_by(second.sketch)
        return Tally(
            np.concatenate([first.pieces, second.pieces]),
            first.dropped + second.dropped,
            sketch(both.columns, both.positions.take, watches),
        )

    shift = a.sizes.sum()
    later = {
        label: replace(g, sketch=replace(g.sketch, positions=g.sketch.positions + shift))
        for label, g in b.groups.items()
    }
    groups = by_group(merge, a.groups, later)
    if len(groups) > MAX_GROUPS or sum(len(g.pieces) for g in groups.values()) > MOST_PIECES:
        raise InputError(
            f"The limit is {MAX_GROUPS:,} groups, and {MOST_PIECES:,} if each counts once for "
            "every partition that it is in. Use fewer groups, or store the rows sorted by group."
        )
    return Survey(
        groups,
        np.concatenate([a.sizes, b.sizes]),
        [end_to_end(pair)[:1] for pair in zip(a.kinds, b.kinds, strict=True)],
    )


def _in_order(found: Survey) -> list[Any]:
    """The labels, as they are sorted in memory."""
    import pandas as pd

    labels = list(found.groups)
    columns = zip(*labels, strict=True) if len(found.kinds) > 1 else [labels]
    by = [
        as_labels(
            borrow(
                pd.Series(column, dtype=kind.dtype if kind.dtype == "category" else object), "by"
            )
        )
        for column, kind in zip(columns, found.kinds, strict=True)
    ]
    return [labels[rows[0]] for rows in split(by, None).rows]
