"""What a function does, as a graph of operations on single numbers.

A node's value varies by row, by resample, or both. One that varies by row alone is worked out once,
on the data. One that varies by both, such as (x - mean) ** 2, is never worked out: its sum is
expanded into sums of products of fixed columns, each times a value of the resample.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from bootjack.core.sample import Sample
from bootjack.statistics.features import Product, central
from bootjack.statistics.tracing.operations import OfMatrix, net, pull

MOST_NODES = 20_000
MOST_SUMS = 500
FEWEST_IN_A_GROUP = 5
_HIGHEST_POWER = 8
_MOST_BRANCHES = 100
BRANCHES = "branches on the data"


class Untraceable(BaseException):
    """Its text ends "The function ...". A user's `except Exception` must not catch it."""


@dataclass(eq=False, slots=True)
class Node:
    number: int
    """Higher than those of its arguments."""
    op: Any
    """A function of the arguments, or for a leaf what it reads."""
    args: tuple[Any, ...]
    by_row: bool
    by_resample: bool


Cell: TypeAlias = Any
"""A node, or a constant."""


class Rows(NamedTuple):
    """Those of one independent sample, or the ones among them where a mask holds."""

    part: int
    mask: Node | None = None


@dataclass(frozen=True)
class Column:
    part: int
    index: int


@dataclass(frozen=True)
class Sum:
    """Of a product of centred variables. The empty product counts the rows."""

    part: int
    product: Product


@dataclass(frozen=True)
class Inflation:
    """As in `Moments`."""

    part: int


@dataclass(frozen=True)
class Quantile:
    cell: Node
    rows: Rows
    p: float


class Known(NamedTuple):
    """A node that is a built-in statistic of some cells."""

    name: str
    cells: tuple[Cell, ...]
    rows: Rows
    options: tuple[Any, ...] = ()


def is_fixed(cell: Cell) -> bool:
    """Whether it is a column that no resample changes."""
    return isinstance(cell, Node) and cell.by_row and not cell.by_resample


Polynomial: TypeAlias = dict[Product, Cell]


