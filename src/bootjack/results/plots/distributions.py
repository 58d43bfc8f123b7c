"""Histograms of replicates, alone or beside two arms (Gardner and Altman 1986), and densities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from bootjack.core.arrays import Floats
from bootjack.results.plots import style
from bootjack.results.plots.style import Panels

_MOST_BARS = 40


@dataclass(frozen=True)
class Spread:
    """One term's replicates, and what to mark on them."""

    term: str
    values: Floats
    mean: float
    limits: tuple[float, float]
    limits_name: str
    estimate: float = math.nan


def distribution(
    spreads: Sequence[Spread],
    unit: str,
    density: Callable[[Floats], Floats] | None = None,
    ax: Panels = None,
) -> Panels:
    """`unit` is what is counted, such as "resamples"."""
    axes = style.panels(ax, len(spreads))
    for panel, spread in zip(axes, spreads, strict=True):
        draw_spread(panel, spread, "vertical", density)
        panel.set_xlabel(style.literal(spread.term, 70 if len(axes) == 1 else 38))
        panel.set_ylabel(unit)
        panel.locator_params(axis="x", nbins=7 if len(axes) == 1 else 4)
    style.legend(axes, ax is None)
    return style.finished(axes)


def draw_spread(
    ax: Axes,
    spread: Spread,
    orientation: Literal["vertical", "horizontal"],
    density: Callable[[Floats], Floats] | None = None,
) -> None:
    finite = spread.values[np.isfinite(spread.values)]
    low, high = style.window(finite, [spread.estimate, *spread.limits])
    shown = finite[(low <= finite) & (finite <= high)]
    is_positive = (shown > 0).all()
    mark = ax.axvline if orientation == "vertical" else ax.axhline
    if shown.size:
        places, counts, width, step = _bars(shown)
        bar = ax.bar if orientation == "vertical" else ax.barh
        half = max(width, (high - low) / 200) / 2
        # No bar reaches below 0 if no replicate does.
        left, right = np.maximum(places - half, 0.0 if is_positive else -np.inf), places + half
        bar((left + right) / 2, counts, right - left, color=style.SKY)
        if density:
            grid = np.linspace(low, high, 400)
            heights = np.asarray(density(grid)) * step * spread.values.size
            ax.plot(grid, heights, color="#009E73", linewidth=2, label="theoretical density")
            ax.set_ylim(0, min(ax.get_ylim()[1], 2 * counts.max()))
    if math.isfinite(spread.estimate):
        mark(spread.estimate, color="black", label="estimate")
    if shown.size and low <= spread.mean <= high:
        mark(spread.mean, color=style.BLUE, linestyle=":", label="mean of replicates")
    for limit in filter(math.isfinite, spread.limits):
        mark(limit, color=style.VERMILION, linestyle="--", label=spread.limits_name)
    if orientation == "vertical" and is_positive and ax.get_xlim()[0] < 0 <= low < high:
        ax.set_xlim(left=0)
    ends = zip(("lower", "upper"), spread.limits, strict=True)
    notes = [f"{end} limit open" for end, limit in ends if math.isinf(limit)]
    lost = {"beyond the axis": finite.size - shown.size}
    lost["not finite"] = spread.values.size - finite.size
    notes += [f"{count:,} {why}" for why, count in lost.items() if count]
    style.note(ax, "; ".join(notes) if finite.size else "no result")


def _bars(values: Floats) -> tuple[Floats, Floats, float, float]:
    """Their places, counts and width, and the distance between them."""
    span = float(np.ptp(values))
    if span <= 1e-13 * abs(values[0]):
        width = abs(float(values[0])) / 50 or 0.02
        return values[:1] + width * np.array([-10, 0, 10]), np.array([0, values.size, 0]), width, 1
    shares = (values - values.min()) / span
    distinct, counts = np.unique(np.round(shares, 9), return_counts=True)
    step = float(np.diff(distinct).min())
    if distinct.size <= _MOST_BARS:
        width = max(0.8 * min(step, 0.05), 1 / 70)
        return values.min() + span * distinct, counts.astype(float), span * width, span * step
    # Values on a lattice need bins of whole steps, or the bars would rise and fall in a comb.
    width = 1 / min(60, max(10, math.isqrt(values.size)))
    width = step * math.ceil(width / step)
    counts = np.bincount(((shares + step / 2) / width).astype(np.intp))
    places = values.min() + span * ((np.arange(counts.size) + 0.5) * width - step / 2)
    return places, counts.astype(float), span * width, span * width


