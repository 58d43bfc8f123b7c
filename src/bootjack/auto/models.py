"""The rule behind ``method="auto"`` for the terms of a fitted model."""

import numpy as np

from bootjack.engine.track import Track
from bootjack.modelling import ModelTerm
from bootjack.terms import Finding

MANY_DEGREES = 2000
"""With more, standard errors for each replicate are not worth their cost."""
FEWEST_DEGREES = {
    "weights": 100.0,
    "wild rows": 4.0,
    "wild clusters": 1.5,
    "quantile": 6.0,
}
"""With fewer, such resamples cannot show how uncertain a standard error is."""
FEWEST_UNITS = 5
SINGLE_UNIT = Finding(
    "single-unit",
    "One row or cluster alone determines it, so the data say nothing about its error, and its "
    "replicates vary too little.",
    "Merge that level with another. The other terms are not affected.",
    serious=True,
)


def choose(track: Track, term: ModelTerm) -> str:
    """The simulations behind this are those of benchmarks/model_coverage.py."""
    kind, design = track.population.kind, track.design
    if not term.degrees:
        return "none"
    if kind == "subsamples":
        return "studentized" if track.has_errors else "basic"
    if design.count < FEWEST_UNITS:
        return "sandwich"
    if term.imposes_null and term.degrees <= MANY_DEGREES:
        kind_of_wild = "wild clusters" if design.is_clustered else "wild rows"
        return "inverted" if term.degrees >= FEWEST_DEGREES[kind_of_wild] else "sandwich"
    if not term.is_linear or kind == "blocks":
        return "expanded"
    if kind == "weights":
        return "expanded" if term.degrees >= FEWEST_DEGREES[kind] else "sandwich"
    if term.robust and not design.is_clustered:
        # The replicates of a quantile regression are spread widely enough.
        return "percentile" if term.degrees >= FEWEST_DEGREES["quantile"] else "sandwich"
    if term.degrees > MANY_DEGREES or not track.has_errors:
        return "expanded"
    if kind == "responses":
        return "studentized"
    if design.is_clustered or np.diff(design.edges).mean() < FEWEST_UNITS:
        return "expanded"  # few units give standard errors too noisy to studentize with
    return "guarded"


def reasons(term: ModelTerm, method: str) -> list[Finding]:
    """Why a term gets no interval from its replicates."""
    if method == "none":
        return [SINGLE_UNIT]
    if term.degrees >= 10:
        return []
    return [
        Finding(
            "method-changed",
            f"Resamples would understate its uncertainty, so Student's t with {term.degrees:.3g} "
            "degrees of freedom is used.",
            "Name a method to choose another.",
        )
    ]