class Graph:
    """Equal operations give the same node, so that no sum is computed twice."""

    def __init__(self, samples: Sequence[Sample], is_function: bool, has_all_rows: bool) -> None:
        self.samples, self.is_function, self.has_all_rows = samples, is_function, has_all_rows
        self.variables: list[dict[tuple[Node, Node | None], tuple[int, Node, float]]] = [
            {} for _ in samples
        ]
        """For each cell and mask that is summed: its number, its values and its centre."""
        self.known: dict[Cell, Known] = {}
        self.guards: list[Cell] = []
        """Where one fails, only a call of the function gives its value."""
        self.inspected: dict[tuple[Node, ...], bool] = {}
        """Fixed columns whose values were looked at, and whether together they form groups."""
        self.group_sizes: list[Cell] = []
        """Of the groups that it forms, if their rows are not all known."""
        self.branches = 0
        self.is_strict = False
        """Whether a value that is not finite may raise or be replaced, and so needs a call."""
        self.stopped = ""
        self._nodes: dict[Hashable, Node] = {}
        self._integers: set[Node] = set()
        self._expanded: dict[tuple[Node, Rows], Polynomial] = {}
        self._columns: dict[Node, Any] = {}

    def stop(self, reason: str) -> NoReturn:
        """It is remembered, in case the function catches everything."""
        self.stopped = self.stopped or reason
        raise Untraceable(self.stopped)

    def leaf(self, reads: Hashable) -> Node:
        is_column = isinstance(reads, Column)
        return self._node(reads, reads, (), is_column, not is_column)

    def _node(self, key: Hashable, *fields: Any) -> Node:
        if key not in self._nodes:
            if len(self._nodes) == MOST_NODES:
                self.stop(f"takes more than {MOST_NODES:,} steps")
            self._nodes[key] = Node(len(self._nodes), *fields)
        return self._nodes[key]

    def apply(self, op: Callable[..., Any], *args: Cell) -> Cell:
        if not (nodes := [a for a in args if isinstance(a, Node)]):
            return op(*args)
        if op in _COMPARISONS and args[0] is args[1] and args[0] in self._integers:
            return op(0, 0)  # as when two lengths are checked
        if op in (np.add, np.multiply) and len(nodes) == 2 and args[0].number > args[1].number:
            args = args[::-1]
        key: Any = (op, *[a if isinstance(a, Node) else (type(a), a) for a in args])
        if key in self._nodes:
            return self._nodes[key]
        by_row = any(a.by_row for a in nodes)
        node = self._node(key, op, args, by_row, any(a.by_resample for a in nodes))
        if not by_row and self.is_function:
            self._guard_against_rounding(node)
        return node

    def _guard_against_rounding(self, node: Node) -> None:
        """The graph rounds otherwise than the function, and its integers do not overflow."""
        if node.op in _LEAPS_AT_ZERO:
            for difference in _differences(node.args[_LEAPS_AT_ZERO[node.op]]):
                self.guards.append(self.apply(_are_apart, *difference.args))
        if node.op in _COMPARISONS:
            self.guards.append(self.apply(_are_apart, *node.args))
        elif node.op in _STEPS:
            self.stop("rounds a summary of the rows")
        elif node.op in (np.add, np.subtract, np.negative) and all(map(_is_a_test, node.args)):
            self.stop("does arithmetic on comparisons, which Python and NumPy do differently")
        elif node.op in _OF_INTEGERS and all(map(self.is_integer, node.args)):
            self.integer(node)

    def integer(self, node: Node) -> None:
        self._integers.add(node)
        if self.is_function and node.op in (np.multiply, np.power, np.square):
            self.guards.append(self.apply(_fits_an_integer, node))

    def is_integer(self, cell: Cell) -> bool:
        return cell in self._integers or isinstance(cell, int | np.integer)

    def is_flag(self, cell: Cell) -> bool:
        steps = Steps([cell])
        (value,) = steps(dict.fromkeys(steps.leaves, np.ones(1)))
        return bool(np.asarray(value).dtype == bool)

    def branch(self, cell: Cell) -> bool:
        """The way that the data take. A resample that takes the other one needs a call."""
        if not isinstance(cell, Node):
            return bool(cell)
        self.branches, self.is_strict = self.branches + 1, True
        is_weighted = any(sample.design.weights is not None for sample in self.samples)
        if is_weighted or not self.has_all_rows or self.branches > _MOST_BRANCHES:
            self.stop(BRANCHES)
        holds = cell if self.is_flag(cell) else self.apply(np.not_equal, cell, 0)
        steps = Steps([holds])
        is_taken = bool(steps({leaf: self._on_data(leaf.op) for leaf in steps.leaves})[0])
        self.guards.append(holds if is_taken else self.apply(np.logical_not, holds))
        return is_taken

    def _on_data(self, leaf: Sum | Quantile) -> Any:
        if isinstance(leaf, Quantile):
            values = self.numbers(leaf.cell, leaf.rows)
            return np.quantile(values, leaf.p) if values.size else np.float64(np.nan)
        variables = list(self.variables[leaf.part].values())
        factors = (self.values(variables[k][1]) - variables[k][2] for k in leaf.product)
        return reduce(np.multiply, factors, np.ones(self.samples[leaf.part].n)).sum()

    def close(self, cells: Sequence[Cell]) -> None:
        """Adds the guards that depend on which steps are used."""
        steps = Steps([*cells, *self.guards])
        if self.is_strict and (risky := [a for a in steps.nodes if _may_not_be_finite(a)]):
            self.guards.append(self.apply(_are_finite, *risky))
        sums = [leaf.op for leaf in steps.leaves if isinstance(leaf.op, Sum)]
        only_counted = {own.part for own in sums} - {own.part for own in sums if own.product}
        for own in (leaf.op for leaf in steps.leaves if isinstance(leaf.op, Quantile)):
            if own.rows.part in only_counted:  # rows are counted only while something is summed
                self.guards.append(self.apply(_are_finite, self.total(own.cell, own.rows)))

    def times(self, a: Cell, b: Cell) -> Cell:
        for one, other in (a, b), (b, a):
            if not isinstance(one, Node) and one == 1:
                return other
        return self.apply(np.multiply, a, b)

    def values(self, cell: Node) -> Any:
        """Of a fixed column, in every row of its sample."""
        self.inspected.setdefault((cell,), False)
        steps = Steps([cell], self._columns)
        for column in (leaf.op for leaf in steps.leaves if isinstance(leaf.op, Column)):
            if self.is_function and column.index in self.samples[column.part].design.id_columns:
                self.stop("reads the clusters' ids, which are new in each resample")
        known = {
            leaf: self.samples[leaf.op.part].labels(leaf.op.index)
            for leaf in steps.leaves
            if leaf not in self._columns
        }
        (values,) = steps(self._columns | known)
        if len(values) * len(self._columns) < 1 << 22:
            self._columns[cell] = values
        return values

    def within(self, rows: Rows, mask: Cell) -> Rows:
        if not is_fixed(mask):
            self.stop("chooses rows by a summary of them")
        if self.values(mask).dtype != bool:
            self.stop("reads rows by their position")
        both = mask if rows.mask is None else self.apply(np.logical_and, rows.mask, mask)
        return Rows(rows.part, both)

    def present(self, cells: Iterable[Cell], rows: Rows) -> Rows:
        """Without the rows that pandas skips."""
        for cell in filter(is_fixed, cells):
            if ((values := self.values(cell)) != values).any():
                rows = self.within(rows, self.apply(np.equal, cell, cell))
        return rows

    def numbers(self, cell: Node, rows: Rows) -> Any:
        """Those that are about to be summed or sorted."""
        values = self.values(cell)
        if values.dtype.kind not in "biuf":
            self.stop("summarises a column that does not hold numbers")
        if self.is_function and values.dtype.kind == "f" and values.itemsize != 8:
            self.stop("computes with fewer digits than float64 has")
        values = values if rows.mask is None else values[self.values(rows.mask)]
        if not np.isfinite(values).all():
            self.stop("summarises values that are missing or infinite")
        return np.require(values, np.float64, ["C", "W"])

    def count(self, rows: Rows) -> Cell:
        if rows.mask is None:
            return self.leaf(Sum(rows.part, ()))
        return self.total(rows.mask, Rows(rows.part))

    def total(self, cell: Cell, rows: Rows) -> Cell:
        """Under sampling weights that have a mean of 1."""
        parts = [
            self.times(factor, self.leaf(Sum(rows.part, product)) if product else self.count(rows))
            for product, factor in self._expand(cell, rows).items()
            if isinstance(factor, Node) or factor != 0
        ]
        return parts[0] if len(parts) == 1 else self.apply(net, *parts)

    def inflated(self, total: Cell, rows: Rows) -> Cell:
        """A function sums the rows that it is given, and a built-in those that they stand for."""
        weight = self.samples[rows.part].design.mean_weight
        return self.times(total, weight if self.is_function else self.leaf(Inflation(rows.part)))

    def quantile(self, cell: Cell, rows: Rows, p: float) -> Node:
        if not is_fixed(cell):
            self.stop("takes a quantile of values that depend on a summary of the rows")
        self.numbers(cell, rows)
        if self.is_function and (kind := self.values(cell).dtype).kind != "f" and kind != np.int64:
            self.stop(f"takes a quantile of the type {kind}, which may overflow")
        return self.leaf(Quantile(cell, rows, p))

    def _variable(self, cell: Node, rows: Rows) -> Polynomial:
        """It is centred, so that no offset cancels, and is zero outside the mask."""
        variables = self.variables[rows.part]
        if (cell, rows.mask) not in variables:
            values = self.numbers(cell, rows)
            if not values.size:  # as in a sketch of streamed rows
                values = np.nan_to_num(self.values(cell).astype(float), posinf=0.0, neginf=0.0)
            centre = float(central(values))
            masked = cell if rows.mask is None else self.apply(np.where, rows.mask, cell, centre)
            variables[cell, rows.mask] = len(variables), masked, centre
        number, _, centre = variables[cell, rows.mask]
        return {(number,): 1.0, (): centre}

    def _expand(self, cell: Cell, rows: Rows) -> Polynomial:
        if not (isinstance(cell, Node) and cell.by_row):
            return {(): cell if isinstance(cell, Node) else float(cell)}
        if (cell, rows) not in self._expanded:
            expand = self._expand_operation if cell.by_resample else self._variable
            self._expanded[cell, rows] = expand(cell, rows)
        return self._expanded[cell, rows]

    def _expand_operation(self, node: Node, rows: Rows) -> Polynomial:
        op, (a, b) = node.op, (node.args[0], node.args[-1])
        terms: list[tuple[Cell, ...]]
        if op is np.add:
            terms = [(a,), (b,)]
        elif op is np.subtract:
            terms = [(a,), (-1.0, b)]
        elif op is np.negative:
            terms = [(-1.0, a)]
        elif op in (np.multiply, np.square):
            terms = [(a, b)]
        elif op is np.divide and (is_fixed(b) or not (isinstance(b, Node) and b.by_row)):
            terms = [(a, self.apply(np.divide, 1.0, b))]
        elif op is np.power and not isinstance(b, Node) and b in range(1, _HIGHEST_POWER + 1):
            terms = [(a,) * int(b)]
        elif op is np.where and is_fixed(a):
            holds = self.apply(np.not_equal, a, 0)
            terms = [(holds, node.args[1]), (self.apply(np.logical_not, holds), b)]
        else:
            name = getattr(op, "__name__", "a function")
            self.stop(f"applies {name} to each row after a summary of the rows")
        products = (reduce(self._product, [self._expand(f, rows) for f in t]) for t in terms)
        return self._collected(pair for product in products for pair in product.items())

    def _product(self, first: Polynomial, second: Polynomial) -> Polynomial:
        return self._collected(
            (tuple(sorted(p + q)), self.times(a, b))
            for p, a in first.items()
            for q, b in second.items()
        )

    def _collected(self, terms: Iterable[tuple[Product, Cell]]) -> Polynomial:
        sums: Polynomial = {}
        for product, factor in terms:
            sums[product] = self.apply(np.add, sums[product], factor) if product in sums else factor
        if len(sums) > MOST_SUMS:
            self.stop(f"needs more than {MOST_SUMS} sums")
        return sums


