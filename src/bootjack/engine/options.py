"""The options that every kind of bootstrap shares, checked once."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.random.words import seed_from
from bootjack.core.saving import source_paths
from bootjack.inference.methods import method_name
from bootjack.inference.question import Confidence

MAX_REPLICATES = 100_000_000
"""Resamples times terms: 800 MB."""
MAX_INNER = 100_000
MAX_WORKERS = 1024


@dataclass(frozen=True)
class Options:
    method: str
    confidence: Confidence
    seed: int
    n_resamples: int | None = None
    n_inner: int | None = None
    precision: float | None = None
    simultaneous: bool = False
    standard_error: Portable | str | None = None
    workers: int | None = None
    progress: bool | None = None
    streams: tuple[str, ...] = ()
    usual_resamples: int | None = None
    """These two are set for each of several groups."""
    caution: float = 1.0
    """Tails are raised to this power, to allow for a statistic that was chosen from the data."""
    sources: tuple[str, ...] = ()
    """The paths of the data, which a result must not be saved over."""

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "Options":
        """From the keywords of a public function, which may lack some of the shared ones."""
        errors = arguments.get("standard_error")
        as_given = ("n_resamples", "n_inner", "precision", "simultaneous", "workers", "progress")
        return cls(
            method_name(arguments.get("method", "auto")),
            Confidence(arguments.get("level", 0.95), arguments.get("alternative", "two-sided")),
            seed_from(arguments["rng"]),
            standard_error=Portable(errors) if callable(errors) else errors,
            sources=source_paths(map(arguments.get, ("data", "a", "b"))),
            **{name: arguments[name] for name in as_given if name in arguments},
        )

    def __post_init__(self) -> None:
        for name, least, most in (
            ("n_resamples", 2, MAX_REPLICATES),
            ("n_inner", 2, MAX_INNER),
            ("workers", 1, MAX_WORKERS),
        ):
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(self, name, whole_number(name, value, least, most))
        if self.precision is not None:
            if self.n_resamples is not None:
                raise InputError(
                    "Give either "
                    + keyword("n_resamples")
                    + " or "
                    + keyword("precision")
                    + ", not both."
                )
            if not isinstance(self.precision, Real) or not 0.001 <= self.precision <= 1:
                raise InputError(
                    f"The precision is {self.precision!r}. It is the Monte Carlo error of a limit "
                    "in standard errors, from 0.001 to 1; try 0.01."
                )
        source = self.standard_error
        if not isinstance(source, Portable | None) and str(source) != "bootstrap":
            raise InputError(
                f"standard_error is {self.standard_error!r}. Pass a function that takes the same "
                "arguments as the statistic, or 'bootstrap'."
            )


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 or value < least:
        raise InputError(keyword(name) + f" is {value!r}. Use a whole number of at least {least}.")
    number: int = int(value)  # type: ignore[call-overload]
    if number > most:
        raise InputError(
            keyword(name) + f" is {number:,}, and the limit is {most:,}. Ask for fewer."
        )
    return number


def numbers_for(name: str, value: Any, terms: Sized) -> list[float]:
    """An option that is one number, or one for each term."""
    try:
        numbers = np.broadcast_to(np.asarray(value, np.float64), len(terms))
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all():
        raise InputError(f"The {name} is {value!r}. Give one finite number, or one for each term.")
    return list(numbers.tolist())


def several(name: str, value: Any) -> list[Any]:
    """An option that is one value or a list of them."""
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if not values:
        raise InputError("The list for " + keyword(name) + " is empty. Give at least one value.")
    return [v.item() if isinstance(v, np.generic) else v for v in values]
