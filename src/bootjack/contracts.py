"""How schemes, statistics and inference meet without importing each other.

A `Scheme` turns a sample into a `Population`, which draws `Resamples`. A `Statistic` turns a
sample into `Estimator` objects, which read resamples and describe their output with `Term`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from bootjack.arrays import Floats, Indices, Weights
from bootjack.lazy import lazy
from bootjack.random.stream import Stream
from bootjack.sample import Sample


@dataclass(frozen=True)
class Finding:
    """Something that the reader of a result should know.

    Attributes
    ----------
    code : str
        A stable name for programs to test, such as ``"dominating-row"``.
    message, remedy : str
        What was found, and what to do about it.
    serious : bool
        Whether it was also raised as a `BootstrapWarning`.
    term : str or None
        The term that it is about, or None for the whole result.
    row : int or None
        The position in the input of the row that it is about, counted from 0.
    """

    code: str
    message: str
    remedy: str
    serious: bool = False
    term: str | None = None
    row: int | None = None

    def __str__(self) -> str:
        subject = "" if self.term is None else f"{self.term}: "
        return f"{subject}{self.message} {self.remedy}"


@dataclass(frozen=True, eq=False)
class Quantile:
    """Marks a term as the quantile `p` of some sorted values."""

    p: float
    values: Floats

    @lazy
    def has_ties(self) -> bool:
        return bool((self.values[1:] == self.values[:-1]).any())


@dataclass(frozen=True, eq=False)
class Term:
    """One number that a statistic returns, and what is known about it before resampling."""

    name: str
    bounds: tuple[float, float] = (-np.inf, np.inf)
    scale: Literal["plain", "log", "fisher"] = "plain"
    """Where its standard error depends least on its value."""
    normal_theory: Literal["t", "chi-square"] | None = None
    """The interval that would hold, or nearly, for normal data."""
    robust: bool = False
    """Whether the most extreme values have little influence on it."""
    power: int = 1
    ddof: int = 1
    """For the chi-square interval: it is this power of the sd with divisor n - ddof."""
    successes: int | None = None
    """Set if it is a proportion."""
    quantile: Quantile | None = None


@dataclass(frozen=True)
class Demand:
    """What estimators read from a resample, so that a scheme can draw no more than that."""

    rows: bool = False
    """The rows in the order drawn."""
    sorted_by: int | None = None
    """The one column by which all readers want the weights sorted."""
    ranks: frozenset[int] | None = None
    """The only order statistics of that column that are read."""
    total: int = 0
    """How many resamples the whole run has."""

    def __or__(self, other: "Demand") -> "Demand":
        if self.sorted_by is None or self.sorted_by != other.sorted_by:
            return Demand(self.rows or other.rows)
        if self.ranks is None or other.ranks is None:
            return Demand(sorted_by=self.sorted_by)
        return Demand(sorted_by=self.sorted_by, ranks=self.ranks | other.ranks)


@dataclass(eq=False)
class Resamples(ABC):
    """Resamples `start` to `stop` of one sample. Each form is worked out when it is asked for.

    They are either weights on the sample's rows, or new `values`.
    """

    sample: Sample
    start: int
    stop: int
    size: int
    """Rows in each resample, which is also the sum of its weights."""

    has_rows: ClassVar[bool] = True
    """False if the weights are fractions, so that there are no rows to hand to a function."""

    @property
    def count(self) -> int:
        return self.stop - self.start

    def values(self) -> Floats | None:
        """New values, if that is what they are: (columns, resamples, rows)."""
        return None

    def sorted_values(self, column: int) -> Floats | None:
        return None

    def weights(self, sorted_by: int | None = None) -> Weights:
        """The weight of each row: in the sample's order, or by rising value in one column."""
        raise NotImplementedError

    def tiles(self) -> Iterator[Weights]:
        """The weights in consecutive pieces, whose edges do not depend on `count`."""
        yield self.weights()

    def order_statistic(self, column: int, rank: int) -> Floats | None:
        """The value of this rank in each resample, if it is known without the weights."""
        return None

    def arguments(self) -> Iterator[list[Any]]:
        """Each resample as fresh objects of the types that the user passed, in random order."""
        raise NotImplementedError

    def stacked(self) -> list["np.ndarray[Any, Any]"]:
        """Each array that the user passed, with the resamples along a new first axis."""
        raise NotImplementedError

    def nested(self, inner: "Inner") -> "Resamples":
        raise NotImplementedError


