"""The design that a formula makes of some columns, by formulaic.

A formula runs as Python. It sees the data's columns, NumPy as `np` and formulaic's transforms, but
none of the caller's variables.
"""

import functools
import math
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import combinations, filterfalse
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.rounding import EXACT, Column, require_digits
from bootjack.core.sample import Argument, as_floats
from bootjack.inputs.arguments import Label
from bootjack.inputs.columns import select
from bootjack.inputs.containers import Columnar, Indexed, Mapped
from bootjack.inputs.formula_text import (
    MOST_COEFFICIENTS,
    Aliases,
    columns_in,
    explained,
    factors_of,
    is_offset,
    parse,
    refuse_misreadings,
    require_room,
    split_effects,
)

# Formulaic's own exp10 is the tenth power.
_CONTEXT = {"offset": np.positive, "sqrt": np.sqrt, "exp10": functools.partial(np.power, 10.0)}
_BARE_FACTOR = re.compile(r"C\((?:\w+|Q\([^)]*\))(,.*)?\)")
_MANY_NUMBERS = 10
"""Text with this many distinct numbers in it is hardly meant as labels."""


@dataclass(frozen=True)
class Formula:
    aliases: Aliases
    parsed: Any
    columns: tuple[str, ...]
    covariates: tuple[str, ...]
    factors: frozenset[str]
    """The columns inside C(), whose numbers are labels."""
    absorbed: tuple[tuple[str, ...], ...] = ()
    """The columns of each fixed effect. They are among `columns`."""
    unread: frozenset[str] = frozenset()
    """Those of them that no term reads."""

    @classmethod
    def of(cls, text: str, available: Sequence[Any], reserved: Sequence[Any] = ()) -> "Formula":
        """A dot stands for the available columns, but for the response and the reserved ones."""
        text, absorbed = split_effects(text, tuple(map(str, available)))
        aliases = Aliases(text, tuple(map(str, available)))
        labels = list(dict.fromkeys(name for effect in absorbed for name in effect))
        with explained(aliases):
            parsed = parse(aliases, [*map(str, reserved), *labels])
            left, right = factors_of(parsed.lhs), factors_of(parsed.rhs)
            used = {f.expr: list(columns_in(f, aliases)) for f in left + right}
            columns = tuple(dict.fromkeys(name for each in used.values() for name in each))
            if not columns:
                raise InputError(f"The formula {text!r} names no column. Write 'response ~ terms'.")
            select(aliases.names, columns)
            refuse_misreadings(aliases.encoded, parsed)
        covariates = tuple(dict.fromkeys(name for f in right for name in used[f.expr]))
        factors = {name for expr, each in used.items() if expr.startswith("C(") for name in each}
        unread = [name for name in labels if name not in columns]
        columns, effects = (*columns, *unread), tuple(absorbed)
        return cls(
            aliases, parsed, columns, covariates, frozenset(factors), effects, frozenset(unread)
        )

    @property
    def response(self) -> str:
        return self.aliases.decoded(str(self.parsed.lhs))

    @property
    def labels(self) -> dict[str, bool]:
        """The columns that stand only alone in C(), and whether numbers name their levels there."""
        found, measures = dict.fromkeys(self.unread, False), set[str]()
        for factor in factors_of(self.parsed.lhs) + factors_of(self.parsed.rhs):
            used = list(columns_in(factor, self.aliases))
            if len(used) == 1 and (call := _BARE_FACTOR.fullmatch(factor.expr)):
                options = re.sub(r"'[^']*'|\"[^\"]*\"", "", call[1] or "")
                has_number = bool(re.search(r"\b(\d|True\b|False\b)", options))
                found[used[0]] = has_number or found.get(used[0], False)
            else:
                measures.update(used)
        return {name: found[name] for name in found.keys() - measures}

    @property
    def calls_functions(self) -> bool:
        """Whether a covariate is more than a column as it is."""
        return any(f.eval_method.value == "python" for f in factors_of(self.parsed.rhs))

    def matrices(self, arguments: Sequence[Argument]) -> tuple["Columns", "Columns"]:
        """The response's columns, and the design's."""
        columns = self.typed(arguments)
        numbers = (
            Column(name, columns[name], argument.unrounded(index))
            for argument in arguments
            for index, name in enumerate(argument.names)
            if name not in self.factors | self.unread and columns[name].dtype == np.float64
        )
        require_digits(numbers, are_paired=True)
        frame = self._coded(columns, len(arguments[0]))
        with explained(self.aliases):
            for side in (self.parsed.lhs, self.parsed.rhs):
                _require_a_design(side, _evaluated(factors_of(side), frame, {}), len(frame))
            both = _materialized(self.parsed, frame, {})
        return Columns.of(both.lhs, self.aliases), Columns.of(both.rhs, self.aliases)

    def again(self, earlier: "Columns", columns: Any, n: int) -> "Columns":
        """One side for other rows, with the levels and the centring of the earlier ones."""
        specification, frame = earlier.specification, self._coded(columns, n)
        with explained(self.aliases):
            factors = list(specification.factor_contrasts)
            for name, values in _evaluated(factors, frame, specification.transform_state).items():
                _require_levels(name, getattr(values, "__wrapped__", values))
            matrix = _materialized(specification, frame, {})
        return Columns.of(matrix, self.aliases)

    def _coded(self, columns: Mapping[str, Any], n: int) -> Any:
        import pandas as pd

        coded = {code: columns[name] for code, name in self._codes.items() if name in columns}
        return pd.DataFrame(coded, pd.RangeIndex(n), copy=False)

    @lazy
    def _codes(self) -> dict[str, str]:
        factors = factors_of(self.parsed.lhs) + factors_of(self.parsed.rhs)
        return self.aliases.codes_in(" ".join(factor.expr for factor in factors))

    def of_part(self, sides: Sequence["Columns"], arguments: Sequence[Argument]) -> list["Columns"]:
        """Each side for some of the rows. They may lack categories."""
        import pandas as pd

        columns = {
            name: pd.Series(own, dtype=object) if isinstance(own, pd.Categorical) else own
            for name, own in self.typed(arguments).items()
        }
        return [self.again(side, columns, len(arguments[0])) for side in sides]

    def typed(self, arguments: Sequence[Argument]) -> dict[str, Any]:
        """The columns that terms read. A frame would cost more than the rest of a small fit."""
        return {
            name: _typed(argument, index, name in self.factors)
            for argument in arguments
            for index, name in enumerate(argument.names)
            if name not in self.unread
        }


