"""From the `data` argument to samples: pairing, designs, missing values and the least size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bootjack.arrays import Flags, Indices
from bootjack.errors import InputError
from bootjack.inputs.arguments import adopt, column_names, require_aligned
from bootjack.inputs.designs import DesignColumns, checked_weights, make_design
from bootjack.random.stream import Stream
from bootjack.random.words import MAX_ROWS
from bootjack.sample import Argument, Sample

_MOST_EXPANDED = 200_000_000

Agreement = Callable[[Sequence[Any], Sequence[Any]], bool]
"""Whether the statistic has the same value on two sets of arguments."""


@dataclass(frozen=True)
class FileColumns:
    """Columns read from a file. A function gets one vector for each, and messages name lines."""

    columns: dict[str, Any]
    row_name: Callable[[int], str]
    others: dict[str, Any] = field(default_factory=dict)
    """Labels and weights, which are not data."""
    notes: Sequence[str] = ()
    """What the reader of a partition has to say, since it may run on another machine."""


@dataclass(frozen=True)
class Reader:
    """What the statistics that will read the samples need of them."""

    has_function: bool = False
    spelled_out: float = math.inf
    """Frequencies up to this total are spelled out as repeated rows."""
    agrees: Agreement | None = None
    may_ignore_columns: bool = False


@dataclass(frozen=True)
class Table:
    """Aligned columns, before any row is dropped."""

    title: str
    arguments: list[Argument]
    roles: dict[str, Argument]
    """The columns that describe the design, such as "cluster"."""
    row_name: Callable[[int], str]


def gather(
    data: Any,
    columns: Any,
    paired: bool | None,
    nan_policy: str,
    reader: Reader,
    design: DesignColumns | None = None,
) -> list[Sample]:
    """One sample, or one for each independent array."""
    found = tables(data, columns, paired, reader, design.given() if design else {})
    return [_complete(table, nan_policy, reader) for table in found]


def gather_arms(
    a: Any,
    b: Any,
    columns: Any,
    paired: bool,
    nan_policy: str,
    reader: Reader,
    design: DesignColumns,
) -> tuple[list[Sample], int | None]:
    """Two samples; or, if paired, one, and how many of its arguments are the first arm's."""
    given = design.given().items()
    each = {role: [value] * 2 if paired else _for_each(role, value, 2) for role, value in given}
    arms = []
    for k, (name, arm) in enumerate((("a", a), ("b", b if columns is not None else _like(a, b)))):
        roles = _roles_of(each, k)
        arms.append(
            replace(tables(arm, columns, True, reader, roles, name)[0], title=f"Arm {name}")
        )
    if not paired:
        return [_complete(table, nan_policy, reader) for table in arms], None
    first, second = (table.arguments for table in arms)
    require_aligned([first[0], second[0]], ["a", "b"])
    both = replace(arms[0], title="The sample of pairs", arguments=first + second)
    return [_complete(both, nan_policy, replace(reader, agrees=None))], len(first)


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


def _roles_of(each: Mapping[str, Sequence[Any]], k: int) -> dict[str, Any]:
    return {role: values[k] for role, values in each.items() if values[k] is not None}


def _complete(table: Table, nan_policy: str, reader: Reader) -> Sample:
    missing = incomplete_rows(table, nan_policy, reader)
    kept = None if missing is None else np.flatnonzero(~missing)
    return sample_of(table, kept, 0 if missing is None else int(missing.sum()), reader)


