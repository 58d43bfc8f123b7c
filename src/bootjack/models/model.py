"""The contract of a fitted model, and the quantities that are read from its fits."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.errors import Finding, InputError
from bootjack.core.lazy import lazy
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsRows, AsWeights, Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.inference.model_terms import ModelTerm
from bootjack.inference.terms import ScaleName
from bootjack.inputs.designs import ONE_CLUSTERING
from bootjack.models.algebra import affine
from bootjack.schemes.responses import Generative, Multiplied
from bootjack.statistics.deletion import EXACT_UNITS, groups_of
from bootjack.statistics.statistic import Deletions


@dataclass(frozen=True)
class Link:
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    """Of the inverse, from the mean."""
    bounds: tuple[float, float]


def _logit(mean: Any) -> Any:
    return np.log(mean / (1.0 - mean))


def _exp(eta: Any) -> Any:
    return np.exp(np.minimum(eta, 700.0))


def _expit(eta: Any) -> Any:
    return 1.0 / (1.0 + _exp(-eta))


def _expit_slope(mean: Any) -> Any:
    return mean * (1.0 - mean)


LINKS: dict[ScaleName, Link] = {
    "plain": Link(np.positive, np.positive, np.ones_like, (-np.inf, np.inf)),
    "log": Link(np.log, _exp, np.positive, (0.0, np.inf)),
    "logit": Link(_logit, _expit, _expit_slope, (0.0, 1.0)),
}


PLAIN: tuple[ScaleName, ...] = ("plain",)


@dataclass(eq=False)
class Fits:
    """A model fitted to several resamples, in the model's own coordinates."""

    parameters: Floats
    """(resamples, parameters): NaN if the fit did not converge."""
    lost: dict[int, Floats] = field(default_factory=dict)
    """For the resamples that have any, directions in which the fit is not determined."""
    separated: set[int] = field(default_factory=set)
    """Those among them in which the likelihood rises for ever."""
    covariance: Floats | None = None
    """The sandwich, if the model has one: (resamples, parameters, parameters)."""


@dataclass(frozen=True, eq=False)
class Quantities:
    """Each is the inverse link of a constant plus a contrast of the model's own parameters."""

    terms: tuple[ModelTerm, ...]
    links: tuple[ScaleName, ...]
    contrasts: Floats
    """(terms, parameters)."""
    constants: Floats
    exact: Callable[[Floats], Floats] | None = None
    """If set, it gives the values, and the rest is only the tangent at the estimate."""

    @classmethod
    def of_parameters(cls, terms: Sequence[ModelTerm]) -> "Quantities":
        """The model's own parameters as they are, with a term for each."""
        return cls(tuple(terms), PLAIN * len(terms), np.eye(len(terms)), np.zeros(len(terms)))

    def values(self, parameters: Floats) -> Floats:
        """(terms, resamples), from parameters of shape (resamples, parameters)."""
        if self.exact:
            return self.exact(parameters)
        values = affine(self.contrasts, self.constants, parameters)
        for term, link in self._curved:
            values[term] = link.inverse(values[term])
        return values

    def of_fits(self, fits: Fits) -> Floats:
        """As `values`, with NaN for a term that its fit does not determine."""
        with np.errstate(all="ignore"):
            values = self.values(fits.parameters)
        for k, directions in fits.lost.items():
            values[touches(self.contrasts, directions), k] = np.nan
        return values

    def parameters(self, values: Floats) -> Floats | None:
        """The way back from the coefficients, unless any failed or rounding would show."""
        if self.exact or self._curved:
            return None
        failed, is_same = np.isnan(values), np.array_equal(self.contrasts, np.eye(len(values)))
        if is_same and not self.constants.any() and (failed == failed[0]).all():
            return np.ascontiguousarray(values.T)
        if not np.isfinite(values).all():
            return None
        sizes = np.abs(self.contrasts).max(axis=1, keepdims=True)
        inverse = np.linalg.inv(self.contrasts / sizes)
        found = affine(
            inverse, np.zeros(len(inverse)), ((values - self.constants[:, None]) / sizes).T
        )
        reach = np.abs(values).max(axis=1) + np.abs(self.constants)
        rounding = np.abs(inverse) @ (1e-16 * reach / sizes[:, 0])
        return found.T if (rounding < 1e-12 * np.ptp(found, axis=1)).all() else None

    def errors(self, values: Floats, covariances: Floats) -> Floats:
        sizes = np.abs(self.contrasts).max(axis=1, keepdims=True)
        units = self.contrasts / np.where(sizes > 0, sizes, 1.0)  # or squares could overflow
        variances = np.einsum("rtj,tj->rt", units @ covariances, units).T
        errors: Floats = sizes * np.sqrt(np.maximum(variances, 0.0))
        for term, link in self._curved:
            errors[term] *= link.slope(values[term])
        return errors

    @lazy
    def _curved(self) -> list[tuple[int, Link]]:
        return [(term, LINKS[name]) for term, name in enumerate(self.links) if name != "plain"]


