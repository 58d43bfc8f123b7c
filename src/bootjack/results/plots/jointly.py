"""Ranks with their intervals, and a test's statistic on its distribution."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bootjack.results.plots import intervals, style
from bootjack.results.plots.style import Panels
from bootjack.results.record import Row


def ranks(rows: Sequence[Row], by: str, ax: Panels) -> Panels:
    left, right = style.panels(ax, 2, height=1.6 + 0.26 * min(len(rows), 120))
    as_ranks = [row | {"estimate": row["rank"]} for row in rows]
    intervals.forest(as_ranks, ["rank, with its interval (1 is the best)"], None, left, by)
    left.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    left.set_xlim(0.6, np.nanmax([row["high"] for row in rows]) + 0.4)
    shares = np.array([row["share_best"] for row in rows])
    right.barh(np.flatnonzero(shares > 0), shares[shares > 0], 0.6, color=style.SKY)
    right.set(
        xlim=(0, 1), ylim=left.get_ylim(), yticks=[], xlabel="best in this share of resamples"
    )
    right.xaxis.set_major_formatter(PercentFormatter(1.0))
    right.grid(color="#EEEEEE")
    right.set_axisbelow(True)
    return style.finished([left, right])


def joint_test(row: Row, ax: Panels) -> Panels:
    from scipy.stats import f

    (panel,) = style.panels(ax, 1)
    law, observed = f(row["degrees"], row["denominator_degrees"]), row["statistic"]
    reach = law.ppf(0.99)
    shown = min(observed, 4 * reach)
    grid = np.union1d(np.linspace(0.0, 1.15 * max(reach, shown), 400)[1:], [shown or math.nan])
    density = law.pdf(grid)
    panel.plot(grid, density, color=style.BLUE, label="if the hypothesis is true")
    shading: Row = {"color": style.SKY, "label": f"p = {row['p_value']:.2g}", "lw": 0}
    panel.fill_between(grid, density, where=grid >= observed, **shading)
    label = f"observed, {observed:.3g}" + " (beyond the axis)" * bool(shown < observed)
    panel.axvline(shown, color="black", label=label)
    panel.set(xlim=(0, None), ylim=(0, None), ylabel="density")
    panel.set_xlabel(f"F statistic for the hypothesis: {style.literal(row['term'], 50)}")
    style.legend([panel], ax is None)
    return style.finished([panel])