def tables(
    data: Any,
    columns: Any,
    paired: bool | None,
    reader: Reader,
    roles: Mapping[str, Any],
    name: str = "data",
) -> list[Table]:
    if isinstance(data, FileColumns):
        vectors = [adopt(values, None, name) for name, values in data.columns.items()]
        labels = {role: adopt(data.others[name], None, name) for role, name in roles.items()}
        return [Table("The sample", vectors, labels, data.row_name)]
    if columns is not None:
        columns = (
            list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]
        )
    if not (isinstance(data, tuple) and any(np.iterable(part) for part in data[:1])):
        data = (data,)
    if len(data) > 1 and paired is None and reader.has_function:
        raise InputError(
            "Say how the arrays in the tuple relate: paired=True if their rows belong together, "
            "or paired=False if they are independent samples."
        )
    names = [name] if len(data) == 1 else [f"{name}[{k}]" for k in range(len(data))]
    if len(data) == 1 or paired is None or paired:
        return [_table("The sample", data, names, columns, roles, reader)]
    each = {role: _for_each(role, value, len(data)) for role, value in roles.items()}
    return [
        _table(f"Sample {name}", [data[k]], [name], columns, _roles_of(each, k), reader)
        for k, name in enumerate(names)
    ]


def _for_each(role: str, value: Any, count: int) -> Sequence[Any]:
    if isinstance(value, tuple) and len(value) == count:
        return value
    if _is_name(value):
        return [value] * count
    raise InputError(f"For independent samples, `{role}` is a column's name or a tuple of arrays.")


def _is_name(value: Any) -> bool:
    return isinstance(value, str) or not np.iterable(value)


def _table(
    title: str,
    parts: Sequence[Any],
    names: Sequence[str],
    columns: list[Any] | None,
    roles: Mapping[str, Any],
    reader: Reader,
) -> Table:
    labels = {role: _role(role, value, parts[0]) for role, value in roles.items()}
    named = [value for value in roles.values() if _is_name(value)]
    if named and columns is None and not reader.has_function:
        columns = [name for name in column_names(parts[0]) or () if name not in named]
    arguments = [adopt(part, columns, name) for part, name in zip(parts, names, strict=True)]
    require_aligned([*arguments, *labels.values()], [*names, *labels])
    return Table(title, arguments, labels, partial(_row_name, arguments[0].labels))


def _role(role: str, value: Any, data: Any) -> Argument:
    known = column_names(data) or ()
    is_list = isinstance(value, list | tuple) and 0 < len(value) <= len(known)
    if is_list and all(isinstance(name, str) and name in known for name in value):
        raise InputError(
            f"`{role}` takes one column's name, not {value!r}. Combine the columns into one label."
        )
    if not _is_name(value):
        column = adopt(value, None, role)
    elif column_names(data) is None:
        raise InputError(
            f"`{role}` is {value!r}, but the data have no named columns. Pass an array."
        )
    else:
        column = adopt(data, [value], role)
    if len(column.names) > 1:
        raise InputError(f"`{role}` must be a single column. Combine the columns into one label.")
    return column


def incomplete_rows(table: Table, nan_policy: str, reader: Reader) -> Flags | None:
    """The rows with a missing value in a column that is used, if there are any."""
    if nan_policy not in ("raise", "omit"):
        raise InputError(f"nan_policy is {nan_policy!r}. Use 'raise' or 'omit'.")
    incomplete = None
    for argument in (*table.roles.values(), *table.arguments):
        for index, name in enumerate(argument.names):
            missing = argument.missing(index)
            if not missing.any() or _is_unused(table.arguments, argument, index, reader):
                continue
            if nan_policy == "raise":
                count = int(missing.sum())
                raise InputError(
                    f"Column {name!r} has {count:,} missing value{'s' * (count > 1)}, the first at "
                    f"{table.row_name(int(missing.argmax()))}. Drop such rows with "
                    "nan_policy='omit', or fill them in."
                )
            incomplete = missing if incomplete is None else incomplete | missing
    return incomplete


def _is_unused(arguments: list[Argument], frame: Argument, index: int, reader: Reader) -> bool:
    """A function does not use a frame's column if it gives the same value without it."""
    agrees = reader.agrees if reader.may_ignore_columns else None
    if not agrees or frame.as_array() is not None or len(frame.names) == 1:
        return False
    rows = np.arange(len(frame))
    whole = frame.take(rows)
    others = [name for k, name in enumerate(column_names(whole) or ()) if k != index]
    without = adopt(whole, others, "data")
    reduced = [(without if argument is frame else argument).take(rows) for argument in arguments]
    return agrees([argument.take(rows) for argument in arguments], reduced)


