"""``bootjack regress``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from bootjack.api import models as library
from bootjack.cli.job import Job
from bootjack.cli.options import (
    FOR_MODELS,
    Design,
    File,
    Inference,
    Reading,
    SchemeFlags,
    Test,
    given,
    listed,
    option,
    section,
)
from bootjack.cli.output import ResultOutput
from bootjack.core.errors import InputError
from bootjack.inputs.designs import ONE_CLUSTERING
from bootjack.inputs.files.form import Roles, formula_as_written
from bootjack.inputs.formula import words_in
from bootjack.models.families import FAMILIES
from bootjack.models.result import ModelResult
from bootjack.results.choices import EffectName
from bootjack.results.presented import Presented

_SCHEME_HELP = (
    f"{FOR_MODELS}, with any options in brackets, as in "
    '"wild(webb)". Without it, rows or clusters are drawn, unless they are too few.'
)


@section("Model", 1)
@dataclass(frozen=True)
class Model:
    # Each field is a keyword of `bootjack.regress`.
    family: Annotated[str | None, option(f"{', '.join(FAMILIES)}.", "family", library.regress)] = (
        None
    )
    quantile: Annotated[float | None, option("For quantile regression, if not the median.")] = None
    k: Annotated[float | None, option("Huber's tuning constant.", name="--k")] = None
    firth: Annotated[bool | None, option("Firth's penalty, for the binomial.", negative=())] = None
    offset: Annotated[str | None, option("A column to add to the linear predictor.")] = None
    weights: Annotated[str | None, option("A column of precisions, or of binomial trials.")] = None


@section("What to show in place of the coefficients", 2)
@dataclass(frozen=True)
class Shown:
    exponentiate: Annotated[bool, option("Odds ratios, or rate ratios.", negative=())] = False
    effect: Annotated[
        list[str] | None, listed("Columns: how much each changes the mean prediction.")
    ] = None
    contrast: Annotated[
        EffectName | None, option("For --effect: how to compare two means, if not by difference.")
    ] = None
    values: Annotated[
        list[str] | None, listed("For --effect: the values to compare, each with the first.")
    ] = None
    at: Annotated[
        list[str] | None, listed("For --effect: other columns to hold fixed, as in age=30.")
    ] = None
    test: Test = None

    def __post_init__(self) -> None:
        if self.exponentiate and self.effect:
            raise InputError(
                "--exponentiate is for coefficients. For an effect, give --contrast ratio or "
                "--contrast odds_ratio."
            )
        for name in ("contrast", "values", "at"):
            if getattr(self, name) and not self.effect:
                raise InputError(f"--{name} is for an effect. Give --effect COLUMN too.")
        for pair in self.at or ():
            if "=" not in pair:
                raise InputError(f"--at {pair!r} has no value. Write COLUMN=VALUE.")

    def of(self, result: ModelResult) -> ModelResult:
        if not self.effect:
            return result.exponentiate() if self.exponentiate else result
        at = dict(pair.split("=", 1) for pair in self.at or ())
        return result.effect(self.effect, self.contrast or "difference", values=self.values, at=at)


@section("How the data were sampled", 2)
@dataclass(frozen=True)
class ModelDesign(Design):
    cluster: Annotated[
        list[str] | None,
        option(
            "A column of labels: rows that share one may depend on each other. For crossed "
            "clusters, give two, after the formula: --cluster firm year.",
            json_list=False,
            negative=(),
        ),
    ] = None  # type: ignore[assignment]

    def roles(self, groups: Sequence[str] = (), statistics: Any = None, read: Any = None) -> Roles:
        if len(self.cluster or ()) > 2:
            raise InputError(ONE_CLUSTERING)
        return super().roles(groups, statistics, read)


@section("Resampling", 3)
@dataclass(frozen=True)
class ModelResampling(SchemeFlags):
    scheme: Annotated[str | None, option(_SCHEME_HELP)] = None
    wild_weights: Annotated[str | None, option("For wild: rademacher, mammen or webb.")] = None


def regress(
    file: File,
    formula: Annotated[str, option('Such as "y ~ x + C(group)". It runs as Python.')],
    /,
    *,
    model: Model = Model(),
    shown: Shown = Shown(),
    design: ModelDesign = ModelDesign(),
    resampling: ModelResampling = ModelResampling(),
    inference: Inference = Inference(),
    output: ResultOutput = ResultOutput(),
    reading: Reading = Reading(),
) -> Job:
    """Standard errors, intervals and tests for the coefficients of a regression.

    For example:

      bootjack regress law.csv "GPA ~ LSAT" --seed 1 --plot band.png

      bootjack regress claims.csv "count ~ age + region + offset(log(years))" --family poisson

      bootjack regress pupils.xlsx "score ~ treated" --cluster school

      bootjack regress births.csv "low ~ smoke + age" --family binomial --effect smoke

      bootjack regress firms.csv "sales ~ treated | firm + year" --cluster firm
    """

    def work(keywords: dict[str, Any]) -> Presented:
        keywords["scheme"] = resampling.chosen()
        roles = design.roles()
        numbers = [*roles.weights, *(name for name in (model.offset, model.weights) if name)]
        data = reading.open(file, words_in(formula), Roles(roles.labels, numbers, formula=formula))
        spelled = formula_as_written(formula, data.names)
        fitted = library.regress(spelled, data, **given(model), **given(design), **keywords)
        result = shown.of(fitted)
        return result if shown.test is None else result.test(shown.test or None)

    return Job(work, file, None, inference, output)
