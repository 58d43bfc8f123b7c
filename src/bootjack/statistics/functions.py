"""The family of statistics that the user writes: compiled if that is sure to be right, or called.

Each call gets a fresh copy of its rows.
"""

import contextlib
import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, cast

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.errors import Finding, InputError, StatisticError
from bootjack.core.interrupt import checkpoint
from bootjack.core.lazy import lazy
from bootjack.core.portable import Portable
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsData, AsRows, AsWeights, Cost, Demand, Resamples
from bootjack.core.sample import Sample, indexes_in, renumbered
from bootjack.inference.replicates import finite_sd
from bootjack.inference.terms import Point, Term, points
from bootjack.statistics.calling import Function, Layout, index_use, indexes_of
from bootjack.statistics.deletion import DeletedUnits, Recomputing
from bootjack.statistics.registry import coordinates
from bootjack.statistics.statistic import Estimator, IndexUse, Statistic
from bootjack.statistics.tracing.compiled import Compiled, Weighted, for_streaming
from bootjack.statistics.tracing.graph import BRANCHES, Cell, Graph, Untraceable
from bootjack.statistics.tracing.streamed import Streamed
from bootjack.statistics.tracing.tracer import trace

_REPEATED_LABELS = (
    "\nIt reads the index, and a row that is drawn twice has the same label twice. Put all that it "
    "needs into the columns of one frame, the index too, and let it read those."
)
_UNLABELLED = Finding(
    "split-replicates",
    "The function returns its values in an order that changes from call to call, so each term's "
    "replicates mix those of several groups.",
    "Return the frame with its column of labels, or sort it by that column first.",
    serious=True,
)
_DIFFERS = "gives other values on real resamples than on stand-ins"
_PROBES = 32
_BLOCK = 1 << 16


@dataclass(frozen=True)
class UserFunction(Statistic):
    function: Callable[..., Any]
    name: str | None = field(default=None, kw_only=True)
    bounds: tuple[float, float] | None = field(default=None, kw_only=True)
    null: float | None = field(default=None, kw_only=True)
    at: tuple[Point, ...] = field(default=(), kw_only=True, repr=False)
    trace: bool = field(default=True, kw_only=True)

    spelled_out = np.inf

    @property
    def points(self) -> int:
        return len(self.at) or 1

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        if not self.trace:
            return self.called(samples)
        # The function itself knows nothing of sampling weights, so it is checked without them.
        plain = samples if self.wrapped(samples).takes_weights else [*map(_unweighted, samples)]
        called = Called(self, plain)
        try:
            graph, cells = self._traced(called, plain)
            compiled = Compiled(graph, cells, self.declared)
            compiled.branches, reference = graph.branches > 0, copy.copy(called)
            reference.is_fully_traced = not compiled.branches
            _check(compiled, reference, plain)
            if plain != [*samples]:
                return [Compiled(*self._traced(called, samples), self.declared)]
        except Untraceable as stop:
            called = called if plain == [*samples] else Called(self, samples)
            called.findings = (_not_compiled(str(stop)),)
            return [called]
        # For the engine, if it comes to use it.
        reference.findings = (_not_compiled(BRANCHES if compiled.branches else _DIFFERS),)
        compiled.reference = reference
        return [compiled]

    def called(self, samples: Sequence[Sample]) -> list[Estimator]:
        return [Called(self, samples)]

    def streamed(self, sketch: Sample) -> Streamed:
        if not self.trace:
            raise Untraceable("is not to be traced")
        called = Called(self, [sketch])
        traced = self._traced(called, [sketch], has_all_rows=False)
        _check(Compiled(*traced, self.declared), called, [sketch])
        return for_streaming(*traced, self.declared)

    def _traced(
        self, called: "Called", samples: Sequence[Sample], has_all_rows: bool = True
    ) -> tuple[Graph, dict[str, Cell]]:
        """The graph, and the cell of each term."""
        graph, function = Graph(samples, True, has_all_rows), self.wrapped(samples)
        if function.takes_weights:
            graph.stop("takes weights of its own")
        cells = trace(
            graph, self.function, {"axis": 0} if function.takes_axis else {}, called.layout
        )
        if len(set(called.names)) < len(cells):
            graph.stop("has terms that share a name")
        return graph, dict(zip(called.names, cells, strict=True))

    def wrapped(self, samples: Sequence[Sample]) -> Function:
        return Function(Portable(self.function), sum(len(sample.arguments) for sample in samples))

    def declared(self, term: Term) -> Term:
        """With what the user has said of it."""
        if self.at:  # a compiled term is rebuilt from its name
            term = replace(term, at=next(p for p in self.at if term.name.endswith(p.suffix)))
        if self.bounds:
            low, high = max(term.bounds[0], self.bounds[0]), min(term.bounds[1], self.bounds[1])
            term = replace(term, bounds=(low, high), knows_range=True)
        return term if self.null is None else replace(term, null=self.null)

    def same_on(self, first: Sequence[Any], second: Sequence[Any]) -> bool:
        return Function(Portable(self.function), len(first)).same_on(first, second)


