"""A call with `by`: its rows split into groups, and read again for a contrast that needs more."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bootjack.core.arrays import Indices
from bootjack.core.errors import Finding, InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.rounding import Column, step_of
from bootjack.core.sample import Argument, Sample, as_floats
from bootjack.engine.groups import MOST_ROWS_TO_STACK, Group
from bootjack.engine.options import Options
from bootjack.engine.plan import reader_for
from bootjack.inputs.arguments import borrow, column_names
from bootjack.inputs.designs import DesignColumns, split
from bootjack.inputs.files.source import ADJUSTED, Source, is_stored, noted
from bootjack.inputs.samples import incomplete_rows, sample_of, with_gaps_named
from bootjack.inputs.tables import Reader, Table, tables
from bootjack.results.grouped import GroupedResult, Recipe
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.statistic import Statistic


def by_columns(by: Any) -> list[Any]:
    """A short list of text is several columns' names; anything else is one column."""
    is_names = isinstance(by, list | tuple) and all(isinstance(name, str) for name in by)
    return list(by) if is_names and len(set(by)) == len(by) and 0 < len(by) < 10 else [by]


def _split_into_groups(
    table: Table,
    nan_policy: str,
    reader: Reader,
    statistics: Sequence[Statistic],
    scheme: Scheme | None,
) -> Recipe:
    by, table = table.by, replace(table, by=())
    table = with_gaps_named(table, reader) if nan_policy == "omit" else table
    parts = split(by, incomplete_rows(table, nan_policy, reader))
    if not reader.has_function:  # taking rows from a frame costs more than a small bootstrap
        vectors = [_vector(a, k) for a in table.arguments for k in range(len(a.names))]
        table = replace(table, arguments=vectors)
    others = table.roles or table.covariates
    is_one_column = not (reader.has_function or others or len(table.arguments) > 1)
    column: Any = as_floats(table.arguments[0].column(0)) if is_one_column else None
    if column is not None and step_of(Column("", column, table.arguments[0].unrounded(0))):
        column = None  # each group must check its own digits
    groups = []
    for label, rows, dropped in zip(parts.labels, parts.rows, parts.dropped, strict=True):
        samples = _Rows(table, label, rows, dropped, reader)
        may_stack = column is not None and rows.size <= MOST_ROWS_TO_STACK
        values = partial(column.take, rows) if may_stack else None
        groups.append(Group(label, rows.size, dropped, samples, (f"group {label!r}",), values))
    names = [column.names[0] for column in by]
    statistics = [statistic.shared_by(_usable(groups)) for statistic in statistics]
    known = [] if names == ["by"] else names  # an array is named after its role
    recipe = Recipe(groups, statistics, scheme, reader.has_function, known)
    return with_unlabelled(recipe, parts.unlabelled, nan_policy)


def _usable(groups: Sequence[Group]) -> Iterator[Sample]:
    for group in groups:
        with suppress(InputError):  # such a group gets a finding of its own
            yield from group.samples()


def _vector(argument: Argument, index: int) -> Argument:
    """NumPy would copy a strided or read-only column whole, to take each group's rows."""
    return borrow(
        np.require(argument.unrounded(index), requirements=["C", "W"]), argument.names[index]
    )


def with_unlabelled(recipe: Recipe, unlabelled: int, nan_policy: str) -> Recipe:
    if not unlabelled:
        return recipe
    rows = unlabelled + sum(group.dropped + group.n for group in recipe.groups)
    message = f"{unlabelled:,} of {rows:,} rows have no group label, and are in no group."
    remedy = "Give them a label to include them."
    note = Finding("unlabelled-rows", message, remedy, nan_policy != "omit")
    return replace(recipe, notes=[note], unlabelled=unlabelled)


