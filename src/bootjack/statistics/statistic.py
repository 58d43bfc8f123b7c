"""The contract of a statistic: bound to samples, it is estimators, which read resamples."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices
from bootjack.core.errors import Finding
from bootjack.core.resamples import Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.terms import Term

if TYPE_CHECKING:
    from bootjack.statistics.tracing.streamed import Streamed

Ratio: TypeAlias = tuple[Floats, Floats]
"""Each row's part in a numerator and in a denominator."""


@dataclass(frozen=True)
class Deletions:
    """The jackknife of one independent sample."""

    count: int
    values: Callable[[int, int], Floats]
    """The terms under deletions `start` to `stop`: (terms, deletions)."""
    at_once: int | None = None
    """Given if each deletion takes a pass over the rows."""
    of_units: Callable[[], Indices] | None = None
    """Which deletion leaves out each unit of the design, unless they are numbered alike."""
    summaries: Callable[[], Floats] | None = None
    """As `inference.jackknife.summarise` gives them, if the rows are not there to leave out."""
    known: Callable[[], Floats] | None = None
    """The same, if they follow from summaries that have been found already."""
    is_formula: bool = False
    """Whether the values come without calling the user's function, if the statistic has one."""


@dataclass(frozen=True)
class ErrorFormula:
    """Standard errors without a second level of resampling."""

    of_estimate: Callable[[], Floats]
    with_replicates: Callable[..., tuple[Floats, Floats]]
    """Called as `evaluate` is, it gives the replicates and their standard errors."""


class IndexUse(IntEnum):
    """What a function makes of the labels in a pandas index."""

    NONE = 0
    RENUMBERED = 1
    """It does not read them and cannot take repeated ones, so it gets row numbers."""
    READ = 2


class Estimator(ABC):
    """A statistic bound to its samples."""

    terms: tuple[Term, ...]
    estimate: Floats

    @abstractmethod
    def evaluate(self, *resamples: Resamples) -> Floats:
        """(terms, resamples). There is one argument for each independent sample."""

    @abstractmethod
    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        """Of sample number `part`. Unless `by_unit`, it may delete groups of units to save time."""

    # The rest is optional.

    demand: Demand = Demand()
    cost: Cost = Cost()
    index_use: IndexUse = IndexUse.NONE
    reference: "Estimator | None" = None
    """Of a compiled function: the same by calls, which the engine checks the replicates against."""
    branches: bool = False
    """Whether a compiled function lacks a value wherever it would take another branch."""
    can_redraw: bool = True
    """Whether `evaluate` gives its replicates again. A function of shuffled terms does not."""
    findings: tuple[Finding, ...] = ()

    def lacking(self, values: Floats) -> list[int]:
        """The resamples or deletions in which a term that has an estimate has no finite value."""
        is_found = np.isfinite(values[np.isfinite(self.estimate)]).all(axis=0)
        return np.flatnonzero(~is_found).tolist()

    def error_formula(self) -> ErrorFormula | None:
        return None

    def summed(self, part: int) -> Sequence[object]:
        """The `Sums` that it reads of a sample's resamples, so that one pass can find them all."""
        return ()

    def prepare(self, n_resamples: int, with_errors: bool) -> None:
        """Called before a pass, for an estimator that reads its data once for all resamples."""
        return


class ImposesNull(Estimator):
    """The capability behind the need "nulls"."""

    @abstractmethod
    def under_null(self, *resamples: Resamples) -> Floats:
        """What `NullTests` reads: (5, terms, resamples)."""


class Statistic(ABC):
    """Something to estimate. The built-in ones are in `bootjack.stats`."""

    @abstractmethod
    def bind(self, samples: Sequence[Sample]) -> list[Estimator]: ...

    # The rest is optional.

    reads_columns: ClassVar[bool] = True
    """False for a model, whose errors must be independent from row to row, and not its columns."""

    @property
    def spelled_out(self) -> float:
        """Frequencies up to this total are spelled out as repeated rows."""
        return 100_000

    @property
    def may_stack(self) -> bool:
        """Whether it has one term for each column, and many columns are cheaper together."""
        return False

    @property
    def points(self) -> int:
        """How many a curve has, once it is `shared_by` its samples."""
        return 1

    def class_columns(self, names: Sequence[Any]) -> Iterable[int]:
        """The places of the columns that it reads as classes, which may be text."""
        return ()

    def natural_strata(self, sample: Sample) -> Flags | None:
        """Two classes of rows whose sizes it does not depend on, and that no resample may lack."""
        return None

    def shared_by(self, samples: Iterable[Sample]) -> "Statistic":
        """With what must be the same for all arms or groups, such as a curve's grid, settled."""
        return self

    def streamed(self, sketch: Sample) -> "Statistic | Streamed":
        """The same as one of the families that can be streamed, given a few of the rows."""
        return self

    def as_ratios(self, sample: Sample) -> list[Ratio]:
        """One for each term, if all are means or ratios of sums, which covariates can adjust."""
        return []


@dataclass(frozen=True)
class Wrapper(Statistic):
    """It has the facts of the statistic inside it."""

    statistic: Statistic

    def views(self, samples: Iterable[Sample]) -> Iterable[Sample]:
        """The samples as that statistic gets them, without any that `bind` will refuse."""
        return samples

    @property
    def spelled_out(self) -> float:
        return self.statistic.spelled_out

    @property
    def points(self) -> int:
        return self.statistic.points

    def natural_strata(self, sample: Sample) -> Flags | None:
        return next(map(self.statistic.natural_strata, self.views([sample])), None)

    def shared_by(self, samples: Iterable[Sample]) -> Statistic:
        return replace(self, statistic=self.statistic.shared_by(self.views(samples)))

    def as_ratios(self, sample: Sample) -> list[Ratio]:
        return next(map(self.statistic.as_ratios, self.views([sample])), [])


@dataclass(frozen=True)
class Named(Wrapper):
    """A built-in under the user's name for it."""

    name: str

    def __repr__(self) -> str:
        return repr(self.statistic)

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        return renamed(self.statistic.bind(samples), self.name)

    def class_columns(self, names: Sequence[Any]) -> Iterable[int]:
        return self.statistic.class_columns(names)

    def streamed(self, sketch: Sample) -> Statistic:
        return self.statistic


def renamed(estimators: Sequence[Estimator], name: str) -> list[Estimator]:
    """Several terms keep their own names after it."""
    is_one = sum(len(estimator.terms) for estimator in estimators) == 1
    copies = list(map(copy.copy, estimators))
    for own in copies:
        own.terms = tuple(
            replace(t, name=name if is_one else f"{name}: {t.name}") for t in own.terms
        )
    return copies


def term_for_column(term: Term, sample: Sample, column: int) -> Term:
    if sample.is_one_variable:
        return term
    named = object.__new__(type(term))  # `replace` would take most of the time of many columns
    vars(named).update(vars(term), name=f"{term.name} of {sample.names[column]}")
    return named
