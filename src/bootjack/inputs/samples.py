"""From tables to samples: missing values, frequencies, designs and the least size."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from bootjack.core.arrays import Flags, Indices
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.sample import Agreement, Argument, Sample, renumbered
from bootjack.inputs.arguments import (
    adopt,
    column_names,
    exact,
    require_aligned,
    require_few_enough,
)
from bootjack.inputs.containers import Array, Objects
from bootjack.inputs.designs import DesignColumns, checked_weights, make_design
from bootjack.inputs.tables import UNPAIR, Reader, Table, arm_tables, kept_name, tables

_MOST_EXPANDED = 200_000_000


@dataclass(frozen=True, eq=False)
class TableSample(Sample):
    """A sample that remembers what later steps ask of its table."""

    labelled_by: dict[str, Argument] = field(kw_only=True)
    """Its rows' clusters and strata, as the user named them."""
    gaps: tuple[str, ...] = field(kw_only=True)
    """The columns whose missing values cost the table rows."""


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
    return [complete_sample(table, nan_policy, reader) for table in found]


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
    arms = arm_tables(a, b, columns, paired, reader, design)
    if not paired:
        return [complete_sample(table, nan_policy, reader) for table in arms], None
    first, second = (table.arguments for table in arms)
    require_aligned([first[0], second[0]], ["a", "b"], UNPAIR)
    both = replace(arms[0], title="The sample of pairs", arguments=first + second)
    return [complete_sample(both, nan_policy, replace(reader, agrees=None))], len(first)


def complete_sample(table: Table, nan_policy: str, reader: Reader) -> Sample:
    missing = incomplete_rows(table, nan_policy, reader)
    if missing is None:
        return sample_of(table, None, 0, reader)
    table = with_gaps_named(table, reader)
    return sample_of(table, np.flatnonzero(~missing), int(missing.sum()), reader)


def with_gaps_named(table: Table, reader: Reader) -> Table:
    """A table whose samples can say which columns made them drop rows, if it has several."""
    if not table.roles and [len(argument.names) for argument in table.arguments] == [1]:
        return table
    return replace(table, gaps=tuple(name for name, _ in _gaps(replace(table, by=()), reader)))


def incomplete_rows(table: Table, nan_policy: str, reader: Reader) -> Flags | None:
    """The rows to leave out for a missing value in a column that is used, if there are any."""
    if nan_policy not in ("raise", "omit", "propagate"):
        raise InputError(
            keyword("nan_policy") + f" is {nan_policy!r}. Use 'raise', 'omit' or 'propagate'."
        )
    hands_on = nan_policy == "propagate" and reader.only_functions
    gaps = _gaps(replace(table, arguments=[]) if hands_on else table, reader)
    if nan_policy == "omit":
        incomplete = None
        for _, missing in gaps:
            incomplete = missing if incomplete is None else incomplete | missing
        return incomplete
    # The earliest row, which is also the one that a streamed file comes to first.
    if not (first := min(gaps, key=lambda gap: gap[1].argmax(), default=None)):
        return None
    name, missing = first
    count, advice = int(missing.sum()), ""
    if name in dict(_gaps(replace(table, arguments=[]), reader)):
        advice = " Every row needs its labels and weights." * (nan_policy == "propagate")
    elif nan_policy == "propagate":
        advice = (
            " They can be handed only to a function of your own, such as numpy.nanmean, and not "
            "to a built-in statistic, an expression or a model."
        )
    elif reader.only_functions:
        advice = " If the function allows for them, use " + keyword("nan_policy", "propagate") + "."
    has_others = any(len(argument.names) > 1 for argument in table.arguments)
    if has_others and not (hands_on or reader.is_regression):
        advice += " If that column is not needed, choose others with " + keyword("columns") + "."
    raise InputError(
        f"Column {name!r} has {count:,} missing value{'s' * (count > 1)}, the first at "
        f"{table.row_name(int(missing.argmax()))}. Drop such rows with "
        + keyword("nan_policy", "omit")
        + ", or fill them in."
        + advice
    )


def _gaps(table: Table, reader: Reader) -> Iterator[tuple[str, Flags]]:
    """Each column that is used and has missing values, and where they are."""
    for argument in (*table.roles.values(), *table.by, *table.arguments):
        if len(argument.names) > 1 and _is_a_full_matrix(argument.as_array()):
            continue
        for index, name in enumerate(argument.names):
            missing = argument.missing(index)
            if missing.any() and not _is_unused(table.arguments, argument, index, reader):
                yield name, missing


