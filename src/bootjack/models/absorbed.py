"""Least squares with absorbed fixed effects, on columns from which those have been taken out.

By the theorem of Frisch, Waugh and Lovell, its coefficients are those of a fit with a dummy for
each level. So are a resample's, as the effects are taken out of it afresh wherever they matter.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any, NoReturn, Self

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.errors import Finding, InputError, listing
from bootjack.core.messages import number
from bootjack.core.resamples import AsWeights, Resamples
from bootjack.inputs.designs import crossing, is_nested
from bootjack.models.design_matrix import ModelData, NewRows
from bootjack.models.fixed_effects import FixedEffects
from bootjack.models.glm import Family
from bootjack.models.least_squares import LeastSquares, WildSums
from bootjack.models.leverage import fragile_directions
from bootjack.models.model import Fits, Refitter
from bootjack.models.newton import Batch
from bootjack.models.regression import Regression, row_weights
from bootjack.models.standardised import LinearPredictor
from bootjack.schemes.responses import Responses

_FEW_UNITS = 200
"""Up to this many, a wild test refits the effects in each resample's standard error. With more,
what that takes from a unit's residuals hardly varies, and is made up for in advance."""
_NOT_KEPT = "Absorbed fixed effects are not kept, so the model has no "
_AS_TERMS = "Write each as a term, as in 'y ~ x + C(firm)', or use `derive` on the coefficients."


@dataclass(eq=False)
class Absorbed(LeastSquares):
    effects: FixedEffects
    is_kept: Flags
    """For each column of the formula, whether the fixed effects leave anything of it."""
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, data: ModelData) -> Self:
        weights = row_weights(data)
        effects = FixedEffects(
            list(data.absorbed.values()), np.ones(data.y.size) if weights is None else weights
        )
        left = {n: _within(effects, x) for n, x in zip(data.names, data.x.T, strict=True)}
        kept = {name: column for name, column in left.items() if column.any()}
        lost = [name for name in left if name not in kept and name != "Intercept"]
        references = _references(effects, data, list(kept))
        kept = {name: column for name, column in kept.items() if name not in references}
        factors = listing(list(data.absorbed))
        if not kept:
            cause = f"absorb {listing(lost)}, so no" if lost else "are not reported, and no other"
            raise InputError(
                f"The fixed effects of {factors} {cause} coefficient is left to estimate. Before "
                "the bar, put a term that varies within their levels, or absorb fewer factors."
            )
        if data.y.size <= effects.rank + len(kept):
            raise InputError(
                f"The model has {effects.rank + len(kept):,} coefficients, counting the fixed "
                f"effects of {factors}, and {data.y.size:,} rows. Absorb fewer levels."
            )
        # As an offset, the effects' part of the response leaves fitted values what they are.
        offset = data.y - _within(effects, data.y - data.offset)
        x, names = np.array([*kept.values()]).T, tuple(kept)
        is_kept = np.isin(data.names, names)
        sizes = np.array([np.abs(column).max() for column in data.x.T])[is_kept]
        del left, kept
        data = replace(data, x=x, names=names, offset=offset)
        parts = _parts(fit := Regression.fitted(data, Family(), overwrite=True))
        # What the effects leave of a column carries the rounding of the whole column.
        reach = sizes * np.abs(fit.basis.coefficients).max(axis=1) * np.sqrt(effects.weights.sum())
        if noisy := [name for name, own in zip(names, reach, strict=True) if own > 1e14]:
            raise InputError(
                f"Within the fixed effects of {factors}, {listing(noisy)} cannot be told from "
                "the other terms, so the model cannot be fitted. Drop one of them."
            )
        parts["description"] += f" with fixed effects of {' and '.join(data.absorbed)}"
        findings = tuple(_findings(lost, references, effects.count_singletons()))
        return cls(**parts, effects=effects, is_kept=is_kept, findings=findings)

    def __post_init__(self) -> None:
        super().__post_init__()
        design = self._design
        is_whole = design.is_clustered and not design.is_series
        # Drawing clusters that hold whole levels leaves the effects as they are.
        self._are_nested = is_whole and all(
            is_nested(f, design.units()) for f in self.effects.factors
        )
        degrees = design.n_units - 1 if design.is_clustered else self.traits.residual_degrees
        self.traits = replace(self.traits, residual_degrees=degrees, prefers_wild=True)

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        # Under two-way clusters only the replicates' shape is used, which the effects hardly touch.
        if not isinstance(resamples, AsWeights) or self._are_nested or self._design.crossed:
            return super().refit(resamples, with_covariance)
        p = len(self.whole.x)
        covariance = np.empty((resamples.count, p, p)) if with_covariance else None
        fits = Fits(np.empty((resamples.count, p)), covariance=covariance)
        draws = resamples.unit_weights() if with_covariance else np.empty(0)
        for k, weights in enumerate(self.batch_of(resamples).weights):
            batch = self._reweighted(weights)
            solution = self.family.solve(batch, self.solution, self.radius)
            fits.parameters[k] = solution.coefficients[0]
            if not solution.has_full_rank[0]:
                (fits.lost[k],) = batch.lost_directions(batch.weights)
            if covariance is not None:
                covariance[k] = self._sandwich(batch, solution, draws[k : k + 1])[0]
        return fits

    def _reweighted(self, weights: Weights) -> Batch:
        columns = (*self.whole.x, self.whole.y[0])
        within = np.array([self.effects.residuals(column, weights) for column in columns])
        return Batch(within[:-1], self.whole.offset, within[-1:], weights[None])

    def batch_of(self, resamples: Resamples | None, chosen: Indices | slice = slice(None)) -> Batch:
        batch = super().batch_of(resamples, chosen)
        if not isinstance(resamples, Responses):
            return batch
        return replace(batch, y=np.array([self.effects.residuals(y) for y in batch.y]))

    def _fitted_and_residuals(self, resamples: Resamples | None) -> tuple[Floats, Floats]:
        fitted, residuals = super()._fitted_and_residuals(resamples)
        if resamples is None:
            return fitted, residuals
        within = np.array([self.effects.residuals(own) for own in residuals])
        return fitted + residuals - within, within

    def means_at(self, data: Any, offset: Any) -> NoReturn:
        raise InputError(_NOT_KEPT + "fitted values to predict. " + _AS_TERMS)

    def _predictor(self, rows: NewRows) -> LinearPredictor:
        """Without the fixed effects, which cancel in a difference."""
        return super()._predictor(replace(rows, x=rows.x[:, self.is_kept]))

    def require_effect(self, frames: Iterable[Any], contrast: str) -> None:
        if contrast != "difference":
            raise InputError(_NOT_KEPT + "means, but only their differences. " + _AS_TERMS)
        first, *others = frames
        factors = first.columns.intersection(":".join(self.data.absorbed).split(":"))
        lost = (self.data.encode(own, 0.0).x[:, ~self.is_kept] for own in (first, *others))
        if not all(own[factors].equals(first[factors]) for own in others) or not all(
            np.array_equal(*pair) for pair in pairwise(lost)
        ):
            raise InputError(
                "The fixed effects absorb some of that covariate's effect, so the model cannot "
                "give it. Absorb fewer factors, or read an interaction from its coefficient."
            )

    @property
    def rank(self) -> int:
        return len(self.whole.x) + self.effects.rank

    def spared(self, design: Design) -> Floats:
        return self.effects.room(self.whole.x, design.unit_of_rows if design.is_clustered else None)

    def _fragile_in(self, design: Design) -> Floats:
        """A lone treated cluster shares its leverage with the others, so it is left out to see."""
        identity, units = np.eye(len(self.whole.x)), design.units()
        leverages = self.weights * np.einsum("ji,ji->i", self.whole.x, self.whole.x)
        suspects = np.flatnonzero(np.bincount(units, leverages / self.spared(design)) > 0.3)
        others = (self._reweighted(self.weights * (units != unit)) for unit in suspects)
        return fragile_directions((identity - b.gram(b.weights)[0] for b in others), len(identity))

    def _for_deletions(self) -> Refitter:
        """Refitting the effects matters only for a few clusters, and is too slow for many."""
        design = self._design
        is_cheap = design.n_units * self.whole.x.size <= 20_000_000
        is_few = design.is_clustered and design.n_units <= _FEW_UNITS // 4
        return self if is_few and is_cheap else LeastSquares(**_parts(self))

    def _wild_sums(self) -> WildSums:
        sums, spared = super()._wild_sums(), self.spared(self._design)
        if self._are_nested or self._design.n_units > _FEW_UNITS:
            roots = np.sqrt(spared)
            return replace(sums, residuals=sums.residuals / roots, stretch=sums.stretch * roots)
        rows = crossing([self._design.units()])[1]
        return replace(sums, overlaps=self._overlaps, spared=spared[rows])

    def _overlaps(self, covariate: Floats, errors: Floats) -> Floats:
        """How each unit's errors reach each unit's score by way of the effects: (units, units)."""
        design = self._design
        pairs, rows = crossing([design.units(), self.effects.cells])
        totals = np.bincount(pairs, self.weights * covariate)
        cells, units = self.effects.cells[rows], design.units()[rows]
        overlaps = np.empty((design.n_units, design.n_units))
        for unit in range(design.n_units):
            own = design.rows_of(np.array([unit]))[0]
            fitted = self.effects.products(own, errors[own])
            overlaps[unit] = np.bincount(units, totals * fitted[cells])
        return overlaps


