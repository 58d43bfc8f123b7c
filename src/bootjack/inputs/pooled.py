"""From the data of a permutation test to one pooled sample, and the labels that are shuffled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import length_hint
from typing import Any

import numpy as np

from bootjack.core.arrays import Indices
from bootjack.core.design import Design
from bootjack.core.errors import InputError, listing
from bootjack.core.messages import keyword
from bootjack.core.sample import Argument, Sample, as_floats
from bootjack.inputs.arguments import Labels, adopt, vectors_of
from bootjack.inputs.containers import Array, Columnar, Indexed
from bootjack.inputs.designs import GroupedRows, encode, make_design, split
from bootjack.inputs.files.source import end_to_end
from bootjack.inputs.samples import incomplete_rows, sample_of
from bootjack.inputs.tables import Reader, Table, is_name, kept_name

MOST_GROUPS = 256
LETTERS = "abcdefgh"
"""What a few groups are called in a table."""
_MOST_ROWS = 50_000_000


@dataclass(frozen=True)
class Labelled:
    """Complete rows, each with a label."""

    table: Table
    labels: Indices
    """Counted from 0."""
    names: Sequence[Any]
    """Of the labels."""
    dropped: int
    are_paired: bool = False
    """Whether the groups follow each other, and row i of each belongs to one subject."""


@dataclass(frozen=True)
class Pooled:
    sample: Sample
    labels: Indices
    """Of the units, which are numbered stratum by stratum."""
    edges: Indices
    matched: int
    """How many of the strata are one pair or cluster that has rows in several groups."""


def as_samples(data: Any, paired: bool | None) -> Any:
    """Several samples as a tuple, in which the arrays of an inner tuple are a sample's columns."""
    if isinstance(data, Mapping) and not paired and len({*map(np.size, data.values())}) > 1:
        import pandas as pd

        return tuple(pd.Series(values, name=name) for name, values in data.items())
    if type(data) not in (list, tuple) or not data or any(map(is_name, data)):
        return data
    if type(data) is list and len(data) > max(map(length_hint, data)):
        return data  # they are rows
    return tuple(
        dict(enumerate(part)) if type(part) is tuple and part and not is_name(part[0]) else part
        for part in data
    )


def complete(table: Table, nan_policy: str, reader: Reader) -> tuple[Table, int]:
    """And how many rows that left out. Rows with a frequency are repeated."""
    missing = incomplete_rows(table, nan_policy, reader)
    dropped = 0 if missing is None else int(missing.sum())
    if dropped == len(table.arguments[0]):
        left = f" left after omitting {dropped:,} with missing values" * bool(dropped)
        raise InputError(f"{table.title} has no rows{left}. Check the data.")
    if missing is not None:
        table = table.keep(np.flatnonzero(~missing))
    if (counts := table.roles.get("frequency_weights")) is not None:
        alone = Table(table.title, [counts], {"frequency_weights": counts}, table.row_name)
        table = table.keep(sample_of(alone, None, 0, Reader()).kept)  # type: ignore[arg-type]
    return table, dropped


def _split(table: Table, wanted: Sequence[Any] | None) -> GroupedRows:
    found = split(table.by, None)
    if unknown := [name for name in wanted or () if name not in found.labels]:
        raise InputError(f"There is no group {unknown[0]!r}. Use {listing(found.labels, 'or')}.")
    return found


def without_others(table: Table, wanted: Sequence[Any] | None) -> Table:
    """Groups that are not `wanted` go first, so that their missing values do not count."""
    if not wanted:
        return table
    found, kept = _split(table, wanted), np.ones(len(table.arguments[0]), bool)
    for name, rows in zip(found.labels, found.rows, strict=True):
        kept[rows] = name in wanted
    return table.keep(np.flatnonzero(kept))


def by_labels(table: Table, dropped: int, wanted: Sequence[Any] | None) -> Labelled:
    """The groups of `by`, in sorted order, or in that of `wanted`."""
    found = _split(table, wanted)
    names = found.labels if wanted is None else list(wanted)
    if len(set(names)) < max(len(names), 2):
        raise InputError(f"A test needs two or more different groups, not {listing(names)}.")
    _require_few(len(names))
    labels = np.full(len(table.arguments[0]), -1)
    for label, name in enumerate(names):
        labels[found.rows[found.labels.index(name)]] = label
    return Labelled(table, labels, names, dropped)


