"""A graph as an estimator: its leaves are the sums and quantiles that built-ins read too."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from typing import Any, NoReturn, TypeAlias

import numpy as np

from bootjack.core.arrays import Floats, Weights
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.ordering import rising_order
from bootjack.core.resamples import AsValues, AsWeights, Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.exact import Binomial, OrderStatistics
from bootjack.inference.terms import Term
from bootjack.statistics import moments, quantiles
from bootjack.statistics.deletion import DeletedUnits, Recomputing
from bootjack.statistics.features import frames_of
from bootjack.statistics.order import OrderStatistic
from bootjack.statistics.ranked import LeftOut, Ranked, Reweighted, SortedValues
from bootjack.statistics.registry import BUILT_INS, Columns, is_zero_or_one
from bootjack.statistics.statistic import Deletions, ErrorFormula, Ratio
from bootjack.statistics.sums import KnowsSlopes, Moments, Observed, SumEstimator, SumStatistic
from bootjack.statistics.tracing.graph import (
    MOST_SUMS,
    Cell,
    Column,
    Graph,
    Inflation,
    Known,
    Node,
    Quantile,
    Rows,
    Steps,
    Sum,
    is_fixed,
)
from bootjack.statistics.tracing.streamed import Derived, LacksRows, OfQuantiles, Ordered, Streamed

Leaves: TypeAlias = dict[Node, Any]
"""Their values, which have the resamples along the last axis."""

_SPARE_CELLS = 1 << 25


class Program:
    """The steps from the leaves to the terms. It keeps nothing of the data."""

    def __init__(self, graph: Graph, cells: Sequence[Cell]) -> None:
        self.steps, self.count = Steps([*cells, *graph.guards]), len(cells)
        self.sums = [leaf for leaf in self.steps.leaves if isinstance(leaf.op, Sum | Inflation)]
        self.quantiles = [leaf for leaf in self.steps.leaves if isinstance(leaf.op, Quantile)]
        if not self.steps.leaves:
            graph.stop("does not read the data")
        if len(self.sums) > MOST_SUMS:
            graph.stop(f"needs more than {MOST_SUMS} sums")

    def by_column(self) -> list[list[Node]]:
        """The quantiles, with those of the same values together."""
        alike: dict[Any, list[Node]] = {}
        for leaf in self.quantiles:
            alike.setdefault((leaf.op.cell, leaf.op.rows), []).append(leaf)
        return list(alike.values())

    def values(self, leaves: Leaves) -> Floats:
        """(terms, resamples)."""
        found = self.steps(leaves)
        values = np.empty((self.count, max(np.size(leaves[leaf]) for leaf in self.steps.leaves)))
        for line, own in zip(values, found, strict=False):
            line[:] = np.ravel(own)
        for holds in found[self.count :]:
            np.copyto(values, np.nan, where=np.logical_not(np.ravel(holds)))
        return values


@dataclass(frozen=True)
class _Formula(KnowsSlopes):
    """A program as a formula of one sample's sums. It has no value if it reads more than those."""

    program: Program
    part: int

    def leaves(self, m: Moments) -> Leaves:
        own = (leaf for leaf in self.program.sums if leaf.op.part == self.part)
        return {leaf: np.ravel(self._read(leaf.op, m)) for leaf in own}

    @staticmethod
    def _read(leaf: Sum | Inflation, m: Moments) -> Any:
        if isinstance(leaf, Inflation):
            return np.float64(m.inflation)
        if not leaf.product:
            return np.asarray(m.n, np.float64)
        return m.sums[leaf.product] * math.prod(m.unit[v] for v in leaf.product)

    def _all_leaves(self, m: Moments) -> Leaves:
        return dict.fromkeys(self.program.steps.leaves, np.full(1, np.nan)) | self.leaves(m)

    def __call__(self, m: Moments) -> list[Any]:
        return list(self.program.values(self._all_leaves(m))[:, None])

    def slopes(self, m: Moments) -> list[Floats]:
        each = self.program.steps.slopes(self._all_leaves(m), self.program.count)
        return [self.in_sums(slopes, m) for slopes in each]

    def in_sums(self, slopes: Leaves, m: Moments) -> Floats:
        places = {Sum(self.part, product): k for k, product in enumerate(m.sums)}
        in_sums = np.zeros((len(places), *np.shape(next(iter(m.sums.values())))))
        for leaf in self.program.sums:
            if leaf.op in places and leaf in slopes:
                unit = math.prod(m.unit[v] for v in leaf.op.product)
                in_sums[places[leaf.op]] = slopes[leaf] * unit
        return in_sums


