"""From a result to the arrays that each kind of plot draws."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsValues, Demand
from bootjack.engine.analysis import Analysis
from bootjack.engine.influence import influence
from bootjack.engine.options import several, whole_number
from bootjack.inference.methods import method_name
from bootjack.inference.question import Question, resamples_for
from bootjack.inference.replicates import finite_mean, finite_sd
from bootjack.results.plots import (
    OPTIONS,
    diagnostics,
    distributions,
    intervals,
    require_kind,
    style,
)
from bootjack.results.plots.distributions import Spread
from bootjack.results.plots.style import Panels
from bootjack.results.presented import kept_by
from bootjack.results.record import Estimates, Record
from bootjack.results.result import Result
from bootjack.schemes import Smoothed
from bootjack.schemes.scheme import Population
from bootjack.schemes.smoothed import normal_quantile

_MOST_METRICS, _MOST_DRAWN = 12, 10_000_000
_USUAL_METHODS = ("percentile", "basic", "normal", "bca")
_LOCATIONS = ("mean", "median", "quantile", "proportion", "huber", "biweight", "hodges", "harrell")


def _function(density: Any) -> Callable[[Floats], Floats] | None:
    function = getattr(density, "pdf", density)
    if function is not None and not callable(function):
        raise InputError(f"The density is {density!r}. Pass a function or a SciPy distribution.")
    return function  # type: ignore[no-any-return]


def kind_for(
    result: Result, kind: str | None, chosen: Sequence[int] | None, options: Mapping[str, Any]
) -> str:
    """The plot that was asked for, or that the options imply, or else the usual one."""
    implied = (kind for kind, option in OPTIONS.items() if option in options)
    curve = "band" if result._summary.curves and chosen is None else ""
    name = kind or next(implied, curve) or result._usual_plot(len(chosen or result.terms))
    if not (kind or options or curve or result._answer):  # a loaded result draws what it can
        name = "distribution" if result._summary.replicates and name != "forest" else "forest"
    require_kind(name)
    if unknown := options.keys() - {OPTIONS.get(name)}:
        raise InputError(f"The {name} plot has no option {min(unknown)!r}. Leave it out.")
    return name


def simulated(record: Record, term: Any, density: Any, ax: Panels) -> Panels:
    """Without replicates, as a forest of each term's mean and central range."""
    chosen = record.chosen(term, "term")
    rows = [record.rows[k] for k in chosen]
    if record.replicates is None and density is None:
        rows = [row | {"estimate": row["mean"]} for row in rows]
        return intervals.forest(rows, ["mean of the samples, from low to high"], None, ax)
    spreads = [
        Spread(
            r["term"], kept_by(record).values[k], r["mean"], (r["low"], r["high"]), "low and high"
        )
        for k, r in zip(chosen, rows, strict=True)
    ]
    return distributions.distribution(spreads, "samples", _function(density), ax)