@dataclass(frozen=True)
class Traits:
    """What the plan should know of a model. The defaults suit a function of a resample's rows."""

    demand: Demand = field(default=Demand(rows=True))
    cost: Cost = field(default=Cost(batch=32, is_batched=False, runs_user_code=True))
    allows_for_leverage: bool = False
    """Whether the sandwich makes up for residuals being smaller than errors."""
    trusts_information: bool = False
    """Whether the model's own standard errors are the steadier ones."""
    is_quantile: bool = False
    residual_degrees: float = np.inf
    """Of the model's own standard errors, if they rest on an estimated dispersion."""
    has_costly_errors: bool = False
    """Whether a sandwich for each resample is too slow to be the default."""
    is_biased: bool = False
    """Whether it has a link, and so many columns for its rows that its coefficients swell."""
    prefers_wild: bool = False
    """Whether the wild bootstrap serves it best, whatever the number of units."""


@dataclass(frozen=True, eq=False)
class Influence:
    """How much some quantities rest on single units."""

    degrees: Floats
    """For each term, as in `ModelTerm`."""
    jackknife: Deletions


class Refitter(Generative, ABC):
    """A model that has been fitted to its sample, and can be fitted again."""

    sample: Sample
    description: str
    full: Fits
    """The fit to the sample itself. If it has no covariance, no refit is asked for one."""

    @abstractmethod
    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits: ...

    # The rest is optional.

    traits = Traits()
    findings: tuple[Finding, ...] = ()
    why_refits_fail = "A rare level or separation does that. Merge such a level with another."

    def model_covariance(self) -> Floats:
        """What the parameters' covariance would be if the model were right."""
        return np.full(2 * self.full.parameters.shape[1:], np.nan)

    def influence(self, quantities: Quantities) -> Influence:
        """By default all units count alike, and the jackknife refits."""
        units = np.full(len(quantities.terms), np.inf)
        return Influence(
            degrees_of(self.sample.design, units), refitted_jackknife(self, quantities)
        )

    def crossed_parts(self, contrast: Floats) -> tuple[list[Floats], Floats]:
        """What a contrast loses without each cluster of two crossed kinds, and without each of
        their cells; and each row's part in its leverage."""
        raise InputError(ONE_CLUSTERING)

    def regrouped(self, sample: Sample) -> "Refitter":
        """The same fit with its rows in other units, such as the stretches of a series.

        A model that keeps anything for each unit must build it again.
        """
        regrouped = copy.copy(self)
        regrouped.sample = sample
        return regrouped

    def prepare(self, n_resamples: int, with_covariance: bool) -> None:
        """Called before a pass, for a model that reads its data once for all resamples."""
        return


class RestrictedTests(Refitter):
    """The capability behind the method "inverted": wild resamples in which a null is true."""

    @abstractmethod
    def under_null(self, contrasts: Floats, resamples: Multiplied) -> Floats:
        """What `NullTests` reads: (5, contrasts, resamples)."""


def needs_rows() -> NoReturn:
    raise InputError("This needs the rows, and streamed data do not keep them. Load them first.")


def drawn_rows(resamples: Resamples, remedy: str) -> Iterator[tuple[Indices, Indices | None]]:
    """As `AsRows.rows`, for a model that cannot weight its rows."""
    if not isinstance(resamples, AsRows) or resamples.sample.design.weights is not None:
        raise InputError(f"This scheme gives each row a weight, so {remedy}.")
    return resamples.rows()


