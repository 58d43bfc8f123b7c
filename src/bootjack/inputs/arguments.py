"""Arrays, series and frames behind one interface. Each keeps its own copy of the data."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootjack.arrays import Flags, Floats, Indices
from bootjack.errors import InputError
from bootjack.inputs.columns import select
from bootjack.sample import Argument, as_floats


def adopt(data: Any, columns: Sequence[Any] | None, default_name: str) -> Argument:
    """The chosen columns of one array or frame."""
    library = type(data).__module__.partition(".")[0]
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        if data.ndim == 2:
            return _Pandas(data.iloc[:, select(list(data.columns), columns)].copy(), default_name)
        _refuse_columns(columns)
        return _Pandas(data.copy(), default_name)
    if library in ("polars", "pyarrow"):
        return _adopt_columnar(data, columns, default_name)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        keys = list(data)
        chosen = [keys[position] for position in select(keys, columns)]
        return _Columns.checked({key: adopt(data[key], None, str(key)) for key in chosen})
    array = _to_array(data)
    if array.ndim == 1:
        _refuse_columns(columns)
        return _Array(array, (default_name,))
    positions = select(list(range(math.prod(array.shape[1:]))), columns)
    if columns is not None:
        array = np.ascontiguousarray(array.reshape(len(array), -1)[:, positions])
    prefix = "column " if default_name == "data" else f"{default_name}, column "
    return _Array(array, tuple(f"{prefix}{position}" for position in positions))


def borrow(column: Any, name: str) -> Argument:
    """A column that nobody else holds, so that a vector of floats needs no copy."""
    is_ready = isinstance(column, np.ndarray) and column.dtype == np.float64
    return _Array(column, (name,)) if is_ready else adopt(column, None, name)


def column_names(data: Any) -> list[Any] | None:
    """Of a frame or a mapping."""
    if isinstance(data, Mapping):
        return list(data)
    fields = data.dtype.names if isinstance(data, np.ndarray) else None
    names = getattr(data, "column_names", getattr(data, "columns", fields))
    return None if names is None else list(names)


def _refuse_columns(columns: Sequence[Any] | None) -> None:
    if columns is not None:
        raise InputError("The data are a single column, so leave out `columns`.")


def _to_array(data: Any) -> Any:
    if isinstance(data, Iterator):
        data = list(data)
    try:
        array = np.array(data, order="C")
    except ValueError:
        raise InputError(
            "The rows of the data differ in length. Independent samples go in a tuple: "
            "bootstrap((a, b), function, paired=False). For groups, pass the frame and `by`."
        ) from None
    if array.ndim == 0:
        raise InputError(
            f"The data are a {type(data).__name__}. Pass a sequence, an array or a data frame. "
            "Read a file first, or use the command `bootjack ci`."
        )
    if np.ma.is_masked(data):
        array = array.astype(np.float64 if array.dtype.kind == "f" else object)
        array[np.ma.getmaskarray(data)] = np.nan
    elif array.dtype.kind == "U" and not isinstance(data, np.ndarray):
        array = np.array(data, dtype=object)  # or NaN among labels would become the text "nan"
    return _widened(array)


def _widened(array: Any) -> Any:
    """Floats of any width, and objects that are numbers, as float64."""
    floats = as_floats(array) if array.dtype.kind in "fO" else None
    return array if floats is None else floats


def _missing(values: Any) -> Flags:
    if values.dtype == object:
        return np.fromiter(map(_is_missing, values), bool, len(values))
    return np.isnan(values) if values.dtype.kind in "fcmM" else np.zeros(len(values), bool)


def _is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(np.any(value != value))


@dataclass(eq=False)
class _Array(Argument):
    native: Any
    names: tuple[str, ...]

    def __post_init__(self) -> None:
        self.is_vector = self.native.ndim == 1

    def __len__(self) -> int:
        return len(self.native)

    def take(self, rows: Indices) -> Any:
        return self.native.take(rows, axis=0)

    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        if self.is_vector:
            return labels
        taken.reshape(len(taken), -1)[:, index] = labels
        return taken

    def keep(self, rows: Indices) -> Argument:
        return _Array(_widened(self.take(rows)), self.names)

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        return np.column_stack(columns).reshape(-1, *self.native.shape[1:])

    def column(self, index: int) -> Any:
        return (
            self.native
            if self.is_vector
            else self.native.reshape(len(self), len(self.names))[:, index]
        )

    def missing(self, index: int) -> Flags:
        return _missing(self.column(index))

    def as_array(self) -> Any:
        return self.native


@dataclass(eq=False)
class _Columns(Argument):
    """A mapping from names to columns."""

    native: dict[Any, Argument]

    @classmethod
    def checked(cls, columns: dict[Any, Argument]) -> Argument:
        if not all(column.is_vector for column in columns.values()):
            raise InputError("Each value of a mapping must be a single column.")
        require_aligned(list(columns.values()), [repr(key) for key in columns])
        return cls(columns)

    def __post_init__(self) -> None:
        self.names = tuple(map(str, self.native))
        self._columns = list(self.native.values())

    def __len__(self) -> int:
        return len(self._columns[0])

    def take(self, rows: Indices) -> Any:
        return {key: column.take(rows) for key, column in self.native.items()}

    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        key = list(taken)[index]
        return {**taken, key: self.native[key].relabel(taken[key], 0, labels)}

    def keep(self, rows: Indices) -> Argument:
        return _Columns({key: column.keep(rows) for key, column in self.native.items()})

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        pairs = zip(self.native.items(), columns, strict=True)
        return {key: column.rebuild([values]) for (key, column), values in pairs}

    def column(self, index: int) -> Any:
        return self._columns[index].column(0)

    def missing(self, index: int) -> Flags:
        return self._columns[index].missing(0)


class _Pandas(Argument):
    def __init__(self, native: Any, default_name: str) -> None:
        self.native, self.labels, self.is_vector = native, native.index, native.ndim == 1
        names = [native.name] if self.is_vector else native.columns
        self.names = tuple(default_name if name is None else str(name) for name in names)
        # Mere row numbers are renewed, since repeated labels trip many pandas operations.
        self._renumber = native.index.name is None and native.index.dtype.kind in "iu"

    def __len__(self) -> int:
        return len(self.native)

    def take(self, rows: Indices) -> Any:
        taken = self.native.take(rows.astype(np.intp))
        if rows[0] == 0 and rows[-1] == len(self) - 1:
            taken = taken.copy()  # pandas shares memory when asked for all rows in order
        if self._renumber:
            taken.index = range(len(rows))
        return taken

    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        if self.is_vector:
            return type(taken)(labels, index=taken.index, name=taken.name)
        taken.isetitem(index, labels)
        return taken

    def keep(self, rows: Indices) -> Argument:
        return _Pandas(self.native.take(rows), self.names[0])

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        pandas = sys.modules["pandas"]
        if self.is_vector:
            return pandas.Series(columns[0], name=self.native.name, copy=True)
        return pandas.DataFrame(np.column_stack(columns), columns=self.native.columns)

    def column(self, index: int) -> Any:
        return self._series(index).to_numpy()

    def missing(self, index: int) -> Flags:
        series = self._series(index)
        if isinstance(series.dtype, np.dtype) and series.dtype != object:
            return _missing(series.to_numpy())
        # Nullable and Arrow floats can hold NaN beside their own missing value.
        flags: Flags = series.isna().to_numpy()
        return flags | _missing(series.to_numpy()) if series.dtype.kind == "f" else flags

    def _series(self, index: int) -> Any:
        return self.native if self.is_vector else self.native.iloc[:, index]


def _adopt_columnar(data: Any, columns: Sequence[Any] | None, default_name: str) -> Argument:
    import narwhals as nw

    if type(data).__module__.startswith("pyarrow") and not hasattr(data, "num_chunks"):
        pyarrow = sys.modules["pyarrow"]
        data = pyarrow.table(data) if hasattr(data, "schema") else pyarrow.chunked_array([data])
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.Series):
        _refuse_columns(columns)
        return _Columnar(wrapped[np.arange(len(wrapped))], (wrapped.name or default_name,))
    if not isinstance(wrapped, nw.DataFrame):
        raise InputError(f"The data are a {type(data).__name__}. Collect them into a frame first.")
    names = [wrapped.columns[position] for position in select(wrapped.columns, columns)]
    # Taking all rows copies, since these libraries may share memory with a NumPy array.
    return _Columnar(wrapped.select(names)[np.arange(len(wrapped))], tuple(names))


class _Columnar(Argument):
    """A polars or Arrow frame or series, through narwhals."""

    def __init__(self, wrapped: Any, names: tuple[str, ...]) -> None:
        self.native, self.names = wrapped, names
        self.is_vector = not hasattr(wrapped, "columns")

    def __reduce__(self) -> tuple[Any, ...]:
        return _adopt_columnar, (self.native.to_native(), None, self.names[0])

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
        return _Columnar(self.native[rows], self.names)

    def rebuild(self, columns: Sequence[Floats]) -> Any:
        import narwhals as nw

        named = {name: values.copy() for name, values in zip(self.names, columns, strict=True)}
        frame = nw.from_dict(named, backend=self.native.implementation)
        return (frame[self.names[0]] if self.is_vector else frame).to_native()

    def column(self, index: int) -> Any:
        return self._series(index).to_numpy()

    def missing(self, index: int) -> Flags:
        series = self._series(index)
        flags: Flags = series.is_null().to_numpy()
        return flags | _missing(series.to_numpy()) if series.dtype.is_float() else flags

    def _series(self, index: int) -> Any:
        return self.native if self.is_vector else self.native[self.names[index]]


def require_aligned(arguments: Sequence[Argument], names: Sequence[str]) -> None:
    """Rows are matched by position, so lengths and any labels must agree."""
    if len({len(argument) for argument in arguments}) > 1:
        lengths = ", ".join(f"{n} has {len(a)}" for n, a in zip(names, arguments, strict=True))
        raise InputError(
            f"Paired data need equally many rows, but {lengths}. "
            "For independent samples, pass paired=False."
        )
    labelled = [
        (n, a.labels) for n, a in zip(names, arguments, strict=True) if a.labels is not None
    ]
    for name, labels in labelled[1:]:
        first_name, first = labelled[0]
        if not labels.equals(first) and len(labels.intersection(first)):
            raise InputError(
                f"Position and label disagree: {first_name} and {name} hold the same index labels "
                "at different positions. Align them with a.align(b), or pass a.to_numpy() and "
                "b.to_numpy() to pair by position."
            )