def custom(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    bounds: tuple[float | None, float | None] | None = None,
    null: float | None = None,
    at: Any = None,
    trace: bool = True,
) -> Statistic:
    """Your own function, with what cannot be seen from its code.

    Parameters
    ----------
    name : str, optional
        What to call it in tables and plots.
    bounds : pair of numbers, optional
        The lowest and highest value that any of its terms can have, with None for no bound. The
        default interval stays between them, and may then reach past the most extreme replicates.
    null : float, optional
        Its value if there is no effect, which `p_value` tests by default.
    at : sequence of numbers, optional
        Makes it a curve: the coordinate of each number that it returns. The name of a pandas
        series or index labels the axis.
    trace : bool
        False has it called on every resample, and never with stand-ins to compile it.

    Examples
    --------
    >>> import bootjack as bj
    >>> share = bj.stats.custom(lambda x: x.max() / x.sum(), name="top share", bounds=(0, 1))
    >>> bj.bootstrap([3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0], share, rng=1).terms
    ('top share',)
    """
    if not callable(function):
        raise InputError(f"custom takes a function, and this is a {type(function).__name__}.")
    if not (null is None or (isinstance(null, Real) and math.isfinite(null))):
        raise InputError(f"null is {null!r}. Give the number that means no effect.")
    return UserFunction(
        function,
        name=None if name is None else str(name),
        bounds=None if bounds is None else _checked(bounds),
        null=None if null is None else float(null),
        at=() if at is None else tuple(points(coordinates(at), _name_of(at))),
        trace=bool(trace),
    )


def _name_of(at: Any) -> str:
    return name if isinstance(name := getattr(at, "name", None), str) else "at"


def _checked(bounds: Any) -> tuple[float, float]:
    with contextlib.suppress(TypeError, ValueError):
        ends = zip(bounds, (-math.inf, math.inf), strict=True)
        low, high = (float(default if end is None else end) for end, default in ends)
        if low < high:
            return low, high
    raise InputError(f"bounds are {bounds!r}. Give the lowest and the highest value, as in (0, 1).")


def _not_compiled(reason: str) -> Finding:
    return Finding(
        "not-compiled",
        f"The function was not compiled, since it {reason}.",
        "That affects only the time it takes.",
    )


def _unweighted(sample: Sample) -> Sample:
    if sample.design.weights is None:
        return sample
    return replace(sample, design=replace(sample.design, weights=None, mean_weight=1.0))


def agree(compiled: Floats, called: Floats, spread: Floats) -> bool:
    """To rounding. A compiled value that is not finite is none: a call must supply it."""
    with np.errstate(invalid="ignore"):
        is_close = np.abs(compiled - called) <= 1e-7 * spread + 1e-13 * np.abs(called)
    return bool((is_close | ~np.isfinite(compiled)).all())


