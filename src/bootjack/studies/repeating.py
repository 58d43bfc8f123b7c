"""Bootstraps of many samples from a known population, reduced to their limits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError, RunError, StatisticError
from bootjack.core.interrupt import checkpoint
from bootjack.core.random.words import Stream
from bootjack.core.sample import Sample
from bootjack.engine.loop import repeat, threads_for
from bootjack.engine.options import Options
from bootjack.engine.plan import analyse
from bootjack.inference.question import Confidence
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.functions import UserFunction
from bootjack.statistics.statistic import Statistic
from bootjack.studies.sources import KnownPopulation

T = TypeVar("T")

_TRIES = 20


@contextmanager
def unless_unusable() -> Iterator[None]:
    """Skips a sample that has no answer, such as a constant one for a correlation."""
    try:
        yield
    except (StatisticError, RunError):
        raise
    except InputError:
        return


def first_usable(answer: Callable[[int], T]) -> T:
    """An error on each of the first samples is a fault in the request, and is raised."""
    for k in range(_TRIES):
        with unless_unusable():
            return answer(k)
    return answer(_TRIES)


def on_one_grid(
    statistics: Sequence[Statistic], source: KnownPopulation, n: int
) -> list[Statistic]:
    """A curve takes its points from a sample of its own, so that all the others share them."""

    def spare(k: int) -> Iterator[Sample]:  # only a curve asks for it
        yield from source.samples(-1 - k, n)

    return first_usable(lambda k: [statistic.shared_by(spare(k)) for statistic in statistics])


@dataclass(frozen=True)
class Cell:
    """One size, scheme, method, level and term, over all the samples."""

    labels: dict[str, Any]
    truth: float
    confidence: Confidence
    low: Floats
    high: Floats
    """NaN where a sample gave an error in place of an interval."""


@dataclass(frozen=True)
class Study:
    source: KnownPopulation
    statistics: Sequence[Statistic]
    methods: Sequence[str]
    confidences: Sequence[Confidence]
    options: Options
    n_samples: int

    def cells(self, n: int, scheme: Scheme | None, truth: Any) -> list[Cell]:
        terms = first_usable(lambda k: self._limits(k, n, scheme)[0])
        truths = self._truths(truth, n, len(terms))
        shape = (len(self.methods), len(self.confidences), 2, len(terms))

        def job(start: int, stop: int) -> Floats:
            limits = np.full((*shape, stop - start), np.nan)
            for k in range(start, stop):
                checkpoint()
                with unless_unusable():
                    limits[..., k - start] = self._limits(k, n, scheme)[1]
            return limits

        runs_user_code = any(isinstance(statistic, UserFunction) for statistic in self.statistics)
        is_safe = self.source.is_thread_safe and not runs_user_code and scheme is None
        workers = self.options.workers or (threads_for(partial(job, 0, 1)) if is_safe else 1)
        limits = repeat(job, self.n_samples, 8, workers, self.options.progress, not is_safe)
        labels = {"n": n, "scheme": "rows" if scheme is None else _label(scheme)}
        return [
            Cell(
                {**labels, "method": method, "level": confidence.level, "term": term},
                float(truths[t]),
                confidence,
                limits[m, c, 0, t],
                limits[m, c, 1, t],
            )
            for m, method in enumerate(self.methods)
            for c, confidence in enumerate(self.confidences)
            for t, term in enumerate(terms)
        ]

    def _limits(self, k: int, n: int, scheme: Scheme | None) -> tuple[tuple[str, ...], Floats]:
        """All methods and levels read the same resamples."""
        seed = int(Stream.of(self.options.seed).child(n).child(k).key)
        highest = min(self.confidences, key=lambda confidence: confidence.tail)
        options = replace(self.options, seed=seed, confidence=highest, workers=1, progress=False)
        analysis = analyse(self.source.samples(k, n), self.statistics, scheme, options)
        limits = [
            [
                analysis.limits(analysis.question(method, c, options.simultaneous))
                for c in self.confidences
            ]
            for method in self.methods
        ]
        return analysis.names, np.array(limits)

    def _truths(self, truth: Any, n: int, terms: int) -> Floats:
        if truth is None:
            return self.source.values(self.statistics, n)
        try:
            truths = np.broadcast_to(np.asarray(truth, np.float64), terms)
        except (TypeError, ValueError):
            truths = np.array([np.nan])
        if np.isnan(truths).any():
            raise InputError(
                f"The truth is {truth!r}. Give one number for each of {terms} term(s)."
            )
        return truths


def _label(scheme: Scheme) -> str:
    """Its repr, without the options that are at their defaults."""
    if not is_dataclass(scheme):
        return repr(scheme)
    options = ((f.name, repr(getattr(scheme, f.name)), repr(f.default)) for f in fields(scheme))
    changed = ", ".join(f"{name}={value}" for name, value, usual in options if value != usual)
    return f"{type(scheme).__name__}({changed})"