@dataclass(frozen=True, eq=False)
class Columns:
    names: tuple[str, ...]
    values: Floats
    """(rows, names), with each column in one piece of memory."""
    offset: Floats
    """The sum of the offset() terms, which are not among the names."""
    specification: Any

    @classmethod
    def of(cls, matrix: Any, aliases: Aliases) -> "Columns":
        specification, values = matrix.model_spec, np.asarray(matrix, np.float64, order="F")
        terms = filter(is_offset, specification.terms)
        offsets = [place for term in terms for place in specification.term_indices[term]]
        encoded = [name for k, name in enumerate(specification.column_names) if k not in offsets]
        names = aliases.term_names(encoded)
        if not offsets:
            return cls(names, values, np.zeros(len(values)), specification)
        return cls(names, np.delete(values, offsets, 1), values[:, offsets].sum(1), specification)


def _materialized(specification: Any, frame: Any, context: Mapping[str, Any], **more: Any) -> Any:
    from formulaic.materializers import PandasMaterializer

    materializer = PandasMaterializer(frame, {**_CONTEXT, **context})
    return materializer.get_model_matrix(specification, output="numpy", na_action="ignore", **more)


def _evaluated(factors: Sequence[Any], frame: Any, state: Mapping[str, Any]) -> dict[str, Any]:
    """Each factor's values, before any is spread over columns. `state` is that of the transforms.

    Formulaic does not hand those out, so it gets a formula that passes them to a function.
    """
    import formulaic
    from formulaic.errors import FactorEvaluationError
    from formulaic.parser.types import Factor, Term

    values = {f.expr: frame[f.expr] for f in factors if f.eval_method.value == "lookup"}
    calls = list(dict.fromkeys(f.expr for f in factors if f.eval_method.value == "python"))
    if not calls:
        return values

    def keep(k: int, value: Any) -> dict[str, Any]:
        values[calls[k]] = value
        return {}  # which makes no column

    probes = (Factor(f"_keep({k}, ({call}))", eval_method="python") for k, call in enumerate(calls))
    formula = formulaic.SimpleFormula([Term([probe]) for probe in probes])
    try:
        _materialized(formula, frame, {"_keep": keep}, transform_state=dict(state))
    except FactorEvaluationError as error:
        error.args = (re.sub(r"`_keep\(\d+, \((.*?)\)\)`", r"`\1`", str(error)),)
        raise
    return values


def _require_a_design(side: Any, values: Mapping[str, Any], rows: int) -> None:
    """Asked before it is built: that each factor has usable levels, and that it has room."""
    widths, spanning = dict[str, int](), set[str]()
    for factor in factors_of(side):
        if (name := factor.expr) not in values or name in widths:
            continue
        own = getattr(values[name], "__wrapped__", values[name])
        if is_categorical := _is_categorical(values[name]):
            widths[name] = _count_levels(name, own, factor.eval_method.value == "lookup")
        else:
            widths[name] = len(own) if isinstance(own, dict) else math.prod(np.shape(own)[1:])
        if getattr(_metadata(values[name]), "spans_intercept", is_categorical):
            spanning.add(name)
    widest = max(widths, key=widths.__getitem__, default="")
    cause = (
        f"The term {widest!r} has {widths.get(widest, 0):,} levels. Least squares can absorb any "
        "number, as in 'y ~ x | group'. "
    )
    require_room(rows, _count_columns(side, widths, spanning), cause * (widths.get(widest, 0) > 2))