def _is_a_full_matrix(array: Any) -> bool:
    """One pass is far quicker than one for each column."""
    return (
        isinstance(array, np.ndarray) and array.dtype.kind in "biuf" and not np.isnan(array).any()
    )


def _is_unused(arguments: list[Argument], frame: Argument, index: int, reader: Reader) -> bool:
    """A function does not use a frame's column if it gives the same value without it."""
    agrees = reader.agrees if reader.may_ignore_columns else None
    if not agrees or isinstance(frame, Array | Objects) or len(frame.names) == 1:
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
    n = len(table.arguments[0]) if kept is None else kept.size
    check_size(table.title, n if copies is None else 2, dropped)
    table = table if kept is None else table.keep(kept)
    arguments, roles, row_name = table.arguments, table.roles, table.row_name
    design = make_design(n, roles, row_name) if copies is None else Design(n, copies=copies)
    if design.is_clustered and reader.has_function:
        design = replace(design, id_columns=_id_columns(arguments, roles["cluster"]))
        if reader.agrees and not design.id_columns:
            level = _id_level(arguments, roles["cluster"], reader.agrees)
            design = replace(design, id_level=level)
    labels = {role: column for role, column in roles.items() if role in ("cluster", "strata")}
    rows = tuple(arguments), row_name, design, kept, dropped
    sample = TableSample(*rows, covariates=table.covariates, labelled_by=labels, gaps=table.gaps)
    if reader.agrees and sample.reads_ids_as_data(reader.agrees):
        return replace(sample, design=replace(design, id_columns=(), id_level=None))
    return sample


def _apply_frequencies(
    table: Table, kept: Indices | None, reader: Reader
) -> tuple[Indices | None, Any]:
    """Rows are simply repeated, unless they are many and weights alone can do the work."""
    rows = np.arange(len(table.arguments[0]), dtype=np.uint32) if kept is None else kept
    if not rows.size:
        return rows, None
    column = table.roles["frequency_weights"]
    column = column if kept is None else column.keep(kept)
    counts = checked_weights(column, "frequency", partial(kept_name, table.row_name, rows))
    total, others = counts.sum(), len(table.roles) > 1 or table.covariates
    if total > max(reader.spelled_out, 4 * rows.size) and not others:
        return (kept, counts) if counts.all() else (rows[counts > 0], counts[counts > 0])
    if total > _MOST_EXPANDED:
        raise InputError(
            f"The frequencies sum to {total:,.0f}. With a function, a scheme or another design, "
            f"the limit is {_MOST_EXPANDED:,}. Use a built-in statistic on its own."
        )
    return np.repeat(rows, counts.astype(np.intp)), None


def _id_columns(arguments: list[Argument], cluster: Argument) -> tuple[int, ...]:
    columns, ids = [exact(a, k) for a in arguments for k in range(len(a.names))], cluster.column(0)
    if len(columns) == 1:
        return ()
    return tuple(k for k, c in enumerate(columns) if _equal(c[:9], ids[:9]) and _equal(c, ids))


def _id_level(arguments: list[Argument], cluster: Argument, agrees: Agreement) -> int | None:
    """Where the index holds the clusters, if the function reads it."""
    index = next((a.labels for a in arguments if a.labels is not None), None)
    for level in range(getattr(index, "nlevels", 0)):
        if _equal(cast("Any", index).get_level_values(level), cluster.column(0)):
            labelled, fresh = ([a.take(np.arange(len(a))) for a in arguments] for _ in range(2))
            return None if agrees(labelled, renumbered(fresh)) else level
    return None


def _equal(first: Any, second: Any) -> bool:
    try:
        return np.array_equal(first, second)
    except (TypeError, ValueError):  # cells that cannot be compared, such as pandas' NA
        return False


def check_size(title: str, n: int, dropped: int) -> None:
    require_few_enough(title, n)
    if n < 2:
        left = f" left after omitting {dropped:,} with missing values" if dropped else ""
        raise InputError(
            f"{title} has {'only one row' if n else 'no rows'}{left}. The bootstrap needs at "
            "least 2, with one observation in each row."
        )
