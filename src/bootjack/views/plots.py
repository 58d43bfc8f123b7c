"""Figures. Each takes and returns Matplotlib axes."""

import math

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from bootjack.arrays import Floats
from bootjack.errors import printable
from bootjack.views.report import Report

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_SKY, _BLUE, _VERMILION = "#56B4E9", "#0072B2", "#D55E00"


def distribution(report: Report, term: int, replicates: Floats, ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = plt.subplots(layout="constrained")
    row, finite = report.rows[term], replicates[np.isfinite(replicates)]
    if finite.size:
        _draw_replicates(ax, finite)
        ax.axvline(finite.mean(), color=_BLUE, linestyle=":", label="mean of replicates")
    ax.axvline(row.estimate, color="black", label="estimate")
    limits = [limit for limit in (row.low, row.high) if math.isfinite(limit)]
    label = f"{report.interval_name} ({row.method}{', open' * (len(limits) < 2)})"
    for limit in limits:
        ax.axvline(limit, color=_VERMILION, linestyle="--", label=label)
        label = "_"
    ax.set_xlabel(literal(row.term), parse_math=True, usetex=False, wrap=True)
    ax.set_ylabel("resamples")
    ax.set_ylim(top=1.25 * ax.get_ylim()[1])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper left", fontsize="small", framealpha=0.9, edgecolor="none")
    return ax


def literal(text: str) -> str:
    """Users' text, in which Matplotlib will find no mathematics, even when it wraps lines."""
    return printable(text).replace("$", r"\$")


def _draw_replicates(ax: Axes, values: Floats) -> None:
    span = float(np.ptp(values)) or 1.0
    _, first, counts = np.unique(
        np.round((values - values[0]) / span, 9), return_index=True, return_counts=True
    )
    if first.size <= 40:
        width = np.diff(values[first]).min(initial=span / 20)
        ax.bar(values[first], counts, max(0.8 * width, span / 150), color=_SKY)
    else:
        ax.hist(values, bins=min(60, 1 + first.size // 3), color=_SKY)
