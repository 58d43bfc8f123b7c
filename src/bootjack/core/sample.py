"""The data as the rest of the package sees it: checked, and privately owned."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.design import Design
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.ordering import rising_order
from bootjack.core.rounding import Column, require_digits, step_of

Agreement = Callable[[Sequence[Any], Sequence[Any]], bool]
"""Whether a user's function has the same value on two sets of arguments."""


class Argument(ABC):
    """One thing that the user passed, such as an array or a frame, with observations in rows."""

    native: Any
    names: tuple[str, ...]
    """One for each column."""
    is_vector: bool = False
    labels: Any = None
    """A pandas index, if the rows have one."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Indices) -> Any:
        """A fresh object of the user's type, with these rows in this order."""

    @abstractmethod
    def relabel(self, taken: Any, index: int, labels: Indices) -> Any:
        """What `take` returned, with other values in one column."""

    @abstractmethod
    def keep(self, rows: Indices) -> "Argument": ...

    @abstractmethod
    def rebuild(self, columns: Sequence[Floats]) -> Any:
        """A fresh object of the user's type that holds other values."""

    @abstractmethod
    def column(self, index: int) -> "np.ndarray[Any, Any]": ...

    def unrounded(self, index: int) -> "np.ndarray[Any, Any]":
        """A column with all the digits that it was given."""
        return self.column(index)

    @abstractmethod
    def missing(self, index: int) -> Flags: ...

    def as_array(self) -> "np.ndarray[Any, Any] | None":
        """The array to stack into batches, unless this is a frame."""
        return self.column(0) if self.is_vector else None


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that are resampled together."""

    arguments: tuple[Argument, ...]
    row_name: Callable[[int], str]
    """What to call a row in a message."""
    design: Design
    kept: Indices | None = None
    """The input's row for each row here, if some were omitted."""
    dropped: int = 0
    shows_its_range: bool = True
    """False under a model in which, say, values that are all 0 or 1 could have been 2."""
    covariates: Mapping[str, Argument] = field(default_factory=dict, kw_only=True)
    """Columns beside the data, by their roles, for which a contrast is adjusted."""
    _sorted: dict[int, Floats] = field(default_factory=dict, repr=False)
    _orders: dict[int, Indices] = field(default_factory=dict, repr=False)
    _units: dict[int, Indices] = field(default_factory=dict, repr=False)
    _weights: dict[int, Floats] = field(default_factory=dict, repr=False)

    holds_rows: ClassVar[bool] = True
    """False for streamed data, of which the arguments are only a sketch."""

    @lazy
    def n(self) -> int:
        return len(self.arguments[0])

    @property
    def observations(self) -> int:
        """The rows, each counted as often as its frequency says."""
        return self.n if self.design.copies is None else self.design.count

    def part(self, start: int, stop: int | None) -> "Sample":
        """Some of the arguments, with all the rows."""
        first = sum(len(argument.names) for argument in self.arguments[:start])
        id_columns = tuple(column - first for column in self.design.id_columns)
        design = replace(self.design, id_columns=id_columns, is_shared=True)
        return Sample(self.arguments[start:stop], self.row_name, design, self.kept, self.dropped)

    def with_numbers(self, numbers: tuple[Floats, ...], name: str) -> "Sample":
        """The same rows, showing columns that were computed from these."""
        rows = self.arguments, self.row_name, self.design, self.kept, self.dropped
        return _Replaced(*rows, values=numbers, name=name)

    def labels(self, index: int) -> "np.ndarray[Any, Any]":
        """A column as it is, which need not hold numbers."""
        argument, column = [(a, k) for a in self.arguments for k in range(len(a.names))][index]
        return argument.column(column)

    @lazy
    def names(self) -> tuple[str, ...]:
        return tuple(name for argument in self.arguments for name in argument.names)

    @lazy
    def is_one_variable(self) -> bool:
        return len(self.names) == 1

    @lazy
    def numbers(self) -> tuple[Floats | None, ...]:
        """Each column as float64, or None where it does not hold numbers."""
        return tuple(
            as_floats(argument.column(index))
            for argument in self.arguments
            for index in range(len(argument.names))
        )

    def column(self, index: int) -> Floats:
        values = self.numbers[index]
        if values is None:
            raise InputError(
                f"Column {self.names[index]!r} does not hold real numbers. "
                "Convert it, or choose the columns to use with " + keyword("columns") + ". For "
                "the share of one label, write a statistic such as mean(arm == 'drug'). A function "
                "of your own can read any rows, under a scheme that draws rows."
            )
        if index in self.rounded:
            require_digits([self.rounded[index]])
        return values

    @lazy
    def rounded(self) -> dict[int, Column]:
        """The columns that lose digits as floats, by position."""
        places = ((a, k) for a in self.arguments for k in range(len(a.names)))
        return {
            index: column
            for index, (values, (a, k)) in enumerate(zip(self.numbers, places, strict=True))
            if values is not None and step_of(column := Column(a.names[k], values, a.unrounded(k)))
        }

    def sorted(self, index: int) -> Floats:
        if index not in self._sorted:
            self._sorted[index] = np.sort(self.column(index))
        return self._sorted[index]

    def at_ranks(self, index: int, ranks: Indices) -> Floats:
        return self.sorted(index)[ranks]

    def order(self, index: int) -> Indices:
        """The rows by rising value in one column."""
        if index not in self._orders:
            self._orders[index] = rising_order(self.column(index))
        return self._orders[index]

    @lazy
    def is_constant(self) -> bool:
        return all(values is not None and values.min() == values.max() for values in self.numbers)

    def distinct_rows(self) -> int:
        """As far as the columns of numbers show."""
        columns = [values for values in self.numbers if values is not None]
        return np.unique(columns, axis=1).shape[1] if columns else self.n

    def input_row(self, row: int) -> int:
        return row if self.kept is None else int(self.kept[row])

    def units_in_order(self, sorted_by: int | None) -> Indices | None:
        """The unit of each row, by rising value in a column. None if that changes nothing."""
        units = self.design.unit_of_rows
        if sorted_by is None:
            return units
        if units is not None and sorted_by not in self._units:
            self._units[sorted_by] = units[self.order(sorted_by)]
        return self._units.get(sorted_by, self.order(sorted_by))

    def weights_in_order(self, sorted_by: int | None) -> Floats | None:
        """The rows' sampling weights or frequencies, if they have any."""
        weights = self.design.given_weights
        if weights is None or sorted_by is None:
            return weights
        if sorted_by not in self._weights:
            self._weights[sorted_by] = weights[self.order(sorted_by)]
        return self._weights[sorted_by]

    def take(self, rows: Indices, new_ids: Indices | None = None) -> list[Any]:
        taken, first = [], 0
        for argument in self.arguments:
            fresh = argument.take(rows)
            for column in self.design.id_columns if new_ids is not None else ():
                if first <= column < first + len(argument.names):
                    fresh = argument.relabel(fresh, column - first, np.array(new_ids))
            taken.append(fresh)
            first += len(argument.names)
        if new_ids is not None and (level := self.design.id_level) is not None:
            for part in _pandas_objects(taken):
                levels = [part.index.get_level_values(k) for k in range(part.index.nlevels)]
                levels[level] = sys.modules["pandas"].Index(new_ids, name=levels[level].name)
                part.index = levels if levels[1:] else levels[0]
        return taken

    def reads_ids_as_data(self, agrees: Agreement) -> bool:
        """Whether a function changes when clusters swap their ids, as it does if they are years.

        One that only groups by the ids does not, and gets a new id for each drawn copy.
        """
        if not self.design.id_columns and self.design.id_level is None:
            return False
        rows, units = np.arange(self.n), self.design.unit_of_rows
        # One random cycle, so that no id can stay in its place.
        cycle = np.random.default_rng(0).permutation(self.design.n_units)
        swapped = np.roll(cycle, 1)[np.argsort(cycle)]
        ids = swapped[rows if units is None else units]
        if not agrees(self.take(rows), self.take(rows, ids)):
            return True
        # Between clusters of one size, a swap leaves the sum of what is looked up as it was.
        more = np.append(rows, rows[ids == ids[0]])
        is_defined = agrees(self.take(more), self.take(more))
        return is_defined and not agrees(self.take(more), self.take(more, ids[more]))

    def rebuild(self, columns: Sequence[Floats]) -> list[Any]:
        remaining = iter(columns)
        return [a.rebuild([next(remaining) for _ in a.names]) for a in self.arguments]


