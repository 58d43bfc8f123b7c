"""Formulas, by formulaic: which columns one names, and the design that it makes of them.

A formula runs as Python. It sees the data's columns, NumPy as `np` and formulaic's transforms, but
none of the caller's variables.
"""

import ast
import builtins
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootjack.arrays import Floats
from bootjack.errors import InputError
from bootjack.inputs.columns import select
from bootjack.sample import Argument, as_floats

_CONTEXT = {"offset": np.positive}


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
        import formulaic

        names = [name for name in available if isinstance(name, str)]
        dot = [name for name in names if name not in reserved]
        with _explained(text):
            parsed = formulaic.Formula(text, _context={"__formulaic_variables_available__": dot})
            sides: list[Any] = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
            if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
                raise InputError(f"The formula is {text!r}. Write it as 'response ~ terms'.")
            left, right = ([f for term in side for f in term.factors] for side in sides)
            used = {f.expr: list(_columns_in(f, names)) for f in left + right}
        columns = tuple(dict.fromkeys(name for each in used.values() for name in each))
        if not columns:
            raise InputError(f"The formula {text!r} names no column. Write 'response ~ terms'.")
        select(available, columns)
        covariates = tuple(dict.fromkeys(name for f in right for name in used[f.expr]))
        factors = {name for expr, each in used.items() if expr.startswith("C(") for name in each}
        return cls(text, parsed, columns, covariates, frozenset(factors))

    def matrices(self, arguments: Sequence[Argument]) -> tuple["Columns", "Columns"]:
        """The response's columns, and the design's."""
        from formulaic.materializers import PandasMaterializer

        with _explained(self.text):
            materializer = PandasMaterializer(self._frame(arguments), context=_CONTEXT)
            both = materializer.get_model_matrix(self.parsed, output="numpy", na_action="ignore")
            return Columns.of(both.lhs), Columns.of(both.rhs)

    def again(self, earlier: "Columns", arguments: Sequence[Argument], rows: int) -> "Columns":
        """The design of other rows, with the levels and the centring of the earlier ones."""
        frame = self._frame(arguments).reindex(range(rows))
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
        is_offset = np.array([bool(re.fullmatch(r"offset\([^:]*\)", name)) for name in names], bool)
        kept = tuple(name for name, dropped in zip(names, is_offset, strict=True) if not dropped)
        offset = values[:, is_offset].sum(axis=1)
        return cls(kept, values[:, ~is_offset], offset, matrix.model_spec)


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


@contextmanager
def _explained(text: str) -> Iterator[None]:
    from formulaic.errors import DataMismatchWarning

    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except InputError:
        raise
    except Exception as error:
        reason = re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip().partition("\n")[0]
        if levels := re.search(r"nominated levels[^{]*\{(.*)\}", reason):
            raise InputError(
                f"The new data have the level {levels[1]}, which the fit has not seen. Leave out "
                "those rows."
            ) from error
        raise InputError(
            f"The formula {text!r} cannot be used: {reason} Write it as in "
            "'y ~ x + C(group) + log(z)', with backticks around a name that has spaces."
        ) from error
