"""From the `data` argument to samples: pairing, missing values and the least size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bootjack.arrays import Indices
from bootjack.errors import InputError
from bootjack.inputs.arguments import adopt, require_aligned
from bootjack.random.words import MAX_ROWS
from bootjack.sample import Argument, Sample

Agreement = Callable[[Sequence[Any], Sequence[Any]], bool]
"""Whether the statistic has the same value on two sets of arguments."""


@dataclass(frozen=True)
class FileColumns:
    """Columns read from a file. A function gets one vector for each, and messages name lines."""

    columns: dict[str, Any]
    row_name: Callable[[int], str]


def gather(
    data: Any,
    columns: Any,
    paired: bool | None,
    nan_policy: str,
    *,
    has_function: bool,
    agrees: Agreement | None = None,
) -> list[Sample]:
    """One sample, or one for each independent array."""
    if nan_policy not in ("raise", "omit"):
        raise InputError(f"nan_policy is {nan_policy!r}. Use 'raise' or 'omit'.")
    if isinstance(data, FileColumns):
        vectors = [adopt(values, None, name) for name, values in data.columns.items()]
        return [_complete(vectors, "The sample", nan_policy, data.row_name, None)]
    if columns is not None:
        columns = (
            list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]
        )
    if not (isinstance(data, tuple) and any(np.iterable(part) for part in data[:1])):
        data = (data,)
    if len(data) > 1 and paired is None and has_function:
        raise InputError(
            "Say how the arrays in the tuple relate: paired=True if their rows belong together, "
            "or paired=False if they are independent samples."
        )
    names = ["data"] if len(data) == 1 else [f"data[{k}]" for k in range(len(data))]
    arguments = [adopt(part, columns, name) for part, name in zip(data, names, strict=True)]
    if len(data) > 1 and paired is not None and not paired:
        return [
            _complete([argument], f"Sample {name}", nan_policy, None, None)
            for argument, name in zip(arguments, names, strict=True)
        ]
    require_aligned(arguments, names)
    return [_complete(arguments, "The sample", nan_policy, None, agrees)]


def _complete(
    arguments: list[Argument],
    title: str,
    nan_policy: str,
    row_name: Callable[[int], str] | None,
    agrees: Agreement | None,
) -> Sample:
    n = len(arguments[0])
    _check_size(title, n, 0)
    row_name = row_name or partial(_row_name, arguments[0].labels)
    incomplete = None
    for argument in arguments:
        for index, name in enumerate(argument.names):
            missing = argument.missing(index)
            if not missing.any() or (agrees and _is_unused(arguments, argument, index, agrees)):
                continue
            if nan_policy == "raise":
                count = int(missing.sum())
                raise InputError(
                    f"Column {name!r} has {count:,} missing value{'s' * (count > 1)}, the first at "
                    f"{row_name(int(missing.argmax()))}. Drop such rows with nan_policy='omit', "
                    "or fill them in."
                )
            incomplete = missing if incomplete is None else incomplete | missing
    if incomplete is None:
        return Sample(tuple(arguments), row_name)
    kept: Indices = np.flatnonzero(~incomplete)
    _check_size(title, kept.size, n - kept.size)
    return Sample(tuple(a.keep(kept) for a in arguments), row_name, kept, n - kept.size)


def _is_unused(arguments: list[Argument], frame: Argument, index: int, agrees: Agreement) -> bool:
    """A function does not use a frame's column if it gives the same value without it."""
    if frame.as_array() is not None or len(frame.names) == 1:
        return False
    rows = np.arange(len(frame))
    whole = frame.take(rows)
    others = list(getattr(whole, "column_names", getattr(whole, "columns", whole)))
    del others[index]
    without = adopt(whole, others, "data")
    return agrees(
        [a.take(rows) for a in arguments],
        [(without if a is frame else a).take(rows) for a in arguments],
    )


def _check_size(title: str, n: int, dropped: int) -> None:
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