@dataclass(frozen=True, eq=False)
class _Replaced(Sample):
    """Its columns are several versions of one variable, such as its values in several groups."""

    values: tuple[Floats, ...] = field(kw_only=True)
    name: str = field(kw_only=True)

    @lazy
    def numbers(self) -> tuple[Floats | None, ...]:
        return self.values

    @lazy
    def names(self) -> tuple[str, ...]:
        return (self.name,) * len(self.values)

    @lazy
    def is_one_variable(self) -> bool:
        return True

    @lazy
    def rounded(self) -> dict[int, Column]:
        return {}


def indexes_in(arguments: Iterable[Any]) -> Iterator[Any]:
    """Of the pandas objects among what `Sample.take` returned."""
    return (part.index for part in _pandas_objects(arguments))


def renumbered(arguments: Sequence[Any]) -> Sequence[Any]:
    """What `Sample.take` returned, changed so that row numbers replace any labels."""
    for part in _pandas_objects(arguments):
        part.index = range(len(part))
    return arguments


def _pandas_objects(arguments: Iterable[Any]) -> Iterator[Any]:
    for argument in arguments:
        parts = argument.values() if isinstance(argument, dict) else [argument]
        yield from (part for part in parts if hasattr(type(part), "iloc"))


def as_floats(values: "np.ndarray[Any, Any]") -> Floats | None:
    """Numbers in the one layout that kernels are compiled for. Text is never parsed."""
    if values.dtype == object:
        if not all(map(is_number, values.flat[:1])):  # which spares text the search
            return None
        one_of_each_type = dict(zip(map(type, values.flat), values.flat, strict=True))
        if not all(map(is_number, one_of_each_type.values())):
            return None
    elif values.dtype.kind not in "biuf":
        return None
    try:
        floats = np.asarray(values, np.float64, order="C")
    except OverflowError:
        raise InputError("The data hold an integer beyond 1.8e308. Rescale them.") from None
    return floats if floats.flags.writeable else floats.copy()


