"""Stand-ins for the series, frames and groups of pandas, as long as they have rows.

A summary with labels, such as the means of groups, is a real pandas object that holds stand-ins for
single numbers, so pandas itself looks up and aligns its labels.
"""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin

from bootjack.statistics.tracing import arrays, summaries
from bootjack.statistics.tracing.arrays import POSITIONS, Array, StandIn, plain, stops
from bootjack.statistics.tracing.graph import FEWEST_IN_A_GROUP, Cell, Graph, Rows, is_fixed
from bootjack.statistics.tracing.numpy_functions import astype, clip, isin, summarised
from bootjack.statistics.tracing.streamed import expect_no_other_groups
from bootjack.statistics.tracing.summaries import Lane

_MOST_GROUPS = 40


def _count(x: Lane) -> Cell:
    return summaries.size_of(x.graph, x.rows) if x.rows else x.graph.stop("counts within rows")


def _standard_error(x: Lane, ddof: int = 1) -> Cell:
    return x.graph.apply(np.divide, summaries.sd(x, ddof), x.graph.apply(np.sqrt, x.count()))


_SUMMARIES: dict[str, Callable[..., Cell]] = {
    "sum": summaries.total,
    "mean": summaries.mean,
    "var": partial(summaries.variance, ddof=1),
    "std": partial(summaries.sd, ddof=1),
    "sem": _standard_error,
    "count": _count,
    "prod": summaries.product,
    "min": summaries.lowest,
    "max": summaries.highest,
    "median": partial(summaries.quantile, p=0.5),
}
_OPERATORS = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": np.power},
    **{"subtract": np.subtract, "multiply": np.multiply, "divide": np.divide},
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal},
    **{"gt": np.greater, "ge": np.greater_equal},
}
_BY_ROW: dict[str, Callable[..., Any]] = {
    "abs": np.absolute,
    "round": np.round,
    "astype": astype,
    "isin": lambda a, values: isin(a, list(values)),
    "isna": lambda a: a != a,
    "isnull": lambda a: a != a,
    "notna": lambda a: a == a,
    "notnull": lambda a: a == a,
    "between": lambda a, left, right: (a >= left) & (a <= right),
    "clip": lambda a, lower=None, upper=None: clip(a, lower, upper),
    "where": lambda a, cond, other=np.nan: a._labelled(np.where(cond, a, other), [a, cond, other]),
    "mask": lambda a, cond, other=np.nan: a.where(~cond, other),
    "fillna": lambda a, value: a.where(a == a, value),
    "copy": lambda a: a._labelled(plain(a), [a]),
    "to_numpy": lambda a, dtype=None, copy=False: plain(a if dtype is None else astype(a, dtype)),
    "dot": lambda a, other: a @ other,
    "pipe": lambda a, function: function(a),
    "apply": lambda a, f: f(a) if isinstance(f, np.ufunc) else a._graph.stop("loops over the rows"),
}


