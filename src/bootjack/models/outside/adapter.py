"""The contract by which another library's fitted model is fitted again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any
from warnings import WarningMessage, catch_warnings, simplefilter

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.process_wide import own_warning_filters
from bootjack.models.outside.linear import Linear
from bootjack.models.outside.rows import Drawn, Rows
from bootjack.schemes.scheme import Scheme

_SLACK = 0.01
"""Two fits that are so many standard errors apart differ only by where their searches stopped."""


class Adapter(ABC):
    """It holds the model's rows and options. The model itself stays behind, since it may not
    survive the move to a worker."""

    description: str
    remedy: str
    """If a refit does not give the model's estimates."""
    rows: Rows

    @abstractmethod
    def fit(self, drawn: Drawn, without: Collection[str] = ()) -> tuple[Any, bool]:
        """A new model on these rows, and whether it converged.

        `without` names columns of the design that these rows make redundant. They are left out,
        unless the adapter has `equivalents`.
        """

    @abstractmethod
    def coefficients(self, model: Any, without: Collection[str] = ()) -> dict[str, float]: ...

    @abstractmethod
    def reproduces(self, model: Any, refitted: Any) -> bool: ...

    # The rest is optional.

    name = "fitted"
    """Of the family of `regress` whose coefficients mean the same, or "cox"."""
    is_penalised = False
    is_random = False
    """Whether two fits to the same rows may differ."""
    scheme: Scheme | None = None
    linear: Linear | None = None
    equivalents: Callable[[Any, Floats], list[Any]] | None = None
    """From a fit and directions that its rows leave undetermined, to fits that are as good."""

    def covariance(self, model: Any) -> Floats | None:
        """The model's own, in the order of its coefficients. Other parameters may follow them."""
        return None

    def solve(self, drawn: Drawn) -> Floats | None:
        """The coefficients alone, if they can be had more quickly than by a `fit`."""
        return None

    def start_afresh(self) -> bool:
        """Gives up starting each fit from the model's estimates, and says whether it did so."""
        return False


def fitted_to_all(adapter: Adapter) -> tuple[Any, bool]:
    if adapter.rows.sample.design.crossed:
        raise InputError(
            f"Crossed clusters give each row a weight, and a {adapter.description} is refitted "
            "only to drawn rows. Name one kind with " + keyword("cluster") + "."
        )
    try:
        return adapter.fit(adapter.rows.drawn())
    except Exception as error:
        raise InputError(
            f"The model cannot be fitted to the data: it raised {type(error).__name__} "
            f"({error}). " + adapter.remedy
        ) from error


def are_close(theirs: Any, ours: Any, covariance: Floats | None = None) -> bool:
    theirs, ours = (np.ravel(np.asarray(v, np.float64)) for v in (theirs, ours))
    errors = np.nan if covariance is None else np.sqrt(np.abs(covariance.diagonal()))
    slack = np.where(errors > 0, _SLACK * errors, 1e-4 * np.nanmax(np.abs(theirs), initial=0.0))
    return theirs.shape == ours.shape and np.allclose(ours, theirs, 1e-7, slack, equal_nan=True)


@contextmanager
def quietly() -> Iterator[list[WarningMessage]]:
    """A library's warnings would be repeated for every resample, so they are only collected."""
    with own_warning_filters(), catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        simplefilter("always")
        yield caught
