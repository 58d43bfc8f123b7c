"""When a built-in may stand in for one of the functions that `equivalents` lists.

With an option that its recipe lacks, or data on which the two might differ, the function is treated
like any other.
"""

import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bootjack.core.arrays import Flags
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.sample import Sample
from bootjack.statistics.equivalents import EQUIVALENTS
from bootjack.statistics.functions import Called, UserFunction
from bootjack.statistics.registry import NUMBERS, Columns, OfColumns
from bootjack.statistics.statistic import Estimator, Statistic
from bootjack.statistics.tracing.streamed import Streamed


def recognised(function: Callable[..., Any]) -> "Recognised | None":
    """Only modules that the user has imported are searched, and a wrapper is not the function."""
    inner, options = function, {}
    if type(function) is partial and not function.args:
        inner, options = function.func, dict(function.keywords)
    name = getattr(inner, "__name__", "")
    _refuse_fixed(options, "sample_weight")
    for module, table in EQUIVALENTS.items():
        recipe, _, types = table.get(name, (None, None, ()))
        if recipe and getattr(sys.modules.get(module), name, None) is inner:
            _refuse_fixed(options, "weights")
            with suppress(InputError, TypeError, ValueError):
                built_in = recipe(**_changes(inner, options))
                return Recognised(function, built_in=built_in, types=types)
    return None


def _refuse_fixed(options: dict[str, Any], name: str) -> None:
    if np.ndim(options.get(name, 1.0)):
        raise InputError(
            f"The function has `{name}` fixed by functools.partial, so in a resample each row "
            "would get another row's weight. Leave it out, and pass those weights as "
            + keyword("sampling_weights")
            + "."
        )


def _changes(function: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options that make a difference to complete columns."""
    parameters = inspect.signature(function).parameters

    def is_default(name: str, value: Any) -> bool:
        default = parameters[name].default if name in parameters else inspect.Parameter.empty
        return type(value) is type(default) and value == default

    ignored = ("axis", "nan_policy")
    return {k: v for k, v in options.items() if k not in ignored and not is_default(k, v)}


@dataclass(frozen=True)
class Recognised(UserFunction):
    """A function whose terms a built-in computes, if it gives the same values on the data."""

    built_in: Statistic = field(kw_only=True)
    types: tuple[type, ...] = field(kw_only=True, repr=False)
    """As in `Equivalent`."""

    @property
    def columns(self) -> Columns:
        return self.built_in.columns if isinstance(self.built_in, OfColumns) else NUMBERS

    def class_columns(self, names: Sequence[Any]) -> Iterable[int]:
        return self.built_in.class_columns(names)

    def natural_strata(self, sample: Sample) -> Flags | None:
        with suppress(InputError):
            return self.built_in.natural_strata(sample) if self._suits(sample) else None
        return None

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        if len(samples) == 1 and self._suits(samples[0]):
            with suppress(Exception):  # the function's own error is the one to report
                return self._standing_in(samples[0])
        return super().bind(samples)

    def streamed(self, sketch: Sample) -> Streamed:
        if self._suits(sketch):
            with suppress(Exception):
                names = [term.name for own in self._standing_in(sketch) for term in own.terms]
                return Streamed(self.built_in, named=partial(self._named, names))
        return super().streamed(sketch)

    def _suits(self, sample: Sample) -> bool:
        """Rules out what could agree on the data by chance, and then differ on a resample."""
        columns, keywords = self.columns, getattr(self.function, "keywords", {})
        if len(sample.arguments) != columns.count or sample.design.id_columns:
            return False
        if not all(argument.is_vector for argument in sample.arguments):
            arrays = [argument.as_array() for argument in sample.arguments]
            is_by_column = self.wrapped([sample]).takes_axis or keywords.get("axis") == 0
            if not is_by_column or any(a is not None and a.ndim > 2 for a in arrays):
                return False
        if columns.classes and not sample.shows_its_range:  # labels will be simulated
            return False
        given = (sample.labels(k).dtype for k in range(len(sample.names)))
        if self.types and any(own not in self.types for own in given):
            return False
        return all(values is None or np.isfinite(values).all() for values in sample.numbers)

    def _standing_in(self, sample: Sample) -> list[Estimator]:
        """Raises if the built-in does not have the function's terms and values."""
        estimators, called = self.built_in.bind([sample]), Called(self, [sample])
        found = np.concatenate([estimator.estimate for estimator in estimators])
        # Several values of several columns would come in another order.
        is_ordered = len(estimators) in (1, found.size)
        if not (is_ordered and found.shape == called.estimate.shape):
            raise ValueError("The terms differ.")
        if not np.allclose(found, called.estimate, 1e-9, 1e-13 * _size_of(sample)):
            raise ValueError("The values differ.")
        return self._named(called.names, estimators)

    def _named(self, names: Sequence[str], estimators: Sequence[Estimator]) -> list[Estimator]:
        each = iter(names)
        for own in estimators:
            own.terms = tuple(self.declared(replace(term, name=next(each))) for term in own.terms)
        return list(estimators)


def _size_of(sample: Sample) -> float:
    """What rounding errors are relative to, where a value is close to 0."""
    return min(max((np.abs(v).max() for v in sample.numbers if v is not None), default=1.0), 1.0)