@dataclass(frozen=True)
class Summed(SumStatistic):
    variables: Steps = field(kw_only=True)
    centres: Sequence[float] = field(kw_only=True)

    def variables_of(self, sample: Sample) -> list[Floats]:
        variables = _from_columns(self.variables, sample.labels)
        for index, values in enumerate(variables):
            if not np.isfinite(values).all():
                self.refuse(sample, variables, index)
        return variables

    def derived(self, columns: Sequence[Any]) -> list[Floats]:
        return _from_columns(self.variables, columns.__getitem__)

    def frames(self, variables: Sequence[Floats]) -> list[tuple[float, float] | None]:
        return [
            frames_of([v], centre)[0] for v, centre in zip(variables, self.centres, strict=True)
        ]

    def refuse(self, sample: Sample, variables: Sequence[Floats], index: int) -> NoReturn:
        row = sample.row_name(int(np.isfinite(variables[index]).argmin()))
        raise InputError(
            f"{self!r} sums a value that is infinite or undefined at {row}. Correct or remove "
            "such rows."
        )


def _from_columns(steps: Steps, column: Callable[[int], Any]) -> list[Floats]:
    found = steps({leaf: column(leaf.op.index) for leaf in steps.leaves})
    return [np.require(values, np.float64, ["C", "W"]) for values in found]


def _summed(graph: Graph, program: Program, part: int, terms: Sequence[Term]) -> Summed:
    sample, variables = graph.samples[part], list(graph.variables[part].values())
    width = len(sample.names)
    if len(variables) * sample.n > 2 * width * sample.n + _SPARE_CELLS:
        graph.stop("needs too many columns of its own")
    if not any(isinstance(a.op, Sum) and a.op.part == part and a.op.product for a in program.sums):
        graph.stop("reads nothing but the length of a sample")
    refines = {}
    for term, cell in zip(terms, program.steps.cells, strict=False):
        known = _recognised(graph, cell)
        if known and known.rows == Rows(part):
            numbers = [graph.variables[part][own, None][0] for own in known.cells]
            is_flags = all(graph.values(own).dtype == bool for own in known.cells)
            # A sketch of streamed rows shows the range of each column, and of nothing else.
            is_seen = graph.has_all_rows or all(isinstance(c.op, Column) for c in known.cells)
            if (refine := _built_in(known).refine) and (is_seen or (is_flags and not numbers[1:])):
                refines[term.name] = refine, numbers, is_seen
    return Summed(
        terms,
        _Formula(program, part),
        refine=partial(_refined, refines),
        columns=Columns("", width, classes=width),
        variables=Steps([values for _, values, _ in variables]),
        centres=[centre for _, _, centre in variables],
    )


def _refined(refines: Mapping[str, Any], term: Term, data: Observed) -> Term:
    if term.name not in refines:
        return term
    refine, variables, is_seen = refines[term.name]
    refined: Term = refine(term, data.of(variables)) if is_seen or data.design.is_simple else term
    low, high = max(term.bounds[0], refined.bounds[0]), min(term.bounds[1], refined.bounds[1])
    return replace(refined, bounds=(low, high))


def _recognised(graph: Graph, cell: Cell) -> Known | None:
    """The built-in statistic that a cell is, if it was written in one of the usual ways."""
    if not isinstance(cell, Node):
        return None
    known = graph.known.get(cell)
    a, b = (graph.known.get(own) for own in (*cell.args, None, None)[:2])
    if not known and a and a.name == "variance" and cell.op is np.sqrt:
        known = a._replace(name="sd")
    elif not known and a and a.name in ("sum", "mean") and cell.op is np.divide:
        if a.name == "sum" and cell.args[1] is graph.inflated(graph.count(a.rows), a.rows):
            known = a._replace(name="mean")
        elif b and (b.name, b.rows) == (a.name, a.rows):
            known = Known("ratio", a.cells + b.cells, a.rows)
    if known and all(map(is_fixed, known.cells)) and len(set(known.cells)) == len(known.cells):
        return known if known.rows.mask is None or known.name == "mean" else None
    return None


def ratio_in(graph: Graph, cell: Cell) -> list[Ratio]:
    """As `Statistic.as_ratios`."""
    known = _recognised(graph, cell)
    if not known or known.name not in ("mean", "ratio"):
        return []
    counted = True if known.rows.mask is None else graph.values(known.rows.mask)
    ones = np.ones(graph.samples[0].n)
    top, bottom, *_ = (np.where(counted, v, 0.0) for v in (*map(graph.values, known.cells), ones))
    return [(top, bottom)]


