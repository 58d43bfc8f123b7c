"""Statistics written as text, such as "sum(clicks) / sum(views)". Nothing in the text is run.

It is parsed, checked against the names in the tables here, and turned into a function of stand-ins.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple, NoReturn

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.calls import suggestion, value_of
from bootjack.core.errors import InputError, listing, printable
from bootjack.core.messages import Mention, either
from bootjack.core.resamples import AsValues, Demand, GivenValues, Resamples
from bootjack.core.sample import Sample
from bootjack.statistics.registry import BUILT_INS, BuiltIn, built_in_name
from bootjack.statistics.statistic import (
    Deletions,
    ErrorFormula,
    Estimator,
    Ratio,
    Statistic,
    Wrapper,
    renamed,
)
from bootjack.statistics.tracing import arrays, summaries
from bootjack.statistics.tracing.compiled import Compiled, for_streaming, ratio_in
from bootjack.statistics.tracing.graph import (
    Cell,
    Column,
    Graph,
    Rows,
    Steps,
    Untraceable,
    is_fixed,
)
from bootjack.statistics.tracing.streamed import Derived, Streamed

_LONGEST = 2000
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`""")
_NAMED = re.compile(r"""\s*([^=<>!(`'"]*[^=<>!(`'"\s])\s*=(?!=)\s*(.*)""", re.DOTALL)


def _count(x: Any) -> Any:
    """The rows where a condition holds, or else all the rows of a column."""
    is_condition = is_fixed(cell := x._cells[0]) and x._graph.values(cell).dtype == bool
    own = np.sum(x)._cells if is_condition else summaries.size_of(x._graph, x._rows)
    return arrays.stand_in(x._graph, own)


_SUMMARIES: dict[str, tuple[int, Callable[..., Any]]] = {
    "sum": (1, np.sum),
    "mean": (1, np.mean),
    "count": (1, _count),
    **dict.fromkeys(["variance", "var"], (1, partial(np.var, ddof=1))),
    **dict.fromkeys(["sd", "std"], (1, partial(np.std, ddof=1))),
    "median": (1, np.median),
    "quantile": (2, np.quantile),
    "min": (1, np.min),
    "max": (1, np.max),
    **dict.fromkeys(["covariance", "cov"], (2, lambda x, y: np.cov(x, y)[0, 1])),
    **dict.fromkeys(["correlation", "corr"], (2, lambda x, y: np.corrcoef(x, y)[0, 1])),
}
_OF_VALUES: dict[str, tuple[int, Callable[..., Any]]] = {
    **{
        name: (1, getattr(np, name))
        for name in ("abs", "sqrt", "exp", "log", "log2", "log10", "log1p")
    },
    "minimum": (2, np.minimum),
    "maximum": (2, np.maximum),
    "clip": (3, np.clip),
    "where": (3, np.where),
}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.USub: np.negative, ast.UAdd: partial(np.add, 0.0)},
}
_LOGIC: dict[type, Callable[..., Any]] = {
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal},
    **{ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **dict.fromkeys([ast.And, ast.BitAnd], np.logical_and),
    **dict.fromkeys([ast.Or, ast.BitOr], np.logical_or),
    **dict.fromkeys([ast.Not, ast.Invert], np.logical_not),
}


class _Part(NamedTuple):
    value: Callable[[Mapping[str, Any]], Any]
    """From a stand-in for each column."""
    by_row: bool


def _applied(function: Callable[..., Any], parts: Sequence[_Part]) -> _Part:
    def value(columns: Mapping[str, Any]) -> Any:
        return function(*(part.value(columns) for part in parts))

    return _Part(value, any(part.by_row for part in parts))


def _in_floats(function: Callable[..., Any], *values: Any) -> Any:
    """Whole numbers would overflow, and flags would not add up."""
    is_column = (isinstance(v, arrays.Array) and is_fixed(v._cells[0]) for v in values)
    return function(*(v.astype(float) if c else v for v, c in zip(values, is_column, strict=True)))


def _built_in(name: str) -> BuiltIn | None:
    return BUILT_INS.get(built_in_name(name))


def _plain(text: str) -> str:
    """A name in backticks becomes a plain one of the same length."""
    return _QUOTED.sub(lambda m: "_" * len(m[0]) if m[0][0] == "`" else m[0], text)


def _tree(text: str) -> ast.expr:
    return ast.parse(_plain(text), mode="eval").body


