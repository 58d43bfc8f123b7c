"""What a traced function calls in place of functions that would not show a stand-in their call.

A substitute takes the options that it understands. Any other raises, which stops the tracing. The
function has already run on the data, so its arguments need no checks.
"""

import sys
from collections.abc import Callable
from functools import cache, partial, reduce
from importlib import import_module
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from bootjack.statistics.equivalents import EQUIVALENTS, Equivalent
from bootjack.statistics.tracing import arrays, polars_frames
from bootjack.statistics.tracing.arrays import (
    Array,
    Length,
    Scalar,
    StandIn,
    graph_in,
    number,
)
from bootjack.statistics.tracing.graph import Graph, is_fixed
from bootjack.statistics.tracing.numpy_functions import astype


class _Substitute:
    """It is the original, unless it is called with a stand-in."""

    def __init__(self, original: Any, traced: Any) -> None:
        self._original, self._traced = original, traced
        if original in (float, int, np.float64):  # as in `dtype=float`
            self.dtype = self.__numpy_dtype__ = np.dtype(original)

    def __call__(self, *args: Any, **options: Any) -> Any:
        if graph_in([*args, *options.values()]):
            return self._traced(*args, **options)
        value = self._original(*args, **options)
        return value.view(Outside) if type(value) is np.ndarray else value

    def __getitem__(self, key: Any) -> Any:
        return self._traced(key) if graph_in(key) else self._original[key]

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._original, name)
        is_traced = isinstance(self._traced, SimpleNamespace) and name in vars(self._traced)
        return _Substitute(own, getattr(self._traced, name)) if is_traced else own

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._original)

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(kind, self._original)


def substitutes() -> dict[int, Any]:
    """By the identity of the original. Only modules that the user has imported are searched."""
    found = _substitutes(tuple(name for name in _LIBRARIES if name in sys.modules))
    # Its expressions are built before they meet a stand-in, so they are always replaced.
    polars = vars(sys.modules["polars"]) if "polars" in sys.modules else {}
    return found | {id(polars[k]): f for k, f in polars_frames.FUNCTIONS.items() if k in polars}


@cache
def _substitutes(modules: tuple[str, ...]) -> dict[int, Any]:
    found: dict[int, Any] = {id(own): partial(arrays.unboxing, own) for own in arrays.FUNCTIONS}
    for module in modules:
        for name, traced in _LIBRARIES[module].items():
            if (original := getattr(sys.modules[module], name, None)) is not None:
                found[id(original)] = _Substitute(original, traced)
    return found


class Outside(np.ndarray):
    """An array from outside the data, in which a column of row numbers may look values up."""

    def __array_wrap__(self, array: Any, context: Any = None, is_scalar: bool = False, /) -> Any:
        return array[()] if is_scalar else array.view(Outside)

    def __getitem__(self, key: Any) -> Any:
        rows, *rest = key if isinstance(key, tuple) and key else (key,)
        if not (isinstance(rows, Array) and rows._rows and rows.ndim == 1):
            return super().__getitem__(key)
        graph, cell, table = rows._graph, rows._cells[0], np.asarray(self)[:, *rest]
        if not is_fixed(cell) or graph.values(cell).dtype.kind not in "iu" or table.ndim > 2:
            graph.stop("uses an array from outside the data")
        if table.ndim == 1:
            return arrays.vector(graph, graph.apply(partial(np.take, table), cell), rows._rows)
        return np.column_stack([column.view(Outside)[rows] for column in table.T])


def _length(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Array) else len(value)


def _is_instance(value: Any, kinds: Any) -> bool:
    return (
        issubclass(value._kind, kinds) if isinstance(value, StandIn) else isinstance(value, kinds)
    )


def _summary(own: Callable[..., Any], numpys: Any, *args: Any, **options: Any) -> Any:
    if args[1:] and own is not sum and not options and any(isinstance(a, Scalar) for a in args):
        return arrays.unboxing(numpys, args)
    is_vector = len(args) == 1 and isinstance(args[0], Array) and args[0].ndim == 1
    return numpys(args[0]) if is_vector and not options else own(*args, **options)