def _built_in(known: Known) -> Any:
    return BUILT_INS[known.name].make(*known.options)


def _term(graph: Graph, name: str, cell: Cell) -> Term:
    """That of the built-in which it is. Of any other, nothing is known."""
    own: Term
    if isinstance(cell, Node) and isinstance(leaf := cell.op, Quantile):
        own, cells = _quantile(leaf).terms[0], (leaf.cell,)
    elif known := _recognised(graph, cell):
        own, cells = _as_a_share(graph, known) or _built_in(known).terms[0], known.cells
    else:
        return Term(name, knows_range=False, follows_data=False, may_leap=True)
    return replace(own, name=name, follows_data=all(isinstance(c.op, Column) for c in cells))


def _quantile(leaf: Quantile) -> Any:
    return quantiles.quantile(leaf.p)


def _as_a_share(graph: Graph, known: Known) -> Term | None:
    """Given the rows in its denominator, the numerator is binomial, as it is for a recall."""
    values, mask = [graph.values(cell) for cell in known.cells], known.rows.mask
    sample = graph.samples[known.rows.part]
    if known.name == "ratio" and all(own.dtype == bool for own in values):
        hits, trials = values
    elif known.name == "mean" and mask is not None:
        hits, trials = np.where(graph.values(mask), values[0], 0), graph.values(mask)
    else:
        return None
    is_share = is_zero_or_one(hits).all() and (hits <= trials).all()
    if not (is_share and graph.has_all_rows and sample.shows_its_range):
        return None
    copies = sample.design.row_weights(sample.n)
    limit = Binomial(int(copies[hits == 1].sum()), int(copies[trials].sum()))
    term = moments.mean().terms[0]  # type: ignore[attr-defined]
    limits = {"binomial": limit} if sample.design.is_simple else {}
    return replace(term, bounds=(0.0, 1.0), limits=limits)  # type: ignore[no-any-return]


Declare: TypeAlias = Callable[[Term], Term]


def for_streaming(graph: Graph, cells: Mapping[str, Cell], declare: Declare) -> Streamed:
    program = Program(graph, list(cells.values()))
    terms = [declare(_term(graph, name, cell)) for name, cell in cells.items()]
    sums = _summed(graph, program, 0, terms) if program.sums else None
    columns, reads = dict[Node, Ordered](), {}
    for alike in program.by_column():
        cell, (_, mask) = alike[0].op.cell, alike[0].op.rows
        column = Ordered.among(Derived(Steps([cell, *filter(None, [mask])])), 0, bool(mask))
        columns |= dict.fromkeys(alike, column)
        reads[column] = [leaf.op.p for leaf in alike]
    exact = {k: (columns[c], c.op.p) for k, c in enumerate(cells.values()) if c in columns}
    mixed = OfQuantiles(terms, reads, partial(_of_streamed, program, columns), exact, sums)
    watched = [Derived(Steps(own), are_keys) for own, are_keys in graph.inspected.items()]
    sizes = graph.group_sizes
    return Streamed(
        sums if sums and not reads else mixed,
        watched=[own for own in watched if own.are_keys or own.source(0) is None],
        width=len({leaf for own in watched for leaf in own.steps.leaves}),
        is_guarded=bool(graph.guards),
        group_sizes=partial(_of_sums, program, Steps(sizes)) if sizes else None,
    )


def _of_sums(program: Program, steps: Steps, m: Moments) -> list[Any]:
    return steps(_Formula(program, 0).leaves(m))


@np.errstate(all="ignore")
def _of_streamed(
    program: Program,
    columns: Mapping[Node, Ordered],
    m: Moments | None,
    ranked: Mapping[Ordered, Ranked],
) -> Floats:
    leaves = {a: quantiles.quantile_of(ranked[own], a.op.p) for a, own in columns.items()}
    return program.values(leaves | (_Formula(program, 0).leaves(m) if m else {}))


@np.errstate(all="ignore")
def _read_quantiles(leaves: Sequence[Node], x: Ranked) -> Leaves:
    return {leaf: quantiles.quantile_of(x, leaf.op.p) for leaf in leaves}


@dataclass(eq=False)
class Weighted(AsWeights):
    """Resamples or deletions that are given as the weight of each unit."""

    units: Weights

    @classmethod
    def of(cls, sample: Sample, units: Weights) -> "Weighted":
        return cls(sample, 0, len(units), units.sum(axis=1, dtype=np.float64), units)

    @property
    def inflation(self) -> float:
        return 1.0

    def unit_weights(self) -> Weights:
        return self.units

    def weights(self, sorted_by: int | None = None) -> Weights:
        units = self.sample.units_in_order(sorted_by)
        weights = self.units if units is None else self.units.take(units, axis=1)
        if self.sample.design.weights is None:
            return weights
        scaled: Weights = weights * self.sample.weights_in_order(sorted_by)
        return scaled

    def row_counts(self) -> Any:
        return (self.units * self.sample.design.unit_sizes).sum(axis=1)