@dataclass(frozen=True)
class Figures:
    """There is a method for each kind of plot."""

    result: Result
    chosen: Sequence[int]
    ax: Panels

    @property
    def record(self) -> Estimates:
        return self.result._summary

    @property
    def analysis(self) -> Analysis:
        return self.result._analysis

    @property
    def question(self) -> Question:
        return self.result._question

    def distribution(self, density: Any = None) -> Panels:
        spreads = [self._spread(k) for k in self.chosen]
        return distributions.distribution(spreads, "resamples", _function(density), self.ax)

    def qq(self) -> Panels:
        points = {}
        for k in self.chosen:
            line = self.result._lines[k]
            values = np.sort(line[np.isfinite(line)])
            # The tails are what matters, so they are not thinned.
            ranks = np.arange(values.size)
            is_far = np.minimum(ranks, ranks[::-1]) < 100
            ranks = ranks[is_far | (ranks % (ranks.size // 400 + 1) == 0)]
            scores = normal_quantile((ranks + 0.5) / max(values.size, 1))
            normal = finite_mean(line) + finite_sd(line) * scores
            points[self.record.rows[k]["term"]] = scores, values[ranks], normal
        return diagnostics.qq(points, self.ax)

    def influence(self) -> Panels:
        self._require_own_rows()
        values, samples = influence(self.analysis.collectors), self.analysis.samples

        def row_name(row: int) -> str:
            for part, sample in enumerate(samples, 1):
                if row < sample.n:
                    return sample.row_name(row) + f" of sample {part}" * (len(samples) > 1)
                row -= sample.n
            raise IndexError(row)

        lines = {self.analysis.names[k]: values[k] for k in self.chosen}
        return diagnostics.influence(lines, row_name, self.ax)

    def convergence(self) -> Panels:
        style.require_panels(len(self.chosen))
        # Only simultaneous limits depend on the other terms.
        needed = range(len(self.record.rows)) if self.question.simultaneous else self.chosen
        question = replace(self.question, methods=tuple(self.question.methods[k] for k in needed))
        evidence, total = [self.analysis.evidence[k] for k in needed], self.record.n_resamples
        least = min(resamples_for(question.tail(evidence), 2), total)
        counts = np.unique(np.geomspace(least, total, 40).round().astype(int))
        firsts = ([e.resampled(np.arange(count)) for e in evidence] for count in counts)
        limits = np.array([question.limits(first) for first in firsts]).T
        lines = {self.analysis.names[k]: limits[needed.index(k)] for k in self.chosen}
        return diagnostics.convergence(counts.tolist(), lines, self.ax)

    def forest(self) -> Panels:
        rows = [self.record.rows[k] for k in self.chosen]
        nulls = {
            self.record.nulls[k]
            for k in self.chosen
            if self.record.nulls and math.isfinite(self.record.rows[k]["estimate"])
        }
        null = nulls.pop() if len(nulls) == 1 and not math.isnan(max(nulls)) else None
        subject = self.record.statistic or "estimate"
        title = [f"{subject}, {self.record.interval_name}", self.record.arm_names]
        return intervals.forest(rows, title, null, self.ax, self.record.by)

    def forests(self) -> Panels:
        """Of groups' contrasts, with a panel for each metric, since their units differ."""
        record, metrics = self.record, dict[str, list[int]]()
        for k in self.chosen:
            metrics.setdefault(record.metrics[k], []).append(k)
        failed = metrics.pop("", [])  # a group with no result has one row for all metrics
        if not 1 < len(metrics) <= _MOST_METRICS or record.curves:
            return self.forest()
        height = 1.3 + 0.25 * min(max(map(len, metrics.values())) + len(failed), 120)
        axes = style.panels(self.ax, len(metrics), 2, height)
        if self.ax is None:
            cast(Any, axes[0].figure).set_size_inches(9.0, height * math.ceil(len(metrics) / 2))
        for ax, (metric, own) in zip(axes, metrics.items(), strict=True):
            places = sorted(own + failed)
            rows = [record.rows[k] | {"term": record.labels[k]} for k in places]
            title = [f"{metric}, {record.interval_name}", record.arm_names]
            intervals.forest(rows, title, record.nulls[own[0]], ax)
        return style.finished(axes)

    def band(self, covariate: str | None = None) -> Panels:
        record, chosen = self.record, set(self.chosen)
        curves = [replace(c, rows=tuple(k for k in c.rows if k in chosen)) for c in record.curves]
        if covariate or not (curves := [curve for curve in curves if curve.rows]):
            raise InputError(
                "A band plot is for a curve, or for a regression along a covariate. Choose another "
                "kind, and leave out `covariate`."
            )
        return intervals.bands(record, curves, self.ax)

    def methods(self, methods: str | Sequence[str] | None = None) -> Panels:
        """Of the usual methods, those that do not apply are left out."""
        questions = [] if methods else [self.question]
        for name in several("methods", methods or _USUAL_METHODS):
            with suppress(*([] if methods else [InputError])):
                asked = method_name(name), self.question.confidence, self.question.simultaneous
                questions.append(self.analysis.question(*asked))
        limits = {question.methods: self.analysis.limits(question) for question in questions}
        rows = {}
        for k in self.chosen:
            row = self.record.rows[k]
            for names, (lows, highs) in limits.items():
                label = f"{row['term']}: " * (len(self.chosen) > 1) + names[k]
                rows[label] = row | {"term": label, "low": lows[k], "high": highs[k]}
        subject = row["term"] if len(self.chosen) == 1 else "estimate"
        title = f"{subject}, {self.record.interval_name}"
        return intervals.forest(list(rows.values()), [title], None, self.ax)

    def estimation(self) -> Panels:
        k, samples = self.chosen[0], self.analysis.samples
        if len(self.chosen) > 1 or not has_two_columns(self.analysis):
            raise InputError(
                "An estimation plot shows one term that compares two columns of numbers. "
                "Choose a term, or the forest plot."
            )
        term = self.analysis.evidence[k].term
        columns = [(s, c) for s in samples for c in range(len(s.names))]
        # A variance, say, has no place among the values.
        is_location = any(word in term.name for word in _LOCATIONS)
        levels = [term.columns[arm] if is_location else math.nan for arm in "ab"]
        arms = [
            distributions.ArmValues(name, sample.column(c), sample.observations, level)
            for name, (sample, c), level in zip(self.record.arms, columns, levels, strict=True)
        ]
        names = {sample.names[c] for sample, c in columns}
        measure = names.pop() if len(names) == 1 else "value"
        spread = self._spread(k)
        return distributions.estimation(
            arms, len(samples) == 1, measure, spread, term.null, self.ax
        )

    def smoothing(self, size: int | None = None) -> Panels:
        own: Any = self._population()
        own = Smoothed().bind(own.sample) if own.is_the_sample else own
        size = own.size if size is None else whole_number("size", size, 1, _MOST_DRAWN)
        return self._densities([replace(own, size=size)])

    def bandwidths(self, bandwidths: float | Sequence[float] | None = None) -> Panels:
        own = self._population()
        scheme: Smoothed = getattr(getattr(own, "model", None), "scheme", Smoothed())
        if bandwidths is None:
            schemes = [replace(scheme, adjust=scheme.adjust * k) for k in (0.25, 0.5, 1, 2)]
        else:
            widths = several("bandwidths", bandwidths)
            schemes = [replace(scheme, bandwidth=h, adjust=1) for h in widths]
        return self._densities([each.bind(own.sample) for each in schemes])

    def _densities(self, populations: Sequence[Population]) -> Panels:
        sample = populations[0].sample
        curves = [_density(population, self.record.seed) for population in populations]
        return distributions.smoothing(sample.names[0], sample.column(0), curves, self.ax)

    def _population(self) -> Population:
        self._require_own_rows()
        if [len(sample.names) for sample in self.analysis.samples] != [1]:
            raise InputError(
                "This plot shows one column of data. Choose it with " + keyword("columns") + "."
            )
        return self.analysis.run.populations[0]

    def _require_own_rows(self) -> None:
        if self.analysis.run.streams:
            raise InputError("This plot shows the rows of one data set. Bootstrap one group.")

    def _spread(self, k: int) -> Spread:
        row, line = self.record.rows[k], self.result._lines[k]
        name = self.record.interval_name + f" ({row['method']})" * (len(self.chosen) == 1)
        mean, limits = float(finite_mean(line)), (row["low"], row["high"])
        name = style.literal(name, 60, 1)
        return Spread(row["term"], line, mean, limits, name, row["estimate"])


def has_two_columns(analysis: Analysis) -> bool:
    """Whether it compares two arms that are each one column of numbers."""
    columns = [column for sample in analysis.samples for column in sample.numbers]
    is_pair = len(columns) == 2 and all(column is not None for column in columns)
    is_pair &= all(sample.holds_rows for sample in analysis.samples)
    return (
        is_pair
        and not analysis.run.streams
        and analysis.evidence[0].term.columns.keys() >= {"a", "b"}
    )


def _density(population: Population, seed: int) -> distributions.Smoothing:
    """From the scheme's own values, so that it shows shrinking, bounds and adaptive widths."""
    drawn = population.draw(Stream.of(seed).child(0), 0, 1, Demand()), population.ideal(1 << 21)
    resample, ideal = (np.ravel(cast(AsValues, each).values()) for each in drawn)
    low, high = style.window(ideal, style.window(population.sample.column(0)))
    counts, edges = np.histogram(ideal, 300, (low, high))
    weights = np.hanning(7)
    evened = np.convolve(counts, weights, "same") / np.convolve(np.ones(300), weights, "same")
    density = evened / (ideal.size * np.diff(edges))
    return distributions.Smoothing(
        population.description, edges[1:] / 2 + edges[:-1] / 2, density, resample
    )
