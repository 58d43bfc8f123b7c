"""From a family's name and the data to a fitted regression, or to the reason that there is none."""

from dataclasses import replace
from numbers import Real

import numpy as np

from bootjack.core.arrays import Flags
from bootjack.core.errors import InputError, listing
from bootjack.core.messages import keyword
from bootjack.models import glm, robust
from bootjack.models.absorbed import Absorbed
from bootjack.models.design_matrix import ModelData
from bootjack.models.glm import Family
from bootjack.models.least_squares import LeastSquares
from bootjack.models.model import touches
from bootjack.models.regression import Regression

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Family,
        glm.Poisson,
        glm.Binomial,
        glm.Gamma,
        glm.NegativeBinomial,
        robust.Huber,
        robust.Quantile,
    )
}


def family_of(typed: str, quantile: float | None, k: float | None, firth: bool) -> Family:
    name = "_".join(str(typed).lower().replace("-", " ").split())
    if name not in FAMILIES:
        raise InputError(
            f"There is no family {typed!r}. Use {', '.join(FAMILIES)}. "
            "A linear regression is gaussian, and a logistic one is binomial."
        )
    for option, value, owner in (
        ("quantile", quantile, "quantile"),
        ("k", k, "huber"),
        ("firth", firth or None, "binomial"),
    ):
        if value is not None and name != owner:
            raise InputError(
                keyword(option)
                + " is only for "
                + keyword("family", owner)
                + ". Change one of the two."
            )
    if quantile is not None:
        if not (isinstance(quantile, Real) and 0 < float(quantile) < 1):
            raise InputError(f"The quantile is {quantile!r}. Use a number between 0 and 1.")
        return robust.Quantile(float(quantile))
    if k is not None:
        if not (isinstance(k, Real) and 0 < float(k) < np.inf):
            raise InputError(f"The tuning constant k is {k!r}. Use a positive, finite number.")
        return robust.Huber(float(k))
    return glm.Firth() if firth else FAMILIES[name]()


def fit_regression(data: ModelData, family: Family, overwrite: bool = False) -> Regression:
    """`overwrite` is as in `Regression.fitted`."""
    if data.is_label and family.link != "logit":
        raise InputError(
            f"The response {data.response!r} holds labels. Use "
            + keyword("family", "binomial")
            + ", or numbers."
        )
    if (outside := np.flatnonzero(~family.allows(data.y))).size:
        raise InputError(
            f"The {family.name} family is for " + family.support + f", but {data.response!r} is "
            f"{data.y[outside[0]]:g} at {data.sample.row_name(int(outside[0]))}. Correct the "
            "value, or use another family."
        )
    if data.sample.design.crossed and not family.has_sandwich:
        raise InputError(
            f"Crossed clusters need a sandwich standard error, which the {family.name} family "
            "lacks. Give one column as " + keyword("cluster") + ", or use another family."
        )
    if data.absorbed and family != Family():
        terms = " + ".join(f"C({name})" for name in data.absorbed).replace(":", "):C(")
        raise InputError(
            f"Fixed effects are absorbed only for least squares. For the {family.name} family, "
            f"write them as terms in place of the bar: '+ {terms}'."
        )
    if data.absorbed:
        return Absorbed.of(data)
    model = (LeastSquares if family == Family() else Regression).fitted(data, family, overwrite)
    if not model.solution.has_full_rank[0]:
        raise _separation(model)
    if np.isnan(model.solution.coefficients).any():
        raise InputError(
            f"The {family.name} fit of {data.response!r} did not converge. Look for extreme values "
            "in the data, or use fewer terms."
        )
    return model


def _separation(model: Regression) -> InputError:
    """Names few terms that separate on their own, by dropping those that are not needed."""
    family, data, is_constant = model.family, model.data, model.basis.constant != 0
    # The design itself may have been overwritten.
    x = np.asarray(np.linalg.solve(model.basis.coefficients.T, model.whole.x), np.float64).T
    x[:, is_constant] = 1.0

    def separates(kept: Flags) -> bool:
        fewer = replace(data, x=x[:, kept], names=tuple(np.array(data.names)[kept]))
        return bool(kept.any() and Regression.fitted(fewer, family).full.separated)

    kept = touches(model.basis.coefficients, model.full.lost[0]) | is_constant
    if not separates(kept):  # the rows at the boundary may still have held the fit when it stopped
        kept[:] = True
    for column in np.flatnonzero(kept & ~is_constant)[::-1][:50]:
        kept[column] = False
        kept[column] = not separates(kept)
    names = [data.names[k] for k in np.flatnonzero(kept & ~is_constant)]
    cause = f"{data.response!r} is {data.y[0]:g} in every row"
    if names:
        cause = f"{listing(names)} separate{'s' * (len(names) == 1)} {data.response!r}"
    penalty = (
        ", or use " + keyword("firth", True)
        if family.link == "logit"
        else ", or merge its level with another"
    )
    remedy = "Drop the term" + penalty + "." if names else "Collect data in which it varies."
    return InputError(f"No finite estimate exists, because {cause}. " + remedy)
