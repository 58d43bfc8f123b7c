"""From the labels and weights that the user gives to a `Design`, and to the groups of `by`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.jit import kernel
from bootjack.core.messages import either, keyword
from bootjack.core.sample import Argument, as_floats
from bootjack.inputs.containers import missing_in

MAX_FREQUENCY = 10**11
ONE_CLUSTERING = (
    keyword("cluster")
    + " takes a single column of labels, or in a regression two. If they are nested, as classes "
    "are in schools, give only the outer one. Crossed clusters, such as firms and years, need "
    + either(python="bootjack.regress", shell="bootjack regress")
    + ", where the formula 'y ~ 1' gives a mean. Three crossed ones are not supported."
)
SECOND_CLUSTER = "cluster[1]"
"""The role of a regression's second clustering."""
LABEL_ROLES = frozenset({"strata", "cluster", SECOND_CLUSTER})
"""The columns of all other roles hold numbers."""


@dataclass(frozen=True)
class DesignColumns:
    """Each is a column's name or an array, as the user gave it."""

    strata: Any = None
    cluster: Any = None
    frequency_weights: Any = None
    sampling_weights: Any = None
    covariates: Mapping[str, Any] = field(default_factory=dict)
    """Those that a contrast is adjusted for, by what messages call them."""

    def given(self) -> dict[str, Any]:
        """The design's own columns, by their roles."""
        roles = {role: value for role, value in vars(self).items() if value is not None}
        del roles["covariates"]
        return roles


def with_two_clusterings(roles: dict[str, Any]) -> dict[str, Any]:
    """If the clusters are a list of names or arrays, or have columns, each gets a role."""
    given: Any = roles.get("cluster")
    if getattr(given, "nlevels", 1) > 1:
        given = given.to_frame()
    if len(getattr(given, "shape", ())) == 2:
        given = [given[name] for name in given.columns] if hasattr(given, "columns") else [*given.T]
    if not isinstance(given, list | tuple) or not given:
        return roles
    are_arrays = all(np.ndim(own) == 1 and not isinstance(own, tuple) for own in given[:3])
    if len(given) > 2 and not are_arrays:
        return roles  # a label for each row
    if len(given) > 2:
        raise InputError(ONE_CLUSTERING)
    return roles | dict(zip(("cluster", SECOND_CLUSTER), given, strict=False))


def crossing(factors: Sequence[Indices]) -> tuple[Indices, Indices]:
    """A number for each row's combination of levels, and a row of each combination."""
    cells = factors[0]
    for factor in factors[1:]:
        cells = encode(cells.astype(np.int64) * (int(factor.max()) + 1) + factor)[0]
    rows = np.empty(int(cells.max()) + 1, np.intp)
    rows[cells] = np.arange(cells.size)
    return cells, rows


def is_nested(inner: Indices, outer: Indices) -> bool:
    """Whether each level of one factor lies within a level of the other."""
    return np.array_equal(outer[crossing([inner])[1]][inner], outer)


def encode(labels: Any, sort: bool = False) -> tuple[Indices, list[Any]]:
    """A number for each label, and the label of each number."""
    if not sort and (numbered := _encode_integers(labels)):
        return numbered
    import pandas as pd

    if isinstance(labels, np.ndarray) and not labels.dtype.isnative:  # as from a FITS file
        labels = labels.astype(labels.dtype.newbyteorder("="))
    try:
        codes, distinct = pd.factorize(labels, sort=sort)
        if (codes < 0).any():  # numbering the missing ones too takes a slow search for them
            codes, distinct = pd.factorize(labels, sort=sort, use_na_sentinel=False)
    except TypeError as error:
        raise InputError(f"These values cannot be labels ({error}). Use text or numbers.") from None
    return codes.astype(np.uint32), distinct.tolist()


