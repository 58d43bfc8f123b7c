"""How schemes, statistics and inference meet without importing each other.

A `Scheme` turns a sample into a `Population`, which draws `Resamples`. A `Statistic` turns a
sample into `Estimator` objects, which read resamples and describe their output with `Term`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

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

    def __or__(self, other: "Demand") -> "Demand":
        if self.sorted_by is None or self.sorted_by != other.sorted_by:
            return Demand(self.rows or other.rows)
        if self.ranks is None or other.ranks is None:
            return Demand(sorted_by=self.sorted_by)
        return Demand(sorted_by=self.sorted_by, ranks=self.ranks | other.ranks)


@dataclass(eq=False)
class Resamples(ABC):
    """Resamples `start` to `stop` of one sample. Each form is worked out when it is asked for."""

    sample: Sample
    start: int
    stop: int
    size: int
    """Rows in each resample, which is also the sum of its weights."""

    @property
    def count(self) -> int:
        return self.stop - self.start

    @abstractmethod
    def rows(self) -> Indices:
        """The rows of each resample, in random order."""

    @abstractmethod
    def weights(self, sorted_by: int | None = None) -> Weights:
        """The weight of each row: in the sample's order, or by rising value in one column."""

    def tiles(self) -> Iterator[Weights]:
        """The weights in consecutive pieces, whose edges do not depend on `count`."""
        yield self.weights()

    def order_statistic(self, column: int, rank: int) -> Floats | None:
        """The value of this rank in each resample, if it is known without the weights."""
        return None

    def arguments(self) -> Iterator[list[Any]]:
        """Each resample as fresh objects of the types that the user passed."""
        return map(self.sample.take, self.rows())

    @abstractmethod
    def stacked(self) -> list["np.ndarray[Any, Any]"]:
        """Each array that the user passed, with the resamples along a new first axis."""

    @abstractmethod
    def nested(self, stream: Stream, each: int, start: int, stop: int) -> "Resamples":
        """Second-level resamples `start` to `stop`; number k is drawn from resample k // each."""


class Population(ABC):
    """What stands in for the unknown population of one sample."""

    sample: Sample
    size: int
    """Rows in each resample."""
    description: str

    @abstractmethod
    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples: ...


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

    @abstractmethod
    def batch(self, demand: Demand) -> int:
        """How many resamples to evaluate at once, when they are drawn for this demand."""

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