class _Sorted:
    """The quantiles that are read of one column, or of the rows of it that a mask chooses."""

    def __init__(self, graph: Graph, leaves: Sequence[Node]) -> None:
        cell, (self.part, mask) = leaves[0].op.cell, leaves[0].op.rows
        self._leaves, self._sample = leaves, graph.samples[self.part]
        self._steps, self._is_masked = Steps([cell, *filter(None, [mask])]), mask is not None
        self._column = cell.op.index if isinstance(cell.op, Column) and not mask else None
        if self._column is None:
            order = rising_order(values := graph.numbers(cell, leaves[0].op.rows))
            self._rows = order if mask is None else np.flatnonzero(graph.values(mask))[order]
            self._values = values[order]
        else:
            self._rows = self._sample.order(self._column)
            self._values = self._sample.sorted(self._column)
        if not self._values.size:
            raise LacksRows("takes a quantile of no rows")
        design, self.demand = self._sample.design, Demand()
        if design.is_plain and self._column is not None:
            ps = frozenset(leaf.op.p for leaf in leaves)
            self.demand = Demand(sorted_by=self._column, quantiles=ps)
        given = design.given_weights
        self._cumulative = None if given is None else np.cumsum(given[self._rows])
        self._whole: Ranked = SortedValues(self._values[None])
        if given is not None:
            n = self._sample.observations
            self._whole = self._among(given[None], n)
        self.estimate = _read_quantiles(leaves, self._whole)

    def _among(self, weights: Weights, rows: Any) -> Ranked:
        own = weights.take(self._rows, axis=1)
        if self._is_masked:
            total = own.sum(axis=1, dtype=np.float64)
            rows = np.maximum(np.rint(total), total > 0)
        return SortedValues(self._values[None], own, rows)

    def read(self, resamples: Resamples) -> Leaves:
        if isinstance(resamples, AsValues):
            return self._of_values(resamples.values())
        if self._column is None:
            ranked = self._among(resamples.weights(), resamples.row_counts())
            return _read_quantiles(self._leaves, ranked)
        return _read_quantiles(self._leaves, Reweighted(self._values, resamples, self._column))

    def _of_values(self, columns: Floats) -> Leaves:
        values, *mask = _from_columns(self._steps, columns.__getitem__)
        ranked = SortedValues(
            values := np.sort(np.where(mask[0], values, np.inf) if mask else values)
        )
        if mask:
            n = mask[0].sum(axis=1)
            ranked = SortedValues(values, (np.arange(values.shape[1]) < n[:, None]).view("u1"), n)
        failed, read = np.isnan(values[:, -1]), _read_quantiles(self._leaves, ranked)
        return {leaf: np.where(failed, np.nan, own) for leaf, own in read.items()}

    @lazy
    def _ranks(self) -> Floats:
        """Of each row, or -1 outside the mask."""
        ranks, own = np.full(self._sample.n, -1.0), self._cumulative
        ranks[self._rows] = np.arange(self._rows.size) if own is None else own - 1
        return ranks

    def left_out(self, start: int, stop: int) -> Leaves:
        """Without each of some independent rows."""
        ranks = self._ranks[start:stop]
        if self._whole.n == 1:
            return {a: np.where(ranks < 0, own, np.nan) for a, own in self.estimate.items()}
        read = _read_quantiles(self._leaves, LeftOut(self._whole, ranks, ranks))
        return {leaf: np.where(ranks < 0, self.estimate[leaf], own) for leaf, own in read.items()}

    def term(self, term: Term, leaf: Node) -> Term:
        """With the built-in's exact limits, if it is one of these quantiles."""
        if leaf not in self._leaves:
            return term
        built_in: OrderStatistic = replace(_quantile(leaf.op), terms=[term])
        limit = partial(OrderStatistics, values=self._values, cumulative=self._cumulative)
        return built_in.terms_under(self._sample.design, limit)[0]


