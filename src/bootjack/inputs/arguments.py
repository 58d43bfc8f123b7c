"""Arrays, series and frames behind one interface. Each keeps its own copy of the data."""

import itertools
import math
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence, ValuesView
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np

from bootjack.core.arrays import Flags, Indices
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.random.words import MAX_ROWS
from bootjack.core.sample import Argument, as_floats
from bootjack.inputs.columns import refuse_columns, select
from bootjack.inputs.containers import (
    Array,
    Columnar,
    Indexed,
    Mapped,
    Objects,
    adopt_columnar,
    is_sparse,
    missing_in,
    to_array,
)

_MOST_CELLS = 256
"""A larger image or tensor is one object, and not so many columns."""


def adopt(
    data: Any, columns: Sequence[Any] | None, default_name: str, any_rows: bool = False
) -> Argument:
    """The chosen columns of one array or frame; or, with `any_rows`, whatever has rows."""
    data, pandas = collected(data), sys.modules.get("pandas")
    shape = (len(data),) if isinstance(data, range) else getattr(data, "shape", None)
    if isinstance(shape, tuple) and shape and isinstance(shape[0], int):
        require_few_enough("The sample", shape[0])  # before the copy
    if pandas and isinstance(data, pandas.DataFrame):
        chosen = data.take(select(data.columns.tolist(), columns), axis=1)
        return Indexed(chosen.copy(), default_name)
    if pandas and isinstance(data, pandas.Series):
        refuse_columns(columns)
        return Indexed(data.copy(), default_name)
    if pandas and isinstance(data, pandas.api.extensions.ExtensionArray):
        vector = adopt(pandas.Series(data), columns, default_name)
        vector.labels = None
        return vector
    if type(data).__module__.startswith(("polars", "pyarrow")):
        return adopt_columnar(data, columns, default_name)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping) and not is_sparse(data):
        return _adopt_mapping(data, columns, any_rows)
    data = _listed(data) if isinstance(data, Iterator | ValuesView) else data
    if any_rows and columns is None and (objects := _as_passed(data, default_name)):
        return objects
    if isinstance(data, Sequence) and data and hasattr(data[0], "columns"):
        raise InputError(
            "The data are a list of frames. If they are pieces of one table, join them with "
            "pandas.concat, and name any column of groups or clusters with "
            + keyword("by")
            + " or "
            + keyword("cluster")
            + ". Only a function of your own can resample whole frames, with all their columns."
        )
    return _adopt_array(data, columns, default_name)


def _listed(items: Iterable[Any]) -> list[Any]:
    """Frames that come one by one are usually the chunks of a table, and none of them is a row."""
    first = list(itertools.islice(items := iter(items), 1))
    if first and hasattr(first[0], "columns"):
        raise InputError(
            "The data come as one frame after another. If they are pieces of one table, join them "
            "with pandas.concat, or pass the path of the file. To resample whole "
            "frames with a function, pass them in a list."
        )
    return [*first, *items]


def _adopt_array(data: Any, columns: Sequence[Any] | None, default_name: str) -> Array:
    array = to_array(data)
    if array.ndim == 1:
        refuse_columns(columns)
        return Array(array, (default_name,))
    positions = select(range(math.prod(array.shape[1:])), columns)
    if columns is not None:
        array = np.ascontiguousarray(array.reshape(len(array), -1)[:, positions])
    prefix = "column " if default_name == "data" else f"{default_name}, column "
    return Array(array, tuple(f"{prefix}{position}" for position in positions))


