"""``bootjack mediate``."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from bootjack.api import models as library
from bootjack.cli.job import Job
from bootjack.cli.options import (
    File,
    Inference,
    Reading,
    SchemeFlags,
    given,
    listed,
    option,
    section,
)
from bootjack.cli.output import ResultOutput
from bootjack.cli.regress import ModelDesign
from bootjack.core.errors import InputError
from bootjack.inputs.formula import words_in
from bootjack.models.mediation import all_columns
from bootjack.results.presented import Presented


@section("Model", 1)
@dataclass(frozen=True)
class Paths:
    # Each field is a keyword of `bootjack.mediate`.
    treatment: Annotated[str, option("The column whose effect is split.")]
    values: Annotated[
        list[str] | None, listed("The treatment's values to compare, each with the first.")
    ] = None
    family: Annotated[
        str | None, option("The outcome's. Without it, binomial for 0 and 1, or else gaussian.")
    ] = None
    mediator_family: Annotated[str | None, option("gaussian or binomial, chosen likewise.")] = None


@section("Resampling", 3)
@dataclass(frozen=True)
class RowResampling(SchemeFlags):
    scheme: Annotated[str | None, option("Any that draws or weights rows, such as block.")] = None


def mediate(
    file: File,
    formulas: Annotated[
        list[str], option("One for each mediator, and then the outcome's. They run as Python.")
    ],
    /,
    *,
    paths: Paths,
    design: ModelDesign = ModelDesign(),
    resampling: RowResampling = RowResampling(),
    inference: Inference = Inference(),
    output: ResultOutput = ResultOutput(),
    reading: Reading = Reading(),
) -> Job:
    """How much of a treatment's effect passes through one or more mediators.

    For example:

      bootjack mediate news.csv "pmi ~ cond" "reaction ~ cond + pmi" --treatment cond
    """

    def work(keywords: dict[str, Any]) -> Presented:
        if len(formulas) < 2:
            raise InputError(
                'Give the formulas of a mediator and the outcome: "m ~ x" "y ~ x + m".'
            )
        keywords |= given(paths) | given(design) | {"scheme": resampling.chosen()}
        text = all_columns(formulas)
        data = reading.open(file, words_in(text), replace(design.roles(), formula=text))
        return library.mediate(formulas[:-1], formulas[-1], data, **keywords)

    return Job(work, file, None, inference, output)
