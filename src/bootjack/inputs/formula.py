"""Formulas, by formulaic: which columns one names, and the design that it makes of them.

A formula runs as Python. It sees the data's columns, NumPy as `np` and formulaic's transforms, but
none of the caller's variables.
"""

import ast
import builtins
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bootjack.arrays import Floats
from bootjack.errors import InputError
from bootjack.inputs.columns import select
from bootjack.sample import Argument, as_floats

_CONTEXT = {"offset": np.positive}
_USUAL_REMEDY = (
    "Write it as in 'y ~ x + C(group) + log(z)', with backticks around a name that has spaces."
)
_REMEDIES = {
    r"\^.*\b\w*xor\b": "Write a power as in I(x**2).",
    r"name 'factor'": "Write a factor as C(group).",
    r"name 'cbind'": "Write the response as I(hits / trials), and pass the trials as `weights`.",
    r"Operator `\|`": "There are no random effects. Pass the groups as `cluster`.",
}
"""For what formulaic says of R's spellings."""
_filtering = threading.RLock()
"""Warning filters are shared by all threads, and a missed warning would hide an unseen level."""
_MANY_NUMBERS = 10
"""Text with this many distinct numbers in it is hardly meant as labels."""


@dataclass(frozen=True)
class Formula:
    text: str
    parsed: Any
    columns: tuple[str, ...]
    covariates: tuple[str, ...]
    factors: frozenset[str]
    """The columns inside C(), whose numbers are labels."""

    @classmethod
    def of(cls, text: str, available: Sequence[Any], reserved: Sequence[Any] = ()) -> "Formula":
        """A dot stands for the available columns, but for the response and the reserved ones."""
        names = [name for name in available if isinstance(name, str)]
        with _explained(text):
            left = _factors(_parsed(text, names, reserved).lhs)
            response = [name for factor in left for name in _columns_in(factor, names)]
            parsed = _parsed(text, names, [*reserved, *response])
            right = _factors(parsed.rhs)
            used = {f.expr: list(_columns_in(f, names)) for f in left + right}
        columns = tuple(dict.fromkeys(name for each in used.values() for name in each))
        if not columns:
            raise InputError(f"The formula {text!r} names no column. Write 'response ~ terms'.")
        select(available, columns)
        _refuse_misreadings(text, columns)
        covariates = tuple(dict.fromkeys(name for f in right for name in used[f.expr]))
        factors = {name for expr, each in used.items() if expr.startswith("C(") for name in each}
        return cls(text, parsed, columns, covariates, frozenset(factors))

    def matrices(self, arguments: Sequence[Argument]) -> tuple["Columns", "Columns"]:
        """The response's columns, and the design's."""
        from formulaic.materializers import PandasMaterializer

        with _explained(self.text):
            frame = self._frame(arguments)
            for name in {f.expr for f in _factors(self.parsed.rhs)} & set(frame):
                _refuse_numbers_as_text(name, frame[name])
            materializer = PandasMaterializer(frame, context=_CONTEXT)
            both = materializer.get_model_matrix(self.parsed, output="numpy", na_action="ignore")
            return Columns.of(both.lhs), Columns.of(both.rhs)

    def again(self, earlier: "Columns", fitted: Sequence[Argument], new: Argument) -> "Columns":
        """The design of new rows, with the levels and the centring of the fitted ones."""
        import pandas as pd

        old, frame = self._frame(fitted), self._frame([new]).reindex(range(len(new)))
        for name in self.covariates:
            if old[name].dtype.kind == "f" and frame[name].dtype.kind == "O":
                raise InputError(f"Column {name!r} of the new data must hold numbers. Convert it.")
            if old[name].dtype == "category":
                levels = old[name].cat.categories
                if (unseen := frame[name][~frame[name].isin(levels)]).size:
                    raise _unseen(repr(unseen.tolist()[0]))
                frame[name] = pd.Categorical.from_codes(
                    levels.get_indexer(frame[name].tolist()), dtype=old[name].dtype
                )
        both = pd.concat([old[list(self.covariates)], frame], ignore_index=True)
        with _explained(self.text):
            alone, together = (
                Columns.of(earlier.specification.get_model_matrix(rows, context=_CONTEXT))
                for rows in (frame, both)
            )
        if not alone.names == together.names == earlier.names:
            raise InputError(
                "The new data's columns are of other types than the fit's. Convert them."
            )
        apart = np.concatenate([earlier.with_offset, alone.with_offset])
        slack = 1e-9 * np.abs(earlier.with_offset).max(axis=0)
        agrees = np.isclose(together.with_offset, apart, 1e-9, slack, equal_nan=True).all(axis=0)
        if not agrees.all():
            raise InputError(
                f"The term {(*earlier.names, 'offset')[agrees.argmin()]!r} depends on the other "
                "rows, so it would mean something else in the new data. Use center() or scale(), "
                "which keep the fit's values, or compute the column beforehand."
            )
        return alone

    def of_part(self, earlier: "Columns", arguments: Sequence[Argument]) -> "Columns":
        """One side for some of the rows, with the levels of all. They may lack categories."""
        frame = self._frame(arguments)
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))
        with _explained(self.text):
            return Columns.of(earlier.specification.get_model_matrix(frame, context=_CONTEXT))

    def _frame(self, arguments: Sequence[Argument]) -> Any:
        import pandas as pd

        columns = {}
        for argument in arguments:
            for index, name in enumerate(argument.names):
                columns[name] = _typed(argument, index, name in self.factors)
        return pd.DataFrame(columns, copy=False)