def _as_passed(data: Any, name: str, has_columns: bool = True) -> Objects | None:
    """None for plain numbers, which become an array, and for what has no rows to take."""
    if is_sparse(data):
        cells, missing = data.tocoo(), np.zeros(data.shape[0], bool)
        missing[cells.coords[0][np.isnan(cells.data)]] = True
        return Objects(data.copy(), _blank(missing, name))
    if type(data) is np.ndarray and data.ndim < 3 and has_columns:
        return None
    if (own := _tensor(data)) is not None:
        if has_columns and math.prod(own.shape[1:]) <= (_MOST_CELLS if own.ndim > 2 else math.inf):
            with suppress(TypeError, RuntimeError):  # NumPy cannot read one that is on a GPU
                return Objects(own, _adopt_array(own, None, name))
        missing = np.array([bool((row != row).any()) for row in own])
        return Objects(own, _blank(missing, name))
    if hasattr(data, "__array__") or isinstance(data, str | bytes | range | Mapping):
        return None
    if not (hasattr(data, "__getitem__") and hasattr(data, "__len__") and len(data)):
        return None
    if has_columns and _are_numbers(data):
        return None
    rows = copy(data) if type(data) in (list, tuple, deque) else [data[k] for k in range(len(data))]
    cells = np.fromiter(rows, object, len(rows))
    is_text = all(isinstance(cell, str) for cell in cells[~missing_in(cells)])
    return Objects(rows, Array(cells, (name,)) if is_text else _blank(missing_in(cells), name))


def _tensor(data: Any) -> Any:
    """A copy of an array of any library, if its rows can be drawn with repeats, and at once."""
    if not type(data).__module__.startswith(("pandas", "dask")):
        with suppress(Exception):
            if type(data[np.zeros(2, np.intp)]) is type(data):
                return data[np.arange(data.shape[0])]
    return None


def _are_numbers(rows: Any) -> bool:
    """Whether they are numbers, or plain rows of them that are equally long."""
    first = rows[0]
    is_plain = type(first) in (list, tuple) or (isinstance(first, np.ndarray) and first.ndim < 2)
    if isinstance(first, str) or (_has_parts(first) and not is_plain):
        return False
    try:
        values = to_array(rows).ravel()
    except InputError:
        return False
    return values.dtype != object or as_floats(values[~missing_in(values)]) is not None


def _has_parts(row: Any) -> bool:
    is_picture = hasattr(row, "__array_interface__")
    return not np.isscalar(row) and (np.iterable(row) or is_picture)


def _blank(missing: Flags, name: str) -> Array:
    """A column that shows nothing but which rows are missing."""
    return Array(np.array([..., None])[missing.astype(np.intp), None], (name,))


def collected(data: Any) -> Any:
    """A query or an Arrow stream as a table, since it may be read only once."""
    kind, pandas = type(data), sys.modules.get("pandas")
    if kind.__module__.startswith("polars"):
        return data.collect() if kind.__name__ == "LazyFrame" else data
    if not hasattr(kind, "__arrow_c_stream__") or (
        pandas and isinstance(data, pandas.DataFrame | pandas.Series)
    ):
        return data
    import pyarrow as pa

    if isinstance(data, pa.Table | pa.ChunkedArray):
        return data
    stream = pa.chunked_array(data)
    if not pa.types.is_struct(stream.type):
        return stream
    return pa.table(stream.flatten(), [field.name for field in stream.type])


def library_of(model: Any) -> str | None:
    """Which of the libraries that `refit` knows a model comes from."""
    kind = model if isinstance(model, type) else type(model)
    homes = {own.__module__.partition(".")[0] for own in kind.__mro__}
    return next((name for name in ("statsmodels", "lifelines", "sklearn") if name in homes), None)


def require_few_enough(title: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{title} has {rows:,} rows, and the limit is {MAX_ROWS:,}.")


def _adopt_mapping(
    data: Mapping[Any, Any], columns: Sequence[Any] | None, any_rows: bool
) -> Argument:
    keys, vectors = list(data), dict[Any, Argument]()
    for key in (keys[position] for position in select(keys, columns)):
        values, name = data[key], str(key)
        if any_rows and _is_nested(values) and (objects := _as_passed(values, name, False)):
            vectors[key] = objects
        elif np.iterable(values) and (vector := adopt(values, None, name)).is_vector:
            vectors[key] = vector
        else:
            raise InputError(f"A mapping's values must be single columns, and {key!r} is not.")
    require_aligned(list(vectors.values()), [repr(key) for key in vectors])
    return Mapped(vectors)


def _is_nested(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_has_parts, values[:100]))
    return is_sparse(values) or getattr(values, "ndim", 1) > 1