def _require_few(groups: int) -> None:
    if groups > MOST_GROUPS:
        raise InputError(
            f"There are {groups:,} groups, and the limit is {MOST_GROUPS}. Use fewer, or if the "
            "labels are measurements, test their correlation."
        )


def stacked(tables: Sequence[Table], dropped: int, are_paired: bool) -> Labelled:
    """Each table is a group."""
    _require_few(len(tables))
    if len({(*(len(a.names) for a in t.arguments), *t.roles) for t in tables}) > 1:
        raise InputError("The samples have different columns. Give each the same ones.")
    arguments = [_joined(each) for each in zip(*(t.arguments for t in tables), strict=True)]
    roles: dict[str, Argument] = {
        role: Labels(np.asarray(end_to_end([t.roles[role].column(0) for t in tables])), own.names)
        for role, own in tables[0].roles.items()
    }
    sizes = [len(table.arguments[0]) for table in tables]
    labels = np.repeat(np.arange(len(tables), dtype=np.uint8), sizes)
    names = [table.arguments[0].names[0] for table in tables]
    if len(set(names)) < len(names) or any(name.startswith("data[") for name in names):
        names = [
            LETTERS[k] if len(names) <= len(LETTERS) else f"sample {k}" for k in range(len(names))
        ]
    row_name = partial(_row_in_sample, [table.row_name for table in tables], sizes, names)
    return Labelled(
        Table("The sample", arguments, roles, row_name), labels, names, dropped, are_paired
    )


def _row_in_sample(row_names: Sequence[Any], sizes: list[int], names: list[str], row: int) -> str:
    k = int(np.searchsorted(np.cumsum(sizes), row, "right"))
    return f"{row_names[k](row - sum(sizes[:k]))} of {names[k]!r}"


def _joined(parts: Sequence[Argument]) -> Argument:
    """End to end, and of their own type if they share one. Columns with the same names match."""
    first = parts[0]
    are_alike = all(set(part.names) == set(first.names) for part in parts)
    if all(isinstance(p, Indexed) and (p.is_vector or are_alike) for p in parts):
        import pandas as pd

        return adopt(pd.concat([part.native for part in parts], ignore_index=True), None, "data")
    if all(isinstance(p, Columnar) and not p.is_vector and are_alike for p in parts):
        import narwhals as nw

        frames = [part.native.select(first.names) for part in parts]
        return adopt(nw.concat(frames).to_native(), None, "data")
    if all(isinstance(part, Array) for part in parts):
        joined = np.concatenate([part.given for part in parts])  # type: ignore[attr-defined]
        return adopt(joined, None, "data")
    columns = {
        name: np.concatenate([p.unrounded(p.names.index(name) if are_alike else k) for p in parts])
        for k, name in enumerate(first.names)
    }
    return adopt(columns[first.names[0]] if first.is_vector else columns, None, first.names[0])


def by_first_column(table: Table, dropped: int) -> Labelled:
    """Its values are the labels. Numbers are in rising order."""
    first = table.arguments[0]
    if (numbers := as_floats(first.column(0))) is None:
        labels, names = encode(first.column(0))
    else:
        distinct, labels = np.unique(numbers, return_inverse=True)
        names = distinct.tolist()
    if len(names) < 2:
        raise InputError(f"Column {first.names[0]!r} has one value, so there is nothing to test.")
    return Labelled(table, labels, names, dropped)


