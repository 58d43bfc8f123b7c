"""Stand-ins for the series, frames and expressions of polars."""

import sys
from collections.abc import Callable, Mapping, Sequence, Set
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from bootjack.statistics.tracing import arrays
from bootjack.statistics.tracing.arrays import POSITIONS, Array, StandIn, number, plain, stops
from bootjack.statistics.tracing.graph import Cell, Graph, Rows
from bootjack.statistics.tracing.numpy_functions import astype


def _quantile(a: Any, quantile: float, interpolation: str = "nearest") -> Any:
    if interpolation != "linear":
        a._graph.stop('takes a quantile in polars without interpolation="linear"')
    return np.quantile(a, quantile)


_SUMMARIES: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("sum", "mean", "min", "max", "median", "dot")},
    **dict.fromkeys(["len", "count"], lambda a: a.shape[0]),
    "var": lambda a, ddof=1: np.var(a, ddof=ddof),
    "std": lambda a, ddof=1: np.std(a, ddof=ddof),
    "quantile": _quantile,
}
_BY_ROW: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "log10", "log1p", "sqrt", "pow")},
    "clip": lambda a, lower_bound=None, upper_bound=None: np.clip(a, lower_bound, upper_bound),
    "is_in": np.isin,
    "is_between": lambda a, lower_bound, upper_bound: (a >= lower_bound) & (a <= upper_bound),
    "cast": lambda a, kind: astype(a, {"Float64": float, "Int64": int}[str(kind)]),
}


class Series(Array):
    __getitem__ = stops(POSITIONS)

    def __init__(self, graph: Graph, cell: Cell, rows: Rows | None) -> None:
        super().__init__(graph, arrays.boxed(cell)[None], rows, -1)
        self._kind = sys.modules["polars"].Series

    def _labelled(self, result: StandIn, operands: Sequence[Any] = ()) -> Any:
        return Series(self._graph, result._cells.item(), result._rows)

    def __getattr__(self, name: str) -> Any:
        if name in _SUMMARIES:  # they are Python's own numbers
            return lambda *args, **options: number(_SUMMARIES[name](plain(self), *args, **options))
        if name in _BY_ROW:
            return lambda *args, **options: self._labelled(_BY_ROW[name](self, *args, **options))
        return super().__getattr__(name)

    def filter(self, predicate: StandIn) -> Any:
        return Series(self._graph, self._cells[0], arrays.chosen_rows(self, predicate))

    def to_numpy(self) -> Any:
        return plain(self)


class Frame(Array):
    __iter__ = stops("loops over a frame")

    def __init__(
        self, graph: Graph, named: Mapping[str, Cell], rows: Rows | None, gaps: Set[Cell]
    ) -> None:
        """Polars has its own rules for missing values, so the cells with `gaps` are not read."""
        super().__init__(graph, np.array([list(named.values())], object), rows, -2)
        self._named, self._gaps, self.columns = named, gaps, list(named)
        self._kind = sys.modules["polars"].DataFrame

    def _with(self, named: Mapping[str, Cell], rows: Rows | None) -> "Frame":
        return Frame(self._graph, named, rows, self._gaps)

    def __getitem__(self, key: Any) -> Any:
        return self.select(key) if isinstance(key, list) else self.get_column(key)

    def get_column(self, name: Any) -> Any:
        if not isinstance(name, str):
            self._graph.stop(POSITIONS)
        if self._named[name] in self._gaps:
            self._graph.stop("reads a column of polars that has missing values")
        return Series(self._graph, self._named[name], self._rows)

    @property
    def height(self) -> Any:
        return self.shape[0]

    def filter(self, *predicates: Any, **equal: Any) -> Any:
        holds = [_on(self, _named(own)) for own in predicates]
        holds += [self[name] == _on(self, value) for name, value in equal.items()]
        return self._with(self._named, arrays.chosen_rows(self, reduce(np.logical_and, holds)))

    def _evaluated(self, given: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        each = [_named(own) for one in given for own in (one if type(one) is list else [one])]
        named = {own._name: own for own in each} | {k: _named(own) for k, own in named.items()}
        return {name: _on(self, own) for name, own in named.items()}

    def _cells_of(self, values: Mapping[str, Any]) -> dict[str, Cell]:
        """A summary is repeated in every row, as `with_columns` does."""
        if any(own._rows not in (None, self._rows) for own in values.values()):
            self._graph.stop("matches different rows by their position")
        return {name: own._cells.item() for name, own in values.items()}

    def with_columns(self, *given: Any, **named: Any) -> Any:
        added = self._cells_of(self._evaluated(given, named))
        return self._with({**self._named, **added}, self._rows)

    def select(self, *given: Any, **named: Any) -> Any:
        values = self._evaluated(given, named)
        if any(own._rows for own in values.values()):
            return self._with(self._cells_of(values), self._rows)
        return _Summaries(self._graph, values)

    def to_numpy(self) -> Any:
        return plain(self)


class _Summaries:
    """A frame of one row."""

    def __init__(self, graph: Graph, values: Mapping[str, Any]) -> None:
        self._graph, self._values = graph, values

    def __getattr__(self, name: str) -> Any:
        self._graph.stop(f"uses {name} on summaries")

    def item(self) -> Any:
        return self.row(0)[0]

    def row(self, index: int, *, named: bool = False) -> Any:
        return dict(self._values) if named else tuple(self._values.values())


class Expression(NDArrayOperatorsMixin):
    """It waits for a frame, and then does the same to that frame's series."""

    __bool__ = None

    def __init__(self, read: Callable[[Frame], Any], name: str) -> None:
        self._read, self._name = read, name

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        name = inputs[0]._name if isinstance(inputs[0], Expression) else "literal"
        call = getattr(ufunc, method)
        return Expression(lambda frame: call(*(_on(frame, a) for a in inputs), **options), name)

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)

        def read(frame: Frame, *args: Any, **options: Any) -> Any:
            return getattr(self._read(frame), method)(*(_on(frame, a) for a in args), **options)

        return lambda *args, **kw: Expression(lambda frame: read(frame, *args, **kw), self._name)

    def alias(self, name: str) -> "Expression":
        return Expression(self._read, name)


def _on(frame: Frame, value: Any) -> Any:
    return value._read(frame) if isinstance(value, Expression) else value


def _named(value: Any) -> Any:
    """Text stands for the column of that name."""
    return Expression(lambda frame: frame[value], value) if isinstance(value, str) else value


def _of_pair(function: Callable[..., Any]) -> Callable[..., Expression]:
    def expression(a: Any, b: Any) -> Expression:
        a, b = _named(a), _named(b)
        return Expression(lambda frame: function(_on(frame, a), _on(frame, b))[0, 1], a._name)

    return expression


FUNCTIONS: dict[str, Callable[..., Expression]] = {
    "col": _named,
    "len": lambda: Expression(lambda frame: frame.height, "len"),
    "corr": _of_pair(np.corrcoef),
    "cov": _of_pair(np.cov),
}
"""What a traced function calls in place of those of polars."""