@dataclass(frozen=True, eq=False)
class Columns:
    names: tuple[str, ...]
    values: Floats
    offset: Floats
    """The sum of the offset() terms, which are not among the names."""
    specification: Any

    @classmethod
    def of(cls, matrix: Any) -> "Columns":
        names = matrix.model_spec.column_names
        values = np.asarray(matrix, np.float64)
        is_offset = np.zeros(len(names), bool)
        for term, places in matrix.model_spec.term_indices.items():
            is_offset[places] = len(term.factors) == 1 and str(term).startswith("offset(")
        kept = tuple(name for name, dropped in zip(names, is_offset, strict=True) if not dropped)
        offset = values[:, is_offset].sum(axis=1)
        return cls(kept, values[:, ~is_offset], offset, matrix.model_spec)

    @property
    def with_offset(self) -> Floats:
        return np.column_stack([self.values, self.offset])


def _parsed(text: str, names: Sequence[str], reserved: Sequence[Any]) -> Any:
    import formulaic

    context = {"__formulaic_variables_available__": [n for n in names if n not in reserved]}
    parsed = formulaic.Formula(_quoted(text, names), _context=context)
    sides = (getattr(parsed, side, None) for side in ("lhs", "rhs"))
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
        raise InputError(f"The formula is {text!r}. Write it as 'response ~ terms'.")
    return parsed


def _factors(side: Any) -> list[Any]:
    return [factor for term in side for factor in term.factors]


def _quoted(text: str, names: Sequence[str]) -> str:
    """With backticks around names such as Sepal.Length, which Python would take for attributes."""
    words = r"`[^`]*`|'[^']*'|\"[^\"]*\"|(?P<dotted>[^\W\d]\w*\.[\w.]*)|\w+"
    return re.sub(words, lambda word: f"`{word[0]}`" if word["dotted"] in names else word[0], text)


def _refuse_misreadings(text: str, columns: Sequence[str]) -> None:
    from formulaic.parser.algos.tokenize import tokenize

    for first, second in pairwise(tokenize(text)):
        if second.token in ("^", "**") and first.token not in (")", "."):
            raise InputError(
                f"In a formula, {second.token} crosses terms, so a power of {first.token!r} is "
                "only that term again. Write a power as in I(x**2)."
            )
    for name in columns:
        if re.search(rf"(?<![\w.]){re.escape(name)}\(", text):
            raise InputError(f"Column {name!r} hides the function {name}(). Rename the column.")


def _refuse_numbers_as_text(name: str, column: Any) -> None:
    """One stray entry would otherwise turn a covariate into a factor with a level in each row."""
    import pandas as pd

    if column.dtype != object:
        return
    levels = column.drop_duplicates()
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

    values, native = argument.column(index), argument.native
    if not isinstance(native, np.ndarray | dict):
        is_pandas = isinstance(native, pd.DataFrame)
        series = native if argument.is_vector else native[argument.names[index]]
        if str(series.dtype).startswith(("category", "Enum")):
            series = series if is_pandas or argument.labels is not None else series.to_pandas()
            return pd.Categorical(series).remove_unused_categories()
    numbers = as_floats(values)
    if numbers is None:
        if values.dtype.kind in "mMc" and not is_factor:
            raise InputError(
                f"Column {argument.names[index]!r} holds {values.dtype}. Convert it to real "
                "numbers, or make it a factor with C()."
            )
        return values if values.dtype.kind in "mM" else pd.Series(values, dtype=object)
    if is_factor and values.dtype.kind in "biu":
        return values
    is_whole = is_factor and np.abs(numbers).max() < 2**53 and not (numbers % 1).any()
    return numbers.astype(np.int64) if is_whole else numbers


def columns_named(text: str, reserved: Sequence[Any], available: Sequence[str]) -> Sequence[str]:
    return Formula.of(text, available, reserved).columns


def words_in(text: str) -> list[str]:
    """All that may be a column's name, which helps to find the header of a file."""
    return [quoted or word for quoted, word in re.findall(r"`([^`]*)`|([^\W\d]\w*)", text)]


def _columns_in(factor: Any, available: Sequence[str]) -> Iterator[str]:
    """Formulaic's own list leaves out the arguments of transforms such as poly()."""
    from formulaic.transforms import TRANSFORMS

    if factor.eval_method.value == "lookup":
        yield factor.expr
    elif factor.eval_method.value == "python":
        code = re.sub(r"`([^`]*)`", lambda quoted: f"Q({quoted[1]!r})", factor.expr)
        nodes = list(ast.walk(ast.parse(code, mode="eval")))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        for node in nodes:
            match node:
                case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                    yield name
                case ast.Name(id=name) if node not in called and (
                    name in available or not (name in TRANSFORMS or hasattr(builtins, name))
                ):
                    yield name


class UnseenLevel(InputError):
    pass


def _unseen(level: str) -> InputError:
    return UnseenLevel(
        f"The new data have the level {level}, which the fit has not seen. Leave out those rows."
    )


@contextmanager
def _explained(text: str) -> Iterator[None]:
    from formulaic.errors import DataMismatchWarning

    try:
        with _filtering, np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except InputError:
        raise
    except Exception as error:
        reason = re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip().partition("\n")[0]
        if levels := re.search(r"nominated levels[^{]*\{(.*)\}", reason):
            raise _unseen(levels[1]) from error
        remedies = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, reason))
        raise InputError(
            f"The formula {text!r} cannot be used: {reason} {next(remedies, _USUAL_REMEDY)}"
        ) from error