@dataclass(frozen=True)
class Grouping:
    """A call with `by`. Its result asks again if a contrast needs further columns of the data."""

    data: Any
    statistics: Sequence[Statistic]
    columns: Any
    paired: bool | None
    design: DesignColumns
    by: Any
    scheme: Scheme | None
    nan_policy: str
    options: Options

    def result(self) -> GroupedResult:
        data, recipe = self._read(self.by, self.design, None)
        analysis = recipe.analysed(recipe.groups, recipe.statistics, self.options)
        # A shallow copy costs nothing, and survives sorting or dropping in the user's frame.
        own = self.data.copy(deep=False) if hasattr(type(self.data), "iloc") else self.data
        kept = replace(self, data=dict(own) if type(own) is dict else own)
        again = partial(kept._again, recipe.groups)
        return noted(
            GroupedResult.announced(analysis, _recipe=replace(recipe, read_again=again)), data
        )

    def _again(
        self, before: Sequence[Group], further: Sequence[str], covariates: Mapping[str, Any]
    ) -> Recipe:
        by = by_columns(self.by)
        if further and not all(isinstance(name, str) for name in by):
            raise InputError(keyword("within") + " needs " + keyword("by") + " to name columns.")
        design, reason = (
            replace(self.design, covariates=covariates),
            ADJUSTED if covariates else None,
        )
        names = [name for name in (*further, *covariates.values()) if isinstance(name, str)]
        try:
            recipe = self._read([*by, *further] if further else self.by, design, reason)[1]
        except InputError as error:
            known = column_names(self.data)
            is_new = known is not None and not set(names) <= set(known)
            advice = " If you added it after the bootstrap, run that again." * is_new
            raise InputError(error.message + advice) from None
        if not _are_unchanged(before, recipe.groups):
            raise InputError(
                "The data have changed since their groups were bootstrapped, and this reads "
                "further columns of them. Run the bootstrap again."
            )
        return recipe

    def _read(self, by: Any, design: DesignColumns, reason: str | None) -> tuple[Any, Recipe]:
        """`reason` says why a large file cannot be streamed."""
        data, statistics, columns, scheme = self.data, self.statistics, self.columns, self.scheme
        if is_stored(data):
            from bootjack.api.stored import Request

            request = Request(
                statistics, columns, design, scheme, self.nan_policy, self.options, by
            )
            if isinstance(data := request.opened(data, reason), Source):
                return data, request.groups()
        reader = reader_for(statistics, scheme, columns)
        (table,) = tables(
            data, columns, self.paired, reader, design.given(), by_columns(by), design.covariates
        )
        return data, _split_into_groups(table, self.nan_policy, reader, statistics, scheme)


def _are_unchanged(before: Sequence[Group], now: Sequence[Group]) -> bool:
    """Whether the columns are those that were copied at first, and no row has another group."""
    old, new = ([g.samples for g in own if isinstance(g.samples, _Rows)] for own in (before, now))
    if not (old and new):
        return True  # a streamed file left no copy
    first, second = (
        {
            name: (argument, k)
            for argument in (*table.arguments, *table.roles.values())
            for k, name in enumerate(argument.names)
        }
        for table in (old[0].table, new[0].table)
    )
    if not all(_is_same(*first[name], *second[name]) for name in first.keys() & second.keys()):
        return False
    places = {_parts(own.label): k for k, own in enumerate(old)}
    width, owners = len(_parts(old[0].label)), np.full(len(old[0].table.arguments[0]), -1)
    for k, own in enumerate(old):
        owners[own.rows] = k
    return all((owners[own.rows] == places.get(_parts(own.label)[:width])).all() for own in new)


def _parts(label: Any) -> tuple[Any, ...]:
    return label if isinstance(label, tuple) else (label,)


def _is_same(a: Argument, j: int, b: Argument, k: int) -> bool:
    if not np.array_equal(has_value := ~a.missing(j), ~b.missing(k)):
        return False
    with suppress(TypeError, ValueError):  # cells that cannot be compared, such as arrays
        return np.array_equal(a.column(j)[has_value], b.column(k)[has_value])
    return True


@dataclass(frozen=True)
class _Rows:
    table: Table
    label: Any
    rows: Indices
    dropped: int
    reader: Reader

    def __call__(self) -> list[Sample]:
        return [self._sample]

    @lazy
    def _sample(self) -> Sample:
        """One copy of the rows serves the group and all its contrasts."""
        table = replace(self.table, title=f"Group {self.label!r}")
        return sample_of(table, self.rows, self.dropped, self.reader)
