"""Times to an event, some of them censored: the Kaplan-Meier curve, its median and its area."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.errors import Finding, InputError, listing
from bootjack.core.jit import helper, kernel
from bootjack.core.messages import number
from bootjack.core.sample import Sample
from bootjack.inference.shares import HALF_TOLERANCE, Crossing, Share, design_effect
from bootjack.inference.terms import Point, Term
from bootjack.statistics.curves import as_trials, asked, cluster_size, grid, share_terms, values_of
from bootjack.statistics.ranked import sum_type, weight_of
from bootjack.statistics.ranks import OnWeights, WeightedEstimator
from bootjack.statistics.registry import Columns, OfColumns, built_in
from bootjack.statistics.statistic import Estimator

TIME_AND_EVENT = Columns("a time, then whether the event happened at that time", 2, labelled=(1,))
_FALLS, _STRETCHES = 12, 32


class _FollowUp:
    """The rows by rising time. Among ties events come first, as the censored were still at risk."""

    def __init__(self, sample: Sample, happened: Flags) -> None:
        self.sample, self.times, happened = sample, sample.sorted(0), happened[sample.order(0)]
        ranks = np.cumsum(np.append(False, self.times[1:] > self.times[:-1]))
        self.order = np.argsort(2 * ranks - happened, kind="stable").astype(np.uint32)
        self.happened = happened[self.order]

    def survival(self, at: Floats) -> OnWeights:
        cuts = self.times.searchsorted(at, "right")
        runs = self._runs(cuts[-1], cuts)
        return partial(self._survival, cuts[-1], runs, runs[1].searchsorted(cuts, "right"))

    def _survival(self, stop: int, runs: Indices, places: Indices, weights: Weights) -> Floats:
        out = np.empty((len(weights), places.size))
        _read_curves(weights, *self._up_to(stop, weights), runs, places, out)
        return out.T

    def area(self, end: float) -> OnWeights:
        """Gaps are the times before each row, and from the last of them to the end."""
        gaps = np.diff(self.times[self.times < end], prepend=0.0, append=end)
        stop = gaps.size - 1
        lines: Any = (
            np.pad(line[:stop], (-stop % _STRETCHES, 0)).reshape(_STRETCHES, -1).T.copy()
            for line in (self.order, self.happened, gaps)
        )
        return partial(_area, end, stop, gaps[-1], *lines)

    def median(self) -> OnWeights:
        return partial(self._median, self._runs(self.times.size))

    def _median(self, runs: Indices, weights: Weights) -> Floats:
        """Where the curve rests at a half between two events, it is the middle of the two."""
        n, rows = self.times.size, np.empty((2, len(weights)), np.int64)
        _halves(weights, *self._up_to(n, weights), runs, rows)
        times: Floats = np.where(rows < n, self.times.take(rows, mode="clip"), np.inf)
        medians: Floats = np.where(rows[1] < n, times.mean(axis=0), times[0])
        return medians

    def _runs(self, stop: int, cuts: Indices | None = None) -> Indices:
        """Where each run of events starts and stops: (2, runs). None goes past one of `cuts`."""
        is_event = self.happened[:stop]
        is_edge = np.diff(is_event, prepend=False, append=False)
        if cuts is not None:
            is_edge[cuts] = True
        starts, stops = (np.flatnonzero(edges & is_event) for edges in (is_edge[:-1], is_edge[1:]))
        return np.array([starts, stops + 1], np.uint32)

    def _up_to(self, stop: int, weights: Weights) -> tuple[Indices, Weights]:
        """The order of the first rows, and room for the weight at risk at each."""
        return self.order[:stop], np.empty(stop + 1, sum_type(weights))

    @np.errstate(all="ignore")
    def steps(self) -> tuple[Floats, Floats, Floats]:
        """Before the first row and after each: the curve, the trials that are left, and the curve
        times Greenwood's sum, which stays finite where the curve falls to 0."""
        given = self.sample.weights_in_order(0)
        w = np.ones(self.times.size) if given is None else as_trials(self.sample, given[self.order])
        left = np.append(np.cumsum(w[::-1])[::-1], 0.0)
        w = np.where(self.happened, w, 0.0)
        curve = np.append(1.0, np.cumprod(np.where(w > 0, left[1:] / left[:-1], 1.0)))
        sums = np.append(0.0, np.cumsum(np.where(w > 0, 1.0 / left[1:] - 1.0 / left[:-1], 0.0)))
        last = np.count_nonzero(curve) - 1
        return curve, left, np.where(curve > 0, curve * sums, curve[last] / left[last])