def is_number(value: object) -> bool:
    unreal = str | bytes | complex | np.complexfloating | np.timedelta64 | np.datetime64
    return hasattr(value, "__float__") and not isinstance(value, unreal) and np.ndim(value) == 0  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class JointSample(Sample):
    """The second arm's rows follow the first's.

    Each arm's design has all the clusters of both, so one draw or deletion serves the two.
    """

    arms: tuple[Sample, Sample] = field(kw_only=True)
    shared: int = field(kw_only=True)
    """How many clusters have rows in both."""

    @property
    def n(self) -> int:
        return sum(arm.n for arm in self.arms)

    def distinct_rows(self) -> int:
        return sum(arm.distinct_rows() for arm in self.arms)

    def input_row(self, row: int) -> int:
        a, b = self.arms
        return a.input_row(row) if row < a.n else b.input_row(row - a.n)

    def take(self, rows: Indices, new_ids: Indices | None = None) -> list[Any]:
        (a, b), in_a = self.arms, rows < self.arms[0].n
        ids = (None, None) if new_ids is None else (new_ids[in_a], new_ids[~in_a])
        return a.take(rows[in_a], ids[0]) + b.take(rows[~in_a] - a.n, ids[1])


def apart(samples: Sequence[Sample]) -> list[Sample]:
    """The samples as the user gave them."""
    return list(samples[0].arms if isinstance(samples[0], JointSample) else samples)


def fewest_units(samples: Sequence[Sample]) -> int:
    """The independent units of the smallest sample, or of the smaller arm."""
    if isinstance(joint := samples[0], JointSample):
        return min(int(np.count_nonzero(arm.design.unit_sizes)) for arm in joint.arms)
    return min([sample.design.count for sample in samples])
