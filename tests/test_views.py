"""Text, HTML, tables and plots."""

from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from support import X, Y, run

import bootjack as bj

ODDLY_NAMED = {"[bold]a\x1b[2J\nb": [7.0] * 10, "y": Y}


def test_text_names_the_method_level_and_seed():
    text = repr(run(X, method="bca", level=0.9, alternative="less", rng=123))
    for part in ("mean", "bca", "90% one-sided interval", "n = 10", "999 resamples", "seed 123"):
        assert part in text


def test_html_keeps_the_users_text_as_text():
    name = "<script>alert(1)</script> & $x$"
    page = ElementTree.fromstring(run({name: [7.0] * 10, "y": Y})._repr_html_())
    assert page.find(".//script") is None
    assert page.find(".//td").text == f"mean of {name}"
    assert name in "".join(page.find(".//li").itertext())


def test_text_spells_out_control_characters():
    text = repr(run(ODDLY_NAMED))
    assert r"[bold]a\x1b[2J\nb" in text
    assert "\x1b" not in text


def test_warnings_spell_out_control_characters():
    with pytest.warns(bj.BootstrapWarning) as caught:
        run(ODDLY_NAMED)
    assert "\x1b" not in str(caught[0].message)


def test_the_table_holds_the_unrounded_numbers():
    result = run(X, ["mean", "sd"])
    table = result.table()
    assert tuple(table["term"]) == result.terms
    for name in ("estimate", "standard_error", "bias", "low", "high"):
        assert_array_equal(table[name], getattr(result, name))
    assert_array_equal(table[["low_error", "high_error"]].T, result.monte_carlo_error)


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_the_plot_shows_every_replicate_the_estimate_and_the_limits(statistic):
    result = run((X, Y), statistic)
    axes = result.plot(Figure().subplots(), term=result.terms[1])
    assert sum(bar.get_height() for bar in axes.patches) == 999
    marked = {line.get_xdata()[0] for line in axes.lines}
    assert {result.estimate[1], result.low[1], result.high[1]} <= marked


def test_the_plot_does_not_read_dollar_signs_as_mathematics():
    name, figure = "cost_$_to_$", Figure()
    axes = run({name: X, "y": Y}).plot(figure.subplots(), term=0)
    figure.draw_without_rendering()
    assert name in axes.get_xlabel().replace("\\$", "$")


def test_plotting_an_unknown_term_lists_the_known_ones():
    with pytest.raises(bj.InputError, match="'mean'"):
        run(X).plot(term="median")