@np.errstate(all="ignore")
def _trials(curve: Floats, left: Floats, greenwood: Floats) -> Floats:
    """The numbers of uncensored rows that would give the curve its variance, for each limit.

    For the lower one that is the variance after one more event, so that it allows for the rows
    that were censored since the last (after Dorey and Korn 1987).
    """
    lower = (
        left * (left * (1 - curve) + curve) / (left * np.maximum(left - 1, 0) * greenwood + curve)
    )
    lower = np.where(left > 0, lower, 0.0)
    return np.array([lower, np.where(greenwood > 0, (1 - curve) / greenwood, lower)])


@helper
def _fill_at_risk(w: Weights, order: Indices, left: Weights) -> None:
    left[order.size] = total = weight_of(w, order.size, w.size - order.size)
    for back in range(order.size):
        row = np.uint64(order.size - 1 - back)
        total += w[order[row]]
        left[row] = total


@helper
def _outlasting(first: float, last: float) -> float:
    """Within a run of events Kaplan and Meier's factors cancel, and leave this one."""
    return last / first if first > 0 else 1.0


@kernel
def _read_curves(
    weights: Weights, order: Indices, left: Weights, runs: Indices, places: Indices, out: Floats
) -> None:
    """`places` has the number of runs before each point."""
    before = np.ones(runs.shape[1] + 1)
    for resample in range(len(weights)):
        _fill_at_risk(weights[resample], order, left)
        curve = 1.0
        for run in range(runs.shape[1]):
            curve *= _outlasting(left[runs[0, run]], left[runs[1, run]])
            before[run + 1] = curve
        for k in range(places.size):
            out[resample, k] = before[places[k]]


@kernel
def _halves(weights: Weights, order: Indices, left: Weights, runs: Indices, rows: Indices) -> None:
    """The first row at which the curve is a half or less, and the first at which it is less."""
    for resample in range(len(weights)):
        _fill_at_risk(weights[resample], order, left)
        curve, run = 1.0, 0
        for k in range(2):
            level, rows[k, resample] = 0.5 + (1 - 2 * k) * HALF_TOLERANCE, order.size
            while run < runs.shape[1]:
                first, row = left[runs[0, run]], np.int64(runs[0, run])
                after = curve * _outlasting(first, left[runs[1, run]])
                if after < level:
                    while row + 1 < runs[1, run] and curve * left[row + 1] >= level * first:
                        row += 1
                    rows[k, resample] = row
                    break
                curve, run = after, run + 1


def _area(
    end: float,
    stop: int,
    last_gap: float,
    order: Indices,
    happened: Flags,
    gaps: Floats,
    weights: Weights,
) -> Floats:
    out = np.full(len(weights), last_gap)
    left = np.zeros((len(order) + 1, _STRETCHES), sum_type(weights))
    _areas(weights, stop, order, left, happened, gaps, out)
    return np.where(out < end * (1.0 - 1e-13), out, end)  # the gaps' sum is rounded


@kernel
def _areas(
    weights: Weights,
    stop: int,
    order: Indices,
    left: Weights,
    happened: Flags,
    gaps: Floats,
    out: Floats,
) -> None:
    """The rows up to `stop` are cut into stretches, which lie side by side so that they advance
    together. Each has its own curve from 1, and their areas are joined from the last one back."""
    later, curves, areas = np.empty((3, _STRETCHES))
    for resample in range(len(weights)):
        w = weights[resample]
        for back in range(len(order)):
            row = np.uint64(len(order) - 1 - back)
            for k in range(_STRETCHES):
                left[row, k] = left[row + np.uint64(1), k] + w[order[row, k]]
        total = weight_of(w, stop, w.size - stop)
        for k in range(_STRETCHES - 1, -1, -1):
            later[k], curves[k], areas[k] = total, 1.0, 0.0
            total += left[0, k]
        for i in range(len(order)):
            for k in range(order.shape[1]):
                kept = _outlasting(left[i, k] + later[k], left[i + 1, k] + later[k])
                areas[k] += curves[k] * gaps[i, k]
                curves[k] *= kept if happened[i, k] else 1.0
        for k in range(_STRETCHES - 1, -1, -1):
            out[resample] = areas[k] + curves[k] * out[resample]


