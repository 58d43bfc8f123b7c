"""With few degrees of freedom, replicates end too soon for high levels and small p-values."""

from bootjack.inference.evidence import Source
from bootjack.modelling import ModelTerm

_FEWEST_FOR_STATISTICS = 9
_FEWEST_FOR_MODELS = 50


def reaching_far(method: str, source: Source, index: int) -> str:
    """The method, or expanded-t in place of an expanded one that would fall short."""
    if not method.startswith("expanded"):
        return method
    if isinstance(term := source.estimator.terms[index], ModelTerm):
        is_short = term.degrees < _FEWEST_FOR_MODELS
    else:
        is_short = source.degrees[index] < _FEWEST_FOR_STATISTICS
    return "expanded-t" if is_short else method