def pooled(data: Labelled, swaps_clusters: bool = True) -> Pooled:
    """A unit is a row, or a cluster's rows in one group. Labels move only within a stratum.

    A pair or a cluster that has rows in several groups is a stratum of its own.
    """
    table, labels, kinds = data.table, data.labels, len(data.names)
    n, roles, matched = labels.size, table.roles, 0
    if data.are_paired and "cluster" not in roles:
        rows = np.arange(n, dtype=np.uint32).reshape(kinds, -1).T.ravel()
        sample = _sample(table.keep(rows), Design(n), data.dropped)
        return Pooled(sample, labels[rows], np.arange(0, n + 1, kinds), n // kinds)
    strata = encode(roles["strata"].column(0))[0].astype(np.intp) if "strata" in roles else None
    units = None
    if "cluster" in roles:
        strata = np.zeros(n, np.intp) if strata is None else strata
        # One id in two strata is two clusters, as in the bootstrap.
        ids = np.unique(strata * n + encode(roles["cluster"].column(0))[0], return_inverse=True)[1]
        cells, firsts, units = np.unique(ids * kinds + labels, True, True)
        spans = np.bincount(cells // kinds) > 1
        if (matched := int(spans.sum())) and not swaps_clusters:
            raise InputError(
                f"Column {table.arguments[0].names[0]!r} is shuffled between whole clusters, but "
                f"it varies in the cluster of {table.row_name(int(spans[ids].argmax()))}. Put "
                "first a column that has one value in each cluster, or shuffle within clusters "
                "with " + keyword("strata") + "."
            )
        strata = np.where(spans[ids], n + ids, strata)[firsts]
        labels = labels[firsts]
    edges = np.array([0, labels.size])
    if strata is not None:
        order = np.argsort(strata, kind="stable")
        labels = labels[order]
        edges = np.flatnonzero(np.diff(strata[order], prepend=-1, append=-1))
        units = np.argsort(order) if units is None else np.argsort(order)[units]
    design = Design(labels.size, strata_edges=edges if edges.size > 2 else None)
    if units is not None and labels.size == n:
        table = table.keep(np.argsort(units))
    elif units is not None:
        design = replace(design, unit_of_rows=units.astype(np.uint32), is_clustered=True)
    return Pooled(_sample(table, design, data.dropped), labels, edges, matched)


def _sample(table: Table, design: Design, dropped: int) -> Sample:
    if (weights := table.roles.get("sampling_weights")) is not None:
        own = make_design(len(weights), {"sampling_weights": weights}, table.row_name)
        design = replace(design, weights=own.weights, mean_weight=own.mean_weight)
    return Sample(tuple(table.arguments), table.row_name, design, None, dropped)


def with_every_value(own: Pooled) -> Pooled:
    """The sample once for each value of its first column, which all its rows then have."""
    sample, design = own.sample, own.sample.design
    first, *others = sample.arguments
    units = design.units()
    examples = np.unique(own.labels[units], return_index=True)[1]
    if examples.size * sample.n > _MOST_ROWS:
        raise InputError(
            f"Column {sample.names[0]!r} has {examples.size:,} values in {sample.n:,} rows. With "
            f"classes, clusters or weights, values times rows may be {_MOST_ROWS:,}. Merge values."
        )
    rows, copies = np.tile(np.arange(sample.n), examples.size), np.arange(examples.size)
    shuffled, *rest = [first] if first.is_vector else vectors_of(first)
    arguments = [shuffled.keep(examples.repeat(sample.n)), *(a.keep(rows) for a in rest + others)]
    if isinstance(shuffled, Indexed):  # pandas would align the columns by their labels
        arguments = [
            Indexed(a.native.reset_index(drop=True), a.names[0]) if isinstance(a, Indexed) else a
            for a in arguments
        ]
    if first.is_vector:
        joined = tuple(arguments)
    else:
        joined = (_as_frame(first, arguments[: len(first.names)]), *arguments[len(first.names) :])
    clusters = (copies[:, None] * design.n_units + units).ravel().astype(np.uint32)
    design = replace(
        design,
        n_units=examples.size * design.n_units,
        unit_of_rows=clusters if design.is_clustered else None,
        strata_edges=None,
        weights=None if design.weights is None else design.weights[rows],
    )
    row_name = partial(kept_name, sample.row_name, rows)
    return replace(own, sample=Sample(joined, row_name, design, None, sample.dropped))


def _as_frame(like: Argument, vectors: Sequence[Argument]) -> Argument:
    if isinstance(like, Array):
        return Array(np.column_stack([vector.unrounded(0) for vector in vectors]), like.names)
    rows = np.arange(len(vectors[0]))
    columns = {name: vector.take(rows) for name, vector in zip(like.names, vectors, strict=True)}
    if isinstance(like, Indexed):
        columns = dict(zip(like.native.columns, columns.values(), strict=True))
    kind: Any = type(like.take(rows[:1]))
    return adopt(getattr(kind, "from_pydict", kind)(columns), None, "data")