@dataclass(frozen=True, eq=False, repr=False)
class _Censored(OfColumns):
    event: Any
    is_settled: bool = field(default=False, kw_only=True)

    @abstractmethod
    def estimator(self, rows: _FollowUp) -> Estimator: ...

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        sample = self.checked(samples)
        return [self.shared_by(samples).estimator(_FollowUp(sample, self.happened(sample)))]

    def happened(self, sample: Sample) -> Flags:
        return np.asarray(np.any([sample.labels(1) == code for code in self._events], axis=0))

    @property
    def _events(self) -> list[Any]:
        return [1] if self.event is None else list(np.array(self.event, object, ndmin=1))

    def shared_by(self, samples: Iterable[Sample]) -> Self:
        """The codes are read in all groups together, since one alone may hold only 1s."""
        if self.is_settled or not (each := [self.checked([sample]) for sample in samples]):
            return self
        for sample in each:
            times, codes = sample.column(0), sample.labels(1)
            if not (fits := (times >= 0) & np.isfinite(times)).all():
                raise InputError(
                    f"The {self!r} needs finite times of 0 or more, but column {sample.names[0]!r} "
                    f"has {times[fits.argmin()]:g} at {sample.row_name(int(fits.argmin()))}. Give "
                    "the last time at which that row was seen."
                )
            if self.event is None and not ((codes == 0) | (codes == 1)).all():
                raise self._unreadable(sample, "should hold 1 for an event and 0 if it is censored")
            self._refuse_misspelt(sample)
        if self.event is not None and not any(self.happened(sample).any() for sample in each):
            raise self._unreadable(each[0], f"has no event {self.event!r}")
        return replace(self.settled(each), is_settled=True)

    def settled(self, samples: Sequence[Sample]) -> Self:
        return self

    def _refuse_misspelt(self, sample: Sample) -> None:
        """Or a row that says "Dead " would count as censored where the event is "dead"."""
        words = {_plain(code): code for code in self._events if isinstance(code, str)}
        for code in set(sample.labels(1).tolist()) - set(self._events) if words else ():
            if _plain(code) in words:
                raise InputError(
                    f"Column {sample.names[1]!r} has {code!r}, but the event is spelt "
                    f"{words[_plain(code)]!r}. Spell them alike, or those rows would count as "
                    "censored."
                )

    def _unreadable(self, sample: Sample, fault: str) -> InputError:
        codes = list(dict.fromkeys(sample.labels(1)[:1000].tolist()))
        call = f"{self!r}()".replace(")(", ", ").removesuffix(")") + "event="
        advice = f"If 1 is censored and 2 is a death, as is common in R, use {call}2)."
        if isinstance(codes[0], str):
            advice = f"If that is {codes[0]!r}, use {call}{codes[0]!r})."
        return InputError(
            f"Column {sample.names[1]!r} {fault}. It holds {listing(codes, 'and', 5)}. Put the "
            f"time first, and name the code that means an event. {advice}"
        )


def _plain(code: object) -> str:
    return str(code).strip().casefold()


@dataclass(frozen=True, eq=False, repr=False)
class _Curve(_Censored):
    at: Floats | None
    grid: Sequence[Point] = ()

    def __repr__(self) -> str:
        return "survival_curve"

    @property
    def points(self) -> int:
        return len(self.grid) or 1

    def settled(self, samples: Sequence[Sample]) -> Self:
        events = [sample.column(0)[self.happened(sample)] for sample in samples]
        # The lower limit also falls between events, whenever those at risk get fewer.
        fewer = [np.geomspace(1, sample.n, _FALLS).round().astype(np.intp) for sample in samples]
        ends = [np.unique(s.sorted(0)[-k]) for s, k in zip(samples, fewer, strict=True)]
        steps = np.concatenate([[0.0], *events, *ends])
        name = samples[0].names[0] if samples[0].arguments[0].labels is not None else "time"
        return replace(self, grid=grid(self.at, steps, name))

    def estimator(self, rows: _FollowUp) -> Estimator:
        sample, at = rows.sample, values_of(self.grid)
        estimator = WeightedEstimator((), [sample], rows.survival(at), sorted_by=0)
        # Those who are censored at a point are known to have lived through it.
        first, last = (rows.times.searchsorted(at, side) for side in ("left", "right"))
        events = np.append(0, np.cumsum(rows.happened))
        places = first + events[last] - events[first]
        trials = _trials(*(line[places] for line in rows.steps())).T.tolist()
        how = not sample.design.is_simple, cluster_size(sample)
        values = estimator.estimate.tolist()
        shares = (Share(s, (n[0], n[1]), *how) for s, n in zip(values, trials, strict=True))
        at_risk = (sample.n - first).astype(np.float64)
        if (copies := sample.design.copies) is not None:
            at_risk = np.append(np.cumsum(copies[sample.order(0)][::-1])[::-1], 0.0)[first]
        beyond = _beyond(float(rows.times[-1]), self.at is not None)
        each = zip(
            share_terms("survival", self.grid, shares), at_risk.tolist(), values, strict=True
        )
        estimator.terms = tuple(
            replace(term, columns={"at_risk": left}, obstacle=beyond if s and not left else None)
            for term, left, s in each
        )
        return estimator