BUILT_INS = {
    "len": _length,
    "isinstance": _is_instance,
    "float": _Substitute(float, number),
    "int": _Substitute(int, partial(number, kind=int)),
    **{
        own.__name__: partial(_summary, own, getattr(np, own.__name__))
        for own in (sum, min, max, any, all)
    },
}


def _of_numbers(function: Callable[..., Any], *args: Any) -> Any:
    return function(*(number(a) if isinstance(a, StandIn) else a for a in args))


def _special(name: str, x: Any) -> Any:
    return getattr(import_module("scipy.special"), name)(x)


_SAME_AS_UFUNCS = (
    "sqrt exp expm1 log2 log10 log1p pow fabs sin cos tan asin acos atan atan2 tanh atanh "
    "degrees radians isnan isinf isfinite"
)
_MATH: dict[str, Any] = {
    **{name: getattr(np, name) for name in _SAME_AS_UFUNCS.split()},
    **{name: partial(_special, name) for name in ("erf", "erfc")},
    "hypot": lambda first, *others: reduce(np.hypot, others, abs(first)),
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
}


def _as_array(a: Any, dtype: Any = None, *, copy: Any = None) -> Any:
    """Single numbers stay in a real array, which the function may change. Integers do not, since
    their array would truncate what is put into it.
    """
    own = arrays.plain(arrays.lift(cast(Graph, graph_in(a)), a))
    own = own if dtype is None else astype(own, dtype)
    are_integers = dtype is None and all(map(own._graph.is_integer, own._cells.flat))
    return own if own._rows or are_integers or isinstance(a, StandIn) else arrays.objects(own)


def _filled(value: float, shape: Any) -> Any:
    length, *others = shape if isinstance(shape, tuple) else [shape]
    if not isinstance(length, Length):
        raise TypeError("Only the number of rows is a length.")
    cells = np.full((1, *others), value, object)
    return Array(length._graph, cells, length._counted, ~len(others))


def _series(data: Any, index: Any = None) -> Any:
    from bootjack.statistics.tracing.frames import Series

    if not (isinstance(data, Array) and data._rows):
        return sys.modules["pandas"].Series(
            np.asarray(data) if isinstance(data, Array) else data, index
        )
    if isinstance(data, Series) and index is None:
        return data
    graph = data._graph
    has_labels = any(a.labels is not None for s in graph.samples for a in s.arguments)
    if has_labels or data._rows.mask or index is not None:
        graph.stop("aligns labels")
    return Series(graph, data._cells.item(), data._rows)


def _on_vectors(own: Equivalent, *args: Any, axis: Any = 0, **options: Any) -> Any:
    """A vector has only one axis, so that option changes nothing."""
    columns = [_as_array(a) for a in args]
    graph: Graph = columns[0]._graph
    if not (own.traced and all(a._rows and a.ndim == 1 for a in columns)):
        graph.stop("hands a library something other than columns")
    cells = (a._cells[0] for a in columns)
    if own.types and not all(is_fixed(c) and graph.values(c).dtype in own.types for c in cells):
        graph.stop("has the statistics module answer in the type of the data")
    graph.is_strict = True  # they have their own answers where a formula has none
    return own.traced(*columns, **options)


_LIBRARIES: dict[str, dict[str, Any]] = {
    "math": {name: partial(_of_numbers, own) for name, own in _MATH.items()},
    "numpy": {
        **dict.fromkeys(["array", "asarray", "asanyarray", "ascontiguousarray"], _as_array),
        "float64": partial(_as_array, dtype=float),
        "ones": partial(_filled, 1.0),
        "zeros": partial(_filled, 0.0),
        "c_": np.column_stack,
    },
    "pandas": {"Series": _series, "isna": lambda a: a != a, "notna": lambda a: a == a},
    "scipy.stats": {
        "norm": SimpleNamespace(
            cdf=partial(_special, "ndtr"),
            sf=lambda x: _special("ndtr", -x),
            ppf=partial(_special, "ndtri"),
        ),
    },
}
for _module, _table in EQUIVALENTS.items():
    _LIBRARIES.setdefault(_module, {}).update(
        {name: partial(_on_vectors, own) for name, own in _table.items() if own.traced}
    )
