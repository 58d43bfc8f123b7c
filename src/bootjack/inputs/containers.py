"""An `Argument` for each kind of container: NumPy arrays, mappings, frames and any other rows."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.rounding import EXACT
from bootjack.core.sample import Argument, as_floats
from bootjack.inputs.columns import refuse_columns, select


def to_array(data: Any) -> Any:
    """A copy in which NaN or None marks what is missing, and no integer is rounded."""
    if is_sparse(data):
        raise InputError(
            "The data are a sparse matrix, which only a function of your own can read, and with "
            "all its columns. Pass one, or make the columns that you need dense with toarray()."
        )
    if isinstance(data, list | tuple) and data and isinstance(data[0], np.ma.MaskedArray):
        data = np.ma.array(data)
    try:
        array = np.array(data, order="C")
    except MemoryError as error:
        raise InputError(
            f"The data do not fit in memory ({error}). Pass fewer, or the path of a file."
        ) from None
    except ValueError:
        raise InputError(
            "The rows of the data differ in length. Independent samples go in a tuple: "
            "bootstrap((a, b), function, paired=False). For groups, pass the frame and `by`. "
            "Rows of any length can be read by a function of your own."
        ) from None
    if array.ndim == 0:
        raise InputError(
            f"The data are of type {type(data).__name__}. Pass a sequence, an array or a data "
            "frame. Read a file first, or use the command `bootjack ci`."
        )
    if np.ma.is_masked(data):
        array = array.astype(np.float64 if array.dtype.kind == "f" else object)
        array[np.ma.getmaskarray(data)] = np.nan
    elif array.dtype.kind == "T" or (not isinstance(data, np.ndarray) and _is_coerced(array)):
        array = np.array(data, dtype=object)
    return array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array


def is_sparse(data: Any) -> bool:
    return bool((sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data))


def _is_coerced(array: Any) -> bool:
    """NumPy makes "nan" of NaN among labels, and floats of long ids beside one."""
    return array.dtype.kind in "SU" or (array.dtype.kind == "f" and (abs(array) >= EXACT).any())


def missing_in(values: Any) -> Flags:
    if isinstance(values, np.ndarray) and values.dtype != object:
        return np.isnan(values) if values.dtype.kind in "fcmM" else np.zeros(len(values), bool)
    import pandas as pd

    return np.asarray(pd.isna(values))


def _as_numbers(objects: Any) -> Any:
    """Floats, unless they would round integers that NumPy can hold."""
    if (floats := as_floats(objects)) is None:
        return objects
    is_long = floats.size and EXACT <= np.abs(floats).max() < 2.0**63
    if is_long and all(isinstance(value, int | np.integer) for value in objects.flat):
        return objects.astype(np.int64)
    return floats


class Array(Argument):
    def __init__(self, given: Any, names: tuple[str, ...]) -> None:
        self.given, self.native = given, _as_numbers(given) if given.dtype == object else given
        self.names, self.is_vector = names, given.ndim == 1

    def __len__(self) -> int:
        return len(self.native)

    def take(self, rows: Indices) -> Any:
        # `take` is quicker, but first copies the row numbers into eight bytes each.
        return self.native.take(rows, axis=0) if len(rows) < 1 << 21 else self.native[rows]

    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        if self.is_vector:
            return labels
        taken.reshape(len(taken), -1)[:, index] = labels
        return taken

    def keep(self, rows: Indices) -> "Array":
        return Array(self.given.take(rows, axis=0), self.names)

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        return np.column_stack(columns).reshape(-1, *self.native.shape[1:])

    def column(self, index: int) -> Any:
        if self.is_vector:
            return self.native
        return self.native.reshape(len(self), len(self.names))[:, index]

    def unrounded(self, index: int) -> Any:
        return self.given if self.is_vector else self.given.reshape(len(self), -1)[:, index]

    def missing(self, index: int) -> Flags:
        return missing_in(self.column(index))

    def as_array(self) -> Any:
        return self.native


class Objects(Argument):
    """Rows of any kind, which a function gets in the container that they came in.

    Everything else reads `view`: their columns, or a blank one if they have none to speak of.
    """

    def __init__(self, native: Any, view: Array) -> None:
        self._kind, self._format = type(native), native.format if is_sparse(native) else None
        if isinstance(native, Sequence):
            self._rows = np.fromiter(native, object, len(native))
        else:
            self._rows = native.tocsr() if self._format and native.ndim < 3 else native
        self.native, self.view, self.names = native, view, view.names
        self.is_vector = view.is_vector

    def __len__(self) -> int:
        return len(self.view)

    def take(self, rows: Indices) -> Any:
        taken: Any = self._rows[rows.astype(np.intp)]
        if issubclass(self._kind, Sequence):
            return taken.tolist() if self._kind is list else self._kind(taken)  # type: ignore[call-arg]
        return taken.asformat(self._format) if self._format else taken

    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        return self.view.relabel(taken, index, labels)

    def keep(self, rows: Indices) -> Argument:
        return Objects(self.take(rows), self.view.keep(rows))

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        return self.view.rebuild(columns)

    def column(self, index: int) -> Any:
        return self.view.column(index)

    def missing(self, index: int) -> Flags:
        return self.view.missing(index)

    def as_array(self) -> Any:
        return self.native if self._kind is np.ndarray else None


class Mapped(Argument):
    """A mapping from names to columns."""

    def __init__(self, native: dict[Any, Argument]) -> None:
        self.native, self.names, self.vectors = native, tuple(map(str, native)), [*native.values()]
        self.labels = next((v.labels for v in self.vectors if v.labels is not None), None)

    def __len__(self) -> int:
        return len(self.vectors[0])

    def take(self, rows: Indices) -> Any:
        return {key: column.take(rows) for key, column in self.native.items()}

    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        key = list(taken)[index]
        return {**taken, key: self.native[key].relabel(taken[key], 0, labels)}

    def keep(self, rows: Indices) -> Argument:
        return Mapped({key: column.keep(rows) for key, column in self.native.items()})

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        pairs = zip(self.native.items(), columns, strict=True)
        return {key: column.rebuild([values]) for (key, column), values in pairs}

    def column(self, index: int) -> Any:
        return self.vectors[index].column(0)

    def unrounded(self, index: int) -> Any:
        return self.vectors[index].unrounded(0)

    def missing(self, index: int) -> Flags:
        return self.vectors[index].missing(0)


class Indexed(Argument):
    def __init__(self, native: Any, default_name: str) -> None:
        self.native, self.labels, self.is_vector = native, native.index, native.ndim == 1
        names = [native.name] if self.is_vector else native.columns.tolist()
        self.names = tuple(default_name if name is None else str(name) for name in names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Indexed, (self.native, self.names[0])

    def __len__(self) -> int:
        return len(self.native)

    def take(self, rows: Indices) -> Any:
        taken = self.native.take(rows.astype(np.intp))
        if rows[0] == 0 and rows[-1] == len(self) - 1:
            taken = taken.copy()  # pandas shares memory when asked for all rows in order
        return taken

    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        if self.is_vector:
            return type(taken)(labels, index=taken.index, name=taken.name)
        taken.isetitem(index, labels)
        return taken

    def keep(self, rows: Indices) -> Argument:
        return Indexed(self.native.take(rows), self.names[0])

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        pandas, labels = sys.modules["pandas"], self.labels
        if len(columns[0]) != len(self):
            labels = labels.take(np.arange(len(columns[0])) % len(self))
        if self.is_vector:
            return pandas.Series(columns[0], labels.copy(), name=self.native.name, copy=True)
        return pandas.DataFrame(np.column_stack(columns), labels.copy(), self.native.columns)

    def column(self, index: int) -> Any:
        values = self.series[index].to_numpy().view()
        with suppress(ValueError):  # Arrow's memory stays read-only
            values.flags.writeable = True  # or kernels would need a second copy of our own
        return values

    def missing(self, index: int) -> Flags:
        series = self.series[index]
        # Nullable and Arrow floats can hold NaN beside their own missing value.
        return missing_in(series.to_numpy() if series.dtype.kind == "f" else series.array)

    @lazy
    def series(self) -> list[Any]:
        return [self.native] if self.is_vector else [series for _, series in self.native.items()]


def adopt_columnar(data: Any, columns: Sequence[Any] | None, default_name: str) -> Argument:
    import narwhals as nw

    kind = type(data).__name__
    if type(data).__module__.startswith("pyarrow"):
        data = _arrow(data, columns)
    elif kind == "DataFrame":
        data = type(data)([data.to_series(k) for k in select(data.columns, columns)])
    wrapped = nw.from_native(data, allow_series=True, eager_only=True, pass_through=True)
    if isinstance(wrapped, nw.Series):
        refuse_columns(columns)
        names: tuple[str, ...] = (wrapped.name or default_name,)
    elif isinstance(wrapped, nw.DataFrame):
        names = tuple(wrapped.columns)
    else:
        raise InputError(f"The data are of type {kind}. Collect them into a frame first.")
    try:  # taking all rows copies, since these libraries may share memory with a NumPy array
        return Columnar(wrapped[np.arange(len(wrapped))], names)
    except NotImplementedError as error:
        raise InputError(f"Rows cannot be drawn ({error}). Cast it to a plain type.") from None


def _arrow(data: Any, columns: Sequence[Any] | None) -> Any:
    """As a table of the chosen columns or a chunked array, which are what narwhals reads."""
    pa = sys.modules["pyarrow"]
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return _plain(pa.chunked_array(data))
    if not isinstance(data, pa.Table):
        return data
    every = data.column_names
    table = data.select(select(every, every if columns is None else columns))
    return pa.table([_plain(column) for column in table.columns], table.column_names)


def _plain(column: Any) -> Any:
    """Arrow cannot take rows from string views, which is how polars hands over text."""
    pa = sys.modules["pyarrow"]
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


class Columnar(Argument):
    def __init__(self, wrapped: Any, names: tuple[str, ...]) -> None:
        self.native, self.names = wrapped, names
        self.is_vector = not hasattr(type(wrapped), "columns")

    def __reduce__(self) -> tuple[Any, ...]:
        return adopt_columnar, (self.native.to_native(), None, self.names[0])

    def __len__(self) -> int:
        return len(self.native)

    def take(self, rows: Indices) -> Any:
        return self.native[rows.astype(np.intp)].to_native()

    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        import narwhals as nw

        series = nw.new_series(self.names[index], labels, backend=self.native.implementation)
        return (
            series if self.is_vector else nw.from_native(taken).with_columns(series)
        ).to_native()

    def keep(self, rows: Indices) -> Argument:
        return Columnar(self.native[rows], self.names)

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        import narwhals as nw

        named = {name: values.copy() for name, values in zip(self.names, columns, strict=True)}
        frame = nw.from_dict(named, backend=self.native.implementation)
        return (frame[self.names[0]] if self.is_vector else frame).to_native()

    def column(self, index: int) -> Any:
        series = self.series[index]
        if series.dtype.is_nested() or str(series.dtype).endswith("Int128"):  # NumPy has neither
            return np.fromiter(series.to_list(), object)
        native = series.to_native()
        if hasattr(getattr(native, "type", None), "index_type") and len(native):
            # Arrow would turn each null of a chunked dictionary into one of its values.
            chunks = [_plain(chunk.dictionary).take(chunk.indices) for chunk in native.chunks]
            return sys.modules["pyarrow"].chunked_array(chunks).to_numpy()
        return series.to_numpy()

    def missing(self, index: int) -> Flags:
        if str((series := self.series[index]).dtype) == "String":  # which is slow to convert
            return np.asarray(series.is_null().to_numpy())
        return missing_in(self.column(index))

    @lazy
    def series(self) -> list[Any]:
        return [self.native] if self.is_vector else list(self.native.iter_columns())