class _Labelled(Array):
    _rows: Rows

    T = property(stops("transposes a frame"))

    def __getattr__(self, name: str) -> Any:
        if name in _SUMMARIES:
            return partial(self._summary, _SUMMARIES[name])
        if name in _OPERATORS:
            return partial(self._operate, _OPERATORS[name])
        return partial(_BY_ROW[name], self) if name in _BY_ROW else super().__getattr__(name)

    def _operate(self, op: Any, other: Any, axis: Any = 1) -> Any:
        is_down = self.ndim == 2 and axis in (0, "index") and isinstance(other, Series)
        return op(self, plain(other)[:, None] if is_down else other)

    def _summary(self, summary: Any, axis: Any = 0, *, skipna: bool = True, **options: Any) -> Any:
        axis = {"index": 0, "columns": 1}.get(axis, axis)
        result = summarised(partial(summary, **options), self, axis, skips=skipna)
        if result._rows:
            return Series(self._graph, result._cells[0], result._rows)
        return _Summaries(arrays.objects(result), self.columns) if result.ndim else result

    def quantile(self, q: Any = 0.5) -> Any:
        if not np.ndim(q):
            return self._summary(summaries.quantile, p=q)
        each = [self.quantile(p) for p in q]
        return pd.DataFrame(each, q) if self.ndim == 2 else _series(each, q)

    def agg(self, how: Any) -> Any:
        if isinstance(how, dict):
            return _series((self[column].agg(own) for column, own in how.items()), list(how))
        return getattr(self, how)() if isinstance(how, str) else _series(map(self.agg, how), how)

    @property
    def values(self) -> Any:
        return plain(self)

    @property
    def empty(self) -> Any:
        return self.size < 0.5

    @property
    def loc(self) -> "_Locator":
        return _Locator(self, by_position=False)

    @property
    def iloc(self) -> "_Locator":
        return _Locator(self, by_position=True)

    def _within(self, rows: Rows) -> Any:
        kept = self.copy()
        kept._rows = rows
        return kept

    def dropna(self, *, subset: Any = None) -> Any:
        read = self if subset is None else self[subset]
        if not all(map(is_fixed, read._cells.flat)):
            self._graph.stop("drops rows after a summary of them")
        return self._within(self._graph.present(read._cells.flat, self._rows))

    def groupby(self, by: Any, *, observed: bool = True) -> "_Groups":
        keys = [self[k] if np.isscalar(k) else k for k in (by if isinstance(by, list) else [by])]
        names = [name for name in (by if isinstance(by, list) else [by]) if np.isscalar(name)]
        return _Groups(self, _groups(self, keys), self.drop(columns=names) if names else self)


class _Summaries(pd.Series):
    """To summarise objects, pandas would turn them into floats."""

    @property
    def _constructor(self) -> type:
        return _Summaries


def _of_summaries(function: Callable[..., Any], **defaults: Any) -> Callable[..., Any]:
    return lambda own, **options: arrays.unboxing(function, own.to_numpy(), **defaults | options)


for _name in ("mean", "min", "max", "var", "std"):
    _defaults = {"ddof": 1} if _name in ("var", "std") else {}
    setattr(_Summaries, _name, _of_summaries(getattr(np, _name), **_defaults))


def _series(values: Any, labels: Any) -> Any:
    values = list(values)
    if not all(isinstance(v, arrays.Scalar) or np.isscalar(v) for v in values):
        return pd.DataFrame(values, labels)
    return _Summaries(np.fromiter(values, object), labels)


