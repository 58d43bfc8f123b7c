"""What fitted models add to `contracts`: terms that know their degrees of freedom, and schemes
that make new responses from the fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootjack.arrays import Floats
from bootjack.contracts import Population, Resamples, Scheme, Term
from bootjack.errors import InputError
from bootjack.sample import Sample


@dataclass(frozen=True, eq=False)
class ModelTerm(Term):
    """A parameter of a model, or a function of its parameters."""

    degrees: float = np.inf
    """Of its sandwich standard error: few if it rests on few units, and 0 if on one."""
    is_linear: bool = True
    """Whether, on its scale, it is linear in the parameters."""
    imposes_null: bool = False
    """Whether its estimator can redo the resamples with a null value imposed."""


class Model(ABC):
    """What a scheme may ask of a fitted model. In place of resamples, None means the data."""

    name: str

    @abstractmethod
    def parameters(self, resamples: Resamples | None) -> Floats:
        """All that `simulate` needs, on a line for each resample."""

    @abstractmethod
    def simulate(self, parameters: Floats, rng: np.random.Generator) -> list[Any]:
        """One new sample, as `Resamples.arguments` gives it."""

    def split(self, resamples: Resamples | None, pooled: bool) -> tuple[Floats, Floats]:
        """Fitted values and errors, on a line for each resample.

        Pooled errors may be moved to another row, and the others may only change sign.
        """
        raise InputError(
            "A likelihood has no residuals to resample. Use scheme=None, or pass `simulate` for "
            "the parametric bootstrap."
        )

    def join(self, fitted: Floats, errors: Floats) -> Floats:
        """Responses from fitted values and pooled errors."""
        raise NotImplementedError


class ModelScheme(Scheme):
    """A scheme that keeps the covariates, and draws new responses from a fitted model."""

    impose_null: bool = False

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        raise InputError(
            f"The {type(self).__name__} scheme needs a fitted model. Use it with "
            "bootjack.regress, or leave out `scheme`."
        )

    @abstractmethod
    def bind_model(self, sample: Sample, model: Model) -> Population: ...


class Responses(Resamples):
    """Resamples that keep every row and its covariates. Their `values` are the new responses."""


class Multiplied(Responses):
    """New responses whose errors are the data's, times one number for each unit."""

    @abstractmethod
    def multipliers(self) -> Floats:
        """A line for each resample."""