class _Parsed:
    def __init__(self, text: str) -> None:
        self._text = text
        self.columns: list[Mention] = []
        self.labels: list[str] = []
        """The columns that may hold text."""
        self.built_in: Statistic | None = None
        """Given if the whole is a call of one, and then the parts are its columns."""
        if len(text) > _LONGEST:
            raise InputError(f"An expression has at most {_LONGEST:,} characters. Use a function.")
        try:
            root = _tree(text)
            self.parts = self._call_of_built_in(root) or [self._part(root)]
        except SyntaxError as error:
            start = min((error.offset or len(text)) - 1, len(text) - 1)
            self._point(
                start,
                start + 1,
                "This cannot be read. Check the brackets, and put a name with spaces or signs in "
                "backticks, as in mean(`page views`).",
            )
        except (RecursionError, MemoryError):
            raise InputError("The expression is nested too deeply. Use a function.") from None
        if not self.built_in and (self.parts[0].by_row or not self.columns):
            self._refuse(root, "This is no summary of a column. Put each in one, as in mean(x).")

    def _span(self, node: Any) -> tuple[int, int]:
        line = _plain(self._text).encode()
        return len(line[: node.col_offset].decode()), len(line[: node.end_col_offset].decode())

    def _refuse(self, node: ast.AST, message: str) -> NoReturn:
        self._point(*self._span(node), message)

    def _point(self, start: int, stop: int, message: str) -> NoReturn:
        raise InputError(message + self._pointer(start, stop)) from None

    def _pointer(self, start: int, stop: int) -> str:
        before, own = (len(printable(t)) for t in (self._text[:start], self._text[start:stop]))
        marked = f"\n    {printable(self._text)}\n    {' ' * before}{'^' * max(own, 1)}"
        # An error in the shell is one line.
        said = f" See {self._text[start:stop]!r}, at character {start + 1} of {self._text!r}."
        return either(python=marked, shell=said)

    def _name(self, node: ast.Name) -> Mention:
        name = Mention(self._text[slice(*self._span(node))].strip("`"))
        name.pointer = self._pointer(*self._span(node))
        return name

    def _call_of_built_in(self, root: ast.expr) -> list[_Part]:
        if not (isinstance(root, ast.Call) and isinstance(root.func, ast.Name)):
            return []
        if (name := root.func.id.lower()) in _SUMMARIES or not (entry := _built_in(name)):
            return []
        given = [a for a in root.args if _reads_a_column(a)]
        parts = [self._part(a, k < entry.columns.classes) for k, a in enumerate(given)]
        try:
            values = map(ast.literal_eval, root.args[len(given) :])
            options = {str(k.arg): value_of(k.value) for k in root.keywords}
            self.built_in = entry.make(*values, **options)
        except InputError:
            raise
        except (ValueError, TypeError):
            self._refuse(root, f"{name} takes its columns first, and then its options as values.")
        if not all(part.by_row for part in parts):
            self._refuse(root, f"{name} takes columns, and not summaries of them.")
        return parts

    def _part(self, node: ast.expr, may_be_text: bool = False) -> _Part:
        match node:
            case ast.Name():
                name = self._name(node)
                self.columns += [name] * (name not in self.columns)
                self.labels += [name] * may_be_text
                return _Part(operator.itemgetter(name), True)
            case ast.Constant(value=str(label)) if may_be_text:
                return _Part(lambda columns: label, False)
            case ast.Constant(value=int(number) | float(number)) if abs(number) < 1e308:
                return _Part(lambda columns: np.float64(number), False)
            case ast.BinOp(op=ast.BitXor()):
                self._refuse(node, "Write a power with **.")
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC | _LOGIC:
                return self._operation(op, [left, right])
            case ast.UnaryOp(op, operand):
                return self._operation(op, [operand])
            case ast.BoolOp(op, values):
                both = _LOGIC[type(op)]
                return reduce(lambda *two: _applied(both, two), map(self._part, values))
            case ast.Compare(left, ops, others) if all(type(op) in _LOGIC for op in ops):
                pairs = zip([left, *others], others, strict=False)
                each = map(self._operation, ops, pairs)
                return reduce(lambda *two: _applied(np.logical_and, two), each)
            case ast.Subscript(column, condition):
                parts = [self._part(column), self._part(condition)]
                if not all(part.by_row for part in parts):
                    self._refuse(node, "Brackets take a condition on the rows, as in x[y > 0].")
                return _applied(lambda x, holds: x[holds.astype(bool)], parts)
            case ast.Call(func=ast.Name()):
                return self._call(node)
        return self._refuse(
            node,
            "An expression cannot hold this. It is made of columns, numbers, arithmetic, "
            "comparisons and summaries. A column's name takes backticks, not quotes.",
        )

    def _operation(self, op: ast.AST, operands: Sequence[ast.expr]) -> _Part:
        has_text = isinstance(op, ast.Eq | ast.NotEq) and any(
            isinstance(a, ast.Constant) and isinstance(a.value, str) for a in operands
        )
        parts = [self._part(operand, has_text) for operand in operands]
        return _applied(_LOGIC.get(type(op)) or partial(_in_floats, _ARITHMETIC[type(op)]), parts)

    def _call(self, node: Any) -> _Part:
        name, known = node.func.id.lower(), _SUMMARIES | _OF_VALUES
        if name not in known:
            if _built_in(name):
                self._refuse(node.func, f"{name} can only stand alone, as the whole expression.")
            hint = suggestion(name, [*known, *BUILT_INS])
            self._refuse(node.func, f"There is no {name!r}. {hint}Use {', '.join(known)}.")
        count, function = known[name]
        if node.keywords or len(node.args) != count:
            self._refuse(node, f"{name} takes {count} argument{'s' * (count > 1)}, without names.")
        parts = list(map(self._part, node.args))
        if name in _OF_VALUES:
            return _applied(partial(_in_floats, function), parts)
        if name == "quantile" and not 0 <= _number(node.args[1]) <= 1:
            self._refuse(node.args[1], "This must be a number from 0 to 1. For 95%, write 0.95.")
        for argument, part in zip(node.args[: 1 + (name != "quantile")], parts, strict=False):
            if not part.by_row:
                self._refuse(argument, f"{name} takes a column, and this is one number.")
        return _applied(function, parts)._replace(by_row=False)