def refitted_jackknife(model: Refitter, quantities: Quantities) -> Deletions:
    """Many units are left out in groups."""
    design = model.sample.design
    groups: Indices = np.arange(design.n_units)
    if design.n_units > EXACT_UNITS:
        groups = groups_of(design, Stream("jackknife groups"))
    return Deletions(int(groups.max()) + 1, partial(_without, model, quantities, groups))


def _without(
    model: Refitter, quantities: Quantities, groups: Indices, start: int, stop: int
) -> Floats:
    edges = pairwise([*range(start, stop, model.traits.cost.batch), stop])
    batches = (_LeftOut(model.sample, *ends, groups.size, groups) for ends in edges)
    return np.hstack([quantities.of_fits(model.refit(batch, False)) for batch in batches])


@dataclass(eq=False)
class _LeftOut(AsRows):
    """Resample k is the sample without the units of group k."""

    groups: Indices

    def unit_weights(self) -> Weights:
        kept: Weights = (self.groups != np.arange(self.start, self.stop)[:, None]).view(np.uint8)
        return kept

    def weights(self, sorted_by: int | None = None) -> Weights:
        weights = self._kept_rows() * self.sample.design.row_weights(self.sample.n)
        return weights if sorted_by is None else weights[:, self.sample.order(sorted_by)]

    def rows(self) -> Iterator[tuple[Indices, Indices | None]]:
        return ((np.flatnonzero(kept), None) for kept in self._kept_rows())

    def _kept_rows(self) -> Weights:
        units = self.sample.design.unit_of_rows
        return self.unit_weights() if units is None else self.unit_weights().take(units, axis=1)


def effective_units(contrasts: Floats, shares_of: Callable[[Floats], Iterable[Floats]]) -> Floats:
    """Satterthwaite's count for each contrast, from the units' shares of its variance.

    `shares_of` gives those of one or more of the contrasts at a time, with the units last.
    """
    units, sizes = np.full(len(contrasts), np.inf), np.abs(contrasts).max(axis=1)
    if (used := np.flatnonzero(sizes)).size:
        each = shares_of(contrasts[used] / sizes[used, None])
        units[used] = np.hstack([*map(_effective_count, each)])
    return units


def _effective_count(shares: Floats) -> Floats:
    return np.asarray(np.square(shares.sum(axis=-1)) / np.einsum("...i,...i", shares, shares))


def degrees_of(
    design: Design, units: Floats, is_fragile: Flags | bool = False, share: float = 1.0
) -> Floats:
    """From effective units, of which a `share` counts. Infinity stands for all of them."""
    most = (design.stratum_counts - 1).sum()
    degrees = share * np.where(np.isinf(units), most, units - 1.0)
    return np.where(is_fragile, 0.0, np.clip(degrees, 1.0, most))


def touches(contrasts: Floats, directions: Floats) -> Flags:
    """Which contrasts change along any of the unit directions."""
    reach = np.abs(contrasts).max(axis=1, keepdims=True)
    touched: Flags = (np.abs(contrasts @ directions.T) > 1e-8 * reach).any(axis=1)
    return touched


def times_drawn(resamples: Resamples | None, chosen: slice = slice(None)) -> Weights:
    """Of each unit: (resamples, units), or a single 1 for the sample and for new responses."""
    if isinstance(resamples, AsWeights):
        return resamples.unit_weights()[chosen]
    return np.ones((1, 1), np.uint8)


def meat(scores: Floats, draws: Weights, edges: Indices) -> Floats:
    """The scatter of the units' scores (resamples, parameters, units) within their strata.

    `draws` says how often each unit was drawn. The scores are overwritten.
    """
    roots = np.sqrt(draws, dtype=np.float64)
    if len(edges) > 2:
        units = np.diff(edges)
        draws = np.broadcast_to(draws, (len(draws), edges[-1]))
        sizes = np.add.reduceat(draws, edges[:-1], axis=1, dtype=np.float64)
        for own in scores.transpose(1, 0, 2):
            own -= np.repeat(np.add.reduceat(own * draws, edges[:-1], axis=1) / sizes, units, 1)
        roots = roots * np.repeat(np.sqrt(units / (units - 1)), units)
    scores *= roots[:, None, :]
    return scores @ scores.transpose(0, 2, 1)
