"""From the `data` argument to aligned columns: which are data, and which describe the design."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bootjack.core.arrays import Indices
from bootjack.core.errors import Finding, InputError
from bootjack.core.messages import keyword
from bootjack.core.rounding import Column, require_digits
from bootjack.core.sample import Agreement, Argument
from bootjack.inputs.arguments import (
    adopt,
    as_labels,
    collected,
    column_names,
    require_aligned,
    vectors_of,
)
from bootjack.inputs.containers import Array
from bootjack.inputs.designs import LABEL_ROLES, ONE_CLUSTERING, DesignColumns

UNPAIR = "For independent samples, pass " + keyword("paired", False) + "."


@dataclass(frozen=True)
class Note:
    """What reading a file has to say, and how many rows it left out for that."""

    finding: Finding
    rows: int = 0


@dataclass(frozen=True)
class FileColumns:
    """Columns read from a file. A function gets one vector for each, and messages name lines."""

    columns: dict[str, Any]
    row_name: Callable[[int], str]
    others: dict[str, Any] = field(default_factory=dict)
    """Labels and weights, which are not data."""
    notes: Sequence[Note] = ()

    @property
    def names(self) -> list[str]:
        return list(self.columns)


@dataclass(frozen=True)
class Reader:
    """What the statistics that will read the samples need of them."""

    has_function: bool = False
    spelled_out: float = math.inf
    """Frequencies up to this total are spelled out as repeated rows."""
    agrees: Agreement | None = None
    may_ignore_columns: bool = False
    arguments: int = 1
    """How many every function needs. One frame or matrix fills several with a column each."""
    implies_pairs: bool = False
    only_functions: bool = False
    """If so, the rows need be neither numbers nor complete."""
    is_regression: bool = False
    array_names: Sequence[str] = ()
    """What to call the arrays, if the data are a tuple of so many."""


@dataclass(frozen=True)
class Table:
    """Aligned columns, before any row is dropped."""

    title: str
    arguments: list[Argument]
    roles: dict[str, Argument]
    """The columns that describe the design, such as "cluster"."""
    row_name: Callable[[int], str]
    by: Sequence[Argument] = ()
    """The labels of groups."""
    covariates: Mapping[str, Argument] = field(default_factory=dict)
    """Those that a contrast is adjusted for. A row that lacks one still counts."""
    gaps: tuple[str, ...] = ()
    """The columns whose missing values cost it rows, once those are known."""

    def keep(self, rows: Indices) -> "Table":
        return replace(
            self,
            arguments=[argument.keep(rows) for argument in self.arguments],
            roles={role: column.keep(rows) for role, column in self.roles.items()},
            row_name=partial(kept_name, self.row_name, rows),
            by=[column.keep(rows) for column in self.by],
            covariates={key: column.keep(rows) for key, column in self.covariates.items()},
        )


@dataclass(frozen=True)
class _Beside:
    """A table's columns beside its data, as the user gave them: each a name, or the values."""

    roles: Mapping[str, Any]
    by: Sequence[Any]
    covariates: Mapping[str, Any]

    @property
    def names(self) -> list[Any]:
        return list(filter(is_name, (*self.roles.values(), *self.by, *self.covariates.values())))

    def read(self, column: Callable[[str, Any], Argument]) -> dict[str, Any]:
        """As the fields of a table. `column` gets each one's role, and what was given for it."""
        roles = {role: column(role, given) for role, given in self.roles.items()}
        return {
            "roles": {
                role: as_labels(c) if role in LABEL_ROLES else c for role, c in roles.items()
            },
            "by": [as_labels(column("by", given)) for given in self.by],
            "covariates": {key: column(key, given) for key, given in self.covariates.items()},
        }

    def for_each(self, samples: Sequence[Any]) -> list["_Beside"]:
        """Of independent samples."""
        if self.by:
            raise InputError(
                keyword("by")
                + " splits the rows of one sample, so it cannot go with "
                + keyword("paired", False)
                + "."
            )

        def of(k: int, columns: Mapping[str, Any]) -> dict[str, Any]:
            each = {role: _for_each(role, given, samples)[k] for role, given in columns.items()}
            return {role: given for role, given in each.items() if given is not None}

        return [_Beside(of(k, self.roles), (), of(k, self.covariates)) for k in range(len(samples))]


