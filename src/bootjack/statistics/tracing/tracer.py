"""Calling a user's function with stand-ins, so that nothing of the user's is changed."""

import array
import builtins
import copy
import gc
import logging
import math
import os
import random
import sys
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from inspect import isroutine
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from bootjack.core.sample import Argument
from bootjack.statistics.calling import Layout, parts_of
from bootjack.statistics.tracing import arrays, polars_frames
from bootjack.statistics.tracing.arrays import Array
from bootjack.statistics.tracing.graph import MOST_SUMS, Cell, Column, Graph, Rows, Untraceable
from bootjack.statistics.tracing.substitutes import BUILT_INS, Outside, substitutes

_RANDOM = "draws random numbers"
_STATE = "remembers something from one call to the next"
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
_CONTAINERS = list, dict, set, deque
_BUFFERS = np.ndarray, bytearray, array.array
_MOST_ITEMS = 1000
_MOST_COPIED = 100_000


def trace(
    graph: Graph, function: Callable[..., Any], keywords: Mapping[str, Any], layout: Layout
) -> list[Cell]:
    """The cell of each term, from a call with stand-ins for the graph's samples."""
    arguments = []
    for part, sample in enumerate(graph.samples):
        if len(sample.names) > MOST_SUMS:
            graph.stop(f"is given more than {MOST_SUMS} columns")
        columns = (graph.leaf(Column(part, k)) for k in range(len(sample.names)))
        arguments += [_stand_in(graph, a, columns, Rows(part)) for a in sample.arguments]
    copier = _Copier(weakref.proxy(graph))  # or the cycles among its copies would keep the data
    try:
        with _undisturbed(graph), np.errstate(all="ignore"):
            if not isroutine(function) and isinstance(
                call := type(function).__call__, FunctionType
            ):
                function = MethodType(call, function)
            twin, before = copier(function), copier.state()
            parts = parts_of(twin(*arguments, **keywords))
            returned = [arrays.lift(graph, parts[key]) for key in layout.shapes]
            if any(own._rows for own in returned):
                graph.stop("returns a value for each row")
            if [own.shape for own in returned] != list(layout.shapes.values()):
                graph.stop("returns something else for stand-ins than for the data")
            graph.close(cells := [cell for own in returned for cell in own._cells.flat])
    except (Exception, SystemExit) as error:
        graph.stop(f"does something that cannot be followed ({type(error).__name__})")
    if list(map(id, before)) != list(map(id, copier.state())) or copier.has_changed_data():
        graph.stop(_STATE)
    if graph.stopped:
        raise Untraceable(graph.stopped)
    return cells


def _stand_in(graph: Graph, argument: Argument, columns: Iterator[Cell], rows: Rows) -> Any:
    native = argument.native
    if type(native) is dict:
        return {key: _stand_in(graph, own, columns, rows) for key, own in native.items()}
    cells = [next(columns) for _ in argument.names]
    if type(native) is np.ndarray and math.prod(native.shape[1:]) == len(cells):
        return Array(graph, np.array(cells).reshape(1, *native.shape[1:]), rows, -native.ndim)
    if type(native).__module__.startswith("narwhals") and native.implementation.is_polars():
        gaps = {cell for k, cell in enumerate(cells) if argument.missing(k).any()}
        frame = polars_frames.Frame(
            graph, dict(zip(argument.names, cells, strict=True)), rows, gaps
        )
        return frame[argument.names[0]] if argument.is_vector else frame
    if not arrays.is_pandas(native):
        graph.stop("reads something other than columns in NumPy, pandas or polars")
    from bootjack.statistics.tracing.frames import Frame, Series

    if native.ndim == 1:
        return Series(graph, cells[0], rows)
    return Frame(graph, cells, rows, native.columns)


@contextmanager
def _undisturbed(graph: Graph) -> Iterator[None]:
    """The shared generators of NumPy and Python are put back."""
    numpys, pythons = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        now = np.random.get_state()  # noqa: NPY002
        if random.getstate() != pythons or not all(map(np.array_equal, numpys, now)):
            np.random.set_state(numpys)  # noqa: NPY002
            random.setstate(pythons)
            graph.stopped = graph.stopped or _RANDOM


