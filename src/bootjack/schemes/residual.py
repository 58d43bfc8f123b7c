"""The residual bootstrap of a regression."""

from dataclasses import dataclass
from functools import partial

from bootjack.arrays import Floats
from bootjack.contracts import Population, Resamples
from bootjack.modelling import Model, ModelScheme
from bootjack.random.words import indices
from bootjack.sample import Sample
from bootjack.schemes.responses import FixedCovariates, Source, require_independent_rows
from bootjack.schemes.simulated import Noise


@dataclass(frozen=True)
class Residual(ModelScheme):
    """Keep the covariates, and add resampled residuals to the fitted values.

    The residuals are adjusted for leverage and centred. Choose it when the errors are not normal,
    but have the same distribution in every row. Gamma errors multiply the fitted values.
    """

    def bind_model(self, sample: Sample, model: Model) -> Population:
        require_independent_rows(sample, "Residual")
        return FixedCovariates(sample, "residuals", partial(_Pool, model))


class _Pool(Source):
    def __init__(self, model: Model, resamples: Resamples | None) -> None:
        self._model = model
        self._fitted, self._errors = model.split(resamples, pooled=True)

    def draw(self, noise: Noise) -> Floats:
        picks = noise.table("picks", partial(indices, n=self._errors.shape[1]))
        if len(self._fitted) == 1:
            return self._model.join(self._fitted, self._errors[0].take(picks))
        errors = self._errors[noise.parents[:, None], picks]
        return self._model.join(self._fitted[noise.parents], errors)