def tables(
    data: Any,
    columns: Any,
    paired: bool | None,
    reader: Reader,
    roles: Mapping[str, Any],
    by: Sequence[Any] = (),
    covariates: Mapping[str, Any] | None = None,
) -> list[Table]:
    """One, or one for each independent sample."""
    return _tables(data, columns, paired, reader, _Beside(roles, by, covariates or {}), "data")


def _tables(
    data: Any, columns: Any, paired: bool | None, reader: Reader, beside: _Beside, name: str
) -> list[Table]:
    if isinstance(data, FileColumns):
        if reader.has_function:  # it would get numbers that were rounded as they were read
            read = data.columns.items()
            require_digits((Column(n, v, v) for n, v in read if v.dtype == np.float64), True)
        vectors = [
            adopt(np.asarray(v) if reader.only_functions and v.dtype == object else v, None, name)
            for name, v in data.columns.items()
        ]
        others = beside.read(lambda _, name: adopt(data.others[name], None, name))
        return [Table("The sample", vectors, row_name=data.row_name, **others)]
    if isinstance(data, tuple) and data and isinstance(data[0], FileColumns):
        parts = (_tables(part, None, True, reader, beside, name)[0] for part in data)
        return [replace(table, title=f"Sample {k}") for k, table in enumerate(parts, 1)]
    if isinstance(columns, set | frozenset):
        raise InputError(keyword("columns") + " is a set, which has no order. Pass a list.")
    if columns is not None:
        columns = [columns] if is_name(columns) else list(columns)
    data = tuple(map(collected, data)) if type(data) is tuple else collected(data)
    is_several = isinstance(data, tuple) and any(not is_name(part) for part in data[:1])
    if not (is_several or reader.array_names):
        data = (data,)
    if len(data) > 1 and paired is None and reader.has_function and not reader.implies_pairs:
        raise InputError(
            "Say how the arrays in the tuple relate: "
            + keyword("paired", True)
            + " if their rows belong together, or "
            + keyword("paired", False)
            + " if they are independent samples."
        )
    numbered = [f"{name}[{k}]" for k in range(len(data))]
    names = [name] if len(data) == 1 else reader.array_names or numbered
    if len(data) == 1 and reader.arguments > 1:
        table = _table(
            "The sample", data, names, columns, beside, replace(reader, has_function=False)
        )
        return [replace(table, arguments=_one_for_each(table.arguments[0], reader.arguments))]
    if len(data) == 1 or paired is None or paired:
        return [_table("The sample", data, names, columns, beside, reader)]
    return [
        _table(f"Sample {name}", [part], [name], columns, own, reader)
        for part, name, own in zip(data, names, beside.for_each(data), strict=True)
    ]


def _one_for_each(frame: Argument, needed: int) -> list[Argument]:
    if len(frame.names) not in (1, needed):
        raise InputError(
            f"The function takes {needed} arguments, and the data have {len(frame.names)} columns. "
            "Choose one for each with " + keyword("columns") + "."
        )
    return vectors_of(frame) if frame.names[1:] else [frame]


def arm_tables(
    a: Any, b: Any, columns: Any, paired: bool, reader: Reader, design: DesignColumns
) -> list[Table]:
    a, b, beside = collected(a), collected(b), _Beside(design.given(), (), design.covariates)
    arms = a, b if columns is not None else _like(a, b)
    each = [beside] * 2 if paired else beside.for_each((a, b))
    return [
        replace(_tables(arm, columns, True, reader, own, name)[0], title=f"Arm {name}")
        for arm, own, name in zip(arms, each, "ab", strict=True)
    ]