@dataclass(frozen=True)
class Inner:
    """Second-level resamples `start` to `stop`. Number k is drawn from resample k // each."""

    stream: Stream
    each: int
    start: int
    stop: int
    shared_noise: bool = False
    """Whether every resample's own resamples come from the same random numbers."""


Need: TypeAlias = Literal["tails", "jackknife", "errors", "ranks"]
"""Evidence that an interval may read: enough replicates to reach its level, leave-one-out values,
a standard error for each replicate, or a second level of replicates."""

Pilot: TypeAlias = Callable[["Population"], Floats]
"""From a trial run under a population, each term's replicates less its estimate."""


class Population(ABC):
    """What stands in for the unknown population of one sample."""

    sample: Sample
    size: int
    """Rows in each resample."""
    description: str
    kind: Literal["rows", "weights", "subsamples", "smoothed", "model"] = "rows"
    refusals: Mapping[Need, str] = MappingProxyType({})
    """The evidence that would be invalid under it, and why."""
    runs_user_code: bool = False
    is_slow_to_fit: bool = False

    @property
    def is_the_sample(self) -> bool:
        """If so, a statistic's value in it is the estimate."""
        return self.kind not in ("smoothed", "model")

    @abstractmethod
    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples: ...

    @abstractmethod
    def batch(self, demand: Demand) -> int:
        """How many resamples to draw at once, to stay in the processor's cache."""

    def ideal(self, rows: int) -> Resamples | None:
        """One evenly spread resample of about this size, which stands for the population."""
        return None

    def tuned(self, pilot: Pilot) -> "Population":
        """The population with any option settled that depends on the statistic."""
        return self

    def rescaling(self) -> tuple[Floats, Floats] | None:
        """If resamples are smaller than the sample: factors for each term's errors and for its
        standard errors."""
        return None

    def findings(self) -> list[Finding]:
        return []


class Scheme(ABC):
    """A way of resampling, holding its own options."""

    @abstractmethod
    def bind(self, sample: Sample, size: int | None = None) -> Population:
        """`size` overrides the number of rows in each resample."""


class Estimator(ABC):
    """A statistic bound to its samples. Its arrays have a line for each term."""

    terms: tuple[Term, ...]
    estimate: Floats
    demand: Demand
    has_formula: bool = False
    """Whether `with_standard_errors` and `standard_error` work."""
    is_function: bool = False
    """Whether it runs the user's code."""
    is_batched: bool = True
    """Whether one call serves many resamples."""
    batch: int = 1 << 20
    """The most resamples to evaluate at once."""
    most_rows: int = 1 << 22
    """The largest ideal resample that it can afford."""
    most_rows_to_nest: int = 1000
    """The largest sample for which it can afford a second level of resampling by default."""

    @abstractmethod
    def evaluate(self, *resamples: Resamples) -> Floats:
        """The terms on each resample. There is one argument for each independent sample."""

    def with_standard_errors(self, *resamples: Resamples) -> tuple[Floats, Floats]:
        """The terms on each resample, and their standard errors by the statistic's formula."""
        raise NotImplementedError

    def standard_error(self) -> Floats:
        """The formula's standard error of the estimate."""
        raise NotImplementedError

    @abstractmethod
    def units(self, part: int) -> int:
        """How many deletions the jackknife makes in one of the independent samples."""

    @abstractmethod
    def jackknife(self, part: int, start: int, stop: int) -> Floats:
        """The terms with each of the units `start` to `stop` left out."""

    def unit_of_rows(self, part: int) -> Indices | None:
        """The unit that holds each row, unless unit i is row i."""
        return None

    def row_by_row(self) -> "Estimator":
        """The same estimator, with a jackknife that deletes single rows whatever the cost."""
        return self

    def hidden_bounds(self, term: int) -> tuple[float, float]:
        """The range that a term seems to have, if `Term.bounds` could not know it."""
        return self.terms[term].bounds


class Statistic(ABC):
    """Something to estimate. The built-in ones are in `bootjack.stats`."""

    @abstractmethod
    def bind(self, samples: Sequence[Sample]) -> list[Estimator]: ...