def sample_of(table: Table, kept: Indices | None, dropped: int, reader: Reader) -> Sample:
    """The sample made of some rows of a table, or of all."""
    copies = None
    if "frequency_weights" in table.roles:
        kept, copies = _apply_frequencies(table, kept, reader)
    arguments, roles = table.arguments, table.roles
    n = len(arguments[0]) if kept is None else kept.size
    check_size(table.title, n if copies is None else 2, dropped)
    if kept is not None:
        arguments = [argument.keep(kept) for argument in arguments]
        roles = {role: column.keep(kept) for role, column in roles.items()}
    row_name = partial(_kept_row_name, table.row_name, kept)
    design = replace(make_design(n, roles, row_name), copies=copies)
    if design.is_clustered and reader.has_function:
        design = replace(design, id_columns=_id_columns(arguments, roles["cluster"]))
    sample = Sample(tuple(arguments), row_name, design, kept, dropped)
    if design.id_columns and reader.agrees and _reads_ids_as_data(sample, reader.agrees):
        return replace(sample, design=replace(design, id_columns=()))
    return sample


def _reads_ids_as_data(sample: Sample, agrees: Agreement) -> bool:
    """A function that only groups by the ids, unlike one that reads a year, ignores new ones."""
    rows, design = np.arange(sample.n), sample.design
    new_ids = Stream("new ids").generator().permutation(design.n_units)[design.unit_of_rows]
    is_nested = design.strata_edges is not None  # where one id may be several clusters
    return not is_nested and not agrees(sample.take(rows), sample.take(rows, new_ids))


def _apply_frequencies(table: Table, kept: Indices | None, reader: Reader) -> tuple[Indices, Any]:
    """Rows are simply repeated, unless they are many and weights alone can do the work."""
    rows = np.arange(len(table.arguments[0])) if kept is None else kept
    if not rows.size:
        return rows, None
    column = table.roles["frequency_weights"].keep(rows)
    counts = checked_weights(column, "frequency", partial(_kept_row_name, table.row_name, rows))
    total, others = counts.sum(), table.roles.keys() - {"frequency_weights"}
    if total > max(reader.spelled_out, 4 * rows.size) and not others:
        return rows[counts > 0], counts[counts > 0]
    if total > _MOST_EXPANDED:
        raise InputError(
            f"The frequencies sum to {total:,.0f}. With a function, a scheme or another design, "
            f"the limit is {_MOST_EXPANDED:,}. Use a built-in statistic on its own."
        )
    return np.repeat(rows, counts.astype(np.intp)), None


def _id_columns(arguments: list[Argument], cluster: Argument) -> tuple[int, ...]:
    columns = [a.column(index) for a in arguments for index in range(len(a.names))]
    if len(columns) == 1:
        return ()
    return tuple(k for k, column in enumerate(columns) if np.array_equal(column, cluster.column(0)))


def check_size(title: str, n: int, dropped: int) -> None:
    if n > MAX_ROWS:
        raise InputError(f"{title} has {n:,} rows, and the limit is {MAX_ROWS:,}.")
    if n < 2:
        left = f" left after omitting {dropped:,} with missing values" if dropped else ""
        raise InputError(
            f"{title} has {'only one row' if n else 'no rows'}{left}. The bootstrap needs at "
            "least 2, with one observation in each row."
        )


def _row_name(labels: Any, row: int) -> str:
    label = row if labels is None else labels[row : row + 1].tolist()[0]
    return f"row {row}" if label == row else f"row {row} (index {label!r})"


def _kept_row_name(row_name: Callable[[int], str], kept: Indices | None, row: int) -> str:
    return row_name(row if kept is None else int(kept[row]))