class Steps:
    """The operations that lead to some cells, in order."""

    def __init__(self, cells: Sequence[Cell], given: Iterable[Node] = ()) -> None:
        found: set[Node] = set()
        waiting, ends = list(cells), set(given)
        while waiting:
            if isinstance(node := waiting.pop(), Node) and node not in found:
                found.add(node)
                waiting += () if node in ends else node.args
        # They come first, so that pickling never follows a long chain of arguments.
        self.nodes = sorted(found, key=lambda node: node.number)
        self.cells = cells
        self.leaves = [node for node in self.nodes if not node.args or node in ends]
        self._steps = [node for node in self.nodes if node.args and node not in ends]
        last = {a: node for node in self._steps for a in node.args if isinstance(a, Node)}
        self._spent: dict[Node, list[Node]] = defaultdict(list)
        for node in last.keys() - set(cells):
            self._spent[last[node]].append(node)

    def __len__(self) -> int:
        return len(self.nodes)

    def __call__(self, leaves: Mapping[Node, Any]) -> list[Any]:
        values = self._forward(leaves, self._spent)
        return [values[cell] if isinstance(cell, Node) else cell for cell in self.cells]

    @np.errstate(all="ignore")
    def _forward(self, leaves: Mapping[Node, Any], spent: Mapping[Node, Any]) -> dict[Node, Any]:
        values = dict(leaves)
        for node in self._steps:
            values[node] = node.op(*[values[a] if type(a) is Node else a for a in node.args])
            for argument in spent.get(node, ()):
                del values[argument]
        return values

    @np.errstate(all="ignore")
    def slopes(self, leaves: Mapping[Node, Any], count: int) -> Iterable[dict[Node, Any]]:
        """For each of the first cells, its derivative in each leaf, by the chain rule backwards."""
        values, each = self._forward(leaves, {}), []
        for cell in self.cells[:count]:
            slopes: dict[Node, Any] = {cell: 1.0}
            for node in reversed(self._steps):
                if node in slopes:
                    args = [values[a] if type(a) is Node else a for a in node.args]
                    pulled = pull(node.op, slopes.pop(node), values[node], args)
                    for a, slope in zip(node.args, pulled, strict=True):
                        if type(a) is Node and slope is not None:
                            slopes[a] = slopes[a] + slope if a in slopes else slope
            each.append(slopes)
        return each


