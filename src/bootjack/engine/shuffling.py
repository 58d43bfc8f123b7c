"""What a permutation test shuffles, and how each statistic reads the shuffled data."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.design import Design
from bootjack.core.errors import Finding, InputError
from bootjack.core.messages import either, keyword
from bootjack.core.process_wide import own_warning_filters
from bootjack.core.random.words import Stream
from bootjack.core.sample import Sample, as_floats
from bootjack.engine.options import several
from bootjack.engine.permutation import Correlating, Form, Reading
from bootjack.engine.plan import reader_for
from bootjack.inputs import pooled as inputs
from bootjack.inputs.arguments import adopt, column_names, vectors_of
from bootjack.inputs.pooled import Labelled, Pooled
from bootjack.inputs.tables import Reader, Table, is_name, tables
from bootjack.schemes.permutations import Reclassing, Relabelling, Reordering
from bootjack.statistics.calling import arguments_needed, takes_any_number
from bootjack.statistics.catalog import class_columns
from bootjack.statistics.functions import UserFunction
from bootjack.statistics.registry import Columns
from bootjack.statistics.statistic import Statistic

_FEW_VALUES = 8
"""A column with no more is shuffled by weights, which is quicker and keeps its type."""
CORRELATIONS = {"pearsonr": "correlation", "spearmanr": "spearman", "kendalltau": "kendall"}
"""By the names of SciPy's functions."""
_UNDIRECTED = Finding(
    "no-direction",
    "The function does not say which group is higher, yet both of its tails were tested.",
    "If only large values speak against the null hypothesis, as for a distance or an F ratio, use "
    + keyword("alternative", "greater")
    + ".",
)


@dataclass(frozen=True)
class Shuffle:
    pooled: Pooled
    population: Relabelling
    shuffled: str
    """In words."""
    n: int
    names: Sequence[str] = ()
    """Of the groups. An association has none."""
    is_joint: bool = False
    """Whether a function takes all the groups."""