def _number(node: ast.expr) -> float:
    value = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, int | float) else np.nan


def _reads_a_column(node: ast.AST) -> bool:
    return any(isinstance(own, ast.Name) for own in ast.walk(node))


_parsed = lru_cache(256)(_Parsed)


def split_name(text: str) -> tuple[str | None, str]:
    """As in "ctr=sum(clicks)/sum(views)"."""
    named = _NAMED.fullmatch(text)
    return (named[1], named[2]) if named else (None, text)


def is_expression(text: str) -> bool:
    """Whether it names a column. A word in "precision(yes)" is an option, and no column."""
    try:
        root = _tree(" ".join(text.split()))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return "`" in text or bool(re.search(r"\(\s*[^\W\d][^=]*$|\)\s*[-+*/]", text))
    if not (isinstance(root, ast.Call) and isinstance(root.func, ast.Name)):
        return any(isinstance(node, ast.Call) for node in ast.walk(root))
    name, columns = root.func.id.lower(), [a for a in root.args if _reads_a_column(a)]
    if name in _SUMMARIES or name in _OF_VALUES or not (entry := _built_in(name)):
        return bool(columns)
    return len(columns) >= entry.columns.count and columns[0] is root.args[0]


@dataclass(frozen=True)
class Expression(Statistic):
    text: str
    name: str

    @staticmethod
    def of(text: str) -> "Expression":
        text = re.sub(r"[\r\n\t\f]", " ", text).strip()
        built_in = _parsed(text).built_in
        return _BuiltInCall(text, text, built_in) if built_in else Expression(text, text)

    def __repr__(self) -> str:
        return self.text

    @property
    def columns(self) -> Sequence[str]:
        return _parsed(self.text).columns

    @property
    def labels(self) -> Sequence[str]:
        return _parsed(self.text).labels

    def class_columns(self, names: Sequence[Any]) -> Iterable[int]:
        return (k for k, name in enumerate(names) if name in self.labels)

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        if len(samples) > 1:
            raise InputError(
                "An expression reads the columns of one table. For independent samples, use "
                "`compare` or a function."
            )
        try:
            return self._bound(samples[0])
        except Untraceable as stop:
            raise InputError(
                f"The expression {self.text!r} {stop}. Check it against the data, or write the "
                "statistic as a function."
            ) from None

    def _bound(self, sample: Sample) -> list[Estimator]:
        graph, (cell,) = self._traced(sample)
        return [Compiled(graph, {self.name: cell}, lambda term: term)]

    def streamed(self, sketch: Sample) -> Streamed:
        graph, (cell,) = self._traced(sketch, has_all_rows=False)
        return for_streaming(graph, {self.name: cell}, lambda term: term)

    def as_ratios(self, sample: Sample) -> list[Ratio]:
        try:
            graph, (cell,) = self._traced(sample)
            return ratio_in(graph, cell)
        except Untraceable:
            return []

    def _traced(self, sample: Sample, has_all_rows: bool = True) -> tuple[Graph, list[Cell]]:
        parsed, graph = _parsed(self.text), Graph([sample], False, has_all_rows)
        columns: dict[str, Any] = {}
        for name in parsed.columns:
            index = _place(name, sample.names)
            if name not in parsed.labels:
                sample.column(index)  # it refuses text, and numbers that floats would blur
            columns[name] = arrays.vector(graph, graph.leaf(Column(0, index)), Rows(0))
        try:
            with np.errstate(all="ignore"):
                values = [part.value(columns) for part in parsed.parts]
                cells = [value._cells.item() for value in values]
                if parsed.built_in and not all(
                    is_fixed(cell) and value._rows == Rows(0) and graph.values(cell).size
                    for cell, value in zip(cells, values, strict=True)
                ):
                    graph.stop("gives a built-in something other than whole columns")
        except TypeError:
            graph.stop("compares or computes with text as if it were numbers")
        return graph, cells


