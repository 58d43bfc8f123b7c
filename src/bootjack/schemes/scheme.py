"""The contract of a scheme: bound to a sample, it is a population, which draws resamples."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

from bootjack.core.arrays import Floats
from bootjack.core.calls import name_in
from bootjack.core.errors import Finding
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.model_terms import FOR_ROWS
from bootjack.inference.rules import Case, Outcome, Rule
from bootjack.inference.terms import Need

if TYPE_CHECKING:
    from bootjack.schemes.responses import Generative

Pilot: TypeAlias = Callable[["Population"], Floats]
"""From a trial run under a population, the replicates less the estimates: (terms, resamples)."""

NO_REFUSALS: Mapping[Need, str] = MappingProxyType({})


class Population(ABC):
    """What stands in for the unknown population of one sample."""

    sample: Sample
    size: int
    """Units in each resample."""
    description: str

    @abstractmethod
    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Resamples:
        """Resample k must depend on nothing but the stream and k."""

    # The rest is optional.

    repeats_rows: bool = False
    """Whether a resample is as many of the sample's own rows, and so cannot pass their range."""
    is_the_sample: bool = True
    """If so, a statistic's value in it is the estimate. If not, `ideal` shows that value."""
    refusals: Mapping[Need, str] = MappingProxyType({"ranks": "the scheme cannot be nested"})
    """The evidence that would be invalid under it, and why. One whose resamples have `nested`
    sets `NO_REFUSALS`."""
    cost: Cost = Cost(3.0)
    """Of drawing a unit."""
    sets_spread: bool = False
    """Whether `rescaling` is for replicates that have first been brought to a spread of 1."""

    def batch(self, demand: Demand) -> int:
        """How many resamples to draw at once: enough to repay a thread, yet within the cache."""
        return max(1, (1 << 19) // self.sample.n)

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

    def converges(self, term: int) -> bool:
        """If resamples are smaller: whether larger ones plainly have smaller errors."""
        return True

    def findings(self) -> list[Finding]:
        return []


@dataclass(frozen=True)
class Nesting:
    """How a second level of resampling finds standard errors."""

    each: int = 50
    """Resamples of each resample."""
    rows: int = 50
    """Thousands of outer resamples times rows that are affordable by default."""
    shares_noise: bool = False
    """Whether all share their random numbers, so that the noise cancels. They then replace a
    statistic's own formula, which knows nothing of a fitted population."""


class Scheme(ABC):
    """A way of resampling, holding its own options."""

    @abstractmethod
    def bind(self, sample: Sample, size: int | None = None) -> Population:
        """`size` overrides the number of rows in each resample."""

    # The rest is optional.

    rules: ClassVar[Sequence[Rule[Case]]] = ()
    fallbacks: ClassVar[Sequence[Rule[Outcome]]] = ()
    """Its rows in the two tables of ``method="auto"``."""
    model_rules: ClassVar[Sequence[Rule[Case]]] = FOR_ROWS
    """What replaces its `rules` for the terms of a fitted model."""
    keeps_covariates: ClassVar[bool] = False
    """Whether it draws only new responses for a fitted model."""
    impose_null: bool = False
    """Whether it can draw them with a null hypothesis made true."""
    nesting: ClassVar[Nesting] = Nesting()
    takes_one_sample: ClassVar[bool] = False
    shares_passes: ClassVar[bool] = False
    """Whether one reading of the data serves all groups, which must then be analysed in turn."""

    def bind_model(self, sample: Sample, model: "Generative") -> Population:
        """In place of `bind`, if the statistic is a fitted model."""
        return self.bind(sample)

    def account(self, population: Population) -> str:
        """For a paper. It follows the number of resamples."""
        return "resamples of " + population.description


@dataclass(frozen=True)
class Registered:
    name: str
    """As it is typed in the shell."""
    scheme: type[Scheme]
    example: Mapping[str, Any]
    """The options with which the contract tests run it, on a few dozen rows."""
    for_data: bool
    """Whether `bootstrap` and `compare` take it."""
    for_models: bool
    """Whether `regress` does."""
    aliases: tuple[str, ...]

    @property
    def summary(self) -> str:
        return (self.scheme.__doc__ or "").partition("\n")[0]


SCHEMES: dict[str, Registered] = {}
"""`bootjack.schemes`, the shell's names and help, and the contract tests all come from this."""

_Class = TypeVar("_Class", bound=type[Scheme])


def register(
    name: str, *aliases: str, for_data: bool = True, for_models: bool = False, **example: Any
) -> Callable[[_Class], _Class]:
    def add(scheme: _Class) -> _Class:
        SCHEMES[name] = Registered(name, scheme, example, for_data, for_models, aliases)
        return scheme

    return add


def scheme_named(text: str) -> Registered | None:
    """Whatever its letter case, spaces and hyphens, and any options in brackets."""

    def letters(name: str) -> str:
        return name_in(name).replace("_", "")

    names = ((name, entry) for entry in SCHEMES.values() for name in (entry.name, *entry.aliases))
    return next((entry for name, entry in names if letters(name) == letters(text)), None)