@dataclass(frozen=True)
class Shuffler:
    """Finds the labels in the data of a call."""

    data: Any
    statistics: Sequence[Statistic]
    columns: Any
    roles: dict[str, Any]
    nan_policy: str

    @property
    def _reader(self) -> Reader:
        return replace(reader_for(self.statistics, None, self.columns), arguments=1)

    def _tables(self, paired: bool, by: Sequence[Any] = ()) -> list[Table]:
        named, columns = list(filter(is_name, (*self.roles.values(), *by))), self.columns
        frame = self.data[0] if type(self.data) is tuple and self.data else self.data
        if columns is None and named and (known := column_names(frame)):
            columns = [name for name in known if name not in named]
        return tables(self.data, columns, paired, self._reader, self.roles, by)

    def _complete(self, table: Table) -> tuple[Table, int]:
        return inputs.complete(table, self.nan_policy, self._reader)

    def _independent(self, samples: Sequence[Table]) -> Shuffle:
        each, dropped = zip(*map(self._complete, samples), strict=True)
        return self._groups(inputs.stacked(each, sum(dropped), False))

    def by_labels(self, by: Sequence[Any], groups: Any, paired: bool, association: bool) -> Shuffle:
        if association or (paired and "cluster" not in self.roles):
            raise InputError(
                keyword("by")
                + " shuffles labels between rows, so it cannot go with "
                + keyword("association" if association else "paired", True)
                + ". To shuffle within subjects or groups, name their column in "
                + keyword("strata" if association else "cluster")
                + "."
            )
        (table,) = self._tables(True, by)
        wanted = None if groups is None else several("groups", groups)
        table, dropped = self._complete(inputs.without_others(table, wanted))
        return self._groups(inputs.by_labels(table, dropped, wanted))

    def without_labels(self, paired: bool | None, association: bool | None) -> Shuffle:
        data = self.data
        is_tuple = type(data) is tuple and len(data) > 1 and not np.isscalar(data[0])
        if association is None:
            association = (paired is not False or not is_tuple) and self._relates(paired, is_tuple)
        if association:
            return self._association(*self._complete(*self._tables(True)))
        if is_tuple and not paired:
            return self._independent(self._tables(False))
        (table,) = self._tables(True)
        parts = table.arguments if table.arguments[1:] else vectors_of(table.arguments[0])
        if paired is None or (len(parts) == 1 and not paired):
            raise InputError(
                "Say what to compare. Name the column of group labels with "
                + keyword("by")
                + either(python=", or pass a tuple of samples")
                + ". If each column is a group, say whether a row is one subject, with "
                + keyword("paired", True)
                + " or "
                + keyword("paired", False)
                + "."
            )
        if not paired:
            return self._independent([replace(table, arguments=[part]) for part in parts])
        table, dropped = self._complete(replace(table, arguments=parts))
        if len(parts) == 1:
            return self._signs(table, dropped)
        each = [replace(table, arguments=[part]) for part in table.arguments]
        return self._groups(inputs.stacked(each, dropped, True))

    def _relates(self, paired: bool | None, is_tuple: bool) -> bool:
        """Whether the statistics measure how columns are related."""
        parts = self.data if is_tuple else ()
        if any(column_names(part) or np.ndim(part) > 1 for part in parts):
            return False  # each is a group with columns of its own
        if any(_width(statistic) > 1 for statistic in self.statistics):
            return True
        functions = [own for own in self.statistics if isinstance(own, UserFunction)]
        if not functions or len({len(part) for part in parts}) > 1:
            return False
        if arguments_needed(functions[0].function) < 2:
            return not is_tuple and paired is None and len(self._vectors()) > 1
        return _measures_association(functions[0], self._vectors(), paired)

    def _vectors(self) -> list[Any]:
        """The columns, unless their rows cannot belong together."""
        with suppress(InputError):
            table, _ = self._complete(*self._tables(True))
            return [vector for argument in table.arguments for vector in vectors_of(argument)]
        return []

    def _with_arguments(self, table: Table) -> Table:
        """A function of several arguments gets a column for each."""
        needed = reader_for(self.statistics, None, self.columns).arguments
        if needed > len(table.arguments) == 1 and len(table.arguments[0].names) in (1, needed):
            return replace(table, arguments=vectors_of(table.arguments[0]))
        return table

    def _groups(self, data: Labelled) -> Shuffle:
        data = replace(data, table=self._with_arguments(data.table))
        joint = {_takes_groups(s, len(data.table.arguments)) for s in self.statistics}
        if len(joint) > 1:
            raise InputError(
                "Some of the statistics take one sample, and others take all the groups. Test the "
                "two kinds in separate calls."
            )
        own, has_clusters = inputs.pooled(data), "cluster" in self.roles
        shuffled = "labels between " + ("clusters" if has_clusters else "rows")
        if own.matched:
            block = "clusters" if has_clusters else "pairs" if len(data.names) == 2 else "rows"
            others = " and between the others" * (own.matched < own.edges.size - 1)
            shuffled = f"labels within {own.matched:,} {block}{others}"
        population = Relabelling(own.sample, own.labels, own.edges)
        n = own.sample.n // (len(data.names) if data.are_paired else 1)
        names = [", ".join(map(str, k if type(k) is tuple else [k])) for k in data.names]
        return Shuffle(own, population, shuffled + self._within(own), n, names, joint.pop())

    def _within(self, own: Pooled) -> str:
        count = own.edges.size - 1 - own.matched
        return f" within {count:,} strata" * (count > 1)

    def _signs(self, table: Table, dropped: int) -> Shuffle:
        """Each difference is paired with its negative, and the statistic reads the first group."""
        (column,) = table.arguments
        if (values := as_floats(column.column(0))) is None:
            raise InputError(f"Column {column.names[0]!r} does not hold differences. Use numbers.")
        each = [replace(table, arguments=[adopt(v, None, "data")]) for v in (values, -values)]
        own = inputs.pooled(inputs.stacked(each, dropped, True))
        population = Relabelling(own.sample, own.labels, own.edges, read=1)
        whose = "clusters" if "cluster" in self.roles else "differences"
        return Shuffle(own, population, f"the signs of {own.matched:,} {whose}", values.size)

    def _association(self, table: Table, dropped: int) -> Shuffle:
        table = self._with_arguments(table)
        if sum(len(argument.names) for argument in table.arguments) < 2:
            raise InputError(
                "An association needs two columns. Choose them with " + keyword("columns") + "."
            )
        data = inputs.by_first_column(table, dropped)
        own = inputs.pooled(data, swaps_clusters=False)
        sample, units = own.sample, "clusters" if "cluster" in self.roles else "rows"
        name = sample.names[0]
        name = "the first column" if name.startswith(("data[", "column ")) else name
        shuffled = f"{name} between {units}{self._within(own)}"
        are_numbers = all(values is not None for values in sample.numbers)
        has_few = len(data.names) <= min(_FEW_VALUES, (1 << 21) // sample.n)
        has_classes = has_few or class_columns(self.statistics, sample.names)
        if are_numbers and sample.design.is_simple and not has_classes:
            return Shuffle(own, Reordering(sample, own.labels, own.edges), shuffled, sample.n)
        own = inputs.with_every_value(own)
        return Shuffle(own, Reclassing(own.sample, own.labels, own.edges), shuffled, sample.n)


def _width(statistic: Any) -> int:
    """How many columns it is known to read together."""
    columns = getattr(getattr(statistic, "statistic", statistic), "columns", ())
    return columns.count if isinstance(columns, Columns) else len(columns)


def _takes_groups(statistic: Statistic, arguments: int) -> bool:
    if not isinstance(statistic, UserFunction):
        return False
    return arguments_needed(statistic.function) > arguments or takes_any_number(statistic.function)


def _measures_association(function: UserFunction, vectors: list[Any], paired: bool | None) -> bool:
    """Whether it depends on which rows belong together, and not on where the first column lies.

    A correlation and a slope do both. A paired t fails the second, and a difference the first.
    """
    if len(vectors) < 2:
        return False
    first, *others = vectors
    rows = np.arange(len(first))

    def is_same(changed: Any) -> bool:
        pair = (
            [own, *(other.take(rows) for other in others)] for own in (first.take(rows), changed)
        )
        with own_warning_filters():
            warnings.simplefilter("ignore")
            return function.same_on(*pair)

    if (values := as_floats(first.column(0))) is None:
        return True
    shuffles = (Stream("pairs check").child(k).generator().permutation(values) for k in range(4))
    if not is_same(first.rebuild([values])) or all(is_same(first.rebuild([v])) for v in shuffles):
        return False
    if is_same(first.rebuild([values + np.ptp(values)])):
        return True
    if paired is None:
        raise InputError(
            "The function depends on which rows belong together. To swap the values of each pair, "
            "use " + keyword("paired", True) + ". To shuffle the first column against the other, "
            "use "
            + keyword("association", True)
            + ". For independent samples, use "
            + keyword("paired", False)
            + "."
        )
    return False


def readings(
    shuffle: Shuffle, statistics: Sequence[Statistic], studentize: bool, seed: int
) -> Iterator[Reading]:
    population, sample = shuffle.population, shuffle.pooled.sample
    if sample.design.strata_edges is not None and (
        len(shuffle.names) < 2 or population.table[population.table > 0].min() < 2
    ):
        # A group's single unit in a stratum says nothing about the variance there.
        sample = replace(sample, design=replace(sample.design, strata_edges=None))
        population = replace(population, sample=sample)
    is_matched = shuffle.pooled.matched == population.edges.size - 1
    for statistic in statistics:
        if shuffle.is_joint:
            assert isinstance(statistic, UserFunction)
            yield _of_all_groups(statistic, population, is_matched, studentize, seed)
            continue
        is_association, name = isinstance(population, Reclassing), repr(statistic)
        # Between two classifications, no association is independence.
        is_table = is_association and (
            len(class_columns([statistic], sample.names)) > 1
            or (sample.design.is_simple and all(map(_is_binary, sample.numbers)))
        )
        for estimator in statistic.bind([sample]):
            how = estimator, population, False, is_matched, studentize and not is_table, seed
            if is_association and sample.design.is_simple and name in CORRELATIONS.values():
                yield Correlating(*how, name=name)
            else:
                yield Reading(*how)


def _is_binary(values: Floats | None) -> bool:
    return values is not None and bool(((values == values.min()) | (values == values.max())).all())


def _of_all_groups(
    function: UserFunction, population: Relabelling, is_matched: bool, studentize: bool, seed: int
) -> Reading:
    """A distance or an F ratio has no direction, and is used as it is."""
    sample, groups = population.sample, []
    if sample.design.weights is not None:
        raise InputError(
            "A function of several groups cannot take sampling weights. Use a built-in statistic."
        )
    for label in range(len(population.sizes)):
        rows = sample.design.rows_of(np.flatnonzero(population.labels == label))[0]
        design = Design(rows.size, is_clustered=sample.design.is_clustered)
        groups.append(
            Sample(tuple(a.keep(rows) for a in sample.arguments), sample.row_name, design)
        )
    (estimator,) = function.called(groups)
    first, second = (
        [a for g in own for a in g.take(np.arange(g.n))] for own in (groups, groups[::-1])
    )
    has_direction = len(groups) == 2 and not function.same_on(first, second)
    is_scaled, estimate = studentize and has_direction, estimator.estimate[0]
    form: Form = ""
    with suppress(InputError), own_warning_filters(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        if studentize and not has_direction:
            (equal,) = function.called([groups[0]] * len(groups))
            form = "distance" if abs(equal.estimate[0]) <= 1e-9 * abs(estimate) else ""
        elif is_scaled and estimator.estimate.size == 1:
            if math.isclose(estimate * function.called(groups[::-1])[0].estimate[0], 1):
                form = "ratio"
            elif is_matched and sample.numbers[0] is not None:  # paired means need no error
                gap = groups[0].column(0).mean() - groups[1].column(0).mean()
                is_scaled = not math.isclose(abs(estimate), abs(gap))
        (pooled,) = function.bind([sample] * len(groups))
        if pooled.reference:
            pooled.reference, estimator = estimator, pooled
    if not has_direction:
        estimator.findings = (_UNDIRECTED,)
    return Reading(estimator, population, True, is_matched, is_scaled, seed, form)