@Mapping.register
class _Counts(NDArrayOperatorsMixin):
    """Pandas sorts them by size, which differs between resamples, so only labels may be read."""

    def __init__(self, graph: Graph, by_label: Any) -> None:
        self._graph, self._by_label = graph, by_label

    __iter__ = __len__ = __bool__ = __array__ = stops("reads counts in the order of their sizes")

    def __getattr__(self, name: str) -> Any:
        if name not in ("get", "sort_index", "sum", "mean", "min", "max"):
            return self if name == "loc" else self._graph.stop(f"uses {name} on counts")
        return getattr(self._by_label, name)

    def __getitem__(self, label: Any) -> Any:
        return self._by_label.loc[label] if np.isscalar(label) else iter(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        each = [a._by_label if isinstance(a, _Counts) else a for a in inputs]
        if (
            method != "__call__"
            or options
            or any(np.ndim(a) for a in inputs if type(a) is not _Counts)
        ):
            self._graph.stop("aligns labels")
        return _Counts(self._graph, ufunc(*each))


class Series(_Labelled):
    _kind = pd.Series

    def __init__(self, graph: Graph, cell: Cell, rows: Rows) -> None:
        super().__init__(graph, arrays.boxed(cell)[None], rows, -1)

    def _labelled(self, result: StandIn, operands: Sequence[Any]) -> Any:
        if result.ndim != 1 or any(map(arrays.is_pandas, operands)):
            self._graph.stop("aligns labels")
        return Series(self._graph, result._cells[0], self._rows)

    def __getitem__(self, mask: Any) -> Any:
        if not isinstance(mask, StandIn):
            self._graph.stop(POSITIONS)
        return self._within(arrays.chosen_rows(self, mask))

    def any(self) -> Any:
        return np.any(self.dropna())

    def all(self) -> Any:
        return np.all(self.dropna())

    def value_counts(self, normalize: bool = False) -> "_Counts":
        counts = self.groupby(self).size()
        return _Counts(self._graph, counts / counts.sum() if normalize else counts)

    def _with(self, summary: Any, other: Any, **options: Any) -> Any:
        if not (isinstance(other, Series) and other._rows == self._rows):
            self._graph.stop("aligns labels")
        rows = self._graph.present([self._cells[0], other._cells[0]], self._rows)
        lanes = (Lane(self._graph, list(a._cells), rows) for a in (self, other))
        return arrays.stand_in(self._graph, summary(*lanes, **options))

    def cov(self, other: Any, *, ddof: int = 1) -> Any:
        return self._with(summaries.covariance, other, ddof=ddof)

    def corr(self, other: Any, method: Any = "pearson") -> Any:
        if method != "pearson":
            self._graph.stop("ranks the rows")
        return self._with(summaries.correlation, other)


class Frame(_Labelled):
    _kind = pd.DataFrame

    def __init__(self, graph: Graph, cells: Sequence[Cell], rows: Rows, columns: Any) -> None:
        super().__init__(graph, np.array([list(cells)], object), rows, -2)
        self.columns = pd.Index(columns)
        if not self.columns.is_unique or self.columns.nlevels > 1:
            graph.stop("reads a frame whose columns have no simple names")

    def _labelled(self, result: StandIn, operands: Sequence[Any]) -> Any:
        for other in operands:
            labels = other.axes[-1] if arrays.is_pandas(other) else self.columns
            if not self.columns.equals(other.columns if isinstance(other, Frame) else labels):
                self._graph.stop("aligns labels")
        return Frame(self._graph, result._cells[0], self._rows, self.columns)

    def __getattr__(self, name: str) -> Any:
        is_column = name[0] != "_" and name in self.columns and not hasattr(pd.DataFrame, name)
        return self[name] if is_column else super().__getattr__(name)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        """NumPy leaves these summaries to pandas, which labels them if they are along an axis."""
        axis = args[1] if args[1:] else options.get("axis")
        if axis is None or function not in (np.sum, np.mean, np.var, np.std, np.min, np.max):
            return super().__array_function__(function, types, args, options)
        defaults = {"ddof": 0} if function in (np.var, np.std) else {}
        return getattr(self, function.__name__)(*args[1:], **defaults | options)

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self.columns))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, StandIn):
            return self._within(arrays.chosen_rows(self, key))
        if isinstance(key, slice):
            self._graph.stop(POSITIONS)
        if not isinstance(key, list | pd.Index):
            return Series(self._graph, self._cells[0, self.columns.get_loc(key)], self._rows)
        return Frame(self._graph, [self[name]._cells[0] for name in key], self._rows, key)

    def __setitem__(self, name: Any, value: Any) -> None:  # type: ignore[override]
        value = arrays.lift(self._graph, value)
        if value.ndim > (value._rows == self._rows) or not np.isscalar(name):
            self._graph.stop("aligns labels")
        cells = {**dict(zip(self.columns, self._cells[0], strict=True)), name: value._cells.item()}
        self._cells, self.columns = np.array([[*cells.values()]], object), pd.Index(list(cells))

    def assign(self, **columns: Any) -> Any:
        frame = self.copy()
        for name, value in columns.items():
            frame[name] = value(frame) if callable(value) else value
        return frame

    def query(self, expr: str) -> Any:
        """Pandas evaluates it on the data. A call, an attribute or a search in a column would
        read other rows.
        """
        nodes = list(ast.walk(ast.parse(expr.strip(), mode="eval")))
        searched = [
            other
            for node in nodes
            if isinstance(node, ast.Compare)
            for op, other in zip(node.ops, node.comparators, strict=True)
            if isinstance(op, ast.In | ast.NotIn)
        ]
        if any(isinstance(a, ast.Call | ast.Attribute | ast.Subscript) for a in nodes) or not all(
            isinstance(a, ast.List | ast.Tuple) for a in searched
        ):
            self._graph.stop("has a query that reads other rows")
        names = sorted({node.id for node in nodes if isinstance(node, ast.Name)})
        holds = self._graph.apply(partial(_queried, expr, names), *self[names]._cells.flat)
        return self._within(self._graph.within(self._rows, holds))

    def drop(self, *, columns: Any) -> Any:
        return self[self.columns.drop(columns)]

    def _pairwise(self, name: str, *args: Any, **options: Any) -> Any:
        each = [self[column] for column in self.columns]
        lines = [[getattr(a, name)(b, *args, **options) for b in each] for a in each]
        return pd.DataFrame(np.array(lines, object), self.columns, self.columns)

    def cov(self, *, ddof: int = 1) -> Any:
        return self._pairwise("cov", ddof=ddof)

    def corr(self, method: Any = "pearson") -> Any:
        return self._pairwise("corr", method)