def _check(compiled: Compiled, called: "Called", samples: Sequence[Sample]) -> None:
    """On the data and on a few resamples, since some schemes draw none that a function can take."""
    generator = Stream("compiled check").generator()
    count = min(max((1 << 18) // max(sample.n for sample in samples), 3), _PROBES)
    probes = [_Probes(sample, count, generator) for sample in samples]
    values = compiled.evaluate(*(own.weighted() for own in probes))
    spread = np.nan_to_num(finite_sd(values))
    if compiled.branches:
        # A branch on the length may need a call for every deletion.
        each = map(compiled.jackknife, range(len(samples)))
        found = np.hstack(
            [compiled.estimate[:, None], *(d.values(0, min(d.count, 8)) for d in each)]
        )
        if not np.isfinite(found).all() or (~np.isfinite(values).all(axis=0)).sum() > 1:
            raise Untraceable(BRANCHES)
    if (
        not agree(compiled.estimate, called.estimate, spread)
        or (np.isfinite(compiled.estimate) != np.isfinite(called.estimate)).any()
    ):
        raise Untraceable(_DIFFERS)
    found = np.delete(np.arange(count), compiled.lacking(values))
    found = found[values[0, found].argsort()]
    for k in {*found[:1], *found[-1:]}:
        if not agree(values[:, k], called.on_rows([own.rows(k) for own in probes]), spread):
            raise Untraceable(_DIFFERS)


class _Probes:
    """Ordinary resamples. Each is drawn a block of units at a time, which the cache can hold."""

    def __init__(self, sample: Sample, count: int, generator: np.random.Generator) -> None:
        self._sample, n = sample, sample.design.n_units
        firsts = generator.permutation(np.arange(0, n, _BLOCK, dtype=np.uint32))
        sizes = np.minimum(n - firsts, _BLOCK)
        self._blocks = [
            (first, size, np.split(generator.integers(size, size=ends[-1], dtype="u2"), ends[:-1]))
            for first, size, ends in zip(
                firsts, sizes, generator.multinomial(n, sizes / n, count).cumsum(0).T, strict=True
            )
        ]
        self._count = count

    def weighted(self) -> Weighted:
        counts = np.empty((self._count, self._sample.design.n_units), np.uint8)
        for first, size, drawn in self._blocks:
            counts[:, first : first + size] = [np.bincount(own, minlength=size) for own in drawn]
        return Weighted.of(self._sample, counts)

    def rows(self, k: int) -> Indices:
        units = np.concatenate([first + drawn[k] for first, _, drawn in self._blocks])
        return self._sample.design.rows_of(units)[0]


class Called(Recomputing):
    """Making it takes one call, on the data. Each trial waits until its outcome is needed."""

    demand = Demand(rows=True)
    is_fully_traced = False
    """Then it reads neither the rows' labels nor their order, and needs no trials of them."""

    def __init__(self, statistic: UserFunction, samples: Sequence[Sample]) -> None:
        super().__init__(samples)
        self.deletions_at_once = 16  # each is a call, which may be slow
        function = statistic.wrapped(samples)
        self._as_written, self._samples = function, samples
        self._name = statistic.name or repr(function)
        whole = [np.arange(sample.n) for sample in samples]
        self._is_weighted = any(sample.design.weights is not None for sample in samples)
        if self._is_weighted:
            self._require_weights("Sampling weights give")
        try:
            value = self._call_on_data(whole)
        except (Exception, SystemExit) as error:
            raise self._failure(error, "the data", self._take(whole)) from error
        self.layout = Layout.of(self._name, value, samples)
        self.estimate = self.layout.read(value)
        # Values that have keys of their own keep them, after its name.
        prefix = f"{statistic.name}: " if statistic.name and None not in self.layout.shapes else ""
        names = [prefix + name for name in self.layout.names()]
        if statistic.at and len(names) != len(statistic.at):
            raise InputError(
                f"{self._name} returns {len(names):,} numbers, but `at` has {len(statistic.at):,}. "
                "Return one number for each coordinate."
            )
        self.names = [self._name + point.suffix for point in statistic.at] or names
        self._declared = [statistic.declared(Term(name, knows_range=False)) for name in self.names]
        for term, estimate in zip(self._declared, self.estimate.tolist(), strict=True):
            if estimate < term.bounds[0] or estimate > term.bounds[1]:
                raise InputError(
                    f"{term.name} is {estimate:g} on the data, which is outside its bounds "
                    f"{term.bounds}. Correct them."
                )
        self._stacks = not (self._is_weighted or any(s.design.draws_clusters for s in samples))

    @lazy
    def terms(self) -> tuple[Term, ...]:  # type: ignore[override]
        pairs = zip(self._declared, self._swapped(), strict=True)
        return tuple(replace(t, obstacle=_UNLABELLED) if swaps else t for t, swaps in pairs)

    @lazy
    def _arrays(self) -> list[Any]:
        """None for each frame."""
        return [a.as_array() for sample in self._samples for a in sample.arguments]

    @lazy
    def cost(self) -> Cost:  # type: ignore[override]
        samples, is_batched = self._samples, self._resamples_first is not None
        cells = sum(sample.n * len(sample.names) for sample in samples)
        cells = max(cells, sum(a.size for a in self._arrays if a is not None))  # images
        return Cost(
            batch=min(max(1, (1 << 16) // cells), 2048 if is_batched else 128),
            is_batched=is_batched,
            runs_user_code=True,
            # The function may take quadratic time or memory.
            most_rows=min(max(4096, 8 * max(sample.n for sample in samples)), 1 << 20),
            most_rows_to_nest=1000 if is_batched else 200,
        )

    @lazy
    def index_use(self) -> IndexUse:  # type: ignore[override]
        return IndexUse.NONE if self.is_fully_traced else index_use(self._as_written, self._samples)

    @lazy
    def _function(self) -> Function:
        return replace(self._as_written, renumbers=self.index_use is IndexUse.RENUMBERED)

    def _call_on_data(self, whole: Sequence[Indices]) -> Any:
        """As they were passed, if that works. A study may want no more than this one call."""
        indexes = indexes_of(self._samples)
        if indexes and all(index.is_unique for index in indexes):
            with contextlib.suppress(Exception):
                return self._call_on_rows(self._as_written, whole)
        return self._call_on_rows(self._function, whole)

    def _swapped(self) -> Flags:
        """The terms that trade places when the rows are shuffled, as a frame's groups may."""
        swapped, generator = np.zeros(self.estimate.size, bool), Stream("order check").generator()
        natives = [argument.native for sample in self._samples for argument in sample.arguments]
        if (
            swapped.size < 2
            or self.layout.labels
            or self.is_fully_traced
            or not any(hasattr(a, "columns") for a in natives)
        ):
            return swapped
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            for _ in range(12):
                rows = [generator.permutation(sample.n) for sample in self._samples]
                values = self.layout.read(self._call_on_rows(self._function, rows))
                if not np.allclose(np.sort(values), np.sort(self.estimate), 1e-6, 0.0, True):
                    break
                swapped |= ~np.isclose(values, self.estimate, 1e-5, 0.0, True)
        return swapped

    def evaluate(self, *resamples: Resamples) -> Floats:
        parts = cast("Sequence[AsData]", resamples)

        def place(k: int) -> tuple[str, list[Any]]:
            fresh = [a for part in parts for a in list(part.arguments())[k]]
            return f"resample {resamples[0].start + k}", fresh

        with np.errstate(all="ignore"):
            if self._is_weighted or not isinstance(resamples[0], AsData):
                return self._call_weighted(cast(AsWeights, resamples[0]))
            if resamples[0].count > 1 and self._resamples_first is not None:
                try:
                    stacks = [stack for part in parts for stack in part.stacked()]
                    return self._call_batch(stacks, self._resamples_first)
                except Exception:
                    pass  # single calls find the resample at fault
            return self._call_each(self._arguments(parts), resamples[0].count, place)

    def without(self, part: int, deleted: DeletedUnits, start: int, stop: int) -> Floats:
        values = np.full((len(self.names), stop - start), np.nan)
        rows = [np.arange(other.n * (k != part)) for k, other in enumerate(self._samples)]
        for unit in range(start, stop):
            checkpoint()
            rows[part] = np.flatnonzero(deleted.of_rows != unit)
            values[:, unit - start] = self.on_rows(rows)
        return values

    def on_rows(self, rows: Sequence[Indices]) -> Floats:
        """NaN if it fails, as it may if it insists on n rows."""
        try:
            with np.errstate(all="ignore"):
                return self.layout.read(self._call_on_rows(self._function, rows))
        except Exception:
            return np.full(len(self.names), np.nan)

    def _take(self, rows: Sequence[Indices]) -> list[Any]:
        return [a for s, kept in zip(self._samples, rows, strict=True) for a in s.take(kept)]

    def _call_on_rows(self, function: Function, rows: Sequence[Indices]) -> Any:
        weights = self._samples[0].design.weights
        return function(
            self._take(rows), None if weights is None else self._scaled(weights[rows[0]])
        )

    def _scaled(self, weights: Floats) -> Floats:
        return weights * self._samples[0].design.mean_weight

    def _require_weights(self, cause: str) -> None:
        if len(self._samples) > 1 or not self._as_written.takes_weights:
            raise InputError(
                f"{cause} each row a weight, so {self._name} must take one sample and a "
                "`weights` argument, as numpy.average does. Or use a built-in statistic."
            )

    def _arguments(self, resamples: Sequence[AsData]) -> Iterable[Sequence[Any]]:
        if self._stacks and all(
            type(a.native) is np.ndarray for s in self._samples for a in s.arguments
        ):
            return zip(*(stack for part in resamples for stack in part.stacked()), strict=True)
        parts = zip(*(part.arguments() for part in resamples), strict=True)
        return ([argument for part in row for argument in part] for row in parts)

    def _call_each(
        self,
        resamples: Iterable[Sequence[Any]],
        count: int,
        place: Callable[[int], tuple[str, list[Any]]],
    ) -> Floats:
        values = np.empty((len(self.names), count))
        function, is_scalar, only_term = self._function, self.layout.is_scalar, values[0]
        for k, arguments in enumerate(resamples):
            checkpoint()
            try:
                value = function(arguments)
            except (Exception, SystemExit) as error:
                raise self._failure(error, *place(k)) from error
            if is_scalar and isinstance(value, float):
                only_term[k] = value
            else:
                values[:, k] = self.layout.read(value)
        return values

    def _call_weighted(self, part: AsWeights) -> Floats:
        self._require_weights("This scheme gives")
        sample = self._samples[0]
        if sample.design.weights is not None and isinstance(part, AsRows):
            base = self._scaled(sample.design.weights)
            cases = ((sample.take(rows, ids), base[rows]) for rows, ids in part.rows())
        else:
            lines = self._scaled(part.weights()) if self._is_weighted else part.weights() / sample.n
            cases = ((sample.take(np.arange(sample.n)), line.copy()) for line in lines)
        values = np.empty((len(self.names), part.count))
        for k, (arguments, weights) in enumerate(cases):
            checkpoint()
            try:
                value = self._function(arguments, weights)
            except Exception as error:
                place = f"resample {part.start + k}"
                raise self._failure(error, place, [*arguments, weights]) from error
            values[:, k] = self.layout.read(value)
        return values

    def _call_batch(self, stacks: Sequence[Any], resamples_first: bool) -> Floats:
        axis = -1 if all(array.ndim == 1 for array in self._arrays) else 1
        value = self._as_written.function(*stacks, axis=axis)
        return self.layout.read_batch(value, len(stacks[0]), resamples_first)

    @lazy
    def _resamples_first(self) -> bool | None:
        """Whether a batch's values have the resamples first or last; None if batches mislead.

        A function can take `axis` and still mix resamples, so a batch is checked against
        single calls.
        """
        if not (self._as_written.takes_axis and self._stacks) or any(
            array is None for array in self._arrays
        ):
            return None
        generator = Stream("batch check").generator()
        rows = [generator.integers(s.n, size=(3, s.n), dtype=np.uint32) for s in self._samples]
        with np.errstate(all="ignore"):
            for resamples_first in (False, True):
                try:
                    singles = [self._as_written(self._take(one)) for one in zip(*rows, strict=True)]
                    expected = np.array([self.layout.read(value) for value in singles]).T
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

    def _failure(self, error: BaseException, where: str, arguments: list[Any]) -> StatisticError:
        if self._function.renumbers:
            renumbered(arguments)
        has_repeats = not all(index.is_unique for index in indexes_in(arguments))
        advice = _REPEATED_LABELS * (has_repeats and self.index_use is IndexUse.READ)
        return StatisticError(
            f"{self._name} raised {type(error).__name__} on {where}: {error}",
            arguments[0] if len(arguments) == 1 else tuple(arguments),
            advice,
        )
