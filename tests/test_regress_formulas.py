"""Formulas mean what they seem to, or are refused with the spelling that does."""

import numpy as np
import pytest
from model_support import frame, regress
from numpy.testing import assert_allclose

import bootjack as bj

D = frame()


@pytest.mark.parametrize(
    ("name", "spelling"), [("Sepal.Width", "Sepal.Width"), ("m [kg]", "`m [kg]`"), ("a:b", "`a:b`")]
)
def test_odd_names_work_in_every_place(name, spelling):
    data = D.rename(columns={"t": name})
    for formula in ("{} ~ x", "y ~ {}", "y ~ np.log({})", "y ~ x + offset(log({}))"):
        result = regress(formula.format(spelling), data)
        assert_allclose(result.estimate, regress(formula.format("t"), D).estimate)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x**2", r"a power of 'x' is only that term again.*I\(x\*\*2\)"),
        ("y ~ log(t)^2", r"a power of 'log\(t\)'"),
        ("y ~ x + I(x^2)", r"Write a power as in I\(x\*\*2\)"),
        ("y ~ factor(g)", r"Write a factor as C\(group\)"),
        ("cbind(won, count) ~ x", "pass the trials as `weights`"),
        ("y ~ x + (1 | id)", "Pass the groups as `cluster`"),
        ("y ~ x + offset(offset)", "Column 'offset' hides the function"),
        ("y ~ text", r"'text' holds numbers as text, and also '\?'"),
        ("y ~ g * gap", "combination of levels has no rows"),
    ],
)
def test_refusals(formula, message):
    data = D.assign(
        offset=D.z,
        text=["?", *D.id[1:].astype(str)],
        gap=np.where((D.id > 4) & (D.g != "c"), "late", "early"),
    )
    with pytest.raises(bj.InputError, match=message):
        regress(formula, data)


def test_crossed_terms_and_numbered_levels_are_not_refused():
    assert regress("y ~ (x + z)**2", D).terms == ("Intercept", "x", "z", "x:z")
    assert len(regress("y ~ C(id)", D.astype({"id": str})).terms) == 10


@pytest.mark.parametrize("term", ["I(x - x.mean())", "I(x > np.median(x))", "offset(t / t.max())"])
def test_new_rows_cannot_redefine_a_term(term):
    with pytest.raises(bj.InputError, match="depends on the other rows"):
        regress(f"y ~ z + {term}", D).band(D.nsmallest(3, "x"))


def test_new_rows_keep_the_fits_centring():
    data = D.astype({"g": "category"})
    band = regress("y ~ scale(x) + g", data).band({"x": D.x[:2], "g": D.g[:2]})
    design = np.c_[D.x, D.g.to_numpy()[:, None] == ["a", "b", "c"]]
    assert_allclose(band.estimate, design[:2] @ np.linalg.lstsq(design, D.y)[0])


@pytest.mark.parametrize("dtype", ["category", int, float])
def test_new_rows_of_a_numbered_category(dtype):
    result = regress("y ~ id", D.astype({"id": "category"}))
    band = result.band(D.tail(2).astype({"id": dtype}))
    assert_allclose(band.estimate, D.y[D.id == 9].mean())
    with pytest.raises(bj.InputError, match="the level 11"):
        result.band({"id": [11]})


@pytest.mark.parametrize("response", ["log(Sepal.Width)", "scale(Sepal.Width)", "scale(t)"])
def test_a_dot_leaves_out_the_response(response):
    data = D[["t", "x"]].rename(columns={"t": response.partition("(")[2][:-1]})
    assert regress(f"{response} ~ .", data).terms == ("Intercept", "x")


def test_a_new_row_outside_a_transform_names_the_term():
    with pytest.raises(bj.InputError, match=r"'log\(t\)' is nan at new row 1"):
        regress("y ~ log(t)", D).band({"t": [1, -1]})
