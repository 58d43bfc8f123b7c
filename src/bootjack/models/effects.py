"""Average marginal effects: how the mean prediction changes when a covariate does in every row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError, listing
from bootjack.core.messages import keyword
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Resamples
from bootjack.inference.model_terms import ModelTerm
from bootjack.inference.terms import ScaleName
from bootjack.inputs.columns import select
from bootjack.inputs.formula_text import require_room
from bootjack.models.model import LINKS, Fits, Quantities
from bootjack.models.standardised import (
    Predictive,
    Predictor,
    RowValues,
    Standardised,
)
from bootjack.schemes.responses import Errors, ResponseSource, Split

CONTRASTS: dict[str, ScaleName] = {
    "difference": "plain",
    "ratio": "log",
    "odds_ratio": "logit",
    "mean": "plain",
}
"""The scale on which each takes the difference of two averages. "mean" takes none."""

_MOST_LEVELS = 60


@dataclass(frozen=True, eq=False)
class Change:
    """The columns that take a covariate's place. Each is compared with the first."""

    name: Any
    columns: Sequence[Any]
    labels: Sequence[str] = ()
    widths: Floats | None = None
    """For a slope: how far apart the two columns are in each row."""

    @classmethod
    def of(cls, covariates: Any, name: Any, values: Any) -> "Change":
        """By default it goes through a factor's levels, and takes a number's slope."""
        select(list(covariates), [name])
        column = covariates[name]
        if values is None and column.dtype.kind == "f" and column.nunique() != 2:
            return cls._slope(name, column.to_numpy())
        if values is None:
            values = _levels(column).tolist()
        values = [values] if isinstance(values, str) or not np.iterable(values) else list(values)
        if not 0 < len(values) <= _MOST_LEVELS:
            raise InputError(
                f"An effect compares up to {_MOST_LEVELS} values, and {name!r} has "
                f"{len(values):,}. Choose some with " + keyword("values") + "."
            )
        columns = [filled(column, value) for value in values]
        labels = [label(own.iloc[0]) for own in columns]
        if len(set(labels)) < len(labels):
            raise InputError(keyword("values") + " lists a value twice. Give each once.")
        return cls(name, columns, labels)

    @classmethod
    def _slope(cls, name: Any, x: Floats, share: float = 1e-5) -> "Change":
        """Steps shrink near 0 for a logarithm's sake, and keep to the range for a spline's."""
        if not (spread := x.std()):
            raise InputError(f"{name!r} is the same in every row, so it has no effect.")
        steps = share * np.clip(np.where(x == 0, spread, np.abs(x)), 1e-4 * spread, spread)
        steps = np.maximum(steps, 4 * np.spacing(np.abs(x)))
        down, up = np.maximum(x - steps, x.min()), np.minimum(x + steps, x.max())
        return cls(name, [down, up], widths=up - down)

    def frames(self, covariates: Any) -> Iterator[Any]:
        return (with_column(covariates, self.name, column) for column in self.columns)

    def comparisons(self) -> list[str]:
        if self.widths is not None:
            return [f"{self.name}: per unit"]
        if len(self.labels) < 2:
            raise InputError(keyword("values") + " has one value. Give two or more to compare.")
        return [f"{self.name}: {other} vs {self.labels[0]}" for other in self.labels[1:]]

    def row_values(self, predictors: Sequence[Predictor]) -> RowValues:
        """From a predictor for each column: their predictions, or the mean and its slope."""
        if self.widths is None:
            return partial(_predictions, predictors)
        return predictors[1].slope_from(predictors[0], self.widths)

    def require_slope(self, model: Predictive, covariates: Any) -> None:
        """A jump, or the root of 0, gives a slope that depends on the size of the step."""
        if self.widths is None:
            return
        slopes = []
        for own in (self, self._slope(self.name, covariates[self.name].to_numpy(), 1e-4)):
            _, slope = own.row_values([*map(model.predictor, own.frames(covariates))])(model.full)
            slopes.append(slope)
        if not abs(np.mean(slopes[1] - slopes[0])) < 0.02 * np.abs(slopes[0]).mean():
            raise InputError(
                f"The model's predictions do not change smoothly with {self.name!r}, so there is "
                "no slope. Give two of its values to compare, with " + keyword("values") + "."
            )


def _predictions(predictors: Sequence[Predictor], fits: Fits) -> Iterator[Floats]:
    return (predictor(fits) for predictor in predictors)


def with_column(frame: Any, name: Any, column: Any) -> Any:
    frame = frame.copy(deep=False)
    frame[name] = column
    return frame


def _levels(column: Any) -> Any:
    return column.drop_duplicates().sort_values()