def _beyond(last: float, was_asked_for: bool) -> Finding:
    return Finding(
        "beyond-follow-up",
        "Nobody was followed past time " + number(last, "g") + ", so the curve's last value is "
        "carried forward, and the survival may be as low as 0.",
        "Report the curve up to that time.",
        serious=was_asked_for,
    )


@built_in("survival_curve", TIME_AND_EVENT, aliases=["kaplan_meier"])
def survival_curve(*at: Any, event: Any = None) -> _Curve:
    """The Kaplan-Meier estimate of the share that lasts beyond each time of `at`.

    By default those are the times of all events and of a few censored rows, or about 50 of them if
    there are over 200. The second column is 1 for an event and 0 for a censored row, unless `event`
    names another code.
    """
    return _Curve(event, asked(at))


@dataclass(frozen=True, eq=False, repr=False)
class _Median(_Censored):
    def __repr__(self) -> str:
        return "median_survival"

    def estimator(self, rows: _FollowUp) -> Estimator:
        sample = rows.sample
        estimator = WeightedEstimator((), [sample], rows.median(), sorted_by=0)
        ends = np.append(0, 1 + np.flatnonzero(np.append(rows.times[1:] > rows.times[:-1], True)))
        curve, left, greenwood = (line[ends] for line in rows.steps())
        times, trials = np.append(0.0, rows.times[ends[1:] - 1]), _trials(curve, left, greenwood)
        if not sample.design.is_simple:
            k = int(np.argmax(curve <= max(curve[-1], 0.5)))
            share = Share(curve[k], tuple(trials[:, k]), True, cluster_size(sample))
            trials /= design_effect(_jackknife_error(rows, times[k : k + 1]), [share], [1.0])
        is_reached = math.isfinite(estimator.estimate[0])
        term = Term(
            "median_survival",
            (0.0, math.inf),
            null=math.nan,
            robust=True,
            has_steady_error=False,
            is_censored=True,
            limits={"crossing": Crossing(times, curve, trials)},
            obstacle=None if is_reached else _not_reached(float(curve[-1])),
        )
        estimator.terms = (term,)
        return estimator


def _jackknife_error(rows: _FollowUp, at: Floats) -> float:
    """Of the curve at one time."""
    estimator = WeightedEstimator((), [rows.sample], rows.survival(at), sorted_by=0)
    deletions = estimator.jackknife(0)
    starts = range(0, deletions.count, step := estimator.deletions_at_once)
    values = np.hstack([deletions.values(k, min(k + step, deletions.count)) for k in starts])
    return float(values.std() * math.sqrt(deletions.count - 1))


def _not_reached(lowest: float) -> Finding:
    return Finding(
        "not-reached",
        "The median is not reached: the survival curve falls only to "
        + number(lowest, ".3g")
        + ", so the median is shown as infinite, and its upper limit is open.",
        "Report it as not reached, with its lower limit, or use survival_curve(t) or rmst(t) for a "
        "time t within the follow-up.",
        serious=True,
    )


@built_in("median_survival", TIME_AND_EVENT)
def median_survival(*, event: Any = None) -> _Median:
    """The time at which the Kaplan-Meier curve falls to a half, or infinity if it never does.

    The second column is 1 for an event and 0 for a censored row, unless `event` names another code.
    """
    return _Median(event)


@dataclass(frozen=True, eq=False, repr=False)
class _Area(_Censored):
    end: float

    def __repr__(self) -> str:
        return f"rmst({self.end:.10g})"

    def estimator(self, rows: _FollowUp) -> Estimator:
        if self.end > (last := rows.times[-1]) and not rows.happened[-1]:
            raise InputError(
                f"The {self!r} needs the survival curve up to time {self.end:.10g}, but nobody was "
                f"followed past {last:.10g}. Use that time or an earlier one."
            )
        term = Term(repr(self), (0.0, self.end), null=math.nan, is_like_a_mean=True)
        return WeightedEstimator((term,), [rows.sample], rows.area(self.end), sorted_by=0)


@built_in("rmst", TIME_AND_EVENT)
def rmst(t: float, *, event: Any = None) -> _Area:
    """The restricted mean survival time: the area under the Kaplan-Meier curve up to time `t`.

    The second column is 1 for an event and 0 for a censored row, unless `event` names another code.
    """
    if not (isinstance(t, Real) and 0 < t < math.inf):
        raise InputError(f"The time of rmst is {t!r}. Give a number above 0, as in rmst(365).")
    return _Area(event, float(t))
