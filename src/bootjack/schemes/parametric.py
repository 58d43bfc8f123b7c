"""The parametric bootstrap: fit a model by maximum likelihood, and simulate from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from types import MappingProxyType
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Cost
from bootjack.core.sample import Sample
from bootjack.inference.rules import Case, Outcome, Rule, changed
from bootjack.schemes.families import FAMILIES, external
from bootjack.schemes.families.family import ANY, Family, FittedFamily, Range
from bootjack.schemes.responses import (
    FixedCovariates,
    Generative,
    ModelScheme,
    require_independent_rows,
)
from bootjack.schemes.scheme import Nesting, Population, register
from bootjack.schemes.simulated import Fitted, Model, Noise, Simulated, finite_values

NAMES = (*FAMILIES, "multivariate_normal")
_EITHER = "Parametric needs either a family, or both functions `fit` and `draw`."


@register("parametric", for_models=True, family="normal")
class Parametric(ModelScheme):
    """Fit a family of distributions by maximum likelihood, and simulate from the fit.

    Choose it when the family is known, and for statistics such as a maximum that depend on the
    tail. A finding says when the family plainly does not fit. With `regress` and `fit`, give no
    arguments: it simulates from their model.

    Parameters
    ----------
    family : str or SciPy distribution
        A name, with these parameters: "normal" (mean, sd), "lognormal" (mu, sigma), "exponential"
        (scale), "gamma" and "weibull" (shape, scale), "laplace" (location, scale), "t" (df,
        location, scale), "uniform" (low, high), "poisson" (mean), "binomial" (trials, p),
        "negative_binomial" (mean, size), "multivariate_normal". A SciPy family is fitted by SciPy,
        and a frozen distribution is used as it is.
    fit, draw : functions
        In place of a family: ``fit(data)`` returns anything, and ``draw(fitted, n, rng)`` returns
        n new rows from it.
    **fixed : float
        Parameters that are known, as in ``Parametric("uniform", low=0)``.

    Examples
    --------
    >>> import bootjack as bj
    >>> bj.bootstrap([3, 1, 4, 1, 5, 2], scheme=bj.schemes.Parametric("poisson"), rng=1).scheme
    'the poisson model (mean 2.66667)'
    """

    keeps_covariates = True
    nesting = Nesting(each=25, rows=100, shares_noise=True)
    rules = (
        Rule[Case]("a model", "studentized", lambda c: c.can_studentize),
        Rule[Case]("a model of many rows", "basic"),
    )
    fallbacks = (
        Rule[Outcome](
            "a model of counts",
            "expanded",
            lambda c: c.evidence.tails.distinct < 20,
            lambda c: changed("The replicates move in steps, so the expanded interval is used."),
        ),
    )

    def __init__(
        self,
        family: Any = None,
        *,
        fit: Callable[..., Any] | None = None,
        draw: Callable[..., Any] | None = None,
        **fixed: float,
    ) -> None:
        has_own = callable(fit) and callable(draw)
        if (fit is not None or draw is not None) and (family is not None or not has_own):
            raise InputError(_EITHER)
        self._own = (Portable(fit), Portable(draw)) if fit and draw else None
        self._family, self._fixed = family, fixed
        ranges: dict[str, Range] = {}
        if isinstance(family, str):
            self._name = self._family = "_".join(family.lower().replace("-", " ").split())
            if self._name not in NAMES:
                raise InputError(f"There is no family {family!r}. Use {', '.join(NAMES)}.")
            ranges.update(FAMILIES[self._name].parameters if self._name in FAMILIES else {})
        elif hasattr(family, "shapes") and hasattr(family, "freeze"):
            self._name = family.name
            ranges = dict.fromkeys(external.scipy_parameters(family), ANY)
        elif family is None or external.is_distribution(family):
            self._name = getattr(getattr(family, "dist", None), "name", "given")
        else:
            raise InputError(f"The family is {family!r}. Pass a name or a SciPy distribution.")
        _check_fixed(self._name, ranges, fixed)

    def __repr__(self) -> str:
        if self._family is None and not self._own:
            return "Parametric()"
        fixed = "".join(f", {name}={value!r}" for name, value in self._fixed.items())
        return f"Parametric({self._name!r}{fixed})"

    def account(self, population: Population) -> str:
        return (
            "resamples of the parametric bootstrap (Efron 1979), simulated from "
            + population.description
        )

    def bind_model(self, sample: Sample, model: Generative) -> Population:
        if self._family is not None or self._own:
            raise InputError("A model simulates from its own family. Use Parametric() as it is.")
        require_independent_rows(sample, "Parametric")
        return FixedCovariates(sample, f"the {model.name} model", model.simulation)

    def bind(self, sample: Sample, size: int | None = None) -> Simulated:
        if self._family is None and not self._own:
            raise InputError(_EITHER)
        values = finite_values(sample, "parametric")
        is_bernoulli = self._name in ("binomial", "bernoulli") and self._fixed.get("trials", 1) == 1
        sample = replace(sample, shows_its_range=is_bernoulli)
        model = self._model(sample, values)
        fitted = model(values)
        description = f"the {self._name} model (" + str(fitted) + ")"
        population = _FittedPopulation(sample, size or sample.n, model, fitted, description)
        population.name = self._name
        if not isinstance(self._family, str):  # SciPy or the user fits one resample at a time
            is_users = self._own is not None
            population.cost = Cost(is_batched=False, runs_user_code=is_users, most_rows_to_nest=200)
        return population

    def _model(self, sample: Sample, values: Floats) -> Model:
        family = self._family
        if self._own:
            return partial(external.OwnModel, *self._own, sample)
        if family == "multivariate_normal" or (
            family == "normal" and len(values) > 1 and not self._fixed
        ):
            return external.MultivariateNormal
        columns = 1
        if not isinstance(family, str) and not hasattr(family, "freeze"):
            columns = external.count_columns(family)
        if len(values) != columns:
            raise InputError(
                f"The {self._name} model is for {columns} column(s), and the data have "
                f"{len(values)}. Choose them with "
                + keyword("columns")
                + ", or use 'multivariate_normal'."
            )
        if isinstance(family, str):
            self._require_support(FAMILIES[family], sample)
            return partial(FittedFamily.of, FAMILIES[family], self._fixed)
        if hasattr(family, "freeze"):
            return partial(external.fit_scipy, family, self._fixed)
        return partial(external.keep_frozen, family)

    def _require_support(self, family: Family, sample: Sample) -> None:
        x = sample.column(0)
        if (outside := np.flatnonzero(~family.allows(x, self._fixed))).size:
            raise InputError(
                f"The {self._name} family is for {family.support}, but column {sample.names[0]!r} "
                f"has {x[outside[0]]:g} at {sample.row_name(int(outside[0]))}. "
                "Use another family, or correct the value."
            )


def _check_fixed(family: str, ranges: dict[str, Range], fixed: dict[str, float]) -> None:
    for name, value in fixed.items():
        if name not in ranges:
            known = f"Its parameters are {', '.join(ranges)}" if ranges else "None can be fixed"
            raise InputError(f"The {family} model has no parameter {name!r}. {known}.")
        if not (isinstance(value, Real) and ranges[name][1](float(value))):
            raise InputError(f"The parameter {name} is {value!r}. It must be {ranges[name][0]}.")


@dataclass(eq=False)
class _FittedPopulation(Simulated):
    name: str = ""

    refusals = MappingProxyType(
        {"acceleration": "its acceleration comes from deleting rows, not from the model"}
    )

    def findings(self) -> list[Finding]:
        return self._misfit

    @lazy
    def _misfit(self) -> list[Finding]:
        values = finite_values(self.sample, "parametric")
        return misfit(self.fitted, values, self.sample.names, self.name)


_SIMULATIONS = 200
_MOST_ROWS = 1000
"""Larger samples are thinned to this, since with enough rows every model is rejected."""
_FAR = 30.0
"""A squared distance in four dimensions, which chance gives about once in 200,000."""


def misfit(fitted: Fitted, values: Floats, names: tuple[str, ...], family: str) -> list[Finding]:
    size = min(values.shape[-1], _MOST_ROWS)
    if size < 5:
        return []
    noise = Noise(Stream("misfit"), 0, _SIMULATIONS, size, np.zeros(_SIMULATIONS, np.intp))
    found = []
    for name, column, samples in zip(names, values[:, 0], fitted.simulate(noise), strict=True):
        thinned = np.sort(column)[((np.arange(size) + 0.5) * column.size / size).astype(np.intp)]
        samples = np.vstack([thinned, np.sort(samples, axis=1)])
        distances = _distances(samples)
        if distances[0] > max(_FAR, 1.5 * distances[1:].max()):
            found.append(_finding(samples, name, family))
    return found


def _distances(samples: Floats) -> Floats:
    """Of each sorted sample from the simulated ones, in location, spread, skew and tail weight.

    These are L-moments, which are close to normal even in small samples.
    """
    u = (2.0 * np.arange(samples.shape[1]) + 1.0) / samples.shape[1] - 1.0
    polynomials = np.array([np.ones_like(u), u, 3 * u * u - 1, u * (5 * u * u - 3)])
    polynomials[2] -= polynomials[2].mean()
    with np.errstate(all="ignore"):
        gaps = samples - samples[0, samples.shape[1] // 2]
        # A matrix product would leave the threads of BLAS spinning on the other cores.
        moments = np.einsum("ki,ri->kr", polynomials, gaps) / np.ptp(samples)
        moments[2:] /= moments[1]
        moments[1] **= 1 / 3
        moments = np.nan_to_num(moments, nan=0.0, posinf=0.0, neginf=0.0)
    moments -= moments[:, 1:].mean(axis=1, keepdims=True)
    scatter = moments[:, 1:] @ moments[:, 1:].T / _SIMULATIONS
    scatter += np.diag(1e-9 * scatter.diagonal() + 1e-30)
    distances: Floats = (moments * np.linalg.solve(scatter, moments)).sum(axis=0)
    return distances


def _finding(samples: Floats, column: str, family: str) -> Finding:
    with np.errstate(all="ignore"):
        scaled = (samples - samples[0].mean()) / np.ptp(samples)
        ratio = scaled[0].var() / scaled[1:].var()
    evidence = "its location or shape is unlike that of any sample from the model"
    if not 0.8 < ratio < 1.25:
        evidence = f"its variance is {ratio:.2g} times the model's"
    return Finding(
        "poor-fit",
        f"The {family} model does not fit column {column!r}: {evidence}. "
        "Standard errors and limits under it are not to be trusted.",
        "Resample rows instead (" + keyword("scheme", None) + "), or use another family.",
        serious=True,
    )