def _encode_integers(labels: Any) -> tuple[Indices, list[Any]] | None:
    """A table with a cell for each integer is far smaller and quicker than a hash table."""
    if not (isinstance(labels, np.ndarray) and labels.dtype.kind == "i" and labels.size > 100_000):
        return None
    lowest, highest = int(labels.min()), int(labels.max())
    if highest - lowest >= labels.size:
        return None
    codes, distinct = np.empty(labels.size, np.uint32), np.empty(highest - lowest + 1, np.int64)
    count = _number(np.require(labels, np.int64, ["C", "W"]), lowest, codes, distinct)
    return codes, distinct[:count].tolist()


@kernel
def _number(labels: Indices, lowest: int, codes: Indices, distinct: Indices) -> int:
    seen, count = np.zeros(distinct.size, np.uint32), 0
    for row in range(labels.size):
        cell = np.uint64(labels[row] - lowest)
        if not seen[cell]:
            distinct[count] = labels[row]
            seen[cell] = count = count + 1
        codes[row] = seen[cell] - 1
    return count


def make_design(n: int, roles: dict[str, Argument], row_name: Callable[[int], str]) -> Design:
    design = Design(n)
    if SECOND_CLUSTER in roles:
        design = _two_ways(n, roles)
    elif "cluster" in roles or "strata" in roles:
        design = _units(n, roles.get("cluster"), roles.get("strata"))
    if "sampling_weights" in roles:
        weights = checked_weights(roles["sampling_weights"], "sampling", row_name)
        mean = float((weights / weights.max()).mean() * weights.max())
        design = replace(design, weights=weights / mean, mean_weight=mean)
    return design


def checked_weights(column: Argument, kind: str, row_name: Callable[[int], str]) -> Floats:
    weights = as_floats(column.column(0))
    if weights is None:
        raise InputError(
            f"The {kind} weights in {column.names[0]!r} are not numbers. Convert them."
        )
    bad = (weights < 0) | np.isinf(weights)
    rule = "finite and not negative"
    if kind == "frequency":
        bad |= weights != np.floor(weights)
        rule = (
            "whole numbers that are not negative (for others, use "
            + keyword("sampling_weights")
            + ")"
        )
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"The {kind} weight at {row_name(row)} is {weights[row]:g}. They must be " + rule + "."
        )
    if not weights.any():
        raise InputError(
            f"All the {kind} weights are zero, so there are no data. Check the column."
        )
    if kind == "frequency" and weights.sum() > MAX_FREQUENCY:
        raise InputError(
            f"The frequencies sum to {weights.sum():.3g}; the limit is {MAX_FREQUENCY:,}."
        )
    return weights


def _two_ways(n: int, roles: dict[str, Argument]) -> Design:
    both = [_units(n, roles[role], None) for role in ("cluster", SECOND_CLUSTER)]
    first, second = (design.units() for design in both)
    for role, inner, outer in (("cluster", second, first), (SECOND_CLUSTER, first, second)):
        if is_nested(inner, outer):
            return _units(n, roles[role], roles.get("strata"))
    if "strata" in roles:
        raise InputError(
            "Crossed clusters cannot be drawn within strata. Leave out "
            + keyword("strata")
            + ", and make them a factor in the formula."
        )
    cells, rows = crossing([first, second])
    return Design(rows.size, cells, True, ids=(), crossed=tuple(both))


def _units(n: int, cluster: Argument | None, strata: Argument | None) -> Design:
    if not cluster:
        if not strata:
            return Design(n)
        codes, names = encode(strata.column(0))
        _stratum_sizes(codes, names, "row")
        return Design(n).stratified(codes) if len(names) > 1 else Design(n)
    units, ids = encode(cluster.column(0))
    if not strata:
        if len(ids) < 2:
            raise InputError("All rows are in one cluster. Resampling takes at least 2.")
        return Design(len(ids), units, True, ids=ids)
    codes, names = encode(strata.column(0))
    # One id in two strata is two clusters, as when each region numbers its own schools.
    pairs, ranks = np.unique(codes.astype(np.int64) * len(ids) + units, return_inverse=True)
    stratum_of_units, id_of_units = np.divmod(pairs, len(ids))
    sizes = _stratum_sizes(stratum_of_units, names, "cluster")
    edges = np.concatenate([[0], np.cumsum(sizes)]) if len(names) > 1 else None
    ids = [ids[k] for k in id_of_units.tolist()]
    return Design(len(pairs), ranks.astype(np.uint32), True, strata_edges=edges, ids=ids)