def _like(a: Any, b: Any) -> Any:
    """Frames with the same columns are compared name by name, whatever their order."""
    names, others = column_names(a), column_names(b)
    if not names or not others or names == others or set(names) != set(others):
        return b
    if isinstance(b, FileColumns):
        return replace(b, columns={name: b.columns[name] for name in names})
    if isinstance(b, Mapping):
        return {name: b[name] for name in names}
    return b.select(names) if hasattr(type(b), "select") else b[names]


def _for_each(role: str, value: Any, samples: Sequence[Any]) -> Sequence[Any]:
    if is_name(value):
        return [value] * len(samples)
    is_one_each = isinstance(value, tuple) and len(value) == len(samples)
    if not is_one_each or (all(isinstance(name, str) for name in value) and len(set(value)) > 1):
        _refuse_several_names(role, value, samples[0])
    if is_one_each:
        return tuple(value)
    raise InputError(f"For independent samples, `{role}` is a column's name or a tuple of arrays.")


def is_name(value: Any) -> bool:
    return isinstance(value, str) or not np.iterable(value)


def _table(
    title: str,
    parts: Sequence[Any],
    names: Sequence[str],
    columns: list[Any] | None,
    beside: _Beside,
    reader: Reader,
) -> Table:
    others = list[tuple[str, Argument]]()

    def read(role: str, given: Any) -> Argument:
        others.append((role, column := _role(role, given, parts[0])))
        return column

    fields, named = beside.read(read), beside.names
    if named and columns is None and not reader.has_function:
        columns = [name for name in column_names(parts[0]) or () if name not in named]
    pairs = zip(parts, names, strict=True)
    arguments = [adopt(part, columns, name, reader.only_functions) for part, name in pairs]
    called, aligned = zip(*zip(names, arguments, strict=True), *others, strict=True)
    require_aligned(aligned, called, UNPAIR * (len(parts) > 1 and not reader.is_regression))
    return Table(title, arguments, row_name=partial(_row_name, arguments[0].labels), **fields)


def _refuse_several_names(role: str, value: Any, data: Any) -> None:
    known = column_names(data) or ()
    is_list = isinstance(value, list | tuple) and 0 < len(value) <= len(known)
    if is_list and all(isinstance(name, str) and name in known for name in value):
        if len(value) == 1:
            raise InputError(f"`{role}` takes a column's name, not a list. Pass {value[0]!r}.")
        raise _several_columns(role)


def _several_columns(role: str) -> InputError:
    """Each combination is a stratum or a group, but the cells of two clusterings are dependent."""
    if role == "cluster":
        return InputError(ONE_CLUSTERING)
    remedy = " Combine the columns into one label." * (role in ("by", "strata"))
    return InputError(f"`{role}` takes one column's name, or a single column.{remedy}")


def _role(role: str, value: Any, data: Any) -> Argument:
    known = column_names(data)
    _refuse_several_names(role, value, data)
    if role == "cluster" and getattr(type(value), "levels", None) and value.nlevels > 1:
        raise _several_columns(role)  # a MultiIndex
    if role == "by" and type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind in "iu":
        return Array(value, (role,))  # it is read once and not kept, so it needs no copy
    if not is_name(value):
        column = adopt(value, None, role)
    elif known is None:
        raise InputError(
            f"`{role}` is {value!r}, but the data have no named columns. Pass an array."
        )
    else:
        column = adopt(data, [value], role)
    if len(column.names) > 1:
        raise _several_columns(role)
    return column


def kept_name(row_name: Callable[[int], str], kept: Indices | None, row: int) -> str:
    """Of one of the `kept` rows, or of all."""
    return row_name(row if kept is None else int(kept[row]))


def _row_name(labels: Any, row: int) -> str:
    label = row if labels is None else labels[row : row + 1].tolist()[0]
    return f"row {row}" if label == row else f"row {row} (index {label!r})"
