"""From a formula and a frame, or from arrays, to a design matrix: of the data, and of new rows."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import InputError, listing
from bootjack.core.messages import keyword
from bootjack.core.rounding import Column, require_digits
from bootjack.core.sample import Argument, Sample, as_floats, is_number
from bootjack.inputs.arguments import Label, adopt, collected, column_names, exact
from bootjack.inputs.designs import DesignColumns, crossing, encode
from bootjack.inputs.formula import Columns, Formula, labels_of
from bootjack.inputs.formula_text import UnseenLevel, require_room
from bootjack.inputs.samples import complete_sample, gather
from bootjack.inputs.tables import Reader, is_name, tables


@dataclass(frozen=True, eq=False)
class NewRows:
    x: Floats
    offset: Floats
    covariates: dict[str, Any]
    """The columns that they were made from."""


@dataclass(frozen=True, eq=False)
class ModelData:
    sample: Sample
    response: str
    y: Floats
    names: tuple[str, ...]
    x: Floats
    """A row for each observation, and a column for each name."""
    offset: Floats
    weights: Floats | None
    """Precisions, or numbers of trials."""
    encode: Callable[[Any, Any], NewRows]
    """From new data and their `offset` argument to their rows of the design."""
    is_label: bool = False
    """Whether the response was two labels, of which the later is 1."""
    covariates: tuple[str, ...] = ()
    factors: frozenset[str] = frozenset()
    """The columns that a formula's terms read, and those of them that are inside C()."""
    given_offset: Floats | None = None
    """The part of the offset that is not in the formula."""
    absorbed: Mapping[str, Indices] = field(default_factory=dict)
    """For each fixed effect after the formula's bar, the rows' levels."""


def model_data(formula: Any, data: Any, roles: Mapping[str, Any], nan_policy: str) -> ModelData:
    """`roles` holds the design's columns, the offset and the weights, by name or as arrays."""
    read = _from_formula if isinstance(formula, str) else _from_arrays
    made, extras = read(collected(formula), collected(data), roles, nan_policy)
    if (given := extras.get("offset")) is not None:
        made = replace(made, offset=made.offset + given, given_offset=given)
    sample, names = made.sample, (made.response, "offset", *made.names)
    require_finite(sample.row_name, names, [made.y, made.offset, *made.x.T])
    if (weights := extras.get("weights")) is not None:
        require_positive(sample.row_name, weights)
    if not 0 < len(made.names) < sample.n:
        raise InputError(
            f"The model has {len(made.names):,} coefficients and {sample.n:,} rows. It needs at "
            "least one coefficient, and more rows than coefficients."
        )
    return replace(made, weights=weights)


def _from_formula(
    text: str, data: Any, roles: Mapping[str, Any], nan_policy: str
) -> tuple[ModelData, dict[str, Floats]]:
    if (available := column_names(data)) is None:
        raise InputError(
            "A formula needs a data frame, or a mapping from names to columns. With arrays, "
            "call regress(y, X)."
        )
    formula = Formula.of(text, available, [v for v in roles.values() if is_name(v)])
    sample, extras = _sample(data, labels_of(formula.columns, available), roles, nan_policy)
    left, right = formula.matrices(sample.arguments)
    response, y, is_label = response_of(left, formula.response)
    header = replace(right, values=np.empty((0, 0)))
    encoder = FormulaEncoder("offset" in roles, roles.get("offset"), formula, header, sample)
    made = ModelData(sample, response, y, right.names, right.values, right.offset, None, encoder)
    read = replace(made, is_label=is_label, covariates=formula.covariates, factors=formula.factors)
    return replace(read, absorbed=_fixed_effects(formula, sample)), extras


def _fixed_effects(formula: Formula, sample: Sample) -> dict[str, Indices]:
    places = {name: (a, k) for a in sample.arguments for k, name in enumerate(a.names)}
    return {
        ":".join(effect): crossing([encode(exact(*places[name]))[0] for name in effect])[0]
        for effect in formula.absorbed
    }


def _from_arrays(
    y: Any, x: Any, roles: Mapping[str, Any], nan_policy: str
) -> tuple[ModelData, dict[str, Floats]]:
    if len(shape := getattr(x, "shape", ())) == 2:
        require_room(*shape)
    sample, extras = _sample((y, x), None, roles, nan_policy, ("y", "x"))
    response, covariates = sample.arguments
    if len(response.names) > 1:
        raise InputError("The response has several columns. Call regress(y, X), with y first.")
    labels, names = column_names(x), covariates.names
    require_room(sample.n, len(names))
    if labels is None and not covariates.is_vector:
        names = tuple(f"x{k}" for k in range(len(names)))
    design = matrix(covariates, with_constant=True)
    y, offset = numbers(response, 0), np.zeros(sample.n)
    given = [
        argument.unrounded(k) for argument in sample.arguments for k in range(len(argument.names))
    ]
    require_digits(map(Column, sample.names, [y, *design.T[1:]], given), are_paired=True)
    adds_constant = not any(
        column[0] != 0 and (column == column[0]).all() for column in design.T[1:]
    )
    encoder = ArrayEncoder("offset" in roles, None, adds_constant, labels, names)
    if adds_constant:
        names = ("Intercept", *("`Intercept`" if name == "Intercept" else name for name in names))
    design = design if adds_constant else design[:, 1:]
    return ModelData(sample, response.names[0], y, names, design, offset, None, encoder), extras


