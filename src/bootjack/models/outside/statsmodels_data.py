"""What a model of statsmodels was fitted to: its rows, and the formula that read them."""

import copyreg
import io
import pickle
import re
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.models.outside.linear import Formula
from bootjack.models.outside.rows import Origin, as_pandas


def origin_of(model: Any, data: Any) -> tuple[Origin, Any]:
    """And, if it has a formula, its rows of the columns which that reads."""
    missing = np.asarray(getattr(model.data, "missing_row_idx", ()), np.intp)
    origin, read = Origin(len(model.data.orig_exog), None, model.data.row_labels, missing), None

    def used(frame: Any) -> Any:
        if (rows := origin.among(len(frame), frame.index)) is None:
            raise _other_data()
        return frame.take(rows)

    if (frame := getattr(model.data, "frame", None)) is not None:
        frame = as_pandas(frame)
        read = used(frame[_read_by(_text(model), frame)])
    if isinstance(data, tuple):
        arrays = [np.squeeze(a) for a in (model.data.orig_endog, model.data.orig_exog)]
        parts = (np.squeeze(used(pd.DataFrame(part))) for part in data)
        if not all(any(np.array_equal(part, a) for a in arrays) for part in parts):
            raise _other_data()
    elif data is not None:
        given, before = (
            used(frame := as_pandas(data)),
            model.data.orig_exog if read is None else read,
        )
        shared = [name for name in getattr(before, "columns", ()) if name in given.columns]
        if not all(_are_equal(given[name], before[name]) for name in shared):
            raise _other_data()
    return replace(origin, frame=frame), read


def _text(model: Any) -> str:
    return text if isinstance(text := getattr(model, "formula", None), str) else ""


def _read_by(text: str, frame: Any) -> list[str]:
    names = (name for name in frame.columns if isinstance(name, str))
    return [n for n in names if re.search(rf"(?<![\w.]){re.escape(n)}(?![\w(])", text)]


def _are_equal(first: Any, second: Any) -> bool:
    a, b = (column.to_numpy(object, na_value=None) for column in (first, second))
    return bool((a == b).all())


def _other_data() -> InputError:
    return InputError(
        "These are not the data that the model was fitted to. Fit it to them first, or leave out "
        + keyword("data")
        + ", since a statsmodels result holds its own rows."
    )


@dataclass(frozen=True, eq=False)
class StatsmodelsFormula(Formula):
    encode: "_Specification"
    original: Any
    """As the model holds it."""
    read: Any
    """The covariates, and the columns of the response."""
    attribute: str
    """Under which this version of statsmodels keeps the specification."""

    @classmethod
    def of(cls, model: Any, read: Any) -> "StatsmodelsFormula":
        text = _text(model)
        attribute = "model_spec" if hasattr(model.data, "model_spec") else "design_info"
        return cls(
            _Specification(getattr(model.data, attribute)),
            read[_read_by(text.partition("~")[2], read)].reset_index(drop=True),
            frozenset(_read_by(" ".join(re.findall(r"\bC\(([^,)]*)", text)), read)),
            getattr(model, "formula", None),
            read,
            attribute,
        )

    def restore(self, model: Any, rows: Indices) -> None:
        """Lets a model that was made from these rows of the design read new rows."""
        model.formula = model.data.formula = self.original
        model.data.frame = self.read.take(rows).reset_index(drop=True)
        setattr(model.data, self.attribute, self.encode.value)


@dataclass(frozen=True, eq=False)
class _Specification:
    """What turns new rows into a design: patsy's, or formulaic's."""

    value: Any

    def __call__(self, frame: Any) -> Floats:
        if hasattr(self.value, "get_model_matrix"):
            return np.asarray(self.value.get_model_matrix(frame, na_action="raise"), np.float64)
        from patsy import build_design_matrices

        return np.asarray(build_design_matrices([self.value], frame, "raise")[0])

    def __reduce__(self) -> tuple[Any, ...]:
        _PatsyPickler(file := io.BytesIO()).dump(self.value)
        return _specification, (file.getvalue(),)


def _specification(pickled: bytes) -> _Specification:
    return _Specification(pickle.loads(pickled))


class _PatsyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """patsy's objects refuse to be pickled, as their layout may differ between its versions."""

    def reducer_override(self, value: Any) -> Any:
        if type(value).__module__.startswith("patsy"):
            return copyreg.__newobj__, (type(value),), vars(value)  # type: ignore[attr-defined]
        return super().reducer_override(value)