class _Copier:
    """Python lets no stand-in answer `len`, `float` or `np.asarray`, so a copy of the function is
    called, in which such names mean substitutes. It has its own variables too, and so do the
    functions beside it that it calls.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph, self._random = graph, _Forbidden(graph, _RANDOM)
        self._copies: dict[int, Any] = {id(random): self._random, id(np.random): self._random}
        self._copies |= substitutes()
        outside = _Forbidden(graph, "prints, or uses files or the system")
        self._copies |= dict.fromkeys(map(id, (sys, os, time, logging, warnings)), outside)
        self._globals: dict[int, dict[str, Any]] = {}
        self._variables: list[Any] = []
        self._data: list[tuple[Any, Any]] = []
        self._builtins = vars(builtins) | BUILT_INS | {"print": outside, "open": outside}
        self._builtins["__import__"] = lambda *args, **options: self(__import__(*args, **options))

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._copies:
            self._copies[id(value)] = self._copy(value)
        return self._copies[id(value)]

    def state(self) -> list[Any]:
        """All that the copy's variables hold."""
        return [own for holder in self._variables for own in gc.get_referents(holder)]

    def has_changed_data(self) -> bool:
        return not all(
            a.equals(b) if arrays.is_pandas(a) else _bytes(a) == _bytes(b) for a, b in self._data
        )

    def _copy(self, value: Any) -> Any:
        if isinstance(
            getattr(value, "__self__", value) if isroutine(value) else value, _GENERATORS
        ):
            return self._random
        if isinstance(value, logging.Logger):
            return self(logging)
        if isinstance(value, Iterator):
            return _Forbidden(self._graph, _STATE)
        if isinstance(value, _CONTAINERS):
            return self._container(value)
        if isinstance(value, _BUFFERS) or arrays.is_pandas(value):
            return self._table(value)
        if isinstance(value, ModuleType) and _is_a_librarys(value):
            return _Library(value, self._of_a_library)
        if type(value) is ModuleType:
            vars(module := ModuleType(value.__name__)).update(vars(value))
            self._variables.append(vars(module))
            return module
        if isinstance(value, partial):
            keywords = {name: self(own) for name, own in value.keywords.items()}
            return partial(self(value.func), *map(self, value.args), **keywords)
        if isinstance(value, MethodType):
            return MethodType(self(value.__func__), self(value.__self__))
        if isinstance(value, FunctionType):
            return value if _is_a_librarys(value) else self._function(value)
        kind = value if isinstance(value, type) else type(value)
        if _is_a_librarys(kind) and type(value) is not SimpleNamespace:
            return value
        self._variables += gc.get_referents(vars(kind))  # a class is not copied, only watched
        # A copy of what has a finaliser would close what the original still needs.
        if value is kind or hasattr(kind, "__del__") or not hasattr(value, "__dict__"):
            self._variables.append(value)
            return value
        twin = self._copies[id(value)] = copy.copy(value)
        if twin is not value:
            held = _shared(type(value)) | vars(value)
            vars(twin).update({name: self(own) for name, own in held.items()})
            self._variables.append(vars(twin))
        return twin

    def _of_a_library(self, value: Any) -> Any:
        return self(value) if isinstance(value, ModuleType) else self._copies.get(id(value), value)

    def _table(self, value: Any) -> Any:
        """A large one holds data and no state, so it is only kept from being changed."""
        twin = value
        if np.size(value) <= _MOST_COPIED:
            self._data.append((twin := copy.copy(value), value))
        elif isinstance(value, np.ndarray):
            (twin := value.view()).flags.writeable = False
        elif arrays.is_pandas(value):
            twin = value.copy(deep=False)
        return twin.view(Outside) if type(twin) is np.ndarray else twin

    def _container(self, value: Any) -> Any:
        twin = self._copies[id(value)] = copy.copy(value)
        if len(value) <= _MOST_ITEMS and not isinstance(value, set):  # a longer one holds data
            for key, own in value.items() if isinstance(value, dict) else enumerate(value):
                twin[key] = self(own)
        self._variables.append(twin)
        return twin

    def _function(self, function: FunctionType) -> FunctionType:
        given = function.__globals__
        if id(given) not in self._globals:
            self._globals[id(given)] = given | {"__builtins__": self._builtins}
            self._variables.append(self._globals[id(given)])
        own, closure = self._globals[id(given)], function.__closure__ or ()
        cells = tuple(CellType() for _ in closure)
        self._variables += cells
        twin = self._copies[id(function)] = FunctionType(function.__code__, own, closure=cells)
        twin.__defaults__ = tuple(map(self, function.__defaults__ or ()))
        twin.__kwdefaults__ = {k: self(v) for k, v in (function.__kwdefaults__ or {}).items()}
        vars(twin).update({name: self(own) for name, own in vars(function).items()})
        self._variables.append(vars(twin))
        for cell, original in zip(cells, closure, strict=True):
            if original != CellType():  # an empty one stays so
                cell.cell_contents = self(original.cell_contents)
        names = _names(function.__code__)
        own.update({name: self(given[name]) for name in names & given.keys()})
        enclosed = [cell.cell_contents for cell in closure if cell != CellType()]
        for value in enclosed + [given[name] for name in names & given.keys()]:
            if type(value) is ModuleType and not _is_a_librarys(value):
                held = vars(value)
                vars(self(value)).update({name: self(held[name]) for name in names & held.keys()})
            elif isinstance(value, type) and names & _shared(value).keys():
                self._graph.stop("uses a list or dictionary that belongs to a class")
        return twin


def _shared(kind: type) -> dict[str, Any]:
    """The containers that all instances of a class have in common."""
    held = vars(kind).items()
    return {k: v for k, v in held if isinstance(v, _CONTAINERS + _BUFFERS) and k[:2] != "__"}


def _bytes(buffer: Any) -> bytes:
    return np.asarray(buffer).tobytes()


def _is_a_librarys(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    package = str(module).partition(".")[0]
    return package in sys.stdlib_module_names or package in _LIBRARIES


def _names(code: CodeType) -> set[str]:
    inner = (_names(own) for own in code.co_consts if isinstance(own, CodeType))
    return set(code.co_names).union(*inner)


class _Forbidden:
    def __init__(self, graph: Graph, reason: str) -> None:
        self._graph, self._reason = graph, reason

    def __call__(self, *args: Any, **options: Any) -> NoReturn:
        self._graph.stop(self._reason)

    __getattr__ = __next__ = __iter__ = __call__


class _Library:
    """A module whose functions may have substitutes."""

    def __init__(self, module: ModuleType, replaced: Callable[[Any], Any]) -> None:
        self.__module, self.__replaced = module, replaced

    def __getattr__(self, name: str) -> Any:
        return self.__replaced(getattr(self.__module, name))


_LIBRARIES: Sequence[str] = ("numpy", "pandas", "scipy", "sklearn", "statsmodels", "bootjack")
