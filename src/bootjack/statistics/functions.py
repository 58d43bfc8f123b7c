"""The family of statistics that the user writes: each call gets a fresh copy of its rows."""

import copy
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.contracts import Demand, Estimator, Resamples, Statistic, Term
from bootjack.errors import InputError, StatisticError
from bootjack.interrupt import checkpoint
from bootjack.lazy import lazy
from bootjack.random.stream import Stream
from bootjack.sample import Sample
from bootjack.statistics.outputs import Layout

EXACT_JACKKNIFE = 500
"""With more rows than this, the jackknife deletes random groups of rows."""
JACKKNIFE_GROUPS = 200


@dataclass(frozen=True)
class UserFunction(Statistic):
    function: Callable[..., Any]

    def __repr__(self) -> str:
        name = getattr(getattr(self.function, "func", self.function), "__name__", "<lambda>")
        return "statistic" if name == "<lambda>" else name

    def __reduce__(self) -> tuple[Any, ...]:
        # A result must pickle although its function is a lambda, or holds an open file.
        try:
            return _restore, (cloudpickle.dumps(self.function),)
        except Exception:
            return UserFunction, (_lost,)

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        return [_FunctionEstimator(self, samples)]

    @lazy
    def takes_axis(self) -> bool:
        try:
            axis = inspect.signature(self.function).parameters.get("axis")
        except (TypeError, ValueError):
            return False
        preset = "axis" in getattr(self.function, "keywords", ())
        return axis is not None and axis.kind is not axis.POSITIONAL_ONLY and not preset

    def __call__(self, arguments: Sequence[Any]) -> Any:
        return self.function(*arguments, axis=0) if self.takes_axis else self.function(*arguments)

    def same_on(self, first: Sequence[Any], second: Sequence[Any]) -> bool:
        """Whether it gives the same defined value on two sets of arguments."""
        try:
            with np.errstate(all="ignore"):
                value = self(first)
                layout = Layout.of(repr(self), value)
                return bool((layout.read(value) == layout.read(self(second))).all())
        except Exception:
            return False


def _restore(pickled: bytes) -> UserFunction:
    return UserFunction(cloudpickle.loads(pickled))


def _lost(*arguments: Any) -> Any:
    raise InputError("The function could not be pickled with this result. Run the bootstrap again.")