class Compiled(Recomputing):
    def __init__(self, graph: Graph, cells: Mapping[str, Cell], declare: Declare) -> None:
        super().__init__(graph.samples)
        self._samples = graph.samples
        program = self._program = Program(graph, list(cells.values()))
        terms = [declare(_term(graph, name, cell)) for name, cell in cells.items()]
        self._sums: dict[int, tuple[SumEstimator, _Formula]] = {}
        for part in sorted({leaf.op.part for leaf in program.sums}):
            (own,) = _summed(graph, program, part, terms).bind([graph.samples[part]])
            assert isinstance(own, SumEstimator)
            self._sums[part] = own, _Formula(program, part)
            owners = (_recognised(graph, cell) for cell in cells.values())
            terms = [
                refined if known and known.rows.part == part else term
                for term, refined, known in zip(terms, own.terms, owners, strict=True)
            ]
        alike = program.by_column()
        self._sorted = [_Sorted(graph, leaves) for leaves in alike]
        self._estimates: Leaves = {}
        for sums, formula in self._sums.values():
            self._estimates |= formula.leaves(sums.moments(None))
        for ordered in self._sorted:
            self._estimates |= ordered.estimate
            terms = list(map(ordered.term, terms, cells.values()))
        self.terms, self.estimate = tuple(terms), program.values(self._estimates)[:, 0]
        demands = [s.demand for s, _ in self._sums.values()] + [s.demand for s in self._sorted]
        self.demand = reduce(or_, demands) if len(graph.samples) == 1 or not alike else Demand()
        per_row = 0.05 * len(program.sums) + 3.0 * len(alike) * (not self.demand.quantiles)
        self.cost = Cost(per_row, max(32, (1 << 21) // len(program.steps)))

    def _moments(self, resamples: Mapping[int, Resamples | None]) -> dict[int, Moments]:
        return {k: s.moments(resamples[k]) for k, (s, _) in self._sums.items() if k in resamples}

    def _leaves(self, moments: Mapping[int, Moments], resamples: Mapping[int, Any]) -> Leaves:
        """Samples that are not named keep their estimates."""
        leaves = dict(self._estimates)
        for part, m in moments.items():
            leaves |= self._sums[part][1].leaves(m)
        for ordered in self._sorted:
            leaves |= ordered.read(resamples[ordered.part]) if ordered.part in resamples else {}
        return leaves

    def _values(self, resamples: Mapping[int, Resamples]) -> Floats:
        values = self._program.values(self._leaves(self._moments(resamples), resamples))
        count = next(iter(resamples.values())).count
        return values if values.shape[1] == count else values.repeat(count, axis=1)

    def evaluate(self, *resamples: Resamples) -> Floats:
        return self._values(dict(enumerate(resamples)))

    def summed(self, part: int) -> Sequence[object]:
        return self._sums[part][0].summed(0) if part in self._sums else ()

    def error_formula(self) -> ErrorFormula | None:
        return None if self._sorted else ErrorFormula(self._own_errors, self._with_errors)

    def _own_errors(self) -> Floats:
        return self._with_errors(*[None] * len(self._samples))[1][:, 0]

    def _with_errors(self, *resamples: Resamples | None) -> tuple[Floats, Floats]:
        """The variances from independent samples add up."""
        moments = self._moments(dict(enumerate(resamples)))
        leaves = self._leaves(moments, {})
        each = self._program.steps.slopes(leaves, len(self.terms))
        errors = [
            sums.errors([formula.in_sums(own, moments[k]) for own in each], resamples[k])
            for k, (sums, formula) in self._sums.items()
        ]
        return self._program.values(leaves), reduce(np.hypot, errors)

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        design = self._samples[part].design
        if not design.is_simple and any(own.part == part for own in self._sorted):
            return super().jackknife(part, by_unit)
        return Deletions(design.n_units, partial(self._left_out, part))

    def _left_out(self, part: int, start: int, stop: int) -> Floats:
        leaves = dict(self._estimates)
        if part in self._sums:
            sums, formula = self._sums[part]
            leaves |= formula.leaves(sums.moments_without(start, stop))
        for ordered in self._sorted:
            leaves |= ordered.left_out(start, stop) if ordered.part == part else {}
        values = np.broadcast_to(self._program.values(leaves), (len(self.terms), stop - start))
        return self._completed(values.copy(), part, self._deleted[part].singly, start)

    def without(self, part: int, deleted: DeletedUnits, start: int, stop: int) -> Floats:
        values = self._values({part: Weighted.of(self._samples[part], deleted.units(start, stop))})
        return self._completed(values, part, deleted, start)

    def _completed(self, values: Floats, part: int, deleted: DeletedUnits, start: int) -> Floats:
        if isinstance(called := self.reference, Recomputing):
            for k in self.lacking(values):
                values[:, k] = called.without(part, deleted, start + k, start + k + 1)[:, 0]
        return values