@dataclass(frozen=True, repr=False)
class _BuiltInCall(Wrapper, Expression):
    """Such as "auc(truth, a + b)", whose arguments are the built-in's columns."""

    def _columns(self, sample: Sample, has_all_rows: bool = True) -> Derived:
        return Derived(Steps(self._traced(sample, has_all_rows)[1]))

    def views(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        for sample in samples:
            with suppress(Untraceable):
                yield self._columns(sample)(sample)

    def natural_strata(self, sample: Sample) -> Flags | None:
        return None if sample.numbers[-1] is None else super().natural_strata(sample)

    def _bound(self, sample: Sample) -> list[Estimator]:
        view = (columns := self._columns(sample))(sample)
        each = self.statistic.bind([view])
        return self._named([_OnColumns(own, view, columns.steps) for own in each])

    def streamed(self, sketch: Sample) -> Streamed:
        return Streamed(self.statistic, self._columns(sketch, has_all_rows=False), self._named)

    def _named(self, estimators: Sequence[Estimator]) -> list[Estimator]:
        for own in estimators:
            own.terms = tuple(replace(term, follows_data=False) for term in own.terms)
        return renamed(estimators, self.name)


def _place(name: Mention, names: Sequence[str]) -> int:
    """A file's columns are found whatever their case. One without a name is called x."""
    for known, own in (names, name), ([n.casefold() for n in names], name.casefold()):
        if own in known:
            return list(known).index(own)
    if (name, *names) == ("x", "data"):
        return 0
    raise InputError(
        f"The expression reads a column {name!r}, and the data have only {listing(names)}. "
        f"{suggestion(name, names)}Correct the name, or add it to the columns." + name.pointer
    )


class _OnColumns(Estimator):
    """A built-in that reads its own columns of the shared resamples."""

    def __init__(self, estimator: Estimator, view: Sample, steps: Steps) -> None:
        self._estimator, self._view, self._steps = estimator, view, steps
        self.terms = estimator.terms
        self.estimate, self.cost, own = estimator.estimate, estimator.cost, estimator.demand
        self.demand = Demand(own.rows, units_only=own.units_only, streams=own.streams)

    def _own(self, resamples: Resamples) -> Any:
        if not isinstance(resamples, AsValues):
            return resamples.part(self._view, 0)
        drawn = resamples.values()
        columns = self._steps({leaf: drawn[leaf.op.index] for leaf in self._steps.leaves})
        place = resamples.start, resamples.stop, resamples.size
        return GivenValues(self._view, *place, np.array(columns, np.float64))

    def evaluate(self, *resamples: Resamples) -> Floats:
        return self._estimator.evaluate(self._own(resamples[0]))

    def summed(self, part: int) -> Sequence[object]:
        return self._estimator.summed(part)

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        return self._estimator.jackknife(part, by_unit)

    def error_formula(self) -> ErrorFormula | None:
        formula = self._estimator.error_formula()
        return formula and replace(formula, with_replicates=partial(self._with_errors, formula))

    def _with_errors(self, formula: ErrorFormula, resamples: Resamples) -> tuple[Floats, Floats]:
        return formula.with_replicates(self._own(resamples))