def _queried(expr: str, names: Sequence[str], *columns: Any) -> Any:
    frame = pd.DataFrame(dict(zip(names, map(np.ravel, columns), strict=True)))
    return np.reshape(np.asarray(frame.eval(expr)), np.shape(columns[0]))


@dataclass(frozen=True)
class _Locator:
    data: Any
    by_position: bool

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        is_all = isinstance(rows, slice) and rows == slice(None)
        if not (is_all or isinstance(rows, StandIn)):
            self.data._graph.stop(POSITIONS)
        data = self.data if is_all else self.data[rows]
        if data.ndim == 1:
            return data
        if isinstance(columns, slice) and not self.by_position:
            return data[data.columns[data.columns.slice_indexer(columns.start, columns.stop)]]
        return data[data.columns[columns] if self.by_position else columns]


def _groups(data: _Labelled, keys: Sequence[Any]) -> dict[Any, Rows]:
    graph = data._graph
    if not all(isinstance(k, Array) and k._rows == data._rows and k.ndim == 1 for k in keys):
        graph.stop("groups by something other than columns")
    if not all(map(is_fixed, cells := [key._cells[0] for key in keys])):
        graph.stop("chooses rows by a summary of them")
    table = pd.DataFrame(dict(enumerate(map(graph.values, cells))))
    table = table if data._rows.mask is None else table[graph.values(data._rows.mask)]
    sizes = table.groupby(list(table)).size()
    if not 0 < len(sizes) <= _MOST_GROUPS or sizes.min() < FEWEST_IN_A_GROUP * graph.has_all_rows:
        graph.stop("forms many groups, or ones so small that resamples lack them")
    groups = {}
    for label in sizes.index.tolist():
        tests = map(partial(graph.apply, np.equal), cells, label if keys[1:] else [label])
        groups[label] = rows = reduce(graph.within, tests, data._rows)
        graph.guards.append(graph.count(rows))  # pandas leaves out a group that was not drawn
    if not graph.has_all_rows:
        expect_no_other_groups(graph, cells, data._rows, groups.values())
    return groups


@dataclass(frozen=True)
class _Groups:
    _whole: Any
    _rows: dict[Any, Rows]
    _chosen: Any

    def __getitem__(self, key: Any) -> "_Groups":
        return replace(self, _chosen=self._whole[key])

    def __getattr__(self, name: str) -> Any:
        if name in _SUMMARIES or name == "quantile":
            return lambda *args, **kw: self.apply(lambda own: getattr(own, name)(*args, **kw))
        if name.startswith("_"):
            raise AttributeError(name)
        if isinstance(self._whole, Frame) and name in self._whole.columns:
            return self[name]
        return self._whole._graph.stop(f"uses {name} on groups")

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        data = self._chosen if self._chosen.ndim == 1 else self._whole
        return ((label, data._within(rows)) for label, rows in self._rows.items())

    def get_group(self, label: Any) -> Any:
        return dict(iter(self))[label]

    def apply(self, function: Any, *, include_groups: bool = False) -> Any:
        each = [function(self._chosen._within(rows)) for rows in self._rows.values()]
        if any(isinstance(value, Array) for value in each):
            self._whole._graph.stop("transforms groups")
        return _series(each, pd.Index(list(self._rows)))

    def agg(self, how: Any = None, **named: Any) -> Any:
        if named:
            return self.apply(lambda g: _series((g[c].agg(f) for c, f in named.values()), [*named]))
        return self.apply(how if callable(how) else lambda own: own.agg(how))

    def size(self) -> Any:
        graph = self._whole._graph
        return self.apply(lambda own: arrays.stand_in(graph, summaries.size_of(graph, own._rows)))