def _sample(
    data: Any, columns: Any, roles: Mapping[str, Any], nan_policy: str, names: Sequence[str] = ()
) -> tuple[Sample, dict[str, Floats]]:
    reader = Reader(is_regression=True, array_names=names)
    (table,) = tables(data, columns, True, reader, roles)
    sample = complete_sample(table, nan_policy, reader)
    extras = {role: table.roles[role] for role in ("offset", "weights") if role in table.roles}
    return sample, {
        role: matrix(column if sample.kept is None else column.keep(sample.kept))[:, 0]
        for role, column in extras.items()
    }


def response_of(left: Columns, text: str) -> tuple[str, Floats, bool]:
    is_factor = len(left.specification.terms) == 1 and bool(left.specification.factor_contrasts)
    if len(left.names) != 1 + is_factor:
        raise InputError(
            f"The response {text!r} makes the columns {listing(left.names or ['none'], most=4)}. "
            "It must be one column of numbers, or two labels. For a sum, write I(a + b)."
        )
    return left.names[-1], left.values[:, -1], is_factor


def require_positive(row_name: Any, weights: Floats) -> None:
    if (bad := np.flatnonzero(~(np.isfinite(weights) & (weights > 0)))).size:
        raise InputError(
            f"The weight at {row_name(int(bad[0]))} is {weights[bad[0]]:g}. Weights must be "
            "positive and finite: drop such rows."
        )


def likelihood_sample(
    data: Any, columns: Any, wanted: Sequence[str], design: DesignColumns, nan_policy: str
) -> Sample:
    """A sample of arrays: those of a tuple, or the columns of a frame.

    `wanted` is what the function calls them. If those are columns, they are taken by name.
    """
    data = collected(data)
    if columns is None and (available := column_names(data)):
        reserved = [value for value in design.given().values() if is_name(value)]
        is_named = wanted and set(wanted) <= set(available)
        columns = list(wanted) if is_named else [n for n in available if n not in reserved]
    (sample,) = gather(data, columns, True, nan_policy, Reader(has_function=True), design)
    is_tuple = len(sample.arguments) > 1
    arrays = []
    for argument in sample.arguments:
        if (array := argument.as_array()) is not None:
            arrays.append(array)
        elif is_tuple:
            arrays.append(matrix(argument))
        else:
            arrays.extend(argument.column(index) for index in range(len(argument.names)))
    return replace(sample, arguments=tuple(adopt(array, None, "data") for array in arrays))


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    has_offset: bool
    offset_given_as: Any

    def __call__(self, data: Any, offset: Any) -> NewRows:
        data = _spread_scalars(data) if isinstance(data, Mapping) else collected(data)
        rows = self._design(data)
        x, offsets = rows.x, rows.offset
        by_name = isinstance(offset, str)
        if offset is None and self.has_offset and is_name(self.offset_given_as):
            offset, by_name = self.offset_given_as, self.offset_given_as is not None
        if offset is None and self.has_offset:
            raise InputError(
                "The model has an offset, so give " + keyword("offset") + " for the new rows too."
            )
        if offset is not None:
            names = [offset] if by_name else None
            given = matrix(adopt(data if names else np.ravel(offset), names, "offset"))
            if len(given) not in (1, len(x)):
                raise InputError(
                    keyword("offset") + f" has {len(given)} values. Give one for each new row."
                )
            offsets = offsets + given[:, 0]
        if not len(x):
            raise InputError("The new data have no rows. Pass at least one.")
        require_finite("new row {}".format, ["x"] * x.shape[1] + ["offset"], [*x.T, offsets])
        return replace(rows, offset=offsets)

    @abstractmethod
    def own_rows(self, sample: Sample) -> Any:
        """The covariates of the fit, as a pandas frame that could be passed as new data."""

    @abstractmethod
    def _design(self, data: Any) -> NewRows: ...