def label(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def filled(column: Any, value: Any) -> Any:
    """A column of the same type, with one value in every row. Text may spell that value."""
    if column.dtype.kind == "f":
        try:
            if np.isfinite(number := float(value)):
                return type(column)(number, column.index)
        except (TypeError, ValueError):
            pass
        raise InputError(f"{column.name!r} holds numbers, and {value!r} is none. Give a number.")
    levels = _levels(column)
    places = [k for k, own in enumerate(levels) if label(own) == label(value) or own == value]
    if not places:
        raise InputError(
            f"{column.name!r} has no level {value!r}. Use {listing(levels.tolist(), 'or')}."
        )
    return levels.iloc[np.full(len(column), places[0])].set_axis(column.index)


@dataclass(eq=False)
class Effects(Standardised):
    """Its parameters are differences on the scale of the contrast, such as log ratios."""

    models: Sequence[Predictive]
    contrast: str
    names: Sequence[str]
    changes: Sequence[tuple[RowValues, int]]
    """For each covariate, what is averaged, and how many values it is set to: 0 for a slope."""
    link: ScaleName | None
    """That of the model's predictors."""

    @classmethod
    def of(
        cls, model: Predictive, names: Any, contrast: str, values: Any, at: Mapping[Any, Any]
    ) -> "Effects":
        if contrast not in CONTRASTS:
            raise InputError(
                f"There is no contrast {contrast!r}. Use {listing([*CONTRASTS], 'or')}."
            )
        frame, names = model.covariates(), [*names] if isinstance(names, list | tuple) else [names]
        if frame.columns.empty:
            raise InputError("The model has no covariate. Add one, as in 'y ~ x'.")
        if both := [name for name in names if name in at]:
            raise InputError(
                f"{both[0]!r} cannot both change and be held. Drop it from "
                + keyword("at")
                + ", and choose its "
                + keyword("values")
                + " instead."
            )
        select(list(frame), [*names, *at])
        if values is not None and len(names) > 1:
            raise InputError(keyword("values") + " are for one covariate. Ask for each in turn.")
        changes = [Change.of(frame, name, values) for name in names]
        for name, value in at.items():
            frame = with_column(frame, name, filled(frame[name], value))
        count = sum(len(change.columns) for change in changes)
        cause = f"The effects need each row {count} times. "
        require_room(count * len(frame), model.full.parameters.size, cause)
        parts, terms = [], []
        for change in changes:
            if contrast == "mean" and change.widths is not None:
                raise InputError(
                    f"{change.name!r} has no levels. Give the "
                    + keyword("values")
                    + " for its means."
                )
            means = [f"{change.name}: {own}" for own in change.labels]
            terms += means if contrast == "mean" else change.comparisons()
            model.require_effect(change.frames(frame), contrast)
            change.require_slope(model, frame)
            predictors = [model.predictor(own) for own in change.frames(frame)]
            parts.append((change.row_values(predictors), len(change.labels)))
        return cls([model], contrast, terms, parts, predictors[0].link)

    def __post_init__(self) -> None:
        self.trials, self.is_differentiable = self.models[0].trials, self.link is not None
        super().__post_init__()
        if self.contrast == "odds_ratio" and self.link not in ("logit", None):
            raise InputError(
                "An odds ratio needs a model of a probability. Use "
                + keyword("family", "binomial")
                + ", or another contrast."
            )
        if not np.isfinite(self.full.parameters).all():
            low, high = LINKS[CONTRASTS[self.contrast]].bounds
            raise InputError(
                f"This contrast needs mean predictions between {low:g} and {high:g}, and the "
                "model's are not. Use " + keyword("contrast", "difference") + "."
            )

    def rows(self, fits: Sequence[Fits]) -> Iterator[Floats]:
        return (own for row_values, _ in self.changes for own in row_values(fits[0]))

    def combined(self, averages: Floats) -> Floats:
        if self.contrast == "mean":
            return averages
        link, remaining, values = LINKS[CONTRASTS[self.contrast]], iter(averages), list[Floats]()
        for _, count in self.changes:
            first, *others = islice(remaining, count or 2)
            if count:
                values += [link.forward(other) - link.forward(first) for other in others]
            else:
                values.append(np.where(first.real > link.bounds[0], others[0], np.nan))
                values[-1] /= link.slope(first)
        return np.array(values)

    def quantities(self) -> Quantities:
        count = len(self.names)
        return self._quantities(np.eye(count), np.zeros(count), is_linear=False)

    def _quantities(self, contrasts: Floats, constants: Floats, is_linear: bool) -> Quantities:
        link: ScaleName = "plain" if CONTRASTS[self.contrast] == "plain" else "log"
        null = np.nan if self.contrast == "mean" else float(LINKS[link].inverse(0.0))
        scale = (self.link or link) if self.contrast == "mean" else link
        terms = tuple(
            ModelTerm(name, LINKS[scale].bounds, scale, null, is_linear=is_linear)
            for name in self.names
        )
        return Quantities(terms, (link,) * len(terms), contrasts, constants)

    def as_contrasts(self, keeps_rows: bool) -> Quantities | None:
        """Of the model's own parameters, if the effects are no more than that, whichever rows are
        drawn. Then they have the same intervals and tests as coefficients."""
        if not self.is_differentiable:
            return None
        (gradient,), fitted = self.gradients, self.models[0].full.parameters
        constants = self.full.parameters[0] - gradient @ fitted[0]
        generator = Stream("effects").generator()
        for _ in range(3):
            step = generator.normal(size=fitted.shape)
            draws = 1.0 if keeps_rows else generator.exponential(size=self._own.shape)
            values = self.values(
                [Fits(fitted + step)], self._own * draws / (self._own * draws).sum()
            )
            gaps = values - self.full.parameters - step @ gradient.T
            if not (np.abs(gaps) <= 1e-6 * np.linalg.norm(gradient, axis=1)).all():
                return None
        return self._quantities(gradient, constants, is_linear=True)

    def split(self, resamples: Resamples | None, errors: Errors) -> Split:
        return self.models[0].split(resamples, errors)

    def simulation(self, resamples: Resamples | None) -> ResponseSource:
        return self.models[0].simulation(resamples)

    def row_scores(self) -> Floats | None:
        return self.models[0].row_scores()