def borrow(column: Any, name: str) -> Argument:
    """A column that nobody else holds, so that a vector of floats needs no copy."""
    is_ready = isinstance(column, np.ndarray) and column.dtype == np.float64
    return Array(column, (name,)) if is_ready else adopt(column, None, name)


def vectors_of(frame: Argument) -> list[Argument]:
    """Each column, in the type that the frame's own library gives it."""
    if isinstance(frame, Mapped):
        return frame.vectors
    if isinstance(frame, Indexed | Columnar):
        pairs = zip(frame.series, frame.names, strict=True)
        if isinstance(frame, Indexed):
            return [Indexed(series, name) for series, name in pairs]
        return [Columnar(series, (name,)) for series, name in pairs]
    return [Array(frame.unrounded(k).copy(), (name,)) for k, name in enumerate(frame.names)]


def column_names(data: Any) -> list[Any] | None:
    """Of a frame or a mapping."""
    if isinstance(data, Mapping) and not is_sparse(data):
        return list(data)
    if type(data).__name__ == "LazyFrame":  # its `columns` warns
        return list(data.collect_schema().names())
    fields = data.dtype.names if isinstance(data, np.ndarray) else None
    names = getattr(data, "column_names", getattr(data, "columns", fields))
    return None if names is None else list(names)


def require_aligned(arguments: Sequence[Argument], names: Sequence[str], remedy: str = "") -> None:
    """Rows are matched by position, so lengths and any labels must agree."""
    if len({len(argument) for argument in arguments}) > 1:
        lengths = ", ".join(f"{n} has {len(a)}" for n, a in zip(names, arguments, strict=True))
        raise InputError(
            f"Paired data need equally many rows, but {lengths}. "
            + (remedy or "Give each a value for every row.")
        )
    indexes: dict[str, Any] = {}
    for name, argument in zip(names, arguments, strict=True):
        if argument.labels is None or any(map(argument.labels.equals, indexes.values())):
            continue
        for other, index in indexes.items():
            if len(argument.labels.intersection(index)):
                raise InputError(
                    f"Position and label disagree: {other} and {name} hold the same index labels "
                    "at different positions. Align them with a.align(b), or pass a.to_numpy() and "
                    "b.to_numpy() to pair by position."
                )
        indexes[name] = argument.labels


class Label(str):
    """A file's label: text that sorts as people expect: -1, .5, 2, 2.5, 10, site 2, site 10."""

    @lazy
    def _key(self) -> tuple[list[Any], str]:
        with suppress(ValueError):
            if np.isfinite(number := float(self)):
                return ["", number, ""], str(self)
        parts: list[Any] = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", self.casefold())
        parts[1::2] = map(float, parts[1::2])
        return parts, str(self)

    def __lt__(self, other: str) -> bool:
        return self._key < other._key if isinstance(other, Label) else NotImplemented


class Labels(Array):
    """A NumPy or pandas vector, which is never converted."""

    def __init__(self, values: Any, names: tuple[str, ...]) -> None:
        self.given = self.native = values
        self.names, self.is_vector = names, True

    def keep(self, rows: Indices) -> Array:
        return Labels(self.native[rows], self.names)


def as_labels(column: Argument) -> Labels:
    return Labels(exact(column), column.names)


def exact(argument: Argument, index: int = 0) -> Any:
    """A column that keeps its integers, its time zone and the order of its categories."""
    import pandas as pd

    match argument:
        case Mapped():
            return exact(argument.vectors[index])
        case Indexed():
            values = argument.series[index].array
            if values.dtype.kind != "f" and type(values) is not pd.arrays.NumpyExtensionArray:
                return values
        case Columnar():
            return _exact_series(argument, index)
        case Array():
            values = argument.given.reshape(len(argument), len(argument.names))[:, index]
            return pd.array(values) if values.dtype.name.endswith("[ns]") else values
    return argument.column(index)


def _exact_series(argument: Columnar, index: int) -> Any:
    import narwhals as nw

    series = argument.series[index]
    if series.dtype in (nw.String, nw.Datetime, nw.Duration) or nw.is_ordered_categorical(series):
        return series.to_native().to_pandas().array
    if series.dtype.is_integer() and series.null_count():
        return np.fromiter(series.to_list(), object)
    return argument.column(index)