def _count_columns(side: Any, widths: Mapping[str, int], spanning: Set[str]) -> int:
    """A factor spans the intercept and a column for each other level. Terms share such parts."""
    parts = set[frozenset[str]]()
    for term in filterfalse(is_offset, side):
        names = frozenset(factor.expr for factor in term.factors) & widths.keys()
        if 2 ** len(optional := names & spanning) > 2 * MOST_COEFFICIENTS:
            return math.prod(widths[name] for name in names)  # too many already
        for count in range(len(optional) + 1):
            parts.update(frozenset(names).difference(c) for c in combinations(optional, count))
    return sum(math.prod(widths[name] - (name in spanning) for name in part) for part in parts)


def _metadata(values: Any) -> Any:
    """What a transform such as C() says of its result."""
    return getattr(values, "__formulaic_metadata__", None)


def _is_categorical(values: Any) -> bool:
    import pandas as pd

    if (metadata := _metadata(values)) and metadata.kind.value != "unknown":
        return bool(metadata.kind.value == "categorical")
    return isinstance(values, pd.Series | pd.Categorical) and values.dtype.kind == "O"


def _require_levels(name: str, values: Any) -> None:
    """Formulaic would put rows without one in the first level."""
    import pandas as pd

    if pd.Series(values).isna().any():
        raise InputError(
            f"The factor {name!r} has no level in some rows. Give them one, or drop them."
        )


def _count_levels(name: str, values: Any, is_column: bool) -> int:
    import pandas as pd

    levels = pd.Series(values).drop_duplicates()
    _require_levels(name, levels)
    if len(levels) == 1:
        raise InputError(f"The factor {name!r} has only one level. Drop it.")
    if is_column and levels.dtype == object:
        _refuse_numbers_as_text(name, levels)
    return len(levels)


def _refuse_numbers_as_text(name: str, levels: Any) -> None:
    """One stray entry would otherwise turn a covariate into a factor with a level in each row."""
    import pandas as pd

    words = levels[pd.to_numeric(levels, errors="coerce").isna()]
    if len(levels) - len(words) >= max(_MANY_NUMBERS, len(words)):
        stray = f", and also {words.iloc[0]!r}" if len(words) else ""
        raise InputError(
            f"Column {name!r} holds numbers as text{stray}. Convert it, or put it in C() to make "
            "each value a level."
        )


def _typed(argument: Argument, index: int, is_factor: bool) -> Any:
    """Numbers as float64, so that a power of an integer cannot overflow, and labels as labels."""
    import pandas as pd

    if isinstance(argument, Mapped):
        argument, index = argument.vectors[index], 0
    values = argument.column(index)
    if isinstance(argument, Indexed | Columnar):
        series = argument.series[index]
        if str(series.dtype).startswith(("category", "Enum")):
            series = series if isinstance(argument, Indexed) else series.to_pandas()
            return pd.Categorical(series).remove_unused_categories()
    if is_factor and isinstance(values[0], Label):  # formulaic would put 10 before 2
        levels: Any = pd.Index(sorted(set(values)), dtype=object)
        return pd.Categorical(values, levels)
    numbers = as_floats(values)
    if numbers is None:
        if values.dtype.kind in "mMc" and not is_factor:
            raise InputError(
                f"Column {argument.names[index]!r} holds {values.dtype}. Convert it to real "
                "numbers, or make it a factor with C()."
            )
        return values if values.dtype.kind in "mM" else pd.Series(values, dtype=object)
    if is_factor and values.dtype.kind in "biu":
        return values if values.dtype in (bool, np.uint64) else values.astype(np.int64, copy=False)
    if is_factor and np.abs(numbers).max() >= EXACT:  # as floats, long ids would run together
        return pd.Series(given := argument.unrounded(index), dtype=given.dtype)
    return numbers.astype(np.int64) if is_factor and not (numbers % 1).any() else numbers


def labels_of(names: Sequence[str], available: Sequence[Any]) -> list[Any]:
    """A formula knows columns by their text, and a frame may have numbered them."""
    return [available[place] for place in select([*map(str, available)], names)]


def words_in(text: str) -> list[str]:
    """All that may be a column's name, which helps to find the header of a file."""
    return [quoted or word for quoted, word in re.findall(r"`([^`]*)`|([^\W\d]\w*)", text)]