def _stratum_sizes(stratum_of_units: Indices, names: list[Any], noun: str) -> Indices:
    sizes = np.bincount(stratum_of_units)
    if (sizes < 2).any():
        raise InputError(
            f"The stratum {names[int(sizes.argmin())]!r} has only one {noun}, which says nothing "
            f"about its variance ({int((sizes < 2).sum())} such). Merge it with a similar one."
        )
    return sizes


MAX_GROUPS = 100_000


@dataclass(frozen=True)
class GroupedRows:
    labels: list[Any]
    """In sorted order; tuples if several columns define the groups."""
    rows: Sequence[Indices]
    """The complete rows of each group."""
    dropped: list[int]
    unlabelled: int


def split(by: Sequence[Argument], incomplete: Flags | None) -> GroupedRows:
    if not (found := split_if_labelled(by, incomplete)):
        raise InputError(
            "No row has a group label. Check the column named in " + keyword("by") + "."
        )
    return found


def split_if_labelled(by: Sequence[Argument], incomplete: Flags | None) -> GroupedRows | None:
    codes, labels = _numbered(by)
    if not labels:
        return None
    if len(labels) > MAX_GROUPS:
        raise InputError(
            keyword("by")
            + f" gives {len(labels):,} groups, and the limit is {MAX_GROUPS:,}. Use fewer."
        )
    # Sorting group and row as one number is quicker than an argsort, and takes half the memory.
    keys = np.left_shift(codes, 32, dtype=np.int64)
    del codes
    keys |= np.arange(keys.size, dtype=np.uint32)
    dropped = np.zeros(len(labels) + 1, np.intp)
    if incomplete is not None:
        dropped = np.bincount(keys[incomplete] >> 32, minlength=dropped.size)
        keys = keys[~incomplete]
    keys.sort()
    edges = keys.searchsorted(np.arange(1, dropped.size) << 32)
    *rows, others = np.split(keys.astype(np.uint32), edges)
    return GroupedRows(labels, rows, dropped[:-1].tolist(), others.size + int(dropped[-1]))


def _numbered(by: Sequence[Argument]) -> tuple[Indices, list[Any]]:
    """Each row's group, and each group's label. Rows without one come after all groups."""
    codes, names = _in_order(by[0].column(0), missing_in)
    if len(by) == 1:
        return codes, names
    labels: list[tuple[Any, ...]] = [(name,) for name in names]
    for column in by[1:]:
        inner, names = _in_order(column.column(0), missing_in)
        cells = codes.astype(np.int64) * len(names) + inner
        cells[(codes == len(labels)) | (inner == len(names))] = -1
        codes, pairs = _in_order(cells, np.signbit)
        labels = [(*labels[pair // len(names)], names[pair % len(names)]) for pair in pairs]
    return codes, labels


def _in_order(labels: Any, is_missing: Callable[[Any], Flags]) -> tuple[Indices, list[Any]]:
    """Only one example of each label is sorted, or asked whether it is missing."""
    codes, names = encode(labels)
    examples = np.empty(len(names), np.uint32)
    examples[codes] = np.arange(codes.size, dtype=np.uint32)
    is_known = ~is_missing(distinct := labels[examples])
    ranks, names = encode(distinct[is_known], sort=True)
    places = np.full(is_known.size, len(names), np.uint32)
    places[is_known] = ranks
    return places[codes], names