_MOST_POINTS, _MOST_PAIRS = 1000, 150


@dataclass(frozen=True)
class ArmValues:
    name: str
    values: Floats
    n: int
    level: float
    """Its statistic, or NaN if that is not in the units of the values."""


def estimation(
    arms: Sequence[ArmValues],
    paired: bool,
    measure: str,
    spread: Spread,
    null: float,
    ax: Panels = None,
) -> Panels:
    data, contrast = axes = style.panels(ax, 2)
    _draw_arms(data, arms, paired)
    data.set_ylabel(style.literal(measure))
    draw_spread(contrast, spread, "horizontal")
    contrast.axhline(null, color=style.GREY, linewidth=1, linestyle="-.", label="no effect")
    contrast.set(xlabel="resamples", ylabel=style.literal(spread.term))
    style.legend([contrast], ax is None)
    return style.finished(axes)


def _draw_arms(ax: Axes, arms: Sequence[ArmValues], paired: bool) -> None:
    jitter, most = np.random.default_rng(0), _MOST_PAIRS if paired else _MOST_POINTS
    points = []
    for place, (arm, colour) in enumerate(zip(arms, style.COLOURS, strict=False)):
        y = arm.values[style.thinned(arm.values.size, most)]
        x = place + jitter.uniform(-1, 1, y.size) * (0.04 if paired else 0.2)
        is_crowded = y.size > 100
        ax.scatter(x, y, 8 if is_crowded else 22, colour, alpha=0.35 if is_crowded else 0.7, lw=0)
        if math.isfinite(arm.level):
            ax.hlines(arm.level, place - 0.3, place + 0.3, color="black", linewidth=2)
        points.append((x, y))
    if paired:
        ax.plot(*np.swapaxes(points, 0, 1), color=style.GREY, alpha=0.35, lw=0.7, zorder=0)
    if any(arm.values.size > most for arm in arms):
        style.note(ax, f"up to {most:,} rows of each shown")
    ax.set_xticks([0, 1], [f"{style.literal(arm.name, 16)}\nn = {arm.n:,}" for arm in arms])
    ax.set_xlim(-0.6, 1.6)


_MOST_TICKS = 300


@dataclass(frozen=True)
class Smoothing:
    title: str
    grid: Floats
    density: Floats
    resample: Floats


def smoothing(name: str, data: Floats, curves: Sequence[Smoothing], ax: Panels = None) -> Panels:
    axes = style.panels(ax, len(curves))
    low, high = min(c.grid[0] for c in curves), max(c.grid[-1] for c in curves)
    counts, edges = np.histogram(data, min(60, 5 + 2 * int(data.size**0.4)), (low, high))
    heights = counts / (data.size * np.diff(edges))
    top = 1.05 * max(heights.max(), *(curve.density.max() for curve in curves))
    for panel, curve in zip(axes, curves, strict=True):
        panel.stairs(heights, edges, fill=True, color=style.SKY, alpha=0.45)
        panel.plot(curve.grid, curve.density, color="black", label="resampled density")
        if curve.resample.size != data.size:  # ticks alone would not compare
            drawn = np.histogram(curve.resample, edges)[0] / (curve.resample.size * np.diff(edges))
            panel.stairs(drawn, edges, color=style.VERMILION, linewidth=1.5)
            top = max(top, 1.05 * drawn.max())
        rugs = (
            ("data", data, style.BLUE, "|"),
            ("one resample", curve.resample, style.VERMILION, "x"),
        )
        for k, (label, values, colour, marker) in enumerate(rugs, 1):
            ticks = values[style.thinned(values.size, _MOST_TICKS)]
            place = np.full(ticks.size, -0.06 * k * top)
            panel.plot(ticks, place, marker, color=colour, markersize=8 / k, label=label)
        panel.set_title(style.literal(curve.title, 80 if len(axes) == 1 else 40), fontsize="small")
        panel.set(xlim=(low, high), ylim=(-0.17 * top, top), ylabel="density")
        panel.set_xlabel(style.literal(name))
        panel.set_yticks([tick for tick in panel.get_yticks() if 0 <= tick <= top])
    style.legend(axes, ax is None)
    return style.finished(axes)