@dataclass(frozen=True, eq=False)
class FormulaEncoder(Encoder):
    formula: Formula
    earlier: Columns
    sample: Sample

    def own_rows(self, sample: Sample) -> Any:
        import pandas as pd

        columns = self.formula.typed(sample.arguments)
        return pd.DataFrame(
            {name: columns[name] for name in self.formula.covariates}, range(sample.n)
        )

    def _design(self, data: Any) -> NewRows:
        if (available := column_names(data)) is None:
            raise InputError("The new data must be a frame, or a mapping from names to columns.")
        formula = self.formula
        labels = labels_of(formula.covariates, available) if formula.covariates else None
        columns = adopt(data, labels, "data")
        for index, name in enumerate(columns.names):
            if columns.missing(index).any():
                raise InputError(f"Column {name!r} of the new data has missing values. Drop them.")
        old, new = formula.typed(self.sample.arguments), formula.typed([columns])
        new = {name: _typed_like(name, old[name].dtype, new[name]) for name in formula.covariates}
        design = formula.again(self.earlier, new, len(columns))
        if formula.calls_functions:
            self._require_own_rows(new, design)
        require_finite("new row {}".format, design.names, design.values.T)
        asked = {name: columns.column(k) for k, name in enumerate(formula.covariates)}
        return NewRows(design.values, design.offset, asked)

    def _require_own_rows(self, new: Mapping[str, Any], alone: Columns) -> None:
        """Each term must be the same whether the old and the new rows are together or apart."""
        import pandas as pd

        old = self.own_rows(self.sample)
        frames = (
            pd.concat([old, pd.DataFrame(new, range(len(alone.values)))], ignore_index=True),
            old,
        )
        together, before = (self.formula.again(self.earlier, own, len(own)) for own in frames)
        sides = ([*side.values.T, side.offset] for side in (together, before, alone))
        for name, both, first, second in zip((*alone.names, "offset"), *sides, strict=True):
            apart, slack = np.concatenate([first, second]), 1e-9 * np.abs(first).max()
            if not np.allclose(both, apart, 1e-9, slack, equal_nan=True):
                raise InputError(
                    f"The term {name!r} depends on the other rows, so it would mean something else "
                    "in the new data. Use center() or scale(), which keep the fit's values, or "
                    "compute the column beforehand."
                )


@dataclass(frozen=True, eq=False)
class ArrayEncoder(Encoder):
    adds_constant: bool
    labels: Sequence[Any] | None
    names: Sequence[str]

    def own_rows(self, sample: Sample) -> Any:
        import pandas as pd

        return pd.DataFrame(matrix(sample.arguments[1]), columns=list(self.labels or self.names))

    def _design(self, data: Any) -> NewRows:
        labels = self.labels if column_names(data) else None
        if labels is None and np.shape(data) in ((), (len(self.names),)):
            data = np.reshape(data, (1, -1))
        x = matrix(adopt(data, labels, "x"), self.adds_constant)
        if (width := x.shape[1] - self.adds_constant) != len(self.names):
            raise InputError(
                f"The new data have {width} column(s), and X had {len(self.names)}. Pass a matrix "
                "with a row for each point."
            )
        asked = dict(zip(self.names, x.T[int(self.adds_constant) :], strict=True))
        return NewRows(x, np.zeros(len(x)), asked)


def _spread_scalars(data: Mapping[Any, Any]) -> dict[Any, Any]:
    """A single value stands for all the rows."""
    singles = [name for name, v in data.items() if isinstance(v, str) or not np.iterable(v)]
    rows = max((len(data[name]) for name in data if name not in singles), default=1)
    return {**data, **{name: [data[name]] * rows for name in singles}}


def _typed_like(name: str, old: Any, new: Any) -> Any:
    """`old` is the type of the column in the fit."""
    import pandas as pd

    if isinstance(old, pd.CategoricalDtype):
        levels = pd.Series(new).tolist()
        known: Any = old.categories
        spelled = {level: _level_of(known, level) for level in set(levels)}
        codes = known.get_indexer([spelled[level] for level in levels])
        if (codes < 0).any():
            raise UnseenLevel.of(repr(levels[codes.argmin()]))
        return pd.Categorical.from_codes(codes, dtype=old)
    if old.kind == "f" and new.dtype.kind == "O":
        raise InputError(f"Column {name!r} of the new data must hold numbers. Convert it.")
    if "b" in (old.kind, new.dtype.kind) and pd.Series(new).isin([0, 1]).all():
        return new.astype(old)  # formulaic takes True for the level 1, and pandas does not
    # Formulaic would copy a number into every column of a text factor.
    return pd.Series(new).astype(object) if old.kind == "O" else new


def _level_of(levels: Iterable[Any], value: Any) -> Any:
    """The levels of a file are text, and the number 2 stands for the one that spells it."""
    if not is_number(value):
        return value
    texts = (v for v in levels if isinstance(v, Label) and re.fullmatch(r"-?\d*\.?\d+", v))
    alike = [level for level in texts if Decimal(level) == Decimal(str(value + 0))]
    return alike[0] if len(alike) == 1 else value


def numbers(argument: Argument, index: int) -> Floats:
    if (column := as_floats(argument.column(index))) is None:
        name = argument.names[index]
        raise InputError(
            f"Column {name!r} does not hold real numbers. Convert it, or use a formula."
        )
    return column


def matrix(argument: Argument, with_constant: bool = False) -> Floats:
    """Column by column in memory, after any column of ones."""
    columns = np.ones((with_constant + len(argument.names), len(argument)))
    for index in range(len(argument.names)):
        own = argument.column(index)
        columns[with_constant + index] = own if own.dtype.kind == "f" else numbers(argument, index)
    return columns.T


def require_finite(
    row_name: Callable[[int], str], names: Sequence[str], columns: Iterable[Floats]
) -> None:
    for name, column in zip(names, columns, strict=True):
        if not np.isfinite(column).all():
            row = int(np.isfinite(column).argmin())
            raise InputError(
                f"The term {name!r} is {column[row]} at {row_name(row)}. Correct that value or "
                "drop the row, or change the transform."
            )