def _differences(cells: Iterable[Cell]) -> Iterable[Node]:
    """The subtractions whose being 0 makes one of the cells 0."""
    waiting, found = list(cells), {}
    while waiting:
        if isinstance(node := waiting.pop(), Node) and node not in found:
            found[node] = node.op is np.subtract
            waiting += node.args if node.op in _KEEP_ZERO else ()
    return [node for node, is_difference in found.items() if is_difference]


def _is_a_test(cell: Cell) -> bool:
    if isinstance(cell, Node) and cell.op in (np.bitwise_and, np.bitwise_or, np.bitwise_xor):
        return all(map(_is_a_test, cell.args))
    return cell.op in _TESTS if isinstance(cell, Node) else isinstance(cell, bool)


def _are_apart(a: Any, b: Any) -> Any:
    """NaN may stand for a value that only a call can give."""
    return ~(np.isclose(a, b, 1e-9, 0.0) | np.isnan(a) | np.isnan(b))


def _may_not_be_finite(node: Node) -> bool:
    is_safe = node.op in (np.add, np.subtract, np.multiply, net, *_COMPARISONS)
    return not (is_safe or isinstance(node.op, Sum | OfMatrix))


def _are_finite(*values: Any) -> Any:
    return np.isfinite(sum(values))


def _fits_an_integer(a: Any) -> Any:
    return abs(a) < 2.0**63


_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
_TESTS = {*_COMPARISONS, np.isnan, np.isinf, np.isfinite}
_LEAPS_AT_ZERO: dict[Any, slice] = {
    **dict.fromkeys([*_COMPARISONS, np.sign, np.signbit, np.copysign], slice(None)),
    **dict.fromkeys([np.logical_and, np.logical_or, np.logical_not], slice(None)),
    **dict.fromkeys([np.where, np.heaviside], slice(1)),
}
"""In which of its arguments."""
_KEEP_ZERO = {np.multiply, np.divide, np.negative, np.absolute, np.square, np.sqrt}
_STEPS = {np.floor, np.ceil, np.trunc, np.rint, np.round, np.floor_divide, np.remainder, np.fmod}
_OF_INTEGERS = {np.add, np.subtract, np.multiply, np.power, np.square}