class _FunctionEstimator(Estimator):
    is_function = True
    demand = Demand(rows=True)

    def __init__(self, function: UserFunction, samples: Sequence[Sample]) -> None:
        self._function, self._samples = function, samples
        self._name = repr(function)
        whole = [np.arange(sample.n) for sample in samples]
        try:
            value = function(self._take(whole))
        except Exception as error:
            raise self._failure(error, "the data", self._take(whole)) from error
        self._layout = Layout.of(self._name, value)
        self.terms = tuple(Term(name, normal_theory="t") for name in self._layout.names())
        self.estimate = self._layout.read(value)
        arrays = [a.as_array() for sample in samples for a in sample.arguments]
        self._axis = -1 if all(array is not None and array.ndim == 1 for array in arrays) else 1
        self._resamples_first = None
        if function.takes_axis and all(array is not None for array in arrays):
            self._resamples_first = self._find_batch_axis()
        self.is_batched = self._resamples_first is not None

    def batch(self, demand: Demand) -> int:
        cells = sum(sample.n * len(sample.names) for sample in self._samples)
        return min(max(1, (1 << 16) // cells), 2048 if self.is_batched else 128)

    def evaluate(self, *resamples: Resamples) -> Floats:
        def place(k: int) -> tuple[str, list[Any]]:
            fresh = [a for part in resamples for a in list(part.arguments())[k]]
            return f"resample {resamples[0].start + k}", fresh

        with np.errstate(all="ignore"):
            if self._resamples_first is not None:
                try:
                    stacks = [stack for part in resamples for stack in part.stacked()]
                    return self._call_batch(stacks, self._resamples_first)
                except Exception:
                    pass  # single calls find the resample at fault
            return self._call_each(self._arguments(resamples), resamples[0].count, place)

    def units(self, part: int) -> int:
        return self._samples[part].n if self._groups[part] is None else JACKKNIFE_GROUPS

    def row_by_row(self) -> Estimator:
        ungrouped = copy.copy(self)
        ungrouped._groups = [None] * len(self._samples)
        return ungrouped

    def unit_of_rows(self, part: int) -> Indices | None:
        return self._groups[part]

    def jackknife(self, part: int, start: int, stop: int) -> Floats:
        sample, groups = self._samples[part], self._groups[part]
        unit_of_rows = np.arange(sample.n) if groups is None else groups
        values = np.full((len(self.terms), stop - start), np.nan)
        for unit in range(start, stop):
            checkpoint()
            rows = [np.arange(other.n) for other in self._samples]
            rows[part] = np.flatnonzero(unit_of_rows != unit)
            try:
                with np.errstate(all="ignore"):
                    values[:, unit - start] = self._layout.read(self._function(self._take(rows)))
            except Exception:
                continue  # it may insist on n rows; a finding says that the jackknife failed
        return values

    def hidden_bounds(self, term: int) -> tuple[float, float]:
        """A term that ignores the data's sign acts like a spread; its unit too, a correlation."""
        if not self._unchanged[0][term]:
            return -np.inf, np.inf
        return (-1.0, 1.0) if self._unchanged[1][term] else (0.0, np.inf)

    @lazy
    def _unchanged(self) -> list[Any]:
        return [self._unchanged_by(factor) for factor in (-1.0, 2.0)]

    def _unchanged_by(self, factor: float) -> Any:
        try:
            arguments = [
                argument
                for s in self._samples
                for argument in s.rebuild([factor * s.column(c) for c in range(len(s.names))])
            ]
            with np.errstate(all="ignore"):
                value = self._layout.read(self._function(arguments))
        except Exception:
            return np.zeros(len(self.terms), bool)
        return np.isclose(value, self.estimate, rtol=1e-9, atol=0.0)

    @lazy
    def _groups(self) -> list[Indices | None]:
        # Random, because neighbouring rows of sorted data would give a wrong acceleration.
        generator = Stream("jackknife groups").generator()
        labels = np.arange(JACKKNIFE_GROUPS, dtype=np.uint8)
        return [
            generator.permuted(np.resize(labels, s.n)) if s.n > EXACT_JACKKNIFE else None
            for s in self._samples
        ]

    def _take(self, rows: Sequence[Indices]) -> list[Any]:
        return [a for s, kept in zip(self._samples, rows, strict=True) for a in s.take(kept)]

    def _arguments(self, resamples: Sequence[Resamples]) -> Iterable[Sequence[Any]]:
        if all(type(a.native) is np.ndarray for s in self._samples for a in s.arguments):
            return zip(*(stack for part in resamples for stack in part.stacked()), strict=True)
        parts = zip(*(part.arguments() for part in resamples), strict=True)
        return ([argument for part in row for argument in part] for row in parts)

    def _call_each(
        self,
        resamples: Iterable[Sequence[Any]],
        count: int,
        place: Callable[[int], tuple[str, list[Any]]],
    ) -> Floats:
        values = np.empty((len(self.terms), count))
        function, is_scalar, only_term = self._function, self._layout.is_scalar, values[0]
        for k, arguments in enumerate(resamples):
            checkpoint()
            try:
                value = function(arguments)
            except Exception as error:
                raise self._failure(error, *place(k)) from error
            if is_scalar and isinstance(value, float):
                only_term[k] = value
            else:
                values[:, k] = self._layout.read(value)
        return values

    def _call_batch(self, stacks: Sequence[Any], resamples_first: bool) -> Floats:
        value = self._function.function(*stacks, axis=self._axis)
        return self._layout.read_batch(value, len(stacks[0]), resamples_first)

    def _find_batch_axis(self) -> bool | None:
        """Whether a batch's values have the resamples first or last; None if batches mislead.

        A function can take `axis` and still mix resamples, so a batch is checked against
        single calls.
        """
        generator = Stream("batch check").generator()
        rows = [generator.integers(s.n, size=(3, s.n), dtype=np.uint32) for s in self._samples]
        with np.errstate(all="ignore"):
            for resamples_first in (False, True):
                try:
                    singles = [self._function(self._take(one)) for one in zip(*rows, strict=True)]
                    expected = np.array([self._layout.read(value) for value in singles]).T
                    stacks = [
                        argument.as_array()[drawn]  # type: ignore[index]
                        for sample, drawn in zip(self._samples, rows, strict=True)
                        for argument in sample.arguments
                    ]
                    error = np.abs(self._call_batch(stacks, resamples_first) - expected)
                except Exception:
                    continue
                spread = np.ptp(expected, axis=1, keepdims=True)
                if (error <= 1e-6 * spread + 1e-13 * np.abs(expected)).all():
                    return resamples_first
        return None

    def _failure(self, error: Exception, where: str, arguments: list[Any]) -> StatisticError:
        return StatisticError(
            f"{self._name} raised {type(error).__name__} on {where}: {error}",
            arguments[0] if len(arguments) == 1 else tuple(arguments),
        )