def _parts(model: Regression) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(Regression)}


def _within(effects: FixedEffects, column: Floats) -> Floats:
    """A second pass removes the first one's rounding. What is left of rounding itself is 0."""
    centred = column - column[0]
    within = effects.residuals(effects.residuals(centred))
    within[effects.weights == 0] = 0.0
    rounding = 1e-11 * np.abs(centred).max() + 1e-14 * abs(column[0])
    return within if np.abs(within).max() > rounding else np.zeros(column.size)


def _references(effects: FixedEffects, data: ModelData, names: list[str]) -> list[str]:
    """A term's first level, if the effects absorb the sum of its levels as an intercept would."""
    terms: dict[str, list[str]] = {}
    for name in names:
        terms.setdefault(re.sub(r"\[.*?\](?=:|$)", "", name), []).append(name)
    return [
        levels[0]
        for levels in terms.values()
        if len(levels) > 1
        and not _within(
            effects, np.add.reduce([data.x[:, data.names.index(n)] for n in levels])
        ).any()
    ]


def _findings(lost: list[str], references: list[str], singletons: int) -> Iterator[Finding]:
    for name in references:
        yield Finding(
            "absorbed-terms",
            f"The fixed effects absorb what {name!r} shares with that term's other levels. So it "
            "is left out, and each of the others shows its difference from it.",
            "To compare with another level, use `derive`, or put that level first.",
        )
    if lost:
        yield Finding(
            "absorbed-terms",
            f"The fixed effects absorb {listing(lost)}, which the table therefore leaves out.",
            "The other terms are not affected. To estimate such a term, absorb fewer factors.",
        )
    if singletons:
        yield Finding(
            "singletons",
            "The fixed effects fit "
            + number(singletons)
            + " of the rows exactly, as each is alone in its level.",
            "Such rows count in n, and add nothing to the estimates or to their precision.",
        )
